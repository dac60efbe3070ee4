"""Sparse rows of which neighbours share most columns, handled in groups as dense arrays."""

import numpy as np
from scipy import sparse

from .frames import chunks
from .linear import index_type
from .stencils import banded

ROW_GROUP = 64


def distinct(indices: np.ndarray, size: int) -> np.ndarray:
    """As `np.unique` for indices below `size`, without sorting the many repeats."""
    used = np.zeros(size, bool)
    used[indices] = True
    return np.flatnonzero(used).astype(index_type(size))


def row_products(a: sparse.csr_array, b: sparse.csr_array) -> sparse.csr_array:
    """a @ b.T, several times faster than SciPy's where rows overlap much."""
    by_column, parts = sparse.csr_array(b.T), []
    count, width, size = (len(each.indptr) - 1 for each in (a, b, by_column))
    for rows in (a[part] for part in chunks(count, ROW_GROUP)):
        used = distinct(rows.indices, size)
        others = by_column[used]
        met = distinct(others.indices, width)
        block = (others.T @ rows[:, used].T.toarray("C"))[met].T
        parts.append(banded(block, np.tile(met, (len(block), 1)), width))
    products = sparse.csr_array(sparse.vstack(parts))
    products.eliminate_zeros()
    return products
