"""A net's balances as equations of evolution: which field each one advances, and by what."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from ..dec import InputError
from .algebra import linear_combination
from .functions import Factor, Polynomial, arguments, partial_of_sum, product
from .terms import Column, Jet, differentiate, differentiated, linear_term, order_in_time

Fluxes = Mapping[str, Polynomial]
"""A balance as a sum of derivatives in space, each of a function of jets."""


def evolution_of(balances: Sequence[Column]) -> tuple[dict[str, Fluxes], dict[str, int]]:
    """The balance that advances each field, and every field's highest time derivative.

    Each balance is linear in those derivatives. Constraints, such as div B = 0, are left out.
    """
    timed = [c for c in _without_definitions(balances) if order_in_time(c)]
    equations = [_quasilinear(_carried_out(column)) for column in timed]
    orders: dict[str, int] = defaultdict(int)
    for jet in (jet for equation in equations for jet in jets_of(equation)):
        orders[jet.name] = max(orders[jet.name], jet.along.count("t"))
    names = [name for name, order in orders.items() if order]
    if not names:
        raise InputError("the law has no time derivative, so there is nothing to run forward")
    highest = [Jet(name, "t" * orders[name]) for name in names]
    holds = np.array(
        [[jet in list(jets_of({"": e.get("", {})})) for jet in highest] for e in equations]
    )
    # Each equation's own leading field has the first claim on it.
    first = holds & (holds.cumsum(axis=1) == 1)
    holds = first if first.any(axis=0).sum() == len(equations) else holds
    matched = maximum_bipartite_matching(sparse.csr_array(holds), "column")
    if (matched < 0).all():
        raise InputError("the law cannot be solved for a time derivative")
    return {names[j]: e for j, e in zip(matched, equations, strict=True) if j >= 0}, dict(orders)


def jets_of(equation: Fluxes) -> Iterator[Jet]:
    functions = (function for flux in equation.values() for function in flux)
    return (jet for function in functions for jet in arguments(function) if not jet.coordinate)


def _without_definitions(balances: Sequence[Column]) -> list[Column]:
    """A field that one balance defines, such as Darcy's flux, is replaced in the others."""
    columns = list(balances)
    for index in range(len(columns)):
        definition, terms = columns[index], [term for column in columns for term in column]
        names = [jet.name for term in definition for jet in arguments(term.function)]
        for name in names:
            uses = [term for term in terms if name in (j.name for j in arguments(term.function))]
            bare = linear_term(name)
            linear = all(t.function == bare.function and "t" not in t.along for t in uses)
            if (
                linear
                and bare in definition
                and names.count(name) == 1
                and not order_in_time(definition)
            ):
                columns = [_eliminated(column, definition, name) for column in columns]
                break
    return [column for column in columns if column]


def _eliminated(column: Column, definition: Column, name: str) -> Column:
    bare = linear_term(name)
    multiples = [
        (
            differentiated(definition, term.along) if term.along else definition,
            -w / definition[bare],
        )
        for term, w in column.items()
        if term.function == bare.function
    ]
    return linear_combination([(column, 1), *multiples])


def _carried_out(column: Column) -> Fluxes:
    """Time derivatives go inside by the chain rule; those in space stay outside, as fluxes."""
    parts = defaultdict(list)
    for term, weight in column.items():
        inner = reduce(differentiate, "t" * term.along.count("t"), {term.function: 1.0})
        parts[term.along.replace("t", "")].append((inner, weight))
    return {word: linear_combination(own) for word, own in parts.items()}


def _quasilinear(equation: Fluxes) -> Fluxes:
    """An energy form, which is not linear in its velocity, becomes its force form."""
    order = max(jet.along.count("t") for jet in jets_of(equation))
    highest = {jet for jet in jets_of(equation) if jet.along.count("t") == order}
    slopes = (partial_of_sum(flux.items(), jet) for flux in equation.values() for jet in highest)
    if not any(highest & set(jets_of({"": slope})) for slope in slopes):
        return equation
    rates = {word: differentiate(flux, "t") for word, flux in equation.items()}
    for jet in highest:
        if list(rates) == [""] and all(jet in (f.argument for f in m) for m in rates[""]):
            return {"": {product(*m, Factor(jet, power=-1)): w for m, w in rates[""].items()}}
    return rates
