"""Pointwise gradients on a mesh, from the differences to each sample's neighbours."""

import numpy as np
from scipy import sparse

from .linear import diagonal
from .sites import Sites


def vertex_slopes(sites: Sites) -> list[sparse.csr_array]:
    """For each coordinate, the matrix that gives the slope of the best plane at each sample.

    It is exact for linear fields, also on the boundary, and on a surface it stays tangent.
    """
    if vertex_slopes not in sites.built:
        own, other = sites.adjacency.tocoo().coords
        arms = sites.points[other] - sites.points[own]
        pulls = arms / np.square(arms).sum(axis=1, keepdims=True)
        moments = np.zeros((len(sites), *[arms.shape[1]] * 2))
        np.add.at(moments, own, pulls[:, :, None] * arms[:, None])
        values, vectors = (part[..., -sites.mesh.dimension :] for part in np.linalg.eigh(moments))
        inverses = vectors / values.clip(1e-12)[:, None] @ vectors.mT
        entries = np.einsum("eij,ej->ie", inverses[own], pulls)
        matrices = [sparse.csr_array((each, (own, other)), (len(sites),) * 2) for each in entries]
        sites.built[vertex_slopes] = [each - diagonal(each.sum(axis=1)) for each in matrices]
    return sites.built[vertex_slopes]
