"""Values that stay in their files until a part of them is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from .errors import InputError

BLOCK_SAMPLES = 12_000_000
"""What is fitted at once takes about 60 bytes a sample."""
BLOCKS_AT_ONCE = 3
"""Data of up to this many blocks is not cut."""
_MOST_AT_ONCE = 500_000_000

Box = tuple[slice, ...]


class Stored(ABC):
    """An array of which only boxes are read. It pickles without its values, if a file has them."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def dtype(self) -> np.dtype: ...

    @property
    @abstractmethod
    def chunks(self) -> tuple[int, ...]:
        """The sides of the boxes that its file can only decode whole."""

    @abstractmethod
    def within(self, box: Box) -> "Stored":
        """A box of it, not yet read."""

    @abstractmethod
    def read(self) -> np.ndarray: ...

    @abstractmethod
    def pieces(self) -> Iterator[np.ndarray]:
        """Every value once, in small arrays and in the order of the files."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        check_fits(self.size)
        return np.asarray(self.read(), dtype)


class EndToEnd(Stored):
    """Arrays, stored or not, joined along their first axis."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self._parts = parts

    @property
    def shape(self) -> tuple[int, ...]:
        return sum(map(len, self._parts)), *self._parts[0].shape[1:]

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*(part.dtype for part in self._parts))

    @property
    def chunks(self) -> tuple[int, ...]:
        stored = [part.chunks for part in self._parts if isinstance(part, Stored)]
        return tuple(map(max, zip([1] * self.ndim, *stored, strict=True)))

    def within(self, box: Box) -> Stored:
        (start, stop, _), parts = box[0].indices(len(self)), []
        for part in self._parts:
            if stop > 0 and start < len(part):
                parts.append(within(part, (slice(max(start, 0), stop), *box[1:])))
            start, stop = start - len(part), stop - len(part)
        return EndToEnd(parts)

    def read(self) -> np.ndarray:
        return np.concatenate([np.asarray(part) for part in self._parts])

    def pieces(self) -> Iterator[np.ndarray]:
        for part in self._parts:
            yield from pieces(part)


def check_fits(samples: int) -> None:
    if samples > _MOST_AT_ONCE:
        raise InputError(
            f"this needs {samples:,} samples in memory at once, and the limit is "
            f"{_MOST_AT_ONCE:,}; choose a part with --crop"
        )


def within(values: Any, box: Box) -> Any:
    """A box of an array, which is not read if the array is stored."""
    return values.within(box) if isinstance(values, Stored) else values[box]


def pieces(values: Any) -> Iterator[np.ndarray]:
    return (
        values.pieces()
        if isinstance(values, Stored)
        else iter(np.array_split(values, min(-(-values.size // BLOCK_SAMPLES), len(values)) or 1))
    )


def has_values(values: Any) -> bool:
    return any(np.isfinite(p.flat[:1]).any() or np.isfinite(p).any() for p in pieces(values))


def extent(values: Any) -> tuple[int, float, float]:
    """How many values are finite, and the least and the greatest of them or of their sizes."""
    count, low, high = 0, np.inf, -np.inf
    for piece in pieces(values):
        finite = np.isfinite(piece)
        known = piece if finite.all() else piece[finite]
        known = abs(known) if known.dtype.kind == "c" else known
        if known.size:
            count, low, high = count + known.size, min(low, known.min()), max(high, known.max())
    return count, float(low), float(high)
