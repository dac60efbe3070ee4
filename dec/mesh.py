"""Unstructured meshes: what simplicial and mixed complexes share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from . import elements
from .complex import CellComplex, diagonal
from .errors import InputError
from .forms import Form
from .frames import Frame, chunks
from .numbering import Block, Faces, coboundary, index_type, number_tuples
from .shapes import Shape, shape_named

Cells = slice | np.ndarray
"""Some of a block's cells."""

LocalRule = Callable[[Shape, np.ndarray, int], np.ndarray]
"""Values for each k-face of each cell, from the cells' shape and corners and from k."""


class Patch(NamedTuple):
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
    """

    def __init__(self, points: ArrayLike, blocks: Mapping[str, ArrayLike]) -> None:
        self.points = _checked_points(points)
        self.blocks = _checked_blocks(blocks, len(self.points))
        self.dimension = shape_named(next(iter(self.blocks))).dimension
        self._parts, self._faces = self._number()
        self._coboundaries: dict[int, sparse.csr_array] = {}
        self._volumes = {0: np.ones(len(self.points)), self.dimension: self._checked_volumes()}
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
        return len(self._faces[k].owners) if Form(k).site(self.dimension) else len(self.points)

    def d(self, k: int) -> sparse.csr_array:
        Form(k).d(self.dimension)
        if k not in self._coboundaries:
            self._coboundaries[k] = coboundary(self._faces[k], self._faces[k + 1], self.count(k))
        return self._coboundaries[k]

    def volumes(self, k: int) -> np.ndarray:
        if k not in self._volumes:
            volumes = np.empty(self.count(k))
            for patch in self.patches(k):
                volumes[patch.numbers] = elements.measure(patch.shape, patch.corners)
            self._volumes[k] = volumes
        return self._volumes[k]

    def dual_volumes(self, k: int, kind: str | None = None) -> np.ndarray:
        """The measure of each k-cell's dual; the barycentric one if the star is not diagonal."""
        star = self.star(k, kind)
        if star.nnz > self.count(k):
            star = self.star(k, "barycentric")
        return star.diagonal() * self.volumes(k)

    def star(
        self, k: int, kind: str | None = None, weights: ArrayLike | None = None
    ) -> sparse.csr_array:
        """The Hodge star from primal k-cochains, times a material's `weights` on the top cells.

        "galerkin" is the L² product of Whitney forms: positive definite and consistent on any
        mesh. "barycentric" is diagonal and positive, but consistent only for k = 0 and k = n.
        "circumcentric" is diagonal, signed and consistent, on simplices. The default is
        barycentric for k = 0, and makes d(0).T @ star(1) @ d(0) the finite-element stiffness.
        """
        Form(k).site(self.dimension)
        material = self._material(weights)
        if kind not in (None, "barycentric", "circumcentric", "galerkin"):
            raise InputError(f"unknown star {kind!r}: use barycentric, circumcentric or galerkin")
        if k == self.dimension > 0:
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

    @cached_property
    def boundary_points(self) -> np.ndarray:
        """The vertices on the boundary."""
        return np.flatnonzero(self.on_boundary(0))

    def subcomplex(self, mask: ArrayLike) -> tuple["Mesh", np.ndarray]:
        """The top cells in a mask, such as `tags == 2`, and the indices here of their points."""
        mask = self._mask(self.dimension, mask)
        blocks = zip(self.blocks.items(), self._parts, strict=True)
        return self._extracted({name: cells[mask[part.span]] for (name, cells), part in blocks})

    def patches(self, k: int) -> Iterator[Patch]:
        """Every k-face of a cell once, in batches of one shape."""
        faces = self._faces[Form(k).site(self.dimension)]
        owned = np.zeros(len(faces.numbers), bool)
        owned[faces.owners] = True
        for block in self._parts:
            numbers, signs = faces.of(block), faces.signs_of(block)
            for n, face in enumerate(block.shape.faces[k]):
                (owners,) = faces.of(block, owned)[n].nonzero()
                for part in chunks(len(owners)):
                    cells = owners[part]
                    yield Patch(
                        block.shape.face_shape(k, face),
                        numbers[n, cells],
                        signs[n, cells],
                        block.vertices[:, cells][list(face)],
                        self._corners(block, cells)[list(face)],
                    )

    def _extracted(self, blocks: dict[str, np.ndarray]) -> tuple["Mesh", np.ndarray]:
        used = np.unique(np.concatenate([cells.ravel() for cells in blocks.values()]))
        renumbered = {name: np.searchsorted(used, cells) for name, cells in blocks.items()}
        return self._rebuilt(used, renumbered), used

    def _corners(self, block: Block, cells: Cells) -> np.ndarray:
        """Coordinates (corner, coordinate, cell) that give the cells their size and shape."""
        gathered = self.points.take(block.vertices[:, cells], axis=0)
        return np.ascontiguousarray(gathered.transpose(0, 2, 1))

    def _local(self, rule: LocalRule, block: Block, k: int, material: np.ndarray) -> np.ndarray:
        parts = [rule(block.shape, self._corners(block, c), k) for c in chunks(len(block), 2048)]
        return np.concatenate(parts, axis=-1) * material[block.span]

    def _barycentric_duals(self, k: int, material: np.ndarray) -> np.ndarray:
        duals = np.zeros(self.count(k))
        for block in self._parts:
            parts = self._local(elements.barycentric_duals, block, k, material)
            duals += np.bincount(self._faces[k].of(block).ravel(), parts.ravel(), len(duals))
        return duals

    def _assembled(self, rule: LocalRule, k: int, material: np.ndarray) -> sparse.csr_array:
        star = sparse.csr_array((self.count(k), self.count(k)))
        for block in self._parts:
            numbers, signs = self._faces[k].of(block), self._faces[k].signs_of(block)
            values = self._local(rule, block, k, material) * (signs * signs[:, None])
            rows, columns = np.broadcast_arrays(numbers[:, None], numbers)
            star += sparse.csr_array((values.ravel(), (rows.ravel(), columns.ravel())), star.shape)
        return sparse.csr_array((star + star.T) / 2)

    def _checked_volumes(self) -> np.ndarray:
        volumes = np.ones(self.count(self.dimension))
        for block in self._parts if self.dimension else ():
            at, weights = block.shape.quadrature(1 if block.shape.affine else 2)
            for cells in chunks(len(block)):
                corners = self._corners(block, cells)
                spans = elements.tangents(block.shape, corners, at)
                frame = Frame(spans)
                bad = elements.degenerate(block.shape, corners, spans, frame)
                if bad.any():
                    raise self._degenerate(block, cells.start + int(bad.argmax()))
                volumes[block.span][cells] = (weights[:, None] * frame.volume).sum(0)
        return volumes

    def _degenerate(self, block: Block, cell: int) -> InputError:
        name = block.shape.name
        return InputError(
            f"{name} {cell} on points {self.blocks[name][cell].tolist()} is degenerate: "
            "it is flat or folded, or has a corner twice"
        )

    def _refuse_repeated_cells(self) -> None:
        for block in self._parts:
            numbers, first = number_tuples(self._signatures(block))
            if len(first) < len(block):
                cell = np.flatnonzero(first[numbers] != np.arange(len(block)))[0]
                name = block.shape.name
                raise InputError(f"{name} {cell} repeats {name} {first[numbers[cell]]}")

    def _signatures(self, block: Block) -> np.ndarray:
        """Tuples (entry, cell) that are equal only for cells on the same vertices."""
        return np.sort(block.vertices, axis=0)


