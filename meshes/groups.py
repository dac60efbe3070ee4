"""Arrays in nested groups, as HDF5, Zarr and MATLAB keep them, as one dict for each recording."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from .loading import lazy
from .names import split_trial
from .variables import ORDER

UNDECODED: dict[str, Any] = {"decode_times": False, "decode_timedelta": False}
"""Keeps xarray from turning numbers with a unit of time into dates."""
_MATLAB_NUMBERS = re.compile(r"double|single|u?int\d+")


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
    taken = Counter([*flat, *(key for members in groups.values() for key in members)])
    for name, members in groups.items():
        flat |= {f"{name}.{k}" if taken[k] > 1 else k: v for k, v in members.items()}
    return flat


def members_of(
    group: Any, group_type: type, matlab: bool = False, depth: int = 0
) -> dict[str, Any]:
    """The arrays in an HDF5 or Zarr group, with numeric attributes such as dt as scalars."""
    if not isinstance(group, group_type):
        return _scalars(group) | {"u": _array(group)}
    members = _scalars(group)
    for name in group if depth < 8 else ():  # links may form a loop
        item = None if name.startswith("#") else group.get(name)
        if isinstance(item, group_type):
            members[name] = members_of(item, group_type, matlab, depth + 1)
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
        variable = xr.decode_cf(xr.Dataset({"u": variable}), **UNDECODED)["u"].variable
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
