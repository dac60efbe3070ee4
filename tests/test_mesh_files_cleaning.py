"""What cleaning changes, what it leaves, and that it says so."""

import meshio
import numpy as np
import pytest
import pyvista as pv
from mesh_writers import centres, grid, measure, plate, wave
from numpy.testing import assert_allclose, assert_array_equal

from tonti.dec import InputError, mesh_complex
from tonti.meshes.formats import from_object

POINTS, CELLS = plate()
CUBE = np.array([(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))], float)


def cleaned(points, cells, **fields):
    return from_object(meshio.Mesh(points, cells, **fields))


def slit(x0=0.0):
    """A plate whose middle row of points is doubled for 1 < x < 5."""
    points, cells = plate(x0=x0)
    doubled = np.flatnonzero((points[:, 1] == 1) & (np.abs(points[:, 0] - 3) < 2))
    numbers = np.arange(len(points))
    numbers[doubled] = len(points) + np.arange(len(doubled))
    above = points[cells, 1].mean(axis=1) > 1
    return np.r_[points, points[doubled]], np.where(above[:, None], numbers[cells], cells)


def test_fields_follow_their_points_and_cells():
    points = np.r_[[[9, 9, 9]], POINTS]
    cells = np.r_[CELLS[:5], CELLS[2:3, ::-1], CELLS[5:, ::-1]] + 1
    mesh = cleaned(
        points,
        [("line", [[1, 2]]), ("triangle", cells[:3]), ("triangle", cells[3:])],
        point_data={"u": wave(points)},
        cell_data={"c": [[0], *np.split(wave(points[cells].mean(axis=1)), [3])]},
    )
    assert (mesh.source_points.tolist(), mesh.source_count) == (list(range(1, 13)), 13)
    assert_array_equal(mesh.point_fields["u"], [wave(mesh.points)])
    assert_allclose(mesh.cell_fields["c"], [wave(centres(mesh))])
    assert (np.linalg.det(np.diff(mesh.points[mesh.blocks["triangle"]], axis=1)) > 0).all()
    assert mesh.notes == (
        "left out 1 cell of lower dimension",
        "removed 1 unused point",
        "removed 1 repeated cell",
        "turned 7 flipped cells over",
    )


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 1e6)])
def test_a_soup_with_rounding_errors_is_merged_at_any_scale(scale, offset):
    corners = POINTS[CELLS].reshape(-1, 3)
    jitter = 1e-7 * np.random.default_rng(0).normal(size=corners.shape) * [1, 1, 0]
    soup = {"triangle": np.arange(36).reshape(-1, 3)}
    mesh = cleaned((corners + jitter) * scale + offset, soup, point_data={"u": wave(corners)})
    assert len(mesh.points) == 12
    assert_array_equal(mesh.point_fields["u"], [wave(corners)[mesh.source_points]])


def test_discontinuous_values_of_a_soup_are_averaged():
    soup = {"triangle": np.arange(36).reshape(-1, 3)}
    values = np.random.default_rng(0).normal(size=36)
    mesh = cleaned(POINTS[CELLS].reshape(-1, 3), soup, point_data={"u": values})
    means = np.bincount(CELLS.ravel(), values) / np.bincount(CELLS.ravel())
    assert_allclose(mesh.point_fields["u"][0], means[CELLS.ravel()[mesh.source_points]])
    assert "averaged 'u' where merged points disagree" in mesh.notes


def test_a_crack_stays_open():
    mesh = from_object(grid(*slit()))
    assert len(mesh.points) == 14
    assert mesh.notes == ("kept 2 coincident points apart, as on a crack",)


def test_a_crack_that_crosses_a_seam_stays_open():
    mesh = from_object(pv.MultiBlock([grid(*slit()), grid(*slit(3))]))
    assert len(mesh.points) == 21 + 3
    assert list(mesh_complex(mesh.points, mesh.blocks).betti()) == [1, 1, 0]


def test_a_seam_across_which_the_fields_jump_is_a_crack():
    mesh = from_object(pv.MultiBlock([grid(*plate()), grid(*plate(x0=3), time=5)]))
    assert len(mesh.points) == 24


@pytest.mark.parametrize("marked", [False, True])
def test_overlapping_pieces_count_once(marked):
    pieces = [grid(*plate()), grid(*plate(x0=2))]
    if marked:
        ghosts = pieces[1].cell_centers().points[:, 0] < 3
        pieces[1].cell_data["vtkGhostType"] = ghosts.astype(np.uint8)
    mesh = from_object(pv.MultiBlock(pieces))
    assert (len(mesh.points), measure(mesh)) == (18, pytest.approx(10))
    assert list(mesh.cell_fields) == ["c"]
    assert_allclose(mesh.cell_fields["c"], [wave(centres(mesh))])


