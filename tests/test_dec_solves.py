from itertools import combinations, product

import numpy as np
import pytest
from dec_meshes import (
    WITH_BETTI,
    all_solids,
    assert_close,
    box,
    off_centre,
    one_thread,  # noqa: F401
    order,
    quads_and_triangles,
    random_cochain,
    sphere,
    torus,
)
from scipy import linalg, sparse
from scipy.sparse.linalg import spsolve

from tonti.dec import (
    CubicalComplex,
    FormTypeError,
    Graph,
    InputError,
    de_rham,
    flat,
    harmonic_forms,
    hodge_decomposition,
    mesh_complex,
    sharp,
    solve_laplacian,
    solve_poisson,
    spectrum,
)

FAMILIES = {
    **{name: (lambda n, name=name: box(name, n), [8, 16, 32]) for name in ("triangle", "quad")},
    **{
        name: (lambda n, name=name: box(name, n), [6, 12])
        for name in ("tetra", "hexahedron", "wedge", "pyramid")
    },
    "quads and triangles": (quads_and_triangles, [8, 16, 32]),
    "all solids": (all_solids, [6, 12]),
    "grid": (
        lambda n: CubicalComplex(*[np.sin(np.linspace(0, 1, n + 1)) / np.sin(1)] * 2),
        [8, 16, 32],
    ),
}


def norm(cochain):
    return np.sqrt(cochain.inner(cochain))


@pytest.mark.parametrize("name", FAMILIES)
def test_dirichlet_and_neumann_solves_are_second_order(name):
    make, sizes = FAMILIES[name]
    errors = []
    for mesh in map(make, sizes):
        n, x = mesh.dimension, mesh.points
        exact = de_rham(mesh, 0, np.cos(np.pi * x).prod(1) + x[:, 0] ** 2)
        source = n * np.pi**2 * np.cos(np.pi * x).prod(1) - 2
        inflow = 2.0 * (mesh.corner_means(n - 1) @ x[:, 0] > 1 - 1e-9)
        clamped = solve_poisson(mesh, source, mesh.boundary_points, exact.values)
        free = solve_poisson(mesh, source, inflow=inflow)
        errors.append([norm(clamped - exact), norm(free + de_rham(mesh, 0, 1 / 3) - exact)])
    assert order(sizes, errors) == pytest.approx(2, abs=0.3)


def test_a_large_solid_keeps_a_linear_field():
    mesh = box("tetra", 19)
    exact = mesh.points @ [1, 2, 3]
    assert_close(solve_poisson(mesh, 0, mesh.on_boundary(0), exact).values, exact)


@pytest.mark.parametrize("name", ["triangle", "quad", "tetra", "hexahedron", "wedge", "pyramid"])
def test_darcy_flow_through_two_layers(name):
    even, jittered = box(name, 4, jitter=0), box(name, 4)
    x = even.points[:, 0]
    mesh = mesh_complex(np.c_[x, jittered.points[:, 1:]], even.blocks)
    permeability = np.where(mesh.corner_means(mesh.dimension) @ x < 0.5, 1.0, 9.0)
    pressure = solve_poisson(mesh, fixed=x % 1 == 0, values=1 - x, weights=permeability)
    assert_close(pressure.values, np.interp(x, [0, 0.5, 1], [1, 0.1, 0]))
    velocity = -permeability[:, None] * sharp(pressure.d())
    assert_close(velocity - 1.8 * np.eye(mesh.dimension)[0], 0)  # the harmonic mean of 1 and 9


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *product(["triangle", "tetra"], ["galerkin", "circumcentric"]),
        *product(["quad", "hexahedron", "wedge", "pyramid"], [None]),
    ],
)
def test_mixed_darcy_flow_gives_the_exact_uniform_flux(name, kind):
    mesh = box(name, 3).oriented()
    n = mesh.dimension
    exact = flat(mesh, np.arange(1.0, n + 1), flux=True).values
    inner, d, star = ~mesh.on_boundary(n - 1), mesh.d(n - 1)[1:], mesh.star(n - 1, kind)
    system = sparse.block_array([[star[inner][:, inner], d[:, inner].T], [d[:, inner], None]])
    given = exact * ~inner
    flux = spsolve(system.tocsc(), -np.r_[(star @ given)[inner], d @ given])[: inner.sum()]
    assert_close(flux, exact[inner], 1e-8)


def standing_wave(n, k, dirichlet):
    """A k-form on the unit cube with Δu = nπ²u. Its normal or tangential parts end at zero."""

    def form(x):
        sines = [[(i in axes) != dirichlet for i in range(n)] for axes in combinations(range(n), k)]
        waves = np.where(sines, np.sin(np.pi * x[:, None]), np.cos(np.pi * x[:, None]))
        return waves.prod(2) * np.arange(1, len(sines) + 1) ** 2

    return form


