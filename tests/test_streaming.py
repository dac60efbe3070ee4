"""Large scans: block by block from any store, on a cluster, and on another device."""

import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
import torch
import xarray as xr
from known import coefficients, integrate, motion, noisy, on_a_ring, plane_waves, steps
from known_systems import acoustics

import tonti
from tonti.dec import chunks
from tonti.dec.stored import Stored
from tonti.meshes import blocks, loading, sources

BLOCK, SPEED = 150_000, 1.5
STEPS = {"x": 0.25, "y": 0.3, "t": 0.12}


def waves(speed=SPEED, seed=0, **sizes):
    sizes = {"t": 110, "y": 72, "x": 80} | sizes
    axes = {name: steps(size, STEPS[name]) for name, size in sizes.items()}
    field = plane_waves(lambda k: 1j * speed * np.linalg.norm(k), (1.2, 2.4), 12, **axes)
    return noisy(field, 0.1, seed).transpose("t", "y", "x").astype("f4")


@pytest.fixture(scope="module")
def scan():
    return waves()


@pytest.fixture(scope="module")
def in_memory(scan):
    return tonti.fit(scan, "wave", block=BLOCK)


@pytest.fixture
def small_memory(monkeypatch):
    """Files of this size stay on disk, as large ones do."""
    monkeypatch.setattr(sources, "is_large", lambda data: blocks.is_large(data, BLOCK))


def same(result, other):
    assert result.verdict == other.verdict
    assert coefficients(result) == pytest.approx(coefficients(other), rel=1e-9)
    np.testing.assert_allclose(result.residual, other.residual, rtol=1e-5)


def test_blocks_give_the_law_of_the_whole(scan):
    whole, streamed = tonti.discover(scan), tonti.discover(scan, block=BLOCK)
    speed, best = (result.laws[0]["wave speed"] for result in (streamed, whole))
    assert (streamed.verdict, set(coefficients(streamed))) == ("law", {"u_tt", "lap(u)"})
    assert abs(speed.value - SPEED) < 3.5 * speed.stderr < 12 * best.stderr
    assert streamed.residual.sizes == whole.residual.sizes
    assert streamed.residual.notnull().sum() >= 0.9 * whole.residual.notnull().sum()
    assert streamed.to_dict()["data"] == whole.to_dict()["data"]


def as_hdf5(scan, path):
    with h5py.File(path, "w") as file:
        file.create_dataset("u", data=scan.transpose("x", "y", "t"), chunks=(8, 8, 50))
    return {"axes": "x,y,t", "spacing": STEPS}


def as_npy(scan, path):
    np.save(path, np.asfortranarray(scan))
    return {"axes": "t,y,x", "spacing": STEPS}


def in_chunks(*sides):
    encoding = {"u": {"chunksizes": sides, "zlib": True, "complevel": 1}}
    return lambda scan, path: scan.to_netcdf(path, engine="h5netcdf", encoding=encoding) or {}


STORES = {
    "classic.nc": lambda scan, path: scan.to_netcdf(path, engine="scipy") or {},
    "frames.nc": in_chunks(1, 72, 80),
    "scan.nc": lambda scan, path: scan.to_netcdf(path, engine="h5netcdf") or {},
    "scan.zarr": lambda scan, path: scan.to_dataset().to_zarr(path, consolidated=False) and {},
    "scan.h5": as_hdf5,
    "scan.npy": as_npy,
}


@pytest.mark.parametrize("name", STORES)
def test_a_stored_scan_gives_the_same_result_as_in_memory(
    scan, in_memory, name, tmp_path, small_memory
):
    data = tonti.read(tmp_path / name, **STORES[name](scan, tmp_path / name))
    assert isinstance(data.fields[0].values, Stored)
    same(tonti.fit(data, "wave", block=BLOCK), in_memory)


