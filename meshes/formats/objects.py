"""meshio and PyVista objects as pieces."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...dec import InputError
from ...dec.shapes import SHAPES
from .assembly import combine, tag_by_sets
from .cells import VTK_CODES, lattice_cells, ragged_blocks, spans
from .model import POINT_IDS, Cells, Fields, Piece

_VTK_KINDS = {code: kind for kind, codes in VTK_CODES.items() for code in codes}
# Pixels and voxels list their corners by coordinate, not around the cell.
_VTK_ORDERS = {8: [0, 1, 3, 2], 11: [0, 1, 3, 2, 4, 5, 7, 6]}
_LAGRANGE = {"curve": "line", "quadrilateral": "quad", "tetrahedron": "tetra"}
TAG_NAMES = "tag names"


def from_meshio(mesh: Any) -> Piece:
    piece = Piece(np.array(mesh.points, float), [_meshio_block(block) for block in mesh.cells])
    piece.point_fields = _numeric(mesh.point_data.items(), piece.notes)
    joined = (
        (name, np.concatenate([part for part in parts if len(part)] or [[]]))
        for name, parts in mesh.cell_data.items()
    )
    piece.cell_fields = _numeric(joined, piece.notes)
    piece.point_fields.pop("gmsh:dim_tags", None)
    piece.cell_fields.pop("gmsh:geometrical", None)
    if "gmsh:physical" in piece.cell_fields:
        top = max(block.dim for block in mesh.cells)
        groups = ((name, np.ravel(entry)) for name, entry in mesh.field_data.items())
        piece.tag_names = {int(g[0]): name for name, g in groups if len(g) == 2 and g[1] == top}
    elif families := getattr(mesh, "cell_tags", None):
        piece.tag_names = {int(tag): ", ".join(names) for tag, names in families.items()}
    else:
        tag_by_sets(piece, dict(_meshio_sets(mesh, piece)))
    return piece


def _meshio_block(block: Any) -> tuple[str, np.ndarray]:
    name = re.sub(r"^vtk_lagrange_|\d+$", "", block.type.lower())
    kind = _LAGRANGE.get(name, name)
    if kind not in SHAPES and kind != "polygon":
        raise InputError(f"{name} cells are not supported")
    nodes = np.asarray(block.data, np.int64)
    return kind, nodes if len(nodes) else np.empty((0, 1), np.int64)


def _meshio_sets(mesh: Any, piece: Piece) -> Iterator[tuple[str, np.ndarray]]:
    for name, parts in mesh.cell_sets.items():
        blocks = zip(spans(piece.cells), parts, strict=False)
        rows = [numbers[np.asarray(p, int)] for (_, _, numbers), p in blocks if p is not None]
        if rows and not name.startswith("gmsh:"):
            yield name, np.concatenate(rows)


def _numeric(arrays: Iterable[tuple[str, Any]], notes: list[str]) -> Fields:
    fields = {}
    for name, array in arrays:
        values = np.asarray(array)[None]
        if values.dtype.kind == "c":
            fields[f"{name}_real"] = np.real(values).astype(float)
            fields[f"{name}_imag"] = np.imag(values).astype(float)
            notes.append(f"split {name!r} into its real and imaginary parts")
        elif values.dtype.kind in "biuf":
            fields[name] = values.astype(float)
        else:
            notes.append(f"left out {name!r}, which does not hold numbers")
    return fields


class Grid(NamedTuple):
    """A VTK dataset's points and cells, and its own number for each cell."""

    points: np.ndarray
    cells: Cells
    order: np.ndarray


def from_pyvista(dataset: Any) -> Piece:
    import pyvista

    dataset = pyvista.wrap(dataset)
    if isinstance(dataset, pyvista.MultiBlock | pyvista.PartitionedDataSet):
        return combine([from_pyvista(block) for block in dataset if block is not None])
    if not dataset.n_points:
        return Piece(np.empty((0, 3)), [])
    grid = Grid(np.array(dataset.points, float), *_cells_of(dataset))
    return vtk_piece(grid, dataset.point_data, dataset.cell_data, dataset.field_data)


def vtk_piece(grid: Grid, point_data: Any, cell_data: Any, field_data: Any) -> Piece:
    """A grid with VTK's three mappings of names to arrays."""
    piece = Piece(grid.points, grid.cells)
    piece.point_fields = _numeric(point_data.items(), piece.notes)
    on_cells = ((name, np.asarray(values)[grid.order]) for name, values in cell_data.items())
    piece.cell_fields = _numeric(on_cells, piece.notes)
    for name in list(piece.point_fields):
        if re.fullmatch(r"(vtk)?global_?(node|point)?_?ids?", name, re.IGNORECASE):
            piece.point_fields[POINT_IDS] = piece.point_fields.pop(name)
    _add_field_data(piece, field_data)
    return piece


def _cells_of(dataset: Any) -> tuple[Cells, np.ndarray]:
    """The cells, and the dataset's number for each."""
    import pyvista
    from vtkmodules.util.numpy_support import vtk_to_numpy

    if not dataset.n_cells:
        return [], np.empty(0, int)
    if isinstance(dataset, pyvista.ImageData | pyvista.RectilinearGrid | pyvista.StructuredGrid):
        return lattice_cells(dataset.dimensions[::-1]), np.arange(dataset.n_cells)
    # VTK's own conversions crash on the broken cells that a damaged file gives.
    if isinstance(dataset, pyvista.PolyData):
        arrays = [dataset.GetVerts(), dataset.GetLines(), dataset.GetPolys(), dataset.GetStrips()]
        codes = np.repeat([2, 4, 7, 6], [array.GetNumberOfCells() for array in arrays])
    else:
        if not isinstance(dataset, pyvista.UnstructuredGrid):
            dataset = dataset.cast_to_unstructured_grid()
        arrays, codes = [dataset.GetCells()], np.asarray(dataset.celltypes)
    sizes = np.concatenate([np.diff(vtk_to_numpy(a.GetOffsetsArray())) for a in arrays], dtype=int)
    flat = np.concatenate([vtk_to_numpy(a.GetConnectivityArray()) for a in arrays], dtype=int)
    return vtk_cells(codes, sizes, flat)


def vtk_cells(codes: np.ndarray, sizes: np.ndarray, flat: np.ndarray) -> tuple[Cells, np.ndarray]:
    """Cells of VTK's types that are stored end to end, and the stored number of each."""
    if len(codes) != len(sizes) or sizes.min() < 0 or sizes.sum() != len(flat):
        raise InputError("it is damaged or incomplete: its lists of cells do not agree")
    blocks, order = ragged_blocks(codes, np.cumsum(sizes) - sizes, sizes, flat)
    for code, _ in blocks:
        if code not in _VTK_KINDS:
            from pyvista import CellType

            raise InputError(f"{CellType(code).name.lower()} cells are not supported")
    return [
        (_VTK_KINDS[c], nodes[:, _VTK_ORDERS.get(c, slice(None))]) for c, nodes in blocks
    ], order


def _add_field_data(piece: Piece, arrays: Any) -> None:
    for name in arrays:
        values = np.ravel(arrays[name])
        if name.lower() in ("timevalue", "time", "t") and values.size == 1:
            piece.times = values.astype(float)
        elif name == TAG_NAMES:
            entries = (str(entry).partition(" ") for entry in values)
            piece.tag_names = {int(tag): label for tag, _, label in entries}
        elif not name.startswith("_PYVISTA"):
            piece.notes.append(f"left out {name!r}, which is on neither points nor cells")
