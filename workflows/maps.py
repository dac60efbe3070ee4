"""Maps on the input's own points, with its own coordinates."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import Measurement
from ..dec.cell_sites import CellSites
from ..dec.sites import Sites
from ..inet.fit import Fit
from ..inet.residual import residual_map
from ..meshes.axes import descends
from ..meshes.formats import MeshFile, write_mesh
from ..meshes.units import to_si
from .output import Writer

RESIDUAL_ATTRIBUTES = {"long_name": "residual relative to the law's terms"}


def residual_array(data: Measurement, fits: Sequence[Fit]) -> xr.DataArray:
    """The root-mean-square of the fits' residual maps; NaN where none has a value."""
    over_time = data.sites is None and len(data.axes) <= 2
    parts = ((in_whole(f.design.reading.observation.data), residual_map(f)) for f in fits)
    values = root_mean_square(data.shape[not over_time :], parts)
    return on_points(data, values, "residual", RESIDUAL_ATTRIBUTES)


def in_whole(data: Measurement) -> Any:
    """The index of a measurement's points among those of its mesh, of which it may be a region."""
    return ... if data.sites is None or data.sites.in_whole is None else data.sites.in_whole


def root_mean_square(shape: Sequence[int], parts: Iterable[tuple[Any, np.ndarray]]) -> np.ndarray:
    """Of maps, each with its index in the whole."""
    squares, counts = np.zeros((2, *shape))
    for where, values in parts:
        squares[where] += np.nan_to_num(values) ** 2
        counts[where] += np.isfinite(values)
    return np.sqrt(squares / np.where(counts, counts, np.nan))


def on_points(
    data: Measurement, values: np.ndarray, name: str, attributes: Mapping[str, str]
) -> xr.DataArray:
    """A map over space, or over time and space, with the source's coordinates and order."""
    if data.sites:
        points = data.sites.from_points(data.sites.source_points)
        places = {name: ("point", x) for name, x in zip("xyz", points.T, strict=False)}
        return xr.DataArray(values, places, "point", name, attributes)
    coordinates = {}
    for index, axis in enumerate(data.lines[-values.ndim :]):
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
    over = {"over": "time" if values.ndim == len(data.axes) else "space"}
    return xr.DataArray(values, coordinates, tuple(coordinates), name, {**attributes, **over})


def in_source_coordinates(
    data: Measurement, positions: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, str | None], float]:
    """Points of space by the maps' coordinates; their units; and the first unit's length."""
    if sites := data.sites:
        source, centre = sites.from_points(sites.source_points), sites.points.mean(axis=0)
        turn = np.linalg.lstsq(sites.points - centre, source - source.mean(axis=0))[0]
        places = dict(
            zip("xyz", ((positions - centre) @ turn + source.mean(axis=0)).T, strict=False)
        )
        unit = sites.unit and (sites.unit if sites.scale == 1 else length_unit(sites.scale))
        return places, dict.fromkeys(places, unit), sites.scale
    grid, places, units = on_points(data, np.zeros(data.shape[1:]), "", {}), {}, {}
    for axis, name, own in zip(data.lines[1:], map(str, grid.dims), positions.T, strict=True):
        places[name] = np.interp(own, axis.points, np.sort(grid[name].to_numpy()))
        units[name] = grid[name].attrs.get("units")
    return (
        places,
        units,
        float(np.ptp(data.lines[1].points) / np.ptp(grid[grid.dims[0]].to_numpy())),
    )


def length_unit(metres: float) -> str:
    names = (
        name
        for name in ("mm", "cm", "um", "km", "nm", "in", "ft")
        if np.isclose(to_si(name).scale, metres, atol=0)
    )
    return next(names, f"{metres:g} m")


def mesh_with(sites: Sites, maps: xr.Dataset) -> MeshFile:
    """The mesh, in its source's axes and units, carrying the maps.

    A map on the cells is also averaged on to the points, where viewers and pictures look for it.
    """
    on_points, on_cells = {}, {}
    for name, array in maps.items():
        values = array.to_numpy()
        if isinstance(sites, CellSites):
            on_cells[f"cell_{name}"] = values[None]
            shares = sites.corner_shares
            known = np.isfinite(values) @ shares
            values = np.nan_to_num(values) @ shares / np.where(known > 0, known, np.nan)
        on_points[str(name)] = values[None]
    return MeshFile(
        sites.source_points,
        dict(sites.mesh.blocks),
        point_fields=on_points,
        cell_fields=on_cells,
        tags=sites.tags,
        tag_names=dict(sites.tag_names),
    )


def map_writer(sites: Sites | None, maps: xr.Dataset) -> dict[str, Writer]:
    """The file that holds the maps, and how to write it."""
    if sites:
        return {"maps.vtu": lambda path: write_mesh(path, mesh_with(sites, maps))}
    return {"maps.nc": lambda path: maps.to_netcdf(path, engine="h5netcdf")}


def table_writer(table: pd.DataFrame) -> Writer:
    """CSV with units in the header. A name from a user's file cannot start a formula there."""
    units = table.attrs.get("units", {})
    headings = (f"{name} ({units[name]})" if units.get(name) else str(name) for name in table)
    header = ["'" * text.startswith(tuple("=+-@\t\r")) + text for text in headings]
    return lambda path: table.to_csv(path, index=False, header=header)
