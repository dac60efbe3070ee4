from functools import cache

import numpy as np
import pandas as pd
import pytest
import sympy
import xarray as xr
from known import (
    burgers,
    coefficients,
    integrate,
    motion,
    noisy,
    on_a_ring,
    plane_waves,
    sound,
    steps,
)

import tonti
from tonti.inet import sampling

PLANE = {"x": steps(48, 0.3), "y": steps(44, 0.3), "t": steps(70, 0.1)}
LAWS = {
    "pendulum": (
        lambda: motion(lambda q, v: -12 * np.sin(q) - 0.2 * v, 2.6, 15),
        {"u_tt": 1, "sin(u)": 12, "u_t": 0.2},
    ),
    "duffing": (
        lambda: motion(lambda q, v: q - 2 * q**3, 1.5, 40),
        {"u_tt": 1, "u": -1, "u**3": 2},
    ),
    "van der pol": (
        lambda: motion(lambda q, v: (1 - q * q) * v - q, 0.2, 40),
        {"u_tt": 1, "u": 1, "u_t": -1, "u**2*u_t": 1},
    ),
    "rayleigh": (
        lambda: motion(lambda q, v: v - v**3 - q, 0.1, 40),
        {"u_tt": 1, "u": 1, "u_t": -1, "u_t**3": 1},
    ),
    "burgers": (burgers, {"u_t": 1, "u*u_x": 1, "u_xx": -0.15}),
    "kdv": (
        lambda: on_a_ring(lambda u, d: -u * d(u, 1) - 0.4 * d(u, 3), 0.8, 30, 8, modes=4),
        {"u_t": 1, "u*u_x": 1, "u_xxx": 0.4},
    ),
    "allen-cahn": (
        lambda: on_a_ring(lambda u, d: 0.2 * d(u, 2) + u - u**3, 0.6, 20, 3),
        {"u_t": 1, "u": -1, "u**3": 1, "u_xx": -0.2},
    ),
    "porous medium": (
        lambda: 2 + on_a_ring(lambda u, d: 0.1 * d((u + 2) ** 2, 2), 0.5, 10, 2, modes=4),
        {"u_t": 1, "u*u_xx": -0.2, "u_x**2": -0.2},
    ),
    "sine-gordon": (
        lambda: on_a_ring(lambda u, d: 2 * d(u, 2) - np.sin(u), 1.8, 40, 12, order=2, points=192),
        {"u_tt": 1, "sin(u)": 1, "u_xx": -2},
    ),
    "wave": (sound, {"u_tt": 1, "lap(u)": -2.25}),
    "plate": (
        lambda: plane_waves(lambda k: 0.8j * k @ k, (0.8, 2), **PLANE),
        {"u_tt": 1, "lap(lap(u))": 0.64},
    ),
    "anisotropic": (
        lambda: plane_waves(
            lambda k: 1j * (2 * k[0] ** 2 + k[1] ** 2 + k[0] * k[1]) ** 0.5, (0.8, 2), **PLANE
        ),
        {"u_tt": 1, "u_xx": -2, "u_yy": -1, "u_xy": -1},
    ),
    "drift": (
        lambda: plane_waves(lambda k: -0.1 * k @ k - 0.7j * k[1], (0.5, 2), **PLANE),
        {"u_t": 1, "u_y": 0.7, "lap(u)": -0.1},
    ),
    "heat in 3D": (
        lambda: plane_waves(
            lambda k: -0.1 * k @ k,
            (1, 3),
            x=steps(24, 0.2),
            y=steps(22, 0.2),
            z=steps(20, 0.2),
            t=steps(30, 0.08),
        ),
        {"u_t": 1, "lap(u)": -0.1},
    ),
}


@cache
def field_of(name):
    return LAWS[name][0]()


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize(("noise", "tolerance"), [(0, 1e-4), (0.05, 0.04)])
def test_laws_of_the_vocabulary_are_found(name, noise, tolerance):
    result = tonti.discover(noisy(field_of(name), noise))
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx(LAWS[name][1], rel=tolerance)


def test_burgers_is_found_under_as_much_noise_as_signal():
    result = tonti.discover(noisy(field_of("burgers"), 1))
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx(LAWS["burgers"][1], rel=0.15)


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (1e6, 0), (1, 300), (-2, 1e4)])
def test_amplitude_and_offset_only_transform_the_law(gain, offset):
    field = noisy(field_of("burgers"), 0.1)
    before, after = (coefficients(tonti.discover(u)) for u in (field, gain * field + offset))
    expected = {"u_t": 1, "u*u_x": before["u*u_x"] / gain, "u_xx": before["u_xx"]}
    if offset:
        expected["u_x"] = -offset * expected["u*u_x"]
    assert after == pytest.approx(expected, rel=3e-3)


