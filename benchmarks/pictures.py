"""What pictures cost: scenes of 10⁶ cells, and `--out` beside the run itself.

python benchmarks/pictures.py [SCAN]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyvista as pv

import tonti
from tonti.meshes.samples import flawed_plate


def seconds():
    """Wall time, and processor time with that of finished child processes."""
    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return np.array([time.perf_counter(), sum(each.ru_utime + each.ru_stime for each in used)])


def timed(job, *arguments, **options):
    start = seconds()
    job(*arguments, **options)
    return seconds() - start


def scenes(folder):
    sphere = pv.Sphere(theta_resolution=708, phi_resolution=709)
    solid = pv.ImageData(dimensions=(57, 57, 55), spacing=(1 / 56,) * 3).to_tetrahedra(6)
    styles = [
        (sphere, "surface"),
        *((solid, s) for s in ("slices", "clip", "isosurfaces", "volume")),
    ]
    for mesh, style in styles:
        mesh.clear_data()
        mesh["u"] = np.sin(9 * mesh.points[:, 0]) * np.cos(7 * mesh.points[:, 1:].sum(axis=1))
        wall, used = timed(tonti.plot, mesh, style=style, save=folder / f"{style}.png")
        print(f"{mesh.n_cells:,} cells, {style}: {wall:.1f} s ({used:.1f} s of processor time)")


def report(folder, scan):
    if scan is None:
        flawed_plate().to_netcdf(scan := folder / "scan.nc")
    command = [str(Path(sys.executable).with_name("tonti")), "discover", str(scan)]
    bare, full = (
        np.min(
            [timed(subprocess.run, command + more, capture_output=True, check=True) for _ in "ab"],
            0,
        )
        for more in ([], ["--out", str(folder / "out")])
    )
    size = (folder / "out" / "report.html").stat().st_size / 1e6
    wall, used = full / bare
    print(
        f"run {bare[0]:.1f} s; with --out {wall:.2f} times as long ({used:.2f} in processor time)"
    )
    print(f"report.html {size:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        report(Path(name), sys.argv[1] if sys.argv[1:] else None)
        scenes(Path(name))
