"""The tables in a text file or a workbook: where their rows begin, and what heads them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from ..dec import InputError
from .columns import MISSING, decimal_mark
from .names import direction_of, is_time, split_trial, split_unit
from .options import NOTES
from .units import is_unit, to_si

HEAD_LINES = 2000
DECIMAL = "\0decimal"
"""The attribute of a table that holds its file's decimal mark, if that is known."""

_SPACES = r"\s+"
_NUMBERLIKE = re.compile(
    r"[-+−–(]?[.,]?\d(?:[\d.,:/+\-−'’\seEdDTZ]|(?<=\d)[- ][A-Z][a-z]{2}[- ])*"
    r"\)?\s?(?:[^\W\d]|[°%/]){0,4}"
    r"|[A-Z][a-z]{2} \d\d?,? \d{4}.*"
)
_COMMENT = re.compile(r"\s*(?:#(?![A-Z/0]+[!?,;\t])|%|//|```)")
_SUMMARY = re.compile(r"(?i)(?:grand )?(?:totals?|sum(?:me)?|mean|average|avg|min|max|std\w*)\W*")

Row = list[str]


def read_text(path: Path, decimal: str | None) -> list[pd.DataFrame]:
    """A table without a header has numbered columns."""
    try:
        lines = path.read_text("utf-8-sig").replace("\0", "").split("\n")
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from error
    lines = [line for line in lines if line.strip(" \t,;|")]
    separator = _separator(lines[:HEAD_LINES])
    head, starts = _rows(lines[:HEAD_LINES], separator)
    first, numeric = _start(head)
    spaced = separator == _SPACES
    above = [_words(line) for line in lines[:first]] if spaced else head[:first]
    sample = (cell for row in head[first : first + 200] for cell in row[:20])
    decimal = decimal or decimal_mark(sample) or ("." if separator == "," else None)
    body = [
        line.partition(" #")[0] if " # " in line else line
        for line in lines[starts[first] :]
        if not _COMMENT.match(line)
    ]
    width = max(len(line.split()) if spaced else line.count(separator) + 1 for line in body)
    frame = pd.read_csv(
        io.StringIO("\n".join(body)),
        sep=separator,
        decimal="," if decimal == "," != separator else ".",
        names=range(max(width, len(head[first]))),
        skipinitialspace=True,
        low_memory=False,
    )
    if spaced and above and len(_names(above, numeric)) > width:
        raise InputError(f"its header has more words than its rows have values ({width})")
    return _tables(frame, above, numeric, decimal)


def read_workbook(path: Path, decimal: str | None) -> list[pd.DataFrame]:
    """The tables on all sheets that have one."""
    tables, refusals = [], []
    for sheet in pd.read_excel(path, None, header=None, dtype=object, engine="openpyxl").values():
        frame = sheet.dropna(how="all").reset_index(drop=True)
        cells = frame.head(HEAD_LINES).map(str, na_action="ignore").fillna("").to_numpy().tolist()
        head = [[cell.strip() for cell in row] for row in cells]
        try:
            first, numeric = _start(head)
            typed = (cell for cell in frame[first:][:200].to_numpy().flat if isinstance(cell, str))
            mark = decimal or decimal_mark(typed)
            tables += _tables(frame[first:].infer_objects(), head[:first], numeric, mark)
        except InputError as refusal:
            refusals.append((sheet.size, refusal))
    size, refusal = max(refusals, key=lambda each: each[0], default=(0, None))
    if refusal and (
        not tables or ("no rows" not in str(refusal) and size > max(t.size for t in tables))
    ):
        raise refusal
    return tables


