"""The fields that the benchmarks run on, and their stopwatch."""

import argparse
import time
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.io import loadmat

PUBLISHED = {
    "burgers": ("burgers.mat", "usol", "t"),
    "kdv": ("kdv.mat", "usol", "t"),
    "ks": ("kuramoto_sivishinky.mat", "uu", "tt"),
}


def published(folder: Path, name: str) -> xr.DataArray:
    """A data set of Rudy et al. (2017), as PySINDy's repository holds it."""
    file, values, time = PUBLISHED[name]
    content = loadmat(folder / file)
    axes = {"x": content["x"].ravel(), "t": content[time].ravel()}
    return xr.DataArray(content[values].real, axes, ("x", "t"), "u")


def ultrasound(x=range(96), y=range(80), t=range(160)) -> xr.DataArray:
    """32 plane waves at 3.1 mm/µs, at some samples of each axis."""
    axes = {"x": 0.25 * np.array(x), "y": 0.4 * np.array(y), "t": 0.05 * np.array(t)}
    k, angle, phase = (
        np.random.default_rng(1).uniform((0.9, 0, 0), (1.9, 2 * np.pi, 2 * np.pi), (32, 3)).T
    )
    along = np.add.outer(np.outer(k * np.cos(angle), axes["x"]), np.zeros(len(y)))
    places = along + np.outer(k * np.sin(angle), axes["y"])[:, None] + phase[:, None, None]
    turns = 3.1 * np.outer(k, axes["t"])
    values = np.tensordot(
        np.r_[np.cos(places), np.sin(places)], np.r_[np.cos(turns), np.sin(turns)], (0, 0)
    )
    return xr.DataArray(values, axes, tuple(axes), "u")


def scan(t: range, y: int, x: int) -> xr.DataArray:
    """The same waves with 20% noise, as an instrument stores them."""
    field = ultrasound(range(x), range(y), t).transpose("t", "y", "x").astype("f4", order="C")
    return field + 0.8 * np.random.default_rng(t[0]).standard_normal(field.shape, "f4")


def noisy(field: xr.DataArray, level: float, seed: int) -> xr.DataArray:
    return field + level * float(field.std()) * np.random.default_rng(seed).standard_normal(
        field.shape
    )


def timed(job, data):
    """What a job returns, and the seconds that it took."""
    start = time.perf_counter()
    return job(data), time.perf_counter() - start


def chosen(description: str, repeats: int) -> tuple[dict[str, xr.DataArray], int]:
    """The fields that the command line makes available, and how many noise draws it asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--pde-find", type=Path, help="folder with Rudy et al.'s three .mat files")
    parser.add_argument("--repeats", type=int, default=repeats)
    options = parser.parse_args()
    fields = {name: published(options.pde_find, name) for name in PUBLISHED if options.pde_find}
    return fields | {"wave": ultrasound()}, options.repeats
