"""A large grid as blocks that fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, product
from math import prod
from typing import NamedTuple

import numpy as np

from ..dec import Axis, Measurement
from ..dec.chunks import batches, chunks_of, hull, read_together, relative, sides_of
from ..dec.stored import BLOCK_SAMPLES, BLOCKS_AT_ONCE, Box, EndToEnd, within
from .axes import subset

_LONGER_IN_TIME = 4
"""Maps cost the same for a long record as for a short one, and show fainter flaws."""
_WITH_MARGINS, _SHORTEST = 1.3, 64
_MOST_PROBED, _PROBES = 48, 3
_STRETCHES = 4
_MOST_OF_A_SOLID = 4_000_000
"""A search in a solid finds no smaller sample, and keeps some twenty arrays of its size."""


def is_large(data: Measurement, size: int = BLOCK_SAMPLES) -> bool:
    """Whether it is cut into blocks of `size` samples. A mesh or a single instant never is."""
    samples = prod(data.shape) * len(data.fields)
    return not data.sites and data.shape[0] > 1 and samples > BLOCKS_AT_ONCE * size


def boxes(data: Measurement, size: int, margins: Sequence[int] = ()) -> list[Box]:
    """Boxes of about `size` samples that tile the data, each widened by `margins` on the axes."""
    shape, counts = np.array(data.shape), np.ones(len(data.shape), int)
    weights, rims = [_LONGER_IN_TIME, *[1] * (len(shape) - 1)], 2 * np.array(margins or 0 * counts)
    size, most = size // len(data.fields), _WITH_MARGINS * size / len(data.fields)
    while np.prod(shape / counts) > size:
        counts[np.argmax(shape / counts / weights)] += 1
    # An axis is not cut into parts that are mostly margin.
    while np.prod(np.minimum(shape / counts + rims, shape)) > most:
        if not (room := shape / counts > np.maximum(2 * rims, _SHORTEST)).any():
            break
        counts[np.argmax(room * shape / counts / weights)] += 1
    spans = (
        [slice(max(a - margin, 0), min(b + margin, len(axis))) for a, b in _spans(axis, count)]
        for axis, count, margin in zip(data.lines, counts, (rims // 2).tolist(), strict=True)
    )
    return list(product(*spans))


def _spans(axis: Axis, count: int) -> list[tuple[int, int]]:
    """A cut moves to the end of a recording, if one is near."""
    cuts = np.linspace(0, len(axis), count + 1).round().astype(int).tolist()
    for index, cut in enumerate(cuts[1:-1] if axis.breaks else (), 1):
        nearest = min(axis.breaks, key=lambda end, cut=cut: abs(end - cut))
        cuts[index] = nearest if abs(nearest - cut) < len(axis) / count / 5 else cut
    return list(pairwise(cuts))


def block_of(data: Measurement, box: Box) -> Measurement:
    """A box of a grid. Stored values are not yet read."""
    axes = tuple(subset(axis, span) for axis, span in zip(data.lines, box, strict=True))
    fields = tuple(replace(field, values=within(field.values, box)) for field in data.fields)
    return replace(data, axes=axes, fields=fields, notes=(), unmeasured=_unmeasured(data, box))


def _unmeasured(data: Measurement, box: Box) -> np.ndarray | None:
    if (marks := data.unmeasured) is None:
        return None
    marks = marks[*(s if n > 1 else slice(None) for s, n in zip(box, marks.shape, strict=True))]
    return marks if marks.any() else None


class Batch(NamedTuple):
    """Boxes of an unread part of a grid, which share chunks. It travels to the workers."""

    part: Measurement
    boxes: Sequence[Box]

    @staticmethod
    def of(data: Measurement, boxes: Sequence[Box]) -> "Batch":
        # The part starts where a chunk does, so that its own tiles are of whole chunks.
        spans = zip(hull(boxes), chunks_of(data.fields[0].values), strict=True)
        region = tuple(slice(span.start - span.start % chunk, span.stop) for span, chunk in spans)
        return Batch(block_of(data, region), [relative(box, region) for box in boxes])

    def blocks(self) -> Iterator[Measurement]:
        readers = [read_together(field.values, self.boxes) for field in self.part.fields]
        for box in self.boxes:
            block, arrays = block_of(self.part, box), map(next, readers)
            yield replace(
                block, fields=tuple(replace(f, values=next(arrays)) for f in block.fields)
            )


def loaded(data: Measurement) -> Measurement:
    fields = (replace(field, values=np.ascontiguousarray(field.values)) for field in data.fields)
    return replace(data, fields=tuple(fields))


def telling_parts(data: Measurement, size: int) -> Iterator[tuple[Measurement, str]]:
    """Where to look for a law, in turn, and words for it.

    The second has stretches from all through the record, since each recording may hold one mode.
    """
    size = min(size, _MOST_OF_A_SOLID) if len(data.space) > 2 else size
    first, *others = _telling_boxes(data, size)
    yield loaded(block_of(data, first)), spelled(data, first)
    count, length = data.shape[0], (first[0].stop - first[0].start) // _STRETCHES
    if count > (_STRETCHES + 1) * length:
        starts = ((np.arange(_STRETCHES) + 0.5) * count / _STRETCHES - length / 2).astype(int)
        column = slice(0, count), *first[1:]
        words = f"{spelled(data, column)}, in {_STRETCHES} stretches"
        yield _stretches(block_of(data, column), starts.tolist(), length), words
    yield from ((loaded(block_of(data, box)), spelled(data, box)) for box in others)


def _stretches(data: Measurement, starts: Sequence[int], length: int) -> Measurement:
    kept, space = np.add.outer(starts, np.arange(length)).ravel(), np.s_[:,] * len(data.space)
    fields = (
        replace(
            f, values=EndToEnd([within(f.values, (slice(n, n + length), *space)) for n in starts])
        )
        for f in data.fields
    )
    marks = data.unmeasured
    marks = marks if marks is None or len(marks) == 1 else marks[kept]
    axes = data.lines[0].take(kept), *data.axes[1:]
    return loaded(replace(data, axes=axes, fields=tuple(fields), unmeasured=marks))


def joined(data: Measurement, boxes: Sequence[Box]) -> Measurement:
    """Boxes of an even grid, cut to one shape, as recordings made at the first one's place."""
    sides = np.min([sides_of(box) for box in boxes], axis=0).tolist()
    cut = [tuple(slice(s.start, s.start + n) for s, n in zip(b, sides, strict=True)) for b in boxes]
    parts = [loaded(block_of(data, box)) for box in cut]
    time, count = parts[0].lines[0], sides[0]
    breaks = {n * count + b for n, part in enumerate(parts) for b in (0, *part.lines[0].breaks)}
    points = time.step * np.arange(count * len(parts))
    axis = Axis(time.name, points, time.unit, tuple(sorted(breaks - {0})), time.label)
    fields = (
        replace(field, values=np.concatenate([part.fields[index].values for part in parts]))
        for index, field in enumerate(data.fields)
    )
    marks = [part.left_out for part in parts]
    masked = np.concatenate(marks) if any(p.unmeasured is not None for p in parts) else None
    return replace(
        parts[0], axes=(axis, *parts[0].axes[1:]), fields=tuple(fields), unmeasured=masked
    )


