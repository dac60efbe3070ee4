"""Each format is read whole: every piece, step, field and tag."""

import json
import os
import re
import signal
import struct
from pathlib import Path

import h5py
import meshio
import numpy as np
import pytest
import pyvista as pv
from mesh_writers import (
    TIMES,
    attribute,
    centres,
    collection,
    exodus,
    geometry,
    grid,
    item,
    measure,
    meshio_series,
    plate,
    pvd,
    topology,
    vtkhdf,
    wave,
    xdmf,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import netcdf_file
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

from tonti.dec import InputError, mesh_complex
from tonti.meshes.formats import from_object, read_mesh
from tonti.meshes.formats.isolation import isolated
from tonti.meshes.formats.vtk import read_vtk_xml
from tonti.meshes.formats.vtk_plain import read_plain_xml

SAMPLES = Path(__file__).parent / "meshes"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
POINTS, CELLS = plate()
MESH = f'<Grid Name="mesh" GridType="Uniform">{topology(CELLS)}{geometry(POINTS)}</Grid>'
INCLUDE = (
    "<xi:include xpointer=\"xpointer(/Xdmf/Domain/Grid[@GridType='Uniform'][1]"
    '/*[self::Topology or self::Geometry])"/>'
)


def assert_series(mesh, times=TIMES):
    assert_array_equal(mesh.times, times)
    assert_allclose(mesh.point_fields["u"], wave(mesh.points, times), rtol=1e-14)
    if "c" in mesh.cell_fields:
        assert_allclose(mesh.cell_fields["c"], wave(centres(mesh), times), rtol=1e-14)


def step(time, *parts):
    return f'<Grid><Time Value="{time}"/>{"".join(parts)}</Grid>'


@pytest.mark.parametrize("name", EXPECTED)
def test_files_that_trip_common_readers(name):
    expected = EXPECTED[name]
    if "refusal" in expected:
        with pytest.raises(InputError, match="|".join(expected["refusal"])):
            measure(read_mesh(SAMPLES / name))
        return
    mesh = read_mesh(SAMPLES / name)
    complex_ = mesh_complex(mesh.points, mesh.blocks)
    assert [complex_.count(k) for k in range(complex_.dimension + 1)] == expected["counts"]
    assert list(complex_.betti()) == expected["betti"]
    assert measure(mesh) == pytest.approx(expected["measure"], rel=1e-9, abs=0)
    assert mesh.times.tolist() == expected.get("times", [])
    assert list(mesh.point_fields) == list(expected.get("fields", ()))


@pytest.mark.parametrize("storage", ["HDF", "XML", "Binary"])
def test_meshio_series(tmp_path, storage):
    mesh = read_mesh(meshio_series(tmp_path / "a.xdmf", storage))
    assert_series(mesh)
    assert_allclose(mesh.point_fields["v"], POINTS + TIMES[:, None, None], rtol=1e-15)
    assert (list(mesh.cell_fields), mesh.points.shape, mesh.notes) == (["c"], (12, 2), ())


def test_fields_saved_at_different_times_keep_their_own_steps(tmp_path):
    fields = [
        collection("Temporal", [step(t, INCLUDE, attribute(name, wave(POINTS, t))) for t in times])
        for name, times in (("u", TIMES), ("v", TIMES[::2]), ("k", TIMES[:1]))
    ]
    mesh = read_mesh(xdmf(tmp_path / "a.xdmf", MESH, *fields))
    assert_series(mesh)
    assert_array_equal(mesh.point_fields["v"][::2], wave(POINTS, TIMES[::2]))
    assert np.isnan(mesh.point_fields["v"][1]).all()
    assert mesh.point_fields["k"].shape == (1, 12)
    assert "found no values of 'v' at 1 of 3 steps" in mesh.notes


def test_dolfinx_tags_on_their_own_topology(tmp_path):
    shared = '<xi:include xpointer="xpointer(/Xdmf/Domain/Grid/Geometry)"/>'
    cells = CELLS[::-1]
    tags = attribute("cell_tags", 5 + (POINTS[cells, 0].mean(axis=1) > 1), "Cell")
    walls = topology([[0, 1]], "PolyLine") + attribute("walls", [1], "Cell")
    steps = collection(
        "Temporal", [step(t, INCLUDE, attribute("u", wave(POINTS, t))) for t in TIMES]
    )
    grids = f"<Grid>{shared}{topology(cells)}{tags}</Grid>", f"<Grid>{shared}{walls}</Grid>"
    mesh = read_mesh(xdmf(tmp_path / "a.xdmf", MESH, *grids, steps))
    assert_series(mesh)
    assert_array_equal(mesh.tags, 5 + (centres(mesh)[:, 0] > 1))
    assert measure(mesh) == pytest.approx(6)


def test_xdmf_pieces_within_steps(tmp_path):
    def pieces(time):
        yield f'<Time Value="{time}"/>'
        for points, cells in (plate(), plate(x0=3)):
            values = attribute("u", wave(points, time))
            yield f"<Grid>{topology(cells)}{geometry(points)}{values}</Grid>"

    steps = [collection("Spatial", pieces(time)) for time in TIMES]
    mesh = read_mesh(xdmf(tmp_path / "a.xdmf", collection("Temporal", steps)))
    assert_series(mesh)
    assert len(mesh.points) == 21


def test_xdmf_time_list_hyperslabs_and_references(tmp_path):
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file["u"] = wave(POINTS, TIMES)
    members = [f'<Time TimeType="List">{item(TIMES)}</Time>'] + [
        '<Grid><Topology Reference="/Xdmf/Domain/Topology[1]"/>'
        '<Geometry Reference="XML">/Xdmf/Domain/Geometry</Geometry><Attribute Name="u">'
        f'<DataItem ItemType="HyperSlab" Dimensions="1 12">{item([[n, 0], [1, 1], [1, 12]])}'
        '<DataItem Format="HDF" Dimensions="3 12">all.h5:/u</DataItem>'
        "</DataItem></Attribute></Grid>"
        for n in range(3)
    ]
    grids = topology(CELLS), geometry(POINTS), collection("Temporal", members)
    assert_series(read_mesh(xdmf(tmp_path / "a.xmf", *grids)))


def test_xdmf_mixed_cells_keep_their_values(tmp_path):
    mixed = topology([4, 0, 1, 5, 5, 1, 2, 6, 5, 2, 2, 0, 1, 4, 0, 5, 4], "Mixed")
    values = attribute("x", [2 / 3, 1.5, 9, 1 / 3], "Cell")
    mesh = read_mesh(xdmf(tmp_path / "a.xdmf", f"<Grid>{mixed}{geometry(POINTS)}{values}</Grid>"))
    assert_allclose(mesh.cell_fields["x"][0], centres(mesh)[:, 0])
    assert measure(mesh) == pytest.approx(2)


def test_xdmf_lattice(tmp_path):
    lattice = (
        '<Grid><Topology TopologyType="2DCoRectMesh" Dimensions="3 4"/>'
        f'<Geometry GeometryType="ORIGIN_DXDY">{item([0, 0])}{item([1, 1])}</Geometry>'
        f"{attribute('u', wave(POINTS).reshape(3, 4))}</Grid>"
    )
    mesh = read_mesh(xdmf(tmp_path / "a.xdmf", lattice))
    assert_array_equal(mesh.point_fields["u"][0], wave(mesh.points))
    assert measure(mesh) == pytest.approx(6)


def test_dolfin_checkpoints_are_put_in_point_order(tmp_path):
    dofs = np.random.default_rng(0).permutation(12)

    def function(time):
        vector = wave(POINTS, time)[np.argsort(dofs)]
        parts = dofs[CELLS].reshape(-1, 1), vector[:, None], 3 * np.arange(13), np.arange(12)
        return (
            '<Attribute ItemType="FiniteElementFunction" ElementFamily="CG" ElementDegree="1" '
            f'Name="u" Center="Other">{"".join(map(item, parts))}</Attribute>'
        )

    steps = [step(time, topology(CELLS), geometry(POINTS), function(time)) for time in TIMES]
    assert_series(read_mesh(xdmf(tmp_path / "a.xdmf", collection("Temporal", steps))))


def test_a_restarted_series_is_sorted_and_keeps_the_later_values(tmp_path):
    frames = zip([0, 0.1, 1 / 3, 0.1], [0, 9, 1 / 3, 0.1], strict=True)
    steps = [step(time, INCLUDE, attribute("u", wave(POINTS, shift))) for time, shift in frames]
    mesh = read_mesh(xdmf(tmp_path / "a.xdmf", MESH, collection("Temporal", steps)))
    assert_series(mesh)
    assert "kept the later values of 1 step stored twice" in mesh.notes


@pytest.mark.parametrize("hdf", [False, True])
def test_exodus(tmp_path, hdf):
    blocks = [(10, "steel", "TRI3", CELLS[:4]), (20, "", "tri", CELLS[4:])]
    mesh = read_mesh(exodus(tmp_path / "a.e", POINTS, blocks, hdf))
    on_cells = mesh.cell_fields.pop("c")
    assert_series(mesh)
    assert_array_equal(on_cells[:, :4], wave(centres(mesh)[:4], TIMES))
    assert np.isnan(on_cells[:, 4:]).all()
    assert_array_equal(mesh.point_fields["disp"], mesh.points + TIMES[:, None, None])
    assert (mesh.tags.tolist(), mesh.tag_names) == ([10] * 4 + [20] * 8, {10: "steel"})
    assert "left out the global variables 'energy'" in mesh.notes


@pytest.mark.parametrize(("cracked", "count"), [(False, 21), (True, 23)])
def test_parallel_exodus_is_joined_by_global_numbers(tmp_path, cracked, count):
    for rank in range(2):
        points, cells = plate(x0=3 * rank)
        ids = 1 + points[:, 0] + 7 * points[:, 1] + 100 * rank * cracked * (points[:, 1] > 0)
        exodus(tmp_path / f"a.e.2.{rank}", points, [(1, "", "TRI3", cells)], ids=ids)
    mesh = read_mesh(tmp_path / "a.e.2.1")
    assert_series(mesh)
    assert len(mesh.points) == count


def test_pvd_with_parts_and_parallel_files(tmp_path):
    parts, parallel = [], []
    for number, time in enumerate(TIMES):
        names = [f"part{rank}_{number}.vtu" for rank in range(2)]
        for rank, name in enumerate(names):
            grid(*plate(x0=3 * rank), time).save(tmp_path / name)
            parts.append((time, name))
        pieces = "".join(f'<Piece Source="{name}"/>' for name in names)
        index = f"<VTKFile><PUnstructuredGrid>{pieces}</PUnstructuredGrid></VTKFile>"
        (tmp_path / f"all{number}.pvtu").write_text(index)
        parallel.append((time, f"all{number}.pvtu"))
    for entries in (parts, parallel):
        pvd(tmp_path / "a.pvd", entries)
        mesh = read_mesh(tmp_path)
        assert_series(mesh)
        assert (len(mesh.points), list(mesh.cell_fields)) == (21, ["c"])


@pytest.mark.parametrize(
    ("name", "numbers"),
    [("u{}.vtu", [1, 2, 10]), ("run1.{}.vtu", [5, 10, 15]), ("t_{}.vtk", [0.1, 0.25, 0.5])],
)
def test_numbered_files(tmp_path, name, numbers):
    paths = [tmp_path / name.format(number) for number in numbers]
    for path, number in zip(paths, numbers, strict=True):
        grid(POINTS, CELLS, number).save(path)
    for source in (tmp_path, tmp_path / name.format("*"), sorted(map(str, paths))):
        mesh = read_mesh(source)
        assert_series(mesh, numbers)
        assert mesh.notes == ("numbered the steps, since they state no times of their own",)


def test_times_stated_in_numbered_files_or_their_index(tmp_path):
    for number, time in enumerate(TIMES):
        dataset = grid(POINTS, CELLS, time)
        dataset.field_data["TimeValue"] = [time]
        dataset.save(tmp_path / f"u{number}.vtu")
    assert_series(read_mesh(tmp_path))
    files = [{"name": f"u{number}.vtu", "time": 2 * number} for number in range(3)]
    (tmp_path / "u.vtu.series").write_text(json.dumps({"files": files}))
    assert read_mesh(tmp_path).times.tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((f"a.{end}", {"binary": b}) for end in ("vtu", "vtk", "ply") for b in (False, True)),
        ("a.vtk", {"file_format": "vtk42"}),
        *(("a.msh", {"file_format": "gmsh22", "binary": b}) for b in (False, True)),
        ("a.msh", {"file_format": "gmsh", "binary": True}),
        ("a.med", {}),
        ("a.xdmf", {}),
    ],
)
def test_what_meshio_writes(tmp_path, name, options):
    on_cells = {} if name == "a.ply" else {"c": [wave(POINTS[CELLS].mean(axis=1))]}
    source = meshio.Mesh(POINTS, {"triangle": CELLS.astype("i4")}, {"u": wave(POINTS)}, on_cells)
    with np.printoptions(legacy="1.25"):
        meshio.write(tmp_path / name, source, **options)
    mesh = read_mesh(tmp_path / name)
    assert_array_equal(mesh.blocks["triangle"], CELLS)
    assert_allclose(mesh.point_fields["u"], [wave(POINTS)], rtol=1e-11)
    for label, values in on_cells.items():
        assert_allclose(mesh.cell_fields[label], values, rtol=1e-11)
    assert (len(mesh.times), mesh.tags) == (0, None)


