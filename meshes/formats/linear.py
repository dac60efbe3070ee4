"""Any cell as linear cells of the standard kinds, each with the number of the cell it came from."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from ...dec import InputError
from ...dec.shapes import SHAPES
from .assembly import padded

Block = tuple[str, np.ndarray, np.ndarray]


def linear_cells(points: np.ndarray, block: Block, notes: list[str]) -> Iterator[Block]:
    kind, nodes, numbers = block
    size = nodes.shape[1]
    if kind in ("polygon", "strip"):
        kind = {3: "triangle", 4: "quad" if kind == "polygon" else kind}.get(size, kind)
    if size < (SHAPES[kind].corners if kind in SHAPES else 2 if kind == "polyline" else 3):
        raise InputError(f"a {kind} is degenerate or incomplete: it has only {size} corners")
    if kind in SHAPES:
        yield kind, nodes[:, : SHAPES[kind].corners], numbers
    elif kind == "polyline":
        yield "line", _windows(nodes, 2).reshape(-1, 2), np.repeat(numbers, size - 1)
    elif kind == "strip":
        triangles = _windows(nodes, 3)
        triangles[:, 1::2] = triangles[:, 1::2, ::-1]
        yield "triangle", triangles.reshape(-1, 3), np.repeat(numbers, size - 2)
    else:
        notes.append("split polygons of five or more corners into triangles")
        yield "triangle", _ears(padded(points, 3), nodes), np.repeat(numbers, size - 2)


def _windows(nodes: np.ndarray, width: int) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(nodes, width, axis=1).copy()


def _ears(points: np.ndarray, polygons: np.ndarray) -> np.ndarray:
    """Clip the best-shaped ear off every polygon at once, until none is left.

    VTK's filter drops corners on a straight side, which would open slits at hanging nodes.
    """
    rows, triangles = np.arange(len(polygons))[:, None], []
    while (size := polygons.shape[1]) > 3:
        here = points[polygons] - points[polygons[:, :1]]
        before, after = np.roll(here, 1, axis=1), np.roll(here, -1, axis=1)
        normals = np.cross(here, after).sum(axis=1, keepdims=True)
        areas = (np.cross(here - before, after - here) * normals).sum(axis=-1)
        sides = ((before, here), (here, after), (after, before))
        quality = areas / sum(((end - start) ** 2).sum(axis=-1) for start, end in sides)
        for shift in range(2, size - 1):
            other = np.roll(here, -shift, axis=1)
            turns = [
                (np.cross(end - start, other - start) * normals).sum(-1) for start, end in sides
            ]
            quality[np.min(turns, axis=0) >= -1e-9 * np.abs(areas)] = -np.inf
        tips = quality.argmax(axis=1)[:, None]
        triangles.append(polygons[rows, (tips + np.arange(-1, 2)) % size])
        polygons = polygons[rows, (tips + np.arange(1, size)) % size]
    return np.stack([*triangles, polygons], axis=1).reshape(-1, 3)


def uncollapsed(block: Block, notes: list[str]) -> Iterator[Block]:
    """Solvers store a wedge as a hexahedron with repeated corners, and so on down."""
    kind, nodes, numbers = block
    ordered = np.sort(nodes, axis=1)
    collapsed = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
    yield kind, nodes[~collapsed], numbers[~collapsed]
    nodes, numbers = nodes[collapsed], numbers[collapsed]
    first_uses = (nodes[:, :, None] == nodes[:, None, :]).argmax(axis=2)
    for pattern in np.unique(first_uses, axis=0):
        chosen = (first_uses == pattern).all(axis=1)
        if len(set(pattern)) <= SHAPES[kind].dimension:
            notes.append("removed cells whose repeated corners leave them no extent")
            continue
        simpler, corners = _simpler(kind, pattern.tolist())
        notes.append(f"read {kind} cells with repeated corners as {simpler} cells")
        yield simpler, nodes[chosen][:, corners], numbers[chosen]


def _simpler(kind: str, pattern: list[int]) -> tuple[str, list[int]]:
    """The kind, and the order of corners, whose facets are those left after the collapse."""
    dimension = SHAPES[kind].dimension
    rings = [list(dict.fromkeys(pattern[corner] for corner in f)) for f in SHAPES[kind].facets]
    left = {frozenset(ring) for ring in rings if len(ring) >= dimension}
    for name, simpler in SHAPES.items():
        if (simpler.dimension, simpler.corners) != (dimension, len(set(pattern))):
            continue
        for corners in permutations(dict.fromkeys(pattern)):
            if {frozenset(corners[corner] for corner in f) for f in simpler.facets} == left:
                return name, list(corners)
    raise InputError(f"a {kind} is degenerate: its repeated corners leave no standard cell")
