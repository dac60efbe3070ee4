"""The functions that links apply: products of elementary factors, closed under differentiation."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)

IDENTITY = ""
KINDS = ("sin", "cos", "exp", "log", "tanh", "abs", "sign")


class Factor(NamedTuple):
    """kind(scale * argument + shift) ** power."""

    argument: Any
    kind: str = IDENTITY
    power: float = 1
    scale: float = 1.0
    shift: float = 0.0

    @property
    def polynomial(self) -> bool:
        return self.kind == IDENTITY and self.power > 0 and self.power == int(self.power)


Monomial = tuple[Factor, ...]
"""A sorted product of factors; empty for the constant 1."""


def collect(weighted: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    """Add up the weights of equal keys, and drop those that cancel."""
    sums: dict[Key, float] = defaultdict(float)
    sizes: dict[Key, float] = defaultdict(float)
    for key, weight in weighted:
        sums[key] += weight
        sizes[key] += abs(weight)
    return {key: total for key, total in sums.items() if abs(total) > 1e-14 * sizes[key]}


def product(*factors: Factor) -> Monomial:
    """The factors in canonical order, with equal bases merged."""
    powers = collect((factor._replace(power=1), factor.power) for factor in factors)
    return tuple(sorted(base._replace(power=power) for base, power in powers.items()))


def arguments(function: Monomial) -> list[Any]:
    """What a function depends on, each once."""
    return list(dict.fromkeys(factor.argument for factor in function))


def is_affine(function: Monomial) -> bool:
    """Whether the function is one argument, scaled and shifted."""
    return len(function) == 1 and function[0].kind == IDENTITY and function[0].power == 1


def partial(function: Monomial, argument: Hashable) -> dict[Monomial, float]:
    """The derivative with respect to one argument."""
    return collect(
        (
            product(*function, factor._replace(power=-1), *slope),
            weight * factor.power * factor.scale,
        )
        for factor in function
        if factor.argument == argument
        for slope, weight in _slope(factor)
    )


def _slope(factor: Factor) -> list[tuple[Monomial, float]]:
    def of(kind: str, power: float = 1) -> Monomial:
        return (factor._replace(kind=kind, power=power),)

    return {
        IDENTITY: [((), 1.0)],
        "sin": [(of("cos"), 1.0)],
        "cos": [(of("sin"), -1.0)],
        "exp": [(of("exp"), 1.0)],
        "log": [(of(IDENTITY, -1), 1.0)],
        "tanh": [((), 1.0), (of("tanh", 2), -1.0)],
        "abs": [(of("sign"), 1.0)],
        "sign": [],
    }[factor.kind]


def spell(function: Monomial) -> str:
    """The function as text that SymPy parses."""
    return "*".join(map(_spell_factor, function)) or "1"


def _spell_factor(factor: Factor) -> str:
    text = str(factor.argument)
    if factor.scale != 1:
        text = f"{factor.scale:.12g}*{text}"
    if factor.shift:
        text = f"{text} {'-' if factor.shift < 0 else '+'} {abs(factor.shift):.12g}"
    if factor.kind or factor.scale != 1 or factor.shift:
        text = f"{factor.kind}({text})"
    return text if factor.power == 1 else f"{text}**{factor.power:.12g}"