@pytest.fixture
def reads(monkeypatch):
    """The shape of each read from a file, which is done in small tiles."""
    shapes, values_of = [], loading.values_of
    monkeypatch.setattr(chunks, "_TILE_SAMPLES", 30_000)
    monkeypatch.setattr(loading, "values_of", lambda v: shapes.append(v.shape) or values_of(v))
    return shapes


@pytest.mark.parametrize("sides", [(1, 72, 80), (110, 1, 80), (40, 36, 40)])
def test_a_chunk_is_decoded_once_a_pass(scan, sides, tmp_path, small_memory, reads):
    in_chunks(*sides)(scan, tmp_path / "a.nc")
    data = tonti.read(tmp_path / "a.nc")
    every, values = blocks.boxes(data, 20_000, [0, 8, 8]), data.fields[0].values
    reads.clear()
    for boxes in chunks.batches(values, every, len(every)):
        for box, block in zip(boxes, blocks.Batch.of(data, boxes).blocks(), strict=True):
            np.testing.assert_array_equal(
                block.fields[0].values, scan.transpose("t", "x", "y")[box]
            )
    decoded = sum(np.prod(np.ceil(np.divide(shape, sides))) for shape in reads) * np.prod(sides)
    assert decoded < 2 * scan.size and max(map(np.prod, reads)) < scan.size / 10


def test_a_mapped_file_is_read_a_little_at_a_time(scan, tmp_path, small_memory, monkeypatch):
    scan.to_netcdf(tmp_path / "a.nc", engine="scipy")
    monkeypatch.setattr(loading, "_MAPPED_SAMPLES", 40_000)
    values = tonti.read(tmp_path / "a.nc").fields[0].values
    part = np.asarray(values.within(np.s_[3:100, 5:9, 7:8]))
    np.testing.assert_array_equal(part, scan.transpose("t", "x", "y")[3:100, 5:9, 7:8])
    if os.path.exists("/proc/self/maps"):
        with open("/proc/self/maps") as mapped:
            assert str(tmp_path) not in mapped.read()


def test_values_changed_since_they_were_unpacked_keep_their_precision(scan):
    changed = scan.astype(float) + 1e6
    changed.encoding = {"dtype": "int16", "scale_factor": 0.01}
    values = tonti.read(changed).fields[0].values
    np.testing.assert_array_equal(values, changed.transpose("t", "x", "y"))


def test_a_mask_is_streamed_and_each_block_repaired(scan, tmp_path, small_memory, monkeypatch):
    spoilt = scan.where((scan.x > 4) | (scan.y > 5), scan.roll(t=7))
    spoilt[::9, 50, 60], spoilt[5::9, 20, 70] = 300, np.nan
    spoilt.to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    monkeypatch.setattr(chunks, "_TILE_SAMPLES", BLOCK)
    monkeypatch.setattr("tonti.dec.stored._MOST_AT_ONCE", 2 * BLOCK)
    result = tonti.fit(tmp_path / "a.nc", "wave", mask="x=:4.5,y=:5.5", block=BLOCK)
    speed = result.laws[0]["wave speed"]
    assert result.verdict == "law" and abs(speed.value - SPEED) < 4 * speed.stderr
    assert not len(result.flaws) and result.residual.sel(x=slice(4), y=slice(5)).isnull().all()


ROD = "measured u\nheat: dual cells, dual instants\nheat = u\ndt(heat) = d(star(k*d(u)))\n"


def test_conditions_hold_at_the_scans_own_edges():
    grid = xr.Dataset(coords={"x": np.linspace(0, np.pi, 300), "t": steps(200, 1e-3)})
    modes = (np.sin(n * grid.x) * np.exp(-0.01 * n * n * grid.t) for n in (9, 14, 23, 31))
    rod = noisy(2 + sum(modes), 0.01).rename("u")
    result = tonti.fit(rod, ROD + "u = wall on boundary", block=12_000)
    wall = result.laws[0]["wall"]
    assert result.verdict == "law" and abs(wall.value - 2) < 4 * wall.stderr < 0.02
    tilted = tonti.fit(rod + grid.x, ROD + "u = wall on boundary", block=12_000)
    assert tilted.verdict == "approximate"


