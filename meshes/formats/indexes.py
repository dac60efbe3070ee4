"""The files that an index lists, and the mesh files near them that it does not."""

import json
from collections.abc import Collection, Iterable
from os.path import abspath
from pathlib import Path
from xml.etree.ElementTree import parse

from ...dec import InputError
from .failures import companion
from .model import counted
from .sequences import files_beside, pattern_of, starred


def entries(index: Path) -> list[tuple[str | None, Path]]:
    """Each listed file, with its time if the index gives one. Other formats list nothing."""
    suffix, found = index.suffix.lower(), []
    if suffix == ".series":
        found = [(step["time"], step["name"]) for step in json.loads(index.read_bytes())["files"]]
    elif suffix == ".pvd":
        found = [(e.get("timestep"), e.attrib["file"]) for e in parse(index).iter("DataSet")]
    elif suffix in (".pvtu", ".pvtp", ".vtm"):
        names = (entry.get("Source") or entry.get("file") for entry in parse(index).iter())
        found = [(None, name) for name in names if name]
    return [(time, companion(index, name)) for time, name in found]


def _with_listed(files: Iterable[Path]) -> set[Path]:
    files = {Path(abspath(file)) for file in files}
    listed = [path for file in files for _, path in entries(file)]
    return files | _with_listed(listed) if listed else files


def unread(files: list[Path], folder: Path | None, suffixes: Collection[str]) -> list[str]:
    """Notes on what reading `files`, perhaps as the choice from a `folder`, passes over.

    An unlisted step may be newer than its index or left from a longer run, so only the user can
    say which of the two a folder stands for.
    """
    read = _with_listed(files)
    listed = read - {Path(abspath(file)) for file in files}
    folders = {file.parent for file in listed} | ({Path(abspath(folder))} if folder else set())
    others = [f for each in sorted(folders) for f in files_beside(each, suffixes) if f not in read]
    patterns, stems = set(map(pattern_of, listed)), {file.with_suffix("") for file in listed}
    steps = [f for f in others if pattern_of(f) in patterns and f.with_suffix("") not in stems]
    if steps and folder:
        raise InputError(
            f"no index lists {_some(steps)}; name {starred(files[0])} to leave out what it does "
            f"not list, or {starred(steps[0])} to read all of these"
        )
    if steps:
        return [f"left out {_some(steps)}, which the index does not list"]
    others = [file for file in others if folder and file.parent == Path(abspath(folder))]
    return [f"left out {_some(others)} in the folder"] if others else []


def _some(files: list[Path]) -> str:
    return files[0].name + (f" and {counted(len(files) - 1, 'other file')}" if files[1:] else "")
