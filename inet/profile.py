"""What a first look at a field shows: its level, its noise and its band on each axis."""

from typing import NamedTuple

import numpy as np

from ..dec import Axis
from .noise import Noise, estimate_noise, sample_lines
from .spectrum import Band, signal_band


class Profile(NamedTuple):
    centre: float
    spread: float
    noise: Noise
    bands: list[Band]


def profile_of(values: np.ndarray, axes: tuple[Axis, ...]) -> Profile:
    noise = estimate_noise(values, axes)
    bands = [signal_band(values, axes, index, noise) for index in range(len(axes))]
    spread = float(sample_lines(values, 0, 50_000).std())
    return Profile(float(values.mean(dtype=float)), spread, noise, bands)
