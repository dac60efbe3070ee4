"""A start so rough that the field relaxes faster than the time steps can follow."""

from dataclasses import replace

import numpy as np

from ..dec import Measurement
from .noise import Noise, sample_lines

_RESOLVED = 0.7
"""The power of one step's change over that of the step before, for a rate of 0.18 a step."""
_FADED = 0.1


def unresolved_steps(values: np.ndarray, data: Measurement, noise: Noise) -> int:
    """How many first steps each change the field far more than the next one does."""
    steps = min(data.lines[0].stretches[0][1] // 2, 40)
    if not data.space or steps < 4:
        return 0
    changes = np.diff(sample_lines(values[: steps + 1], 0, 4000 * steps), axis=0)
    floor, lengths = 2 * noise.level**2, np.diff(data.lines[0].points[: steps + 1])
    powers = np.mean(changes**2, axis=1) - floor
    doubts = 3 * np.sqrt((2 * floor + 4 * powers.clip(0)) * floor / changes.shape[1])
    rates, least = powers / lengths**2, (powers - doubts) / lengths**2
    # The start of a wave can slow down as fast, but it does not stay slow.
    if rates[steps // 2 :].mean() > _FADED * rates[0]:
        return 0
    later = np.maximum(rates[1:-1], rates[2:])
    falls = (later < _RESOLVED * least[:-2]) & (powers > doubts + floor / 5)[:-2]
    falls = falls[: steps // 2]
    return int(np.argmin(np.r_[falls, False]))


def without_first(data: Measurement, count: int) -> Measurement:
    """The measurement with so many first frames unmeasured."""
    early = (np.arange(data.shape[0]) < count).reshape(-1, *[1] * (len(data.axes) - 1))
    return replace(data, unmeasured=early if data.unmeasured is None else early | data.unmeasured)
