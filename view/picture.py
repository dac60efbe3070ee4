"""Saving a map's picture. VTK kills its process where OpenGL is missing, so it gets its own."""

import ctypes
import io
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

_SECONDS = 120


class NoOpenGL(RuntimeError):
    """The picture could not be drawn."""


def save_picture(residual: xr.DataArray, title: str, path: Path) -> None:
    """Draw a residual map off screen, as a PNG."""
    residual = residual.sortby(list(residual.dims))
    axes, labels = {}, []
    for index, dim in enumerate(residual.dims):
        points, unit = residual[dim].to_numpy(), residual[dim].attrs.get("units")
        if points.dtype.kind in "mM":
            points, unit = (points - points[0]) / np.timedelta64(1, "s"), "s"
        axes[f"axis{index}"] = points.astype(float)
        labels.append(f"{dim} ({unit})" if unit else str(dim))
    spatial = residual.attrs.get("over") == "space"
    _draw(path, values=residual.to_numpy(), labels=labels, title=title, spatial=spatial, **axes)


def save_mesh_picture(maps: Path, title: str, path: Path) -> None:
    """Draw the residual in a .vtu file."""
    _draw(path, mesh=str(maps), labels=[], title=title)


def _draw(path: Path, **contents: Any) -> None:
    message = io.BytesIO()
    np.savez(message, **contents)
    if platform.libc_ver()[0] == "glibc":
        # glibc keeps the fit's freed arrays, which would add to the renderer's 400 MB.
        ctypes.CDLL(None).malloc_trim(0)
    command = [sys.executable, "-P", "-m", f"{__package__}.scenes", str(path)]
    try:
        subprocess.run(
            command, input=message.getvalue(), capture_output=True, check=True, timeout=_SECONDS
        )
    except subprocess.SubprocessError as error:
        raise NoOpenGL(
            "the picture could not be drawn; it needs OpenGL (on Debian or Ubuntu: "
            "apt install libegl1 libgl1-mesa-dri)"
        ) from error
