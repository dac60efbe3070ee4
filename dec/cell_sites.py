"""The top cells of a mesh as one axis of a measurement."""

from functools import cached_property

import numpy as np
from scipy import sparse

from . import elements
from .linear import diagonal
from .sites import Sites
from .stencils import banded


class CellSites(Sites):
    """Samples at the centroids of the top cells, as finite-volume solvers write them.

    The plain flux takes the two samples beside a face. It is consistent only where their line is
    normal to the face, so elsewhere the accuracy comes from the polynomial correction.
    """

    solver_masses = ("lumped",)

    @cached_property
    def corner_shares(self) -> sparse.csr_array:
        """By cell and point: the mean over the cell of the point's shape function."""
        entries = []
        for batch in self.mesh.batches(self.mesh.dimension):
            masses = elements.galerkin_star(batch.shape, batch.corners, 0).sum(axis=0)
            entries.append(
                np.broadcast_arrays(masses / masses.sum(0), batch.numbers, batch.vertices)
            )
        shares, *places = (np.concatenate(part, axis=None) for part in zip(*entries, strict=True))
        return sparse.csr_array((shares, places), (len(self.volumes), len(self.mesh.points)))

    @cached_property
    def _centroids(self) -> np.ndarray:
        return self.from_points(self.mesh.points)

    @property
    def points(self) -> np.ndarray:
        return self._centroids

    def from_points(self, values: np.ndarray) -> np.ndarray:
        return self.corner_shares @ values

    @cached_property
    def volumes(self) -> np.ndarray:
        return self.mesh.volumes(self.mesh.dimension)

    @cached_property
    def _sides(self) -> sparse.csr_array:
        """The cells beside each face."""
        return sparse.csr_array(abs(self.mesh.d(self.mesh.dimension - 1)).T)

    @cached_property
    def _shared(self) -> np.ndarray:
        return np.diff(self._sides.indptr) == 2

    @cached_property
    def _pairs(self) -> np.ndarray:
        return self._sides[self._shared].indices.reshape(-1, 2)

    @cached_property
    def inner(self) -> np.ndarray:
        return ~self._shared @ self._sides == 0

    @cached_property
    def stiffness(self) -> sparse.csr_array:
        d = banded(np.tile([-1.0, 1.0], (len(self._pairs), 1)), self._pairs, len(self))
        areas = self.mesh.volumes(self.mesh.dimension - 1)[self._shared]
        return sparse.csr_array(d.T @ diagonal(areas / np.linalg.norm(d @ self.points, axis=1)) @ d)

    @cached_property
    def consistent_mass(self) -> sparse.csr_array:
        return diagonal(self.volumes)

    def _samples_among(self, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return np.flatnonzero(cells)

    def cells_within(self, samples: np.ndarray) -> np.ndarray:
        return samples
