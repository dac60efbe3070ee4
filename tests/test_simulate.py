import json
from dataclasses import replace

import known_systems
import numpy as np
import pytest
import xarray as xr
from known import burgers, integrate, motion, noisy, on_a_ring, plane_waves, steps
from test_discover_on_meshes import heat, series, triangles

import tonti
from tonti import simulate
from tonti.meshes.formats import MeshFile, write_mesh


def law_of(data, text):
    return tonti.fit(data, text).laws[0]


def later(clean, law, start, **options):
    """The error against the exact values, computed apart from the simulation's own."""
    run = law.simulate(clean, start=start, **options)
    predicted, exact = (
        each.fields[0].values[:, run.free["u"]] for each in (run.predicted, run.measured)
    )
    assert run.free["u"].mean() > 0.7
    return np.linalg.norm(predicted - exact) / np.linalg.norm(exact)


DECAY_TIME, PERIOD = 1 / (0.02 * 10**2), 2 * np.pi / (2 * 10)
LAWS = {
    "heat": (lambda k: -0.02 * k @ k, (6, 14), DECAY_TIME),
    "wave": (lambda k: 2j * np.linalg.norm(k), (9, 11), 2 * PERIOD),
}


@pytest.mark.parametrize("name", LAWS)
def test_a_law_from_noisy_data_predicts_a_grid_within_five_percent(name):
    exponent, band, duration = LAWS[name]
    step = 2 * np.pi / 10 / 20
    axes = {"x": steps(90, step), "y": steps(80, step), "t": steps(81, duration / 40)}
    clean = plane_waves(exponent, band, **axes)
    law = law_of(noisy(clean.isel(t=slice(40)), 0.2), name)
    assert later(clean, law, duration) < 0.01


@pytest.mark.parametrize("name", LAWS)
def test_a_law_from_noisy_data_predicts_a_mesh_within_five_percent(name):
    exponent, band, duration = LAWS[name]
    points, cells = triangles(56)
    points = points * 55 * 2 * np.pi / 10 / 20
    clean = series(points, {"triangle": cells}, exponent, band, 2 * duration)
    early = noisy(clean.point_fields["u"][:30], 0.2)
    law = law_of(replace(clean, times=clean.times[:30], point_fields={"u": early}), name)
    assert later(clean, law, duration) < 0.03


def test_an_insulated_mesh_keeps_its_heat():
    points, cells = triangles(24)
    times, (x, y) = steps(30, 0.05), np.pi * points.T
    modes = {0: 1 + 0 * x, 5: np.cos(x) * np.cos(2 * y), 9: np.cos(3 * x)}
    values = sum(np.outer(np.exp(-0.02 * np.pi**2 * n * times), m) for n, m in modes.items())
    run = law_of(MeshFile(points, {"triangle": cells}, times, {"u": values}), "heat").simulate(
        boundary="insulated"
    )
    areas = abs(np.linalg.det(points[cells[:, 1:]] - points[cells[:, :1]])) / 2
    totals = run.predicted.fields[0].values[:, cells].mean(axis=2) @ areas
    assert np.ptp(totals) < 1e-12
    assert run.free["u"].all() and run.error < 0.01


def test_a_nonlinear_flux_keeps_its_total_on_a_ring():
    data = burgers()
    run = law_of(data, "burgers").simulate(boundary="periodic")
    assert np.ptp(run.prediction["u"].sum("x").values) < 1e-11
    assert run.error < 1e-3


def test_a_string_keeps_its_energy_for_two_hundred_periods():
    x, t = np.linspace(0, np.pi, 21), steps(4000, np.pi / 10)
    values = np.outer(np.cos(t), np.cos(x)) + 0.3 * np.outer(np.sin(2 * t), np.cos(2 * x))
    data = xr.DataArray(values, {"t": t, "x": x}, ("t", "x"), "u")
    run = law_of(data[:200], "wave").simulate(data, boundary="insulated")
    u = run.prediction["u"]
    energy = ((u.differentiate("t") ** 2 + u.differentiate("x") ** 2).integrate("x")).values
    assert run.integrator.startswith("symplectic")
    assert energy[-405:-5].mean() == pytest.approx(energy[5:405].mean(), rel=1e-4)
    assert run.error < 0.05


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (known_systems.acoustics, "acoustics"),
        (known_systems.light, "maxwell"),
        (known_systems.elastic_waves, "elasticity"),
        (lambda: known_systems.circuit(inductive=True), "rlc"),
    ],
)
def test_systems_on_staggered_grids_and_graphs(make, name):
    run = law_of(make(), name).simulate()
    assert run.integrator.startswith("symplectic") or name == "rlc"
    assert run.error < 0.01 < 1 < run.table["unchanged"].min()
    assert list(run.prediction) == [field.name for field in make().fields]


