"""The tables in a text file or a workbook. One without a header has numbered columns."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...dec import InputError
from ..names import split_unit
from ..options import NOTES
from .columns import decimal_mark, doubtful_point, leaps_at_thousand
from .layout import COMMENT, Row, column_names, first_data_row, kind_of, numeric_columns

DECIMAL = "\0decimal"
"""The attribute of a table that holds its file's decimal mark, if that is known."""

_HEAD_LINES = 2000
_SAMPLED_ROWS = 200
_SPACES = r"\s+"
_REMARKS = re.compile(rf"\n{COMMENT.pattern}.*".encode()), re.compile(b" # .*")
_ONE_NUMBER = re.compile(r"\s*[-+]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?")
_SPACED_NUMBERS = re.compile(rf"(?:{_ONE_NUMBER.pattern}(?!\S)){{2,}}\s*")
_SUMMARY = re.compile(r"(?i)(?:grand )?(?:totals?|sum(?:me)?|mean|average|avg|min|max|std\w*)\W*")
_NO_NUMBERS = "it has no rows of numbers"


def read_text(path: Path, decimal: str | None) -> list[pd.DataFrame]:
    content = _filled_lines(path)
    lines = [line.decode().removesuffix("\n") for line in islice(io.BytesIO(content), _HEAD_LINES)]
    separator = _separator(lines)
    head, starts = _rows(lines, separator)
    numeric = numeric_columns(head)
    if (first := first_data_row(head, numeric)) is None:
        raise InputError(_NO_NUMBERS)
    sample = (cell for row in head[first:][:_SAMPLED_ROWS] for cell in row[:20])
    decimal = decimal or decimal_mark(sample)
    content = b"\n" + content.split(b"\n", starts[first])[-1]
    for remark in _REMARKS:
        content = remark.sub(b"", content)
    if separator == _SPACES:
        width = max(map(len, map(bytes.split, io.BytesIO(content))))
        names = _spaced_names(lines[:first], numeric, width)
    else:
        marks = max(map(bytes.count, io.BytesIO(content), repeat(ord(separator))))
        width, names = max(len(head[first]), 1 + marks), column_names(head[:first], numeric)

    def parsed(**options: Any) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(content),
            sep=separator,
            decimal=decimal or ".",
            names=range(width),
            skipinitialspace=True,
            low_memory=False,
            **options,
        )

    frame = parsed()
    if decimal is None and (suspects := [j for j in range(width) if _may_be_grouped(frame[j])]):
        written = parsed(dtype=object)
        if doubtful := [j for j in suspects if doubtful_point(written[j])]:
            frame[doubtful] = written[doubtful]  # refused if they are used
            return _tables(frame, names, numeric, None)
    return _tables(frame, names, numeric, decimal or ("." if separator == "," else None))


def _filled_lines(path: Path) -> bytes:
    """The text without its empty rows. Millions of lines as a list take ten times the memory."""
    try:
        text = path.read_text("utf-8-sig").replace("\0", "")
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from error
    return re.sub(r"\n[ \t,;|]*(?=\n)", "", f"\n{text}\n")[1:].encode()


def _may_be_grouped(column: pd.Series) -> bool:
    """A quick test that spares most tables a second reading as text."""
    if column.dtype.kind != "f":
        return False
    sizes = column[column.abs() > 0].abs()
    return bool(sizes.between(1, 1000).all() and leaps_at_thousand(sizes.to_numpy()).any())


def read_workbook(path: Path, decimal: str | None) -> list[pd.DataFrame]:
    """The tables on all sheets. Notes and settings beside a larger table do no harm."""
    tables: list[pd.DataFrame] = []
    with zipfile.ZipFile(path) as archive:
        if archive.testzip():  # calamine stops reading before it meets the checksum
            raise InputError("it is damaged")
    sheets = pd.read_excel(path, None, header=None, dtype=object, engine="calamine").values()
    largest = max(sheet.size for sheet in sheets)
    for sheet in sheets:
        frame = sheet.dropna(how="all").reset_index(drop=True)
        head = list(map(_as_text, frame.head(_HEAD_LINES).to_numpy()))
        numeric = numeric_columns(head)
        if (first := first_data_row(head, numeric)) is None:
            continue
        typed = (c for c in frame[first:][:_SAMPLED_ROWS].to_numpy().flat if isinstance(c, str))
        names, mark = column_names(head[:first], numeric), decimal or decimal_mark(typed)
        try:
            tables += _tables(frame[first:].infer_objects(), names, numeric, mark)
        except InputError:
            if sheet.size == largest:
                raise
    if not tables:
        raise InputError(_NO_NUMBERS)
    return tables


