"""Fitting one linear net: coefficients, error bars, and how much of the data they explain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from .design import Design
from .holdout import Split, block_scatter, independent_scatter
from .integral import IntegralReading
from .problem import Problem
from .regression import (
    MODEL_FLOOR,
    Estimate,
    inverse,
    least_squares,
    noise_ratio,
    total_least_squares,
)
from .terms import Column
from .whitening import can_whiten, polish

Limit = Literal["noise", "discretisation", "model"]
"""What the residual is made of. Only the last is more than an exact law would leave."""

MOST_UNEXPLAINED = 0.2
"""A law that leaves more of the leading term than this, noise aside, explains too little."""
_MOST_DISCRETISATION = 1e-3
_NOISE_SLACK = 0.1
_EVIDENCE_PER_UNKNOWN = 14
_NEARBY = (1 / 1.4, 1.4)


@dataclass(frozen=True, eq=False)
class Fit:
    """A design with its estimate. `coefficients` and `covariance` refer to `columns`."""

    columns: Sequence[Column]
    design: Design
    estimate: Estimate
    limit: Limit

    @property
    def coefficients(self) -> np.ndarray:
        return self.design.basis @ self.estimate.coefficients

    @property
    def covariance(self) -> np.ndarray:
        basis = self.design.basis[:, 1:]
        return basis @ self.estimate.covariance @ basis.T

    @cached_property
    def squared_residual(self) -> float:
        return float(self.design.residual(self.estimate.coefficients).square().sum())

    @property
    def noise_share(self) -> float:
        """The share of the leading term that noise alone would leave unexplained."""
        c = self.estimate.coefficients
        return float(c @ self.design.noise_gram @ c / max(self.design.gram[0, 0], 1e-300))

    @cached_property
    def split(self) -> Split:
        return Split(self.design)

    @cached_property
    def unexplained(self) -> float:
        """The share of the leading term, noise included, that is left on held-out rows."""
        c, (gram, _) = least_squares(*self.split.train), self.split.test
        return float(max(c @ gram @ c / max(gram[0, 0], 1e-300), 1e-16))

    @property
    def explains(self) -> bool:
        """Whether the law accounts for most of the signal, and for more than chance would."""
        design, c = self.design, self.estimate.coefficients
        lead, noise = design.gram[0, 0] - design.noise_gram[0, 0], c @ design.noise_gram @ c
        doubt = 2 * noise_doubt(design) * noise
        if lead <= max(2 * doubt, 0):
            return False
        excess = self.squared_residual - noise
        share = (max(excess, 0) + doubt) / lead
        if self.limit == "noise":
            return excess < MOST_UNEXPLAINED * lead + doubt / 2 and share < 2.5 * MOST_UNEXPLAINED
        held_out = (self.unexplained - self.noise_share) * design.gram[0, 0] / lead
        spare = design.reading.independent - (len(c) - 1)
        evidence = -spare * np.log(share + MODEL_FLOOR)
        return max(
            excess / lead, held_out
        ) < MOST_UNEXPLAINED and evidence > _EVIDENCE_PER_UNKNOWN * len(c)


def noise_doubt(design: Design, fluctuation: float | None = None) -> float:
    """The relative standard deviation of a true law's squared residual, as predicted."""
    level = max(noise.uncertainty for noise in design.reading.observation.noise.values())
    return float(np.hypot(design.fluctuation if fluctuation is None else fluctuation, level))


def within_noise(design: Design, ratio: float, fluctuation: float | None = None) -> bool:
    """Whether noise can leave a squared residual of `ratio` times the expected one."""
    # A variance is skewed, and its cube root nearly normal.
    return ratio <= (1 + _NOISE_SLACK) * (1 + 4 * noise_doubt(design, fluctuation) / 3) ** 3


def discretisation_share(columns: Sequence[Column], design: Design, c: np.ndarray) -> float:
    """How much the residual moves with the polynomials' degree, as a share of the leading term."""
    reading = design.reading
    other = IntegralReading(reading.observation, reading.scale, degree_change=-2)
    values = Design.of(other, columns, condition=False).residual(design.basis @ c)
    change = float((values - design.residual(c)).square().sum()) / max(design.gram[0, 0], 1e-300)
    return min(change, _MOST_DISCRETISATION)


