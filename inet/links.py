"""The forms that a named link can take: a formula, a basis, a spline or a torch module.

Each becomes a sum of functions of the link's inputs, with unknowns in it.
"""

import ast
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..dec import InputError
from .algebra import linear_combination, single, substitute, times
from .expressions import Parser, atom, statements, tree, unknown
from .functions import Call, Polynomial, Unknown, frozen, partial_of_sum
from .net import Slot
from .terms import Column, as_column, by_parts

INPUTS = tuple(map(Slot, "xyz"))
"""What a link's formula calls its inputs."""

_KNOTS = (0, -0.5, 0.5, -0.75, -0.25, 0.25, 0.75)
_SIZES = (2, 3, 4, 5, 7, 11)
"""A line, a parabola, a cubic, and cubic splines whose intervals are halved in turn."""
_HIDDEN = 12
_DISTINCT = 1e-6


class Learnt(NamedTuple):
    """A link of no given form. Its shape starts from a `module`, if there is one."""

    module: nn.Module | None = None
    size: int | None = None


def link_form(name: str, given: Any, inputs: int, taken: Collection[str]) -> Polynomial | Learnt:
    """What the user gave for a link. `taken` are names that cannot be unknowns."""
    if isinstance(given, nn.Module):
        return Learnt(_own_copy(name, given, inputs))
    if isinstance(given, str) and given.strip() == "network":
        return Learnt(_tanh_network(inputs))
    if isinstance(given, str) and (spline := re.fullmatch(r"spline(?::(\d+))?", given.strip())):
        if spline[1] and not 2 <= int(spline[1]) <= 40:
            raise InputError(f"a spline has 2 to 40 coefficients, not {spline[1]}")
        return Learnt(size=int(spline[1]) if spline[1] else None)
    functions, is_basis = parse_functions(given, inputs, taken)
    if not is_basis:
        return functions[0]
    return linear_combination(
        (times(single(coefficient(name, j)), function), 1) for j, function in enumerate(functions)
    )


def parse_functions(
    given: Any, inputs: int = 1, taken: Collection[str] = ()
) -> tuple[list[Polynomial], bool]:
    """Text or SymPy expressions in x, y and z; and whether they came as a list."""
    if callable(given) and not hasattr(given, "free_symbols"):
        raise InputError("a link is a formula, a list of them, 'spline', 'network' or a module")
    text = ", ".join(map(str, given)) + "," if isinstance(given, list | tuple) else str(given)
    node, parser = tree(" ".join(statements(text))), _Formula(inputs, taken)
    nodes = node.elts if isinstance(node, ast.Tuple) else [node]
    return list(map(parser.pointwise, nodes)), isinstance(node, ast.Tuple)


def coefficient(link: str, index: int) -> Unknown:
    return Unknown(f"{link}[{index}]")


def link_of(name: str) -> str:
    """The link to which an unknown would belong."""
    return name.partition("[")[0]


def resolved(column: Column, forms: Mapping[str, Polynomial]) -> Column:
    """The column with its links written out."""

    def replace(call: Any) -> Polynomial | None:
        if not isinstance(call, Call) or call.name not in forms:
            return None
        form, inputs = forms[call.name], dict(zip(INPUTS, map(dict, call.inputs), strict=False))
        for index in call.slopes:
            form = partial_of_sum(form.items(), INPUTS[index])
        return substitute(form.items(), inputs.get)

    if not forms:
        return by_parts(column)
    return by_parts(
        linear_combination(
            (as_column(substitute([(term.function, weight)], replace), term.along), 1)
            for term, weight in column.items()
        )
    )


class Shape:
    """A function of inputs that are first scaled to lie between -1 and 1."""

    def __init__(self, function: Callable[[Tensor], Tensor], samples: Tensor) -> None:
        """`samples` are the inputs that the data has: (sample, input)."""
        low, high = samples.aminmax(dim=0)
        self.function, self.centres, self.spreads = function, (high + low) / 2, (high - low) / 2

    def scaled(self, inputs: Tensor) -> Tensor:
        return (inputs - self.centres) / self.spreads

    def __call__(self, *inputs: Tensor) -> Tensor:
        scaled = self.scaled(torch.stack(inputs, -1).view(-1, len(inputs)))
        return self.function(scaled).reshape(inputs[0].shape)