@pytest.mark.parametrize("name", ["triangle", "quad", "grid", "tetra", "hexahedron"])
@pytest.mark.parametrize("dirichlet", [False, True])
def test_the_hodge_laplacian_is_solved_in_every_degree(name, dirichlet):
    make, sizes = FAMILIES[name]
    meshes = [make(size) for size in sizes]
    n = meshes[0].dimension
    for k in range(n + 1):
        errors = []
        for mesh in meshes:
            exact = de_rham(mesh, k, standing_wave(n, k, dirichlet))
            errors.append(norm(solve_laplacian(n * np.pi**2 * exact, dirichlet) - exact))
        assert order(sizes, errors) > (1 if k else 2) - 0.3


def test_boundary_values_drive_a_vector_laplacian():
    def field(p):  # its divergence is 3 exp(x) cos(y), and both components are harmonic
        return np.exp(p[:, :1]) * np.c_[np.cos(p[:, 1]), 2 * np.sin(p[:, 1])]

    sizes, errors = [8, 16, 32], []
    for mesh in (box("triangle", size) for size in sizes):
        exact, delta = flat(mesh, field), de_rham(mesh, 0, -3 * field(mesh.points)[:, 0])
        errors.append(norm(solve_laplacian(0 * exact, True, exact, delta) - exact))
    assert order(sizes, errors) > 0.9


@pytest.mark.parametrize("name", WITH_BETTI)
def test_the_solve_undoes_the_laplacian_but_for_harmonic_forms(name):
    mesh = WITH_BETTI[name][0]()
    for k in range(mesh.dimension + 1):
        form = random_cochain(mesh, k)
        expected = form - hodge_decomposition(form).harmonic
        assert_close(solve_laplacian(form.laplacian()).values, expected.values, 1e-7)
        delta = form.codifferential() if k else None
        expected = form - hodge_decomposition(form, dirichlet=True).harmonic
        found = solve_laplacian(form.laplacian(), True, form, delta)
        assert_close(found.values, expected.values, 1e-7)


@pytest.mark.parametrize("dirichlet", [False, True])
@pytest.mark.parametrize("name", ["ring", "cavity"])
def test_iterating_on_a_solid_gives_what_factorising_does(name, dirichlet, monkeypatch):
    mesh = box("tetra", 5, keep=off_centre({"ring": 2, "cavity": 3}[name]))

    def answers(k):
        form = random_cochain(mesh, k) + 1j * random_cochain(mesh, k, 1)
        parts, source = hodge_decomposition(form, dirichlet), form.laplacian()
        return np.concatenate([each.values for each in (*parts, source, solve_laplacian(source))])

    expected = [answers(k) for k in (1, 2, 3)]
    for module in ("hodge", "linear"):
        monkeypatch.setattr(f"tonti.dec.{module}.worth_iterating", lambda loads: True)
    monkeypatch.delattr("tonti.dec.linear.splu")
    for k, values in enumerate(expected, 1):
        assert_close(answers(k), values, 1e-9)


def test_a_wheatstone_bridge():
    bridge = Graph([[0, 1], [0, 2], [1, 3], [2, 3], [1, 2]], lengths=[1, 2, 2, 1, 1])
    voltage = solve_poisson(bridge, fixed=[3, 0], values=[0, 7])
    assert_close(voltage.values, [7, 4, 3, 0])
    assert_close(bridge.cycle_basis() @ voltage.d().values, 0)


@pytest.mark.parametrize("name", ["tetra", "hexahedron", "wedge", "pyramid", "yee"])
def test_a_resonant_cavity_has_its_modes_and_no_spurious_one(name):
    sizes, errors = [3, 5], []
    for size in sizes:
        axes = [np.linspace(0, 1, size + 1)] * 3
        cavity = CubicalComplex(*axes) if name == "yee" else box(name, size, jitter=0.1)
        inner, d = ~cavity.on_boundary(1), cavity.d(1)
        pencil = d.T @ cavity.inner_product(2) @ d, cavity.inner_product(1)
        values = linalg.eigvalsh(*(m[inner][:, inner].toarray() for m in pencil)) / np.pi**2
        static = np.count_nonzero(~cavity.on_boundary(0))
        assert_close(values[:static], 0)
        errors.append(np.abs(values[static : static + 5] / [2, 2, 2, 3, 3] - 1).max())
    assert errors[-1] < (np.pi / sizes[-1]) ** 2 / 3
    assert order(sizes, errors) > 1.5


@pytest.mark.parametrize(("k", "copies"), [(0, 1), (1, 2), (2, 1)])
def test_the_spectrum_of_the_sphere_converges_at_second_order(k, copies):
    exact = np.repeat([2, 6, 12], copies * np.array([3, 5, 7]))
    counts, errors, kernel = np.array([300, 1200]), [], int(k != 1)
    for count in counts:
        values, forms = spectrum(sphere(count), k, len(exact) + kernel)
        assert_close(values[:kernel].sum(), 0)
        assert_close(forms[-1].laplacian().values, values[-1] * forms[-1].values, 1e-7)
        errors.append(np.abs(values[kernel:] / exact - 1).max())
    assert errors[-1] < 0.02
    assert order(np.sqrt(counts), errors) == pytest.approx(2, abs=0.3)


