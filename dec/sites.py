"""The points of a mesh as one axis of a measurement, with the operators that act along it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from .linear import diagonal
from .mesh import Mesh

LAPLACIAN = "Δ"
_LETTERS = "xyz" + LAPLACIAN

Mass = Literal["lumped", "galerkin", "blended"]
"""The 0-star. The first two err in opposite ways, so their mean is the most accurate."""


@dataclass(frozen=True, eq=False)
class Sites:
    """Samples at a mesh's points. Distances along it are counted in local point spacings.

    `scale` is the length of the source's coordinate unit. `tags` give each top cell's material.
    A part of a mesh has its samples' indices `in_whole`. A flat mesh that the source holds in a
    larger space has coordinates of its own, called `letters`, and its points there are `embedded`.
    """

    mesh: Mesh
    unit: str | None = None
    scale: float = 1.0
    tags: np.ndarray | None = None
    tag_names: Mapping[int, str] = field(default_factory=dict)
    in_whole: np.ndarray | None = None
    letters: str = "xyz"
    embedded: np.ndarray | None = None

    solver_masses: ClassVar[tuple[Mass, ...]] = ("galerkin", "lumped")

    def __len__(self) -> int:
        return len(self.points)

    @property
    def points(self) -> np.ndarray:
        """Where the samples lie."""
        return self.mesh.points

    @property
    def source_points(self) -> np.ndarray:
        """The mesh's points in the source's own axes and unit."""
        return (self.mesh.points if self.embedded is None else self.embedded) / self.scale

    def from_points(self, values: np.ndarray) -> np.ndarray:
        """Values on the mesh's points, interpolated to the samples."""
        return values

    @property
    def name(self) -> str:
        """One letter for each coordinate."""
        return self.letters[: self.mesh.points.shape[1]]

    @property
    def flat(self) -> bool:
        """Whether the mesh fills its space, so that polynomials in the coordinates describe it."""
        return self.mesh.dimension == self.mesh.points.shape[1]

    @property
    def reach(self) -> int:
        """The number of points along a side of a cube that has as many."""
        return round(len(self) ** (1 / self.mesh.dimension))

    @cached_property
    def step(self) -> float:
        """The typical spacing."""
        return float(np.median(self.spacings))

    @cached_property
    def volumes(self) -> np.ndarray:
        """Each point's share of the mesh; always positive."""
        return self.mesh.star(0, kind="barycentric").diagonal()

    @cached_property
    def spacings(self) -> np.ndarray:
        """The local distance between points, averaged over a few neighbours."""
        logs = np.log(self.volumes) / self.mesh.dimension
        for _ in range(3):
            logs = (logs + self.adjacency @ logs) / (1 + np.diff(self.adjacency.indptr))
        return np.exp(logs)

    @cached_property
    def _pairs(self) -> np.ndarray:
        return self.mesh.edges

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        tails, heads = self._pairs.T
        ends = np.r_[tails, heads], np.r_[heads, tails]
        return sparse.csr_array((np.ones(len(ends[0])), ends), shape=(len(self),) * 2)

    @cached_property
    def inner(self) -> np.ndarray:
        """Which samples have a balance that the boundary takes no part in."""
        return ~self.mesh.on_boundary(0)

    @cached_property
    def stiffness(self) -> sparse.csr_array:
        """dᵀ ⋆ d: minus the flux of the gradient out of each dual cell."""
        d = self.mesh.d(0)
        return sparse.csr_array(d.T @ self.mesh.star(1) @ d)

    @cached_property
    def slopes(self) -> list[sparse.csr_array]:
        """For each coordinate x, the integral of ∂u/∂x over each dual cell.

        That is (lap(xu) - x lap(u) - u lap(x)) / 2, which needs only d and the star.
        """
        stiffness, points = self.stiffness, self.points - self.points.mean(axis=0)
        parts = ((diagonal(x) @ stiffness - stiffness @ diagonal(x)) / 2 for x in points.T)
        return [sparse.csr_array(part - diagonal(part.sum(axis=1))) for part in parts]

    @cached_property
    def consistent_mass(self) -> sparse.csr_array:
        return self.mesh.star(0, kind="galerkin")

    @cached_property
    def built(self) -> dict[object, Any]:
        """Neighbourhoods already built on these points. They cost too much to build twice."""
        return {}

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points, leafsize=16)

    @cached_property
    def order(self) -> np.ndarray:
        """The samples as space is halved again and again, so that equal runs are compact cells."""
        return KDTree(self.points, leafsize=1).indices

    def part(self, cells: np.ndarray) -> tuple["Sites", np.ndarray]:
        """The sites of the top cells that a mask selects, and their indices among these."""
        mesh, points = self.mesh.subcomplex(cells)
        kept = self._samples_among(points, cells)
        in_whole = kept if self.in_whole is None else self.in_whole[kept]
        embedded = None if self.embedded is None else self.embedded[points]
        return replace(self, mesh=mesh, tags=None, in_whole=in_whole, embedded=embedded), kept

    def _samples_among(self, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return points

    def cells_within(self, samples: np.ndarray) -> np.ndarray:
        """The top cells whose samples are all in a mask."""
        return np.concatenate([samples[block].all(axis=1) for block in self.mesh.blocks.values()])

    def layer(self, derivative: str) -> int:
        """The number that stands for the spatial part of a word such as "xt" or "ΔΔ"."""
        digits = [_LETTERS.index(letter) + 1 for letter in derivative if letter != "t"]
        return sum(digit * 5**place for place, digit in enumerate(digits))

    def word(self, layer: int) -> str:
        return _LETTERS[layer % 5 - 1] + self.word(layer // 5) if layer else ""

    def flux(self, letter: str) -> sparse.csr_array:
        """The integral over each dual cell of one derivative, or of the Laplacian."""
        return self._outflow if letter == LAPLACIAN else self.slopes[self.name.index(letter)]

    @cached_property
    def _outflow(self) -> sparse.csr_array:
        return -self.stiffness

    def mass(self, kind: Mass) -> sparse.csr_array:
        lumped = diagonal(self.volumes)
        if kind == "lumped":
            return lumped
        return self.consistent_mass if kind == "galerkin" else (lumped + self.consistent_mass) / 2
