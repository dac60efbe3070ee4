"""What every cell complex offers, derived from its incidence matrices and volumes."""

from abc import ABC, abstractmethod
from functools import reduce

import numpy as np
from scipy import sparse

from .forms import Form, FormType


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
