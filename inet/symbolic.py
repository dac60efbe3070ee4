"""The symbolic reading: a net as SymPy differential equations."""

from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from .functions import BRACKET, IDENTITY, INTEGRAL, Call, Factor, Monomial, Unknown
from .net import Basis, Net, Slot
from .reading import Reading
from .terms import Column, Jet, unfold_laplacians


def equations(net: Net, unknowns: Mapping[str, float] | None = None) -> list[Any]:
    """For each balance, the expression that vanishes. Unknowns without a value stay symbols."""
    values = {sympy.Symbol(name): value for name, value in (unknowns or {}).items()}
    return [sympy.expand(each.xreplace(values)) for each in _Symbolic(net).balances().values()]


def expression(parts: Iterable[tuple[Monomial, float]], leaves: Callable[[Any], Any]) -> Any:
    """A sum of functions, given an expression for each of its variables."""
    return sympy.Add(
        *(
            sympy.Mul(_exact(weight), *(_factor(factor, leaves) for factor in function))
            for function, weight in parts
        )
    )


def of_column(column: Column, space: str) -> Any:
    """A sum of terms in fields over some directions of space."""

    def differentiated(value: Any, along: str) -> Any:
        words = unfold_laplacians(along, space)
        return sum(sympy.diff(value, *map(sympy.Symbol, word)) if word else value for word in words)

    def leaves(jet: Jet) -> Any:
        return differentiated(_function_of_space(jet.name, space), jet.along)

    return sum(
        differentiated(expression([(term.function, weight)], leaves), term.along)
        for term, weight in column.items()
    )


def latex(value: Any) -> str:
    """An expression in LaTeX, with fields written without their coordinates."""
    fields = [f for f in value.atoms(AppliedUndef) if all(x.is_Symbol for x in f.args)]
    names = {field: sympy.Symbol(field.func.__name__) for field in fields}
    slopes = {
        each: sympy.Derivative(names[each.expr], *each.variable_count)
        for each in value.atoms(sympy.Derivative)
        if each.expr in names
    }
    return sympy.latex(value.xreplace(slopes | names)).replace(r"\frac{d", r"\frac{\partial")


class _Symbolic(Reading):
    def field(self, name: str, sign: float, at: Slot) -> Any:
        return _exact(sign) * _function_of_space(name, self.net.space)

    def derivative(self, scalar: Any, direction: str, sign: float) -> Any:
        return sign * sympy.diff(scalar, sympy.Symbol(direction))

    def apply(self, basis: Basis, values: dict[Slot, Any], target: Slot) -> Any:
        return expression([(basis.function, basis.weight)], values.__getitem__)


def _function_of_space(name: str, space: str) -> Any:
    if name in (*space, "t"):
        return sympy.Symbol(name)
    field: Any = sympy.Function(name)
    return field(*map(sympy.Symbol, space + "t"))


def _factor(factor: Factor, leaves: Callable[[Any], Any]) -> Any:
    atom = factor.argument
    if isinstance(atom, Call):
        value = _call(atom, leaves)
    else:
        value = sympy.Symbol(atom.name) if isinstance(atom, Unknown) else leaves(atom)
    value = _exact(factor.scale) * value + _exact(factor.shift)
    if factor.kind != IDENTITY:
        value = getattr(sympy, "Abs" if factor.kind == "abs" else factor.kind)(value)
    return value ** _exact(factor.power)


def _call(call: Call, leaves: Callable[[Any], Any]) -> Any:
    inputs = [expression(part, leaves) for part in call.inputs]
    dummies = [sympy.Dummy("s") for _ in inputs]
    if call.name == BRACKET:
        return inputs[0]
    if call.name == INTEGRAL:
        integrand = expression(call.inputs[0], lambda _: dummies[0])
        return sympy.Integral(integrand, (dummies[0], 0, inputs[1]))
    link: Any = sympy.Function(call.name)
    slope = link(*dummies).diff(*(dummies[i] for i in call.slopes)) if call.slopes else None
    return link(*inputs) if slope is None else slope.subs(zip(dummies, inputs, strict=True))


def _exact(number: float) -> Any:
    """Short fractions stay exact, so that equal equations compare equal."""
    fraction = Fraction(number).limit_denominator(1000)
    return (
        sympy.Rational(fraction)
        if abs(fraction - number) <= 1e-14 * abs(number)
        else sympy.Float(number)
    )
