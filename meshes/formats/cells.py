"""The kinds of cell in files: the linear shapes, chains of them, and their numbers in formats."""

from collections.abc import Iterator

import numpy as np

from ...dec.shapes import SHAPES
from .model import Cells

# The linear cell comes first. Quadratic, Lagrange and Bézier cells all list their corners first.
VTK_CODES = {
    "vertex": (1, 0, 2),
    "line": (3, 21, 35, 68, 75),
    "polyline": (4,),
    "triangle": (5, 22, 34, 69, 76),
    "strip": (6,),
    "polygon": (7,),
    "quad": (9, 8, 23, 28, 30, 70, 77),
    "tetra": (10, 24, 71, 78),
    "hexahedron": (12, 11, 25, 29, 33, 72, 79),
    "wedge": (13, 26, 31, 32, 73, 80),
    "pyramid": (14, 27, 37, 74, 81),
}
XDMF_CODES = {
    "vertex": 1,
    "line": 2,
    "triangle": 4,
    "quad": 5,
    "tetra": 6,
    "pyramid": 7,
    "wedge": 8,
    "hexahedron": 9,
}
# Kinds with any number of corners, which cleaning splits into linear shapes.
CHAINS = {"polyline": 1, "polygon": 2, "strip": 2}


def dimension_of(kind: str) -> int:
    return CHAINS[kind] if kind in CHAINS else SHAPES[kind].dimension


def spans(cells: Cells) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each block's kind and nodes, and the numbers of its cells in the whole list."""
    start = 0
    for kind, nodes in cells:
        yield kind, nodes, np.arange(start, start + len(nodes))
        start += len(nodes)


def ragged_blocks(
    codes: np.ndarray, starts: np.ndarray, sizes: np.ndarray, flat: np.ndarray
) -> tuple[list[tuple[int, np.ndarray]], np.ndarray]:
    """Cells stored end to end, grouped by code and size; and the old number of each cell."""
    keys = codes.astype(np.int64) << 32 | sizes
    groups = [np.flatnonzero(keys == key) for key in np.unique(keys)]
    blocks = [
        (int(codes[group[0]]), flat[starts[group, None] + np.arange(sizes[group].max())])
        for group in groups
    ]
    return blocks, np.concatenate([np.empty(0, int), *groups])


def lattice_cells(shape: tuple[int, ...]) -> Cells:
    """The cells between points that are stored as a C-ordered array of this shape."""
    numbers = np.arange(np.prod(shape)).reshape(shape).squeeze()
    kind = ("vertex", "line", "quad", "hexahedron")[numbers.ndim]
    first = numbers[(slice(-1),) * numbers.ndim].ravel()
    x, y, z = [*(stride // numbers.itemsize for stride in numbers.strides[::-1]), 0, 0, 0][:3]
    steps = np.array([0, x, x + y, y, z, x + z, x + y + z, y + z])
    return [(kind, first[:, None] + steps[: SHAPES[kind].corners])]
