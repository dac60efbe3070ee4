"""Unlabelled arrays, as .npy, .npz, .mat and HDF5 files hold them, as labelled datasets."""

import re
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError
from .directions import AmbiguousAxes
from .loading import is_complex, values_of
from .names import direction_of, is_channel, is_time, is_trial, split_unit
from .options import NOTES, Options

ORDER = "\0order"
"""The attribute of an array whose format fixes its axes."""
_LEAST_SAMPLES = 5
"""An array that is narrower than this is a table."""
_RATE = re.compile(r"fs|f_s|sampl(?:e|ing)_?(?:rate|freq(?:uency)?)|frame_?rate|fps", re.IGNORECASE)


class _Vector(NamedTuple):
    """A coordinate, and the axes of the field that it can belong to."""

    name: str
    values: np.ndarray
    axes: list[int]
    attributes: dict[str, Any]


def from_arrays(arrays: Mapping[str, Any], options: Options) -> xr.Dataset | pd.DataFrame:
    """The largest arrays, or the wanted ones, with the vectors among the rest as coordinates."""
    numeric = {str(n): v for n, value in arrays.items() if (v := as_variable(value)) is not None}
    wanted = {name.lower() for name in options.wanted}
    fields = [name for name in numeric if name.lower() in wanted] or list(numeric)
    shape = max(
        (_shape(numeric[name]) for name in fields), key=lambda s: (np.prod(s), len(s)), default=()
    )
    if not shape or 0 in shape:
        raise InputError("there is no array of numbers")
    if (table := _table(numeric, shape, options)) is not None:
        return table
    if len(shape) > 4 + any(is_trial(name) or is_channel(name) for name in options.axes):
        raise InputError(
            f"the array has {len(shape)} axes; a grid has time and up to three of space"
        )

    vectors: dict[str, list[_Vector]] = {}
    for name, variable in numeric.items():
        symbol = name if name in options.axes else _symbol(name, variable)
        if symbol and len(numeric) > 1 and (vector := _as_coordinate(name, variable, shape)):
            vectors.setdefault(symbol, []).append(vector)
            fields = [field for field in fields if field != name]
    fields = [
        n
        for n in fields
        if numeric[n].ndim == len(shape)
        and np.all(abs(np.subtract(_shape(numeric[n]), shape)) <= 1)
    ]
    if not fields:
        raise InputError("there are only coordinates, and no field on them")
    sizes = [{_shape(numeric[name])[axis] for name in fields} for axis in range(len(shape))]
    for own in vectors.values():
        for vector in own:
            vector.axes[:] = [
                axis for axis in vector.axes if len(vector.values) in sizes[axis]
            ] or vector.axes
    first = numeric[fields[0]]
    steps = {letter: _step(numeric, letter) for letter in "txyz"}
    order = list(options.axes or first.attrs.get(ORDER, ())) or _only_order(
        first, vectors, steps, options
    )
    if len(order) != len(shape) or len(set(order)) != len(order):
        raise InputError(f"--axes needs {len(shape)} different names for an array of shape {shape}")

    dims: list[dict[int, str]] = []
    coordinates = {}
    for index, name in enumerate(order):
        letter = "t" if is_time(name) else direction_of(name) or name
        own = [v for v in vectors.get(name, vectors.get(letter, [])) if v.axes]
        if own and not any(index in vector.axes for vector in own):
            raise InputError(
                f"{own[0].name} has {len(own[0].values)} values and does not fit axis "
                f"{index + 1} of shape {shape}"
            )
        lengths = sorted(sizes[index])
        dims.append({size: f"{name}_{size}" if size > lengths[0] else name for size in lengths})
        for size, dim in dims[-1].items():
            fitting = sorted((v for v in own if len(v.values) == size), key=lambda v: len(v.name))
            if fitting:
                coordinates[dim] = dim, fitting[0].values, fitting[0].attributes
            elif own and len(lengths) == 1:  # the edges of cells
                coordinates[dim] = dim, _resampled(own[0].values, size), own[0].attributes
            elif (step := steps.get(letter)) and not own and dim == name:
                coordinates[dim] = dim, step[0] * np.arange(size), step[1]
    variables = {name: numeric[name].copy(deep=False) for name in fields}
    for variable in variables.values():
        variable.dims = [dims[int(str(d))][n] for d, n in variable.sizes.items()]
    notes = [note for variable in variables.values() for note in variable.attrs.get(NOTES, ())]
    unused = [n for n, v in numeric.items() if v.ndim > 1 and n not in fields and not _symbol(n, v)]
    if unused and not wanted:
        notes.append(f"left out {', '.join(unused)}: not on the whole grid")
    return xr.Dataset(variables, coordinates, {NOTES: notes})


def as_variable(value: Any) -> xr.Variable | None:
    """Dimensions are numbered as the author sees them, whatever the order of storage."""
    if not isinstance(value, xr.Variable):
        unit = getattr(value, "units", None)
        value = getattr(value, "magnitude", value)
        try:
            array = np.asanyarray(value)
        except ValueError:  # ragged
            return None
        if array.dtype.kind not in "iufcmM":
            return None
        value = xr.Variable(
            [str(axis) for axis in range(array.ndim)], array, {"units": str(unit)} if unit else {}
        )
    value = value.squeeze()
    ranks = sorted(value.dims, key=lambda dim: int(str(dim)))
    value.dims = [str(ranks.index(dim)) for dim in value.dims]
    return value


def _shape(variable: xr.Variable) -> tuple[int, ...]:
    return tuple(variable.sizes[str(axis)] for axis in range(variable.ndim))


