"""From whatever users want to see, a result, data, a map or a cochain, to a picture's subject."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import xarray as xr

from ..dec import CellComplex, Cochain, InputError, Measurement
from ..meshes.blocks import in_memory
from ..meshes.formats import MeshFile, read_mesh
from ..meshes.names import is_time
from ..meshes.sources import Reading, as_mesh, read
from ..view.cochains import of_cochain, of_complex
from ..view.colours import about_median, shaded
from ..view.fields import of_field, of_map, on_cells, ruler_of
from ..view.rulers import Ruler
from ..view.subjects import Cells, Subject
from ..view.text import equation_text
from .saved import SavedResult, load, load_maps

if TYPE_CHECKING:
    from .result import Result

RESIDUAL, HISTORY_FILE = "residual", "history.nc"
_TITLE_LINES = 4


def subject_of(thing: Any, quantity: str | None, in_time: bool, reading: Reading) -> Subject:
    """`in_time` asks for a residual at each instant, in place of its map."""
    if isinstance(thing, Cochain):
        return of_cochain(thing)
    if isinstance(thing, CellComplex):
        return of_complex(thing)
    if isinstance(thing, str | PathLike) and is_saved(Path(thing)):
        thing = load(Path(thing).parent if Path(thing).is_file() else thing)
    if isinstance(thing, SavedResult):
        return _of_saved(thing, quantity, in_time)
    # Importing `Result` would load torch, which a picture of data does not need.
    if hasattr(type(thing), "maps"):
        return of_result(cast("Result", thing), quantity, in_time)
    if isinstance(thing, xr.Dataset) and RESIDUAL in thing:
        thing = thing[_chosen(quantity, [RESIDUAL, *map(str, thing)])]
    if isinstance(thing, xr.DataArray) and not any(reading.values()):
        return _of_array(thing)
    if (mesh := as_mesh(thing)) and not any(reading.values()):
        return _of_mesh_file(mesh, quantity)
    data = in_memory(read(mesh or thing, **reading))
    return _of_data(data, _chosen(quantity, _field_names(data)))


def of_result(result: "Result", quantity: str | None = None, in_time: bool = False) -> Subject:
    """One of a result's maps, by default the residual, or one of its fields."""
    data, maps = result.data, drawable_maps(result)
    if quantity == RESIDUAL and RESIDUAL not in maps:
        raise InputError("no law was found, so there is no residual")
    name = _chosen(quantity, [*maps, *_field_names(data)])
    if name not in maps:
        return _of_data(data, name)
    subject = of_map(maps[name], data.sites)
    if name == RESIDUAL and in_time and has_history(result):
        subject = _of_history(result, subject)
    return _dressed(
        subject, name, result, data.sites.scale if data.sites and data.sites.unit else 1
    )


def drawable_maps(result: "Result") -> dict[str, xr.DataArray]:
    """The maps that have a value somewhere, the residual first."""
    maps = {str(name): each for name, each in result.maps.items() if each.notnull().any()}
    return dict(sorted(maps.items(), key=lambda item: item[0] != RESIDUAL))


def has_history(result: "Result") -> bool:
    """Whether the residual's map is a mean over time."""
    return bool(result.fits) and len(result.data.space) > 1 and result.data.shape[0] > 1


def titles(result: "Result | SavedResult") -> tuple[str, ...]:
    lines = [
        f"{name}{': ' * bool(name)}{equation_text(equation)}"
        for name, part in (result.regions or {"": result}).items()
        for law in part.laws[:1]
        for equation in law.equations
    ]
    return tuple(lines) if len(lines) <= _TITLE_LINES else (*lines[: _TITLE_LINES - 1], "…")


def is_saved(path: Path) -> bool:
    """Whether a path is a result's folder, or the maps in one."""
    folder = path.parent if path.stem in ("maps", "result") and path.is_file() else path
    return (folder / "result.json").is_file()


