"""A table whose columns are numbers, and the parts that they play: time, place or counter."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch

import numpy as np
import pandas as pd

from ...dec import InputError
from ..names import direction_of, is_time, is_trial, repeated, split_unit, stamp_form, unit_meant
from ..options import Options
from ..units import to_si
from .capitals import recased
from .columns import as_numbers, as_seconds
from .compact import spelled_out

_PLACE = re.compile(r"pos(?:ition)?|depth|distance|location|height|altitude|r", re.IGNORECASE)
_COUNTER = re.compile(r"#|n|nr|no\.?|i|id|idx|index|row|samples?|step|unnamed.*", re.IGNORECASE)
_DATE = re.compile(r"^\d{4}-\d\d$|\d[-/:.]\d+[-/:.]\d|[A-Z][a-z]{2}\W[\d ,]*\d\d")
_TIME_OF_DAY = re.compile(r"\s*\d\d?:[\d:.,]+(?: ?[AP]M)?\s*")
_SERIAL_DAYS = 30_000, 60_000
"""Spreadsheets count the years 1982 to 2064 so."""
_MOSTLY = 0.9


@dataclass(frozen=True)
class Table:
    """Columns under their bare names. `time` is None if the rows are counted, or static."""

    frame: pd.DataFrame
    units: dict[str, str | None]
    time: str | None
    notes: list[str]

    @property
    def numeric(self) -> list[str]:
        """The columns of numbers other than time."""
        return [str(n) for n, own in self.frame.items() if n != self.time and own.dtype.kind == "f"]


def typed(frame: pd.DataFrame, options: Options, decimal: str | None, notes: list[str]) -> Table:
    """A fault in a column matters only if the column is used."""
    capitals = " ".join(frame.columns).isupper()
    headers = [header or f"unnamed{j}" for j, header in enumerate(frame.columns)]
    bare, stated = zip(*map(split_unit, headers), strict=True)
    shared = repeated(bare)
    names = [h if name in shared else name for name, h in zip(bare, headers, strict=True)]
    if twice := repeated(names):
        raise InputError(f"more than one column is called {min(twice)!r}")
    units = dict(zip(names, stated, strict=True))
    settled = {*options.units, *(name for own, name in options.fields if own in options.units)}
    columns, refusals = {}, recased(units, settled, notes) if capitals else {}
    units = {name: unit_meant(name, unit) for name, unit in units.items()}
    for name, column in frame.set_axis(names, axis=1).items():
        try:
            columns[name], beside = as_numbers(column, decimal)
            units[str(name)] = beside or units[str(name)]
        except InputError as refusal:
            columns[name], refusals[str(name)] = column.to_numpy(), refusal
    frame = pd.DataFrame(columns)
    time = _time_column(frame, units, options)
    if time and "t" in options.spacing and (frame[time].dtype.kind != "f" or frame[time].hasnans):
        refusals.pop(time, None)
        frame, time = frame.drop(columns=time), None
    wanted = {split_unit(name)[0].lower() for name in (*options.wanted, *options.axes)}
    for name, refusal in refusals.items():
        if not options.fields or name == time or any(fnmatch(name.lower(), w) for w in wanted):
            raise refusal
    if time:
        meant = units | dict(options.units)
        meant[time] = options.units.get("t", meant[time])
        for day in _day_columns(frame, time):
            if frame[day].dtype.kind == "f":
                frame[day] = spelled_out(frame[day], meant[day], False, notes)
        frame[time], units[time] = _times(frame, time, meant[time], notes)
        if untimed := int(frame[time].isna().sum()):
            notes.append(f"left out {untimed} of {len(frame)} rows, which have no time")
            frame = frame.dropna(subset=[time])
    others = [str(name) for name in frame if name != time]
    idle = [n for n in others if n.lower() not in wanted and _is_counter(frame[n], units[n])]
    return Table(frame.drop(columns=idle if idle != others else []), units, time, notes)


def repeats(column: pd.Series) -> bool:
    # An index sees at a glance that a rising column is unique.
    return not pd.Index(column).is_unique and 3 * column.nunique() <= 2 * len(column)


def places_in(table: Table, options: Options) -> list[str]:
    """The columns of a long table that give each row's place."""
    frame, time = table.frame, table.time
    chosen = [_column(frame, name) for name in options.axes if name != "t" and not is_trial(name)]
    if chosen := [name for name in chosen if name != time]:
        return chosen
    if time is None:
        return _static_places(frame)
    if not repeats(frame[time]):
        return []
    named = [name for name in table.numeric if direction_of(name) or _PLACE.fullmatch(name)]
    # A measured x may have few values too, but it does not bring them back at every instant.
    most = 1.5 * frame[time].value_counts().max()
    named = [name for name in named if 1 < frame[name].nunique() <= most]
    return named if named and frame.duplicated([time, *named]).mean() < 0.1 else []


