import numpy as np
import pytest
from dec_meshes import (
    GRIDS,
    UNIT_CUBES,
    assert_close,
    box,
    order,
    random_cochain,
    sphere,
)

from tonti.dec import (
    Cochain,
    CubicalComplex,
    Form,
    FormTypeError,
    Graph,
    InputError,
    de_rham,
    flat,
    from_staggered,
    interpolate,
    sharp,
    to_staggered,
    wedge,
)

SPACES = UNIT_CUBES | GRIDS
SOLIDS = ["delaunay3", "hexahedron", "wedge", "pyramid", "all solids", "grid3"]


def field(p):
    x, y, z = p.T
    return np.c_[x * y, y * z**2, x**2 - z * y]


def curl(p):
    x, y, z = p.T
    return np.c_[-z - 2 * y * z, -2 * x, -x]


@pytest.mark.parametrize("name", SOLIDS)
def test_d_is_grad_curl_and_div(name):
    space = SPACES[name]()
    potential = de_rham(space, 0, lambda p: p.prod(1))
    assert_close(
        potential.d().values, flat(space, lambda p: p[:, [1, 0, 0]] * p[:, [2, 2, 1]]).values
    )
    assert_close(flat(space, field).d().values, flat(space, curl, flux=True).values)
    divergence = de_rham(space, 3, lambda p: p[:, 2] ** 2)
    assert_close(flat(space, field, flux=True, order=4).d().values, divergence.values)


@pytest.mark.parametrize("name", SPACES)
def test_interpolation_and_sharp_are_exact_on_linear_potentials(name):
    space, draw = SPACES[name](), np.random.default_rng(0)
    n = space.dimension
    slope, points = draw.standard_normal(n), np.r_[draw.random((30, n)), space.points]
    u = de_rham(space, 0, space.points @ slope)
    assert_close(interpolate(u, points), points @ slope, 1e-7)
    assert_close(interpolate(u.d(), points).reshape(-1, n) - slope, 0, 1e-5)
    assert_close(sharp(u.d()) - slope, 0)
    assert_close(sharp(u.d(), at="points") - slope, 0)
    assert np.isnan(interpolate(u, [[1.01] * n])).all()


@pytest.mark.parametrize("name", ["delaunay2", "delaunay3", "delaunay4", "grid2", "grid3"])
def test_de_rham_undoes_whitney_interpolation(name):
    space = SPACES[name]()
    for k in range(space.dimension + 1):
        form = random_cochain(space, k)
        again = de_rham(space, k, lambda p, form=form: interpolate(form, p), order=1)
        assert_close(again.values, form.values, 1e-8)


@pytest.mark.parametrize("name", ["quad", "hexahedron", "wedge", "pyramid"])
def test_undistorted_cells_hold_uniform_densities_and_radial_fluxes(name):
    mesh = box(name, 2, jitter=0)
    n = mesh.dimension
    points = np.random.default_rng(0).random((40, n))
    radial = flat(mesh, lambda x: x + 1, flux=True)
    assert_close(interpolate(radial.d(), points), n)
    assert_close(np.abs(interpolate(radial, points)), points[:, ::-1] + 1)


@pytest.mark.parametrize("name", ["delaunay2", "delaunay3", "grid2", "grid3"])
def test_a_uniform_flux_comes_back(name):
    space = SPACES[name]()
    velocity = np.arange(1.0, space.dimension + 1)
    assert_close(sharp(flat(space, velocity, flux=True), flux=True) - velocity, 0)
    at_vertices, exact = (flat(space, f, flux=True) for f in (space.points, lambda x: x))
    assert_close(at_vertices.values, exact.values)


@pytest.mark.parametrize("name", SPACES)
def test_wedge_is_graded_commutative_and_obeys_leibniz(name):
    space = SPACES[name]()
    n = space.dimension
    for j in range(n + 1):
        for k in range(n + 1 - j):
            a, b = random_cochain(space, j), random_cochain(space, k, seed=1)
            assert_close(wedge(a, b).values, (-1) ** (j * k) * wedge(b, a).values)
            if j + k < n:
                expected = wedge(a.d(), b) + (-1) ** j * wedge(a, b.d())
                assert_close(wedge(a, b).d().values, expected.values)
        assert_close(wedge(de_rham(space, 0, 1), a).values, a.values)


