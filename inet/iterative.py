"""S⁻¹ by conjugate gradients, for linear laws whose rows are too many to factorise.

With constant gains S is a sum of Kronecker products. In each axis's own modes, most factors are
diagonal, and the diagonal of the whole is a good preconditioner.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import cache, partial, reduce

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from ..dec.overlaps import row_products
from .banded import multiply
from .integral import IntegralReading
from .propagation import Propagation

_MOST_WORK = 4e7
"""Rows times the sum of the axes' lengths: the products in one dense step on every axis."""
_MOST_DENSE = 3e7
_TOLERANCE = 1e-3
_MOST_ITERATIONS, _REMEMBERED = 120, 4


def can_iterate(reading: IntegralReading) -> bool:
    """Whether the rows are few enough. The law must be linear too."""
    work = reading.size * sum(reading.shape)
    dense = max(len(rows) * max(rows.size, 25 * len(rows)) for rows in reading.factors)
    return reading.plain and work <= _MOST_WORK and dense <= _MOST_DENSE


def iterative_solver(law: Propagation) -> Callable[[Tensor], Tensor]:
    """S⁻¹ for a one-column propagation, acting on (batch, rows)."""
    pairs, shape = law.layer_pairs(), law.reading.shape
    modes, factors = [], []
    for axis, rows in enumerate(law.reading.factors):
        kinds = {pair[axis] for pair in pairs}
        highest = max(map(max, kinds))
        layers = {k: rows.matrix(k) for k in {0, *sum(kinds, ())}}
        wanted = {(min(kind), max(kind)) for kind in {*kinds, (0, 0), (highest, highest)}}
        products = {
            (a, b): torch.from_numpy(row_products(layers[a], layers[b]).toarray())
            for a, b in wanted
        }
        products = {kind[::-1]: product.T for kind, product in products.items()} | products
        basis = linalg.eigh(products[highest, highest].numpy(), products[0, 0].numpy())[1]
        modes.append(torch.from_numpy(basis))
        factors.append({kind: modes[-1].T @ products[kind] @ modes[-1] for kind in kinds})

    diagonal, exact = torch.zeros(2, *shape, dtype=torch.float64)
    couplings = defaultdict(list)
    for pair, weight in pairs.items():
        matrices = [of_axis[kind] for of_axis, kind in zip(factors, pair, strict=True)]
        part = weight * reduce(lambda a, b: a[..., None] * b, map(torch.diagonal, matrices))
        diagonal += part
        steps = tuple((axis, kind) for axis, kind in enumerate(pair) if kind != (0, 0))
        if all(_is_diagonal(matrices[axis]) for axis, _ in steps):
            exact += part
        elif weight:
            couplings[steps[:1]].append((weight, steps[1:]))

    def through(values: Tensor, matrices: Iterable[tuple[int, Tensor]]) -> Tensor:
        return reduce(lambda image, step: multiply(step[1], image, step[0] + 1), matrices, values)

    def product(values: Tensor, steps: Iterable[tuple[int, tuple[int, int]]]) -> Tensor:
        return through(values, ((axis, factors[axis][kind]) for axis, kind in steps))

    def covariance(values: Tensor) -> Tensor:
        """Couplings that have a factor in common share its product."""
        image, inner = exact * values, cache(partial(product, values))
        for outer, ((weight, steps), *others) in couplings.items():
            total = inner(steps)
            for other, steps in others:
                total = torch.add(total, inner(steps), alpha=other / weight)
            image.add_(product(total, outer), alpha=weight)
        return image

    solver = _ConjugateGradients(covariance, diagonal)

    def solve(rows: Tensor) -> Tensor:
        sides = through(
            rows.reshape(-1, *shape), [(axis, basis.T) for axis, basis in enumerate(modes)]
        )
        solutions = torch.cat([solver.solve(side[None]) for side in sides])
        return through(solutions, list(enumerate(modes))).flatten(1)

    return solve


def _is_diagonal(matrix: Tensor) -> bool:
    return bool(
        np.isclose(matrix.square().sum(), matrix.diagonal().square().sum(), rtol=1e-13, atol=0)
    )


class _ConjugateGradients:
    """Each solve starts from the last few solutions, since a fit's right-hand sides are alike."""

    def __init__(self, apply: Callable[[Tensor], Tensor], diagonal: Tensor) -> None:
        self._apply, self._diagonal = apply, diagonal
        self._solved: deque[tuple[Tensor, Tensor]] = deque(maxlen=_REMEMBERED)

    def solve(self, side: Tensor) -> Tensor:
        solution, residual = torch.zeros_like(side), side.clone()

        def descend(direction: Tensor, image: Tensor) -> None:
            step = _dot(direction, residual) / (_dot(direction, image) + 1e-300)
            solution.add_(direction, alpha=step)
            residual.sub_(image, alpha=step)

        for earlier in self._solved:
            descend(*earlier)
        direction = residual / self._diagonal
        size, first = _dot(residual, direction), _dot(side, side / self._diagonal)
        for _ in range(_MOST_ITERATIONS):
            if size <= _TOLERANCE**2 * first:
                self._solved.append((solution, side - residual))
                return solution
            descend(direction, self._apply(direction))
            preconditioned = residual / self._diagonal
            size, previous = _dot(residual, preconditioned), size
            direction = preconditioned.add_(direction, alpha=size / previous)
        raise np.linalg.LinAlgError("an inexact solution would bias the fit")


def _dot(a: Tensor, b: Tensor) -> float:
    return float(a.view(-1) @ b.view(-1))
