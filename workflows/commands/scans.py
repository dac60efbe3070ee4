"""The options for scans, and `tonti dispersion`."""

from typing import Annotated, Any

import typer

from .groups import with_options
from .reporting import Json, Out, report
from .source import File, reading

Band = Annotated[
    str | None,
    typer.Option(metavar="LOW:HIGH", help="Frequencies to keep: 100kHz:300kHz, or 0.3:0.5rad."),
]
Mask = Annotated[
    list[str] | None,
    typer.Option(
        metavar="x=5,y=8,r=3", help="A disc, or a box x=2:8,y=:10, to leave out; repeat for more."
    ),
]


def scanning(
    map: Annotated[
        bool, typer.Option("--map", help="Let the coefficients vary in space, and map them.")
    ] = False,
    band: Band = None,
    mask: Mask = None,
) -> dict[str, Any]:
    return {"map": map, "band": band, "mask": mask or None}


@with_options(reading)
def dispersion(
    file: File,
    band: Band = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many bands to fit.")] = 8,
    mask: Mask = None,
    out: Out = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Fit the wave equation band by band: speed against frequency."""
    options |= {"band": band, "count": count, "mask": mask or None}
    names = "dispersion.json", "dispersion.csv", "dispersion.png"
    report(
        lambda api, progress: api.dispersion(file, **options, progress=progress),
        out,
        as_json,
        names,
    )
