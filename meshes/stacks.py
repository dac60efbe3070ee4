"""Numbered files, each a line of a scan or a frame, as one array."""

import glob
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError
from .formats.failures import reported
from .formats.sequences import numbered
from .loading import lazy
from .names import is_time, split_unit
from .options import NOTES, Options
from .variables import ORDER, as_authored, as_variable, shape_of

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
    return sorted(files, key=_natural)


def _natural(file: Path) -> list[str | int]:
    parts = re.split(r"([0-9]+)", str(file))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def stacked(
    files: Sequence[Path], contents: Sequence[Any], options: Options, listed: bool
) -> list[Any] | None:
    """The one recording whose parts the files are; None if each is a recording of its own."""
    first = contents[0]
    if len({type(content) for content in contents}) > 1:
        return None
    if isinstance(first, pd.DataFrame):
        placed = "x" in {*options.spacing, *options.positions}
        return [_traces(files, contents)] if placed and first.shape[1] <= 2 else None
    if isinstance(first, xr.Dataset):
        instants = [str(n) for n, v in first.variables.items() if is_time(str(n)) and v.size == 1]
        return [_instants(contents, instants[0])] if instants else None
    name = max(first, key=lambda name: np.size(first[name]), default=None)
    if name is None or (largest := as_variable(first[name])) is None:
        return None
    if options.axes:
        one_more = len(options.axes) == largest.ndim + 1
    elif ORDER in largest.attrs:
        one_more = "t" not in largest.attrs[ORDER]
    else:
        one_more = not listed and largest.ndim < 3 and not any(map(is_time, first))
    return [{**first, name: _lines(files, contents, name)}] if one_more else None


def _traces(files: Sequence[Path], tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table of time and value for each point of a line, as one column for each."""
    first = tables[0]
    name, unit = split_unit(str(first.columns[-1]))
    places, columns = _places(files), {}
    for file, table in zip(files, tables, strict=True):
        if table.shape != first.shape or not table.iloc[:, :-1].equals(first.iloc[:, :-1]):
            raise InputError(f"{file.name} has other times than {files[0].name}")
        columns[places[file]] = table.iloc[:, -1]
    sensors = pd.DataFrame(columns).reindex(columns=range(max(columns) + 1))
    sensors.columns = [f"{name} {number}{f' ({unit})' * bool(unit)}" for number in sensors]
    frame = pd.concat([first.iloc[:, :-1], sensors], axis=1)
    frame.attrs = first.attrs
    return frame


def _instants(datasets: Sequence[xr.Dataset], time: str) -> xr.Dataset:
    """A file for each instant, as many solvers write them."""
    with reported("join the files' instants"):
        frames = [dataset.squeeze().set_coords(time) for dataset in datasets]
        if len({frame[time].attrs.get("units") for frame in frames}) > 1:
            frames = [xr.decode_cf(frame) for frame in frames]  # each counts from its own date
        whole = xr.concat(frames, time, "all", "minimal", "override", join="exact")
        return whole.sortby(time)


def _lines(files: Sequence[Path], contents: Sequence[Mapping[str, Any]], name: str) -> xr.Variable:
    """The files' arrays along a new first axis. A number without a file gives a line of NaN."""
    variables = [as_variable(content.get(name)) for content in contents]
    lines = [xr.Variable("0", np.zeros(0)) if each is None else each for each in variables]
    places, shape = _places(files), shape_of(lines[0])
    for file, line in zip(files, lines, strict=True):
        if shape_of(line) != shape:
            raise InputError(
                f"{file.name} has shape {shape_of(line)}, but {files[0].name} has {shape}"
            )
    stack = _Stack({places[file]: line for file, line in zip(files, lines, strict=True)})
    attributes = dict(lines[0].attrs)
    if (count := stack.shape[0]) > len(files):
        attributes[NOTES] = [f"{count - len(files)} of the {count} numbered files are missing"]
    if ORDER in attributes:
        attributes[ORDER] = ["t", *(axis.replace("t", "z") for axis in attributes[ORDER])]
    return lazy(stack, partial(nullcontext, stack), attributes)


class _Stack:
    """Arrays by their index on a new first axis. Each is read only where it is asked for."""

    def __init__(self, lines: Mapping[int, xr.Variable]) -> None:
        self.lines, self.chunks = lines, (1, *shape_of(lines[0]))
        self.shape, self.ndim = (max(lines) + 1, *self.chunks[1:]), len(self.chunks)
        self.dtype = np.result_type(*{line.dtype for line in lines.values()}, "f4")

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        block = np.full(np.broadcast_to(0, self.shape)[key].shape, np.nan, self.dtype)
        part = {str(axis): span for axis, span in enumerate(key[1:])}
        for place, index in np.ndenumerate(np.arange(self.shape[0])[key[0]]):
            if index in self.lines:
                block[place] = as_authored(self.lines[int(index)].isel(part))
        return block


def _places(files: Sequence[Path]) -> dict[Path, int]:
    """Each file's index, from the number in its name."""
    numbers, ordered = zip(*numbered(list(files)), strict=True)
    places = (np.array(numbers) - numbers[0]) / np.diff(numbers).min()
    if not np.allclose(places, places.round(), atol=0.1) or len(files) < _MOST_MISSING * places[-1]:
        raise InputError(
            f"the numbers in the names {ordered[0].name} to {ordered[-1].name} do not rise evenly; "
            "number the files 0, 1, 2, and give their places with --positions"
        )
    return dict(zip(ordered, places.round().astype(int).tolist(), strict=True))