def _chosen(quantity: str | None, names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    if quantity is not None and quantity not in names:
        advice = "; coefficients are mapped with --map" * (RESIDUAL in names)
        raise InputError(f"there is no {quantity!r} to show; there is {', '.join(names)}{advice}")
    return names[0] if quantity is None else quantity


def _field_names(data: Measurement) -> list[str]:
    return [name for field in data.fields for name in (field.name, field.label) if name]


def _of_data(data: Measurement, name: str) -> Subject:
    return of_field(data, next(f for f in data.fields if name in (f.name, f.label)))


def _of_history(result: "Result", mean: Subject) -> Subject:
    """The root-mean-square over the law's equations, on the first one's lattice."""
    from ..inet.history import residual_history

    data, arrays = result.data, []
    for fit in result.fits:
        (values, places), used = residual_history(fit), fit.design.reading.observation.data
        if used.sites and used.sites.in_whole is not None:
            own, values = values, np.full((len(values), data.shape[-1]), np.nan)
            values[:, used.sites.in_whole] = own
        # The fit may have left samples out, so places go by way of their coordinates.
        coordinates = {
            whole.name: np.interp(
                np.interp(at, np.arange(len(part)), part.points),
                whole.points,
                ruler_of(whole).points,
            )
            for at, part, whole in zip(places, used.lines, data.lines, strict=True)
        }
        array = xr.DataArray(values, coordinates, [*coordinates, "point"][: values.ndim])
        arrays.append(array.reindex_like(arrays[0], method="nearest") if arrays else array)
    total = (xr.concat(arrays, "equation") ** 2).mean("equation") ** 0.5
    time, *space = (
        ruler_of(axis)._replace(points=total[axis.name].to_numpy()) for axis in data.lines
    )
    subject = replace(mean, values=total.to_numpy(), times=time, rulers=tuple(space) or mean.rulers)
    backdrop = of_field(data, data.fields[0]) if len(space) == 2 else None
    return replace(
        shaded(subject, RESIDUAL), backdrop=backdrop and replace(backdrop, colours="bone")
    )


def history_array(history: Subject) -> xr.DataArray:
    """A grid's residual in time, as it is saved."""
    rulers: list[Ruler] = [r for r in (history.times, *history.rulers) if r]
    names = [ruler.name.replace("/", "_") for ruler in rulers]
    coordinates = {
        name: (name, ruler.points, {"units": ruler.unit} if ruler.unit else {})
        for name, ruler in zip(names, rulers, strict=True)
    }
    return xr.DataArray(
        history.values.astype(np.float32), coordinates, names, RESIDUAL, {"over": "time"}
    )


def _dressed(subject: Subject, name: str, result: "Result | SavedResult", scale: float) -> Subject:
    """A result's map under its law, with rings round the flaws if it is flat."""
    subject, flaws = replace(subject, title=titles(result)), result.flaws
    if name.endswith("_stderr"):
        return subject
    columns = [*(ruler.name for ruler in subject.rulers), "size"]
    if len(columns) == 3 and set(columns) <= set(flaws.columns):
        subject = replace(subject, rings=scale * flaws[columns].to_numpy(float))
    return subject if name == RESIDUAL else about_median(subject)


def _of_array(array: xr.DataArray) -> Subject:
    if array.dims == ("point",) and "x" in array.coords:
        points = np.stack([array[name] for name in "xyz" if name in array.coords], -1)
        dots = Cells(points, {"vertex": np.arange(len(points))[:, None]})
        return shaded(on_cells(str(array.name), array.to_numpy(), dots), str(array.name))
    times = [d for d in map(str, array.dims) if is_time(d, array[d].attrs.get("units"))]
    return of_map(array, time=times[0] if times else None)


def _of_mesh_file(mesh: MeshFile, quantity: str | None) -> Subject:
    """A field of a file, changing or not; else its materials; else its cells."""
    fields: dict[str, tuple[np.ndarray, bool]] = {}
    for source, in_cells in ((mesh.point_fields, False), (mesh.cell_fields, True)):
        fields = {name: (steps, in_cells) for name, steps in source.items()} | fields
    order = sorted(fields, key=lambda name: _plainness(name, *fields[name]))
    if mesh.tags is not None and np.ptp(mesh.tags):
        fields.setdefault("material", (mesh.tags[None], True))
        order.append("material")
    if not fields and quantity is None:
        bare = on_cells("", np.zeros(len(mesh.points)), Cells(mesh.points, mesh.blocks))
        return replace(bare, colours=None)
    name = _chosen(quantity, order or ["nothing but the cells"])
    steps, in_cells = fields[name]
    if steps.ndim > 2:
        name, steps = f"size of {name}", np.linalg.norm(steps.reshape(*steps.shape[:2], -1), axis=2)
    cells = Cells(mesh.points, mesh.blocks, in_cells)
    if len(steps) == 1:
        return shaded(on_cells(name, steps[0], cells), name)
    times = mesh.times if len(mesh.times) == len(steps) else np.arange(len(steps), dtype=float)
    return replace(on_cells(name, steps, cells), times=Ruler("t", times, is_time=True))


def _plainness(name: str, steps: np.ndarray, in_cells: bool) -> tuple[bool, ...]:
    return name != RESIDUAL, len(steps) == 1, steps.ndim > 2, in_cells


def _of_saved(result: SavedResult, quantity: str | None, in_time: bool) -> Subject:
    if not result.laws:
        raise InputError(f"the result in {result.folder} has no law, so there is no map of it")
    name, history = (
        _chosen(quantity, [RESIDUAL, *map(str, result.maps)]),
        result.folder / HISTORY_FILE,
    )
    if "cells" in result.data:
        subject = _of_mesh_file(read_mesh(result.folder / "maps.vtu"), name)
    elif in_time and name == RESIDUAL and history.is_file():
        subject = of_map(load_maps(history)[RESIDUAL])
    else:
        subject = of_map(result.maps[name])
    return _dressed(subject, name, result, 1)
