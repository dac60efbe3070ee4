"""Small dense algebra on many cells at once. Cells run along the last axis."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

CHUNK = 1 << 13
"""Cells handled at once, so that a step's temporaries stay in cache."""

LONG_CHUNK = 1 << 15
"""The same for steps that have few temporaries."""


def chunks(count: int, size: int = CHUNK) -> Iterator[slice]:
    """Slices that cover `count` items."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The scalar product along the first axis."""
    return np.einsum("i...,i...->...", a, b)


def minors(matrix: np.ndarray, k: int) -> np.ndarray:
    """The k x k minors over the first two axes: the action of a linear map on k-vectors."""

    def determinant(rows: tuple[int, ...], columns: tuple[int, ...]) -> np.ndarray:
        if len(rows) < 2:
            return matrix[rows[0], columns[0]] if rows else np.ones(matrix.shape[2:])
        terms = [
            matrix[rows[0], column] * determinant(rows[1:], columns[:i] + columns[i + 1 :])
            for i, column in enumerate(columns)
        ]
        return np.asarray(sum(terms[::2]) - sum(terms[1::2]))

    rows, columns = (list(combinations(range(size), k)) for size in matrix.shape[:2])
    return np.array([[determinant(r, c) for c in columns] for r in rows])


class Frame:
    """Tangent vectors (vector, coordinate, ...) as an upper triangle in an orthonormal basis.

    Gram-Schmidt keeps the digits of a sliver, which its Gram matrix would lose.
    """

    def __init__(self, tangents: np.ndarray) -> None:
        self.size = len(tangents)
        self.triangle = np.zeros((self.size, self.size, *tangents.shape[2:]))
        self.basis: list[np.ndarray] = []
        for j, rest in enumerate(tangents):
            for i, unit in enumerate(self.basis):
                self.triangle[i, j] = along = dot(unit, rest)
                rest = rest - along * unit
            self.triangle[j, j] = height = np.sqrt(dot(rest, rest))
            self.basis.append(rest * (1 / np.maximum(height, np.finfo(float).tiny)))

    @property
    def heights(self) -> np.ndarray:
        """The distance of each vector from the span of those before it."""
        return np.einsum("ii...->i...", self.triangle)

    @property
    def volume(self) -> np.ndarray:
        """The measure of the parallelepiped."""
        return self.heights.prod(0)

    @cached_property
    def inverse(self) -> np.ndarray:
        """Row i is the gradient of reference coordinate i, in the orthonormal basis."""
        inverse = np.zeros_like(self.triangle)
        for j in range(self.size):
            inverse[j, j] = 1 / self.triangle[j, j]
            for i in range(j):
                inverse[i, j] = -dot(inverse[i, i:j], self.triangle[i:j, j]) * inverse[j, j]
        return inverse