def _separator(lines: Sequence[str]) -> str:
    later = lines[len(lines) // 2 :][:_SAMPLED_ROWS]
    sample = [re.sub(r'"[^"]*"', "", line) for line in later if not COMMENT.match(line)]
    common = (mark for mark in "\t;|," if 2 * sum(mark in line for line in sample) > len(sample))
    mark = next(common, _SPACES)
    if mark != ",":
        return mark
    # No whole number starts with a zero, so one column such as 3,07 is not two.
    alone = all(map(_ONE_NUMBER.fullmatch, sample)) and re.search(r",0\d|-0,", "\n".join(sample))
    return _SPACES if alone or all(map(_SPACED_NUMBERS.fullmatch, sample)) else mark


def _rows(lines: Sequence[str], separator: str) -> tuple[list[Row], list[int]]:
    """The cells of each row, and the line that it starts on. A quoted cell may span lines."""
    if separator == _SPACES:
        return [[cell.strip('"') for cell in line.split()] for line in lines], [*range(len(lines))]
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        if reader.line_num > starts[-1] + 1:
            row = [" ".join(cell.split()) if "\n" in cell else cell for cell in row]
        rows.append(list(map(str.strip, row)))
        starts.append(reader.line_num)
    return rows, starts


def _spaced_names(lines: Sequence[str], numeric: Sequence[int], width: int) -> Row:
    """Names are apart by wide gaps, or else are single words, each perhaps with its unit."""
    rows = []
    for line in lines:
        text = line.lstrip("#%/ ").strip()
        words = re.findall(r'"[^"]*"|\S+(?:\s[(\[][^)\]]+[)\]])?', text)
        aligned = re.split(r"\s{2,}", text)
        rows.append([word.strip('"') for word in (aligned if len(aligned) == width else words)])
    # Remarks and titles are sentences of any length.
    fitting = [row for row in rows if len(row) == width]
    if rows and not fitting and not COMMENT.match(lines[-1]):
        raise InputError(f"its header has {len(rows[-1])} names, but its rows have {width} values")
    return column_names(fitting, numeric)


def _as_text(cells: Iterable[Any]) -> Row:
    return ["" if pd.isna(cell) else str(cell).strip() for cell in cells]


def _tables(
    frame: pd.DataFrame, names: Row, numeric: Sequence[int], decimal: str | None
) -> list[pd.DataFrame]:
    """Split at each further header. Titles between trials and summaries under them are left out."""
    # A copy joins the columns in one block, without which each step below loops over them.
    frame, notes = frame.reset_index(drop=True).copy(), []
    worded = _rows_of_words(frame, numeric)
    headers, known = {0: names}, {split_unit(name)[0].lower() for name in names if name}
    for index in np.flatnonzero(worded).tolist():
        rows = [_as_text(frame.iloc[k]) for k in (index, index + 1) if worded[k : k + 1].any()]
        bare = [split_unit(cell)[0].lower() for cell in rows[0] if cell]
        if len(bare) >= len(numeric) and known.intersection(bare):
            headers[index] = column_names(rows, numeric)
        elif index - 1 not in headers and not notes:
            notes.append(f"left out rows without numbers, such as {' '.join(rows[0]).strip()!r}")
    for index in np.flatnonzero(~worded)[::-1]:
        if not (labels := list(filter(_SUMMARY.fullmatch, _as_text(frame.iloc[index])))):
            break
        worded[index] = True
        notes.append(f"left out the row {labels[0]!r}")
    tables = []
    for start, stop in pairwise([*headers, len(frame)]):
        if len(part := frame[start:stop][~worded[start:stop]]):
            tables.append(_headed(part, headers[start], numeric))
            tables[-1].attrs = {NOTES: notes, DECIMAL: decimal}
    if not tables:
        raise InputError(_NO_NUMBERS)
    return tables


def _rows_of_words(frame: pd.DataFrame, numeric: Sequence[int]) -> np.ndarray:
    """Which rows have words, and no numbers, in the columns of numbers."""
    texts = {j: kind.kind == "O" for j, kind in enumerate(frame.dtypes)}
    worded, numeric = np.zeros(len(frame), bool), [j for j in numeric if j in texts]
    if not any(texts[j] for j in numeric):
        return worded
    open_rows = np.array(frame[[j for j in numeric if not texts[j]]].isna().all(axis=1))
    for column in (frame[j] for j in numeric if texts[j]):
        open_rows[open_rows] = ~column[open_rows].astype(str).str.match(r"-?\d", na=False)
        kinds = np.array([kind_of(cell) for cell in _as_text(column[open_rows])], str)
        worded[open_rows] |= kinds == "word"
        open_rows[open_rows] = kinds != "number"
    return worded & open_rows


def _headed(frame: pd.DataFrame, names: Row, numeric: Sequence[int]) -> pd.DataFrame:
    filled = set(np.flatnonzero(frame.notna().any()).tolist())
    if not names:
        # Old oscilloscopes list their settings beside the first rows.
        span = frame.iloc[:, numeric[0] : max(*numeric, *filled) + 1]
        return span.set_axis(range(span.shape[1]), axis=1)
    if len(names) == len(filled) - 1 and frame[0].tolist() == [*range(1, len(frame) + 1)]:
        names = ["", *names]  # R leaves its row numbers without a name
    if (width := max(filled, default=0) + 1) > len(names):
        raise InputError(f"its header has {len(names)} names, but its rows have {width} values")
    if counted := re.fullmatch(r"time \((\S+) s\)", names[0]):
        frame, names = frame.copy(), ["time (s)", *names[1:width]]
        frame[0] *= float(counted[1])
    kept = [j for j, name in enumerate(names[: frame.shape[1]]) if name or j in filled]
    return frame[kept].set_axis([names[j] for j in kept], axis=1)
