"""The level of the noise in a field, from differences so high that no resolved signal survives."""

from math import comb, prod
from typing import NamedTuple

import numpy as np
import torch

from ..dec import Axis, Measurement
from ..dec.sites import Sites
from ..dec.underfit import cloud_differences, high_differences
from .banded import Banded
from .coverage import largest_block

_ORDER = 24
_APART = 4
_CLIP = 4.5
_TRIAL_SAMPLES = 30_000
_CLOUD_DEGREE = 4
_LEAKED = 0.5
"""Two estimates of white noise never differ by this factor in variance; signal in one does."""


class Noise(NamedTuple):
    """The standard deviation of the noise, and the relative error of its square.

    `unevenness` is how much larger the variance is where the noise is, than on average. On each
    axis, `colour` is the filter that turns white noise into this, or () for none. Each point has an
    offset of its own if `trend` is 1, and a drift too if it is 2. With `common`, there is also a
    disturbance of any size that all points share.
    """

    level: float
    uncertainty: float
    unevenness: float = 1.0
    colour: tuple[tuple[float, ...], ...] = ()
    trend: int = 0
    common: bool = False

    def kernel(self, axis: int) -> tuple[float, ...]:
        return self.colour[axis] if self.colour else ()


def sample_lines(values: np.ndarray, axis: int, samples: int) -> np.ndarray:
    """About `samples` values, as whole lines along one axis: (positions, lines)."""
    lines = np.moveaxis(values, axis, 0)
    if lines.size <= max(samples, len(lines)):
        return lines.reshape(len(lines), -1).astype(float)
    return lines[:, *some_places(lines.shape[1:], samples // len(lines))].astype(float, copy=False)


def some_places(shape: tuple[int, ...], count: int) -> tuple[np.ndarray, ...]:
    """The indices of so many distinct places in an array, but at least one: always the same."""
    chosen = np.random.default_rng(0).choice(prod(shape), np.clip(count, 1, prod(shape)), False)
    return np.unravel_index(np.sort(chosen), shape)


def measured_lines(
    values: np.ndarray, data: Measurement, index: int, samples: int
) -> tuple[np.ndarray, Axis]:
    """As `sample_lines`, on the part of the axis where most samples lie in whole measured lines."""
    axis = data.lines[index]
    if data.unmeasured is None:
        return sample_lines(values, index, samples), axis
    mask = np.broadcast_to(data.unmeasured, values.shape)
    samples = int(samples / max(1 - data.unmeasured.mean(), 0.1))
    part, whole = largest_block(sample_lines(mask, index, samples) > 0)
    return sample_lines(values, index, samples)[part][:, whole], axis.take(part)


def estimate_noise(values: np.ndarray, data: Measurement) -> Noise:
    """Measured along the axis on which the least signal leaks through."""
    trials = [_along(values, data, index, _TRIAL_SAMPLES) for index in range(len(data.lines))]
    best = int(np.argmin([trial.level**2 * (1 + 3 * trial.uncertainty) for trial in trials]))
    if values.size <= _TRIAL_SAMPLES:
        return trials[best]
    return _along(values, data, best, 10 * _TRIAL_SAMPLES)


def estimate_noise_on_mesh(values: np.ndarray, data: Measurement, sites: Sites) -> Noise:
    """Measured in time, after high differences in space if those stop signal that leaks in time.

    A coarse time step or a sudden start would otherwise pass for noise, and excuse a wrong law.
    """
    in_time, time = estimate_noise(values, data), data.lines[0]
    size = 2 * comb(_CLOUD_DEGREE + sites.points.shape[1], _CLOUD_DEGREE)
    if len(sites) < size or data.unmeasured is not None:
        return in_time
    count = int(np.clip(10 * _TRIAL_SAMPLES // len(time), size, len(sites))) // size
    centres = sites.order[len(sites) * (2 * np.arange(count) + 1) // (2 * count)]
    clouds = np.asarray(sites.tree.query(sites.points[centres], size)[1])
    rows = cloud_differences(sites.points[clouds], _CLOUD_DEGREE)
    lines = (rows @ np.moveaxis(values[:, clouds], 0, -1)).reshape(-1, len(time)).T
    in_both = _of_lines(np.ascontiguousarray(lines), time)
    return in_both if in_both.level**2 < _LEAKED * in_time.level**2 else in_time


def _along(values: np.ndarray, data: Measurement, index: int, samples: int) -> Noise:
    return _of_lines(*measured_lines(values, data, index, samples))


def _of_lines(lines: np.ndarray, axis: Axis) -> Noise:
    order = min(_ORDER, max(2, axis.reach // 3))
    stride = max(1, order // 6)
    rows = Banded(high_differences(axis, order, stride))
    squares = rows.apply(torch.from_numpy(lines - lines.mean()), 0, 0).numpy().T.ravel() ** 2
    # Clipping from above ignores kinks and spikes; a median would also ignore noisy regions.
    variance = squares.mean()
    for _ in range(8):
        previous, variance = variance, squares[squares <= _CLIP**2 * variance].mean()
        if variance > 0.98 * previous:
            break
    independent = len(squares) * stride / np.sqrt(np.pi * order / 2)
    uncertainty = float(np.sqrt(2 / max(independent, 1)))
    return Noise(float(np.sqrt(variance)), uncertainty, _unevenness(squares, variance))


def _unevenness(squares: np.ndarray, variance: float) -> float:
    """Samples a few rows apart have independent noise, but the same level of it."""
    if len(squares) < 20 * _APART or variance < 1e-150:
        return 1.0
    relative = (squares / variance).clip(max=100)
    moment = np.mean(relative[_APART:] * relative[:-_APART]) / relative.mean() ** 2
    return float(min(moment, 10)) if moment > 1.1 + 10 / np.sqrt(len(squares)) else 1.0
