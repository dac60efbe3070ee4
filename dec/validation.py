"""The arrays from which a mesh is built, checked and in the types that it keeps."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError
from .linear import index_type
from .shapes import shape_named


def table(rows: ArrayLike, name: str) -> np.ndarray:
    """An array of real numbers."""
    try:
        array = np.asarray(rows)
    except ValueError as error:
        raise InputError(f"the rows of {name} must have one length") from error
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must be real numbers, not {array.dtype}")
    return array


def checked_points(points: ArrayLike) -> np.ndarray:
    """A finite copy (point, coordinate)."""
    points = np.array(table(points, "points"), dtype=float, order="C")
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2:
        raise InputError(f"points need the shape (count, coordinates), not {points.shape}")
    if not np.isfinite(points).all():
        raise InputError(f"point {np.argwhere(~np.isfinite(points))[0, 0]} is not finite")
    return points


def checked_blocks(blocks: Mapping[str, ArrayLike], point_count: int) -> dict[str, np.ndarray]:
    """Copies of the blocks that have cells."""
    checked = {}
    for name, given in blocks.items():
        cells, shape = table(given, "cells"), shape_named(name)
        if cells.size == 0:
            continue
        if cells.ndim != 2 or cells.shape[1] != shape.corners or cells.dtype.kind not in "iu":
            raise InputError(
                f"{name} cells need integers of shape (count, {shape.corners}), "
                f"not {cells.dtype} of shape {cells.shape}"
            )
        for extreme in (cells.min(), cells.max()):
            if not 0 <= extreme < point_count:
                raise InputError(f"a {name} uses point {extreme}; there are {point_count} points")
        checked[shape.name] = cells.astype(index_type(point_count))
    if not checked:
        raise InputError("a mesh needs at least one cell")
    if len({shape_named(name).dimension for name in checked}) > 1:
        raise InputError(f"cells must have one dimension, but there are {' and '.join(checked)}")
    return checked
