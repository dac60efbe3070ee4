"""Tables as labelled datasets: series, long tables, sensors and matrices."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np
import pandas as pd
import xarray as xr
from pandas.api.extensions import take

from ...dec import InputError
from ..directions import AmbiguousAxes
from ..names import direction_of, split_unit, stamp_form
from ..options import NOTES, Options
from .columns import as_numbers
from .sensors import as_long, in_headers, sensors_in
from .sheets import DECIMAL
from .trials import one_under_another, side_by_side
from .typed import Table, typed

_LEAST_FILLED = 0.25


def from_frame(frame: pd.DataFrame, options: Options) -> Iterator[tuple[xr.Dataset, Options]]:
    """A dataset for each trial, with the options that remain to be applied to it."""
    notes, decimal = list(frame.attrs.get(NOTES, ())), options.decimal or frame.attrs.get(DECIMAL)
    if frame.empty or len(frame) < 2:
        raise InputError("the table has fewer than two rows of values")
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    if any(frame.index.names) or frame.index.dtype.kind in "fmM":
        levels = [name or "t" for name in frame.index.names]
        frame = frame.reset_index(names=levels, allow_duplicates=True)
    headers = [" ".join(map(str, h)) if isinstance(h, tuple) else str(h) for h in frame.columns]
    frame = frame.set_axis([header.strip() for header in headers], axis=1).reset_index(drop=True)
    if (matrix := _matrix(frame, options, decimal)) is not None:
        yield matrix, options
        return
    for part in side_by_side(frame):
        for table, space in one_under_another(typed(part, options, decimal, [*notes]), options):
            rest = replace(options, axes=(), units=_units_left(table, options))
            if not space and (found := sensors_in(table.numeric, options, table.notes)):
                table, space = as_long(table, *found), list(found[1])
                merged = {name for columns in found[0].values() for name in columns}
                fields = [pair for pair in options.fields if pair[1] not in merged]
                rest = replace(rest, fields=fields, positions={})
            yield _dataset(table, space), rest


def _units_left(table: Table, options: Options) -> dict[str, str]:
    """Stamps are seconds by now, whatever unit said how to read them."""
    in_seconds = ("t", table.time) if table.time and table.units[table.time] == "s" else ()
    given = options.units.items()
    return {name: "s" if name in in_seconds else u for name, u in given if not stamp_form(u)}


def _matrix(frame: pd.DataFrame, options: Options, decimal: str | None) -> xr.Dataset | None:
    """A table with positions down its side or an empty corner, and numbers along its top."""
    corner, unit = split_unit(str(frame.columns[0]))
    headers = [re.sub(r"^t ?= ?", "", header) for header in frame.columns[1:]]
    top = in_headers(headers) if not corner or direction_of(corner) else None
    if top is None or len(top[1]["x"].values) != len(headers):
        return None
    order = options.axes or (corner and (corner, "t"))
    if not order:
        raise AmbiguousAxes((len(frame), len(headers)), [("x", "t"), ("t", "x")])
    if len(order) != 2:
        raise InputError("--axes needs 2 names, for the table's rows and columns")
    side, *columns = (as_numbers(column, decimal)[0] for _, column in frame.items())
    places = zip(order, ((side, unit), top[1]["x"]), strict=True)
    coordinates = {name: (name, x, {"units": unit} if unit else {}) for name, (x, unit) in places}
    return xr.Dataset({"u": (order, np.stack(columns, 1))}, coordinates)


def _dataset(table: Table, space: list[str]) -> xr.Dataset:
    frame, time = table.frame, table.time
    if space:
        counted = time is None and "t" in frame
        dims = [time or "t", *space] if time or counted else space
        dataset = _on_grid(frame.dropna(subset=dims), dims).drop_vars(["t"] * counted)
    else:
        columns = {name: (time or "t", frame[name].to_numpy()) for name in frame if name != time}
        dataset = xr.Dataset(columns, {time: frame[time].to_numpy()} if time else {})
    for name, variable in dataset.variables.items():
        variable.attrs |= {"units": unit} if (unit := table.units.get(str(name))) else {}
        variable.attrs |= {"axis": "T"} if name == time else {}
    return dataset.squeeze(drop=True).assign_attrs({NOTES: table.notes})


def _on_grid(frame: pd.DataFrame, dims: list[str]) -> xr.Dataset:
    """Each row at its place along the columns `dims`. Places without a row are missing."""
    codes, lines = zip(*(pd.factorize(frame[dim], sort=True) for dim in dims), strict=True)
    shape = tuple(map(len, lines))
    if len(frame) < _LEAST_FILLED * prod(shape):
        raise InputError(f"the rows' {', '.join(dims)} do not form a grid")
    rows = np.full(shape, -1)
    rows[codes] = np.arange(len(frame))
    if np.count_nonzero(rows >= 0) < len(frame):
        raise InputError(f"more than one row has the same {', '.join(dims)}")
    fields = {
        name: (
            dims,
            np.asarray(take(column.to_numpy(), rows.ravel(), allow_fill=True)).reshape(shape),
        )
        for name, column in frame.drop(columns=dims).items()
    }
    return xr.Dataset(fields, {dim: x.to_numpy() for dim, x in zip(dims, lines, strict=True)})
