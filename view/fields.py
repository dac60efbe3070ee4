"""Measured fields, maps and values on a mesh as the subjects of pictures."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..dec import Axis, Field, InputError, Measurement
from ..dec.cell_sites import CellSites
from ..dec.sites import Sites
from .colours import palette, shaded
from .rulers import Ruler
from .subjects import Cells, Subject

if TYPE_CHECKING:
    import xarray as xr


def on_cells(name: str, values: np.ndarray, cells: Cells, unit: str | None = None) -> Subject:
    """Values on a mesh whose points have one to three coordinates, in `unit`."""
    points = np.asarray(cells.points, float)
    if points.shape[1] > 3:
        raise InputError(f"points with {points.shape[1]} coordinates cannot be drawn")
    spans = np.ptp(points, axis=0)
    # A flat mesh in a coordinate plane is drawn in that plane.
    used = np.flatnonzero(spans > 1e-9 * spans.max()) if spans.any() else np.arange(1)
    rulers = [
        Ruler("xyz"[i], np.array([points[:, i].min(), points[:, i].max()]), unit) for i in used
    ]
    points = np.pad(points[:, used], [(0, 0), (0, 3 - len(used))])
    limits, colours = palette(values)
    return Subject(
        name, values, tuple(rulers), limits, colours, cells=cells._replace(points=points)
    )


def of_map(array: "xr.DataArray", sites: Sites | None = None, time: str | None = None) -> Subject:
    """A map on its own coordinates, or on the `sites` of a mesh. `time` names its axis of time."""
    if time is None and array.attrs.get("over") == "time":
        time = str(array.dims[0])
    if sites is None:
        array = array.squeeze(drop=True)
        time = time if time in array.dims else None
        array = array.sortby([dim for dim in array.dims if dim in array.coords])
    array = array.transpose(*([time] if time else []), ...)
    name = str(array.name or "value")
    rulers = [_ruler(array[dim], dim == time) for dim in array.dims[: -1 if sites else None]]
    subject = _placed(name, array.to_numpy(), rulers, sites)
    return replace(shaded(subject, name), unit=array.attrs.get("units") or None)


def of_field(data: Measurement, field: Field) -> Subject:
    """A measured field, on the coordinates that its source gave."""
    rulers, values = [], field.values
    for index, axis in enumerate(data.lines):
        ruler = ruler_of(axis)
        if field.lattices and field.lattices[index]:
            ruler = Ruler(
                axis.name, axis.lattices[field.lattices[index]].points, axis.unit, not index
            )
        rulers.append(ruler)
    if len(rulers) > 1 and len(rulers[0].points) == 1:
        rulers, values = rulers[1:], values[0]
    return replace(_placed(field.label or field.name, values, rulers, data.sites), unit=field.unit)


def ruler_of(axis: Axis) -> Ruler:
    """An axis of a measurement, in its source's name and unit."""
    written = axis.written
    if written is None or written.dtype.kind in "mM" or len(written) != len(axis):
        return Ruler(axis.label or axis.name, axis.points, axis.unit, axis.name == "t")
    return Ruler(axis.label or axis.name, np.sort(written), axis.written_unit, axis.name == "t")


def _placed(name: str, values: Any, rulers: list[Ruler], sites: Sites | None) -> Subject:
    name = f"Re {name}" if np.iscomplexobj(values) else name
    timed = bool(rulers) and rulers[0].is_time and (len(rulers) > 1 or sites is not None)
    times, rulers = (rulers[0], rulers[1:]) if timed else (None, rulers)
    values = values if timed else np.real(np.asarray(values))
    if sites is None:
        if not 1 <= len(rulers) <= 3:
            raise InputError(f"a picture needs one to three axes of space, not {len(rulers)}")
        return Subject(name, values, tuple(rulers), *palette(values), times=times)
    points = sites.source_points * (sites.scale if sites.unit else 1)
    cells = Cells(points, sites.mesh.blocks, isinstance(sites, CellSites))
    return replace(on_cells(name, values, cells, sites.unit), times=times)


def _ruler(coordinate: "xr.DataArray", is_time: bool) -> Ruler:
    points, unit = coordinate.to_numpy(), coordinate.attrs.get("units")
    if points.dtype.kind in "mM":
        points, unit = (points - points[0]) / np.timedelta64(1, "s"), "s"
    elif points.dtype.kind not in "iuf":
        points = np.arange(len(points))
    return Ruler(str(coordinate.name), points.astype(float), unit, is_time)
