"""Sparse matrices: construction, inverses and conversion to torch."""

from functools import cache, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, SuperLU, aslinearoperator, cg, splu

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


def times_gram(banded: sparse.csr_array, vectors: np.ndarray) -> sparse.csr_array:
    """Each entry (i, j) of a matrix with few diagonals, times `vectors[i] @ vectors[j]`."""
    bands = banded.todia()
    for band, offset in zip(bands.data, bands.offsets, strict=True):
        low, high = max(offset, 0), min(len(band), len(vectors) + min(offset, 0))
        others = vectors[low - offset : high - offset]
        band[low:high] *= np.einsum("ij,ij->i", vectors[low:high], others)
    return sparse.csr_array(bands)


def inverse(matrix: Any, solid: bool = False) -> Operator:
    """The inverse of a diagonal, positive definite or quasi-definite symmetric matrix.

    The factors of a `solid`'s matrix fill in, so they are made only if iterating does not serve.
    """
    matrix = sparse.csr_array(matrix)
    if is_diagonal(matrix):
        return diagonal(1 / matrix.diagonal())

    @cache
    def factors() -> SuperLU:
        # Such a matrix needs no pivoting, which would spoil the fill-reducing order.
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})

    def solve(values: np.ndarray) -> np.ndarray:
        if np.iscomplexobj(values):
            return solve(np.real(values)) + 1j * solve(np.imag(values))
        values = np.asarray(values, dtype=float)
        if solid and worth_iterating(values) and (found := iterated(matrix, values)) is not None:
            return found
        return factors().solve(values)

    actions: dict[str, Any] = dict.fromkeys(("matvec", "rmatvec", "matmat", "rmatmat"), solve)
    return LinearOperator(shape=matrix.shape, dtype=float, **actions)


def worth_iterating(loads: np.ndarray) -> bool:
    """On a solid, factorising costs about as much as iterating on one load for 1000 unknowns."""
    return len(loads) > 1000 * max(loads[:1].size, 5)


def iterated(
    matrix: sparse.csr_array, loads: np.ndarray, tolerance: float = 1e-13
) -> np.ndarray | None:
    """Conjugate gradients for each column of `loads`; None unless they all converge."""
    sizes = np.abs(matrix.diagonal())
    scale = diagonal(np.where(sizes > 0, sizes, 1) ** -0.5)  # small cells count as large ones do
    scaled, solutions = scale @ matrix @ scale, []
    for load in (scale @ loads).reshape(len(loads), -1).T:
        solution, failed = cg(scaled, load, rtol=tolerance, maxiter=5000)
        if failed:
            return None
        solutions.append(scale @ solution)
    return np.stack(solutions, 1).reshape(loads.shape)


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
