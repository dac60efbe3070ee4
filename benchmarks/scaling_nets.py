"""Nested fits, `explore`, `compare`, `baseline` and `simulate`, for the scaling benchmark."""

from functools import partial

import numpy as np
import xarray as xr
from cases import noisy, ultrasound
from scipy.special import ellipj

import tonti

FLUX = "u_t = dx(f(u)) + a*u_xx"


def burgers(scale):
    """u_t = -u u_x + 0.1 u_xx by Cole and Hopf's transformation, with 5% noise."""
    grid = xr.Dataset(coords={"t": np.linspace(0, 3, 120), "x": 0.05 * np.arange(400 * scale)})
    modes = {0.7: 0.3, 1.6: 0.3, 2.9: 0.25}
    waves = {k: a * np.exp(-0.1 * k**2 * grid.t + 1j * k * (grid.x + k)) for k, a in modes.items()}
    u = 0.2 * sum(k * wave.imag for k, wave in waves.items()) / (1 + sum(waves.values()).real)
    return noisy(u.rename("u"), 0.05, 0)


def pendulum(scale):
    """u_tt = -9.81 sin u by Jacobi's sine, with 2% noise."""
    t = 0.01 * np.arange(10_000 * scale)
    angle = 2 * np.arcsin(0.8 * ellipj(9.81**0.5 * t, 0.8**2)[0])
    return noisy(xr.DataArray(angle, {"t": t}, "t", "u"), 0.02, 0)


def waves(scale):
    return noisy(ultrasound(range(48), range(40), range(64 * scale)), 0.2, 0)


def two_waves(scale):
    u = waves(scale)
    return xr.Dataset({"p": u, "q": u.copy(data=u.values[::-1])})


def on(data, job, *law, **options):
    return lambda scale: partial(job, data(scale), *law, **options)


JOBS = {
    "fit, unknowns inside a function": on(pendulum, tonti.fit, "u_tt = -a*sin(b*u + c)"),
    "fit, a spline link": on(burgers, tonti.fit, FLUX, links={"f": "spline"}),
    "fit, a network link": on(burgers, tonti.fit, FLUX, links={"f": "network"}),
    "fit, a shared unknown": on(two_waves, tonti.fit, "p_tt = a*lap(p); q_tt = a*lap(q)"),
    "explore": on(pendulum, tonti.explore),
    "compare": on(waves, tonti.compare, "wave"),
    "baseline": on(waves, tonti.baseline),
    "simulate": on(waves, tonti.simulate, "wave"),
}
