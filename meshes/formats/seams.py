"""Which points are one point: in a soup of cells and on seams, but not across a crack."""

import re
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from ...dec.numbering import components, number_sets
from ...dec.shapes import SHAPES
from .model import POINT_IDS, Piece, counted

_BOOKKEEPING = re.compile(r"vtk.*|.*(rank|proc|partition|owner|subdomain).*|.*ids?", re.IGNORECASE)
# Single precision, which many formats store, keeps about seven digits.
ROUNDING = 1e-6


def representatives(piece: Piece) -> np.ndarray:
    """For each point, the one that stands for it. Every point must belong to a linear cell."""
    own = np.arange(len(piece.points))
    places = _places(piece)
    if np.array_equal(places, own):
        return own
    ids = piece.point_fields.get(POINT_IDS)
    if piece.separate:
        merged, where = own, ""
    elif _is_soup(piece):
        merged, where = places, "that separate cells repeat"
    elif ids is not None and (shared := _by_id(ids[0].ravel(), places)) is not None:
        merged, where = shared, "with the same global number"
    else:
        merged, where = _glued(piece, places), "on the seams between pieces"
    if count := np.count_nonzero(merged != own):
        piece.notes.append(f"merged {counted(count, 'coincident point')} {where}")
    if count := np.count_nonzero(merged == own) - np.count_nonzero(places == own):
        piece.notes.append(f"kept {counted(count, 'coincident point')} apart, as on a crack")
    return merged


def _is_soup(piece: Piece) -> bool:
    """No two cells share a point. A mere pair of other cells than triangles is two bodies."""
    many = piece.cell_count > 2 or piece.cells[0][0] == "triangle"
    return many and sum(nodes.size for _, nodes in piece.cells) == len(piece.points)


def _places(piece: Piece) -> np.ndarray:
    """The first point at each point's position, within rounding and far within any cell's size."""
    points = piece.points
    reach = ROUNDING * np.ptp(points, axis=0).max()
    # A soup repeats each point exactly, and the pairs would grow as the square of the repeats.
    order = np.argsort(points @ np.exp(np.arange(points.shape[1])))
    repeats = np.r_[False, (points[order[1:]] == points[order[:-1]]).all(axis=1)]
    distinct = order[~repeats]
    tree = KDTree(points[distinct], balanced_tree=False)
    pairs = distinct[tree.query_pairs(reach, output_type="ndarray")]

    def distances(ends: np.ndarray) -> np.ndarray:
        return np.abs(points[ends[:, 0]] - points[ends[:, 1]]).max(axis=1)

    if len(pairs) and (gaps := distances(pairs)).any():
        sides = (
            distances(nodes[:, ends])
            for _, nodes in piece.cells
            for ends in combinations(range(nodes.shape[1]), 2)
        )
        pairs = pairs[gaps <= 1e-2 * min(side[side > 0].min(initial=np.inf) for side in sides)]
    pairs = np.r_[pairs, np.c_[order[repeats], order[np.roll(repeats, -1)]]]
    return components(pairs[:, 0], pairs[:, 1], len(points))


def _by_id(ids: np.ndarray, places: np.ndarray) -> np.ndarray | None:
    """Global point numbers settle the matter, if some repeat and only ever at one position."""
    _, first, inverse = np.unique(ids, return_index=True, return_inverse=True, equal_nan=False)
    merged = first[inverse]
    return merged if len(first) < len(ids) and np.array_equal(places[merged], places) else None


def _glued(piece: Piece, places: np.ndarray) -> np.ndarray:
    """Glue whole facets of different partitions, so that a crack may cross a seam and stay open."""
    count = len(places)
    if piece.partitions is None:
        return np.arange(count)
    repeated = np.bincount(places, minlength=count)[places] > 1
    candidates = [
        nodes[repeated[nodes[:, facet]].all(axis=1)][:, facet]
        for kind, nodes in piece.cells
        for facet in SHAPES[kind].facets
    ]
    pairs = []
    for size in {facets.shape[1] for facets in candidates}:
        facets = np.concatenate([facets for facets in candidates if facets.shape[1] == size])
        facets = np.take_along_axis(facets, np.argsort(places[facets], axis=1), axis=1)
        inverse, first = number_sets(places[facets])
        partners = facets[first[inverse]]
        seam = piece.partitions[facets[:, 0]] != piece.partitions[partners[:, 0]]
        facets, partners = facets[seam], partners[seam]
        whole = ~_parted(piece, facets, partners)
        pairs.append((facets[whole].ravel(), partners[whole].ravel()))
    first, second = map(np.concatenate, zip(*pairs, strict=True))
    return components(first, second, count)


def _parted(piece: Piece, facets: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """Facets across which every field that varies jumps: a crack that runs along the seam."""
    jumps = []
    for name, values in piece.point_fields.items():
        spread = np.fmax.reduce(values, axis=None) - np.fmin.reduce(values, axis=None)
        if spread > 0 and not _BOOKKEEPING.fullmatch(name):
            gaps = np.abs(values[:, facets] - values[:, partners]) > 1e-2 * spread
            jumps.append(gaps.any(axis=(0, *range(2, gaps.ndim))))
    return np.all(jumps, axis=0) if jumps else np.zeros(len(facets), bool)
