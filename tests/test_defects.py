"""Scans as instruments deliver them give the law of the clean field, and say what was done."""

from functools import cache

import numpy as np
import pytest
import torch
import xarray as xr
from known import burgers, coefficients, motion, noisy, plane_waves, steps
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

import tonti
from tonti.inet.design import Design
from tonti.inet.problem import Problem
from tonti.inet.repair import repaired
from tonti.inet.scale import Choices
from tonti.inet.terms import linear_term

SHAPE = (44, 40, 80)
X, Y, T = np.indices(SHAPE)
OUTSIDE = (np.hypot(X - 22, Y - 20) > 22) | ((X > 30) & (abs(Y - 20) < 3))
WAVE = {"u_tt": 1, "lap(u)": -0.36}


@cache
def scan():
    axes = {name: steps(count, 1.0) for name, count in zip("xyt", SHAPE, strict=True)}
    field = plane_waves(lambda k: 0.6j * np.linalg.norm(k), (0.25, 0.6), **axes)
    return field.transpose("x", "y", "t") / float(field.std())


def white(shape=SHAPE, seed=5):
    return np.random.default_rng(seed).standard_normal(shape)


def some(share, shape=SHAPE):
    return np.random.default_rng(6).random(shape) < share


def lagging(pole=0.8, seed=5):
    noise = lfilter([1], [1, -pole], white((*SHAPE[:2], 140), seed))[..., 60:]
    return noise * (1 - pole**2) ** 0.5


