"""Values for missing samples: those that make the field's high differences least."""

from collections.abc import Sequence
from math import comb, prod
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import LinearOperator, cg, splu
from scipy.spatial import KDTree

from ..dec import Axis
from ..dec.sites import Sites
from ..dec.stencils import banded
from ..dec.underfit import cloud_differences, high_differences
from .noise import sample_lines

_ORDERS = (1, 2, 3, 4, 6, 8, 12)
_AT_THE_NOISE = 1.3
"""Once differences are this near their least, a higher order would only amplify noise."""
_LEAST_WINDOWS = 30
_STEADYING = 1e-3
_PLAIN_ITERATIONS, _MOST_ITERATIONS = 50, 200
_CLOUD_DEGREES = (1, 2, 4, 6)
_LOOK_BACK = 8
T = TypeVar("T")


class Penalty(NamedTuple):
    """Differences of some order along an axis, and their weight."""

    axis: int
    order: int
    weight: float


def penalties_for(values: np.ndarray, axes: Sequence[Axis]) -> list[Penalty]:
    """On each axis the differences that the known samples keep smallest, at unit variance.

    Slight first differences steady the samples that few high ones reach.
    """
    chosen = []
    for index, axis in enumerate(axes):
        lines, trials = sample_lines(values, index, 100_000), []
        for order in (n for n in _ORDERS if n < axis.reach):
            squares = (high_differences(axis, order).matrix(0) @ lines) ** 2
            if np.isfinite(squares).sum() >= (_LEAST_WINDOWS if order > 2 else 1):
                trials.append((float(np.nanmean(squares)), order))
        if trials:
            variance, order = _first_at_the_noise(trials)
            chosen += [(index, order, variance), (index, trials[0][1], trials[0][0] / _STEADYING)]
    floor = 1e-16 * max((variance for *_, variance in chosen), default=0) * _STEADYING or 1.0
    return [Penalty(i, n, (floor / (variance + floor)) ** 0.5) for i, n, variance in chosen]


def _first_at_the_noise(trials: Sequence[tuple[float, T]]) -> tuple[float, T]:
    least = min(variance for variance, _ in trials)
    return next((trial for trial in trials if trial[0] <= _AT_THE_NOISE * least), trials[0])


def fill(
    values: np.ndarray, holes: np.ndarray, axes: Sequence[Axis], penalties: Sequence[Penalty]
) -> None:
    """Set the flat indices `holes` in place. Differences that read any other NaN are ignored."""
    if not len(holes):
        return
    values.flat[holes] = _first_guess(values, holes)
    if parts := [_normal_equations(values, holes, axes[each.axis], each) for each in penalties]:
        systems, sides = zip(*parts, strict=True)
        values.flat[holes] += _solved(systems, np.sum(sides, axis=0))


