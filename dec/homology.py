"""Ranks and cocycles of a cochain complex, by exact sparse elimination."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu


def _least_per_group(groups: np.ndarray, priority: np.ndarray, size: int) -> np.ndarray:
    least = np.full(size, np.inf)
    np.minimum.at(least, groups, priority)
    return priority == least[groups]


def _pivots(matrix: sparse.csr_array, draw: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns that meet in a diagonal submatrix, chosen to cause little fill."""
    lengths, columns = np.diff(matrix.indptr), matrix.indices
    rows = np.repeat(np.arange(len(lengths)), lengths)
    fill = (lengths[rows] - 1.0) * (np.bincount(columns)[columns] - 1.0)
    # Chance breaks ties, so that a fixed share of the candidates wins in any numbering.
    priority = (fill + 1) * (1 + draw.random(len(rows)))
    (chosen,) = (np.abs(matrix.data) == 1).nonzero()  # units keep the entries integers
    if not len(chosen):
        chosen = np.array([np.abs(matrix.data).argmax()])
    for groups, size in ((columns, columns.max() + 1), (rows, len(lengths))):
        chosen = chosen[_least_per_group(groups[chosen], priority[chosen], size)]
    chosen = chosen[np.argsort(priority[chosen])]
    clashes = matrix[rows[chosen]][:, columns[chosen]].tocoo()
    losers = np.maximum(clashes.row, clashes.col)[clashes.row != clashes.col]
    chosen = np.delete(chosen, losers)
    return rows[chosen], columns[chosen]


def eliminate(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of a largest invertible submatrix of an integer matrix."""
    draw = np.random.default_rng(0)
    row_names, column_names = (np.arange(size) for size in matrix.shape or ())
    found = [np.zeros((2, 0), int)]
    while matrix.nnz:
        rows, columns = _pivots(matrix, draw)
        found.append(np.array([row_names[rows], column_names[columns]]))
        scaled = sparse.diags_array(1 / matrix[rows, columns]) @ matrix[rows]
        matrix = sparse.csr_array(matrix - matrix[:, columns] @ scaled)
        matrix.data[np.abs(matrix.data) < 1e-9] = 0  # rounding, after a pivot that was no unit
        matrix.eliminate_zeros()
        live_rows = np.diff(matrix.indptr) > 0
        live_columns = np.bincount(matrix.indices, minlength=len(column_names)) > 0
        matrix = matrix[live_rows][:, live_columns]
        row_names, column_names = row_names[live_rows], column_names[live_columns]
    rows, columns = np.concatenate(found, axis=1)
    return rows, columns


class Cohomology:
    """Pairs k-cells with (k+1)-cells, as a spanning tree pairs vertices with edges.

    The k-cells `lower[k]` and the (k+1)-cells `upper[k]` meet in a largest invertible part of
    d(k). The cells `unpaired[k]` are as many as the k-th Betti number over the reals.
    """

    def __init__(self, counts: Sequence[int], coboundaries: Sequence[sparse.csr_array]) -> None:
        self._coboundaries, self._counts = coboundaries, counts
        self.lower: list[np.ndarray] = []
        self.upper: list[np.ndarray] = []
        self.unpaired: list[np.ndarray] = []
        free = np.arange(counts[0])
        for d, count in zip(coboundaries, counts[1:], strict=True):
            rows, columns = eliminate(d[:, free])  # d∘d = 0 makes the other columns dependent
            self.lower.append(free[columns])
            self.upper.append(rows)
            self.unpaired.append(np.delete(free, columns))
            free = np.delete(np.arange(count), rows)
        self.unpaired.append(free)

    def cocycles(self, k: int) -> np.ndarray:
        """Columns of closed k-cochains that span the cohomology."""
        seeds = self.unpaired[k]
        basis = np.zeros((self._counts[k], len(seeds)))
        basis[seeds, np.arange(len(seeds))] = 1
        if len(seeds) and k < len(self.lower) and len(self.lower[k]):
            basis -= self.gauge(k).fixed(basis)
        return basis

    def gauge(self, k: int) -> "Gauge":
        return Gauge(self._coboundaries[k][self.upper[k]], self.lower[k])


class Gauge:
    """Independent rows `d` of a coboundary, with the `cells` on which they are invertible."""

    def __init__(self, d: sparse.csr_array, cells: np.ndarray) -> None:
        self._d, self._cells = d, cells
        # Both are in the order of their elimination, which caused little fill.
        self._factors = splu(d[:, cells].tocsc(), "NATURAL", 0.0)

    def fixed(self, values: np.ndarray) -> np.ndarray:
        """The cochains that have the same coboundaries, and are zero on all other cells."""
        fixed = np.zeros_like(values)
        fixed[self._cells] = self._factors.solve(self._d @ values)
        return fixed

    def completed(self, loads: np.ndarray) -> np.ndarray:
        """The chains that are boundaries, and equal `loads` on these cells."""
        return self._d.T @ self._factors.solve(loads[self._cells], "T")