def as_authored(variable: xr.Variable) -> np.ndarray:
    """The values, with their axes in the order of their numbers."""
    values = values_of(variable).transpose(np.argsort([int(str(dim)) for dim in variable.dims]))
    return values if is_complex(values) or values.dtype.kind != "c" else np.real(values)


def _symbol(name: str, variable: xr.Variable) -> str | None:
    name, unit = split_unit(name.rpartition(".")[2])
    return "t" if is_time(name, variable.attrs.get("units", unit)) else direction_of(name)


def _table(
    numeric: Mapping[str, xr.Variable], shape: tuple[int, ...], options: Options
) -> pd.DataFrame | None:
    """Vectors of one length and narrow matrices are the columns of a table."""
    length, columns = max(shape), {}
    narrow = min(shape) < _LEAST_SAMPLES or options.network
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
    if not timed and (step := _step(numeric, "t")):
        unit = step[1].get("units")
        columns[f"t ({unit})" if unit else "t"] = step[0] * np.arange(length)
    elif not timed and "u0" in columns and is_clock(columns["u0"], columns["u1"]):
        columns["t"] = columns.pop("u0")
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


def _step(numeric: Mapping[str, xr.Variable], letter: str) -> tuple[float, dict[str, Any]] | None:
    """From a scalar such as dx or fs."""
    for name, variable in numeric.items():
        name = name.rpartition(".")[2]
        rate = letter == "t" and _RATE.fullmatch(name)
        if not variable.ndim and (rate or re.fullmatch(rf"(?i)d(?:elta_?)?{letter}", name)):
            number, unit = float(as_authored(variable)), variable.attrs.get("units")
            if number and rate:
                return 1 / number, {"units": f"1/({unit})"} if unit else {}
            if number:
                return number, {"units": unit} if unit else {}
    return None


def _as_coordinate(name: str, variable: xr.Variable, shape: tuple[int, ...]) -> _Vector | None:
    """A vector or a meshgrid. Its length may be off by one, as that of cells' edges is."""
    unit = variable.attrs.get("units", split_unit(name)[1])
    attributes = {"units": unit} if unit else {}
    if variable.ndim == 1:
        near = [axis for axis, size in enumerate(shape) if abs(size - variable.size) <= 1]
        if not near and len(name) == 1:
            raise InputError(
                f"{name} has {variable.size} values, which fits no axis of shape {shape}"
            )
        return _Vector(name, as_authored(variable), near, attributes)
    own = _shape(variable)
    places = [
        axes
        for axes in permutations(range(len(shape)), len(own))
        if list(axes) == sorted(axes) and tuple(shape[a] for a in axes) == own
    ]
    if not places or not own:
        return None
    corner = variable.isel({dim: slice(0, 8) for dim in variable.dims})
    if sum(np.ptp(np.real(as_authored(corner)), axis=axis).any() for axis in range(len(own))) != 1:
        return None
    values = np.real(as_authored(variable))
    varying = [axis for axis in range(values.ndim) if np.ptp(values, axis=axis).any()]
    if len(varying) != 1:
        return None
    line = np.moveaxis(values, varying[0], 0).reshape(own[varying[0]], -1)[:, 0]
    return _Vector(name, line, sorted({axes[varying[0]] for axes in places}), attributes)


def _resampled(values: np.ndarray, size: int) -> np.ndarray:
    if len(values) < size:
        raise InputError(f"a coordinate has {len(values)} values, but its axis has {size}")
    return (values[1:] + values[:-1]) / 2


def _only_order(
    field: xr.Variable,
    vectors: Mapping[str, Sequence[_Vector]],
    steps: Mapping[str, tuple[float, Any] | None],
    options: Options,
) -> list[str]:
    shape = _shape(field)
    places = {n: {axis for v in own for axis in v.axes} for n, own in vectors.items()}
    places = {name: axes for name, axes in places.items() if axes}
    stated = {**{n: step[0] for n, step in steps.items() if step}, **options.spacing}
    stated |= {
        n: np.diff(vectors[n][0].values).astype("f4").tobytes()
        for n in places
        if n not in options.spacing
    }
    stated |= {n: own.values.tobytes() for n, own in options.positions.items()}
    timeless = "t" not in stated and (
        len(set("xyz") & set(places)) == len(shape) > 1
        or (field.dtype.kind == "c" and len(shape) < 4 and is_complex(values_of(field)))
    )
    space = sorted(
        sorted("xyz", key=lambda name: name not in stated)[: len(shape) - (not timeless)]
    )
    distinct: dict[tuple[Any, ...], tuple[str, ...]] = {}
    for order in permutations([*space, *["t"] * (not timeless)]):
        if all(index in places.get(name, [index]) for index, name in enumerate(order)):
            # Swapping two axes of space with equal steps only renames them.
            key = [name == "t" or _pitch(stated.get(name)) for name in order]
            distinct.setdefault(tuple(map(str, key)), order)
    if not distinct:
        raise InputError(
            f"the coordinates ({', '.join(places)}) do not fit shape {shape}; give --axes"
        )
    if len(distinct) > 1:
        raise AmbiguousAxes(shape, list(distinct.values()))
    return list(next(iter(distinct.values())))


def _pitch(stated: Any) -> str:
    if isinstance(stated, bytes):
        steps = np.frombuffer(stated, "f4")
        return " ".join(dict.fromkeys(f"{step:.4g}" for step in steps))
    return str(stated).replace(" ", "")
