"""Unlabelled arrays, as .npy, .npz, .mat and HDF5 files hold them, as labelled datasets."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError
from .directions import AmbiguousAxes
from .loading import is_complex, values_of
from .names import direction_of, is_time, split_unit
from .options import NOTES, Options
from .units import parse_quantity

ORDER = "\0order"
"""The attribute of an array whose format fixes its axes."""
_LEAST_SAMPLES = 5
"""An array that is narrower than this is a table."""
_RATE = re.compile(r"fs|f_s|sampl(?:e|ing)_?(?:rate|freq(?:uency)?)|frame_?rate|fps", re.IGNORECASE)
_WORTH_TRYING = 5_000_000
"""Asking for the order of a larger array's axes is quicker than trying each."""
_MOST_AXES = 5
"""Time, space, and one for trials or components."""

Attributes = dict[str, Any]
Steps = Mapping[str, tuple[float, Attributes]]


class _Vector(NamedTuple):
    """A coordinate, the name of its direction, and the axes of the field that it can belong to."""

    name: str
    symbol: str
    values: np.ndarray
    axes: list[int]
    attributes: Attributes


def from_arrays(arrays: Mapping[str, Any], options: Options) -> xr.Dataset | pd.DataFrame:
    """The largest arrays, or the wanted ones, with the vectors among the rest as coordinates."""
    numeric = {str(n): v for n, value in arrays.items() if (v := as_variable(value)) is not None}
    wanted = {name.lower() for name in options.wanted}
    names = [name for name in numeric if name.lower() in wanted] or list(numeric)
    shapes = [_shape(numeric[name]) for name in names]
    shape = max(shapes, key=lambda shape: (math.prod(shape), len(shape)), default=())
    if not shape or 0 in shape:
        raise InputError("there is no array of numbers")
    if (table := _table(numeric, shape, options)) is not None:
        return table
    if len(shape) > _MOST_AXES:
        raise InputError(
            f"the array has {len(shape)} axes; a grid has time and up to three of space"
        )

    found = (_as_coordinate(n, v, shape, options.axes) for n, v in numeric.items())
    vectors = [vector for vector in found if vector and len(numeric) > 1]
    others = {n: v for n, v in numeric.items() if n not in [vector.name for vector in vectors]}
    # On a staggered grid, lengths differ by one.
    fields = {n: v for n, v in others.items() if n in names and _nearly(_shape(v), shape)}
    if not fields:
        raise InputError("there are only coordinates, and no field on them")
    first = next(iter(fields.values()))
    notes = list(first.attrs.get(NOTES, ()))
    if not wanted and (unused := [n for n, v in others.items() if v.ndim > 1 and n not in fields]):
        notes.append(f"left out {', '.join(unused)}: not on the whole grid")
    lengths = [sorted(set(own)) for own in zip(*map(_shape, fields.values()), strict=True)]
    vectors = [_narrowed(vector, lengths) for vector in vectors if vector.axes]
    steps = {letter: step for letter in "txyz" if (step := _step(numeric, letter))}
    order = options.axes or first.attrs.get(ORDER) or _order(first, vectors, steps, options, notes)
    if len(order) != len(shape) or len(set(order)) != len(order):
        raise InputError(f"--axes needs {len(shape)} different names for an array of shape {shape}")

    def dim(axis: int, size: int) -> str:
        return order[axis] if size == lengths[axis][0] else f"{order[axis]}_{size}"

    coordinates = {
        dim(axis, size): (dim(axis, size), *line)
        for axis, name in enumerate(order)
        for size, line in _lines(name, axis, lengths[axis], vectors, steps).items()
    }
    for variable in fields.values():
        variable.dims = [dim(int(str(axis)), size) for axis, size in variable.sizes.items()]
    return xr.Dataset(fields, coordinates, {NOTES: notes})