def test_axis_order_and_direction_do_not_matter():
    field = noisy(field_of("drift"), 0.1)
    turned = field.transpose("y", "t", "x").isel(x=slice(None, None, -1))
    assert coefficients(tonti.discover(turned)) == pytest.approx(
        coefficients(tonti.discover(field)), rel=1e-9
    )


def test_coefficients_and_constants_come_in_si():
    field = noisy(field_of("wave"), 0.05).assign_attrs(units="nm")
    for axis, unit in {"x": "mm", "y": "mm", "t": "us"}.items():
        field[axis].attrs["units"] = unit
    equation = tonti.discover(field).laws[0].equations[0]
    assert (equation["lap(u)"].coefficient, equation["lap(u)"].unit) == (
        pytest.approx(-(1500**2), rel=1e-3),
        "m^2/s^2",
    )
    (speed,) = equation.constants
    assert (equation.name, speed.name, speed.unit) == ("wave equation", "wave speed", "m/s")
    assert abs(speed.value - 1500) < 4 * speed.stderr < 2


def test_uneven_steps_and_a_pause():
    field = field_of("pendulum")
    kept = np.sort(np.random.default_rng(0).choice(2000, 1500, replace=False))
    result = tonti.discover(noisy(field, 0.02)[kept[(kept < 700) | (kept > 900)]])
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx(LAWS["pendulum"][1], rel=0.02)


def test_missing_samples_and_spikes_are_bridged_and_reported():
    field = noisy(field_of("burgers"), 0.02).copy()
    field[40, 50], field[90, 0], field[70, 30] = np.nan, np.inf, 25
    result = tonti.discover(field)
    assert coefficients(result) == pytest.approx(LAWS["burgers"][1], rel=0.01)
    assert "filled 3 missing" in result.notes[1]
    assert "removed 1 spike" in result.notes[0]
    assert np.isnan(field[40, 50])


def test_two_fields_of_very_different_size_give_a_system():
    t = np.linspace(0, 30, 2000)
    u, v = integrate(
        lambda s: (s[0] - 0.01 * s[0] * s[1], 50 * s[0] * s[1] - 0.6 * s[1]), (0.03, 60), t
    )
    result = tonti.discover(pd.DataFrame({"t": t, "u": u, "v": v}))
    assert coefficients(result, 0) == pytest.approx({"u_t": 1, "u": -1, "u*v": 0.01}, rel=1e-5)
    assert coefficients(result, 1) == pytest.approx({"v_t": 1, "v": 0.6, "u*v": -50}, rel=1e-5)


def test_a_search_on_a_sample_is_finished_on_all_of_the_data(monkeypatch):
    field = noisy(
        on_a_ring(lambda u, d: d(u, 2), 1, 60, 40, order=2, modes=40, points=512, instants=400), 0.1
    )
    whole = tonti.discover(field).laws[0].equations[0]["u_xx"]
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", 60_000)
    sampled = tonti.discover(field).laws[0].equations[0]["u_xx"]
    assert sampled.stderr == pytest.approx(whole.stderr, rel=0.1)
    assert abs(sampled.coefficient + 1) < 4 * sampled.stderr


def test_the_net_of_a_law_reads_as_its_equation():
    law = tonti.discover(field_of("burgers")).laws[0]
    x, t = sympy.symbols("x t")
    u = sympy.Function("u")(x, t)
    difference = law.sympy()[0] - (u.diff(t) + u * u.diff(x) - 0.15 * u.diff(x, 2))
    assert max(map(abs, difference.as_coefficients_dict().values())) < 1e-5
    assert {v.name for v in law.net.variables if v.role == "latent"} == {
        "content 1",
        "flux 1",
        "gradient 1",
    }


def test_progress_is_reported():
    stages = []
    tonti.discover(xr.Dataset({"q": field_of("duffing")}), progress=stages.append)
    assert stages[0] == "reading"
    assert "searching laws for q_tt" in stages


@pytest.mark.parametrize("samples", [560, 630])
def test_a_short_swing_in_unnamed_degrees_gives_the_pendulums_law(samples):
    swing = motion(lambda q, v: -9.81 * np.sin(q) - 0.1 * v, 2, 12, 900)[:samples]
    found = coefficients(tonti.discover(np.degrees(swing)))
    assert found == pytest.approx({"u_tt": 1, "sin(u)": 9.81, "u_t": 0.1}, rel=1e-4)
