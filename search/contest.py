"""One hypothesis fitted by every method, each rival at the settings that suit it best."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from ..dec import InputError, Measurement
from ..inet.design import as_matrix
from ..inet.fit import Fit, fit_at, rough_fit
from ..inet.problem import Problem
from ..inet.refit import fit_law, with_scheme
from ..inet.rival_rows import Kind, Rule
from ..inet.rival_settings import nearby_rules, paper_rule, rules
from ..inet.rivals import RivalFit, RivalReading
from ..inet.scale import Choices
from ..inet.terms import Column, order_in_time, orders_of, primed, time_order, written_out
from ..inet.unfolding import leading_field
from .explain import highest_orders
from .lasso import lasso_law

DIFFERENCES, SPACED, POLYNOMIAL, PAPER, BOX, INTEGRAL = METHODS = (
    "finite differences",
    "spaced differences",
    "polynomial derivatives",
    "paper's recipe",
    "paper's box, retuned",
    "integral form",
)
BASELINES = {
    "baseline: LASSO, differences": (DIFFERENCES, SPACED),
    "baseline: LASSO, polynomials": (POLYNOMIAL,),
}

Equations = Mapping[str, Mapping[str, float]]
"""For each leading term, the coefficient of each term on the right-hand side."""
Hypothesis = Sequence[Sequence[Column]]
"""The columns of each equation."""

_FACTORS = (0.35, 0.5, 0.7, 1, 1.4, 2, 2.8, 4)
_SIGNIFICANT = 5
"""The relative error of a coefficient means something only this many error bars from zero."""
_LASSO_SETTINGS, _DESCENTS = 3, 4
_TUNED: dict[Kind, str] = {"differences": SPACED, "polynomial": POLYNOMIAL, "box": BOX}


class Attempt(NamedTuple):
    """A method at one setting. `sizes` are the samples that a row spans on each axis.

    `error` is the largest relative error of a coefficient, and `unexplained` the largest share
    of a leading term that is left on held-out rows.
    """

    method: str
    rule: Rule | None
    sizes: tuple[int, ...]
    equations: Equations
    error: float
    unexplained: float

    @property
    def size(self) -> float:
        return prod(self.sizes) ** (1 / len(self.sizes))

    @property
    def doubt(self) -> float:
        """A fit that leaves a share s fixes coefficients only to about s; closer is luck."""
        return self.error + self.unexplained


def spelled(columns: Sequence[Column], values: np.ndarray, space: str) -> Equations:
    """One equation, solved for its highest time derivative."""
    shown, mixing = as_matrix(written_out(columns, space))
    lead = max(np.flatnonzero(mixing[:, 0]), key=lambda i: time_order(shown[i]))
    weights = -(mixing @ values) / (mixing[lead] @ values)
    terms = {str(term): float(w) for term, w in zip(shown, weights, strict=True)}
    return {(name := str(shown[lead])): {t: w for t, w in terms.items() if t != name}}


def joined(parts: Sequence[Equations]) -> Equations:
    """Equations that share a leading term are told apart by primes."""
    whole: dict[str, Mapping[str, float]] = {}
    for lead, terms in (item for part in parts for item in part.items()):
        whole[primed(lead, whole)] = terms
    return whole


def of_fits(fits: Sequence[Fit]) -> Equations:
    spaces = (fit.design.reading.observation.space for fit in fits)
    return joined(
        [spelled(f.columns, f.coefficients, s) for f, s in zip(fits, spaces, strict=True)]
    )


def of_columns(balances: Sequence[Column], space: str) -> Equations:
    return joined([spelled([c], np.ones(1), space) for c in balances])


def significant(fits: Sequence[Fit]) -> tuple[Equations, float]:
    """The fitted terms that stand clear of zero, and their largest relative standard error."""
    found, shares = of_fits(fits), {}
    for lead, fit in zip(found, fits, strict=True):
        shown, mixing = as_matrix(written_out(fit.columns, fit.design.reading.observation.space))
        errors = np.sqrt(np.diag(mixing @ fit.covariance @ mixing.T).clip(0))
        for term, value, error in zip(
            map(str, shown), mixing @ fit.coefficients, errors, strict=True
        ):
            if value and term in found[lead]:
                shares[lead, term] = float(error / abs(value))
    if not shares:
        raise InputError("the law has no coefficient to compare")
    most = max(1 / _SIGNIFICANT, min(shares.values()))
    kept = {
        lead: {term: c for term, c in terms.items() if shares.get((lead, term), np.inf) <= most}
        for lead, terms in found.items()
    }
    return kept, max(share for share in shares.values() if share <= most)


def largest_error(found: Equations, reference: Equations) -> float:
    """Over the reference's terms; one that is missing is 100% off."""
    return max(
        abs(found.get(lead, {}).get(term, 0.0) / value - 1)
        for lead, terms in reference.items()
        for term, value in terms.items()
    )


