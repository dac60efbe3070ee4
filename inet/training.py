"""Unknowns inside functions, and modules, trained through the torch graph of a net's rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from ..dec import InputError
from .evaluation import evaluate
from .functions import (
    BRACKET,
    IDENTITY,
    Call,
    Factor,
    Monomial,
    Unknown,
    arguments,
    atoms,
    factors_within,
    renamed,
)
from .integral import IntegralReading
from .kronecker import contract
from .terms import Column, Jet

_STARTS_TIMES_SAMPLES, _FEWEST_STARTS, _MOST_STARTS = 2e7, 40, 600
_REFINED = 5
_RANGE, _PERIODIC_RANGE = 30.0, 400.0
"""An unknown starts within this factor of the size at which it matters."""
_ITERATIONS, _MODULE_ITERATIONS = 60, 300
_FAILED = 50.0
_ALIKE = 0.01


class Equation(NamedTuple):
    """Columns by the unknowns that multiply them, the known one first, and where to read them."""

    parts: Mapping[Monomial, Column]
    reading: IntegralReading


def inner_unknowns(columns: Iterable[Column]) -> list[Unknown]:
    found = (u for column in columns for term in column for u in atoms(term.function, Unknown))
    return list(dict.fromkeys(found))


class Graph:
    """The unexplained share of some equations, as a function of the unknowns inside them.

    The unknowns that multiply columns are solved for within the graph, so they need no start.
    """

    def __init__(self, equations: Sequence[Equation]) -> None:
        self.equations = equations
        self.unknowns = inner_unknowns(c for each in equations for c in each.parts.values())
        self.leaves = cache(lambda index, jet: self._leaf(index, jet))

    def loss(self, values: Sequence[Tensor]) -> tuple[Tensor, dict[Monomial, float]]:
        """The sum of the shares' logarithms, and the best outer unknowns."""
        bound = {u: Unknown(u.name, value) for u, value in zip(self.unknowns, values, strict=True)}
        total, outer = torch.zeros((), dtype=torch.float64), {}
        for index, equation in enumerate(self.equations):
            rows = torch.stack([self._rows(index, c, bound) for c in equation.parts.values()])
            sizes = torch.linalg.vector_norm(rows.detach(), dim=1)
            if not (torch.isfinite(sizes).all() and sizes[0]):
                return total + _FAILED, {}
            lead, others = rows[0], rows[1:] / sizes[1:, None].clamp(min=1e-300)
            gram = others @ others.T + 1e-12 * torch.eye(len(others))
            solution = -torch.linalg.solve(gram, others @ lead).detach()
            share = (lead + solution @ others).square().sum() / lead.square().sum()
            total = total + (share + 1e-14).log()
            outer |= zip(list(equation.parts)[1:], (solution / sizes[1:]).tolist(), strict=True)
        return total, outer

    def size(self, index: int, function: Monomial) -> float:
        """The root-mean-square of a function that has no unknown in it."""
        with torch.no_grad():
            values = evaluate([(function, 1.0)], lambda jet: self.leaves(index, jet))
        return float(values.square().nanmean().sqrt())

    def _leaf(self, index: int, jet: Jet) -> Tensor:
        return self.equations[index].reading.observation.nested(jet)

    def _rows(self, index: int, column: Column, bound: Mapping[Any, Unknown]) -> Tensor:
        reading, total = self.equations[index].reading, 0
        for term, weight in reading.observation.terms_of(column).items():
            if not (atoms(term.function, Unknown) or atoms(term.function, Call)):
                total = total + weight * reading.rows([term])[0]
                continue
            function = renamed(term.function, lambda atom: bound.get(atom, atom))
            values = evaluate([(function, weight)], lambda jet: self.leaves(index, jet))
            layers = reading.observation.orders(term.along)
            values = values.expand(reading.observation.data.shape)
            rows = contract(values, reading.axes, [layers])[layers].reshape(-1)
            total = total + reading.projected(rows)
        return total + torch.zeros(reading.size, dtype=torch.float64)


