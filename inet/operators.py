"""Derivatives in space as sparse matrices in flux form, for stepping a law forward.

A row that would need samples beyond a measured boundary holds NaN, which marks the rim.
"""

from collections.abc import Sequence
from math import prod
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.interpolate import make_interp_spline

from ..dec import Axis, InputError, Measurement
from ..dec.linear import diagonal, kron
from ..dec.sites import LAPLACIAN, Sites
from ..dec.stencils import banded
from .functions import arguments
from .scale import Scale
from .terms import Column, folded, unfold_laplacians

Boundary = Literal["measured", "insulated", "periodic"]
Lattices = tuple[int, ...]

_GALERKIN_SHARE = {"lumped": 0.0, "blended": 0.5, "galerkin": 1.0}
_RIM_SHARE = 0.25
"""A grid's stencils are narrowed until each rim takes no more of an axis than this."""
_SMOOTH_GRADING = 0.02


class GridOperators:
    """Staggered differences between points and midpoints, of order 2, 4 or 6."""

    def __init__(
        self, data: Measurement, boundary: Boundary, orders: Sequence[int], plain: bool
    ) -> None:
        """`orders` are the highest derivatives on the axes of space; `plain` asks for order 2."""
        self._axes, self.size = data.lines[1:], prod(data.shape[1:])
        self._lines = [
            _Line(
                axis, boundary, 1 if plain else _reach(axis, order, boundary), _period(data, index)
            )
            for index, (axis, order) in enumerate(zip(self._axes, orders, strict=True), 1)
        ]

    def spelled(self, column: Column) -> Column:
        return column

    def matrix(self, word: str, source: Lattices, target: Lattices) -> sparse.csr_array:
        """A derivative, from samples on some lattices to samples on others."""
        total = sparse.csr_array((self.size, self.size))
        for plain in unfold_laplacians(word, "".join(axis.name for axis in self._axes)):
            parts = zip(self._lines, self._axes, source, target, strict=True)
            factors = (line.matrix(plain.count(axis.name), a, b) for line, axis, a, b in parts)
            total += kron(list(factors))
        return total

    def coordinate(self, name: str, lattices: Lattices) -> np.ndarray:
        places = (a.lattices[n].points for a, n in zip(self._axes, lattices, strict=True))
        index = [axis.name for axis in self._axes].index(name)
        return np.meshgrid(*places, indexing="ij")[index].ravel()


