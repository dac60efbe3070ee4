from itertools import combinations

import numpy as np
import pytest
from dec_meshes import (
    EVERY,
    UNIT_CUBES,
    WITH_BETTI,
    all_solids,
    assert_close,
    box,
    delaunay,
    moebius,
    sphere,
    t_joint,
    torus,
)

from tonti.dec import (
    CubicalComplex,
    FormTypeError,
    Graph,
    InputError,
    SimplicialComplex,
    flat,
    mesh_complex,
)
from tonti.dec.numbering import number_keys


@pytest.mark.parametrize("name", EVERY)
def test_d_twice_is_zero_and_edges_match_d(name):
    mesh = EVERY[name]()
    for k in range(mesh.dimension - 1):
        assert (mesh.d(k + 1) @ mesh.d(k)).count_nonzero() == 0
        assert (mesh.dual_d(k + 1) @ mesh.dual_d(k)).count_nonzero() == 0
    u = np.random.default_rng(0).random(mesh.count(0))
    assert_close(mesh.d(0) @ u, u[mesh.edges[:, 1]] - u[mesh.edges[:, 0]])


@pytest.mark.parametrize("dimension", [2, 3, 4])
def test_faces_are_the_subsets_of_the_cells(dimension):
    mesh = delaunay(dimension, 15)
    for k in range(dimension):
        subsets = {face for cell in mesh.cells for face in combinations(sorted(cell), k + 1)}
        assert list(map(tuple, mesh.simplices(k))) == sorted(subsets)


@pytest.mark.parametrize("largest", [50, 2**62])
def test_keys_are_ranked_whether_or_not_their_positions_fit_beside_them(largest):
    draw = np.random.default_rng(0)
    keys = draw.choice(draw.integers(0, largest, 40), 200_000)
    _, first, ranks = np.unique(keys, return_index=True, return_inverse=True)
    np.testing.assert_array_equal(np.concatenate(number_keys(keys)), np.r_[ranks, first])


@pytest.mark.parametrize("name", WITH_BETTI)
def test_betti_numbers_of_known_spaces(name):
    make, betti = WITH_BETTI[name]
    assert make().betti() == betti


@pytest.mark.parametrize("seed", range(6))
def test_betti_numbers_of_random_complexes_match_dense_ranks(seed):
    draw, n = np.random.default_rng(seed), 2 + seed % 2
    cells = np.array(list(combinations(range(12), n + 1)))
    mesh = SimplicialComplex(None, cells[draw.random(len(cells)) < 0.1 + 0.04 * seed])
    ranks = [0, *(np.linalg.matrix_rank(mesh.d(k).toarray()) for k in range(n)), 0]
    assert mesh.betti() == [mesh.count(k) - ranks[k] - ranks[k + 1] for k in range(n + 1)]


def test_a_periodic_grid_is_a_torus_or_a_cylinder():
    axes = [0, 1, 3], [0, 1, 2, 4], [0, 2, 3, 4]
    assert CubicalComplex(*axes, periodic=True).betti() == [1, 3, 3, 1]
    cylinder = CubicalComplex(*axes[:2], periodic=(False, True))
    assert cylinder.betti() == [1, 1, 0]
    assert set(cylinder.points[cylinder.boundary_points, 0]) == {0, 3}


@pytest.mark.parametrize("name", UNIT_CUBES)
def test_the_boundary_of_the_unit_cube(name):
    mesh = UNIT_CUBES[name]()
    n, (surface, points) = mesh.dimension, mesh.boundary()
    assert_close(points, np.flatnonzero((mesh.points % 1 == 0).any(1)))
    assert_close(points, mesh.boundary_points)
    assert_close(surface.volumes(n - 1).sum(), 2 * n)
    assert mesh.betti() == [1] + [0] * n


@pytest.mark.parametrize("name", [name for name in UNIT_CUBES if name != "interval"])
def test_stokes_on_a_random_region(name):
    mesh, draw = UNIT_CUBES[name]().oriented(), np.random.default_rng(1)
    n = mesh.dimension
    mask, form = draw.random(mesh.count(n)) < 0.5, draw.standard_normal(mesh.count(n - 1))
    region, inside = mesh.subcomplex(mask)
    rim, on_rim = region.boundary()
    trace = mesh.restriction(rim, inside[on_rim], n - 1)
    assert_close((mesh.d(n - 1) @ form)[mask].sum(), (trace @ form).sum())
    assert_close(region.volumes(n), mesh.volumes(n)[mask])
    # The flux of x out of the region is n times its measure, if the rim faces outwards.
    flux = trace @ flat(mesh, lambda x: x, flux=True).values
    assert_close(flux.sum(), n * mesh.volumes(n)[mask].sum())


def test_tagged_faces_are_found_by_their_vertices():
    mesh = all_solids(3)
    on_top = mesh.corner_means(2) @ mesh.points[:, 2] > 1 - 1e-9
    lid, points = mesh.subcomplex(on_top, 2)
    assert_close(lid.volumes(2).sum(), 1)
    assert set(mesh.restriction(lid, points, 2).indices) == set(np.flatnonzero(on_top))
    assert_close(np.flatnonzero(mesh.closure(2, on_top, 0)), points)
    with pytest.raises(InputError, match="not cells of this mesh"):
        mesh.restriction(lid, points[::-1] - 1, 2)


