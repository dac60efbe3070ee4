"""Poisson's equation with Dirichlet and Neumann conditions."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .balance import check_balance, pieces_of
from .cochain import Cochain
from .complex import CellComplex
from .cubical import CubicalComplex, lattice
from .errors import InputError
from .forms import Form
from .linear import inverse
from .mesh import Mesh

PerCell = Callable[[np.ndarray], ArrayLike] | ArrayLike
"""One number, one for each cell, or a function of the cells' centres (cell, coordinate)."""


def solve_poisson(
    complex: CellComplex,
    source: PerCell | Cochain = 0.0,
    fixed: PerCell | None = None,
    values: PerCell | Cochain = 0.0,
    inflow: PerCell = 0.0,
    weights: PerCell | None = None,
    kind: str | None = None,
) -> Cochain:
    """The 0-cochain u with -div(weights grad u) = `source`, a density at each vertex.

    u is `values` at the vertices `fixed` (indices or a mask). On the rest of the boundary,
    weights ∂u/∂n is `inflow`, a density on each (n-1)-cell. Where a connected piece has no fixed
    vertex, source and inflow must balance, and u has mean zero. A dual n-cochain as `source`
    gives the amount in each dual cell.
    """
    sides, d = complex.dimension - 1, complex.d(0)
    masses = complex.dual_volumes(0, "barycentric")
    if weights is not None:
        weights = _per_cell(complex, sides + 1, weights, "weights")
        if (weights <= 0).any():
            raise InputError("weights must be positive")
    stiffness = sparse.csr_array(d.T @ complex.star(1, kind, weights) @ d)
    if isinstance(source, Cochain) and source.type[0].dual:
        load = source.values_as(complex, Form(0).star(sides + 1), "source")
        load = complex.per_cell(0, load, "source").copy()
        density = load / np.where(masses > 0, masses, np.inf)
    else:
        density = _per_cell(complex, 0, source, "source")
        load = complex.star(0, kind) @ density
    inflow = _per_cell(complex, sides, inflow, "inflow")
    if inflow.any():
        amounts = inflow * complex.volumes(sides) * complex.on_boundary(sides)
        load += complex.corner_means(sides).T @ amounts
    known, u = _fixed_values(complex, fixed, values)

    pieces = pieces_of(complex)
    floating = np.bincount(pieces, known) == 0
    if floating.any():
        check_balance(complex, load, density, pieces, ~floating)

    def spread(amounts: np.ndarray) -> np.ndarray:
        """The even density on each floating piece that has the same total."""
        totals = np.bincount(pieces, masses)
        return (floating * np.bincount(pieces, amounts) / np.where(totals > 0, totals, 1))[pieces]

    load -= masses * spread(load)
    known[np.unique(pieces, return_index=True)[1][floating]] = True
    free = ~known
    u[free] = inverse(stiffness[free][:, free], sides > 1) @ (load - stiffness @ u)[free]
    return Cochain(complex, Form(0), u - spread(masses * u))


def _evaluated(complex: CellComplex, k: int, given: PerCell | Cochain, name: str) -> np.ndarray:
    """The numbers that a function or a 0-cochain stands for on the k-cells."""
    if isinstance(given, Cochain):
        return complex.corner_means(k) @ given.values_as(complex, Form(0), name)
    if not callable(given):
        return np.asarray(given)
    if isinstance(complex, CubicalComplex):  # a periodic cell's corners lie on opposite sides
        centres = np.concatenate([lattice(complex.centres(f)) for f in complex.families(k)])
    elif isinstance(complex, Mesh) and complex.points.size:
        centres = complex.corner_means(k) @ complex.points
    else:
        raise InputError(f"{name}: this complex has no coordinates for a function; give numbers")
    values = np.asarray(given(centres))
    return values[:, 0] if values.shape == (len(centres), 1) else values


def _per_cell(complex: CellComplex, k: int, given: PerCell | Cochain, name: str) -> np.ndarray:
    return complex.per_cell(k, _evaluated(complex, k, given, name), name)


def _fixed_values(
    complex: CellComplex, fixed: PerCell | None, values: PerCell | Cochain
) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the fixed vertices, and a cochain that has their values."""
    count, everywhere = complex.count(0), callable(values) or isinstance(values, Cochain)
    values = _evaluated(complex, 0, values, "values")
    if values.dtype.kind not in "biuf":
        raise InputError("values must be real numbers")
    fixed = _evaluated(complex, 0, [] if fixed is None else fixed, "fixed")
    # As indices, three or more zeros and ones would repeat a vertex.
    if fixed.shape == (count,) and count > 2 and np.isin(fixed, (0, 1)).all():
        fixed = fixed.astype(bool)
    known, u = np.zeros(count, bool), np.zeros(count)
    if not fixed.size or (fixed.dtype == bool and fixed.shape == (count,) and not fixed.any()):
        if values.any():
            raise InputError("values are given, but no vertex is fixed")
        return known, u
    try:
        indices = np.arange(count)[fixed]
        at_vertices = values.shape == (count,) and (everywhere or indices.shape != (count,))
        u[indices] = values[indices] if at_vertices else values
    except (IndexError, ValueError) as error:
        raise InputError(
            f"fixed needs indices or a mask of the {count} vertices, and values one number for "
            "all, for each fixed vertex or for each vertex"
        ) from error
    known[indices] = True
    return known, complex.per_cell(0, u, "values").copy()
