"""Plain .vtu and .vtp files, parsed directly so that a series decodes its mesh only once.

Whatever is unusual or looks damaged is left to VTK's own reader, which also words the errors.
"""

import lzma
import re
import zlib
from binascii import a2b_base64
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np

from .cells import VTK_CODES
from .model import Piece
from .objects import Grid, vtk_cells, vtk_piece

_TAG = re.compile(rb"""<(\w*)(?:"[^"]*"|'[^']*'|[^>"'])*+>""")
_DECOMPRESSORS = {
    "vtkZLibDataCompressor": zlib.decompress,
    "vtkLZMADataCompressor": lzma.decompress,
}
(_POLYGON,) = VTK_CODES["polygon"]
# VTK and PyVista give these arrays a meaning of their own.
_SPECIAL = re.compile(r"vtkGhostLevels|_PYVISTA.*")

_known: ContextVar[dict[object, list[tuple[list[bytes], Grid]]]] = ContextVar("meshes")


@contextmanager
def meshes_remembered() -> Iterator[None]:
    """Within this, files that store a mesh in the very same bytes share its arrays."""
    token = _known.set({})
    try:
        yield
    finally:
        _known.reset(token)


def read_plain_xml(path: Path) -> Piece | None:
    """A file with one piece and one step; None for any other."""
    try:
        return _File(path.read_bytes()).piece()
    except (ValueError, LookupError, OverflowError, ParseError, zlib.error, lzma.LZMAError):
        return None


class _File:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.root = fromstring(_skeleton(data))
        self.big_endian = {"LittleEndian": False, "BigEndian": True}[self.root.attrib["byte_order"]]
        self.appended: dict[int, slice] = {}
        self.raw = False
        for store in self.root.iterfind("AppendedData"):
            start, end = map(int, (store.text or "").split())
            stated = (array.get("offset") for array in self.root.iter())
            offsets = [*sorted({int(offset) for offset in stated if offset}), end - start]
            self.appended = {a: slice(start + a, start + b) for a, b in pairwise(offsets)}
            self.raw = store.get("encoding") == "raw"

    def piece(self) -> Piece:
        (dataset,) = self.root.iterfind(self.root.attrib["type"])
        (part,) = dataset.iterfind("Piece")
        others = (int(part.get(f"NumberOf{sort}", 0)) for sort in ("Verts", "Lines", "Strips"))
        if "TimeValues" in dataset.attrib or any(others):
            raise ValueError("several steps or lists of cells")
        sort = {"UnstructuredGrid": "Cells", "PolyData": "Polys"}[dataset.tag]
        points, cells = (int(part.attrib[f"NumberOf{each}"]) for each in ("Points", sort))
        return vtk_piece(
            self._grid(part, sort, points, cells),
            self._arrays(part.findall("PointData/*"), points),
            self._arrays(part.findall("CellData/*"), cells),
            self._arrays(dataset.findall("FieldData/*"), -1),
        )

    def _grid(self, part: Element, sort: str, point_count: int, cell_count: int) -> Grid:
        (points,) = part.iterfind("Points/*")
        lists = {array.attrib["Name"]: array for array in part.iterfind(f"{sort}/*")}
        types = [lists["types"]] if sort == "Cells" else []
        arrays = points, lists["offsets"], lists["connectivity"], *types
        places = list(map(self._place, arrays))
        forms = [(array.get("type"), array.get("format")) for array in arrays]
        sizes = [place.stop - place.start for place in places]
        key = point_count, cell_count, *self.root.attrib.items(), *forms, *sizes
        known = _known.get({}).setdefault(key, [])
        for stored, grid in known:  # compared in place, since the mesh is most of a file
            if all(map(self.data.startswith, stored, (place.start for place in places))):
                return grid
        ends = self._values(lists["offsets"], cell_count).astype(np.int64)
        nodes = self._values(lists["connectivity"], -1).astype(np.int64)
        codes = self._values(types[0], cell_count) if types else np.full(cell_count, _POLYGON)
        cells = vtk_cells(codes, np.diff(ends, prepend=0), nodes)
        grid = Grid(self._values(points, point_count).reshape(point_count, 3).astype(float), *cells)
        known.append(([self.data[place] for place in places], grid))
        return grid

    def _arrays(self, arrays: list[Element], count: int) -> dict[str, np.ndarray]:
        named = {array.attrib["Name"]: self._values(array, count) for array in arrays}
        if len(named) < len(arrays) or not all(named) or any(map(_SPECIAL.fullmatch, named)):
            raise ValueError("names that need care")
        return named

    def _place(self, array: Element) -> slice:
        if array.attrib["format"] == "appended":
            return self.appended[int(array.attrib["offset"])]
        start, end = map(int, (array.text or "").split())
        return slice(start, end)

    def _values(self, array: Element, count: int) -> np.ndarray:
        name, stored = array.attrib["type"], self.data[self._place(array)]
        dtype = self._dtype("UInt8" if name == "String" else name)
        if array.attrib["format"] == "ascii":
            values = np.array(stored.split(), dtype)
        else:
            raw = self.raw and array.attrib["format"] == "appended"
            values = np.frombuffer(self._unpacked(stored if raw else _from_base64(stored)), dtype)
        if name == "String":
            values = np.array(values.tobytes().decode().split("\0")[:-1])
        width = int(array.get("NumberOfComponents") or 1)
        return values.reshape((count, width) if width > 1 else count)

    def _dtype(self, name: str) -> np.dtype:
        if not re.fullmatch(r"U?Int(8|16|32|64)|Float(32|64)", name):
            raise ValueError(name)
        return np.dtype(name.lower()).newbyteorder(">" if self.big_endian else "<")

    def _unpacked(self, data: bytes) -> bytes:
        """The header is the size, or else the number of blocks, two sizes and each packed size."""
        word = self._dtype(self.root.get("header_type", "UInt32"))
        first = int(np.frombuffer(data, word, 1)[0])
        if not (compressor := self.root.get("compressor")):
            if len(data) < word.itemsize + first:
                raise ValueError("too short")
            return data[word.itemsize : word.itemsize + first]
        header = np.frombuffer(data, word, 3 + first)
        ends = np.cumsum([header.nbytes, *header[3:].tolist()]).tolist()
        return b"".join(_DECOMPRESSORS[compressor](data[a:b]) for a, b in pairwise(ends))


def _skeleton(data: bytes) -> bytes:
    """The markup, with each array's text replaced by where it starts and ends."""
    parts, position = [], data.index(b"<")
    while position >= 0 and (tag := _TAG.match(data, position)):
        parts.append(tag[0])
        if tag[1] == b"AppendedData":
            start, position = data.index(b"_", tag.end()) + 1, data.rindex(b"</AppendedData>")
            if position < start:
                break
        else:
            start, position = tag.end(), data.find(b"<", tag.end())
        if tag[1] in (b"DataArray", b"Array", b"AppendedData"):
            parts.append(b"%d %d" % (start, position))
    return b"".join(parts)


def _from_base64(text: bytes) -> bytes:
    """The header may be encoded on its own, and decoding stops at its padding."""
    header, padding, rest = text.partition(b"=")
    return a2b_base64(header + 2 * padding) + a2b_base64(rest.lstrip(b"="))
