"""What every cell complex offers, derived from its incidence matrices and volumes."""

from abc import ABC, abstractmethod
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .errors import InputError
from .forms import Form, FormType
from .homology import Cohomology


def diagonal(values: np.ndarray) -> sparse.csr_array:
    """A diagonal matrix."""
    positions = np.arange(len(values) + 1)
    return sparse.csr_array((values, positions[:-1], positions), shape=(len(values),) * 2)


def kron(matrices: list[sparse.csr_array]) -> sparse.csr_array:
    """The Kronecker product, whose last factor's index runs fastest."""
    if not matrices:
        return diagonal(np.ones(1))
    return sparse.csr_array(reduce(lambda a, b: sparse.kron(a, b, format="csr"), matrices))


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
    def dual_volumes(self, k: int) -> np.ndarray:
        """The measure of the dual of each k-cell."""

    def count(self, k: int) -> int:
        """The number of k-cells."""
        return len(self.volumes(k))

    def dual_d(self, k: int) -> sparse.csr_array:
        """The incidence matrix from dual k-cochains to dual (k+1)-cochains."""
        site = self.dimension - k
        return sparse.csr_array((-1) ** site * self.d(site - 1).T)

    def star(self, k: int) -> sparse.csr_array:
        """The Hodge star from primal k-cochains to dual (n-k)-cochains."""
        return diagonal(self.dual_volumes(k) / self.volumes(k))

    def dual_star(self, k: int) -> sparse.csr_array:
        """The Hodge star from dual k-cochains back, so that ⋆⋆ = (-1)^(k(n-k))."""
        site = self.dimension - k
        return diagonal((-1) ** (k * site) * self.volumes(site) / self.dual_volumes(site))

    def coboundary(self, form: Form) -> sparse.csr_array:
        """`d` or `dual_d`, as the form's orientation demands."""
        form.d(self.dimension)
        return (self.dual_d if form.dual else self.d)(form.degree)

    def hodge(self, form: Form) -> sparse.csr_array:
        """`star` or `dual_star`, as the form's orientation demands."""
        return (self.dual_star if form.dual else self.star)(form.degree)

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
        touching = np.bincount(
            self.d(self.dimension - 1).indices, None, self.count(self.dimension - 1)
        )
        return self.closure(self.dimension - 1, touching == 1, k)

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

    def _material(self, weights: ArrayLike | None) -> np.ndarray:
        count = self.count(self.dimension)
        material = np.asarray(1.0 if weights is None else weights)
        if material.shape not in ((), (count,)) or material.dtype.kind not in "biuf":
            raise InputError(f"weights need one real number, or one for each of the {count} cells")
        if not np.isfinite(material).all():
            raise InputError("weights must be finite")
        return np.broadcast_to(material.astype(float, copy=False), count)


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
        return self._lift(self.factors[factor].hodge(form_type[factor]), form_type, factor)

    def _lift(self, matrix: sparse.csr_array, form_type: FormType, factor: int) -> sparse.csr_array:
        blocks = [diagonal(np.ones(count)) for count in self.shape(form_type)]
        blocks[factor] = matrix
        return kron(blocks)
