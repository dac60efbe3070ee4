"""`discover` and `fit` on series and grids, for scaling.py."""

from functools import partial

import numpy as np
import xarray as xr
from cases import noisy, scan

import tonti


def ringing(scale):
    t = 0.02 * np.arange(100_000 * scale)
    values = np.exp(-2 * t / t[-1]) * np.cos(3 * t)
    return noisy(xr.DataArray(values, {"t": t}, name="q"), 0.05, 0)


def shock(scale):
    """Burgers' equation, by the Cole-Hopf transform of a few modes."""
    x, t = np.linspace(0, 2 * np.pi, 400 * scale, endpoint=False), np.linspace(0, 2, 250)
    k, sizes = np.arange(1, 4)[:, None, None], np.array([0.5, 0.3, 0.15])[:, None, None]
    modes = sizes * np.exp(-0.1 * k**2 * t[:, None] + 1j * k * (x + k))
    values = 0.2 * (k * modes.imag).sum(axis=0) / (1 + modes.real.sum(axis=0))
    return noisy(xr.DataArray(values, {"t": t, "x": x}, name="u"), 0.05, 0)


def waves(scale):
    side = round(70 * scale**0.5)
    return scan(range(400), side, side)


def spoilt(scale):
    field = waves(scale)
    chance = np.random.default_rng(1).random(field.shape)
    return field.where(chance > 0.02) + np.float32(60) * (chance > 0.9995)


def lawless(scale):
    field = waves(scale)
    return field.isel(t=np.random.default_rng(0).permutation(len(field.t))).assign_coords(t=field.t)


def on(source, job=tonti.discover):
    return lambda scale: partial(job, source(scale))


JOBS = {
    "discover, a series of 10⁵ samples": on(ringing),
    "discover, Burgers on 10⁵ samples": on(shock),
    "discover, a scan of 2·10⁶ samples": on(waves),
    "the same with dropouts and spikes": on(spoilt),
    "the same with its frames shuffled (no law)": on(lawless),
    "fit of the wave equation to that scan": on(waves, partial(tonti.fit, law="wave")),
}
