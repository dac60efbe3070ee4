"""S⁻¹ by conjugate gradients, for linear laws whose rows are too many to factorise.

With constant gains S is a sum of Kronecker products. In each axis's own modes, most factors are
diagonal, and the diagonal of the whole is a good preconditioner.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from .banded import multiply
from .propagation import Propagation

_MOST_WORK = 4e7
"""Rows times the sum of the axes' lengths: the products in one dense step on every axis."""
_MOST_DENSE = 3e7
_TOLERANCE = 1e-3
_MOST_ITERATIONS = 120


def can_iterate(propagation: Propagation) -> bool:
    reading = propagation.reading
    work = reading.size * sum(reading.shape)
    dense = max(len(rows) * max(rows.size, 25 * len(rows)) for rows in reading.factors)
    return propagation.linear and reading.plain and work <= _MOST_WORK and dense <= _MOST_DENSE


def iterative_solver(law: Propagation) -> Callable[[Tensor], Tensor]:
    """S⁻¹ for a one-column propagation, acting on (batch, rows)."""
    pairs, shape = law.layer_pairs(), law.reading.shape
    modes, factors = [], []
    for axis, rows in enumerate(law.reading.factors):
        kinds = {pair[axis] for pair in pairs}
        highest = max(map(max, kinds))
        layers = {k: rows.matrix(k) for k in {0, *sum(kinds, ())}}
        dense = {k: layer.T.toarray() for k, layer in layers.items()}
        wanted = {(min(kind), max(kind)) for kind in {*kinds, (0, 0), (highest, highest)}}
        products = {(a, b): torch.from_numpy(layers[a] @ dense[b]) for a, b in wanted}
        products = {kind[::-1]: product.T for kind, product in products.items()} | products
        basis = linalg.eigh(products[highest, highest].numpy(), products[0, 0].numpy())[1]
        modes.append(torch.from_numpy(basis))
        factors.append({kind: modes[-1].T @ products[kind] @ modes[-1] for kind in kinds})

    diagonal, exact, couplings = (
        torch.zeros(shape, dtype=torch.float64),
        torch.zeros(shape, dtype=torch.float64),
        [],
    )
    for pair, weight in pairs.items():
        matrices = [of_axis[kind] for of_axis, kind in zip(factors, pair, strict=True)]
        part = weight * reduce(lambda a, b: a[..., None] * b, map(torch.diagonal, matrices))
        diagonal += part
        dense = [
            (axis, m)
            for axis, (m, kind) in enumerate(zip(matrices, pair, strict=True))
            if kind != (0, 0)
        ]
        if all(_is_diagonal(matrix) for _, matrix in dense):
            exact += part
        else:
            couplings.append((weight, dense))

    def through(values: Tensor, matrices: list[tuple[int, Tensor]]) -> Tensor:
        return reduce(lambda image, step: multiply(step[1], image, step[0] + 1), matrices, values)

    def covariance(values: Tensor) -> Tensor:
        image = exact * values
        for weight, matrices in couplings:
            image.add_(through(values, matrices), alpha=weight)
        return image

    def solve(rows: Tensor) -> Tensor:
        sides = through(
            rows.reshape(-1, *shape), [(axis, basis.T) for axis, basis in enumerate(modes)]
        )
        solutions = torch.cat(
            [_conjugate_gradients(covariance, diagonal, side[None]) for side in sides]
        )
        return through(solutions, list(enumerate(modes))).flatten(1)

    return solve


def _is_diagonal(matrix: Tensor) -> bool:
    return bool(
        np.isclose(matrix.square().sum(), matrix.diagonal().square().sum(), rtol=1e-13, atol=0)
    )


def _conjugate_gradients(
    apply: Callable[[Tensor], Tensor], diagonal: Tensor, side: Tensor
) -> Tensor:
    solution, residual = torch.zeros_like(side), side.clone()
    direction = residual / diagonal
    size = first = float(residual.view(-1) @ direction.view(-1))
    for _ in range(_MOST_ITERATIONS):
        if size <= _TOLERANCE**2 * first:
            return solution
        image = apply(direction)
        step = size / float(direction.view(-1) @ image.view(-1))
        solution.add_(direction, alpha=step)
        preconditioned = residual.sub_(image, alpha=step) / diagonal
        size, previous = float(residual.view(-1) @ preconditioned.view(-1)), size
        direction = preconditioned.add_(direction, alpha=size / previous)
    raise np.linalg.LinAlgError("an inexact solution would bias the fit")
