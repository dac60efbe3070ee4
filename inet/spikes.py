"""Samples, alone or up to three in a row, that jump out of their course in time and back."""

import numpy as np

from ..dec import Axis, Measurement
from .noise import sample_lines
from .passes import by_lines

_REACH, _MEDIAN_REACH = 5, 3
_LEAST_TRUSTED = 6
_DEVIATIONS = 5.5
_LEAST_SHARE = 0.02
"""A spike is at least this share of the field's range: smaller ones harm no fit."""
_ISOLATION = 5.0
_COMPARABLE = 0.3
_START, _RARE = 3, 0.1
_SHARP = 0.6
"""A spike's surprise is as surprising again; that of a wave of six samples, half as much."""
_NONE = np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0, bool)


def spikes_in(values: np.ndarray, data: Measurement) -> np.ndarray:
    """Their flat indices. `values` is NaN where samples are missing."""
    time = data.lines[0]
    if time.reach < 3 * _REACH:
        return np.zeros(0, int)
    trial = sample_lines(values, 0, 100_000)
    errors = abs(_surprise(*_packed(trial, time)))
    if not (errors > 0).any():
        return np.zeros(0, int)
    typical = float(np.quantile(errors[errors > 0], 0.8)) / 1.28
    span = float(np.ptp(np.quantile(trial[np.isfinite(trial)], [0.02, 0.98])))
    threshold = max(_DEVIATIONS * typical, _LEAST_SHARE * span)
    lines = values.reshape(len(values), -1)
    pieces = by_lines(lambda block: _in_block(block, time, threshold, typical), lines)
    found = [(instant, start + line, *rest) for start, (instant, line, *rest) in pieces.items()]
    instant, line, course, outermost = map(np.concatenate, zip(*found, strict=True))
    if lines.shape[1] > 1 and len(line):
        # A solver's first frames may be rough in many places.
        bends = abs(_surprise(lines[: _START + 1], np.arange(_START + 1)[:, None], time))
        rough_start = (bends > threshold / 2).any(axis=0).sum() > max(_RARE * lines.shape[1], 2)
        real = _amid_swings(instant, line, course, outermost, lines, data, threshold / 2)
        glitches = np.flatnonzero(np.bincount(instant, ~outermost) > lines.shape[1] / 2)
        spikes = (instant * lines.shape[1] + line)[~real & (instant >= _START * rough_start)]
        return np.union1d(spikes, glitches[:, None] * lines.shape[1] + np.arange(lines.shape[1]))
    return instant * lines.shape[1] + line


def _packed(lines: np.ndarray, time: Axis) -> tuple[np.ndarray, np.ndarray, Axis]:
    """Each line's known samples moved to its front, and the instants that they came from."""
    if not (missing := np.isnan(lines)).any():
        return lines, np.arange(len(lines))[:, None], time
    instants = np.argsort(missing, axis=0, kind="stable")
    return np.take_along_axis(lines, instants, 0), instants, time


def _surprise(lines: np.ndarray, instants: np.ndarray, time: Axis) -> np.ndarray:
    """Each sample less the line through its two neighbours; zero at the ends of stretches."""
    steps, errors = np.diff(time.points[instants], axis=0), np.empty_like(lines)
    share = (steps[:-1] / (abs(steps[:-1]) + abs(steps[1:]) + 1e-300)).astype(lines.dtype)
    errors[[0, -1]], inner = 0, errors[1:-1]
    np.subtract(lines[:-2], lines[2:], out=inner)
    inner *= share
    inner += lines[1:-1] - lines[:-2]
    if time.breaks:
        stretch = np.searchsorted(time.breaks, instants, side="right")
        errors[1:-1] *= stretch[:-2] == stretch[2:]
    return errors


