"""A mesh and its fields as files that ParaView opens."""

import io
import os
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Comment, Element, ElementTree, SubElement, fromstring, indent

import h5py
import numpy as np

from ...dec import InputError
from .assembly import check, padded
from .cells import VTK_CODES, XDMF_CODES
from .failures import reported
from .model import Fields, MeshFile, Piece, unused_name
from .objects import TAG_NAMES
from .xdmf import TAG_NAME

_XDMF_NAMES = {"line": "Polyline", "quad": "Quadrilateral", "tetra": "Tetrahedron"}
_VTK_TYPES = {"f": "Float64", "i": "Int64", "u": "UInt8"}
_MARK = "written by tonti"


def write_mesh(path: str | os.PathLike[str], mesh_file: MeshFile) -> None:
    """Write every step and field, in the format that the suffix names.

    A .vtu file holds everything itself. An .xdmf file has its arrays in an .h5 file beside it, and
    a .pvd file a .vtu file for each step in a folder of its name. These take a numbered name
    rather than replace anything but the files of an index written here before.
    """
    path = Path(path)
    with reported(f"write {path.name}"):
        writer = {".vtu": _vtu, ".pvd": _pvd, ".xdmf": _xdmf}.get(path.suffix.lower())
        if writer is None:
            raise InputError("meshes are written as .vtu, .pvd or .xdmf")
        piece = _as_stored(mesh_file)
        check(piece)
        _save(path, writer(path, piece))


def _save(path: Path, root: Element) -> None:
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _index(tag: str, **attributes: str) -> Element:
    root = Element(tag, attributes)
    root.append(Comment(_MARK))  # pyright: ignore
    return root


def _earlier_files(index: Path) -> set[Path]:
    """The files that belong to the index which is about to be replaced, if it was written here."""
    text = index.read_text("utf-8", "replace") if index.is_file() else ""
    if f"<!--{_MARK}-->" not in text:
        return set()
    root = fromstring(text)
    names = [entry.attrib["file"] for entry in root.iter("DataSet")]
    names += [(item.text or "").rpartition(":/")[0] for item in root.iter("DataItem")]
    return {index.parent / name for name in names}


def _beside(index: Path, suffix: str) -> Iterator[Path]:
    """Names for an index's companion, the best first."""
    yield index.with_suffix(suffix)
    yield from (index.with_name(f"{index.stem}_{number}{suffix}") for number in count(2))


def _as_stored(mesh: MeshFile) -> Piece:
    """ParaView wants three components in points and vectors, flat tensors, and tags as a field."""

    def stored(fields: Fields) -> Fields:
        arrays = {name: np.asarray(values, float) for name, values in fields.items()}
        arrays = {n: v.reshape(*v.shape[:2], -1) if v.ndim > 3 else v for n, v in arrays.items()}
        return {name: padded(v, 3) if v.shape[2:] == (2,) else v for name, v in arrays.items()}

    on_cells = stored(mesh.cell_fields)
    if mesh.tags is not None:
        on_cells[unused_name("material", on_cells)] = np.asarray(mesh.tags, np.int64)[None]
    return Piece(
        padded(np.asarray(mesh.points, float), 3),
        [(kind, np.asarray(nodes, np.int64)) for kind, nodes in mesh.blocks.items()],
        np.asarray(mesh.times, float),
        stored(mesh.point_fields),
        on_cells,
        mesh.tag_names,
    )


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})


def _words(numbers: object) -> str:
    return " ".join(map(repr, np.asarray(numbers).tolist()))


def _vtu(_: Path, piece: Piece) -> Element:
    def add_array(parent: Element, name: str, values: np.ndarray, **attributes: object) -> None:
        data = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
        _add(
            parent,
            "DataArray",
            type=_VTK_TYPES[values.dtype.kind],
            Name=name,
            NumberOfComponents=int(np.prod(values.shape[1:])),
            format="binary",
            **attributes,
        ).text = b64encode(len(data).to_bytes(8, "little") + data).decode()

    root = Element("VTKFile", type="UnstructuredGrid", version="1.0")
    root.attrib |= {"byte_order": "LittleEndian", "header_type": "UInt64"}
    grid = _add(root, "UnstructuredGrid")
    about = _add(grid, "FieldData")
    if len(piece.times) > 1:
        grid.set("TimeValues", _words(piece.times))
    elif len(piece.times):
        add_array(about, "TimeValue", piece.times, NumberOfTuples=1)
    if names := piece.tag_names:
        text = "".join(f"{tag} {name}\0" for tag, name in names.items())
        array = _add(about, "Array", type="String", Name=TAG_NAMES, NumberOfTuples=len(names))
        array.attrib["format"], array.text = "ascii", _words(list(text.encode()))
    part = _add(grid, "Piece", NumberOfPoints=len(piece.points), NumberOfCells=piece.cell_count)
    add_array(_add(part, "Points"), "Points", piece.points)
    cells, counts = _add(part, "Cells"), [len(nodes) for _, nodes in piece.cells]
    sizes = [nodes.shape[1] for _, nodes in piece.cells]
    codes = [VTK_CODES[kind][0] for kind, _ in piece.cells]
    add_array(cells, "connectivity", np.concatenate([nodes.ravel() for _, nodes in piece.cells]))
    add_array(cells, "offsets", np.repeat(sizes, counts).cumsum())
    add_array(cells, "types", np.repeat(codes, counts).astype(np.uint8))
    for tag, fields in (("PointData", piece.point_fields), ("CellData", piece.cell_fields)):
        data = _add(part, tag)
        # ParaView fills a later step's arrays by position, skipping the static ones.
        for name, steps in sorted(fields.items(), key=lambda field: len(field[1]) == 1):
            for index, values in enumerate(steps):
                add_array(data, name, values, **({"TimeStep": index} if len(steps) > 1 else {}))
    return root


