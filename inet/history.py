"""When a fitted law fails: its residual at each place and time, on a coarse lattice."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..dec.patches import PatchRows
from .fit import Fit
from .integral import IntegralReading
from .residual import on_sites, relative, squares_of
from .scale import strides_for

_MOST_VALUES, _MOST_ON_AN_AXIS = 1_500_000, 160
_POOLING = 1.5
"""Squares are averaged over this many of a neighbourhood's spreads in time, to bridge zeros."""


class History(NamedTuple):
    """`values` has time first. `places` are in samples, for each axis other than a mesh."""

    values: np.ndarray
    places: list[np.ndarray]


def residual_history(fit: Fit) -> History:
    """The root-mean-square residual over that of the law's two sides, as in its map over space."""
    observation, scale = fit.design.reading.observation, fit.design.reading.scale
    data, strides = observation.data, strides_for(scale)
    lines = len(data.lines)
    room = _MOST_VALUES / (len(data.sites) if data.sites else 1)
    most = int(np.clip(room ** (1 / lines), 24, _MOST_ON_AN_AXIS))
    strides[:lines] = [
        max(1, min(n, size // most)) for n, size in zip(strides, data.shape[:lines], strict=False)
    ]
    reading = IntegralReading(observation, scale, strides)
    parts = []
    for powers in squares_of(fit, reading):
        for axis in range(2, lines + 1):
            powers = _binned(powers, axis, most)
        parts.append(powers)
    powers = gaussian_filter1d(
        np.concatenate(parts, 1), _POOLING * max(scale[0].spread, 1) / strides[0], 1
    )
    residual, size = _binned(powers, 1, most)
    values = relative(residual, np.where(size > 0, size, np.nan))
    if isinstance(patches := reading.factors[-1], PatchRows):
        values = on_sites(values, patches)
    return History(values, [_binned(centres, 0, most) for centres in reading.centres()])


def _binned(values: np.ndarray, axis: int, most: int) -> np.ndarray:
    """Means of equal runs along an axis, at most `most` of them."""
    run = -(-values.shape[axis] // most)
    kept = np.moveaxis(values, axis, 0)[: values.shape[axis] // run * run]
    return np.moveaxis(kept.reshape(-1, run, *kept.shape[1:]).mean(axis=1), 0, axis)
