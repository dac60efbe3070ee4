import os
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
import pyvista as pv
import xarray as xr
from known import noisy, sound, steps
from matplotlib import colormaps
from PIL import Image

import tonti
from tonti.dec import Cochain, CubicalComplex, Form, Graph, SimplicialComplex, flat, mesh_complex
from tonti.view import geometry, opengl
from tonti.view.cochains import of_cochain
from tonti.view.figures import figure, png
from tonti.view.rulers import Ruler
from tonti.workflows.subjects import subject_of

needs_opengl = pytest.mark.skipif(not opengl.available(), reason=opengl.ADVICE)


@pytest.fixture(scope="module")
def disturbed():
    """Sound, with a sensor at x = 7.5, y = 3.6 that reads too high only after t = 5."""
    field = noisy(sound(), 0.01).copy()
    field[{"x": 30, "y": 12, "t": slice(42, None)}] *= 2
    return tonti.fit(field, "wave")


def bump():
    """A Gaussian about (1, 2, 0.8), whose level sets are spheres."""
    grid = xr.Dataset(coords={"x": steps(31, 0.1), "y": steps(41, 0.1), "z": steps(21, 0.1)})
    return np.exp(-((grid.x - 1) ** 2 + (grid.y - 2) ** 2 + (grid.z - 0.8) ** 2)).rename("u")


def drawn(scene, name="values"):
    """What an actor shows, with its points in the subject's own coordinates."""
    scene.actors[name].mapper.Update()
    data, subject = scene.actors[name].mapper.dataset, scene.subject
    lows, spans = np.array([(ruler.ends[0], ruler.span) for ruler in subject.rulers]).T
    return lows + data.points[:, : len(lows)] * spans / subject.box, data["values"]


def complexes():
    solid = pv.ImageData(dimensions=(3, 2, 2), spacing=(1, 1.5, 0.5)).to_tetrahedra(6)
    corners = [[0, 0], [1, 0], [2, 0], [0, 1.5], [1, 1.5], [2, 1.5]]
    return [
        SimplicialComplex(solid.points, solid.cells_dict[pv.CellType.TETRA]).oriented(),
        mesh_complex(corners, {"quad": [[0, 1, 4, 3]], "triangle": [[1, 2, 5], [1, 5, 4]]}),
        CubicalComplex([0, 1, 3], [0, 2, 3], [0, 1, 1.5]),
        CubicalComplex([0, 1, 3, 4], [0, 2, 3], periodic=[True, False]),
    ]


@pytest.mark.parametrize("dual", [False, True])
@pytest.mark.parametrize("complex", complexes())
def test_each_value_is_drawn_on_a_cell_of_the_right_measure(complex, dual, monkeypatch):
    monkeypatch.setattr("tonti.view.cochains._FEW", 0)  # no gaps between the cells
    n = complex.dimension
    for k in range(1, n + 1):
        site = Form(k, dual).site(n)
        subject = of_cochain(Cochain(complex, Form(k, dual), 1.0 + np.arange(complex.count(site))))
        data = geometry.dataset(subject)
        data.points = subject.cells.points
        sizes = abs(data.compute_cell_sizes()[["Length", "Area", "Volume"][k - 1]])
        measures = np.bincount(data["values"].astype(int) - 1, sizes)
        expected = complex.dual_volumes(site, "barycentric") if dual else complex.volumes(k)
        if any(getattr(complex, "periodic", ())) and k < n and not dual:
            assert set((measures / expected).round(9)) == {1, 2}  # the seam is drawn twice
        else:
            assert measures == pytest.approx(expected)


@pytest.mark.parametrize("complex", complexes()[:3])
def test_arrows_follow_the_field_however_the_cells_are_turned(complex):
    n, wind = complex.dimension, np.array([1, 0.3, -0.2])

    def directions(form):
        subject = of_cochain(Cochain(complex, form, 1.0 + np.arange(complex.count(form.site(n)))))
        return subject.arrows[np.unique(subject.values, return_index=True)[1], 1]

    for k in range(1, n):
        cochain = flat(complex, lambda x: 0 * x + wind[:n], flux=k == 2)
        primal, dual = directions(Form(k)), directions(Form(n - k, dual=True))
        assert (primal @ wind * cochain.values > -1e-12).all()
        # In the plane, the star turns an edge by a quarter.
        assert (np.cross(primal, dual)[:, 2] if n == 2 else (primal * dual).sum(axis=1)).min() > 0


