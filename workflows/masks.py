"""Parts of a scan that are left out: discs, boxes, or the points that an array marks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ..dec import InputError, Measurement
from ..inet.repair import repaired
from ..meshes.options import Quantity, assigned, parse_range
from ..meshes.units import parse_number, to_si
from ..search.sources import Source
from .maps import in_source_coordinates, on_points


def masked(data: Measurement, mask: Any) -> Measurement:
    """The measurement without what a user's mask covers."""
    return data if mask is None else repaired_around_marks(marked(data, mask))


def marked(data: Measurement, mask: Any) -> Measurement:
    """The measurement with a user's mask marked on it. None of its values is read."""
    if mask is None:
        return data
    points = _points_in(mask, data)
    return with_marks(
        replace(data, notes=(*data.notes, f"masked {points.sum()} points")), points[None]
    )


def repaired_around_marks(data: Measurement) -> Measurement:
    """A marked measurement, or a block of one, made ready for a fit."""
    marks = data.unmeasured
    return data if marks is None else _without(replace(data, unmeasured=None), marks)


def _without(data: Measurement, marks: np.ndarray) -> Measurement:
    """The measurement as if these samples had not been measured. `marks` has time first."""
    if len(data.axes[0]) == 1:
        fields = (replace(f, values=np.where(marks, np.nan, f.values)) for f in data.fields)
        return replace(data, fields=tuple(fields))
    # Repair would bridge a small mask, and leaves alone what is already marked.
    return with_marks(repaired(data), marks)


def without_sources(data: Measurement, sources: Sequence[Source]) -> Measurement:
    return _without(data, np.any([source.points for source in sources], axis=0)[None])


def with_marks(data: Measurement, marks: np.ndarray) -> Measurement:
    return replace(data, unmeasured=marks if data.unmeasured is None else marks | data.unmeasured)


def _points_in(mask: Any, data: Measurement) -> np.ndarray:
    """The points of space that a mask covers. Plain numbers are in the file's own unit."""
    if not data.space or data.network:
        raise InputError("a mask needs a grid or a mesh")
    covered = np.zeros(data.shape[1:], bool)
    numbers = on_points(data, np.arange(covered.size).reshape(covered.shape), "", {})
    several = isinstance(mask, list | tuple) and all(isinstance(m, str | Mapping) for m in mask)
    for part in mask if several else [mask]:
        inside = (
            _shape(part, numbers, data)
            if isinstance(part, str | Mapping)
            else _array(part, numbers)
        )
        if not inside.any():
            raise InputError(
                f"the mask{f' {part}' * isinstance(part, str)} covers no point of the scan"
            )
        covered.flat[numbers.to_numpy()[inside]] = True
    if covered.all():
        raise InputError("the mask covers the whole scan")
    return covered


def _array(mask: Any, numbers: xr.DataArray) -> np.ndarray:
    if isinstance(mask, xr.DataArray) and set(mask.dims) == set(numbers.dims):
        mask = mask.transpose(*numbers.dims)
    marked = np.asarray(mask)
    if marked.dtype != bool or marked.shape != numbers.shape:
        raise InputError(
            f"a mask that is an array is Boolean, with the maps' sizes {dict(numbers.sizes)}"
        )
    return marked


def _shape(text: str | Mapping[str, Any], numbers: xr.DataArray, data: Measurement) -> np.ndarray:
    given = assigned("--mask", text)
    units = in_source_coordinates(data, np.zeros((0, len(data.space))))[1]
    names = {} if data.sites else dict(zip(data.space, units, strict=True))
    radius = None if "r" in units else given.pop("r", None)
    given = {names.get(name, name): value for name, value in given.items()}
    ranges = [
        not isinstance(v, int | float) and (":" in v or not isinstance(v, str))
        for v in given.values()
    ]
    if not given or set(given) - set(units) or set(ranges) != {radius is None}:
        x, y = [*units, "y"][:2]
        raise InputError(
            f"--mask expects a disc such as {x}=5,{y}=8,r=3 or a box such as {x}=2:8,{y}=:10"
        )
    inside, first = xr.ones_like(numbers, bool), units[next(iter(given))]
    if radius is not None:
        squares = sum(
            ((numbers[n] - _in(parse_number(v), units[n])) * _in((1, units[n]), first)) ** 2
            for n, v in given.items()
        )
        return (inside & (squares <= _in(parse_number(radius), first) ** 2)).to_numpy()
    for name, ends in given.items():
        low, high = (end and _in(end, units[name]) for end in parse_range("--mask", ends))
        inside &= (numbers[name] >= (-np.inf if low is None else low)) & (
            numbers[name] <= (np.inf if high is None else high)
        )
    return inside.to_numpy()


def _in(quantity: Quantity, unit: str | None) -> float:
    number, given = quantity
    if given is None or given == unit:
        return number
    if to_si(given).unit != to_si(unit).unit:
        raise InputError(
            f"--mask gives a length in {given}, but the file's unit is {unit or 'not stated'}"
        )
    return number * to_si(given).scale / to_si(unit).scale
