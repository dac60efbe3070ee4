"""Spectra of small and degenerate complexes, and the forms in which solves take their data."""

from itertools import combinations

import numpy as np
import pytest
from dec_meshes import assert_close, box, one_thread, random_cochain, sphere, torus  # noqa: F401
from scipy.spatial import Delaunay

from tonti.dec import (
    CubicalComplex,
    FormTypeError,
    Graph,
    InputError,
    SimplicialComplex,
    de_rham,
    flat,
    harmonic_forms,
    hodge_decomposition,
    solve_laplacian,
    solve_poisson,
    spectrum,
)


@pytest.mark.parametrize("name", ["triangle", "quad", "tetra"])
def test_whole_spectra_are_those_of_the_laplacian(name):
    mesh = box(name, 2 if name == "tetra" else 4)
    for k in range(mesh.dimension + 1):
        size = mesh.count(k)
        laplacian = mesh.laplacian(k) @ np.eye(size)
        expected = np.sort(np.linalg.eigvals(laplacian).real)
        for count in (2, size // 2, size):
            values, forms = spectrum(mesh, k, count)
            vectors = np.transpose([form.values for form in forms])
            assert_close(values, expected[:count], 1e-8)
            assert_close(laplacian @ vectors, vectors * values, 1e-8)
            assert_close(vectors.T @ mesh.inner_product(k) @ vectors, np.eye(count), 1e-8)


@pytest.mark.parametrize(("leaves", "count"), [(3, 4), (30, 4), (600, 12)])
def test_a_star_graph_has_one_multiple_eigenvalue(leaves, count):
    star = Graph([(0, leaf + 1) for leaf in range(leaves)])
    assert_close(spectrum(star, 0, count)[0], [0, *[2] * (leaves - 1), 4][:count], 1e-8)


def test_every_copy_of_a_multiple_eigenvalue_is_found():
    rings = Graph([(10 * r + i, 10 * r + (i + 1) % 10) for r in range(60) for i in range(10)])
    assert_close(spectrum(rings, 0, 64)[0], [0] * 60 + [2 - 2 * np.cos(np.pi / 5)] * 4, 1e-8)
    grid = CubicalComplex(*[np.arange(9.0)] * 3, periodic=True)
    line = 2 - 2 * np.cos(np.pi * np.arange(8) / 4)
    expected = np.sort(np.add.outer(np.add.outer(line, line), line).ravel()).repeat(3)
    assert_close(spectrum(grid, 1, 40)[0], expected[:40], 1e-8)


def test_a_point_in_no_cell_adds_a_zero_eigenvalue():
    graph = Graph(list(combinations(range(3), 2)), nodes=4)
    assert_close(graph.laplacian(0).toarray(), np.pad(3 * np.eye(3) - 1, (0, 1)))
    assert_close(spectrum(graph, 0, 4)[0], [0, 0, 3, 3])
    assert_close(spectrum(graph, 1, 3)[0], [0, 3, 3])
    assert len(harmonic_forms(graph, 0)) == 2
    assert hodge_decomposition(random_cochain(graph, 0)).coexact.values[3] == pytest.approx(0)
    mesh = box("triangle", 4)
    stray = SimplicialComplex(np.r_[mesh.points, [[5, 5]]], mesh.blocks["triangle"])
    assert_close(spectrum(stray, 0, 5)[0], np.r_[0, spectrum(mesh, 0, 4)[0]])


@pytest.mark.parametrize("n", [12, 60])
def test_an_imbalance_beyond_discretisation_is_refused(n):
    mesh = box("triangle", n)
    with pytest.raises(InputError, match="do not balance"):
        solve_poisson(mesh, 1, inflow=-0.24)
    wave = de_rham(mesh, 0, lambda p: np.cos(np.pi * p[:, 0]) + 0.03)
    for solve in (solve_laplacian, lambda source: solve_poisson(mesh, source)):
        with pytest.raises(InputError, match="do not balance"):
            solve(wave)


def test_a_small_harmonic_part_is_refused_on_a_fine_mesh():
    ring = torus(40)
    harmonic = harmonic_forms(ring, 1)[0]
    exact = de_rham(ring, 0, lambda p: p[:, 0]).d()
    with pytest.raises(InputError, match="harmonic part"):
        solve_laplacian(exact / exact.inner(exact) ** 0.5 + 0.05 * harmonic)


@pytest.mark.parametrize("rings", [2, 4, 12])
def test_sources_that_balance_before_discretisation_are_solved(rings):
    circles = [
        r / rings * np.exp(2j * np.pi * np.arange(6 * r) / (6 * r)) for r in range(1, rings + 1)
    ]
    z = np.concatenate([[0], *circles])
    points = np.c_[z.real, z.imag]
    disc = SimplicialComplex(points, Delaunay(points).simplices)
    assert np.ptp(solve_poisson(disc, 1, inflow=-0.5).values) == pytest.approx(0.25, rel=0.1)
    u = solve_poisson(box("triangle", 6 * rings), lambda p: np.where(p[:, 0] < 0.5, 1, -1))
    assert np.ptp(u.values) == pytest.approx(0.25, rel=0.1)
    ball = sphere(50 * rings)
    zonal = 3 * ball.points[:, 2] ** 2 - 1
    assert np.abs(solve_poisson(ball, 6 * zonal).values - zonal).max() < 0.5


@pytest.mark.parametrize("mesh", [box("triangle", 5), CubicalComplex(*[np.linspace(0, 1, 6)] * 2)])
def test_poisson_takes_functions_cochains_and_masks(mesh):
    def height(p):
        return p[:, 1] + 1

    mask, numbers = mesh.on_boundary(0), height(mesh.points)
    cochain = de_rham(mesh, 0, height)
    expected = solve_poisson(mesh, numbers, mesh.boundary_points, numbers[mask]).values
    for source, fixed, values in (
        (height, mask.astype(int), height),
        (cochain, mask * 1.0, cochain),
        (cochain.star(), mesh.boundary_points[::-1], height),
    ):
        assert_close(solve_poisson(mesh, source, fixed, values).values, expected)
    u = solve_poisson(
        mesh,
        fixed=lambda p: p[:, 0] == 0,
        inflow=lambda p: 2 * np.isclose(p[:, 0], 1),
        weights=lambda p: 2,
    )
    assert_close(u.values, mesh.points[:, 0])
    with pytest.raises(FormTypeError, match="source needs a primal 0-form, not a primal 1-form"):
        solve_poisson(mesh, cochain.d(), mask)
    with pytest.raises(InputError, match="no coordinates"):
        solve_poisson(Graph([(0, 1)]), height, [0])


def test_a_cochain_gives_back_its_complex_and_refuses_bare_arrays():
    mesh = box("triangle", 2)
    wind = flat(mesh, [1, 0])
    assert wind.complex is wind.d().complex is mesh
    assert_close(sum([wind, wind]).values, 2 * wind.values)
    for misuse in (
        lambda: wind.values + wind,
        lambda: wind.values - wind,
        lambda: wind / wind,
        lambda: mesh.d(1) @ wind,
    ):
        with pytest.raises(FormTypeError, match="primal 1-form"):
            misuse()
