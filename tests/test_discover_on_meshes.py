import json
from dataclasses import replace

import meshio
import numpy as np
import pytest
import torch
from known import coefficients, noisy
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import ConvexHull, Delaunay
from scipy.special import j0

import tonti
from tonti.dec import SimplicialComplex
from tonti.dec.patches import Patch
from tonti.dec.sites import Sites
from tonti.inet.noise import estimate_noise_on_mesh
from tonti.inet.sparse import Sparse, SparseProducts
from tonti.meshes.formats import MeshFile, write_mesh


def triangles(side=40, grading=1.0):
    line = np.linspace(0, 1, side)
    points = np.stack(np.meshgrid(line, line), -1).reshape(-1, 2)
    draw = np.random.default_rng(0)
    points += ((points > 0) & (points < 1)) * draw.uniform(-0.3, 0.3, points.shape) / side
    points = draw.permutation(points)
    return points**grading, Delaunay(points**grading).simplices


def series(points, blocks, exponent, band, duration, noise=0.0, **others):
    draw, times = np.random.default_rng(1), np.linspace(0, duration, 60)
    k = draw.standard_normal((20, points.shape[1]))
    k *= (draw.uniform(*band, 20) / np.linalg.norm(k, axis=1))[:, None]
    in_time = np.exp(np.outer(times, [exponent(each) for each in k]) + 1j * draw.uniform(0, 7, 20))
    values = noisy((in_time @ np.exp(1j * k @ points.T)).real, noise)
    return MeshFile(points, blocks, times, {"u": values}, **others)


def heat(points, blocks, noise=0.0):
    return series(points, blocks, lambda k: -0.02 * k @ k, (5, 15), 0.5, noise)


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 1e-4), (0.1, 0.03)])
@pytest.mark.parametrize(
    ("exponent", "law"),
    [
        (lambda k: 2j * np.linalg.norm(k), {"u_tt": 1, "lap(u)": -4}),
        (lambda k: 1j * (4 * k @ k + 300) ** 0.5, {"u_tt": 1, "u": 300, "lap(u)": -4}),
        (lambda k: -0.02 * k @ k - 0.5j * k[0], {"u_t": 1, "u_x": 0.5, "lap(u)": -0.02}),
        (lambda k: -0.02 * k[0] ** 2 - 0.05 * k[1] ** 2, {"u_t": 1, "u_xx": -0.02, "u_yy": -0.05}),
    ],
)
def test_laws_on_irregular_triangles(exponent, law, noise, tolerance):
    points, cells = triangles()
    result = tonti.discover(series(points, {"triangle": cells}, exponent, (5, 15), 0.4, noise))
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx(law, rel=tolerance)


def test_heat_on_a_graded_mesh_and_on_quadrilaterals():
    points, cells = triangles(grading=1.8)
    corners = np.arange(30 * 30).reshape(30, 30)[:-1, :-1].reshape(-1, 1) + np.array([0, 30, 31, 1])
    lattice = np.indices((30, 30)).reshape(2, -1).T / 29
    for mesh in (
        heat(points, {"triangle": cells}),
        heat(lattice + 0.05 * np.sin(3 * lattice[:, ::-1]), {"quad": corners}),
    ):
        result = tonti.discover(mesh)
        assert result.verdict == "law"
        assert coefficients(result) == pytest.approx({"u_t": 1, "lap(u)": -0.02}, rel=1e-3)


