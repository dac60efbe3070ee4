"""Weighted chains of dual cells on a mesh, and the rows that integrate derivatives over them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from math import comb, gamma

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from .errors import InputError
from .frames import chunks
from .linear import diagonal
from .overlaps import ROW_GROUP, distinct
from .sites import LAPLACIAN, Mass, Sites
from .stencils import banded
from .underfit import CloudUnderfit, Operator

_POWER = 4
_TAPER_POWER = 3
_POINTS_PER_COEFFICIENT = 1.8
_BASIS_ENTRIES = 1_000_000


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
    order, starts = sites.order, len(points) * np.arange(count) // count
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
    for rows in (doubtful[part] for part in chunks(len(doubtful), 64)):
        weights[rows] *= _connected(sites.adjacency, members[rows])
    weights *= taper[members]
    kept = weights.max(axis=1) > 0.1 * weights.max()
    if not weights.any():
        raise InputError(
            "every point of the mesh lies on its boundary, so no balance can be closed"
        )
    order = np.argsort(members[kept])
    weights, members = (np.take_along_axis(x[kept], order, 1) for x in (weights, members))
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


def _connected(adjacency: sparse.csr_array, members: np.ndarray) -> np.ndarray:
    """Which points of up to 64 rows are joined to the row's first by edges within the row."""
    near = distinct(members, len(adjacency.indptr) - 1)
    edges = adjacency[near][:, near] + diagonal(np.ones(len(near)))
    rows = np.arange(len(members))[:, None]
    slots = np.empty(near[-1] + 1, np.intp)
    slots[near] = np.arange(len(near))
    # Each row has one bit of a point's word, so that all of them spread together.
    places, bits = slots[members], np.uint64(1) << rows.astype(np.uint64)
    allowed, reached = np.zeros((2, len(near)), np.uint64)
    np.add.at(allowed, places.ravel(), bits.repeat(members.shape[1]))
    np.add.at(reached, places[:, 0], bits[:, 0])
    while True:
        grown = allowed & np.bitwise_or.reduceat(reached.take(edges.indices), edges.indptr[:-1])
        if np.array_equal(grown, reached):
            return reached[places] & bits > 0
        reached = grown


class PatchRows:
    """For each derivative, the sparse rows that give its weighted mean over every neighbourhood."""

    def __init__(self, sites: Sites, chains: sparse.csr_array, degree: int, mass: Mass) -> None:
        self.sites, self.chains, self.degree, self.size = sites, chains, degree, len(sites)
        self._mass = sites.mass(mass)
        lumped = _with_entries(chains, chains.data * sites.volumes[chains.indices])
        self._matrices = {"": lumped if mass == "lumped" else chains @ self._mass}
        self._energies: dict[frozenset[int], np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.chains.indptr) - 1

    def prepare(self, layers: Iterable[int]) -> None:
        """Build several layers at once, so that they share their polynomials."""
        words = sorted({self.sites.word(int(layer)) for layer in layers} - self._matrices.keys())
        if not words:
            return
        groups = [self._group(self.chains[rows], words) for rows in chunks(len(self), ROW_GROUP)]
        lengths, columns, entries = (np.concatenate(x, -1) for x in zip(*groups, strict=True))
        pointers = np.r_[0, lengths.cumsum()].astype(columns.dtype)
        for word, values in zip(words, entries, strict=True):
            self._matrices[word] = sparse.csr_array((values, columns, pointers), self.chains.shape)

    def matrix(self, layer: int) -> sparse.csr_array:
        """The rows of the derivative that `Sites.layer` numbers so."""
        self.prepare([layer])
        return self._matrices[self.sites.word(int(layer))]

    def totals(self) -> np.ndarray:
        """Each neighbourhood's total weight."""
        return self._matrices[""].sum(axis=1)

    def energy(self, first: int, second: int) -> np.ndarray:
        """For each point, the sum over rows of the product of two layers."""
        if (pair := frozenset((first, second))) not in self._energies:
            a, b = self.matrix(first), self.matrix(second)
            # Rows that were built together have the same entries.
            self._energies[pair] = (
                np.ones(len(self)) @ _with_entries(a, a.data * b.data)
                if np.may_share_memory(a.indices, b.indices)
                else a.multiply(b).sum(axis=0)
            )
        return self._energies[pair]

    def _group(
        self, chains: sparse.csr_array, words: list[str]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For some nearby chains: each row's length, the columns, and each word's entries.

        Together they read few more points than one does, and dense arrays on those are fastest.
        """
        near = distinct(chains.indices, self.size)
        for _ in range(max(map(len, words))):
            rings = self.sites.stiffness[near].indices, self._mass[near].indices
            near = distinct(np.concatenate([near, *rings]), self.size)
        plain = self._plain(chains[:, near].T.toarray("C"), near, words)
        places, real = _padded(reduce(np.logical_or, plain).T.copy())
        flat = places * len(places) + np.arange(len(places))[:, None]
        means, *given = (rows.take(flat) * real for rows in plain)
        entries = np.stack(given, 1)
        if self.degree:
            operators = [operator_of(word, self.sites) for word in words]
            points = self.sites.points[near].take(places, 0)
            coefficients = comb(self.degree + self.sites.mesh.dimension, self.degree)
            step = max(_BASIS_ENTRIES // (places.shape[1] * coefficients), 1)
            for rows in chunks(len(places), step):
                fit = CloudUnderfit(points[rows], real[rows], self.degree)
                entries[rows] = fit.correct(entries[rows], means[rows], operators)
        return real.sum(axis=1), near[places[real]], entries.swapaxes(0, 1)[:, real]

    def _plain(self, chains: np.ndarray, near: np.ndarray, words: list[str]) -> list[np.ndarray]:
        """The means, then each word's rows; all are (point, chain) on the points `near`.

        Stokes: the coboundaries act on the chain, so inner fluxes never meet the data.
        """
        fluxes = {c: self.sites.flux(c)[near][:, near].T for c in set("".join(words))}
        volumes, known = self.sites.volumes[near, None], {}
        for word in sorted({each[: n + 1] for each in words for n in range(len(each))}):
            known[word] = fluxes[word[-1]] @ (known[word[:-1]] / volumes if word[1:] else chains)
        return [self._mass[near][:, near].T @ chains, *map(known.__getitem__, words)]


def operator_of(word: str, sites: Sites) -> Operator:
    """A word's derivative, for polynomials in as many coordinates as the mesh has dimensions."""
    every = [[axis, axis] for axis in range(sites.mesh.dimension)]
    return [every if c == LAPLACIAN else [[sites.name.index(c)]] for c in word]


def _with_entries(matrix: sparse.csr_array, entries: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((entries, matrix.indices, matrix.indptr), matrix.shape)


def _padded(support: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each row of a mask is true, the last repeated to a common length; which are real."""
    flat, starts = np.flatnonzero(support), support.shape[1] * np.arange(len(support) + 1)[:, None]
    pointers = np.searchsorted(flat, starts)
    lengths = np.diff(pointers, axis=0)
    places = np.arange(lengths.max())
    return flat[pointers[:-1] + np.minimum(places, lengths - 1)] - starts[:-1], places < lengths
