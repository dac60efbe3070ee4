"""The options that say how to read a file, and `tonti info`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from .groups import with_options
from .reporting import Json

File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="A series (CSV), a grid (NetCDF, .npy, .npz, .mat) or a mesh."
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
    values: Annotated[
        Path | None,
        typer.Option(metavar="FILE.npy", help="A series for the points of a mesh that has none."),
    ] = None,
) -> dict[str, Any]:
    steps = pairs("--spacing", spacing or [])
    return {"fields": field, "axes": axes, "spacing": steps, "values": values}


@with_options(reading)
def info(file: File, as_json: Json = False, **options: Any) -> None:
    """Say what is read from a file."""
    from ...view.text import summary_text
    from ..summary import info

    summary = info(file, **options)
    print(json.dumps(summary, indent=2) if as_json else summary_text(summary))
