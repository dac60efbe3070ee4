"""Tables, from files or pandas, as labelled datasets: one for each trial."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError
from .columns import as_numbers, as_seconds
from .directions import AmbiguousAxes
from .names import direction_of, is_channel, is_time, is_trial, split_trial, split_unit, unit_meant
from .options import NOTES, Options
from .sensors import as_long, in_headers, sensors_in
from .sheets import DECIMAL
from .stamps import restarts, without_repeats
from .units import to_si

_PLACE = re.compile(r"pos(?:ition)?|depth|distance|location|height|altitude|r", re.IGNORECASE)
_COUNTER = re.compile(r"|#|n|nr|no\.?|i|id|idx|index|row|samples?|step|unnamed.*", re.IGNORECASE)
_LEAST_FILLED = 0.25
_SERIAL_DAYS = 20_000, 80_000


@dataclass
class _Table:
    """Columns under their bare names. `time` is None if the rows are counted."""

    frame: pd.DataFrame
    units: dict[str, str | None]
    time: str | None
    notes: list[str]


def from_frame(frame: pd.DataFrame, options: Options) -> Iterator[xr.Dataset]:
    """`options.axes` names the columns that are coordinates."""
    notes, decimal = list(frame.attrs.get(NOTES, ())), options.decimal or frame.attrs.get(DECIMAL)
    if not len(frame):
        raise InputError("the table has no rows")
    if not isinstance(frame.index, pd.RangeIndex) and (
        any(frame.index.names) or frame.index.dtype.kind in "fmM"
    ):
        frame = frame.reset_index(
            names=[name or "t" for name in frame.index.names], allow_duplicates=True
        )
    headers = [" ".join(map(str, h)) if isinstance(h, tuple) else str(h) for h in frame.columns]
    frame = frame.set_axis([header.strip() for header in headers], axis=1).reset_index(drop=True)
    if (matrix := _matrix(frame, options, decimal)) is not None:
        yield matrix
        return
    for part in _side_by_side(frame):
        table = _typed(part, options, decimal, [*notes])
        for trial in _trials(table, options):
            yield _dataset(trial, options)


def _matrix(frame: pd.DataFrame, options: Options, decimal: str | None) -> xr.Dataset | None:
    """A table with positions down its side or an empty corner, and numbers along its top."""
    corner, unit = split_unit(str(frame.columns[0]))
    headers = [
        re.sub(r"^t ?= ?|(?<=\d),(?=\d)", lambda m: "." * (m[0] == ","), h)
        for h in frame.columns[1:]
    ]
    top = in_headers(headers) if not corner or direction_of(corner) else None
    if top is None or len(top[1]["x"].values) != len(headers):
        return None
    order = options.axes or (corner and (corner, "t"))
    if not order:
        raise AmbiguousAxes((len(frame), len(headers)), [("x", "t"), ("t", "x")])
    if len(order) != 2:
        raise InputError("--axes needs 2 names, for the table's rows and columns")
    side, *columns = (as_numbers(column, decimal)[0] for _, column in frame.items())
    places = zip(order, ((side, unit), top[1]["x"]), strict=True)
    coordinates = {name: (name, x, {"units": unit} if unit else {}) for name, (x, unit) in places}
    return xr.Dataset({"u": (order, np.stack(columns, 1))}, coordinates)


def _side_by_side(frame: pd.DataFrame) -> list[pd.DataFrame]:
    """Trials whose columns are marked "Run 2", or that repeat the same names, time among them."""
    headers = list(frame.columns)
    names, tags = zip(*map(split_trial, headers), strict=True)
    if len(set(tags) - {None}) < 2:
        repeated = [header for header in headers if header and headers.count(header) > 1]
        clocks = [header for header in repeated if is_time(*split_unit(header))]
        if not clocks:
            return [frame]
        if len(repeated) == len(clocks):
            return [_merged(frame, clocks[0])]
        names = headers
        tags = [headers[:j].count(h) if h in repeated else None for j, h in enumerate(headers)]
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


def _typed(frame: pd.DataFrame, options: Options, decimal: str | None, notes: list[str]) -> _Table:
    """Numbers where a column has them, and time in the first column that claims it."""
    headers = [header or f"unnamed{j}" for j, header in enumerate(frame.columns)]
    bare, stated = zip(*map(split_unit, headers), strict=True)
    names = [h if bare.count(name) > 1 else name for name, h in zip(bare, headers, strict=True)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"more than one column is called {min(repeated)!r}")
    frame = frame.set_axis(names, axis=1)
    units = {name: unit_meant(name, unit) for name, unit in zip(names, stated, strict=True)}
    columns, refusals = {}, {}
    for name in names:
        try:
            columns[name], beside = as_numbers(frame[name], decimal)
            units[name] = beside or units[name]
        except InputError as refusal:
            columns[name], refusals[name] = frame[name].to_numpy(), refusal
    frame = pd.DataFrame(columns)
    time = _time_column(frame, units, options)
    wanted = {split_unit(name)[0].lower() for name in (*options.wanted, *options.axes)}
    for name, refusal in refusals.items():
        if not options.fields or name.lower() in wanted or name == time:
            raise refusal
    if time is not None and "t" in options.spacing and not _repeats(frame[time]):
        frame, time = frame.drop(columns=time), None
    if time is not None:
        frame[time], units[time] = _times(frame, time, units[time], notes)
        if untimed := int(frame[time].isna().sum()):
            notes.append(f"left out {untimed} rows without a time")
            frame = frame.dropna(subset=[time])
    idle = [
        n
        for n in frame
        if n != time and str(n).lower() not in wanted and _counts(frame[n], units[str(n)])
    ]
    return _Table(
        frame.drop(columns=idle if len(idle) + bool(time) < frame.shape[1] else []),
        units,
        time,
        notes,
    )


def _repeats(times: pd.Series) -> bool:
    return 3 * times.nunique() <= 2 * len(times)


def _counts(column: pd.Series, unit: str | None) -> bool:
    """Whether a column only numbers the rows, or tells the time again."""
    name = str(column.name)
    if column.dtype.kind != "f":
        return is_time(name, unit)
    steps = np.diff(column.dropna())
    if is_time(name, unit):
        return bool(np.mean(steps >= 0) > 0.9) and name != "T"
    return bool(_COUNTER.fullmatch(name) and len(steps) and np.mean(steps == 1) > 0.9)


def _time_column(frame: pd.DataFrame, units: dict[str, str | None], options: Options) -> str | None:
    chosen = [_column(frame, name) for name in options.axes if name != "t" or name in units]
    if timed := [name for name in chosen if is_time(name, units[name])]:
        return timed[0]
    if chosen and "t" not in options.axes:
        return None if len(chosen) > 1 and all(map(direction_of, chosen)) else chosen[-1]

    def doubt(name: str) -> tuple[bool, ...]:
        """Of t, Time, frame and T, the last two are most likely something else."""
        return (
            not is_time(name),
            name == "T",
            name.lower() in ("frame", "frames", "date"),
            frame[name].dtype.kind != "f",
        )

    named = sorted((n for n in units if is_time(n, units[n]) and frame[n].notna().any()), key=doubt)
    named = [n for n in named if n != "T" or units[n] or np.mean(np.diff(frame[n]) > 0) > 0.9]
    if named := named or [name for name in units if frame[name].dtype.kind in "mM"]:
        return named[0]
    if sum(bool(direction_of(name)) and _repeats(frame[name]) for name in units) > 1 and _is_grid(
        frame, [n for n in units if direction_of(n)]
    ):
        return None
    if len(units) == 1 or "t" in options.spacing:
        return None
    for name in list(units)[:2]:
        dated = frame[name].dtype.kind == "O" and re.search(
            r"\d[-/:.]\d+[-/:.]\d|[A-Z][a-z]{2}\W[\d ,]*\d\d", str(frame[name][0])
        )
        rising = frame[name].dtype.kind == "f" and np.mean(np.diff(frame[name]) > 0) > 0.9
        numbering = name.startswith("unnamed") and _counts(frame[name], None)
        if dated or (rising and not numbering and to_si(units[name]).unit not in ("K", "V", "rad")):
            return name
        if not (numbering or is_trial(name)):
            break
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


def _times(
    frame: pd.DataFrame, name: str, unit: str | None, notes: list[str]
) -> tuple[np.ndarray, str | None]:
    column = frame[name]
    if column.dtype.kind == "f":
        if not unit and "date" in name.lower() and column.dropna().between(*_SERIAL_DAYS).all():
            return 86400 * (column - column.min()).to_numpy(), "s"  # a spreadsheet's count of days
        return column.where(np.isfinite(column)).to_numpy(), unit
    days = [other for other in frame if str(other).lower() == "date" and other != name]
    if days and re.fullmatch(r"\d\d?:[\d:.,]+(?: ?[AP]M)?", str(column.dropna().iloc[0]).strip()):
        day = frame[days[0]].astype("string").str.removesuffix(" 00:00:00")
        column = (day + " " + column.astype("string")).rename(name)
    return as_seconds(column), "s"


def _trials(table: _Table, options: Options) -> Iterator[_Table]:
    """Split by a column that numbers the trials, or else wherever time starts again."""
    frame, time = table.frame, table.time
    keys = [
        name
        for name in frame
        if is_trial(str(name)) and name != time and 2 * frame[name].nunique() <= len(frame)
    ]
    if not keys and time and not _coordinates(table, options) and _repeats(frame[time]):
        keys = [name for name in frame if name != time and _tells_apart(frame, time, str(name))][:1]
        if keys and (is_channel(str(keys[0])) or options.network):
            yield _by_channel(table, str(keys[0]))
            return
        if keys:
            table.notes.append(
                f"took each value of {keys[0]} for a trial; if it is a position, "
                f"give --axes {keys[0]},{time}"
            )
    if keys:
        for _, rows in frame.groupby([frame[key].ffill() for key in keys], sort=False):
            yield from _trials(replace(table, frame=rows.drop(columns=keys)), options)
    elif time and not _coordinates(table, options):
        for rows in restarts(frame, time):
            yield replace(table, frame=without_repeats(rows, time, table.notes))
    else:
        yield table


def _tells_apart(frame: pd.DataFrame, time: str, name: str) -> bool:
    few = frame[name].nunique() * frame[time].nunique() <= 2 * len(frame)
    return few and not frame.duplicated([time, name]).any()


def _by_channel(table: _Table, key: str) -> _Table:
    frame = table.frame.set_index([table.time, key]).select_dtypes("number").unstack(key)
    alone = frame.columns.get_level_values(0).nunique() == 1
    channels = [(name, f"{c:g}" if isinstance(c, float) else str(c)) for name, c in frame.columns]
    names = [c if alone and c.isidentifier() else f"{name}_{c}" for name, c in channels]
    units = {new: table.units[old] for new, (old, _) in zip(names, channels, strict=True)}
    frame = pd.DataFrame(frame).set_axis(names, axis=1).reset_index()
    return replace(table, frame=frame, units=table.units | units)


def _coordinates(table: _Table, options: Options) -> list[str]:
    """The columns of a long table that give each row's place."""
    frame, time = table.frame, table.time
    chosen = [n for n in options.axes if n != "t" and not is_trial(n)]
    if named := [name for name in (_column(frame, n) for n in chosen) if name != time]:
        return named
    if time and not _repeats(frame[time]):
        return []
    places = len(frame) / (frame[time].nunique() if time else 4)
    named = [
        str(name)
        for name in frame
        if name != time
        and (direction_of(str(name)) or _PLACE.fullmatch(str(name)))
        and frame[name].dtype.kind == "f"
        and 1 < frame[name].nunique() <= 2 * places
    ]
    if time:
        # A measured x can have few values too, but does not bring them back at every instant.
        return (
            named
            if (
                named
                and len(frame[named].drop_duplicates()) <= 1.5 * frame.groupby(time).size().max()
                and frame.duplicated([time, *named]).mean() < 0.1
            )
            or (named and len(frame[named].drop_duplicates()) <= places)
            else []
        )
    return named if len(named) > 1 and _is_grid(frame, named) else []