def test_a_graph_has_wedges_but_no_fields():
    graph = Graph([[0, 1], [1, 0], [1, 2], [2, 2]])
    u, v = Cochain(graph, Form(0), [1, 3, 7]), random_cochain(graph, 0)
    flow = Cochain(graph, Form(1), [1, 2, 3, 4])
    assert_close(wedge(u, flow).values, [2, 4, 15, 28])
    assert_close(wedge(u, v).d().values, (wedge(u.d(), v) + wedge(u, v.d())).values)
    with pytest.raises(FormTypeError, match="no wedge in 1 dimension"):
        wedge(flow, flow)
    for needs_coordinates in (
        lambda: de_rham(graph, 0, 1),
        lambda: flat(graph, [1]),
        lambda: sharp(flow),
        lambda: interpolate(u, [[0]]),
    ):
        with pytest.raises(InputError, match="a Graph has no coordinates"):
            needs_coordinates()


@pytest.mark.parametrize("name", SOLIDS)
def test_the_wedge_of_constant_vectors_is_their_cross_product(name):
    space, (a, b) = SPACES[name](), np.random.default_rng(0).standard_normal((2, 3))
    expected = flat(space, np.cross(a, b), flux=True)
    assert_close(wedge(flat(space, a), flat(space, b)).values, expected.values)


@pytest.mark.parametrize("name", ["triangle", "quad", "tetra", "hexahedron", "wedge", "pyramid"])
def test_whitney_forms_converge_at_their_orders(name):
    n, sizes, errors = box(name, 1).dimension, [3, 6], []
    points = np.random.default_rng(0).random((150, n))
    for size in sizes:
        mesh = box(name, size)
        scalar = interpolate(de_rham(mesh, 0, lambda p: np.sin(p.sum(1))), points)
        vector = interpolate(flat(mesh, lambda p: np.sin(p[:, ::-1])), points)
        misses = scalar - np.sin(points.sum(1)), vector - np.sin(points[:, ::-1])
        errors.append([np.sqrt(np.mean(miss**2)) for miss in misses])
    assert order(sizes, errors) == pytest.approx([2, 1], abs=0.3)


def test_points_of_a_curved_surface_find_their_cells():
    ball, points = sphere(800), sphere(50).points
    height = de_rham(ball, 0, lambda p: p[:, 2])
    assert_close(interpolate(height, points), points[:, 2], 0.01)
    assert_close(sharp(height.d(), at="points"), [0, 0, 1] - ball.points * ball.points[:, 2:], 0.05)


def test_a_periodic_grid_wraps():
    grid = CubicalComplex([0, 1, 3, 4], periodic=True)
    u = de_rham(grid, 0, [5, 1, 2])
    assert_close(u.d().values, [-4, 1, 3])
    assert_close(interpolate(u, [[3.5], [-0.5], [9]]), [3.5, 3.5, 1])


def test_yee_arrays_take_the_curl_by_differences():
    grid = GRIDS["grid3"]()
    hx, hy, hz = np.meshgrid(*grid.lengths, indexing="ij", sparse=True)
    ex, ey, ez = to_staggered(random_cochain(grid, 1))
    bx, by, bz = to_staggered(from_staggered(grid, [ex, ey, ez]).d(), flux=True)
    assert_close(bx, np.diff(ez, axis=1) / hy - np.diff(ey, axis=2) / hz)
    assert_close(by, np.diff(ex, axis=2) / hz - np.diff(ez, axis=0) / hx)
    assert_close(bz, np.diff(ey, axis=0) / hx - np.diff(ex, axis=1) / hy)


def test_mac_arrays_take_the_divergence_by_differences():
    grid, draw = CubicalComplex([0, 1, 2, 3], [0, 2, 4]), np.random.default_rng(0)
    u, v = draw.random((4, 2)), draw.random((3, 3))
    divergence = from_staggered(grid, [u, v], flux=True).d().star().values
    assert_close(divergence, (np.diff(u, axis=0) + np.diff(v, axis=1) / 2).ravel())
    with pytest.raises(InputError, match=r"shapes \[\(4, 2\), \(3, 3\)\]"):
        from_staggered(grid, [v, u], flux=True)


def test_misuse_names_the_cause():
    mesh = box("triangle", 2)
    flow = random_cochain(mesh, 1)
    with pytest.raises(FormTypeError, match="primal 1-form and a dual 1-form"):
        wedge(flow, flow.star())
    with pytest.raises(FormTypeError, match="primal 1-form and a primal 2-form"):
        wedge(flow, flow.d())
    with pytest.raises(FormTypeError, match="primal 1-form, not a primal 2-form"):
        sharp(flow.d())
    with pytest.raises(InputError, match="2 components"):
        flat(mesh, [1, 2, 3])
    with pytest.raises(InputError, match="fill their space"):
        flat(sphere(10), [1, 2, 3], flux=True)
