"""Harmonic forms, the Hodge decomposition, and the solves and spectra of Hodge Laplacians."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from .balance import LEAST_MISMATCH, MOST_MISMATCH, check_balance, pieces_of
from .cochain import Cochain
from .complex import CellComplex
from .errors import FormTypeError, InputError
from .forms import Form
from .homology import Cohomology, Gauge
from .linear import Operator, inverse, iterated, worth_iterating

_SINGULAR_TOLERANCE = 1e-11
"""Rounding leaves a little of a load outside the range of a singular matrix."""


class Decomposition(NamedTuple):
    """Orthogonal parts that sum to a cochain; `exact` is d of `potential`, for degrees above 0."""

    exact: Cochain
    coexact: Cochain
    harmonic: Cochain
    potential: Cochain | None


def harmonic_forms(
    complex: CellComplex,
    k: int,
    dirichlet: bool = False,
    kind: str | None = None,
    weights: ArrayLike | None = None,
) -> list[Cochain]:
    """An orthonormal basis of the k-cochains that are closed and orthogonal to all exact ones.

    There are betti()[k] of them. With `dirichlet` they are zero on the boundary's cells.
    """
    space = _Space(complex, k, dirichlet, kind, weights)
    return [space.cochain(column) for column in space.harmonic.T]


def hodge_decomposition(
    cochain: Cochain,
    dirichlet: bool = False,
    kind: str | None = None,
    weights: ArrayLike | None = None,
) -> Decomposition:
    """Split a primal cochain into dα + δβ + h. With `dirichlet`, α and h are zero on the boundary.

    Of the potentials α that give the exact part, this one is zero on a spanning tree's cells.
    """
    complex, k = cochain.primal("the Hodge decomposition")
    space = _Space(complex, k, dirichlet, kind, weights)
    load = (space.whole_mass @ cochain.values)[space.cells(k)]
    harmonic = space.cochain(space.harmonic @ (space.harmonic.T @ load))
    if k == 0:
        return Decomposition(0 * cochain, cochain - harmonic, harmonic, None)
    potential = space.cochain(space.potential(load), k - 1)
    return Decomposition(potential.d(), cochain - potential.d() - harmonic, harmonic, potential)


def solve_laplacian(
    source: Cochain,
    dirichlet: bool = False,
    values: Cochain | None = None,
    codifferential: Cochain | None = None,
    kind: str | None = None,
) -> Cochain:
    """The k-cochain u with (dδ + δd) u = `source` that is orthogonal to the harmonic forms.

    The natural conditions make the normal parts of u and du zero on the boundary. With `dirichlet`,
    u and δu are given on the boundary's cells instead: zero, or as the k-cochain `values` and the
    (k-1)-cochain `codifferential` are there. The source must have no harmonic part.
    """
    complex, k = source.primal("the Hodge Laplacian")
    space, n = _Space(complex, k, dirichlet, kind, None), complex.dimension
    mass, given = space.whole_mass, _boundary_part(space, k, values, "values")
    given_delta = _boundary_part(space, k - 1, codifferential, "codifferential")
    below, above = space.of_degree(max(k - 1, 0)), space.of_degree(min(k + 1, n))
    load = mass @ (source.values - complex.d(k - 1) @ given_delta if k else source.values)
    if k < n:
        load = load - complex.d(k).T @ (above.whole_mass @ (complex.d(k) @ given))
    load = _balanced(space, load[space.cells(k)], source)
    exact = u = np.zeros_like(load)
    if k:  # δu is the potential of the source that has no closed part, and gives u's exact part
        known = below.whole_mass @ given_delta - complex.d(k - 1).T @ (mass @ given)
        known, delta, d = known[space.cells(k - 1)], space.potential(load), space.d(k - 1)
        delta = delta - below.closed(below.mass(k - 1) @ delta + known)
        exact = d @ space.solve(below.mass(k - 1) @ delta + known)
        load = load - space.mass(k) @ (d @ delta)
    if k < n:
        u = above.solve(load)
        u = u - space.closed(space.mass(k) @ u)
    u = u + exact - space.harmonic @ (space.harmonic.T @ (mass @ given)[space.cells(k)])
    return Cochain(complex, Form(k), space.cochain(u).values + given)


def _boundary_part(space: "_Space", k: int, cochain: Cochain | None, name: str) -> np.ndarray:
    """A k-cochain's values on the boundary, with zeros inside."""
    if cochain is None:
        return np.zeros(space.complex.count(k) if k >= 0 else 0)
    if not space.dirichlet:
        raise InputError(f"{name} can be given only with dirichlet=True")
    if k < 0:
        raise FormTypeError(f"a {Form(0)} has no codifferential")
    part = Cochain(space.complex, Form(k), np.zeros(space.complex.count(k))) + cochain
    return part.values * space.complex.on_boundary(k)


