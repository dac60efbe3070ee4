"""The rows of the usual ways to differentiate data, on the axis of a grid and on a mesh."""

from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse

from ..dec import Axis, InputError, Stencils
from ..dec.linear import diagonal
from ..dec.patches import operator_of
from ..dec.sites import Sites
from ..dec.stencils import banded, window_starts
from ..dec.underfit import CloudUnderfit, Underfit

Kind = Literal["differences", "polynomial", "box"]

_MOST_CLOUD_POINTS = 1500
_CLOUD_ENTRIES, _LEAST_CLOUDS = 400_000, 128
_CHUNK = 128
_BUILT: WeakKeyDictionary[Axis, dict[object, Stencils]] = WeakKeyDictionary()
"""Every noise level asks for the same rows, and an uneven axis fits a polynomial for each."""


@dataclass(frozen=True)
class Rule:
    """A way to estimate derivatives, with a size for each axis.

    Differences take samples `size` apart and are accurate to order `degree`; order 1 looks
    backwards in time, as implicit Euler does. A polynomial of `degree` is fitted to `size` samples
    and differentiated at their centre. A box takes that polynomial's mean over all of them.
    """

    kind: Kind
    sizes: tuple[int, ...]
    degree: int

    def taps(self, index: int, order: int) -> np.ndarray:
        """The samples that a derivative reads, counted from the one at which it is taken."""
        size = self.sizes[index]
        if self.kind != "differences":
            return np.arange(size) - size // 2
        if self.degree == 1 and index == 0:
            return size * np.arange(-order, 1)
        half = (order + 1) // 2 + max(self.degree - 2, 0) // 2 if order else 0
        return size * np.arange(-half, half + 1)

    def width(self, index: int, order: int) -> int:
        """The samples on an axis that a row spans."""
        return 2 * int(abs(self.taps(index, order)).max()) + 1


def line_rows(rule: Rule, index: int, axis: Axis, order: int, stride: int, home: int) -> Stencils:
    """Derivatives up to `order`, layered as `Axis.layer`, at samples of the lattice `home`."""
    built, key = _BUILT.setdefault(axis, {}), (rule, index, order, stride, home)
    if key not in built:
        built[key] = _line_rows(rule, index, axis, order, stride, home)
    return built[key]


def _line_rows(rule: Rule, index: int, axis: Axis, order: int, stride: int, home: int) -> Stencils:
    width = rule.width(index, order)
    if width > axis.reach:
        raise InputError(f"{width} samples do not fit on axis {axis.name}, which has {axis.reach}")
    starts = window_starts(axis, width, stride)
    middles = (starts[:1] if axis.even else starts)[:, None] + width // 2
    lattices = [lattice.points for lattice in axis.lattices]
    patterns = np.zeros((order + 1, len(lattices), len(middles), width))
    for k, n in np.ndindex(patterns.shape[:2]):
        taps = rule.taps(index, k if n == home else min(k + 1, order))
        degree = len(taps) - 1 if rule.kind == "differences" else min(rule.degree, len(taps) - 1)
        targets = lattices[home][middles + (taps if rule.kind == "box" else 0)]
        patterns[k, n][:, taps + width // 2] = _means(
            lattices[n][middles + taps], targets, degree, k
        )
    kinds = np.arange(len(starts)) % len(middles)
    return Stencils(len(axis), starts, patterns.reshape(-1, len(middles), width), kinds)


def _means(points: np.ndarray, targets: np.ndarray, degree: int, order: int) -> np.ndarray:
    """From samples to the mean, over `targets`, of a derivative of their polynomial."""
    if order > degree or points.shape[1] == 1:
        return np.full(points.shape, float(order == 0))
    radius = (points[:, -1:] - points[:, :1]) / 2
    basis = legendre.legvander((targets - points[:, :1]) / radius - 1, degree - order).mean(axis=1)
    moments = basis @ legendre.legder(np.eye(degree + 1), order) / radius**order
    return (moments[:, None] @ Underfit(points, degree).coefficients)[:, 0]


