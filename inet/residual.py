"""Where a fitted law fails: the local size of its residual on the measurement's own points."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from ..dec.patches import Patch, PatchRows
from .fit import Fit
from .integral import IntegralReading
from .scale import strides_for
from .sides import sides_of

_TIME_POOLING = 2.0
"""Where time is kept, squares are pooled over this many spreads, to bridge their zeros."""


def residual_map(fit: Fit) -> np.ndarray:
    """Root-mean-square residual over that of the law's two sides; NaN near the edges.

    On a mesh, or with two or more axes of space, the map is over space, else over all axes. The
    sides' local power is averaged with their global power, so that silent regions do not stand out.
    """
    observation, scale = fit.design.reading.observation, fit.design.reading.scale
    sites = observation.data.sites
    over_time = len(scale) <= 2 and sites is None
    usual = strides_for(scale)
    strides = [
        n / 1.5 if isinstance(s, Patch) else max(1, int(s.spread / 3))
        for s, n in zip(scale, usual, strict=True)
    ]
    reading = IntegralReading(
        observation, scale, strides if over_time else [usual[0], *strides[1:]]
    )
    terms, sides = sides_of(fit)

    parts = []
    for _, rows in reading.blocks(terms):
        lead, rest = (sides @ rows).view(2, -1, *reading.shape[1:])
        powers = torch.stack([(lead + rest).square_(), lead.square().add_(rest.square()) / 2])
        parts.append(powers if over_time else powers.sum(1, keepdim=True))
    powers = torch.cat(parts, 1).numpy()
    kept = slice(0 if over_time else 1, None)
    if over_time:
        powers = gaussian_filter(
            powers,
            [0, *(_TIME_POOLING * s.spread / n for s, n in zip(scale, strides, strict=True))],
        )
    residual, size = powers if over_time else powers.sum(axis=1)
    relative = np.sqrt(2 * residual / (size + size.mean() + 1e-300))
    if reading.kept is not None:  # rows over a hole are zero, which is no perfect fit
        measured = reading.kept.numpy()
        relative[~(measured if over_time else measured.any(axis=0))] = np.nan

    if isinstance(patches := reading.factors[-1], PatchRows):
        weights = patches.chains.power(2)
        totals = weights.sum(axis=0)
        return relative @ weights / np.where(totals > 0, totals, np.nan)
    for centres, axis in list(zip(reading.centres(), observation.data.axes, strict=True))[kept]:
        relative = np.moveaxis(resampled(relative, centres, len(axis)), 0, -1)
    return relative


def resampled(values: np.ndarray, centres: np.ndarray, size: int) -> np.ndarray:
    place = np.interp(np.arange(size), centres, np.arange(len(centres)))
    below = place.astype(int)
    above, share = (
        (below + 1).clip(max=len(centres) - 1),
        (place - below).reshape(-1, *[1] * (values.ndim - 1)),
    )
    result = values[below] * (1 - share) + values[above] * share
    result[
        abs(centres[place.round().astype(int)] - np.arange(size))
        > np.median(np.diff(centres, prepend=centres[0] - 1)) / 2 + 0.5
    ] = np.nan
    return result