def _balanced(space: "_Space", load: np.ndarray, source: Cochain) -> np.ndarray:
    """The load without the small harmonic part that discretisation leaves."""
    basis, complex = space.harmonic, space.complex
    if not basis.size:
        return load
    if space.k == 0 and complex.dimension:
        pieces = pieces_of(complex)
        drained = np.bincount(pieces, complex.on_boundary(0) & space.dirichlet) > 0
        whole = space.cochain(load).values
        for part in (np.real, np.imag):
            check_balance(complex, part(whole), part(source.values), pieces, drained)
    amounts, sizes = basis.T @ load, np.abs(basis)
    gross = (sizes + 1e-9 * sizes.max(initial=0)).T @ np.abs(load)
    # Above degree 0, Whitney forms are right to first order in the size of a cell.
    cells = complex.volumes(complex.dimension)
    coarseness = (cells.max() / cells.sum()) ** (1 / max(complex.dimension, 1))
    share = np.clip(coarseness, LEAST_MISMATCH, MOST_MISMATCH) if space.k else MOST_MISMATCH
    if np.linalg.norm(amounts) > share * np.linalg.norm(gross):
        raise InputError(
            "the source has a harmonic part, which no Laplacian gives: subtract the one that "
            "hodge_decomposition finds"
        )
    return load - space.mass(space.k) @ (basis @ amounts)


def spectrum(
    complex: CellComplex, k: int, count: int, dirichlet: bool = False, kind: str | None = None
) -> tuple[np.ndarray, list[Cochain]]:
    """The `count` lowest eigenvalues of dδ + δd on k-cochains, and orthonormal eigenforms."""
    space = _Space(complex, k, dirichlet, kind, None)
    size, mass = len(space.cells(k)), space.mass(k)
    if not 0 < count <= size:
        raise InputError(f"there are {size} eigenvalues, so {count} cannot be found")
    stiffness = 0 * mass
    if k < complex.dimension:
        stiffness = space.d(k).T @ space.mass(k + 1) @ space.d(k)
    lower = space.mass(k - 1) if k else sparse.csr_array((0, 0))
    coupling = mass @ space.d(k - 1) if k else sparse.csr_array((size, 0))
    # A shift of the lowest eigenvalues' own size makes the mixed form quasi-definite.
    shift = 1 / complex.volumes(complex.dimension).sum() ** (2 / max(complex.dimension, 1))
    mixed = inverse(
        sparse.block_array([[stiffness + shift * mass, coupling], [coupling.T, -lower]])
    )
    padding = np.zeros_like(lower.diagonal())

    def resolvent(values: np.ndarray) -> np.ndarray:
        return (mixed @ np.r_[values.ravel(), padding])[:size]

    values, vectors = _lowest(resolvent, mass, count)
    return values - shift, [space.cochain(column) for column in vectors.T]


