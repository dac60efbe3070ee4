"""Cubical complexes: products of evenly or unevenly spaced axes."""

from functools import reduce
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .complex import CellComplex, diagonal, kron
from .errors import InputError
from .forms import Form

Family = tuple[int, ...]
"""The axes along which a cell extends."""


def _edge_matrix(points: int, tail: float, head: float) -> sparse.csr_array:
    edges = np.arange(points - 1)
    return sparse.csr_array(
        (np.tile([tail, head], len(edges)), np.c_[edges, edges + 1].ravel(), 2 * np.arange(points)),
        shape=(len(edges), points),
    )


class CubicalComplex(CellComplex):
    """The grid spanned by one increasing coordinate array per axis; a point if there is none.

    k-cells come in `families(k)`, and in C order within a family. The dual's corners are the
    centres of the cells.
    """

    def __init__(self, *coordinates: ArrayLike) -> None:
        self.coordinates = tuple(np.asarray(axis, dtype=float) for axis in coordinates)
        if not all(x.ndim == 1 and len(x) > 1 and (np.diff(x) > 0).all() for x in self.coordinates):
            raise InputError("each axis needs at least two strictly increasing coordinates")
        self.dimension = len(self.coordinates)
        self._lengths = [np.diff(x) for x in self.coordinates]
        self._dual_lengths = [np.convolve(h, [0.5, 0.5]) for h in self._lengths]

    def families(self, k: int) -> list[Family]:
        """The kinds of k-cell, in the order of their numbering."""
        return list(combinations(range(self.dimension), Form(k).site(self.dimension)))

    def centres(self, family: Family) -> list[np.ndarray]:
        """The coordinates, on each axis, of the centres of a family's cells."""
        return [(x[1:] + x[:-1]) / 2 if i in family else x for i, x in enumerate(self.coordinates)]

    def d(self, k: int) -> sparse.csr_array:
        Form(k).d(self.dimension)
        blocks = [[self._faces(a, b) for b in self.families(k)] for a in self.families(k + 1)]
        return blocks[0][0] if self.dimension == 1 else sparse.csr_array(sparse.bmat(blocks))

    def volumes(self, k: int) -> np.ndarray:
        return self._per_cell(k, self._lengths, [np.ones(len(x)) for x in self.coordinates])

    def dual_volumes(self, k: int) -> np.ndarray:
        return self._per_cell(k, [np.ones(len(h)) for h in self._lengths], self._dual_lengths)

    def average(self, source: Family, target: Family) -> sparse.csr_array:
        """Carry pointwise values from the centres of one family's cells to another's."""
        blocks = self._identities(source)
        for axis in set(source) ^ set(target):
            blocks[axis] = _edge_matrix(len(self.coordinates[axis]), 0.5, 0.5)
            if axis in source:
                shares = diagonal(1 / self._dual_lengths[axis]) @ blocks[axis].T
                blocks[axis] = sparse.csr_array(shares @ diagonal(self._lengths[axis]))
        return kron(blocks)

    def _identities(self, family: Family) -> list[sparse.csr_array]:
        return [diagonal(np.ones(len(x))) for x in self.centres(family)]

    def _faces(self, cell: Family, face: Family) -> sparse.csr_array:
        if not set(face) < set(cell):
            rows, columns = (np.prod([len(x) for x in self.centres(f)]) for f in (cell, face))
            return sparse.csr_array((rows, columns))
        (axis,) = set(cell) - set(face)
        sign = (-1.0) ** cell.index(axis)
        blocks = self._identities(face)
        blocks[axis] = _edge_matrix(len(self.coordinates[axis]), -sign, sign)
        return kron(blocks)

    def _per_cell(self, k: int, along: list[np.ndarray], across: list[np.ndarray]) -> np.ndarray:
        def measures(family: Family) -> np.ndarray:
            lengths = [(along if i in family else across)[i] for i in range(self.dimension)]
            return reduce(np.multiply.outer, lengths, np.ones(1)).ravel()

        return np.concatenate([measures(family) for family in self.families(k)])
