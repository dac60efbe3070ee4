"""Nets declared as diagrams: their types, their equations, their files and their conditions."""

import json
from itertools import product

import numpy as np
import pytest
import sympy
import xarray as xr
from known import burgers, motion, noisy, on_a_ring, sound, steps
from known_systems import EDGES, NODES
from scipy.linalg import expm

import tonti
from tonti.dec import Axis, Field, FormTypeError, Measurement
from tonti.dec.fields import Network
from tonti.dec.graph import Graph
from tonti.inet.library import LIBRARY
from tonti.inet.stock import STOCK

HEAT = """
measured T: points, instants
energy: dual cells, dual instants
energy = T
flux = star(-k*d(T))
dt(energy) + d(flux) = 0
"""
x, y, z, t = sympy.symbols("x y z t")


def fields(names, *axes):
    return [sympy.Function(name)(*axes) for name in names.split()]


def up_to_sign(equations):
    return {frozenset((sympy.expand(e), sympy.expand(-e))) for e in equations}


def test_the_thirty_two_types_of_space_and_time_are_distinct():
    kinds = product(
        ("", "dual "),
        ("points", "edges", "faces", "cells"),
        ("", "dual "),
        ("instants", "intervals"),
    )
    lines = [f"measured v{i}: {a}{b}, {c}{d}" for i, (a, b, c, d) in enumerate(kinds)]
    net = tonti.net("\n".join(lines))
    assert len({variable.type for variable in net.variables}) == 32
    assert [len(net.components(f"v{i}")) for i in (0, 4, 8, 12)] == [1, 3, 3, 1]


def test_maxwell_is_the_same_in_spacetime_and_in_space_times_time():
    e, b = (sympy.Matrix(fields(f"{n}x {n}y {n}z", x, y, z, t)) for n in "EB")

    def curl(v):
        return sympy.Matrix(
            [v[2].diff(y) - v[1].diff(z), v[0].diff(z) - v[2].diff(x), v[1].diff(x) - v[0].diff(y)]
        )

    divergences = [sum(map(sympy.diff, v, (x, y, z))) for v in (e, b)]
    expected = [*(b.diff(t) + curl(e)), *(e.diff(t) - curl(b)), *divergences]
    found = [each.subs("c", 1) for each in tonti.net("maxwell-spacetime").sympy()]
    assert up_to_sign(found) == up_to_sign(expected)


def test_a_product_of_three_spaces():
    net = tonti.net(
        """
        spaces: x, y, t
        measured u
        across = star(a*d(u, x))
        along = star(b*d(u, y))
        momentum = star(dt(u))
        dt(momentum) = d(across, x) + d(along, y)
        """
    )
    (u,), (a, b) = fields("u", x, y, t), sympy.symbols("a b")
    assert net.sympy() == [u.diff(t, 2) - a * u.diff(x, 2) - b * u.diff(y, 2)]
    (law,) = tonti.fit(sound(), net).laws
    assert (law["a"].value, law["b"].value) == pytest.approx((2.25, 2.25), rel=1e-5)


def test_a_coupling_between_two_domains():
    net = tonti.net(
        """
        measured a
        measured b
        exchange = star(k*(a - b))
        dt(star(dt(a))) + exchange = 0
        dt(star(m*dt(b))) - exchange = 0
        """,
        space="",
    )
    (a, b), (k, m) = fields("a b", t), sympy.symbols("k m")
    expected = [a.diff(t, 2) + k * (a - b), m * b.diff(t, 2) - k * (a - b)]
    assert up_to_sign(net.sympy()) == up_to_sign(expected)


def test_one_net_runs_on_a_line_and_on_a_graph():
    net = tonti.net(HEAT)
    line = on_a_ring(lambda u, d: 0.3 * d(u, 2), 1, 2 * np.pi, 1)
    incidence, times = np.eye(5)[EDGES[:, 1]] - np.eye(5)[EDGES[:, 0]], steps(400, 0.02)
    values = np.array([expm(-0.3 * s * incidence.T @ incidence) @ [3, -1, 0, 2, 1] for s in times])
    nodes = tuple(map(Field, NODES, values.T))
    graph = Measurement((Axis("t", times),), nodes, network=Network(Graph(EDGES), NODES))
    for data in (line, graph):
        assert tonti.fit(data, net).laws[0]["k"].value == pytest.approx(0.3, rel=1e-4)


