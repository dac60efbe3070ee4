"""Poisson's equation with Dirichlet and Neumann conditions."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from .cochain import Cochain
from .complex import CellComplex
from .errors import InputError
from .forms import Form
from .linear import diagonal, inverse

IMBALANCE = 0.1
"""The share of the sources that may be left unbalanced by discretisation."""


def solve_poisson(
    complex: CellComplex,
    source: ArrayLike = 0.0,
    fixed: ArrayLike | None = None,
    values: ArrayLike = 0.0,
    inflow: ArrayLike = 0.0,
    weights: ArrayLike | None = None,
    kind: str | None = None,
) -> Cochain:
    """The 0-cochain u with -div(weights grad u) = `source`, a density at each vertex.

    u is `values` at the vertices `fixed` (indices or a mask). On the rest of the boundary,
    weights ∂u/∂n is `inflow`, a density on each (n-1)-cell. Where a connected piece has no fixed
    vertex, source and inflow must balance, and u has mean zero.
    """
    sides, d = complex.dimension - 1, complex.d(0)
    if weights is not None and (complex.per_cell(sides + 1, weights, "weights") <= 0).any():
        raise InputError("weights must be positive")
    stiffness = sparse.csr_array(d.T @ complex.star(1, kind, weights) @ d)
    load = complex.star(0, kind) @ complex.per_cell(0, source, "source")
    inflow = complex.per_cell(sides, inflow, "inflow")
    if inflow.any():
        amounts = inflow * complex.volumes(sides) * complex.on_boundary(sides)
        load += complex.corner_means(sides).T @ amounts
    known, u = _fixed_values(complex, fixed, values)

    pieces = connected_components(abs(d).T @ abs(d), directed=False)[1]
    floating = np.bincount(pieces, known) == 0
    masses = complex.dual_volumes(0, "barycentric")

    def spread(amounts: np.ndarray) -> np.ndarray:
        """The even density on each floating piece that has the same total."""
        totals = np.bincount(pieces, masses)
        return (floating * np.bincount(pieces, amounts) / np.where(totals > 0, totals, 1))[pieces]

    if (np.abs(spread(load)) > IMBALANCE * spread(np.abs(load))).any():
        raise InputError(
            "source and inflow do not balance, and no vertex is fixed to take the rest"
        )
    load -= masses * spread(load)
    known[np.unique(pieces, return_index=True)[1][floating]] = True
    free = ~known
    u[free] = _solve(stiffness[free][:, free], (load - stiffness @ u)[free], complex.dimension)
    return Cochain(complex, Form(0), u - spread(masses * u))


def _fixed_values(
    complex: CellComplex, fixed: ArrayLike | None, values: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the fixed vertices, and a cochain that has their values."""
    count, values = complex.count(0), np.asarray(values, dtype=float)
    known, u = np.zeros(count, bool), np.zeros(count)
    if fixed is None or np.size(fixed) == 0:
        if values.any():
            raise InputError("values are given, but no vertex is fixed")
        return known, u
    try:
        indices = np.arange(count)[np.asarray(fixed)]
        u[indices] = values[indices] if values.shape == (count,) != indices.shape else values
    except (IndexError, ValueError) as error:
        raise InputError(
            f"fixed needs indices or a mask of the {count} vertices, and values one number for "
            "all, for each fixed vertex or for each vertex"
        ) from error
    known[indices] = True
    return known, complex.per_cell(0, u, "values").copy()


def _solve(matrix: sparse.csr_array, load: np.ndarray, dimension: int) -> np.ndarray:
    if dimension > 2 and len(load) > 5000:  # the factors of a solid's matrix fill in
        solution, failed = cg(
            matrix, load, rtol=1e-13, maxiter=5000, M=diagonal(1 / matrix.diagonal())
        )
        if not failed:
            return solution
    return inverse(matrix) @ load