def _nearly(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return len(shape) == len(other) and abs(np.subtract(shape, other)).max() <= 1


def _narrowed(vector: _Vector, lengths: Sequence[Sequence[int]]) -> _Vector:
    exact = [axis for axis in vector.axes if len(vector.values) in lengths[axis]]
    return vector._replace(axes=exact or vector.axes)


def _lines(
    name: str, axis: int, lengths: Sequence[int], vectors: Sequence[_Vector], steps: Steps
) -> dict[int, tuple[np.ndarray, Attributes]]:
    """The coordinates on an axis, for each of its lengths that has any."""
    letter = "t" if is_time(name) else direction_of(name)
    own = [v for v in vectors if v.symbol == name] or [v for v in vectors if v.symbol == letter]
    own.sort(key=lambda vector: -len(vector.name))  # x prevails over x_plot
    if not own:
        step, attributes = steps.get(letter or "", (None, {}))
        return {lengths[0]: (step * np.arange(lengths[0]), attributes)} if step else {}
    fitting = {len(v.values): (v.values, v.attributes) for v in own if axis in v.axes}
    if lines := {size: fitting[size] for size in lengths if size in fitting}:
        return lines
    if lengths[-1] + 1 not in fitting:
        raise InputError(
            f"{own[-1].name} has {len(own[-1].values)} values and does not fit axis {axis + 1}, "
            f"which has {lengths[-1]}"
        )
    edges, attributes = fitting[lengths[-1] + 1]
    return {lengths[-1]: (edges[:-1] + np.diff(edges) / 2, attributes)}


def as_variable(value: Any) -> xr.Variable | None:
    """Dimensions are numbered as the author sees them, whatever the order of storage."""
    if not isinstance(value, xr.Variable):
        unit = getattr(value, "units", None)
        value = getattr(value, "magnitude", value)
        value = value.detach().cpu() if hasattr(value, "detach") else value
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


def _as_coordinate(
    name: str, variable: xr.Variable, shape: tuple[int, ...], axes: Sequence[str]
) -> _Vector | None:
    """A vector or a meshgrid. A vector may be one longer than its axis, as cells' edges are."""
    bare, unit = split_unit(name.rpartition(".")[2])
    unit = variable.attrs.get("units", unit)
    symbol = name if name in axes else "t" if is_time(bare, unit) else direction_of(bare)
    if symbol is None or not variable.ndim:
        return None
    attributes = {"units": unit} if unit else {}
    if variable.ndim == 1:
        near = [axis for axis, size in enumerate(shape) if abs(size - variable.size) <= 1]
        if not near and name == symbol:
            raise InputError(f"{name} has {variable.size} values, which fits no axis of {shape}")
        return _Vector(name, symbol, as_authored(variable), near, attributes)
    own = _shape(variable)
    spans = combinations(range(len(shape)), len(own))
    spans = [span for span in spans if tuple(shape[axis] for axis in span) == own]
    corner = variable.isel(dict.fromkeys(variable.dims, slice(0, 8)))
    if not spans or len(_varying(as_authored(corner))) > 1:  # spares loading a field called T
        return None
    if len(varying := _varying(values := as_authored(variable))) != 1:
        return None
    line = np.moveaxis(values, varying[0], 0).reshape(own[varying[0]], -1)[:, 0]
    return _Vector(name, symbol, line, sorted({span[varying[0]] for span in spans}), attributes)


def _varying(values: np.ndarray) -> list[int]:
    return [axis for axis in range(values.ndim) if np.ptp(np.real(values), axis=axis).any()]


def _order(
    field: xr.Variable, vectors: Sequence[_Vector], steps: Steps, options: Options, notes: list[str]
) -> Sequence[str]:
    """The only order of the axes that the coordinates allow."""
    shape, places = _shape(field), {}
    for vector in vectors:
        places.setdefault(vector.symbol, set()).update(vector.axes)
    pitches = {
        **{name: f"{step:.4g}" for name, (step, _) in steps.items()},
        **{vector.symbol: _pitch(vector.values) for vector in vectors},
        **{name: _pitch(own.values) for name, own in options.positions.items()},
        **{name: str(parse_quantity(step)) for name, step in options.spacing.items()},
    }
    short = {axis for axis, size in enumerate(shape) if size < _LEAST_SAMPLES}
    if len(shape) > 2 and len(short) == 1 and short not in places.values():
        places["component"] = short
    names = ["component"] * ("component" in places)
    rank = len(shape) - len(names)
    static = "t" not in pitches and (
        len(set("xyz") & set(places)) == rank > 1
        or (field.dtype.kind == "c" and rank < 4 and is_complex(values_of(field)))
    )
    names += sorted(sorted("xyz", key=lambda name: name not in pitches)[: rank - (not static)])
    alike: dict[tuple[Any, ...], list[tuple[str, ...]]] = {}
    for order in permutations([*names, *["t"] * (not static)]):
        if all(axis in places.get(name, [axis]) for axis, name in enumerate(order)):
            # Swapping two axes of space with equal steps only renames them.
            key = tuple(pitches.get(name) if name in "xyz" else name for name in order)
            alike.setdefault(key, []).append(order)
    if not alike or rank > 4:
        raise InputError(
            f"the coordinates ({', '.join(places)}) do not fit shape {shape}; give --axes"
        )
    if len(alike) > 1:
        question = AmbiguousAxes(shape, [orders[0] for orders in alike.values()])
        raise question if field.size <= _WORTH_TRYING else InputError(str(question))
    ((order, *renamings),) = alike.values()
    if renamings:
        notes.append(f"the axes of space have equal steps; took them as --axes {','.join(order)}")
    return order


def _pitch(points: np.ndarray) -> str:
    return " ".join(dict.fromkeys(f"{abs(step):.4g}" for step in np.diff(points).astype(float)))
