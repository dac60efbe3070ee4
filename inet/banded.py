"""Kronecker products of banded matrices, applied one axis at a time in torch."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod

import numpy as np
import torch
from torch import Tensor

from ..dec import Stencils
from .devices import on_device
from .sparse import Sparse

Layers = tuple[int, ...]
"""The layer to use on each axis."""


class Banded:
    """Stencils cut into dense chunks, so that a product is a few matrix multiplications."""

    def __init__(self, stencils: Stencils) -> None:
        self.stencils = stencils
        # Longer chunks multiply more zeros; shorter ones cost more calls.
        advance = max(stencils.width // 2, int(np.clip(stencils.size // 16, 32, 256)))
        edges = [0, *(np.flatnonzero(np.diff(stencils.starts // advance)) + 1), len(stencils)]
        chunks: list[tuple[slice, slice, Tensor]] = []
        shared: dict[bytes, Tensor] = {}
        for rows in map(slice, edges, edges[1:]) if stencils.size > 96 else [slice(0, None)]:
            part, columns = stencils.take(rows)
            key = part.starts.tobytes() + part.kinds.tobytes()
            if key not in shared:
                dense = np.zeros((len(part.patterns), len(part), part.size))
                dense[:, np.arange(len(part))[:, None], part.columns] = part.patterns[:, part.kinds]
                shared[key] = torch.from_numpy(dense)
            chunks.append((rows, columns, shared[key]))
        self._by_device = {torch.device("cpu"): chunks}

    def _chunks(self, device: torch.device) -> list[tuple[slice, slice, Tensor]]:
        if device not in self._by_device:
            here = self._by_device[torch.device("cpu")]
            self._by_device[device] = [(rows, cols, dense.to(device)) for rows, cols, dense in here]
        return self._by_device[device]

    def apply(self, values: Tensor, layer: int, axis: int) -> Tensor:
        """Multiply along one axis."""
        source, shape = _around(values, axis), _resized(values, axis, len(self.stencils))
        if len(chunks := self._chunks(values.device)) == 1:
            ((_, columns, dense),) = chunks
            return _times(dense[layer], source[:, columns]).view(shape)
        image = values.new_empty(len(source), len(self.stencils), source.shape[2])
        for rows, columns, dense in chunks:
            image[:, rows] = _times(dense[layer], source[:, columns])
        return image.view(shape)

    def apply_transposed(self, parts: Mapping[int, Tensor], axis: int) -> Tensor:
        """The sum, over layers, of each transpose times its own part."""
        first = next(iter(parts.values()))
        image = first.new_zeros(_resized(first, axis, self.stencils.size))
        target, sources = _around(image, axis), {k: _around(p, axis) for k, p in parts.items()}
        for rows, columns, dense in self._chunks(first.device):
            for layer, source in sources.items():
                target[:, columns].add_(_times(dense[layer].T, source[:, rows]))
        return image


def multiply(matrix: Tensor, values: Tensor, axis: int) -> Tensor:
    """A dense matrix times one axis of an array."""
    return _times(matrix, _around(values, axis)).view(_resized(values, axis, len(matrix)))


def _around(values: Tensor, axis: int) -> Tensor:
    return values.reshape(prod(values.shape[:axis]), values.shape[axis], -1)


def _resized(values: Tensor, axis: int, size: int) -> list[int]:
    shape = list(values.shape)
    shape[axis] = size
    return shape


def _times(matrix: Tensor, values: Tensor) -> Tensor:
    """matrix @ (before, size, after), in the layouts that BLAS runs at full speed."""
    if values.shape[2] == 1:
        return torch.mm(values[..., 0], matrix.T)[..., None]
    return torch.bmm(matrix.contiguous().expand(len(values), -1, -1), values)


def contract(
    values: Tensor, axes: Sequence[Banded | Sparse], wanted: Iterable[Layers]
) -> dict[Layers, Tensor]:
    """Apply each choice of layers to the last axes of `values`, sharing partial products."""
    images = _contract(on_device(values), axes, wanted)
    return {layers: image.cpu() for layers, image in images.items()}


def _contract(
    values: Tensor, axes: Sequence[Banded | Sparse], wanted: Iterable[Layers]
) -> dict[Layers, Tensor]:
    if not axes:
        return {(): values}
    wanted, images = set(wanted), {}
    for layer in {choice[0] for choice in wanted}:
        image = axes[0].apply(values, layer, -len(axes))
        rest = _contract(image, axes[1:], {choice[1:] for choice in wanted if choice[0] == layer})
        images |= {(layer, *choice): result for choice, result in rest.items()}
    return images


def spread(
    rows: Tensor, axes: Sequence[Banded | Sparse], weights: Mapping[Layers, float]
) -> Tensor:
    """The transpose of a weighted sum of `contract`s."""
    return _spread(on_device(rows), axes, weights).cpu()


def _spread(
    rows: Tensor, axes: Sequence[Banded | Sparse], weights: Mapping[Layers, float]
) -> Tensor:
    if not axes:
        return rows * weights[()]
    parts = {
        layer: _spread(rows, axes[1:], {c[1:]: w for c, w in weights.items() if c[0] == layer})
        for layer in sorted({choice[0] for choice in weights})
    }
    return axes[0].apply_transposed(parts, -len(axes))
