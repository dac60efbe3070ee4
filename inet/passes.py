"""Passes over every sample, in pieces that fit the processor's cache and on all of its cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

T = TypeVar("T")
_PIECE_SAMPLES = 250_000
_FEW_PIECES = 4


def by_lines(job: Callable[[np.ndarray], T], lines: np.ndarray) -> dict[int, T]:
    """For (positions, lines): the job's result on each piece of whole lines, by its first line."""
    count = max(1, _PIECE_SAMPLES // len(lines))
    starts = range(0, lines.shape[1], count)
    pieces = [lines[:, start : start + count] for start in starts]
    if len(pieces) < _FEW_PIECES or torch.get_num_threads() == 1:
        return dict(zip(starts, map(job, pieces), strict=True))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return dict(zip(starts, pool.map(job, pieces), strict=True))
