"""The `tonti` command."""

import atexit
import gc
import sys
import warnings
from typing import Annotated

import typer

from ..view.plain import on_one_line
from .commands import checks, laws, scans, show, source, theory

_OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("tonti"))
        raise typer.Exit


@app.callback()
def tonti(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the physical law behind measured fields."""


for command in (
    laws.discover,
    laws.fit,
    theory.explore,
    theory.latent,
    theory.net,
    scans.dispersion,
    show.show,
    show.diagram,
    checks.compare,
    checks.baseline,
    checks.simulate,
    source.info,
    laws.demo,
):
    app.command()(command)


def main() -> int:
    """Run the command and return its exit status. Bad input gets one line on standard error."""
    # Imports make a million lasting objects. Looking through them for garbage, again and again and
    # once more at the exit, would take a quarter of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("warning", str(message))
            return (
                app(args=sys.argv[1:] or ["--help"], prog_name="tonti", standalone_mode=False) or 0
            )
    except typer.TyperException as error:
        _complain("error", error.format_message())
        return 2
    except (OSError, MemoryError) as error:
        _complain("error", str(error) or "out of memory")
        return 1
    except ValueError as error:
        from ..dec import InputError

        if not isinstance(error, InputError):
            raise
        _complain("error", str(error))
        return 1


def _complain(kind: str, message: str) -> None:
    print(f"tonti: {kind}: {on_one_line(message)}", file=sys.stderr)