def _pvd(path: Path, piece: Piece) -> Element:
    earlier = _earlier_files(path)
    # Among another series the steps would leave a folder that cannot be read as one.
    free = (f for f in _beside(path, "") if not f.is_file() and set(f.glob("*.vt?")) <= earlier)
    folder = next(free)
    folder.mkdir(exist_ok=True)
    stale = set(folder.glob("*.vt?"))
    root = _index("VTKFile", type="Collection", version="1.0")
    listing = _add(root, "Collection")
    for step, frame in enumerate(_frames(piece)):
        name = f"{path.stem}_{step}.vtu"
        _save(folder / name, _vtu(folder / name, frame))
        stale.discard(folder / name)
        time = {"timestep": frame.times[0]} if len(frame.times) else {}
        _add(listing, "DataSet", file=f"{folder.name}/{name}", **time)
    for file in stale:
        file.unlink()
    return root


def _frames(piece: Piece) -> Iterator[Piece]:
    for step in range(max(len(piece.times), 1)):
        on_points, on_cells = (
            {name: steps[None, min(step, len(steps) - 1)] for name, steps in fields.items()}
            for fields in (piece.point_fields, piece.cell_fields)
        )
        times = piece.times[step : step + 1]
        yield replace(piece, times=times, point_fields=on_points, cell_fields=on_cells)


def _xdmf(path: Path, piece: Piece) -> Element:
    earlier = _earlier_files(path)
    heavy = next(f for f in _beside(path, ".h5") if f in earlier or not os.path.lexists(f))
    root = _index("Xdmf", Version="3.0")
    parent = domain = _add(root, "Domain")
    for tag, name in piece.tag_names.items():
        _add(domain, "Information", Name=f"{TAG_NAME} {tag}", Value=name)
    if len(piece.times):
        parent = _add(domain, "Grid", Name="mesh", GridType="Collection", CollectionType="Temporal")
    description, nodes = _topology(piece)
    # HDF5 crashes on a full disk, so it writes to memory.
    with h5py.File(encoded := io.BytesIO(), "w") as file:

        def add_array(owner: Element, key: str, values: np.ndarray) -> None:
            if key not in file:
                file[key] = values
            _add(
                owner,
                "DataItem",
                Dimensions=_words(values.shape),
                NumberType="Float" if values.dtype.kind == "f" else "Int",
                Precision=8,
                Format="HDF",
            ).text = f"{heavy.name}:/{key}"

        for step in range(max(len(piece.times), 1)):
            grid = _add(parent, "Grid", Name="mesh", GridType="Uniform")
            if len(piece.times):
                _add(grid, "Time", Value=piece.times[step])
            add_array(_add(grid, "Topology", **description), "cells", nodes)
            add_array(_add(grid, "Geometry", GeometryType="XYZ"), "points", piece.points)
            for number, (centre, name, steps) in enumerate(_attributes(piece)):
                index = min(step, len(steps) - 1)
                form = {(): "Scalar", (3,): "Vector", (9,): "Tensor"}.get(steps.shape[2:], "Matrix")
                field = _add(grid, "Attribute", Name=name, AttributeType=form, Center=centre)
                add_array(field, f"fields/{number}/{index}", steps[index])
    heavy.write_bytes(encoded.getbuffer())
    return root


def _attributes(piece: Piece) -> Iterator[tuple[str, str, np.ndarray]]:
    for centre, fields in (("Node", piece.point_fields), ("Cell", piece.cell_fields)):
        for name, steps in fields.items():
            yield centre, name, steps


def _topology(piece: Piece) -> tuple[dict[str, object], np.ndarray]:
    description: dict[str, object] = {"NumberOfElements": piece.cell_count}
    if len(piece.cells) == 1:
        kind, nodes = piece.cells[0]
        name = _XDMF_NAMES.get(kind, kind.title())
        return description | {"TopologyType": name, "NodesPerElement": nodes.shape[1]}, nodes
    rows = [np.insert(nodes, 0, XDMF_CODES[kind], axis=1).ravel() for kind, nodes in piece.cells]
    return description | {"TopologyType": "Mixed"}, np.concatenate(rows)
