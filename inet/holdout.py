"""Parts of the rows: a held-out share to test on, and blocks to measure scatter with."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .design import Design

_TEST_SHARE = 0.3
_MAX_FOLDS = 10
_ROWS_PER_FOLD = 15
_BLOCKS = 64


class Split:
    """Interleaved training and test blocks, along the axis that holds most neighbourhoods.

    The test blocks get 30% of the leading term's energy, because a decay's tail is silence. No
    training row shares a sample with a test row.
    """

    def __init__(self, design: Design) -> None:
        reading = design.reading
        self.design, self._axis = design, int(np.argmax(reading.independent_by_axis))
        energy = design.values[0].view(reading.shape).movedim(self._axis, 0)
        energy = energy.reshape(len(energy), -1).square().sum(1).numpy() + 1e-300
        progress = (energy.cumsum() - energy / 2) / energy.sum()
        stencils = reading.stencils[self._axis]
        most = np.clip(reading.independent_by_axis[self._axis] // _ROWS_PER_FOLD, 1, _MAX_FOLDS)
        self._test = self._train = np.ones(len(energy), bool)
        # Energy within a few windows leaves no room between blocks: try fewer, then one end.
        for folds, phase in [(int(most), 0.65), (1, 0.65), (1, 0.0), (1, 0.3)]:
            test = (progress * folds + phase) % 1 < _TEST_SHARE
            starts = stencils.starts[test]
            near = np.searchsorted(
                starts, stencils.starts + np.array([[1], [-1]]) * (stencils.width - 0.5)
            )
            train = near[0] == near[1]
            if test.any() and train.sum() > 1 and energy[train].sum() > 0.1 * energy.sum():
                self._test, self._train = test, train
                break

    @property
    def held_out(self) -> bool:
        """False if the data is too short to spare rows, so that both parts are all of it."""
        return not self._test.all()

    @cached_property
    def train(self) -> tuple[np.ndarray, np.ndarray]:
        """The Gram matrix of the training rows, and their part of the noise's."""
        return self._grams(self._train)

    @cached_property
    def test(self) -> tuple[np.ndarray, np.ndarray]:
        return self._grams(self._test)

    def _grams(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = self.design.values.view(-1, *self.design.reading.shape)
        rows = values.index_select(
            self._axis + 1, torch.from_numpy(np.flatnonzero(chosen))
        ).flatten(1)
        return (rows @ rows.T).numpy(), self.design.noise_gram * chosen.mean()


def block_scatter(design: Design, residual: Tensor) -> np.ndarray:
    """The covariance of (unknowns' columns) @ residual, from its scatter between distant blocks.

    It holds whatever the residual's cause: coloured noise, a flaw, a missing term.
    """
    reading = design.reading
    room, counts = np.array(reading.independent_by_axis) / 3, np.ones(len(reading.shape), int)
    while counts.prod() < _BLOCKS and (room / (counts + 1)).max() >= 1:
        counts[(room / (counts + 1)).argmax()] += 1
    scores = (design.values[1:] * residual).view(-1, *reading.shape)
    for size, count in zip(reading.shape, counts, strict=True):
        members = torch.arange(size)[:, None] * int(count) // size == torch.arange(count)
        scores = torch.tensordot(scores, members.double(), ([1], [0]))
    sums = scores.flatten(1).numpy()
    return sums @ sums.T * counts.prod() / max(counts.prod() - 1, 1)


def independent_scatter(design: Design, squared_residual: float) -> np.ndarray:
    """The same covariance for a residual that is unrelated between neighbourhoods."""
    return design.gram[1:, 1:] * squared_residual / design.reading.independent
