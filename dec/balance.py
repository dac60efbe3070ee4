"""Whether sources balance, as they must where nothing is fixed, to within discretisation."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from .complex import CellComplex
from .errors import InputError

# As shares of the source. A polygon of 13 sides has 1% less perimeter than its circle.
LEAST_MISMATCH, MOST_MISMATCH = 0.01, 0.1


def pieces_of(complex: CellComplex) -> np.ndarray:
    """The number of each vertex's connected piece."""
    ends = abs(complex.d(0))
    return connected_components(ends.T @ ends, directed=False)[1]


def check_balance(
    complex: CellComplex,
    load: np.ndarray,
    density: np.ndarray,
    pieces: np.ndarray,
    drained: np.ndarray,
) -> None:
    """Refuse a `load` whose sum on a piece that is not `drained` is more than quadrature explains.

    Cells of size h miss a curved boundary by (h / extent)², and the integral of the source's
    `density` by the square of its relative change along an edge.
    """
    masses, n = complex.dual_volumes(0, "barycentric"), complex.dimension
    gained, lost = (np.bincount(pieces, (sign * load).clip(0)) for sign in (1, -1))
    larger, largest, peaks = (
        np.maximum(gained, lost),
        np.zeros(len(drained)),
        np.zeros(len(drained)),
    )
    np.maximum.at(largest, pieces, masses)
    np.maximum.at(peaks, pieces, np.abs(density))
    ends = abs(complex.d(0))
    changes = ends.T @ (complex.d(0) @ density) ** 2 / np.maximum(ends.sum(0), 1)
    tiny = np.finfo(float).tiny
    coarseness = (largest / np.bincount(pieces, masses).clip(tiny)) ** (2 / n)
    explained = 2 * coarseness * larger + np.bincount(pieces, masses * changes) / peaks.clip(tiny)
    allowed = explained.clip(LEAST_MISMATCH * larger, MOST_MISMATCH * larger)
    for piece in np.flatnonzero(~drained & (np.abs(gained - lost) > allowed))[:1]:
        where = (
            f" on the piece with vertex {np.argmax(pieces == piece)}" if len(drained) > 1 else ""
        )
        raise InputError(
            f"the sources do not balance{where}: with the inflow they sum to "
            f"{gained[piece] - lost[piece]:.3g}, and no vertex is fixed to take that"
        )
