"""A stack of banded matrices, applied along one axis of an array in torch."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import groupby, pairwise
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..dec import Stencils

_LEAST_REPEATS, _MOST_REPEATS = 32, 128
_PRODUCTS_PER_CALL = 150_000
"""What could be multiplied in the time that a call to torch takes."""
_SHORTEST, _LONGEST = 20, 256
_HEIGHTS = np.array([8, *(12 * 2 ** np.arange(8))])
"""Numbers of rows that fill BLAS's registers."""


class _Chunk(NamedTuple):
    """Dense entries (layer, row, column), which a long axis repeats every `step` columns."""

    rows: slice
    columns: slice
    dense: Tensor
    step: int = 0


class Banded:
    """Stencils cut into dense chunks, so that a product is a few matrix multiplications."""

    def __init__(self, stencils: Stencils) -> None:
        self.stencils = stencils
        gaps = np.diff(stencils.starts).clip(max=stencils.width)
        self._stride = float(gaps.mean()) if gaps.any() else 1 / len(stencils)
        self._cuts: dict[tuple[int, bool, torch.device, torch.dtype], list[_Chunk]] = {}

    def __len__(self) -> int:
        return len(self.stencils)

    def apply(self, values: Tensor, layer: int, axis: int) -> Tensor:
        """Multiply along one axis."""
        return self._product([({layer: 1.0}, values)], axis, transposed=False)

    def apply_transposed(self, parts: Mapping[int, Tensor], axis: int) -> Tensor:
        """The sum, over layers, of each transpose times its own part."""
        weighted = [({layer: 1.0}, part) for layer, part in parts.items()]
        return self._product(weighted, axis, transposed=True)

    def mix_transposed(self, values: Tensor, weights: Mapping[int, float], axis: int) -> Tensor:
        """The transpose of a weighted sum of layers, times the values."""
        return self._product([(weights, values)], axis, transposed=True)

    def _product(
        self, parts: Sequence[tuple[Mapping[int, float], Tensor]], axis: int, transposed: bool
    ) -> Tensor:
        first, size = parts[0][1], self.stencils.size if transposed else len(self)
        image = first.new_empty(_resized(first, axis, size))
        target, chunks = _around(image, axis), self._chunks(first, axis, transposed)
        for index, (weights, part) in enumerate(parts):
            source, mixed, kept = _around(part, axis), {}, min(index, 1)
            for rows, columns, dense, step in chunks:
                if id(dense) not in mixed:
                    terms = (dense[k] if w == 1 else w * dense[k] for k, w in weights.items())
                    mixed[id(dense)] = reduce(torch.add, terms)
                _accumulate(target[:, rows], mixed[id(dense)], source[:, columns], step, kept)
        return image

    def _chunks(self, values: Tensor, axis: int, transposed: bool) -> list[_Chunk]:
        # Longer chunks multiply more zeros; shorter ones cost more calls.
        advance = (_PRODUCTS_PER_CALL * self._stride * values.shape[axis] / values.numel()) ** 0.5
        advance = max(min(advance, _LONGEST), _SHORTEST, self.stencils.width / 3)
        count = int(_HEIGHTS[abs(np.log(_HEIGHTS * self._stride / advance)).argmin()])
        if (key := (count, transposed, values.device, values.dtype)) not in self._cuts:
            edges = (
                _by_columns(self.stencils, count) if transposed else _by_rows(self.stencils, count)
            )
            self._cuts[key] = list(_joined(_cut(self.stencils, edges, transposed, values)))
        return self._cuts[key]


def _by_rows(stencils: Stencils, count: int) -> Iterator[tuple[slice, slice]]:
    """So many rows at a time, and the columns that they read."""
    starts, width = stencils.starts, stencils.width
    jumps = np.flatnonzero(np.diff(starts) > _LONGEST + width) + 1
    for first, stop in pairwise(sorted({*range(0, len(starts), count), *jumps, len(starts)})):
        yield slice(first, stop), slice(int(starts[first]), int(starts[stop - 1]) + width)


def _by_columns(stencils: Stencils, count: int) -> Iterator[tuple[slice, slice]]:
    """The rows that read each range of columns, in which so many rows start."""
    starts = stencils.starts
    edges = np.unique(np.r_[0, starts[count::count], stencils.size])
    firsts = np.searchsorted(starts + stencils.width, edges[:-1], side="right")
    stops = np.searchsorted(starts, edges[1:])
    return zip(map(slice, firsts, stops), map(slice, edges, edges[1:]), strict=True)


def _cut(
    stencils: Stencils,
    blocks: Iterator[tuple[slice, slice]],
    transposed: bool,
    like: Tensor,
) -> list[_Chunk]:
    chunks, shared, width = [], {}, stencils.width
    margin = width * transposed  # for the entries that lie outside the columns
    for rows, columns in blocks:
        size = int(columns.stop - columns.start)
        starts, kinds = stencils.starts[rows] - columns.start, stencils.kinds[rows]
        if (key := (size, starts.tobytes(), kinds.tobytes())) not in shared:
            padded = np.zeros((len(stencils.patterns), len(starts), size + 2 * margin))
            windows = np.lib.stride_tricks.sliding_window_view(padded, width, 2, writeable=True)
            windows[:, np.arange(len(starts)), starts + margin] = stencils.patterns[:, kinds]
            dense = torch.from_numpy(padded[..., margin : margin + size]).to(like)
            shared[key] = (dense.mT if transposed else dense).contiguous()
        chunks.append(_Chunk(*((columns, rows) if transposed else (rows, columns)), shared[key]))
    return chunks


def _joined(chunks: Sequence[_Chunk]) -> Iterator[_Chunk]:
    """The chunks, with each long run of equal ones as one."""
    steps = [int(b.columns.start - a.columns.start) for a, b in pairwise(chunks)]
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


def _accumulate(target: Tensor, matrix: Tensor, values: Tensor, step: int, kept: int) -> None:
    """Add matrix @ (before, size, after) to the target, or replace it, as BLAS does it fastest."""
    store = target.add_ if kept else target.copy_
    if step:
        windows = values.unfold(1, matrix.shape[1], step).contiguous()
        store((windows @ matrix.T).mT.flatten(1, 2))
    elif len(values) == 1:
        target[0].addmm_(matrix, values[0], beta=kept)
    elif values.shape[2] == 1:
        target[..., 0].addmm_(values[..., 0], matrix.T, beta=kept)
    elif target.is_contiguous():
        target.baddbmm_(matrix.contiguous().expand(len(values), -1, -1), values, beta=kept)
    else:
        store(torch.bmm(matrix.expand(len(values), -1, -1), values))


def multiply(matrix: Tensor, values: Tensor, axis: int) -> Tensor:
    """A dense matrix times one axis of an array."""
    image = values.new_empty(_resized(values, axis, len(matrix)))
    _accumulate(_around(image, axis), matrix, _around(values, axis), 0, 0)
    return image


def _around(values: Tensor, axis: int) -> Tensor:
    return values.reshape(prod(values.shape[:axis]), values.shape[axis], -1)


def _resized(values: Tensor, axis: int, size: int) -> list[int]:
    shape = list(values.shape)
    shape[axis] = size
    return shape
