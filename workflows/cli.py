"""The `tonti` command. Heavy modules are imported by the commands, so that --help is quick."""

import json
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from .result import Result

_LONG_SECONDS = 5

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Form(StrEnum):
    integral = "integral"
    differential = "differential"
    integro_differential = "integro-differential"


File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="A series (CSV), a grid (NetCDF, .npy, .npz, .mat) or a mesh."
    ),
]
Fields = Annotated[
    list[str] | None,
    typer.Option(
        "--field", metavar="[SYMBOL=]NAME", help="A field to use; repeat for more. Default: all."
    ),
]
Axes = Annotated[
    str | None,
    typer.Option(metavar="x,y,t", help="An array's axes in order, or a table's time column."),
]
Spacings = Annotated[
    list[str] | None,
    typer.Option(
        "--spacing", metavar="AXIS=STEP", help="A step such as x=0.2mm; repeat for each axis."
    ),
]
Values = Annotated[
    Path | None,
    typer.Option(metavar="FILE.npy", help="A series for the points of a mesh that has none."),
]
Region = Annotated[
    str | None, typer.Option(metavar="TAG|all", help="One material of a mesh, or each in turn.")
]
Reading = Annotated[Form, typer.Option(help="Integro-differential is integral in space only.")]
Window = Annotated[
    str | None,
    typer.Option(metavar="N|x=N,t=M", help="Neighbourhood width in samples. Default: automatic."),
]
Degree = Annotated[
    int | None,
    typer.Option(metavar="Q", help="Degree of the polynomial correction; 0 for plain stars."),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write the result, its map and a picture here."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(version("tonti"))
        raise typer.Exit


@app.callback()
def tonti(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the physical law behind measured fields."""


@app.command()
def discover(
    file: File,
    field: Fields = None,
    axes: Axes = None,
    spacing: Spacings = None,
    values: Values = None,
    region: Region = None,
    form: Reading = Form.integral,
    window: Window = None,
    degree: Degree = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Search for the law behind a series, a grid or a mesh."""
    options = (
        _source(field, axes, spacing, values) | _scale(form, window, degree) | {"region": region}
    )
    _report(lambda api, progress: api.discover(file, **options, progress=progress), out, as_json)


@app.command()
def fit(
    file: File,
    law: Annotated[
        str,
        typer.Option(
            metavar="NAME|EQUATION",
            help='A stock law such as wave or heat, or "q_tt = -a*q - b*q_t".',
        ),
    ],
    field: Fields = None,
    axes: Axes = None,
    spacing: Spacings = None,
    values: Values = None,
    region: Region = None,
    form: Reading = Form.integral,
    window: Window = None,
    degree: Degree = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Fit one stock or typed law."""
    options = (
        _source(field, axes, spacing, values) | _scale(form, window, degree) | {"region": region}
    )
    _report(lambda api, progress: api.fit(file, law, **options, progress=progress), out, as_json)


@app.command()
def info(
    file: File,
    field: Fields = None,
    axes: Axes = None,
    spacing: Spacings = None,
    values: Values = None,
    as_json: Json = False,
) -> None:
    """Say what is read from a file."""
    from ..view.text import summary_text
    from .summary import info

    summary = info(file, **_source(field, axes, spacing, values))
    print(json.dumps(summary, indent=2) if as_json else summary_text(summary))


@app.command()
def demo(out: Out = Path("tonti-demo"), as_json: Json = False) -> None:
    """Simulate a scan of a flawed plate, discover its law and picture the residual."""
    _report(lambda api, progress: api.demo(progress), out, as_json)


def _pairs(option: str, texts: list[str]) -> dict[str, str]:
    pairs = [part.partition("=") for text in texts for part in text.split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise typer.BadParameter(f"expected AXIS=VALUE, not {','.join(texts)!r}", param_hint=option)
    return {name.strip(): value.strip() for name, _, value in pairs}


def _source(
    fields: list[str] | None, axes: str | None, spacing: list[str] | None, values: Path | None
) -> dict[str, Any]:
    return {
        "fields": fields,
        "axes": axes,
        "spacing": _pairs("--spacing", spacing or []),
        "values": values,
    }


def _scale(form: Form, window: str | None, degree: int | None) -> dict[str, Any]:
    try:
        by_axis = (
            window
            and "=" in window
            and {n: int(v) for n, v in _pairs("--window", [window]).items()}
        )
        return {"form": form.value, "window": window and (by_axis or int(window)), "degree": degree}
    except ValueError as error:
        raise typer.BadParameter(
            f"expected whole numbers of samples, not {window!r}", param_hint="--window"
        ) from error


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal; elsewhere a line for each stage, once the work has proved long."""
    from rich.console import Console
    from rich.text import Text

    console, start = Console(stderr=True), time.monotonic()

    def log(stage: str) -> None:
        if time.monotonic() - start > _LONG_SECONDS:
            print(f"tonti: {stage}", file=sys.stderr)

    if not console.is_terminal:
        yield log
        return
    with console.status("starting") as status:
        yield lambda stage: status.update(Text(stage))


def _report(
    job: Callable[[Any, Callable[[str], None]], "Result"], out: Path | None, as_json: bool
) -> None:
    written = []
    with _progress() as progress:
        from .output import check_folder

        if out:
            check_folder(out)
        result = job(import_module("..", __package__), progress)
        if out:
            progress("writing maps and picture")
            written = result.save(out)
    print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result)
    if written:
        print(f"Wrote {', '.join(map(str, written))}", file=sys.stderr)


def main() -> int:
    """Run the command and return its exit status. Bad input gets one line on standard error."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("warning", str(message))
            return (
                app(args=sys.argv[1:] or ["--help"], prog_name="tonti", standalone_mode=False) or 0
            )
    except typer.TyperException as error:
        _complain("error", error.format_message())
        return 2
    except (ValueError, OSError, MemoryError) as error:
        from ..dec import InputError

        if isinstance(error, ValueError) and not isinstance(error, InputError):
            raise
        _complain("error", str(error) or "out of memory")
        return 1


def _complain(kind: str, message: str) -> None:
    line = "".join(c if c.isprintable() else " " for c in message)
    print(f"tonti: {kind}: {line}", file=sys.stderr)
