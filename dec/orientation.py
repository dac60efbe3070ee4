"""Choose orientations on which neighbouring cells agree."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .errors import InputError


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
    clash = inner.data[::2] == inner.data[1::2]
    # In the double cover, cell c is as given and cell c + count is its mirror image.
    links = np.r_[first, first + count], np.r_[second + count * clash, second + count * ~clash]
    cover = sparse.csr_array((np.ones(len(links[0])), links), (2 * count, 2 * count))
    sheets = connected_components(cover, directed=False)[1]
    given, mirrored = sheets[:count], sheets[count:]
    if (given == mirrored).any():
        raise InputError("the mesh is not orientable")
    _, leaders, components = np.unique(
        np.minimum(given, mirrored), return_index=True, return_inverse=True
    )
    return np.where(given == given[leaders][components], 1, -1), components
