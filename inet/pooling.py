"""One estimate from the fits of a net to separate blocks of data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from .conditions import Condition
from .fit import Fit
from .functions import Monomial, Unknown
from .regression import inverse
from .sharing import Estimates, moved
from .solution import Solution

_CHANCE = 1e-4
_SLACK = 2.5
"""Error bars of single blocks may be this much too small, in variance, before blocks disagree."""
_FEW = 0.1
"""A condition may fail by chance on this share of the blocks."""
_EXACT, _ALIKE = 1e-9, 0.02
"""Derivatives at an edge are one-sided, so values that are this alike agree without any noise."""


class Tally(NamedTuple):
    """What one block says. Unless noise limits it, its errors recur in other blocks."""

    values: dict[Unknown, complex]
    covariance: np.ndarray
    by_noise: bool

    @staticmethod
    def of(solution: Solution) -> "Tally":
        by_noise = all(fit.limit == "noise" for fit in solution.fits)
        return Tally(solution.estimates.values, solution.estimates.covariance, by_noise)


def pooled(solution: Solution, tallies: Sequence[Tally], overlap: float) -> tuple[Solution, bool]:
    """The solution with the blocks' mean, weighted by their information; and whether they agree.

    Each sample was read `overlap` times, on average.
    """
    old = solution.estimates
    tallies = [tally for tally in tallies if list(tally.values) == list(old.values)]
    if not (old.values and tallies):
        return solution, True
    # Values are counted in those of `solution`, so units and complex roots drop out.
    first = np.array(list(old.values.values()))
    ratios = np.array([(np.array(list(t.values.values())) / first).real for t in tallies])
    weights = np.array(
        [inverse(t.covariance * np.outer(r, r)) for t, r in zip(tallies, ratios, strict=True)]
    )
    covariance = inverse(weights.sum(axis=0))
    mean = 1 + covariance @ np.einsum("bij,bj->i", weights, ratios - 1)
    misfit = float(np.einsum("bi,bij,bj->", ratios - mean, weights, ratios - mean))
    spare = max((len(tallies) - 1) * (len(first) - len(old.gauge)), 1)
    agree = _agree(misfit, spare)
    independent = all(tally.by_noise for tally in tallies)
    covariance *= max(misfit / spare, 1) * (overlap if independent else len(tallies))
    if not agree:
        # No block is nearer the truth for being more precise, and their spread is the error.
        mean = ratios.mean(axis=0)
        covariance = (ratios - mean).T @ (ratios - mean) / len(ratios)
    values = dict(zip(old.values, (first * mean).tolist(), strict=True))
    new = replace(old, values=values, covariance=covariance / np.outer(mean, mean))
    fits = [_shifted(*each, old, new) for each in zip(solution.fits, solution.keys, strict=True)]
    return replace(solution, fits=fits, estimates=new), agree


def pooled_conditions(conditions: Sequence[Condition]) -> Condition:
    """One condition, from the blocks that hold a part of its place."""
    holds, unknowns = bool(np.mean([not each.holds for each in conditions]) <= _FEW), {}
    for key in conditions[0].unknowns:
        values, errors = np.array([each.unknowns[key] for each in conditions]).T
        precisions = 1 / (errors**2 + (_EXACT * abs(values).max()) ** 2 + 1e-300)
        mean = precisions @ values / precisions.sum()
        misfit, spare = precisions @ (values - mean) ** 2, max(len(values) - 1, 1)
        agree = _agree(misfit, spare)
        holds &= agree or bool(np.ptp(values) < _ALIKE * abs(mean))
        error = np.sqrt(max(misfit / spare, 1) / precisions.sum())
        unknowns[key] = (mean, error) if agree else (values.mean(), values.std())
    misfit = float(np.sqrt(np.mean([each.misfit**2 for each in conditions])))
    return conditions[0]._replace(holds=holds, misfit=misfit, unknowns=unknowns)


def _agree(misfit: float, spare: int) -> bool:
    return bool(chdtrc(spare, misfit / _SLACK) > _CHANCE)


def _shifted(fit: Fit, keys: Sequence[Monomial], old: Estimates, new: Estimates) -> Fit:
    change = np.array([new.of(key) - old.of(key) for key in keys])
    return moved(fit, keys, fit.coefficients[1:] + change, new)
