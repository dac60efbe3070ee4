"""From stored arrays to values in memory. Every field of a grid is loaded here, block by block."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from ..dec import InputError
from ..dec.chunks import tiles
from ..dec.stored import Box, Stored, check_fits
from .formats.failures import reported

Opened = Callable[[], AbstractContextManager[Any]]

MAX_SAMPLES = 100_000_000_000
_MAPPED_SAMPLES = 16_000_000
"""Mapped pages count as memory, and reading a few samples of a page maps all of it."""
_NETCDF_FILL = 9.969209968386869e36
"""What NetCDF holds where nothing was written. xarray masks it only if the file declares it."""


class _InFile(BackendArray):
    """The file is opened for each read, so no mapped page stays, and it can go to a worker."""

    def __init__(self, array: Any, opened: Opened) -> None:
        self.opened, self.shape, self.dtype = opened, array.shape, array.dtype
        self._mapped = isinstance(array, np.memmap | xr.Variable)
        if array.dtype.names:  # MATLAB and others store complex numbers as pairs
            self.dtype = np.result_type(array.dtype[0], np.complex64)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._block)

    def _block(self, key: tuple[Any, ...]) -> np.ndarray:
        if not (self._mapped and key and isinstance(key[0], slice)):
            return self._read(key)
        rows = range(self.shape[0])[key[0]]
        count = max(_MAPPED_SAMPLES // max(prod(self.shape[1:]) * rows.step, 1), 1)
        runs = [rows[start : start + count] for start in range(0, len(rows), count)] or [rows]
        parts = [self._read((slice(run.start, run.stop, run.step), *key[1:])) for run in runs]
        return np.concatenate(parts) if parts[1:] else parts[0]

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        with self.opened() as array:
            block = np.array(array[key], copy=self._mapped or None)
        return block["real"] + 1j * block["imag"] if block.dtype.names else block


def lazy(
    array: Any, opened: Opened, attributes: dict[str, Any], transposed: bool = False
) -> xr.Variable:
    """An array in a file, not yet read. Its dimensions are numbered as its author sees them."""
    dims = [str(index) for index in range(array.ndim)][:: -1 if transposed else 1]
    stored = indexing.LazilyIndexedArray(_InFile(array, opened))
    encoding = {"chunksizes": getattr(array, "chunks", None), "original_shape": array.shape}
    return xr.Variable(dims, stored, attributes, encoding)


def reopening(opened: Callable[[], xr.Dataset]) -> xr.Dataset:
    """A dataset in a mapped file, whose fields open that file anew for each read."""
    with opened() as dataset:
        copy = dataset.copy()
        for name, variable in copy.variables.items():
            if variable.ndim > 1 and variable.dtype.kind in "iuf":
                in_file = _InFile(variable, partial(_variable, opened, name))
                variable.data = indexing.LazilyIndexedArray(in_file)
            else:
                variable.load()
    return copy


@contextmanager
def _variable(opened: Callable[[], xr.Dataset], name: Any) -> Iterator[xr.Variable]:
    with opened() as dataset:
        yield dataset.variables[name]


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
        encoding = self.variable.encoding if _is_as_encoded(self.variable) else {}
        # Single precision holds 16-bit samples, unless an offset uses up its digits.
        span = abs(encoding.get("scale_factor", 1)) * 2**16
        compact = np.can_cast(np.dtype(encoding.get("dtype", self.variable.dtype)), "f4")
        compact &= abs(encoding.get("add_offset", 0)) <= span and not self.offset
        return np.dtype(complex if self.variable.dtype.kind == "c" else "f4" if compact else float)

    @property
    def chunks(self) -> tuple[int, ...]:
        sides = dict(zip(self.variable.dims, _chunks(self.variable), strict=True))
        return tuple(sides[dim] for dim in self.dims)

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
        for part, block in _blocks(self.variable):
            target[part] = block
            self._convert(target[part])
        return values if is_complex(values) else np.ascontiguousarray(np.real(values))

    def pieces(self) -> Iterator[np.ndarray]:
        return (self._convert(block.astype(self.dtype)) for _, block in _blocks(self.variable))

    def _convert(self, values: np.ndarray) -> np.ndarray:
        if "source" in self.variable.encoding and self.variable.dtype.kind == "f":
            values[values == _NETCDF_FILL] = np.nan
        if (self.scale, self.offset) != (1, 0):
            values *= self.scale
            values += self.offset
        return values


def _is_as_encoded(variable: xr.Variable) -> bool:
    """An array in memory keeps its file's encoding, whatever has been done to its values since."""
    if not variable._in_memory:
        return True
    encoding, some = variable.encoding, variable.to_numpy().flat[:: variable.size // 100 + 1]
    counts = (some - encoding.get("add_offset", 0)) / encoding.get("scale_factor", 1)
    with np.errstate(invalid="ignore"):
        return not ((abs(counts - counts.round()) > 1e-6) | (abs(counts) > 2**16)).any()


def values_of(variable: xr.Variable) -> np.ndarray:
    check_fits(variable.size)
    with reported("read the file's values"):
        return variable.to_numpy()


def _blocks(variable: xr.Variable) -> Iterator[tuple[Box, np.ndarray]]:
    for tile in tiles(tuple(slice(0, size) for size in variable.shape), _chunks(variable)):
        yield tile, values_of(variable[tile])


def _chunks(variable: xr.Variable) -> list[int]:
    """The encoding still has the file's dimensions of length 1, and those of channels or trials."""
    encoding = variable.encoding
    if (named := encoding.get("preferred_chunks", {})).keys() >= set(variable.dims):
        return [named[dim] for dim in variable.dims]
    sides = encoding.get("chunksizes") or ()
    sides = [
        n for n, size in zip(sides, encoding.get("original_shape", ()), strict=False) if size > 1
    ]
    return ([1] * variable.ndim + sides)[len(sides) :]


def is_complex(values: np.ndarray) -> bool:
    """Spectral solvers leave a trace of an imaginary part in real fields."""
    if values.dtype.kind != "c":
        return False
    real, imaginary = (
        np.nanmax(abs(part), initial=0) for part in (np.real(values), np.imag(values))
    )
    return bool(imaginary > 1e-3 * real)
