"""`tonti compare`, `baseline` and `simulate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .groups import with_options
from .nets import linking
from .reporting import Json, report
from .source import File, reading

Law = Annotated[
    str | None,
    typer.Option(metavar="NAME|TEXT|FILE", help="As for `fit`. Default: what `discover` finds."),
]
Region = Annotated[str | None, typer.Option(metavar="TAG", help="One material of a mesh.")]
Folder = Annotated[Path | None, typer.Option(metavar="DIR", help="Write numbers and figures here.")]


class Derivatives(StrEnum):
    polynomial = "polynomial"
    differences = "differences"


class Boundary(StrEnum):
    measured = "measured"
    insulated = "insulated"
    periodic = "periodic"


@with_options(reading)
def compare(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="As for `discover`.")] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="In place of FILE, a simulated scan with 20% noise.")
    ] = False,
    law: Law = None,
    truth: Annotated[
        str | None,
        typer.Option(metavar="EQUATION", help='The true law, such as "u_t = 0.5*lap(u)".'),
    ] = None,
    noise: Annotated[
        float | None,
        typer.Option(metavar="LEVEL", help="Add noise first: 0.2 is 20% of the spread."),
    ] = None,
    region: Region = None,
    out: Folder = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Fit the same laws by finite differences, polynomials, the paper's box and integrals."""
    if demo == (file is not None):
        raise typer.BadParameter("give either a file or --demo", param_hint="FILE")
    from .. import comparison

    given = {"law": law, "truth": truth, "noise": noise, "region": region}
    options |= {name: value for name, value in given.items() if value is not None}

    def job(_: Any, progress: Any) -> Any:
        if demo:
            return comparison.compare_on_demo(**options, progress=progress)
        return comparison.compare(file, **options, progress=progress)

    report(job, out, as_json, comparison.FILES)


@with_options(reading)
def baseline(
    file: File,
    derivatives: Annotated[
        Derivatives, typer.Option(help="How to differentiate.")
    ] = Derivatives.polynomial,
    window: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Samples in a polynomial, or between those of a difference."
        ),
    ] = None,
    degree: Annotated[
        int | None,
        typer.Option(metavar="Q", help="The polynomials' degree, or the differences' order."),
    ] = None,
    order: Annotated[
        int | None, typer.Option(metavar="1|2", help="Explain u_t or u_tt. Default: the better.")
    ] = None,
    region: Region = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """The paper's baseline: LASSO on pointwise derivatives. It gives no verdict."""
    from ..baseline import baseline

    options |= {"derivatives": derivatives.value, "window": window, "degree": degree}
    options |= {"order": order, "region": region}
    report(lambda _, progress: baseline(file, **options, progress=progress), None, as_json)


@with_options(reading, linking)
def simulate(
    file: File,
    law: Law = None,
    hold_out: Annotated[
        float, typer.Option(metavar="SHARE", help="The last share of the instants, to predict.")
    ] = 0.3,
    boundary: Annotated[
        Boundary | None,
        typer.Option(help="Default: the law's own conditions, else the data's values on the rim."),
    ] = None,
    region: Region = None,
    out: Folder = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Fit a law on the earlier data, run it forward, and compare it with the rest."""
    from ..forecast import FILES
    from ..simulation import simulate

    options |= {"hold_out": hold_out, "boundary": boundary and boundary.value, "region": region}
    report(
        lambda _, progress: simulate(file, law, **options, progress=progress), out, as_json, FILES
    )
