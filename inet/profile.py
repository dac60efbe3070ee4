"""What a first look at a field shows: its level, its noise and its band on each axis."""

from typing import NamedTuple

import numpy as np

from ..dec import Field, Measurement
from .colour import detrended, structured_noise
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


def recalibrated(profile: Profile, field: Field, data: Measurement) -> Profile:
    """The profile under the noise that lies just above the signal, if that is much stronger."""
    noise = noise_above(field.values, data, profile.bands[0].energy)
    if (
        noise is None
        or profile.noise.colour
        or noise.level < 1.2 * profile.noise.level
        or noise.level < 1e-4 * profile.spread
    ):
        return profile
    return profile_of(field, data, noise._replace(trend=profile.noise.trend))


def profile_of(field: Field, data: Measurement, noise: Noise | None = None) -> Profile:
    values = field.values
    lines = sample_lines(values, 0, 50_000)
    spread = float(lines.std())
    noise = noise or _noise_of(field, data, spread)
    # Offsets would look like the shortest of waves.
    moving = detrended(values, noise.trend)
    spread = float(sample_lines(moving, 0, 50_000).std()) if noise.trend else spread
    bands = [signal_band(moving, data, index, noise) for index in range(len(data.lines))]
    if data.sites:
        holes = data.unmeasured
        first = 0 if holes is None else int(holes.all(axis=1).argmin())
        bands.append(mesh_band(values[first:], data.sites, bands[0], noise))
    return Profile(float(lines.mean()), spread, noise, bands)


def _noise_of(field: Field, data: Measurement, spread: float) -> Noise:
    if data.sites:
        noise = estimate_noise_on_mesh(field.values, data, data.sites)
    else:
        noise = structured_noise(field, data, estimate_noise(field.values, data), spread)
    if noise.colour:
        return noise
    doubt = float(np.hypot(noise.uncertainty, 0.1 * np.log(field.noise_gain)))
    return noise._replace(level=noise.level * field.noise_gain, uncertainty=doubt)
