"""Several trials in one table, and what else makes its times repeat."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from ...dec import InputError
from ..names import is_channel, is_time, is_trial, repeated, split_trial, split_unit
from ..options import Options
from .typed import Table, places_in, repeats

_LEAST_ROWS = 5


def side_by_side(frame: pd.DataFrame) -> list[pd.DataFrame]:
    """Trials whose columns are marked "Run 2", or that repeat the same names, time among them."""
    headers = list(frame.columns)
    names, tags = zip(*map(split_trial, headers), strict=True)
    if len(set(tags) - {None}) < 2:
        twice = repeated(headers)
        clocks = [header for header in headers if header in twice and is_time(*split_unit(header))]
        if not clocks:
            return [frame]
        if twice == set(clocks):
            return [_merged(frame, clocks[0])]
        names = headers
        tags = [headers[:j].count(h) if h in twice else None for j, h in enumerate(headers)]
    parts = []
    for trial in dict.fromkeys(tag for tag in tags if tag is not None):
        own = [j for j, tag in enumerate(tags) if tag in (trial, None)]
        marked = [j for j, tag in enumerate(tags) if tag == trial]
        last = np.flatnonzero(frame.iloc[:, marked].notna().any(axis=1)).max(initial=-1)
        if last >= 0:
            parts.append(frame.iloc[: last + 1, own].set_axis([names[j] for j in own], axis=1))
    return parts


def _merged(frame: pd.DataFrame, time: str) -> pd.DataFrame:
    """Groups of columns that each have their own copy of the time."""
    groups = np.maximum(np.cumsum(frame.columns == time), 1)
    parts = [
        frame.iloc[:, np.flatnonzero(groups == group)].dropna(subset=[time])
        for group in np.unique(groups)
    ]
    if any(part[time].duplicated().any() for part in parts):
        raise InputError(f"more than one column is called {time!r}, and times repeat within them")
    return pd.concat([part.set_index(time) for part in parts], axis=1, sort=True).reset_index()


def one_under_another(table: Table, options: Options) -> Iterator[tuple[Table, list[str]]]:
    """Split by a column that tells the trials apart, or else wherever time starts again.

    Each part comes with the columns that give its rows' places.
    """
    frame, time = table.frame, table.time
    others = [str(name) for name in frame if name != time]
    keys = [name for name in others if is_trial(name) and repeats(frame[name])]
    places = [] if keys else places_in(table, options)
    series = time and not keys and not places
    if time and series and repeats(frame[time]):
        keys = [name for name in others if _tells_apart(frame, time, name)][:1]
        if keys and (is_channel(keys[0]) or options.network):
            yield _by_channel(table, keys[0]), []
            return
        table.notes.extend(
            f"took each value of {key} for a trial; if it is a position, give --axes {key},{time}"
            for key in keys
        )
    if keys:
        for _, rows in frame.groupby([frame[key].ffill() for key in keys], sort=False):
            yield from one_under_another(replace(table, frame=rows.drop(columns=keys)), options)
    elif time and series:
        for rows in _restarts(frame, time):
            plain = rows if "t" in options.spacing else _without_repeats(rows, time, table.notes)
            yield (trial := replace(table, frame=plain)), places_in(trial, options)
    else:
        yield table, places


def _tells_apart(frame: pd.DataFrame, time: str, name: str) -> bool:
    most = 2 * len(frame) / frame[time].nunique()
    few = all(part.nunique() <= most for part in (frame[name][: int(most) + 1], frame[name]))
    return few and not frame.duplicated([time, name]).any()


def _by_channel(table: Table, key: str) -> Table:
    frame = table.frame.set_index([table.time, key]).select_dtypes("number").unstack(key)
    alone = frame.columns.get_level_values(0).nunique() == 1
    channels = [(name, f"{c:g}" if isinstance(c, float) else str(c)) for name, c in frame.columns]
    names = [c if alone and c.isidentifier() else f"{name}_{c}" for name, c in channels]
    units = {new: table.units[old] for new, (old, _) in zip(names, channels, strict=True)}
    frame = pd.DataFrame(frame).set_axis(names, axis=1).reset_index()
    return replace(table, frame=frame, units=table.units | units)


def _restarts(frame: pd.DataFrame, time: str) -> list[pd.DataFrame]:
    """The trials in rows whose time goes back. A slip in a row or two is no new trial."""
    times = frame[time].to_numpy()
    if abs(np.sign(np.diff(times)).mean()) < 0.5 and frame[time].is_unique:
        return [frame.sort_values(time)]  # sorted by another column
    times = times if np.sign(np.diff(times)).sum() >= 0 else -times
    parts = list(pairwise([0, *np.flatnonzero(np.diff(times) < 0) + 1, len(times)]))
    for (start, stop), (_, end) in pairwise(parts):
        if min(stop - start, end - stop) < _LEAST_ROWS:
            return [frame]
        shorter = min(np.ptp(times[start:stop]), np.ptp(times[stop:end]))
        if times[stop - 2] - times[stop + 1] < shorter / 4:
            return [frame]
    return [frame[start:stop] for start, stop in parts]


def _without_repeats(frame: pd.DataFrame, time: str, notes: list[str]) -> pd.DataFrame:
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
