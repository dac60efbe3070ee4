"""A table's time stamps: where they start again, and where they repeat."""

from itertools import pairwise

import numpy as np
import pandas as pd

_LEAST_ROWS = 5


def restarts(frame: pd.DataFrame, time: str) -> list[pd.DataFrame]:
    """The trials in rows whose time goes back. A slip of a row or two is no new trial."""
    times = frame[time].to_numpy()
    steps = np.diff(times)
    forward = 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    parts = list(pairwise([0, *np.flatnonzero(forward * steps < 0) + 1, len(times)]))
    for (start, stop), (_, end) in pairwise(parts):
        shorter = min(np.ptp(times[start:stop]), np.ptp(times[stop:end]))
        beside = (
            forward * (times[stop] - times[max(stop - 2, 0)]),
            forward * (times[min(stop + 1, end - 1)] - times[stop - 1]),
        )
        if min(stop - start, end - stop) < _LEAST_ROWS or max(beside) > -shorter / 4:
            return [frame]
    return [frame[start:stop] for start, stop in parts]


def without_repeats(frame: pd.DataFrame, time: str, notes: list[str]) -> pd.DataFrame:
    """Stamps that are coarser than the step are spread evenly; a row written twice counts once."""
    times = frame[time].to_numpy()
    steps = np.diff(times)
    if steps.all():
        return frame
    if (
        len(times) >= 20
        and np.mean(steps == 0) > 0.05
        and steps.any()
        and not _interleaved(frame, time)
    ):
        line = np.polynomial.Polynomial.fit(np.arange(len(times)), times, 1)(np.arange(len(times)))
        if abs(times - line).max() <= 0.75 * abs(steps[steps != 0]).min():
            notes.append(f"{time} is written more coarsely than its steps, which are taken as even")
            return frame.assign(**{time: line})
    values = frame.select_dtypes("number").to_numpy()
    again = np.r_[False, ((values[1:] == values[:-1]) | np.isnan(values[1:])).all(axis=1)]
    if again.any():
        notes.append(f"left out {again.sum()} rows that repeat the one before")
    return frame[~again]


def _interleaved(frame: pd.DataFrame, time: str) -> bool:
    """Whether the rows of one stamp are different series, or copies, rather than one's samples."""
    lag = max(2, round(len(frame) / frame[time].nunique()))
    values = frame.drop(columns=time).select_dtypes("number")
    near, far = (values.diff(each).abs().mean() for each in (1, lag))
    copies = (values.diff()[frame[time].diff() == 0] == 0).all(axis=None)
    return bool((far < 0.8 * near).any() or copies)
