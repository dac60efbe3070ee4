"""A mesh file's time series as a measurement, whole or by material."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from ..dec import InputError, Measurement, mesh_complex
from ..dec.sites import Sites
from .datasets import from_dataset
from .formats import MeshFile
from .units import parse_quantity, to_si

_POINTS = "points"


def from_mesh(
    file: MeshFile,
    fields: Sequence[tuple[str | None, str]],
    spacing: Mapping[str, str | float],
    values: np.ndarray | None = None,
) -> Measurement:
    """`values` is a series for a mesh that has none. A spacing for x is the coordinates' unit."""
    if unknown := set(spacing) - {"t", "x"}:
        raise InputError(
            "on a mesh, --spacing takes t (the time step) and x (the unit of length), "
            f"not {min(unknown)}"
        )
    series, notes = _scalars(file) if values is None else ({"u": _attached(file, values)}, [])
    if not series:
        on_cells = any(len(steps) > 1 for steps in file.cell_fields.values())
        found = "its series are on cells" if on_cells else "it has none"
        raise InputError(
            f"a law needs a series on the mesh's points, and {found}; --values adds one"
        )
    number, unit = parse_quantity(spacing.get("x", 1))
    scale, _, si = to_si(unit)
    sites = Sites(
        mesh_complex(file.points * number * scale, file.blocks),
        si,
        number * scale,
        file.tags,
        file.tag_names,
    )
    times = {"t": file.times} if len(file.times) == len(next(iter(series.values()))) else {}
    dataset = xr.Dataset({name: (("t", _POINTS), steps) for name, steps in series.items()}, times)
    data = from_dataset(dataset, fields, (), {k: v for k, v in spacing.items() if k == "t"}, sites)
    return replace(data, notes=(*file.notes, *notes, *data.notes))


def _scalars(file: MeshFile) -> tuple[dict[str, np.ndarray], list[str]]:
    """Each changing point field; a vector gives one scalar for each component, such as Ex."""
    series = {}
    for name, steps in file.point_fields.items():
        if len(steps) > 1:
            parts = steps.reshape(*steps.shape[:2], -1)
            count = parts.shape[2]
            labels = [""] if count == 1 else "xyz"[:count] if count <= 3 else range(count)
            series |= {f"{name}{label}": parts[..., k] for k, label in enumerate(labels)}
    unused = [*(n for n, steps in file.point_fields.items() if len(steps) == 1), *file.cell_fields]
    return series, [f"left out {', '.join(unused)}: not series on the points"] if unused else []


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
    sites, kept = data.sites.part(np.asarray(data.sites.tags == tag))
    fields = tuple(replace(field, values=field.values[:, kept]) for field in data.fields)
    return Measurement((data.axes[0], sites), fields, data.notes)
