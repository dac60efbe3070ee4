"""From stored arrays to values in memory. Every field of a grid is loaded here, block by block."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from ..dec import InputError
from ..dec.stored import Box, Stored, check_fits
from .formats.failures import reported

Opened = Callable[[], AbstractContextManager[Any]]

MAX_SAMPLES = 100_000_000_000
_BLOCK_SAMPLES = 4_000_000
_NETCDF_FILL = 9.969209968386869e36
"""What NetCDF holds where nothing was written. xarray masks it only if the file declares it."""


class _InFile(BackendArray):
    """The file is opened for each read, so no mapped page stays, and it can go to a worker."""

    def __init__(self, array: Any, opened: Opened) -> None:
        self.opened, self.shape, self.dtype = opened, array.shape, array.dtype
        if array.dtype.names:  # MATLAB and others store complex numbers as pairs
            self.dtype = np.result_type(array.dtype[0], np.complex64)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._block)

    def _block(self, key: tuple[Any, ...]) -> np.ndarray:
        with self.opened() as array:
            block = np.asarray(array[key])
        return block["real"] + 1j * block["imag"] if block.dtype.names else block


def lazy(
    array: Any, opened: Opened, attributes: dict[str, Any], transposed: bool = False
) -> xr.Variable:
    """An array in a file, not yet read. Its dimensions are numbered as its author sees them."""
    dims = [str(index) for index in range(array.ndim)][:: -1 if transposed else 1]
    stored = indexing.LazilyIndexedArray(_InFile(array, opened))
    return xr.Variable(dims, stored, attributes, {"chunksizes": getattr(array, "chunks", None)})


@dataclass(frozen=True, eq=False)
class StoredField(Stored):
    """A variable with `dims` in order, reversed along those that run `backward`, and in SI."""

    name: str
    variable: xr.Variable
    dims: Sequence[str]
    backward: Collection[str]
    scale: float
    offset: float

    def __post_init__(self) -> None:
        if self.variable.dtype.kind not in "iufc":
            raise InputError(f"{self.name} does not hold numbers")
        if self.variable.size > MAX_SAMPLES:
            raise InputError(
                f"{self.name} has {self.variable.size:,} samples, and the limit is "
                f"{MAX_SAMPLES:,}; choose a part with --crop"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.variable.sizes[dim] for dim in self.dims)

    @property
    def dtype(self) -> np.dtype:
        encoding = self.variable.encoding
        # Single precision holds 16-bit samples, unless an offset uses up its digits.
        span = abs(encoding.get("scale_factor", 1)) * 2**16
        compact = np.can_cast(np.dtype(encoding.get("dtype", self.variable.dtype)), "f4")
        compact &= abs(encoding.get("add_offset", 0)) <= span and not self.offset
        return np.dtype(complex if self.variable.dtype.kind == "c" else "f4" if compact else float)

    def within(self, box: Box) -> "StoredField":
        spans = {}
        for dim, span, size in zip(self.dims, box, self.shape, strict=True):
            start, stop, _ = span.indices(size)
            spans[dim] = slice(size - stop, size - start) if dim in self.backward else span
        return replace(self, variable=self.variable.isel(spans))

    def read(self) -> np.ndarray:
        values = np.empty(self.shape, self.dtype)
        target = np.flip(values, tuple(i for i, d in enumerate(self.dims) if d in self.backward))
        target = target.transpose([list(self.dims).index(str(dim)) for dim in self.variable.dims])
        for part, block in blocks(self.variable):
            target[part] = block
            self._convert(target[part])
        return values if is_complex(values) else np.ascontiguousarray(np.real(values))

    def pieces(self) -> Iterator[np.ndarray]:
        return (self._convert(block.astype(self.dtype)) for _, block in blocks(self.variable))

    def _convert(self, values: np.ndarray) -> np.ndarray:
        if "source" in self.variable.encoding and self.variable.dtype.kind == "f":
            values[values == _NETCDF_FILL] = np.nan
        if (self.scale, self.offset) != (1, 0):
            values *= self.scale
            values += self.offset
        return values


def values_of(variable: xr.Variable) -> np.ndarray:
    check_fits(variable.size)
    with reported("read the file's values"):
        return variable.to_numpy()


def blocks(variable: xr.Variable) -> Iterator[tuple[slice, np.ndarray]]:
    """Whole chunks along the axis that is stored first, so that none is decoded twice."""
    chunk = (variable.encoding.get("chunksizes") or variable.encoding.get("chunks") or [1])[0]
    length = max(1, _BLOCK_SAMPLES * len(variable) // max(variable.size, 1) // chunk) * chunk
    for start in range(0, len(variable), length):
        part = slice(start, start + length)
        yield part, values_of(variable[part])


def is_complex(values: np.ndarray) -> bool:
    """Spectral solvers leave a trace of an imaginary part in real fields."""
    if values.dtype.kind != "c":
        return False
    real, imaginary = (
        np.nanmax(abs(part), initial=0) for part in (np.real(values), np.imag(values))
    )
    return bool(imaginary > 1e-3 * real)
