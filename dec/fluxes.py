"""What warped quadrilateral faces add to the star of fluxes, which no single cell can supply.

The mean of a solenoidal field in a cell is the first moment of its outflow. Through a warped face
that moment is the centroid times the flux, plus the face's twist times the velocity there. A cell's
own star takes its own velocity. The moments cancel between cells, as the patch test demands, only
if both sides take the same one.
"""

import numpy as np
from scipy import sparse

from . import elements
from .frames import chunks
from .linear import diagonal
from .mesh import Mesh


def warp_correction(mesh: Mesh, material: np.ndarray) -> sparse.csr_array:
    """The term that makes the sum of `elements.flux_star` consistent. It is zero if faces are flat.

    With v a cell's velocity and δ the change that one shared velocity makes to it, the energy |v|²
    becomes the mean of |v + mδ|² over m terms: one for each warped face, and one with δ = 0.
    That keeps it positive definite, and couples only cells that share a face.
    """
    velocities, twists, cells = _per_cell(mesh)
    faces, volumes = mesh.faces[2].numbers, mesh.volumes(3)
    warped = np.abs(twists).max((1, 2)) > 1e-12 * volumes[cells]
    inner = (np.bincount(faces) == 2) & (np.bincount(faces, warped) > 0)
    (slots,) = inner[faces].nonzero()
    pairs = slots[np.argsort(faces[slots])].reshape(-1, 2)
    slots, own, other = pairs.ravel(), cells[pairs.ravel()], cells[pairs[:, ::-1].ravel()]
    # Leaning to the heavier side keeps a barrier from resisting the flow that passes along it.
    both = np.abs(material[own]) + np.abs(material[other])
    shares = np.abs(material[other]) / np.where(both > 0, both, 1) / volumes[own]
    steps, size = np.arange(len(slots) + 1), 3 * len(slots)
    moments = sparse.bsr_array(
        (twists[slots] * shares[:, None, None], steps[:-1], steps), (size,) * 2
    )
    here, there = (velocities[(3 * side[:, None] + np.arange(3)).ravel()] for side in (own, other))
    changes = moments.tocsr() @ (there - here)
    amounts, terms = (
        np.repeat((material * volumes)[own], 3),
        np.repeat(np.bincount(own)[own], 3) + 1,
    )
    half = changes.T @ diagonal(amounts) @ (here + diagonal(terms / 2) @ changes)
    return sparse.csr_array(half + half.T)


def _per_cell(mesh: Mesh) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """The matrix from fluxes to each cell's three velocities, and each slot's twist and cell."""
    faces = mesh.faces[2]
    parts = [
        elements.uniform_flux(block.shape, mesh.corners(block, cells))
        for block in mesh.parts
        for cells in chunks(len(block))
    ]
    entries = np.concatenate([part.velocity.mT.reshape(-1, 3) for part in parts])
    twists = np.concatenate([part.twists.reshape(-1, 3, 3) for part in parts])
    sides = np.diff(mesh.d(2).indptr)
    cells = np.repeat(np.arange(len(sides)), sides)
    if faces.signs is not None:
        entries *= faces.signs[:, None]
    places = (3 * cells[:, None] + np.arange(3)).ravel(), np.repeat(faces.numbers, 3)
    velocities = sparse.csr_array((entries.ravel(), places), (3 * len(sides), mesh.count(2)))
    return velocities, twists, cells