def test_a_field_that_one_piece_lacks_is_kept():
    pieces = [grid(*plate()), grid(*plate(x0=3))]
    pieces[1].point_data["v"] = pieces[1].points[:, 0]
    mesh = from_object(pv.MultiBlock(pieces))
    x = mesh.points[:, 0]
    assert_array_equal(mesh.point_fields["v"][0], np.where(x >= 3, x, np.nan))
    assert "found no values of 'v' on part of the mesh" in mesh.notes


def test_a_surface_turns_the_way_of_most_of_its_cells():
    sphere = pv.Icosphere(nsub=1)
    faces = sphere.regular_faces.copy()
    faces[::4] = faces[::4, ::-1]
    mesh = cleaned(sphere.points, {"triangle": faces})
    assert (np.linalg.det(mesh.points[mesh.blocks["triangle"]]) > 0).all()
    assert mesh.notes == ("turned 20 flipped cells over",)


@pytest.mark.parametrize(
    ("kind", "corners", "simpler", "size"),
    [
        ("hexahedron", [4, 5, 6, 7, 0, 1, 2, 3], "hexahedron", 1),
        ("hexahedron", [0, 1, 2, 2, 4, 5, 6, 6], "wedge", 1 / 2),
        ("hexahedron", [0, 1, 2, 3, 4, 4, 7, 7], "wedge", 1 / 2),
        ("hexahedron", [0, 3, 2, 1, 4, 4, 4, 4], "pyramid", 1 / 3),
        ("hexahedron", [0, 1, 2, 2, 4, 4, 4, 4], "tetra", 1 / 6),
        ("quad", [0, 0, 2, 1], "triangle", 1 / 2),
    ],
)
def test_collapsed_and_flipped_cells(kind, corners, simpler, size):
    mesh = cleaned(CUBE, {kind: [corners]})
    assert (list(mesh.blocks), measure(mesh)) == ([simpler], pytest.approx(size))
    if mesh.points.shape[1] == 3:
        cell = {pv.CellType[simpler.upper()]: mesh.blocks[simpler]}
        assert abs(pv.UnstructuredGrid(cell, mesh.points).volume) == pytest.approx(size)
        assert from_object(meshio.Mesh(mesh.points, mesh.blocks)).notes == ()


@pytest.mark.parametrize("start", range(8))
def test_a_concave_polygon_with_corners_on_its_sides(start):
    ring = np.roll([0, 1, 2, 6, 5, 9, 8, 4], start)
    mesh = from_object(pv.PolyData(POINTS, faces=[8, *ring]))
    assert (len(mesh.points), measure(mesh)) == (8, pytest.approx(3))


def test_strips_and_polylines():
    strip = from_object(pv.PolyData(POINTS, strips=[6, 4, 0, 5, 1, 6, 2]))
    assert (measure(strip), strip.notes) == (pytest.approx(2), ("removed 6 unused points",))
    assert measure(from_object(pv.PolyData(POINTS, lines=[4, 0, 1, 5, 6]))) == pytest.approx(3)


@pytest.mark.parametrize(("values", "tagged"), [([1, 2], True), ([1, 2.5], False)])
def test_only_integers_are_tags(values, tagged):
    mesh = cleaned(POINTS, {"triangle": CELLS}, cell_data={"MaterialID": [np.repeat(values, 6)]})
    assert (mesh.tags is not None, "MaterialID" not in mesh.cell_fields) == (tagged, tagged)


def test_what_cannot_be_a_mesh_is_refused():
    polyhedron = pv.UnstructuredGrid([8, *range(8)], [pv.CellType.CONVEX_POINT_SET], CUBE)
    with pytest.raises(InputError, match="convex_point_set cells are not supported"):
        from_object(polyhedron)
    with pytest.raises(InputError, match="neither"):
        from_object([1, 2])


def test_the_thin_cells_of_a_soup_survive():
    corners = (POINTS * [1, 1e-7, 1])[CELLS].reshape(-1, 3)
    mesh = cleaned(corners, {"triangle": np.arange(36).reshape(-1, 3)})
    assert (len(mesh.points), len(mesh.blocks["triangle"])) == (12, 12)
