"""Values for missing samples: those that make the field's high differences least."""

from collections.abc import Sequence
from math import comb, prod

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import LinearOperator, cg, splu
from scipy.spatial import KDTree

from ..dec import Axis
from ..dec.sites import Sites
from ..dec.underfit import cloud_differences, high_differences
from .noise import sample_lines

_ORDERS = (1, 2, 3, 4, 6, 8, 12)
_AT_THE_NOISE = 1.3
"""Once differences are this near their least, a higher order would only amplify noise."""
_LEAST_WINDOWS = 30
_STEADYING = 1e-3
_PLAIN_ITERATIONS, _MOST_ITERATIONS = 50, 200
_CLOUD_DEGREES = (1, 2, 4, 6)

Penalty = tuple[int, sparse.csr_array]
"""An axis, and weighted differences along it."""


def penalties_for(values: np.ndarray, axes: Sequence[Axis]) -> list[Penalty]:
    """On each axis the differences that the known samples keep smallest, at unit variance.

    Slight first differences steady the samples that few high ones reach.
    """
    chosen = []
    for index, axis in enumerate(axes):
        lines, trials = sample_lines(values, index, 100_000), []
        for order in (n for n in _ORDERS if n < axis.reach):
            rows = high_differences(axis, order).matrix(0)
            squares = (rows @ lines) ** 2
            if np.isfinite(squares).sum() >= (_LEAST_WINDOWS if order > 2 else 1):
                trials.append((float(np.nanmean(squares)), rows))
        if trials:
            least = min(variance for variance, _ in trials)
            variance, rows = next(t for t in trials if t[0] <= _AT_THE_NOISE * least)
            chosen += [(index, variance, rows), (index, trials[0][0] / _STEADYING, trials[0][1])]
    floor = 1e-16 * max((variance for _, variance, _ in chosen), default=0) * _STEADYING or 1.0
    return [(index, rows * (floor / (variance + floor)) ** 0.5) for index, variance, rows in chosen]


def fill(values: np.ndarray, holes: np.ndarray, penalties: Sequence[Penalty]) -> None:
    """Set the flat indices `holes` in place. Differences that read any other NaN are ignored."""
    if not len(holes):
        return
    values.flat[holes] = _nearest(values).flat[holes]
    systems, side = [], np.zeros(len(holes))
    for index, rows in penalties:
        length, after = values.shape[index], prod(values.shape[index + 1 :])
        before, position = np.divmod(holes // after, length)
        lines, line = np.unique(before * after + holes % after, return_inverse=True)
        samples = values.reshape(-1, length, after)[lines // after, :, lines % after]
        errors = (samples @ rows.T).ravel()
        entries = sparse.csr_array(rows.T)[position].tocoo()
        row = line[entries.row] * (len(errors) // len(lines)) + entries.col
        usable = np.isfinite(errors[row])
        where = entries.row[usable], row[usable]
        part = sparse.csr_array((entries.data[usable], where), (len(holes), len(errors)))
        systems.append(sparse.csr_array(part @ part.T))
        side -= part @ np.nan_to_num(errors)
    if systems:
        values.flat[holes] += _solved(systems, side)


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
            trials.append((float(np.nanmean(left**2)), degree, clouds))
    least = min(trial[0] for trial in trials)
    _, degree, clouds = next((t for t in trials if t[0] <= _AT_THE_NOISE * least), trials[0])
    rows = cloud_differences(sites.points[np.c_[np.flatnonzero(dead), clouds]], degree)
    weights = -(rows[..., :1] * rows[..., 1:]).sum(axis=1) / (rows[..., :1] ** 2).sum(axis=1)
    values[:, dead] = (values[:, clouds] * weights).sum(axis=-1)
