"""Terms, the derivatives of local functions, into which a linear net's paths unfold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product as cartesian
from math import prod
from typing import NamedTuple

from ..dec import InputError
from ..dec.sites import LAPLACIAN
from .exterior import ContinuumReading
from .functions import Factor, Monomial, arguments, collect, is_affine, partial, product
from .net import Basis, Net, Slot, Variable, read


def joined(*directions: str) -> str:
    """Directions of differentiation in canonical order: space, then time, then Laplacians."""
    return "".join(sorted("".join(directions), key=lambda c: (c == LAPLACIAN, c == "t", c)))


class Jet(NamedTuple):
    """A field, or its derivative `along` directions such as "xxt"; or a coordinate."""

    name: str
    along: str = ""
    coordinate: bool = False

    def __str__(self) -> str:
        plain, laplacians = self.along.rstrip(LAPLACIAN), self.along.count(LAPLACIAN)
        inner = f"{self.name}_{plain}" if plain else self.name
        return "lap(" * laplacians + inner + ")" * laplacians


class Term(NamedTuple):
    """A function of jets, differentiated `along` some directions."""

    function: Monomial
    along: str = ""


Column = dict[Term, float]
"""The terms that share one coefficient."""

Polynomial = dict[Monomial, float]


def linear_term(name: str, along: str = "") -> Term:
    """A derivative of a field."""
    return Term((Factor(Jet(name)),), along)


def time_order(term: Term) -> int:
    inner = (factor.argument.along.count("t") for factor in term.function)
    return term.along.count("t") + max(inner, default=0)


def differentiate(polynomial: Polynomial, direction: str) -> Polynomial:
    """The total derivative, by the chain rule."""
    return collect(
        (product(*slope, *inner), weight * factor)
        for function, weight in polynomial.items()
        for jet in arguments(function)
        if not jet.coordinate or jet.name == direction
        for inner in [
            () if jet.coordinate else (Factor(Jet(jet.name, joined(jet.along, direction))),)
        ]
        for slope, factor in partial(function, jet).items()
    )


def unfold_laplacians(along: str, space: str) -> list[str]:
    """The plain derivatives whose sum is this one."""
    choices = cartesian(space, repeat=along.count(LAPLACIAN))
    return [joined(along.rstrip(LAPLACIAN), *choice, *choice) for choice in choices]


@cache
def expand(term: Term, space: str) -> Polynomial:
    """A term with its derivatives carried out."""
    return collect(
        item
        for along in unfold_laplacians(term.along, space)
        for item in reduce(differentiate, along, {term.function: 1.0}).items()
    )


def written_out(column: Column, space: str) -> Polynomial:
    """A column as it is printed: expanded, with Laplacians wherever they shorten it."""
    plain = collect(
        (function, weight * factor)
        for term, weight in column.items()
        for function, factor in expand(term, space).items()
    )
    return min(plain, _fold(plain, space), key=len) if len(space) > 1 else plain


def folded(column: Column, space: str) -> Column:
    """The column with Laplacians in place of second derivatives along the first direction."""
    return collect(
        (Term(term.function, along), weight * sign)
        for term, weight in column.items()
        for along, sign in _with_laplacians(term.along, space)
    )


def _with_laplacians(along: str, space: str) -> list[tuple[str, int]]:
    """Write every u_xx as lap(u) - u_yy; what was isotropic then cancels."""
    if 2 * space[0] not in along:
        return [(along, 1)]
    rest = along.replace(2 * space[0], "", 1)
    return [
        (word, sign * inner)
        for part, sign in [(LAPLACIAN, 1), *((2 * direction, -1) for direction in space[1:])]
        for word, inner in _with_laplacians(joined(rest, part), space)
    ]


def _fold(polynomial: Polynomial, space: str) -> Polynomial:
    def spellings(factor: Factor) -> list[tuple[Factor, int]]:
        jet = factor.argument
        words = _with_laplacians(jet.along, space) if is_affine((factor,)) else [(jet.along, 1)]
        return [(factor._replace(argument=jet._replace(along=word)), sign) for word, sign in words]

    return collect(
        (product(*(factor for factor, _ in choice)), weight * prod(sign for _, sign in choice))
        for function, weight in polynomial.items()
        for choice in cartesian(*map(spellings, function))
    )


def columns(net: Net) -> list[dict[str, Column]]:
    """For each balance, the column of each unknown. The known part comes first, under ""."""
    balances = []
    for balance in read(net, _Unfolding(net)).values():
        by_unknown: dict[str, Column] = {"": {}}
        for (unknown, term), weight in balance.weights.items():
            by_unknown.setdefault(unknown, {})[term] = weight
        balances.append(by_unknown)
    return balances


@dataclass(frozen=True)
class _Sum:
    weights: dict[tuple[str, Term], float]

    def __add__(self, other: "_Sum") -> "_Sum":
        return _Sum(collect([*self.weights.items(), *other.weights.items()]))

    def __mul__(self, number: float) -> "_Sum":
        return _Sum({key: number * weight for key, weight in self.weights.items()})

    def map(self, change: Callable[[str, Term], tuple[str, Term]]) -> "_Sum":
        return _Sum({change(*key): weight for key, weight in self.weights.items()})


class _Unfolding(ContinuumReading):
    def measured(self, variable: Variable) -> _Sum:
        jet = Jet(variable.name, coordinate=variable.name in (*self.net.space, "t"))
        return _Sum({("", Term((Factor(jet),))): 1.0})

    def derivative(self, scalar: _Sum, direction: str) -> _Sum:
        return scalar.map(lambda c, term: (c, Term(term.function, joined(term.along, direction))))

    def apply(
        self, basis: Basis, values: dict[Slot, _Sum], sites: list[Slot], target: Slot
    ) -> _Sum:
        if basis.function == tuple(Factor(slot) for slot in values) and len(values) == 1:
            (value,) = values.values()
            if not (basis.unknown and any(unknown for unknown, _ in value.weights)):
                return value.map(lambda c, term: (c or basis.unknown, term)) * basis.weight
        factors = [f._replace(argument=_as_jet(values[f.argument])) for f in basis.function]
        return _Sum({(basis.unknown, Term(product(*factors))): basis.weight})


def _as_jet(value: _Sum) -> Jet:
    ((unknown, term), weight), *others = value.weights.items()
    if others or unknown or weight != 1 or not is_affine(term.function):
        raise InputError("the net is not linear in its unknowns")
    return term.function[0].argument._replace(along=term.along)
