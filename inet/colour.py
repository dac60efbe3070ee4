"""Noise that is correlated along some axes, measured on an axis along which it is white.

The points of a scan are recorded one by one, and a camera's frames are. Differences across them
remove the signal, and what remains is the noise with its own spectrum, offsets and drift.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np
from numpy.polynomial import legendre, polynomial
from scipy import fft, ndimage

from ..dec import Field, Measurement, Stencils
from .noise import Noise

_SAMPLES = 200_000
_WIDTH, _STRIDE = 17, 3
_BANDS = np.array([polynomial.polyfromroots([1] * (16 - n) + [-1] * n) for n in (0, 3)])
"""Filters that pass about 3.1 and 2.2 radians a sample. White noise is the same in both."""
_LEAST_LENGTH = 24
_LEAST, _MOST = 1e-4, 0.85
"""Shares of the field's spread. Above them the "noise" may be many oscillators, side by side."""
_STANDS_OUT = 6.0
_POLES, _REACH = 8, 24
_COLOURED = 1.7


def structured_noise(field: Field, data: Measurement, white: Noise, spread: float) -> Noise:
    """`white`, the estimate that assumes no correlation, unless the data shows some."""
    if data.sites or not data.space or data.lines[0].reach < _LEAST_LENGTH:
        return white
    box, noise = _box(field.values, data), white
    for index in reversed(range(box.ndim)):
        if box.shape[index] < _LEAST_LENGTH or not data.lines[index].even:
            continue
        bands = _bands(box, index)
        if np.isfinite(bands[0]).sum() < 300 or not _power(bands[0]) > (_LEAST * spread) ** 2:
            return noise
        if index and (trend := _trend(bands)):
            noise = noise._replace(trend=max(trend, noise.trend))
        bands = detrended(bands, noise.trend if index else 0, axis=1)
        if (_LEAST * spread) ** 2 < _power(bands) < (_MOST * spread) ** 2 and _is_white(
            bands, index
        ):
            return (
                _coloured(bands, index, noise, field.noise_gain) if len(data.fields) == 1 else noise
            )
    return noise


def notes_on(noise: Noise, name: str, data: Measurement) -> Iterator[str]:
    if noise.trend:
        yield (
            f"each point of {name} has an offset{' and a drift' * (noise.trend > 1)} of its own, "
            "which the fit ignores; a constant term would go unseen"
        )
    if along := [axis.name for i, axis in enumerate(data.lines) if noise.kernel(i)]:
        yield f"the noise in {name} is correlated along {' and '.join(along)}, as the fit assumes"


def detrended(values: np.ndarray, terms: int, axis: int = 0) -> np.ndarray:
    """The values less their least-squares polynomial with so many terms along an axis."""
    if not terms:
        return values
    lines, basis = np.moveaxis(values, axis, -1), _polynomials(values.shape[axis], terms)
    return np.moveaxis(lines - np.nan_to_num(lines) @ basis @ basis.T, -1, axis)


def power_at(kernel: tuple[float, ...], k: np.ndarray) -> np.ndarray:
    """The spectrum of unit white noise after a symmetric filter."""
    offsets = np.arange(len(kernel)) - len(kernel) // 2
    return (np.cos(np.outer(k, offsets)) @ kernel) ** 2 if kernel else np.ones(len(k))


def through(rows: Stencils, kernel: tuple[float, ...]) -> Stencils:
    """Rows that do to white noise what `rows` do to the filtered noise, mirrored at the ends."""
    if not kernel:
        return rows
    reach = len(kernel) // 2
    padded = np.pad(rows.patterns[:, rows.kinds], [(0, 0), (0, 0), (reach, reach)])
    entries = ndimage.correlate1d(padded, kernel, mode="constant")
    width = min(rows.width + 2 * reach, rows.size)
    starts = (rows.starts - reach).clip(0, rows.size - width)
    columns = rows.starts[:, None] - reach + np.arange(entries.shape[-1])
    columns = np.minimum(np.maximum(columns, -1 - columns), 2 * rows.size - 1 - columns)
    patterns, kinds = np.zeros((len(entries), len(rows), width)), np.arange(len(rows))
    for layer, own in zip(patterns, entries, strict=True):
        np.add.at(layer, (kinds[:, None], columns - starts[:, None]), own)
    return replace(rows, starts=starts, patterns=patterns, kinds=kinds)


