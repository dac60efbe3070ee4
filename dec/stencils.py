"""Short rows that slide along an axis."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .fields import Axis


@dataclass(frozen=True, eq=False)
class Stencils:
    """A stack of banded matrices with `size` columns and a common support.

    Row i of layer k holds `patterns[k, kinds[i]]` from column `starts[i]` on. On an even axis
    the rows share their patterns.
    """

    size: int
    starts: np.ndarray
    patterns: np.ndarray
    kinds: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def width(self) -> int:
        return self.patterns.shape[-1]

    @property
    def columns(self) -> np.ndarray:
        """The column of each entry, by row."""
        return self.starts[:, None] + np.arange(self.width)

    def entries(self, layer: int) -> np.ndarray:
        """One layer's values, by row."""
        return self.patterns[layer, self.kinds]

    def matrix(self, layer: int) -> sparse.csr_array:
        """One layer as a sparse matrix."""
        return banded(self.entries(layer), self.columns, self.size)

    def take(self, rows: slice) -> tuple["Stencils", slice]:
        """Consecutive rows, and the range of columns that they act on."""
        starts = self.starts[rows]
        first, stop = int(starts[0]), int(starts[-1]) + self.width
        part = Stencils(stop - first, starts - first, self.patterns, self.kinds[rows])
        return part, slice(first, stop)


def banded(entries: np.ndarray, columns: np.ndarray, size: int) -> sparse.csr_array:
    """The matrix that has equally many entries in every row."""
    rows, width = entries.shape
    pointers = width * np.arange(rows + 1)
    return sparse.csr_array((entries.ravel(), columns.ravel(), pointers), shape=(rows, size))


def window_starts(axis: Axis, width: int, stride: int) -> np.ndarray:
    """Where windows begin so as to cover, from end to end, every stretch that can hold one."""
    return np.concatenate(
        [
            np.linspace(start, stop - width, -((start - stop + width) // stride) + 1)
            .round()
            .astype(int)
            for start, stop in axis.stretches
            if stop - start >= width
        ]
    )
