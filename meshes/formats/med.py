"""MED, the format of Salome and code_aster.

meshio rounds the times into the fields' names, and fails on a field that skips a kind of cell.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...dec import InputError
from .assembly import join, series
from .cells import spans
from .model import TAGS, Piece

_TYPES = {
    "vertex": "PO1",
    "line": "SE2 SE3 SE4",
    "triangle": "TR3 TR6 TR7",
    "quad": "QU4 QU8 QU9",
    "tetra": "TE4 T10",
    "pyramid": "PY5 P13",
    "wedge": "PE6 P15 P18",
    "hexahedron": "HE8 H20 H27",
}
_NEWEST = 6
_KINDS = {code: kind for kind, codes in _TYPES.items() for code in codes.split()}


def read_med(path: Path) -> Piece:
    with h5py.File(path) as opened:
        file: Any = opened
        if "ENS_MAA" not in file:
            raise InputError("it holds no MED mesh")
        about = file["INFOS_GENERALES"].attrs
        if about["MAJ"] > _NEWEST:
            raise InputError(
                f"it is MED {about['MAJ']}.{about['MIN']}, and versions up to {_NEWEST} are read"
            )
        return join([_mesh(file, name) for name in file["ENS_MAA"]])


def _table(dataset: Any, rows: int) -> np.ndarray:
    """An array holds one component after another, unless it says that they are interlaced."""
    layout = dataset.attrs.get("ILC", 1)
    if layout not in (0, 1):
        raise InputError(f"its arrays have the MED layout {layout}, which is not known")
    return dataset[()].reshape(rows, -1, order="F" if layout else "C")


def _mesh(file: Any, name: str) -> Piece:
    mesh = file["ENS_MAA"][name]
    if "NOE" not in mesh:
        if len(mesh) > 1:
            raise InputError("the mesh changes between steps; a series needs one fixed mesh")
        (mesh,) = mesh.values()
    coordinates = mesh["NOE/COO"]
    piece = Piece(_table(coordinates, coordinates.attrs["NBR"]).astype(float), [])
    groups, tags = dict(mesh.get("MAI", {})), [np.empty(0)]
    for code, group in groups.items():
        if code not in _KINDS:
            raise InputError(f"cells of MED type {code} are not supported")
        nodes = _table(group["NOD"], group["NOD"].attrs["NBR"]).astype(np.int64) - 1
        piece.cells.append((_KINDS[code], nodes))
        tags.append(group["FAM"][()] if "FAM" in group else np.zeros(len(nodes)))
    families = np.concatenate(tags)
    piece.cell_fields[TAGS] = np.where(families, families, np.nan)[None]
    for family in (mesh.get("FAS/ELEME") or file.get(f"FAS/{name}/ELEME", {})).values():
        rows = family["GRO/NOM"][()] if "GRO" in family else ()
        labels = [row.tobytes().strip(b"\0 ").decode(errors="replace") for row in rows]
        if labels:
            piece.tag_names[int(family.attrs["NUM"])] = ", ".join(labels)
    places = {"NOE": np.arange(len(piece.points))}
    places |= {code: rows for code, (_, _, rows) in zip(groups, spans(piece.cells), strict=True)}
    frames = [
        _step(file, piece, places, label, step)
        for label, steps in file.get("CHA", {}).items()
        if len(file["ENS_MAA"]) == 1 or steps.attrs["MAI"].decode().strip() == name
        for step in steps.values()
    ]
    if not any(frame.times.any() for frame in frames):
        frames = [replace(frame, times=np.empty(0)) for frame in frames]
    return series([piece, *frames])


def _step(file: Any, mesh: Piece, places: dict[str, np.ndarray], name: str, step: Any) -> Piece:
    frame = Piece(mesh.points, mesh.cells, np.array([step.attrs.get("PDT", 0)], float))
    for support, profiles in step.items():
        rows = places[support.rpartition(".")[2]]
        on_points = support == "NOE"
        fields = frame.point_fields if on_points else frame.cell_fields
        for profile, data in profiles.items():
            chosen = rows
            if profile != "MED_NO_PROFILE_INTERNAL":
                chosen = rows[file["PROFILS"][profile]["PFL"][()] - 1]
            samples = data.attrs.get("NGA", 1)
            values = _table(data["CO"], len(chosen) * samples).reshape(len(chosen), samples, -1)
            if samples > 1:
                frame.notes.append(f"averaged the values of {name!r} within each cell")
            shape = (1, len(mesh.points) if on_points else mesh.cell_count, values.shape[2])
            fields.setdefault(name, np.full(shape, np.nan))[0, chosen] = values.mean(axis=1)
    return frame