def _static_places(frame: pd.DataFrame) -> list[str]:
    named = [str(name) for name, own in frame.items() if direction_of(str(name)) and repeats(own)]
    return named if len(named) > 1 and not frame.duplicated(named).any() else []


def _rises(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and float(np.mean(column.diff()[1:] > 0)) > _MOSTLY


def _is_counter(column: pd.Series, unit: str | None) -> bool:
    """Whether a column only numbers the rows, or tells the time again."""
    name = str(column.name)
    if is_time(name, unit):
        return name != "T" and (column.dtype.kind != "f" or _rises(column))
    numbering = _COUNTER.fullmatch(name) and column.dtype.kind == "f"
    return bool(numbering and np.mean(column.diff()[1:] == 1) > _MOSTLY)


def _time_column(frame: pd.DataFrame, units: dict[str, str | None], options: Options) -> str | None:
    chosen = [_column(frame, name) for name in options.axes if name != "t" or name in units]
    if timed := [name for name in chosen if is_time(name, units[name])]:
        return timed[0]
    if chosen and "t" not in options.axes:
        return None if len(chosen) > 1 and all(map(direction_of, chosen)) else chosen[-1]

    def doubts(name: str) -> tuple[bool, ...]:
        coarse = name.lower() in ("frame", "frames", "date")
        return not is_time(name), name == "T", coarse, frame[name].dtype.kind != "f"

    named = [name for name in units if is_time(name, units[name]) and frame[name].notna().any()]
    if "T" in named and not units["T"] and ("t" in options.spacing or not _rises(frame["T"])):
        named.remove("T")
    if named := named or [name for name in units if frame[name].dtype.kind in "mM"]:
        return min(named, key=doubts)
    if len(units) == 1 or "t" in options.spacing or _static_places(frame):
        return None
    numbering = (n for n in units if n.startswith("unnamed") and _is_counter(frame[n], None))
    skipped = {*numbering, *filter(is_trial, units)}
    first = next((name for name in units if name not in skipped), next(iter(units)))
    column, measures = frame[first], to_si(units[first]).unit in ("K", "V", "rad")
    if (_rises(column) and not measures) or _DATE.search(str(column.iloc[0])):
        return first
    raise InputError(
        f"none of the columns ({', '.join(units)}) looks like time; name it with --axes, "
        "or give --spacing t=STEP"
    )


def _column(frame: pd.DataFrame, wanted: str) -> str:
    names = [str(name) for name in frame.columns]
    alike = [name for name in names if name.lower() == split_unit(wanted)[0].lower()]
    if wanted not in names and len(alike) != 1:
        raise InputError(f"there is no column {wanted!r}; the columns are {', '.join(names)}")
    return wanted if wanted in names else alike[0]


def _day_columns(frame: pd.DataFrame, time: str) -> list[str]:
    return [str(other) for other in frame if str(other).lower() == "date" and other != time]


def _times(
    frame: pd.DataFrame, name: str, unit: str | None, notes: list[str]
) -> tuple[np.ndarray, str | None]:
    column, days = frame[name], _day_columns(frame, name)
    if column.dtype.kind == "f":
        serial = not unit and column.dropna().between(*_SERIAL_DAYS).all()
        if serial and "date" in name.lower():
            return 86400 * (column - column.min()).to_numpy(), "s"
        column = spelled_out(column.where(np.isfinite(column)), unit, bool(days), notes)
        if column.dtype.kind == "f" and serial:
            notes.append(
                f"{name} has no unit; if it holds a spreadsheet's dates, give --unit t=day"
            )
    if column.dtype.kind == "f":
        return column.to_numpy(), unit
    of_day = days and stamp_form(unit) != "mmss"
    if of_day and _TIME_OF_DAY.fullmatch(str(column.dropna().iloc[0])):
        day = frame[days[0]].astype("string").str.removesuffix(" 00:00:00")
        column = (day + " " + column.astype("string")).rename(name)
    return as_seconds(column, unit), "s"