def test_heat_on_a_sphere():
    points = np.random.default_rng(0).standard_normal((3000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    (x, y, z), times = points.T, np.linspace(0, 1, 50)
    harmonics = {1: x, 2: y * z, 3: 4 * x * y * z, 4: x**4 - 6 * x * x * y * y + y**4}
    values = sum(
        np.outer(np.exp(-0.1 * n * (n + 1) * times), shape) for n, shape in harmonics.items()
    )
    sphere = MeshFile(points, {"triangle": ConvexHull(points).simplices}, times, {"u": values})
    assert coefficients(tonti.discover(sphere)) == pytest.approx(
        {"u_t": 1, "lap(u)": -0.1}, rel=5e-3
    )
    with pytest.raises(tonti.InputError, match="no fixed directions"):
        tonti.fit(sphere, "advection")


def assembled(points, cells, diffusivity):
    """Linear finite elements, assembled from each triangle's own gradients."""
    frames = np.linalg.inv(np.concatenate([np.ones((len(cells), 3, 1)), points[cells]], axis=2))
    areas = 1 / abs(np.linalg.det(frames))[:, None, None] / 2
    places = np.repeat(cells, 3, axis=1).ravel(), np.tile(cells, 3).ravel()
    local = (
        np.reshape(diffusivity, (-1, 1, 1)) * frames[:, 1:].mT @ frames[:, 1:],
        (1 + np.eye(3)) / 12,
    )
    return [sparse.csc_array(((areas * part).ravel(), places)) for part in local]


def solved(points, cells, diffusivity, implicitness, start=None):
    stiffness, mass = assembled(points, cells, diffusivity)
    times = 0.04 * np.arange(40)
    step = splu(mass + 0.04 * implicitness * stiffness)
    ripples = np.cos(9 * points[:, 0] + 4 * points[:, 1]) + np.sin(14 * points.prod(axis=1))
    states = [ripples if start is None else start]
    for _ in times[1:]:
        states.append(step.solve((mass - 0.04 * (1 - implicitness) * stiffness) @ states[-1]))
    return times, np.array(states)


@pytest.mark.parametrize("implicitness", [1, 0.5])
def test_a_solvers_coarse_steps_add_no_term(implicitness):
    points, cells = triangles(24)
    times, values = solved(points, cells, 0.03, implicitness)
    result = tonti.discover(MeshFile(points, {"triangle": cells}, times, {"u": values}))
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx({"u_t": 1, "lap(u)": -0.03}, rel=1e-9)


def test_each_material_gets_its_own_law_and_the_map_covers_both(command, tmp_path):
    points, cells = triangles(30)
    tags = 1 + (points[cells, 0].mean(axis=1) > 0.4)
    times, values = solved(points, cells, np.where(tags == 1, 0.01, 0.04), 1)
    write_mesh(
        tmp_path / "a.xdmf", MeshFile(points, {"triangle": cells}, times, {"T": values}, tags=tags)
    )
    _, out, _ = command(
        "discover", tmp_path / "a.xdmf", "--region", "all", "--json", "--out", tmp_path / "out"
    )
    found = {
        name: region["laws"][0]["equations"][0]["terms"][1]
        for name, region in json.loads(out)["regions"].items()
    }
    assert {name: term["coefficient"] for name, term in found.items()} == pytest.approx(
        {"1": -0.01, "2": -0.04}
    )
    assert (
        np.isfinite(meshio.read(tmp_path / "out" / "maps.vtu").point_data["residual"]).mean() > 0.75
    )
    assert (tmp_path / "out" / "residual.png").exists()
    one = tonti.fit(tmp_path / "a.xdmf", "heat", region=1).residual
    assert np.isnan(one[one.x > 0.5]).all()
    assert (
        "the regions are 2, 1" in command("discover", tmp_path / "a.xdmf", "--region", "steel")[2]
    )


def test_a_mesh_plus_an_array_in_physical_units(command, tmp_path):
    points, cells = triangles(30)
    meshio.write_points_cells(
        tmp_path / "a.vtu", np.c_[points, 0 * points[:, 0]], {"triangle": cells}
    )
    np.save(tmp_path / "u.npy", heat(points, {"triangle": cells}).point_fields["u"].T)
    spacing = ["--spacing", f"t={0.5 / 59}s", "--spacing", "x=10mm"]
    _, out, _ = command(
        "fit",
        tmp_path / "a.vtu",
        "--values",
        tmp_path / "u.npy",
        "--law",
        "heat",
        *spacing,
        "--json",
    )
    (diffusivity,) = json.loads(out)["laws"][0]["equations"][0]["constants"]
    assert (diffusivity["value"], diffusivity["unit"]) == (pytest.approx(2e-6, rel=1e-4), "m^2/s")
    assert "Betti numbers: [1, 0, 0]" in command("info", tmp_path / "a.vtu")[1]
    assert "--values" in command("discover", tmp_path / "a.vtu")[2]


def test_noise_on_a_mesh_has_no_law():
    points, cells = triangles(24)
    values = np.random.default_rng(0).standard_normal((50, len(points)))
    for lawless in (values, values.cumsum(axis=0)):
        assert (
            tonti.discover(
                MeshFile(points, {"triangle": cells}, np.arange(50.0), {"u": lawless})
            ).verdict
            == "none"
        )


def test_plain_rows_sum_the_cells_own_balances():
    sites = Sites(SimplicialComplex(*triangles(20)))
    rows, u = Patch(7, 2, 0).rows(sites, 2), np.random.default_rng(0).standard_normal(len(sites))
    d = sites.mesh.d(0)
    balances = -d.T @ sites.mesh.star(1) @ d @ u
    np.testing.assert_allclose(rows.matrix(sites.layer("Δ")) @ u, rows.chains @ balances, atol=1e-9)
    assert rows.chains[:, sites.mesh.boundary_points].count_nonzero() == 0


def test_corrected_rows_are_exact_for_polynomials():
    sites = Sites(SimplicialComplex(*triangles(30)))
    rows, (x, y) = Patch(11, 2, 6).rows(sites, 3), sites.mesh.points.T
    exact = {
        "Δ": 12 * x**2 * y**2 + 2 * x**4,
        "ΔΔ": 24 * y**2 + 48 * x**2,
        "y": 2 * x**4 * y,
        "xy": 8 * x**3 * y,
    }
    for word, derivative in exact.items():
        np.testing.assert_allclose(
            rows.matrix(sites.layer(word)) @ (x**4 * y**2), rows.matrix(0) @ derivative, atol=1e-3
        )


def test_no_neighbourhood_reaches_across_a_slit():
    points, cells = triangles(40)
    side = points[:, 0] > 0.5
    cut = (side[cells].any(axis=1) != side[cells].all(axis=1)) & (
        points[cells, 1].min(axis=1) > 0.2
    )
    chains = Patch(9, 2, 0).rows(Sites(SimplicialComplex(points, cells[~cut])), 1.5).chains
    beside_the_slit = chains @ (points[:, 1] < 0.3) == 0
    left, right = chains @ ~side > 0, chains @ side > 0
    assert not (left & right & beside_the_slit).any()
    assert (left & right).any()


def standard_errors_off(result, name, truth):
    term = next(term for term in result.laws[0].equations[0].terms if term.term == name)
    return abs(term.coefficient - truth) / term.stderr


@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize(("in_space", "in_time"), [(12, 3), (5, 12), (4, 4)])
def test_error_bars_cover_the_bias_of_coarse_sampling(in_space, in_time, noise):
    points, cells = triangles(30)
    k = 2 * np.pi * 29 / in_space
    band, duration = (0.75 * k, 1.1 * k), 59 * np.pi / k / in_time
    wave = series(points, {"triangle": cells}, lambda k: 2j * np.hypot(*k), band, duration, noise)
    result = tonti.fit(wave, "wave")
    assert standard_errors_off(result, "lap(u)", -4) < 2
    coarse = " ".join(note for note in result.notes if "coarse" in note)
    assert ("on the mesh" in coarse, "along t" in coarse) == (in_space < 8, in_time < 8)


@pytest.mark.parametrize("noise", [1e-3, 0.1])
def test_a_coarse_time_step_is_not_taken_for_noise(noise):
    points, cells = triangles(30)
    wave = series(points, {"triangle": cells}, lambda k: 1j * np.hypot(*k), (5, 8), 20)
    values = wave.point_fields["u"]
    sites = Sites(SimplicialComplex(points, cells))
    found = estimate_noise_on_mesh(noisy(values, noise), tonti.read(wave), sites)
    assert found.level == pytest.approx(noise * values.std(), rel=0.1)


@pytest.mark.parametrize(("grading", "diffusivity"), [(1.8, 0.03), (1.5, 0.1), (1.8, 0.3)])
def test_crank_nicolsons_ringing_is_neither_noise_nor_spikes(grading, diffusivity):
    points, cells = triangles(30, grading)
    times, values = solved(points, cells, diffusivity, 0.5)
    result = tonti.discover(MeshFile(points, {"triangle": cells}, times, {"u": values}))
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx({"u_t": 1, "lap(u)": -diffusivity}, rel=1e-9)


def test_real_spikes_on_a_mesh_are_replaced():
    points, cells = triangles(30)
    mesh = heat(points, {"triangle": cells}, 0.01)
    mesh.point_fields["u"][[10, 30, 30, 31], [5, *cells[70]]] += 9
    assert "removed 4 spikes" in tonti.fit(mesh, "heat").notes[0]


def test_a_conductivity_that_depends_on_the_field_is_named_and_fitted():
    """A wall heats up to a steady flux, where a slight dependence outweighs the change in time."""
    points, cells = triangles(24)
    stiffness, mass = assembled(points, cells, 1)
    load, states = 0.13 * (points[:, 0] == 0), [np.zeros(len(points))]
    cooling = sparse.diags_array(20.0 * (points[:, 0] == 1))
    for _ in range(20):
        u = states[-1]
        for _ in range(8):
            misfit = mass @ (u - states[-1]) / 0.15 + stiffness @ (u - 0.05 * u**2) + cooling @ u
            slope = mass / 0.15 + stiffness @ sparse.diags_array(1 - 0.1 * u) + cooling
            u = u - splu(sparse.csc_array(slope)).solve(misfit - load * (1 + points[:, 1]) / 2)
        states.append(u)
    wall = MeshFile(points, {"triangle": cells}, 0.15 * np.arange(21), {"u": np.array(states)})
    constant = tonti.fit(wall, "heat")
    assert constant.verdict != "law"
    assert any("diffusivity of about 1 at" in note for note in constant.notes)
    found = coefficients(tonti.discover(wall))
    assert (found["lap(u)"], found["u*lap(u)"]) == pytest.approx((-1, 0.1), rel=1e-4)


def test_axisymmetric_output_is_named():
    points, cells = triangles(30)
    (r, z), times = points.T, np.linspace(0, 1, 50)
    values = sum(
        np.outer(np.exp(-0.02 * (a * a + b * b) * times), j0(a * r) * np.cos(b * z + a))
        for a, b in [(3, 7), (6, 2), (9, 5), (12, 1)]
    )
    result = tonti.discover(MeshFile(points, {"triangle": cells}, times, {"u": values}))
    assert result.verdict != "law"
    assert any("with x as the radius: u_t = 0.02 (" in note for note in result.notes)


@pytest.mark.parametrize(
    ("frame", "drift"),
    [
        ([[1, 0, 0], [0, 0, 1]], "u_x"),
        ([[0, 0, 1], [0, 1, 0]], "u_z"),
        ([[0.8, 0, 0.6], [0, 1, 0]], "u_x"),
    ],
)
def test_a_flat_mesh_in_any_plane(frame, drift, tmp_path):
    points, cells = triangles(30)
    flat = series(points, {"triangle": cells}, lambda k: -0.02 * k @ k - 0.5j * k[0], (5, 12), 0.4)
    placed = replace(flat, points=points @ np.array(frame, float) + [1, 2, 3])
    result = tonti.discover(placed)
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx({"u_t": 1, drift: 0.5, "lap(u)": -0.02}, rel=1e-3)
    result.save(tmp_path)
    np.testing.assert_array_equal(meshio.read(tmp_path / "maps.vtu").points, placed.points)


def test_a_straight_line_in_space():
    along = np.linspace(0, 1, 120)[:, None] ** 1.2
    blocks = {"line": np.arange(119)[:, None] + np.arange(2)}
    rod = series(along, blocks, lambda k: -0.02 * k @ k - 0.5j * k[0], (5, 15), 0.4)
    result = tonti.discover(replace(rod, points=along * [2, 6, 3] / 7))
    assert coefficients(result) == pytest.approx({"u_t": 1, "u_y": 0.5, "u_yy": -0.02}, rel=1e-4)
    assert "y runs along (0.2857, 0.8571, 0.4286)" in result.notes[0]


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 1e-4), (0.1, 0.03)])
def test_a_series_on_irregular_cells(noise, tolerance):
    points, cells = triangles(30)
    centres = points[cells].mean(axis=1)
    exact = series(centres, {}, lambda k: -0.02 * k @ k - 0.5j * k[0], (5, 15), 0.4, noise)
    result = tonti.discover(
        MeshFile(points, {"triangle": cells}, exact.times, {}, exact.point_fields)
    )
    assert result.verdict == "law"
    law = {"u_t": 1, "u_x": 0.5, "lap(u)": -0.02}
    assert coefficients(result) == pytest.approx(law, rel=tolerance)
    assert standard_errors_off(result, "lap(u)", -0.02) < 3


