from math import comb

import numpy as np
import pytest
import torch
from dec_meshes import (
    EVERY,
    GRIDS,
    UNIT_CUBES,
    assert_close,
    box,
    delaunay,
    lattice,
    one_thread,  # noqa: F401
    random_cochain,
    torus,
)
from scipy import sparse
from scipy.stats import special_ortho_group

from tonti.dec import (
    Cochain,
    CubicalComplex,
    Form,
    FormTypeError,
    Graph,
    InputError,
    SimplicialComplex,
    de_rham,
    flat,
    mesh_complex,
    to_torch,
)
from tonti.dec.shapes import shape_named


def kinds(mesh):
    simplicial = ["circumcentric"] if isinstance(mesh, SimplicialComplex) else []
    return [None, "barycentric", "galerkin", *simplicial]


def test_the_signed_stars_of_an_obtuse_kite():
    kite = SimplicialComplex([[0, 0], [2, 0], [1, 0.25], [1, -0.25]], [[0, 1, 2], [0, 1, 3]])
    # Both circumcentres lie 1.875 beyond the long edge.
    assert_close(kite.dual_volumes(1, "circumcentric")[0], -3.75)
    assert_close(kite.dual_volumes(0, "circumcentric"), [-0.8125, -0.8125, 1.0625, 1.0625])
    assert_close(kite.dual_volumes(1, "barycentric")[0], 2 * 0.25 / 3)
    assert_close(kite.dual_volumes(0), np.array([2, 2, 1, 1]) / 12)
    assert_close(kite.star(1), kite.star(1, "circumcentric"))


@pytest.mark.parametrize("name", UNIT_CUBES | GRIDS)
def test_every_star_of_vertices_sums_to_the_measure(name):
    mesh = (UNIT_CUBES | GRIDS)[name]()
    weights = np.random.default_rng(0).random(mesh.count(mesh.dimension))
    assert (mesh.star(0).diagonal() > 0).all()
    for kind in kinds(mesh):
        assert_close(mesh.star(0, kind).sum(), 1)
        assert_close(mesh.star(0, kind, weights).sum(), weights @ mesh.volumes(mesh.dimension))


@pytest.mark.parametrize("n", [2, 3, 4])
def test_cells_times_their_signed_duals_fill_the_measure(n):
    mesh = delaunay(n, 12)
    assert (mesh.dual_volumes(n - 1, "circumcentric") < 0).any()
    for k in range(n + 1):
        for kind in (None, "circumcentric"):
            assert_close(mesh.volumes(k) @ mesh.dual_volumes(k, kind), comb(n, k))


@pytest.mark.parametrize("name", UNIT_CUBES | GRIDS)
def test_the_default_stiffness_is_exact_on_linear_fields(name):
    mesh = (UNIT_CUBES | GRIDS)[name]()
    slope = np.arange(1.0, mesh.dimension + 1)
    u, stiffness = mesh.points @ slope, mesh.d(0).T @ mesh.star(1) @ mesh.d(0)
    assert_close(u @ stiffness @ u, slope @ slope)
    assert_close((stiffness @ u) * ~mesh.on_boundary(0), 0)
    assert np.linalg.eigvalsh(stiffness.toarray())[1] > 1e-3


@pytest.mark.parametrize("name", UNIT_CUBES | GRIDS)
def test_the_inner_product_is_definite_and_exact_on_constant_forms(name):
    mesh = (UNIT_CUBES | GRIDS)[name]()
    for k in range(mesh.dimension + 1):
        components = np.random.default_rng(k).standard_normal(comb(mesh.dimension, k))
        form = de_rham(mesh, k, components)
        assert_close(form.inner(form), components @ components)
        assert np.linalg.eigvalsh(mesh.inner_product(k).toarray())[0] > 0


@pytest.mark.parametrize("name", ["delaunay3", "delaunay4", "hexahedron", "wedge", "pyramid"])
def test_constant_forms_are_coclosed_inside_meshes_with_flat_faces(name):
    mesh = UNIT_CUBES[name]() if "delaunay" in name else box(name, 3, jitter=0)
    if "delaunay" not in name:  # a projective map keeps faces flat, but not parallel
        mesh = mesh_complex(mesh.points / (1 + mesh.points @ [[0.5], [0.3], [0.2]]), mesh.blocks)
    for k in range(1, mesh.dimension + 1):
        form = de_rham(mesh, k, np.arange(1.0, comb(mesh.dimension, k) + 1)).values
        for kind in {None, "circumcentric"} & set(kinds(mesh)):
            assert_close(
                (mesh.d(k - 1).T @ mesh.star(k, kind) @ form) * ~mesh.on_boundary(k - 1), 0, 1e-8
            )


