"""Fields whose laws are known, made with SciPy's integrators and closed forms."""

import numpy as np
import xarray as xr
from scipy.integrate import solve_ivp


def integrate(rate, start, t):
    options = {"t_eval": t, "method": "DOP853", "rtol": 1e-10, "atol": 1e-12}
    return solve_ivp(lambda _, state: rate(state), t[[0, -1]], start, **options).y


def motion(acceleration, start, duration, samples=2000):
    """q'' = acceleration(q, q'), from rest."""
    t = np.linspace(0, duration, samples)
    q = integrate(lambda state: (state[1], acceleration(*state)), (start, 0), t)[0]
    return xr.DataArray(q, {"t": t}, "t", "u")


def on_a_ring(rate, amplitude, length, duration, *, order=1, modes=6, points=128, instants=120):
    """u_t (or u_tt) = rate(u, d), where d(f, n) is the n-th derivative of f along the ring."""
    x, t = length * np.arange(points) / points, np.linspace(0, duration, instants)
    k = 2 * np.pi / length * np.arange(points // 2 + 1)
    phases = np.random.default_rng(1).uniform(0, 2 * np.pi, modes)
    start = (
        amplitude * np.cos(np.outer(x, k[1 : modes + 1]) + phases).sum(axis=1) / (modes / 2) ** 0.5
    )

    def d(f, n):
        return np.fft.irfft((1j * k) ** n * np.fft.rfft(f))

    def system(state):
        return np.r_[state[points:], rate(state[:points], d)]

    u = integrate(system, np.r_[start, np.zeros(points * (order - 1))], t)[:points]
    return xr.DataArray(u, {"x": x, "t": t}, ("x", "t"), "u")


def plane_waves(exponent, band, count=24, **axes):
    """A sum of exp(i k.x + exponent(k) t), which solves a linear law exactly."""
    draw, space = np.random.default_rng(2), [name for name in axes if name != "t"]
    grid = xr.Dataset(coords=axes)
    total = 0
    for _ in range(count):
        direction = draw.standard_normal(len(space))
        k = draw.uniform(*band) * direction / np.linalg.norm(direction)
        phase = sum(kj * grid[name] for kj, name in zip(k, space, strict=True)) + draw.uniform(0, 7)
        total = total + (np.exp(1j * phase) * np.exp(exponent(k) * grid.t)).real
    return total.rename("u")


def steps(count, step):
    return step * np.arange(count)


def sound(speed=1.5):
    axes = {"x": steps(48, 0.25), "y": steps(40, 0.3), "t": steps(80, 0.12)}
    return plane_waves(lambda k: 1j * speed * np.linalg.norm(k), (0.8, 2), **axes)


def burgers():
    return on_a_ring(lambda u, d: 0.15 * d(u, 2) - u * d(u, 1), 1, 2 * np.pi, 1.5, modes=4)


def noisy(field, level, seed=0):
    draws = np.random.default_rng(seed).standard_normal(field.shape)
    return field + level * float(field.std()) * draws


def coefficients(result, equation=0):
    return {term.term: term.coefficient for term in result.laws[0].equations[equation].terms}
