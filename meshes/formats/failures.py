"""Whatever goes wrong in a reader, as one line that names the file and the cause."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import errors

from ...dec import InputError

_EARLY_ENDS = (errors.XML_ERROR_NO_ELEMENTS, errors.XML_ERROR_UNCLOSED_TOKEN)


class _NamedError(InputError):
    """Names its file already, so the file that listed that one need not be added."""


def truncated(detail: str) -> InputError:
    return InputError(f"the file is truncated: {detail}")


@contextmanager
def reported(action: str) -> Iterator[None]:
    """Parsers meet damaged bytes with any exception at all, and meshio's with an exit."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except _NamedError:
        raise
    except (Exception, SystemExit) as error:
        raise _NamedError(f"cannot {action}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in str(error)).split())
    if isinstance(error, InputError):
        return text[:300]
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    if isinstance(error, ParseError) and errors.messages[error.code] in _EARLY_ENDS:
        return str(truncated("its XML ends early"))
    if isinstance(error, MemoryError):
        return "its arrays do not fit in memory, or their sizes are damaged"
    return f"it is damaged, incomplete or of another format ({text[:120] or type(error).__name__})"


def tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4096, 0))
        return file.read()


def ends_in_mid_line(path: Path) -> bool:
    return bool(re.search(rb"\n[\t -~]*[!-~][\t ]*\Z", tail(path)))


def companion(path: Path, name: str) -> Path:
    """The file that `path` refers to by this name, or the one beside it if they were moved."""
    name = name.strip().replace("\\", "/")
    for candidate in (path.parent / name, path.parent / Path(name).name):
        if candidate.is_file():
            return candidate
    raise InputError(f"it refers to {name}, which is missing")
