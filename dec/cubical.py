"""Cubical complexes: products of evenly or unevenly spaced axes."""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import combinations, product

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .complex import CellComplex
from .errors import InputError
from .forms import Form
from .linear import diagonal, kron
from .shapes import simplex

Family = tuple[int, ...]
"""The axes along which a cell extends."""


def lattice(axes: Sequence[np.ndarray]) -> np.ndarray:
    """Every combination (point, axis) of coordinates, in C order."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


class CubicalComplex(CellComplex):
    """The grid spanned by one increasing coordinate array per axis; a point if there is none.

    k-cells come in `families(k)`, and in C order within a family. The dual's corners are the
    centres of the cells. On a `periodic` axis the last coordinate is the first again.
    """

    def __init__(self, *coordinates: ArrayLike, periodic: bool | Sequence[bool] = False) -> None:
        self.coordinates = tuple(np.asarray(axis, dtype=float) for axis in coordinates)
        if not all(x.ndim == 1 and len(x) > 1 and (np.diff(x) > 0).all() for x in self.coordinates):
            raise InputError("each axis needs at least two strictly increasing coordinates")
        if not all(np.isfinite(x).all() for x in self.coordinates):
            raise InputError("coordinates must be finite")
        self.dimension = len(self.coordinates)
        if np.shape(periodic) not in ((), (self.dimension,)):
            raise InputError(
                f"periodic needs one boolean, or one for each of {self.dimension} axes"
            )
        self.periodic = tuple(np.full(self.dimension, periodic, bool).tolist())
        self.lengths = [np.diff(x) for x in self.coordinates]
        if any(wraps and len(h) < 2 for wraps, h in zip(self.periodic, self.lengths, strict=True)):
            raise InputError("a periodic axis needs at least two cells")
        self._dual_lengths = [self.ends(i, 0.5, 0.5).T @ h for i, h in enumerate(self.lengths)]

    def families(self, k: int) -> list[Family]:
        """The kinds of k-cell, in the order of their numbering."""
        return list(combinations(range(self.dimension), Form(k).site(self.dimension)))

    def centres(self, family: Family) -> list[np.ndarray]:
        """The coordinates, on each axis, of the centres of a family's cells."""
        return [
            (x[1:] + x[:-1]) / 2 if i in family else x[: len(x) - self.periodic[i]]
            for i, x in enumerate(self.coordinates)
        ]

    @cached_property
    def points(self) -> np.ndarray:
        """The vertices (vertex, axis)."""
        return lattice(self.centres(()))

    def split(self, k: int, values: np.ndarray) -> dict[Family, np.ndarray]:
        """Values on the k-cells as one array for each family."""
        shapes = {f: [len(x) for x in self.centres(f)] for f in self.families(k)}
        parts = np.split(values, np.cumsum([np.prod(s, dtype=int) for s in shapes.values()])[:-1])
        return {f: part.reshape(shapes[f]) for f, part in zip(shapes, parts, strict=True)}

    def ends(self, axis: int, tail: float, head: float) -> sparse.csr_array:
        """The matrix that combines the values at the two ends of each interval of an axis."""
        edges = np.arange(len(self.lengths[axis]))
        points = len(edges) + 1 - self.periodic[axis]
        entries = np.tile([tail, head], len(edges)), np.c_[edges, (edges + 1) % points].ravel()
        return sparse.csr_array((*entries, 2 * np.arange(len(edges) + 1)), (len(edges), points))

    def whitney(self, family: Family, at: Sequence[float]) -> sparse.csr_array:
        """From a family's integrals to their form's value at the same place in each top cell."""
        return kron(
            [
                diagonal(1 / self.lengths[i]) if i in family else self.ends(i, 1 - t, t)
                for i, t in enumerate(at)
            ]
        )

    def d(self, k: int) -> sparse.csr_array:
        Form(k).d(self.dimension)
        blocks = [[self._faces(a, b) for b in self.families(k)] for a in self.families(k + 1)]
        return blocks[0][0] if self.dimension == 1 else sparse.csr_array(sparse.bmat(blocks))

    def volumes(self, k: int) -> np.ndarray:
        return self._products(k, self.lengths, [np.ones(len(h)) for h in self._dual_lengths])

    def _star(self, k: int, kind: str | None, material: np.ndarray | None) -> sparse.csr_array:
        if material is None and kind != "galerkin":
            return diagonal(self._products(k, [1 / h for h in self.lengths], self._dual_lengths))
        # Gauss points give the Galerkin star, and the cells' corners the diagonal one.
        nodes = simplex(1).quadrature(2)[0].ravel().tolist() if kind == "galerkin" else [0.0, 1.0]
        amounts = self.volumes(self.dimension) * (1 if material is None else material)
        shares, blocks = diagonal(amounts / 2 ** (self.dimension - k)), []
        for family in self.families(k):
            places = product(*([0.5] if i in family else nodes for i in range(self.dimension)))
            forms = [self.whitney(family, at) for at in places]
            blocks.append(sum(form.T @ shares @ form for form in forms))
        return sparse.csr_array(sparse.block_diag(blocks))

    def average(self, source: Family, target: Family) -> sparse.csr_array:
        """Carry pointwise values from the centres of one family's cells to another's."""
        blocks = self._identities(source)
        for axis in set(source) ^ set(target):
            blocks[axis] = self.ends(axis, 0.5, 0.5)
            if axis in source:
                shares = diagonal(1 / self._dual_lengths[axis]) @ blocks[axis].T
                blocks[axis] = sparse.csr_array(shares @ diagonal(self.lengths[axis]))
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
        blocks[axis] = self.ends(axis, -sign, sign)
        return kron(blocks)

    def _products(self, k: int, along: list[np.ndarray], across: list[np.ndarray]) -> np.ndarray:
        def measures(family: Family) -> np.ndarray:
            lengths = [(along if i in family else across)[i] for i in range(self.dimension)]
            return reduce(np.multiply.outer, lengths, np.ones(1)).ravel()

        return np.concatenate([measures(family) for family in self.families(k)])
