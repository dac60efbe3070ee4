"""Graphs as one-dimensional complexes: circuits, trusses and pipe networks."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from .complex import CellComplex
from .errors import InputError
from .forms import Form
from .linear import diagonal


class Graph(CellComplex):
    """Directed `edges` (count, 2), which may be parallel or loops, with optional `lengths`."""

    dimension = 1

    def __init__(
        self, edges: ArrayLike, lengths: ArrayLike = 1.0, nodes: int | None = None
    ) -> None:
        self.edges = np.array(edges)
        if self.edges.shape[1:] != (2,) or self.edges.dtype.kind not in "iu" or not self.edges.size:
            raise InputError("edges need a pair of integer nodes for each of one or more edges")
        self._nodes = int(self.edges.max()) + 1 if nodes is None else nodes
        if self.edges.min() < 0 or self.edges.max() >= self._nodes:
            raise InputError(f"edges must join nodes from 0 to {self._nodes - 1}")
        self._lengths = self.per_cell(1, lengths, "lengths")
        if (self._lengths <= 0).any():
            raise InputError(
                f"edge {self._lengths.argmin()} is degenerate: its length is not positive"
            )

    def count(self, k: int) -> int:
        return len(self.edges) if Form(k).site(1) else self._nodes

    def d(self, k: int) -> sparse.csr_array:
        Form(k).d(1)
        return self._at_end(1) - self._at_end(0)

    def volumes(self, k: int) -> np.ndarray:
        return self._lengths if Form(k).site(1) else np.ones(self._nodes)

    def on_boundary(self, k: int) -> np.ndarray:
        if Form(k).site(1):
            return np.zeros(len(self.edges), bool)
        return np.bincount(self.edges.ravel(), minlength=self._nodes) == 1  # a loop counts twice

    def corner_means(self, k: int) -> sparse.csr_array:
        if Form(k).site(1):  # d does not know where a loop is attached
            return (self._at_end(0) + self._at_end(1)) / 2
        return super().corner_means(k)

    def cycle_basis(self) -> sparse.csr_array:
        """Signed rows (cycle, edge): each edge outside a breadth-first forest, closed within it."""
        depths, branches = self._forest()
        chords = np.setdiff1d(np.arange(len(self.edges)), branches)
        cycles, ends = np.arange(len(chords)), self.edges[chords]
        entries = [(np.ones(len(chords)), cycles, chords)]
        while len(cycles):  # the deeper end of each open path climbs one branch
            unclosed = ends[:, 0] != ends[:, 1]
            cycles, ends = cycles[unclosed], ends[unclosed]
            deeper = np.arange(len(ends)), depths[ends].argmax(1)
            steps = branches[ends[deeper]]
            along = self.edges[steps, 0] == ends[deeper]
            entries.append((np.where(along == deeper[1], 1.0, -1.0), cycles, steps))
            ends[deeper] = self.edges[steps, along.astype(int)]
        signs, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((signs, (rows, columns)), (len(chords), len(self.edges)))

    def _forest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's depth, and its edge towards the root; -1 at a root."""
        links = self._at_end(0).T @ self._at_end(1)
        roots = np.unique(connected_components(links, directed=False)[1], return_index=True)[1]
        depths = dijkstra(links, directed=False, indices=roots, unweighted=True, min_only=True)
        branches = np.full(self._nodes, -1)
        for child, parent in (self.edges.T, self.edges.T[::-1]):
            (rising,) = (depths[child] > depths[parent]).nonzero()
            branches[child[rising]] = rising
        return depths, branches

    def _at_end(self, end: int) -> sparse.csr_array:
        return diagonal(np.ones(self._nodes))[self.edges[:, end]]

    def _star(self, k: int, kind: str | None, material: np.ndarray | None) -> sparse.csr_array:
        weights = 1 if material is None else material
        if k == 1:
            return diagonal(weights / self._lengths)
        amounts = weights * self._lengths
        lumped = diagonal(self.corner_means(1).T @ amounts)
        if kind == "galerkin":
            return lumped - self.d(0).T @ diagonal(amounts / 6) @ self.d(0)
        return lumped
