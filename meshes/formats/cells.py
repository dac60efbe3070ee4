"""The kinds of cell: their corners in meshio's order, and their numbers in VTK and XDMF."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .model import Cells


class Kind(NamedTuple):
    """`facets` run anticlockwise seen from outside. `mirror` reverses the orientation."""

    dimension: int
    facets: tuple[tuple[int, ...], ...]
    mirror: tuple[int, ...]
    vtk: int
    xdmf: int

    @property
    def corners(self) -> int:
        return len(self.mirror)


KINDS = {
    "vertex": Kind(0, (), (0,), 1, 1),
    "line": Kind(1, ((0,), (1,)), (1, 0), 3, 2),
    "triangle": Kind(2, ((0, 1), (1, 2), (2, 0)), (0, 2, 1), 5, 4),
    "quad": Kind(2, ((0, 1), (1, 2), (2, 3), (3, 0)), (0, 3, 2, 1), 9, 5),
    "tetra": Kind(3, ((0, 2, 1), (0, 1, 3), (1, 2, 3), (2, 0, 3)), (0, 2, 1, 3), 10, 6),
    "pyramid": Kind(
        3, ((0, 3, 2, 1), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)), (0, 3, 2, 1, 4), 14, 7
    ),
    "wedge": Kind(
        3,
        ((0, 2, 1), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)),
        (0, 2, 1, 3, 5, 4),
        13,
        8,
    ),
    "hexahedron": Kind(
        3,
        ((0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)),
        (0, 3, 2, 1, 4, 7, 6, 5),
        12,
        9,
    ),
}
# Kinds with any number of corners, which cleaning splits into the kinds above.
CHAINS = {"polyline": 1, "polygon": 2, "strip": 2}


def dimension_of(kind: str) -> int:
    return CHAINS[kind] if kind in CHAINS else KINDS[kind].dimension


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
    return [(kind, first[:, None] + steps[: KINDS[kind].corners])]
