"""Surfaces as triangles, few enough for a figure or a web page."""

from typing import NamedTuple

import numpy as np

from .subjects import Subject


class Triangles(NamedTuple):
    """`values` lie on the `points`."""

    points: np.ndarray
    corners: np.ndarray
    values: np.ndarray

    def thinned(self, most: int) -> "Triangles":
        """At most `most` triangles, by merging the points in each cube of a lattice."""
        thinned, count = self, np.sqrt(most / 2)
        while len(thinned.corners) > most:
            thinned, count = self._merged(count), count / 1.3
        return thinned

    def _merged(self, count: float) -> "Triangles":
        side = np.ptp(self.points, axis=0).max() / count
        cubes = ((self.points - self.points.min(axis=0)) / side).round().astype(np.int64)
        _, numbers, sizes = np.unique(
            cubes @ (int(count) + 2) ** np.arange(3), return_inverse=True, return_counts=True
        )
        points = np.stack([np.bincount(numbers, x) / sizes for x in self.points.T], -1)
        known = np.bincount(numbers, np.isfinite(self.values))
        values = np.bincount(numbers, np.nan_to_num(self.values)) / np.where(known, known, np.nan)
        corners = numbers[self.corners]
        return Triangles(points, corners[(corners != np.roll(corners, 1, 1)).all(axis=1)], values)


def surface_of(subject: Subject) -> Triangles:
    """A mesh of triangles and quadrilaterals, in its own coordinates."""
    assert subject.cells
    points, blocks, on_cells = subject.cells
    fans = [
        (block, [0, n, n + 1]) for block in blocks.values() for n in range(1, block.shape[1] - 1)
    ]
    corners, values = np.concatenate([block[:, fan] for block, fan in fans]), subject.values
    if not on_cells:
        return Triangles(points, corners, values)
    parts = np.split(values, np.cumsum(list(map(len, blocks.values())))[:-1])
    repeats = (block.shape[1] - 2 for block in blocks.values())
    values = np.concatenate([np.tile(part, n) for part, n in zip(parts, repeats, strict=True)])
    own = np.arange(corners.size).reshape(-1, 3)
    return Triangles(points[corners.ravel()], own, values.repeat(3))
