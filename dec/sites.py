"""The points of a mesh as one axis of a measurement, with the operators that act along it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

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
    A part of a mesh has its points' indices `in_whole`.
    """

    mesh: Mesh
    unit: str | None = None
    scale: float = 1.0
    tags: np.ndarray | None = None
    tag_names: Mapping[int, str] = field(default_factory=dict)
    in_whole: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.mesh.points)

    @property
    def name(self) -> str:
        """One letter for each coordinate."""
        return "xyz"[: self.mesh.points.shape[1]]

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
    def adjacency(self) -> sparse.csr_array:
        tails, heads = self.mesh.edges.T
        ends = np.r_[tails, heads], np.r_[heads, tails]
        return sparse.csr_array((np.ones(len(ends[0])), ends), shape=(len(self),) * 2)

    @cached_property
    def stiffness(self) -> sparse.csr_array:
        """dᵀ ⋆ d: minus the flux of the gradient out of each dual cell."""
        d = self.mesh.d(0)
        return sparse.csr_array(d.T @ self.mesh.star(1) @ d)

    @cached_property
    def consistent_mass(self) -> sparse.csr_array:
        return self.mesh.star(0, kind="galerkin")

    @cached_property
    def built(self) -> dict[object, Any]:
        """Neighbourhoods already built on these points. They cost too much to build twice."""
        return {}

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.mesh.points, leafsize=1)

    def part(self, cells: np.ndarray) -> tuple["Sites", np.ndarray]:
        """The sites of the top cells that a mask selects, and their indices among these."""
        mesh, kept = self.mesh.subcomplex(cells)
        in_whole = kept if self.in_whole is None else self.in_whole[kept]
        return replace(self, mesh=mesh, tags=None, in_whole=in_whole), kept

    def layer(self, derivative: str) -> int:
        """The number that stands for the spatial part of a word such as "xt" or "ΔΔ"."""
        digits = [_LETTERS.index(letter) + 1 for letter in derivative if letter != "t"]
        return sum(digit * 5**place for place, digit in enumerate(digits))

    def word(self, layer: int) -> str:
        return _LETTERS[layer % 5 - 1] + self.word(layer // 5) if layer else ""

    def mass(self, kind: Mass) -> sparse.csr_array:
        lumped = diagonal(self.volumes)
        if kind == "lumped":
            return lumped
        return self.consistent_mass if kind == "galerkin" else (lumped + self.consistent_mass) / 2
