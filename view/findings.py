"""A scan's medium, flaws and sources as plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from .plain import printable

_MOST_ROWS = 10
_SLIGHT = 1e-3


def findings_text(
    media: Sequence[Mapping[str, Any]], flaws: pd.DataFrame, sources: pd.DataFrame
) -> list[str]:
    """A paragraph for each of them that there is."""
    paragraphs = list(map(medium_text, media))
    if len(flaws) or len(sources) or media:
        rate = (
            f"a flawless scan shows one {flaws.attrs['false_alarm_rate']:.0%} of the time at most"
        )
        found = f"\n{_rows(flaws)}" if len(flaws) else " none in the inspected part"
        paragraphs.append(f"Flaws ({rate}):{found}\n{inspected_text(flaws)}")
    if len(sources):
        paragraphs.append(f"Sources, within which nothing was inspected:\n{_rows(sources)}")
    return list(map(printable, paragraphs))


def scale_text(chosen: Mapping[str, Any]) -> str:
    """The sweep's choice."""
    parts = (
        f"{name} {chosen[name]:.3g} {chosen['units'].get(name) or ''}".rstrip()
        for name in ("length", "duration", "degree")
        if name in chosen
    )
    return printable(f"Scale with the least held-out error: {', '.join(parts)}")


def inspected_text(flaws: pd.DataFrame) -> str:
    return (
        f"Inspected: {int(100 * flaws.attrs['inspected'])}% of the scan's points; a flaw at an "
        "edge, a source or a gap, or where the field is faint, may go unseen"
    )


def medium_text(medium: Mapping[str, Any]) -> str:
    left = f"{100 * medium['unexplained']:.2g}% (noise alone {100 * medium['noise']:.2g}%)"
    if medium["form"] == "uniform":
        text = "Medium: uniform, as far as the data shows"
        if medium["unexplained"] > 2 * medium["noise"] + _SLIGHT:
            text += f"\n     even maps would leave {left}, which may hide a variation"
        return text
    term = f", as {medium['term']}" if medium["term"] else ""
    if term and medium["form"] == "undecided":
        term += " or in divergence form; the data does not tell which"
    low, high, median = (f"{medium[name]:.4g}" for name in ("low", "high", "median"))
    return (
        f"Medium: varies{term}\n"
        f"     {medium['property']} {low} to {high} {medium['unit'] or ''}".rstrip()
        + f", median {median}\n     the maps leave {left}"
    )


def _rows(table: pd.DataFrame) -> str:
    units, lines = table.attrs["units"], []
    for number, row in enumerate(table.head(_MOST_ROWS).to_dict("records"), 1):
        *place, size = (f"{row[name]:.4g} {units[name] or ''}".rstrip() for name in units)
        line = ", ".join(f"{name} = {value}" for name, value in zip(units, place, strict=False))
        line += f"; size {size}"
        if "contrast" in row:
            line += f"; contrast {row['contrast']:+.1%}"
            line += f"; {row['significance']:.0f} sigma in the {row['evidence']}"
            line += "; it touches the uninspected part, and may be larger" * row["partial"]
        lines.append(f"{number:2}. {line}")
    more = len(table) - _MOST_ROWS
    return "\n".join(lines + [f"    and {more} more"] * (more > 0))
