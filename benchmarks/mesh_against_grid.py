"""`discover` on a mesh of 10⁵ points against a grid of as many samples, as a ratio in one run."""

import sys

import numpy as np
import xarray as xr
from cases import timed
from scipy.spatial import Delaunay

import tonti
from tonti.dec.cubical import lattice
from tonti.meshes.formats import MeshFile

SIDE, STEPS, TARGET = 316, 200, 5


def jittered(dimension, side, share=0.35):
    """A lattice on the unit cube, whose inner coordinates move by up to a share of the spacing."""
    points = lattice([np.linspace(0, 1, side)] * dimension)
    moves = np.random.default_rng(1).uniform(-share, share, points.shape) / side
    return points + ((points > 0) & (points < 1)) * moves


def waves(points, times, noise, lowest=100):
    """24 plane waves of speed 2, with wavenumbers within an octave."""
    draw = np.random.default_rng(0)
    k, phase = draw.uniform((lowest, 0), (2 * lowest, 2 * np.pi), (24, 2)).T
    directions = draw.standard_normal((points.shape[1], 24))
    in_space = np.exp(1j * (points @ (k * directions / np.linalg.norm(directions, axis=0)) + phase))
    values = np.ascontiguousarray((np.exp(-2j * np.outer(times, k)) @ in_space.T).real)
    return values + noise * values.std() * draw.standard_normal(values.shape)


def seconds(data):
    result, elapsed = timed(tonti.discover, data)
    return result.verdict, elapsed


def main():
    line, times = np.linspace(0, 1, SIDE), 0.001 * np.arange(STEPS)
    points = np.random.default_rng(1).permutation(jittered(2, SIDE))
    blocks = {"triangle": Delaunay(points).simplices}
    tonti.discover(np.sin(line * 50))  # imports aside

    print("noise  verdicts    mesh    grid  ratio")
    ratios = []
    for noise in (0, 0.2):
        values = waves(lattice([line, line]), times, noise).reshape(STEPS, SIDE, SIDE)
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