def test_one_net_runs_on_a_mesh():
    from scipy.spatial import Delaunay

    from tonti.dec import SimplicialComplex
    from tonti.dec.sites import Sites

    grid = np.stack(np.meshgrid(steps(30, 0.1), steps(30, 0.1)), -1).reshape(-1, 2)
    points, times = (
        grid + np.random.default_rng(0).uniform(-0.02, 0.02, grid.shape),
        steps(60, 0.02),
    )
    waves = [(1, 2), (2, -1.5), (3, 0.5), (-0.5, 1)]
    values = sum(np.outer(np.exp(-0.3 * np.dot(k, k) * times), np.cos(points @ k)) for k in waves)
    sites = Sites(SimplicialComplex(points, Delaunay(grid).simplices))
    law = tonti.fit(Measurement((Axis("t", times), sites), (Field("T", values),)), HEAT).laws[0]
    assert law["k"].value == pytest.approx(0.3, rel=1e-3)
    slope = sum(
        np.outer(np.exp(-0.3 * np.dot(k, k) * times), -k[0] * np.sin(points @ k)) for k in waves
    )
    assert np.median(abs(law.latent()["flux[x]"] + 0.3 * slope)) < 0.02 * slope.std()


def test_the_flux_comes_back_as_a_field_with_its_unit():
    line = on_a_ring(lambda u, d: 0.3 * d(u, 2), 1, 2 * np.pi, 1).assign_attrs(units="K")
    line.x.attrs["units"], line.t.attrs["units"] = "m", "s"
    flux = tonti.fit(line, HEAT).laws[0].latent()["flux[x]"]
    slope = np.fft.irfft(1j * np.arange(65)[:, None] * np.fft.rfft(line, axis=0), axis=0)
    np.testing.assert_allclose(flux.transpose("x", "t"), -0.3 * slope, atol=1e-4)
    assert flux.units in ("K*m/s", "m*K/s")


@pytest.mark.parametrize("name", [*STOCK, *LIBRARY])
def test_a_saved_net_loads_unchanged(name, tmp_path):
    net = tonti.net(name)
    net.save(tmp_path / "net.json")
    assert json.loads((tmp_path / "net.json").read_text())["format_version"] == 1
    assert tonti.net(tmp_path / "net.json") == net


def test_a_missing_file_of_a_law_is_named(tmp_path):
    with pytest.raises(tonti.InputError, match="cannot read the law in"):
        tonti.net(tmp_path / "absent.json")


def test_a_discovered_net_fits_again_from_its_saved_result(tmp_path):
    (tmp_path / "result.json").write_text(json.dumps(tonti.discover(burgers()).to_dict()))
    equation = tonti.fit(noisy(burgers(), 0.02), tmp_path / "result.json").laws[0].equations[0]
    assert equation["u_xx"].coefficient == pytest.approx(-0.15, rel=0.01)


def test_initial_conditions_are_fitted_and_checked():
    diagram = "measured q [cm]\ndt(star(dt(q))) = star(-k*q)\nq = q0 at start\ndt(q) = 0 at start"
    swing = noisy(motion(lambda q, v: -4 * q, 3, 20), 0.02)
    result = tonti.fit(swing.assign_coords(t=swing.t.assign_attrs(units="s")), diagram)
    start = result.laws[0]["q0"]
    assert (result.verdict, start.unit) == ("law", "m")
    assert abs(start.value - 0.03) < 3 * start.stderr < 2e-3
    assert tonti.fit(swing, diagram + "\nq = 0 at end").verdict == "approximate"


def test_boundary_conditions_are_checked():
    grid = xr.Dataset(coords={"x": np.linspace(0, np.pi, 60), "t": steps(80, 0.02)})
    rod = noisy(sum(np.cos(n * grid.x) * np.exp(-0.3 * n * n * grid.t) for n in (1, 2, 3)), 0.002)
    assert tonti.fit(rod.rename("T"), HEAT + "flux = 0 on boundary").verdict == "law"
    assert tonti.fit(rod.rename("T"), HEAT + "T = 0 on xmin").verdict == "approximate"


@pytest.mark.parametrize(
    ("text", "error", "cause"),
    [
        ("measured u\nd(u) + dt(u) = 0", FormTypeError, r"dt\(u\) \(.*does not fit"),
        ("measured u: cells\nd(u) = 0", FormTypeError, "no coboundary"),
        ("measured u: corners", tonti.InputError, "no kind of cell"),
        ("measured u\nv: edges\ndt(u) = 0", tonti.InputError, "neither measured nor defined"),
        ("measured u\nu_t = 0", tonti.InputError, r"with d\(\) and dt\(\)"),
        ("measured u\ndt(u) = __import__('os').sep", tonti.InputError, "not arithmetic"),
    ],
)
def test_a_bad_diagram_is_refused_with_its_cause(text, error, cause):
    with pytest.raises(error, match=cause):
        tonti.net(text)
