"""Exchange complexes and cochains with PyDEC (github.com/hirani/pydec), if it is installed.

Both libraries number and orient simplices alike, so values pass unchanged.
"""

from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from .cochain import Cochain
from .errors import InputError
from .forms import Form
from .simplicial import SimplicialComplex


def from_pydec(item: Any, complex: SimplicialComplex | None = None) -> Any:
    """A PyDEC complex as a `SimplicialComplex`, or a cochain as a `Cochain`.

    Pass the converted `complex` to put several cochains on the same one.
    """
    if hasattr(item, "is_primal"):
        mesh = from_pydec(item.complex) if complex is None else complex
        _check_same(mesh, item.complex)
        values = item.v.toarray() if sparse.issparse(item.v) else np.array(item.v)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        return Cochain(mesh, Form(item.k, not item.is_primal), values)
    if not (hasattr(item, "vertices") and hasattr(item, "simplices")):
        raise InputError(f"a {type(item).__name__} is no PyDEC simplicial complex or cochain")
    return _all_points_used(SimplicialComplex(item.vertices, item.simplices))


def to_pydec(item: SimplicialComplex | Cochain, complex: Any = None) -> Any:
    """A `SimplicialComplex` or a `Cochain` on one, as PyDEC's.

    Pass the converted `complex` to put several cochains on the same one.
    """
    mesh, *others = item.complex.factors if isinstance(item, Cochain) else [item]
    if others or not isinstance(mesh, SimplicialComplex) or not mesh.points.size:
        raise InputError("PyDEC takes only a simplicial complex with points, or a cochain on one")
    if complex is None:
        arrays = _all_points_used(mesh).points.copy(), mesh.cells.astype(int)
        complex = _pydec().simplicial_complex(arrays)
    _check_same(mesh, complex)
    if not isinstance(item, Cochain):
        return complex
    (form,) = item.type
    cochain = complex.get_cochain(form.degree, not form.dual)
    cochain.v = item.values.copy()
    return cochain


def _pydec() -> Any:
    advice = "install PyDEC from github.com/hirani/pydec; `pydec` on PyPI is an unrelated package"
    try:
        module = import_module("pydec")
    except ImportError as error:
        raise ImportError(advice) from error
    if not hasattr(module, "simplicial_complex"):
        raise ImportError(advice)
    return module


def _all_points_used(mesh: SimplicialComplex) -> SimplicialComplex:
    if len(np.unique(mesh.cells)) < mesh.count(0):
        raise InputError("PyDEC does not number points that are in no cell: remove them first")
    return mesh


def _check_same(ours: Any, theirs: Any) -> None:
    if not np.array_equal(ours.cells, theirs.simplices):
        raise InputError("the cochain belongs to a complex with other cells")
