"""Maps on the input's own points, with its own coordinates."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from ..dec import Measurement
from ..dec.cell_sites import CellSites
from ..dec.sites import Sites
from ..inet.fit import Fit
from ..inet.residual import residual_map
from ..meshes.axes import descends
from ..meshes.formats import MeshFile

_ATTRIBUTES = {"long_name": "residual relative to the law's terms"}


def residual_array(data: Measurement, fits: Sequence[Fit]) -> xr.DataArray:
    """The root-mean-square of the fits' residual maps; NaN where none has a value."""
    over_time = data.sites is None and len(data.axes) <= 2
    axes = data.axes if over_time else data.axes[1:]
    squares, counts = np.zeros((2, *map(len, axes)))
    for fit in fits:
        sites = fit.design.reading.observation.data.sites
        where = ... if sites is None or sites.in_whole is None else sites.in_whole
        values = residual_map(fit)
        squares[where] += np.nan_to_num(values) ** 2
        counts[where] += np.isfinite(values)
    values = np.sqrt(squares / np.where(counts, counts, np.nan))
    if data.sites:
        points = data.sites.from_points(data.sites.source_points)
        places = {name: ("point", x) for name, x in zip("xyz", points.T, strict=False)}
        return xr.DataArray(values, places, "point", "residual", _ATTRIBUTES)
    coordinates = {}
    for index, axis in enumerate(data.lines[not over_time :]):
        points, unit = (
            (axis.points, axis.unit) if axis.written is None else (axis.written, axis.written_unit)
        )
        values = np.flip(values, index) if descends(points) else values
        label = (axis.label or axis.name).replace("/", "_")
        coordinates[label] = (
            label,
            points,
            {"units": unit} if unit and points.dtype.kind not in "mM" else {},
        )
    attributes = _ATTRIBUTES | {"over": "time" if over_time else "space"}
    return xr.DataArray(values, coordinates, tuple(coordinates), "residual", attributes)


def mesh_with(sites: Sites, residual: xr.DataArray) -> MeshFile:
    """The mesh, in its source's axes and units, carrying a map.

    A map on the cells is also averaged on to the points, where viewers and pictures look for it.
    """
    values, on_cells = residual.to_numpy(), {}
    if isinstance(sites, CellSites):
        on_cells = {"cell_residual": values[None]}
        known = np.isfinite(values) @ sites.corner_shares
        values = np.nan_to_num(values) @ sites.corner_shares / np.where(known > 0, known, np.nan)
    return MeshFile(
        sites.source_points,
        dict(sites.mesh.blocks),
        point_fields={"residual": values[None]},
        cell_fields=on_cells,
        tags=sites.tags,
        tag_names=dict(sites.tag_names),
    )
