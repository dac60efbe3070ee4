"""The type of a form: the cells on which it is measured."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from .errors import FormTypeError


class Form(NamedTuple):
    """Degree and orientation in one space. A dual k-form lives on the duals of (n-k)-cells."""

    degree: int
    dual: bool = False

    def d(self, dimension: int) -> "Form":
        """The type of this form's coboundary."""
        if not 0 <= self.degree < dimension:
            raise FormTypeError(f"a {self} has no coboundary in {dimension} dimensions")
        return Form(self.degree + 1, self.dual)

    def star(self, dimension: int) -> "Form":
        """The type of this form's Hodge dual."""
        return Form(dimension - self.degree, not self.dual)

    def site(self, dimension: int) -> int:
        """The dimension of the primal cells that index this form's values."""
        if not 0 <= self.degree <= dimension:
            raise FormTypeError(f"there is no {self} in {dimension} dimensions")
        return dimension - self.degree if self.dual else self.degree

    def __str__(self) -> str:
        return f"{'dual' if self.dual else 'primal'} {self.degree}-form"


FormType = tuple[Form, ...]
"""One `Form` for each factor of a product of spaces."""


def describe(form_type: FormType) -> str:
    """A type in words, such as "primal 0-form x dual 1-form"."""
    return " x ".join(map(str, form_type))


def with_form(form_type: FormType, factor: int, form: Form) -> FormType:
    """The type that differs from `form_type` in one factor."""
    return (*form_type[:factor], form, *form_type[factor + 1 :])


def complementary(
    axes: tuple[int, ...], k: int
) -> Iterator[tuple[tuple[int, ...], tuple[int, ...], int]]:
    """Each choice of k axes, the others, and the sign with which their wedge gives all `axes`."""
    for chosen in combinations(axes, k):
        others = tuple(axis for axis in axes if axis not in chosen)
        yield chosen, others, (-1) ** sum(a > b for a in chosen for b in others)
