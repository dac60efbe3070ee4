"""Reference cells: their faces, shape functions and quadrature rules."""

from abc import ABC, abstractmethod
from functools import cache, cached_property, reduce
from itertools import combinations, product
from math import factorial

import numpy as np
from scipy.special import roots_jacobi

from .errors import InputError

Face = tuple[int, ...]
"""Corner numbers, in an order that gives the orientation."""

SIMPLEX_NAMES = ("vertex", "line", "triangle", "tetra")


class Shape(ABC):
    """A kind of cell. `faces[k]` lists its k-faces, and the last of them is the cell itself."""

    name: str
    faces: list[list[Face]]
    affine: bool
    mirror: list[int]
    """The order of corners that reverses the orientation."""

    @property
    def dimension(self) -> int:
        return len(self.faces) - 1

    @property
    def corners(self) -> int:
        return len(self.faces[0])

    @abstractmethod
    def side_sign(self, face: Face, side: Face) -> int:
        """The coefficient of `side` in the boundary of `face`, which contains it."""

    @abstractmethod
    def functions(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shape functions (point, corner) and their derivatives (point, axis, corner)."""

    @abstractmethod
    def quadrature(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        """Reference points and weights of a Gauss rule with `order` points on each axis."""

    @abstractmethod
    def clamped(self, at: np.ndarray) -> np.ndarray:
        """Reference points, moved into the cell if they are outside."""

    def incidence(self, k: int) -> np.ndarray:
        """The cell's own d(k)."""
        return np.array(
            [
                [self.side_sign(a, b) if set(b) < set(a) else 0 for b in self.faces[k]]
                for a in self.faces[k + 1]
            ]
        )

    @cached_property
    def facets(self) -> list[Face]:
        """The sides, with their corners in the order that the cell's orientation induces."""
        if self.dimension == 0:
            return []
        signed = zip(self.faces[-2], self.incidence(self.dimension - 1)[0], strict=True)
        return [side if sign > 0 else (*side[1::-1], *side[2:]) for side, sign in signed]

    def face_shape(self, k: int, face: Face) -> "Shape":
        """The shape of one k-face."""
        return self if k == self.dimension else simplex(k) if len(face) == k + 1 else QUAD


class Simplex(Shape):
    """The unit simplex, with faces in lexicographic order."""

    affine = True

    def __init__(self, dimension: int) -> None:
        self.name = SIMPLEX_NAMES[dimension] if dimension < 4 else f"simplex{dimension}"
        self.faces = [list(combinations(range(dimension + 1), k + 1)) for k in range(dimension + 1)]
        self.mirror = [1, 0, *range(2, dimension + 1)] if dimension else [0]

    def side_sign(self, face: Face, side: Face) -> int:
        (missing,) = set(face) - set(side)
        return (-1) ** face.index(missing)

    def functions(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = np.c_[-np.ones(self.dimension), np.eye(self.dimension)]
        return np.c_[1 - at.sum(1), at], np.broadcast_to(slopes, (len(at), *slopes.shape))

    def quadrature(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        points, weights = np.zeros((1, 0)), np.ones(1)
        for axis in range(self.dimension):  # a cone over the rule of one dimension less
            nodes, shares = roots_jacobi(order, axis, 0)[:2]
            layers = [np.c_[(1 - t) * points, np.full(len(points), t)] for t in (nodes + 1) / 2]
            points, weights = np.concatenate(layers), np.outer(shares, weights).ravel()
        return points, weights / weights.sum() / factorial(self.dimension)

    def clamped(self, at: np.ndarray) -> np.ndarray:
        coordinates = np.maximum(self.functions(at)[0], 0)
        return coordinates[:, 1:] / coordinates.sum(1, keepdims=True)


class CollapsedCube(Shape):
    """The multilinear image of a square or cube whose corners go to `corner_of`.

    `polygons` are the 2-faces, anticlockwise as seen from outside.
    """

    affine = False

    def __init__(self, name: str, corner_of: Face, polygons: list[Face]) -> None:
        self.name = name
        corners = tuple(range(max(corner_of) + 1))
        edges = sorted({(min(e), max(e)) for polygon in polygons for e in _rim(polygon)})
        self.faces = [[(corner,) for corner in corners], list(edges), polygons]
        if len(polygons) > 1:
            self.faces.append([corners])
        cube = [(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
        self._cube = np.array(cube)[: len(corner_of), : self.dimension]
        self._merge = np.eye(len(corners))[list(corner_of)]
        self._places = self._cube[[corner_of.index(corner) for corner in corners]]
        self.mirror = [corner_of[corner_of.index(c) ^ 1] for c in corners]  # x -> 1 - x

    def cone(self, polygon: Face) -> float:
        """The signed volume between the origin and a flat polygon of an undistorted solid."""
        return sum(np.linalg.det(self._places[[polygon[0], *e]]) for e in _rim(polygon)) / 6

    def side_sign(self, face: Face, side: Face) -> int:
        if len(side) == 1:
            return 1 if side[0] == face[1] else -1
        return -1 if len(side) == 2 and side not in _rim(face) else 1

    def functions(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        factors = [np.array([1 - x, x])[ends] for ends, x in zip(self._cube.T, at.T, strict=True)]
        slopes = [
            reduce(np.multiply, factors[:axis] + factors[axis + 1 :], 2 * ends[:, None] - 1).T
            for axis, ends in enumerate(self._cube.T)
        ]
        values = reduce(np.multiply, factors).T
        return values @ self._merge, np.stack([slope @ self._merge for slope in slopes], 1)

    def quadrature(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        nodes, weights = simplex(1).quadrature(order)
        picks = np.array(list(product(range(order), repeat=self.dimension)))
        return nodes[picks, 0], weights[picks].prod(1)

    def clamped(self, at: np.ndarray) -> np.ndarray:
        return at.clip(0, 1 - 1e-9)  # the map is singular where corners merge


def _rim(polygon: Face) -> list[Face]:
    return list(zip(polygon, polygon[1:] + polygon[:1], strict=True))


@cache
def simplex(dimension: int) -> Simplex:
    """The simplex of one dimension."""
    return Simplex(dimension)


QUAD = CollapsedCube("quad", (0, 1, 2, 3), [(0, 1, 2, 3)])
HEXAHEDRON = CollapsedCube(
    "hexahedron",
    (0, 1, 2, 3, 4, 5, 6, 7),
    [(0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)],
)
WEDGE = CollapsedCube(
    "wedge",
    (0, 1, 2, 2, 3, 4, 5, 5),
    [(0, 2, 1), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)],
)
PYRAMID = CollapsedCube(
    "pyramid", (0, 1, 2, 3, 4, 4, 4, 4), [(0, 3, 2, 1), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)]
)
SHAPES = {s.name: s for s in (*map(simplex, range(4)), QUAD, HEXAHEDRON, WEDGE, PYRAMID)}
"""The linear cells, under meshio's names and with its order of corners."""


def shape_named(name: str) -> Shape:
    """The shape of one of meshio's linear cell types, or of "simplex4" and above."""
    if name in SHAPES:
        return SHAPES[name]
    if name.startswith("simplex") and name[7:].isdigit():
        return simplex(int(name[7:]))
    raise InputError(f"unknown cell type {name!r}; the linear types are {', '.join(SHAPES)}")