def test_a_closed_surface_is_turned_outwards():
    ball = sphere(60).oriented()
    assert (np.linalg.det(ball.points[ball.cells]) > 0).all()
    ring = torus(5, "quad")
    quads = ring.blocks["quad"].copy()
    quads[::3] = quads[::3, ::-1]
    flipped = mesh_complex(ring.points, {"quad": quads})
    assert flipped.d(1).sum(0).any()
    assert not flipped.oriented().d(1).sum(0).any()


@pytest.mark.parametrize("name", ["hexahedron", "wedge", "pyramid"])
def test_mirrored_solids_are_turned_back(name):
    mesh = box(name, 2)
    mirrored = mesh_complex(mesh.points * [-1, 1, 1], mesh.blocks).oriented()
    assert_close(flat(mirrored, lambda x: x, flux=True).d().values, 3 * mesh.volumes(3))


def test_only_orienting_needs_an_orientable_manifold():
    with pytest.raises(InputError, match="not orientable"):
        moebius().oriented()
    with pytest.raises(InputError, match="non-manifold"):
        t_joint().oriented()
    assert moebius().boundary()[0].betti() == [1, 1]


@pytest.mark.parametrize("seed", range(4))
def test_a_cycle_basis_spans_the_kernel_of_the_boundary(seed):
    graph = Graph(np.random.default_rng(seed).integers(0, 20, (18 + 6 * seed, 2)), nodes=22)
    cycles, d = graph.cycle_basis().toarray(), graph.d(0).toarray()
    assert not (cycles @ d).any()
    assert set(np.unique(cycles)) <= {-1, 0, 1}
    nullity = len(d) - np.linalg.matrix_rank(d)
    assert len(cycles) == np.linalg.matrix_rank(cycles) == graph.betti()[1] == nullity


SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0.5, 0.5]])


@pytest.mark.parametrize(
    ("points", "blocks", "message"),
    [
        (SQUARE, {"triangle": [[0, 1, 2], [0, 4, 2]]}, "triangle 1 .* degenerate"),
        (SQUARE * 1e-9 + 0.1, {"triangle": [[0, 4, 2]]}, "degenerate"),
        (SQUARE * [0.3, 0.7] + 1e7, {"triangle": [[0, 4, 2]]}, "degenerate"),
        (SQUARE, {"triangle": [[0, 1, 1]]}, "degenerate"),
        (SQUARE, {"tetra": [[0, 1, 2, 3]]}, "degenerate"),
        (SQUARE, {"quad": [[0, 1, 3, 2]]}, "degenerate"),
        (SQUARE, {"quad": [[0, 1, 2, 2]]}, "degenerate"),
        (SQUARE, {"triangle": [[0, 1, 2], [0, 2, 3], [2, 1, 0]]}, "2 repeats triangle 0"),
        (SQUARE, {"triangle": [[0, 1, 5]]}, "point 5"),
        (SQUARE, {"triangle": [[0, 1, -1]]}, "point -1"),
        (SQUARE, {"triangle": [[0, 1, 2, 3]]}, "shape"),
        (SQUARE, {"triangle": [[0.0, 1, 2]]}, "integer"),
        (SQUARE, {"triangle": [[0, 1, 2]], "line": [[0, 1]]}, "one dimension"),
        (SQUARE, {"triangle6": [[0, 1, 2, 3, 4, 4]]}, "unknown cell type"),
        (SQUARE, {"triangle": [[0, 1, 2], [0, 1]]}, "one length"),
        (SQUARE + 1j, {"triangle": [[0, 1, 2]]}, "real numbers"),
        (SQUARE, [[0, 1, 2]], "map cell types"),
        (SQUARE, {}, "at least one cell"),
        (SQUARE * np.nan, {"triangle": [[0, 1, 2]]}, "finite"),
    ],
)
def test_bad_meshes_are_refused_with_the_cause(points, blocks, message):
    with pytest.raises(InputError, match=message):
        mesh_complex(points, blocks)


@pytest.mark.parametrize("scale", [(1e-9, 1e-9), (1e9, 1e9), (1, 1e-8)])
def test_small_large_and_thin_cells_are_not_degenerate(scale):
    for blocks in ({"triangle": [[0, 1, 2], [0, 2, 3]]}, {"quad": [[0, 1, 2, 3]]}):
        assert_close(mesh_complex(SQUARE * scale, blocks).volumes(2).sum() / np.prod(scale), 1)


def test_impossible_lengths_and_degrees_are_refused():
    with pytest.raises(InputError, match="degenerate"):
        SimplicialComplex(None, [[0, 1, 2]], lambda a, b: (b - a) ** 2)
    with pytest.raises(FormTypeError, match="no primal 3-form"):
        sphere(10).star(3)
    with pytest.raises(FormTypeError, match="no coboundary"):
        sphere(10).d(-1)
    with pytest.raises(InputError, match="no boundary"):
        sphere(10).boundary()
