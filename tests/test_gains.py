"""A gain or an offset of each point changes neither the law, nor the maps, nor a forecast."""

import numpy as np
import pytest
import xarray as xr
from known import coefficients, noisy, plane_waves, steps
from test_defects import OUTSIDE, POINTS, WAVE, X, Y, lagging, large_scan, scan, white

import tonti
from tonti.inet.repair import repaired

GAIN = 1 + 0.1 * white(POINTS)
PAINT = 1 - 0.5 * (np.hypot(X - 26, Y - 15) < 8)
TAPE = 1 + 0.4 * (abs(X - 15) < 4)


def restored(field):
    data = repaired(tonti.read(field))
    return np.moveaxis(data.fields[0].values, 0, -1), " ".join(data.notes)


@pytest.mark.parametrize("level", [0, 300])
@pytest.mark.parametrize("before", [True, False])
def test_a_random_gain_is_divided_out_whatever_the_level(level, before):
    values, notes = restored(noisy(scan(), 0.02) * GAIN + level * (GAIN if before else 1))
    errors = (values - values.mean(axis=-1, keepdims=True)) - (scan() - scan().mean("t"))
    assert "a gain that differs" in notes
    assert errors[4:-4, 4:-4].std() < 0.045


@pytest.mark.parametrize("gain", [PAINT, TAPE], ids=["paint", "tape"])
def test_a_step_in_gain_is_divided_out(gain):
    values, notes = restored((noisy(scan(), 0.05) * gain).where(~OUTSIDE))
    assert "tape or paint" in notes
    assert (values - scan()).where(~OUTSIDE).std() < 0.055


def test_paint_is_no_change_of_speed():
    result = tonti.discover(noisy(scan(), 0.1) * PAINT, map=True)
    assert coefficients(result) == pytest.approx(WAVE, rel=5e-3)
    assert result.verdict == "law" and not len(result.flaws)


@pytest.mark.parametrize("noise", [0.1 * white(seed=1), 0.3 * white(seed=1), 0.2 * lagging(seed=1)])
def test_a_random_gain_invents_no_terms(noise):
    assert coefficients(tonti.discover(scan() * GAIN + noise)) == pytest.approx(WAVE, rel=0.01)


def test_what_is_rough_for_another_reason_is_no_gain():
    fields = [
        scan().where(X != 20, scan().roll(t=1)),
        scan() + 0.6 * white() * (PAINT < 1),
        scan() + 0.5 * lagging(),
        scan().where(X < 20, -scan()),
        scan().isel(t=0, drop=True) * PAINT[..., 0] * np.cos(scan().t / 3),
    ]
    for field in fields:
        assert "gain" not in restored(field)[1]


@pytest.mark.parametrize("drift", [0, 0.02])
@pytest.mark.parametrize("hold_out", [0.2, 0.5])
def test_a_forecast_of_waves_is_blind_to_offsets(drift, hold_out):
    axes = {"x": steps(44, 1.0), "y": steps(40, 1.0), "t": steps(160, 1.0)}
    clean = plane_waves(lambda k: 0.6j * np.linalg.norm(k), (0.25, 0.6), **axes)
    clean = clean.transpose("x", "y", "t") / float(clean.std())
    offsets = 3 * white(POINTS) + drift * np.arange(160) * white(POINTS, 2)
    run = tonti.simulate(noisy(clean, 0.1) + offsets, "wave", hold_out=hold_out)
    assert 0.09 < run.error < 0.2
    assert any("an offset" in note for note in run.notes)


def test_a_forecast_of_cooling_is_blind_to_offsets():
    axes = {"x": steps(44, 1.0), "y": steps(40, 1.0), "t": steps(120, 1.0)}
    clean = plane_waves(lambda k: -0.1 * k @ k, (0.2, 0.4), **axes).transpose("x", "y", "t")
    offsets = xr.DataArray(white(POINTS)[..., 0], dims=("x", "y")) * float(clean.std())
    run = tonti.simulate(noisy(clean, 0.002) + offsets, "heat")
    assert run.error < 0.1 * run.table["unchanged"].iloc[0]


@pytest.mark.parametrize("seed", [2, 3])
def test_a_gain_that_is_left_in_gives_no_nonlinear_law(monkeypatch, seed):
    monkeypatch.setattr("tonti.inet.repair.without_gains", lambda field, data, notes: field)
    result = tonti.discover(noisy(scan() * (1 + 0.1 * white(POINTS, seed)), 0.1))
    assert coefficients(result) == pytest.approx(WAVE, rel=0.01)


def test_paint_in_a_corner_of_a_large_scan_is_found():
    field = large_scan(150, 110, 40)
    paint = 1 - 0.4 * (np.hypot(field.x - 130, field.y - 20) < 9)
    values, notes = restored(field * paint)
    assert "tape or paint" in notes
    assert abs(values - field).max() < 0.1
