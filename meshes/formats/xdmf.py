"""XDMF 2 and 3: single grids, and temporal and spatial collections in any nesting."""

import re
from contextlib import ExitStack
from math import comb
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ...dec import InputError
from ...dec.shapes import SHAPES
from .assembly import at_time, combine, numbered_if_untimed, series
from .cells import XDMF_CODES, lattice_cells, ragged_blocks
from .model import Cells, Piece, unused_name
from .xdmf_items import Document, attribute, shape_of

_TOPOLOGIES = {
    "polyvertex": "vertex",
    "polyline": "polyline",
    "polygon": "polygon",
    "edge": "line",
    "tri": "triangle",
    "quad": "quad",
    "tet": "tetra",
    "pyramid": "pyramid",
    "wedge": "wedge",
    "hex": "hexahedron",
}
# Kind and node count by code in a mixed topology; a count of 0 means that it follows the code.
_MIXED = {code: (name, SHAPES[name].corners) for name, code in XDMF_CODES.items()} | {
    1: ("vertex", 0),
    2: ("polyline", 0),
    3: ("polygon", 0),
    34: ("line", 3),
    35: ("quad", 9),
    36: ("triangle", 6),
    37: ("quad", 8),
    38: ("tetra", 10),
    39: ("pyramid", 13),
    40: ("wedge", 15),
    41: ("wedge", 18),
    48: ("hexahedron", 20),
    49: ("hexahedron", 24),
    50: ("hexahedron", 27),
}
TAG_NAME = "tag name"


def read_xdmf(path: Path) -> Piece:
    with ExitStack() as files:
        document = Document(path, files)
        reader = _Grids(document)
        domains = document.children(document.root, "Domain")
        grids = [grid for domain in domains for grid in document.children(domain, "Grid")]
        piece = combine([reader.read(grid) for grid in grids])
        for entry in document.root.iter("Information"):
            label, _, tag = entry.get("Name", "").rpartition(" ")
            if label == TAG_NAME:
                piece.tag_names[int(tag)] = entry.get("Value", "")
        return piece


