"""Where the data begins in the first rows of a table, and what the rows above it say."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

from ..names import direction_of, is_time, repeated, split_trial, split_unit, stamp_form
from ..units import is_unit, to_si
from .columns import MISSING

Row = list[str]
Kind = Literal["", "number", "word"]

COMMENT = re.compile(r"\s*(?!#[A-Z/0]+[!?,;\t])(?:[#%@]|//|```)")
"""A spreadsheet's #N/A is no comment."""
_NUMBERLIKE = re.compile(
    r"[-+−–(]?[.,]?\d(?:[\d.,:/+\-−'’\seEdDTZ]|(?<=\d)[- ][A-Z][a-z]{2}[- ])*+"
    r"\)?\s?(?:[^\W\d]|[°%/]){0,4}"
    r"|[A-Z][a-z]{2} \d\d?,? \d{4}.*"
)
"""Numbers, dates and times, perhaps with a unit."""
_SAMPLED_CELLS = 4000
_SLIPS = 4


def kind_of(cell: str) -> Kind:
    return "" if MISSING.fullmatch(cell) else "number" if _NUMBERLIKE.fullmatch(cell) else "word"


def numeric_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that hold numbers or times, judged by the later rows."""
    later = [row for row in rows[len(rows) // 2 :] if not _is_remark(row)]
    later = later[:: 1 + sum(map(len, later)) // _SAMPLED_CELLS]
    counts = Counter((j, kind_of(cell)) for row in later for j, cell in enumerate(row))
    numbers = {j: count for (j, kind), count in counts.items() if kind == "number"}
    least = 0.3 * max(numbers.values(), default=0)
    return sorted(j for j, count in numbers.items() if count > max(least, counts[j, "word"]))


def first_data_row(rows: Sequence[Row], numeric: Sequence[int]) -> int | None:
    """The first of three rows of numbers; settings above a table seldom have so many."""

    def kinds(row: Row) -> Counter[str]:
        return Counter(() if _is_remark(row) else map(kind_of, _cells(row, numeric)))

    def begins(index: int) -> bool:
        ahead = [kinds(row) for row in rows[index : index + 3]]
        return bool(ahead[0]["number"]) and not any(each["word"] for each in ahead)

    first = next(filter(begins, range(len(rows))), None)
    if first is None:
        return None
    if first == 0:
        # Coordinates along the top and down the side leave the corner empty.
        return int(len(rows) > 1 and numeric[0] == 0 and not rows[0][0] and bool(rows[1][0]))
    corner = split_unit(rows[first - 1][0])
    if is_time(*corner) or direction_of(corner[0]):
        return first
    # A slip in one of the first rows must not make that row the header.
    for index in range(first - 1, max(first - _SLIPS, 0) - 1, -1):
        if not kinds(rows[index])["number"]:
            return index + 1 if kinds(rows[index])["word"] == len(numeric) else first
    return first


def column_names(above: Sequence[Row], numeric: Sequence[int]) -> Row:
    """The header, with the units from a row under it and the groups from a row over it."""

    def covers(row: Row) -> bool:
        return 2 * sum(map(bool, _cells(row, numeric))) > len(numeric)

    rows = [[row[0].lstrip("#%/ "), *row[1:]] for row in above if row]
    for back in (1, 2):  # Origin and others put a row of comments under the units
        if len(rows) > back and covers(rows[-back - 1]) and _are_units(rows[-back], numeric):
            return _grouped(_with_units(rows[-back - 1], rows[-back]), rows[: -back - 1])
    for index in reversed(range(max(len(rows) - _SLIPS, 0), len(rows))):
        filled = sum(map(bool, rows[index]))
        if _is_remark(above[index]) and filled < len(numeric):
            continue
        if covers(rows[index]) or filled > 1:
            return _grouped(rows[index], rows[:index])
    return []


def _is_remark(row: Row) -> bool:
    return not row or bool(COMMENT.match(row[0]))


def _cells(row: Row, columns: Sequence[int]) -> Row:
    return [row[j] for j in columns if j < len(row)]


def _are_units(row: Row, numeric: Sequence[int]) -> bool:
    cells = [cell for cell in _cells(row, numeric) if cell]
    bare = [cell.strip("()[]") for cell in cells]
    if not cells or any(is_time(cell) and to_si(cell).unit != "s" for cell in bare):
        return False
    known = sum(
        cell[1:-1] == inner
        or inner in ("-", "Sequence")
        or bool(stamp_form(inner))
        or (is_unit(inner) and not direction_of(inner))
        for cell, inner in zip(cells, bare, strict=True)
    )
    timed = "s" in (to_si(bare[0]).unit, to_si(bare[-1]).unit)
    return known == len(cells) or (timed and 2 * known >= len(cells))


def _with_units(names: Row, units: Row) -> Row:
    stated = [unit.strip("()[]") for unit in units] + [""] * len(names)
    if stated[0] == "Sequence" and "Increment" in names:  # Rigol's oscilloscopes count samples
        return [f"time ({stated[names.index('Increment')]} s)", *_with_units(names[1:], units[1:])]
    return [
        f"{name} ({unit})" if kind_of(unit) == "word" and not split_unit(name)[1] else name
        for name, unit in zip(names, stated, strict=False)
    ]


def _grouped(names: Row, over: Sequence[Row]) -> Row:
    """Names that repeat, each after the body or the run that the row above gives."""
    if not over or sum(map(bool, over[-1])) < 2:
        return names
    cells: Row = [*over[-1], *[""] * len(names)]
    groups: Row = list(accumulate(cells, lambda last, cell: cell or last))
    twice = repeated(names)
    return [
        f"{group} {name}".strip()
        if name in twice and (split_trial(group)[1] or not is_time(*split_unit(name)))
        else name
        for group, name in zip(groups, names, strict=False)
    ]