def test_a_stiff_law_takes_implicit_steps():
    data = on_a_ring(lambda u, d: -u * d(u, 1) - d(u, 2) - d(u, 4), 1, 50, 10, points=96)
    run = law_of(data, "kuramoto-sivashinsky").simulate(boundary="periodic")
    assert run.integrator == "Radau" and run.error < 0.01


def test_a_mass_that_is_an_operator():
    axes = {"x": steps(120, 0.2), "t": steps(80, 0.15)}
    data = plane_waves(lambda k: -1j * k[0] / (1 + 0.5 * k[0] ** 2), (0.5, 1.5), **axes)
    assert law_of(data, "u_t = -a*u_x + b*u_xxt").simulate().error < 1e-3


def test_a_flux_that_one_equation_defines():
    axes = {"x": steps(100, 0.15), "t": steps(60, 0.05)}
    p = plane_waves(lambda k: -0.3 * k @ k, (0.8, 2), **axes)
    x = axes["x"] + 1e-6
    q = -0.6 * (plane_waves(lambda k: -0.3 * k @ k, (0.8, 2), x=x, t=axes["t"]).values - p) / 1e-6
    law = law_of(xr.Dataset({"p": p, "q": q}), "p_t = -a*q_x\nq = -K*p_x")
    # The prediction must not lean on the measured flux.
    assert law.simulate(xr.Dataset({"p": p, "q": -q})).error < 1e-3


@pytest.mark.parametrize(
    ("acceleration", "text"),
    [
        (lambda q, v: -9.81 * np.sin(q), "u_t**2 = a*cos(u) + b"),
        (lambda q, v: -q * (1 - v * v / 1.44) ** 1.5, "dt(u_t/sqrt(1 - u_t**2/1.44)) = -k*u"),
    ],
)
def test_energy_forms_and_masses_that_depend_on_the_state(acceleration, text):
    assert law_of(motion(acceleration, 1.5, 15, 600), text).simulate().error < 1e-4


def test_a_field_without_an_equation_drives_the_others():
    t = steps(600, 0.05)
    u, v = integrate(lambda s: (-0.7 * s[0] + np.sin(1.3 * s[1]), 1), (2, 0), t)
    data = xr.Dataset({"u": ("t", u), "f": ("t", np.sin(1.3 * v))}, {"t": t})
    run = law_of(data, "u_t = -a*u + b*f").simulate()
    assert run.error < 1e-5 and "no equation advances f" in repr(run)
    assert law_of(data[["u"]], "u_t = -a*u + b*sin(1.3*t)").simulate().error < 1e-5


def test_held_out_samples_reach_neither_the_law_nor_the_start_of_a_series(tmp_path):
    clean = motion(lambda q, v: -9.81 * np.sin(q) - 0.1 * v, 2, 12, 900)
    data = noisy(clean, 0.05)
    run = simulate(data, "pendulum")
    predicted = run.prediction["u"]
    assert float((predicted - clean).std() / clean.std()) < 0.05
    assert run.error == pytest.approx(run.table["noise"]["u"], rel=0.3)
    flipped = simulate(data.where(data.t <= predicted.t[0], -data), "pendulum")
    assert flipped.law.equations == run.law.equations and flipped.error > 1
    assert float(abs(flipped.prediction["u"] - predicted).max()) < 0.1
    numbers, picture, values = run.save(tmp_path)
    assert json.loads(numbers.read_text())["fields"]["u"]["error"] == run.error
    assert picture.read_bytes()[1:4] == b"PNG"
    assert tonti.read(values).fields[0].values == pytest.approx(predicted.values)


def test_a_hole_is_predicted_but_not_scored():
    data = plane_waves(lambda k: -0.1 * k @ k, (1, 2), x=steps(80, 0.2), t=steps(100, 0.05))
    data.loc[{"x": slice(6, 9), "t": slice(4.2, None)}] = np.nan
    run = simulate(data, "heat")
    assert run.error < 1e-3 and np.isfinite(run.prediction["u"]).all()


def test_a_law_that_diverges_says_so(tmp_path):
    run = law_of(burgers(), "u_t = -0.5*u_xx").simulate()
    assert run.error == np.inf and "diverged before" in repr(run)
    assert json.loads(run.save(tmp_path)[0].read_text())["fields"]["u"]["error"] is None


CLOSED = """
measured u
energy: dual cells, dual instants
energy = u
flux = star(-k*d(u))
dt(energy) + d(flux) = 0
flux = 0 on boundary
"""


