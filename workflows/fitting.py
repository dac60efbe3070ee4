"""Fitting a law that the user gave, with links of any form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..dec import InputError, Measurement
from ..inet.functions import Polynomial, arguments
from ..inet.links import Learnt, link_form
from ..inet.problem import Problem
from ..inet.propagation import taps_of
from ..inet.scale import Choices
from ..inet.system import Solution, balances_of, calls_in, fit_net
from ..inet.terms import Column, time_order
from ..inet.unfolding import GraphUnfolding, Unfolding
from ..meshes.units import combine
from ..search.advice import advice_on_fit
from ..search.explain import highest_orders
from ..search.laws import Law
from ..search.meaning import law_of
from ..search.verdicts import Verdict, verdict_on, weakest
from .nets import GivenLaw, is_stock, net_on


class Fitted(NamedTuple):
    """`law.data` has only the fields that the law uses."""

    verdict: Verdict
    law: Law
    notes: tuple[str, ...]
    problem: Problem


def fit_given(
    data: Measurement,
    law: GivenLaw,
    links: Mapping[str, Any],
    start: Mapping[str, float],
    choices: Choices,
    progress: Callable[[str], None],
) -> Fitted:
    """The arguments are as for `tonti.fit`."""
    net, notes = net_on(data, law, links)
    unfolding = GraphUnfolding(net, data.network) if data.network else Unfolding(net, data.space)
    balances = balances_of(unfolding)
    data = _used(data, balances)
    forms = _forms(links, balances, [field.name for field in data.fields])
    progress("measuring noise and scale")
    problem = _problem(data, balances, choices)
    solution = fit_net(problem, unfolding, forms, start, progress)
    found = replace(law_of(solution, data, combine), typed=not is_stock(law))
    notes = [*problem.data.notes, *notes, *_advice(solution, found)]
    verdict = weakest(map(verdict_on, solution.fits))
    return Fitted(verdict, found, tuple(dict.fromkeys(notes)), problem)


def _used(data: Measurement, balances: Sequence[Column]) -> Measurement:
    terms = [term for column in balances for term in column]
    names = {jet.name for term in terms for jet in arguments(term.function) if not jet.coordinate}
    if not names:
        raise InputError("the law holds identically, or says nothing about these fields")
    # One field's derivatives in space alone are related by its spectrum, whatever its law.
    if len(names) == 1 and not any(map(time_order, terms)) and data.shape[0] > 1:
        raise InputError("a law of one field needs a time derivative")
    return data.only(names)


def _forms(
    links: Mapping[str, Any], balances: Sequence[Column], fields: Sequence[str]
) -> dict[str, Polynomial | Learnt]:
    counts = {(call.name, len(call.inputs)) for call in calls_in(balances)}
    if len(inputs := dict(counts)) < len(counts):
        raise InputError("a link takes the same number of inputs wherever it is used")
    if unused := set(links) - set(inputs):
        raise InputError(f"the law has no link {min(unused)}()")
    return {n: link_form(n, links.get(n, "spline"), inputs[n], fields) for n in sorted(inputs)}


def _problem(data: Measurement, balances: Sequence[Column], choices: Choices) -> Problem:
    taps = [tap for column in balances for term in column for tap in taps_of(term)]
    needed = [max(sum(map(tap.along.count, axis.name)) for tap in taps) for axis in data.axes]
    problem = Problem(data, choices, list(map(max, needed, highest_orders(data))))
    for axis, order, possible in zip(data.axes, needed, problem.orders, strict=True):
        if order > possible:
            raise InputError(
                f"axis {axis.name} has too few samples in a row for a derivative of order {order}"
            )
    return problem


def _advice(solution: Solution, law: Law) -> list[str]:
    notes = [note for fit in solution.fits for note in advice_on_fit(fit)]
    if not all(fit.explains for fit in solution.fits):
        return notes
    if not solution.estimates.agree:
        notes.append("the law's terms ask for different values of the unknowns that they share")
    unclear = [each.name for each in law.unknowns if abs(each.value) < 2 * each.stderr]
    return notes + [f"the data cannot tell {', '.join(unclear)} from zero"] * bool(unclear)
