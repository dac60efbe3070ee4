"""The noise model against simulated noise."""

import numpy as np
import pytest
import torch
from known import burgers, coefficients, motion, noisy, sound

import tonti
from tonti.inet.design import Design
from tonti.inet.factorised import factorised_solver
from tonti.inet.functions import Factor
from tonti.inet.holdout import folds
from tonti.inet.iterative import iterative_solver
from tonti.inet.observation import Observation
from tonti.inet.parse import parse_law
from tonti.inet.problem import Problem
from tonti.inet.scale import Choices
from tonti.inet.terms import Jet
from tonti.inet.unfolding import columns


def design_for(field, law, window):
    data = tonti.read(field)
    problem = Problem(data, Choices(window=window), [2] + [4] * (field.ndim - 1))
    (by_unknown,) = columns(parse_law(law, ["u"], problem.whole.space))
    return Design.of(problem.first_reading(), list(by_unknown.values()), condition=False)


@pytest.mark.parametrize("level", [1e-4, 0.05, 2])
def test_the_noise_level_is_recovered(level):
    field = sound()
    noise = Observation(tonti.read(noisy(field, level))).profiles["u"].noise
    assert noise.level == pytest.approx(level * float(field.std()), rel=0.02)


@pytest.mark.parametrize(("kind", "power", "clean"), [("", 2, np.square), ("cos", 1, np.cos)])
def test_links_of_noisy_values_are_unbiased(kind, power, clean):
    field = motion(lambda q, v: -q, 1, 400, 100_000)
    observed = noisy(field, 1)
    link = Observation(tonti.read(observed)).link((Factor(Jet("u"), kind, power),))
    assert abs(clean(observed).mean() - clean(field).mean()) > 0.15
    assert float(link.mean()) == pytest.approx(float(clean(field).mean()), abs=0.01)


def test_expected_gram_matches_simulated_noise():
    field, law = burgers(), "u_t = a*u*u_x + b*u_xx"
    clean = design_for(field, law, 21).values
    designs = [design_for(noisy(field, 0.05, seed), law, 21) for seed in range(20)]
    simulated = np.mean([(d.values - clean).square().sum(1).numpy() for d in designs], axis=0)
    np.testing.assert_allclose(
        np.mean([np.diag(d.noise_gram) for d in designs], axis=0), simulated, rtol=0.1
    )


@pytest.mark.parametrize(
    ("solver", "law"),
    [
        (factorised_solver, "u_t = a*u*u_x + b*u_xx"),
        (factorised_solver, "u_tt = a*u_x + b*u_xx"),
        (iterative_solver, "u_tt = a*u_x + b*u_xx"),
    ],
)
def test_solvers_invert_the_covariance_of_the_residual(solver, law):
    design = design_for(noisy(burgers(), 0.05), law, 31)
    c, identity = np.array([1, -1, 0.15]), torch.eye(design.reading.size, dtype=torch.float64)
    jacobian = torch.stack([design.propagation.adjoint(c, row)["u"].flatten() for row in identity])
    covariance, residual = jacobian @ jacobian.T, design.residual(c)
    np.testing.assert_allclose(design.propagation.covariance(c, identity), covariance, atol=1e-12)
    solution = solver(design.propagation.combined(c[:, None]))(residual[None])[0]
    assert float(residual @ solution) == pytest.approx(
        float(residual @ torch.linalg.solve(covariance, residual)), rel=1e-3
    )


def test_test_blocks_hold_three_tenths_of_a_decay():
    design = design_for(motion(lambda q, v: -9 * q - 0.1 * v, 1, 200, 8000), "u_tt = a*u", 21)
    parts = folds(design)
    assert len(parts) == 3
    for train, test in parts:
        assert test.gram[0, 0] / design.gram[0, 0] == pytest.approx(0.3, abs=0.05)
        assert train.gram[0, 0] + test.gram[0, 0] < design.gram[0, 0]


@pytest.mark.parametrize(
    ("make", "law", "term", "truth"),
    [
        (burgers, "burgers", "u_xx", -0.15),
        (sound, "wave", "lap(u)", -2.25),
        (lambda: motion(lambda q, v: -4 * q - 0.1 * v, 1, 30), "oscillator", "u_t", 0.1),
    ],
)
def test_error_bars_match_the_scatter(make, law, term, truth):
    field = make()
    fits = [
        tonti.fit(noisy(field, 0.3, seed), law).laws[0].equations[0][term] for seed in range(40)
    ]
    scores = np.array([(fit.coefficient - truth) / fit.stderr for fit in fits])
    assert abs(scores.mean()) < 0.6
    assert 0.65 < scores.std() < 1.35


def test_the_integral_form_beats_finite_differences_in_noise():
    field = noisy(sound(), 0.2)
    errors = {
        form: abs(coefficients(tonti.fit(field, "wave", form=form))["lap(u)"] / -2.25 - 1)
        for form in ("integral", "differential")
    }
    assert errors["integral"] < 1e-3 < errors["differential"]
