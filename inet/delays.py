"""Lines of a scan whose records lag or lead in time: some single ones, or every other one.

A resolved field is smooth across the lines. A delay makes it rough, and the roughness then follows
the line's rate of change. A delay that changes smoothly cannot be told from the field, and stays.
"""

from dataclasses import replace
from functools import cached_property
from math import ceil

import numpy as np
from scipy import ndimage, sparse

from ..dec import Field, Measurement
from ..dec.linear import times_gram
from ..dec.underfit import high_differences

_ORDER = 6
_LEAST_LENGTH = 24
_TRACES, _GLANCE, _MOST_SAMPLES = 24, 24, 500_000
_SIGMAS, _SURE = 4.0, 20.0
"""A delay that is no whole number of samples must be `_SURE`: a kink resembles it closely."""
_LEAST_DELAY = 0.1
_ROUNDS = 16
_MOST_LEFT, _MOST_LEFT_AT_FIRST = 0.15, 0.75


def without_delays(data: Measurement, notes: list[str]) -> Measurement:
    """The measurement with such lines moved back. The instants that they lack are unmeasured."""
    time, *space = data.lines
    if data.sites or len(space) < 2 or not time.even:
        return data
    if min(axis.reach for axis in data.lines) < _LEAST_LENGTH:
        return data
    lacking = np.zeros((len(time), *[1] * len(space)), bool)
    fields = tuple(_on_time(field, data, lacking, notes) for field in data.fields)
    if not lacking.any():
        return data
    marks = lacking if data.unmeasured is None else lacking | data.unmeasured
    return replace(data, fields=fields, unmeasured=marks)


def _on_time(field: Field, data: Measurement, lacking: np.ndarray, notes: list[str]) -> Field:
    """Each recording has triggers of its own."""
    values, spans = field.values, [s for s in data.lines[0].stretches if np.ptp(s) >= _LEAST_LENGTH]
    holes = data.left_out
    for index, axis in enumerate(data.lines[1:], 1):
        rows = sparse.csr_array(high_differences(axis, _ORDER).matrix(0))
        for start, stop in spans:
            lines, gaps = (np.moveaxis(each[start:stop], index, 0) for each in (values, holes))
            if (delays := _delays(lines, gaps, rows)) is None:
                continue
            values = values.copy() if values is field.values else values
            _advance(np.moveaxis(values[start:stop], index, 0), delays)
            lacking[start : start + ceil(-delays.min())] = True
            lacking[stop - ceil(delays.max()) : stop] = True
            notes.append(
                f"shifted {field.name} in time, by up to {abs(delays).max():.2g} samples, at "
                f"{np.count_nonzero(delays)} of the values of {axis.label or axis.name}: "
                "those lines were triggered out of step"
            )
    return replace(field, values=values)


