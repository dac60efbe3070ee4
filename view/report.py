"""Results as HTML: a page that holds everything it shows, and a summary for notebooks.

The templates escape whatever they are given, and the page's policy forbids every request.
"""

import hashlib
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from .findings import inspected_text, medium_text
from .plain import percent
from .svg import Svg
from .text import equation_text, with_error
from .turnable import View
from .typeset import as_html

_VERDICTS = {
    "law": (
        "The data obeys this law.",
        "What it leaves is as small as noise and discretisation explain.",
    ),
    "approximate": (
        "This law is an approximation.",
        "It explains most of the signal, but what it leaves is more than noise.",
    ),
    "ambiguous": (
        "The data cannot decide between several laws.",
        "Those ranked as rivals fit as well as the first. Do not rely on any one of them.",
    ),
    "none": ("No law was found.", "Nothing that was tried explains the data."),
}
_MOST_ROWS = 50


class Illustration(NamedTuple):
    """A PNG or a drawing."""

    picture: bytes | Svg
    caption: str


class Page(str):
    """A whole web page. A notebook shows it in a frame of its own."""

    def __repr__(self) -> str:
        return f"<web page of {len(self):,} characters>"

    def _repr_html_(self) -> str:
        frame = (
            '<iframe sandbox="allow-scripts" style="width:100%;height:760px;border:0" srcdoc="{}">'
        )
        return Markup(frame + "</iframe>").format(str(self))


def report_html(
    result: Any,
    heading: str,
    description: str,
    sections: Mapping[str, Sequence[Illustration]],
    views: Sequence[View],
    command: str | None,
    facts: Mapping[str, str],
) -> Page:
    """The views that can be turned follow the first of the `sections`."""
    script = _source("turnable.js")
    page = _templates().get_template("report.html")
    return Page(
        page.render(
            **_findings(result),
            heading=heading,
            description=description,
            sections=sections,
            views=views,
            latex=[line for law in result.laws[:1] for line in law.latex()],
            command=command,
            facts=facts,
            script=Markup(script),
            script_digest=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def summary_html(result: Any, figures: Sequence[Illustration]) -> str:
    findings = _templates().get_template("findings.html").render(_findings(result))
    pictures = "".join(_picture(*figure) for figure in figures)
    # These classes keep a notebook from typesetting names that hold dollar signs.
    classes = "tonti tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="max-width:56em">{findings}{pictures}</div>'


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FunctionLoader(_source),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "math": lambda formula: Markup(as_html(formula)),
        "equation": lambda equation: Markup(as_html(equation_text(equation))),
        "picture": _picture,
    }
    names: dict[str, Any] = {"verdicts": _VERDICTS, "percent": percent, "amount": _amount}
    templates.globals.update(names, number=lambda text: Markup(as_html(text)))
    return templates


def _picture(picture: bytes | Svg, caption: str) -> Markup:
    if isinstance(picture, Svg):
        return Markup(picture)
    tag = Markup('<img alt="{}" src="data:image/png;base64,{}" style="max-height:520px">')
    return tag.format(caption, b64encode(picture).decode())


def _amount(value: float, stderr: float, unit: str | None) -> Markup:
    upright = re.sub("</?i>", "", as_html(unit or ""))
    return Markup(f"{as_html(with_error(value, stderr))} {upright}")


def _findings(result: Any) -> dict[str, Any]:
    """What findings.html shows."""
    tables = {"Flaws": result.flaws, "Sources": result.sources}
    return {
        "result": result,
        "media": [medium_text(medium).removeprefix("Medium: ") for medium in result.media],
        "varies": any(medium["form"] != "uniform" for medium in result.media),
        "inspected": inspected_text(result.flaws) if "inspected" in result.flaws.attrs else "",
        "tables": {name: _cells(table) for name, table in tables.items() if len(table)},
    }


def _cells(table: pd.DataFrame) -> tuple[list[str], list[list[Any]], str]:
    """A table's headings, its rows, and a remark on it."""
    units = {"significance": "σ", **table.attrs.get("units", {})}
    columns = [f"{name} ({units[name]})" if units.get(name) else str(name) for name in table]
    rows = [
        [number, *(_cell(str(name), value) for name, value in row.items())]
        for number, row in enumerate(table.head(_MOST_ROWS).to_dict("records"), 1)
    ]
    remark = f"The first {_MOST_ROWS} of {len(table)}. " * (len(table) > _MOST_ROWS)
    if "contrast" in table and (rate := table.attrs.get("false_alarm_rate")):
        remark += f"A flawless scan shows a flaw {rate:.0%} of the time at most."
    return ["", *columns], rows, remark


def _cell(column: str, value: Any) -> Any:
    form = {"contrast": "+.1%", "significance": ".0f"}.get(column, ".4g")
    return format(value, form).replace("-", "−") if isinstance(value, float) else value
