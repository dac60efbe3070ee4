"""The coordinates among unlabelled arrays, and the order of axes that they allow."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..dec import InputError
from .directions import AmbiguousAxes
from .loading import is_complex, values_of
from .names import direction_of, is_time, split_unit
from .options import Options
from .units import parse_quantity
from .variables import as_authored, shape_of

LEAST_SAMPLES = 5
"""An array that is narrower than this is a table."""
_RATE = re.compile(r"fs|f_s|sampl(?:e|ing)_?(?:rate|freq(?:uency)?)|frame_?rate|fps", re.IGNORECASE)
_WORTH_TRYING = 5_000_000
"""Asking for the order of a larger array's axes is quicker than trying each."""

Attributes = dict[str, Any]
Steps = Mapping[str, tuple[float, Attributes]]


class Vector(NamedTuple):
    """A coordinate, the name of its direction, and the axes of the field that it can belong to."""

    name: str
    symbol: str
    values: np.ndarray
    axes: list[int]
    attributes: Attributes


def step_of(numeric: Mapping[str, xr.Variable], letter: str) -> tuple[float, dict[str, Any]] | None:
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


def as_coordinate(
    name: str, variable: xr.Variable, shape: tuple[int, ...], axes: Sequence[str]
) -> Vector | None:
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
        return Vector(name, symbol, as_authored(variable), near, attributes)
    own = shape_of(variable)
    spans = combinations(range(len(shape)), len(own))
    spans = [span for span in spans if tuple(shape[axis] for axis in span) == own]
    corner = variable.isel(dict.fromkeys(variable.dims, slice(0, 8)))
    if not spans or len(_varying(as_authored(corner))) > 1:  # spares loading a field called T
        return None
    if len(varying := _varying(values := as_authored(variable))) != 1:
        return None
    line = np.moveaxis(values, varying[0], 0).reshape(own[varying[0]], -1)[:, 0]
    return Vector(name, symbol, line, sorted({span[varying[0]] for span in spans}), attributes)


def _varying(values: np.ndarray) -> list[int]:
    return [axis for axis in range(values.ndim) if np.ptp(np.real(values), axis=axis).any()]


def narrowed(vector: Vector, lengths: Sequence[Sequence[int]]) -> Vector:
    exact = [axis for axis in vector.axes if len(vector.values) in lengths[axis]]
    return vector._replace(axes=exact or vector.axes)


def lines_on(
    name: str, axis: int, lengths: Sequence[int], vectors: Sequence[Vector], steps: Steps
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


def order_of(
    field: xr.Variable, vectors: Sequence[Vector], steps: Steps, options: Options, notes: list[str]
) -> Sequence[str]:
    """The only order of the axes that the coordinates allow."""
    shape, places = shape_of(field), {}
    for vector in vectors:
        places.setdefault(vector.symbol, set()).update(vector.axes)
    pitches = {
        **{name: f"{step:.4g}" for name, (step, _) in steps.items()},
        **{vector.symbol: _pitch(vector.values) for vector in vectors},
        **{name: _pitch(own.values) for name, own in options.positions.items()},
        **{name: str(parse_quantity(step)) for name, step in options.spacing.items()},
    }
    short = {axis for axis, size in enumerate(shape) if size < LEAST_SAMPLES}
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
