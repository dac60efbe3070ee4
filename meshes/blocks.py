"""A large grid as blocks that fit in memory."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from math import prod

import numpy as np

from ..dec import Axis, Measurement
from ..dec.stored import BLOCK_SAMPLES, BLOCKS_AT_ONCE, Box, within
from .axes import subset

_LONGER_IN_TIME = 2
_MOST_PROBED, _PROBES = 48, 3


def is_large(data: Measurement, size: int = BLOCK_SAMPLES) -> bool:
    """Whether it is cut into blocks of `size` samples. A mesh or a single instant never is."""
    samples = prod(data.shape) * len(data.fields)
    return not data.sites and data.shape[0] > 1 and samples > BLOCKS_AT_ONCE * size


def boxes(data: Measurement, size: int, margins: Sequence[int] = ()) -> list[Box]:
    """Boxes of about `size` samples that tile the data, each widened by `margins` on the axes."""
    shape, counts = np.array(data.shape), np.ones(len(data.shape), int)
    weights = [_LONGER_IN_TIME, *[1] * (len(shape) - 1)]
    while np.prod(shape / counts) * len(data.fields) > size:
        counts[np.argmax(shape / counts / weights)] += 1
    spans = (
        [slice(max(a - margin, 0), min(b + margin, len(axis))) for a, b in _spans(axis, count)]
        for axis, count, margin in zip(data.lines, counts, margins or 0 * counts, strict=True)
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
    """A box of a grid, with its part of a mask over space. Stored values are not yet read."""
    axes = tuple(subset(axis, span) for axis, span in zip(data.lines, box, strict=True))
    fields = tuple(replace(field, values=within(field.values, box)) for field in data.fields)
    masked = None if data.unmeasured is None else data.unmeasured[:, *box[1:]]
    masked = masked if np.any(masked) else None
    return replace(data, axes=axes, fields=fields, notes=(), unmeasured=masked)


def loaded(data: Measurement) -> Measurement:
    fields = (replace(field, values=np.ascontiguousarray(field.values)) for field in data.fields)
    return replace(data, fields=tuple(fields))


def telling_boxes(data: Measurement, size: int) -> list[Box]:
    """Where to look for a law, in turn: a box with a typical share of the signal, then the most.

    The liveliest may hold the source, and the quietest nothing but noise.
    """
    every = boxes(data, size)
    probed = every[:: -(-len(every) // _MOST_PROBED)]
    powers = np.array([_signal(data, box) for box in probed])
    powers = (powers / (powers.max(axis=0) + 1e-300)).sum(axis=1)
    order = np.argsort(powers, kind="stable")
    typical = order[np.searchsorted(powers[order].cumsum(), powers.sum() / 2)]
    return [probed[index] for index in dict.fromkeys((typical, *order[:-3:-1]))]


def _signal(data: Measurement, box: Box) -> np.ndarray:
    """Each field's covariance with its next sample in time, at a few points. Noise has none."""
    total = np.zeros(len(data.fields))
    for share in np.arange(0.5, _PROBES) / _PROBES if box[1:] else [0]:
        starts = (int(span.start + share * (span.stop - span.start)) for span in box[1:])
        probe = box[0], *(slice(start, start + 1) for start in starts)
        for index, field in enumerate(data.fields):
            trace = np.asarray(within(field.values, probe), float).ravel()
            if len(known := trace[np.isfinite(trace)]) > 1:
                known = known - known.mean()
                total[index] += known[1:] @ known[:-1] / len(trace)
    measured = 1 if data.unmeasured is None else 1 - data.unmeasured[:, *box[1:]].mean()
    return total.clip(0) * measured**4


def in_memory(data: Measurement, size: int = BLOCK_SAMPLES) -> Measurement:
    """The measurement; or a block of a large one, with a note that says which."""
    if not is_large(data, size):
        return loaded(data)
    box = telling_boxes(data, size)[0]
    note = f"the data is large, so only the samples {spelled(data, box)} were used; --crop chooses"
    return replace(loaded(block_of(data, box)), notes=(*data.notes, note))


def spelled(data: Measurement, box: Box) -> str:
    spans = zip(data.lines, box, strict=True)
    return ", ".join(
        f"{axis.label or axis.name} {span.start}:{span.stop}" for axis, span in spans
    ) + " (through all recordings)" * (data.lines[0].clock is not None)