def between_walls(x, y, times):
    """Heat in the unit square. It flows along each wall, and never across."""
    return sum(
        np.multiply.outer(
            np.exp(-0.02 * np.pi**2 * (m * m + n * n) * times),
            np.cos(m * np.pi * x) * np.cos(n * np.pi * y),
        )
        for m, n in [(1, 2), (3, 0), (1, 1)]
    )


def test_a_declared_wall_closes_a_grid_unless_the_data_contradicts_it():
    axes = {"t": steps(40, 0.04), "x": np.linspace(0, 1, 40), "y": np.linspace(0, 1, 36)}
    values = between_walls(axes["x"][:, None], axes["y"], axes["t"])
    data = xr.DataArray(values, axes, tuple(axes), "u")
    run = simulate(data, CLOSED)
    assert run.verdict == "law" and run.free["u"].all() and run.error < 1e-4
    with pytest.raises(tonti.InputError, match="flux = 0 on boundary is off by"):
        run.law.simulate(data[:, 6:])
    assert run.law.simulate(data[:, 6:], boundary="measured").error < 1e-4


def test_a_declared_wall_closes_a_mesh():
    (points, cells), times = triangles(40), steps(30, 0.05)
    mesh = MeshFile(points, {"triangle": cells}, times, {"u": between_walls(*points.T, times)})
    run = simulate(mesh, CLOSED)
    assert run.free["u"].all() and run.error < 0.01
    moved = between_walls(*(points + 0.2).T, times)
    with pytest.raises(tonti.InputError, match="flux = 0 on boundary is off by"):
        run.law.simulate(replace(mesh, point_fields={"u": moved}))


def test_a_declared_start_and_unit_apply_to_other_data():
    swing = motion(lambda q, v: -4 * q - q**3, 1, 12, 600)
    text = "measured u [cm]\ndt(star(dt(u))) = star(-k*u - b*u**3)\ndt(u) = 0 at start"
    run = simulate(swing, text)
    assert run.error < 1e-4 and run.law.simulate(swing).error < 1e-4
    with pytest.raises(tonti.InputError, match="at start is off by"):
        run.law.simulate(swing[30:])


def test_an_angle_that_the_fit_found_to_be_in_degrees():
    swing = motion(lambda q, v: -9.81 * np.sin(q) - 0.1 * v, 2, 12, 900)
    predicted = simulate(np.degrees(swing).rename("theta")).prediction["theta"]
    assert float(abs(predicted - swing).max()) < 1e-4


def test_a_mapped_medium_is_not_run_as_a_uniform_one():
    x, t = np.linspace(0, 20, 300), steps(200, 0.05)
    # In the travel time s = 20 log(1 + x / 20), these are exact waves of speed 1 + x / 20.
    s, draw = 20 * np.log1p(x / 20), np.random.default_rng(0)
    values = sum(
        np.exp(s / 40) * np.cos(k * s + phase + sign * np.hypot(k, 1 / 40) * t[:, None])
        for k, phase, sign in zip(*draw.uniform(2, 5, (2, 8)), [1, -1] * 4, strict=True)
    )
    result = tonti.fit(xr.DataArray(values, {"t": t, "x": x}, name="u"), "wave", map=True)
    with pytest.raises(tonti.InputError, match="vary over the map"):
        result.laws[0].simulate()


def test_simulations_that_cannot_be_run():
    data = burgers()
    law = law_of(data, "burgers")
    in_mm = data.assign_coords(x=data.x.assign_attrs(units="mm"))
    for message, arguments in {
        "start must lie": {"start": 99},
        "no measured instant": {"start": 1, "stop": 0.5},
        "boundary is one of": {"boundary": "open"},
        "lies in time alone": {"data": data[0].drop_vars("x")},
        "x in no unit, and this data in m": {"data": in_mm},
    }.items():
        with pytest.raises(tonti.InputError, match=message):
            law.simulate(**arguments)
    with pytest.raises(tonti.InputError, match="between 0 and 1"):
        simulate(data, hold_out=30)


def test_the_command_writes_a_mesh_series_that_reads_back(command, tmp_path):
    points, cells = triangles(20)
    write_mesh(file := tmp_path / "plate.vtu", heat(points, {"triangle": cells}))
    status, out, _ = command("simulate", file, "--law", "heat", "--out", tmp_path / "out", "--json")
    assert status == 0 and json.loads(out)["fields"]["u"]["error"] < 0.02
    written, given = (tonti.read(each) for each in (tmp_path / "out/prediction.xdmf", file))
    assert written.fields[0].values == pytest.approx(given.fields[0].values[41:], abs=0.1)
