"""Written files come back unchanged, and VTK's own readers open them."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import pyvista as pv
from mesh_writers import TIMES, measure, plate, wave
from numpy.testing import assert_allclose, assert_array_equal

from tonti.dec import InputError
from tonti.meshes.formats import MeshFile, read_mesh, write_mesh

SOLID = np.array([(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))], float)
MESHES = {
    "lines": (plate()[0][:4, :1], {"line": [[0, 1], [1, 2], [2, 3]]}),
    "triangles": (plate()[0][:, :2], {"triangle": plate()[1]}),
    "solids": (
        np.r_[SOLID, [[0.5, 0.5, 2], [2, 0, 0], [2, 0, 1], [1, 0, 2]]],
        {
            "hexahedron": [range(8)],
            "pyramid": [[4, 5, 6, 7, 8]],
            "wedge": [[1, 9, 2, 5, 10, 6]],
            "tetra": [[5, 10, 6, 11]],
        },
    ),
}


def result(name, times):
    points, blocks = MESHES[name]
    blocks = {kind: np.array(nodes) for kind, nodes in blocks.items()}
    count, steps = sum(map(len, blocks.values())), max(len(times), 1)
    random = np.random.default_rng(0).normal
    on_points = {
        "θ <1> / K": random(size=(steps, len(points))),
        "v": random(size=(steps, len(points), 3)),
        "residual": np.where(points[None, :, 0] > 0, 1.0, np.nan),
    }
    on_cells = {"c": random(size=(steps, count))}
    tags = np.arange(count) % 2 + 4
    return MeshFile(points, blocks, times, on_points, on_cells, tags, {4: "hot steel", 5: "é"})


@pytest.mark.parametrize("suffix", [".vtu", ".pvd", ".xdmf"])
@pytest.mark.parametrize("steps", [0, 1, 3])
@pytest.mark.parametrize("name", MESHES)
def test_round_trip(tmp_path, name, steps, suffix):
    mesh = result(name, TIMES[3 - steps :])
    write_mesh(tmp_path / f"a{suffix}", mesh)
    back = read_mesh(tmp_path / f"a{suffix}")
    # Reading groups the cells by kind, in an order of its own.
    kinds = np.repeat(
        [*map(list(back.blocks).index, mesh.blocks)], [*map(len, mesh.blocks.values())]
    )
    order = np.argsort(kinds, kind="stable")
    assert_array_equal(back.points, mesh.points)
    assert_array_equal(back.times, mesh.times)
    for kind, nodes in mesh.blocks.items():
        assert_array_equal(back.blocks[kind], nodes)
    for label, values in mesh.point_fields.items():
        assert_array_equal(back.point_fields[label][: len(values)], values)
    assert_array_equal(back.cell_fields["c"], mesh.cell_fields["c"][:, order])
    assert (back.tags.tolist(), back.tag_names) == (mesh.tags[order].tolist(), mesh.tag_names)


@pytest.mark.parametrize("suffix", [".vtu", ".pvd", ".xdmf"])
@pytest.mark.parametrize("name", MESHES)
def test_vtk_opens_every_step(tmp_path, name, suffix):
    mesh = result(name, TIMES)
    write_mesh(tmp_path / f"a{suffix}", mesh)
    reader = pv.get_reader(tmp_path / f"a{suffix}")
    for step, time in enumerate(TIMES):
        if suffix == ".vtu":
            reader.reader.SetTimeStep(step)
        else:
            reader.set_active_time_value(time)
        dataset = reader.read()[0] if suffix == ".pvd" else reader.read()
        assert_allclose(dataset["v"], mesh.point_fields["v"][step], rtol=1e-6)
        assert_array_equal(dataset["material"], mesh.tags)
    sizes = dataset.compute_cell_sizes()
    assert sum(np.abs(sizes[key]).sum() for key in ("Length", "Area", "Volume")) == pytest.approx(
        measure(mesh)
    )


IN_PARAVIEW = """
import json, sys
from paraview import simple
from vtkmodules.util.numpy_support import vtk_to_numpy

name, path = sys.argv[1:]
reader, steps = getattr(simple, name)(), []
reader.SetPropertyWithName("FileNames" if name == "XDMFReader" else "FileName", path)
reader.UpdatePipelineInformation()
for time in reader.TimestepValues:
    reader.UpdatePipeline(time)
    grid = reader.GetClientSideObject().GetOutputDataObject(0)
    arrays = [data.GetArray(n) for data in (grid.GetPointData(), grid.GetCellData())
              for n in range(data.GetNumberOfArrays())]
    steps.append([time, {a.GetName(): vtk_to_numpy(a).ravel().tolist() for a in arrays}])
print(json.dumps(steps))
"""


@pytest.mark.skipif(not shutil.which("pvpython"), reason="ParaView is not installed")
@pytest.mark.parametrize(
    ("reader", "suffix"),
    [
        ("XMLUnstructuredGridReader", ".vtu"),
        ("PVDReader", ".pvd"),
        *((reader, ".xdmf") for reader in ("XDMFReader", "Xdmf3ReaderS", "Xdmf3ReaderT")),
    ],
)
def test_paraview_opens_every_step_and_field(tmp_path, reader, suffix):
    mesh, path = result("solids", TIMES), tmp_path / f"a{suffix}"
    mesh.point_fields["stress"] = np.random.default_rng(0).random((3, len(mesh.points), 3, 3))
    write_mesh(path, mesh)
    (tmp_path / "open.py").write_text(IN_PARAVIEW)
    output = subprocess.check_output(["pvpython", tmp_path / "open.py", reader, path])
    times, steps = zip(*json.loads(output), strict=True)
    assert_allclose(times, range(3) if suffix == ".vtu" else TIMES)
    for step, found in enumerate(steps):
        assert_array_equal(found["material"], mesh.tags)
        for name, values in (mesh.point_fields | mesh.cell_fields).items():
            assert_array_equal(found[name], values[step % len(values)].ravel())


def test_plane_vectors_get_a_third_component(tmp_path):
    points, blocks = MESHES["triangles"]
    write_mesh(tmp_path / "a.vtu", MeshFile(points, blocks, point_fields={"v": points[None]}))
    assert_array_equal(pv.read(tmp_path / "a.vtu")["v"], plate()[0])


def test_refusals(tmp_path):
    mesh = result("triangles", TIMES)
    for path, written, cause in (
        ("a.stl", mesh, "written as .vtu, .pvd or .xdmf"),
        ("absent/a.vtu", mesh, "no such file"),
        ("absent/a.xdmf", mesh, "no such file"),
        ("a.vtu", replace(mesh, times=TIMES[:2]), "3 steps for 2 times"),
        ("a.xdmf", replace(mesh, cell_fields={"c": wave(SOLID)[None]}), "8 values for 12 cells"),
    ):
        with pytest.raises(InputError, match=cause):
            write_mesh(tmp_path / path, written)
    assert not list(tmp_path.iterdir())


def test_xdmf_needs_neither_vtk_nor_meshio(tmp_path):
    write_mesh(tmp_path / "a.xdmf", result("triangles", TIMES))
    script = (
        "import sys; from tonti.meshes.formats import read_mesh; read_mesh(sys.argv[1]);"
        "assert not {'pyvista', 'vtkmodules', 'meshio'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "a.xdmf"]).returncode == 0
