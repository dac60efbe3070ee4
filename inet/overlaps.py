"""Products of rows that share samples, which is how their noise is correlated."""

import numpy as np

from ..dec import Stencils
from .banded import Banded


class Overlaps:
    """Products of each row of one layer with the nearby rows of another.

    On an even axis few differ. `kinds[row, offset]` says which of the distinct ones each is.
    """

    def __init__(self, stencils: Stencils) -> None:
        rows, width, half = len(stencils), stencils.width, half_bandwidth(stencils)
        others = np.arange(rows)[:, None] + np.arange(-half, half + 1)
        inside = (others >= 0) & (others < rows)
        others = others.clip(0, rows - 1)
        shifts = np.where(inside, stencils.starts[:, None] - stencils.starts[others], width)
        self._patterns, count = stencils.patterns, stencils.patterns.shape[1]
        triples = (
            stencils.kinds[:, None] % count,
            stencils.kinds[others] % count,
            width + shifts.clip(-width, width),
        )
        sizes = count, count, 2 * width + 1
        distinct, self.kinds = np.unique(np.ravel_multi_index(triples, sizes), return_inverse=True)
        self._own, self._other, self._shifts = np.unravel_index(distinct, sizes)

    def products(self, first: int, second: int) -> np.ndarray:
        """The distinct ones, sample by sample: (kind, width)."""
        width = self._patterns.shape[-1]
        padded = np.pad(self._patterns[second], [(0, 0), (width, width)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, width, axis=1)
        return self._patterns[first, self._own] * windows[self._other, self._shifts]

    def sums(self, first: int, second: int) -> np.ndarray:
        """The entries of A @ B.T, by row and offset."""
        return self.products(first, second).sum(axis=-1)[self.kinds]


def half_bandwidth(stencils: Stencils) -> int:
    """The largest distance between two rows that share a sample."""
    ends = np.searchsorted(stencils.starts, stencils.starts + stencils.width)
    return int((ends - np.arange(len(ends))).max()) - 1


def banded_products(stencils: Stencils, pairs: list[tuple[int, int]]) -> Banded:
    """For each pair of layers (A, B), the banded matrix A @ B.T."""
    rows, half = np.arange(len(stencils)), half_bandwidth(stencils)
    width = min(2 * half + 1, len(rows))
    starts = (rows - half).clip(0, len(rows) - width)
    offsets = (starts - rows + half)[:, None] + np.arange(width)
    inside = (offsets >= 0) & (offsets <= 2 * half)
    overlaps = Overlaps(stencils)
    bands = np.array([overlaps.sums(*pair) for pair in pairs])
    patterns = bands[:, rows[:, None], offsets.clip(0, 2 * half)] * inside
    return Banded(Stencils(len(rows), starts, patterns, rows))
