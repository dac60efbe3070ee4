"""Products, functions, integrals and substitutions of polynomials in factors."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from ..dec import InputError
from .functions import (
    BRACKET,
    IDENTITY,
    INTEGRAL,
    Call,
    Factor,
    Key,
    Monomial,
    Polynomial,
    arguments,
    collect,
    constant_part,
    frozen,
    is_affine,
    product,
)

MAX_TERMS = 2000

Replacement = Callable[[Any], Polynomial | None]
"""What stands for a variable, unknown or call; None to keep it."""


def single(atom: Any) -> Polynomial:
    return {(Factor(atom),): 1.0}


def linear_combination(parts: Iterable[tuple[dict[Key, float], float]]) -> dict[Key, float]:
    return collect((key, weight * share) for part, weight in parts for key, share in part.items())


def times(left: Polynomial, right: Polynomial) -> Polynomial:
    if len(left) * len(right) > MAX_TERMS:
        raise InputError(f"the law has more than {MAX_TERMS} terms")
    return collect((product(*f, *g), v * w) for f, v in left.items() for g, w in right.items())


def applied(polynomial: Polynomial, kind: str = IDENTITY, power: float = 1) -> Polynomial:
    """kind(polynomial) ** power, bracketed only where it cannot be multiplied out."""
    shift = polynomial.get((), 0.0)
    varying = [(function, weight) for function, weight in polynomial.items() if function]
    if not varying:
        with np.errstate(all="ignore"):
            value = np.float64(getattr(np, kind)(shift) if kind else shift) ** power
        if not np.isfinite(value):
            raise InputError(f"in the law, {kind}({shift:g})**{power:g} is not a finite number")
        return collect([((), float(value))])
    (function, weight), whole = varying[0], power == int(power)
    if not kind and len(polynomial) == 1 and (weight > 0 or whole):
        return {product(*(_raised(factor, power) for factor in function)): weight**power}
    if not kind and whole and power >= 0:
        return reduce(times, [polynomial] * int(power), {(): 1.0})
    if kind == "exp" and len(polynomial) == len(function) == 1 and function[0][1:3] == ("log", 1):
        return {(function[0]._replace(kind=IDENTITY, power=weight * power),): 1.0}
    if len(varying) == 1 and is_affine(function):
        (inner,) = function
        scale, shift = weight * inner.scale, shift + weight * inner.shift
        return {(Factor(inner.argument, kind, power, scale, shift),): 1.0}
    return {(Factor(Call(BRACKET, (frozen(polynomial),)), kind, power),): 1.0}


def _raised(factor: Factor, power: float) -> Factor:
    # The root of an even power is a magnitude: sqrt(u**2) is abs(u).
    magnitude = power % 1 and factor.power % 2 == 0 and arguments((factor,))
    return factor._replace(
        power=factor.power * power, kind=factor.kind or ("abs" if magnitude else "")
    )


def integral(integrand: Polynomial, variable: Any) -> Polynomial:
    """An antiderivative of a function of one variable; in closed form for its powers."""
    parts = []
    for function, weight in integrand.items():
        constant, rest = constant_part(function)
        power = rest[0].power if rest else 0
        if rest == product(Factor(variable, power=power)) and power != -1:
            inner, weight = Factor(variable, power=power + 1), weight / (power + 1)
        else:
            inner = Factor(Call(INTEGRAL, (((rest, 1.0),), frozen(single(variable)))))
        parts.append((product(*constant, inner), weight))
    return collect(parts)


def substitute(parts: Iterable[tuple[Monomial, float]], replace: Replacement) -> Polynomial:
    """A sum of functions with some of its atoms replaced, the inner ones first."""

    def value(factor: Factor) -> Polynomial:
        atom = factor.argument
        inner = _substituted_call(atom, replace) if isinstance(atom, Call) else replace(atom)
        if inner is None or inner == single(atom):
            return {(factor,): 1.0}
        moved = linear_combination([(inner, factor.scale), ({(): 1.0}, factor.shift)])
        return applied(moved, factor.kind, factor.power)

    return linear_combination(
        (reduce(times, map(value, function), {(): 1.0}), weight) for function, weight in parts
    )


def _substituted_call(call: Call, replace: Replacement) -> Polynomial:
    inputs = [substitute(part, replace) for part in call.inputs]
    if call.name == BRACKET:
        return inputs[0]
    if call.name == INTEGRAL:
        (((variable,), _),) = inputs[1].items()
        return integral(inputs[0], variable.argument)
    call = call._replace(inputs=tuple(map(frozen, inputs)))
    replacement = replace(call)
    return single(call) if replacement is None else replacement
