"""Between cochains and smooth forms on a grid, where each component has its own staggered array."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from .cubical import CubicalComplex, Family, lattice
from .forms import complementary
from .shapes import simplex
from .whitney import Sampler


class GridForms:
    """Whitney forms on a grid, with the methods of `MeshForms`. A family is a component."""

    def __init__(self, grid: CubicalComplex) -> None:
        self.grid, self.coordinates = grid, grid.dimension

    def integrals(self, k: int, form: Sampler, order: int) -> np.ndarray:
        """The form's integral over each k-cell, for k > 0."""
        means = [
            self.grid.average((), family) @ form[:, n]
            if isinstance(form, np.ndarray)
            else sum(weight * form(at)[:, n] for at, weight in self._quadrature(family, order))
            for n, family in enumerate(self.grid.families(k))
        ]
        return np.concatenate(means) * self.grid.volumes(k)

    def means(self, k: int, values: np.ndarray) -> np.ndarray:
        """The mean components of a cochain's form on each top cell."""
        parts, middle = self.grid.split(k, values).items(), [0.5] * self.coordinates
        return np.stack([self.grid.whitney(f, middle) @ part.ravel() for f, part in parts], 1)

    def samples(self, k: int, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The components of a cochain's form at points; NaN outside the grid."""
        components = []
        for family, part in self.grid.split(k, values).items():
            stencils = [self._stencil(i, x, i in family) for i, x in enumerate(points.T)]
            terms = [zip(*corner, strict=True) for corner in product(*stencils)]
            components.append(sum(part[index] * np.prod(shares, 0) for index, shares in terms))
        return np.stack(components, 1)

    def wedge(self, j: int, left: np.ndarray, k: int, right: np.ndarray) -> np.ndarray:
        """The integrals of the wedge product of two cochains' forms."""
        grid = self.grid
        lefts, rights = grid.split(j, left), grid.split(k, right)
        products = [
            sum(
                sign
                * (grid.average(a, cell) @ lefts[a].ravel())
                * (grid.average(b, cell) @ rights[b].ravel())
                for a, b, sign in complementary(cell, j)
            )
            for cell in grid.families(j + k)
        ]
        return np.concatenate(products)

    def _quadrature(self, family: Family, order: int) -> Iterator[tuple[np.ndarray, float]]:
        nodes, weights = simplex(1).quadrature(order)
        for picks in product(range(order), repeat=len(family)):
            axes = self.grid.centres(family)
            for axis, pick in zip(family, picks, strict=True):
                axes[axis] = axes[axis] + (nodes[pick, 0] - 0.5) * self.grid.lengths[axis]
            yield lattice(axes), weights[list(picks)].prod()

    def _stencil(
        self, axis: int, x: np.ndarray, along: bool
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The indices and weights, on one axis, that give a form's value at `x`."""
        knots, lengths = self.grid.coordinates[axis], self.grid.lengths[axis]
        if self.grid.periodic[axis]:
            x = knots[0] + (x - knots[0]) % np.ptp(knots)
        cells = np.searchsorted(knots[1:-1], x)
        t = (x - knots[cells]) / lengths[cells]
        inside = np.where(np.abs(t - 0.5) <= 0.5 + 1e-7, 1, np.nan)
        if along:
            return [(cells, inside / lengths[cells])]
        heads = (cells + 1) % (len(knots) - self.grid.periodic[axis])
        return [(cells, inside * (1 - t)), (heads, t)]