@pytest.mark.parametrize("suffix", ["stl", "obj", "ply", "vtp", "vtk"])
@pytest.mark.parametrize("binary", [False, True])
def test_surfaces_that_vtk_writes(tmp_path, suffix, binary):
    sphere = pv.Icosphere(nsub=1)
    sphere.save(tmp_path / f"a.{suffix}", binary=binary)
    mesh = read_mesh(tmp_path / f"a.{suffix}")
    assert len(mesh.points) == sphere.n_points
    assert measure(mesh) == pytest.approx(sphere.area, rel=1e-5)


@pytest.mark.parametrize("suffix", ["vti", "vtr", "vts", "vtu", "vtk", "vtm"])
@pytest.mark.parametrize("shape", [(4, 3, 2), (4, 1, 3), (4, 1, 1)])
def test_vtk_lattices(tmp_path, suffix, shape):
    dataset = pv.ImageData(dimensions=shape, spacing=(0.5, 1, 2))
    dataset.point_data["u"] = wave(dataset.points)
    dataset.cell_data["x"] = dataset.cell_centers().points[:, 0]
    casts = {"vtr": "rectilinear", "vts": "structured", "vtu": "unstructured"}
    if suffix in casts:
        dataset = getattr(dataset, f"cast_to_{casts[suffix]}_grid")()
    (pv.MultiBlock([dataset]) if suffix == "vtm" else dataset).save(tmp_path / f"a.{suffix}")
    mesh = read_mesh(tmp_path / f"a.{suffix}")
    assert_array_equal(mesh.point_fields["u"], [dataset["u"]])
    assert_allclose(mesh.cell_fields["x"], [centres(mesh)[:, 0]])
    assert measure(mesh) == pytest.approx({2: 6, 3: 6, 1: 1.5}[shape[2]])


