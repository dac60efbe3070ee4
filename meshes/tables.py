"""Tables, from text files or pandas, as labelled datasets."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError
from .names import direction_of, is_time, split_unit
from .units import to_si

_DATA_ROW = re.compile(r"""\s*["']?[-+]?[.,]?\d[^a-df-su-zA-DF-SU-Y]*(?:[,;\t ]|$)""")
_HEADER_LINES = 200


def read_table(path: Path) -> pd.DataFrame | np.ndarray:
    """The rows of numbers in a text file, under the last line of words if there is one."""
    lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip(" \t,;")]
    first = next((i for i, line in enumerate(lines[:_HEADER_LINES]) if _DATA_ROW.match(line)), None)
    if first is None:
        raise InputError(f"{path.name} has no rows of numbers")
    separator = next((mark for mark in "\t;," if mark in lines[first]), r"\s+")
    decimal = (
        ","
        if separator != ","
        and "." not in lines[first] + lines[-1]
        and "," in lines[first] + lines[-1]
        else "."
    )
    body = io.StringIO("\n".join(lines[first:]))
    frame = pd.read_csv(
        body,
        sep=separator,
        decimal=decimal,
        header=None,
        comment="#",
        skipinitialspace=True,
    )
    names = _header(lines[first - 1], separator) if first else []
    above = _header(lines[first - 2], separator) if first > 1 else []
    # Oscilloscopes put the units on a row of their own.
    if len(above) >= len(names) and names and to_si(names[0].strip("()[]")).unit == "s":
        units = [unit.strip("()[]") for unit in names] + [""] * len(above)
        names = [
            f"{name} ({unit})" if unit else name for name, unit in zip(above, units, strict=False)
        ]
    if not first:
        return frame.dropna(axis=1, how="all").to_numpy()
    if len(names) > frame.shape[1] or any(
        frame[j].notna().any() for j in range(len(names), frame.shape[1]) if names
    ):
        raise InputError(
            f"the header of {path.name} has {len(names)} names, "
            f"but its rows have {frame.shape[1]} values"
        )
    frame.columns = [
        names[j] if j < len(names) and names[j] else f"u{j}" for j in range(frame.shape[1])
    ]
    if (
        names
        and not names[0]
        and frame.iloc[:, 0].tolist() in ([*range(len(frame))], [*range(1, len(frame) + 1)])
    ):
        frame = frame.iloc[:, 1:]  # pandas and R number their rows
    return frame.dropna(axis=1, how="all") if frame.notna().any(axis=None) else frame


def _header(line: str, separator: str) -> list[str]:
    line = line.lstrip("#% ")
    names = (
        re.findall(r"\S+(?:\s[(\[]\S+[)\]])?", line)
        if len(separator) > 1
        else next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    )
    while names and not names[-1].strip():
        names.pop()
    return [name.strip() for name in names]


def from_frame(frame: pd.DataFrame, axes: Sequence[str], spaced: bool) -> xr.Dataset:
    """A variable a column. `axes` names coordinate columns; with `spaced`, time needs none."""
    if not isinstance(frame.index, pd.RangeIndex) and (
        any(frame.index.names) or frame.index.dtype.kind in "fmM"
    ):
        frame = frame.reset_index(names=[name or "t" for name in frame.index.names])
    headers = [str(header) for header in frame.columns]
    bare = [split_unit(header)[0] for header in headers]
    names = [h if bare.count(name) > 1 else name for name, h in zip(bare, headers, strict=True)]
    units = [split_unit(header)[1] for header in headers]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"more than one column is called {min(repeated)!r}")
    frame, unit_of = frame.set_axis(names, axis=1), dict(zip(names, units, strict=True))
    chosen = [split_unit(name)[0] for name in axes if name != "t" or name in names]
    if missing := [name for name in chosen if name not in names]:
        raise InputError(f"there is no column {missing[0]!r}; the columns are {', '.join(names)}")
    time = next(
        (n for n in chosen if is_time(n, unit_of[n])),
        chosen[-1] if chosen else _time_column(frame, unit_of, spaced),
    )
    if time is not None:
        frame = frame.dropna(subset=[time])
        frame[time], unit_of[time] = _as_numbers(frame[time], unit_of[time])
    space = [name for name in chosen if name != time] or [
        name for name in names if direction_of(name)
    ]
    if time is not None and space and (len(chosen) > 1 or 2 * frame[time].nunique() <= len(frame)):
        if frame.duplicated([time, *space]).any():
            raise InputError(f"more than one row has the same {', '.join([time, *space])}")
        if np.prod([frame[name].nunique() for name in (time, *space)], dtype=float) > 2 * len(
            frame
        ):
            raise InputError(f"the rows' {', '.join(space)} and {time} do not form a grid")
        dataset = frame.set_index([time, *space]).sort_index().to_xarray()
    else:
        columns = {name: (time or "t", _numeric(frame[name])) for name in names if name != time}
        dataset = xr.Dataset(columns, {time: frame[time].to_numpy()} if time else {})
    for name, unit in unit_of.items():
        dataset[name].attrs |= ({"units": unit} if unit else {}) | (
            {"axis": "T"} if name == time else {}
        )
    return dataset


def _time_column(frame: pd.DataFrame, units: dict[str, str | None], spaced: bool) -> str | None:
    # Of t, Time and T, the last is most likely something else.
    named = [name for name in units if is_time(name, units[name])]
    named.sort(key=lambda name: (not is_time(name), name == "T"))
    named = named or [name for name in units if frame[name].dtype.kind in "mM"]
    if named:
        return named[0]
    if len(units) > 1 and frame.iloc[:, 0].is_monotonic_increasing:
        return next(iter(units))
    if spaced or len(units) == 1:
        return None
    raise InputError(
        f"none of the columns ({', '.join(units)}) looks like time; name it with --axes, "
        "or give --spacing t=STEP"
    )


def _as_numbers(times: pd.Series, unit: str | None) -> tuple[np.ndarray, str | None]:
    if times.dtype.kind in "iuf":
        return times.to_numpy(float), unit
    try:
        instants = times if times.dtype.kind in "mM" else pd.to_datetime(times, format="ISO8601")
    except ValueError as error:
        odd = times[pd.to_numeric(times, errors="coerce").isna()]
        raise InputError(
            f"column {times.name} holds {odd.iloc[0]!r}, which is neither a number nor an ISO date"
        ) from error
    return (instants - instants.iloc[0]).dt.total_seconds().to_numpy(), "s"


def _numeric(column: pd.Series) -> np.ndarray:
    """A column's numbers. Text stays text, to be refused or left out by name."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    numbers = pd.to_numeric(column, errors="coerce")
    odd = column[numbers.isna() & column.notna()]
    if column.dtype.kind == "O" and 0 < len(odd) < len(column) / 2:
        raise InputError(f"column {column.name} holds {odd.iloc[0]!r}, which is not a number")
    return (
        numbers.to_numpy(float) if column.dtype.kind == "O" and not len(odd) else column.to_numpy()
    )