def _is_grid(frame: pd.DataFrame, names: Sequence[str]) -> bool:
    size = np.prod([frame[name].nunique() for name in names], dtype=float)
    return bool(_LEAST_FILLED * size <= len(frame)) and not frame.duplicated(list(names)).any()


def _dataset(table: _Table, options: Options) -> xr.Dataset:
    frame, units, time, notes = table.frame, dict(table.units), table.time, table.notes
    space = _coordinates(table, options)
    numeric = [str(name) for name in frame if name != time and frame[name].dtype.kind == "f"]
    if not space and numeric and (found := sensors_in(numeric, options, notes)):
        groups, places = found
        for stem, columns in groups.items():
            kinds = {units[column] for column in columns}
            if len(kinds) > 1:
                raise InputError(f"the sensors {columns[0]} to {columns[-1]} differ in their units")
            units[stem] = kinds.pop()
        if others := [name for name in numeric if not any(name in own for own in groups.values())]:
            notes.append(f"left out {', '.join(others)}: not among the sensors")
        timed = frame if time else frame.assign(t=np.arange(len(frame)))
        frame, space = as_long(timed, time or "t", groups, places), list(places)
        units |= {axis: own.unit for axis, own in places.items()}
    if space:
        dims = [*([time or "t"] if time or "t" in frame else []), *space]
        frame = frame.dropna(subset=dims)
        if frame.duplicated(dims).any():
            raise InputError(f"more than one row has the same {', '.join(dims)}")
        if not _is_grid(frame, dims):
            raise InputError(f"the rows' {', '.join(dims)} do not form a grid")
        dataset = frame.set_index(dims).sort_index().to_xarray().sortby(dims)
        dataset = dataset if time else dataset.drop_vars("t", errors="ignore")
    else:
        columns = {name: (time or "t", frame[name].to_numpy()) for name in frame if name != time}
        dataset = xr.Dataset(columns, {time: frame[time].to_numpy()} if time else {})
    for name in dataset.variables:
        dataset[name].attrs |= {"units": units[str(name)]} if units.get(str(name)) else {}
        dataset[name].attrs |= {"axis": "T"} if name == time else {}
    return dataset.assign_attrs({NOTES: notes})