def _median(rows: np.ndarray) -> np.ndarray:
    """Of an odd few long rows. A bubble sort is far quicker there than `np.median`."""
    left = list(rows)
    for end in range(len(left) - 1, len(left) // 2 - 1, -1):
        for i in range(end):
            left[i : i + 2] = np.minimum(left[i], left[i + 1]), np.maximum(left[i], left[i + 1])
    return left[len(left) // 2]


def _in_block(
    block: np.ndarray, time: Axis, threshold: float, typical: float
) -> tuple[np.ndarray, ...]:
    """Instants, lines, the values that the course implies, and which spikes lie at an end."""
    if time.even and np.abs(bends := np.diff(block, 2, axis=0), out=bends).max() <= 2 * threshold:
        return _NONE
    lines, instants, _ = _packed(block := np.ascontiguousarray(block), time)
    errors = _surprise(lines, instants, time)
    large = np.flatnonzero(abs(errors) > threshold)
    before, own, after = (errors.take(large + n * lines.shape[1]) for n in (-1, 0, 1))
    smooth = abs(own - (before + after) / 2) < _SHARP * abs(own)
    if smooth.all():
        return _NONE
    suspect = np.zeros(lines.shape, bool)
    suspect.flat[large[~smooth]] = True
    suspect[1:] |= suspect[:-1]
    suspect[:-1] |= suspect[1:]
    known = np.full(lines.shape[1], len(lines)) if lines is block else np.isfinite(lines).sum(0)
    instants = np.broadcast_to(instants, lines.shape)
    place, line = np.divmod(np.flatnonzero(suspect), lines.shape[1])
    usable = (known[line] > 2 * _REACH) & (place < known[line])
    place, line = place[usable], line[usable]

    def around(reach: int) -> np.ndarray:
        """The flat indices of each suspect's window."""
        first = (place - reach).clip(0, known[line] - 2 * reach - 1)
        return first * len(known) + line + len(known) * np.arange(2 * reach + 1)[:, None]

    # A step or a decay is its own running median.
    local = lines.take(around(_MEDIAN_REACH))
    middle = _median(local)
    largest = abs(local - middle).max(axis=0)
    off = abs(lines[place, line] - middle) > np.maximum(threshold / 2, _COMPARABLE * largest)
    suspect[place[~off], line[~off]] = False
    place, line = place[off], line[off]

    window, own = around(_REACH), instants[place, line]
    near = window // len(known) if lines is block else instants.take(window)
    trusted = ~(doubted := suspect.take(window))
    if time.breaks:
        trusted &= np.equal(*(np.searchsorted(time.breaks, i, side="right") for i in (near, own)))
    kinds = np.arange(len(line))
    if lines is block and time.even and not time.breaks:
        # Windows then differ only in which samples are trusted, and in which one is tested.
        kinds = 2 ** np.arange(len(near)) @ trusted * len(near) + own - near[0]
    _, some, kinds = np.unique(kinds, return_index=True, return_inverse=True)
    offsets = (time.points[near[:, some]] - time.points[own[some]]) / (_REACH * time.step)
    offsets *= trusted[:, some] | doubted[:, some]
    basis = np.polynomial.polynomial.polyvander(offsets.T, 3)
    weighted = basis.mT * trusted.T[some, None]
    fitting = np.linalg.solve(weighted @ basis + 1e-12 * np.eye(4), weighted)
    samples = lines.take(window) - (level := lines[place, line].astype(float))
    cubic = fitting[kinds] @ samples.T[..., None]
    bridged = np.where(trusted, samples, (basis[kinds] @ cubic)[..., 0].T)
    rough = np.sqrt(np.mean(_surprise(bridged, near, time)[1:-1] ** 2, axis=0))
    jump = cubic[:, 0, 0]
    leading, trailing = (~(trusted & side).any(axis=0) for side in (near < own, near > own))
    outermost = np.asarray(leading | trailing)
    # A course that has gaps is known less well.
    least = threshold * (np.ptp(near, axis=0) / (2 * _REACH)) ** 2
    spike = abs(jump) > np.maximum(least, _ISOLATION * rough)
    spike &= trusted.sum(axis=0) >= _LEAST_TRUSTED
    # At the start only this tells a spike from a fast decay: it leaves no trace.
    early = (place < _START) | leading
    spike &= (~early | (rough < 2 * typical)) & (~outermost | (abs(jump) > 2 * threshold))
    return own[spike], line[spike], (level + jump)[spike], outermost[spike]


def _amid_swings(
    instant: np.ndarray,
    line: np.ndarray,
    course: np.ndarray,
    outermost: np.ndarray,
    lines: np.ndarray,
    data: Measurement,
    least: float,
) -> np.ndarray:
    """Which spikes have a neighbour that swings at the same instant, and not as a spike does.

    Where a solver rings or a sharp pulse passes, many samples swing, and some look lone by chance.
    """
    owner, beside = _neighbours(line, data)
    needed, column = np.unique(np.r_[line, beside], return_inverse=True)
    own, beside, calm = column[: len(line)], column[len(line) :], lines[:, needed]
    sizes = abs(calm[instant, own] - course) / (1 + outermost)
    calm[instant[~outermost], own[~outermost]] = course[~outermost]
    errors = abs(_surprise(calm, np.arange(len(calm))[:, None], data.lines[0]))
    swings = errors[instant.clip(1, len(calm) - 2)[owner], beside]
    return np.bincount(owner, swings > (_COMPARABLE * sizes).clip(least)[owner], len(line)) > 0


def _neighbours(points: np.ndarray, data: Measurement) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a position in `points` and a point next to that one."""
    if data.sites:
        owner, beside = data.sites.adjacency[points].nonzero()
        return owner, beside
    shape, units = data.shape[1:], np.eye(len(data.shape) - 1, dtype=int)
    moved = np.transpose(np.unravel_index(points, shape))[:, None] + np.r_[units, -units]
    owner, side = np.nonzero(((moved >= 0) & (moved < shape)).all(axis=-1))
    return owner, np.asarray(np.ravel_multi_index(tuple(moved[owner, side].T), shape))