def test_gmsh_views_with_sparse_node_numbers(tmp_path):
    rows = "\n".join(f"{90 - 3 * n} {x} {y} {z}" for n, (x, y, z) in enumerate(POINTS))
    cells = "\n".join(
        f"{n + 5} 2 2 {7 + n // 6} 1 {a} {b} {c}" for n, (a, b, c) in enumerate(90 - 3 * CELLS)
    )
    text = (
        '$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$PhysicalNames\n2\n2 7 "hot steel"\n1 7 "wall"\n'
        f"$EndPhysicalNames\n$Nodes\n12\n{rows}\n$EndNodes\n$Elements\n12\n{cells}\n$EndElements\n"
    )
    for number, time in enumerate(TIMES):
        for part in (range(11, 4, -1), range(5)):
            values = "".join(f"{90 - 3 * n} {wave(POINTS, time)[n]}\n" for n in part)
            text += (
                f'$NodeData\n1\n"u"\n1\n{time}\n3\n{number}\n1\n{len(part)}\n{values}$EndNodeData\n'
            )
    (tmp_path / "a.msh").write_text(text, newline="\r\n")
    mesh = read_mesh(tmp_path / "a.msh")
    assert_series(mesh)
    assert (mesh.tags.tolist(), mesh.tag_names) == ([7] * 6 + [8] * 6, {7: "hot steel"})


