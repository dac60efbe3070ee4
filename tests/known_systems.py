"""Several fields that obey a known system, from closed forms and SciPy's integrators."""

import numpy as np
import xarray as xr
from known import integrate, on_a_ring, steps

from tonti.dec import Axis, Field, Measurement
from tonti.dec.fields import Lattice, Network
from tonti.dec.graph import Graph


def with_noise(values, level, seed):
    return values + level * values.std() * np.random.default_rng(seed).standard_normal(values.shape)


def staggered(shape, time_step, shifts, polarise, noise=0.0, seed=0, band=(0.25, 0.6)):
    """Plane waves, with each field half a step further along the axes in its `shifts`.

    `polarise(direction, draw)` gives a wave's speed, and its amplitude in each field.
    """
    names, draw = "txyz"[: len(shape)], np.random.default_rng(3)
    sizes = [time_step, 1, 1, 1]
    lines = [steps(count, size) for count, size in zip(shape, sizes, strict=False)]
    moved = [line + line[1] / 2 for line in lines]
    lattices = {f: tuple(int(name in own) for name in names) for f, own in shifts.items()}
    totals = dict.fromkeys(shifts, 0)
    for _ in range(24):
        direction = draw.standard_normal(len(shape) - 1)
        direction /= np.linalg.norm(direction)
        k, phase = draw.uniform(*band), draw.uniform(0, 7)
        speed, amplitudes = polarise(direction, draw)
        for (name, own), amplitude in zip(lattices.items(), amplitudes, strict=True):
            places = np.ix_(*((lines, moved)[n][i] for i, n in enumerate(own)))
            angle = sum(k * a * x for a, x in zip((-speed, *direction), places, strict=True))
            totals[name] = totals[name] + amplitude * np.cos(angle + phase)
    used = np.any(list(lattices.values()), axis=0)
    axes = (
        Axis(name, line, others=(Lattice(other),) * int(shifted))
        for name, line, other, shifted in zip(names, lines, moved, used, strict=True)
    )
    fields = (
        Field(name, with_noise(totals[name], noise, (seed, i)), lattices=lattices[name])
        for i, name in enumerate(shifts)
    )
    return Measurement(tuple(axes), tuple(fields))


def acoustics(noise=0.0, seed=0):
    """Density 800 and speed 1.25, so the pressure is a thousand times the velocity."""
    shifts = {"p": "", "vx": "xt", "vy": "yt"}
    return staggered((90, 40, 44), 0.5, shifts, lambda n, _: (1.25, (1000, *n)), noise, seed)


def light(noise=0.0, seed=0, impedance=None):
    """E and B on a Yee grid, at speed 0.8; given an impedance, H in place of B."""

    def polarise(direction, draw):
        electric = np.cross(direction, draw.standard_normal(3))
        return 0.8, (*electric, *np.cross(direction, electric) / (impedance or 0.8))

    faces = {"x": "yzt", "y": "xzt", "z": "xyt"}
    shifts = {f"E{d}": d for d in "xyz"} | {"BH"[bool(impedance)] + d: faces[d] for d in "xyz"}
    return staggered((30, 20, 20, 20), 0.7, shifts, polarise, noise, seed, (0.45, 0.8))


def elastic_waves(noise=0.0, seed=0):
    """Pressure waves at speed 1.7 and shear waves at speed 0.9."""

    def polarise(direction, draw):
        return (1.7, direction) if draw.random() < 0.5 else (0.9, direction[::-1] * (1, -1))

    return staggered((90, 44, 40), 0.5, {"ux": "", "uy": ""}, polarise, noise, seed)


def brusselator(noise=0.0, seed=0):
    """a_t = 0.4 a_xx + 1 - 4 a + a² b and b_t = 0.1 b_xx + 3 a - a² b, on a ring."""
    x, t, draw = steps(256, 0.25), steps(400, 0.06), np.random.default_rng(4)
    k = 2 * np.pi * np.fft.rfftfreq(256, 0.25)
    start = np.fft.irfft(draw.standard_normal((2, len(k), 2)) @ (1, 1j) * np.exp(-(k**2)))
    start = np.array([[1.0], [2.5]]) + 0.3 * start / start.std()

    def rate(state):
        a, b = both = state.reshape(2, -1)
        a_xx, b_xx = np.fft.irfft(-(k**2) * np.fft.rfft(both))
        return np.r_[0.4 * a_xx + 1 - 4 * a + a * a * b, 0.1 * b_xx + 3 * a - a * a * b]

    values = integrate(rate, start.ravel(), t).reshape(2, len(x), len(t))
    fields = {
        name: (("x", "t"), with_noise(each, noise, (seed, i)))
        for i, (name, each) in enumerate(zip("ab", values, strict=True))
    }
    return xr.Dataset(fields, {"x": x, "t": t})


NODES = ("a", "b", "c", "d", "gnd")
EDGES = np.array([[0, 1], [1, 2], [2, 3], [0, 2], [3, 4], [1, 4]])
CAPACITANCES = np.array([1.0, 2.0, 0.5, 1.5])
CONDUCTANCES = np.array([2.0, 1.0, 1.5, 0.8, 2.5, 1.2])


def circuit(noise=0.0, seed=0, inductive=False):
    """Twelve recordings of node voltages, with resistors or with inductors on the edges."""
    incidence = (np.eye(5)[EDGES[:, 1]] - np.eye(5)[EDGES[:, 0]])[:, :4]
    matrix = -(incidence.T * CONDUCTANCES) @ incidence / CAPACITANCES[:, None]
    t, draw = np.linspace(0, 12 if inductive else 1.5, 1500), np.random.default_rng(5)

    def rate(state):
        return np.r_[state[4:], matrix @ state[:4]]

    runs = [integrate(rate, draw.standard_normal(4 + 4 * inductive), t)[:4] for _ in range(12)]
    time = Axis("t", steps(12 * len(t), t[1]), breaks=tuple(len(t) * np.arange(1, 12)))
    fields = (
        Field(name, with_noise(values, noise, (seed, i)))
        for i, (name, values) in enumerate(zip(NODES[:4], np.hstack(runs), strict=True))
    )
    network = Network(Graph(EDGES), NODES, frozenset(["gnd"]))
    return Measurement((time,), tuple(fields), network=network)


def relativistic_oscillator():
    """d/dt (v / sqrt(1 - v²/c²)) = -3 q with c = 2.5; the speed reaches 0.8 c."""
    t = np.linspace(0, 40, 4000)
    q = integrate(lambda s: (s[1] / np.hypot(1, s[1] / 2.5), -3 * s[0]), (1.7, 0), t)[0]
    return xr.DataArray(q, {"t": t}, "t", "q")


def conductivity(temperature):
    return 0.1 + 0.04 * np.tanh(1.5 * temperature)


def heated_ring():
    def rate(u, d):
        return d(conductivity(u) * d(u, 1), 1)

    return on_a_ring(rate, 0.8, 6 * np.pi, 8, modes=9, points=384, instants=300).rename("T")
