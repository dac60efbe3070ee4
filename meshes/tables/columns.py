"""A table's cells as numbers or as times, however they are spelled."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ...dec import InputError
from ..names import stamp_form
from ..units import is_unit

MISSING = re.compile(
    r"|-+|[–—?.*]|[-+]?(?:nan|inf(?:inity)?|∞|1\.#\w+)|na|n/a|n\.a\.|null|none|missing|ovl?d?|"
    r"#[A-Z/0]+[!?]?",
    re.IGNORECASE,
)
_GROUPING = r"(?<=\d)[ '’](?=\d{3}(?!\d))"
_SURELY = {
    mark: re.compile(
        rf"[-+]?(?:\d*[{mark}](?:\d{{1,2}}|\d{{4,}})|(?:0?|\d{{4,}}|[\d{other}]+[{other}]\d{{3}})"
        rf"[{mark}]\d+|\d*[{mark}]\d+[eE][-+]?\d+)"
    )
    for mark, other in (".,", ",.")
}
"""Numbers whose mark cannot be one between thousands."""
_MILLIONS = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{other}]\d{{3}}){{2}}")
    for mark, other in (".,", ",.")
}
_CLOCK = r"\d{1,3}:\d\d:\d\d(?:\.\d+)?"
_RESPELLINGS = (r"(?<=:\d\d),(?=\d)|(?<=\d:\d\d:\d\d):(?=\d{3}$)", "."), (r"\s{2,}", " ")
_SAMPLED_CELLS = 200
_DAY = 86400.0


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the cells prove to be the decimal one, if they agree."""
    cells = list(cells)
    for proofs in (_SURELY, _MILLIONS):
        if marks := [mark for mark, sure in proofs.items() if any(map(sure.fullmatch, cells))]:
            return marks[0] if len(marks) == 1 else None
    return None


def leaps_at_thousand(numbers: np.ndarray) -> np.ndarray:
    """Which steps would be shorter, as ratios, if the smaller number were in thousands."""
    sizes = abs(numbers)
    return np.maximum(sizes[1:], sizes[:-1]) > np.sqrt(1000) * np.minimum(sizes[1:], sizes[:-1])


def doubtful_point(cells: pd.Series) -> str | None:
    """A cell like 1.020 that follows on from one like 996, in a column of only such cells.

    Fixed decimals leave no number bare, and %g puts bare ones among their like.
    """
    text = cells.dropna().astype(str).str.replace("−", "-")
    for part in (text[:_SAMPLED_CELLS], text):
        digits = part.str.extract(r"^\s*[-+(]?([\d.,]+)")[0].dropna()
        if not digits.str.fullmatch(r"0|[1-9]\d{0,2}(?:\.\d{3})*").all():
            return None
    digits = digits[~digits.isin(["0", "999"]) & (digits.str.count(r"\.") < 2)]  # 999 is a gap
    pointed = digits.str.contains(".", regex=False).to_numpy(bool)
    meetings = pointed[1:] != pointed[:-1]
    leaps = leaps_at_thousand(digits.to_numpy(float))[meetings]
    return str(digits[pointed].iloc[0]) if 2 * leaps.sum() > len(leaps) else None


def _open_mark(name: object, mark: str, cell: str) -> InputError:
    return InputError(
        f"in column {name}, the {mark} in {cell!r} may be decimal or mark thousands; "
        "give --decimal , or --decimal ."
    )


