"""Waves and heat in plates that vary from place to place, by Fourier derivatives on a torus.

Lengths are in samples, and so is time where the speed is 1. Nothing here shares code with the nets.
"""

from collections.abc import Callable

import numpy as np
import xarray as xr
from numpy import fft

_SUBSTEPS = 4


def _operator(
    coefficient: np.ndarray, divergence: bool, leap: float = 0.0
) -> Callable[[np.ndarray], np.ndarray]:
    """u -> div(coefficient grad u), or coefficient * lap(u).

    It is tuned so that leapfrog steps of length `leap` are exact where the coefficient is 1.
    """
    kx, ky = _wavenumbers(len(coefficient))
    kx, ky = (k * np.sinc(np.hypot(kx, ky) * leap / (2 * np.pi)) for k in (kx, ky))

    def apply(u: np.ndarray) -> np.ndarray:
        spectrum = fft.rfft2(u)
        if not divergence:
            return coefficient * fft.irfft2(-(kx**2 + ky**2) * spectrum)
        x, y = (1j * k * fft.rfft2(coefficient * fft.irfft2(1j * k * spectrum)) for k in (kx, ky))
        return fft.irfft2(x + y)

    return apply


def _wavenumbers(size: int) -> tuple[np.ndarray, np.ndarray]:
    return 2 * np.pi * fft.fftfreq(size)[:, None], 2 * np.pi * fft.rfftfreq(size)[None]


def _random(size: int, spectrum: np.ndarray, draw: np.random.Generator) -> np.ndarray:
    return fft.irfft2(fft.rfft2(draw.standard_normal((size, size))) * spectrum)


def _scan(frames: list[np.ndarray], interval: float) -> xr.DataArray:
    values, axis = np.array(frames), np.arange(float(len(frames[0])))
    coordinates = {"t": interval * np.arange(len(frames)), "x": axis, "y": axis}
    return xr.DataArray(values / values.std(), coordinates, ("t", "x", "y"), "u")


def waves(
    speed: np.ndarray,
    frames: int,
    wavelength: float = 12.0,
    source: tuple[float, float] | None = None,
    damping: float | np.ndarray = 0.0,
    divergence: bool = False,
    seed: int = 0,
) -> xr.DataArray:
    """A diffuse field on a square plate, or a tone burst from a point `source`."""
    size, draw, k = len(speed), np.random.default_rng(seed), 2 * np.pi / wavelength
    band = np.exp(-(((np.hypot(*_wavenumbers(size)) - k) / (0.25 * k)) ** 2))
    u, velocity = (gain * _random(size, band, draw) * (source is None) for gain in (1, k))
    x, y = np.indices(speed.shape)
    force = 0 if source is None else np.exp(-((x - source[0]) ** 2 + (y - source[1]) ** 2) / 3)
    interval, step, recorded = 0.7, 0.7 / _SUBSTEPS, []
    operator = _operator(speed**2, divergence, step)
    fade = np.exp(-damping * step / 2)
    for count in range(frames * _SUBSTEPS):
        if not count % _SUBSTEPS:
            recorded.append(u)
        phase = k * ((count + 0.5) * step - 2.2 * wavelength)
        u = u + step / 2 * velocity
        burst = force * np.sin(phase) * np.exp(-((phase / 5) ** 2))
        velocity = fade * (fade * velocity + step * (operator(u) + burst))
        u = u + step / 2 * velocity
    return _scan(recorded, interval)


def cooling(
    diffusivity: np.ndarray, frames: int, divergence: bool = True, seed: int = 0
) -> xr.DataArray:
    """A random pattern of temperature that fades, for a diffusivity of about 1."""
    size, operator = len(diffusivity), _operator(diffusivity, divergence)
    spectrum = np.exp(-((np.hypot(*_wavenumbers(size)) / 0.5) ** 2))
    u, step, recorded = _random(size, spectrum, np.random.default_rng(seed)), 0.04, []
    for count in range(frames * _SUBSTEPS):
        if not count % _SUBSTEPS:
            recorded.append(u)
        u = u + step * operator(u + step / 2 * operator(u))
    return _scan(recorded, step * _SUBSTEPS)


def disc(size: int, centre: tuple[float, float], diameter: float, edge: float = 0.5) -> np.ndarray:
    """1 inside and 0 outside, with an edge about `edge` samples soft."""
    x, y = np.indices((size, size))
    return (1 - np.tanh((np.hypot(x - centre[0], y - centre[1]) - diameter / 2) / edge)) / 2
