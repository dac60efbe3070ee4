"""STL, OBJ, OFF and PLY. meshio refuses or misreads valid files of each, and hangs on cut ones."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ...dec import InputError
from .assembly import tag_by_sets
from .cells import ragged_blocks
from .failures import truncated
from .model import Cells, Piece
from .streams import Numbers

_PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4"}
_PLY_TYPES |= {"uint": "u4", "float": "f4", "double": "f8"}
_PLY_ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}


def _polygons(faces: Any) -> tuple[Cells, np.ndarray]:
    """A table or a list of faces, grouped by size, and the number in the file of each."""
    if isinstance(faces, np.ndarray):
        sizes, flat = np.full(len(faces), faces.shape[1]), faces.ravel().astype(np.int64)
    else:
        sizes = np.fromiter(map(len, faces), int)
        flat = np.fromiter(chain.from_iterable(faces), np.int64)
    blocks, order = ragged_blocks(np.minimum(sizes, 3), np.cumsum(sizes) - sizes, sizes, flat)
    return [("line" if code == 2 else "polygon", nodes) for code, nodes in blocks], order


def read_stl(path: Path) -> Piece:
    data, solids = path.read_bytes(), {}
    count = int.from_bytes(data[80:84], "little")
    # Binary files may begin with "solid" too, but only they hold zero bytes.
    if b"\0" in data[:134]:
        if len(data) >= 84 + 50 * (count + 1):
            raise InputError(f"it is damaged: it holds more than the {count} facets it declares")
        facets = Numbers(data[84:], "<", "the facets").table(count, (3, "f4"), (9, "f4"), (1, "u2"))
        points = facets[1].reshape(-1, 3)
    else:
        if not data.lstrip().lower().startswith(b"solid"):
            raise InputError("it is incomplete or not an STL file")
        if not re.search(rb"(?i)end ?solid[^\n]*\s*\Z", data[-1000:]):
            raise truncated("it ends before 'endsolid'")
        corners = []
        _, *parts = re.split(rb"(?im)^\s*solid\b(.*)", data)
        for name, body in zip(parts[::2], parts[1::2], strict=True):
            start = len(corners) // 3
            corners += re.findall(rb"(?i)\svertex\s+(\S+)\s+(\S+)\s+(\S+)", body)
            label = name.decode(errors="replace").strip()
            solids.setdefault(label, []).extend(range(start, len(corners) // 3))
        points = np.array(corners, float).reshape(-1, 3)
    piece = Piece(points, [("triangle", np.arange(len(points)).reshape(-1, 3))])
    if len(solids) > 1:
        tag_by_sets(piece, {name: np.array(rows, int) for name, rows in solids.items()})
    return piece


def _rows(path: Path) -> Iterator[tuple[str, ...]]:
    text = path.read_text("utf-8-sig", "replace").replace("\\\n", " ")
    # Tuples of text cost the garbage collector nothing; lists would take half of the time.
    return filter(None, (tuple(line.partition("#")[0].split()) for line in text.splitlines()))


def read_obj(path: Path) -> Piece:
    points, faces, labels, groups = [], [], [], {}
    current = dict.fromkeys(("usemtl", "g", "o"), "")
    for keyword, *words in _rows(path):
        if keyword == "v":
            points.append(tuple(words[:3]))
        elif keyword in current:
            current[keyword] = " ".join(words)
        elif keyword in ("f", "l"):
            numbers = [int(word.partition("/")[0]) for word in words]
            nodes = [n - 1 if n >= 0 else len(points) + n for n in numbers]
            if keyword == "f" and len(nodes) < 3:
                raise InputError("a face is incomplete: it has fewer than three corners")
            cells = [tuple(nodes)] if keyword == "f" else list(pairwise(nodes))
            faces += cells
            labels += [groups.setdefault(tuple(current.values()), len(groups)) for _ in cells]
    blocks, order = _polygons(faces)
    piece = Piece(np.array(points, float), blocks)
    for column in zip(*groups, strict=True):
        if len(set(column)) > 1:
            sets: dict[str, list[int]] = {}
            for row, face in enumerate(order.tolist()):
                sets.setdefault(column[labels[face]], []).append(row)
            tag_by_sets(piece, {name: np.array(rows) for name, rows in sets.items() if name})
            break
    return piece


def read_off(path: Path) -> Piece:
    first, *rows = _rows(path)
    header = re.fullmatch(r"(?:ST)?C?N?OFF(.*)", " ".join(first))
    if not header:
        raise InputError("it does not begin with OFF")
    points, faces = map(int, (header[1].split() or rows.pop(0))[:2])
    listed = rows[points : points + faces]
    if len(rows) < points + faces or any(len(row) <= int(row[0]) for row in listed):
        raise truncated("it ends before its last face")
    cells, _ = _polygons([tuple(map(int, row[1 : 1 + int(row[0])])) for row in listed])
    piece = Piece(np.array([row[:3] for row in rows[:points]], float), cells)
    if len(rows[0]) > 3 or any(len(row) > 1 + int(row[0]) for row in listed):
        piece.notes.append("left out colours and normals")
    return piece


def read_ply(path: Path) -> Piece:
    data = path.read_bytes()
    if not data.startswith(b"ply"):
        raise InputError("it does not begin with 'ply'")
    end = re.search(rb"^end_header[ \r]*\n", data, re.MULTILINE)
    if not end:
        raise truncated("it ends inside its header")
    order, declared = None, []
    for line in data[: end.start()].decode(errors="replace").splitlines():
        keyword, *words = line.split() or [""]
        if keyword == "format":
            order = _PLY_ORDERS[words[0]]
        elif keyword == "element":
            declared.append((words[0], int(words[1]), {}))
        elif keyword == "property":
            types = [_PLY_TYPES.get(word, word) for word in words[:-1] if word != "list"]
            declared[-1][2][words[-1]] = types
    numbers = Numbers(data[end.end() :], order, "its data")
    elements = {name: _ply_element(numbers, count, types) for name, count, types in declared}
    vertices, faces = elements.pop("vertex"), elements.pop("face", {})
    piece = Piece(np.column_stack([vertices.pop(axis) for axis in "xyz" if axis in vertices]), [])
    corners = faces.pop("vertex_indices", faces.pop("vertex_index", []))
    piece.cells, rows = _polygons(corners)
    for source, fields, chosen in (
        (vertices, piece.point_fields, slice(None)),
        (faces, piece.cell_fields, rows),
    ):
        for name, values in source.items():
            if isinstance(values, list):
                piece.notes.append(f"left out {name!r}, whose length varies")
            elif len(values):
                fields[name] = values[None, chosen].astype(float)
    piece.notes += [f"left out the element {name!r}" for name in elements]
    return piece


def _ply_element(
    numbers: Numbers, count: int, properties: dict[str, list[str]]
) -> dict[str, np.ndarray | list[np.ndarray]]:
    """A property has one type, or as a list the types of its length and its entries."""

    def record() -> list[np.ndarray]:
        return [
            numbers.take(numbers.one(types[0]) if len(types) > 1 else 1, types[-1])
            for types in properties.values()
        ]

    if not count or not properties:
        return {name: np.empty((0, 1)) for name in properties}
    # Most files repeat the list lengths of their first record, and can be read as one table.
    start, first = numbers.position, record()
    fits = start + count * (numbers.position - start) <= len(numbers.data)
    numbers.position = start
    if fits:
        columns = [
            column
            for types, values in zip(properties.values(), first, strict=True)
            for column in ((len(types) - 1, types[0]), (len(values), types[-1]))
        ]
        table = numbers.table(count, *columns)
        if all((lengths == lengths[0]).all() for lengths in table[::2]):
            return dict(zip(properties, table[1::2], strict=True))
        numbers.position = start
    runs = zip(*(record() for _ in range(count)), strict=True)
    return {
        name: np.array(run) if len(set(map(len, run))) == 1 else list(run)
        for name, run in zip(properties, runs, strict=True)
    }
