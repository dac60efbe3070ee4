"""Where a measurement has room for neighbourhoods, between its unmeasured samples."""

from collections.abc import Sequence

import numpy as np

from ..dec import Axis, Measurement, Stencils
from ..dec.patches import PatchRows
from ..dec.sites import Sites

ENOUGH_COVERAGE = 0.15
_NARROWEST = 14
"""The samples that the usual polynomial needs."""


def compact(mask: np.ndarray) -> np.ndarray:
    """The mask with length 1 on every axis along which it is constant."""
    for axis in range(mask.ndim):
        if (mask == (first := mask.take([0], axis))).all():
            mask = first
    return mask


def _touched(mask: np.ndarray, axis: int, starts: np.ndarray, width: int) -> np.ndarray:
    """Which windows along an axis hold a sample of the mask."""
    totals = np.insert(mask, 0, False, axis).cumsum(axis, np.int32)
    return totals.take(starts + width, axis) > totals.take(starts, axis)


def coverage(unmeasured: np.ndarray, widths: Sequence[int]) -> float:
    """The share of boxes that avoid the unmeasured samples, over the share that is measured."""
    touched = unmeasured
    for axis, width in enumerate(widths):
        if unmeasured.shape[axis] > 1:
            starts = np.arange(0, unmeasured.shape[axis] - width + 1, max(1, width // 6))
            touched = _touched(touched, axis, starts, width)
    return float((1 - touched.mean()) / max(1 - unmeasured.mean(), 1e-300))


def kept_rows(unmeasured: np.ndarray, factors: Sequence[Stencils | PatchRows]) -> np.ndarray:
    """Which neighbourhoods read only measured samples; compact as `unmeasured` is."""
    touched = unmeasured
    for axis, rows in enumerate(factors):
        if unmeasured.shape[axis] > 1 and isinstance(rows, Stencils):
            touched = _touched(touched, axis, rows.starts, rows.width)
        elif unmeasured.shape[axis] > 1 and isinstance(rows, PatchRows):
            # A fourth derivative reads two rings of points beyond the weights.
            rings = rows.sites.adjacency
            touched = (1.0 * touched) @ rings @ rings @ abs(rows.chains).T > 0
    return ~touched


def roomy_axes(data: Measurement) -> list[Axis | Sites]:
    """The axes, cut to the lengths that neighbourhoods must be sized for to fit between holes."""
    axes, unmeasured = list(data.lines), data.unmeasured
    while unmeasured is not None:
        widest = [min(a.reach, max(_NARROWEST, a.reach // 2 + 8)) for a in axes]
        share = coverage(unmeasured, widest)
        least = _NARROWEST if share else _NARROWEST // 2
        shrinking = [i for i, a in enumerate(axes) if unmeasured.shape[i] > 1 and a.reach > least]
        if not shrinking or share >= ENOUGH_COVERAGE:
            break
        index = max(shrinking, key=lambda i: axes[i].reach)
        start = axes[index].longest.start
        axes[index] = axes[index].take(start + np.arange(max(int(0.8 * axes[index].reach), least)))
    return [*axes, *data.axes[len(axes) :]]


def largest_block(holes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (positions, lines): a long run of positions, and the lines that have no hole in it."""
    best, width = (0.0, 0, len(holes), np.ones(holes.shape[1], bool)), len(holes)
    while width >= 5 and best[0] < width**1.5 * holes.shape[1]:
        starts = np.arange(0, len(holes) - width + 1, max(1, width // 16))
        whole = ~_touched(holes, 0, starts, width)
        place = int(whole.sum(axis=1).argmax())
        if (score := width**1.5 * whole[place].sum()) > best[0]:
            best = score, starts[place], width, whole[place]
        width = int(0.85 * width)
    _, start, width, whole = best
    return start + np.arange(width), whole
