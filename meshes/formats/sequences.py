"""Which files make a series, and in what order."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from ...dec import InputError

_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]\d+)?)")
# An index stands for the files that it lists, so a folder is read through the best one there.
_IN_FOLDERS = (".pvd", ".series", ".pvtu", ".pvtp", ".vtm", ".vtu", ".vtp", ".vtk")

Source = str | os.PathLike[str]


def files_of(source: Source | Sequence[Source], suffixes: Collection[str]) -> list[Path]:
    """The files that a path, a pattern, a folder or a list stands for."""
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, Collection):
            raise InputError(f"a mesh is read from paths, not from {type(source).__name__} objects")
        if not len(source):
            raise InputError("the list of mesh files is empty")
        return [file for entry in source for file in files_of(entry, suffixes)]
    path = Path(source)
    if os.path.isfile(path):
        return [path]
    if os.path.isdir(path):
        found = _preferred([path / name for name in glob.glob("*", root_dir=path)], suffixes)
        if not found:
            raise InputError(f"the folder {path} holds no mesh files")
    else:
        found = [Path(name) for name in glob.glob(str(path)) if os.path.isfile(name)]
        if not found:
            raise InputError(f"there is no file {path}")
    if len(patterns := sorted({_pattern(file) for file in found})) > 1:
        names = ", ".join(Path(pattern).name for pattern in patterns[:4])
        raise InputError(f"{path} holds several series ({names}); choose one with a pattern")
    return sorted(found)


def _preferred(entries: list[Path], suffixes: Collection[str]) -> list[Path]:
    files = [entry for entry in entries if os.path.isfile(entry)]
    for wanted in (*([suffix] for suffix in _IN_FOLDERS), suffixes):
        if found := [file for file in files if file.suffix.lower() in wanted]:
            return found
    return []


def _pattern(file: Path) -> str:
    return _NUMBER.sub("*", str(file))


def numbered(files: list[Path]) -> list[tuple[float, Path]]:
    """Files by the number in which their names differ, else as they were given."""
    if len({_pattern(file) for file in files}) > 1:
        return list(enumerate(files))
    # In run1.10.vtu the number may be 1.1 or 10, and the reading with even steps is likelier.
    readings = [
        column
        for number in (_NUMBER, re.compile(r"\d+"))
        for column in zip(*(map(float, number.findall(str(f))) for f in files), strict=False)
        if len(set(column)) == len(files)
    ]
    if not readings:
        raise InputError(
            "the files' names repeat a number or count two things, such as piece and step; "
            "read the .pvd or .pvtu files that list them"
        )
    numbers = min(readings, key=_uneven)
    return sorted(zip(numbers, files, strict=True))


def _uneven(numbers: tuple[float, ...]) -> bool:
    steps = np.diff(sorted(numbers))
    return bool(np.ptp(steps) > 1e-6 * steps.max())
