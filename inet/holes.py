"""Missing samples: small holes are filled, and wide ones are left out."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import ndimage

from ..dec import Field, InputError, Measurement
from .colour import detrended
from .coverage import ENOUGH_COVERAGE, compact, coverage
from .filling import Penalty, extended, fill, fill_points, penalties_for
from .noise import estimate_noise

_MOST_SCATTERED = 0.6
_WIDE = (3, 4, 6, 9, 14)
"""The side of the smallest hole that is left out, raised while that leaves too little."""
_ROOM = 18
_FEW = 0.005
_TRIAL_SAMPLES, _TRIAL_SIDE, _BOXES = 1_000_000, 80, 12


def without_holes(data: Measurement, notes: list[str]) -> Measurement:
    """The measurement with no NaN, and with what is `unmeasured`."""
    return _filled(_without_dead_sites(data, notes), notes)


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count} {noun}{'s' * int(count != 1)}"


def _without_dead_sites(data: Measurement, notes: list[str]) -> Measurement:
    """The mesh less the cells around groups of dead points; lone dead points stay, to be filled."""
    if (sites := data.sites) is None or not (dead := _any_missing(data).all(axis=0)).any():
        return data
    cores = dead & (sites.adjacency @ (1.0 * ~dead) <= 1)
    wide = dead & (cores | (sites.adjacency @ (1.0 * cores) > 0))
    if not wide.any():
        return data
    if not (cells := sites.cells_within(~wide)).any():
        raise InputError("every cell of the mesh has a point whose values are missing")
    part, kept = sites.part(cells)
    notes.append(f"left out {len(sites) - len(kept)} points of the mesh, in holes too wide to fill")
    fields = tuple(replace(field, values=field.values[:, kept]) for field in data.fields)
    return replace(data, axes=(*data.lines, part), fields=fields)


def _any_missing(data: Measurement) -> np.ndarray:
    return reduce(np.logical_or, (np.isnan(field.values) for field in data.fields))


def _wide_holes(data: Measurement) -> Iterator[np.ndarray]:
    """What lies in or at a box of missing samples, for ever larger boxes."""
    missing = _any_missing(data)
    if data.sites:
        missing &= ~missing.all(axis=0)
    missing = compact(missing)
    for side in _WIDE:
        box = np.array([side] * len(data.lines) + [1] * bool(data.sites))
        cores = ndimage.minimum_filter(missing, box, mode="mirror")
        if not cores.any():
            yield np.zeros([1] * cores.ndim, bool)
            return
        # The ragged rim of a hole could be filled only by extrapolation.
        yield compact(missing & ndimage.maximum_filter(cores, np.where(box > 1, box + 5, 1)))


def _filled(data: Measurement, notes: list[str]) -> Measurement:
    room = [min(_ROOM, axis.reach) for axis in data.lines]
    trials = []
    for wide in _wide_holes(data):
        trials.append((coverage(wide, room), wide))
        if trials[-1][0] >= ENOUGH_COVERAGE * (2 if len(trials) == 1 else 1):
            break
    share, wide = trials[-1]
    if not share:
        raise InputError(
            f"{_any_missing(data).mean():.0%} of the samples are missing, "
            "and no neighbourhood fits between the gaps"
        )
    fields = tuple(_field_filled(field, wide, data, notes) for field in data.fields)
    if not wide.any():
        return replace(data, fields=fields)
    notes.append(
        f"left out {wide.mean():.1%} of the samples, in holes too wide to fill, "
        "and every neighbourhood that touches them"
    )
    return replace(data, fields=fields, unmeasured=wide)


def _field_filled(field: Field, wide: np.ndarray, data: Measurement, notes: list[str]) -> Field:
    values = np.where(wide, np.nan, field.values).astype(float, order="C", copy=False)
    holes = np.isnan(values) & ~wide
    if (share := _share(holes) / (1 - _share(wide))) > _MOST_SCATTERED:
        raise InputError(f"{share:.0%} of the values of {field.name} are missing, too many to fill")
    gain = 1.0
    if share:
        count = counted(np.count_nonzero(holes), "missing value")
        notes.append(f"filled {count} of {field.name} from neighbours")
        penalties = penalties_for(values, data.lines)
        _fill(values, holes, penalties, data)
        if len(data.lines) > 1 and (dead := (holes | wide).all(axis=0) & holes).any():
            # Offsets and drifts, which differ from point to point, tell nothing about a dead one.
            moving = detrended(values, 2)
            values -= moving
            moving[dead] = np.nan
            in_space = penalties_for(moving, data.lines)
            fill(moving, np.flatnonzero(dead), data.lines, [p for p in in_space if p.axis])
            values += moving
        gain = _noise_gain(holes, wide, penalties, data) if share > _FEW else 1.0
    values = extended(values, wide) if wide.any() else values
    return replace(field, values=values, noise_gain=gain)


def _fill(
    values: np.ndarray, holes: np.ndarray, penalties: list[Penalty], data: Measurement
) -> None:
    dead = np.asarray(holes.all(axis=0)) & bool(data.space)
    fill(values, np.flatnonzero(holes & ~dead), data.lines, penalties)
    if data.sites and dead.any():
        fill_points(values, dead, data.sites)
    elif dead.any():
        fill(values, np.flatnonzero(holes & dead), data.lines, [p for p in penalties if p.axis])


def _noise_gain(
    holes: np.ndarray, wide: np.ndarray, penalties: list[Penalty], data: Measurement
) -> float:
    """The level of white noise after filling: under wide weights, over that in differences.

    A filled sample repeats its neighbours' noise, which raises the first and lowers the second.
    """
    box = _typical_box(holes, len(data.lines))
    lines = (axis.take(np.r_[part]) for axis, part in zip(data.lines, box, strict=True))
    data = replace(data, axes=(*lines, *data.axes[len(box) :]))
    holes, wide = holes[box], compact(np.broadcast_to(wide, holes.shape)[box])
    before = np.random.default_rng(0).standard_normal(holes.shape)
    after = np.where(holes | wide, np.nan, before)
    _fill(after, holes, penalties, data)
    after = np.where(wide, 0, after)
    before *= ~wide
    measured = replace(data, unmeasured=wide if wide.any() else None)
    spreads = [1.0] * len(data.lines) + [0.0] * bool(data.sites)
    smooth, rough = (
        measure(after) / measure(before)
        for measure in (
            lambda values: ndimage.gaussian_filter(values, spreads, mode="constant").std(),
            lambda values: estimate_noise(values, measured).level,
        )
    )
    return float(max(smooth / rough, 1))


def _typical_box(holes: np.ndarray, axes: int) -> tuple[slice, ...]:
    """A box on the first `axes` with few enough samples, and nearly the whole's share of holes."""
    shape = np.array(holes.shape[:axes])
    sides = shape.copy()
    while holes.size * np.prod(sides / shape) > _TRIAL_SAMPLES and sides.max() > _TRIAL_SIDE:
        sides[sides.argmax()] *= 0.9
    starts = np.random.default_rng(0).integers(0, shape - sides + 1, (_BOXES, axes))
    boxes, share = (tuple(map(slice, start, start + sides)) for start in starts), _share(holes)
    return min(boxes, key=lambda box: abs(_share(holes[box]) - share))


def _share(mask: np.ndarray) -> float:
    return np.count_nonzero(mask) / mask.size
