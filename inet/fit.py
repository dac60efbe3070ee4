"""Fitting one linear net: coefficients, error bars, and how much of the data they explain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from torch import Tensor

from .design import MODEL_FLOOR, Design
from .functions import arguments
from .holdout import block_scatter, folds_or_all, independent_scatter
from .integral import IntegralReading
from .regression import (
    Estimate,
    blind_spots,
    inverse,
    least_squares,
    misfit_form,
    noise_ratio,
    sensitivity,
    solve,
    total_least_squares,
)
from .terms import Column, order_in_time, time_order
from .whitening import can_polish, polish

Limit = Literal["noise", "discretisation", "model"]
"""What the residual is made of. Only the last is more than an exact law would leave."""

MOST_UNEXPLAINED = 0.2
"""A law that leaves more of the leading term than this, noise aside, explains too little."""
MOST_DISCRETISATION = 1e-3
QUIET = 1e-3
"""Above this share of noise, the bias of well-sampled rows is lost in the error bars."""
_FEW_ROWS = 12
_RUNAWAY, _SPOILT = 10.0, 3.0
_ROUNDING = 1e-20
_NOISE_SLACK = 0.1
_EVIDENCE = 7
"""Twice the log likelihood ratio that each term must bring; double that without a noise test."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A design with its estimate. `coefficients` and `covariance` refer to `columns`.

    `aliasing` says why the sampling cannot support the fit, if it cannot. The notes in `set_aside`
    say what part of the data it ignores.
    """

    columns: Sequence[Column]
    design: Design
    estimate: Estimate
    limit: Limit
    aliasing: str = ""
    set_aside: tuple[str, ...] = ()

    @property
    def coefficients(self) -> np.ndarray:
        return self.design.basis @ self.estimate.coefficients

    @property
    def covariance(self) -> np.ndarray:
        basis = self.design.basis[:, 1:]
        return basis @ (self.estimate.covariance + self._unresolved) @ basis.T

    @cached_property
    def _unresolved(self) -> np.ndarray:
        scatter = self.squared_residual / self.design.reading.independent
        return scatter * blind_spots(self.design.gram[1:, 1:])

    @property
    def errors(self) -> np.ndarray:
        """The standard error of each of `coefficients`."""
        return np.sqrt(np.diag(self.covariance).clip(0))

    def with_shifts(self, shifts: Sequence[np.ndarray]) -> "Fit":
        """The fit with systematic errors of `coefficients` added to its error bars."""
        own = np.linalg.solve(self.design.basis, np.transpose(shifts))[1:]
        covariance = self.estimate.covariance + own @ own.T
        return replace(self, estimate=self.estimate._replace(covariance=covariance))

    def as_approximate(self) -> "Fit":
        """The fit of a law that is known to lack a term."""
        return _rough(self.columns, self.design)

    @cached_property
    def squared_residual(self) -> float:
        return float(self.design.residual(self.estimate.coefficients).square().sum())

    @cached_property
    def lead(self) -> tuple[float, float]:
        """The power of the leading derivative, without other known terms, and its noise's power."""
        known, design = self.columns[0], self.design
        order = order_in_time(known)
        leading = {term: weight for term, weight in known.items() if time_order(term) == order}
        leading = leading if order else dict([next(iter(known.items()))])
        design = design if leading == known else Design.of(design.reading, [leading])
        return max(design.gram[0, 0], 1e-300), design.noise_gram[0, 0]

    @property
    def share(self) -> float:
        """The share of the leading term that is left, noise included."""
        return self.squared_residual / self.lead[0]

    @property
    def noise_share(self) -> float:
        """The share of the leading term that noise alone would leave unexplained."""
        c = self.estimate.coefficients
        return float(c @ self.design.noise_gram @ c / self.lead[0])

    @cached_property
    def held_out(self) -> tuple[float, float]:
        """The share of the leading term left on held-out rows, and the share that noise leaves."""
        allowance = min(noise_doubt(self.design), 0.3)
        tests = [
            (solve(misfit_form(*train, allowance)), test)
            for train, test in folds_or_all(self.design)
        ]
        lead = max(sum(test.gram[0, 0] for _, test in tests), 1e-300)
        lead *= self.lead[0] / max(self.design.gram[0, 0], 1e-300)
        left, noise = (sum(c @ test[k] @ c for c, test in tests) / lead for k in (0, 1))
        return float(max(left, 1e-16)), float(max(noise, 0))

    @property
    def explains(self) -> bool:
        """Whether the law accounts for most of the signal, and for more than chance would."""
        power, (left, expected) = self.lead[0], self.held_out
        signal = 1 - self.lead[1] / power
        excess, doubt = (
            self.share - self.noise_share,
            2 * noise_doubt(self.design) * self.noise_share,
        )
        if self.aliasing or signal <= max(2 * doubt, 5 * noise_doubt(self.design) * (1 - signal)):
            return False
        size = sum(any(term.function for term in column) for column in self.columns)
        size = max(size, min(len(self.columns), 2))
        spare = self.design.reading.independent - len(self.columns) + 1
        evidence = -spare * np.log(max(self.share, MODEL_FLOOR)) / size
        most = MOST_UNEXPLAINED * signal
        if self.limit != "noise":
            return max(excess, left - expected) < most and evidence > 2 * _EVIDENCE
        return (
            excess < most + doubt / 2
            and max(excess, 0) + doubt < 2.5 * most
            and left - expected < (1.5 if spare < _FEW_ROWS else 2.5) * most + 2 * expected
            and evidence > _EVIDENCE
        )


