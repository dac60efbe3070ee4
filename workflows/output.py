"""The result folder. Files appear whole or not at all, and replace only tonti's own."""

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

import xarray as xr

from ..dec import InputError
from ..view.picture import NoOpenGL, save_picture

FORMAT = {"format": "tonti-result", "format_version": 1}
_RESULT, _MAPS, _PICTURE = "result.json", "maps.nc", "residual.png"


def check_folder(folder: Path) -> None:
    """Refuse a folder in which writing would destroy something that tonti did not write."""
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise InputError(f"{folder} cannot be a folder: a file is in the way")
    present = [name for name in (_RESULT, _MAPS, _PICTURE) if (folder / name).exists()]
    try:
        ours = (
            not present or json.loads((folder / _RESULT).read_bytes())["format"] == FORMAT["format"]
        )
    except (OSError, ValueError, LookupError, TypeError):
        ours = False
    if not ours:
        raise InputError(f"{folder / present[0]} was not written by tonti; choose another folder")


def write_folder(
    folder: Path, result: dict[str, Any], residual: xr.DataArray, title: str | None
) -> list[Path]:
    """Write the result, its map and, given a title, its picture."""
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".tonti-") as name:
        staging = Path(name)
        (staging / _RESULT).write_text(
            json.dumps(result, indent=2, allow_nan=False) + "\n", "utf-8"
        )
        residual.to_netcdf(staging / _MAPS, engine="h5netcdf")
        try:
            if title is not None:
                save_picture(residual, title, staging / _PICTURE)
        except NoOpenGL as error:
            warnings.warn(str(error), stacklevel=3)
        (folder / _PICTURE).unlink(missing_ok=True)
        staged = [staging / name for name in (_RESULT, _MAPS, _PICTURE)]
        return [path.replace(folder / path.name) for path in staged if path.exists()]
