"""One measurement made ready for fitting: its first scale, and a sample if it is large."""

from collections.abc import Iterator, Sequence
from copy import copy
from math import prod

import numpy as np

from ..dec import InputError, Measurement
from .integral import IntegralReading
from .noise import sample_lines
from .observation import Observation
from .repair import repaired
from .scale import Choices, Scale, spread_for, stride

MIN_SAMPLES = 5
MIN_TOTAL = 20
_SAMPLE_SIZE = 1_500_000
_MOST_PIECES = 5
_SCREENED_ROWS = 60_000
_SAMPLE_INSTANTS = 1000
_NOISY = 0.05
_MANY_ROWS = 4000
_WIDENING = 2.5
_MOST_WIDENING = 1.4


class Problem:
    """Hands out integral readings of a measurement, or of a sample of it, and keeps them."""

    def __init__(self, data: Measurement, choices: Choices, orders: Sequence[int]) -> None:
        """`orders` is the highest derivative on each axis that a law may contain."""
        _refuse_too_small(data)
        data = repaired(data)
        _refuse_constant(data)
        choices.check(data.axes)
        self.data, self.choices, self.whole = data, choices, Observation(data)
        self.orders = [
            min(n, (axis.reach - 1) // 2 * 2) for n, axis in zip(orders, data.axes, strict=True)
        ]
        self.widening, self.narrowest = 1.0, None
        # Wider weights filter noise where there are too many rows to whiten them cheaply.
        noisy = any(p.noise.level > _NOISY * p.spread for p in self.whole.profiles.values())
        rows = prod(len(axis) / stride(s) for axis, s in zip(data.axes, self.scale(), strict=True))
        if noisy and len(data.axes) > (1 if rows > _MANY_ROWS else 2):
            self.widening = 1.4
        self._samples: dict[bytes, Observation] = {}
        self._readings: dict[object, IntegralReading] = {}

    def scale(self, factors: Sequence[float] | float = 1.0) -> Scale:
        """The scale that the spectrum suggests, times a factor on each axis or on all."""
        bands = np.max([profile.bands for profile in self.whole.profiles.values()], axis=0)
        energy, slope, _ = bands.T
        spreads = np.minimum(self.widening * spread_for(slope), _MOST_WIDENING * spread_for(energy))
        each = np.broadcast_to(factors, len(spreads))
        return tuple(map(self.choices.neighbourhood, self.data.axes, self.orders, spreads, each))

    def widenings(self) -> Iterator["Problem"]:
        """This problem, then ever wider while most of the fields' energy still gets through.

        Coloured noise makes a spectrum look finer than the signal is.
        """
        attempt = self
        while True:
            yield attempt
            narrower, attempt = attempt.scale(), copy(attempt)
            attempt.widening, attempt.narrowest = attempt.widening * _WIDENING, self
            if all(
                b.window < 1.4 * a.window for a, b in zip(narrower, attempt.scale(), strict=True)
            ):
                return

    def reading(
        self, scale: Scale, observation: Observation, most_rows: int = _SCREENED_ROWS
    ) -> IntegralReading:
        """Neighbourhoods overlap fully, unless that gives more than `most_rows` of them."""
        strides, shape = [stride(each) for each in scale], observation.data.shape
        while (
            prod(
                (n - s.width) // step + 1 for n, s, step in zip(shape, scale, strides, strict=True)
            )
            > most_rows
        ):
            strides[
                int(np.argmax([s.spread / step for s, step in zip(scale, strides, strict=True)]))
            ] += 1
        key = scale, id(observation), *strides
        if key not in self._readings:
            self._readings[key] = IntegralReading(observation, scale, strides)
        return self._readings[key]

    def first_reading(self) -> IntegralReading:
        """The reading on which hypotheses are compared."""
        return self.reading(self.scale(), self.sample(pieces=_MOST_PIECES))

    def sample(self, pieces: int) -> Observation:
        """The measurement, or up to `pieces` stretches of each axis where it is most active."""
        widths = [shape.width for shape in self.scale(1.4)]
        counts = _sample_counts(self.data.shape, widths)
        if counts == list(self.data.shape):
            return self.whole
        indices = [
            self._active(axis, count, int(np.clip(count // width, 1, pieces)))
            for axis, (count, width) in enumerate(zip(counts, widths, strict=True))
        ]
        key = np.concatenate(indices).tobytes()
        if key not in self._samples:
            self._samples[key] = Observation(self.data.take(indices), self.whole.profiles)
        return self._samples[key]

    def _active(self, axis: int, count: int, pieces: int) -> np.ndarray:
        size, length = self.data.shape[axis], count // pieces
        if count >= size or self.data.axes[axis].breaks:
            return np.arange(size)
        activity = np.zeros(size)
        for field in self.data.fields:
            changes = np.diff(sample_lines(field.values, axis, 200_000), axis=0) ** 2
            activity[1:] += changes.sum(axis=1) / max(changes.sum(), 1e-300)
        places = np.searchsorted(
            activity.cumsum(), activity.sum() * (np.arange(pieces) + 0.5) / pieces
        )
        return np.unique((places - length // 2).clip(0, size - length)[:, None] + np.arange(length))


def _sample_counts(shape: Sequence[int], widths: Sequence[int]) -> list[int]:
    """Shrink the axis that holds most windows, again and again; time last, so pulses pass by."""
    counts = list(shape)
    while prod(counts) > _SAMPLE_SIZE:
        room = np.divide(counts, widths) / 3
        if counts[0] <= _SAMPLE_INSTANTS and room[1:].max(initial=0) > 1.1:
            room[0] = 0
        if room.max() <= 1.1:
            break
        counts[int(room.argmax())] = int(counts[int(room.argmax())] / 1.1)
    return counts


def _refuse_too_small(data: Measurement) -> None:
    for axis in data.axes:
        if axis.reach < MIN_SAMPLES:
            raise InputError(
                f"axis {axis.label or axis.name} has {axis.reach} samples in a row; "
                f"{MIN_SAMPLES} is the least"
            )
    if prod(data.shape) < MIN_TOTAL:
        raise InputError(
            f"{prod(data.shape)} samples are too few to test a law; {MIN_TOTAL} is the least"
        )


def _refuse_constant(data: Measurement) -> None:
    for field in data.fields:
        if field.values.min() == field.values.max():
            raise InputError(f"{field.name} is constant, so it obeys no particular law")
