"""A link's function as a torch graph, differentiable in its unknowns and its modules."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from .functions import BRACKET, IDENTITY, INTEGRAL, Call, Factor, Monomial, Unknown

Leaves = Callable[[Any], Tensor]
"""The value of each variable."""

_KNOTS = 2049
"""A curve of one input is tabulated, so that its cost does not grow with the data."""
_STEP = 1e-4
_EDGE = 1e-9
_ZERO, _ONE = torch.arange(2, dtype=torch.float64)


def evaluate(parts: Iterable[tuple[Monomial, float]], leaves: Leaves) -> Tensor:
    """The value of a sum of functions."""
    total = _ZERO
    for function, weight in parts:
        value = reduce(torch.mul, [_factor(f, leaves) for f in function] or [_ONE])
        total = torch.add(total, value, alpha=weight)
    return total


def _factor(factor: Factor, leaves: Leaves) -> Tensor:
    atom = factor.argument
    if isinstance(atom, Call):
        value = _call(atom, leaves)
    else:
        value = atom.value if isinstance(atom, Unknown) else leaves(atom)
    if (factor.scale, factor.shift) != (1, 0):
        value = factor.scale * value + factor.shift
    if factor.kind != IDENTITY:
        value = getattr(torch, factor.kind)(value)
    if factor.power % 1 and isinstance(atom, Call):
        # Noise takes a few samples past the edge of a root's domain.
        value = value.clamp(min=_EDGE * float(value.detach().nan_to_num().max().clamp(min=0)))
    return value if factor.power == 1 else value**factor.power


def _call(call: Call, leaves: Leaves) -> Tensor:
    if call.name == BRACKET:
        return evaluate(call.inputs[0], leaves)
    if call.name == INTEGRAL:
        knots, cell, share = _on_knots(evaluate(call.inputs[1], leaves))
        values = evaluate(call.inputs[0], lambda _: knots).expand(_KNOTS)
        sums = torch.cat([0 * values[:1], torch.cumulative_trapezoid(values)])
        mean = values[cell] + share / 2 * values.diff()[cell]
        return (sums[cell] + share * mean) * (knots[1] - knots[0])
    inputs = torch.broadcast_tensors(*(evaluate(part, leaves) for part in call.inputs))
    if len(inputs) > 1 or inputs[0].numel() <= _KNOTS:
        return _sloped(call.curve, inputs, call.slopes)
    knots, cell, share = _on_knots(inputs[0])
    values = _sloped(call.curve, [knots], call.slopes)
    return values[cell] + share * values.diff()[cell]


def _on_knots(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Even knots over the values' range, and the interval and the place in it of each value."""
    low, high = map(float, values.detach().nan_to_num().aminmax())
    place = (values - low) * ((_KNOTS - 1) / (high - low or 1))
    cell = place.detach().nan_to_num().long().clamp(0, _KNOTS - 2)
    return torch.linspace(low, high, _KNOTS, dtype=torch.float64), cell, place - cell


def _sloped(curve: Any, inputs: Sequence[Tensor], slopes: tuple[int, ...]) -> Tensor:
    """Central differences serve curves whose own derivative is missing or has kinks."""
    if not slopes:
        return curve(*inputs)
    index, step = slopes[0], _STEP * float(curve.spreads[slopes[0]])
    ahead, behind = (
        _sloped(curve, [x + sign * step * (i == index) for i, x in enumerate(inputs)], slopes[1:])
        for sign in (1, -1)
    )
    return (ahead - behind) / (2 * step)
