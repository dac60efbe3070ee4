"""Weighted chains of dual cells on a mesh, and the rows that integrate derivatives over them."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import comb, gamma, prod

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from .errors import InputError
from .linear import diagonal
from .sites import LAPLACIAN, Mass, Sites
from .stencils import banded
from .underfit import CloudUnderfit, Operator

_POWER = 4
_TAPER_POWER = 3
_POINTS_PER_COEFFICIENT = 1.8
_CHUNK_ENTRIES, _CHUNK_ROWS = 3_000_000, 64


@dataclass(frozen=True)
class Patch:
    """The points within a ball `window` spacings wide that its centre reaches along the mesh.

    Their weights are (1 - r²)⁴, times a taper that vanishes on the boundary. On a flat mesh its
    rows are exact for polynomials up to `degree`; degree 0 leaves the plain stars.
    """

    window: int
    dimension: int
    degree: int
    mass: Mass = "lumped"

    @property
    def width(self) -> int:
        return self.window + 2

    @property
    def spread(self) -> float:
        """The standard deviation of the weights along one direction, in spacings."""
        return (self.window + 1) / 2 / np.sqrt(2 * _POWER + self.dimension + 2)

    @property
    def points(self) -> int:
        """How many points have weight."""
        ball = np.pi ** (self.dimension / 2) / gamma(self.dimension / 2 + 1)
        return 1 if self.window == 1 else round(ball * ((self.window + 1) / 2) ** self.dimension)

    @property
    def highest_degree(self) -> int:
        """The highest degree that this many points underfit."""
        most = self.points / _POINTS_PER_COEFFICIENT
        return max((q for q in range(13) if comb(q + self.dimension, q) <= most), default=0)

    def independent(self, rows: "PatchRows", stride: float) -> float:
        """How many independent rows these overlapping ones are worth."""
        return 1 + len(rows) * min(1, stride / (np.sqrt(2 * np.pi) * self.spread)) ** self.dimension

    def count(self, sites: Sites, stride: float) -> int:
        """About how many neighbourhoods lie `stride` spacings apart: a power of two."""
        halvings = round(np.log2(max(len(sites) / stride**self.dimension, 1)))
        return min(2**halvings, len(sites))

    def rows(self, sites: Sites, stride: float, degree_change: int = 0) -> "PatchRows":
        if self.degree and not sites.flat:
            raise InputError("polynomials do not describe a curved mesh, so its degree must be 0")
        if self.degree > self.highest_degree:
            raise InputError(
                f"a window of {self.window} on this mesh allows degree "
                f"{self.highest_degree} at most"
            )
        layout = self.window, self.count(sites, stride)
        if layout not in sites.built:
            sites.built[layout] = _chains(sites, *layout)
        # A thin or coarse patch defeats the correction; then only another star shows the error.
        compared = degree_change and (self.degree or self.mass == "blended")
        mass: Mass = "galerkin" if compared else self.mass
        kind: tuple[int, Mass] = max(self.degree + degree_change, 0), mass
        if (layout, kind) not in sites.built:
            sites.built[layout, kind] = PatchRows(sites, sites.built[layout], *kind)
        return sites.built[layout, kind]


def _chains(sites: Sites, window: int, count: int) -> sparse.csr_array:
    """Weights by neighbourhood and point. Neighbours in space are mostly neighbours in order."""
    shape, points = Patch(window, sites.mesh.dimension, 0), sites.points
    taper = _taper(sites, shape.spread) if window > 1 else 1.0 * sites.inner
    # The tree's order halves space again and again, so equal runs of it are compact cells.
    order, starts = sites.tree.indices, len(points) * np.arange(count) // count
    sizes = np.diff(starts, append=len(points))
    centres = np.add.reduceat(points[order], starts) / sizes[:, None]
    size = min(shape.points, len(points) - 1)
    if not sites.flat or window == 1:
        centres = points[list(dict.fromkeys(np.ravel(sites.tree.query(centres)[1])))]
    distances, members = map(np.asarray, sites.tree.query(centres, size + 1, workers=-1))
    weights = (1 - (distances[:, :-1] / distances[:, -1:]) ** 2).clip(0) ** _POWER
    members = members[:, :-1]
    # Only a ball that meets the boundary, or leaves the surface, can reach across a gap.
    doubtful = np.flatnonzero(~sites.inner[members].all(axis=1) | (not sites.flat))
    upper = sparse.csr_array(sparse.triu(sites.adjacency))
    for rows in np.array_split(doubtful, 1 + len(doubtful) // _CHUNK_ROWS):
        weights[rows] *= _connected(upper, members[rows])
    weights *= taper[members]
    kept = weights.max(axis=1) > 0.1 * weights.max()
    if not weights.any():
        raise InputError(
            "every point of the mesh lies on its boundary, so no balance can be closed"
        )
    weights, members = weights[kept], members[kept]
    # A neighbourhood that the taper dims counts for less.
    totals = (weights * sites.volumes[members]).sum(axis=1) / weights.max(axis=1)
    chains = banded(weights / totals[:, None], members, len(points))
    chains.eliminate_zeros()
    return chains


def _taper(sites: Sites, spread: float) -> np.ndarray:
    """Rises from 0 on the boundary to 1 inside, as smoothly as this mesh's Laplacian can tell."""
    inner, rise = sites.inner, np.zeros(len(sites))
    if inner.all() or not inner.any():
        return 1.0 * inner
    reaction = (sites.volumes / (spread * sites.spacings) ** 2)[inner]
    system = sites.stiffness[inner][:, inner] + diagonal(reaction)
    rise[inner] = cg(system, reaction, rtol=1e-5, M=diagonal(1 / system.diagonal()))[0]
    return rise.clip(0) ** _TAPER_POWER


