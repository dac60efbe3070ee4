"""Several fields at once: vectors, staggered grids, species and graphs."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from known import coefficients, integrate, noisy, on_a_ring, steps
from known_systems import (
    CAPACITANCES,
    CONDUCTANCES,
    EDGES,
    NODES,
    acoustics,
    brusselator,
    circuit,
    elastic_waves,
    light,
    staggered,
    with_noise,
)

import tonti


def system(result):
    """The terms of each equation, by its lead."""
    every = (coefficients(result, i) for i in range(len(result.laws[0].equations)))
    return {next(iter(terms)): terms for terms in every}


def within(share, equations):
    return {next(iter(terms)): pytest.approx(terms, rel=share) for terms in equations}


def maxwell(electric, magnetic, name="B"):
    equations = []
    for a, b, c in ("xyz", "yzx", "zxy"):
        equations.append({f"E{a}_t": 1, f"{name}{c}_{b}": -electric, f"{name}{b}_{c}": electric})
        equations.append({f"{name}{a}_t": 1, f"E{c}_{b}": magnetic, f"E{b}_{c}": -magnetic})
    return equations


ACOUSTICS = [
    {"p_t": 1, "vx_x": 1250, "vy_y": 1250},
    {"vx_t": 1, "p_x": 1 / 800},
    {"vy_t": 1, "p_y": 1 / 800},
]


@pytest.mark.parametrize(("noise", "share"), [(0, 1e-6), (0.2, 0.01)])
def test_acoustics_on_a_staggered_grid(noise, share):
    result = tonti.discover(acoustics(noise))
    assert result.verdict == "law"
    assert system(result) == within(share, ACOUSTICS)
    assert result.laws[0]["wave speed"].value == pytest.approx(1.25, rel=share)


def test_means_over_cells_and_intervals_give_the_exact_law():
    grid, draw = (
        xr.Dataset(coords={"x": steps(60, 1.0), "t": steps(70, 0.5)}),
        np.random.default_rng(0),
    )
    u = v = 0
    for k, phase, sign in zip(
        draw.uniform(0.3, 1, 12), draw.uniform(0, 7, 12), [1, -1] * 6, strict=True
    ):
        wave = np.cos(k * (grid.x - sign * 1.2 * grid.t) + phase)
        u, v = u + wave * np.sinc(k / 2 / np.pi), v + sign * wave * np.sinc(k * 0.3 / np.pi)
    data, law = xr.Dataset({"u": u, "v": v}), "u_t = -a*v_x; v_t = -b*u_x"
    result = tonti.fit(data, law, measured={"u": "cells", "v": "intervals"})
    assert result.verdict == "law"
    assert [each.value for each in result.laws[0].unknowns] == pytest.approx([1.2, 1.2], rel=1e-5)
    assert tonti.fit(data, law).verdict == "approximate"


def test_the_stock_acoustic_net_gives_both_constants():
    (law,) = tonti.fit(acoustics(0.2), "acoustics").laws
    assert (law["K"].value, law["rho"].value) == pytest.approx((1250, 800), rel=0.01)


def test_maxwell_on_a_yee_grid():
    result = tonti.discover(light(0.2))
    assert result.verdict == "law"
    assert system(result) == within(0.01, maxwell(0.64, 1))


def test_e_and_b_fix_only_the_product_of_the_constitutive_constants():
    (law,) = tonti.fit(light(0.2), "maxwell").laws
    assert {q.name: q.value for q in law.unknowns} == pytest.approx({"eps*mu": 1 / 0.64}, rel=0.01)


def test_e_and_h_fix_both_constitutive_constants():
    (law,) = tonti.fit(light(0.2, impedance=300), "maxwell").laws
    expected = 1 / (0.8 * 300), 300 / 0.8
    assert (law["eps"].value, law["mu"].value) == pytest.approx(expected, rel=0.01)


def test_a_yee_file_in_its_own_names_and_units(tmp_path):
    data = staggered(
        (60, 32, 36),
        0.5,
        {"Ez": "", "Bx": "yt", "By": "xt"},
        lambda n, _: (1.25, (1.25, n[1], -n[0])),
    )
    coordinates = {
        axis.name + suffix: (axis.name + suffix, lattice.points, {"units": unit})
        for axis, unit in zip(data.axes, "smm", strict=True)
        for suffix, lattice in zip(("", "h"), axis.lattices, strict=True)
    }
    fields = {
        f.name: (
            [a + "h" * n for a, n in zip("txy", f.lattices, strict=True)],
            f.values,
            {"units": unit},
        )
        for f, unit in zip(data.fields, ("V/m", "T", "T"), strict=True)
    }
    xr.Dataset(fields, coordinates).to_netcdf(tmp_path / "yee.nc", engine="h5netcdf")
    speed = tonti.fit(tmp_path / "yee.nc", "maxwell-spacetime").laws[0]["c"]
    assert (speed.value, speed.unit) == (pytest.approx(1.25, rel=1e-6), "m/s")


@pytest.mark.parametrize("noise", [0, 0.2])
def test_a_leapfrog_solvers_output_gives_the_constants_that_it_was_run_with(noise):
    def polarise(direction, _):
        return 1.25, (1000, *direction)

    data = staggered((150, 64), 0.5, {"p": "", "v": "xt"}, polarise, band=(0.3, 0.9))
    p, v = (np.array(field.values) for field in data.fields)
    v[:, -1] = 0
    for n in range(1, len(p)):
        p[n] = p[n - 1] - 0.5 * 1250 * np.diff(v[n - 1], prepend=0)
        v[n, :-1] = v[n - 1, :-1] - 0.5 / 800 * np.diff(p[n])
    fields = (
        replace(f, values=with_noise(x, noise, i))
        for i, (f, x) in enumerate(zip(data.fields, (p, v), strict=True))
    )
    result = tonti.discover(replace(data, fields=tuple(fields)))
    speed = result.laws[0]["wave speed"]
    assert {lead: set(terms) for lead, terms in system(result).items()} == {
        "p_t": {"p_t", "v_x"},
        "v_t": {"v_t", "p_x"},
    }
    assert abs(speed.value - 1.25) < 3 * speed.stderr < (0.05 if noise else 1e-6)


def test_maxwell_in_one_lorentzian_spacetime():
    result = tonti.fit(light(0.1), "maxwell-spacetime")
    assert result.verdict == "law"
    assert len(result.laws[0].equations) == 8
    assert result.laws[0]["c"].value == pytest.approx(0.8, rel=0.005)


def test_a_plane_of_transverse_magnetic_waves_runs_the_same_net():
    shifts = {"Ez": "", "Hx": "yt", "Hy": "xt"}
    data = staggered((60, 32, 36), 0.5, shifts, lambda n, _: (1.25, (300, n[1], -n[0])), 0.1)
    (law,) = tonti.fit(data, "maxwell").laws
    assert (law["eps"].value, law["mu"].value) == pytest.approx((1 / 375, 240), rel=0.01)


@pytest.mark.parametrize("find", [tonti.discover, lambda data: tonti.fit(data, "elasticity")])
def test_elastic_waves_give_both_speeds(find):
    result, (fast, slow) = find(elastic_waves(0.2)), (1.7**2, 0.9**2)
    equations = [
        {"ux_tt": 1, "ux_xx": -fast, "ux_yy": -slow, "uy_xy": slow - fast},
        {"uy_tt": 1, "uy_yy": -fast, "uy_xx": -slow, "ux_xy": slow - fast},
    ]
    assert result.verdict == "law"
    assert system(result) == within(0.01, equations)
    speeds = [result.laws[0][f"{kind} wave speed"].value for kind in ("fast", "slow")]
    assert speeds == pytest.approx([1.7, 0.9], rel=0.005)


def test_two_species_that_react_and_diffuse_differ_by_ten_thousand():
    x, t, draw = steps(256, 0.4), steps(300, 0.08), np.random.default_rng(4)
    k = 2 * np.pi * np.fft.rfftfreq(256, 0.4)
    start = np.fft.irfft(draw.standard_normal((2, len(k), 2)) @ (1, 1j) * np.exp(-(k**2)))

    def rate(state):
        u, v = both = state.reshape(2, -1)
        u_xx, v_xx = np.fft.irfft(-(k**2) * np.fft.rfft(both))
        return np.r_[0.5 * u_xx + u - u**3 - v, 1.2 * v_xx + 0.6 * u - 0.3 * v]

    u, v = integrate(rate, (start / start.std()).ravel(), t).reshape(2, len(x), len(t))
    fields = {"u": (("x", "t"), u), "v": (("x", "t"), 1e4 * v)}
    data = xr.Dataset(fields, {"x": x, "t": t})
    result = tonti.discover(data.assign(u=noisy(data.u, 0.2, 0), v=noisy(data.v, 0.2, 1)))
    equations = [
        {"u_t": 1, "u_xx": -0.5, "u": -1, "u**3": 1, "v": 1e-4},
        {"v_t": 1, "v_xx": -1.2, "u": -6e3, "v": 0.3},
    ]
    assert result.verdict == "law"
    assert system(result) == within(0.02, equations)


def test_a_cubic_reaction_with_sharp_spikes_is_not_biased_by_noise():
    result = tonti.discover(brusselator(0.2))
    found = system(result)
    assert (result.verdict, set(found["b_t"])) == ("law", {"b_t", "b_xx", "a", "a**2*b"})
    assert found["a_t"].pop("a_xx") == pytest.approx(-0.4, rel=0.1)
    assert found["a_t"] == pytest.approx({"a_t": 1, "1": -1, "a": 4, "a**2*b": -1}, rel=0.008)


@pytest.mark.parametrize(
    ("find", "inductive", "element"),
    [
        (tonti.discover, False, "G"),
        (tonti.discover, True, "Linv"),
        (lambda data: tonti.fit(data, "rc"), False, "G"),
    ],
)
def test_a_circuit_gives_the_ratios_on_each_edge(find, inductive, element):
    result = find(circuit(0.2, inductive=inductive))
    names = [f"{element}[{NODES[a]}-{NODES[b]}]/C[a]" for a, b in EDGES]
    names += [f"C[{node}]/C[a]" for node in NODES[1:4]]
    expected = dict(zip(names, [*CONDUCTANCES, *CAPACITANCES[1:]], strict=True))
    assert result.verdict == "law"
    assert {q.name: q.value for q in result.laws[0].unknowns} == pytest.approx(expected, rel=0.02)


def test_equations_that_disagree_on_a_shared_unknown_are_no_law():
    fields = {
        name: on_a_ring(lambda u, d, a=a: a * d(u, 2), 1, 2 * np.pi, 1, modes=4)
        for name, a in (("u", 0.2), ("v", 0.22))
    }
    result = tonti.fit(noisy_fields(fields), "u_t = a*u_xx; v_t = a*v_xx")
    assert result.verdict == "approximate"
    assert abs(result.laws[0]["a"].value - 0.2) < 3 * result.laws[0]["a"].stderr


def noisy_fields(fields):
    return xr.Dataset({n: noisy(f, 0.02, seed) for seed, (n, f) in enumerate(fields.items())})
