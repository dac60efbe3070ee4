"""Sparse matrices: construction, inverses and conversion to torch."""

from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator, splu

from .errors import InputError

if TYPE_CHECKING:
    import torch

Operator = sparse.csr_array | LinearOperator
"""A sparse array, or where the matrix would be dense, an object that applies it with `@`."""


def diagonal(values: np.ndarray) -> sparse.csr_array:
    """A diagonal matrix."""
    positions = np.arange(len(values) + 1, dtype=index_type(len(values) + 1))
    return sparse.csr_array((values, positions[:-1].copy(), positions), shape=(len(values),) * 2)


def index_type(largest: int) -> type[np.signedinteger]:
    """The narrowest index type that SciPy accepts without a copy."""
    return np.int32 if largest < 2**31 else np.int64


def is_diagonal(matrix: sparse.csr_array) -> bool:
    """Whether every entry off the diagonal is zero."""
    return matrix.count_nonzero() == np.count_nonzero(matrix.diagonal())


def kron(matrices: list[sparse.csr_array]) -> sparse.csr_array:
    """The Kronecker product, whose last factor's index runs fastest."""
    if not matrices:
        return diagonal(np.ones(1))
    return sparse.csr_array(reduce(lambda a, b: sparse.kron(a, b, format="csr"), matrices))


def inverse(matrix: Any) -> Operator:
    """The inverse of a diagonal, positive definite or quasi-definite symmetric matrix."""
    matrix = sparse.csr_array(matrix)
    if is_diagonal(matrix):
        return diagonal(1 / matrix.diagonal())
    # Such a matrix needs no pivoting, which would spoil the fill-reducing order.
    factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})

    def solve(values: np.ndarray) -> np.ndarray:
        if np.iscomplexobj(values):
            return solve(np.real(values)) + 1j * solve(np.imag(values))
        return factors.solve(np.asarray(values, dtype=float))

    actions: dict[str, Any] = dict.fromkeys(("matvec", "rmatvec", "matmat", "rmatmat"), solve)
    return LinearOperator(shape=matrix.shape, dtype=float, **actions)


def alike(*operators: Any) -> list[Any]:
    """The operators in one kind, so that they add and multiply: sparse if all of them are."""
    wrap = sparse.csr_array if all(map(sparse.issparse, operators)) else aslinearoperator
    return [wrap(operator) for operator in operators]


def to_torch(
    matrix: sparse.sparray, dtype: "torch.dtype | None" = None, device: Any = None
) -> "torch.Tensor":
    """A sparse tensor, in float64 unless told, through whose products autograd passes."""
    import torch

    if not sparse.issparse(matrix):
        raise InputError("only sparse operators convert to torch; the inverse of this one is dense")
    entries = sparse.coo_array(matrix)
    indices = torch.from_numpy(np.array(entries.coords, dtype=np.int64))
    values = torch.tensor(entries.data, dtype=dtype)
    tensor = torch.sparse_coo_tensor(indices, values, entries.shape or (), check_invariants=True)
    return tensor.coalesce().to(device)