@needs_opengl
@pytest.mark.parametrize("complex", [complexes()[1], Graph([[0, 1], [1, 2], [2, 0], [2, 3]])])
def test_cochains_of_every_type_reach_the_screen(complex):
    for form in (Form(k, dual) for k in range(complex.dimension + 1) for dual in (False, True)):
        values = 1.0 + np.arange(complex.count(form.site(complex.dimension)))
        scene = tonti.plot(Cochain(complex, form, values), show=False)
        assert isinstance(scene, pv.Plotter)
        assert set(drawn(scene)[1]) == set(values)
        scene.close()


@needs_opengl
def test_a_pixel_has_the_colour_of_its_value():
    grid = xr.Dataset(coords={"x": steps(30, 0.1), "y": steps(20, 0.1)[::-1]})
    scene = tonti.plot((1 + grid.x + 2 * grid.y).rename("speed"), show=False)
    picture = scene.picture()
    for x, y in [(0.5, 0.3), (2.5, 0.4), (1.0, 1.6)]:
        scene.renderer.SetWorldPoint(*scene.subject.placed(np.array([x, y])), 1)
        scene.renderer.WorldToDisplay()
        column, row, _ = scene.renderer.GetDisplayPoint()
        expected = colormaps["viridis"]((x + 2 * y) / (2.9 + 3.8), bytes=True)[:3]
        assert picture.getpixel((column, picture.height - row)) == pytest.approx(expected, abs=4)


@needs_opengl
def test_cuts_and_level_sets_lie_where_they_should():
    points, values = drawn(tonti.plot(bump(), style="slices", at={"x": 1.5}, show=False))
    assert (abs(points - [1.5, 2, 0.8]).min(axis=1) < 1e-4).all()
    assert values == pytest.approx(np.exp(-((points - [1, 2, 0.8]) ** 2).sum(axis=1)), abs=0.01)

    points, values = drawn(tonti.plot(bump(), style="clip", show=False))
    assert not ((points - [1, 2, 0.8]) * [1, -1, 1] > 1e-4).all(axis=1).any()
    assert values.max() == pytest.approx(1, abs=0.01)

    points, _ = drawn(tonti.plot(bump(), style="isosurfaces", levels=[0.7], show=False), "level 0")
    radii = np.linalg.norm(points - [1, 2, 0.8], axis=1)
    assert radii == pytest.approx(np.sqrt(-np.log(0.7)), abs=0.01)


@needs_opengl
def test_labels_never_overlap_as_the_camera_turns():
    scene = tonti.plot(bump().assign_coords(x=lambda a: -0.0123 + a.x / 100), show=False)
    for azimuth in range(0, 360, 24):
        scene.camera.azimuth = azimuth
        scene._frame.follow()
        basis, pixel = scene._frame.screen()
        ticks = [word for word in scene._frame.words if word.text not in "xyz"]
        assert len(ticks) >= 6
        for a, b in combinations(ticks, 2):
            across, up = abs(basis @ (a.position - b.position)) / pixel
            assert across > 7 * (len(a.text) + len(b.text)) or up > 18


def test_the_residual_in_time_shows_when_and_where(disturbed):
    history = subject_of(disturbed, None, True, {}).stacked()
    x, y, t = history.peak()
    assert (x, y) == pytest.approx((7.5, 3.6), abs=0.31)
    assert t > 5
    assert history.values[..., history.rulers[2].points < 3.5].max() < history.values.max() / 5


@needs_opengl
def test_the_slider_moves_the_measured_field_through_the_volume(disturbed):
    scene = tonti.plot(disturbed, style="volume", show=False)
    (slider,) = scene._sliders
    slider.GetRepresentation().SetValue(6.0)
    slider.InvokeEvent("InteractionEvent")
    points, values = drawn(scene, "instant")
    assert points[:, 2] == pytest.approx(6, abs=0.13)
    x, y, t = (xr.DataArray(each) for each in points.T)
    assert np.corrcoef(values, sound().sel(x=x, y=y, t=t, method="nearest"))[0, 1] > 0.99
    assert scene._repr_png_().startswith(b"\x89PNG")


