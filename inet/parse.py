"""Typed laws, such as "u_tt = c**2*lap(u) - b*u_t", as nets. The text is parsed, never run."""

import ast
import math
import re
from collections.abc import Sequence
from typing import NoReturn

from ..dec import InputError
from .branches import Contribution, assemble, branch_for
from .functions import KINDS, Factor, Monomial, collect, is_affine, product, spell
from .net import Net
from .terms import LAPLACIAN, Column, Jet, Term, differentiate, expand, joined, time_order

MAX_LENGTH = 2000
MAX_POWER = 8
MAX_TERMS = 200
MAX_ORDER = 6

Expression = dict[tuple[Monomial, Term], float]
"""A sum of (product of unknowns) * term."""

_ONE = Term(())


def parse_law(text: str, fields: Sequence[str], space: str) -> Net:
    """The net of one equation. Any name that is no field, derivative or axis is an unknown."""
    # Physicists call an unknown lambda.
    sides = re.sub(r"\blambda\b", "λ", text).replace("^", "**").replace("==", "=").split("=")
    if len(sides) != 2 or len(text) > MAX_LENGTH:
        raise InputError(
            f"a law is one equation of up to {MAX_LENGTH} characters, such as u_t = a*u"
        )
    parser = _Parser(fields, space)
    try:
        left, right = (parser.value(ast.parse(side.strip(), mode="eval").body) for side in sides)
    except (SyntaxError, RecursionError, ArithmeticError) as error:
        raise InputError(f"cannot read the law {text!r}: {error.args[0]}") from error
    equation = collect(
        ((unknown, part), sign * weight * factor)
        for sign, side in ((1, left), (-1, right))
        for (unknown, term), weight in side.items()
        for part, factor in _by_parts(term).items()
    )
    return _net(equation, space, fields)


def _net(equation: Expression, space: str, fields: Sequence[str]) -> Net:
    order = max((time_order(term) for _, term in equation), default=0)
    if not order:
        raise InputError(f"the law needs a time derivative of a field ({', '.join(fields)})")
    if any(len(term.along) + term.along.count(LAPLACIAN) > MAX_ORDER for _, term in equation):
        raise InputError(f"derivatives go up to order {MAX_ORDER}")
    leads = [key for key in equation if time_order(key[1]) == order]
    divisor, lead = min(leads, key=lambda key: (len(key[0]), len(key[1].along)))
    # Data fixes a law only up to a factor, so the leading derivative is given coefficient 1.
    inverse = [factor._replace(power=-factor.power) for factor in divisor]
    field = next(f.argument.name for f in lead.function if not f.argument.coordinate)
    contributions = []
    for (unknowns, term), weight in sorted(equation.items(), key=lambda e: e[0] != (divisor, lead)):
        ratio = product(*unknowns, *inverse)
        name, weight = spell(ratio) if ratio else "", weight / equation[divisor, lead]
        contributions.append(Contribution(field, branch_for(term, space), name, weight))
    return assemble(contributions, space)


def _by_parts(term: Term) -> Column:
    """Move derivatives out of u**n * u_x and the like, so that no noisy value is differenced."""
    slopes = [factor for factor in term.function if factor.argument.along]
    rest = tuple(factor for factor in term.function if not factor.argument.along)
    if len(slopes) != 1 or slopes[0] != Factor(slopes[0].argument):
        return {term: 1.0}
    name, along, _ = slopes[0].argument
    field = Factor(Jet(name))
    if not rest:
        return {Term((field,), joined(term.along, along)): 1.0}
    if rest != (field._replace(power=rest[0].power),) or not rest[0].polynomial:
        return {term: 1.0}
    outer = joined(term.along, along[0])
    if len(along) == 1:
        return {Term(product(*rest, field), outer): 1 / (rest[0].power + 1)}
    lower = Factor(Jet(name, along[1:]))
    remainder = [
        (Term(product(*function, lower), term.along), -weight)
        for function, weight in differentiate({rest: 1.0}, along[0]).items()
    ]
    return collect([*_by_parts(Term(product(*rest, lower), outer)).items(), *remainder])


