"""Which files make one mesh or one series, and the layouts that Gmsh 5 writes."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from mesh_writers import grid, measure, plate, pvd, wave
from numpy.testing import assert_allclose, assert_array_equal

from tonti.dec import InputError
from tonti.meshes.formats import MeshFile, read_mesh, write_mesh

SAMPLES = Path(__file__).parent / "meshes"


def save(folder, names, times):
    for name, time in zip(names, times, strict=True):
        grid(*plate(), time).save(folder / name)


def assert_times(mesh, times):
    assert_array_equal(mesh.times, times)
    assert_allclose(mesh.point_fields["u"], wave(mesh.points, np.array(times)), rtol=1e-14)


def assert_square_and_two_triangles(mesh):
    """The samples saved by Gmsh 5: a steel square beside two copper triangles."""
    assert (len(mesh.points), measure(mesh)) == (6, pytest.approx(2))
    kinds = [kind for kind, nodes in mesh.blocks.items() for _ in nodes]
    named = sorted(zip(kinds, map(mesh.tag_names.get, mesh.tags), strict=True))
    assert named == [("quad", "steel"), ("triangle", "cu"), ("triangle", "cu")]


@pytest.mark.parametrize("name", ["views_42_text.msh", "views_42_binary.msh", "interlaced.med"])
def test_series_saved_by_gmsh_5(name):
    mesh = read_mesh(SAMPLES / name)
    assert_square_and_two_triangles(mesh)
    assert mesh.times.tolist() == [0, 0.5]
    assert_array_equal(mesh.point_fields["u"][..., :2], [mesh.points, mesh.points + 10])
    if name.endswith(".msh"):
        assert mesh.cell_fields["c"].tolist() == [[1, 2, 3], [2, 3, 4]]


def test_embedded_entities():
    mesh = read_mesh(SAMPLES / "embedded_42.msh")
    assert (measure(mesh), mesh.tag_names) == (pytest.approx(1), {5: "steel"})


def test_unknown_versions_are_named(tmp_path):
    text = (SAMPLES / "views_42_text.msh").read_text()
    texts = {version: text.replace("4.2", version, 1) for version in ("3", "4.3")}
    for version, content in (texts | {"1": "$NOD\n0\n$ENDNOD\n"}).items():
        (tmp_path / "a.msh").write_text(content)
        with pytest.raises(InputError, match=f"format {version};"):
            read_mesh(tmp_path / "a.msh")
    with h5py.File(shutil.copy(SAMPLES / "interlaced.med", tmp_path / "a.med"), "r+") as file:
        file["INFOS_GENERALES"].attrs["MAJ"] = 7
    with pytest.raises(InputError, match="MED 7"):
        read_mesh(tmp_path / "a.med")


@pytest.mark.parametrize("stem", ["split", "split22"])
def test_the_files_of_partitions_are_one_mesh(tmp_path, stem):
    parts = [shutil.copy(SAMPLES / f"{stem}_{n}.msh", tmp_path) for n in (1, 2)]
    for source in (tmp_path, tmp_path / "*.msh", parts, parts[1]):
        mesh = read_mesh(source)
        assert_square_and_two_triangles(mesh)
        assert mesh.notes == ("joined the 2 files of the mesh's partitions",)
    Path(parts[0]).unlink()
    with pytest.raises(InputError, match=r"_1\.msh, which is missing"):
        read_mesh(parts[1])


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("u_{:.0e}.vtu", [0.001, 0.01, 0.1]),
        ("u_{:.1e}.vtu", [0.005, 0.02, 1, 20]),
        ("u_{:.2E}.vtu", [0.5, 1, 20, 300]),
        ("u_{:g}.vtu", [5e-5, 0.02, 1, 20]),
        ("u_{}.vtu", [1.5, 2.0, 3.25]),
        ("u_{}.vtu", [0.01, 0.03, 0.2]),
        ("u_{}.vtu", [-2, -1, 0, 1]),
        ("u-{}.vtu", [1, 2, 4]),
    ],
)
def test_a_name_gives_its_whole_number(tmp_path, name, times):
    save(tmp_path, map(name.format, times), times)
    assert_times(read_mesh(tmp_path), times)


def test_steps_in_several_formats(tmp_path):
    save(tmp_path, ["u_0.vtu", "u_1.vtu", "u_2.vtk"], range(3))
    assert_times(read_mesh(tmp_path / "u_*"), [0, 1, 2])
    save(tmp_path, ["u_1.vtk", "mesh.vtk"], [9, 9])
    mesh = read_mesh(tmp_path)
    assert_times(mesh, [0, 1, 2])
    assert "left out mesh.vtk and 1 other file in the folder" in mesh.notes


def test_an_index_that_lists_only_some_steps(tmp_path):
    save(tmp_path, [f"u_{n}.vtu" for n in range(4)], range(4))
    index = pvd(tmp_path / "u.pvd", [(0, "u_0.vtu"), (1, "u_1.vtu")])
    with pytest.raises(InputError, match=r"no index lists u_2\.vtu and 1 other file"):
        read_mesh(tmp_path)
    assert read_mesh(index).notes == (
        "left out u_2.vtu and 1 other file, which the index does not list",
    )
    assert_times(read_mesh(tmp_path / "u_*.vtu"), [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("index", "other"), [("a.xdmf", "a.h5"), ("a.pvd", "a/u.vtu"), ("a.pvd", "a/a_0.vtu")]
)
def test_writing_replaces_only_its_own_files(tmp_path, index, other):
    (tmp_path / other).parent.mkdir(exist_ok=True)
    (tmp_path / other).write_text("the solver's")
    points, cells = plate()
    for times in (np.arange(3.0), np.arange(2.0)):
        fields = {"u": wave(points, times)}
        write_mesh(tmp_path / index, MeshFile(points, {"triangle": cells}, times, fields))
        mesh = read_mesh(tmp_path / index)
        assert_times(mesh, times)
        assert mesh.notes == ()
    assert (tmp_path / other).read_text() == "the solver's"
    assert len(list(tmp_path.glob("a_*"))) == 1