def test_noise_in_blocks_has_no_law_and_no_maps(scan):
    noise = scan.copy(data=np.random.default_rng(0).normal(size=scan.shape))[:60, :40, :40]
    for result in (tonti.discover(noise, block=30_000), tonti.fit(noise, "wave", block=30_000)):
        assert result.to_dict()["verdict"] == "none" and not len(result.flaws)
        assert result.residual.sizes == {"x": 40, "y": 40}


def test_a_start_is_that_of_the_whole_record():
    swing = noisy(motion(lambda q, v: -4 * q, 3, 200, 6000), 0.02)
    diagram = "measured u\ndt(star(dt(u))) = star(-k*u)\nu = u0 at start\ndt(u) = 0 at start"
    result = tonti.fit(swing, diagram, block=1500)
    start = result.laws[0]["u0"]
    assert result.verdict == "law" and abs(start.value - 3) < 4 * start.stderr < 0.3


def test_blocks_that_cannot_be_fitted_count_against_the_law():
    x, t = steps(60, 0.1), steps(1200, 0.01)
    base = plane_waves(lambda k: -0.05 * k @ k, (1, 4), 8, x=x, t=t)
    field = noisy(base + 12 * (base.t < 9), 1e-4).isel(t=np.r_[:880, 920:1200])
    with torch.inference_mode():
        result = tonti.fit(field, "u_t = a*u_xx + b*log(u)", block=18_000)
    assert result.verdict == "approximate"
    assert any("could not be fitted" in note and "log(u)" in note for note in result.notes)


def test_recordings_of_one_frequency_each_give_the_law_together():
    axes = {"x": steps(60, 0.25), "t": steps(400, 0.1)}
    waves = [plane_waves(lambda k: 1.5j * abs(k[0]), (k, k), 4, **axes) for k in (1, 1.5, 2, 2.6)]
    result = tonti.discover([noisy(each, 0.05, n) for n, each in enumerate(waves)], block=24_000)
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx({"u_tt": 1, "u_xx": -2.25}, rel=1e-3)


def heat(**axes):
    return noisy(plane_waves(lambda k: -0.3 * k @ k, (0.6, 2.2), 12, **axes), 0.05)


LAWS = {
    "heat": lambda: heat(x=steps(60, 0.25), y=steps(56, 0.25), t=steps(100, 0.08)),
    "a long record": lambda: heat(x=steps(80, 0.25), t=steps(2000, 0.02)),
    "a system": lambda: acoustics(0.05),
    "a volume": lambda: heat(**dict.fromkeys("xyz", steps(30, 0.3)), t=steps(40, 0.1)),
}


@pytest.mark.parametrize("name", LAWS)
def test_blocks_agree_with_the_whole_on_other_laws(name):
    data = tonti.read(LAWS[name]())
    size = int(np.prod(data.shape) * len(data.fields) / 3.5)
    whole, streamed = tonti.discover(data), tonti.discover(data, block=size)
    assert streamed.verdict == whole.verdict == "law" and "blocks" in streamed.notes[-1]
    for one, other in zip(whole.laws[0].equations, streamed.laws[0].equations, strict=True):
        assert one.term_names() == other.term_names()
        for term in one.terms:
            apart = abs(term.coefficient - other[term.term].coefficient)
            assert apart <= 4 * np.hypot(term.stderr, other[term.term].stderr)
    assert not len(streamed.flaws) and streamed.residual.sizes == whole.residual.sizes
    assert streamed.flaws.attrs["inspected"] == pytest.approx(
        whole.flaws.attrs["inspected"], abs=0.1
    )