def mesh_rows(rule: Rule, sites: Sites, order: int, count: int, for_map: bool) -> "MeshRows":
    """At most `count` rows. They are kept, since every noise level asks for them again."""
    points = _cloud_size(rule, sites)
    if rule.kind != "differences":
        count = min(
            count, max(_CLOUD_ENTRIES * 10**for_map // points // rule.degree, _LEAST_CLOUDS)
        )
    key = MeshRows, rule.kind, points, rule.degree * (points > 1), order, min(count, len(sites))
    if key not in sites.built:
        sites.built[key] = MeshRows(rule, sites, order, count)
    return sites.built[key]


def _cloud_size(rule: Rule, sites: Sites) -> int:
    return min(rule.sizes[-1] ** sites.mesh.dimension, len(sites), _MOST_CLOUD_POINTS)


class MeshRows:
    """Derivatives at some `centres` among a mesh's samples.

    Differences are the plain stars, such as the cotangent Laplacian. Polynomials are fitted to
    the nearest size^dimension samples; on a curved mesh, in their tangent plane.
    """

    def __init__(self, rule: Rule, sites: Sites, order: int, count: int) -> None:
        self._rule, self._sites, self._points = rule, sites, _cloud_size(rule, sites)
        unknowns = comb(rule.degree + sites.mesh.dimension, rule.degree)
        if rule.kind != "differences" and self._points <= unknowns:
            raise InputError(f"{self._points} points are too few for degree {rule.degree}")
        inside = sites.inner
        for _ in range((order - 1) // 2):
            inside = inside & (sites.adjacency @ ~inside == 0)
        candidates = sites.order[inside[sites.order]]
        if not len(candidates):
            raise InputError("every point of the mesh lies on or next to its boundary")
        self.centres = candidates[:: -(-len(candidates) // count)]
        plain = rule.kind == "differences"
        self.width = (
            rule.width(-1, order) if plain else round(self._points ** (1 / sites.mesh.dimension))
        )
        self._matrices: dict[str, sparse.csr_array] = {}

    def __len__(self) -> int:
        return len(self.centres)

    def prepare(self, words: set[str]) -> None:
        """Build several derivatives at once, so that they share their polynomials."""
        missing = sorted(words - self._matrices.keys())
        if missing:
            plain = self._rule.kind == "differences"
            built = map(self._plain, missing) if plain else self._fitted(missing)
            self._matrices |= zip(missing, built, strict=True)

    def matrix(self, layer: int) -> sparse.csr_array:
        return self._matrices[self._sites.word(layer)]

    def support(self) -> sparse.csr_array:
        """Positive where a prepared row reads a sample."""
        return sparse.csr_array(sum(map(abs, self._matrices.values())))

    def _plain(self, word: str) -> sparse.csr_array:
        sites = self._sites
        rows = banded(np.ones((len(self), 1)), self.centres[:, None], len(sites))
        for letter in word:
            rows = rows @ diagonal(1 / sites.volumes) @ sites.flux(letter)
        return sparse.csr_array(rows)

    @cached_property
    def _clouds(self) -> np.ndarray:
        return np.asarray(self._sites.tree.query(self._sites.points[self.centres], self._points)[1])

    def _fitted(self, words: list[str]) -> list[sparse.csr_array]:
        sites, dimension = self._sites, self._sites.mesh.dimension
        operators = [operator_of(word, sites) for word in words]
        parts = []
        for clouds in np.array_split(self._clouds, 1 + len(self) // _CHUNK):
            points = sites.points[clouds] - sites.points[clouds[:, :1]]
            if not sites.flat:
                points = points @ np.linalg.eigh(points.mT @ points)[1][..., -dimension:]
            first = np.arange(self._points) == 0
            weights = sites.volumes[clouds] * (first | (self._rule.kind == "box"))
            weights /= weights.sum(axis=1, keepdims=True)
            fit = CloudUnderfit(points, np.ones(clouds.shape, bool), self._rule.degree)
            blank = np.zeros((len(clouds), len(words), self._points))
            parts.append(fit.correct(blank, weights, operators))
        rows = np.concatenate(parts).swapaxes(0, 1)
        return [banded(each, self._clouds.copy(), len(sites)) for each in rows]
