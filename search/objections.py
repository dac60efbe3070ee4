"""What speaks against a law that the user gave, though its residual may be small."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..dec import InputError
from ..inet.conditions import Condition
from ..inet.fit import Fit, fit_at
from ..inet.functions import Factor
from ..inet.terms import order_in_time, time_order
from ..inet.unfolding import balances_of, leading_field
from .laws import Law
from .verdicts import Verdict

_SIGMAS = 4.5
_LEAST_CHANGE = 0.01
"""Solvers' and instruments' own errors can move a number by less than this."""


def objections(law: Law, conditions: Sequence[Condition]) -> Iterator[tuple[Verdict, str]]:
    """Notes, each with the best verdict that it leaves."""
    solution = law.solution
    if not all(fit.explains for fit in solution.fits):
        fields = map(leading_field, balances_of(solution.unfolding))
        failing = [
            name for name, fit in zip(fields, solution.fits, strict=True) if not fit.explains
        ]
        if law.data.network:
            yield (
                "none",
                f"the law fails at {', '.join(failing)}; --driven frees a node with a source",
            )
        return
    if not solution.estimates.agree:
        yield "approximate", "the law's terms ask for different values of unknowns that they share"
    for unknown, value in solution.estimates.values.items():
        if (value**2).real < -2 * solution.estimates.error_of((Factor(unknown, power=2),)):
            yield "none", f"the law would hold only if {unknown}**2 were negative"
    if unclear := [each.name for each in law.unknowns if abs(each.value) < 2 * each.stderr]:
        yield "law", f"the data cannot tell {', '.join(unclear)} from zero"
    for change in filter(None, map(_wrong_number, solution.fits)):
        yield "approximate", f"the terms with given numbers fit better if changed by {change:+.1%}"
    for each in conditions:
        if each.holds:
            yield "law", f"the condition {each.text} holds within the noise"
        else:
            yield (
                "approximate",
                f"the condition {each.text} is off by {each.misfit:.0%} of its spread",
            )


def _wrong_number(fit: Fit) -> float | None:
    """A free factor on the given terms shows an error that noise hides in the residual's size."""
    order = order_in_time(fit.columns[0])
    given = {term: weight for term, weight in fit.columns[0].items() if time_order(term) < order}
    if given and fit.limit == "noise":
        with suppress(InputError):
            free = fit_at(fit.design.reading, [*fit.columns, given])
            if (
                abs(change := float(free.coefficients[-1]))
                > _SIGMAS * free.errors[-1] + _LEAST_CHANGE
            ):
                return change
    return None
