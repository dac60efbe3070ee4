"""Neighbourhoods in time that pass one band of frequencies.

The data is not filtered. Rows are summed under a tone burst, so a law that holds still holds,
linear or not, and the rows' noise is still known.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ..dec import Axis, InputError, Measurement, Neighbourhood, Stencils
from ..dec.patches import Patch
from ..dec.sites import Sites
from ..dec.stencils import window_starts
from .noise import sample_lines
from .scale import Choices

Band = tuple[float, float]
"""The lowest and highest angular frequency."""

_BEATS = 3
"""A burst lasts this many periods of the band's width, if half of the record allows."""
_SHORT = 3


@dataclass(frozen=True)
class Burst(Neighbourhood):
    """`band` is in radians a sample."""

    band: Band = 0.0, np.pi

    @property
    def _short(self) -> Neighbourhood:
        return Neighbourhood(**_shared(replace(self, window=_SHORT), Neighbourhood))

    @property
    def width(self) -> int:
        return self.window + self._short.width - _SHORT

    @property
    def spread(self) -> float:
        """That of plain weights which pass as wide a band, and so need as many rows."""
        return max(2 / (self.band[1] - self.band[0] + 2 * np.pi / self.window), 1)

    def rows(self, axis: Axis, stride: float, degree_change: int = 0) -> Stencils:
        short, starts = (
            self._short.rows(axis, 1, degree_change),
            window_starts(axis, self.width, int(stride)),
        )
        members = np.searchsorted(short.starts, starts[:1] if axis.even else starts)[:, None]
        members = members + np.arange(self.width - short.width + 1)
        times = axis.points[short.starts[members] + short.width // 2] / axis.step
        lags = times - (times[:, :1] + times[:, -1:]) / 2
        low, high = (edge * np.sinc(edge * lags / np.pi) / np.pi for edge in self.band)
        taper = np.cos(np.pi / 2 * lags / (lags[:, -1:] + 1)) ** 2
        weights = (high - low) * taper * np.gradient(times, axis=1)
        patterns = np.zeros((len(short.patterns), len(members), self.width))
        for shift, (rows, weight) in enumerate(zip(members.T, weights.T, strict=True)):
            patterns[..., shift : shift + short.width] += (
                short.patterns[:, short.kinds[rows]] * weight[:, None]
            )
        return Stencils(len(axis), starts, patterns, np.arange(len(starts)) % len(members))


@dataclass(frozen=True)
class InBand(Choices):
    """Choices with bursts in time. `zoom` suits the neighbourhoods in space to the band's waves."""

    band: Band = 0.0, np.inf
    zoom: float = 1.0

    def neighbourhood(
        self, axis: Axis | Sites, order: int, spread: float, factor: float, alone: bool
    ) -> Neighbourhood | Patch:
        in_time = axis.name == "t"
        shape = super().neighbourhood(
            axis, order, spread * (1 if in_time else self.zoom), factor, alone
        )
        if not (in_time and isinstance(shape, Neighbourhood)):
            return shape
        low, high = (min(edge * axis.step, np.pi) for edge in self.band)
        longest = min(_BEATS * 2 * np.pi / (high - low), axis.reach / 2)
        window = self.window_on(axis) or int(longest) | 1
        shape = replace(shape, window=max(window, _SHORT + 2))
        burst = Burst(**_shared(shape, Neighbourhood), band=(low, high))
        if burst.width > axis.reach:
            raise InputError(f"a record of {axis.reach} samples is too short for this band")
        return burst


def _shared(value: Any, base: Any) -> dict[str, Any]:
    """What a subclass of a dataclass takes over from one of its values."""
    return {each.name: getattr(value, each.name) for each in fields(base)}


def _frequencies(data: Measurement, shares: Sequence[float]) -> np.ndarray:
    """The angular frequencies below which lie these shares of a field's slope, by amplitude."""
    time = data.lines[0]
    lines = sample_lines(data.fields[0].values[time.longest], 0, 200_000)
    lines = np.where(
        np.isfinite(lines), lines, np.nanmean(lines) if np.isfinite(lines).any() else 0
    )
    # Only the ends fade, since a pulse may come early.
    taper = (3 * np.sin(np.linspace(0, np.pi, len(lines)))).clip(max=1)[:, None] ** 2
    power = np.mean(abs(np.fft.rfft(taper * (lines - lines.mean(axis=0)), axis=0)) ** 2, axis=1)
    cycles = np.fft.rfftfreq(len(lines), time.step)
    floor = np.quantile(power, 0.3) * (1.2 + 12 / np.sqrt(lines.shape[1]))
    weights = np.sqrt((power - floor).clip(0)) * cycles + 1e-300
    return 2 * np.pi * np.quantile(cycles, shares, weights=weights, method="inverted_cdf")


def occupied_band(data: Measurement) -> Band:
    """The band that holds nearly all of the signal, and that the record resolves."""
    (low, high), time = _frequencies(data, (0.005, 0.99)), data.lines[0]
    spare = max(4 * np.pi / (time.step * time.reach) - (high - low), 0) / 2
    return max(float(low - spare), 0.0), float(high + spare)


def in_band(choices: Choices, data: Measurement, band: Band) -> InBand:
    time, (low, high) = data.lines[0], band
    if choices.form != "integral":
        raise InputError("a band needs the integral form, whose neighbourhoods have a duration")
    if low * time.step >= np.pi:
        raise InputError(
            f"the band lies above {0.5 / time.step:.4g}, the highest frequency that was sampled"
        )
    high = min(high, np.pi / time.step)
    if (high - low) * time.step * time.reach < 2 * np.pi:
        raise InputError(
            f"the record resolves no band narrower than {1 / (time.step * time.reach):.3g} "
            "cycles per unit of time"
        )
    typical = max(_frequencies(data, [0.5])[0], 1e-300)
    zoom = float(np.clip(typical / np.clip(typical, low, high), 0.25, 1.5))
    # A little of a large offset would get through the burst.
    return replace(
        InBand(**_shared(choices, Choices), band=(low, high), zoom=zoom), changes_only=int(low > 0)
    )
