"""The symbolic, cellular and integral readings of one net must agree."""

import numpy as np
import pytest
import sympy

from tonti.dec import Axis, Field, Form, FormTypeError, Measurement, Neighbourhood
from tonti.dec.complex import kron
from tonti.inet import cellular, symbolic
from tonti.inet.design import Design
from tonti.inet.functions import Factor, spell
from tonti.inet.integral import IntegralReading
from tonti.inet.net import EVERY, SPACE, Basis, Coboundary, Link, Net, Slot, Variable
from tonti.inet.observation import Observation
from tonti.inet.parse import parse_law
from tonti.inet.stock import STOCK, stock_text
from tonti.inet.unfolding import columns

x, y, t = sympy.symbols("x y t")
SMOOTH = sympy.sin(1.3 * x + 0.4 * t) * sympy.cos(0.9 * y - 1.1 * t) + 0.3 * x * t
LAWS = [stock_text(name, "xy") for name in STOCK] + ["u_tt = a*u_xy + b*lap(u_t) + c*lap(u**3)"]


def sampled(points, stretch=0.0):
    line = np.linspace(0, 2, points)
    axes = tuple(
        Axis(name, line + stretch * np.sin((2 + n) * line)) for n, name in enumerate("txy")
    )
    grid = np.meshgrid(*(axis.points for axis in axes), indexing="ij")
    return Measurement(axes, (Field("u", sympy.lambdify((t, x, y), SMOOTH)(*grid)),)), grid


def prepared(law):
    net = parse_law(law, ["u"], "xy")
    (by_unknown,) = columns(net)
    return net, by_unknown, {spell(key): 0.5 + 0.3 * n for n, key in enumerate(by_unknown) if key}


def exact_residual(net, unknowns, grid):
    (equation,) = symbolic.equations(net, unknowns)
    return sympy.lambdify((t, x, y), equation.subs(sympy.Function("u")(x, y, t), SMOOTH).doit())(
        *grid
    )


def cell_densities(net, data, unknowns):
    (balance,) = cellular.residuals(net, data, unknowns)
    return balance.star(0).star(1).values.T.reshape(data.shape)


def integral_residual(by_unknown, unknowns, data, shape):
    reading = IntegralReading(Observation(data), (shape,) * 3, [2] * 3)
    design = Design.of(reading, list(by_unknown.values()), condition=False)
    weights = kron([stencils.matrix(0) for stencils in reading.stencils])
    return design.residual(np.array([1, *unknowns.values()])).numpy(), weights


def test_the_symbolic_reading_of_known_laws():
    u, a, b = sympy.Function("u")(x, y, t), *sympy.symbols("a b")
    wave = u.diff(t, 2) - a * (u.diff(x, 2) + u.diff(y, 2))
    assert symbolic.equations(parse_law("u_tt = a*lap(u)", ["u"], "xy")) == [wave.expand()]
    flow = u.diff(t) + a * u * u.diff(y) - b * sympy.sin(u)
    assert symbolic.equations(parse_law("u_t + a*u*u_y = b*sin(u)", ["u"], "xy")) == [flow]


@pytest.mark.parametrize("law", LAWS)
def test_the_cellular_reading_converges_to_the_symbolic_one(law):
    net, _, unknowns = prepared(law)

    def error(points):
        data, grid = sampled(points, stretch=0.05)
        difference = cell_densities(net, data, unknowns) - exact_residual(net, unknowns, grid)
        return abs(difference[(slice(points // 4, -(points // 4)),) * 3]).max()

    assert np.log2(error(17) / error(33)) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("law", LAWS)
def test_plain_integral_rows_are_weighted_sums_of_cells(law):
    net, by_unknown, unknowns = prepared(law)
    data, _ = sampled(20, stretch=0.05)
    rows, weights = integral_residual(by_unknown, unknowns, data, Neighbourhood(7, 4, 2, 0))
    np.testing.assert_allclose(
        rows, weights @ cell_densities(net, data, unknowns).ravel(), atol=1e-6
    )


@pytest.mark.parametrize("law", [*LAWS, "u_t = a*u_x*u_y + b*exp(u) + c*cos(2*t)"])
def test_corrected_integral_rows_match_the_symbolic_reading(law):
    net, by_unknown, unknowns = prepared(law)
    data, grid = sampled(28, stretch=0.05)
    rows, weights = integral_residual(by_unknown, unknowns, data, Neighbourhood(11, 4, 6, 12))
    np.testing.assert_allclose(
        rows, weights @ exact_residual(net, unknowns, grid).ravel(), atol=1e-5
    )


def test_a_box_of_cells_telescopes_to_the_flux_through_its_faces():
    data, _ = sampled(12, stretch=0.05)
    u, (times, xs, ys) = data.fields[0].values, (axis.points for axis in data.axes)
    (balance,) = cellular.residuals(parse_law("u_t = 2*lap(u)", ["u"], "xy"), data, {})
    inside = balance.values.T.reshape(data.shape)[3:8, 3:8, 3:8].sum()

    dt, dx, dy = (np.gradient(points)[3:8] for points in (times, xs, ys))
    gained = dx @ (u[7] + u[8] - u[2] - u[3])[3:8, 3:8] @ dy / 2
    along_x, along_y = np.diff(u, axis=1) / np.diff(xs)[:, None], np.diff(u, axis=2) / np.diff(ys)
    inflow = dt @ (along_x[3:8, 7, 3:8] - along_x[3:8, 2, 3:8]) @ dy
    inflow += dt @ (along_y[3:8, 3:8, 7] - along_y[3:8, 3:8, 2]) @ dx
    assert inside == pytest.approx(gained - 2 * inflow)


def test_curl_of_a_gradient_vanishes_in_a_hand_built_net():
    kinds = [(Form(k), Form(0)) for k in range(3)]
    variables = [
        Variable("u", kinds[0], "measured"),
        Variable("g", kinds[1]),
        Variable("w", kinds[2]),
    ]
    balance = Variable("b", (Form(2, True), Form(1, True)), "balance")
    link = Link("b", (Basis((Factor(Slot("w", EVERY)),)),))
    net = Net(
        ("xy", "t"),
        (*variables, balance),
        (Coboundary("u", "g", SPACE), Coboundary("g", "w", SPACE), link),
    )
    assert symbolic.equations(net) == [0]
    np.testing.assert_allclose(cellular.residuals(net, sampled(6)[0], {})[0].values, 0, atol=1e-14)


def test_a_mistyped_coboundary_names_both_variables():
    variables = (
        Variable("u", (Form(0), Form(0)), "measured"),
        Variable("q", (Form(1, True), Form(0))),
    )
    with pytest.raises(FormTypeError, match=r"u \(primal 0-form.*q \(dual 1-form"):
        Net(("xy", "t"), variables, (Coboundary("u", "q", SPACE),))
