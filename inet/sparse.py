"""A mesh's neighbourhood rows, applied along the last axis of an array in torch."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import torch
from scipy import sparse
from torch import Tensor

from ..dec.overlaps import row_products

_SLAB_ENTRIES, _LEAST_LINES = 150_000, 16
_FORMING_LINES = 80
"""Forming A @ B.T costs this many lines through both, and three more for each row on a point."""


class Sparse:
    """What `Banded` is to an axis of a grid. `matrix` gives a layer as a SciPy array."""

    def __init__(self, matrix: Callable[[int], sparse.csr_array]) -> None:
        self._matrix = matrix
        self._tensors: dict[tuple[int, bool, torch.device], Tensor] = {}
        self._products: dict[tuple[int, int], Sparse] = {}
        self._lines: Counter[tuple[int, int]] = Counter()

    def apply(self, values: Tensor, layer: int, axis: int) -> Tensor:
        return self._times(layer, False, values, axis)

    def apply_transposed(self, parts: Mapping[int, Tensor], axis: int) -> Tensor:
        first, *others = (self._times(layer, True, part, axis) for layer, part in parts.items())
        return sum(others, first)

    def mix_transposed(self, values: Tensor, weights: Mapping[int, float], axis: int) -> Tensor:
        return self.apply_transposed({layer: w * values for layer, w in weights.items()}, axis)

    def _times(self, layer: int, transposed: bool, values: Tensor, axis: int) -> Tensor:
        return _product([self._tensor(layer, transposed, values.device)], values, axis)

    def _tensor(self, layer: int, transposed: bool, device: torch.device) -> Tensor:
        if (key := (layer, transposed, device)) not in self._tensors:
            matrix = self._matrix(layer)
            matrix = sparse.csr_array(matrix.T) if transposed else matrix
            self._tensors[key] = _converted(matrix).to(device)
        return self._tensors[key]

    def _through(self, outer: int, inner: int, values: Tensor, axis: int) -> Tensor:
        """A @ B.T for two layers. Forming it pays only after enough lines of values."""
        low, high = pair = min(outer, inner), max(outer, inner)
        self._lines[pair] += values.numel() // values.shape[axis]
        a, b = self._matrix(low), self._matrix(high)
        rows_on_a_point = min(a.nnz, b.nnz) / max(a.shape or ())
        if pair not in self._products and self._lines[pair] > _FORMING_LINES + 3 * rows_on_a_point:
            product = row_products(a, b)
            self._products[pair] = Sparse(lambda _: product)
        if pair in self._products:
            return self._products[pair]._times(0, outer > inner, values, axis)
        steps = (inner, True), (outer, False)
        return _product([self._tensor(*step, values.device) for step in steps], values, axis)


class SparseProducts(Sparse):
    """Layer k is A @ B.T for the k-th pair of another's layers."""

    def __init__(self, rows: Sparse, pairs: Sequence[tuple[int, int]]) -> None:
        self._rows, self._pairs = rows, pairs

    def _times(self, layer: int, transposed: bool, values: Tensor, axis: int) -> Tensor:
        outer, inner = self._pairs[layer][:: -1 if transposed else 1]
        return self._rows._through(outer, inner, values, axis)


def _product(matrices: Sequence[Tensor], values: Tensor, axis: int) -> Tensor:
    """One matrix after another along an axis, on as many lines at a time as the cache holds."""
    moved, images = values.movedim(axis, -1), []
    width = max(_SLAB_ENTRIES // max(matrices[0].shape), _LEAST_LINES)
    for slab in moved.reshape(-1, moved.shape[-1]).split(
        width if values.is_cpu else values.numel()
    ):
        image = slab.T[None].contiguous()[0]  # a third axis avoids torch's slower copy for two
        for matrix in matrices:
            image = matrix @ image
        images.append(image.T)
    return torch.cat(images).view(*moved.shape[:-1], -1).movedim(-1, axis)


def _converted(matrix: sparse.csr_array) -> Tensor:
    matrix.sum_duplicates()
    parts = (torch.from_numpy(part) for part in (matrix.indptr, matrix.indices, matrix.data))
    # Torch calls its sparse tensors "beta" on every first use.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.sparse_csr_tensor(*parts, size=matrix.shape, check_invariants=False)