def _advance(lines: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """In place, for (line, instant, ...)."""
    for line in np.flatnonzero(delays):
        shift, order = (-delays[line], *[0] * (lines.ndim - 2)), 5 * bool(delays[line] % 1)
        lines[line] = ndimage.shift(lines[line], shift, order=order, mode="nearest")
    return lines


class _Roughness:
    """Of samples by (line, instant, trace), and least squares for delays that lower it."""

    def __init__(
        self, rows: sparse.csr_array, values: np.ndarray, rates: np.ndarray, gaps: np.ndarray
    ) -> None:
        count, self._rows, self._traces = len(values), rows, values.shape[2]
        self._rates = rates.reshape(count, -1)
        self._values = rows @ (values - values.mean(axis=1, keepdims=True)).reshape(count, -1)
        if gaps.any():
            self._values *= abs(rows) @ gaps.reshape(count, -1) == 0
        products = (rows.T @ self._values) * self._rates
        self.pulls = products.sum(axis=1)
        self.doubts = np.sqrt(np.einsum("ls,ls->l", products, products)) + 1e-300
        self.weights = rows.power(2).sum(axis=0) * np.einsum("ls,ls->l", self._rates, self._rates)

    @cached_property
    def normal(self) -> sparse.csr_array:
        return times_gram(sparse.csr_array(self._rows.T @ self._rows), self._rates)

    def solve(self, patterns: np.ndarray) -> np.ndarray:
        """The further delay of each line, as a mixture of patterns (pattern, line)."""
        normal = patterns @ (self.normal @ patterns.T)
        return -np.linalg.lstsq(normal, patterns @ self.pulls)[0] @ patterns

    def patterns(self) -> np.ndarray:
        """What calls for a delay: every other line, or single lines that lie well apart."""
        odd, gains = np.arange(len(self.pulls)) % 2.0, self.pulls**2 / (self.weights + 1e-300)
        if (odd @ self.pulls) ** 2 > 4 * gains.max() * (odd @ self.normal @ odd):
            return odd[None]
        peaks = gains == ndimage.maximum_filter1d(gains, 2 * _ORDER + 1)
        chosen = np.flatnonzero(peaks & self.are_late(_LEAST_DELAY / 2))
        return 1.0 * (chosen[:, None] == np.arange(len(odd)))

    def are_late(self, least: float) -> np.ndarray:
        return abs(self.pulls) > np.maximum(_SIGMAS * self.doubts, least * self.weights)

    def lasting(self, lines: np.ndarray) -> float:
        """Around some lines, the roughness that outlasts an instant, as that of noise does not."""
        near = self._values[abs(self._rows) @ lines > 0]
        return float(np.vdot(near[:, self._traces :], near[:, : -self._traces]))


def _delays(lines: np.ndarray, gaps: np.ndarray, rows: sparse.csr_array) -> np.ndarray | None:
    """Of each line, in samples. The arrays have the line first, then time."""
    draw = np.random.default_rng(0)
    places = draw.integers(lines.shape[2:], size=(_TRACES, lines.ndim - 2)).T
    instants = draw.integers(1, lines.shape[1] - 1, (_GLANCE, _TRACES))
    before, now, after = (lines[:, instants + n, *places].astype(float) for n in (-1, 0, 1))
    glance = _Roughness(rows, now, (after - before) / 2, gaps[:, instants, *places])
    if not glance.are_late(_LEAST_DELAY).any():
        return None
    places = places[:, : max(_MOST_SAMPLES // len(lines) // lines.shape[1], 4)]
    traces, gaps, inner = lines[:, :, *places].astype(float), gaps[:, :, *places], np.s_[:, 4:-4]

    def at(delays: np.ndarray) -> _Roughness:
        moved = _advance(traces.copy(), delays)
        return _Roughness(rows, moved[inner], np.gradient(moved, axis=1)[inner], gaps[inner])

    first = last = at(delays := np.zeros(len(lines)))
    if not len(patterns := first.patterns()):
        return None
    change = first.solve(patterns)
    if -change @ first.pulls < (1 - _MOST_LEFT_AT_FIRST) * first.lasting(change != 0):
        return None
    for _ in range(_ROUNDS):
        last = at(delays := delays + change.clip(-2, 2))
        if abs(change := last.solve(patterns)).max() < _LEAST_DELAY / 10:
            if not len(more := last.patterns()):
                break
            change = last.solve(patterns := np.r_[patterns, more])
    delays = _confirmed(delays, first, last)
    return delays if delays.any() else None


def _confirmed(delays: np.ndarray, first: _Roughness, last: _Roughness) -> np.ndarray:
    """The delays of those groups of nearby lines whose roughness they account for."""
    whole = abs(delays - delays.round()) < _LEAST_DELAY
    delays = np.where(whole, delays.round(), delays)
    groups, count = (
        np.cumsum(np.r_[0, np.diff(moved := np.flatnonzero(delays)) > _ORDER]),
        len(delays),
    )
    for own in (moved[groups == group] for group in np.unique(groups[: len(moved)])):
        lines = np.isin(np.arange(count), own)
        explained = abs(last.lasting(lines)) < _MOST_LEFT * first.lasting(lines)
        if not (explained and (whole[own].all() or _is_no_kink(lines, delays, last))):
            delays[own] = 0
    return delays


def _is_no_kink(lines: np.ndarray, delays: np.ndarray, last: _Roughness) -> bool:
    """At a kink, such as a line source makes, the neighbours seem to be delayed too."""
    beside = (np.roll(lines, 1) | np.roll(lines, -1)) & ~lines
    if lines.sum() > 1:
        return bool(np.ptp(delays[lines]) < _LEAST_DELAY)
    size = float(abs(delays[lines]).max())
    sure = size * last.weights[lines] > _SURE * last.doubts[lines]
    return bool(
        sure.all() and abs(last.solve(1.0 * np.array([lines, beside]))[beside]).max() < size / 6
    )
