"""Numbers read in order from text or from binary data, for formats that come in both."""

import numpy as np
from numpy.typing import DTypeLike

from ...dec import InputError
from .failures import truncated


class Numbers:
    """`order` is the byte order of binary data, "<" or ">", or None for text."""

    def __init__(self, data: bytes, order: str | None, place: str) -> None:
        self.order, self.place, self.position = order, place, 0
        self.data = np.frombuffer(data, np.uint8) if order else np.array(data.split(), float)

    def take(self, count: int, kind: DTypeLike) -> np.ndarray:
        return self.table(1, (count, kind))[0][0]

    def one(self, kind: DTypeLike) -> int:
        return int(self.take(1, kind)[0])

    def table(self, rows: int, *columns: tuple[int, DTypeLike]) -> list[np.ndarray]:
        """Records made of runs of one type each, as an int64 or float64 array for each run."""
        types = [np.dtype(kind).newbyteorder(self.order or "=") for _, kind in columns]  # pyright: ignore
        widths = [
            int(count) * (kind.itemsize if self.order else 1)
            for (count, _), kind in zip(columns, types, strict=True)
        ]
        end = self.position + int(rows) * sum(widths)
        if min(rows, *widths) < 0 or end > len(self.data):
            raise truncated(f"it ends inside {self.place}")
        records = self.data[self.position : end].reshape(rows, sum(widths))
        self.position = end
        runs = np.split(records, np.cumsum(widths)[:-1], axis=1)
        return [
            (np.ascontiguousarray(run).view(kind) if self.order else run).astype(
                float if kind.kind == "f" else np.int64
            )
            for run, kind in zip(runs, types, strict=True)
        ]


class Labels:
    """Finds points or cells by the numbers that a file gives them, in any order and with gaps."""

    def __init__(self, labels: np.ndarray, noun: str) -> None:
        if not len(labels):
            raise InputError(f"it is incomplete: no {noun} is defined")
        self.order, self.noun = np.argsort(labels, kind="stable"), noun
        self.sorted = labels[self.order]

    def known(self, labels: np.ndarray) -> np.ndarray:
        return self.sorted[self._places(labels)] == labels

    def rows(self, labels: np.ndarray) -> np.ndarray:
        places = self._places(labels)
        if (unknown := self.sorted[places] != labels).any():
            raise InputError(f"it is incomplete: {self.noun} {labels[unknown][0]} is not defined")
        return self.order[places]

    def _places(self, labels: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.sorted, labels, side="right") - 1