def _separator(lines: Sequence[str]) -> str:
    sample = [
        re.sub(r'"[^"]*"', "", line)
        for line in lines[len(lines) // 2 :][:200]
        if not _COMMENT.match(line)
    ]
    for mark in "\t;|,":
        if 2 * sum(mark in line for line in sample) > len(sample):
            apart = r"\s*(?:[-+]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?(?:\s+|$)){2,}"
            return _SPACES if mark == "," and all(re.fullmatch(apart, x) for x in sample) else mark
    return _SPACES


def _rows(lines: Sequence[str], separator: str) -> tuple[list[Row], list[int]]:
    """The cells of each row, and the line that it starts on. A quoted cell may span lines."""
    if separator == _SPACES:
        return [[cell.strip('"') for cell in line.split()] for line in lines], [*range(len(lines))]
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        rows.append([" ".join(cell.split()) for cell in row])
        starts.append(reader.line_num)
    return rows, starts


def _words(line: str) -> Row:
    """The names in a header whose columns are apart by spaces. A unit stays with its name."""
    line = line.lstrip("#%/ ")
    if re.search(r"\S {2,}\S+ \w", line) or re.search(r"\w \w+.* {2,}\S", line):
        return re.split(r" {2,}", line.strip())
    return [word.strip('"') for word in re.findall(r'"[^"]*"|\S+(?:\s[(\[][^)\]]+[)\]])?', line)]


def _kind(cell: str) -> str:
    return "" if MISSING.fullmatch(cell) else "number" if _NUMBERLIKE.fullmatch(cell) else "word"


def _start(rows: Sequence[Row]) -> tuple[int, list[int]]:
    """The first row of data, and the columns that hold numbers or times."""
    later = [row for row in rows[len(rows) // 2 :] if row and not _COMMENT.match(row[0])]
    later = later[:: 1 + len(later) * max(map(len, later), default=0) // 20_000]
    counts = Counter((j, _kind(cell)) for row in later for j, cell in enumerate(row))
    numbers = {j: count for (j, kind), count in counts.items() if kind == "number"}
    least = 0.3 * max(numbers.values(), default=0)
    numeric = sorted(j for j, count in numbers.items() if count > max(least, counts[j, "word"]))

    def kinds(index: int) -> Counter[str]:
        row = rows[index]
        comment = not row or _COMMENT.match(row[0])
        return Counter(["word"] if comment else (_kind(row[j]) for j in numeric if j < len(row)))

    def clean(index: int) -> bool:
        own = kinds(index)
        return not own["word"] and own["number"] > 0

    def remark(index: int) -> bool:
        return index >= len(rows) or not rows[index] or bool(_COMMENT.match(rows[index][0]))

    starts = (
        i
        for i in range(len(rows))
        if clean(i) and all(remark(k) or clean(k) for k in (i + 1, i + 2))
    )
    first = next(starts, None)
    if first is None:
        raise InputError("it has no rows of numbers")
    # A slip in one of the first rows must not make that row the header.
    for index in range(first - 1, max(first - 5, -1), -1):
        own = kinds(index)
        if not own["number"] and own["word"] + own[""] >= len(numeric) and not remark(index):
            between = range(index + 1, first)
            slips = all(
                any(re.search(r"\d", rows[k][j]) for j in numeric[:1] if j < len(rows[k]))
                and not remark(k)
                for k in between
            )
            return (index + 1 if slips and own["word"] else first), numeric
    corner = not rows[first][0] and first + 1 < len(rows) and rows[first + 1][0] and numeric[0] == 0
    return first + bool(corner and not first), numeric


def _names(above: Sequence[Row], numeric: Sequence[int]) -> Row:
    """The header, with the units from a row under it and the groups from a row over it."""
    rows = [[row[0].lstrip("#%/ "), *row[1:]] for row in above if row]
    rows = [row[: max((j + 1 for j, cell in enumerate(row) if cell), default=0)] for row in rows]

    def covers(row: Row) -> bool:
        return 2 * sum(j < len(row) and bool(row[j]) for j in numeric) > len(numeric)

    units: Row = []
    for back in (1, 2):  # Origin and others put a row of comments under the units
        if len(rows) > back and covers(rows[-back - 1]) and _are_units(rows[-back], numeric):
            rows, units = rows[:-back], rows[-back]
            break
    remarks = [bool(_COMMENT.match(row[0])) for row in above if row]
    while rows and not covers(rows[-1]) and len(rows[-1]) < 2 and any(map(covers, rows[-4:])):
        rows.pop()
    if (
        not rows
        or not (covers(rows[-1]) or len(rows[-1]) > 1)
        or (len(rows[-1]) < len(numeric) and remarks[len(rows) - 1])
    ):
        return []
    names = [
        f"{name} ({unit})"
        if unit not in ("", "-") and not split_unit(name)[1] and _kind(unit) != "number"
        else name
        for name, unit in zip(
            rows[-1], [*(u.strip("()[]") for u in units), *[""] * len(rows[-1])], strict=False
        )
    ]
    if {"Start", "Increment"} <= set(names) and len(units) == len(names):  # Rigol counts samples
        names[0] = f"time ({units[names.index('Increment')]} s)"
    groups = rows[-2] if len(rows) > 1 else []
    if sum(map(bool, groups)) > 1 and len(set(names)) < len(names):
        groups = pd.Series([*groups, *[""] * len(names)]).replace("", None).ffill().fillna("")
        names = [
            f"{group} {name}".strip()
            if names.count(name) > 1 and (split_trial(group)[1] or not is_time(*split_unit(name)))
            else name
            for group, name in zip(groups, names, strict=False)
        ]
    return names


def _are_units(row: Row, numeric: Sequence[int]) -> bool:
    cells = [cell for j, cell in enumerate(row) if j in numeric and cell]
    bare = [cell.strip("()[]") for cell in cells]
    if any(is_time(cell) and to_si(cell).unit != "s" for cell in bare):
        return False
    timed = any(to_si(cell).unit == "s" for cell in bare[:1] + bare[-1:]) or bare[:1] == [
        "Sequence"
    ]
    alike = [
        c != b or b == "-" or (is_unit(b) and not direction_of(b))
        for c, b in zip(cells, bare, strict=True)
    ]
    return bool(cells) and (
        all(alike) or (timed and (bare[0] == "Sequence" or 2 * sum(alike) >= len(alike)))
    )


def _tables(
    frame: pd.DataFrame, above: Sequence[Row], numeric: Sequence[int], decimal: str | None
) -> list[pd.DataFrame]:
    """Split at each further header. Titles between trials and summaries under them are left out."""
    frame, notes = frame.reset_index(drop=True), []
    numeric = [j for j in numeric if j < frame.shape[1]]
    worded = [j for j in numeric if frame[j].dtype.kind == "O"]
    kinds = frame[worded].apply(lambda column: _kinds(column)) if worded else frame[[]]
    numbers = frame[numeric].drop(columns=worded).notna().any(axis=1) | (kinds == "number").any(
        axis=1
    )
    words = (kinds == "word").any(axis=1) & ~numbers
    names = _names(above, numeric)
    heads = {0: names}
    for index in frame.index[words]:
        row = [str(cell).strip() if pd.notna(cell) else "" for cell in frame.loc[index]]
        bare = [split_unit(cell)[0].lower() for cell in row if cell]
        if (
            names
            and len(bare) >= len(numeric)
            and any(split_unit(n)[0].lower() in bare for n in names)
        ):
            below = (
                [[str(c).strip() if pd.notna(c) else "" for c in frame.loc[index + 1]]]
                if words.get(index + 1)
                else []
            )
            heads[index] = (
                _names([row, *below], numeric)
                if below and _are_units(below[0], numeric)
                else _names([row], numeric)
            )
    if strays := [i for i in frame.index[words] if i not in heads and i - 1 not in heads]:
        cell = frame.loc[strays[0]].dropna().iloc[0]
        notes.append(f"left out {len(strays)} rows without numbers, such as {cell!r}")
    for index in frame.index[~words][:-9:-1]:
        labels = [
            c for c in frame.loc[index] if isinstance(c, str) and _SUMMARY.fullmatch(c.strip())
        ]
        if not labels:
            break
        words[index] = True
        notes.append(f"left out the row {labels[0]!r}")
    tables = []
    for start, stop in pairwise([*heads, len(frame)]):
        part = frame[start:stop][~words[start:stop]]
        if len(part):
            tables.append(_headed(part, heads[start], numeric))
            tables[-1].attrs = {NOTES: notes, DECIMAL: decimal}
    return tables


def _kinds(column: pd.Series) -> np.ndarray:
    codes, cells = pd.factorize(column)
    return np.array([*(_kind(str(cell).strip()) for cell in cells), ""])[codes]


def _headed(frame: pd.DataFrame, names: Row, numeric: Sequence[int]) -> pd.DataFrame:
    filled = [j for j in range(frame.shape[1]) if frame[j].notna().any()]
    if not names:
        # Old oscilloscopes list their settings beside the first rows.
        span = [
            j
            for j in range(frame.shape[1])
            if numeric[0] <= j and (j <= numeric[-1] or j in filled)
        ]
        return frame[span].set_axis(range(len(span)), axis=1)
    if len(names) == len(filled) - 1 and frame[0].tolist() in (
        [*range(len(frame))],
        [*range(1, len(frame) + 1)],
    ):
        names = ["", *names]  # R leaves its row numbers without a name
    if filled[-1] >= len(names):
        raise InputError(
            f"its header has {len(names)} names, but its rows have {filled[-1] + 1} values"
        )
    kept = [j for j in range(frame.shape[1]) if j in filled or (j < len(names) and names[j])]
    frame = frame[kept].set_axis([names[j] for j in kept], axis=1)
    if counted := re.fullmatch(r"time \((\S+) s\)", names[0]):
        frame = frame.drop(columns=["Start", "Increment"], errors="ignore")
        frame = frame.rename(columns={names[0]: "time (s)"})
        frame["time (s)"] *= float(counted[1])
    return frame
