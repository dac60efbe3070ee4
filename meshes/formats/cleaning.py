"""From what a reader found to a mesh fit for a complex, with a note for each change."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...dec import InputError
from ...dec.numbering import number_sets
from ...dec.shapes import SHAPES
from .assembly import check, series
from .cells import dimension_of, spans
from .linear import Block, linear_cells, uncollapsed
from .model import POINT_IDS, TAGS, Fields, MeshFile, Piece, counted
from .orientation import orient
from .seams import ROUNDING, representatives

# Names under which writers store material tags, the most telling first.
_TAG_NAMES = (
    TAGS,
    "gmsh:physical",
    r"mat(erial)?s?[ _]?(ids?|tags?|index)?",
    r"(cell|mesh)?[ _]?(tags?|markers?)|medit:ref|cellentityids|objectid|attribute",
    r"(region|subdomain|domain|block|zone)s?[ _]?(ids?|tags?)?",
)
_GHOSTS = "vtkGhostType"
# The bits of a duplicate, a refined and a hidden cell.
_GHOST_CELL = 1 | 8 | 32


def clean(piece: Piece) -> MeshFile:
    check(piece)
    if (np.diff(piece.times) <= 0).any():
        piece = series([piece])
    piece = replace(piece, notes=list(piece.notes))
    nodes_in_use = _in_use(piece)
    _keep_top_cells(piece)
    source_points = _drop_spare_points(piece, nodes_in_use)
    if not np.isfinite(piece.points).all():
        raise InputError("some coordinates are not finite numbers")
    source_points = source_points[_merge_points(piece)]
    _drop_zero_axes(piece)
    _set_cells(piece, (c for block in spans(piece.cells) for c in uncollapsed(block, piece.notes)))
    source_points = source_points[_drop_spare_points(piece, _in_use(piece))]
    _drop_repeated_cells(piece)
    orient(piece)
    tags = _take_tags(piece)
    present = set() if tags is None else set(np.unique(tags).tolist())
    return MeshFile(
        piece.points,
        dict(piece.cells),
        piece.times,
        _finished(piece.point_fields, piece.notes),
        _finished(piece.cell_fields, piece.notes),
        tags,
        {tag: name for tag, name in piece.tag_names.items() if tag in present},
        tuple(dict.fromkeys(piece.notes)),
        source_points,
        len(nodes_in_use),
    )


def _in_use(piece: Piece) -> np.ndarray:
    """The nodes of the cells of the top dimension."""
    top = max((dimension_of(kind) for kind, nodes in piece.cells if len(nodes)), default=0)
    if not top:
        found = "only points" if len(piece.points) else "no points"
        raise InputError(f"it has no cells and {found}: it is incomplete or not a mesh")
    used = np.zeros(len(piece.points), bool)
    for kind, nodes in piece.cells:
        if dimension_of(kind) == top:
            used[nodes] = True
    return used


def _selected(fields: Fields, rows: np.ndarray) -> Fields:
    """A series is large, so it is copied only if something changes."""
    return {
        name: values if np.array_equal(rows, np.arange(values.shape[1])) else values.take(rows, 1)
        for name, values in fields.items()
    }


def _set_cells(piece: Piece, blocks: Iterable[Block]) -> None:
    """One block a kind, with the cell fields following their cells."""
    groups: dict[str, list[Block]] = {}
    for block in blocks:
        if len(block[1]):
            groups.setdefault(block[0], []).append(block)
    if not groups:
        raise InputError("all its cells are degenerate or hidden")
    piece.cells = [
        (kind, np.concatenate([nodes for _, nodes, _ in group], dtype=np.int64))
        for kind, group in groups.items()
    ]
    rows = np.concatenate([numbers for group in groups.values() for _, _, numbers in group])
    piece.cell_fields = _selected(piece.cell_fields, rows)


def _keep_top_cells(piece: Piece) -> None:
    blocks = [block for block in spans(piece.cells) if len(block[1])]
    top = max(dimension_of(kind) for kind, _, _ in blocks)
    if lower := sum(len(nodes) for kind, nodes, _ in blocks if dimension_of(kind) < top):
        piece.notes.append(f"left out {counted(lower, 'cell')} of lower dimension")
    if top == 1:
        piece.notes.append("found only lines, no surface or volume cells: the mesh is 1-d")
    blocks = [block for block in blocks if dimension_of(block[0]) == top]
    if _GHOSTS in piece.cell_fields:
        real = np.nan_to_num(piece.cell_fields[_GHOSTS][0].ravel()).astype(int) & _GHOST_CELL == 0
        if not real.all():
            piece.notes.append(f"removed {counted((~real).sum(), 'ghost or hidden cell')}")
        blocks = [(kind, nodes[real[rows]], rows[real[rows]]) for kind, nodes, rows in blocks]
    _set_cells(piece, (c for b in blocks for c in linear_cells(piece.points, b, piece.notes)))


def _renumber(piece: Piece, kept: np.ndarray, numbers: np.ndarray) -> None:
    piece.points = piece.points[kept].astype(float)
    piece.cells = [(kind, numbers[nodes]) for kind, nodes in piece.cells]
    piece.partitions = None if piece.partitions is None else piece.partitions[kept]


def _drop_spare_points(piece: Piece, nodes_in_use: np.ndarray) -> np.ndarray:
    """Keep the corners only, and return their old numbers."""
    corners = _in_use(piece)
    if count := np.count_nonzero(~nodes_in_use):
        piece.notes.append(f"removed {counted(count, 'unused point')}")
    if count := np.count_nonzero(nodes_in_use & ~corners):
        ghosts = " or ghost" if _GHOSTS in piece.cell_fields else ""
        piece.notes.append(f"removed {counted(count, f'higher-order{ghosts} node')}")
    kept = np.flatnonzero(corners)
    _renumber(piece, kept, np.cumsum(corners) - 1)
    piece.point_fields = _selected(piece.point_fields, kept)
    return kept


def _merge_points(piece: Piece) -> np.ndarray:
    kept, groups = np.unique(representatives(piece), return_inverse=True)
    if len(kept) < len(groups):
        _renumber(piece, kept, groups)
        piece.point_fields = {
            name: _averaged(name, values, kept, groups, piece.notes)
            for name, values in piece.point_fields.items()
            if name not in (POINT_IDS, _GHOSTS)
        }
    return kept


def _averaged(
    name: str, values: np.ndarray, kept: np.ndarray, groups: np.ndarray, notes: list[str]
) -> np.ndarray:
    """The mean of each group's known values, which is exact where they agree."""
    merged = _first_known(values, kept, groups)
    spare = np.flatnonzero(kept[groups] != np.arange(len(groups)))
    shared, local = np.unique(groups[spare], return_inverse=True)
    gaps = values[:, spare] - merged[:, groups[spare]]
    if not (np.abs(gaps) > ROUNDING * np.fmax.reduce(np.abs(merged), axis=None)).any():
        return merged
    notes.append(f"averaged {name!r} where merged points disagree")
    totals, counts = np.zeros_like(merged[:, shared]), np.isfinite(values[:, kept[shared]]) * 1.0
    np.add.at(totals.swapaxes(0, 1), local, np.nan_to_num(gaps).swapaxes(0, 1))
    np.add.at(counts.swapaxes(0, 1), local, np.isfinite(gaps).swapaxes(0, 1))
    merged[:, shared] += totals / counts
    return merged


