"""Which files make a series, and in what order."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from ...dec import InputError

# A hyphen is a minus sign only where something else has already ended the word before it.
_NUMBER = re.compile(r"((?:(?<=[_=])-)?\d+(?:(?:\.\d*)?[eE][-+]?\d+|\.\d+)?)")
_COUNTER = re.compile(r"(\d+)\.(0|[1-9]\d*)")
_STEPS = (".vtu", ".vtp", ".vtk")
# An index stands for the files that it lists, so a folder is read through the best one there.
_IN_FOLDERS = (".pvd", ".series", ".pvtu", ".pvtp", ".vtm", *_STEPS)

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
        found = _preferred(files_beside(path, suffixes))
        if not found:
            raise InputError(f"the folder {path} holds no mesh files")
    else:
        found = [Path(name) for name in glob.glob(str(path)) if os.path.isfile(name)]
        if not found:
            raise InputError(f"there is no file {path}")
    if len(patterns := {pattern_of(file): file for file in sorted(found)}) > 1:
        names = ", ".join(starred(file) for file in list(patterns.values())[:4])
        raise InputError(f"{path} holds several series ({names}); choose one with a pattern")
    if len({file.with_suffix("") for file in found if file.suffix in _STEPS}) not in (
        0,
        len(found),
    ):
        raise InputError(f"{path} holds a step in several formats; choose one with a pattern")
    return sorted(found)


def files_beside(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The mesh files in a folder."""
    entries = (folder / name for name in sorted(glob.glob("*", root_dir=folder)))
    return [file for file in entries if file.suffix.lower() in suffixes and os.path.isfile(file)]


def _preferred(files: list[Path]) -> list[Path]:
    """Those of the best format, and the further steps of their series in other formats."""
    by_format = [[file for file in files if file.suffix.lower() == end] for end in _IN_FOLDERS]
    ranked = [file for group in by_format for file in group]
    if not ranked:
        return files
    patterns = {pattern_of(file) for file in next(filter(None, by_format))}
    return list({f.stem: f for f in reversed(ranked) if pattern_of(f) in patterns}.values())


def starred(file: Path) -> str:
    return _NUMBER.sub("*", file.name)


def pattern_of(file: Path) -> str:
    """What the names of one series share. Its steps may be in any of VTK's formats."""
    return _NUMBER.sub(
        "*", str(file.with_suffix(".vtu") if file.suffix.lower() in _STEPS else file)
    )


def numbered(files: list[Path]) -> list[tuple[float, Path]]:
    """Files by the number in which their names differ, else as they were given."""
    if len({pattern_of(file) for file in files}) > 1:
        return list(enumerate(files))
    columns = list(zip(*(_NUMBER.findall(str(file)) for file in files), strict=False))
    candidates = [*(tuple(map(float, column)) for column in columns), *map(_counters, columns)]
    readings = [column for column in candidates if len(set(column)) == len(files)]
    if not readings:
        raise InputError(
            "the files' names repeat a number or count two things, such as piece and step; "
            "read the .pvd or .pvtu files that list them"
        )
    numbers = min(readings, key=_uneven)
    return sorted(zip(numbers, files, strict=True))


def _counters(column: tuple[str, ...]) -> tuple[float, ...]:
    """In run1.9 and run1.10 a counter follows a fixed name, if that gives the evener steps."""
    matches = [match for match in map(_COUNTER.fullmatch, column) if match]
    fixed = len(matches) == len(column) and len({match[1] for match in matches}) == 1
    return tuple(float(match[2]) for match in matches) if fixed else ()


def _uneven(numbers: tuple[float, ...]) -> bool:
    steps = np.diff(sorted(numbers))
    return bool(np.ptp(steps) > 1e-6 * steps.max())