class _Parser:
    def __init__(self, fields: Sequence[str], space: str) -> None:
        self.fields, self.space = fields, space

    def value(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant(value=int() | float() as number) if math.isfinite(number):
                return _number(float(number))
            case ast.Name(id=name):
                return self._name(name)
            case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign, operand=operand):
                return self._times(
                    _number(-1 if isinstance(sign, ast.USub) else 1), self.value(operand)
                )
            case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as sign, right=right):
                factor = -1 if isinstance(sign, ast.Sub) else 1
                second = [(key, factor * weight) for key, weight in self.value(right).items()]
                return collect([*self.value(left).items(), *second])
            case ast.BinOp(left=left, op=ast.Mult(), right=right):
                return self._times(self.value(left), self.value(right))
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return self._times(self.value(left), self._power(right, -1))
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return self._power(left, self._exponent(right))
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
                return self._call(name, argument)
        _refuse(node, "is not arithmetic")

    def _name(self, name: str) -> Expression:
        field, _, along = name.rpartition("_")
        if name in self.fields or name in (*self.space, "t"):
            return {((), Term((Factor(Jet(name, coordinate=name not in self.fields)),))): 1.0}
        if name == "pi":
            return _number(math.pi)
        if field in self.fields and along and set(along) <= {*self.space, "t"}:
            return {((), Term((Factor(Jet(field)),), joined(along))): 1.0}
        if field and along and set(along) <= set("xyzt"):
            raise InputError(
                f"{name} is no derivative of the fields ({', '.join(self.fields)}) "
                f"along the axes ({', '.join(self.space + 't')})"
            )
        if len(self.fields) == 1 and name.lower() == self.fields[0].lower():
            raise InputError(
                f"the field is called {self.fields[0]}; if {name} is an unknown, name it otherwise"
            )
        return {((Factor(name),), _ONE): 1.0}

    def _call(self, name: str, argument: ast.expr) -> Expression:
        directions = {f"d{letter}": letter for letter in self.space + "t"}
        if self.space:
            directions["lap"] = LAPLACIAN
        if name in directions:
            return {
                (unknowns, Term(term.function, joined(term.along, directions[name]))): weight
                for (unknowns, term), weight in self.value(argument).items()
                if term.function
            }
        if name == "sqrt":
            return self._power(argument, 0.5)
        if name not in KINDS:
            known = ", ".join([*KINDS, "sqrt", *directions])
            raise InputError(f"the law uses {name}(); the functions for this data are {known}")
        return {((), Term((self._affine(argument)._replace(kind=name),))): 1.0}

    def _affine(self, node: ast.expr) -> Factor:
        parts = self._expanded(self.value(node))
        shift = parts.pop(((), ()), 0.0)
        if any(unknowns for unknowns, _ in parts):
            _refuse(node, "has an unknown inside a function; unknowns must multiply terms")
        if len(parts) != 1 or not is_affine(next(iter(parts))[1]):
            _refuse(node, "must be one field, derivative or axis, times and plus numbers")
        (((_, (factor,)), scale),) = parts.items()
        return factor._replace(scale=scale * factor.scale, shift=shift + scale * factor.shift)

    def _exponent(self, node: ast.expr) -> float:
        value = self.value(node)
        power = value.pop(((), _ONE), 0.0)
        if value or abs(power) > MAX_POWER:
            _refuse(node, f"must be a number between -{MAX_POWER} and {MAX_POWER}")
        return power

    def _power(self, node: ast.expr, power: float) -> Expression:
        base = self.value(node)
        if power >= 0 and power == int(power):
            result = _number(1)
            for _ in range(int(power)):
                result = self._times(result, base)
            return result
        parts = self._expanded(base)
        if not parts:
            _refuse(node, "is zero")
        if len(parts) > 1 or (min(parts.values()) < 0 and power != int(power)):
            return {((), Term((self._affine(node)._replace(power=power),))): 1.0}
        ((monomials, weight),) = parts.items()
        unknowns, function = (tuple(_raised(f, power) for f in m) for m in monomials)
        return {(unknowns, Term(function)): weight**power}

    def _times(self, left: Expression, right: Expression) -> Expression:
        if len(left) * len(right) > MAX_TERMS:
            raise InputError(f"the law has more than {MAX_TERMS} terms")
        return collect(
            ((product(*a, *b), term), v * w * weight)
            for (a, first), v in left.items()
            for (b, second), w in right.items()
            for term, weight in self._term_product(first, second)
        )

    def _term_product(self, first: Term, second: Term) -> list[tuple[Term, float]]:
        if _ONE in (first, second):
            return [(first if second == _ONE else second, 1.0)]
        return [
            (Term(product(*f, *g)), v * w)
            for f, v in expand(first, self.space).items()
            for g, w in expand(second, self.space).items()
        ]

    def _expanded(self, expression: Expression) -> dict[tuple[Monomial, Monomial], float]:
        return collect(
            ((unknowns, function), weight * factor)
            for (unknowns, term), weight in expression.items()
            for function, factor in expand(term, self.space).items()
        )


def _raised(factor: Factor, power: float) -> Factor:
    # The root of an even power is a magnitude: sqrt(u**2) is abs(u).
    magnitude = isinstance(factor.argument, Jet) and power % 1 and factor.power % 2 == 0
    return factor._replace(
        power=factor.power * power, kind=factor.kind or ("abs" if magnitude else "")
    )


def _number(value: float) -> Expression:
    return collect([(((), _ONE), value)])


def _refuse(node: ast.expr, reason: str) -> NoReturn:
    raise InputError(f"in the law, {ast.unparse(node)} {reason}")