def test_med_steps_keep_their_exact_times(tmp_path):
    source = meshio.Mesh(POINTS, {"triangle": CELLS}, {"u": wave(POINTS)})
    source.cell_data["cell_tags"], source.cell_tags = [np.full(12, -3)], {-3: ["steel"]}
    source.write(tmp_path / "a.med")
    with h5py.File(tmp_path / "a.med", "r+") as file:
        field = file["CHA/u"]
        (first,) = field
        for number, time in enumerate(TIMES[1:]):
            field.copy(first, str(number))
            field[str(number)].attrs["PDT"] = time
            field[f"{number}/NOE/MED_NO_PROFILE_INTERNAL/CO"][:] = wave(POINTS, time)
    mesh = read_mesh(tmp_path / "a.med")
    assert_series(mesh)
    assert mesh.tag_names == {-3: "steel"}


DECK = """*Heading
** Zwei Würfel
*Part, name=Cube
*Include, input=nodes.txt
*Element, type=DC3D8
7, 11, 12, 13, 14,
15, 16, 17, 18
*Elset, elset=Body, generate
7, 7, 1
*Solid Section, elset=BODY,
material=Steel
*End Part
*Assembly, name=Assembly
*Instance, name=A, part=cube
*End Instance
*Instance, name=B, part=Cube
1., 0., 0.
2., 0., 0., 2., 0., 1., -90.
*End Instance
*Instance, name=C, part=Cube
1., 0., 0.
*End Instance
{}
*End Assembly
"""


