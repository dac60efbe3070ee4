"""Large scans: block by block from any store, on a cluster, and on another device."""

import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
import torch
import xarray as xr
from known import coefficients, integrate, noisy, on_a_ring, plane_waves, steps

import tonti
from tonti.dec.stored import Stored
from tonti.meshes import blocks, sources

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


STORES = {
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


def test_a_flaw_on_a_seam_is_listed_once_where_it_is():
    x = steps(120, 1.0)
    slowness = 1 - 0.3 * np.exp(-np.add.outer((x - 60) ** 2, (x - 60) ** 2) / 32)
    k = np.hypot(*np.meshgrid(*[2 * np.pi * np.fft.fftfreq(120)] * 2))
    start = np.fft.ifft2(
        np.fft.fft2(np.random.default_rng(0).normal(size=k.shape)) * (abs(k - 0.6) < 0.15)
    ).real

    def rate(state):
        u, v = state.reshape(2, *k.shape)
        return np.r_[v, slowness * np.fft.ifft2(-(k**2) * np.fft.fft2(u)).real].ravel()

    values = integrate(rate, np.r_[start, 0 * start].ravel(), steps(50, 0.8))[: k.size]
    field = xr.DataArray(
        values.reshape(120, 120, 50), {"x": x, "y": x, "t": steps(50, 0.8)}, name="u"
    )
    result = tonti.fit(noisy(field, 0.05), "wave", map=True, block=200_000)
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


@pytest.mark.parametrize("device", ["cuda:99", "abacus"])
def test_an_absent_device_is_a_clear_error(scan, device):
    with pytest.raises(tonti.InputError, match=f"no device '{device}'"):
        tonti.fit(scan, "wave", device=device)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_processor(scan):
    same(tonti.discover(scan, device="cuda"), tonti.discover(scan))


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
