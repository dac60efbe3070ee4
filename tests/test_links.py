"""Links of any form, unknowns inside functions, and what a fitted link gives back."""

import json

import numpy as np
import pytest
import sympy
import torch
import xarray as xr
from known import integrate, noisy, on_a_ring
from known_systems import conductivity, heated_ring, relativistic_oscillator

import tonti

HEAT = "T_t = div(k(T)*grad(T))"
RELATIVISTIC = "dt(q_t/sqrt(1 - q_t**2/c**2)) = -k*q"
TEMPERATURES = np.linspace(-1, 1, 21)


@pytest.fixture(scope="module")
def ring():
    return noisy(heated_ring(), 0.05)


@pytest.mark.parametrize("seed", range(2))
def test_a_relativistic_oscillator_gives_the_speed_of_light(seed):
    result = tonti.fit(noisy(relativistic_oscillator(), 0.05, seed), RELATIVISTIC)
    law = result.laws[0]
    assert result.verdict == "law"
    assert (law["c"].value, law["k"].value) == pytest.approx((2.5, 3), rel=0.03)
    assert abs(law["c"].value - 2.5) < 3 * law["c"].stderr


def test_a_sympy_link_with_unknowns_inside_it():
    t, (x, a, b, f) = np.linspace(0, 40, 3000), sympy.symbols("x a b f")
    rate = lambda s: (s[1], np.sin(1.3 * s[2] + 0.7) - 4 * s[0] - 0.3 * s[1], 1)  # noqa: E731
    q = noisy(xr.DataArray(integrate(rate, (1, 0, 0), t)[0], {"t": t}, "t", "q"), 0.05)
    links = {"drive": f * sympy.sin(a * x + b)}
    (law,) = tonti.fit(q, "q_tt = -k*q - g*q_t + drive(t)", links=links).laws
    expected = {"k": 4, "g": 0.3, "f": 1, "a": 1.3, "b": 0.7}
    assert {each.name: each.value for each in law.unknowns} == pytest.approx(expected, rel=0.015)


def own_module():
    torch.manual_seed(1)
    return torch.nn.Sequential(torch.nn.Linear(1, 8), torch.nn.Softplus(), torch.nn.Linear(8, 1))


@pytest.mark.parametrize("form", ["network", "spline", own_module(), "1, x, tanh(1.5*x)"])
def test_a_conductivity_is_learnt_in_any_form(ring, form):
    result = tonti.fit(ring, HEAT, links={"k": form})
    curve = result.laws[0].curves["k"]
    assert result.verdict == "law"
    np.testing.assert_allclose(curve(TEMPERATURES), conductivity(TEMPERATURES), rtol=0.02)
    assert (
        abs(curve(TEMPERATURES) - conductivity(TEMPERATURES)) < 4 * curve.stderr(TEMPERATURES)
    ).all()


def test_a_learnt_curve_is_distilled_plotted_and_saved(ring):
    result = tonti.fit(ring, HEAT, links={"k": "network"})
    curve = result.laws[0].curves["k"]
    formula = sympy.sympify(curve.distil().text, {"T": sympy.Symbol("T")})
    assert formula.has(sympy.tanh)
    values = sympy.lambdify("T", formula)(TEMPERATURES)
    np.testing.assert_allclose(values, conductivity(TEMPERATURES), rtol=0.01)
    x, y = curve.figure().axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, conductivity(x), rtol=0.02)
    table = json.loads(json.dumps(result.to_dict()))["laws"][0]["curves"]["k"]["table"]
    np.testing.assert_allclose(table["k"], curve(table["T"]))


@pytest.mark.parametrize("form", ["spline", "network"])
def test_rare_values_at_the_edges_do_not_spoil_a_curve(form):
    x, t = np.linspace(0, 1, 80), np.linspace(0, 4, 150)

    def k(u):
        return 0.01 * np.exp((u - 300) / 200)

    def rate(u):
        return np.r_[0, np.diff(k((u[1:] + u[:-1]) / 2) * np.diff(u), 1) / x[1] ** 2, 0]

    start = 300 + 200 * np.sin(np.pi * x) ** 2 + 60 * np.sin(3 * np.pi * x)
    rod = xr.DataArray(integrate(rate, start, t), {"x": x, "t": t}, name="T")
    curve = tonti.fit(noisy(rod, 0.05), HEAT, links={"k": form}).laws[0].curves["k"]
    known = np.linspace(*curve.ranges[0], 30)
    np.testing.assert_allclose(curve(known), k(known), rtol=0.03)


def test_a_root_survives_noise_that_leaves_its_domain():
    t = np.linspace(0, 30, 2000)
    q = integrate(lambda s: (s[1] / np.hypot(1, s[1] / 3), -4 * s[0]), (0, 5), t)[0]
    (law,) = tonti.fit(noisy(xr.DataArray(q, {"t": t}, "t", "q"), 0.05), RELATIVISTIC).laws
    assert (law["c"].value, law["k"].value) == pytest.approx((3, 4), rel=0.03)


def test_an_unknown_exponent_of_a_field_far_from_zero():
    cooling = on_a_ring(lambda u, d: 0.3 * d(u, 2), 20, 2 * np.pi, 1) + 300
    (law,) = tonti.fit(noisy(cooling, 0.02), "u_t = a*u**n*u_xx").laws
    assert abs(law["n"].value) < 3 * law["n"].stderr < 1


def test_a_users_module_is_left_as_it_was(ring):
    module = own_module()
    before = [parameter.clone() for parameter in module.parameters()]
    tonti.fit(ring.isel(t=slice(60)), HEAT, links={"k": module})
    assert all(map(torch.equal, before, module.parameters()))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_torch_modes_change_nothing(mode):
    swing = relativistic_oscillator()[:1500]
    law, state = "q_tt = -k*q*(1 - q_t**2/c**2)**1.5", torch.get_rng_state()
    with mode():
        assert tonti.fit(swing, law).laws[0]["c"].value == pytest.approx(2.5, rel=1e-4)
    assert torch.equal(state, torch.get_rng_state())


def test_units_reach_unknowns_inside_functions():
    q = relativistic_oscillator().assign_attrs(units="m")
    q.t.attrs["units"] = "s"
    (law,) = tonti.fit(q, RELATIVISTIC).laws
    assert (law["c"].unit, law["k"].unit) == ("m/s", "1/s^2")


@pytest.mark.parametrize(
    ("links", "cause"),
    [
        ({}, "--link k=spline"),
        ({"k": "spline", "h": "spline"}, "no link h"),
        ({"k": "a*T"}, "written in x"),
        ({"k": np.tanh}, "a link is a formula"),
        ({"k": "spline:1"}, "2 to 40"),
        ({"k": torch.nn.Linear(2, 1)}, "must take"),
    ],
)
def test_a_bad_link_is_refused_with_its_cause(ring, links, cause):
    with pytest.raises(tonti.InputError, match=cause):
        tonti.fit(ring, HEAT, links=links)