def problem_for(data: Measurement, hypothesis: Hypothesis) -> Problem:
    needed = orders_of([column for columns in hypothesis for column in columns], data)
    return Problem(data, Choices(), list(map(max, needed, highest_orders(data))))


def with_noise(data: Measurement, level: float, seed: int) -> Measurement:
    """White Gaussian noise added, as a multiple of each field's standard deviation."""
    draw, fields = np.random.default_rng(seed), []
    for each in data.fields:
        values = np.array(each.values, float, order="C")
        if level:
            values += level * values.std() * draw.standard_normal(values.shape)
        fields.append(replace(each, values=values))
    return replace(data, fields=tuple(fields))


def integral_fits(problem: Problem, hypothesis: Hypothesis) -> list[Fit]:
    return [fit_law(problem.focused(leading_field(each[0])), each) for each in hypothesis]


def _method_of(rule: Rule) -> str:
    local = rule.kind == "differences" and max(rule.sizes) == 1
    return DIFFERENCES if local else _TUNED[rule.kind]


@dataclass(frozen=True, eq=False)
class Contest:
    """The rivals are tuned towards the `reference`. The integral form, `fits`, never is.

    A setting is not tried if its floor, from a contest at less noise, exceeds the best doubt.
    """

    problem: Problem
    fits: Sequence[Fit]
    reference: Equations
    floors: Mapping[Rule, float] = field(default_factory=dict)

    @property
    def hypothesis(self) -> Hypothesis:
        return [fit.columns for fit in self.fits]

    @cached_property
    def attempts(self) -> list[Attempt]:
        """Every rival on a ladder of settings, then downhill from its best, axis by axis."""
        whole, found = self.problem.whole, {}
        orders = orders_of([c for columns in self.hypothesis for c in columns], whole.data)
        with suppress(InputError):
            found[None] = self._attempt(PAPER, paper_rule(whole.data))
        for kind in _TUNED:
            untried = sorted(rules(kind, whole, orders), key=lambda rule: self.floors.get(rule, 0))
            least: dict[str, float] = {}
            for _ in range(_DESCENTS):
                for rule in (rule for rule in untried if rule not in found):
                    if self.floors.get(rule, 0) < least.get(method := _method_of(rule), np.inf):
                        with suppress(InputError):
                            found[rule] = self._attempt(method, rule)
                            least[method] = min(least.get(method, np.inf), found[rule].doubt)
                own = [rule for rule in found if rule and rule.kind == kind]
                best = min(own, key=lambda rule: found[rule].doubt, default=None)
                untried = nearby_rules(best, orders, whole.data) if best else []
        return list(found.values())

    def noisier(self, problem: Problem) -> "Contest":
        """The same contest with more noise, which only adds to what a setting leaves."""
        tuned = (a for a in self.attempts if a.method != PAPER)
        floors = {a.rule: a.unexplained for a in tuned if a.rule}
        fits = integral_fits(problem, self.hypothesis)
        return Contest(problem, fits, self.reference, {**self.floors, **floors})

    @cached_property
    def best(self) -> dict[str, Attempt]:
        ranked = sorted(self.attempts, key=lambda attempt: attempt.doubt, reverse=True)
        best = {attempt.method: attempt for attempt in ranked}
        best[INTEGRAL] = self._integral(self.fits)
        return {method: best[method] for method in METHODS if method in best}

    def integral_by_size(self) -> Iterator[Attempt]:
        """The integral form at other widths than it would choose."""
        problems = self._problems
        for factor in {problems[0].scale(f): f for f in _FACTORS}.values():
            with suppress(InputError):
                readings = (each.reading(each.scale(factor), each.whole) for each in problems)
                yield self._integral(list(map(fit_at, readings, self.hypothesis)))

    def unexplained(self, method: str, hypothesis: Hypothesis) -> float:
        """What another hypothesis leaves, at the settings that suit this one; NaN if it cannot
        be read there."""
        try:
            if rule := self.best[method].rule:
                return max(self._fit(rule, columns)[1].unexplained for columns in hypothesis)
            readings = (fit.design.reading for fit in self.fits)
            return max(fit.held_out[0] for fit in map(rough_fit, readings, hypothesis))
        except InputError:
            return np.nan

    def baselines(self) -> Iterator[Attempt]:
        """LASSO, told each leading term, at the best of its derivatives' best settings."""
        for name, methods in BASELINES.items():
            own = sorted((a for a in self.attempts if a.method in methods), key=lambda a: a.doubt)
            found = []
            for attempt in own[:_LASSO_SETTINGS]:
                with suppress(InputError):
                    found.append(self._baseline(name, attempt))
            if found:
                yield min(found, key=lambda a: (self.strays(a.equations), a.doubt))

    def strays(self, equations: Equations) -> int:
        """How many terms are missing from the equations, or in them but not in the hypothesis."""
        found, needed, allowed = (
            {(lead, term) for lead, terms in each.items() for term in terms}
            for each in (equations, self.reference, of_fits(self.fits))
        )
        return len(needed - found) + len(found - needed - allowed)

    @cached_property
    def _problems(self) -> list[Problem]:
        """For each equation, at the scale of its own field and with a solver's own scheme."""
        focus = self.problem.focused
        return [with_scheme(focus(leading_field(each[0])), each) for each in self.hypothesis]

    def _fit(self, rule: Rule, columns: Sequence[Column]) -> tuple[RivalReading, RivalFit]:
        reading = RivalReading(self.problem.whole, rule, columns)
        return reading, RivalFit.of(*reading.grams)

    def _attempt(self, method: str, rule: Rule) -> Attempt:
        readings, fits = zip(*(self._fit(rule, each) for each in self.hypothesis), strict=True)
        return self._scored(method, rule, readings[0].sizes, self.hypothesis, fits)

    def _baseline(self, name: str, like: Attempt) -> Attempt:
        assert like.rule
        leads = [(leading_field(c[0]), order_in_time(c[0])) for c in self.hypothesis]
        if any(order not in (1, 2) for _, order in leads):
            raise InputError("the baseline explains first and second derivatives in time")
        laws = [lasso_law(self.problem, own, like.rule, order) for own, order in leads]
        return self._scored(name, like.rule, like.sizes, *zip(*laws, strict=True))

    def _scored(
        self,
        method: str,
        rule: Rule,
        sizes: tuple[int, ...],
        hypothesis: Hypothesis,
        fits: Sequence[RivalFit],
    ) -> Attempt:
        space, pairs = self.problem.data.space, zip(hypothesis, fits, strict=True)
        found = joined([spelled(columns, fit.coefficients, space) for columns, fit in pairs])
        left = max(fit.unexplained for fit in fits)
        return Attempt(method, rule, sizes, found, largest_error(found, self.reference), left)

    def _integral(self, fits: Sequence[Fit]) -> Attempt:
        found, left = of_fits(fits), max(fit.held_out[0] for fit in fits)
        sizes = tuple(shape.window for shape in fits[0].design.reading.scale)
        return Attempt(INTEGRAL, None, sizes, found, largest_error(found, self.reference), left)