def _lowest(
    resolvent: Callable[[np.ndarray], np.ndarray], mass: sparse.csr_array, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The lowest eigenpairs of a positive definite pencil, from the inverse of its stiffness."""
    size = len(mass.diagonal())
    wanted = 2 * count + 10  # spare ones, lest Lanczos miss copies of a multiple eigenvalue
    if 3 * wanted > size:
        dense = mass.toarray()
        reciprocals, vectors = linalg.eigh(dense @ np.array([*map(resolvent, dense)]).T, dense)
        return 1 / reciprocals[::-1][:count], vectors[:, ::-1][:, :count]
    action: dict[str, Any] = {"matvec": resolvent}
    operator = LinearOperator(shape=(size, size), dtype=float, **action)
    start = np.random.default_rng(0).standard_normal(size)
    values, vectors = eigsh(operator, wanted, mass, sigma=0, OPinv=operator, v0=start)
    order = np.argsort(values)[:count]
    return values[order], vectors[:, order]


class _Space:
    """The k-cochains, or those that are zero on the boundary, with an inner product."""

    def __init__(
        self,
        complex: CellComplex,
        k: int,
        dirichlet: bool,
        kind: str | None,
        weights: ArrayLike | None,
    ) -> None:
        self.complex, self.k, self.dirichlet = complex, Form(k).site(complex.dimension), dirichlet
        self.kind, self.weights = kind, weights

    def of_degree(self, k: int) -> "_Space":
        space = _Space(self.complex, k, self.dirichlet, self.kind, self.weights)
        space.cohomology = self.cohomology
        return space

    def cells(self, k: int) -> np.ndarray:
        return np.flatnonzero(~(self.complex.on_boundary(k) & self.dirichlet))

    def cochain(self, values: np.ndarray, k: int | None = None) -> Cochain:
        k = self.k if k is None else k
        whole = np.zeros(self.complex.count(k), values.dtype)
        whole[self.cells(k)] = values
        return Cochain(self.complex, Form(k), whole)

    def d(self, k: int) -> sparse.csr_array:
        return self.complex.d(k)[self.cells(k + 1)][:, self.cells(k)]

    @cached_property
    def whole_mass(self) -> sparse.csr_array:
        return self._definite(self.k)

    def mass(self, k: int) -> sparse.csr_array:
        whole = self.whole_mass if k == self.k else self._definite(k)
        return whole[self.cells(k)][:, self.cells(k)]

    def _definite(self, k: int) -> sparse.csr_array:
        mass = self.complex.mass(k, self.kind, self.weights)
        if (mass.diagonal() <= 0).any():
            raise InputError(
                f"the star of {k}-cochains is not positive, so it is no inner product: "
                "use the default kind and positive weights"
            )
        return mass

    @cached_property
    def cohomology(self) -> Cohomology:
        if not self.dirichlet:
            return self.complex.cohomology
        degrees = range(self.complex.dimension + 1)
        return Cohomology([len(self.cells(k)) for k in degrees], [self.d(k) for k in degrees[:-1]])

    @cached_property
    def _stiffness(self) -> sparse.csr_array:
        d = self.d(self.k - 1)
        return sparse.csr_array(d.T @ self.mass(self.k) @ d)

    @cached_property
    def _gauge(self) -> Gauge:
        return self.cohomology.gauge(self.k - 1)

    @cached_property
    def _gauged(self) -> tuple[np.ndarray, Operator]:
        """Independent columns of d, on which the normal equations are positive definite."""
        columns = np.sort(self.cohomology.lower[self.k - 1])
        return columns, inverse(self._stiffness[columns][:, columns])

    def potential(self, load: np.ndarray) -> np.ndarray:
        """The cochains whose coboundaries are nearest to those with `load` = mass @ values."""
        return self.solve(self.d(self.k - 1).T @ load)

    def solve(self, load: np.ndarray) -> np.ndarray:
        """The (k-1)-cochains α, zero on a spanning tree, with dᵀ mass d α = `load`."""
        if np.iscomplexobj(load):
            return self.solve(np.real(load)) + 1j * self.solve(np.imag(load))
        if self.complex.dimension > 2 and worth_iterating(load):
            # The tree's gauge ruins the condition number, and a consistent load needs none.
            found = iterated(self._stiffness, self._gauge.completed(load), _SINGULAR_TOLERANCE)
            if found is not None:
                return self._gauge.fixed(found)
        columns, solver = self._gauged
        potential = np.zeros_like(load)
        potential[columns] = solver @ load[columns]
        return potential

    def closed(self, load: np.ndarray) -> np.ndarray:
        """The exact plus the harmonic part of the cochain with `load` = mass @ values."""
        harmonic = self.harmonic @ (self.harmonic.T @ load)
        return harmonic + self.d(self.k - 1) @ self.potential(load) if self.k else harmonic

    @cached_property
    def harmonic(self) -> np.ndarray:
        basis, mass = self.cohomology.cocycles(self.k), self.mass(self.k)
        for _ in range(2 if basis.size else 0):  # the second pass removes the first's rounding
            if self.k:
                basis = basis - self.d(self.k - 1) @ self.potential(mass @ basis)
            factor = np.linalg.cholesky(basis.T @ (mass @ basis))
            basis = np.linalg.solve(factor, basis.T).T
        return basis
