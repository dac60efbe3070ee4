"""From whatever the user holds, a path or an object in memory, to a measurement."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd
import xarray as xr
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from ..dec import InputError, Measurement
from .arrays import from_arrays
from .datasets import from_dataset
from .formats import SUFFIXES, MeshFile, from_object, read_mesh
from .series import from_mesh
from .tables import from_frame, read_table

Fields = str | Sequence[str] | Mapping[str, str] | None
Axes = str | Sequence[str] | None
Spacing = Mapping[str, str | float] | None

_TABLES = (".csv", ".tsv", ".txt", ".dat")
_NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")
_DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    KeyError,
    IndexError,
    TypeError,
    MatReadError,
    NotImplementedError,
    zipfile.BadZipFile,
    zlib.error,
)


class Reading(TypedDict, total=False):
    """The options of `read`."""

    fields: Fields
    axes: Axes
    spacing: Spacing
    values: Any


def read(
    source: Any,
    *,
    fields: Fields = None,
    axes: Axes = None,
    spacing: Spacing = None,
    values: Any = None,
) -> Measurement:
    """Read a time series, or fields that change in time on a grid or a mesh.

    `source` is a path, a NumPy array, a dict of arrays, or an xarray, pandas, meshio or PyVista
    object. `fields` chooses variables, as names, "symbol=name" or {symbol: name}. `axes` names an
    array's axes in order ("x,y,t") or a table's coordinate columns. `spacing` gives steps in place
    of coordinates: {"x": "0.2mm", "t": 0.01}. `values` is an array, or its .npy file, for a mesh.
    """
    if isinstance(source, Measurement):
        if fields or axes or spacing or values is not None:
            raise InputError("this data is read already; the options of reading belong to read()")
        return source
    pairs, spacing = _field_pairs(fields), spacing or {}
    if mesh := as_mesh(source):
        with _opened(values) as array:
            return from_mesh(mesh, pairs, spacing, None if array is None else np.asarray(array))
    if values is not None:
        raise InputError("--values needs a mesh to put them on")
    order = [name.strip() for name in (axes.split(",") if isinstance(axes, str) else axes or ())]
    with _opened(source) as content:
        if isinstance(content, pd.Series):
            content = content.to_frame(name=content.name or "u")
        elif isinstance(content, xr.DataArray):
            content = content.to_dataset(name=str(content.name or "u"))
        elif isinstance(content, np.ndarray) and content.dtype.names:
            content = pd.DataFrame(content)
        elif not isinstance(content, xr.Dataset | pd.DataFrame | Mapping):
            content = {
                "u": np.ma.filled(content.astype(float), np.nan)
                if np.ma.is_masked(content)
                else content
            }
        if isinstance(content, pd.DataFrame):
            content, order = from_frame(content, order, "t" in spacing), []
        elif not isinstance(content, xr.Dataset):
            content = from_arrays(content, order, [name for _, name in pairs], "t" in spacing)
        return from_dataset(content, pairs, order, spacing)


def as_mesh(source: Any) -> MeshFile | None:
    """The mesh in a file, in numbered files, or in an object; None for any other source."""
    if isinstance(source, MeshFile):
        return source
    if {kind.__module__.partition(".")[0] for kind in type(source).__mro__} & {"meshio", "pyvista"}:
        return None if isinstance(source, np.ndarray) else from_object(source)
    first = source[0] if isinstance(source, list | tuple) and source else source
    if not isinstance(first, str | os.PathLike):
        return None
    # Parallel and restarted Exodus runs add to the suffix: out.e.4.0, out.e-s002.
    suffixes = {suffix.lower().partition("-")[0] for suffix in Path(first).suffixes}
    known = Path(first).suffix.lower() in (*_TABLES, *_NETCDF, ".npy", ".npz", ".mat")
    return (
        read_mesh(source)
        if Path(first).is_dir() or (suffixes & set(SUFFIXES) and not known)
        else None
    )


def _field_pairs(fields: Fields) -> list[tuple[str | None, str]]:
    if isinstance(fields, Mapping):
        return list(fields.items())
    parts = (
        text.partition("=") for text in ([fields] if isinstance(fields, str) else fields or ())
    )
    return [
        (first.strip(), rest.strip()) if equals else (None, first) for first, equals, rest in parts
    ]


@contextmanager
def _opened(source: Any) -> Iterator[Any]:
    """A file's content. NetCDF is read lazily, so damage can surface while it is in use."""
    if not isinstance(source, str | os.PathLike):
        yield source
        return
    path = Path(source)
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        if suffix in _TABLES:
            yield read_table(path)
        elif suffix in _NETCDF:
            with xr.open_dataset(
                path, decode_times=False, decode_timedelta=False, cache=False
            ) as dataset:
                yield dataset
        elif suffix in (".npy", ".npz"):
            with path.open("rb") as file:
                yield np.load(file, allow_pickle=False)
        elif suffix == ".mat":
            yield _without_structs(loadmat(path, simplify_cells=True))
        else:
            raise InputError(
                f"cannot read {suffix or 'extensionless'} files; use CSV, NetCDF, .npy, "
                ".npz, .mat or a mesh format such as .vtu, .xdmf or .msh"
            )
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text; save it as UTF-8") from error
    except _DAMAGE as error:
        reason = str(error).strip().split("\n")[0].split(". ")[0] or type(error).__name__
        raise InputError(f"cannot read {path.name} as a {suffix} file: {reason}") from error


def _without_structs(variables: Mapping[str, Any]) -> dict[str, Any]:
    """MATLAB variables, with each struct's members beside them; by full name where names clash."""
    flat: dict[str, Any] = {}
    for name, value in variables.items():
        members = _without_structs(value) if isinstance(value, Mapping) else {}
        flat |= {
            f"{name}.{key}" if key in flat or key in variables else key: v
            for key, v in members.items()
        } or {name: value}
    return flat
