"""What reproduces a result: the command, and digests of its input."""

import hashlib
import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..dec import Measurement


class Origin(NamedTuple):
    """`stamps` has the size and time of change that each input file had when it was read."""

    command: str
    stamps: Mapping[Path, tuple[int, int]]

    def digests(self) -> dict[str, str]:
        """The SHA-256 of each input file that is still as it was read, by name."""
        digests = {}
        for path, stamp in self.stamps.items():
            if _stamp(path) == stamp:
                with path.open("rb") as file:
                    digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
        return digests


def origin_of(function: str, source: Any, options: Mapping[str, Any]) -> Origin:
    """The command line if `tonti` is running, else the call. Reports get passed on, so paths
    that would show the user's folders are cut to their names.
    """
    given = {
        name: value for name, value in options.items() if _is_set(value) and name != "progress"
    }
    inputs = [*(source if isinstance(source, list | tuple) else [source]), *given.values()]
    paths = [Path(each).absolute() for each in inputs if isinstance(each, str | os.PathLike)]
    stamps = {path: stamp for path in paths if (stamp := _stamp(path))}
    if Path(sys.argv[0] if sys.argv else "").stem == "tonti":
        words = ["=".join(map(_without_folders, word.split("="))) for word in sys.argv[1:]]
        return Origin(shlex.join(["tonti", *words]), stamps)
    arguments = [] if source is None else [_spelled(source, "data")]
    arguments += [f"{name}={_spelled(value, name)}" for name, value in given.items()]
    return Origin(f"tonti.{function}({', '.join(arguments)})", stamps)


def data_digest(data: Measurement) -> str:
    """The SHA-256 of the coordinates and values as read, whatever held them."""
    digest = hashlib.sha256()
    for axis in data.axes:
        digest.update(np.ascontiguousarray(axis.points).data)
    for field in data.fields:
        step = max(1, 2**21 * len(field.values) // field.values.size)
        for start in range(0, len(field.values), step):
            digest.update(np.ascontiguousarray(field.values[start : start + step]).data)
    return digest.hexdigest()


def _is_set(value: Any) -> bool:
    return bool(value) if isinstance(value, bool | Mapping | list | tuple) else value is not None


def _stamp(path: Path) -> tuple[int, int] | None:
    if not os.path.isfile(path):
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _without_folders(word: str) -> str:
    return Path(word).name if os.path.isabs(word) else word


def _spelled(value: Any, name: str) -> str:
    """Python for a plain value; for an array or another object, the name that stands for it."""
    if isinstance(value, str | os.PathLike):
        return repr(_without_folders(str(value)))
    if isinstance(value, list | tuple) and len(value) < 50:
        return f"[{', '.join(_spelled(each, f'{name}[{i}]') for i, each in enumerate(value))}]"
    if isinstance(value, dict):
        pairs = (f"{key!r}: {_spelled(each, f'{name}[{key!r}]')}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    return str(value) if isinstance(value, int | float) else name
