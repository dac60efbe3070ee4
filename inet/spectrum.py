"""The wavenumbers, in radians a sample, at which a field stands above its noise."""

from typing import NamedTuple, cast

import numpy as np
from scipy import fft

from ..dec import Axis, Measurement
from ..dec.sites import Sites
from .colour import power_at
from .noise import Noise, measured_lines

_SAMPLES = 100_000
_STRETCHES = 8
_FRAMES = 24
_BIN_RATIO = 1.12


class Band(NamedTuple):
    """The medians of the signal's energy and of its slope's energy, and where the signal ends.

    Noise alone may account for the share `doubt` of the squared `slope`.
    """

    energy: float
    slope: float
    edge: float
    doubt: float = 0.0


def signal_band(values: np.ndarray, data: Measurement, index: int, noise: Noise) -> Band:
    """The band along one axis. A field with no signal gets the lowest wavenumber throughout."""
    lines, axis = measured_lines(values, data, index, _SAMPLES)
    stretches = sorted(axis.stretches, key=lambda ends: ends[0] - ends[1])[:_STRETCHES]
    spectra = [_sine_spectrum(axis, lines, slice(a, b)) for a, b in stretches if b - a > 3]
    k, power, gain = (np.concatenate(parts) for parts in zip(*spectra, strict=True))
    _, bins, modes = np.unique(
        np.floor(np.log(k) / np.log(_BIN_RATIO)), return_inverse=True, return_counts=True
    )
    floor = (
        noise.level**2 * (gain - 1 + power_at(noise.kernel(index), k))
        + 1e-28 * power.max()
        + 1e-300
    )
    ratio, draws = np.bincount(bins, power / floor) / modes, modes * lines.shape[1]
    chance = 1.1 + 3 * noise.uncertainty + 4 * np.sqrt(2 / draws) + 10 / draws
    signal = (ratio > chance)[bins]
    if not signal.any():
        return Band(*[float(k.min())] * 3)
    k, excess = k[signal], (power - floor)[signal].clip(0)
    slope = _median(k, excess * k**2)
    # The chord has energy of its own, so this one median comes from a plain Fourier series.
    longest = lines[axis.longest]
    plain = np.mean(abs(np.asarray(fft.rfft(longest, axis=0, norm="ortho"))[1:]) ** 2, axis=1)
    harmonics = 2 * np.pi * np.arange(1, len(plain) + 1) / len(longest)
    plain -= noise.level**2 * power_at(noise.kernel(index), harmonics)
    energy = _median(harmonics, plain.clip(1e-300) * (harmonics <= max(k.max(), harmonics[0])))
    return Band(min(energy, slope), slope, float(k.max()))


def noise_above(values: np.ndarray, data: Measurement, frequency: float) -> Noise | None:
    """The white noise that matches the spectrum well above `frequency`, if that is flat."""
    lines, time = measured_lines(values, data, 0, _SAMPLES)
    k, power, gain = _sine_spectrum(time, lines, time.longest)
    lowest = max(3 * frequency, 8 * k[0])
    inside = (power / gain)[(k > lowest) & (k < min(lowest + max(2 * lowest, 60 * k[0]), np.pi))]
    if len(inside) < 12:
        return None
    # The median ignores harmonics and hum. For one line it is 0.455 of the mean.
    lower, upper, whole = (
        np.median(part) / (1 - 2 / (9 * lines.shape[1])) ** 3
        for part in (*np.array_split(inside, 2), inside)
    )
    if lower > 4 * upper:
        return None
    return Noise(
        float(np.sqrt(whole)), max(float(np.sqrt(5.5 / len(inside) / lines.shape[1])), 0.1)
    )


def mesh_band(values: np.ndarray, sites: Sites, in_time: Band, noise: Noise) -> Band:
    """The typical wavenumber along one direction of a mesh, from the gradient's energy.

    Products of neighbouring frames are free of noise. Changes in time show the finer modes that a
    law is about, and not what merely stays.
    """
    lag = max(2, min(int(1.5 / in_time.slope), len(values) // 3))
    first = np.unique(np.linspace(0, len(values) - lag - 2, _FRAMES).astype(int))
    early, late = ((values[first + lag + n] - values[first + n]).T.astype(float) for n in (0, 1))
    gradient = np.vdot(early, sites.stiffness @ late)
    size = np.vdot(early, (sites.volumes / sites.spacings**2)[:, None] * late)
    squared = gradient / size / sites.mesh.dimension if min(gradient, size) > 0 else 0
    k = float(np.clip(np.sqrt(squared), 1 / sites.reach, np.pi))
    scatter = 2 * noise.level**2 * np.sqrt(len(first)) * np.linalg.norm(sites.stiffness.data)
    return Band(k, k, np.pi, float(3 * scatter / max(gradient, 3 * scatter, 1e-300)))


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights + 1e-300, method="inverted_cdf"))


def _sine_spectrum(axis: Axis, lines: np.ndarray, stretch: slice) -> tuple[np.ndarray, ...]:
    """Wavenumbers, mean power, and the power that unit white noise would have.

    A sine series about the chord leaks little without a taper, which would hide a quick decay.
    """
    # The last few samples go, since a transform of prime length is ten times as slow.
    length = 1 + cast(int, fft.prev_fast_len(stretch.stop - stretch.start - 1))
    lines, points = lines[stretch][:length], axis.points[stretch][:length]
    ramp = np.linspace(0, 1, len(lines))[:, None]
    if not axis.even:
        even = np.linspace(points[0], points[-1], len(points))
        place = np.interp(even, points, np.arange(len(points)))
        below = place.astype(int).clip(max=len(points) - 2)
        lines = lines[below] + (place - below)[:, None] * (lines[below + 1] - lines[below])
    bent = lines - lines[0] - ramp * (lines[-1] - lines[0])
    power = np.asarray(fft.dst(np.c_[ramp, bent][1:-1], type=1, axis=0, norm="ortho")) ** 2
    k = np.pi * np.arange(1, len(power) + 1) / (len(power) + 1)
    return k, power[:, 1:].mean(axis=1), 1 + 2 * power[:, 0]
