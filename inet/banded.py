"""Kronecker products of banded matrices, applied one axis at a time in torch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import groupby, pairwise
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..dec import Stencils
from .devices import on_device
from .sparse import Sparse

Layers = tuple[int, ...]
"""The layer to use on each axis."""

_LEAST_REPEATS, _MOST_REPEATS = 32, 128


class _Chunk(NamedTuple):
    """Dense rows (layer, row, column), which a long axis repeats every `step` samples."""

    rows: slice
    columns: slice
    dense: Tensor
    step: int = 0


class Banded:
    """Stencils cut into dense chunks, so that a product is a few matrix multiplications."""

    def __init__(self, stencils: Stencils) -> None:
        self.stencils = stencils
        self._by_device = {torch.device("cpu"): list(_joined(_cut(stencils)))}

    def _chunks(self, device: torch.device) -> list[_Chunk]:
        if device not in self._by_device:
            here = self._by_device[torch.device("cpu")]
            self._by_device[device] = [each._replace(dense=each.dense.to(device)) for each in here]
        return self._by_device[device]

    def apply(self, values: Tensor, layer: int, axis: int) -> Tensor:
        """Multiply along one axis."""
        source, shape = _around(values, axis), _resized(values, axis, len(self.stencils))
        image = values.new_empty(len(source), len(self.stencils), source.shape[2])
        for rows, columns, dense, step in self._chunks(values.device):
            if step:
                windows = source[:, columns].unfold(1, dense.shape[2], step).contiguous()
                image[:, rows] = (windows @ dense[layer].T).mT.flatten(1, 2)
            else:
                _accumulate(image[:, rows], dense[layer], source[:, columns], kept=0)
        return image.view(shape)

    def apply_transposed(self, parts: Mapping[int, Tensor], axis: int) -> Tensor:
        """The sum, over layers, of each transpose times its own part."""
        return self._transposed([({layer: 1.0}, part) for layer, part in parts.items()], axis)

    def mix_transposed(self, values: Tensor, weights: Mapping[int, float], axis: int) -> Tensor:
        """The transpose of a weighted sum of layers, times the values."""
        return self._transposed([(weights, values)], axis)

    def _transposed(self, parts: Sequence[tuple[Mapping[int, float], Tensor]], axis: int) -> Tensor:
        first = parts[0][1]
        chunks, shape = self._chunks(first.device), _resized(first, axis, self.stencils.size)
        at_once = chunks[0].dense.shape[1:] == (len(self.stencils), self.stencils.size)
        image = first.new_empty(shape) if at_once else first.new_zeros(shape)
        target, kept = _around(image, axis), int(not at_once)
        for weights, part in parts:
            source, mixed = _around(part, axis), {}
            for rows, columns, dense, step in chunks:
                if id(dense) not in mixed:
                    terms = (dense[k] if w == 1 else w * dense[k] for k, w in weights.items())
                    mixed[id(dense)] = reduce(torch.add, terms)
                if step:
                    _overlap_add(target[:, columns], mixed[id(dense)], source[:, rows], step)
                else:
                    _accumulate(target[:, columns], mixed[id(dense)].T, source[:, rows], kept)
            kept = 1
        return image


def _cut(stencils: Stencils) -> list[_Chunk]:
    # Longer chunks multiply more zeros; shorter ones cost more calls.
    advance = max(stencils.width // 2, int(np.clip(stencils.size // 16, 32, 256)))
    edges, gaps = [0, len(stencils)], np.diff(stencils.starts)
    if stencils.size > 96 and gaps.any():
        count = max(int(advance / gaps.clip(max=advance).mean()), 1)
        jumps = np.flatnonzero(gaps > advance + stencils.width) + 1
        edges = sorted({*edges, *range(0, len(stencils), count), *jumps})
    chunks, shared = [], {}
    for rows in map(slice, edges, edges[1:]):
        part, columns = stencils.take(rows)
        key = part.starts.tobytes() + part.kinds.tobytes()
        if key not in shared:
            dense = np.zeros((len(part.patterns), len(part), part.size))
            dense[:, np.arange(len(part))[:, None], part.columns] = part.patterns[:, part.kinds]
            shared[key] = torch.from_numpy(dense)
        chunks.append(_Chunk(rows, columns, shared[key]))
    return chunks


def _joined(chunks: Sequence[_Chunk]) -> Iterator[_Chunk]:
    """The chunks, with each long run of equal ones as one."""
    steps = [b.columns.start - a.columns.start for a, b in pairwise(chunks)]
    runs = groupby(zip(chunks, [*steps, 0], strict=True), lambda pair: (id(pair[0].dense), pair[1]))
    for (_, step), pairs in runs:
        run = [chunk for chunk, _ in pairs]
        if len(run) < _LEAST_REPEATS or step <= 0:
            yield from run
            continue
        for start in range(0, len(run), _MOST_REPEATS):
            first, last = run[start], run[start : start + _MOST_REPEATS][-1]
            rows = slice(first.rows.start, last.rows.stop)
            yield _Chunk(rows, slice(first.columns.start, last.columns.stop), first.dense, step)


def _overlap_add(target: Tensor, matrix: Tensor, values: Tensor, step: int) -> None:
    """Add the transpose of a matrix that repeats every `step` samples, times the values."""
    images = values.unflatten(1, (-1, len(matrix))).mT @ matrix
    windows = target.unfold(1, matrix.shape[1], step)
    for start in range(0, matrix.shape[1], step):
        windows[..., start : start + step].add_(images[..., start : start + step])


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


def _accumulate(target: Tensor, matrix: Tensor, values: Tensor, kept: int) -> None:
    """Add `_times` to the target, or replace it; without a temporary where BLAS can."""
    if values.shape[2] == 1:
        target[..., 0].addmm_(values[..., 0], matrix.T, beta=kept)
    elif len(values) == 1:
        target[0].addmm_(matrix, values[0], beta=kept)
    elif target.is_contiguous():
        target.baddbmm_(matrix.contiguous().expand(len(values), -1, -1), values, beta=kept)
    else:
        (target.add_ if kept else target.copy_)(_times(matrix, values))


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
    if len(axes) == 1:
        return axes[0].mix_transposed(rows, {layer: w for (layer,), w in weights.items()}, -1)
    parts = {
        layer: _spread(rows, axes[1:], {c[1:]: w for c, w in weights.items() if c[0] == layer})
        for layer in sorted({choice[0] for choice in weights})
    }
    return axes[0].apply_transposed(parts, -len(axes))
