"""What a file holds: tables, a labelled dataset, or named arrays. Large ones stay on disk."""

import json
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from ..dec import InputError
from .arrays import ORDER
from .formats.failures import reported
from .formats.isolation import isolated
from .formats.matlab import read_variables
from .loading import lazy
from .names import split_trial
from .tables import read_text, read_workbook

Opener = Callable[[Path, ExitStack], Any]
TEXT = (".csv", ".tsv", ".txt", ".dat")

_RAW: dict[str, Any] = {"decode_times": False, "decode_timedelta": False, "cache": False}
_MATLAB_NUMBERS = re.compile(r"double|single|u?int\d+")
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


def recordings_of(content: Any) -> list[Any]:
    """Named arrays with their groups opened; groups such as run1 and run2 are recordings."""
    if isinstance(content, xr.Dataset) or not isinstance(content, Mapping):
        return [content]
    runs = [n for n, v in content.items() if isinstance(v, Mapping) and split_trial(str(n))[1]]
    lists = [
        n for n, v in content.items() if isinstance(v, list) and v and isinstance(v[0], Mapping)
    ]
    parts = (
        [content[name] for name in runs] if len(runs) > 1 else content[lists[0]] if lists else []
    )
    shared = {name: value for name, value in content.items() if name not in (*runs, *lists)}
    return [_flat(shared | part) for part in parts] or [_flat(content)]


