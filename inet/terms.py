"""Terms, the derivatives of local functions, into which a net's paths unfold."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from itertools import product as cartesian
from math import prod
from typing import NamedTuple

from ..dec import Measurement
from ..dec.sites import LAPLACIAN
from .algebra import integral, linear_combination
from .functions import (
    Call,
    Factor,
    Monomial,
    Polynomial,
    arguments,
    atoms,
    collect,
    constant_part,
    is_affine,
    partial,
    product,
    spell,
)


def joined(*directions: str) -> str:
    """Directions of differentiation in canonical order: space, then time, then Laplacians."""
    return "".join(sorted("".join(directions), key=lambda c: (c == LAPLACIAN, c == "t", c)))


def primed(name: str, taken: Iterable[str]) -> str:
    """The name, with a prime for each time that it is taken."""
    return name + "'" * sum(each.rstrip("'") == name for each in taken)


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

    def __str__(self) -> str:
        heads = ["lap(" if letter == LAPLACIAN else f"d{letter}(" for letter in self.along]
        return "".join(heads) + spell(self.function) + ")" * len(heads)


Column = dict[Term, float]
"""The terms that share one coefficient."""


def linear_term(name: str, along: str = "") -> Term:
    """A derivative of a field."""
    return Term((Factor(Jet(name)),), along)


def time_order(term: Term) -> int:
    inner = (jet.along.count("t") for jet in arguments(term.function))
    return term.along.count("t") + max(inner, default=0)


def order_in_time(terms: Iterable[Term]) -> int:
    """The highest order of a time derivative among some terms, such as a column's."""
    return max(map(time_order, terms), default=0)


def has_inner_derivative(column: Column) -> bool:
    """Whether a derivative stands inside a function, where no weights can take it over."""
    return any(jet.along for term in column for jet in arguments(term.function))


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


@lru_cache(maxsize=4096)
def expand(term: Term, space: str) -> Polynomial:
    """A term with its derivatives carried out."""
    return collect(
        item
        for along in unfold_laplacians(term.along, space)
        for item in reduce(differentiate, along, {term.function: 1.0}).items()
    )


def expanded(column: Column, space: str) -> Polynomial:
    return linear_combination((expand(term, space), weight) for term, weight in column.items())


def orders_of(columns: Sequence[Column], data: Measurement) -> list[int]:
    """The highest derivative on each axis."""
    words = [
        jet.along
        for column in columns
        for function in expanded(column, data.space)
        for jet in arguments(function)
    ]
    return [max((sum(map(w.count, axis.name)) for w in words), default=0) for axis in data.axes]


def written_out(columns: Sequence[Column], space: str) -> list[Column]:
    """Columns as they are printed: expanded, with Laplacians if they shorten the equation.

    A nested function keeps its outermost derivative, since the chain rule would bury it.
    """
    nested = [{t: w for t, w in c.items() if t.along and atoms(t.function, Call)} for c in columns]
    plain = [
        expanded({term: weight for term, weight in column.items() if term not in own}, space)
        for column, own in zip(columns, nested, strict=True)
    ]
    short = [min(each, _fold(each, space), key=len) for each in plain] if len(space) > 1 else plain
    chosen = min(plain, short, key=lambda sums: len(set().union(*sums)))
    return [
        _outermost(own, space) | as_column(each) for own, each in zip(nested, chosen, strict=True)
    ]


def _outermost(column: Column, space: str) -> Column:
    return linear_combination(
        (as_column(expand(Term(term.function, along[:-1]), space), along[-1]), weight)
        for term, weight in column.items()
        for along in unfold_laplacians(term.along, space)
    )


def as_column(polynomial: Polynomial, along: str = "") -> Column:
    """A polynomial's derivative, in which constants vanish."""
    return {Term(f, along): w for f, w in polynomial.items() if not along or arguments(f)}


def differentiated(column: Column, along: str) -> Column:
    """The derivative, left outside every function."""
    return {
        Term(term.function, joined(term.along, along)): weight
        for term, weight in column.items()
        if arguments(term.function)
    }


def by_parts(column: Column) -> Column:
    """Move derivatives out of f(u) * u_x and the like, so that no noisy value is differenced."""
    return linear_combination((_by_parts(term), weight) for term, weight in column.items())


def _by_parts(term: Term) -> Column:
    slopes = [f for f in term.function if any(jet.along for jet in arguments((f,)))]
    rest = tuple(factor for factor in term.function if factor not in slopes)
    jet = slopes[0].argument if slopes else None
    if not isinstance(jet, Jet) or slopes != [Factor(jet)]:
        return {term: 1.0}
    field, varying = Jet(jet.name), constant_part(rest)[1]
    if not varying:
        return {Term(product(*rest, Factor(field)), joined(term.along, jet.along)): 1.0}
    if arguments(varying) != [field]:
        return {term: 1.0}
    outer = joined(term.along, jet.along[0])
    if len(jet.along) == 1:
        return as_column(integral({rest: 1.0}, field), outer)
    lower = Factor(Jet(jet.name, jet.along[1:]))
    remainder = [
        (Term(product(*function, lower), term.along), -weight)
        for function, weight in differentiate({rest: 1.0}, jet.along[0]).items()
    ]
    return collect([*_by_parts(Term(product(*rest, lower), outer)).items(), *remainder])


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
        if not (isinstance(jet, Jet) and is_affine((factor,))):
            return [(factor, 1)]
        words = _with_laplacians(jet.along, space)
        return [(factor._replace(argument=jet._replace(along=word)), sign) for word, sign in words]

    return collect(
        (product(*(factor for factor, _ in choice)), weight * prod(sign for _, sign in choice))
        for function, weight in polynomial.items()
        for choice in cartesian(*map(spellings, function))
    )
