"""Meshes with quadrilaterals, hexahedra, wedges or pyramids, and the choice of a mesh's class."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from . import elements
from .errors import InputError
from .fluxes import warp_correction
from .mesh import Mesh
from .numbering import Block, Faces, number_keys, tuple_keys
from .shapes import shape_named
from .simplicial import SimplicialComplex
from .validation import table


def mesh_complex(points: ArrayLike, blocks: Mapping[str, ArrayLike]) -> Mesh:
    """The complex of cells of one dimension, given by meshio's type names and corner order."""
    if not isinstance(blocks, Mapping):
        raise InputError("blocks must map cell types to arrays, as meshio's cells_dict does")
    arrays = {name: table(cells, "cells") for name, cells in blocks.items()}
    present = {name: cells for name, cells in arrays.items() if cells.size}
    if len(present) == 1:
        ((name, cells),) = present.items()
        if shape_named(name).affine and cells.shape[1:] == (shape_named(name).corners,):
            return SimplicialComplex(points, cells)
    return MixedComplex(points, present)


class MixedComplex(Mesh):
    """Multilinear cells, with their own edges and faces: nothing is cut into simplices.

    The default star is barycentric for k = 0 and Galerkin above. For the faces of solids it is
    corrected to be exact on uniform fluxes, through warped faces too.
    """

    def _number(self) -> tuple[list[Block], list[Faces]]:
        blocks, count = [], 0
        for name, cells in self.blocks.items():
            blocks.append(Block(shape_named(name), cells.T, count))
            count += len(cells)
            repeats = (np.diff(np.sort(cells), axis=1) == 0).any(1)
            if repeats.any():
                raise self._degenerate(blocks[-1], int(repeats.argmax()))
        corners = np.concatenate([cells.ravel() for cells in self.blocks.values()])
        faces = [Faces(blocks, 0, corners, np.zeros(0, int))]
        for k in range(1, self.dimension):
            runs = [_listed(block, k) for block in blocks]
            tuples, signs = (np.concatenate(each, axis=-1) for each in zip(*runs, strict=True))
            faces.append(Faces(blocks, k, *number_keys(tuple_keys(list(tuples))), signs))
        return blocks, [*faces, Faces(blocks, self.dimension, np.arange(count), np.arange(count))]

    def _rebuilt(self, used: np.ndarray, blocks: dict[str, np.ndarray]) -> Mesh:
        return mesh_complex(self.points[used], blocks)

    def _consistent_star(self, k: int, kind: str | None, material: np.ndarray) -> sparse.csr_array:
        if kind == "circumcentric":
            raise InputError("only simplices have circumcentres: use the default or galerkin star")
        if k == 2 and self.points.shape[1] == 3:
            return self._assembled(elements.flux_star, k, material) + warp_correction(
                self, material
            )
        return self._assembled(elements.galerkin_star, k, material)


def _listed(block: Block, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The canonical vertices (corner, slot) and the sign in each of a block's slots."""
    each = [_canonical(block.vertices[list(face)], 2 * k) for face in block.shape.faces[k]]
    tuples, signs = (np.stack(arrays, -1) for arrays in zip(*each, strict=True))
    return tuples.reshape(2 * k, -1), signs.ravel()


def _canonical(faces: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Edges or polygons (corner, face) as every cell lists them, and -1 where that turns them.

    A polygon starts at its lowest vertex, goes on to the lower neighbour, and repeats its last.
    """
    size, lowest, each = len(faces), faces.argmin(0), np.arange(faces.shape[1])
    forward = lowest == 0 if size == 2 else faces[lowest + 1 - size, each] < faces[lowest - 1, each]
    signs = np.where(forward, 1, -1).astype(np.int8)
    steps = np.minimum(np.arange(width), size - 1)[:, None]
    return faces[(lowest + steps * signs) % size, each], signs
