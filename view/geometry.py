"""A subject as VTK data, and the cuts through it. Nothing here needs OpenGL."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyvista as pv

from .subjects import Subject

VALUES = "values"


def dataset(subject: Subject) -> Any:
    """One instant of a subject, in the coordinates of its box."""
    if cells := subject.cells:
        # A dictionary of blocks would be reordered by type, and the values on cells would not.
        rows = [np.insert(block, 0, block.shape[1], axis=1) for block in cells.blocks.values()]
        codes = [getattr(pv.CellType, name.upper()) for name in cells.blocks]
        types = np.repeat(codes, list(map(len, rows))).astype(np.uint8)
        flat = np.concatenate([row.ravel() for row in rows]).astype(np.int64, copy=False)
        data = pv.UnstructuredGrid(flat, types, subject.placed(cells.points))
    else:
        sides = zip(subject.rulers, subject.box, strict=True)
        data = pv.RectilinearGrid(
            *((r.points - r.ends[0]) * side / (r.span or 1) for r, side in sides)
        )
    paint(data, subject)
    return data


def paint(data: Any, subject: Subject) -> None:
    """Put an instant's values on its dataset."""
    values = np.asarray(subject.values, float).ravel(order="F")
    holder = data.cell_data if subject.cells and subject.cells.on_cells else data.point_data
    holder[VALUES] = values if subject.arrows is None else abs(values)


def skin(data: Any) -> Any:
    return data.extract_surface(pass_pointid=False, pass_cellid=False, algorithm="geometry")


def outline(data: Any) -> Any:
    """The sharp edges of a body."""
    return skin(data).extract_feature_edges(
        feature_angle=30, non_manifold_edges=False, manifold_edges=False
    )


def inside(data: Any, at: np.ndarray) -> np.ndarray:
    """A point moved off the faces of the bounding box, where a cut would find nothing."""
    low, high = np.reshape(data.bounds, (3, 2)).T
    return np.clip(at, low + 1e-4 * (high - low), high - 1e-4 * (high - low)) + 1e-7


def section(data: Any, axis: int, at: np.ndarray) -> Any:
    return data.slice(np.eye(3)[axis], origin=inside(data, at))


def slices(data: Any, at: np.ndarray) -> Any:
    return pv.merge([section(data, axis, at) for axis in range(3)], merge_points=False)


def clipped(data: Any, at: np.ndarray, towards: np.ndarray) -> Any:
    """The surface of a body without the corner between a point and the viewer."""
    at, sides = inside(data, at), np.diag(np.where(towards < 0, -1.0, 1.0))
    rest, parts = skin(data), []
    for side in sides:
        if rest.n_cells:
            behind, rest = rest.clip(side, origin=at, return_clipped=True)
            parts.append(behind)
    for axis in range(3) if data.get_cell(0).dimension == 3 else ():
        wall = section(data, axis, at)
        for side in np.delete(sides, axis, 0):
            wall = wall.clip(side, origin=at, invert=False) if wall.n_cells else wall
        parts.append(wall)
    return pv.merge([part for part in parts if part.n_cells] or [rest], merge_points=False)


def on_points(data: Any) -> Any:
    return data.cell_data_to_point_data() if VALUES in data.cell_data else data


def isosurface(data: Any, levels: Sequence[float]) -> Any:
    """Level sets, without the pieces that touch undetermined values."""
    data = on_points(data)
    if np.isnan(data[VALUES]).any():
        data = data.threshold(scalars=VALUES, all_scalars=True)
    return (
        data.contour(list(levels), scalars=VALUES, compute_scalars=True) if data.n_cells else data
    )


def resampled(data: Any, most: int = 128) -> Any:
    """A solid on an even lattice, for volume rendering; NaN outside it."""
    low, high = np.reshape(data.bounds, (3, 2)).T
    on_grid = isinstance(data, pv.RectilinearGrid)
    counts = np.array(data.dimensions) if on_grid else (most * (high - low)).astype(int).clip(8)
    spacing = (high - low) / (counts - 1)
    lattice = pv.ImageData(dimensions=counts.tolist(), spacing=spacing, origin=low)
    if on_grid and all(
        np.allclose(np.diff(x), h, rtol=0.6)
        and np.allclose(x, x[0] + h * np.arange(len(x)), atol=h)
        for x, h in zip((data.x, data.y, data.z), spacing, strict=True)
    ):
        lattice[VALUES] = data[VALUES]
        return lattice
    found: Any = lattice.sample(on_points(data))
    lattice[VALUES] = np.where(found["vtkValidPointMask"], found[VALUES], np.nan)
    return lattice


def triangles(surface: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A surface's points, triangles, and values on the points."""
    surface = skin(on_points(surface)).triangulate(pass_verts=False, pass_lines=False)
    if not surface.n_cells:
        return np.zeros((0, 3)), np.zeros((0, 3), int), np.zeros(0)
    return np.array(surface.points), np.array(surface.regular_faces), np.array(surface[VALUES])