def noise_doubt(design: Design, fluctuation: float | None = None) -> float:
    """The relative standard deviation of a true law's squared residual, as predicted."""
    level = max(p.noise.uncertainty for p in design.reading.observation.profiles.values())
    return float(np.hypot(design.fluctuation if fluctuation is None else fluctuation, level))


def within_noise(design: Design, ratio: float, fluctuation: float | None = None) -> bool:
    """Whether noise can leave a squared residual of `ratio` times the expected one."""
    # A variance is skewed, and its cube root nearly normal.
    return ratio <= (1 + _NOISE_SLACK) * (1 + 3.5 * noise_doubt(design, fluctuation) / 3) ** 3


def regraded_residual(
    columns: Sequence[Column], design: Design, c: np.ndarray, regrading: Sequence[int] = ()
) -> Tensor:
    """How the residual moves with the polynomials' degree: a measure of the rows' own error."""
    reading = design.reading
    regrading = regrading or [-2] * len(reading.scale)
    other = IntegralReading(reading.observation, reading.scale, reading.strides, regrading)
    regraded = Design.of(other, columns, condition=False)
    return regraded.residual(design.basis @ c) - design.residual(c)


def rough_fit(reading: IntegralReading, columns: Sequence[Column]) -> Fit:
    """Least squares, with error bars that assume nothing about the residual."""
    return _rough(columns, Design.of(reading, columns))


def _rough(columns: Sequence[Column], design: Design) -> Fit:
    gram, noise = design.gram, design.noise_gram
    c = least_squares(gram, noise)
    residual, response = design.residual(c), sensitivity(gram, noise)
    squared = float(residual @ residual)
    scatter = block_scatter(design, residual) + independent_scatter(design, squared)
    # An error in the columns rather than the lead shrinks all coefficients by the misfit's share.
    dilution = c[1:] * max(squared - c @ noise @ c, 0) / max(gram[0, 0], 1e-300) / 2
    covariance = response @ scatter @ response + np.outer(dilution, dilution)
    estimate = Estimate(c, covariance, noise_ratio(design, c), design.fluctuation)
    return Fit(columns, design, estimate, "model")


def fit_at(
    reading: IntegralReading, columns: Sequence[Column], start: np.ndarray | None = None
) -> Fit:
    """The best estimate, at one scale, that the residual's nature allows."""
    design = Design.of(reading, columns)
    c = least_squares(design.gram, design.noise_gram)
    plain = Fit(columns, design, Estimate(c, np.zeros(0), noise_ratio(design, c), 0), "model")
    lead, noise, ratio = plain.lead[0], plain.noise_share, plain.estimate.noise_ratio
    offsets = any(p.noise.trend for p in reading.observation.profiles.values())
    if offsets and not design.propagation.linear:
        # Rows are blind to an offset only outside the links.
        return _rough(columns, design)
    if noise > MODEL_FLOOR and within_noise(design, ratio):
        near = c if start is None else np.linalg.solve(design.basis, start)
        # Under a large offset, rounding spoils a start that is given at the user's zero.
        usable = start is None or noise_ratio(design, near) < _SPOILT * ratio
        estimate = _efficient(design, near if usable else c)
        if within_noise(design, estimate.noise_ratio, estimate.fluctuation):
            estimate = estimate._replace(covariance=estimate.covariance * design.unevenness)
            return Fit(columns, design, estimate, "noise")
    rough = _rough(columns, design)
    share, allowed = rough.share, MODEL_FLOOR + 2 * min(noise, 10 * MODEL_FLOOR)
    if allowed < share < MOST_DISCRETISATION:
        doubt = float(regraded_residual(columns, design, c).square().sum()) / lead
        # Errors of the rows that rival the noise defeat whitening, but not the law.
        allowed += doubt + 1.5 * noise * (doubt > 0.1 * noise)
    if share > allowed:
        return rough
    # An error this systematic may lie wholly along any one column.
    bound = inverse(design.gram[1:, 1:]) * lead * (share + _ROUNDING)
    return Fit(columns, design, rough.estimate._replace(covariance=bound), "discretisation")


def _efficient(design: Design, start: np.ndarray) -> Estimate:
    if not can_polish(design.reading, design.propagation.linear):
        return total_least_squares(design)
    try:
        estimate = polish(design, start)
    except np.linalg.LinAlgError:
        return total_least_squares(design)
    # Whitening can also lower its χ² by inflating the noise of a term that the data barely shows.
    before, after = (c @ design.noise_gram @ c for c in (start, estimate.coefficients))
    # The noise of a link of a derivative is known too roughly for whitening to overrule the data.
    slopes = any(j.along for tap in design.propagation.taps for j in arguments(tap.gain))
    failed = not within_noise(design, estimate.noise_ratio, estimate.fluctuation)
    close = len(design.reading.shape) == 1 and within_noise(
        design, estimate.noise_ratio / 2, estimate.fluctuation
    )
    if after > _RUNAWAY * before or (slopes and failed and close):
        return total_least_squares(design)
    return estimate
