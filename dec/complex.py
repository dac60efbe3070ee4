"""What every cell complex offers, derived from its incidence matrices and volumes."""

from abc import ABC, abstractmethod
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .errors import FormTypeError, InputError
from .forms import Form, FormType
from .homology import Cohomology
from .linear import Operator, alike, diagonal, inverse, is_diagonal, kron

STAR_KINDS = ("barycentric", "circumcentric", "galerkin")


class CellComplex(ABC):
    """A primal complex and its dual.

    Cochain values are integrals over cells. A dual cell has the index of its primal cell and the
    orientation that makes `star` positive. Dual cells end at the boundary and have no faces on
    it, so a dual coboundary takes the flux through the boundary to be zero.
    """

    dimension: int

    @abstractmethod
    def d(self, k: int) -> sparse.csr_array:
        """The incidence matrix from primal k-cochains to primal (k+1)-cochains."""

    @abstractmethod
    def volumes(self, k: int) -> np.ndarray:
        """The measure of each k-cell; 1 for a point."""

    @abstractmethod
    def _star(self, k: int, kind: str | None, material: np.ndarray | None) -> sparse.csr_array:
        """`star`, with checked arguments."""

    @property
    def factors(self) -> tuple["CellComplex", ...]:
        """Itself, as a product of one."""
        return (self,)

    def count(self, k: int) -> int:
        """The number of k-cells."""
        return len(self.volumes(k))

    def dual_d(self, k: int) -> sparse.csr_array:
        """The incidence matrix from dual k-cochains to dual (k+1)-cochains."""
        site = self.dimension - k
        return sparse.csr_array((-1) ** site * self.d(site - 1).T)

    def star(
        self, k: int, kind: str | None = None, weights: ArrayLike | None = None
    ) -> sparse.csr_array:
        """The Hodge star from primal k-cochains to dual (n-k)-cochains.

        "galerkin" is the L² product of Whitney forms, positive definite on any mesh.
        "circumcentric" is diagonal, signed, and exact on constant forms. "barycentric" is diagonal
        and positive, but on a skewed mesh consistent only for k = 0 and k = n. The default is
        positive for k = 0, and consistent. `weights` is a material constant for each top cell.
        """
        Form(k).site(self.dimension)
        if kind is not None and kind not in STAR_KINDS:
            raise InputError(f"there is no star {kind!r}; the kinds are {', '.join(STAR_KINDS)}")
        if weights is None:
            return self._star(k, kind, None)
        return self._star(k, kind, self.per_cell(self.dimension, weights, "weights"))

    def dual_volumes(self, k: int, kind: str | None = None) -> np.ndarray:
        """The signed measure of each k-cell's dual; barycentric if the star is not diagonal."""
        star = self.star(k, kind)
        return (
            star if is_diagonal(star) else self.star(k, "barycentric")
        ).diagonal() * self.volumes(k)

    def inner_product(
        self, k: int, kind: str | None = None, weights: ArrayLike | None = None
    ) -> sparse.csr_array:
        """The star that measures k-cochains: by default, one that is positive definite."""
        return self.star(k, kind or self._definite_kind(k), weights)

    def mass(
        self, k: int, kind: str | None = None, weights: ArrayLike | None = None
    ) -> sparse.csr_array:
        """`inner_product`, with a weight for the points in no cell, which have no measure.

        Nothing couples them to the rest, so Laplacians and spectra do not depend on that weight.
        """
        mass = self.inner_product(k, kind, weights)
        if k or mass.diagonal().all():
            return mass
        lone = self.star(0, "barycentric").diagonal() == 0
        return mass + diagonal(lone * mass.diagonal().max())

    def dual_star(
        self, k: int, kind: str | None = None, weights: ArrayLike | None = None
    ) -> Operator:
        """The Hodge star from dual k-cochains back, so that ⋆⋆ = (-1)^(k(n-k))."""
        site = Form(k, dual=True).site(self.dimension)
        return (-1) ** (k * site) * self._inverse(site, self.star(site, kind, weights), weights)

    def codifferential(self, k: int, kind: str | None = None) -> Operator:
        """δ from k-cochains to (k-1)-cochains: the adjoint of d under `inner_product`."""
        if Form(k).site(self.dimension) == 0:
            raise FormTypeError(f"a {Form(k)} has no codifferential")
        lower = self._inverse(k - 1, self.mass(k - 1, kind))
        left, right = alike(lower, self.d(k - 1).T @ self.inner_product(k, kind))
        return left @ right

    def laplacian(self, k: int, kind: str | None = None) -> Operator:
        """The Hodge Laplacian dδ + δd with natural boundary conditions; -∇² for k = 0."""
        Form(k).site(self.dimension)
        pairs = []
        if k > 0:
            pairs.append((self.d(k - 1), self.codifferential(k, kind)))
        if k < self.dimension:
            pairs.append((self.codifferential(k + 1, kind), self.d(k)))
        products = [left @ right for left, right in (alike(*pair) for pair in pairs)]
        terms = alike(*products) or [diagonal(np.zeros(self.count(k)))]
        return reduce(add, terms)

    def _definite_kind(self, k: int) -> str | None:
        return None

    def _inverse(self, k: int, star: sparse.csr_array, weights: ArrayLike | None = None) -> Any:
        # Rounding leaves the dual of a right triangle's hypotenuse small, not zero.
        usual = np.abs(self.star(k, "barycentric", weights).diagonal())
        vanishing = np.abs(star.diagonal()) <= 1e-12 * usual
        if vanishing.any():
            cause = (
                "use the galerkin star"
                if usual.all()
                else "a weight is zero or a point is in no cell"
            )
            raise InputError(
                f"the star of {k}-cochains has no inverse, since {vanishing.sum()} of its dual "
                f"cells have no measure: {cause}"
            )
        return inverse(star, solid=self.dimension > 2)

    def coboundary(self, form: Form) -> sparse.csr_array:
        """`d` or `dual_d`, as the form's orientation demands."""
        form.d(self.dimension)
        return (self.dual_d if form.dual else self.d)(form.degree)

    def hodge(
        self, form: Form, kind: str | None = None, weights: ArrayLike | None = None
    ) -> Operator:
        """`star` or `dual_star`, as the form's orientation demands."""
        return (self.dual_star if form.dual else self.star)(form.degree, kind, weights)

    def measures(self, form: Form) -> np.ndarray:
        """The measure of each cell that carries the form."""
        return (self.dual_volumes if form.dual else self.volumes)(form.site(self.dimension))

    @cached_property
    def cohomology(self) -> Cohomology:
        """The pairing of cells behind Betti numbers, harmonic forms and gauges."""
        counts = [self.count(k) for k in range(self.dimension + 1)]
        return Cohomology(counts, [self.d(k) for k in range(self.dimension)])

    def betti(self) -> list[int]:
        """The number of components, tunnels, cavities and so on, over the reals."""
        return [len(cells) for cells in self.cohomology.unpaired]

    def on_boundary(self, k: int) -> np.ndarray:
        """Which k-cells belong to an (n-1)-cell that only one top cell touches."""
        if Form(k).site(self.dimension) == self.dimension:
            return np.zeros(self.count(k), bool)
        sides = self.dimension - 1
        return self.closure(
            sides, np.bincount(self.d(sides).indices, None, self.count(sides)) == 1, k
        )

    @cached_property
    def boundary_points(self) -> np.ndarray:
        """The vertices on the boundary."""
        return np.flatnonzero(self.on_boundary(0))

    def corner_means(self, k: int) -> sparse.csr_array:
        """The matrix that averages values at vertices over the corners of each k-cell."""
        corners = diagonal(np.ones(self.count(0)))
        for lower in range(Form(k).site(self.dimension)):
            corners = (abs(self.d(lower)) @ corners).sign()
        return diagonal(1 / np.maximum(corners.sum(1), 1)) @ corners

    def closure(self, degree: int, mask: ArrayLike, k: int) -> np.ndarray:
        """Which k-cells are faces of the `degree`-cells in a mask."""
        mask = self._mask(degree, mask)
        if Form(k).site(degree) == degree:
            return mask
        faces = np.zeros(self.count(degree - 1), bool)
        faces[self.d(degree - 1)[mask].indices] = True
        return self.closure(degree - 1, faces, k)

    def _mask(self, k: int, mask: ArrayLike) -> np.ndarray:
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.shape != (self.count(k),):
            raise InputError(f"a mask needs one boolean for each of the {self.count(k)} {k}-cells")
        return mask

    def per_cell(self, k: int, values: ArrayLike, name: str) -> np.ndarray:
        """One finite real number for each k-cell, from that many or from one."""
        values, count = np.asarray(values), self.count(k)
        if values.shape not in ((), (count,)) or values.dtype.kind not in "biuf":
            raise InputError(
                f"{name}: give a real number, or one for each of the {count} {k}-cells"
            )
        if not np.isfinite(values).all():
            raise InputError(f"{name} must be finite")
        return np.broadcast_to(values.astype(float, copy=False), count)


class ProductComplex:
    """A product of complexes, such as space x time. The factors' coboundaries commute."""

    def __init__(self, *factors: CellComplex) -> None:
        self.factors = factors

    def shape(self, form_type: FormType) -> tuple[int, ...]:
        """The number of cells, in each factor, that carry a form of this type."""
        return tuple(
            factor.count(form.site(factor.dimension))
            for factor, form in zip(self.factors, form_type, strict=True)
        )

    def d(self, form_type: FormType, factor: int) -> sparse.csr_array:
        """The coboundary in one factor, acting on flattened cochains."""
        return self._lift(self.factors[factor].coboundary(form_type[factor]), form_type, factor)

    def star(self, form_type: FormType, factor: int) -> sparse.csr_array:
        """The Hodge star in one factor, acting on flattened cochains."""
        star = self.factors[factor].hodge(form_type[factor])
        if not isinstance(star, sparse.csr_array):
            raise InputError("this dual star is dense: apply it with Cochain.star")
        return self._lift(star, form_type, factor)

    def _lift(self, matrix: sparse.csr_array, form_type: FormType, factor: int) -> sparse.csr_array:
        blocks = [diagonal(np.ones(count)) for count in self.shape(form_type)]
        blocks[factor] = matrix
        return kron(blocks)