def _normal_equations(
    values: np.ndarray, holes: np.ndarray, axis: Axis, penalty: Penalty
) -> tuple[sparse.csr_array, np.ndarray]:
    """For the holes' changes. Only the differences that read a hole are ever computed."""
    order, after = penalty.order, prod(values.shape[penalty.axis + 1 :])
    rows, width = high_differences(axis, order), order + 1
    before, position = np.divmod(holes // after, len(axis))
    kinds = np.full(len(axis) + order, -1)
    kinds[rows.starts + order] = rows.kinds
    patterns = penalty.weight * rows.patterns[0]
    nearby = values.take(holes + after * np.arange(-order, width)[:, None], mode="clip")
    entries, side = np.empty((len(holes), width)), np.zeros(len(holes))
    for shift in range(width):
        kind = kinds[position + shift]
        own = patterns if axis.even else patterns[kind]
        errors = np.einsum("...i,i...->...", own, nearby[shift : shift + width])
        usable = (kind >= 0) & np.isfinite(errors)
        entries[:, shift] = entry = usable * own[:, order - shift]
        side -= entry * np.where(usable, errors, 0)
    # The differences are numbered line by line, skipping those that read no hole.
    places = (before * after + holes % after) * (len(axis) + width) + position
    along, firsts = np.argsort(places), np.empty_like(places)
    firsts[along] = np.diff(places[along], prepend=0).clip(max=width).cumsum()
    part = banded(entries, firsts[:, None] + np.arange(width), firsts.max() + width)
    return sparse.csr_array(part @ part.T), side


def _first_guess(values: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """A known value near each hole. Most have one a few instants away, which is quickly found."""
    traces = values.reshape(len(values), -1)
    instant, point = np.divmod(holes, traces.shape[1])
    guess, open_ = traces[instant, point], np.arange(len(holes))
    for step in (*range(-1, -_LOOK_BACK, -1), *range(1, _LOOK_BACK)):
        guess[open_] = traces[(instant[open_] + step).clip(0, len(traces) - 1), point[open_]]
        open_ = open_[np.isnan(guess[open_])]
    if len(open_):
        guess[open_] = _nearest(values).flat[holes[open_]]
    return guess


def _solved(systems: Sequence[sparse.csr_array], side: np.ndarray) -> np.ndarray:
    """The solution for the sum of the matrices."""
    sizes = np.sum([system.diagonal() for system in systems], axis=0)
    scaling = sparse.diags_array(np.where(sizes > 0, sizes, 1) ** -0.5)
    parts = [scaling @ system @ scaling for system in systems]
    whole, unit = sum(parts[1:], parts[0]), abs(scaling @ side).max() or 1.0
    side = scaling @ side / unit
    change, unfinished = cg(whole, side, rtol=1e-8, maxiter=_PLAIN_ITERATIONS)
    if unfinished:
        # High differences are stiff. Those of one axis couple only the holes of one line.
        stiffest = max(parts, key=lambda part: part.trace())
        lines = splu(
            sparse.csc_array(stiffest + sparse.diags_array(1 + 1e-13 - stiffest.diagonal()))
        )
        helper = LinearOperator(whole.shape, lines.solve)
        change = cg(whole, side, change, rtol=1e-9, maxiter=_MOST_ITERATIONS, M=helper)[0]
    return np.asarray(unit * (scaling @ change))


def _nearest(values: np.ndarray) -> np.ndarray:
    """Each NaN replaced by the last known value before it, or else the next, axis by axis."""
    values = values.copy()
    for axis in range(values.ndim):
        for lines in (along := np.moveaxis(values, axis, -1), along[..., ::-1]):
            if not (broken := np.isnan(lines).any(axis=-1)).any():
                return values
            own, places = lines[broken], np.arange(lines.shape[-1], dtype=np.int32)
            last = np.maximum.accumulate(np.where(np.isnan(own), 0, places), axis=-1)
            lines[broken] = np.take_along_axis(own, last, -1)
    return values


def extended(values: np.ndarray, unmeasured: np.ndarray) -> np.ndarray:
    """The field continued into wide holes by its nearest values, for smoothers to run over."""
    if not unmeasured.all():
        nearest = np.asarray(
            ndimage.distance_transform_edt(unmeasured, return_distances=False, return_indices=True)
        )
        own = np.indices(values.shape, sparse=True)
        places = (n if n.shape[i] > 1 else own[i] for i, n in enumerate(nearest))
        values = values[tuple(places)]
    return _nearest(values)


def fill_points(values: np.ndarray, dead: np.ndarray, sites: Sites) -> None:
    """Set whole traces on a mesh in place, from polynomials through the nearest live points."""
    live, trials = np.flatnonzero(~dead), []
    tree = KDTree(sites.points[live])
    for degree in _CLOUD_DEGREES:
        size = 2 * comb(degree + sites.points.shape[1], degree)
        if size < len(live) or not trials:
            clouds = live[tree.query(sites.points[dead], min(size, len(live)))[1]]
            rows = cloud_differences(sites.points[clouds], degree)
            left = rows @ np.moveaxis(values[:, clouds], 0, -1)
            trials.append((float(np.nanmean(left**2)), (degree, clouds)))
    degree, clouds = _first_at_the_noise(trials)[1]
    rows = cloud_differences(sites.points[np.c_[np.flatnonzero(dead), clouds]], degree)
    weights = -(rows[..., :1] * rows[..., 1:]).sum(axis=1) / (rows[..., :1] ** 2).sum(axis=1)
    values[:, dead] = (values[:, clouds] * weights).sum(axis=-1)