def rough_fit(reading: IntegralReading, columns: Sequence[Column]) -> Fit:
    """Least squares, with error bars that assume nothing about the residual."""
    design = Design.of(reading, columns)
    c = least_squares(design.gram, design.noise_gram)
    residual = design.residual(c)
    squared = float(residual @ residual)
    sensitivity = inverse((design.gram - design.noise_gram)[1:, 1:], 0.02 * design.gram[1:, 1:])
    scatter = block_scatter(design, residual) + independent_scatter(design, squared)
    # An error in the columns rather than the lead shrinks all coefficients by the misfit's share.
    dilution = (
        c[1:] * max(squared - c @ design.noise_gram @ c, 0) / max(design.gram[0, 0], 1e-300) / 2
    )
    covariance = sensitivity @ scatter @ sensitivity + np.outer(dilution, dilution)
    return Fit(
        columns,
        design,
        Estimate(c, covariance, noise_ratio(design, c), design.fluctuation),
        "model",
    )


def fit_at(reading: IntegralReading, columns: Sequence[Column]) -> Fit:
    """The best estimate that what limits the fit allows, at one scale."""
    rough = rough_fit(reading, columns)
    design, (c, _, ratio, _) = rough.design, rough.estimate
    if rough.noise_share > MODEL_FLOOR and within_noise(design, ratio):
        estimate = (
            polish(design, c) if can_whiten(reading) and len(c) > 1 else total_least_squares(design)
        )
        if within_noise(design, estimate.noise_ratio, estimate.fluctuation):
            return Fit(columns, design, estimate, "noise")
    share = rough.squared_residual / max(design.gram[0, 0], 1e-300)
    allowed = 2 * min(rough.noise_share, MODEL_FLOOR) + MODEL_FLOOR
    if allowed < share < _MOST_DISCRETISATION:
        allowed += discretisation_share(columns, design, c)
    if share > allowed:
        return rough
    # An error this systematic may lie wholly along any one column.
    bound = inverse(design.gram[1:, 1:]) * (rough.squared_residual + 1e-24 * design.gram[0, 0])
    return Fit(columns, design, rough.estimate._replace(covariance=bound), "discretisation")


def finish(problem: Problem, first: Fit) -> Fit:
    """A fit on the first reading, repeated on all of the data at the scale that suits it best."""
    reading, columns = first.design.reading, first.columns
    scale = reading.scale
    if (
        first.limit == "noise"
        and len(columns) > 1
        and not (reading.observation is problem.whole and can_whiten(reading))
    ):
        scale = _most_precise(problem, columns).scale
    final = problem.reading(scale, problem.whole)
    fit = first if final is reading else fit_at(final, columns)
    if fit.limit != "model":
        return fit
    # An approximate law's coefficients depend on the scale at which they are defined.
    nearby = [problem.reading(problem.scale(factor), reading.observation) for factor in _NEARBY]
    changes = [rough_fit(other, columns).coefficients - first.coefficients for other in nearby]
    drift = np.linalg.solve(fit.design.basis, np.transpose(changes))[1:]
    return replace(
        fit,
        estimate=fit.estimate._replace(covariance=fit.estimate.covariance + drift @ drift.T / 2),
    )


def _most_precise(problem: Problem, columns: Sequence[Column]) -> IntegralReading:
    """Descend on the coefficients' variance, in all axes together and then in time and space."""
    sample, variances = problem.sample(pieces=1), {}

    def variance(factors: np.ndarray) -> float:
        scale = problem.scale(tuple(factors))
        if scale not in variances:
            if any(
                shape.width > axis.reach
                for shape, axis in zip(scale, sample.data.axes, strict=True)
            ):
                return np.inf
            design = Design.of(problem.reading(scale, sample), columns)
            basis, covariance = design.basis[1:, 1:], total_least_squares(design).covariance
            variances[scale] = np.log(np.diag(basis @ covariance @ basis.T) + 1e-300).mean()
        return variances[scale]

    best = np.ones(len(problem.data.axes))
    in_time = np.arange(len(best)) == 0
    for axes in (np.ones_like(in_time), in_time):
        for factor in _NEARBY[::-1]:
            start = best
            # A gain of a tenth is within the scatter of the estimate.
            while variance(trial := best * factor**axes) < variance(best) - 0.1:
                best = trial
            if best is not start:
                break
    return problem.reading(problem.scale(tuple(best)), sample)