def test_grids_have_the_spectra_of_finite_differences():
    axis, waves = np.arange(9.0), np.arange(8)
    ring = spectrum(CubicalComplex(axis, periodic=True), 0, 8)[0]
    assert_close(ring, np.sort(4 * np.sin(np.pi * waves / 8) ** 2))
    string = spectrum(CubicalComplex(axis), 0, 7, dirichlet=True)[0]
    assert_close(string, 4 * np.sin(np.pi * waves[1:] / 16) ** 2)


@pytest.mark.parametrize("name", ["triangle", "quad"])
def test_harmonic_forms_on_a_torus_converge_to_the_closed_forms(name):
    def around(p):  # dφ
        return np.c_[-p[:, 1], p[:, 0], 0 * p[:, 2]] / (p[:, :2] ** 2).sum(1, keepdims=True)

    def through(p):  # its Hodge dual, dθ / (2 + cos θ)
        radial = p * [1, 1, 0] / np.hypot(p[:, :1], p[:, 1:2])
        return np.cross(p - 2 * radial, around(p))

    sizes, errors = [12, 24], []
    for mesh in (torus(size, name) for size in sizes):
        basis, exact = harmonic_forms(mesh, 1), [flat(mesh, around), flat(mesh, through)]
        rests = [
            form - basis[0] * basis[0].inner(form) - basis[1] * basis[1].inner(form)
            for form in exact
        ]
        errors.append(max(norm(rest) / norm(form) for rest, form in zip(rests, exact, strict=True)))
    assert errors[-1] < 0.05
    assert order(sizes, errors) > 0.9


@pytest.mark.parametrize("name", WITH_BETTI)
@pytest.mark.parametrize("dirichlet", [False, True])
def test_the_hodge_decomposition_is_orthogonal_and_complete(name, dirichlet):
    make, betti = WITH_BETTI[name]
    mesh = make()
    if dirichlet and mesh.boundary_points.size:  # Lefschetz duality, where it holds
        betti = {"moebius": [0, 0, 0], "t-joint": [0, 0, 2]}.get(name, betti[::-1])
    for k in range(mesh.dimension + 1):
        form, basis = random_cochain(mesh, k), harmonic_forms(mesh, k, dirichlet)
        assert len(basis) == betti[k]
        assert_close(
            np.array([[a.inner(b) for a in basis] for b in basis] or 0),
            np.eye(len(basis)) if basis else 0,
        )
        exact, coexact, harmonic, _ = hodge_decomposition(form, dirichlet)
        assert_close((exact + coexact + harmonic).values, form.values)
        assert_close(
            np.array([exact.inner(coexact), exact.inner(harmonic), coexact.inner(harmonic)]),
            0,
            1e-8,
        )
        if k < mesh.dimension:
            assert_close((exact + harmonic).d().values, 0)
        if k:
            free = ~(mesh.on_boundary(k - 1) & dirichlet)
            rest = mesh.inner_product(k) @ (coexact + harmonic).values
            assert_close(free * (mesh.d(k - 1).T @ rest), 0, 1e-8)


def test_the_decomposition_of_a_periodic_flow_is_the_known_one():
    grid = CubicalComplex(*[np.linspace(0, 2 * np.pi, 9)] * 2, periodic=True)
    parts = [flat(grid, f) for f in (np.sin, lambda p: np.cos(p[:, ::-1]), [1, 2])]
    found = hodge_decomposition(parts[0] + parts[1] + parts[2])
    for part, expected in zip(found, parts, strict=False):
        assert_close(part.values, expected.values)


def test_ill_posed_problems_are_refused():
    mesh = box("triangle", 3)
    with pytest.raises(InputError, match="do not balance"):
        solve_poisson(mesh, source=1)
    with pytest.raises(InputError, match="positive"):
        solve_poisson(mesh, fixed=[0], weights=-1)
    with pytest.raises(InputError, match="indices or a mask"):
        solve_poisson(mesh, fixed=[99])
    with pytest.raises(InputError, match="16 eigenvalues"):
        spectrum(mesh, 0, 17)
    with pytest.raises(InputError, match="not positive"):
        harmonic_forms(mesh, 1, kind="circumcentric")
    ring = torus(6)
    with pytest.raises(InputError, match="harmonic part"):
        solve_laplacian(harmonic_forms(ring, 1)[0])
    flow = random_cochain(mesh, 1)
    with pytest.raises(InputError, match="only with dirichlet"):
        solve_laplacian(flow, values=flow)
    with pytest.raises(FormTypeError, match="primal 0-form and a primal 1-form"):
        solve_laplacian(flow, True, codifferential=flow)
