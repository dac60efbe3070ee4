"""From a path, several paths or an object to a clean mesh."""

import glob
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import parse

import numpy as np

from ...dec import InputError
from .abaqus import read_abaqus
from .assembly import at_time, combine, join, numbered_if_untimed, series, sharing_mesh
from .cleaning import clean
from .exodus import read_exodus
from .failures import companion, ends_in_mid_line, reported
from .gmsh import gmsh_parts, read_gmsh
from .indexes import entries, unread
from .isolation import isolated
from .med import read_med
from .model import MeshFile, Piece, counted
from .objects import from_meshio, from_pyvista
from .sequences import Source, files_of, numbered
from .surfaces import read_obj, read_off, read_ply, read_stl
from .vtk import read_vtk_hdf, read_vtk_legacy, read_vtk_xml
from .vtk_plain import meshes_remembered, read_plain_xml
from .xdmf import read_xdmf

# Parallel Exodus output is name.e.4.0 to name.e.4.3, and a restart adds name.e-s002.
_EXODUS_PART = re.compile(r"(.*)\.([1-9]\d{0,4})\.(\d+)")
_EXODUS_TAIL = re.compile(r"(-s\d+)?(\.\d+\.\d+)?$")
# Text formats with no closing mark, where a cut may leave a file that still parses.
_OPEN_ENDED = (".obj", ".off", ".ply", ".inp", ".vtk")


def read_mesh(path: Source | Sequence[Source]) -> MeshFile:
    """Read a mesh with all its pieces, steps and fields, and clean it.

    `path` is one file, or the steps of a series as a list of files, a pattern or a folder.
    """
    files = files_of(path, SUFFIXES)
    action = f"read {files[0].name}{' and the files after it' if files[1:] else ''}"
    with reported(action), meshes_remembered():
        wholes = _wholes(files)
        if len(wholes) == 1:
            piece = _alone(*wholes)
        else:
            numbers, ordered = zip(*numbered(list(wholes)), strict=True)
            piece = series(numbered_if_untimed(sharing_mesh(map(_read, ordered)), numbers))
        folder = Path(path) if isinstance(path, str | os.PathLike) and os.path.isdir(path) else None
        piece.notes += unread(
            [part for whole in wholes.values() for part in whole], folder, SUFFIXES
        )
        return clean(piece)


def _wholes(files: list[Path]) -> dict[Path, list[Path]]:
    """Every part of a parallel Exodus or a split Gmsh file stands for all; the first names them."""
    wholes, seen = {}, set()
    for file in files:
        if file not in seen:
            with reported(f"read {file.name}"):
                parts = gmsh_parts(file) if file.suffix.lower() == ".msh" else _parts(file)
            wholes[parts[0] if parts[0].is_file() else file] = parts
            seen.update(parts)
    return wholes


def from_object(obj: Any) -> MeshFile:
    """Clean a `meshio.Mesh` or a PyVista dataset, which is left as it is."""
    with reported(f"read the {type(obj).__name__}"):
        if hasattr(obj, "cell_sets"):
            return clean(from_meshio(obj))
        if hasattr(obj, "GetDataObjectType"):
            return clean(from_pyvista(obj))
        raise InputError("it is neither a meshio.Mesh nor a PyVista dataset")


def _reader_of(path: Path) -> Callable[[Path], Piece]:
    suffix = Path(_EXODUS_TAIL.sub("", path.name, count=1)).suffix.lower()
    if suffix not in _READERS:
        raise InputError(
            f"{suffix or 'its name'} is not a known mesh format; use XDMF, VTK, Exodus, Gmsh, "
            "Abaqus, MED, STL, PLY, OBJ or OFF"
        )
    return _READERS[suffix]


def _read(path: Path) -> Piece:
    with reported(f"read {path.name}"):
        reader = _reader_of(path)
        if len(parts := _parts(path)) > 1:
            return join([reader(companion(path, part.name)) for part in parts])
        if not path.stat().st_size:
            raise InputError("the file is empty")
        if path.suffix.lower() not in _OPEN_ENDED or not ends_in_mid_line(path):
            return reader(path)
        try:
            piece = reader(path)
        except (ValueError, LookupError) as error:
            cause = str(error).removeprefix(f"cannot read {path.name}: ")
            raise InputError(f"{cause}; it ends in mid-line, so it may be truncated") from error
        piece.notes.append("found no line break at the end, so the file may be cut short")
        return piece


def _alone(path: Path) -> Piece:
    piece = _read(path)
    if later := list(path.parent.glob(f"{glob.escape(path.name)}-s[0-9]*")):
        piece.notes.append(f"left out the steps in {counted(len(later), 'continuation file')}")
    return piece


def _parts(path: Path) -> list[Path]:
    """All the parts of a parallel Exodus file, given one."""
    match = _EXODUS_PART.fullmatch(path.name)
    if not match:
        return [path]
    stem, count, rank = match.groups()
    return [path.with_name(f"{stem}.{count}.{n:0{len(rank)}}") for n in range(int(count))]


def _read_xml(path: Path) -> Piece:
    return read_plain_xml(path) or isolated(read_vtk_xml)(path)


def _read_pieces(path: Path) -> Piece:
    """The files that a parallel or multi-block file lists."""
    root = parse(path).getroot()
    piece = combine([_read(file) for _, file in entries(path)])
    for array in root.iterfind("*/FieldData/DataArray[@Name='TimeValue'][@format='ascii']"):
        piece = at_time(piece, float(array.text or ""))
    return piece


def _read_steps(index: Path) -> Piece:
    """Files listed with their times. Those that share a time are the pieces of one step."""
    steps: dict[float | None, list[Path]] = {}
    for time, file in entries(index):
        steps.setdefault(float(time) if time not in (None, "") else None, []).append(file)

    def step(time: float | None, files: list[Path]) -> Piece:
        times = np.array([] if time is None else [time], float)
        pieces = [_read(file) for file in dict.fromkeys(files)]
        return combine([p if len(p.times) > 1 else replace(p, times=times) for p in pieces])

    return series(step(*entry) for entry in steps.items())


_READERS: dict[str, Callable[[Path], Piece]] = {
    **dict.fromkeys((".xdmf", ".xmf"), read_xdmf),
    **dict.fromkeys((".e", ".exo", ".ex2", ".exii", ".g", ".gen"), read_exodus),
    **dict.fromkeys((".vts", ".vtr", ".vti"), isolated(read_vtk_xml)),
    **dict.fromkeys((".pvtu", ".pvtp", ".vtm"), _read_pieces),
    **dict.fromkeys((".med", ".rmed"), read_med),
    **dict.fromkeys((".vtu", ".vtp"), _read_xml),
    ".vtkhdf": isolated(read_vtk_hdf),
    ".vtk": isolated(read_vtk_legacy),
    **dict.fromkeys((".pvd", ".series"), _read_steps),
    ".msh": read_gmsh,
    ".inp": read_abaqus,
    ".stl": read_stl,
    ".ply": read_ply,
    ".obj": read_obj,
    ".off": read_off,
}
SUFFIXES = tuple(_READERS)