@needs_opengl
def test_show_saves_pictures_and_animations(command, disturbed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYVISTA_OFF_SCREEN", "true")
    assert "scene.png" in {path.name for path in disturbed.save("out")}
    assert command("show", "out", "--style", "isosurfaces")[2] == "Wrote out.png\n"
    assert command("show", "out")[2] == "Wrote out-2.png\n"
    sound().isel(t=slice(0, 50, 10)).to_netcdf("few.nc")
    assert command("show", "few.nc", "--out", "few.gif")[0] == 0
    assert Image.open("few.gif").n_frames == 5


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"quantity": "sped"}, "there is residual"),
        ({"style": "wire"}, "the style is one of"),
        ({"at": {"w": 1}}, "no axis 'w'"),
        ({"time": 99}, "outside the picture"),
        ({"save": "film.avi"}, "an animation .gif"),
        ({"save": "mine.png"}, "not written by tonti"),
    ],
)
def test_bad_requests_are_explained(disturbed, options, phrase, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.png").write_text("mine")
    with pytest.raises(tonti.InputError, match=phrase):
        tonti.plot(disturbed, **options)
    assert (tmp_path / "mine.png").read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="hides OpenGL as Linux finds it")
def test_without_opengl_everything_flat_is_still_written(tmp_path):
    sound().to_netcdf(tmp_path / "scan.nc")
    hidden = {
        "VTK_DEFAULT_OPENGL_WINDOW": "vtkEGLRenderWindow",
        "__EGL_VENDOR_LIBRARY_FILENAMES": str(tmp_path / "none.json"),
    }
    script = (
        "import sys; from tonti.workflows.cli import main\n"
        "for line in 'fit scan.nc --law wave --out out', 'show out --style slices --out a.png':\n"
        "    sys.argv = ['tonti', *line.split()]; assert main() == 0"
    )
    options = {"cwd": tmp_path, "env": os.environ | hidden, "capture_output": True, "text": True}
    run = subprocess.run([sys.executable, "-c", script], **options)
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("apt install libegl1") == 2
    written = {path.name for path in tmp_path.rglob("*")}
    assert {"result.json", "maps.nc", "residual.png", "report.html", "a.png"} <= written
    assert "scene.png" not in written


def test_sections_of_a_solid_mesh_need_no_opengl():
    mesh = pv.ImageData(dimensions=(7, 5, 4)).to_tetrahedra(6)
    mesh.clear_data()
    mesh["cost in $ or $\\frac"] = mesh.points[:, 0]
    page = figure(subject_of(mesh, None, False, {}))
    assert [axes.get_title() for axes in page.axes[:3]] == ["z = 1.5", "y = 2", "x = 3"]
    assert page.axes[3].get_ylabel() == "cost in $ or $\\frac"
    assert png(page).startswith(b"\x89PNG")


def test_rulers_move_powers_of_a_thousand_into_the_unit():
    ruler = Ruler("t", np.array([-1e-6, 4.2e-6]), "s")
    assert (ruler.label, ruler.reading(2.5e-6)) == ("t (µs)", "t = 2.5 µs")
    assert list(ruler.ticks(3).values()) == ["0", "2", "4"]
    assert Ruler("c", np.array([0, 9e6]), "m^2/s^2").label == "c (×10⁶ m^2/s^2)"


def test_a_law_without_unknowns_leaves_a_small_residual():
    result = tonti.fit(noisy(sound(), 0.001), "u_tt = 2.25*lap(u)")
    assert result.residual.median() < 0.01
    assert np.nanmedian(subject_of(result, None, True, {}).values) < 0.01


def test_a_fine_dual_is_shaded_round_its_vertices(monkeypatch):
    monkeypatch.setattr("tonti.view.cochains._MANY", 0)
    monkeypatch.setattr("tonti.view.cochains._FEW", 0)
    mesh = complexes()[0]
    data = geometry.dataset(of_cochain(Cochain(mesh, Form(3, dual=True), mesh.points[:, 0])))
    assert data.point_data["values"] == pytest.approx(2 * data.points[:, 0])


def test_the_residual_is_undetermined_over_a_hole():
    field = noisy(sound(), 0.02).copy()
    field[{"x": slice(18, 30), "y": slice(12, 26)}] = np.nan
    residual = tonti.fit(field, "wave").residual
    assert residual[{"x": 24, "y": 19}].isnull()
    assert residual.min() > 0


@needs_opengl
def test_a_scene_draws_the_same_after_it_has_released_its_buffers(tmp_path):
    scene = tonti.plot(bump(), save=tmp_path / "a.png")
    tonti.plot(sound(), save=tmp_path / "other.png")
    scene.save(tmp_path / "b.png")
    first, second = (np.asarray(Image.open(tmp_path / name), int) for name in ("a.png", "b.png"))
    assert first.std() > 10 and abs(first - second).mean() < 0.5
