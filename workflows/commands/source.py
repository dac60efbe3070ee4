"""The options that say how to read a file, and `tonti info`."""

import glob
import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from .groups import with_options
from .reporting import Json


def existing(paths: list[Path]) -> list[Path]:
    """A slip in a name is reported before the seconds that imports take."""
    for path in paths:
        if not os.path.exists(path) and not glob.glob(str(path)):
            raise FileNotFoundError(f"there is no file {path}")
    return paths


File = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        callback=existing,
        help="A table, arrays, a mesh or a folder of numbered files. Several are recordings of "
        "one experiment.",
    ),
]


def pairs(option: str, texts: list[str]) -> dict[str, str]:
    parts = [part.partition("=") for text in texts for part in text.split(",")]
    if not all(equals for _, equals, _ in parts):
        raise typer.BadParameter(f"expected NAME=VALUE, not {','.join(texts)!r}", param_hint=option)
    return {name.strip(): value.strip() for name, _, value in parts}


def reading(
    field: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[SYMBOL=]NAME", help="A field to use; repeat for more. Default: all."
        ),
    ] = None,
    axes: Annotated[
        str | None,
        typer.Option(metavar="x,y,t", help="An array's axes in order, or a table's time column."),
    ] = None,
    spacing: Annotated[
        list[str] | None,
        typer.Option(metavar="AXIS=STEP", help="A step such as x=0.2mm; repeat for each axis."),
    ] = None,
    positions: Annotated[
        list[str] | None,
        typer.Option(metavar="3,8,13mm", help="Where the sensors in a table's columns lie."),
    ] = None,
    unit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=UNIT", help="The unit of a field or an axis, as in theta=deg."),
    ] = None,
    crop: Annotated[
        list[str] | None,
        typer.Option(metavar="AXIS=FROM:TO", help="A range to keep, such as x=10mm:40mm or t=:2s."),
    ] = None,
    measured: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=WORDS",
            help="At points or over edges, faces or cells; at instants or over intervals.",
        ),
    ] = None,
    values: Annotated[
        Path | None,
        typer.Option(metavar="FILE.npy", help="A series for the points of a mesh that has none."),
    ] = None,
    edges: Annotated[
        str | None,
        typer.Option(metavar="a-b,b-gnd|FILE", help="The graph whose nodes the fields are."),
    ] = None,
    driven: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE", help="A node of the graph that something outside sets."),
    ] = None,
    decimal: Annotated[
        str | None,
        typer.Option(metavar=".|,", help="A table's decimal mark, if its numbers leave it open."),
    ] = None,
) -> dict[str, Any]:
    return {
        "fields": field,
        "axes": axes,
        "spacing": spacing,
        "positions": positions,
        "units": unit,
        "crop": crop,
        "measured": measured,
        "values": values,
        "edges": edges,
        "driven": driven,
        "decimal": decimal,
    }


@with_options(reading)
def info(file: File, as_json: Json = False, **options: Any) -> None:
    """Say what is read from a file."""
    from ...view.summary_text import summary_text
    from ..summary import info

    summary = info(file, **options)
    print(json.dumps(summary, indent=2) if as_json else summary_text(summary))
