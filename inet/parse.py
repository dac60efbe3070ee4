"""Typed equations, such as "u_tt = c**2*lap(u) - b*u_t", as nets."""

import ast
from collections.abc import Collection, Sequence

from ..dec import InputError
from .algebra import linear_combination
from .branches import Contribution, assemble, branch_for
from .expressions import Parser, atom, refuse, statements, tree, unknown
from .functions import arguments, constant_part
from .net import Net
from .terms import (
    LAPLACIAN,
    Column,
    Jet,
    Term,
    by_parts,
    differentiated,
    joined,
    linear_term,
    primed,
)
from .unfolding import leading_field, leading_term

MAX_ORDER = 6


def parse_law(
    text: str, fields: Sequence[str], space: str, links: Collection[str] | None = ()
) -> Net:
    """The net of one equation to a line. Any name that is no field or axis is an unknown."""
    parser, contributions, names = EquationParser(fields, space, links), [], []
    for line in statements(text):
        sides = line.split("=")
        if len(sides) != 2:
            raise InputError(f"a law has one equation to a line, such as u_t = a*u, not {line!r}")
        left, right = (parser.value(tree(side)) for side in sides)
        equation = by_parts(linear_combination([(left, 1), (right, -1)]))
        lead = leading_term(equation)
        names.append(primed(leading_field(equation), names))
        for term in sorted(equation, key=lambda term: term != lead):
            constant, varying = constant_part(term.function)
            branch = branch_for(Term(varying, term.along), space)
            weight = equation[term] / equation[lead]
            contributions.append(Contribution(names[-1], branch, constant, weight))
    return assemble(contributions, space)


def _within_order(column: Column) -> Column:
    for term in column:
        inner = max((len(jet.along) for jet in arguments(term.function)), default=0)
        if len(term.along) + term.along.count(LAPLACIAN) + inner > MAX_ORDER:
            raise InputError(f"derivatives go up to order {MAX_ORDER}")
    return column


class EquationParser(Parser):
    def __init__(self, fields: Sequence[str], space: str, links: Collection[str] | None) -> None:
        super().__init__(space, links)
        self.fields = fields
        self._directions = {f"d{letter}": letter for letter in space + "t"}
        self._directions |= {"lap": LAPLACIAN} if space else {}
        self.operators = [*self._directions, *(("div", "grad") if space else ())]
        self._component = ""

    def name(self, name: str) -> Column:
        field, _, along = name.rpartition("_")
        if name in self.fields or name in (*self.space, "t"):
            return atom(Jet(name, coordinate=name not in self.fields))
        if field in self.fields and along and set(along) <= {*self.space, "t"}:
            return _within_order({linear_term(field, joined(along)): 1.0})
        if field and along and set(along) <= set("xyzt"):
            raise InputError(
                f"{name} is no derivative of the fields ({', '.join(self.fields)}) "
                f"along the axes ({', '.join(self.space + 't')})"
            )
        if len(self.fields) == 1 and name.lower() == self.fields[0].lower():
            raise InputError(
                f"the field is called {self.fields[0]}; if {name} is an unknown, name it otherwise"
            )
        return unknown(name)

    def operator(self, node: ast.Call, name: str) -> Column:
        if len(node.args) > 1:
            refuse(node, "takes one argument")
        if name == "div":
            if "grad(" not in ast.unparse(node):
                refuse(node, "needs a vector, such as k*grad(u); dx() and dy() take components")
            return linear_combination((self._along(node.args[0], d), 1) for d in self.space)
        if name == "grad" and not self._component:
            refuse(node, "is a vector, so it must stand inside div()")
        along = self._directions.get(name, self._component)
        return _within_order(differentiated(self.value(node.args[0]), along))

    def _along(self, vector: ast.expr, direction: str) -> Column:
        outer, self._component = self._component, direction
        component = self.value(vector)
        self._component = outer
        return _within_order(differentiated(component, direction))