@pytest.mark.parametrize("name", ["hexahedron", "wedge", "pyramid", "all solids"])
def test_uniform_fluxes_pass_the_patch_test_through_warped_faces(name):
    mesh, draw = UNIT_CUBES[name](), np.random.default_rng(0)
    blocks = {kind: cells.copy() for kind, cells in mesh.blocks.items()}
    for kind, cells in blocks.items():
        cells[::2] = cells[::2, shape_named(kind).mirror]
    for each in (mesh, mesh_complex(mesh.points, blocks)):
        inner, flux = ~each.on_boundary(1), flat(each, [1, -2, 3], flux=True).values
        assert_close((each.d(1).T @ each.star(2) @ flux)[inner], 0)
        assert np.abs(each.d(1).T @ each.star(2, "galerkin") @ flux)[inner].max() > 1e-3
        weights = 10 ** draw.uniform(-3, 3, each.count(3))
        star = each.star(2, weights=weights)
        assert flux @ star @ flux == pytest.approx(14 * weights @ each.volumes(3))
        assert np.linalg.eigvalsh(star.toarray())[0] > 0


def test_a_warped_boundary_face_disturbs_only_its_own_cell():
    cube = box("hexahedron", 4)
    mesh = mesh_complex(cube.points + 0.3 * cube.points.prod(1)[:, None], cube.blocks)
    near = mesh.closure(3, abs(mesh.d(2)) @ mesh.on_boundary(2) > 0, 1)
    flux = flat(mesh, [1, -2, 3], flux=True)
    assert_close((mesh.d(1).T @ mesh.star(2) @ flux.values)[~near], 0)
    assert flux.inner(flux) == pytest.approx(14 * mesh.volumes(3).sum())


def test_flat_faces_couple_only_within_cells():
    mesh = box("hexahedron", 3, jitter=0)
    mesh = mesh_complex(mesh.points / (1 + mesh.points @ [[0.5], [0.3], [0.2]]), mesh.blocks)
    assert mesh.star(2).nnz == (abs(mesh.d(2)).T @ abs(mesh.d(2))).nnz


@pytest.mark.parametrize("name", ["quad", "hexahedron"])
@pytest.mark.parametrize("kind", ["galerkin", "barycentric"])
def test_a_mesh_of_boxes_has_the_stars_of_the_grid(name, kind):
    even = box(name, 2, jitter=0)
    mesh, n = mesh_complex(even.points**2, even.blocks), even.dimension
    grid, weights = CubicalComplex(*[[0, 0.25, 1]] * n), np.arange(1, 2**n + 1)
    for k in range(n + 1):
        spectra = [np.linalg.eigvalsh(c.star(k, kind, weights).toarray()) for c in (mesh, grid)]
        assert_close(*spectra)
        assert_close(grid.star(k, kind, 2), 2 * grid.star(k, kind))


@pytest.mark.parametrize("name", EVERY)
def test_star_twice_has_the_textbook_sign(name):
    mesh = EVERY[name]()
    n = mesh.dimension
    for k in range(n + 1):
        form = random_cochain(mesh, k)
        for kind in ("barycentric", "galerkin"):
            twice = form.star(kind=kind).star(kind=kind)
            assert_close(twice.values, (-1) ** (k * (n - k)) * form.values, 1e-7)


@pytest.mark.parametrize("name", [*UNIT_CUBES, "sphere", "quad torus", "moebius", "helix"])
def test_renumbering_flipping_and_rigid_motion_change_nothing(name):
    mesh, draw = EVERY[name](), np.random.default_rng(3)
    renamed, points = draw.permutation(mesh.count(0)), np.empty((mesh.count(0), 5))
    rotation = special_ortho_group.rvs(5, random_state=draw)[: mesh.points.shape[1]]
    if mesh.dimension == 3:
        points, rotation = points[:, :3], -special_ortho_group.rvs(3, random_state=draw)
    points[renamed] = mesh.points @ rotation + 10
    blocks = {name: draw.permutation(renamed[cells]) for name, cells in mesh.blocks.items()}
    for cells in (blocks[name] for name in blocks.keys() & {"line", "triangle", "quad", "tetra"}):
        cells[::2] = np.roll(cells[::2, ::-1], 1, axis=1)
    moved = mesh_complex(points, blocks)
    for k in range(mesh.dimension + 1):
        selection = moved.restriction(mesh, renamed, k)
        for kind in kinds(mesh):
            assert_close(selection @ moved.star(k, kind) @ selection.T, mesh.star(k, kind), 1e-8)


