"""Cochains: values on cells that know their complex and their type."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .complex import CellComplex, ProductComplex
from .errors import FormTypeError
from .forms import Form, FormType, describe, with_form


@dataclass(frozen=True, eq=False, init=False)
class Cochain:
    """One integral per cell. `values` has one array axis for each factor of the complex."""

    complex: ProductComplex
    type: FormType
    values: np.ndarray

    __array_ufunc__ = None  # so that a NumPy scalar times a cochain is a cochain

    def __init__(
        self, complex: CellComplex | ProductComplex, type: Form | FormType, values: ArrayLike
    ) -> None:
        product = complex if isinstance(complex, ProductComplex) else ProductComplex(complex)
        form_type = (type,) if isinstance(type, Form) else type
        values, shape = np.asarray(values), product.shape(form_type)
        if values.shape != shape:
            raise FormTypeError(f"a {describe(form_type)} has shape {shape}, not {values.shape}")
        for name, value in (("complex", product), ("type", form_type), ("values", values)):
            object.__setattr__(self, name, value)

    def d(self, factor: int = 0) -> "Cochain":
        """The coboundary in one factor."""
        space, form = self.complex.factors[factor], self.type[factor]
        return self._mapped(space.coboundary(form), factor, form.d(space.dimension))

    def star(self, factor: int = 0) -> "Cochain":
        """The Hodge dual in one factor."""
        space, form = self.complex.factors[factor], self.type[factor]
        return self._mapped(space.hodge(form), factor, form.star(space.dimension))

    def __add__(self, other: "Cochain") -> "Cochain":
        if self.complex.factors != other.complex.factors:
            raise FormTypeError("cannot add cochains on different complexes")
        if self.type != other.type:
            raise FormTypeError(f"cannot add a {describe(self.type)} and a {describe(other.type)}")
        return Cochain(self.complex, self.type, self.values + other.values)

    def __mul__(self, number: float) -> "Cochain":
        return Cochain(self.complex, self.type, self.values * number)

    __rmul__ = __mul__

    def __neg__(self) -> "Cochain":
        return self * -1

    def __sub__(self, other: "Cochain") -> "Cochain":
        return self + -other

    def _mapped(self, matrix: sparse.csr_array, factor: int, form: Form) -> "Cochain":
        values = np.moveaxis(self.values, factor, 0)
        image = (matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
        form_type = with_form(self.type, factor, form)
        return Cochain(self.complex, form_type, np.moveaxis(image, 0, factor))