def _flat(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Each group's members beside the other variables; by full name where names clash."""
    groups = {name: _flat(v) for name, v in variables.items() if isinstance(v, Mapping)}
    flat = {name: value for name, value in variables.items() if name not in groups}
    taken = [*flat, *(key for members in groups.values() for key in members)]
    for name, members in groups.items():
        flat |= {f"{name}.{k}" if taken.count(k) > 1 else k: v for k, v in members.items()}
    return flat


def _netcdf(path: Path, files: ExitStack) -> xr.Dataset:
    with path.open("rb") as file:
        classic = file.read(3) == b"CDF"
    if classic:
        return files.enter_context(xr.open_dataset(path, engine="scipy", **_RAW))
    with h5py.File(path) as file:
        dict(file.attrs)  # if h5netcdf meets this damage first, it prints a traceback
    groups = xr.open_groups(path, engine="h5netcdf", phony_dims="sort", **_RAW)
    for group in groups.values():
        files.enter_context(group)
    name = max(groups, key=lambda name: max((v.size for v in groups[name].values()), default=0))
    inherited = {k: v for k, v in groups["/"].coords.items() if k in groups[name].dims}
    return groups[name].assign_coords({**inherited, **groups[name].coords})


def _hdf5(path: Path, files: ExitStack) -> Any:
    file = files.enter_context(h5py.File(path))
    if "_NCProperties" in file.attrs:
        return _netcdf(path, files)
    return _members(file, h5py.Group, matlab=path.suffix.lower() == ".mat")


def _members(group: Any, group_type: type, matlab: bool = False, depth: int = 0) -> dict[str, Any]:
    """The arrays in an HDF5 or Zarr group, with numeric attributes such as dt as scalars."""
    members = _scalars(group)
    for name in group if depth < 8 else ():  # links may form a loop
        item = None if name.startswith("#") else group.get(name)
        if isinstance(item, group_type):
            members[name] = _members(item, group_type, matlab, depth + 1)
        elif hasattr(item, "dtype") and _holds_numbers(item, matlab):
            members = _scalars(item) | members | {name: _array(item, matlab)}
    return members


def _holds_numbers(item: Any, matlab: bool) -> bool:
    if matlab and not _MATLAB_NUMBERS.fullmatch(_text(item.attrs.get("MATLAB_class", ""))):
        return False
    numbers = item.dtype.kind in "iufc" or item.dtype.names == ("real", "imag")
    return numbers and item.shape is not None and "MATLAB_empty" not in item.attrs


@contextmanager
def _dataset(path: Path, name: str) -> Iterator[Any]:
    with h5py.File(path) as file:
        yield file[name]


def _array(item: Any, transposed: bool = False) -> xr.Variable:
    units = [item.attrs[key] for key in item.attrs if key.lower() in ("unit", "units")]
    opened = (
        partial(_dataset, Path(item.file.filename).absolute(), item.name or "")
        if isinstance(item, h5py.Dataset)
        else partial(nullcontext, item)
    )
    variable = lazy(item, opened, {"units": _text(units[0])} if units else {}, transposed)
    packing = {
        k: item.attrs[k] for k in ("scale_factor", "add_offset", "_FillValue") if k in item.attrs
    }
    if packing:
        variable.attrs |= packing
        variable = xr.decode_cf(
            xr.Dataset({"u": variable}), decode_times=False, decode_timedelta=False
        )["u"].variable
    labels = [dim.label for dim in getattr(item, "dims", ())]
    if labels and all(labels):
        variable.attrs[ORDER] = labels
    return variable


def _scalars(item: Any) -> dict[str, Any]:
    values = {
        key: np.asarray(item.attrs[key]) for key in item.attrs if re.match(r"(?i)d|f|sampl", key)
    }
    return {key: value for key, value in values.items() if value.size == 1}


def _text(value: Any) -> str:
    value = np.ravel(value)[0] if np.size(value) else ""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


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
        return _scalars(root) | {"u": _array(root)}
    named = (
        "_ARRAY_DIMENSIONS" in a.attrs or getattr(a.metadata, "dimension_names", None) or not a.ndim
        for a in root.array_values()
    )
    if any(root.array_keys()) and all(named):
        return files.enter_context(xr.open_dataset(path, engine="zarr", consolidated=False, **_RAW))
    return _members(root, zarr.Group)


def _matlab(path: Path, files: ExitStack) -> Any:
    from scipy.io.matlab import matfile_version

    if matfile_version(str(path))[0] == 2:  # version 7.3 is HDF5, with every array transposed
        return _hdf5(path, files)
    return isolated(read_variables)(path)


def _mapped(path: Path, turned: bool) -> AbstractContextManager[np.ndarray]:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    return nullcontext(array.T if turned else array)


def _numpy(path: Path, files: ExitStack) -> Any:
    try:
        content = np.load(path, mmap_mode="c", allow_pickle=False)
    except ValueError as error:
        if re.search("pickle|Python objects", str(error)):
            raise InputError("it is damaged, or holds a pickle, which could run code") from error
        raise
    if isinstance(content, np.ndarray):
        if content.dtype.names:
            return np.array(content)
        turned = not content.flags.c_contiguous
        array, opened = content.T if turned else content, partial(_mapped, path.absolute(), turned)
        return {"u": lazy(array, opened, {}, turned) if content.ndim else np.array(content)}
    arrays = {}
    with content:
        for name in content:
            try:
                arrays[name] = content[name]
            except ValueError as error:  # a pickled member, such as a dict of settings
                if "allow_pickle" not in str(error):
                    raise
    return arrays


def _tiff(path: Path, files: ExitStack) -> dict[str, Any]:
    """Pages are instants. Only ImageJ and OME files state their steps reliably."""
    import tifffile

    def refuse(record: logging.LogRecord) -> bool:
        """tifffile logs that pages are damaged or cut off, and goes on without them."""
        if record.levelno >= logging.ERROR:
            raise InputError("it is damaged or incomplete")
        return False

    with ExitStack() as reading:
        tifffile.logger().addFilter(refuse)
        reading.callback(tifffile.logger().removeFilter, refuse)
        file = reading.enter_context(tifffile.TiffFile(path))
        stack, imagej = file.series[0], file.imagej_metadata or {}
        if len(file.series) > 1 and all(each.shape == stack.shape for each in file.series):
            values, axes = np.stack([each.asarray() for each in file.series]), f"T{stack.axes}"
        else:
            values, axes = stack.asarray(), stack.axes
        resolution = stack.keyframe.resolution
    if "S" in axes:
        colours = np.moveaxis(values, axes.index("S"), 0)[:3]
        if (colours != colours[0]).any():
            raise InputError("its images are in colour; save the measured values as grey levels")
        values, axes = colours[0], axes.replace("S", "")
    others = iter("tz")
    order = [{"X": "x", "Y": "y", "C": "channel"}.get(axis) or next(others) for axis in axes]
    arrays = {"u": xr.Variable([str(axis) for axis in range(values.ndim)], values, {ORDER: order})}
    if interval := imagej.get("finterval"):
        arrays["dt"] = xr.Variable((), interval, {"units": imagej.get("tunit", "s")})
    if (unit := imagej.get("unit", "pixel").replace("\\u00B5", "u")) not in ("pixel", "pixels"):
        steps = {"dx": 1 / resolution[0], "dy": 1 / resolution[1], "dz": imagej.get("spacing", 1)}
        arrays |= {name: xr.Variable((), step, {"units": unit}) for name, step in steps.items()}
    return arrays


_OPENERS: dict[str, Opener] = {
    **dict.fromkeys((".nc", ".nc4", ".cdf", ".netcdf"), _netcdf),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), _hdf5),
    **dict.fromkeys((".npy", ".npz"), _numpy),
    **dict.fromkeys((".tif", ".tiff"), _tiff),
    ".mat": _matlab,
    ".zarr": _zarr,
}
KNOWN = (*TEXT, ".xlsx", ".xlsm", *_OPENERS)