def _checked_points(points: ArrayLike) -> np.ndarray:
    points = np.array(points, dtype=float, order="C")
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2:
        raise InputError(f"points need the shape (count, coordinates), not {points.shape}")
    if not np.isfinite(points).all():
        raise InputError(f"point {np.argwhere(~np.isfinite(points))[0, 0]} is not finite")
    return points


def _checked_blocks(blocks: Mapping[str, ArrayLike], point_count: int) -> dict[str, np.ndarray]:
    checked = {}
    for name, given in blocks.items():
        cells, shape = np.asarray(given), shape_named(name)
        if cells.size == 0:
            continue
        if cells.ndim != 2 or cells.shape[1] != shape.corners or cells.dtype.kind not in "iu":
            raise InputError(
                f"{name} cells need integers of shape (count, {shape.corners}), "
                f"not {cells.dtype} of shape {cells.shape}"
            )
        for extreme in (cells.min(), cells.max()):
            if not 0 <= extreme < point_count:
                raise InputError(f"a {name} uses point {extreme}; there are {point_count} points")
        checked[shape.name] = cells.astype(index_type(point_count))
    if not checked:
        raise InputError("a mesh needs at least one cell")
    if len({shape_named(name).dimension for name in checked}) > 1:
        raise InputError(f"cells must have one dimension, but there are {' and '.join(checked)}")
    return checked