def test_finite_volume_output_by_material(tmp_path):
    edges = np.linspace(0, 1, 31) ** 1.3
    widths, centres = np.diff(edges), (edges[1:] + edges[:-1]) / 2
    d = np.diff(np.eye(30), axis=0)
    line = d.T @ (d / np.diff(centres)[:, None]) / widths[:, None]
    step = np.eye(900) + 0.04 * 0.03 * (np.kron(line, np.eye(30)) + np.kron(np.eye(30), line))
    x, y = (each.ravel() for each in np.meshgrid(centres, centres, indexing="ij"))
    states, step = [np.cos(9 * x + 4 * y) + np.sin(14 * x * y)], np.linalg.inv(step)
    for _ in range(39):
        states.append(step @ states[-1])
    points = np.stack(np.meshgrid(edges, edges, indexing="ij"), -1).reshape(-1, 2)
    quads = np.arange(31 * 31).reshape(31, 31)[:-1, :-1].reshape(-1, 1) + np.array([0, 31, 32, 1])
    fields, tags = {"u": np.array(states)}, 1 + (x > 0.4)
    output = MeshFile(points, {"quad": quads}, 0.04 * np.arange(40), {}, fields, tags)
    result = tonti.discover(output, region=2)
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx({"u_t": 1, "lap(u)": -0.03}, rel=1e-9)
    result.save(tmp_path)
    (residual,) = meshio.read(tmp_path / "maps.vtu").cell_data["cell_residual"]
    assert np.isnan(residual[tags == 1]).all()
    assert np.isfinite(residual[tags == 2]).mean() > 0.7


