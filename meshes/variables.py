"""An unlabelled array as an xarray variable, whose dimensions are called 0, 1, 2."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from .loading import is_complex, lazy, values_of

ORDER = "\0order"
"""The attribute of an array whose format fixes its axes."""


def as_variable(value: Any) -> xr.Variable | None:
    """Dimensions are numbered as the author sees them, whatever the order of storage."""
    if not isinstance(value, xr.Variable):
        unit = getattr(value, "units", None)
        value = getattr(value, "magnitude", value)
        value = value.detach().cpu() if hasattr(value, "detach") else value
        try:
            array = np.asanyarray(value)
        except ValueError:  # ragged
            return None
        if array.dtype.kind not in "iufcmM":
            return None
        value = xr.Variable(
            [str(axis) for axis in range(array.ndim)], array, {"units": str(unit)} if unit else {}
        )
    value = value.squeeze()
    ranks = sorted(value.dims, key=lambda dim: int(str(dim)))
    value.dims = [str(ranks.index(dim)) for dim in value.dims]
    return value


def mapped(
    path: Path, kind: np.dtype, offset: int, shape: tuple[int, ...], transposed: bool = False
) -> xr.Variable:
    """An array that lies uncompressed in a file, not yet read."""
    opened = partial(_memory_map, path.absolute(), kind, offset, shape)
    with opened() as array:
        return lazy(array, opened, {}, transposed)


def _memory_map(
    path: Path, kind: np.dtype, offset: int, shape: tuple[int, ...]
) -> AbstractContextManager[np.ndarray]:
    return nullcontext(np.memmap(path, kind, "r", offset, shape))


def shape_of(variable: xr.Variable) -> tuple[int, ...]:
    return tuple(variable.sizes[str(axis)] for axis in range(variable.ndim))


def as_authored(variable: xr.Variable) -> np.ndarray:
    """The values, with their axes in the order of their numbers."""
    values = values_of(variable).transpose(np.argsort([int(str(dim)) for dim in variable.dims]))
    return values if is_complex(values) or values.dtype.kind != "c" else np.real(values)
