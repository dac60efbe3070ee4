"""The functions that links apply: products of elementary factors, closed under differentiation."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)

IDENTITY = ""
KINDS = ("sin", "cos", "tan", "atan", "exp", "log", "sinh", "cosh", "tanh", "abs", "sign")
BRACKET, INTEGRAL = "()", "∫"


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

Polynomial = dict[Monomial, float]
Sum = tuple[tuple[Monomial, float], ...]
"""A polynomial, sorted and immutable."""


class Unknown(NamedTuple):
    """A constant to be fitted. It has a `value`, a tensor, only while it is being trained."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        return self.name


class Call(NamedTuple):
    """A named link of some inputs, differentiated by those at `slopes`; `curve` computes it.

    A `BRACKET` is its one input. An `INTEGRAL` is that of its first input over its second.
    """

    name: str
    inputs: tuple[Sum, ...]
    slopes: tuple[int, ...] = ()
    curve: Any = None

    def __str__(self) -> str:
        inputs = ", ".join(map(spell_sum, self.inputs))
        name = {BRACKET: "", INTEGRAL: "Integral"}.get(self.name, self.name)
        return name + "".join(f"_d{index + 1}" for index in self.slopes) + f"({inputs})"


def collect(weighted: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    """Add up the weights of equal keys, and drop those that cancel."""
    sums: dict[Key, list[float]] = {}
    for key, weight in weighted:
        own = sums.setdefault(key, [0.0, 0.0])
        own[0] += weight
        own[1] += abs(weight)
    return {key: total for key, (total, size) in sums.items() if abs(total) > 1e-14 * size}


def product(*factors: Factor) -> Monomial:
    """The factors in canonical order, with equal bases merged."""
    if len(factors) == 1:
        return factors if factors[0].power else ()
    if len({factor.argument for factor in factors}) == len(factors):
        return tuple(sorted(factor for factor in factors if factor.power))
    powers = collect((factor._replace(power=1), factor.power) for factor in factors)
    return tuple(sorted(base._replace(power=power) for base, power in powers.items()))


def named(name: str) -> Monomial:
    """The product that is one unknown."""
    return (Factor(Unknown(name)),)


def frozen(polynomial: Polynomial) -> Sum:
    return tuple(sorted(polynomial.items()))


def factors_within(function: Monomial) -> Iterator[Factor]:
    """Every factor of a function at any depth, inner ones first."""
    for factor in function:
        if isinstance(factor.argument, Call):
            for part in factor.argument.inputs:
                for inner, _ in part:
                    yield from factors_within(inner)
        yield factor


def atoms(function: Monomial, kind: type[Key]) -> list[Key]:
    """The unknowns, calls or other arguments of one class in a function, each once."""
    found = (factor.argument for factor in factors_within(function))
    return list(dict.fromkeys(atom for atom in found if isinstance(atom, kind)))


def arguments(function: Monomial) -> list[Any]:
    """The variables that a function depends on, each once."""
    found = {factor.argument: None for factor in factors_within(function)}
    return [atom for atom in found if not isinstance(atom, (Unknown, Call))]


def constant_part(function: Monomial) -> tuple[Monomial, Monomial]:
    """The factors that depend on no variable, and the others."""
    constant = tuple(factor for factor in function if not arguments((factor,)))
    return constant, tuple(factor for factor in function if factor not in constant)


def is_affine(function: Monomial) -> bool:
    """Whether the function is one argument, scaled and shifted."""
    return len(function) == 1 and function[0].kind == IDENTITY and function[0].power == 1


def renamed(function: Monomial, rename: Callable[[Any], Any]) -> Monomial:
    """The function with each variable and unknown replaced by another."""

    def atom(old: Any) -> Any:
        if not isinstance(old, Call):
            return rename(old)
        inputs = (collect((renamed(f, rename), w) for f, w in part) for part in old.inputs)
        return old._replace(inputs=tuple(map(frozen, inputs)))

    return product(*(factor._replace(argument=atom(factor.argument)) for factor in function))


def partial(function: Monomial, argument: Hashable) -> Polynomial:
    """The derivative with respect to one variable or unknown."""
    return collect(
        (
            product(*function, factor._replace(power=-1), *slope, *inner),
            weight * share * factor.power * factor.scale,
        )
        for factor in function
        for inner, share in _inner_slope(factor.argument, argument).items()
        for slope, weight in _slope(factor)
    )


def partial_of_sum(parts: Iterable[tuple[Monomial, float]], argument: Hashable) -> Polynomial:
    return collect(
        (slope, weight * share)
        for function, weight in parts
        for slope, share in partial(function, argument).items()
    )


def _inner_slope(atom: Any, argument: Hashable) -> Polynomial:
    if not isinstance(atom, Call):
        return {(): 1.0} if atom == argument else {}
    slopes = [partial_of_sum(part, argument) for part in atom.inputs]
    if atom.name == BRACKET:
        return slopes[0]
    if atom.name == INTEGRAL:
        if slopes[1]:
            return dict(atom.inputs[0])
        inner = atom._replace(inputs=(frozen(slopes[0]), atom.inputs[1]))
        return {(Factor(inner),): 1.0} if slopes[0] else {}
    return collect(
        (product(Factor(atom._replace(slopes=tuple(sorted((*atom.slopes, index))))), *inner), share)
        for index, slope in enumerate(slopes)
        for inner, share in slope.items()
    )


def _slope(factor: Factor) -> list[tuple[Monomial, float]]:
    def of(kind: str, power: float = 1) -> Monomial:
        return (factor._replace(kind=kind, power=power),)

    if factor.kind == "atan":
        square = (((), 1.0), (of(IDENTITY, 2), 1.0))
        return [((Factor(Call(BRACKET, (square,)), power=-1),), 1.0)]
    return {
        IDENTITY: [((), 1.0)],
        "sin": [(of("cos"), 1.0)],
        "cos": [(of("sin"), -1.0)],
        "tan": [(of("cos", -2), 1.0)],
        "exp": [(of("exp"), 1.0)],
        "log": [(of(IDENTITY, -1), 1.0)],
        "sinh": [(of("cosh"), 1.0)],
        "cosh": [(of("sinh"), 1.0)],
        "tanh": [((), 1.0), (of("tanh", 2), -1.0)],
        "abs": [(of("sign"), 1.0)],
        "sign": [],
    }[factor.kind]


def spell(function: Monomial) -> str:
    """The function as text that SymPy parses."""
    return "*".join(map(_spell_factor, function)) or "1"


def spell_sum(parts: Iterable[tuple[Monomial, float]]) -> str:
    text = ""
    for function, weight in parts:
        size = [] if function and abs(weight) == 1 else [f"{abs(weight):.12g}"]
        text += ((" + ", " - ") if text else ("", "-"))[weight < 0]
        text += "*".join([*size, *map(_spell_factor, function)])
    return text or "0"


def _spell_factor(factor: Factor) -> str:
    text = str(factor.argument)
    if factor.scale != 1:
        text = f"{factor.scale:.12g}*{text}"
    if factor.shift:
        text = f"{text} {'-' if factor.shift < 0 else '+'} {abs(factor.shift):.12g}"
    if factor.scale != 1 or factor.shift or (factor.kind and not text.startswith("(")):
        text = f"({text})"
    return factor.kind + (text if factor.power == 1 else f"{text}**{factor.power:.12g}")
