"""Stacks of images. Pages are instants. Only ImageJ files state their steps reliably."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import xarray as xr

from ..dec import InputError
from .variables import ORDER, mapped


def read_tiff(path: Path) -> dict[str, Any]:
    with _damage_refused(), tifffile.TiffFile(path) as file:
        (images, axes), imagej = _images(file, path), file.imagej_metadata or {}
        resolution = file.series[0].keyframe.resolution
    others = iter("tz")
    images.attrs[ORDER] = [
        {"X": "x", "Y": "y", "C": "channel"}.get(a) or next(others) for a in axes
    ]
    arrays = {"u": images}
    if interval := imagej.get("finterval"):
        arrays["dt"] = xr.Variable((), interval, {"units": imagej.get("tunit", "s")})
    if (unit := imagej.get("unit", "pixel").replace("\\u00B5", "u")) not in ("pixel", "pixels"):
        steps = {"dx": 1 / resolution[0], "dy": 1 / resolution[1], "dz": imagej.get("spacing", 1)}
        arrays |= {name: xr.Variable((), step, {"units": unit}) for name, step in steps.items()}
    return arrays


def _images(file: tifffile.TiffFile, path: Path) -> tuple[xr.Variable, str]:
    """The grey levels, and tifffile's letters for their axes. Uncompressed ones stay on disk."""
    first = file.series[0]
    alike = all(each.shape == first.shape for each in file.series)
    stacks, axes = file.series if alike else [first], first.axes
    if len(stacks) == 1 and first.dataoffset is not None and "S" not in axes:
        kind = first.dtype.newbyteorder(file.byteorder)
        return mapped(path, kind, first.dataoffset, first.shape), axes
    if len(stacks) > 1:
        values, axes = np.stack([each.asarray() for each in stacks]), f"T{axes}"
    else:
        values = first.asarray()
    if "S" in axes:
        colours = np.moveaxis(values, axes.index("S"), 0)[:3]
        if (colours != colours[0]).any():
            raise InputError("its images are in colour; save the measured values as grey levels")
        values, axes = colours[0], axes.replace("S", "")
    return xr.Variable([str(axis) for axis in range(values.ndim)], values), axes


@contextmanager
def _damage_refused() -> Iterator[None]:
    """tifffile logs that pages are damaged or cut off, and goes on without them."""

    def refuse(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            raise InputError("it is damaged or incomplete")
        return False

    tifffile.logger().addFilter(refuse)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(refuse)
