"""Coordinates of its own for a mesh that lies in a plane or on a straight line."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

_ROUNDING = 1e-5
"""Coordinates saved with six digits leave a tilted plane by less than this share of its size."""


class Plane(NamedTuple):
    """Orthonormal `directions` by row, each named after the axis of space that is nearest."""

    letters: str
    directions: np.ndarray

    @property
    def notes(self) -> list[str]:
        if np.isin(self.directions, (0, 1)).all():
            return []
        spelled = (", ".join(f"{x:.4g}" for x in row.round(6) + 0.0) for row in self.directions)
        meanings = (f"{c} runs along ({row})" for c, row in zip(self.letters, spelled, strict=True))
        return [f"the mesh is flat but tilted; in equations, {' and '.join(meanings)}"]


def plane_of(points: np.ndarray, dimension: int) -> Plane | None:
    """None if the points are curved, or have no more coordinates than `dimension`."""
    if points.shape[1] <= dimension:
        return None
    centred = points - points.mean(axis=0)
    normals, span = np.split(np.linalg.eigh(centred.T @ centred)[1], [-dimension], axis=1)
    extents = np.ptp(points, axis=0)
    if abs(centred @ normals).max() > _ROUNDING * extents.max():
        return None
    # Rounding the overlap lets the earlier letters win a tie.
    axes = max(
        map(list, combinations(range(len(span)), dimension)),
        key=lambda axes: round(abs(np.linalg.det(span[axes])), 4),
    )
    letters = "".join("xyz"[axis] for axis in axes)
    if np.delete(extents, axes).max() <= _ROUNDING * extents.max():
        return Plane(letters, np.eye(len(span))[axes])
    q, r = np.linalg.qr(span @ span[axes].T)
    return Plane(letters, (q * np.sign(np.diag(r))).T)
