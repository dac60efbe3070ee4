"""Saving a residual map's figure."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from .figures import figure, png
from .subjects import Cells, Subject, of_map, on_cells, shaded


class NoOpenGL(RuntimeError):
    """The picture could not be drawn."""


def save_picture(residual: xr.DataArray, title: str, path: Path) -> None:
    _save(of_map(residual), title, path)


def save_mesh_picture(maps: Path, title: str, path: Path) -> None:
    import meshio

    mesh = meshio.read(maps)
    values, cells = np.ravel(mesh.point_data["residual"]), Cells(mesh.points, mesh.cells_dict)
    _save(shaded(on_cells("", values, cells), "residual"), title, path)


def _save(subject: Subject, title: str, path: Path) -> None:
    path.write_bytes(png(figure(replace(subject, title=tuple(title.splitlines())))))
