"""Cochains: values on cells that know their complex and their type."""

from dataclasses import dataclass
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import ArrayLike

from .complex import CellComplex, ProductComplex
from .errors import FormTypeError
from .forms import Form, FormType, describe, with_form


@dataclass(frozen=True, eq=False, init=False)
class Cochain:
    """One integral per cell. `values` has one array axis for each factor of the complex."""

    complex: CellComplex | ProductComplex
    type: FormType
    values: np.ndarray

    __array_ufunc__ = None  # so that a NumPy scalar times a cochain is a cochain

    def __init__(
        self, complex: CellComplex | ProductComplex, type: Form | FormType, values: ArrayLike
    ) -> None:
        form_type = (type,) if isinstance(type, Form) else type
        values, shape = np.asarray(values), ProductComplex(*complex.factors).shape(form_type)
        if values.shape != shape:
            raise FormTypeError(f"a {describe(form_type)} has shape {shape}, not {values.shape}")
        for name, value in (("complex", complex), ("type", form_type), ("values", values)):
            object.__setattr__(self, name, value)

    def d(self, factor: int = 0) -> "Cochain":
        """The coboundary in one factor."""
        space, form = self.complex.factors[factor], self.type[factor]
        return self._mapped(space.coboundary(form), factor, form.d(space.dimension))

    def star(
        self, factor: int = 0, kind: str | None = None, weights: ArrayLike | None = None
    ) -> "Cochain":
        """The Hodge dual in one factor. From a dual form, `weights` divide."""
        space, form = self.complex.factors[factor], self.type[factor]
        return self._mapped(space.hodge(form, kind, weights), factor, form.star(space.dimension))

    def codifferential(self, factor: int = 0, kind: str | None = None) -> "Cochain":
        """The adjoint of `d` in one factor, of a primal form."""
        space, k = self._primal(factor, "the codifferential")
        return self._mapped(space.codifferential(k, kind), factor, Form(k - 1))

    def laplacian(self, factor: int = 0, kind: str | None = None) -> "Cochain":
        """dδ + δd in one factor, of a primal form."""
        space, k = self._primal(factor, "the Laplacian")
        return self._mapped(space.laplacian(k, kind), factor, Form(k))

    def inner(self, other: "Cochain", kind: str | None = None) -> float:
        """The L² product with a primal cochain of the same type."""
        self._check_alike(other, "take the inner product of")
        for factor in range(len(self.type)):
            space, k = self._primal(factor, "the inner product")
            other = other._mapped(space.inner_product(k, kind), factor, Form(k))
        return np.vdot(self.values, other.values).item()

    def primal(self, purpose: str) -> tuple[CellComplex, int]:
        """The complex and degree, for a `purpose` that needs a primal form on a single complex."""
        if len(self.type) > 1:
            raise FormTypeError(
                f"{purpose} needs a form on one complex, not a {describe(self.type)}"
            )
        return self._primal(0, purpose)

    def values_as(self, complex: CellComplex, form: Form, name: str) -> np.ndarray:
        """The values, for an argument `name` that needs this form on this complex."""
        if self.type != (form,):
            raise FormTypeError(f"{name} needs a {form}, not a {describe(self.type)}")
        if self.complex.factors != complex.factors:
            raise FormTypeError(f"{name} is a cochain on a different complex")
        return self.values

    def _primal(self, factor: int, purpose: str) -> tuple[CellComplex, int]:
        form = self.type[factor]
        if form.dual:
            raise FormTypeError(f"{purpose} needs a {Form(form.degree)}, not a {form}")
        return self.complex.factors[factor], form.degree

    def _check_alike(self, other: "Cochain", verb: str) -> None:
        given = describe(other.type) if isinstance(other, Cochain) else type(other).__name__
        if given != describe(self.type):
            raise FormTypeError(f"cannot {verb} a {describe(self.type)} and a {given}")
        if self.complex.factors != other.complex.factors:
            raise FormTypeError(f"cannot {verb} cochains on different complexes")

    def __add__(self, other: "Cochain") -> "Cochain":
        self._check_alike(other, "add")
        return Cochain(self.complex, self.type, self.values + other.values)

    def __radd__(self, other: Any) -> "Cochain":
        starts_sum = isinstance(other, int) and other == 0
        return self if starts_sum else self + cast(Cochain, other)

    def __rsub__(self, other: Any) -> "Cochain":
        return -(self - other)

    def __rmatmul__(self, matrix: Any) -> NoReturn:
        raise FormTypeError(
            f"a matrix cannot keep the type of a {describe(self.type)}: use .values"
        )

    def __rtruediv__(self, number: Any) -> NoReturn:
        raise FormTypeError(f"cannot divide by a {describe(self.type)}: use .values")

    def __mul__(self, number: float) -> "Cochain":
        if isinstance(number, Cochain):
            types = f"a {describe(self.type)} and a {describe(number.type)}"
            raise FormTypeError(f"cannot multiply {types} value by value: use wedge")
        return Cochain(self.complex, self.type, self.values * number)

    __rmul__ = __mul__

    def __truediv__(self, number: float) -> "Cochain":
        return self * (1 / number)

    def __neg__(self) -> "Cochain":
        return self * -1

    def __sub__(self, other: "Cochain") -> "Cochain":
        self._check_alike(other, "subtract")
        return self + -other

    def _mapped(self, matrix: Any, factor: int, form: Form) -> "Cochain":
        values = np.moveaxis(self.values, factor, 0)
        image = (matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
        form_type = with_form(self.type, factor, form)
        return Cochain(self.complex, form_type, np.moveaxis(image, 0, factor))