def _first_known(values: np.ndarray, kept: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The kept rows, with their gaps filled from the other rows of their groups."""
    merged = values.take(kept, axis=1).astype(float, copy=False)
    if np.isnan(merged).any():
        steps, rows, *rest = np.nonzero(np.isnan(merged)[:, groups] & ~np.isnan(values))
        merged[steps, groups[rows], *rest] = values[steps, rows, *rest]
    return merged


def _drop_zero_axes(piece: Piece) -> None:
    dimension = SHAPES[piece.cells[0][0]].dimension
    if piece.points.shape[1] < dimension:
        raise InputError(f"it has {dimension}-D cells on {piece.points.shape[1]}-D points")
    zero, width = 1e-12 * np.ptp(piece.points, axis=0).max(), piece.points.shape[1]
    # Writing pads with zeros again; any other level would be lost.
    while width > dimension and abs(piece.points[:, width - 1]).max() <= zero:
        width -= 1
    piece.points = np.ascontiguousarray(piece.points[:, :width])


def _drop_repeated_cells(piece: Piece) -> None:
    blocks, firsts = [], []
    for kind, nodes, numbers in spans(piece.cells):
        inverse, first = number_sets(nodes)
        blocks.append((kind, nodes[np.sort(first)]))
        firsts.append(numbers[first[inverse]])
    kept, groups = np.unique(np.concatenate(firsts), return_inverse=True)
    if len(kept) == len(groups):
        return
    piece.notes.append(f"removed {counted(len(groups) - len(kept), 'repeated cell')}")
    fields = {name: _first_known(v, kept, groups) for name, v in piece.cell_fields.items()}
    for name, values in piece.cell_fields.items():
        if (np.abs(fields[name][:, groups] - values) > 0).any():
            label = "tag" if name == TAGS else f"value of {name!r}"
            piece.notes.append(f"kept the first {label} where repeated cells disagree")
    piece.cells, piece.cell_fields = blocks, fields


def _take_tags(piece: Piece) -> np.ndarray | None:
    """The first cell field that is named like tags and holds one fixed integer a cell."""
    for pattern in _TAG_NAMES:
        for name, values in piece.cell_fields.items():
            if not re.fullmatch(pattern, name, re.IGNORECASE) or np.isnan(values).all():
                continue
            tags = np.nan_to_num(values).reshape(len(values), -1)
            if tags.shape[1] == piece.cell_count and (tags == np.round(tags[0])).all():
                if name != TAGS:
                    piece.notes.append(f"took the material tags from {name!r}")
                if count := np.isnan(values[0]).sum():
                    piece.notes.append(f"gave the tag 0 to {counted(count, 'untagged cell')}")
                del piece.cell_fields[name]
                return tags[0].astype(np.int64)
    return None


def _finished(fields: Fields, notes: list[str]) -> Fields:
    finished = {}
    for name, values in fields.items():
        if name in (TAGS, POINT_IDS, _GHOSTS):
            continue
        values = values.reshape(*values.shape[:2], -1)
        values = np.ascontiguousarray(values[..., 0] if values.shape[2] == 1 else values, float)
        if np.isnan(values.sum()):
            gaps = np.isnan(values).reshape(len(values), -1)
            if gaps.all():
                notes.append(f"left out {name!r}, which has no values on the mesh that was kept")
                continue
            if empty := gaps.all(axis=1).sum():
                notes.append(f"found no values of {name!r} at {empty} of {len(values)} steps")
            elif gaps.any():
                notes.append(f"found no values of {name!r} on part of the mesh")
        finished[name] = values
    return finished
