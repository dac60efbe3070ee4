"""`tonti discover`, `fit` and `demo`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .groups import with_options
from .nets import linking
from .reporting import Json, Out, report
from .scans import scanning
from .source import File, pairs, reading


class Form(StrEnum):
    integral = "integral"
    differential = "differential"
    integro_differential = "integro-differential"


def fitting(
    region: Annotated[
        str | None, typer.Option(metavar="TAG|all", help="One material of a mesh, or each in turn.")
    ] = None,
    form: Annotated[
        Form, typer.Option(help="Integro-differential is integral in space only.")
    ] = Form.integral,
    window: Annotated[
        str | None,
        typer.Option(
            metavar="N|x=N,t=M", help="Neighbourhood width in samples. Default: automatic."
        ),
    ] = None,
    degree: Annotated[
        int | None,
        typer.Option(metavar="Q", help="Degree of the polynomial correction; 0 for plain stars."),
    ] = None,
) -> dict[str, Any]:
    try:
        by_axis = (
            window and "=" in window and {n: int(v) for n, v in pairs("--window", [window]).items()}
        )
        widths = window and (by_axis or int(window))
    except ValueError as error:
        raise typer.BadParameter(
            f"expected whole numbers of samples, not {window!r}", param_hint="--window"
        ) from error
    return {"region": region, "form": form.value, "window": widths, "degree": degree}


def computing(
    block: Annotated[
        int | None,
        typer.Option(metavar="SAMPLES", help="How much of a large scan is fitted at once."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to spread blocks on.")
    ] = None,
    device: Annotated[str, typer.Option(help="A torch device, such as cuda.")] = "cpu",
) -> dict[str, Any]:
    return {"scheduler": scheduler, "device": device} | ({} if block is None else {"block": block})


@with_options(reading, fitting, scanning, computing)
def discover(file: File, out: Out = None, as_json: Json = False, **options: Any) -> None:
    """Search for the law behind a series, a grid or a mesh."""
    report(lambda api, progress: api.discover(file, **options, progress=progress), out, as_json)


@with_options(reading, fitting, scanning, linking, computing)
def fit(
    file: File,
    law: Annotated[
        str,
        typer.Option(
            metavar="NAME|TEXT|FILE",
            help='A stock law such as wave, equations such as "q_tt = -a*q", a diagram or a net.',
        ),
    ],
    out: Out = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Fit one stock or typed law."""
    report(lambda api, progress: api.fit(file, law, **options, progress=progress), out, as_json)


def demo(out: Out = Path("tonti-demo"), as_json: Json = False) -> None:
    """Simulate a scan of a flawed plate, discover its law and picture the residual."""
    report(lambda api, progress: api.demo(progress), out, as_json)