@pytest.mark.parametrize("n", [2, 3])
def test_edge_lengths_alone_give_the_same_stars(n):
    mesh = box("triangle" if n == 2 else "tetra", 2)
    abstract = SimplicialComplex(
        None, mesh.cells, lambda a, b: np.linalg.norm(mesh.points[a] - mesh.points[b], axis=1)
    )
    for k in range(n + 1):
        for kind in kinds(mesh):
            assert_close(abstract.star(k, kind), mesh.star(k, kind))
    assert_close(abstract.boundary()[0].volumes(n - 1).sum(), 2 * n)


def test_a_path_graph_has_the_stars_of_a_line():
    line, graph = CubicalComplex([0, 1, 3, 7]), Graph([[0, 1], [1, 2], [2, 3]], [1, 2, 4])
    for k in (0, 1):
        for kind in (None, "galerkin"):
            assert_close(graph.star(k, kind, [1, 5, 2]), line.star(k, kind, [1, 5, 2]))


def test_the_zero_duals_of_right_triangles_are_not_inverted():
    points, boxes = lattice(3, 2, 0)
    turned = points @ special_ortho_group.rvs(2, random_state=0) * 1e-6
    mesh = SimplicialComplex(turned, np.r_[boxes[:, :3], boxes[:, [0, 2, 3]]])
    with pytest.raises(InputError, match="9 of its dual cells have no measure"):
        mesh.dual_star(1)
    assert np.isfinite(random_cochain(mesh, 1).laplacian().values).all()


@pytest.mark.parametrize("name", ["delaunay2", "tetra", "all solids", "moebius", "t-joint"])
def test_the_codifferential_is_the_adjoint_of_d(name):
    mesh = EVERY[name]()
    for k in range(mesh.dimension):
        a, b = random_cochain(mesh, k), random_cochain(mesh, k + 1, seed=1)
        assert a.d().inner(b) == pytest.approx(a.inner(b.codifferential()))
        assert_close(a.laplacian().d().values, a.d().laplacian().values, 1e-7)


@pytest.mark.parametrize("name", ["delaunay2", "delaunay3", "delaunay4"])
def test_the_codifferential_is_star_d_star_with_the_textbook_sign(name):
    mesh, kind = EVERY[name](), "barycentric"
    n = mesh.dimension
    for k in range(1, n + 1):
        form = random_cochain(mesh, k)
        expected = (-1) ** (n * (k - 1) + 1) * form.star(kind=kind).d().star(kind=kind)
        assert_close(form.codifferential(kind=kind).values, expected.values)
        assert sparse.issparse(mesh.laplacian(k, kind))


def test_autograd_passes_through_the_operators():
    mesh = torus(5)
    u = torch.tensor(random_cochain(mesh, 0).values, requires_grad=True)
    slope = to_torch(mesh.d(0)) @ u
    (slope @ (to_torch(mesh.star(1)) @ slope) / 2).backward()
    assert_close(u.grad.numpy(), mesh.d(0).T @ mesh.star(1) @ mesh.d(0) @ u.detach().numpy())
    with pytest.raises(InputError, match="only sparse"):
        to_torch(mesh.laplacian(1))


def test_misuse_names_the_cause():
    mesh = box("quad", 2)
    u, flow = random_cochain(mesh, 0), random_cochain(mesh, 1)
    with pytest.raises(FormTypeError, match="primal 1-form and a dual 1-form"):
        flow - flow.star()
    with pytest.raises(FormTypeError, match="primal 0-form and a primal 1-form"):
        u.inner(flow)
    with pytest.raises(FormTypeError, match="primal 0-form and a primal 1-form"):
        u * flow
    with pytest.raises(FormTypeError, match="primal 1-form, not a dual 1-form"):
        flow.star().codifferential()
    with pytest.raises(FormTypeError, match="different complexes"):
        u + Cochain(box("quad", 2), Form(0), u.values)
    with pytest.raises(InputError, match="only simplices"):
        mesh.star(1, "circumcentric")
    with pytest.raises(InputError, match="no star 'voronoi'"):
        mesh.star(1, "voronoi")
    with pytest.raises(InputError, match="each of the 4 2-cells"):
        mesh.star(1, weights=[1, 2])
