"""Arithmetic in a law's text, as sums of terms. The text is parsed, never run."""

import ast
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Any, NoReturn

from ..dec import InputError
from .algebra import applied, linear_combination, single, times
from .functions import KINDS, Call, Polynomial, Unknown, arguments, frozen, product
from .terms import Column, Term, as_column, expanded

MAX_LENGTH = 20_000
MAX_POWER = 8
MAX_NESTING = 12

_ALIASES = {"Abs": "abs", "ln": "log", "arctan": "atan"}


def statements(text: str) -> list[str]:
    """The lines of a text, or its parts between semicolons, without comments."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"a law has up to {MAX_LENGTH:,} characters")
    # Physicists call an unknown lambda.
    text = re.sub(r"\blambda\b", "λ", re.sub("#.*", "", text)).replace("==", "=")
    return [line.strip() for line in re.split("[;\n]", text) if line.strip()]


def tree(text: str) -> ast.expr:
    if max(accumulate((c == "(") - (c == ")") for c in text), default=0) > MAX_NESTING:
        raise InputError(f"brackets in a law nest up to {MAX_NESTING} deep")
    try:
        return ast.parse(text.strip().replace("^", "**"), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError, ValueError) as error:
        raise InputError(f"cannot read {text.strip()[:200]!r} in the law") from error


def refuse(node: ast.expr, reason: str) -> NoReturn:
    raise InputError(f"in the law, {ast.unparse(node)} {reason}")


def atom(value: Any) -> Column:
    return as_column(single(value))


class Parser(ABC):
    """Subclasses say what names and operators mean. `links` are the functions to be learnt."""

    operators: Sequence[str] = ()

    def __init__(self, space: str, links: Collection[str] | None) -> None:
        """With `links` None, any function that is not known is a link."""
        self.space, self.links = space, links

    @abstractmethod
    def name(self, name: str) -> Column: ...

    def operator(self, node: ast.Call, name: str) -> Column:
        raise NotImplementedError

    def indexed(self, node: ast.Subscript, name: str) -> Column:
        refuse(node, "is not arithmetic")

    def value(self, node: ast.expr) -> Column:
        try:
            return self._value(node)
        except (RecursionError, OverflowError) as error:
            raise InputError("the law is nested too deeply, or its numbers overflow") from error

    def pointwise(self, node: ast.expr) -> Polynomial:
        return expanded(self.value(node), self.space)

    def _value(self, node: ast.expr) -> Column:
        match node:
            case ast.Constant(value=int() | float() as number) if math.isfinite(number):
                return linear_combination([({Term(()): 1.0}, number)])
            case ast.Name(id=name):
                return {Term(()): math.pi} if name == "pi" else self.name(name)
            case ast.Subscript(value=ast.Name(id=name)):
                return self.indexed(node, name)
            case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign, operand=operand):
                return linear_combination([(self._value(operand), _sign(sign))])
            case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as sign, right=right):
                return linear_combination(
                    [(self._value(left), 1), (self._value(right), _sign(sign))]
                )
            case ast.BinOp(left=left, op=ast.Mult(), right=right):
                return self._times(self._value(left), self._value(right))
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                if not (divisor := self.pointwise(right)):
                    refuse(right, "is zero")
                return self._times(self._value(left), as_column(applied(divisor, power=-1)))
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return self._power(left, right)
            case ast.Call(func=ast.Name(id=name), args=[_, *_], keywords=[]):
                return self._call(node, _ALIASES.get(name, name))
        refuse(node, "is not arithmetic")

    def _call(self, node: ast.Call, name: str) -> Column:
        if name in self.operators:
            return self.operator(node, name)
        inputs = [self.pointwise(argument) for argument in node.args]
        if name in (*KINDS, "sqrt"):
            if len(inputs) > 1:
                refuse(node, "takes one argument")
            return as_column(applied(inputs[0], *(("", 0.5) if name == "sqrt" else (name, 1))))
        if self.links is not None and name not in self.links:
            known = ", ".join([*KINDS, "sqrt", *self.operators])
            raise InputError(
                f"the law uses {name}(); the functions for this data are {known}, "
                f"and --link {name}=spline would learn it"
            )
        return atom(Call(name, tuple(map(frozen, inputs))))

    def _power(self, base: ast.expr, exponent: ast.expr) -> Column:
        value = self.pointwise(exponent)
        if set(value) - {()}:
            return as_column(applied(times(value, applied(self.pointwise(base), "log")), "exp"))
        power = value.get((), 0.0)
        if abs(power) > MAX_POWER:
            refuse(exponent, f"must be a number between -{MAX_POWER} and {MAX_POWER}")
        return as_column(applied(self.pointwise(base), power=power))

    def _times(self, left: Column, right: Column) -> Column:
        """A constant factor leaves derivatives outside; any other product carries them out."""
        for first, second in ((left, right), (right, left)):
            if not any(arguments(term.function) for term in first):
                return linear_combination(
                    ({Term(product(*a.function, *b.function), b.along): v}, w)
                    for a, v in first.items()
                    for b, w in second.items()
                )
        return as_column(times(expanded(left, self.space), expanded(right, self.space)))


def unknown(name: str) -> Column:
    return atom(Unknown(name))


def _sign(operator: ast.AST) -> int:
    return -1 if isinstance(operator, ast.USub | ast.Sub) else 1