def train(
    equations: Sequence[Equation], start: Mapping[str, float], modules: Sequence[torch.nn.Module]
) -> dict[Monomial, float]:
    """The best value of each unknown or product of unknowns. The modules are trained in place."""
    graph = Graph(equations)
    weights = [p for module in modules for p in module.parameters() if p.requires_grad]
    scales = np.array(
        [abs(start.get(u.name, 0)) or _natural_size(graph, u) for u in graph.unknowns]
    )

    def loss(relative: Tensor) -> tuple[Tensor, dict[Monomial, float]]:
        return graph.loss(list(relative * torch.from_numpy(scales)))

    with torch.no_grad():
        starts = sorted(
            _starts(graph, start, scales), key=lambda x: float(loss(torch.tensor(x))[0])
        )
    trials = [_descend(loss, x, weights) for x in starts[: 1 if weights else _REFINED]]
    least = min(value for value, _ in trials)
    if least >= _FAILED:
        raise InputError(
            "the law is not finite on this data at any starting value that was tried; "
            "give one with --start"
        )
    # Signs and whole turns inside a function often make no difference.
    alike = [x for value, x in trials if value < least + _ALIKE]
    alike += [
        np.where(own, ((x * scales + np.pi) % (2 * np.pi) - np.pi) / scales, x)
        for x in alike
        for own in np.eye(len(x), dtype=bool)
    ]
    with torch.no_grad():
        scored = [(x, *loss(torch.tensor(x))) for x in alike]
        best, outer = min(
            ((x, outer) for x, value, outer in scored if value < least + _ALIKE),
            key=lambda p: (sum(p[0] < 0) + sum(v < 0 for v in p[1].values()), abs(p[0]).sum()),
        )
    return outer | {(Factor(u),): x for u, x in zip(graph.unknowns, best * scales, strict=True)}


def _descend(
    loss: Callable[[Tensor], tuple[Tensor, Any]], start: np.ndarray, weights: Sequence[Tensor]
) -> tuple[float, np.ndarray]:
    own = torch.tensor(start, requires_grad=True)
    every = [own, *weights]

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        torch.nn.utils.vector_to_parameters(torch.tensor(flat), every)
        value = loss(own)[0]
        if not value.requires_grad:
            return float(value), np.zeros_like(flat)
        slopes = torch.autograd.grad(value, every, materialize_grads=True)
        return float(value.detach()), torch.cat(
            [s.reshape(-1) for s in slopes]
        ).nan_to_num().numpy()

    first = torch.nn.utils.parameters_to_vector(every).detach().numpy()
    options = {"maxiter": _MODULE_ITERATIONS if weights else _ITERATIONS, "ftol": 1e-7}
    best = minimize(objective, first, jac=True, method="L-BFGS-B", options=options).x
    return objective(best)[0], best[: len(start)]


def _starts(graph: Graph, given: Mapping[str, float], scales: np.ndarray) -> np.ndarray:
    """Starting values relative to `scales`, of either sign and evenly spread in size."""
    fixed = np.array([given.get(u.name, np.nan) for u in graph.unknowns]) / scales
    if np.isfinite(fixed).all():
        return fixed[None]
    samples = sum(np.prod(each.reading.observation.data.shape) for each in graph.equations)
    count = int(np.clip(_STARTS_TIMES_SAMPLES / samples, _FEWEST_STARTS, _MOST_STARTS))
    periodic = {
        unknown
        for _, factor in _factors(graph)
        if factor.kind in ("sin", "cos") and any(jet.coordinate for jet in arguments((factor,)))
        for unknown in atoms((factor,), Unknown)
    }
    highest = np.log([_PERIODIC_RANGE if u in periodic else _RANGE for u in graph.unknowns])
    draw, shape = np.random.default_rng(0), (count, len(scales))
    sizes = np.exp(draw.uniform(-np.log(_RANGE), highest, shape))
    return np.where(np.isfinite(fixed), fixed, sizes * draw.choice([1, 1, -1], shape))


def _factors(graph: Graph) -> Iterable[tuple[int, Factor]]:
    for index, equation in enumerate(graph.equations):
        for term in (term for column in equation.parts.values() for term in column):
            yield from ((index, factor) for factor in factors_within(term.function))


def _natural_size(graph: Graph, unknown: Unknown) -> float:
    """The value at which an unknown's term rivals the rest of its bracket, or else 1 radian."""

    def known(function: Monomial) -> Monomial:
        return tuple(factor for factor in function if not atoms((factor,), Unknown))

    for index, factor in _factors(graph):
        call = factor.argument
        for part in call.inputs if isinstance(call, Call) and call.name == BRACKET else ():
            sizes = {f: abs(weight) * graph.size(index, known(f)) for f, weight in part}
            rest = sum(size for f, size in sizes.items() if known(f) == f)
            reference = rest if rest and factor.kind == IDENTITY else 1
            for function, size in sizes.items():
                for own in function:
                    if own.argument == unknown and 0 < size < np.inf:
                        return (reference / size) ** (1 / own.power)
    return 1.0