@pytest.mark.parametrize(("tie", "count"), [("", 24), ("*Tie, name=glue\na, b", 16)])
def test_abaqus_instances_are_placed_and_joined_only_if_tied(tmp_path, tie, count):
    corners = [(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
    nodes = "".join(f"{n}, {x}., {y}., {z}.\n" for n, (x, y, z) in enumerate(corners, 11))
    (tmp_path / "nodes.txt").write_text(f"*NODE\n{nodes}")
    (tmp_path / "a.inp").write_bytes(DECK.format(tie).encode("latin-1"))
    mesh = read_mesh(tmp_path / "a.inp")
    assert_allclose(centres(mesh), [[x, 0.5, 0.5] for x in (0.5, 2.5, 1.5)])
    assert (len(mesh.points), mesh.tags.tolist(), mesh.tag_names) == (count, [1] * 3, {1: "Steel"})


def test_obj_with_textures_relative_numbers_and_materials(tmp_path):
    (tmp_path / "a.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvn 0 0 1\nusemtl a\n"
        "f 1/1/1 2/1/1 3/1/1 4/1/1\n"
        "v 2 0 0\nusemtl b\nf -4//1 -1//1 -3//1 # a comment\n"
    )
    mesh = read_mesh(tmp_path / "a.obj")
    assert measure(mesh) == pytest.approx(1.5)
    assert [mesh.tag_names[tag] for tag in mesh.tags] == ["b", "a"]


def test_big_endian_ply_with_mixed_faces_and_face_values(tmp_path):
    header = (
        "ply\nformat binary_big_endian 1.0\nelement vertex 12\n"
        "property double x\nproperty double y\n"
        "property float64 z\nelement face 2\nproperty list uchar int vertex_index\n"
        "property uchar shade\nend_header\n"
    )
    faces = struct.pack(">B4iBB3iB", 4, 0, 1, 5, 4, 200, 3, 1, 2, 5, 7)
    (tmp_path / "a.ply").write_bytes(header.encode() + POINTS.astype(">f8").tobytes() + faces)
    mesh = read_mesh(tmp_path / "a.ply")
    assert measure(mesh) == pytest.approx(1.5)
    assert mesh.cell_fields["shade"].tolist() == [[7, 200]]


def test_objects_are_read_and_left_alone():
    cells = CELLS[:, ::-1].copy()
    sets = {"all": [np.arange(12)], "patch": [np.arange(3)]}
    source = meshio.Mesh(POINTS, {"triangle": cells}, {"u": wave(POINTS) * 1j}, cell_sets=sets)
    mesh = from_object(source)
    assert_array_equal(source.cells[0].data, CELLS[:, ::-1])
    assert_array_equal(mesh.point_fields["u_imag"], [wave(POINTS)])
    assert [mesh.tag_names[tag] for tag in mesh.tags] == ["patch"] * 3 + ["all"] * 9
    dataset = grid(POINTS, CELLS)
    dataset.point_data["label"] = ["a"] * 12
    mesh = from_object(dataset)
    assert not np.shares_memory(mesh.point_fields["u"], dataset["u"])
    assert mesh.notes == ("left out 'label', which does not hold numbers",)


def refusal(source):
    with pytest.raises(InputError) as caught:
        read_mesh(source)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_refusals_name_the_cause(tmp_path):
    assert "no file" in refusal(tmp_path / "absent.vtu")
    assert "no mesh files" in refusal(tmp_path)
    assert "empty" in refusal([])
    (tmp_path / "a.vtu").touch()
    assert "empty" in refusal(tmp_path / "a.vtu")
    assert "b.vtu, which is missing" in refusal(pvd(tmp_path / "a.pvd", [(0, "b.vtu")]))
    meshio_series(tmp_path / "a.xdmf")
    assert "not a known mesh format" in refusal(tmp_path / "a.h5")
    (tmp_path / "a.h5").unlink()
    assert "a.h5, which is missing" in refusal(tmp_path / "a.xdmf")
    pv.PolyData(POINTS).save(tmp_path / "cloud.vtp")
    assert "only points" in refusal(tmp_path / "cloud.vtp")
    for name, mesh in {"u0": plate(), "u1": plate(x0=1), "v0": plate(), "v1": plate(4)}.items():
        grid(*mesh).save(tmp_path / f"{name}.vtu")
    assert "mesh moves at t = 1" in refusal(tmp_path / "u*.vtu")
    assert "mesh changes at t = 1" in refusal(tmp_path / "v*.vtu")
    assert "several series" in refusal(tmp_path / "[uv]*.vtu")
    for body, cause in (
        (topology(CELLS + 1) + geometry(POINTS), "not among the 12 points"),
        (topology(CELLS) + geometry(POINTS * np.nan), "not finite"),
        (topology(CELLS) + geometry(POINTS) + attribute("u", [1, 2]), "'u' has 2 values"),
    ):
        assert cause in refusal(xdmf(tmp_path / "b.xdmf", f"<Grid>{body}</Grid>"))


@pytest.mark.parametrize(
    "name", ["a.e", "a.xdmf", "a.med", "a.vtu", "a.vtk", "a.stl", "a.ply", "a.off", "a.msh"]
)
def test_a_cut_or_foreign_file_is_refused_without_a_word_printed(tmp_path, capfd, name):
    path = tmp_path / name
    if name == "a.e":
        exodus(path, POINTS, [(1, "", "TRI3", CELLS)])
    else:
        form = {"file_format": "gmsh"} if name == "a.msh" else {}
        meshio.write_points_cells(path, POINTS, {"triangle": CELLS.astype("i4")}, **form)
    data = path.read_bytes()
    capfd.readouterr()
    for share in np.linspace(0.03, 0.95, 12):
        path.write_bytes(data[: int(share * len(data))])
        assert re.search("truncated|incomplete", refusal(path))
    path.write_bytes(np.random.default_rng(0).bytes(500))
    assert name in refusal(path)
    assert capfd.readouterr() == ("", "")


def test_a_text_file_that_ends_in_mid_line_is_suspect(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nf 1 2 3")
    assert "may be cut short" in read_mesh(tmp_path / "a.obj").notes[0]
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1")
    assert "may be truncated" in refusal(tmp_path / "a.obj")


def crash(_path):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_reader_that_dies_takes_only_its_own_process(tmp_path):
    with pytest.raises(InputError, match="crashed"):
        isolated(crash)(tmp_path)
    assert len(read_mesh(SAMPLES / "wedges.vtu").points) == 8


def test_pieces_of_one_vtu_may_be_empty_or_have_other_fields(tmp_path):
    head, first, second = (SAMPLES / "two_pieces.vtu").read_text().split("<Piece")
    values = f'<DataArray type="Float64" Name="late" format="ascii">{" 4" * 8}</DataArray>'
    second = second.replace("<Points>", f"<CellData>{values}</CellData><Points>")
    empty = ' NumberOfPoints="0" NumberOfCells="0"/>'
    (tmp_path / "a.vtu").write_text("<Piece".join([head, empty, first, second]))
    mesh = read_mesh(tmp_path / "a.vtu")
    assert_array_equal(mesh.cell_fields["late"][0], np.where(centres(mesh)[:, 0] > 2, 4, np.nan))
    assert len(mesh.points) == 15


def test_exodus_continuation_files_are_named_or_read(tmp_path):
    paths = [exodus(tmp_path / n, POINTS, [(1, "", "TRI3", CELLS)]) for n in ("a.e", "a.e-s002")]
    with netcdf_file(paths[1], "a") as file:
        file.variables["time_whole"][:] += 1
    assert "left out the steps in 1 continuation file" in read_mesh(paths[0]).notes
    assert_array_equal(read_mesh(paths).times, np.r_[TIMES, TIMES + 1])


@pytest.mark.parametrize("mode", ["Ascii", "Binary", "Appended", "Raw"])
@pytest.mark.parametrize("compressor", ["None", "ZLib", "LZMA", "LZ4"])
@pytest.mark.parametrize(("order", "header"), [("Little", 32), ("Little", 64), ("Big", 64)])
def test_vtu_encodings_are_parsed_as_vtk_parses_them(tmp_path, mode, compressor, order, header):
    cells = [4, 0, 1, 5, 4, 3, 1, 2, 6, 4, 2, 3, 7, 6, 3, 1, 6, 5]
    dataset = pv.UnstructuredGrid(cells, [9, 5, 9, 5], POINTS.astype("f4"))
    dataset.point_data["v"] = np.random.default_rng(0).random((dataset.n_points, 3))
    dataset.cell_data["n"] = np.arange(dataset.n_cells, dtype=np.int16) - 9
    dataset.field_data.update({"TimeValue": [0.1], "tag names": ["1 steel", "2 hot air"]})
    writer, path = vtkXMLUnstructuredGridWriter(), tmp_path / "a.vtu"
    for setting in (
        f"DataModeTo{mode.replace('Raw', 'Appended')}",
        f"CompressorTypeTo{compressor}",
        f"ByteOrderTo{order}Endian",
        f"HeaderTypeToUInt{header}",
    ):
        getattr(writer, f"Set{setting}")()
    writer.SetEncodeAppendedData(mode != "Raw")
    writer.SetBlockSize(64)
    writer.SetInputData(dataset)
    writer.SetFileName(str(path))
    writer.Write()
    ours, theirs = read_plain_xml(path), isolated(read_vtk_xml)(path)
    if compressor == "LZ4" and mode != "Ascii":
        assert ours is None
    else:
        np.testing.assert_equal(vars(ours), vars(theirs))
    assert read_mesh(path).times.tolist() == [0.1]


@pytest.mark.parametrize("binary", [False, True])
def test_plain_polygons_are_parsed_as_vtk_parses_them(tmp_path, binary):
    surface, path = (
        pv.PolyData(POINTS, [4, 0, 1, 5, 4, 3, 1, 2, 6, 4, 2, 3, 7, 6]),
        tmp_path / "a.vtp",
    )
    surface.point_data["u"], surface.cell_data["n"] = POINTS[:, 0], [7, 8, 9]
    surface.save(path, binary=binary)
    np.testing.assert_equal(vars(read_plain_xml(path)), vars(isolated(read_vtk_xml)(path)))
    surface.lines = [2, 0, 1]
    surface.cell_data["n"] = [6, 7, 8, 9]
    surface.save(path, binary=binary)
    assert read_mesh(path).cell_fields["n"].tolist() == [[8, 7, 9]]


def test_a_series_notices_one_changed_cell_or_point(tmp_path):
    turned, moved = CELLS.copy(), POINTS.copy()
    turned[-1], moved[-1, 0] = turned[-1, ::-1], 3.5
    for points, cells, change in ((POINTS, turned, "changes"), (moved, CELLS, "moves")):
        for step, mesh in enumerate([(POINTS, CELLS), (POINTS, CELLS), (points, cells)]):
            grid(*mesh, step).save(tmp_path / f"u_{step}.vtu")
        with pytest.raises(InputError, match=f"the mesh {change} at t = 2"):
            read_mesh(tmp_path)


@pytest.mark.parametrize("timed", [False, True])
def test_vtkhdf_with_steps_and_partitions(tmp_path, timed):
    times = TIMES if timed else np.zeros(1)
    mesh = read_mesh(vtkhdf(tmp_path / "a.vtkhdf", [plate(), plate(x0=3)], times, timed))
    assert (len(mesh.points), measure(mesh)) == (21, pytest.approx(12))
    assert mesh.times.tolist() == times.tolist() * timed
    assert_allclose(mesh.point_fields["u"], wave(mesh.points, times), rtol=1e-14)
    assert_allclose(mesh.cell_fields["c"], wave(centres(mesh), times), rtol=1e-14)
    (tmp_path / "cut.vtkhdf").write_bytes((tmp_path / "a.vtkhdf").read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged or incomplete"):
        read_mesh(tmp_path / "cut.vtkhdf")