@pytest.mark.parametrize(("implicitness", "noise"), [(1, 0.02), (0.5, 3e-4)])
def test_a_solvers_scheme_shows_through_noise(implicitness, noise):
    points, cells = triangles(30)
    times, values = solved(points, cells, 0.3, implicitness, 1.0 * (points[:, 0] < 0.3))
    output = MeshFile(points, {"triangle": cells}, times, {"u": noisy(values, noise)})
    assert coefficients(tonti.discover(output)) == pytest.approx(
        {"u_t": 1, "lap(u)": -0.3}, rel=0.01
    )


@pytest.mark.parametrize("lines", [3, 500], ids=["through both factors", "formed"])
def test_products_of_two_layers_are_those_of_their_matrices(lines):
    draw = np.random.default_rng(0)
    layers = [sparse.random_array((150, 400), density=0.02, rng=draw).tocsr() for _ in range(2)]
    products = SparseProducts(Sparse(layers.__getitem__), [(0, 1), (1, 0)])
    values, (a, b) = draw.standard_normal((lines, 150)), (each.toarray() for each in layers)
    for layer, expected in enumerate((a @ b.T, b @ a.T)):
        image = products.apply(torch.from_numpy(values), layer, -1)
        np.testing.assert_allclose(image, values @ expected.T, atol=1e-12)
