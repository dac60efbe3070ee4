"""The symbolic reading: a net as SymPy differential equations."""

from collections.abc import Mapping
from typing import Any

import sympy

from .exterior import ContinuumReading
from .functions import IDENTITY, Factor
from .net import Basis, Net, Slot, Variable, read


def equations(net: Net, unknowns: Mapping[str, float] | None = None) -> list[Any]:
    """For each balance, the expression that vanishes. Unknowns without a value stay symbols."""
    values = {sympy.Symbol(name): value for name, value in (unknowns or {}).items()}
    return [
        sympy.expand(balance.xreplace(values)) for balance in read(net, _Symbolic(net)).values()
    ]


class _Symbolic(ContinuumReading):
    def measured(self, variable: Variable) -> Any:
        directions = self.net.space + "t"
        if variable.name in tuple(directions):
            return sympy.Symbol(variable.name)
        field: Any = sympy.Function(variable.name)
        return field(*map(sympy.Symbol, directions))

    def derivative(self, scalar: Any, direction: str) -> Any:
        return sympy.diff(scalar, sympy.Symbol(direction))

    def apply(self, basis: Basis, values: dict[Slot, Any], sites: list[Slot], target: Slot) -> Any:
        factors = [_evaluate(factor, values[factor.argument]) for factor in basis.function]
        unknown = sympy.Symbol(basis.unknown) if basis.unknown else 1
        return sympy.Mul(_exact(basis.weight), unknown, *factors)


def _evaluate(factor: Factor, argument: Any) -> Any:
    value = _exact(factor.scale) * argument + _exact(factor.shift)
    if factor.kind != IDENTITY:
        value = getattr(sympy, "Abs" if factor.kind == "abs" else factor.kind)(value)
    return value ** _exact(factor.power)


def _exact(number: float) -> Any:
    return sympy.nsimplify(number, rational=True)
