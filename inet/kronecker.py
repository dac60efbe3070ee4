"""Kronecker products of banded or sparse matrices, applied one axis at a time."""

from collections.abc import Iterable, Mapping, Sequence

from torch import Tensor

from .banded import Banded
from .devices import on_device
from .sparse import Sparse

Layers = tuple[int, ...]
"""The layer to use on each axis."""


def contract(
    values: Tensor, axes: Sequence[Banded | Sparse], wanted: Iterable[Layers]
) -> dict[Layers, Tensor]:
    """Apply each choice of layers to the last axes of `values`, sharing partial products."""
    values, wanted, first = on_device(values), set(wanted), axes[0]
    # Time goes first where that shrinks the array, though the result must then be transposed.
    early = isinstance(first, Banded) and (
        2 * len(first) <= first.stencils.size or isinstance(axes[-1], Sparse)
    )
    images = {}
    for layer in {choice[0] for choice in wanted} if early else ():
        rest = {choice[1:] for choice in wanted if choice[0] == layer}
        found = _turned(first.apply(values, layer, -len(axes)), axes[1:], rest)
        images |= {(layer, *choice): image for choice, image in found.items()}
    images = images if early else _turned(values, axes, wanted)
    return {layers: _turned_back(image, len(axes) - early) for layers, image in images.items()}


def _turned(
    values: Tensor, axes: Sequence[Banded | Sparse], wanted: set[Layers]
) -> dict[Layers, Tensor]:
    """Each product moves the last axis to the front, which makes it one plain matrix product."""
    if not axes:
        return {(): values}
    images = {}
    for layer in {choice[-1] for choice in wanted}:
        image = axes[-1].apply(values.movedim(-1, 0), layer, 0)
        rest = _turned(image, axes[:-1], {choice[:-1] for choice in wanted if choice[-1] == layer})
        images |= {(*choice, layer): result for choice, result in rest.items()}
    return images


def _turned_back(image: Tensor, count: int) -> Tensor:
    return image.permute(*range(count, image.ndim), *range(count)).contiguous().cpu()


def spread(
    rows: Tensor, axes: Sequence[Banded | Sparse], weights: Mapping[Layers, float]
) -> Tensor:
    """The transpose of a weighted sum of `contract`s."""
    return _turned_back(_spread(on_device(rows), axes, weights), len(axes))


def _spread(
    rows: Tensor, axes: Sequence[Banded | Sparse], weights: Mapping[Layers, float]
) -> Tensor:
    if len(axes) == 1:
        own = {layer: weight for (layer,), weight in weights.items()}
        return axes[0].mix_transposed(rows.movedim(-1, 0), own, 0)
    parts = {
        layer: _spread(rows, axes[1:], {c[1:]: w for c, w in weights.items() if c[0] == layer})
        for layer in sorted({choice[0] for choice in weights})
    }
    return axes[0].apply_transposed({k: part.movedim(-1, 0) for k, part in parts.items()}, 0)
