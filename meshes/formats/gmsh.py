"""Gmsh's formats 2 and 4, as text or binary, with physical groups and every step of a view.

meshio fails when only some entities have a group, and keeps only a view's last step.
"""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...dec import InputError
from .assembly import series
from .cells import dimension_of
from .failures import companion, truncated
from .model import TAGS, Piece, unused_name
from .streams import Labels, Numbers

# Node counts by element type. Every order lists its corners first.
_NODE_COUNTS = {
    "vertex": {15: 1},
    "line": {1: 2, 8: 3, 26: 4, 27: 5, 28: 6},
    "triangle": {2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 24: 15, 25: 21},
    "quad": {3: 4, 10: 9, 16: 8, 36: 16, 37: 25, 38: 36, 39: 12, 40: 16, 41: 20},
    "tetra": {4: 4, 11: 10, 29: 20, 30: 35, 31: 56, 32: 22, 33: 28, 137: 16},
    "hexahedron": {5: 8, 12: 27, 17: 20, 92: 64, 93: 125, 94: 216, 99: 32},
    "wedge": {6: 6, 13: 18, 18: 15, 90: 40, 91: 75, 111: 24},
    "pyramid": {7: 5, 14: 14, 19: 13, 118: 30, 119: 55, 125: 21},
}
_TYPES = {code: (kind, n) for kind, counts in _NODE_COUNTS.items() for code, n in counts.items()}
_PART = re.compile(r"(.*)_([1-9]\d*)(\.msh)", re.IGNORECASE)


def read_gmsh(path: Path) -> Piece:
    first, *others = (companion(path, part.name) for part in gmsh_parts(path))
    reader = _parsed(first.read_bytes())
    for part in others:
        _parsed(part.read_bytes(), reader)
    if others:
        reader.notes.append(f"joined the {1 + len(others)} files of the mesh's partitions")
    return reader.piece()


def gmsh_parts(path: Path) -> list[Path]:
    """All the files a_1.msh, a_2.msh of a mesh saved with one for each partition, given one."""
    match = _PART.fullmatch(path.name)
    if not match or not _is_partitioned(data := path.read_bytes()):
        return [path]
    (stem, number, suffix), reader = match.groups(), _parsed(data)
    held, count = reader.held, reader.partition_count
    if reader.old and len(held) == 1:  # this format does not state the count
        names = (other.name for other in path.parent.glob(f"{glob.escape(stem)}_*{suffix}"))
        count = max(int(m[2]) for m in map(_PART.fullmatch, names) if m and m[1] == stem)
    # With its ghost cells a part may touch every partition; Gmsh then leaves this script too.
    split = len(held) < count or path.with_name(f"{stem}{suffix}.geo").is_file()
    if int(number) not in held or not count or not split:
        return [path]
    return [path.with_name(f"{stem}_{n + 1}{suffix}") for n in range(count)]


def _is_partitioned(data: bytes) -> bool:
    """In format 2 the third number of the elements counts their tags, and partitions need four."""
    if not re.match(rb"\s*\$MeshFormat\s+2", data):
        return b"$PartitionedEntities" in data
    start = re.search(rb"\$Elements\s+\d+\r?\n(?:\s*\d+ +\d+ +(\d+)|(?s:.{8}(.{4})))", data)
    return bool(start) and (int(start[1]) if start[1] else max(start[2])) >= 4


def _parsed(data: bytes, reader: "_Reader | None" = None) -> "_Reader":
    if data[:16].split()[:1] == [b"$NOD"]:
        raise _unknown_version("1")
    sections = list(_sections(data))
    formats = [body for name, body in sections if name == "MeshFormat"]
    if not formats:
        raise InputError("it has no $MeshFormat section, so it is not a Gmsh mesh")
    reader = reader or _Reader(formats[0])
    for name, body in sections:
        reader.read(name, body)
    return reader


def _unknown_version(version: str) -> InputError:
    return InputError(f"it has Gmsh's format {version}; save it as 2.2, 4.1 or 4.2")


def _sections(data: bytes) -> Iterator[tuple[str, bytes]]:
    opening, position = re.compile(rb"^\$(\w*)[ \t\r]*\n?", re.MULTILINE), 0
    while match := opening.search(data, position):
        closing = b"$End" + match[1]
        end = data.find(closing, match.end())
        if end < 0:
            raise truncated(f"it ends inside ${match[1].decode()}")
        yield match[1].decode(), data[match.end() : end]
        position = end + len(closing)


def _element_type(code: int) -> tuple[str, int]:
    if code not in _TYPES:
        raise InputError(f"cells of Gmsh type {code} are not supported")
    return _TYPES[code]


