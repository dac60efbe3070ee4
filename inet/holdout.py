"""Parts of the rows: a held-out share to test on, and blocks to measure scatter with."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from torch import Tensor

from .design import Design
from .regression import inverse

_TEST_SHARE = 0.3
_ROTATIONS = 3
_MAX_CYCLES = 10
_ROWS_PER_CYCLE = 15
_BLOCKS = 64


class Part(NamedTuple):
    """The Gram matrix of some rows, and their share of the noise's."""

    gram: np.ndarray
    noise_gram: np.ndarray


class Fold(NamedTuple):
    train: Part
    test: Part


def folds(design: Design) -> list[Fold]:
    """Interleaved training and test blocks, along the axis that holds most neighbourhoods.

    Test blocks get 30% of the leading term's energy, because a decay's tail is silence, and no
    training row shares a sample with a test row. The blocks rotate, so that nearly every row is
    tested once. The list is empty if the data is too short to spare any rows.
    """
    reading = design.reading
    axis = int(np.argmax(reading.independent_by_axis[: len(reading.stencils)]))
    values = design.values.view(-1, *reading.shape).movedim(axis + 1, 1)
    energy = values[0].square().reshape(values.shape[1], -1).sum(1).numpy() + 1e-300
    counts = np.ones(len(energy))
    if reading.kept is not None:
        counts = reading.kept.movedim(axis, 0).flatten(1).sum(1).numpy()
    progress = (energy.cumsum() - energy / 2) / energy.sum()
    starts, reach = reading.stencils[axis].starts, reading.stencils[axis].width - 0.5
    masks = []
    for cycles in (
        np.clip(reading.independent_by_axis[axis] // _ROWS_PER_CYCLE, 1, _MAX_CYCLES),
        1,
    ):
        for rotation in range(_ROTATIONS):
            test = (progress * cycles + rotation / _ROTATIONS) % 1 < _TEST_SHARE
            train = np.equal(*np.searchsorted(starts[test], [starts - reach, starts + reach]))
            rows = np.average(train, None, counts) * reading.size * reading.share_kept
            if (
                test.any()
                and rows > min(len(values), 6)
                and energy[train].sum() > 0.1 * energy.sum()
            ):
                masks += [train, test]
        if masks:
            break
    else:
        return []
    edges = [0, *(np.flatnonzero(np.diff(masks, axis=1).any(axis=0)) + 1), len(energy)]
    runs = (values[:, start:stop].flatten(1) for start, stop in pairwise(edges))
    grams = np.array([(run @ run.T).numpy() for run in runs])
    parts = [
        Part(
            grams[mask[edges[:-1]]].sum(axis=0), design.noise_gram * np.average(mask, None, counts)
        )
        for mask in masks
    ]
    return list(map(Fold, parts[::2], parts[1::2]))


def folds_or_all(design: Design) -> list[Fold]:
    """`folds`, or failing that one that tests on the rows that it trains on."""
    everything = Part(design.gram, design.noise_gram)
    return folds(design) or [Fold(everything, everything)]


def leverage(design: Design) -> float:
    """What noise in the coefficients adds to the held-out error, over the noise's own part."""
    parts, total = folds(design), design.noise_gram[0, 0] + 1e-300
    spread = sum(np.trace(inverse(train.gram[1:, 1:]) @ test.gram[1:, 1:]) for train, test in parts)
    tested = sum(test.noise_gram[0, 0] / total for _, test in parts)
    return float(spread / (tested * design.reading.independent + 1e-300))


def block_scatter(design: Design, residual: Tensor) -> np.ndarray:
    """The covariance of (unknowns' columns) @ residual, from its scatter between distant blocks.

    It holds whatever the residual's cause: coloured noise, a flaw, a missing term.
    """
    reading = design.reading
    room, counts = np.array(reading.independent_by_axis) / 3, np.ones(len(reading.shape), int)
    while counts.prod() < _BLOCKS and (room / (counts + 1)).max() >= 1:
        counts[(room / (counts + 1)).argmax()] += 1
    scores = (design.values[1:] * residual).view(len(design.values) - 1, *reading.shape).numpy()
    for axis, (size, count) in enumerate(zip(reading.shape, counts, strict=True), 1):
        blocks = np.split(scores, -(-size * np.arange(1, count) // count), axis)
        scores = np.stack([block.sum(axis) for block in blocks], axis)
    sums = scores.reshape(len(scores), counts.prod())
    return sums @ sums.T * counts.prod() / max(counts.prod() - 1, 1)


def independent_scatter(design: Design, squared_residual: float) -> np.ndarray:
    """The same covariance for a residual that is unrelated between neighbourhoods."""
    return design.gram[1:, 1:] * squared_residual / design.reading.independent
