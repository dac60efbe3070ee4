"""`discover` on a mesh of 10⁵ points against a grid of as many samples, as a ratio in one run."""

import sys

import numpy as np
import xarray as xr
from cases import timed
from scipy.spatial import Delaunay

import tonti
from tonti.meshes.formats import MeshFile

SIDE, STEPS, TARGET = 316, 200, 5


def waves(points, times, noise):
    draw = np.random.default_rng(0)
    k, angle, phase = draw.uniform((100, 0, 0), (200, 2 * np.pi, 2 * np.pi), (24, 3)).T
    in_space = np.exp(1j * (points @ (k * [np.cos(angle), np.sin(angle)]) + phase))
    values = np.ascontiguousarray((np.exp(-2j * np.outer(times, k)) @ in_space.T).real)
    return values + noise * values.std() * draw.standard_normal(values.shape)


def seconds(data):
    result, elapsed = timed(tonti.discover, data)
    return result.verdict, elapsed


def main():
    draw, line, times = np.random.default_rng(1), np.linspace(0, 1, SIDE), 0.001 * np.arange(STEPS)
    lattice = np.stack(np.meshgrid(line, line, indexing="ij"), -1).reshape(-1, 2)
    jitter = ((lattice > 0) & (lattice < 1)) * draw.uniform(-0.35, 0.35, lattice.shape) / SIDE
    points = draw.permutation(lattice + jitter)
    blocks = {"triangle": Delaunay(points).simplices}
    tonti.discover(np.sin(line * 50))  # imports aside

    print("noise  verdicts    mesh    grid  ratio")
    ratios = []
    for noise in (0, 0.2):
        values = waves(lattice, times, noise).reshape(STEPS, SIDE, SIDE)
        grid = xr.DataArray(values, {"t": times, "x": line, "y": line})
        mesh = MeshFile(points, blocks, times, {"u": waves(points, times, noise)})
        runs = [(*seconds(mesh), *seconds(grid)) for _ in range(3)]
        ours, theirs = (np.median([run[column] for run in runs]) for column in (1, 3))
        ratios.append(ours / theirs)
        verdicts = f"{runs[0][0]}/{runs[0][2]}"
        print(f"{noise:5.0%}  {verdicts:8} {ours:5.2f} s {theirs:5.2f} s  {ratios[-1]:5.2f}")
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