def test_a_box_of_a_stored_field_is_in_order_and_in_si(scan, tmp_path, small_memory):
    turned = scan.isel(x=slice(None, None, -1)).assign_attrs(units="degC")
    turned.to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    values = tonti.read([tmp_path / "a.nc"] * 2).fields[0].values
    part = np.asarray(values.within((slice(100, 130), slice(5, 20), slice(60, 72))))
    expected = np.concatenate([scan.transpose("t", "x", "y")] * 2)[100:130, 5:20, 60:72]
    np.testing.assert_allclose(part, expected.astype(float) + 273.15)


def test_blocks_with_other_speeds_are_no_law():
    result = tonti.fit([waves(), waves(1.03 * SPEED, 1)], "wave", block=2 * BLOCK)
    speed = result.laws[0]["wave speed"]
    assert result.verdict == "approximate"
    assert speed.stderr > 0.3 * abs(speed.value - SPEED)


def test_maps_are_joined_across_blocks(scan):
    speed = tonti.fit(scan, "wave", block=BLOCK, map=True).maps["speed"]
    np.testing.assert_allclose(speed[12:-12, 12:-12], SPEED, rtol=0.03)


def in_a_medium(squared_speed):
    x, squares = steps(120, 1.0), squared_speed(np.hypot(*np.ogrid[-60:60, -60:60]))
    k = np.hypot(*np.meshgrid(*[2 * np.pi * np.fft.fftfreq(120)] * 2))
    start = np.fft.ifft2(
        np.fft.fft2(np.random.default_rng(0).normal(size=k.shape)) * (abs(k - 0.6) < 0.15)
    ).real

    def rate(state):
        u, v = state.reshape(2, *k.shape)
        return np.r_[v, squares * np.fft.ifft2(-(k**2) * np.fft.fft2(u)).real].ravel()

    values = integrate(rate, np.r_[start, 0 * start].ravel(), steps(50, 0.8))[: k.size]
    field = xr.DataArray(
        values.reshape(120, 120, 50), {"x": x, "y": x, "t": steps(50, 0.8)}, name="u"
    )
    return noisy(field, 0.05)


def test_a_flaw_wider_than_a_block_is_one_flaw():
    field = in_a_medium(lambda r: 0.9 + 0.1 * np.tanh(r - 25))
    ((x, y, size, contrast, _, _, partial),) = tonti.fit(
        field, "wave", block=60_000
    ).flaws.to_numpy()
    assert (x, y, size) == pytest.approx((60, 60, 50), abs=2) and not partial
    assert contrast == pytest.approx(0.8**0.5 - 1, abs=0.015)


def test_a_flaw_on_a_seam_is_listed_once_where_it_is():
    field = in_a_medium(lambda r: 1 - 0.3 * np.exp(-(r**2) / 32))
    result = tonti.fit(field, "wave", map=True, block=200_000)
    ((place_x, place_y),) = result.flaws[["x", "y"]].to_numpy()
    assert (place_x, place_y) == pytest.approx((60, 60), abs=1)
    assert result.media[0]["low"] == pytest.approx(0.7**0.5, rel=0.06)


def test_the_law_is_sought_away_from_masks_and_loud_noise(scan):
    spoilt = scan.where(scan.x > 8, 10 * np.random.default_rng(0).normal(size=scan.shape))
    assert set(coefficients(tonti.discover(spoilt, block=BLOCK))) == {"u_tt", "lap(u)"}
    assert tonti.fit(scan, "wave", block=BLOCK, mask="x=:12,y=:14").verdict == "law"


def test_a_nonlinear_law_on_a_line_in_blocks():
    field = on_a_ring(
        lambda u, d: 0.1 * d(u, 2) - u * d(u, 1),
        1,
        8 * np.pi,
        3,
        modes=14,
        points=512,
        instants=300,
    )
    result = tonti.discover(noisy(field, 0.05), block=40_000)
    assert coefficients(result) == pytest.approx({"u_t": 1, "u*u_x": 1, "u_xx": -0.1}, rel=0.01)
    assert result.residual.sizes == field.sizes


