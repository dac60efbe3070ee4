"""A mesh file's time series as a measurement, whole or by material."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from ..dec import InputError, Measurement, mesh_complex
from ..dec.cell_sites import CellSites
from ..dec.sites import Sites
from .axes import inside
from .datasets import POINTS, from_dataset
from .formats import MeshFile
from .formats.model import Fields
from .options import Options
from .planes import plane_of
from .units import parse_quantity, to_si


def from_mesh(file: MeshFile, options: Options, values: np.ndarray | None = None) -> Measurement:
    """`values` is a series for a mesh that has none. A spacing for x is the coordinates' unit."""
    units = {name: unit for name, unit in options.units.items() if name not in tuple("xyz")}
    lengths = {options.units[name] for name in "xyz" if name in options.units}
    if len(lengths) > 1:
        raise InputError("a mesh has one unit of length for all its coordinates")
    spacing = {**({"x": f"1 {lengths.pop()}"} if lengths else {}), **options.spacing}
    if unknown := set(spacing) - {"t", "x"}:
        raise InputError(
            "on a mesh, --spacing takes t (the time step) and x (the unit of length), "
            f"not {min(unknown)}"
        )
    if values is None:
        series, on_cells, notes = _chosen(file, options.wanted)
    else:
        series, on_cells, notes = {"u": _attached(file, values)}, False, []
    if not series:
        raise InputError("a law needs a series on the mesh, and it has none; --values adds one")
    sites = _sites(file, CellSites if on_cells else Sites, spacing.get("x", 1), notes)
    if on_cells and not sites.flat:
        # Polynomials do not describe it, and the plain fluxes alone may be far off.
        raise InputError("on a curved mesh a law needs a series on the points, not on the cells")
    times = {"t": file.times} if len(file.times) == len(next(iter(series.values()))) else {}
    dataset = xr.Dataset({name: (("t", POINTS), steps) for name, steps in series.items()}, times)
    step, crop = ({"t": each["t"]} if "t" in each else {} for each in (spacing, options.crop))
    data = from_dataset(
        dataset, replace(options, axes=(), spacing=step, crop=crop, units=units), sites
    )
    return _cropped(replace(data, notes=(*file.notes, *notes, *data.notes)), sites, options)


def _cropped(data: Measurement, sites: Sites, options: Options) -> Measurement:
    """The cells whose corners all lie in the ranges, in the file's own axes."""
    ranges = {name: ends for name, ends in options.crop.items() if name != "t"}
    if not ranges:
        return data
    places = dict(zip("xyz", sites.source_points.T * sites.scale, strict=False))
    if unknown := set(ranges) - set(places):
        raise InputError(f"--crop names {min(unknown)!r}, but the axes are t, {', '.join(places)}")
    within = [
        inside(name, places[name], sites.unit, sites.scale, ends) for name, ends in ranges.items()
    ]
    corners = np.all(within, axis=0)
    cells = np.concatenate([corners[block].all(axis=1) for block in sites.mesh.blocks.values()])
    if not cells.any():
        raise InputError("--crop leaves no whole cell of the mesh")
    part, kept = sites.part(cells)
    # The part is the whole from here on.
    part = replace(part, in_whole=None, tags=None if sites.tags is None else sites.tags[cells])
    return _on(data, part, kept)


def _on(data: Measurement, sites: Sites, kept: np.ndarray) -> Measurement:
    fields = tuple(replace(field, values=field.values[:, kept]) for field in data.fields)
    return replace(data, axes=(data.axes[0], sites), fields=fields)


def _sites(file: MeshFile, kind: type[Sites], length: str | float, notes: list[str]) -> Sites:
    number, unit = parse_quantity(length)
    scale, _, si = to_si(unit)
    points = file.points * number * scale
    sites = kind(mesh_complex(points, file.blocks), si, number * scale, file.tags, file.tag_names)
    plane = plane_of(sites.mesh.points, sites.mesh.dimension)
    if plane is None:
        return sites
    notes += plane.notes
    mesh = mesh_complex(points @ plane.directions.T, file.blocks)
    return replace(sites, mesh=mesh, letters=plane.letters, embedded=points)


def _chosen(file: MeshFile, asked: Sequence[str]) -> tuple[Fields, bool, list[str]]:
    """The series on the points; those on the cells if there are no others, or one is asked for."""
    points, cells = _scalars(file.point_fields), _scalars(file.cell_fields)
    only_cells = {name.casefold() for name in cells} - {name.casefold() for name in points}
    on_cells = bool(cells) and (not points or any(name.casefold() in only_cells for name in asked))
    own, other = (file.point_fields, file.cell_fields)[:: -1 if on_cells else 1]
    unused = [*(name for name, steps in own.items() if len(steps) == 1), *other]
    note = f"left out {', '.join(unused)}: not series on the {'cells' if on_cells else 'points'}"
    return cells if on_cells else points, on_cells, [note] if unused else []


def _scalars(fields: Fields) -> Fields:
    """Each changing field; a vector gives one scalar for each component, such as Ex."""
    series = {}
    for name, steps in fields.items():
        if len(steps) > 1:
            parts = steps.reshape(*steps.shape[:2], -1)
            count = parts.shape[2]
            labels = [""] if count == 1 else "xyz"[:count] if count <= 3 else range(count)
            series |= {f"{name}{label}": parts[..., k] for k, label in enumerate(labels)}
    return series


def _attached(file: MeshFile, values: np.ndarray) -> np.ndarray:
    count = file.source_count
    fitting = [axis for axis, size in enumerate(values.shape) if size == count]
    if values.ndim != 2 or len(fitting) != 1:
        raise InputError(
            f"the values have shape {values.shape}; "
            f"they need one axis for the mesh's {count} points and a different one for time"
        )
    return np.moveaxis(values, fitting[0], 1)[:, file.source_points]


def regions(data: Measurement) -> dict[str, int]:
    """The tag of each material, by name, the largest first."""
    sites = data.sites
    if sites is None or sites.tags is None:
        raise InputError("--region needs a mesh with material tags")
    tags, counts = np.unique(sites.tags, return_counts=True)
    return {
        sites.tag_names.get(tag) or str(tag): tag
        for tag in tags[np.argsort(-counts, kind="stable")].tolist()
    }


def within(data: Measurement, region: str | int) -> Measurement:
    """The measurement on the cells of one material, given by name or tag."""
    named = regions(data)
    tag = (named | {str(tag): tag for tag in named.values()}).get(str(region))
    if tag is None or data.sites is None:
        raise InputError(f"there is no region {region!r}; the regions are {', '.join(named)}")
    return _on(data, *data.sites.part(np.asarray(data.sites.tags == tag)))
