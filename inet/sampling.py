"""A part of a large measurement, spread over where it is active, on which to compare laws."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from ..dec import Axis, Measurement
from ..dec.sites import Sites
from .noise import some_places

SAMPLE_SIZE = 1_500_000
_INSTANTS, _PROBES = 1000, 100_000
_LEAST_WINDOWS = 3
_CALM = 0.5


def sample_of(
    data: Measurement, widths: Sequence[int], pieces: int, size: int = SAMPLE_SIZE
) -> Measurement:
    """Up to `pieces` stretches of each axis, none under `widths` samples; `data` if it is small."""
    powers = [axis.mesh.dimension if isinstance(axis, Sites) else 1 for axis in data.axes]
    counts = _counts(data.shape, widths, powers, size)
    axes, kept = list(data.axes), [np.arange(length) for length in data.shape]
    for index, (axis, count) in enumerate(zip(data.axes, counts, strict=True)):
        parts = int(
            np.clip(
                count // (widths[index] * (1 + (powers[index] > 1))) ** powers[index], 1, pieces
            )
        )
        if count >= len(axis) or (isinstance(axis, Axis) and axis.breaks):
            continue
        activity = _activity(data, index, kept)
        axes[index], kept[index] = (
            _of_mesh(axis, activity, count, parts)
            if isinstance(axis, Sites)
            else _of_axis(axis, activity, count, parts)
        )
    if all(new is old for new, old in zip(axes, data.axes, strict=True)):
        return data
    fields = tuple(replace(f, values=f.values[np.ix_(*kept)]) for f in data.fields)
    if (holes := data.unmeasured) is not None:
        holes = holes[
            np.ix_(*(k if n > 1 else [0] for k, n in zip(kept, holes.shape, strict=True)))
        ]
    return replace(data, axes=tuple(axes), fields=fields, unmeasured=holes)


def _counts(
    shape: Sequence[int], widths: Sequence[int], powers: Sequence[int], size: int
) -> list[int]:
    """Shrink the axis that holds most windows, again and again; time last, so pulses pass by."""
    counts = list(shape)
    while prod(counts) > size:
        room = np.power(counts, np.reciprocal(powers, dtype=float)) / widths / _LEAST_WINDOWS
        if counts[0] <= _INSTANTS and room[1:].max(initial=0) > 1.1:
            room[0] = 0
        if room.max() <= 1.1:
            break
        counts[int(room.argmax())] = int(counts[int(room.argmax())] / 1.1)
    return counts


def _activity(data: Measurement, index: int, kept: Sequence[np.ndarray]) -> np.ndarray:
    """How much the fields change at each position on an axis; on a mesh, change in time.

    Only the positions that are `kept` on the other axes count.
    """
    activity = np.zeros(data.shape[index])
    others, count = [*kept[:index], *kept[index + 1 :]], max(_PROBES // len(activity), 8)
    places = some_places(tuple(map(len, others)), count) if others else ()
    across = [own[place] for own, place in zip(others, places, strict=True)]
    where = *across[:index], kept[index][:, None], *across[index:]
    for field in data.fields:
        lines = field.values[where].astype(float)
        squares = np.gradient(lines, axis=int(isinstance(data.axes[index], Sites))) ** 2
        if data.unmeasured is not None:
            squares *= ~data.left_out[where]
        changes = squares.sum(axis=1)
        activity += changes / max(changes.sum(), 1e-300)
    return activity


def _quantiles(activity: np.ndarray, pieces: int) -> np.ndarray:
    return np.searchsorted(activity.cumsum(), activity.sum() * (np.arange(pieces) + 0.5) / pieces)


def _of_axis(axis: Axis, activity: np.ndarray, count: int, pieces: int) -> tuple[Axis, np.ndarray]:
    length = count // pieces
    starts = (_quantiles(activity, pieces) - length // 2).clip(0, len(axis) - length)
    totals = np.r_[0, activity.cumsum()]
    within = totals[length:] - totals[:-length]
    # A quantile can lie in the calm between two pulses.
    if pieces == 1 and within[starts[0]] < _CALM * within.max():
        starts[0] = within.argmax()
    kept = np.unique(starts[:, None] + np.arange(length))
    return axis.take(kept), kept


def _of_mesh(
    sites: Sites, activity: np.ndarray, count: int, pieces: int
) -> tuple[Sites, np.ndarray]:
    order, near = sites.order, np.zeros(len(sites), bool)
    centres = sites.points[order[_quantiles(activity[order], pieces)]]
    near[sites.tree.query(centres, count // pieces)[1]] = True
    return sites.part(sites.cells_within(near))
