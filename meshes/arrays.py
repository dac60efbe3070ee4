"""Unlabelled arrays, as .npy, .npz and .mat files hold them, as labelled datasets."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError
from .names import direction_of, is_time
from .tables import from_frame

_LEAST_SAMPLES = 5
"""An array that is narrower than this is a table."""


class AmbiguousAxes(InputError):
    """The file does not say which axis is which. `candidates` are the orders that it allows."""

    def __init__(self, shape: Sequence[int], candidates: Sequence[Sequence[str]]) -> None:
        choices = " or ".join(f"--axes {','.join(order)}" for order in candidates)
        super().__init__(
            f"the axes of the {' x '.join(map(str, shape))} array could be swapped; give {choices}"
        )
        self.candidates = candidates


def from_arrays(
    arrays: Mapping[str, Any], axes: Sequence[str], wanted: Sequence[str], spaced: bool
) -> xr.Dataset:
    """The largest arrays, or the `wanted` ones, with the vectors among the rest as coordinates."""
    numeric = {
        name: np.squeeze(a)
        for name, value in arrays.items()
        if (a := np.asarray(value)).dtype.kind in "iufc"
    }
    fields = [name for name in wanted if name in numeric] or list(numeric)
    shape = max((numeric[name].shape for name in fields), key=np.prod, default=())
    if not shape or 0 in shape:
        raise InputError("there is no array of numbers")
    if len(shape) == 1 and sum(a.shape == shape for a in numeric.values()) > 1:
        return from_frame(
            pd.DataFrame({n: a for n, a in numeric.items() if a.shape == shape}), axes, spaced
        )
    if len(shape) == 2 and min(shape) < _LEAST_SAMPLES and len(numeric) == 1:
        (table,) = numeric.values()
        table = table if shape[0] > shape[1] else table.T
        return from_frame(pd.DataFrame(table).add_prefix("u"), (), spaced)
    if len(shape) > 4:
        raise InputError(
            f"the array has {len(shape)} axes; a grid has time and up to three of space"
        )

    vectors: dict[str, tuple[np.ndarray, list[int]]] = {}
    for name, values in numeric.items():
        symbol = name if name in axes else "t" if is_time(name) else direction_of(name)
        if symbol and len(arrays) > 1 and (vector := _as_coordinate(values, shape)):
            vectors[symbol] = vector
            fields = [field for field in fields if field != name]
    order = list(axes) or _only_order(shape, vectors)
    if len(order) != len(shape) or len(set(order)) != len(order):
        raise InputError(f"--axes needs {len(shape)} different names for an array of shape {shape}")
    coordinates = {}
    for index, name in enumerate(order):
        if name in vectors and index not in vectors[name][1]:
            raise InputError(
                f"{name} has {len(vectors[name][0])} values and does not fit axis "
                f"{index + 1} of shape {shape}"
            )
        step = numeric.get(f"d{name}", np.zeros(0))
        if name == "t" and (rate := numeric.get("fs", numeric.get("Fs"))) is not None and step.ndim:
            step = 1 / rate
        if name in vectors or step.ndim == 0:
            coordinates[name] = (
                vectors[name][0] if name in vectors else step * np.arange(shape[index])
            )
    return xr.Dataset(
        {n: (order, numeric[n]) for n in fields if numeric[n].shape == shape}, coordinates
    )


def _as_coordinate(
    values: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, list[int]] | None:
    """A vector or a meshgrid, and the axes that it can belong to."""
    if values.ndim == 1:
        if len(values) not in shape:
            raise InputError(
                f"a coordinate has {len(values)} values, which fits no axis of shape {shape}"
            )
        return values, [axis for axis, size in enumerate(shape) if size == len(values)]
    varying = [axis for axis in range(values.ndim) if np.ptp(np.real(values), axis=axis).any()]
    if values.shape != shape or len(varying) != 1:
        return None
    return np.moveaxis(values, varying[0], 0).reshape(shape[varying[0]], -1)[:, 0], varying


def _only_order(
    shape: tuple[int, ...], vectors: Mapping[str, tuple[np.ndarray, list[int]]]
) -> list[str]:
    space = sorted(
        [*(n for n in "xyz" if n in vectors), *(n for n in "xyz" if n not in vectors)][
            : len(shape) - 1
        ]
    )
    distinct: dict[tuple[Any, ...], tuple[str, ...]] = {}
    for order in permutations([*space, "t"]):
        placed = all(
            name not in vectors or index in vectors[name][1] for index, name in enumerate(order)
        )
        if placed and ("t" in vectors or order.index("t") in (0, len(order) - 1)):
            # Swapping two axes of space with equal steps only renames them.
            steps = [
                np.diff(np.real(vectors[n][0])).astype("f4").tobytes() if n in vectors else b""
                for n in order
            ]
            distinct.setdefault((order.index("t"), *steps), order)
    if not distinct:
        raise InputError(
            f"the coordinates ({', '.join(vectors)}) do not fit shape {shape}; give --axes"
        )
    if len(distinct) > 1:
        raise AmbiguousAxes(shape, list(distinct.values()))
    return list(next(iter(distinct.values())))