class _Grids:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.meshes: dict[tuple[object, object], tuple[np.ndarray, Cells, np.ndarray]] = {}

    def read(self, grid: Element) -> Piece:
        members = [self.read(member) for member in self.document.children(grid, "Grid")]
        temporal = attribute(grid, "CollectionType") == "temporal"
        times = self._times(grid, len(members))
        if temporal:
            return series(_timed(members, times))
        piece = combine(members) if members else self._uniform(grid)
        return at_time(piece, times[0]) if len(times) and len(piece.times) < 2 else piece

    def _times(self, grid: Element, steps: int) -> np.ndarray:
        for time in self.document.children(grid, "Time"):
            if "Value" in time.attrib:
                return np.array([float(time.attrib["Value"])])
            values = self.document.arrays(time)[0].ravel().astype(float)
            layout = attribute(time, "TimeType", "Type")
            if layout == "hyperslab":
                return values[0] + values[1] * np.arange(steps)
            return np.linspace(values[0], values[1], steps) if layout == "range" else values
        return np.empty(0)

    def _uniform(self, grid: Element) -> Piece:
        parts = [self.document.children(grid, tag) for tag in ("Topology", "Geometry")]
        if not all(parts):
            raise InputError(f"the grid {grid.get('Name', '')!r} has no topology or no geometry")
        topology, geometry = parts[0][0], parts[1][0]
        key = _content(topology), _content(geometry)
        if key not in self.meshes:
            self.meshes[key] = self._mesh(topology, geometry)
        points, cells, order = self.meshes[key]
        piece = Piece(points, cells)
        for field in self.document.children(grid, "Attribute"):
            name, centre = field.get("Name", "u"), attribute(field, "Center") or "node"
            values = self.document.arrays(field)[0]
            if attribute(field, "ItemType") == "finiteelementfunction":
                centre, values = self._checkpoint(field, piece)
            if centre not in ("node", "cell"):
                piece.notes.append(f"left out {name!r}, which is on neither points nor cells")
                continue
            fields = piece.point_fields if centre == "node" else piece.cell_fields
            count = len(points) if centre == "node" else piece.cell_count
            values = _by_row(name, values, count)
            values = values[order] if centre == "cell" and len(order) else values
            fields[unused_name(name, fields)] = values[None]
        if self.document.children(grid, "Set"):
            piece.notes.append("left out the sets")
        return piece

    def _checkpoint(self, field: Element, piece: Piece) -> tuple[str, np.ndarray]:
        """A DOLFIN function, whose values are listed by cell: each component's, corners first."""
        dofs, vector, _, rows = (array.ravel() for array in self.document.arrays(field))
        family, degree = attribute(field, "ElementFamily"), attribute(field, "ElementDegree")
        ((kind, nodes),) = piece.cells
        rows, values = rows.astype(int), vector[dofs.astype(int)].reshape(len(rows), -1)
        if (family, degree) == ("dg", "0"):
            return "cell", values[np.argsort(rows)]
        if family != "cg" or kind not in ("polyline", "triangle", "tetra"):
            return "other", values
        corners = nodes.shape[1]
        values = values.reshape(len(rows), -1, comb(corners - 1 + int(degree), int(degree)))
        on_points = np.full((len(piece.points), values.shape[1]), np.nan)
        on_points[nodes[rows]] = values[:, :, :corners].swapaxes(1, 2)
        if degree != "1":
            piece.notes.append(f"kept only the corner values of {field.get('Name')!r}")
        return "node", on_points

    def _mesh(self, topology: Element, geometry: Element) -> tuple[np.ndarray, Cells, np.ndarray]:
        """Points, cells, and the cells' numbers in the file if their order has changed."""
        name, order = attribute(topology, "TopologyType", "Type"), np.empty(0, int)
        shape = shape_of(topology, "Dimensions") or shape_of(topology, "NumberOfElements")
        points = self._points(geometry, shape)
        if name.endswith("mesh"):
            return points, lattice_cells(shape), order
        nodes = self.document.arrays(topology)[0].astype(np.int64)
        base = int(topology.get("BaseOffset", 0))
        if name == "mixed":
            cells, order = _mixed(nodes.ravel())
            return points, [(kind, block - base) for kind, block in cells], order
        kind = next((kind for start, kind in _TOPOLOGIES.items() if name.startswith(start)), None)
        if kind is None:
            raise InputError(f"cells of type {name!r} are not supported")
        if nodes.ndim != 2:
            stated = topology.get("NodesPerElement") or re.sub(r"\D", "", name)
            corners = SHAPES[kind].corners if kind in SHAPES else 2
            nodes = nodes.reshape(-1, int(stated or corners))
        return points, [(kind, nodes - base)], order

    def _points(self, geometry: Element, shape: tuple[int, ...]) -> np.ndarray:
        layout = attribute(geometry, "GeometryType", "Type") or "xyz"
        arrays = [array.astype(float).ravel() for array in self.document.arrays(geometry)]
        if layout in ("x", "xy", "xyz"):
            return arrays[0].reshape(-1, len(layout))
        if layout.startswith("origin"):
            # Origin and spacing are listed like the dimensions, with x last.
            arrays = [o + h * np.arange(n) for o, h, n in zip(*arrays, shape, strict=True)][::-1]
        if layout.startswith(("origin", "v")):
            arrays = [axis.ravel() for axis in np.meshgrid(*arrays[::-1], indexing="ij")][::-1]
        return np.column_stack(arrays)


def _timed(members: list[Piece], listed: np.ndarray) -> list[Piece]:
    if len(listed) >= len(members):
        return [
            member if len(member.times) else at_time(member, time)
            for member, time in zip(members, listed, strict=False)
        ]
    return numbered_if_untimed(members, range(len(members)))


def _content(element: Element) -> object:
    """Equal for elements that say the same, so that a mesh repeated in each step is read once."""
    return (*element.attrib.items(), element.text, *map(_content, element))


def _by_row(name: str, values: np.ndarray, count: int) -> np.ndarray:
    """One row a point or cell, whether the file stores them flat or as a lattice."""
    if count in np.cumprod(values.shape) or (
        values.ndim == 1 and count and not values.size % count
    ):
        return values.reshape(count, -1)
    raise InputError(f"the field {name!r} has {len(values)} values where the mesh needs {count}")


def _mixed(flat: np.ndarray) -> tuple[Cells, np.ndarray]:
    numbers, position, found = flat.tolist(), 0, []
    while position < len(numbers):
        code = numbers[position]
        if code not in _MIXED:
            raise InputError(f"cells of XDMF type {code} are not supported")
        size = _MIXED[code][1]
        start = position + (1 if size else 2)
        size = size or max(numbers[position + 1], 0)
        found.append((code, start, size))
        position = start + size
    codes, starts, sizes = np.array(found, int).reshape(-1, 3).T
    blocks, order = ragged_blocks(codes, starts, sizes, flat)
    return [(_MIXED[code][0], nodes) for code, nodes in blocks], order