POINTS = (*SHAPE[:2], 1)
DEFECTS = {
    "dropouts": (lambda u: u.where(~some(0.3)), "filled"),
    "dead points": (lambda u: u.where(~some(0.03, POINTS), 0), "recorded no signal"),
    "noisy points": (lambda u: u.where(~some(0.02, POINTS), 3 * white()), "only noise"),
    "spikes": (lambda u: u + 15 * some(0.003), "spikes"),
    "bursts": (
        lambda u: u + 15 * np.repeat(some(0.003, (44, 40, 40)), 2, -1) * (T % 4 > 1),
        "spikes",
    ),
    "outline": (lambda u: u.where(~OUTSIDE), "left out"),
    "outline of zeros": (lambda u: u.where(~OUTSIDE, 0), "left out"),
    "outline of noise": (lambda u: u.where(~OUTSIDE, 0.1 * white()), "left out"),
    "lost frames": (lambda u: u.where((T != 9) & (abs(T - 45) > 4)), "left out"),
    "silence": (lambda u: u.where(T > 30, 0.1 * white()), "silent instants"),
    "offsets": (lambda u: (u + 3 * white(POINTS)).where(~some(0.02, POINTS)), "an offset"),
    "drifts": (lambda u: u + 0.02 * T * white(POINTS), "a drift"),
    "lagging noise": (lambda u: u + 0.3 * lagging(), "correlated along t"),
    "blurred noise": (lambda u: u + gaussian_filter(white(), (1, 1, 0)), "along x and y"),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_spoilt_scan_gives_the_law_and_names_the_defect(defect):
    spoil, note = DEFECTS[defect]
    result = tonti.discover(spoil(noisy(scan(), 0.1)))
    term = result.laws[0].equations[0]["lap(u)"]
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx(WAVE, rel=5e-3)
    assert abs(term.coefficient + 0.36) < 4 * term.stderr
    assert any(note in each for each in result.notes)


def test_clean_data_is_left_alone():
    pulse = xr.DataArray(np.exp(-((steps(400, 1.0) - 200) ** 2) / 12), dims="t")
    swing = motion(lambda q, v: -9.81 * np.sin(q), 2, 10)
    standing = np.sin(scan().x * np.pi / 11) * np.sin(scan().y / 3) * np.cos(scan().t / 3)
    for field in (scan(), noisy(scan(), 1), pulse, swing, noisy(standing, 0.02), burgers()):
        data = tonti.read(field)
        assert repaired(data).notes == data.notes


def test_filled_values_are_those_of_the_clean_field():
    holes = some(0.1) | some(0.02, POINTS)
    (filled,) = repaired(tonti.read(scan().where(~holes))).fields
    errors = filled.values - scan().transpose("t", "x", "y").to_numpy()
    assert abs(errors[4:-4, 4:-4, 4:-4]).max() < 1e-5


@pytest.mark.parametrize("find", [tonti.discover, lambda field: tonti.fit(field, "wave")])
def test_a_drift_of_the_whole_scan_is_set_aside(find):
    result = find(noisy(scan(), 0.1) + np.sin(T / 5) + (T / 40) ** 2)
    assert result.verdict == "approximate"
    assert coefficients(result) == pytest.approx(WAVE, rel=1e-3)
    assert any("all points do together" in note for note in result.notes)


def test_a_series_with_a_wait_a_drifting_baseline_or_clipped_peaks():
    t, law = steps(2400, 0.02), {"u_tt": 1, "u": 4.01, "u_t": 0.2}
    ring = np.exp(-0.1 * t) * np.sin(2 * t)
    spoilt = {
        "silent instants": noisy(np.r_[np.zeros(900), ring[:1500]], 0.05),
        "drift of the baseline": noisy(ring, 0.02) + 0.01 * t,
        "clipped": noisy(ring, 0.02).clip(-0.5, 0.5),
    }
    for note, values in spoilt.items():
        result = tonti.discover(xr.DataArray(values, {"t": t}))
        assert coefficients(result) == pytest.approx(law, rel=0.03)
        assert any(note in each for each in result.notes)


def test_a_nonlinear_law_around_a_hole():
    field = noisy(burgers(), 0.05)
    result = tonti.discover(field.where((abs(field.x - 2) > 0.4) | (abs(field.t - 0.6) > 0.15)))
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx({"u_t": 1, "u*u_x": 1, "u_xx": -0.15}, rel=0.02)


def test_the_rows_noise_is_predicted_under_colour_and_an_outline():
    columns = [{linear_term("u", along): 1.0} for along in ("tt", "xx", "")]
    data = tonti.read((scan() + 0.3 * lagging()).where(~OUTSIDE))
    reading = Problem(data, Choices(), [2, 4, 4]).first_reading()
    predicted = np.diag(Design.of(reading, columns, condition=False).noise_gram)
    simulated = np.zeros(3)
    for seed in range(10):
        rows = 0.3 * lagging(seed=seed).transpose(2, 0, 1)
        for index, layers in enumerate([(2, 0, 0), (0, 2, 0), (0, 0, 0)]):
            factors = (s.matrix(n).toarray() for s, n in zip(reading.stencils, layers, strict=True))
            image = np.einsum("ijk,ai,bj,ck->abc", rows, *factors, optimize=True)
            simulated[index] += (torch.from_numpy(image) * reading.kept).square().sum() / 10
    np.testing.assert_allclose(predicted, simulated, rtol=0.15)


def test_too_little_between_the_gaps_is_refused():
    with pytest.raises(tonti.InputError, match="missing"):
        tonti.discover(scan().where(some(0.1)))


@pytest.mark.parametrize(
    ("speed", "band"), [(5.5, (0.4, 0.6)), (9, (0.4, 0.6)), (0.15, (2.8, 3.6))]
)
def test_aliased_waves_get_no_speed(speed, band):
    axes = {"x": steps(32, 1.0), "y": steps(32, 1.0), "t": steps(50, 1.0)}
    field = plane_waves(lambda k: 1j * speed * np.linalg.norm(k), band, **axes)
    for result in (tonti.discover(field), tonti.fit(noisy(field, 0.05), "wave")):
        assert result.verdict == "none"
        assert any("too coarse" in note for note in result.notes)


def large_scan(x, y, t):
    axes = {"x": steps(x, 1.0), "y": steps(y, 1.0), "t": steps(t, 1.0)}
    field = plane_waves(lambda k: 0.6j * np.linalg.norm(k), (0.25, 0.6), **axes)
    return noisy(field.transpose("x", "y", "t") / float(field.std()), 0.05)


def test_a_glance_at_a_long_scan_misses_no_lone_defect():
    field = large_scan(60, 50, 420)
    assert not repaired(tonti.read(field)).notes
    field[41, 7], field[3, 30], field[20, 20, 401] = 0, 3 * white(420), 20
    notes = " ".join(repaired(tonti.read(field)).notes)
    for note in ("1 point that recorded no signal", "1 point that recorded only noise", "1 spike"):
        assert note in notes
    field[..., 77:83] = 0
    assert "ignored 6 silent instants of 420" in repaired(tonti.read(field)).notes


def test_a_late_scan_line_is_no_flaw():
    result = tonti.discover(noisy(scan().where(X != 20, scan().shift(t=1, fill_value=0)), 0.05))
    assert result.verdict == "law" and not len(result.flaws)
    assert coefficients(result) == pytest.approx(WAVE, rel=5e-3)
