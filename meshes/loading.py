"""From stored arrays to values in memory. Every field of a grid is loaded here, block by block."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from ..dec import InputError
from .formats.failures import reported

MAX_SAMPLES = 2_000_000_000
_BLOCK_SAMPLES = 4_000_000
_MAPPED_BYTES = 2**28
_NETCDF_FILL = 9.969209968386869e36
"""What NetCDF holds where nothing was written. xarray masks it only if the file declares it."""


class _Stored(BackendArray):
    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        if array.dtype.names:  # MATLAB and others store complex numbers as pairs
            self.dtype = np.result_type(array.dtype[0], np.complex64)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._block)

    def _block(self, key: tuple[Any, ...]) -> np.ndarray:
        block = np.asarray(self.array[key])
        return block["real"] + 1j * block["imag"] if block.dtype.names else block


def lazy(array: Any, attributes: dict[str, Any], transposed: bool = False) -> xr.Variable:
    """An HDF5 or Zarr array, not yet read. Its dimensions are numbered as its author sees them."""
    dims = [str(index) for index in range(array.ndim)][:: -1 if transposed else 1]
    stored = indexing.LazilyIndexedArray(_Stored(array))
    return xr.Variable(dims, stored, attributes, {"chunksizes": array.chunks})


def values_of(variable: xr.Variable) -> np.ndarray:
    if variable.size > MAX_SAMPLES:
        raise _too_large("an array", variable.size)
    with reported("read the file's values"):
        return variable.to_numpy()


def blocks(variable: xr.Variable) -> Iterator[tuple[slice, np.ndarray]]:
    """Whole chunks along the axis that is stored first, so that none is decoded twice."""
    chunk = (variable.encoding.get("chunksizes") or variable.encoding.get("chunks") or [1])[0]
    length = max(1, _BLOCK_SAMPLES * len(variable) // max(variable.size, 1) // chunk) * chunk
    for start in range(0, len(variable), length):
        part = slice(start, start + length)
        yield part, values_of(variable[part])


def load(
    name: str, variable: xr.Variable, dims: Sequence[str], backward: Collection[str] = ()
) -> np.ndarray:
    """The values with `dims` in order, and reversed along those that run `backward`."""
    if variable.dtype.kind not in "iufc":
        raise InputError(f"{name} does not hold numbers")
    if variable.size > MAX_SAMPLES:
        raise _too_large(name, variable.size)
    if list(variable.dims) == list(dims) and not backward and _usable_in_place(variable):
        return variable.to_numpy()
    stored = np.dtype(variable.encoding.get("dtype", variable.dtype))
    # Single precision holds 16-bit samples, unless an offset uses up its digits.
    span = abs(variable.encoding.get("scale_factor", 1)) * 2**16
    compact = np.can_cast(stored, "f4") and abs(variable.encoding.get("add_offset", 0)) <= span
    kind = complex if variable.dtype.kind == "c" else np.float32 if compact else float
    values = np.empty([variable.sizes[dim] for dim in dims], kind)
    target = np.flip(values, tuple(i for i, dim in enumerate(dims) if dim in backward))
    target = target.transpose([list(dims).index(str(dim)) for dim in variable.dims])
    for part, block in blocks(variable):
        target[part] = block
        if "source" in variable.encoding and block.dtype.kind == "f":
            target[part][target[part] == _NETCDF_FILL] = np.nan
    return values if is_complex(values) else np.ascontiguousarray(np.real(values))


def is_complex(values: np.ndarray) -> bool:
    """Spectral solvers leave a trace of an imaginary part in real fields."""
    if values.dtype.kind != "c":
        return False
    real, imaginary = (
        np.nanmax(abs(part), initial=0) for part in (np.real(values), np.imag(values))
    )
    return bool(imaginary > 1e-3 * real)


def _usable_in_place(variable: xr.Variable) -> bool:
    """Whether it is a large mapped file that already has the layout of a field."""
    if not variable.encoding.get("mapped") or variable.nbytes < _MAPPED_BYTES:
        return False
    return variable.dtype in ("f4", "f8") and variable.to_numpy().flags.c_contiguous


def _too_large(name: str, size: int) -> InputError:
    return InputError(
        f"{name} has {size:,} samples, and the limit is {MAX_SAMPLES:,}; choose a part with --crop"
    )
