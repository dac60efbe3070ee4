"""Seeded meshes with known measures and Betti numbers."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import ConvexHull, Delaunay
from threadpoolctl import threadpool_limits

from tonti.dec import Cochain, CubicalComplex, Form, SimplicialComplex, mesh_complex

CUBE = [(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
CUTS = {
    "quad": [(0, 1, 2, 3)],
    "triangle": [(0, 1, 2), (0, 2, 3)],
    "hexahedron": [tuple(range(8))],
    "wedge": [(0, 1, 2, 4, 5, 6), (0, 2, 3, 4, 6, 7)],
    "tetra": [(0, 1, 2, 6), (0, 2, 3, 6), (0, 3, 7, 6), (0, 7, 4, 6), (0, 4, 5, 6), (0, 5, 1, 6)],
}
HEX_FACES = [(0, 1, 2, 3), (7, 6, 5, 4), (4, 5, 1, 0), (5, 6, 2, 1), (6, 7, 3, 2), (7, 4, 0, 3)]


def lattice(n, dimension, jitter, seed=0):
    """Points of the unit cube, moved within its faces, and the corners of n^dimension boxes."""
    index = np.array(list(product(range(n + 1), repeat=dimension)))
    moves = np.random.default_rng(seed).uniform(-jitter, jitter, index.shape)
    origins = np.array(list(product(range(n), repeat=dimension)))
    corners = origins[:, None] + np.array(CUBE)[: 2**dimension, :dimension]
    boxes = corners @ (n + 1) ** np.arange(dimension)[::-1]
    return (index + moves * (index % n > 0)) / n, boxes


def box(name, n, jitter=0.2, keep=None):
    """The unit square or cube in cells of one type; `keep` picks boxes by their centres."""
    points, boxes = lattice(n, 2 if name in ("quad", "triangle") else 3, jitter)
    if keep:
        boxes = boxes[keep(points[boxes].mean(1))]
    if name == "pyramid":
        return _around_centres(points, boxes, {})
    cells = boxes[:, CUTS[name]].reshape(-1, len(CUTS[name][0]))
    used, cells = np.unique(cells, return_inverse=True)
    return mesh_complex(points[used], {name: cells})


def _around_centres(points, boxes, others):
    apexes = np.repeat(len(points) + np.arange(len(boxes)), 6)
    pyramids = np.c_[boxes[:, HEX_FACES].reshape(-1, 4), apexes]
    return mesh_complex(np.r_[points, points[boxes].mean(1)], {**others, "pyramid": pyramids})


def quads_and_triangles(n, jitter=0.2):
    points, boxes = lattice(n, 2, jitter)
    triangles = boxes[1::2][:, CUTS["triangle"]].reshape(-1, 3)
    return mesh_complex(points, {"quad": boxes[::2], "triangle": triangles})


def all_solids(n, jitter=0.15):
    """A column of wedges; the other boxes are hexahedra or pyramids, one of them cut in two."""
    points, boxes = lattice(n, 3, jitter)
    in_wedges, rest = boxes[:n], boxes[n:]
    wedges = in_wedges[:, CUTS["wedge"]].reshape(-1, 6)
    mesh = _around_centres(points, rest[::-2], {"wedge": wedges, "hexahedron": rest[-2::-2]})
    pyramids = mesh.blocks["pyramid"]  # the second stands on the top of the last box
    cut = {"pyramid": np.delete(pyramids, 1, 0), "tetra": pyramids[1, [[0, 1, 2, 4], [0, 2, 3, 4]]]}
    return mesh_complex(mesh.points, mesh.blocks | cut)


def delaunay(dimension, count, seed=0):
    """The unit cube on random inner points: obtuse, and with cells of both orientations."""
    draw = np.random.default_rng(seed)
    # Qhull cuts cospherical corners into flat cells, unless the cube is distorted for it.
    points = np.r_[list(product((0.0, 1.0), repeat=dimension)), draw.random((count, dimension))]
    skew = np.eye(dimension) + draw.uniform(-0.05, 0.05, (dimension, dimension))
    cells = Delaunay(points @ skew).simplices
    return SimplicialComplex(points, cells[(cells >= 2**dimension).any(1)])


def sphere(count):
    height = 1 - (2 * np.arange(count) + 1) / count
    angle, radius = np.pi * (1 + 5**0.5) * np.arange(count), np.sqrt(1 - height**2)
    points = np.c_[radius * np.cos(angle), radius * np.sin(angle), height]
    return SimplicialComplex(points, ConvexHull(points).simplices)


def torus(n, name="triangle", major=2.0, minor=1.0):
    uv, boxes = lattice(n, 2, 0)
    u, v = 2 * np.pi * uv.T
    ring = major + minor * np.cos(v)
    i, j = np.rint(uv * n).astype(int).T % n
    _, first, merged = np.unique(i * n + j, return_index=True, return_inverse=True)
    points = np.c_[ring * np.cos(u), ring * np.sin(u), minor * np.sin(v)][first]
    return mesh_complex(
        points, {name: merged[boxes[:, CUTS[name]]].reshape(-1, len(CUTS[name][0]))}
    )


def helix(n):
    t = np.linspace(0, 4, n + 1) ** 1.5
    return SimplicialComplex(np.c_[np.cos(t), np.sin(t), t], np.c_[0:n, 1 : n + 1])


def moebius():
    angle = 4 * np.pi * np.arange(9) / 9
    half, side = angle / 2, 0.4 * (-1.0) ** np.arange(9)
    ring = 2 + side * np.cos(half / 2)
    points = np.c_[ring * np.cos(half), ring * np.sin(half), side * np.sin(half / 2)]
    return SimplicialComplex(points, (np.arange(9)[:, None] + np.arange(3)) % 9)


def projective_plane():
    fan = [(0, i, i % 5 + 1) for i in range(1, 6)]
    band = [(i, i % 5 + 1, (i + 2) % 5 + 1) for i in range(1, 6)]
    return SimplicialComplex(None, fan + band)


def t_joint():
    points = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1)]
    return SimplicialComplex(points, [(0, 1, 2), (0, 1, 3), (0, 1, 4)])


def off_centre(axes):
    return lambda centres: np.abs(centres[:, :axes] - 0.5).max(1) > 0.2


UNIT_CUBES = {
    "interval": lambda: SimplicialComplex([0, 0.3, 1, 0.4], [(0, 1), (3, 1), (3, 2)]),
    **{f"delaunay{n}": lambda n=n: delaunay(n, 12) for n in (2, 3, 4)},
    **{name: lambda name=name: box(name, 3) for name in (*CUTS, "pyramid")},
    "quads and triangles": lambda: quads_and_triangles(4),
    "all solids": lambda: all_solids(3),
}
WITH_BETTI = {
    "helix": (lambda: helix(9), [1, 0]),
    "sphere": (lambda: sphere(40), [1, 0, 1]),
    "torus": (lambda: torus(6), [1, 2, 1]),
    "quad torus": (lambda: torus(6, "quad"), [1, 2, 1]),
    "moebius": (moebius, [1, 1, 0]),
    "projective plane": (projective_plane, [1, 0, 0]),
    "t-joint": (t_joint, [1, 0, 0]),
    "ring": (lambda: box("hexahedron", 3, keep=off_centre(2)), [1, 1, 0, 0]),
    "cavity": (lambda: box("tetra", 3, keep=off_centre(3)), [1, 0, 1, 0]),
    "4-sphere": (
        lambda: SimplicialComplex(None, [np.delete(np.arange(6), i) for i in range(6)]),
        [1, 0, 0, 0, 1],
    ),
}
EVERY = UNIT_CUBES | {name: make for name, (make, _) in WITH_BETTI.items()}
GRIDS = {
    f"grid{n}": lambda n=n: CubicalComplex(*(np.linspace(0, 1, 3 + i) ** 1.5 for i in range(n)))
    for n in (1, 2, 3)
}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """Threads only slow these small matrices down on a busy machine."""
    with threadpool_limits(1):
        yield


def order(sizes, errors):
    """The slope of the error against the cell size."""
    return -np.polyfit(np.log(sizes), np.log(errors), 1)[0]


def random_cochain(complex, k, seed=0):
    return Cochain(complex, Form(k), np.random.default_rng(seed).standard_normal(complex.count(k)))


def assert_close(actual, expected, tolerance=1e-10):
    actual, expected = (x.toarray() if sparse.issparse(x) else x for x in (actual, expected))
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1)
    )