def of_shapes(name: str, shapes: Sequence[Shape]) -> Polynomial:
    """A constant plus some shapes, each with its own unknown."""
    inputs = tuple(frozen(single(slot)) for slot in INPUTS[: len(shapes[0].centres)])
    calls = (Call(f"{name}#{j}", inputs, (), shape) for j, shape in enumerate(shapes, 1))
    return linear_combination(
        (times(single(coefficient(name, j)), function), 1)
        for j, function in enumerate([{(): 1.0}, *map(single, calls)])
    )


def spline_shapes(link: Learnt, samples: Tensor) -> tuple[list[Shape], list[int], Tensor]:
    """Orthonormal shapes, the smoothest first, and the sizes at which a sum of them may end.

    A trained module's own shape leads, so the others only correct it and bound its error. The
    last result gives the coefficients of that module. Of several inputs, the shapes are cubics.
    """
    count = samples.shape[1]
    even = (
        torch.tensor(_KNOTS)
        if link.size is None
        else torch.linspace(-1, 1, max(link.size - 2, 2))[1:-1]
    )
    # Knots lean towards where the samples are, so that every interval has some.
    places = Shape(torch.clone, samples).scaled(samples)[:, 0]
    knots = (even + places.quantile((even.double() + 1) / 2)) / 2 if len(even) else even
    powers = [list(p) for n in range(4) for p in combinations_with_replacement(range(count), n)]

    def features(z: Tensor) -> Tensor:
        parts = [z[:, each].prod(1) for each in powers]
        parts += [(z[:, 0] - float(knot)).relu() ** 3 for knot in knots if count == 1]
        parts[1:1] = [link.module(z).reshape(-1)] if link.module else []
        return torch.stack(parts[: link.size], 1)

    line = torch.linspace(-1, 1, 401, dtype=torch.float64)[:, None]
    values = features(line if count == 1 else Shape(features, samples).scaled(samples))
    triangle = torch.linalg.qr(values / len(values) ** 0.5)[1]
    kept = triangle.diagonal().abs() > _DISTINCT * torch.linalg.vector_norm(triangle, dim=0)
    triangle = torch.linalg.qr(values[:, kept] / len(values) ** 0.5)[1]
    triangle = triangle * triangle.diagonal().sign()[:, None]
    mixing = torch.linalg.inv(triangle)
    shapes = [
        Shape(lambda z, weights=weights: features(z)[:, kept] @ weights, samples)
        for weights in mixing.T[1:]
    ]
    extra = max(len(mixing) - _SIZES[-1], 0)
    sizes = [n + extra for n in _SIZES[3 * extra :]] if count == 1 and link.size is None else []
    return shapes, [*(n for n in sizes if n < len(mixing)), len(mixing)], triangle[:, 1]


def _own_copy(name: str, module: nn.Module, inputs: int) -> nn.Module:
    module = deepcopy(module).double().eval()
    try:
        module(torch.zeros(3, inputs, dtype=torch.float64)).reshape(3)
    except (RuntimeError, TypeError, AttributeError) as error:
        raise InputError(
            f"the module for {name} must take (samples, {inputs}) to one value each: {error}"
        ) from error
    return module


def _tanh_network(inputs: int) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        layers = nn.Linear(inputs, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, 1)
    return nn.Sequential(*layers).double()


class _Formula(Parser):
    def __init__(self, inputs: int, taken: Collection[str]) -> None:
        super().__init__("", ())
        self.inputs, self.taken = INPUTS[:inputs], taken

    def name(self, name: str) -> Column:
        if Slot(name) in self.inputs:
            return atom(Slot(name))
        if name in self.taken or name in tuple("xyzt"):
            inputs = " and ".join(slot.variable for slot in self.inputs)
            raise InputError(f"a link's formula is written in {inputs}, and cannot use {name}")
        return unknown(name)