def as_numbers(column: pd.Series, decimal: str | None) -> tuple[np.ndarray, str | None]:
    """The numbers, and the unit that stands beside each. A column of text stays text."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan), None
    if column.dtype.kind != "O":
        return column.to_numpy(), None
    cells = column.astype(object)
    sample = cells.dropna()[:: 1 + len(cells) // _SAMPLED_CELLS]
    if decimal is None and (cell := doubtful_point(cells)):
        raise _open_mark(column.name, "point", cell)
    if _read(sample, decimal)[2].sum() > len(sample) / 2:
        return column.to_numpy(), None
    numbers, unit, odd = _read(cells, decimal)
    if odd.any():
        raise InputError(
            f"column {column.name} holds {cells[odd].iloc[0]!r}, which is not a number"
        )
    return numbers, unit


def _read(cells: pd.Series, decimal: str | None) -> tuple[np.ndarray, str | None, np.ndarray]:
    """The numbers, their unit, and which cells are neither numbers nor marked as missing."""
    numbers = np.array(pd.to_numeric(cells, errors="coerce"), float)
    unread = np.isnan(numbers) & cells.notna().to_numpy()
    # Beside decimal commas, a point may mark thousands.
    if decimal == "," or any("," in str(cell) for cell in cells[unread]):
        unread |= np.array([isinstance(cell, str) and "." in cell for cell in cells], bool)
    codes, distinct = pd.factorize(cells[unread].map(str))
    text = pd.Series(distinct, dtype=str).str.normalize("NFKC").str.strip()
    absent = text.str.fullmatch(MISSING).to_numpy(bool)
    parsed, unit = _parsed(text.mask(absent, ""), decimal, str(cells.name))
    odd = np.zeros(len(cells), bool)
    numbers[unread], odd[unread] = parsed[codes], (np.isnan(parsed) & ~absent)[codes]
    return numbers, unit, odd


def _parsed(text: pd.Series, decimal: str | None, name: str) -> tuple[np.ndarray, str | None]:
    text = text.str.replace("[−–]", "-", regex=True).str.replace(_GROUPING, "", regex=True)
    text = text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", regex=True)
    text = text.str.replace(r"(?<=\d)[dD](?=[-+]\d+$)", "e", regex=True)  # Fortran
    parts = text.str.extract(r"^([-+]?[\d.,]+(?:[eE][-+]?\d+)?) ?((?:[^\W\d]|[°%])\S*)?$")
    units = parts[1].dropna().unique()
    unit = str(units[0]) if len(units) == 1 and is_unit(units[0]) else None
    if len(units) > 1 and all(map(is_unit, units)):
        raise InputError(f"column {name} mixes the units {units[0]} and {units[1]}")
    digits = parts[0].where(parts[1].isna() | bool(unit)).fillna("")
    decimal = decimal_mark(digits) or decimal
    if decimal is None and len(unsure := digits[digits.str.fullmatch(r"[-+]?\d{1,3},\d{3}")]):
        raise _open_mark(name, "comma", unsure.iloc[0])
    group = "." if decimal == "," else ","
    grouped = digits.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[^\d{group}]\d*)?")
    digits = digits.mask(grouped, digits.str.replace(group, ""))
    digits = digits.str.replace(",", ".") if decimal == "," else digits
    return np.array(pd.to_numeric(digits, errors="coerce"), float), unit


def as_seconds(column: pd.Series, unit: str | None) -> np.ndarray:
    """Dates, times of day or durations, as the seconds since the earliest."""
    if column.dtype.kind in "mM":
        return _elapsed(column)
    cells = (str(cell).strip() for cell in column.fillna("").tolist())
    kept = [cell if cell[:1].isdigit() or not MISSING.fullmatch(cell) else None for cell in cells]
    text = pd.Series(kept, column.index, "string", column.name)
    if not (sample := text.dropna()[:_SAMPLED_CELLS]).size:
        raise InputError(f"column {column.name} holds no times")
    for pattern, spelling in _RESPELLINGS:
        if sample.str.contains(pattern).any():
            text, sample = (
                each.str.replace(pattern, spelling, regex=True) for each in (text, sample)
            )
    if sample.str.fullmatch(rf"(?:\d+ days?,? )?{_CLOCK}").any():
        return past_midnight(_checked(_elapsed(pd.to_timedelta(text, errors="coerce")), text))
    if sample.str.fullmatch(r"\d+:\d\d(?:\.\d+)?").any():
        return _two_part_clock(text, unit)
    if sample.str.fullmatch(rf"(?:{_CLOCK}|\d\d?(?::\d\d)?)\s?[AaPp]\.?[Mm]\.?").any():
        instants = pd.to_datetime("2000-01-01 " + text, format="mixed", errors="coerce")
        return past_midnight(_checked(_elapsed(instants), text))
    return _dates(text, str(sample.iloc[0]))


def _two_part_clock(text: pd.Series, unit: str | None) -> np.ndarray:
    """Hours and minutes or minutes and seconds: by the unit, a fraction or where they wrap."""
    parts = text.str.extract(r"^(\d+):([0-5]\d(?:\.\d+)?)$").astype(float).to_numpy()
    counts = _checked(parts @ [60.0, 1.0], text)
    steps = np.diff(counts[np.isfinite(counts)])
    ticks = steps[steps > 0]

    def wraps_at(period: int) -> bool:
        return bool(np.nanmax(counts) < period and np.isin(steps[steps < 0] + period, ticks).any())

    form = stamp_form(unit)
    if form == "hhmm" or (form != "mmss" and (unit == "h" or wraps_at(24 * 60))):
        return past_midnight(60 * counts)
    if form == "mmss" or unit == "s" or wraps_at(3600) or text.str.contains(r"\.").any():
        return past_midnight(counts, 3600) if wraps_at(3600) else counts - np.nanmin(counts)
    raise InputError(
        f"in column {text.name}, {text.dropna().iloc[0]!r} may be hours and minutes or minutes "
        "and seconds; give --unit t=hh:mm or --unit t=mm:ss"
    )


def _dates(text: pd.Series, first: str) -> np.ndarray:
    """Of day first and month first, the order that fits all rows and steps most evenly."""
    orders = (False, True) if re.match(r"\d\d?[-./]\d", first) else (False,)

    def read(cells: pd.Series, form: str | None, day_first: bool) -> pd.Series:
        options: dict[str, Any] = {"format": form or "ISO8601", "dayfirst": day_first, "utc": True}
        return pd.to_datetime(cells, errors="coerce", **options)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        iso = re.match(r"\d{4}-\d\d-", first)
        forms = {order: None if iso else guess_datetime_format(first, order) for order in orders}
        # An order that fails on a sample is spared the whole column.
        sample = text[:: 1 + len(text) // _SAMPLED_CELLS]
        counts = {order: read(sample, forms[order], order).count() for order in orders}
        fitting = [order for order in orders if counts[order] == max(counts.values())]
        readings = [_elapsed(read(text, forms[order], order)) for order in fitting]
        # Spreadsheets drop zero seconds and midnights, so rows may differ in their form.
        unread = min(np.isnan(seconds).sum() for seconds in readings) > text.isna().sum()
        if unread and re.search(r"\d[-./, ]+\w+[-./, ]+\d", first):
            readings = [_elapsed(read(text, "mixed", order)) for order in orders]
    readings.sort(key=lambda seconds: (np.isnan(seconds).sum(), _unevenness(seconds)))
    best, other = _checked(readings[0], text), readings[-1]
    rival = np.isnan(other).sum() == np.isnan(best).sum() and not np.allclose(
        best, other, equal_nan=True
    )
    if rival and _unevenness(other) < 2 * _unevenness(best):
        raise InputError(
            f"in column {text.name}, {first!r} may have the day or the month first; "
            "write the dates as 2024-01-31, or give --spacing t=STEP"
        )
    return best


def _unevenness(seconds: np.ndarray) -> float:
    steps = abs(np.diff(np.unique(seconds[np.isfinite(seconds)])))
    moves = np.sign(np.diff(seconds))
    turns = min((moves > 0).sum(), (moves < 0).sum())
    return (1 + turns) * steps.max() / steps.min() if len(steps) else np.inf


def _elapsed(instants: pd.Series) -> np.ndarray:
    return ((instants - instants.min()) / pd.Timedelta(seconds=1)).to_numpy(float, na_value=np.nan)


def past_midnight(seconds: np.ndarray, period: float = _DAY) -> np.ndarray:
    known = np.isfinite(seconds)
    seconds, steps = seconds.copy(), np.diff(seconds[known], prepend=seconds[known][0])
    seconds[known] += period * np.cumsum(steps < -period / 2)
    return seconds - seconds[known].min()


def _checked(seconds: np.ndarray, text: pd.Series) -> np.ndarray:
    if len(odd := text[np.isnan(seconds) & text.notna()]):
        raise InputError(
            f"column {text.name} holds {odd.iloc[0]!r}, which is neither a number nor a date or "
            "a time; --spacing t=STEP replaces the column"
        )
    return seconds