def _reach(axis: Axis, order: int, boundary: Boundary) -> int:
    """Half the samples that one staggered difference reads."""
    if abs(np.diff(np.log(np.diff(axis.points)), 2)).max(initial=0) > _SMOOTH_GRADING:
        return 1
    if boundary != "measured":
        return 3
    rims = {reach: (order + 1) // 2 * (2 * reach - 1) / len(axis) for reach in (3, 2)}
    return 3 if rims[3] < _RIM_SHARE / 5 else 2 if rims[2] < _RIM_SHARE else 1


def _period(data: Measurement, index: int) -> int:
    """The samples in one period. Some files repeat the first sample at the end."""
    first, second, last = (data.fields[0].values.take(i, index) for i in (0, 1, -1))
    return data.shape[index] - bool(np.std(last - first) < 0.25 * np.std(second - first))


class _Line:
    """One axis. Places are counted in half steps, so that midpoints are the odd ones."""

    def __init__(self, axis: Axis, boundary: Boundary, reach: int, period: int) -> None:
        self._boundary, self._size, self._period = boundary, len(axis), period
        self._taps = 2 * np.arange(-reach, reach) + 1
        self._position = make_interp_spline(
            2 * np.arange(len(axis)), axis.points, min(reach, 2) * 2 - 1
        )
        offsets = [
            2 * np.median((x - axis.points) / np.gradient(axis.points)) for x, _ in axis.lattices
        ]
        self._offsets = [round(offset) for offset in offsets]
        if axis.breaks or not np.allclose(offsets, self._offsets, atol=0.1):
            raise InputError(f"axis {axis.name} has gaps, or samples off its points and midpoints")
        if boundary == "periodic" and not axis.even:
            raise InputError(f"axis {axis.name} is uneven, so its period is not known")
        if boundary == "insulated" and any(self._offsets):
            raise InputError(
                "a staggered grid does not say where its walls are; use its measured rim"
            )

    def matrix(self, order: int, source: int, target: int) -> sparse.csr_array:
        """Interpolations come first, so that the last step is the divergence of a flux."""
        at, goal = self._offsets[source], self._offsets[target]
        steps = max(abs(goal - at), order + (order + goal - at) % 2)
        matrix = diagonal(np.ones(self._size))
        for step in range(steps):
            move = 1 if at <= goal else -1
            matrix = self._half_step(at, move, derivative=step >= steps - order) @ matrix
            at += move
        return sparse.csr_array(matrix)

    def _half_step(self, at: int, move: int, derivative: bool) -> sparse.csr_array:
        taps, end = self._taps, 2 * (self._size - 1)
        weights = np.linalg.inv(np.vander(taps, increasing=True))[int(derivative)]
        places = 2 * np.arange(self._size)[:, None] + at + move + taps
        entries = np.tile(weights, (self._size, 1))
        if derivative:
            entries /= self._position(places) @ weights[:, None]
        if self._boundary == "insulated":
            # In a mirror at each end, values are even and fluxes odd.
            beyond = (places < 0) | (places > end)
            entries *= np.where(beyond & (at % 2 == 1), -1, 1)
            places = end - abs(end - abs(places))
        columns = (places - at) // 2
        if self._boundary == "periodic":
            columns %= self._period
        inside = columns.clip(0, self._size - 1)
        return banded(np.where(inside == columns, entries, np.nan), inside, self._size)


class MeshOperators:
    """d and the stars of a mesh. The 0-star is the lumped one, corrected towards Galerkin's."""

    def __init__(self, sites: Sites, boundary: Boundary, galerkin_share: float) -> None:
        if boundary == "periodic":
            raise InputError("only a grid can be periodic")
        self._sites, self.size = sites, len(sites)
        inner = sites.inner | (boundary == "insulated")
        keep, inverse = diagonal(1.0 * inner), diagonal(1 / sites.volumes)
        shared = keep @ sites.consistent_mass @ keep
        # One step of Neumann's series inverts the star. It is symmetric and moves no total.
        excess = galerkin_share * (diagonal(shared.sum(axis=1)) - shared)
        self._density = diagonal(np.where(inner, 1, np.nan)) @ (
            inverse + inverse @ excess @ inverse
        )

    def spelled(self, column: Column) -> Column:
        return folded(column, self._sites.name)

    def matrix(self, word: str, source: Lattices, target: Lattices) -> sparse.csr_array:
        sites, matrix = self._sites, diagonal(np.ones(self.size))
        for letter in word:
            matrix = self._density @ sites.flux(letter) @ matrix
        return sparse.csr_array(matrix)

    def coordinate(self, name: str, lattices: Lattices) -> np.ndarray:
        return self._sites.points[:, self._sites.name.index(name)]


Operators = GridOperators | MeshOperators


def mirrors(column: Column) -> bool:
    """Whether a wall without slope is all that a balance needs, and acts on it as a mirror."""
    words = {term.along.replace("t", "") for term in column}
    inner = "".join(jet.along for term in column for jet in arguments(term.function))
    return words <= {"", "xx", "yy", "zz", LAPLACIAN} and not inner.strip("t")


def operators_on(
    data: Measurement, boundary: Boundary, orders: Sequence[int], scale: Scale
) -> Operators:
    """A law that was fitted with plain stars, at `scale`, is stepped with the same stars."""
    plain = not scale[-1].degree
    if data.sites:
        mass = getattr(scale[-1], "mass", "lumped") if plain else "blended"
        return MeshOperators(data.sites, boundary, _GALERKIN_SHARE[mass])
    return GridOperators(data, boundary, orders, plain)
