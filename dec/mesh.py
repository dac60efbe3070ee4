"""Unstructured meshes: what simplicial and mixed complexes share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from . import elements
from .complex import CellComplex
from .errors import InputError
from .forms import Form
from .frames import Frame, chunks
from .linear import diagonal
from .numbering import Block, Faces, coboundary, number_keys, same_cells, tuple_keys
from .orientation import consistent_signs
from .shapes import Shape, shape_named
from .validation import checked_blocks, checked_points

Cells = slice | np.ndarray
"""Some of a block's cells."""

LocalRule = Callable[[Shape, np.ndarray, int], np.ndarray]
"""Values for each k-face of each cell, from the cells' shape and corners and from k."""


class Batch(NamedTuple):
    """Some faces of one shape. `signs` turns the order of their corners into their orientation."""

    shape: Shape
    numbers: np.ndarray
    signs: np.ndarray
    vertices: np.ndarray
    corners: np.ndarray


class Mesh(CellComplex):
    """Cells of one dimension on `points`, listed by type in `blocks`.

    Top cells keep the order and orientation in which they were given. Lower faces are numbered
    by their sorted vertices, and an edge among them runs from its lower vertex to its higher.
    `parts` and `faces` hold the numbering, for code that works cell by cell.
    """

    def __init__(self, points: ArrayLike, blocks: Mapping[str, ArrayLike]) -> None:
        self.points = checked_points(points)
        self.blocks = checked_blocks(blocks, len(self.points))
        self.dimension = shape_named(next(iter(self.blocks))).dimension
        self.parts, self.faces = self._number()
        self._coboundaries: dict[int, sparse.csr_array] = {}
        self._volumes = {self.dimension: self._checked_volumes()}
        self._uniform = np.broadcast_to(1.0, self.count(self.dimension))
        self._refuse_repeated_cells()

    @abstractmethod
    def _number(self) -> tuple[list[Block], list[Faces]]:
        """The blocks, and the faces of each dimension."""

    @abstractmethod
    def _rebuilt(self, used: np.ndarray, blocks: dict[str, np.ndarray]) -> "Mesh":
        """A mesh with this geometry on the points `used`, to which `blocks` refers."""

    def __repr__(self) -> str:
        cells = ", ".join(f"{len(cells)} {name}" for name, cells in self.blocks.items())
        return f"<{type(self).__name__}: {len(self.points)} points, {cells}>"

    def count(self, k: int) -> int:
        return len(self.faces[k].owners) if Form(k).site(self.dimension) else len(self.points)

    def d(self, k: int) -> sparse.csr_array:
        Form(k).d(self.dimension)
        if k not in self._coboundaries:
            self._coboundaries[k] = coboundary(self.faces[k], self.faces[k + 1], self.count(k))
        return self._coboundaries[k]

    def volumes(self, k: int) -> np.ndarray:
        if k not in self._volumes:
            volumes = np.ones(self.count(k))
            for batch in self.batches(k) if k else ():
                volumes[batch.numbers] = elements.measure(batch.shape, batch.corners)
            self._volumes[k] = volumes
        self._volumes[k].flags.writeable = False  # the stars are computed from it
        return self._volumes[k]

    def _star(self, k: int, kind: str | None, material: np.ndarray | None) -> sparse.csr_array:
        material = self._uniform if material is None else material
        if k == self.dimension:
            return diagonal(material / self.volumes(k))
        if kind == "barycentric" or (kind is None and k == 0):
            return diagonal(self._barycentric_duals(k, material) / self.volumes(k))
        if kind == "galerkin":
            return self._assembled(elements.galerkin_star, k, material)
        return self._consistent_star(k, kind, material)

    @abstractmethod
    def _consistent_star(self, k: int, kind: str | None, material: np.ndarray) -> sparse.csr_array:
        """The circumcentric or the default star."""

    @cached_property
    def edges(self) -> np.ndarray:
        """The tail and head of each edge."""
        d = self.d(0)
        ends = d.indices.reshape(-1, 2)
        return np.where(d.data[::2, None] < 0, ends, ends[:, ::-1]).astype(np.intp)

    def subcomplex(self, mask: ArrayLike, k: int | None = None) -> tuple["Mesh", np.ndarray]:
        """The top cells or k-cells in a mask, and the indices here of their points."""
        k = self.dimension if k is None else k
        return self._extracted(k, self._mask(k, mask).astype(np.int8))

    def boundary(self) -> tuple["Mesh", np.ndarray]:
        """The boundary, oriented as its cells induce, and the indices here of its points."""
        k = self.dimension - 1
        if k < 0 or not self.on_boundary(k).any():
            raise InputError("the mesh has no boundary")
        return self._extracted(k, self.d(k).sum(0) * self.on_boundary(k))

    def restriction(self, part: "Mesh", points: ArrayLike, k: int) -> sparse.csr_array:
        """The signed selection that takes k-cochains to a `part` whose points are `points` here."""
        Form(k).site(min(self.dimension, part.dimension))
        points = np.asarray(points)
        if points.shape != (part.count(0),) or not np.isin(points, range(self.count(0))).all():
            raise InputError(f"give the index here of each of the part's {part.count(0)} points")
        selection = diagonal(np.ones(self.count(0)))[points]
        for lower in range(k):
            selection = same_cells(part.d(lower), selection, self.d(lower))
        if selection.nnz != part.count(k):
            raise InputError(f"some of the part's {k}-cells are not cells of this mesh")
        return selection

    def oriented(self) -> "Mesh":
        """The same cells, turned so that neighbours agree. Needs an orientable manifold.

        Cells that fill their space become right-handed, and closed hypersurfaces face outwards.
        """
        if self.dimension == 0:
            return self
        signs, components = consistent_signs(self.d(self.dimension - 1))
        codimension = self.points.shape[1] - self.dimension
        if codimension in (0, 1):
            enclosed = np.bincount(components, signs * self._signed_measures())
            rim = abs(self.d(self.dimension - 1)) @ self.on_boundary(self.dimension - 1)
            decided = (np.bincount(components, rim) == 0) | (codimension == 0)
            signs = signs * np.where(decided & (enclosed < 0), -1, 1)[components]
        return self._rebuilt(np.arange(len(self.points)), self._turned(self.dimension, signs))

    def _signed_measures(self) -> np.ndarray:
        """Up to a factor, each cell's signed volume, or that of its cone from the mesh's middle."""
        measures, middle = np.empty(self.count(self.dimension)), self.points.mean(0)[:, None]
        for batch in self.batches(self.dimension):
            sizes = elements.signed_size(batch.shape, batch.corners - middle)
            measures[batch.numbers] = batch.signs * sizes
        return measures

    def batches(self, k: int) -> Iterator[Batch]:
        """Every k-face of a cell once, in batches of one shape."""
        faces = self.faces[Form(k).site(self.dimension)]
        owned = np.zeros(len(faces.numbers), bool)
        owned[faces.owners if k else np.unique(faces.numbers, return_index=True)[1]] = True
        for block in self.parts:
            numbers, signs = faces.of(block), faces.signs_of(block)
            for n, face in enumerate(block.shape.faces[k]):
                (owners,) = faces.of(block, owned)[n].nonzero()
                for part in chunks(len(owners)):
                    cells = owners[part]
                    yield Batch(
                        block.shape.face_shape(k, face),
                        numbers[n, cells],
                        signs[n, cells],
                        block.vertices[:, cells][list(face)],
                        self.corners(block, cells)[list(face)],
                    )

    def _turned(self, k: int, signs: np.ndarray) -> dict[str, np.ndarray]:
        """Blocks of the k-cells whose sign is not zero, in order, mirrored where it is negative."""
        if k == self.dimension:
            blocks = zip(self.blocks.values(), self.parts, strict=True)
            listed = [(part.shape, cells, signs[part.span]) for cells, part in blocks]
        else:
            listed, batches = [], list(self.batches(k))
            for shape in dict.fromkeys(batch.shape for batch in batches):
                same = [(p.numbers, p.signs, p.vertices) for p in batches if p.shape is shape]
                numbers, turns, vertices = (np.concatenate(x, -1) for x in zip(*same, strict=True))
                order = np.argsort(numbers)
                listed.append((shape, vertices.T[order], (turns * signs[numbers])[order]))
        return {
            shape.name: np.where(turns[:, None] < 0, cells[:, shape.mirror], cells)[turns != 0]
            for shape, cells, turns in listed
        }

    def _extracted(self, k: int, signs: np.ndarray) -> tuple["Mesh", np.ndarray]:
        if not signs.any():
            raise InputError("the mask selects no cell")
        blocks = self._turned(k, signs) if k else {"vertex": np.flatnonzero(signs)[:, None]}
        used = np.unique(np.concatenate([cells.ravel() for cells in blocks.values()]))
        renumbered = {name: np.searchsorted(used, cells) for name, cells in blocks.items()}
        return self._rebuilt(used, renumbered), used

    def corners(self, block: Block, cells: Cells) -> np.ndarray:
        """Coordinates (corner, coordinate, cell) that give the cells their size and shape."""
        return elements.corners_of(self.points, block.vertices[:, cells])

    def _local(self, rule: LocalRule, block: Block, k: int, material: np.ndarray) -> np.ndarray:
        parts = [rule(block.shape, self.corners(block, c), k) for c in chunks(len(block), 2048)]
        return np.concatenate(parts, axis=-1) * material[block.span]

    def _barycentric_duals(self, k: int, material: np.ndarray) -> np.ndarray:
        duals = np.zeros(self.count(k))
        for block in self.parts:
            parts = self._local(elements.barycentric_duals, block, k, material)
            duals += np.bincount(self.faces[k].of(block).ravel(), parts.ravel(), len(duals))
        return duals

    def _assembled(self, rule: LocalRule, k: int, material: np.ndarray) -> sparse.csr_array:
        star = sparse.csr_array((self.count(k), self.count(k)))
        for block in self.parts:
            numbers, signs = self.faces[k].of(block), self.faces[k].signs_of(block)
            values = self._local(rule, block, k, material) * (signs * signs[:, None])
            rows, columns = np.broadcast_arrays(numbers[:, None], numbers)
            star += sparse.csr_array((values.ravel(), (rows.ravel(), columns.ravel())), star.shape)
        return sparse.csr_array((star + star.T) / 2)

    def _checked_volumes(self) -> np.ndarray:
        volumes = np.ones(self.count(self.dimension))
        for block in self.parts if self.dimension else ():
            weights = block.shape.quadrature(1 if block.shape.affine else 2)[1]
            for cells, frame in self._frames(block):
                volumes[block.span][cells] = (weights[:, None] * frame.volume).sum(0)
        return volumes

    def _frames(self, block: Block) -> Iterator[tuple[slice, Frame]]:
        """Batches of cells with their frames at the Gauss points. Refuses a degenerate cell."""
        at = block.shape.quadrature(1 if block.shape.affine else 2)[0]
        for cells in chunks(len(block)):
            corners = self.corners(block, cells)
            spans = elements.tangents(block.shape, corners, at)
            frame = Frame(spans)
            bad = elements.degenerate(block.shape, corners, spans, frame)
            if bad.any():
                raise self._degenerate(block, cells.start + int(bad.argmax()))
            yield cells, frame

    def _degenerate(self, block: Block, cell: int) -> InputError:
        name = block.shape.name
        return InputError(
            f"{name} {cell} on points {self.blocks[name][cell].tolist()} is degenerate: "
            "it is flat or folded, or has a corner twice"
        )

    def _refuse_repeated_cells(self) -> None:
        for block in self.parts:
            keys = tuple_keys(self._signatures(block))
            keys.sort()
            if (keys[1:] == keys[:-1]).any():
                numbers, first = number_keys(tuple_keys(self._signatures(block)))
                cell = np.flatnonzero(first[numbers] != np.arange(len(block)))[0]
                name = block.shape.name
                raise InputError(f"{name} {cell} repeats {name} {first[numbers[cell]]}")

    def _signatures(self, block: Block) -> list[np.ndarray]:
        """Tuples (entry, cell) that are equal only for cells on the same vertices."""
        return list(np.sort(block.vertices, axis=0))
