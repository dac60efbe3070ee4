"""Mesh files, complexes, their operators and solves, and `discover` on meshes."""

import tempfile
from pathlib import Path

import numpy as np
from mesh_against_grid import jittered, waves
from scipy.spatial import Delaunay

import tonti
from tonti import dec
from tonti.meshes.formats import MeshFile, read_mesh, write_mesh
from tonti.meshes.formats.cells import lattice_cells


def simplices(dimension, count):
    points = jittered(dimension, round(count ** (1 / dimension)))
    cells = Delaunay(points).simplices
    solid = abs(np.linalg.det(points[cells[:, 1:]] - points[cells[:, :1]])) > 1e-14
    return points, {"triangle" if dimension == 2 else "tetra": cells[solid]}


def hexahedra(count):
    side = round(count ** (1 / 3))
    return jittered(3, side, 0.2), dict(lattice_cells((side,) * 3))


def series(scale):
    points, blocks = simplices(2, 2000 * scale)
    times, folder = 0.001 * np.arange(200), tempfile.TemporaryDirectory()
    mesh = MeshFile(points, blocks, times, {"u": waves(points, times, 0)})
    write_mesh(Path(folder.name, "run.pvd"), mesh)
    return lambda: read_mesh(Path(folder.name, "run.pvd"))


def operators(arrays):
    def job():
        mesh = dec.mesh_complex(*arrays)
        stars = [mesh.star(k, kind) for k in range(4) for kind in (None, "barycentric", "galerkin")]
        return stars, [mesh.d(k) for k in range(3)]

    return job


def forms(scale):
    mesh = dec.mesh_complex(*simplices(3, 2000 * scale))

    def job():
        field = dec.flat(mesh, np.sin)
        dec.sharp(dec.wedge(field, dec.de_rham(mesh, 1, np.cos)), flux=True)
        return dec.interpolate(field, 0.05 + 0.9 * mesh.points)

    return job


def solves(scale):
    arrays = hexahedra(8000 * scale)

    def job():
        mesh = dec.mesh_complex(*arrays)
        dec.solve_poisson(mesh, 1, mesh.boundary_points)
        return mesh.betti(), dec.hodge_decomposition(dec.flat(mesh, lambda p: np.roll(p, 1, 1)))

    return job


def spectrum(scale):
    mesh = dec.mesh_complex(*simplices(2, 5000 * scale))
    return lambda: dec.spectrum(mesh, 0, 6)


def discovery(dimension, count, steps):
    points, blocks = simplices(dimension, count)
    times = 0.3 / count ** (1 / dimension) * np.arange(steps)
    values = waves(points, times, 0.2, count ** (1 / dimension) / 3)
    return lambda: tonti.discover(MeshFile(points, blocks, times, {"u": values}))


JOBS = {
    "read 200 .vtu files": series,
    "every d and star of tetrahedra": lambda scale: operators(simplices(3, 5000 * scale)),
    "every d and star of warped hexahedra": lambda scale: operators(hexahedra(4000 * scale)),
    "flat, wedge, sharp and Whitney forms": forms,
    "Poisson, Betti and Hodge on hexahedra": solves,
    "spectrum of triangles": spectrum,
    "discover on noisy triangles": lambda scale: discovery(2, 10_000 * scale, 100),
    "discover on noisy tetrahedra": lambda scale: discovery(3, 4000 * scale, 60),
}
