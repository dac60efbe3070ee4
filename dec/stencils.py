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

    def totals(self) -> np.ndarray:
        """The first layer applied to the constant 1."""
        sums, sizes = self.patterns[0].sum(axis=1), abs(self.patterns[0]).sum(axis=1)
        return np.where(abs(sums) > 1e-9 * sizes, sums, 0)[self.kinds]

    def energy(self, first: int, second: int) -> np.ndarray:
        """For each sample, the sum over rows of the product of two layers."""
        sums, step = np.zeros(self.size), max(1, 10**6 // self.width)
        products = self.patterns[first] * self.patterns[second]
        if stride := self._period:
            # Folded at the stride, the sum is a running one down each column.
            folded = np.pad(products[self.kinds[0]], (0, -self.width % stride)).reshape(-1, stride)
            running = folded.cumsum(axis=0)
            covered = np.concatenate(
                [running, np.broadcast_to(running[-1], (len(self) - 1, stride))]
            )
            covered[len(self) :] -= running[:-1]
            start, stop = self.starts[0], self.starts[-1] + self.width
            sums[start:stop] = covered.ravel()[: stop - start]
            return sums
        for start in range(0, len(self), step):
            part, columns = self.take(slice(start, start + step))
            sums[columns] += np.bincount(part.columns.ravel(), products[part.kinds].ravel())
        return sums

    @property
    def _period(self) -> int:
        """The stride of rows that are all alike and evenly spaced; else 0."""
        gaps = np.diff(self.starts)
        return int(gaps[0]) if len(gaps) and not (np.ptp(gaps) or np.ptp(self.kinds)) else 0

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
    lasts = [(start, stop - width) for start, stop in axis.stretches if stop - start >= width]
    return np.concatenate([_spaced(first, last, stride) for first, last in lasts])


def _spaced(first: int, last: int, stride: int) -> np.ndarray:
    count = -((first - last) // stride) + 1
    # On a long axis, equal strides matter more than its last few samples: fluxes cancel better.
    if count > 200:
        return np.arange(first, last + 1, stride)
    return np.linspace(first, last, count).round().astype(int)
