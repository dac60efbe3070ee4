"""One measurement made ready for fitting: its first scale, and a sample if it is large."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from math import prod

import numpy as np

from ..dec import InputError, Measurement
from ..dec.patches import Patch
from .colour import notes_on
from .coverage import roomy_axes
from .integral import IntegralReading
from .noise import Noise
from .observation import Observation
from .profile import profile_of, recalibrated
from .repair import repaired
from .sampling import SAMPLE_SIZE, sample_of
from .scale import FEW_SENSORS, Choices, Scale, Scheme, by_axis, spread_for, strides_for
from .start import unresolved_steps, without_first

MIN_SAMPLES = 5
MIN_TOTAL = 20
_MOST_PIECES = 5
_SCREENED_ROWS, ENOUGH_ROWS, ALL_ROWS = 60_000, 600_000, 4_000_000
"""Only a fit that noise limits gains from having every overlapping row."""
_PATCHES, _LARGE_MESH = {1: 1024, 2: 1024, 3: 512}, 25_000
_NOISY = 0.05
_CLEAN = 1e-3
_FADING_SHARE = 0.015
_MANY_ROWS = 4000
_MOST_ATTEMPTS = 10
_WIDENING = 2.5
_MOST_WIDENING = 1.4


class Problem:
    """Hands out integral readings of a measurement, or of a sample of it, and keeps them."""

    def __init__(self, data: Measurement, choices: Choices, orders: Sequence[int]) -> None:
        """`orders` is the highest derivative on each axis that a law may contain."""
        _refuse_too_small(data)
        _refuse_constant(data)
        data = repaired(data)
        _refuse_constant(data)
        choices.check(data.axes)
        profiles = {field.name: profile_of(field, data) for field in data.fields}
        notes = (note for name, p in profiles.items() for note in notes_on(p.noise, name, data))
        self.data = replace(data, notes=(*data.notes, *notes))
        self.whole = Observation(self.data, profiles)
        self._trend = max(profile.noise.trend for profile in self.whole.profiles.values())
        self.choices = self._blind_to_offsets(choices)
        self._unresolved = max(
            unresolved_steps(f.values, data, profiles[f.name].noise) for f in data.fields
        )
        self._room = roomy_axes(data)
        self.orders = [
            min(n, max(axis.reach - 1, 2) // 2 * 2)
            for n, axis in zip(orders, data.axes, strict=True)
        ]
        self.widening, self.narrowest, self._leading = 1.0, None, list(self.whole.profiles)
        # Wider weights filter noise where there are too many rows to whiten them cheaply.
        noisy = any(p.noise.level > _NOISY * p.spread for p in self.whole.profiles.values())
        rows = _count(self.scale(), data, strides_for(self.scale()))
        if noisy and len(data.space) > (0 if rows > _MANY_ROWS else 1):
            self.widening = 1.4
        self._noiseless = self.scheme_sought = False
        self.rival_schemes: Sequence[Scheme] = ()
        self._samples: dict[tuple[int, ...], Observation] = {}
        self._readings: dict[object, IntegralReading] = {}

    def _blind_to_offsets(self, choices: Choices) -> Choices:
        return replace(choices, changes_only=max(choices.changes_only, self._trend))

    def scale(self, factors: Sequence[float] | float = 1.0) -> Scale:
        """The scale that the spectrum suggests, times a factor on each axis or on all."""
        bands = np.max([self.whole.profiles[name].bands for name in self._leading], axis=0)
        energy, slope, *_ = bands.T
        spreads = np.minimum(self.widening * spread_for(slope), _MOST_WIDENING * spread_for(energy))
        if self._is_stepped() and self.starts_abruptly:
            spreads[0] = 0
        elif self._is_stepped() and all(
            p.noise.level < _CLEAN * p.spread for p in self.whole.profiles.values()
        ):
            # Weights fade towards the first steps, which hold most of a decay's signal.
            spreads[0] = min(spreads[0], _FADING_SHARE * self.data.axes[0].reach)
        each = np.broadcast_to(factors, len(spreads))
        settings = zip(self._room, self.orders, spreads, each, strict=True)
        return tuple(self.choices.neighbourhood(*one, not self.data.space) for one in settings)

    def _is_stepped(self) -> bool:
        """Whether the data is a solver's, so that each step's balance can stand alone."""
        return self.choices.scheme is not None and self.choices.scheme.implicitness is not None

    @property
    def starts_abruptly(self) -> bool:
        return self._unresolved > 0

    def widenings(self) -> Iterator["Problem"]:
        """This problem, then ever wider while most of the fields' energy still gets through.

        Coloured noise makes a spectrum look finer than the signal is. The first attempt after
        this one therefore takes the noise level from just above the signal's band.
        """
        yield self
        attempt, tried = copy(self), self.scale()
        attempt.narrowest, attempt._samples = self, {}
        profiles = {
            f.name: recalibrated(self.whole.profiles[f.name], f, self.data)
            for f in self.data.fields
        }
        if profiles != self.whole.profiles and not self._noiseless:
            attempt.whole = Observation(self.data, profiles)
            tried = attempt.scale()
            yield attempt
        for _ in range(_MOST_ATTEMPTS):
            attempt = copy(attempt)
            attempt.widening *= _WIDENING
            if any(b.window >= 1.4 * a.window for a, b in zip(tried, attempt.scale(), strict=True)):
                tried = attempt.scale()
                yield attempt

    def focused(self, field: str) -> "Problem":
        """The same problem at the scale that suits one field, whatever the others do."""
        other = copy(self)
        other._leading = [field]
        return other

    def without_static_pattern(self) -> "Problem | None":
        """The same problem for the fields' changes alone; None where that would not help."""
        free = replace(self.choices, scheme=None) == Choices()
        if not free or self.data.axes[0].reach < MIN_TOTAL or self.data.network:
            return None
        # A series has no pattern, but its baseline may drift.
        lift = 1 if self.data.space else 2
        # A polynomial through all of a few sensors would amplify their errors of gain.
        few = any(axis.reach < FEW_SENSORS for axis in self.data.lines[1:])
        other = self.with_choices(replace(self.choices, changes_only=lift, distrusting=few))
        other.narrowest = self
        return other

    def after_start(self) -> "Problem":
        """The same problem without the first steps, if they are too fast to be resolved."""
        if not self.starts_abruptly or self.choices.scheme or self.choices.degree is not None:
            return self
        data = without_first(self.data, self._unresolved)
        other = self._observing(Observation(data))
        other.data, other._room = data, roomy_axes(data)
        return other

    def for_steps(self) -> "Problem":
        """The same problem with the scale that suits the field once a rough first frame is past."""
        if not self.starts_abruptly:
            return self
        later = Observation(without_first(self.data, 1))
        return self._observing(Observation(self.data, later.profiles))

    def without_common_drift(self) -> "Problem":
        """The same problem, blind to whatever all points do together."""
        other = self._with_noise(lambda noise: noise._replace(common=True))
        other.narrowest = self
        return other

    def without_noise(self) -> "Problem":
        other = self._with_noise(lambda noise: Noise(0.0, 0.0))
        other._noiseless = True
        return other

    def _with_noise(self, changed: Callable[[Noise], Noise]) -> "Problem":
        profiles = {n: p._replace(noise=changed(p.noise)) for n, p in self.whole.profiles.items()}
        return self._observing(Observation(self.data, profiles))

    def _observing(self, whole: Observation) -> "Problem":
        other = copy(self)
        other.whole, other._samples = whole, {}
        return other

    def with_choices(self, choices: Choices) -> "Problem":
        other = copy(self)
        other.choices, other.narrowest = self._blind_to_offsets(choices), None
        return other

    def reading(
        self, scale: Scale, observation: Observation, most_rows: int = _SCREENED_ROWS
    ) -> IntegralReading:
        """Neighbourhoods overlap fully, unless that gives more than `most_rows` of them."""
        strides = strides_for(scale)
        if isinstance(patch := scale[-1], Patch) and (sites := observation.data.sites):
            # A patch costs far more to build than a grid's row, which repeats.
            final = len(sites) >= _LARGE_MESH and most_rows >= ALL_ROWS
            most = _PATCHES[patch.dimension] * (4 if final else 1)
            strides[-1] = max(strides[-1], (len(sites) / most) ** (1 / patch.dimension))
        while _count(scale, observation.data, strides) > most_rows:
            overlaps = [s.spread / n for s, n in zip(scale, strides, strict=True)]
            strides[int(np.argmax(overlaps))] += 1
        key = scale, observation, *strides
        if key not in self._readings:
            self._readings[key] = IntegralReading(observation, scale, strides)
        return self._readings[key]

    def first_reading(self) -> IntegralReading:
        """The reading on which hypotheses are compared."""
        if not self.data.space:
            # Weak damping shows only between the ends of one unbroken chain of rows.
            return self.reading(self.scale(), self.sample(pieces=1), SAMPLE_SIZE)
        return self.reading(self.scale(), self.sample(pieces=_MOST_PIECES))

    def small_reading(self, samples: int) -> IntegralReading:
        """A reading of about this many samples, for work that passes over them again and again."""
        return self.reading(self.scale(), self.sample(_MOST_PIECES, samples))

    def sample(self, pieces: int, size: int = SAMPLE_SIZE) -> Observation:
        """The measurement, or up to `pieces` stretches of each axis where it is most active."""
        key = pieces, size, *(shape.width for shape in self.scale(1.4))
        if key not in self._samples:
            part = sample_of(self.data, key[2:], pieces, size)
            self._samples[key] = (
                self.whole if part is self.data else Observation(part, self.whole.profiles)
            )
        return self._samples[key]


def _count(scale: Scale, data: Measurement, strides: Sequence[float]) -> int:
    chains = by_axis(scale, data.axes, strides)
    return prod(shape.count(axis, step) for shape, axis, step in chains)


def _refuse_too_small(data: Measurement) -> None:
    for axis in data.lines:
        if axis.reach < MIN_SAMPLES:
            raise InputError(
                f"axis {axis.label or axis.name} has {axis.reach} samples in a row; "
                f"{MIN_SAMPLES} is the least"
            )
    if prod(data.shape) < MIN_TOTAL:
        raise InputError(
            f"{prod(data.shape)} samples are too few to test a law; {MIN_TOTAL} is the least"
        )


def _span(values: np.ndarray) -> float:
    return float(np.fmax.reduce(values, axis=None)) - float(np.fmin.reduce(values, axis=None))


def _refuse_constant(data: Measurement) -> None:
    driven = data.network.driven if data.network else ()
    for field in (field for field in data.fields if field.name not in driven):
        # One instant nearly always settles it, and saves a pass over the data.
        if _span(field.values[len(field.values) // 2]) > 0:
            continue
        if _span(field.values) == 0:
            raise InputError(f"{field.name} is constant, so it obeys no particular law")
