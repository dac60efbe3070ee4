"""Between cochains and smooth forms on a mesh: integrate, interpolate and multiply."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from math import comb

import numpy as np
from scipy.spatial import KDTree

from . import elements
from .errors import InputError
from .forms import complementary
from .frames import Frame, chunks, minors
from .mesh import Cells, Mesh
from .numbering import Block
from .shapes import Shape

Sampler = Callable[[np.ndarray], np.ndarray] | np.ndarray
"""A form's components (point, component): a function of positions, or values at the vertices."""

_NEWTON_STEPS = 12


class MeshForms:
    """Whitney forms on a mesh. Components are on dx^i ∧ dx^j ..., in lexicographic order."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh

    @property
    def coordinates(self) -> int:
        """The dimension of the space around the mesh."""
        if not self.mesh.points.shape[1]:
            raise InputError("an abstract complex has no coordinates in which to give a field")
        return self.mesh.points.shape[1]

    def integrals(self, k: int, form: Sampler, order: int) -> np.ndarray:
        """The form's integral over each k-cell, for k > 0."""
        numbers, integrals = [], []
        for batch in self.mesh.batches(k):
            at, weights = batch.shape.quadrature(order)
            values = batch.shape.functions(at)[0]
            if isinstance(form, np.ndarray):
                samples = np.tensordot(values, form[batch.vertices], 1)
            else:
                positions = np.einsum("qc,cxm->qmx", values, batch.corners)
                samples = form(positions.reshape(-1, self.coordinates))
                samples = samples.reshape(*positions.shape[:2], -1)
            (spans,) = minors(elements.tangents(batch.shape, batch.corners, at), k)
            numbers.append(batch.numbers)
            integrals.append(batch.signs * (weights @ (samples.transpose(2, 0, 1) * spans).sum(0)))
        return np.concatenate(integrals)[np.argsort(np.concatenate(numbers))]

    def means(self, k: int, values: np.ndarray) -> np.ndarray:
        """The mean components of a cochain's form on each top cell."""
        means = []
        for block in self.mesh.parts:
            at, _ = block.shape.quadrature(1 if block.shape.affine else 2)
            for cells in chunks(len(block)):
                shares = elements.densities(block.shape, self.mesh.corners(block, cells))[1]
                samples = [self._evaluate(k, values, block, cells, point[None]) for point in at]
                means.append(np.einsum("qm,qmx->mx", shares / shares.sum(0), samples))
        return np.concatenate(means)

    def samples(self, k: int, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The components of a cochain's form at points; NaN away from the mesh."""
        width = comb(self.coordinates, k)
        samples = np.full((len(points), width), np.nan, np.result_type(values, float))
        # A point of a curved surface lies a little off the flat cells.
        slack = 1e-7 if self.coordinates == self.mesh.dimension else 0.25
        best, tree = np.full(len(points), slack), KDTree(points)
        for block in self.mesh.parts:
            for part in chunks(len(block)):
                cells, near, at, gaps = self._candidates(block, part, tree, slack)
                np.minimum.at(best, near, gaps)
                won = gaps == best[near]
                if won.any():
                    samples[near[won]] = self._evaluate(k, values, block, cells[won], at[won])
        return samples

    def wedge(self, j: int, left: np.ndarray, k: int, right: np.ndarray) -> np.ndarray:
        """The integrals of the wedge product of two cochains' forms."""
        faces = self.mesh.faces[j + k]
        product = np.zeros(self.mesh.count(j + k), np.result_type(left, right, float))
        for block in self.mesh.parts:
            a, b = (
                self._local(j, left, block, slice(None)),
                self._local(k, right, block, slice(None)),
            )
            tables = zip(
                _wedge_tables(block.shape, j, k),
                faces.of(block),
                faces.signs_of(block),
                strict=True,
            )
            for table, numbers, signs in tables:
                product[numbers] = signs * (a * (table @ b)).sum(0)
        return product

    def _local(self, k: int, values: np.ndarray, block: Block, cells: Cells) -> np.ndarray:
        faces = self.mesh.faces[k]
        return values[faces.of(block)[:, cells]] * faces.signs_of(block)[:, cells]

    def _evaluate(
        self, k: int, values: np.ndarray, block: Block, cells: Cells, at: np.ndarray
    ) -> np.ndarray:
        """Components (cell, component) at a reference point for each cell, or one for all."""
        local, forms = (
            self._local(k, values, block, cells),
            elements.whitney_forms(block.shape, k, at),
        )
        gradients = _gradients(block.shape, self.mesh.corners(block, cells), at)
        return np.einsum("am,axm->mx", (local[:, None] * forms).sum(0), minors(gradients, k))

    def _candidates(
        self, block: Block, part: slice, tree: KDTree, slack: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Cells and the points near them, the nearest reference points, and gaps in cell radii."""
        shape, corners = block.shape, self.mesh.corners(block, part)
        centres = corners.mean(0)
        radii = np.linalg.norm(corners - centres, axis=1).max(0)
        lists = tree.query_ball_point(centres.T, 1.05 * radii, return_sorted=False)
        cells = np.repeat(np.arange(len(radii)), list(map(len, lists)))
        near = np.fromiter(chain.from_iterable(lists), int, len(cells))
        low, high, places = corners.min(0).T, corners.max(0).T, tree.data[near]
        boxed = np.maximum(low[cells] - places, places - high[cells]).max(1) <= slack * radii[cells]
        cells, near = cells[boxed], near[boxed]
        corners = corners[..., cells] - tree.data[near].T
        at = np.repeat(shape.quadrature(1)[0], len(near), axis=0)

        def misses() -> np.ndarray:
            return np.einsum("mc,cxm->xm", shape.functions(at)[0], corners)

        for _ in range(1 if shape.affine else _NEWTON_STEPS):
            steps = np.einsum("axm,xm->ma", _gradients(shape, corners, at), misses())
            at, before = shape.clamped(at - steps), at
            if np.abs(at - before).max(initial=0) < 1e-12:
                break
        return cells + part.start, near, at, np.linalg.norm(misses(), axis=0) / radii[cells]


def _gradients(shape: Shape, corners: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The gradients (axis, coordinate, cell) of the reference coordinates."""
    frame = Frame(np.einsum("...ac,cx...->ax...", shape.functions(at)[1], corners - corners[0]))
    return np.einsum("abm,bxm->axm", frame.inverse, frame.basis)


@cache
def _wedge_tables(shape: Shape, j: int, k: int) -> list[np.ndarray]:
    """Over each (j+k)-face, the integrals of the wedges (j-face, k-face) of Whitney forms."""
    tables = []
    for face in shape.faces[j + k]:
        own = shape.face_shape(j + k, face)
        at, weights = own.quadrature(3)
        left, right = (elements.whitney_forms(own, degree, at) for degree in (j, k))
        signs = [sign for _, _, sign in complementary(tuple(range(j + k)), j)]
        table = np.einsum("faq,gaq,a,q->fg", left, right[:, ::-1], signs, weights)
        labels = range(shape.corners) if own is shape else face
        rows, columns = (_embedding(own, labels, shape, degree) for degree in (j, k))
        tables.append(rows.T @ table @ columns)
    return tables


def _embedding(own: Shape, labels: Sequence[int], shape: Shape, k: int) -> np.ndarray:
    """The signed selection of the k-faces of `own` among those of the `shape` it is a face of."""
    renamed = [tuple(labels[corner] for corner in face) for face in own.faces[k]]
    return np.array(
        [[(a == b) - (k == 1 and a == b[::-1]) for b in shape.faces[k]] for a in renamed], float
    )
