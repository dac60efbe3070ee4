"""The result folder. Files appear whole or not at all, and replace only tonti's own."""

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

import xarray as xr

from ..dec import InputError
from ..dec.sites import Sites
from ..meshes.formats import write_mesh
from ..view.picture import NoOpenGL, save_mesh_picture, save_picture
from .maps import mesh_with

FORMAT = {"format": "tonti-result", "format_version": 1}
_FILES = _RESULT, _MAPS, _MESH_MAPS, _PICTURE = "result.json", "maps.nc", "maps.vtu", "residual.png"


def check_folder(folder: Path) -> None:
    """Refuse a folder in which writing would destroy something that tonti did not write."""
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise InputError(f"{folder} cannot be a folder: a file is in the way")
    present = [name for name in _FILES if (folder / name).exists()]
    try:
        ours = (
            not present or json.loads((folder / _RESULT).read_bytes())["format"] == FORMAT["format"]
        )
    except (OSError, ValueError, LookupError, TypeError):
        ours = False
    if not ours:
        raise InputError(f"{folder / present[0]} was not written by tonti; choose another folder")


def write_folder(
    folder: Path, result: dict[str, Any], residual: xr.DataArray, sites: Sites | None, title: str
) -> list[Path]:
    """Write the result, its map and, given a title, its picture."""
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".tonti-") as name:
        staging = Path(name)
        (staging / _RESULT).write_text(
            json.dumps(result, indent=2, allow_nan=False) + "\n", "utf-8"
        )
        if sites:
            write_mesh(staging / _MESH_MAPS, mesh_with(sites, residual))
        else:
            residual.to_netcdf(staging / _MAPS, engine="h5netcdf")
        try:
            if title and sites:
                save_mesh_picture(staging / _MESH_MAPS, title, staging / _PICTURE)
            elif title:
                save_picture(residual, title, staging / _PICTURE)
        except NoOpenGL as error:
            warnings.warn(str(error), stacklevel=3)
        written = [name for name in _FILES if (staging / name).exists()]
        for outdated in set(_FILES) - set(written):
            (folder / outdated).unlink(missing_ok=True)
        return [(staging / name).replace(folder / name) for name in written]
