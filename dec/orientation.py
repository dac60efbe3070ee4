"""Choose orientations on which neighbouring cells agree."""

import numpy as np
from scipy import sparse

from .errors import InputError
from .numbering import components


def sheets(
    first: np.ndarray, second: np.ndarray, clash: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Follow each cell, and its mirror image, across the sides that pairs of cells share.

    `clash` marks the pairs that disagree. The two labels are equal on a one-sided surface.
    """
    # In the double cover, cell c is as given and cell c + count is its mirror image.
    links = np.r_[first, first + count], np.r_[second + count * clash, second + count * ~clash]
    labels = components(*links, 2 * count)
    return labels[:count], labels[count:]


def consistent_signs(d: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """For the top coboundary: signs that cancel every inner side, and each cell's component.

    The first cell of each component keeps its orientation.
    """
    sides, count = sparse.csr_array(d.T), len(d.indptr) - 1
    touching = np.diff(sides.indptr)
    if touching.max() > 2:
        raise InputError(
            f"a non-manifold mesh has no orientation: {touching.max()} cells meet at one side"
        )
    inner = sides[touching == 2]
    first, second = inner.indices.reshape(-1, 2).T
    given, mirrored = sheets(first, second, inner.data[::2] == inner.data[1::2], count)
    if (given == mirrored).any():
        raise InputError("the mesh is not orientable")
    _, leaders, pieces = np.unique(
        np.minimum(given, mirrored), return_index=True, return_inverse=True
    )
    return np.where(given == given[leaders][pieces], 1, -1), pieces
