"""A mesh's neighbourhood rows, applied along the last axis of an array in torch."""

import warnings
from collections.abc import Callable, Mapping, Sequence

import torch
from scipy import sparse
from torch import Tensor


class Sparse:
    """What `Banded` is to an axis of a grid. `matrix` gives a layer as a SciPy array."""

    def __init__(self, matrix: Callable[[int], sparse.csr_array]) -> None:
        self._matrix = matrix
        self._tensors: dict[tuple[int, bool, torch.device], Tensor] = {}

    def apply(self, values: Tensor, layer: int, axis: int) -> Tensor:
        return self._times(layer, False, values, axis)

    def apply_transposed(self, parts: Mapping[int, Tensor], axis: int) -> Tensor:
        first, *others = (self._times(layer, True, part, axis) for layer, part in parts.items())
        return sum(others, first)

    def mix_transposed(self, values: Tensor, weights: Mapping[int, float], axis: int) -> Tensor:
        return self.apply_transposed({layer: w * values for layer, w in weights.items()}, axis)

    def _times(self, layer: int, transposed: bool, values: Tensor, axis: int) -> Tensor:
        if (key := (layer, transposed, values.device)) not in self._tensors:
            matrix = self._matrix(layer)
            matrix = sparse.csr_array(matrix.T) if transposed else matrix
            self._tensors[key] = _tensor(matrix).to(values.device)
        moved = values.movedim(axis, 0)
        image = self._tensors[key] @ moved.reshape(len(moved), -1).contiguous()
        return image.view(-1, *moved.shape[1:]).movedim(0, axis)


class SparseProducts(Sparse):
    """Layer k is A @ B.T for the k-th pair of another's layers. It is never formed: it is dense."""

    def __init__(self, rows: Sparse, pairs: Sequence[tuple[int, int]]) -> None:
        self._rows, self._pairs = rows, pairs

    def _times(self, layer: int, transposed: bool, values: Tensor, axis: int) -> Tensor:
        outer, inner = self._pairs[layer][:: -1 if transposed else 1]
        return self._rows._times(outer, False, self._rows._times(inner, True, values, axis), axis)


def _tensor(matrix: sparse.csr_array) -> Tensor:
    matrix.sum_duplicates()
    parts = (torch.from_numpy(part) for part in (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # "beta" on every first use
        return torch.sparse_csr_tensor(*parts, size=matrix.shape, check_invariants=False)