def _box(values: np.ndarray, data: Measurement) -> np.ndarray:
    """The middle of the data, NaN where it is unmeasured."""
    ranges = [axis.longest for axis in data.lines]
    counts = [part.stop - part.start for part in ranges]
    while prod(counts) > _SAMPLES and max(counts) > 2 * _LEAST_LENGTH:
        longest = int(np.argmax([counts[0] / 4 * (counts[0] > 2 * _LEAST_LENGTH), *counts[1:]]))
        counts[longest] = int(counts[longest] / 1.1)
    ends = [((part.start + part.stop - n) // 2, n) for part, n in zip(ranges, counts, strict=True)]
    where = tuple(slice(start, start + n) for start, n in ends)
    box = values[where] - float(values[where].mean(dtype=float))
    if data.unmeasured is None:
        return box
    return np.where(np.broadcast_to(data.unmeasured, values.shape)[where], np.nan, box)


def _bands(box: np.ndarray, index: int) -> np.ndarray:
    """The box through each filter along one axis: (filter, *axes)."""
    windows = np.lib.stride_tricks.sliding_window_view(box, _WIDTH, axis=index)
    windows = windows[(slice(None),) * index + (slice(None, None, _STRIDE),)]
    return np.moveaxis(windows @ (_BANDS.T / np.linalg.norm(_BANDS, axis=1)), -1, 0)


def _power(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(known @ known / max(len(known), 1))


def _polynomials(length: int, terms: int) -> np.ndarray:
    return np.linalg.qr(legendre.legvander(np.linspace(-1, 1, length), terms - 1))[0]


def _alike(bands: np.ndarray, independent: float) -> bool:
    """Whether both bands have one power, spread over the samples as Gaussian noise is."""
    first, second = map(_power, bands)
    doubt = 0.15 + 6 / np.sqrt(max(independent, 1))
    even = _power(bands**2 / (first + second + 1e-300)) < 5 / 4
    return bool(even and first > 0 and abs(np.log(second / first + 1e-300)) < doubt)


def _trend(bands: np.ndarray) -> int:
    """1 if each point has an offset of its own, 2 if it also drifts."""
    lines = np.moveaxis(bands, 1, -1).reshape(2, -1, bands.shape[1])
    lines = lines[:, np.isfinite(lines[0]).mean(axis=1) > 0.5]
    if lines.shape[1] < 8:
        return 0
    parts = np.nan_to_num(lines) @ _polynomials(lines.shape[-1], 9)
    powers = np.mean(parts**2, axis=(0, 1))
    for degree in (1, 0):
        if powers[degree] > _STANDS_OUT * powers[3:6].mean():
            return (degree + 1) * _alike(parts[..., degree], lines.shape[1] / 2)
    return 0


def _is_white(bands: np.ndarray, index: int) -> bool:
    """Whether the noise is steady, and has the same level and colour in both bands."""
    independent = np.isfinite(bands[0]).sum() / 2
    for axis in set(range(1, bands.ndim)) - {index + 1}:
        lines = np.moveaxis(bands, axis, 1)
        lags = [[_lagged(band, lag) for lag in (1, 2)] for band in lines]
        independent *= np.clip(1 - abs(lags[0][0]), 0.05, 1)
        if abs(np.subtract(lags[0], lags[1])).max() > 0.1 + 4 / np.sqrt(independent):
            return False
    quarters = [power for part in np.array_split(bands, 4, axis=1) if (power := _power(part))]
    steady = max(quarters) < (2.5 + 20 / np.sqrt(independent)) * min(quarters)
    return steady and _alike(bands, independent)


def _lagged(lines: np.ndarray, lag: int) -> float:
    return 1 - _power(lines[lag:] - lines[:-lag]) / (2 * _power(lines) + 1e-300)


def _coloured(bands: np.ndarray, index: int, noise: Noise, gain: float) -> Noise:
    # Filling colours the noise too, and `gain` allows for that.
    least, axes = _COLOURED * gain**3, range(bands.ndim - 1)
    kernels = tuple(() if axis == index else _kernel(bands, axis + 1, least) for axis in axes)
    if not any(kernels):
        return noise
    independent = np.isfinite(bands).sum() / 2 / prod(1 + len(k) / 8 for k in kernels)
    level, doubt = np.sqrt(_power(bands)), np.hypot(np.sqrt(8 / independent), 0.03)
    return noise._replace(
        level=float(level), uncertainty=float(doubt), unevenness=1.0, colour=kernels
    )


def _kernel(bands: np.ndarray, axis: int, least: float) -> tuple[float, ...]:
    """The symmetric filter that colours white noise so; () if the power varies under `least`."""
    if bands.shape[axis] < _LEAST_LENGTH:
        return ()
    lines = np.ascontiguousarray(np.moveaxis(bands, axis, 0))
    lags = [np.vdot(lines[lag:], lines[: len(lines) - lag]) for lag in range(_POLES + 1)]
    # The power strays from its mean by no more than twice the sum of the correlations.
    if 2 * np.abs(lags[1:]).sum() < (least - 1) / (least + 1) * lags[0]:
        return ()
    windows = np.lib.stride_tricks.sliding_window_view(bands, _POLES + 1, axis=axis)
    windows = windows.reshape(-1, _POLES + 1)
    windows = windows[np.isfinite(windows.sum(axis=1))]
    if len(windows) < 30 * _POLES:
        return ()
    gram = windows.T @ windows
    gram = (gram + gram[::-1, ::-1]) / np.trace(gram) * (_POLES + 1) / 2 + 1e-6 * np.eye(_POLES + 1)
    predictor = np.linalg.inv(gram)[0]
    power = predictor[0] / abs(np.asarray(fft.rfft(predictor, 1024))) ** 2
    if np.log(power.max() / power.min()) < np.log(least) + 12 * np.sqrt(_POLES / len(windows)):
        return ()
    reach = min(_REACH, bands.shape[axis] // 3)
    half = np.asarray(fft.irfft(np.sqrt(power)))[: reach + 1]
    half *= np.sin(np.linspace(np.pi, 0, reach + 2)[:-1].clip(max=np.pi / 2)) ** 2
    half = half[: np.flatnonzero(abs(half) > 2e-3 * half[0])[-1] + 1]
    return tuple(np.r_[half[:0:-1], half].tolist())