def test_a_cluster_gives_the_same_result_even_if_a_worker_is_killed(scan, tmp_path, small_memory):
    distributed = pytest.importorskip("distributed")
    scan.to_netcdf(tmp_path / "scan.nc", engine="h5netcdf")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))

        def kill(stage):
            if stage.startswith("fitted block 1 "):
                os.kill(victim, 9)

        on = {"scheduler": cluster.scheduler_address, "progress": kill}
        spread = tonti.fit(tmp_path / "scan.nc", "wave", block=BLOCK // 2, **on)
        assert victim not in client.run(os.getpid, on_error="ignore").values()
        recordings = [scan, waves(seed=1)]
        same(*(tonti.fit(recordings, "wave", block=2 * BLOCK, scheduler=s) for s in (client, None)))
    same(spread, tonti.fit(scan, "wave", block=BLOCK // 2))


def test_the_command_writes_a_large_scans_result(scan, tmp_path):
    scan.to_netcdf(tmp_path / "scan.nc", engine="h5netcdf")
    command = [sys.executable, "-c", "from tonti.workflows.cli import main; exit(main())", "fit"]
    options = ["scan.nc", "--law", "wave", "--block", str(BLOCK), "--out", "out"]
    subprocess.run([*command, *options], cwd=tmp_path, check=True, capture_output=True)
    with xr.open_dataset(tmp_path / "out" / "maps.nc") as maps:
        assert maps.sizes == {"x": 80, "y": 72}
    assert tonti.load(tmp_path / "out").laws[0].equations[0]["lap(u)"].coefficient == pytest.approx(
        -(SPEED**2), rel=2e-3
    )


def pulses(places, instants, *paths):
    """Each path is a start and a velocity."""
    line = xr.Dataset(coords={"t": steps(instants, 0.1), "x": steps(places, 0.1)})
    lags = (line.x - start - velocity * line.t for start, velocity in paths)
    field = sum(np.exp(-(lag**2) / 2) * np.cos(2 * lag) for lag in lags)
    return noisy(field.transpose("t", "x").rename("u"), 0.05)


def test_blocks_that_each_hold_one_pulse_give_the_law_of_both():
    result = tonti.discover(pulses(1600, 400, (10, 0.5), (150, -0.5)), block=BLOCK)
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx({"u_tt": 1, "u_xx": -0.25}, rel=1e-3)


def test_a_law_whose_blocks_cancel_explains_nothing():
    result = tonti.fit(pulses(1600, 400, (10, 0.5), (150, -0.5)), "u_t = a*u_x", block=BLOCK)
    assert result.verdict == "none"
    assert result.laws[0].unexplained == pytest.approx(1, abs=0.1)


def test_discover_lists_no_law_that_the_blocks_refute(tmp_path):
    uneven = pulses(1600, 400, (10, 0.5), (150, -0.5)).drop_isel(x=[800])  # no second search
    result = tonti.discover(uneven, block=BLOCK)
    assert result.verdict == "none" and not result.laws
    result.save(tmp_path)
    assert tonti.load(tmp_path).verdict == "none"


def test_repairs_of_every_block_are_reported(scan):
    spoilt = scan.copy()
    spoilt[30, 5, 5] = spoilt[80, -5, -5] = 200
    notes = tonti.fit(spoilt, "wave", block=BLOCK).notes
    assert any("removed 1 spike from u; alike in 2 blocks" in note for note in notes)


def test_the_scale_is_not_chosen_in_the_calm_between_two_pulses():
    result = tonti.fit(pulses(9000, 700, (100, 0.5), (800, -0.5)), "wave")
    assert result.verdict == "law" and not any("varies" in note for note in result.notes)
    assert coefficients(result) == pytest.approx({"u_tt": 1, "u_xx": -0.25}, rel=1e-4)
