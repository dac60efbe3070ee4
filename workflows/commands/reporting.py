"""Running a job from the command line: progress, printing and saving."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

_LONG_SECONDS = 5

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write the result, its map and a picture here."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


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


def report(
    job: Callable[[Any, Callable[[str], None]], Any],
    out: Path | None,
    as_json: bool,
    names: Sequence[str] | None = None,
) -> None:
    """Run a job on the `tonti` module and a progress callback, and print and save its result.

    `names` are the files that saving may write, if not a discovery's; they are checked first.
    """
    with _progress() as progress:
        from ..output import RESULT_FILES, check_folder

        if out:
            check_folder(out, RESULT_FILES if names is None else names)
        result = job(import_module("...", __package__), progress)
        text = json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else str(result)
    # Printing comes first, so that a full disk does not cost the answer.
    print(text, flush=True)
    if out:
        with _progress() as progress:
            progress("writing")
            written = result.save(out)
        print(f"Wrote {', '.join(map(str, written))}", file=sys.stderr)
