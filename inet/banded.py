"""Kronecker products of banded matrices, applied one axis at a time in torch."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from ..dec import Stencils

Layers = tuple[int, ...]
"""The layer to use on each axis."""

_CHUNK_ADVANCE = 64
"""Samples by which a dense chunk may outgrow one row: more wastes flops, fewer wastes calls."""


class Banded:
    """Stencils cut into dense chunks, so that a product is a few matrix multiplications."""

    def __init__(self, stencils: Stencils) -> None:
        self.stencils = stencils
        starts, width = stencils.starts, stencils.width
        group = starts // max(_CHUNK_ADVANCE, width // 2)
        edges = [0, *(np.flatnonzero(np.diff(group)) + 1).tolist(), len(starts)]
        self._chunks: list[tuple[slice, slice, Tensor]] = []
        shared: dict[bytes, Tensor] = {}
        for rows in map(slice, edges, edges[1:]):
            part, columns = stencils.take(rows)
            key = part.starts.tobytes() + part.kinds.tobytes()
            if key not in shared:
                dense = np.zeros((len(part.patterns), len(part), part.size))
                dense[:, np.arange(len(part))[:, None], part.columns] = part.patterns[:, part.kinds]
                shared[key] = torch.from_numpy(dense)
            self._chunks.append((rows, columns, shared[key]))

    def apply(self, values: Tensor, layers: Sequence[int]) -> Tensor:
        """From (size, rest) to (layers, rest, rows): the axis moves to the end."""
        values = values.reshape(self.stencils.size, -1)
        image = values.new_empty(len(layers), values.shape[1], len(self.stencils))
        for rows, columns, dense in self._chunks:
            for target, layer in zip(image, layers, strict=True):
                torch.mm(values[columns].T, dense[layer].T, out=target[:, rows])
        return image

    def apply_transposed(self, parts: Mapping[int, Tensor]) -> Tensor:
        """From (rest, rows) for each layer to their summed images (size, rest)."""
        flat = {layer: part.reshape(-1, len(self.stencils)) for layer, part in parts.items()}
        first = next(iter(flat.values()))
        image = first.new_zeros(self.stencils.size, len(first))
        for rows, columns, dense in self._chunks:
            for layer, part in flat.items():
                image[columns].addmm_(dense[layer].T, part[:, rows].T)
        return image


def contract(
    values: Tensor, axes: Sequence[Banded], wanted: Iterable[Layers]
) -> dict[Layers, Tensor]:
    """Apply each choice of layers to (*grid, batch), giving flat (batch, *rows).

    Choices that begin alike share their partial products.
    """
    if not axes:
        return {(): values.reshape(-1)}
    wanted = set(wanted)
    layers = sorted({choice[0] for choice in wanted})
    return {
        (layer, *rest): result
        for layer, image in zip(layers, axes[0].apply(values, layers), strict=True)
        for rest, result in contract(
            image, axes[1:], {c[1:] for c in wanted if c[0] == layer}
        ).items()
    }


def spread(rows: Tensor, axes: Sequence[Banded], weights: Mapping[Layers, float]) -> Tensor:
    """The transpose of a weighted sum of `contract`s: from (batch, *rows) to flat (*grid, batch)."""
    if not axes:
        return rows * weights[()]
    parts = {
        layer: spread(rows, axes[1:], {c[1:]: w for c, w in weights.items() if c[0] == layer})
        for layer in sorted({choice[0] for choice in weights})
    }
    # Each inner call has moved its own axes to the front, so this axis is last.
    return axes[0].apply_transposed(parts).reshape(-1)
