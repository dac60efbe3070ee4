"""Dates and times of day that are written as one number, such as 20240131 or 235959."""

import numpy as np
import pandas as pd

from ...dec import InputError
from ..names import stamp_form
from .columns import past_midnight

_STAMPS = {
    "yyyymmdd": "%Y%m%d",
    "yyyymmddhh": "%Y%m%d%H",
    "yyyymmddhhmm": "%Y%m%d%H%M",
    "yyyymmddhhmmss": "%Y%m%d%H%M%S",
}
_DATES = _STAMPS | {
    "yyyymm": "%Y%m",
    "yyyyddd": "%Y%j",
    "yymmdd": "%y%m%d",
    "ddmmyy": "%d%m%y",
    "mmddyy": "%m%d%y",
    "ddmmyyyy": "%d%m%Y",
    "mmddyyyy": "%m%d%Y",
}
_CLOCKS = {"hhmmss": 1, "hhmm": 100, "mmss": 1}
"""The factor that makes each hhmmss."""


def spelled_out(column: pd.Series, unit: str | None, dated: bool, notes: list[str]) -> pd.Series:
    """The stamps, if the unit, the name or the steps show that the numbers are such.

    `dated` says that another column has the day, so that this one may pass midnight.
    """
    name, stated = str(column.name), stamp_form(unit)
    if (unit and not stated) or column.count() < 2 or not column.min() >= 0:
        return column
    is_date = name.lower() in ("date", "datum") or name.lower().endswith(("_date", " date"))
    if not (stated or is_date) and column.max() < 100:  # stamps would step just as the numbers do
        return column
    forms = [stated] if stated else [*_DATES] if is_date else [*_STAMPS, *_CLOCKS]
    readings = {form: seconds for form in forms if (seconds := _seconds(column, form)) is not None}
    if stated and not readings:
        raise InputError(f"the numbers in column {name} are not all of the form {unit}")
    odd = {
        form: _odd_steps(past_midnight(seconds) if dated else seconds)
        for form, seconds in readings.items()
    }
    best = [form for form in odd if odd[form] == min(odd.values())]
    if not best:
        return column
    form, *rivals = best
    seconds = readings[form]
    if not (stated or is_date or odd[form] < min(_odd_steps(column.to_numpy()), 0.25)):
        if column.min() >= 1e4 and np.nanmax(abs(np.diff(seconds - column))) > 1e-3:
            notes.append(f"took {name} for plain numbers; if they are stamps, give --unit t={form}")
        return column
    for rival in rivals:
        if np.nanmax(abs(np.diff(readings[rival] - seconds))) > 0:
            raise InputError(
                f"the numbers in column {name} may be {form} or {rival}; give "
                f"--unit {name}={form}, --unit {name}={rival} or, for plain numbers, their unit"
            )
    if not stated:
        notes.append(f"read {name} as {form}")
    if form == "mmss":
        seconds = past_midnight(seconds, 3600)
    stamps = pd.Series(pd.to_datetime(seconds.round(6), unit="s"), column.index, name=name)
    return stamps.dt.round("us").dt.strftime("%H:%M:%S.%f") if form in _CLOCKS else stamps


def _seconds(column: pd.Series, form: str) -> np.ndarray | None:
    """None unless every number has the form."""
    if form in _CLOCKS:
        if column.max() * _CLOCKS[form] >= (6000 if form == "mmss" else 240_000):
            return None
        hours, rest = np.divmod(column.to_numpy() * _CLOCKS[form], 10_000)
        minutes, seconds = np.divmod(rest, 100)
        wrong = (minutes >= 60) | (seconds >= 60) | ((seconds > 0) & (form == "hhmm"))
        return None if wrong.any() else 3600 * hours + 60 * minutes + seconds
    # A leading zero is lost with the text.
    digits = len(form)
    if form not in _DATES or not 10 ** (digits - 2) <= column.min() <= column.max() < 10**digits:
        return None
    known = column.dropna()
    if (known % 1).any():
        return None
    for part in (known[:100], known):  # most numbers fail early
        text = part.astype("int64").astype(str).str.zfill(digits)
        dates = pd.to_datetime(text, format=_DATES[form], errors="coerce")
        if not dates.dt.year.between(1800, 2199).all():
            return None
    elapsed = (dates - pd.Timestamp(0)).dt.total_seconds()
    return elapsed.reindex(column.index).to_numpy()


def _odd_steps(times: np.ndarray) -> float:
    """The share of steps that are far from the usual one."""
    steps = np.diff(times[np.isfinite(times)])
    if not len(steps := steps[steps != 0]):
        return 0.0
    usual = np.sort(steps)[len(steps) // 2]
    return float(np.mean(abs(steps / usual - 1) > 0.3))
