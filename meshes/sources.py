"""From whatever the user holds, a path or an object in memory, to a measurement."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from numbers import Number
from pathlib import Path
from typing import Any, TypeGuard, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError, Measurement
from .arrays import from_arrays, is_clock
from .blocks import is_large, loaded
from .datasets import from_dataset, recordings_in
from .formats import SUFFIXES, MeshFile, from_object, read_mesh
from .groups import recordings_of
from .loading import values_of
from .names import split_unit
from .networks import on_graph
from .opening import KNOWN, is_zarr, open_file
from .options import NOTES, Options, Reading, parsed
from .recordings import joined
from .series import from_mesh
from .stacks import files_in, stacked
from .tables import from_frame
from .tables.columns import as_numbers
from .tables.sheets import DECIMAL
from .tidying import (
    with_plain_angles,
    with_real_fields,
    without_idle_fields,
    without_missing_instants,
)

__all__ = ["Reading", "as_mesh", "read"]


def read(source: Any, **reading: Unpack[Reading]) -> Measurement:
    """Read a time series, or fields on a grid, a mesh or a graph.

    `source` is a path, a NumPy array, a dict of arrays, an xarray, pandas, meshio or PyVista
    object, or a list of these for several recordings of one experiment.

    fields: the variables to use, as names, "symbol=name" or {symbol: name}.
    axes: an array's axes in order ("x,y,t"), or a table's coordinate columns.
    spacing: steps in place of coordinates, as {"x": "0.2mm", "t": 0.01}.
    positions: where the sensors in a table's columns lie, as "3,8,13mm" or {"T1": "3mm", ...}.
    units: units that the source lacks or has wrong, as {"theta": "deg", "t": "ms"}.
    crop: the ranges to keep, as "x=10mm:40mm,t=:2s" or {"x": (10, 40)}.
    measured: how fields were measured, as {"E": "edges,intervals", "p": "cells"}.
    values: an array, or its .npy file, for a mesh without fields.
    edges, driven: the graph whose nodes the fields are, as "a-b,b-gnd", pairs or a file; and
        the nodes that something outside sets.
    decimal: "." or ",", where a table's numbers leave it open.
    """
    if unknown := set(reading) - set(Reading.__annotations__):
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    options, edges = parsed(reading), reading.get("edges")
    if reading.get("driven") and edges is None:
        raise InputError("--driven needs --edges")
    if isinstance(source, Measurement) and options == parsed({}) and reading.get("values") is None:
        return source
    with ExitStack() as files:
        paths: list[Path] = []
        data = joined(list(_recordings(source, options, reading.get("values"), files, paths)))
        data = data if is_large(data) and len(data.axes) > 1 else loaded(data)
    if not options.fields and edges is None:
        data = without_idle_fields(data)
    if edges is not None:
        data = on_graph(data, edges, reading.get("driven"))
    data = with_plain_angles(without_missing_instants(with_real_fields(data)))
    paths += [Path(each) for each in (edges, reading.get("values")) if _is_path(each)]
    return replace(
        data, files=(*data.files, *(path.absolute() for path in paths if os.path.exists(path)))
    )


def _recordings(
    source: Any, options: Options, values: Any, files: ExitStack, paths: list[Path]
) -> Iterator[Measurement]:
    if meshes := _meshes(source):
        if _is_path(values):
            content = open_file(files_in(Path(values))[0], files)[0]
            arrays = content if isinstance(content, Mapping) else {"u": content}
            values = max(arrays.values(), key=np.size)
        array = values_of(values) if isinstance(values, xr.Variable) else values
        paths += [Path(each) for each in _entries(source) if _is_path(each)]
        yield from (
            from_mesh(m, options, None if array is None else np.asarray(array)) for m in meshes
        )
        return
    if values is not None:
        raise InputError("--values needs a mesh to put them on")
    for content in _contents(source, options, files, paths):
        if isinstance(content, Measurement):
            if replace(options, network=False) != parsed({}):
                raise InputError(
                    "this data is read already; the options of reading belong to read()"
                )
            yield content
            continue
        if not isinstance(content, xr.Dataset | pd.DataFrame):
            content = from_arrays(content, options)
        split = from_frame if isinstance(content, pd.DataFrame) else recordings_in
        yield from (from_dataset(*each) for each in split(content, options))  # type: ignore[arg-type]


def _is_path(source: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike)


def _entries(source: Any) -> Sequence[Any]:
    """The members of a list of sources. A list of numbers, or of rows of them, is one source."""
    if not isinstance(source, list | tuple):
        return [source]
    if not source:
        raise InputError("the list of recordings is empty")
    if isinstance(source[0], list | tuple | Number):
        return [np.asarray(source)]
    vectors = all(isinstance(s, np.ndarray) and s.shape == (len(source[0]),) for s in source)
    if vectors and len(source) > 1 and is_clock(source[0], source[1]):
        return [np.column_stack(source)]
    return source


def _contents(source: Any, options: Options, files: ExitStack, paths: list[Path]) -> list[Any]:
    """A table, a dataset or named arrays for each recording."""
    entries = _entries(source)
    if not all(map(_is_path, entries)):
        return [
            content
            for entry in entries
            for content in (
                _contents(entry, options, files, paths)
                if _is_path(entry)
                else _in_memory(entry, options)
            )
        ]
    given = [Path(entry) for entry in entries]
    found = [[path] if path.is_file() or is_zarr(path) else files_in(path) for path in given]
    if len(found) > 1 and any(len(own) > 1 for own in found):
        return [content for path in given for content in _contents(path, options, files, paths)]
    own = [path for each in found for path in each]
    paths += own
    opened = [_chosen(open_file(path, files, options.decimal), options) for path in own]
    contents = [
        content for each in opened for part in each for content in _in_memory(part, options)
    ]
    if len(contents) == len(own) > 1:
        return stacked(own, contents, options, listed=len(given) > 1) or contents
    return contents


def _chosen(contents: list[Any], options: Options) -> list[Any]:
    """Of a file's tables, the largest that has the wanted fields, and those with its columns."""
    if len(contents) < 2 or not isinstance(contents[0], pd.DataFrame):
        return contents

    def names(table: pd.DataFrame) -> set[str]:
        return {split_unit(str(header))[0].lower() for header in table.columns}

    wanted = {split_unit(name)[0].lower() for name in options.wanted}
    best = max(contents, key=lambda table: (wanted <= names(table), table.size))
    kept = [table for table in contents if names(table) == names(best)]
    if len(kept) < len(contents):
        note = f"left out {len(contents) - len(kept)} tables with other columns; --field chooses"
        kept[0].attrs[NOTES] = [*kept[0].attrs[NOTES], note]
    return kept


