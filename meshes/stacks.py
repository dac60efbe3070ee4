"""Numbered files, each a line of a scan or a frame, as one array."""

import glob
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..dec import InputError
from .arrays import ORDER
from .formats.sequences import numbered
from .loading import values_of
from .options import NOTES

_MOST_MISSING = 0.5


def files_in(source: Path) -> list[Path]:
    """What a pattern matches, or a folder's largest family of numbered files, in their order."""
    if source.is_dir():
        files = [f for f in source.iterdir() if f.is_file() and not f.name.startswith((".", "~$"))]
        for kin in (lambda name: re.sub(r"\d+(\.\d+)?", "*", name), lambda name: Path(name).suffix):
            families: dict[str, list[Path]] = {}
            for file in files:
                families.setdefault(kin(file.name), []).append(file)
            family = max(families.values(), key=len, default=[])
            if len(family) > 1:
                files = family
                break
        if len(files) > len(family) or not files:
            raise InputError(f"the folder {source} holds no series of files; name one of them")
    else:
        files = [Path(name) for name in glob.glob(str(source))]
        if not files:
            raise InputError(f"there is no file {source}")
    return [file for _, file in numbered(sorted(files))] if len(files) > 1 else files


def stacked(files: Sequence[Path], contents: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The files' largest arrays along a new first axis. Numbers without a file become NaN."""
    numbers, files, contents = zip(
        *((n, f, contents[list(files).index(f)]) for n, f in numbered(list(files))), strict=True
    )
    name = max(contents[0], key=lambda name: np.size(contents[0][name]))
    parts = [content.get(name, np.zeros(0)) for content in contents]
    lines = [np.squeeze(values_of(p) if isinstance(p, xr.Variable) else p) for p in parts]
    for file, line in zip(files, lines, strict=True):
        if line.shape != lines[0].shape:
            raise InputError(
                f"{file.name} has shape {line.shape}, but {files[0].name} has {lines[0].shape}"
            )
    steps = np.diff(numbers)
    places = np.r_[0, np.cumsum(steps / steps.min())]
    if not np.allclose(places, places.round(), atol=0.1) or len(files) < _MOST_MISSING * places[-1]:
        raise InputError(
            f"the numbers in the names {files[0].name} to {files[-1].name} do not rise evenly; "
            "number the files 0, 1, 2, and give their places with --positions"
        )
    count, notes = round(places[-1]) + 1, []
    values = np.stack(lines)
    if count > len(lines):
        notes.append(f"{count - len(lines)} of the {count} numbered files are missing")
        values = np.full((count, *lines[0].shape), np.nan, np.result_type(values, np.float32))
        values[places.round().astype(int)] = lines
    attributes = {**getattr(parts[0], "attrs", {}), NOTES: notes}
    if ORDER in attributes:
        attributes[ORDER] = ["t", *(axis.replace("t", "z") for axis in attributes[ORDER])]
    dims = (
        [
            "0",
            *(
                str(1 + axis)
                for axis in np.argsort(
                    np.argsort([int(str(d)) for d, n in parts[0].sizes.items() if n > 1])
                )
            ),
        ]
        if isinstance(parts[0], xr.Variable)
        else [str(axis) for axis in range(values.ndim)]
    )
    return {**contents[0], name: xr.Variable(dims, values, attributes)}
