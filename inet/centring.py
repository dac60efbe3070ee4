"""Powers of a field taken about its mean. They stay distinct whatever the field's offset."""

from collections.abc import Mapping
from math import comb

from .functions import Factor, Monomial, collect, product
from .terms import Column, Jet, Term


def centred(column: Column, centres: Mapping[str, float]) -> Column:
    """The same column, expanded in centred powers."""
    return collect(
        (Term(function, term.along), weight * factor)
        for term, weight in column.items()
        for function, factor in _binomial(term.function, centres)
        if function or not term.along
    )


def highest_centred(column: Column, centres: Mapping[str, float]) -> Column:
    """The column without the lower powers that centring it would add."""

    def moved(factor: Factor) -> Factor:
        return (
            factor._replace(shift=-centres[factor.argument.name]) if _is_power(factor) else factor
        )

    return {Term(product(*map(moved, term.function)), term.along): w for term, w in column.items()}


def _is_power(factor: Factor) -> bool:
    jet = factor.argument
    plain = isinstance(jet, Jet) and factor == Factor(Jet(jet.name), power=factor.power)
    return plain and factor.polynomial


def _binomial(function: Monomial, centres: Mapping[str, float]) -> list[tuple[Monomial, float]]:
    if not function:
        return [((), 1.0)]
    first, rest = function[0], _binomial(function[1:], centres)
    parts = [(first, 1.0)]
    if _is_power(first):
        n, centre = int(first.power), centres[first.argument.name]
        parts = [
            (first._replace(power=k, shift=-centre), comb(n, k) * centre ** (n - k))
            for k in range(n + 1)
        ]
    return [(product(part, *others), a * b) for part, a in parts for others, b in rest]
