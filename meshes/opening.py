"""What a file holds: tables, a labelled dataset, or named arrays. Large ones stay on disk."""

import json
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from ..dec import InputError
from .formats.failures import reported
from .formats.isolation import isolated
from .formats.matlab import read_variables
from .groups import UNDECODED, members_of, recordings_of
from .loading import reopening
from .tables import read_text, read_workbook
from .variables import mapped

Opener = Callable[[Path, ExitStack], Any]
TEXT = (".csv", ".tsv", ".txt", ".dat")

_RAW: dict[str, Any] = UNDECODED | {"cache": False}
_ADVICE = {
    ".xls": "save it as .xlsx or CSV",
    ".ods": "save it as .xlsx or CSV",
    **dict.fromkeys((".pkl", ".pickle", ".pt"), "pickles can run code; save it as .npz or NetCDF"),
}


def open_file(path: Path, files: ExitStack, decimal: str | None = None) -> list[Any]:
    """One entry for each table or recording. Those read lazily need `files` to stay open."""
    suffix = ".zarr" if is_zarr(path) else path.suffix.lower()
    with reported(f"read {path.name}"):
        if path.is_file() and not path.stat().st_size:
            raise InputError("the file is empty")
        if suffix in _ADVICE:
            raise InputError(_ADVICE[suffix])
        if suffix in (".xlsx", ".xlsm"):
            return read_workbook(path, decimal)
        if suffix in _OPENERS:
            return recordings_of(_OPENERS[suffix](path, files))
        try:
            return read_text(path, decimal)
        except InputError as error:
            if suffix in TEXT:
                raise
            raise InputError(
                f"as a table, {error}; other formats are .xlsx, NetCDF, HDF5, Zarr, .mat, .npy, "
                ".npz, TIFF and meshes such as .vtu, .xdmf or .msh"
            ) from error


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def _netcdf(path: Path, files: ExitStack) -> xr.Dataset:
    with path.open("rb") as file:
        classic = file.read(3) == b"CDF"
    if classic:
        return reopening(partial(xr.open_dataset, path.absolute(), engine="scipy", **_RAW))
    with h5py.File(path) as file:
        dict(file.attrs)  # if h5netcdf meets this damage first, it prints a traceback
    groups = xr.open_groups(path, engine="h5netcdf", phony_dims="sort", **_RAW)
    for group in groups.values():
        files.enter_context(group)
    name = max(groups, key=lambda name: max((v.size for v in groups[name].values()), default=0))
    inherited = {k: v for k, v in groups["/"].coords.items() if k in groups[name].dims}
    return groups[name].assign_coords({**inherited, **groups[name].coords})


def _hdf5(path: Path, files: ExitStack) -> Any:
    with h5py.File(path) as file:
        if "_NCProperties" not in file.attrs:
            return members_of(file, h5py.Group, matlab=path.suffix.lower() == ".mat")
    return _netcdf(path, files)


def _zarr(path: Path, files: ExitStack) -> Any:
    import zarr

    for name in (".zarray", "zarr.json", ".zmetadata"):
        for file in path.rglob(name):
            if re.search(
                r'"(?:id|name)": "(?:numcodecs\.)?pickle"',
                json.dumps(json.loads(file.read_bytes())),
            ):
                raise InputError("it holds a pickle, which could run code")
    root = zarr.open(path, mode="r")
    if not isinstance(root, zarr.Group):
        return members_of(root, zarr.Group)
    named = (
        "_ARRAY_DIMENSIONS" in a.attrs or getattr(a.metadata, "dimension_names", None) or not a.ndim
        for a in root.array_values()
    )
    if any(root.array_keys()) and all(named):
        return files.enter_context(xr.open_dataset(path, engine="zarr", consolidated=False, **_RAW))
    return members_of(root, zarr.Group)


def _matlab(path: Path, files: ExitStack) -> Any:
    from scipy.io.matlab import matfile_version

    if matfile_version(str(path))[0] == 2:  # version 7.3 is HDF5, with every array transposed
        return _hdf5(path, files)
    return isolated(read_variables)(path)


def _numpy(path: Path, files: ExitStack) -> Any:
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        if re.search("pickle|Python objects", str(error)):
            raise InputError("it is damaged, or holds a pickle, which could run code") from error
        raise
    if isinstance(content, np.memmap):
        if content.dtype.names or not content.ndim:
            return np.array(content)
        turned = not content.flags.c_contiguous
        shape = content.T.shape if turned else content.shape
        return {"u": mapped(path, content.dtype, content.offset, shape, turned)}
    arrays = {}
    with content:
        for name in content:
            try:
                arrays[name] = content[name]
            except ValueError as error:  # a pickled member, such as a dict of settings
                if "allow_pickle" not in str(error):
                    raise
    return arrays


def _tiff(path: Path, files: ExitStack) -> Any:
    from .tiff import read_tiff

    return read_tiff(path)


_OPENERS: dict[str, Opener] = {
    **dict.fromkeys((".nc", ".nc4", ".cdf", ".netcdf"), _netcdf),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), _hdf5),
    **dict.fromkeys((".npy", ".npz"), _numpy),
    **dict.fromkeys((".tif", ".tiff"), _tiff),
    ".mat": _matlab,
    ".zarr": _zarr,
}
KNOWN = (*TEXT, ".xlsx", ".xlsm", *_OPENERS)
