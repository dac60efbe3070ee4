"""Unlabelled arrays, as .npy, .npz, .mat and HDF5 files hold them, as labelled datasets."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError
from .coordinates import LEAST_SAMPLES, as_coordinate, lines_on, narrowed, order_of, step_of
from .names import is_time, split_unit
from .options import NOTES, Options
from .variables import ORDER, as_authored, as_variable, shape_of

_MOST_AXES = 5
"""Time, space, and one for trials or components."""


def from_arrays(arrays: Mapping[str, Any], options: Options) -> xr.Dataset | pd.DataFrame:
    """The largest arrays, or the wanted ones, with the vectors among the rest as coordinates."""
    numeric = {str(n): v for n, value in arrays.items() if (v := as_variable(value)) is not None}
    wanted = {name.lower() for name in options.wanted}
    names = [name for name in numeric if name.lower() in wanted] or list(numeric)
    shapes = [shape_of(numeric[name]) for name in names]
    shape = max(shapes, key=lambda shape: (math.prod(shape), len(shape)), default=())
    if not shape or 0 in shape:
        raise InputError("there is no array of numbers")
    if (table := _table(numeric, shape, options)) is not None:
        return table
    if len(shape) > _MOST_AXES:
        raise InputError(
            f"the array has {len(shape)} axes; a grid has time and up to three of space"
        )

    found = (as_coordinate(n, v, shape, options.axes) for n, v in numeric.items())
    vectors = [vector for vector in found if vector and len(numeric) > 1]
    others = {n: v for n, v in numeric.items() if n not in [vector.name for vector in vectors]}
    # On a staggered grid, lengths differ by one.
    fields = {n: v for n, v in others.items() if n in names and _nearly(shape_of(v), shape)}
    if not fields:
        raise InputError("there are only coordinates, and no field on them")
    first = next(iter(fields.values()))
    notes = list(first.attrs.get(NOTES, ()))
    if not wanted and (unused := [n for n, v in others.items() if v.ndim > 1 and n not in fields]):
        notes.append(f"left out {', '.join(unused)}: not on the whole grid")
    lengths = [sorted(set(own)) for own in zip(*map(shape_of, fields.values()), strict=True)]
    vectors = [narrowed(vector, lengths) for vector in vectors if vector.axes]
    steps = {letter: step for letter in "txyz" if (step := step_of(numeric, letter))}
    order = (
        options.axes or first.attrs.get(ORDER) or order_of(first, vectors, steps, options, notes)
    )
    if len(order) != len(shape) or len(set(order)) != len(order):
        raise InputError(f"--axes needs {len(shape)} different names for an array of shape {shape}")

    def dim(axis: int, size: int) -> str:
        return order[axis] if size == lengths[axis][0] else f"{order[axis]}_{size}"

    coordinates = {
        dim(axis, size): (dim(axis, size), *line)
        for axis, name in enumerate(order)
        for size, line in lines_on(name, axis, lengths[axis], vectors, steps).items()
    }
    for variable in fields.values():
        variable.dims = [dim(int(str(axis)), size) for axis, size in variable.sizes.items()]
    return xr.Dataset(fields, coordinates, {NOTES: notes})


def _nearly(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return len(shape) == len(other) and abs(np.subtract(shape, other)).max() <= 1


def _table(
    numeric: Mapping[str, xr.Variable], shape: tuple[int, ...], options: Options
) -> pd.DataFrame | None:
    """Vectors of one length and narrow matrices are the columns of a table."""
    length, columns = max(shape), {}
    narrow = min(shape) < LEAST_SAMPLES or options.network
    if len(shape) > 2 or (len(shape) == 2 and (not narrow or len(options.axes) == 2)):
        return None
    for name, variable in numeric.items():
        if variable.ndim in (1, 2) and length in variable.shape and variable.size <= np.prod(shape):
            values, unit = as_authored(variable), variable.attrs.get("units")
            values = (values if len(values) == length else values.T).reshape(length, -1)
            for number, column in enumerate(values.T):
                label = f"{name}{number}" if values.shape[1] > 1 else name
                columns[f"{label} ({unit})" if unit else label] = column
    if len(columns) == 1 or any(column.dtype.kind == "c" for column in columns.values()):
        return None
    timed = any(is_time(*split_unit(name)) for name in columns)
    if not timed and (step := step_of(numeric, "t")):
        unit = step[1].get("units")
        columns[f"t ({unit})" if unit else "t"] = step[0] * np.arange(length)
    elif not timed and "u0" in columns and is_clock(columns["u0"], columns["u1"]):
        columns["t"] = columns.pop("u0")
        columns = {"t": columns["t"], "u": columns["u1"]} if len(columns) == 2 else columns
    return pd.DataFrame(columns)


def is_clock(column: np.ndarray, neighbour: np.ndarray) -> bool:
    """Whether a column rises in steps much more even than those of the one beside it."""
    if len(column) < 3 or column.dtype.kind not in "iuf" or neighbour.dtype.kind not in "iuf":
        return False
    steps, others = np.diff(column.astype(float)), np.diff(neighbour.astype(float))
    spread, other = (
        np.median(abs(s - np.median(s))) / max(abs(np.median(s)), 1e-300) for s in (steps, others)
    )
    return bool(np.mean(steps > 0) > 0.9 and spread < 0.1 and not other < 10 * spread + 1e-6)