class _Reader:
    def __init__(self, header: bytes) -> None:
        line, _, probe = header.partition(b"\n")
        version, binary, size = line.decode().split()
        if float(version) not in (2, 2.1, 2.2, 4, 4.1, 4.2):
            raise _unknown_version(version)
        self.old, self.interim = float(version) < 3, float(version) == 4
        self.latest = float(version) == 4.2
        self.order = ("<" if probe.startswith(b"\1") else ">") if binary == "1" else None
        self.size = f"u{size}"
        self.nodes: list[tuple[np.ndarray, np.ndarray]] = []
        # Kind, rows of an element's number and its nodes, and physical tags.
        self.blocks: list[tuple[str, np.ndarray, np.ndarray]] = []
        self.groups: dict[tuple[int, int], np.ndarray] = {}
        self.names: dict[tuple[int, int], str] = {}
        self.partitions: dict[tuple[int, int], list[int]] = {}
        # The partitions that the cells of the file belong to, and how many the mesh has.
        self.held: set[int] = set()
        self.partition_count = 0
        self.views: list[tuple[str, bytes]] = []
        self.notes: list[str] = []

    def read(self, name: str, body: bytes) -> None:
        if name == "PhysicalNames":
            entries = re.findall(r'(\d)\s+(-?\d+)\s+"(.*)"', body.decode(errors="replace"))
            self.names |= {(int(dimension), int(tag)): text for dimension, tag, text in entries}
        elif name in ("NodeData", "ElementData", "ElementNodeData"):
            self.views.append((name, body))
        elif name in ("Nodes", "Elements") and self.old:
            count, _, body = body.partition(b"\n")
            read = self._old_nodes if name == "Nodes" else self._old_elements
            read(Numbers(body, self.order, f"${name}"), int(count))
        elif name in ("Nodes", "Elements"):
            numbers = Numbers(body, self.order, f"${name}")
            for _ in range(numbers.take(2 if self.interim else 4, self.size)[0]):
                (self._node_block if name == "Nodes" else self._element_block)(numbers)
        elif name in ("Entities", "PartitionedEntities"):
            self._entities(Numbers(body, self.order, f"${name}"), name != "Entities")
        elif name == "Polytopes":
            raise InputError("Gmsh's polygons and polyhedra are not supported")
        elif name == "Periodic" and body.strip(b"\0\r\n 0"):
            self.notes.append("left periodic boundaries unjoined")

    def _entities(self, numbers: Numbers, partitioned: bool) -> None:
        def listed() -> np.ndarray:
            return numbers.take(numbers.one(self.size), "i4")

        if partitioned:
            self.partition_count, ghosts = numbers.take(2, self.size).tolist()
            numbers.take(2 * ghosts, "i4")
        for dimension, count in enumerate(numbers.take(4, self.size)):
            for _ in range(count):
                tag = numbers.one("i4")
                if partitioned:
                    numbers.take(2, "i4")
                    self.partitions[dimension, tag] = listed().tolist()
                numbers.take(6 if dimension or self.interim else 3, "f8")
                self.groups[dimension, tag] = np.abs(listed())
                if dimension:
                    listed()
                if dimension and self.latest:  # the dimension and tag of each embedded entity
                    numbers.take(2 * numbers.one(self.size), "i4")

    def _block_header(self, numbers: Numbers) -> tuple[int, int, int, int]:
        """An entity's dimension and tag, a code for its rows, and their count."""
        first, second, code = numbers.take(3, "i4").tolist()
        dimension, entity = (second, first) if self.interim else (first, second)
        return dimension, entity, code, numbers.one(self.size)

    def _node_block(self, numbers: Numbers) -> None:
        dimension, _, parametric, count = self._block_header(numbers)
        position = 3 + parametric * dimension, "f8"
        if self.interim:
            labels, coordinates = numbers.table(count, (1, "i4"), position)
        else:
            labels, (coordinates,) = numbers.take(count, self.size), numbers.table(count, position)
        self.nodes.append((labels.ravel(), coordinates[:, :3]))

    def _element_block(self, numbers: Numbers) -> None:
        dimension, entity, code, count = self._block_header(numbers)
        kind, size = _element_type(code)
        (rows,) = numbers.table(count, (1 + size, "i4" if self.interim else self.size))
        if len(owners := self.partitions.get((dimension, entity), [])) == 1:
            self.held.update(owners)
        groups = self.groups.get((dimension, entity), np.empty(0))
        # An entity in several groups is listed once for each, as in the older format.
        for group in groups if len(groups) else [0]:
            self.blocks.append((kind, rows, np.full(len(rows), group)))

    def _old_nodes(self, numbers: Numbers, count: int) -> None:
        labels, coordinates = numbers.table(count, (1, "i4"), (3, "f8"))
        self.nodes.append((labels[:, 0], coordinates))

    def _old_elements(self, numbers: Numbers, count: int) -> None:
        flat = numbers.take(len(numbers.data) // (4 if self.order else 1), "i4")
        codes, labels, starts, tags = self._old_places(flat.data, count).reshape(-1, 4).T
        self.held.update(np.unique(flat[starts[tags >= 4] + 3]).tolist())
        groups = np.where(tags, flat[starts], 0)
        for code in codes[np.sort(np.unique(codes, return_index=True)[1])].tolist():
            (kind, size), own = _TYPES[code], codes == code
            nodes = flat[(starts + tags)[own, None] + np.arange(size)]
            self.blocks.append((kind, np.c_[labels[own], nodes], groups[own]))

    def _old_places(self, flat: memoryview, count: int) -> np.ndarray:
        """For each element in turn: its type, its number, where its tags start, and how many."""
        places: list[int] = []
        position = left = code = tags = 0
        for _ in range(count):
            if position + 3 > len(flat):
                raise truncated("it ends inside $Elements")
            if not self.order:
                label, code, tags = flat[position : position + 3]
                position += 3
            else:
                if not left:
                    code, left, tags = flat[position : position + 3]
                    position += 3
                label, position, left = flat[position], position + 1, left - 1
            places += code, label, position, tags
            position += tags + _element_type(code)[1]
        if position > len(flat):
            raise truncated("it ends inside $Elements")
        return np.array(places, int)

    def piece(self) -> Piece:
        if not self.nodes or not self.blocks:
            raise InputError("it is incomplete: it has no nodes or no cells")
        labels, points = map(np.concatenate, zip(*self.nodes, strict=True))
        if self.held:  # the files of partitions repeat the nodes on their seams
            labels, first = np.unique(labels, return_index=True)
            points = points[first]
        nodes = Labels(labels, "node")
        piece = Piece(points, [(kind, nodes.rows(rows[:, 1:])) for kind, rows, _ in self.blocks])
        top = max(dimension_of(kind) for kind, rows, _ in self.blocks if len(rows))
        if any(tags.any() for kind, _, tags in self.blocks if dimension_of(kind) == top):
            tags = np.concatenate([tags for _, _, tags in self.blocks])
            piece.cell_fields[TAGS] = np.where(tags, tags, np.nan)[None]
        piece.tag_names = {tag: name for (at, tag), name in self.names.items() if at == top}
        if top == 1:
            self.notes.append("gmsh saves only cells in physical groups: is the surface in one?")
        elements = Labels(np.concatenate([rows[:, 0] for _, rows, _ in self.blocks]), "element")
        frames = self._frames(piece, nodes, elements)
        piece.notes = self.notes
        return series([piece, *frames])

    def _frames(self, mesh: Piece, nodes: Labels, elements: Labels) -> list[Piece]:
        """A frame for each step. A partitioned view gives one step in several sections."""
        frames: dict[tuple[float, int], Piece] = {}
        for section, body in self.views:
            name, time, (step, width, count), data = _view(body)
            if section == "ElementNodeData":
                self.notes.append(f"left out {name!r}, which has a value for each cell's corner")
                continue
            frame = frames.setdefault((time, step), Piece(mesh.points, mesh.cells))
            fields, index = (
                (frame.point_fields, nodes)
                if section == "NodeData"
                else (frame.cell_fields, elements)
            )
            numbers = Numbers(data, self.order, f"${section}")
            labels, values = self._view_rows(numbers, count, width)
            known = index.known(labels)
            rows = index.rows(labels[known])
            if name in fields and not np.isnan(fields[name][0, rows]).any():
                name = unused_name(name, fields)
            blank = np.full((1, len(index.order), width), np.nan)
            fields.setdefault(name, blank)[0, rows] = values[known]
        times, steps = ({key[n] for key in frames} for n in range(2))
        if len(times) == 1 < len(steps):
            self.notes.append("numbered the steps, since they state no times of their own")
        for (time, step), frame in frames.items():
            if len(frames) > 1 or time:
                frame.times = np.array([step if len(times) == 1 < len(steps) else time], float)
        return list(frames.values())

    def _view_rows(self, numbers: Numbers, count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        if not self.latest:
            labels, values = numbers.table(count, (1, "i4"), (width, "f8"))
            return labels[:, 0], values
        labels, values = [np.empty(0, np.int64)], [np.empty((0, width))]
        for _ in range(numbers.take(4, self.size)[0]):
            labels.append(numbers.take(numbers.one(self.size), self.size))
            values += numbers.table(len(labels[-1]), (width, "f8"))
        return np.concatenate(labels), np.concatenate(values)


def _view(body: bytes) -> tuple[str, float, list[int], bytes]:
    """Name, time, step with sizes, and the values. The header is text even in a binary file."""
    lists = []
    for _ in range(3):
        count, _, body = body.partition(b"\n")
        *entries, body = body.split(b"\n", int(count))
        lists.append([entry.decode(errors="replace").strip().strip('"') for entry in entries])
    names, times, integers = lists
    return [*names, "u"][0] or "u", float([*times, 0][0]), [*map(int, integers[:3])], body
