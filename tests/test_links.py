"""Links of any form, unknowns inside functions, and what a fitted link gives back."""

import json

import numpy as np
import pytest
import sympy
import torch
import xarray as xr
from known import integrate, noisy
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


def test_a_users_module_is_left_as_it_was(ring):
    module = own_module()
    before = [parameter.clone() for parameter in module.parameters()]
    tonti.fit(ring.isel(t=slice(60)), HEAT, links={"k": module})
    assert all(map(torch.equal, before, module.parameters()))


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
    ],
)
def test_a_bad_link_is_refused_with_its_cause(ring, links, cause):
    with pytest.raises(tonti.InputError, match=cause):
        tonti.fit(ring, HEAT, links=links)
