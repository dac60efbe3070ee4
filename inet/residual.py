"""Where a fitted law fails: the local size of its residual on the measurement's own points."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

from ..dec.patches import Patch, PatchRows
from .fit import Fit
from .integral import IntegralReading
from .scale import Scale, strides_for
from .sides import sides_of

_TIME_POOLING = 2.0
"""Where time is kept, squares are pooled over this many spreads, to bridge their zeros."""
_ENOUGH_INSTANTS = 40
_ALL = slice(None)


def residual_map(fit: Fit) -> np.ndarray:
    """Root-mean-square residual over that of the law's two sides; NaN near the edges.

    On a mesh, or with two or more axes of space, the map is over space, else over all axes.
    """
    return relative(*residual_powers(fit, fit.design.reading.scale))


def relative(residual: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The sides' local power is averaged with their global power, lest silence stand out."""
    known = np.isfinite(size)
    return np.sqrt(2 * residual / (size + size.sum(where=known) / max(known.sum(), 1) + 1e-300))


def residual_powers(fit: Fit, scale: Scale, instants: slice = _ALL) -> np.ndarray:
    """The mean squares of the residual and of the law's two sides, at each point of the map.

    A map over time has only these `instants`.
    """
    observation, usual = fit.design.reading.observation, strides_for(scale)
    data = observation.data
    over_time = len(scale) <= 2 and data.sites is None
    strides = [
        n / 1.5 if isinstance(s, Patch) else max(1, round(s.spread / 2))
        for s, n in zip(scale, usual, strict=True)
    ]
    if not over_time:
        strides[0] = usual[0] * (1 + (data.shape[0] > 2 * _ENOUGH_INSTANTS * usual[0]))
    reading = IntegralReading(observation, scale, strides)
    kept = np.broadcast_to(True, reading.shape) if reading.kept is None else reading.kept.numpy()
    if over_time:
        spreads = (_TIME_POOLING * s.spread / n for s, n in zip(scale, strides, strict=True))
        powers = gaussian_filter(np.concatenate(list(squares_of(fit, reading)), 1), [0, *spreads])
    else:
        powers = np.array([part.sum(axis=1) for part in squares_of(fit, reading)]).sum(axis=0)
    # Rows over a hole are zero, which is no perfect fit.
    counts = kept if over_time else kept.sum(axis=0)
    powers /= np.where(counts, counts, np.nan)
    if isinstance(patches := reading.factors[-1], PatchRows):
        return on_sites(powers, patches)
    (in_time, *centres), (count, *shape) = reading.centres(), data.shape
    if over_time:
        powers = resampled(powers.swapaxes(0, 1), in_time, count, instants).swapaxes(0, 1)
    return on_grid(powers, centres, shape)


def squares_of(fit: Fit, reading: IntegralReading) -> Iterator[np.ndarray]:
    """For one range of rows in time after another: the residual's square, and the sides' mean."""
    terms, sides = sides_of(fit)
    for _, rows in reading.blocks(terms):
        lead, rest = both = (sides @ rows).view(2, -1, *reading.shape[1:])
        residual = lead + rest
        rest.square_().addcmul_(lead, lead).div_(2)
        lead.copy_(residual.square_())
        yield both.numpy()


def on_sites(values: np.ndarray, patches: PatchRows) -> np.ndarray:
    """From patches, on the last axis, to a mesh's points."""
    weights = patches.chains.power(2)
    totals = weights.sum(axis=0)
    return values @ weights / np.where(totals > 0, totals, np.nan)


def on_grid(values: np.ndarray, centres: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """From neighbourhoods on the last axes, with their centres in samples, to a grid's points."""
    for axis, (own, size) in enumerate(zip(centres, shape, strict=True), -len(shape)):
        values = np.moveaxis(resampled(np.moveaxis(values, axis, 0), own, size), 0, axis)
    return values


def resampled(values: np.ndarray, centres: np.ndarray, size: int, kept: slice = _ALL) -> np.ndarray:
    """Interpolated along the first axis; NaN beyond the centres, and in gaps between them."""
    samples = np.arange(size)[kept]
    place = np.interp(samples, centres, np.arange(len(centres)))
    below, above = np.floor(place).astype(int), np.ceil(place).astype(int)
    share = (place - below).reshape(-1, *[1] * (values.ndim - 1))
    result = values[below] * (1 - share) + values[above] * share
    step = np.median(np.diff(centres, prepend=centres[0] - 1))
    result[abs(centres[place.round().astype(int)] - samples) > step / 2 + 0.5] = np.nan
    return result
