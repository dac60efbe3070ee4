"""The reading that unfolds a net into terms, with every outer derivative left outside."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..dec import FormTypeError, InputError
from ..dec.fields import Network
from .algebra import linear_combination, substitute
from .functions import (
    Factor,
    Monomial,
    Unknown,
    arguments,
    atoms,
    constant_part,
    product,
    renamed,
)
from .net import SPACE, Basis, Net, Slot, Variable
from .reading import Reading
from .terms import Column, Jet, Term, as_column, by_parts, differentiated, expanded, time_order


class Terms(dict[Term, float]):
    """A column that can be added to another."""

    def __add__(self, other: Column) -> "Terms":
        return Terms(linear_combination([(self, 1), (other, 1)]))


class Unfolding(Reading):
    """Fields are taken to be constant along any direction that is not among `directions`."""

    def __init__(self, net: Net, directions: str | None = None) -> None:
        super().__init__(net)
        self.directions = (net.space if directions is None else directions) + "t"

    def field(self, name: str, sign: float, at: Slot) -> Terms:
        jet = Jet(name, coordinate=name in tuple(self.directions))
        return Terms({Term((Factor(jet),)): sign})

    def derivative(self, scalar: Terms, direction: str, sign: float) -> Terms:
        image = differentiated(scalar, direction) if direction in self.directions else {}
        return Terms({term: sign * weight for term, weight in image.items()})

    def apply(self, basis: Basis, values: dict[Slot, Terms], target: Slot) -> Terms:
        constant, varying = constant_part(basis.function)
        if len(values) == 1 and varying == tuple(map(Factor, values)):
            (value,) = values.values()
            return Terms(
                {
                    Term(product(*constant, *term.function), term.along): basis.weight * weight
                    for term, weight in value.items()
                }
            )
        pointwise = {slot: expanded(value, self.net.space) for slot, value in values.items()}
        image = substitute([(basis.function, basis.weight)], pointwise.get)
        return Terms(by_parts(as_column(image)))


class GraphUnfolding(Unfolding):
    """On a graph each cell is a component, and the coboundary is the incidence matrix."""

    def __init__(self, net: Net, network: Network) -> None:
        super().__init__(net.over("x"), "")
        self.network, self._cells = network, (network.nodes, network.edge_names)

    def measured(self, variable: Variable) -> Iterable[tuple[str, Any]]:
        if variable.name == "t":
            return [
                (cell, self.field("t", 1, Slot("t"))) for cells in self._cells for cell in cells
            ]
        if self._site(variable.name):
            raise FormTypeError(f"{variable.name} lives on edges; a graph is measured at its nodes")
        return [
            (node, Terms() if node in self.network.grounded else self.field(node, 1, Slot(node)))
            for node in self.network.nodes
        ]

    def coboundary(self, source: Variable, factor: int) -> Iterator[tuple[str, Any]]:
        if factor != SPACE:
            yield from super().coboundary(source, factor)
            return
        site, value = self._site(source.name), self.value(source.name)
        matrix = self.network.graph.coboundary(source.type[SPACE]).tocoo()
        for row, column, sign in zip(*matrix.coords, matrix.data.tolist(), strict=True):
            part = value.get(self._cells[site][column], {})
            yield self._cells[1 - site][row], Terms(linear_combination([(part, sign)]))

    def instances(self, basis: Basis, target: str) -> Iterator[tuple[Monomial, str]]:
        for slot in arguments(basis.function):
            if slot.variable != "t" and self._site(slot.variable) != self._site(target):
                raise FormTypeError(
                    f"on a graph a link stays on nodes or on edges; {slot.variable} and "
                    f"{target} do not"
                )
        for cell in self._cells[self._site(target)]:
            yield renamed(basis.function, lambda atom, cell=cell: self._on(atom, cell)), cell

    def balances(self) -> dict[Slot, Any]:
        held = self.network.grounded | self.network.driven
        return {slot: v for slot, v in super().balances().items() if slot.component not in held}

    def _site(self, name: str) -> int:
        return self.net[name].type[SPACE].site(1)

    def _on(self, atom: Slot | Unknown, cell: str) -> Slot | Unknown:
        if isinstance(atom, Slot):
            return Slot(atom.variable, cell)
        return Unknown(f"{atom.name}[{cell}]") if atom.name in self.net.local else atom


def balances_of(unfolding: Unfolding) -> list[Column]:
    """The equations of a net, without those that hold identically."""
    return [dict(column) for column in unfolding.balances().values() if column]


def by_unknown(column: Column) -> dict[Monomial, Column]:
    """The terms that each product of unknowns multiplies; the known part comes first, under ().

    An unknown that also stands inside a function stays with the terms.
    """
    parts: dict[Monomial, Column] = {(): {}}
    nested = (f for term in column for f in term.function if not _is_outer(f))
    inner = {unknown for factor in nested for unknown in atoms((factor,), Unknown)}
    for term, weight in column.items():
        outer = tuple(f for f in term.function if _is_outer(f) and f.argument not in inner)
        rest = tuple(factor for factor in term.function if factor not in outer)
        parts.setdefault(outer, {})[Term(rest, term.along)] = weight
    return parts


def _is_outer(factor: Factor) -> bool:
    atom = factor.argument
    return isinstance(atom, Unknown) and factor == Factor(atom, power=factor.power)


def leading_term(column: Column) -> Term:
    """The plainest of the highest time derivatives."""
    varying = [term for term in column if any(not j.coordinate for j in arguments(term.function))]
    if not varying:
        raise InputError("an equation of the law has no field in it")
    return min(
        varying,
        key=lambda term: (-time_order(term), sum(map(_is_outer, term.function)), len(term.along)),
    )


def leading_field(column: Column) -> str:
    return next(j.name for j in arguments(leading_term(column).function) if not j.coordinate)


def monic(column: Column) -> Column:
    """Data fixes a law only up to a factor, so its leading term is given coefficient 1."""
    lead = leading_term(column)
    inverse = [f._replace(power=-f.power) for f in lead.function if _is_outer(f)]
    return {
        Term(product(*term.function, *inverse), term.along): column[term] / column[lead]
        for term in sorted(column, key=lambda term: term != lead)
    }


def columns(net: Net) -> list[dict[Monomial, Column]]:
    """For each equation of a net, the column of each product of unknowns."""
    return [by_unknown(balance) for balance in Unfolding(net).balances().values()]
