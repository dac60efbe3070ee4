"""The paper's search: its states, its classes, its limits, and what pruning may lose."""

import re
from pathlib import Path

import numpy as np
import pytest
import sympy
import xarray as xr
from known import burgers, coefficients, motion, noisy, plane_waves, sound, steps
from known_systems import acoustics

import tonti

PAPER = "1, x, x**2, sin(x), cos(x)"
G_OVER_R = 9.81 / 2


@pytest.fixture(scope="module")
def pendulum():
    return motion(lambda q, v: -G_OVER_R * np.sin(q), 2, 20).rename("theta")


def terms(law):
    return {term.term: term.coefficient for term in law.equations[0].terms}


@pytest.mark.parametrize(("noise", "share"), [(0, 1e-6), (0.05, 0.02)])
def test_the_pendulum_has_sixteen_hypotheses_and_two_forms(pendulum, noise, share):
    result = tonti.explore(noisy(pendulum, noise), basis=PAPER)
    torque = {"theta_tt": 1, "sin(theta)": G_OVER_R}
    energy = {"theta_t**2": 1, "cos(theta)": -2 * G_OVER_R, "1": 2 * G_OVER_R * np.cos(2)}
    assert result.verdict == "law"
    assert (len(result.search), sum(state.complete for state in result.search)) == (16, 11)
    assert list(map(terms, result.laws[:2])) == [
        pytest.approx(t, rel=share) for t in (torque, energy)
    ]


def test_each_state_is_its_parent_and_one_link(pendulum):
    states = tonti.explore(pendulum, basis=PAPER).search
    for state in states[1:]:
        assert all(states[parent].penalty < state.penalty for parent in state.parents)
        assert len(state.parents) == len(state.net.functions())
        assert bool(state.net.with_role("balance")) == state.complete == (state.error is not None)
    (first,) = (state for state in states if state.rank == 1)
    t, f1, f2 = sympy.Symbol("t"), *map(sympy.Function, ("f1", "f2"))
    theta = sympy.Function("theta")(t)
    assert sympy.simplify(first.net.sympy()[0] - f1(theta) - f2(theta.diff(t)).diff(t)) == 0


def test_latent_variables_are_momentum_and_torque(pendulum):
    fields = tonti.explore(pendulum, basis=PAPER).laws[0].latent()
    np.testing.assert_allclose(fields["content 1"], np.gradient(pendulum, pendulum.t), atol=0.03)
    (torque,) = (fields[name] for name in fields if name.startswith("source"))
    np.testing.assert_allclose(torque, -G_OVER_R * np.sin(pendulum), atol=1e-6)


@pytest.mark.parametrize(("weight", "keep"), [(0.3, 1), (0.5, 2), (1, 1), (1.5, 1)])
def test_pruning_loses_nothing_against_exhaustive_search(weight, keep):
    field, options = noisy(sound(), 0.02), {"basis": "1, x, x**2", "most_penalty": 10}
    pruned, every = (tonti.explore(field, keep=n, weight=weight, **options) for n in (keep, 999))
    assert len(pruned.search) < len(every.search) == 2**8
    assert list(map(terms, pruned.laws)) == list(map(terms, every.laws[:keep]))


def test_links_to_one_flux_add_up():
    result = tonti.explore(noisy(burgers(), 0.01), basis="1, x, x**2", most_penalty=3.5)
    assert coefficients(result) == pytest.approx({"u_t": 1, "u*u_x": 1, "u_xx": -0.15}, rel=0.01)


def test_heat_under_noise_with_the_default_basis():
    grid = xr.Dataset(coords={"x": np.linspace(0, np.pi, 50), "t": np.linspace(0, 2, 80)})
    modes = (a * np.cos(n * grid.x) * np.exp(-0.2 * n * n * grid.t) for n, a in ((1, 2), (3, 1)))
    result = tonti.explore(noisy(sum(modes).rename("u"), 0.02), most_penalty=2.5)
    assert coefficients(result) == pytest.approx({"u_t": 1, "u_xx": -0.2}, rel=0.03)


def test_limits_assertions_penalties_and_pruning_rules_are_obeyed(pendulum):
    def first(**options):
        return tonti.explore(pendulum, basis=PAPER, **options)

    assert "theta_t**2" in terms(first(latent=1).laws[0])
    assert "theta_t**2" in terms(first(penalty=lambda link: 2 - 4 * link.departure).laws[0])
    asserted = first(given="dt(theta) -> dual instants: x")
    assert len(asserted.search) == 8
    assert all("theta_tt" in terms(law) for law in asserted.laws)
    assert len(first(prune=lambda state: "theta -> dual instants" in state.move).search) == 8
    with pytest.raises(tonti.InputError, match="none of the links"):
        first(given="theta -> nowhere")


def test_units_forbid_the_sine_of_a_length(pendulum):
    laws = tonti.explore(pendulum.assign_attrs(units="m"), basis=PAPER).laws
    assert not [term for law in laws for term in terms(law) if "sin" in term or "cos" in term]


def test_two_domains_hold_two_constraints():
    result = tonti.explore(acoustics(0.05), basis="x,", domains=2, most_penalty=2.5)
    assert [equation.terms[0].term for equation in result.laws[0].equations] == [
        "p_t",
        "vx_t",
        "vy_t",
    ]
    assert result.laws[0]["wave speed"].value == pytest.approx(1.25, rel=1e-3)


def test_one_mode_is_ambiguous_however_narrow_the_basis():
    mode = plane_waves(lambda k: -0.3, (1, 1), count=1, x=steps(60, 0.2), t=steps(60, 0.1))
    assert tonti.explore(noisy(mode, 0.01), basis="x,", most_penalty=2.5).verdict == "ambiguous"


def test_identities_between_basis_functions_are_no_law():
    walk = motion(lambda q, v: -q, 1, 10).copy(data=np.random.default_rng(0).normal(0, 1, 2000))
    smooth = 0.1 * walk.rolling(t=40).mean().rolling(t=40).mean().rolling(t=40).mean().dropna("t")
    assert tonti.explore(smooth).verdict == "none"


def test_the_manual_names_tests_that_exist():
    folder = Path(__file__).parent
    named = re.findall(
        r"`(test_\w+\.py)::(\w+)`", (folder.parent / "docs/explore.md").read_text("utf-8")
    )
    assert named
    assert [n for file, n in named if f"def {n}(" not in (folder / file).read_text("utf-8")] == []


def test_a_sine_does_not_stand_in_for_its_small_argument():
    swing = noisy(motion(lambda q, v: -4 * q, 0.1, 30), 0.05)
    result = tonti.explore(swing, basis="1, sin(x), x, cos(x), x**2")
    assert terms(result.laws[0]) == pytest.approx({"u_tt": 1, "u": 4}, rel=0.01)
    assert terms(result.laws[1]).keys() == {"u_t**2", "u**2", "1"}


def test_weak_damping_that_the_fit_resolves_comes_first():
    result = tonti.explore(noisy(motion(lambda q, v: -9.81 * np.sin(q) - 0.1 * v, 2, 20), 0.02))
    expected = {"u_tt": 1, "sin(u)": 9.81, "u_t": 0.1}
    assert result.verdict == "law" and terms(result.laws[0]) == pytest.approx(expected, rel=0.03)


def test_a_function_of_the_rate_does_not_stand_in_for_a_stiffening_spring():
    result = tonti.explore(noisy(motion(lambda q, v: -q - q**3, 1, 20, 2000), 0.02))
    assert terms(result.laws[0]) == pytest.approx({"u_tt": 1, "u": 1, "u**3": 1}, rel=0.1)
