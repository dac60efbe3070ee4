"""From whatever the user holds, a path or an object in memory, to a measurement."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from ..dec import InputError, Measurement
from .arrays import from_arrays
from .datasets import from_dataset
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


def read(
    source: Any, *, fields: Fields = None, axes: Axes = None, spacing: Spacing = None
) -> Measurement:
    """Read a time series, or a grid in one to three dimensions of space plus time.

    `source` is a path (CSV, NetCDF, .npy, .npz, .mat), a NumPy array, a dict of arrays, an xarray
    object, or a pandas frame or series. `fields` chooses variables, as names, "symbol=name" or
    {symbol: name}. `axes` names an array's axes in order ("x,y,t") or a table's coordinate
    columns. `spacing` gives steps in place of coordinates: {"x": "0.2mm", "t": 0.01}.
    """
    if isinstance(source, Measurement):
        if fields or axes or spacing:
            raise InputError("fields, axes and spacing belong to read(); this data is read already")
        return source
    pairs, spacing = _field_pairs(fields), spacing or {}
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
        raise InputError(
            f"{path} is a folder, not a file" if path.is_dir() else f"there is no file {path}"
        )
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
            yield loadmat(path)
        else:
            raise InputError(
                f"cannot read {suffix or 'extensionless'} files; use CSV, NetCDF, .npy, "
                ".npz or .mat"
            )
    except InputError:
        raise
    except _DAMAGE as error:
        reason = str(error).strip().split("\n")[0].split(". ")[0] or type(error).__name__
        raise InputError(f"cannot read {path.name} as a {suffix} file: {reason}") from error
