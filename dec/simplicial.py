"""Simplicial complexes of any dimension, embedded or abstract."""

from collections.abc import Callable, Iterator
from math import factorial

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .errors import InputError
from .forms import Form
from .frames import LONG_CHUNK, Frame, chunks, dot
from .linear import diagonal, index_type
from .mesh import Batch, Cells, Mesh
from .numbering import Block, Faces, number_keys
from .shapes import simplex
from .validation import table


class SimplicialComplex(Mesh):
    """The simplices `cells` (count, n+1) on `points` (count, coordinates), and all their faces.

    With `points=None` the complex is abstract. Its edges have length 1, or the `lengths` that a
    function gives for arrays of their end vertices.

    The default stars are diagonal: barycentric for k = 0, cotangent weights for k = 1 (the signed
    circumcentric star on triangles), and signed circumcentric above.
    """

    def __init__(
        self,
        points: ArrayLike | None,
        cells: ArrayLike,
        lengths: Callable[[np.ndarray, np.ndarray], ArrayLike] | None = None,
    ) -> None:
        cells = table(cells, "cells")
        if cells.ndim != 2 or cells.size == 0 or cells.dtype.kind not in "iu":
            raise InputError(
                "cells need a row of integer vertices for each of one or more simplices"
            )
        if points is not None and lengths is not None:
            raise InputError("give points or edge lengths, not both")
        self._lengths = lengths
        self._uniform_ratios: dict[int, np.ndarray] = {}
        points = np.zeros((max(int(cells.max()) + 1, 0), 0)) if points is None else points
        super().__init__(points, {simplex(cells.shape[1] - 1).name: cells})

    @property
    def cells(self) -> np.ndarray:
        """The top simplices, as given."""
        return next(iter(self.blocks.values()))

    def simplices(self, k: int) -> np.ndarray:
        """The vertices of each k-simplex, in an order that gives its orientation."""
        if Form(k).site(self.dimension) == self.dimension:
            return self.cells
        if k == 0:
            return np.arange(self.count(0))[:, None]
        return self._vertices(k, slice(None)).T.copy()

    def batches(self, k: int) -> Iterator[Batch]:
        if Form(k).site(self.dimension) in (0, self.dimension):
            yield from super().batches(k)
            return
        for part in chunks(self.count(k)):  # in their own order, which is kinder to the cache
            block = Block(simplex(k), self._vertices(k, part), part.start)
            numbers, corners = np.arange(part.start, part.stop), self.corners(block, slice(None))
            yield Batch(block.shape, numbers, np.ones(len(block), np.int8), block.vertices, corners)

    def _vertices(self, k: int, faces: Cells) -> np.ndarray:
        """Below the top, a face has the vertices of its first side and the last of its last."""
        sides = self.d(k - 1).indices.reshape(-1, k + 1)
        sides = (sides[faces] if isinstance(faces, slice) else sides.take(faces, 0)).T
        if k == 1:
            return sides
        return np.r_[self._vertices(k - 1, sides[0]), self._vertices(k - 1, sides[-1])[-1:]]

    def _number(self) -> tuple[list[Block], list[Faces]]:
        n, count = self.dimension, len(self.cells)
        if n == 0 and not np.array_equal(self.cells.ravel(), np.arange(len(self.points))):
            raise InputError("a complex of vertices must list each point once, in order")
        vertices, signs = _sorted_with_parity(self.cells)
        blocks = [Block(simplex(n), vertices, 0)]
        faces, local = [Faces(blocks, 0, vertices.T.ravel(), np.zeros(0, int))], simplex(n).faces
        room = np.empty(count * max(map(len, local)), np.int64)  # fresh pages are slow to touch
        for k in range(1, n):  # a face is its first side and its last vertex
            keys, sides = room[: count * len(local[k])].reshape(count, -1), faces[-1].of(blocks[0])
            pairs = [(local[k - 1].index(face[:-1]), face[-1]) for face in local[k]]
            for cells in chunks(count):
                bases = sides[:, cells] * np.int64(len(self.points))
                for key, (side, last) in zip(keys[cells].T, pairs, strict=True):
                    np.add(bases[side], vertices[last, cells], key)
            faces.append(Faces(blocks, k, *number_keys(keys.ravel())))
        each = np.arange(count, dtype=vertices.dtype)
        return blocks, [*faces[:n], Faces(blocks, n, each, each, signs)]

    def _signatures(self, block: Block) -> list[np.ndarray]:
        return [self.faces[max(self.dimension - 1, 0)].of(block)[0], block.vertices[-1]]

    def _rebuilt(self, used: np.ndarray, blocks: dict[str, np.ndarray]) -> "SimplicialComplex":
        (cells,) = blocks.values()
        if self.points.shape[1]:
            return SimplicialComplex(self.points[used], cells)
        return SimplicialComplex(None, cells, lambda a, b: self._length(used[a], used[b]))

    def _length(self, tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
        lengths = 1.0 if self._lengths is None else self._lengths(tails, heads)
        lengths = np.asarray(lengths, dtype=float)
        if (
            lengths.shape not in ((), tails.shape)
            or not (np.isfinite(lengths) & (lengths >= 0)).all()
        ):
            raise InputError("lengths must give one finite, positive number for each edge")
        return np.broadcast_to(lengths, tails.shape)

    def corners(self, block: Block, cells: Cells) -> np.ndarray:
        if self.points.shape[1]:
            return super().corners(block, cells)
        # Each corner of an abstract cell is placed by its distances from those before it.
        vertices, n = block.vertices[:, cells], block.shape.dimension
        corners = np.zeros((n + 1, n, vertices.shape[1]))
        for j, corner in enumerate(corners[1:]):
            squares = [self._length(v, vertices[j + 1]) ** 2 for v in vertices[: j + 1]]
            for i, earlier in enumerate(corners[1 : j + 1]):
                product = (squares[0] + dot(earlier, earlier) - squares[i + 1]) / 2
                rest = product - dot(earlier, corner)
                np.divide(rest, earlier[i], out=corner[i], where=earlier[i] > 0)
            height = squares[0] - dot(corner, corner)
            possible = (height > 1e-14 * squares[0]) & (vertices[j] != vertices[j + 1])
            corner[j] = np.sqrt(height * possible)
        return corners

    def _checked_volumes(self) -> np.ndarray:
        """Also keeps each cell's shares of the default stars, which need the same frames."""
        n, (block,) = self.dimension, self.parts
        if n == 0:
            return super()._checked_volumes()
        volumes = np.empty(len(block))
        self._cotangents = np.empty((len(block), len(block.shape.faces[1])))
        self._side_ratios = self._cotangents if n == 2 else np.empty((len(block), n + 1))
        for cells, frame in self._frames(block):
            volumes[cells], simplices = frame.volume[0] / factorial(n), _Simplices(frame)
            self._cotangents[cells] = (simplices.gradient_products() * -volumes[cells]).T
            if n != 2:
                self._side_ratios[cells] = (simplices.side_heights() / volumes[cells]).T
        return volumes

    def _gathered(self, k: int, shares: np.ndarray, material: np.ndarray) -> np.ndarray:
        """The sums over each k-face of its cells' `shares` (cell, face) times their material."""
        numbers = self.faces[k].numbers
        pointers = np.arange(0, shares.size + 1, shares.shape[1], dtype=index_type(shares.size))
        shape = self.count(k), len(shares)  # SciPy's loop is several times faster than `add.at`
        return sparse.csc_array((shares.ravel(), numbers, pointers), shape) @ material

    def _barycentric_duals(self, k: int, material: np.ndarray) -> np.ndarray:
        if k:
            return super()._barycentric_duals(k, material)
        shares, duals = self.volumes(self.dimension) * material, np.zeros(self.count(0))
        for vertices in self.parts[0].vertices:
            np.add.at(duals, vertices, shares)
        return duals / (self.dimension + 1)

    def _definite_kind(self, k: int) -> str | None:
        return "galerkin" if k else None

    def _consistent_star(self, k: int, kind: str | None, material: np.ndarray) -> sparse.csr_array:
        if kind is None and k == 1:
            return diagonal(self._gathered(1, self._cotangents, material))
        return diagonal(self._circumcentric_ratios(k, material).copy())

    def _circumcentric_ratios(self, k: int, material: np.ndarray) -> np.ndarray:
        known = self._uniform_ratios if material is self._uniform else {}
        if k not in known:  # each degree builds on the next
            known[k] = self._cones(k, material)
        return known[k]

    def _cones(self, k: int, material: np.ndarray) -> np.ndarray:
        """A dual cell is a union of cones from its face's circumcentre over the duals above."""
        if k == self.dimension - 1:
            return self._gathered(k, self._side_ratios, material)
        above, ratios = self._circumcentric_ratios(k + 1, material), np.zeros(self.count(k))
        sides = self.d(k).indices.reshape(-1, k + 2)
        for batch in self.batches(k + 1):
            part = slice(batch.numbers[0], batch.numbers[-1] + 1)
            heights = _Simplices(Frame(batch.corners[1:] - batch.corners[0])).side_heights()
            cones = heights * (above[part] / (self.dimension - k))
            np.add.at(ratios, sides[part].T.ravel(), cones.ravel())
        return ratios


class _Simplices:
    """The barycentric coordinates of simplices, from the frames of their spokes."""

    def __init__(self, frame: Frame) -> None:
        self.size = n = frame.size
        self.spokes, inverse = frame.triangle.reshape(n, n, -1), frame.inverse.reshape(n, n, -1)
        self.gradients = np.concatenate([-inverse.sum(0)[None], inverse])

    def gradient_products(self) -> np.ndarray:
        """For each edge, the product of the gradients that belong to its ends."""
        slopes, edges = self.gradients, simplex(self.size).faces[1]
        return np.array([dot(slopes[i, j - 1 :], slopes[j, j - 1 :]) for i, j in edges])

    def side_heights(self) -> np.ndarray:
        """The circumcentre's signed height over each side, times the cell's measure by the side's.

        The height is the opposite corner's coordinate over its gradient's length, and a side
        measures n times that length times the cell.
        """
        halves = np.einsum("ijm,ijm->jm", self.spokes, self.spokes) / 2
        centre = np.einsum("ijm,im->jm", self.gradients[1:], halves)
        coordinates = np.einsum("ijm,jm->im", self.gradients, centre)
        coordinates[0] += 1
        steepness = np.einsum("ijm,ijm->im", self.gradients, self.gradients)
        return (coordinates / (self.size * steepness))[::-1]


def _sorted_with_parity(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's vertices (corner, cell) in increasing order, and the sign of that permutation."""
    vertices, odd = np.empty_like(cells, order="C").T, np.zeros(len(cells), bool)
    for part in chunks(len(cells), LONG_CHUNK):
        rows = list(cells[part].T.copy())
        for end in range(1, len(rows)):
            for i in range(end, 0, -1):
                left, right = rows[i - 1 : i + 1]
                odd[part] ^= left > right
                rows[i - 1 : i + 1] = np.minimum(left, right), np.maximum(left, right)
        np.stack(rows, out=vertices[:, part])
    return vertices, 1 - 2 * odd.astype(np.int8)
