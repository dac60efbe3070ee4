"""Cochains from fields and back, and their wedge product.

A k-form's components are those on dx^i ∧ dx^j ... with i < j < ..., in lexicographic order.
"""

from collections.abc import Callable, Sequence
from math import comb

import numpy as np
from numpy.typing import ArrayLike

from .cochain import Cochain
from .complex import CellComplex
from .cubical import CubicalComplex
from .errors import FormTypeError, InputError
from .forms import Form, describe
from .mesh import Mesh
from .staggered import GridForms
from .whitney import MeshForms

Values = Callable[[np.ndarray], ArrayLike] | ArrayLike
"""A function of positions (point, coordinate), its values at the vertices, or one value for all."""


def de_rham(complex: Mesh | CubicalComplex, k: int, form: Values, order: int = 3) -> Cochain:
    """Integrate a k-form over each k-cell, with `order` Gauss points on each axis."""
    return _integrated(complex, k, form, order, flux=False)


def flat(
    complex: Mesh | CubicalComplex, field: Values, flux: bool = False, order: int = 3
) -> Cochain:
    """A vector field's circulation along each edge, or its `flux` through each (n-1)-cell."""
    return _integrated(complex, _vector_degree(complex, flux), field, order, flux)


def sharp(cochain: Cochain, flux: bool = False, at: str = "cells") -> np.ndarray:
    """The inverse of `flat`: a mean vector on each of the top "cells", or around the "points"."""
    complex, k = cochain.primal("sharp")
    wanted = Form(_vector_degree(complex, flux))
    if k != wanted.degree:
        raise FormTypeError(f"sharp with flux={flux} needs a {wanted}, not a {Form(k)}")
    if at not in ("cells", "points"):
        raise InputError(f"vectors are given at 'cells' or 'points', not {at!r}")
    forms = _forms(complex)
    signs = _flux_signs(forms.coordinates)
    vectors = forms.means(k, cochain.values)
    vectors = vectors[:, ::-1] * signs if flux else vectors
    if at == "cells":
        return vectors
    shares = complex.corner_means(complex.dimension).T * complex.volumes(complex.dimension)
    totals = shares.sum(1)
    return shares @ vectors / np.where(totals > 0, totals, np.nan)[:, None]


def interpolate(cochain: Cochain, points: ArrayLike) -> np.ndarray:
    """The components (point, component) of the cochain's Whitney form; NaN off the complex.

    A 0-form, and an n-form in n coordinates, give one number for each point.
    """
    complex, k = cochain.primal("interpolation")
    forms, points = _forms(complex), np.asarray(points, dtype=float)
    if points.shape[1:] != (forms.coordinates,) or not np.isfinite(points).all():
        raise InputError(f"points must be finite, with the shape (count, {forms.coordinates})")
    samples = forms.samples(k, cochain.values, points)
    return samples[:, 0] if samples.shape[1] == 1 else samples


def wedge(left: Cochain, right: Cochain) -> Cochain:
    """The integrals of the wedge of two Whitney forms.

    It needs no metric, is graded-commutative and obeys the Leibniz rule, but is associative only
    in the limit.
    """
    types = f"a {describe(left.type)} and a {describe(right.type)}"
    (complex, j), (other, k) = (c.primal(f"the wedge of {types}") for c in (left, right))
    if complex is not other:
        raise FormTypeError("cannot take the wedge of cochains on different complexes")
    if j + k > complex.dimension:
        raise FormTypeError(f"{types} have no wedge in {complex.dimension} dimensions")
    if j + k == 0:
        return Cochain(complex, Form(0), left.values * right.values)
    if j + k == 1:  # a 0-form is linear along each edge of any complex, graphs included
        scalar, along = (left, right) if j == 0 else (right, left)
        return Cochain(complex, Form(1), (complex.corner_means(1) @ scalar.values) * along.values)
    return Cochain(complex, Form(j + k), _forms(complex).wedge(j, left.values, k, right.values))


def from_staggered(
    grid: CubicalComplex, components: Sequence[ArrayLike], flux: bool = False
) -> Cochain:
    """A vector field given along the edges (Yee's E), or as `flux` across faces (Yee's B, MAC)."""
    k, arrays = _vector_degree(grid, flux), [np.asarray(array) for array in components]
    shapes = [array.shape for array in to_staggered(Cochain(grid, Form(k), grid.volumes(k)), flux)]
    if [array.shape for array in arrays] != shapes:
        raise InputError(
            f"the components need the shapes {shapes}, not {[a.shape for a in arrays]}"
        )
    if flux:
        arrays = [sign * a for sign, a in zip(_flux_signs(len(arrays)), arrays, strict=True)][::-1]
    return Cochain(grid, Form(k), np.concatenate([a.ravel() for a in arrays]) * grid.volumes(k))


def to_staggered(cochain: Cochain, flux: bool = False) -> list[np.ndarray]:
    """The inverse of `from_staggered`: an array of mean values for each axis."""
    grid, k = cochain.primal("a staggered field")
    if not isinstance(grid, CubicalComplex):
        raise InputError("only a grid has staggered arrays: use sharp on a mesh")
    wanted = Form(_vector_degree(grid, flux))
    if k != wanted.degree:
        raise FormTypeError(f"a staggered field with flux={flux} is a {wanted}, not a {Form(k)}")
    arrays = list(grid.split(k, cochain.values / grid.volumes(k)).values())
    if flux:
        return [sign * a for sign, a in zip(_flux_signs(len(arrays)), arrays[::-1], strict=True)]
    return arrays


def _forms(complex: CellComplex) -> MeshForms | GridForms:
    if isinstance(complex, Mesh):
        return MeshForms(complex)
    if isinstance(complex, CubicalComplex):
        return GridForms(complex)
    raise InputError(
        f"a {type(complex).__name__} has no coordinates in which to give a field: give a Cochain "
        "its values directly, or use a mesh or a grid"
    )


def _vector_degree(complex: CellComplex, flux: bool) -> int:
    coordinates = _forms(complex).coordinates
    if flux and coordinates != complex.dimension:
        raise InputError(
            f"a flux needs cells that fill their space, not {complex.dimension}-cells in "
            f"{coordinates} coordinates"
        )
    return complex.dimension - 1 if flux else 1


def _flux_signs(dimension: int) -> np.ndarray:
    """The flux of v is Σ (-1)^i v_i times the wedge of every dx but the i-th."""
    return (-1.0) ** np.arange(dimension)


def _integrated(
    complex: Mesh | CubicalComplex, k: int, field: Values, order: int, flux: bool
) -> Cochain:
    forms = _forms(complex)
    width = comb(forms.coordinates, Form(k).site(complex.dimension))
    if order < 1:
        raise InputError(f"the quadrature order must be at least 1, not {order}")

    def components(points: np.ndarray) -> np.ndarray:
        values = np.asarray(field(points) if callable(field) else field)
        values = values.reshape(-1, 1) if width == 1 and values.ndim < 2 else values
        if values.shape not in ((len(points), width), (1, width), (width,)):
            raise InputError(
                f"a {k}-form has {width} components at each of {len(points)} points, "
                f"but the field has the shape {values.shape}"
            )
        values = np.broadcast_to(values, (len(points), width))
        return (values * _flux_signs(width))[:, ::-1] if flux else values

    if k == 0:
        return Cochain(complex, Form(0), components(complex.points)[:, 0] * 1.0)
    sampler = components if callable(field) else components(complex.points)
    return Cochain(complex, Form(k), forms.integrals(k, sampler, order))
