"""Fitting a law that the user gave, with links of any form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..dec import InputError, Measurement
from ..inet.conditions import Condition, conditions_of
from ..inet.functions import Polynomial, arguments, spell
from ..inet.links import Learnt, link_form
from ..inet.net import Net
from ..inet.problem import Problem
from ..inet.propagation import taps_of
from ..inet.scale import Choices
from ..inet.solution import balances_of, calls_in
from ..inet.system import fit_net
from ..inet.terms import Column, Term, time_order
from ..inet.unfolding import GraphUnfolding, Unfolding
from ..meshes.units import combine, to_si
from ..search.advice import advice_on_fit
from ..search.explain import highest_orders
from ..search.laws import Law, Quantity
from ..search.meaning import Units, law_of, units_of
from ..search.objections import objections
from ..search.verdicts import Verdict, verdict_on, weakest
from .curves import curves_of
from .nets import GivenLaw, is_stock, net_on


class Fitted(NamedTuple):
    """`law.data` has only the fields that the law uses."""

    verdict: Verdict
    law: Law
    notes: tuple[str, ...]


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
    data = _with_declared_units(_used(data, balances), net)
    forms = _forms(links, balances, [field.name for field in data.fields])
    progress("measuring noise and scale")
    problem = _problem(data, balances, choices)
    solution = fit_net(problem, unfolding, forms, start, progress)
    if odd := set(start) - {unknown.name for unknown in solution.estimates.values}:
        raise InputError(f"--start names {min(odd)}, which is no unknown of the law")
    units, conditions = units_of(solution, data, combine), conditions_of(solution, problem.whole)
    found = law_of(solution, data, combine)
    found = replace(
        found,
        unknowns=(*found.unknowns, *_unknowns_in(conditions, units)),
        curves=curves_of(solution, units),
        typed=not is_stock(law),
    )
    verdicts: list[Verdict] = [verdict_on(fit) for fit in solution.fits]
    notes = [*problem.data.notes, *notes, *(n for f in solution.fits for n in advice_on_fit(f))]
    for verdict, note in objections(found, conditions):
        verdicts.append(verdict)
        notes.append(note)
    return Fitted(weakest(verdicts), found, tuple(dict.fromkeys(notes)))


def _with_declared_units(data: Measurement, net: Net) -> Measurement:
    """A net's unit serves a field that has none, and must not contradict one that has."""
    declared = {name: v.unit for v in net.with_role("measured") for _, name, _ in v.fields}
    fields = []
    for field in data.fields:
        scale, offset, unit = to_si(declared.get(field.name))
        if unit is not None and field.unit is None:
            field = replace(field, values=scale * field.values + offset, unit=unit)
        elif unit is not None and combine([(unit, 1), (field.unit, -1)]):
            raise InputError(f"the law has {field.name} in {unit}, and the data in {field.unit}")
        fields.append(field)
    return replace(data, fields=tuple(fields))


def _unknowns_in(conditions: Sequence[Condition], units: Units) -> list[Quantity]:
    found = (pair for condition in conditions for pair in condition.unknowns.items())
    return [Quantity(spell(key), float(v), float(e), units.of(Term(key))) for key, (v, e) in found]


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
