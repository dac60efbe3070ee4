"""Reading boxes of a stored array so that each of its chunks is decoded about once."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from tempfile import TemporaryFile, gettempdir
from typing import Any

import numpy as np

from .errors import InputError
from .stored import Box, Stored, within

_TILE_SAMPLES = 4_000_000
_SMALL_CHUNK = 0.25
"""A chunk under this share of a box's side wastes little at the box's ends."""


def tiles(region: Box, chunks: Sequence[int]) -> Iterator[Box]:
    """A region in small boxes of whole chunks, which are longest on the last axes."""
    sides = [min(chunk, span.stop - span.start) for chunk, span in zip(chunks, region, strict=True)]
    steps = list(chunks)
    for axis, span in reversed(list(enumerate(region))):
        steps[axis] *= max(_TILE_SAMPLES // max(prod(sides), 1), 1)
        sides[axis] = min(steps[axis], span.stop - span.start)
    cuts = (
        [span]
        if step >= span.stop - span.start
        else [
            slice(max(start, span.start), min(start + step, span.stop))
            for start in range(span.start - span.start % chunk, span.stop, step)
        ]
        for span, step, chunk in zip(region, steps, chunks, strict=True)
    )
    return product(*cuts)


def chunks_of(values: Any) -> tuple[int, ...]:
    return values.chunks if isinstance(values, Stored) else (1,) * values.ndim


def batches(values: Any, boxes: Sequence[Box], most: int) -> list[list[Box]]:
    """The boxes in sets that share chunks, as all boxes of an instant do if a frame is a chunk."""
    apart = np.array(chunks_of(values)) <= (
        _SMALL_CHUNK * np.mean(list(map(sides_of, boxes)), 0)
    ).clip(1)
    sets: dict[tuple[int, ...], list[Box]] = {}
    for box in boxes:
        sets.setdefault(tuple(np.array([span.start for span in box])[apart]), []).append(box)
    return [own[i : i + most] for own in sets.values() for i in range(0, len(own), most)]


def read_together(values: Any, boxes: Sequence[Box]) -> Iterator[np.ndarray]:
    """Each box in turn. Several wait in a temporary file, after one pass over their chunks."""
    if len(boxes) == 1 or not isinstance(values, Stored):
        yield from (np.ascontiguousarray(within(values, box)) for box in boxes)
        return
    try:
        with TemporaryFile() as file:
            parts: list[list[tuple[int, Box]]] = [[] for _ in boxes]
            for tile in tiles(hull(boxes), values.chunks):
                shared = [_shared(tile, box) for box in boxes]
                content = values.within(tile).read() if any(shared) else np.zeros(0)
                for own, part in zip(parts, shared, strict=True):
                    if part:
                        own.append((file.tell(), part))
                        file.write(content[relative(part, tile)].astype(values.dtype).tobytes())
            for box, own in zip(boxes, parts, strict=True):
                block = np.empty(sides_of(box), values.dtype)
                for offset, part in own:
                    file.seek(offset)
                    target = block[relative(part, box)]
                    target[...] = np.fromfile(file, block.dtype, target.size).reshape(target.shape)
                yield block
    except OSError as error:
        raise InputError(
            f"could not unpack a part of the scan in {gettempdir()}: {error.strerror}; "
            "TMPDIR names another folder"
        ) from error


def sides_of(box: Box) -> list[int]:
    return [span.stop - span.start for span in box]


def hull(boxes: Sequence[Box]) -> Box:
    return tuple(
        slice(min(span.start for span in spans), max(span.stop for span in spans))
        for spans in zip(*boxes, strict=True)
    )


def relative(box: Box, outer: Box) -> Box:
    """A box, counted from the corner of one that holds it."""
    return tuple(
        slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True)
    )


def _shared(one: Box, other: Box) -> Box | None:
    pairs = zip(one, other, strict=True)
    box = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)
    return box if min(sides_of(box)) > 0 else None
