"""Cells turned the same way: positive where they fill space, else like their neighbours."""

import numpy as np

from ...dec.elements import corners_of, signed_size
from ...dec.frames import chunks
from ...dec.numbering import number_sets
from ...dec.orientation import sheets
from ...dec.shapes import SHAPES
from .cells import spans
from .model import Cells, Piece, counted


def orient(piece: Piece) -> None:
    dimension = SHAPES[piece.cells[0][0]].dimension
    if dimension == piece.points.shape[1]:
        flips = np.concatenate([_signed_sizes(piece.points, *block) < 0 for block in piece.cells])
    elif dimension == 2:
        flips = _against_neighbours(piece.cells, piece.notes)
    else:
        return
    count = 0
    for kind, nodes, numbers in spans(piece.cells):
        own = flips[numbers]
        nodes[own] = nodes[own][:, SHAPES[kind].mirror]
        # Formats disagree on which way a wedge turns, so all of them reversed is no fault.
        count += 0 if kind == "wedge" and own.all() else own.sum()
    if count:
        piece.notes.append(f"turned {counted(count, 'flipped cell')} over")


def _signed_sizes(points: np.ndarray, kind: str, nodes: np.ndarray) -> np.ndarray:
    batches = (corners_of(points, nodes[part].T) for part in chunks(len(nodes)))
    return np.concatenate([signed_size(SHAPES[kind], corners) for corners in batches])


def _against_neighbours(cells: Cells, notes: list[str]) -> np.ndarray:
    """The minority in each sheet. Edges with three or more cells do not connect sheets."""
    sides = [
        (nodes[:, edge], numbers)
        for kind, nodes, numbers in spans(cells)
        for edge in SHAPES[kind].facets
    ]
    edges, owners = map(np.concatenate, zip(*sides, strict=True))
    labels, count = number_sets(edges)[0], int(owners.max()) + 1
    inner = np.flatnonzero(np.bincount(labels)[labels] == 2)
    left, right = inner[np.argsort(labels[inner])].reshape(-1, 2).T
    clash = edges[left, 0] == edges[right, 0]
    front, back = sheets(owners[left], owners[right], clash, count)
    if (front == back).any():
        notes.append("found no consistent orientation: the surface is one-sided")
    votes = np.bincount(front, minlength=2 * count)
    return (votes[front] < votes[back]) | ((votes[front] == votes[back]) & (front > back))
