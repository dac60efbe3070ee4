"""Maps, flaws, sources, bands and sweeps, against simulations that share no code with them."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from known import coefficients, noisy, plane_waves, steps
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial import Delaunay
from scipy.special import hankel1

import tonti
from tonti.dec import Axis, Field, InputError, Measurement, SimplicialComplex
from tonti.dec.sites import Sites
from tonti.inet.band import Burst
from tonti.meshes.plates import cooling, disc, waves
from tonti.workflows.dispersion import dispersion

SIZE = 64
SOUND = np.ones((SIZE, SIZE))
INCLUSION = 1 - 0.25 * disc(SIZE, (34, 30), 22, 1.5)
SPOT = 1 - 0.1 * disc(SIZE, (42, 24), 6)
MEDIA = {"sound": SOUND, "inclusion": INCLUSION, "spot": SPOT}


@cache
def plate(medium, frames=130, **options):
    return waves(MEDIA[medium], frames, **options)


def error(estimate, truth):
    return np.sqrt(np.nanmean((np.asarray(estimate) / truth - 1) ** 2))


@pytest.mark.parametrize(("divergence", "form"), [(False, "plain"), (True, "divergence")])
def test_the_search_finds_the_plain_law_its_form_and_its_map(divergence, form):
    result = tonti.discover(noisy(plate("inclusion", divergence=divergence), 0.1), map=True)
    assert (result.verdict, result.media[0]["form"]) == ("law", form)
    assert list(coefficients(result)) == ["u_tt", "lap(u)"]
    assert error(result.maps.speed, INCLUSION) < 0.01
    misses = abs(result.maps.speed - INCLUSION) > 2 * result.maps.speed_stderr
    assert float(misses.sum() / result.maps.speed.count()) < 0.25


def test_without_a_map_a_note_names_a_varying_medium_and_only_that():
    notes = [tonti.fit(noisy(plate(name), 0.2), "wave").notes for name in ("inclusion", "sound")]
    assert ["--map" in " ".join(each) for each in notes] == [True, False]


def test_a_uniform_medium_is_called_uniform_and_has_no_flaw():
    result = tonti.fit(noisy(plate("sound"), 0.2), "wave", map=True)
    assert (result.media[0]["form"], len(result.flaws), len(result.sources)) == ("uniform", 0, 0)
    assert error(result.maps.speed, SOUND) < 2e-3


@pytest.mark.parametrize("where", [disc(SIZE, (20, 44), 12), np.arange(SIZE) > 40])
def test_a_noisier_part_is_no_flaw_and_hides_none(where):
    scan = noisy(plate("spot"), 0.1)
    scan += 0.4 * float(scan.std()) * where * np.random.default_rng(1).standard_normal(scan.shape)
    flaws = tonti.fit(scan, "wave", map=True).flaws
    assert flaws[["x", "y"]].to_numpy() == pytest.approx(np.array([[42, 24]]), abs=1)


def test_what_a_law_lacks_is_no_varying_medium():
    grid = {"x": steps(48, 1), "y": steps(48, 1), "t": steps(150, 0.6)}
    slow = plane_waves(lambda k: -1j * np.linalg.norm(k), (0.3, 0.75), 80, **grid)
    fast = plane_waves(lambda k: -2j * np.linalg.norm(k), (0.15, 0.37), 60, **grid)
    hum = 0.15 * slow.std() * np.sin(0.5 * slow.t)
    results = [tonti.fit(noisy(slow + more, 0.1), "wave", map=True) for more in (0.4 * fast, hum)]
    assert [result.media[0]["form"] for result in results] == ["uniform", "uniform"]
    assert "may hide a variation" in str(results[0])
    assert error(results[1].maps.speed, 1) < 2e-3


def test_the_inspected_share_is_stated_and_a_flaw_that_leaves_it_is_marked():
    scan = noisy(plate("spot"), 0.1)
    whole, cut = (tonti.fit(scan, "wave", map=True, mask=mask) for mask in (None, "x=47:"))
    assert (whole.flaws.partial.tolist(), cut.flaws.partial.tolist()) == ([False], [True])
    share = cut.to_dict()["inspected"]
    assert share == pytest.approx(float(cut.maps.speed.notnull().mean()), abs=0.01)
    assert share < 47 / SIZE < whole.to_dict()["inspected"]
    assert f"Inspected: {int(100 * share)}%" in str(cut) and "may be larger" in str(cut)
    assert f"length {cut.sweep.chosen['length']:.3g}" in str(cut)


def test_an_edge_stays_sharp_while_the_noise_beside_it_goes():
    speed = np.where(abs(np.arange(SIZE) - 31.5)[:, None] < 12, 0.8, SOUND)
    found = tonti.fit(noisy(waves(speed, 130), 0.1), "wave", map=True).maps.speed[:, 8:-8]
    assert found.mean("y")[[18, 21]].values == pytest.approx([1, 0.8], abs=0.02)
    assert float(found[26:38].std()) < 3e-3


def test_a_lossy_patch_shows_in_the_attenuation():
    damping = 0.08 * disc(SIZE, (32, 32), 22)
    maps = tonti.discover(noisy(waves(SOUND, 130, damping=damping), 0.05), map=True).maps
    assert float(maps.attenuation[28:37, 28:37].mean()) == pytest.approx(0.04, rel=0.05)
    assert abs(float(maps.attenuation[6:14].mean())) < 1e-3


def test_conduction_is_told_from_a_varying_heat_capacity():
    results = [
        tonti.fit(300 + cooling(INCLUSION, 60, each), "heat", map=True) for each in (True, False)
    ]
    assert [result.media[0]["form"] for result in results] == ["divergence", "plain"]
    assert max(error(result.maps.diffusivity, INCLUSION) for result in results) < 0.015


def test_a_map_on_a_mesh():
    draw, side = np.random.default_rng(0), np.linspace(0, SIZE - 1, 56)
    points = np.stack(np.meshgrid(side, side), -1).reshape(-1, 2)
    points += draw.uniform(-0.3, 0.3, points.shape) * ((points > 0) & (points < SIZE - 1))
    scan = plate("inclusion")
    values = np.array(
        [map_coordinates(f, points.T, order=5, mode="grid-wrap") for f in scan.values]
    )
    sites = Sites(SimplicialComplex(points, Delaunay(points).simplices))
    field = Field("u", values + 0.1 * draw.standard_normal(values.shape))
    result = tonti.fit(Measurement((Axis("t", scan.t.values), sites), (field,)), "wave", map=True)
    assert error(result.maps.speed, map_coordinates(INCLUSION, points.T)) < 0.015
    assert result.flaws.loc[0, ["x", "y", "size"]].tolist() == pytest.approx([34, 30, 22], abs=1)


def test_a_transducer_is_a_source_the_spot_a_flaw_and_silence_has_no_speed():
    scan = noisy(plate("spot", 75, source=(26, 30)), 0.2)
    result = tonti.fit(scan, "wave", map=True)
    assert result.verdict == "law"
    assert result.sources[["x", "y"]].to_numpy() == pytest.approx(np.array([[26, 30]]), abs=0.5)
    assert result.flaws[["x", "y"]].to_numpy() == pytest.approx(np.array([[42, 24]]), abs=1)
    assert -0.11 < result.flaws.contrast[0] < -0.05
    assert np.isnan(result.maps.speed[26, 30]) and np.isnan(result.maps.speed[58, 58])
    masked = tonti.fit(scan, "wave", mask="x=26,y=30,r=6")
    assert (len(masked.sources), len(masked.flaws)) == (0, 1)


def test_the_command_reports_flaws_in_the_files_own_coordinates(command, tmp_path):
    scan = 1e-9 * noisy(plate("spot"), 0.1)
    scan = scan.assign_coords(
        x=("x", -0.25 * scan.x.values, {"units": "mm"}),
        y=("y", 0.25 * scan.y.values, {"units": "mm"}),
        t=("t", scan.t.values / 12, {"units": "us"}),
    )
    scan.transpose("y", "t", "x").to_netcdf(tmp_path / "scan.nc")
    options = "--law", "wave", "--map", "--mask", "x=-4mm:0mm,y=12:", "--out", tmp_path / "out"
    (flaw,) = json.loads(command("fit", tmp_path / "scan.nc", *options, "--json")[1])["flaws"]
    assert [flaw[name] for name in ("x", "y", "size")] == pytest.approx([-10.5, 6, 1.5], abs=0.25)
    assert pd.read_csv(tmp_path / "out" / "flaws.csv")["x (mm)"][0] == pytest.approx(flaw["x"])
    assert (tmp_path / "out" / "sweep.png").read_bytes().startswith(b"\x89PNG")
    speed = xr.load_dataset(tmp_path / "out" / "maps.nc").speed
    assert (speed.units, float(speed.median())) == ("m/s", pytest.approx(3000, rel=1e-3))
    assert np.isnan(speed.sel(x=-3, y=13)) and speed.sel(x=-10.5, y=6) < 2800


def test_show_takes_units(command, tmp_path, monkeypatch):
    scan, shown = plate("sound")[:20, :12, :12], []
    scan = scan.assign_coords(
        {
            n: (n, scan[n].values, {"units": unit})
            for n, unit in zip("txy", ("us", "mm", "mm"), strict=True)
        }
    )
    scan.to_netcdf(path := tmp_path / "scan.nc")
    monkeypatch.setattr("tonti.workflows.show.plot", lambda *_, **view: shown.append(view))
    command("show", path, "--time", "5000ns", "--at", "x=0.9cm,y=2", "--out", tmp_path / "a.png")
    assert (shown[0]["time"], shown[0]["at"]) == (pytest.approx(5), pytest.approx({"x": 9, "y": 2}))
    assert "its unit is us" in command("show", path, "--time", "5mm")[2]


def test_the_chosen_length_grows_with_the_noise_and_with_the_features():
    def length(scan, noise):
        return tonti.fit(noisy(scan, noise), "wave").sweep.chosen["length"]

    broad = waves(1 - 0.1 * disc(SIZE, (32, 32), 36, 9), 130)
    fine = waves(1 - 0.1 * sum(disc(SIZE, (x, y), 5) for x in (16, 32, 48) for y in (20, 44)), 130)
    assert length(fine, 0.05) < length(fine, 0.5)
    assert length(fine, 0.05) < length(broad, 0.05) < length(plate("sound"), 0.05)


def test_smooth_noise_gets_no_map():
    values = gaussian_filter(np.random.default_rng(0).standard_normal((80, 40, 40)), 2.5)
    result = tonti.fit(values, "wave", axes="t,x,y", map=True)
    assert (result.verdict, list(result.maps)) == ("none", ["residual"])


@pytest.mark.parametrize("jitter", [0, 0.2])
def test_a_burst_passes_its_band_alone_and_differentiates_exactly(jitter):
    t = np.arange(400) + jitter * np.random.default_rng(0).uniform(-1, 1, 400)
    rows = Burst(95, 2, 4, 12, band=(0.4, 0.6)).rows(Axis("t", t), 20)
    inside, outside = np.exp(0.5j * t), np.exp(0.15j * t)
    np.testing.assert_allclose(abs(rows.matrix(0) @ inside), 1, atol=0.1)
    np.testing.assert_allclose(rows.matrix(2) @ inside, -0.25 * rows.matrix(0) @ inside, atol=1e-6)
    assert abs(rows.matrix(0) @ outside).max() < 0.01


def test_flexural_waves_are_faster_at_higher_frequencies():
    grid = {"x": steps(40, 1), "y": steps(40, 1), "t": steps(300, 0.7)}
    scan = noisy(plane_waves(lambda k: -2j * (k @ k), (0.25, 0.7), 60, **grid), 0.1)
    table = dispersion(scan, count=5).table
    assert table.omega.max() > 2.5 * table.omega.min()
    np.testing.assert_allclose(table.speed, np.sqrt(2 * table.omega), rtol=0.01)
    speed = tonti.fit(scan, "wave", band="0.45:0.55rad").laws[0]["wave speed"]
    assert speed.value == pytest.approx(1, rel=0.03)


def test_dispersion_leaves_out_a_transducer_and_bands_without_waves():
    found = dispersion(noisy(plate("sound", 75, source=(26, 30)), 0.1), band="0.01:0.4", count=4)
    table = found.table.dropna()
    assert len(table) and table.frequency.between(table.low, table.high).all()
    np.testing.assert_allclose(table.speed, 1, rtol=0.005)
    assert any("source" in note for note in found.notes)


def test_dispersion_says_when_the_waves_are_aliased():
    grid = {"x": steps(32, 1), "y": steps(32, 1), "t": steps(120, 0.25)}
    scan = noisy(plane_waves(lambda k: -1j * np.linalg.norm(k), (3.6, 4.6), 60, **grid), 0.1)
    found = dispersion(scan, count=2)
    assert found.table.speed.isna().all() and "too coarse" in " ".join(found.notes)


def test_an_anisotropic_plate_gives_its_principal_speeds():
    turn = np.array([[np.cos(0.5), -np.sin(0.5)], [np.sin(0.5), np.cos(0.5)]])
    grid = {"x": steps(40, 1), "y": steps(40, 1), "t": steps(90, 0.6)}
    scan = plane_waves(lambda k: -1j * np.linalg.norm(k @ turn * (1.3, 0.9)), (0.3, 0.6), **grid)
    result = tonti.fit(noisy(scan, 0.1), "anisotropic-wave", map=True)
    constants = [each.value for each in result.laws[0].equations[0].constants]
    assert constants == pytest.approx([1.3, 0.9, np.degrees(0.5)], rel=5e-3)
    assert error(result.maps.fast_speed, 1.3) < 5e-3


@pytest.mark.parametrize("k", [0.6, 0.6 + 0.03j])
def test_one_frequency_gives_the_wavenumber_and_the_attenuation(k):
    x, y = np.indices((70, 70))
    field = hankel1(0, k * np.hypot(x + 8, y - 30))
    field += 0.02 * field.std() * (np.random.default_rng(0).standard_normal((70, 70, 2)) @ (1, 1j))
    result = tonti.discover(field, axes="x,y", spacing="x=1mm,y=1mm", map=True)
    *constants, _ = (each.value for each in result.laws[0].equations[0].constants)
    assert result.verdict == "law"
    assert constants == pytest.approx([1e3 * part for part in (k.real, k.imag) if part], rel=0.01)
    assert float(result.maps.wavenumber.median()) == pytest.approx(600, rel=5e-3)


def test_complex_noise_obeys_no_helmholtz_law():
    field = gaussian_filter(np.random.default_rng(0).standard_normal((60, 60, 2)) @ (1, 1j), 2)
    assert tonti.discover(field, axes="x,y", map=True).verdict == "none"


def test_a_few_sensors_with_errors_of_their_own_give_the_diffusivity():
    draw, t, x = (
        np.random.default_rng(0),
        steps(1500, 0.1),
        np.array([3, 8, 13, 18, 23, 28, 33, 43]),
    )
    shape = np.cosh(np.sqrt(0.2j / 90) * (46 - x - draw.normal(0, 0.3, 8))) * draw.normal(
        1, 0.005, 8
    )
    u = (np.outer(np.exp(0.2j * t), shape)).real + 30 + draw.normal(0, 0.3, 8)
    rod = xr.DataArray(u + draw.normal(0, 1e-3, u.shape), {"t": t, "x": x}, name="u")
    result = tonti.fit(rod, "heat")
    found = result.laws[0]["diffusivity"]
    assert result.verdict == "approximate"
    assert abs(found.value - 90) < 2.5 * found.stderr < 30


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"band": "3"}, "range"),
        ({"band": "0.2:0.1"}, "lower"),
        ({"band": "1kHz:2kHz"}, "needs time in a unit"),
        ({"band": "5:6"}, "highest frequency"),
        ({"band": "0.1:0.1001"}, "narrower"),
        ({"mask": "x=5,y=5"}, "disc"),
        ({"mask": "x=500:600"}, "no point"),
        ({"mask": "x=0:"}, "whole scan"),
        ({"mask": "x=5mm,y=5mm,r=1mm"}, "not stated"),
        ({"mask": np.zeros((3, 3), bool)}, "sizes"),
        ({"law": "helmholtz"}, "single frequency"),
        ({"law": "u_tt = -a*u", "map": True}, "derivative in space"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        tonti.fit(plate("sound")[:60, :24, :24], **{"law": "wave"} | options)


def test_the_zeros_of_a_field_at_one_frequency_are_no_flaws():
    x, y = np.ogrid[0:50:0.25, 0:80:0.4]
    field = sum(np.exp(1.5j * (x * np.cos(a) + y * np.sin(a)) + 1j * a) for a in range(12))
    field += 0.1 * np.random.default_rng(4).standard_normal(field.shape)
    result = tonti.fit(field, "helmholtz", axes="x,y", spacing={"x": 0.25, "y": 0.4}, map=True)
    assert (result.media[0]["form"], len(result.flaws)) == ("uniform", 0)


def test_the_one_mode_left_of_a_decay_shows_no_flaw():
    axes = {"x": steps(44, 0.25), "y": steps(40, 0.25), "t": 5.35 + steps(53, 0.05)}
    late = plane_waves(lambda k: -0.3 * k @ k, (0.6, 2.2), **axes)
    for seed in range(6):
        result = tonti.fit(noisy(late, 0.15, seed), "heat", map=True)
        assert (result.media[0]["form"], len(result.flaws)) == ("uniform", 0)
