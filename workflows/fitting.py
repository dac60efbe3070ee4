"""Fitting a law that the user gave, with links of any form."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ..dec import InputError, Measurement
from ..inet.conditions import Condition, conditions_of
from ..inet.functions import Polynomial, arguments, spell
from ..inet.links import Learnt, link_form
from ..inet.problem import Problem
from ..inet.propagation import taps_of
from ..inet.scale import Choices
from ..inet.solution import Solution, calls_in
from ..inet.system import fit_net
from ..inet.terms import Column, Term, order_in_time
from ..inet.unfolding import GraphUnfolding, Unfolding, balances_of
from ..meshes.units import combine
from ..search.advice import advice_on_fit
from ..search.explain import highest_orders
from ..search.laws import Law, Quantity
from ..search.meaning import Units, law_of, units_of
from ..search.objections import objections
from ..search.verdicts import Verdict, verdict_on, weakest
from .curves import curves_of
from .nets import GivenLaw, in_declared_units, is_stock, net_on
from .result import Result
from .running import Progress


class Fitted(NamedTuple):
    """`law.data` has only the fields that the law uses."""

    verdict: Verdict
    law: Law
    notes: tuple[str, ...]

    def result(self) -> Result:
        law = self.law
        return Result(self.verdict, (law,), self.notes, law.data, law.solution.fits)


def fit_given(
    data: Measurement,
    law: GivenLaw,
    links: Mapping[str, Any],
    start: Mapping[str, float],
    choices: Choices,
    progress: Progress,
    whole: bool = True,
) -> Fitted:
    """The arguments are as for `tonti.fit`. Conditions are checked only on `whole` data."""
    net, notes = net_on(data, law, links)
    unfolding = GraphUnfolding(net, data.network) if data.network else Unfolding(net, data.space)
    balances = balances_of(unfolding)
    data = in_declared_units(_used(data, balances), net)
    forms = _forms(links, balances, [field.name for field in data.fields])
    progress("measuring noise and scale")
    problem = _problem(data, balances, choices)
    solution = fit_net(problem, unfolding, forms, start, progress)
    if odd := set(start) - {unknown.name for unknown in solution.estimates.values}:
        raise InputError(f"--start names {min(odd)}, which is no unknown of the law")
    conditions = conditions_of(solution, problem.whole) if whole else []
    found = law_with_links(solution, data, conditions, not is_stock(law))
    verdicts: list[Verdict] = [verdict_on(fit) for fit in solution.fits]
    notes = [*problem.data.notes, *notes, *(n for f in solution.fits for n in advice_on_fit(f))]
    for verdict, note in objections(found, conditions):
        verdicts.append(verdict)
        notes.append(note)
    return Fitted(weakest(verdicts), found, tuple(dict.fromkeys(notes)))


def law_with_links(
    solution: Solution, data: Measurement, conditions: Sequence[Condition], typed: bool
) -> Law:
    """The law with its curves, and with the unknowns of its conditions."""
    law = replace(law_of(solution, data, combine), typed=typed)
    if not (conditions or solution.forms):
        return law
    units = units_of(solution, data, combine)
    unknowns = *law.unknowns, *_unknowns_in(conditions, units)
    return replace(law, unknowns=unknowns, curves=curves_of(solution, units))


def plainest(data: Measurement, choices: Choices, progress: Progress) -> list[Result]:
    """The wave and heat equations, the closer first."""
    results = []
    for law in (
        ("wave", "heat") if data.space and len(data.fields) == 1 and not data.network else ()
    ):
        with suppress(InputError):
            results.append(fit_given(data, law, {}, {}, choices, progress).result())
    return sorted(results, key=lambda result: result.fits[0].share - result.fits[0].noise_share)


def _unknowns_in(conditions: Sequence[Condition], units: Units) -> list[Quantity]:
    found = (pair for condition in conditions for pair in condition.unknowns.items())
    return [Quantity(spell(key), float(v), float(e), units.of(Term(key))) for key, (v, e) in found]


def _used(data: Measurement, balances: Sequence[Column]) -> Measurement:
    terms = [term for column in balances for term in column]
    names = {jet.name for term in terms for jet in arguments(term.function) if not jet.coordinate}
    if not names:
        raise InputError("the law holds identically, or says nothing about these fields")
    # One field's derivatives in space alone are related by its spectrum, whatever its law.
    if len(names) == 1 and not order_in_time(terms) and data.shape[0] > 1:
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
    if open_ := set(inputs) - set(links):
        raise InputError(f"the link {min(open_)}() needs a form, as in --link {min(open_)}=spline")
    return {name: link_form(name, links[name], inputs[name], fields) for name in sorted(inputs)}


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