def _in_memory(content: Any, options: Options) -> list[Any]:
    if isinstance(content, pd.Series):
        content = content.to_frame(name=content.name or "u")
    elif isinstance(content, xr.DataArray):
        content = content.to_dataset(name=str(content.name or "u"))
    elif isinstance(content, np.ndarray) and content.dtype.names:
        content = pd.DataFrame(content)
    if isinstance(content, pd.DataFrame):
        return [_without_header(content, options)]
    if isinstance(content, Measurement | xr.Dataset):
        return [content]
    return recordings_of(content if isinstance(content, Mapping) else {"u": content})


def _without_header(frame: pd.DataFrame, options: Options) -> Any:
    """Numbered columns are a table if the first is time, and otherwise an array."""
    plain = isinstance(frame.index, pd.RangeIndex) and len(frame)
    if not plain or list(frame.columns) != list(range(frame.shape[1])):
        return frame
    decimal = options.decimal or frame.attrs.get(DECIMAL)
    if all(kind.kind in "iuf" for kind in frame.dtypes):
        columns = list(frame.to_numpy(float, na_value=np.nan).T)
    else:
        columns = [as_numbers(column, decimal)[0] for _, column in frame.items()]
    timed = columns[0].dtype.kind != "f" or (len(columns) > 1 and is_clock(*columns[:2]))
    if timed and len(options.axes) < 2:
        numbers = range(1, len(columns)) if len(columns) != 2 else [""]
        return frame.set_axis(["t", *(f"u{number}" for number in numbers)], axis=1)
    if odd := [j for j, column in enumerate(columns) if column.dtype.kind != "f"]:
        raise InputError(f"the table has no header, and its column {odd[0] + 1} holds no numbers")
    return {"u": np.stack(columns, 1)}


def _meshes(source: Any) -> list[MeshFile]:
    """One for a series, even in many files; several if each has its own and their times overlap."""
    entries = _entries(source)
    if not _is_mesh(entries[0]):
        return []
    meshes = [_mesh(entries[0])]
    if len(entries) > 1 and _is_path(entries[0]) and len(meshes[0].times) < 2:
        return [read_mesh(entries)]
    meshes += map(_mesh, entries[1:])
    starts = {float(mesh.times[0]) for mesh in meshes if len(mesh.times)}
    continued = len(starts) == len(meshes) > 1 and _is_path(entries[0])
    return [read_mesh(entries)] if continued else meshes


def as_mesh(source: Any) -> MeshFile | None:
    """The mesh in a file, in numbered files, or in an object; None for any other source."""
    return next(iter(_meshes(source)), None)


def _mesh(source: Any) -> MeshFile:
    if isinstance(source, MeshFile):
        return source
    return read_mesh(source) if _is_path(source) else from_object(source)


def _is_mesh(source: Any) -> bool:
    if not _is_path(source):
        packages = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
        foreign = bool(packages & {"meshio", "pyvista"}) and not isinstance(source, np.ndarray)
        return foreign or isinstance(source, MeshFile)
    path = Path(source)
    if path.is_dir():
        return not is_zarr(path) and any(_is_mesh(f) for f in path.iterdir() if f.is_file())
    # Parallel and restarted Exodus runs add to the suffix: out.e.4.0, out.e-s002.
    suffixes = {suffix.lower().partition("-")[0] for suffix in path.suffixes}
    return bool(suffixes & set(SUFFIXES)) and path.suffix.lower() not in KNOWN
