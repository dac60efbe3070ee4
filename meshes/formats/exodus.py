"""Exodus II in classic NetCDF or NetCDF-4, with every step, block and variable."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import netcdf_file

from ...dec import InputError
from .failures import truncated
from .model import POINT_IDS, TAGS, Fields, Piece

_KINDS = {
    "vertex": "SPHERE|CIRCLE|POINT",
    "line": "BAR|BEAM|TRUSS|EDGE|LINE|ROD",
    "triangle": "TRI",
    "quad": "QUAD|SHELL",
    "tetra": "TET",
    "pyramid": "PYR",
    "wedge": "WEDGE",
    "hexahedron": "HEX",
}


def read_exodus(path: Path) -> Piece:
    with _variables(path) as variables:
        axes = [variables[f"coord{axis}"][:] for axis in "xyz" if f"coord{axis}" in variables]
        if not axes and "coord" not in variables:
            raise InputError("it has no coordinates, so it is not an Exodus mesh")
        piece = Piece(np.column_stack(axes or list(variables["coord"][:])).astype(float), [])
        if "time_whole" in variables:
            piece.times = np.array(variables["time_whole"][:], float)
        blocks = sorted(int(name[7:]) for name in variables if re.fullmatch(r"connect\d+", name))
        piece.cells = [_block(variables[f"connect{block}"]) for block in blocks]
        if blocks:
            _add_tags(piece, variables, blocks)
        if len(piece.times):
            _add_fields(piece, variables, blocks)
        if "node_num_map" in variables:
            piece.point_fields[POINT_IDS] = np.array(variables["node_num_map"][:], float)[None]
        for code, what in (("glo", "global"), ("nset", "node set"), ("sset", "side set")):
            if names := _names(variables, f"name_{code}_var"):
                piece.notes.append(f"left out the {what} variables {', '.join(map(repr, names))}")
        if any(name.startswith(("node_ns", "elem_ss")) for name in variables):
            piece.notes.append("left out the node sets and side sets")
    return piece


@contextmanager
def _variables(path: Path) -> Iterator[Mapping[str, Any]]:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            yield dict(file)
        return
    with path.open("rb") as stream:
        magic = stream.read(4)
        if magic == b"CDF\x05":
            raise InputError("CDF-5 is not supported; convert it with `nccopy -k nc4`")
        if not magic.startswith(b"CDF"):
            raise InputError("it is not a NetCDF file, so it is not Exodus")
        stream.seek(0)
        try:
            file = netcdf_file(stream, mmap=True)
        except (ValueError, IndexError) as error:
            raise truncated("it holds less than its header declares") from error
        with file:
            yield file.variables


def _names(variables: Mapping[str, Any], key: str) -> list[str]:
    rows = variables[key][:] if key in variables else ()
    return [row.tobytes().split(b"\0")[0].decode(errors="replace").strip() for row in rows]


def _block(variable: Any) -> tuple[str, np.ndarray]:
    stated = variable.attrs["elem_type"] if hasattr(variable, "attrs") else variable.elem_type
    name = np.asarray(stated, "S").tobytes().decode().strip("\0 ").upper()
    kind = next((kind for kind, start in _KINDS.items() if re.match(start, name)), None)
    if kind is None:
        raise InputError(f"cells of type {name} are not supported")
    nodes = np.array(variable[:], np.int64) - 1
    # A shell is whatever its node count makes it.
    if kind == "quad":
        kind = {2: "line", 3: "triangle", 6: "triangle"}.get(nodes.shape[1], kind)
    return kind, nodes


def _add_tags(piece: Piece, variables: Mapping[str, Any], blocks: list[int]) -> None:
    ids = variables["eb_prop1"][:] if "eb_prop1" in variables else np.zeros(max(blocks))
    # Some writers leave all the block numbers at zero.
    ids = ids if len(set(ids)) == len(ids) else np.arange(1, len(ids) + 1)
    sizes = [len(nodes) for _, nodes in piece.cells]
    piece.cell_fields[TAGS] = np.repeat([float(ids[block - 1]) for block in blocks], sizes)[None]
    names = zip(ids, _names(variables, "eb_names"), strict=False)
    piece.tag_names = {int(tag): name for tag, name in names if name}


def _add_fields(piece: Piece, variables: Mapping[str, Any], blocks: list[int]) -> None:
    on_points, on_cells = {}, {}
    for number, name in enumerate(_names(variables, "name_nod_var"), 1):
        own = variables.get(f"vals_nod_var{number}")
        stored = variables["vals_nod_var"][:, number - 1] if own is None else own[:]
        on_points[name or f"u{number}"] = _written(stored)
    for number, name in enumerate(_names(variables, "name_elem_var"), 1):
        keys = [f"vals_elem_var{number}eb{block}" for block in blocks]
        on_cells[name or f"c{number}"] = np.hstack(
            [
                _written(variables[key][:])
                if key in variables
                else np.full((len(piece.times), len(nodes)), np.nan)
                for key, (_, nodes) in zip(keys, piece.cells, strict=True)
            ]
        )
    piece.point_fields |= _with_vectors(on_points, piece)
    piece.cell_fields |= _with_vectors(on_cells, piece)


def _written(stored: np.ndarray) -> np.ndarray:
    """A copy in which NetCDF's fill value, left where a solver stopped writing, is NaN."""
    values = np.array(stored, float)
    values[values == 9.969209968386869e36] = np.nan
    return values


def _with_vectors(fields: Fields, piece: Piece) -> Fields:
    """Exodus stores a vector as scalars whose names end in the axes: disp_x, disp_y."""
    joined = dict(fields)
    for name in fields:
        match = re.fullmatch(r"(.*[^_xXyYzZ])(_?)([xX])", name)
        if not match or match[1] in joined:
            continue
        parts = [match[1] + match[2] + axis for axis in ("xyz" if match[3] == "x" else "XYZ")]
        parts = parts if parts[2] in fields else parts[:2]
        if parts[1] in fields:
            joined[match[1]] = np.stack([joined.pop(part) for part in parts], axis=-1)
            piece.notes.append(f"joined {', '.join(map(repr, parts))} as the vector {match[1]!r}")
    return joined
