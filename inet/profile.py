"""What a first look at a field shows: its level, its noise and its band on each axis."""

from typing import NamedTuple

import numpy as np

from ..dec import Measurement
from .noise import Noise, estimate_noise, estimate_noise_on_mesh, sample_lines
from .spectrum import Band, mesh_band, noise_above, signal_band

COARSE_SAMPLING = 8.0
"""With fewer samples in a wavelength or period, even corrected rows have a bias that shows."""


class Profile(NamedTuple):
    centre: float
    spread: float
    noise: Noise
    bands: list[Band]

    def samples_per_wave(self, data: Measurement) -> list[float]:
        """On each axis, how finely the typical wave of the field's slope is sampled."""
        directions = [1] * len(data.lines) + ([data.sites.mesh.dimension] if data.sites else [])
        squares = np.multiply(directions, [b.slope**2 * (1 - b.doubt) for b in self.bands])
        return list(2 * np.pi / np.sqrt(squares.clip(1e-300)))


def recalibrated(profile: Profile, values: np.ndarray, data: Measurement) -> Profile:
    """The profile under the noise that lies just above the signal, if that is much stronger."""
    noise = noise_above(values, data.lines[0], profile.bands[0].energy)
    if (
        noise is None
        or noise.level < 1.2 * profile.noise.level
        or noise.level < 1e-4 * profile.spread
    ):
        return profile
    return profile_of(values, data, noise)


def profile_of(values: np.ndarray, data: Measurement, noise: Noise | None = None) -> Profile:
    if noise is None and data.sites:
        noise = estimate_noise_on_mesh(values, data.lines[0], data.sites)
    noise = noise or estimate_noise(values, data.lines)
    bands = [signal_band(values, data.lines, index, noise) for index in range(len(data.lines))]
    bands += [mesh_band(values, data.sites, bands[0], noise)] if data.sites else []
    spread = float(sample_lines(values, 0, 50_000).std())
    return Profile(float(values.mean(dtype=float)), spread, noise, bands)