def _connected(upper: sparse.csr_array, members: np.ndarray) -> np.ndarray:
    """Which points of each row are joined to its first by `upper` edges within the row."""
    if not len(members):
        return np.ones(members.shape)
    edges = upper[members.ravel()]
    tails = np.repeat(np.arange(members.size), np.diff(edges.indptr))
    heads = _Places(members, len(upper.indptr) - 1).of(tails // members.shape[1], edges.indices)
    graph = sparse.coo_array(
        (edges.data[heads >= 0], (tails[heads >= 0], heads[heads >= 0])), (members.size,) * 2
    )
    parts = connected_components(graph, directed=False)[1].reshape(members.shape)
    return parts == parts[:, :1]


class PatchRows:
    """For each derivative, the sparse rows that give its weighted mean over every neighbourhood."""

    def __init__(self, sites: Sites, chains: sparse.csr_array, degree: int, mass: Mass) -> None:
        self.sites, self.chains, self.degree = sites, chains, degree
        self._means = sparse.csr_array(chains @ sites.mass(mass))
        self.size = len(sites)
        self._matrices: dict[str, sparse.csr_array] = {}
        self._energies: dict[frozenset[int], np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.chains.indptr) - 1

    def prepare(self, layers: Iterable[int]) -> None:
        """Build several layers at once, so that they share their polynomials."""
        missing = {self.sites.word(int(layer)) for layer in layers} - self._matrices.keys()
        plain: dict[str, sparse.csr_array] = {}
        for word in sorted(missing):
            plain[word] = self._plain(word, plain)
        corrected = {word: rows for word, rows in plain.items() if word and self.degree}
        self._matrices |= plain | (self._corrected(corrected) if corrected else {})

    def matrix(self, layer: int) -> sparse.csr_array:
        """The rows of the derivative that `Sites.layer` numbers so."""
        self.prepare([layer])
        return self._matrices[self.sites.word(int(layer))]

    def totals(self) -> np.ndarray:
        """Each neighbourhood's total weight."""
        return self._means.sum(axis=1)

    def energy(self, first: int, second: int) -> np.ndarray:
        """For each point, the sum over rows of the product of two layers."""
        if (pair := frozenset((first, second))) not in self._energies:
            a, b = self.matrix(first), self.matrix(second)
            # Rows that were corrected together have the same entries.
            self._energies[pair] = (
                np.bincount(a.indices, a.data * b.data, self.size)
                if np.may_share_memory(a.indices, b.indices)
                else a.multiply(b).sum(axis=0)
            )
        return self._energies[pair]

    def _plain(self, word: str, known: dict[str, sparse.csr_array]) -> sparse.csr_array:
        """Stokes: the coboundaries act on the chain, so inner fluxes never meet the data."""
        if not word:
            return self._means
        if word in known:
            return known[word]
        sites, chains = self.sites, self.chains
        if word[:-1]:
            chains = self._plain(word[:-1], known) @ diagonal(1 / sites.volumes)
        if word[-1] == LAPLACIAN:
            return sparse.csr_array(-(chains @ sites.stiffness))
        return chains @ sites.slopes[sites.name.index(word[-1])]

    def _corrected(self, plain: dict[str, sparse.csr_array]) -> dict[str, sparse.csr_array]:
        support = sparse.csr_array(sum(map(_pattern, (self._means, *plain.values()))))
        coefficients = comb(self.degree + self.sites.mesh.dimension, self.degree)
        support.sort_indices()
        fitting = _CHUNK_ENTRIES // (np.diff(support.indptr).max() * coefficients)
        step = int(np.clip(fitting, 1, 4 * _CHUNK_ROWS))
        entries = np.empty((len(plain), support.nnz))
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            columns, real = _padded(support[rows])
            fit = CloudUnderfit(self.sites.points[columns], real, self.degree)
            places = _Places(columns, self.size)
            weights = places.gathered(self._means[rows])
            given = np.stack([places.gathered(matrix[rows]) for matrix in plain.values()], 1)
            exact = fit.correct(given, weights, [self._operator(word) for word in plain])
            first = support.indptr[start]
            entries[:, first : first + real.sum()] = exact.swapaxes(0, 1)[:, real]
        return {
            word: sparse.csr_array((values, support.indices, support.indptr), support.shape)
            for word, values in zip(plain, entries, strict=True)
        }

    def _operator(self, word: str) -> Operator:
        every = [[axis, axis] for axis in range(len(self.sites.name))]
        return [every if c == LAPLACIAN else [[self.sites.name.index(c)]] for c in word]


def _pattern(matrix: sparse.csr_array) -> sparse.csr_array:
    """As `abs`, without its sorting of every row."""
    return sparse.csr_array((abs(matrix.data), matrix.indices, matrix.indptr), matrix.shape)


def _padded(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each row's columns, its last repeated to a common length, and which of them are real."""
    lengths = np.diff(matrix.indptr)[:, None]
    places = np.arange(lengths.max())
    entries = matrix.indptr[:-1, None] + np.minimum(places, lengths - 1)
    return matrix.indices[entries], places < lengths


class _Places:
    """Where each point stands in rows of points. Nearby rows share points, so a table is small."""

    def __init__(self, members: np.ndarray, size: int) -> None:
        used, self._shape = np.zeros(size, bool), members.shape
        used[members] = True
        self._slots = used.cumsum() * used
        self._table = np.full((len(members), used.sum() + 1), -1, np.int32)
        # Written backwards, so that a repeated point keeps its first place.
        places = np.arange(members.size).reshape(members.shape)
        np.put_along_axis(self._table, self._slots[members[:, ::-1]], places[:, ::-1], 1)

    def of(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Flat indices into the rows; -1 for a point that is not in its row."""
        return self._table[rows, self._slots[points]]

    def gathered(self, matrix: sparse.csr_array) -> np.ndarray:
        """A matrix whose entries all lie on these rows' points, in their layout."""
        rows = np.repeat(np.arange(self._shape[0]), np.diff(matrix.indptr))
        places = self.of(rows, matrix.indices) + 1
        return np.bincount(places, matrix.data, prod(self._shape) + 1)[1:].reshape(self._shape)