def _telling_boxes(data: Measurement, size: int) -> list[Box]:
    """A box with a typical share of the signal, then those with the most.

    The liveliest may hold the source, and the quietest nothing but noise.
    """
    every = boxes(data, size)
    probed = every[:: -(-len(every) // _MOST_PROBED)]
    powers = _probed_signals(data, probed)
    powers = (powers / (powers.max(axis=0) + 1e-300)).sum(axis=1)
    order = np.argsort(powers, kind="stable")
    typical = order[np.searchsorted(powers[order].cumsum(), powers.sum() / 2)]
    return [probed[index] for index in dict.fromkeys((typical, *order[:-3:-1]))]


def _probed_signals(data: Measurement, boxes: Sequence[Box]) -> np.ndarray:
    """The signal at a few points of each box, by box and field."""
    shares = np.arange(0.5, _PROBES) / _PROBES if data.space else [0]
    probes = [_trace(box, share) for box in boxes for share in shares]
    sums = np.zeros((len(probes), len(data.fields)))
    for column, field in enumerate(data.fields):
        for batch in batches(field.values, probes, len(probes)):
            for probe, trace in zip(batch, read_together(field.values, batch), strict=True):
                sums[probes.index(probe), column] = signal_in(trace)
    means = sums.reshape(len(boxes), len(shares), -1).mean(axis=1).clip(0)
    masked = [0 if (marks := _unmeasured(data, box)) is None else marks.mean() for box in boxes]
    return means * (1 - np.array(masked)[:, None]) ** 4


def _trace(box: Box, share: float) -> Box:
    starts = (int(span.start + share * (span.stop - span.start)) for span in box[1:])
    return box[0], *(slice(start, start + 1) for start in starts)


def signal_in(traces: np.ndarray) -> float:
    """The covariance of samples with the next in time, which noise lacks. Gaps count as 0."""
    known = np.isfinite(traces)
    moves = np.where(known, traces, 0).astype(float)
    moves -= known * moves.sum(axis=0) / known.sum(axis=0).clip(1)
    return float(np.vdot(moves[1:], moves[:-1]) / moves.size)


def in_memory(data: Measurement, size: int = BLOCK_SAMPLES) -> Measurement:
    """The measurement; or a block of a large one, with a note that says which."""
    if not is_large(data, size):
        return loaded(data)
    part, words = next(telling_parts(data, size))
    note = f"the data is large, so only the samples {words} were used; --crop chooses"
    return replace(part, notes=(*data.notes, note))


def spelled(data: Measurement, box: Box) -> str:
    spans = zip(data.lines, box, strict=True)
    return ", ".join(
        f"{axis.label or axis.name} {span.start}:{span.stop}" for axis, span in spans
    ) + " (through all recordings)" * (data.lines[0].clock is not None)
