"""All d and stars of a Delaunay mesh against libigl's edges, cotmatrix and massmatrix.

The libraries take turns in fresh processes. Compared are the best time, and the peak memory of a
first build.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import igl
import numpy as np
from scipy.spatial import Delaunay
from stopwatch import isolated, peak_megabytes

from tonti.dec import SimplicialComplex

TARGET = 3.0
CELLS_PER_POINT = {2: 2.0, 3: 6.7}


def save_mesh(folder, dimension, count):
    draw = np.random.default_rng(dimension)
    points = draw.random((round(count / CELLS_PER_POINT[dimension]), dimension))
    cells = draw.permutation(Delaunay(points).simplices).astype(np.int64)
    np.save(folder / "points.npy", points)
    np.save(folder / "cells.npy", cells)
    return len(cells)


def with_tonti(points, cells, kind):
    mesh = SimplicialComplex(points, cells)
    n = mesh.dimension
    return [mesh.d(k) for k in range(n)], [mesh.star(k, kind) for k in range(n + 1)]


def with_libigl(points, cells, _kind):
    return igl.edges(cells), igl.cotmatrix(points, cells), igl.massmatrix(points, cells)


def cost(build, folder, kind):
    points, cells = np.load(folder / "points.npy"), np.load(folder / "cells.npy")
    memory, times = peak_megabytes(), []
    for _ in range(3):
        start = time.perf_counter()
        operators = build(points, cells, kind)
        times.append(time.perf_counter() - start)
        del operators
        if len(times) == 1:
            memory = peak_megabytes() - memory
    return min(times), memory


def disagreement(folder):
    """The relative difference between the two stiffness matrices."""
    mesh = np.load(folder / "points.npy"), np.load(folder / "cells.npy")
    (d, stars), cotangents = with_tonti(*mesh, None), igl.cotmatrix(*mesh)
    diagonal = (d[0].T @ stars[1] @ d[0]).diagonal()
    return np.median(np.abs(cotangents.diagonal() / diagonal + 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=10**6)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--kind", choices=["circumcentric", "barycentric", "galerkin"])
    options, met = parser.parse_args(), True
    for dimension, name in ((2, "triangles"), (3, "tetrahedra")):
        with tempfile.TemporaryDirectory() as directory:
            folder = Path(directory)
            count = isolated(save_mesh, folder, dimension, options.cells)
            runs = [
                [isolated(cost, build, folder, options.kind) for build in (with_tonti, with_libigl)]
                for _ in range(options.repeats)
            ]
            difference = isolated(disagreement, folder)
        (ours, our_memory), (theirs, their_memory) = np.min(runs, axis=0)
        met &= theirs / ours >= TARGET and our_memory < their_memory
        print(
            f"{count} {name}: tonti {ours:.2f} s, {our_memory:.0f} MB; "
            f"libigl {theirs:.2f} s, {their_memory:.0f} MB; {theirs / ours:.1f}x faster "
            f"(target {TARGET:.0f}x); median difference in stiffness {difference:.0e}"
        )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
