import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from known import coefficients, noisy, sound, steps

import tonti
from tonti.meshes.formats import MeshFile, write_mesh

X, T = steps(40, 0.25), steps(60, 0.1)
WAVES = (0.9, 0.3), (-1.4, 2.0), (1.9, 4.1), (-0.6, 1.1)


def line_sound(x, t, pressure, width=0.0, duration=0.0):
    """Density 2 and speed 1.5, as means over a width and a duration."""
    return sum(
        (3 * np.sign(k) if pressure else 1)
        * np.sinc(k * width / 2 / np.pi)
        * np.sinc(1.5 * k * duration / 2 / np.pi)
        * np.cos(k * x[None] - 1.5 * abs(k) * t[:, None] + phase)
        for k, phase in WAVES
    )


def staggered(faces):
    places = {"xc": (X, "X"), "xf": (faces, "X"), "t": (T, "T"), "th": (T + 0.05, "T")}
    return xr.Dataset(
        {
            "p": (("t", "xc"), line_sound(X, T, True)),
            "u": (("xf", "th"), line_sound(faces, T + 0.05, False).T),
        },
        {name: (name, points, {"axis": axis}) for name, (points, axis) in places.items()},
    )


def places_of(data, field):
    numbers = field.lattices or [0] * len(data.axes)
    return [axis.lattices[n] for axis, n in zip(data.axes, numbers, strict=True)]


@pytest.mark.parametrize("crop", [None, "x=2:7"])
@pytest.mark.parametrize(
    "faces", [steps(41, 0.25) - 0.125, X[:-1] + 0.125, X[::-1] + 0.125, X[3:] - 0.125]
)
def test_staggered_samples_keep_their_places(faces, crop):
    data = tonti.read(staggered(faces), crop=crop)
    assert data.shape[1] >= (20 if crop else 37)
    for field in data.fields:
        t, x = places_of(data, field)
        expected = line_sound(x.points, t.points, field.name == "p")
        np.testing.assert_allclose(field.values, expected, atol=1e-12)


def test_arrays_one_longer_lie_on_the_faces_and_shifts_can_be_declared():
    p, u = line_sound(X, T, True), line_sound(steps(41, 0.25) - 0.125, T + 0.05, False)
    data = tonti.read({"p": p, "u": u, "x": X, "t": T}, measured="u=t+1/2")
    t, x = places_of(data, data.fields[1])
    np.testing.assert_allclose(
        data.fields[1].values, line_sound(x.points, t.points, False), atol=1e-12
    )


def test_grids_that_are_not_in_step_are_refused():
    with pytest.raises(tonti.InputError, match="not in step"):
        tonti.read(staggered(1.2 * X))


@pytest.mark.parametrize("how", ["option", "attribute", "bounds"])
def test_means_over_cells_give_the_exact_law(how):
    p, u = line_sound(X, T, True, 0.25, 0.1), line_sound(X, T, False)
    data = xr.Dataset({"p": (("t", "x"), p), "u": (("t", "x"), u)}, {"t": T, "x": X})
    if how != "option":
        data.p.attrs["cell_methods"] = "t: x: mean"
    if how == "bounds":
        data["p"] = data.p.copy(data=line_sound(X, T - 0.05, True, 0.25, 0.1))
        data["t_bnds"], data.t.attrs["bounds"] = (("t", "nv"), np.c_[T - 0.1, T]), "t_bnds"
    measured = {"p": "cells,intervals"} if how == "option" else None
    result = tonti.fit(data, "p_t = -K*u_x", measured=measured)
    assert coefficients(result)["u_x"] == pytest.approx(4.5, rel=1e-6)


def test_components_lie_along_edges_and_across_faces():
    field = sound()[:6, :7, :8].expand_dims(z=steps(5, 1))
    data = xr.Dataset({"Ex": field, "Ez": field, "By": field})
    about = tonti.info(data, measured=["E=edges,intervals", "B=faces"])["fields"]
    assert {name: "".join(each["averaged"]) for name, each in about.items()} == {
        "Ex": "tx",
        "Ez": "tz",
        "By": "xz",
    }


@pytest.mark.parametrize(
    ("measured", "cause"),
    [("w=cells", "names 'w'"), ("p=blobs", "'blobs'"), ("p=edges", "p=x-edges")],
)
def test_a_wrong_declaration_names_its_cause(measured, cause):
    with pytest.raises(tonti.InputError, match=cause):
        tonti.read(sound().rename("p"), measured=measured)


def short_swings():
    """Each is two thirds of a period of q_tt = -4.01 q - 0.2 q_t."""
    t, draw = steps(40, 0.05), np.random.default_rng(0)
    swings = [a * np.exp(-0.1 * t) * np.cos(2 * t + b) for a, b in draw.uniform(0.5, 7, (30, 2))]
    return noisy(xr.DataArray(swings, {"t": t}, ("trial", "t"), "q"), 0.002)


def test_thirty_short_recordings_give_one_law(command, tmp_path):
    swings = short_swings()
    for n, swing in enumerate(swings):
        swing.to_series().to_csv(tmp_path / f"{n}.csv")
    answer = json.loads(command("discover", *sorted(tmp_path.iterdir()), "--json")[1])
    terms = {
        each["term"]: each["coefficient"] for each in answer["laws"][0]["equations"][0]["terms"]
    }
    assert (answer["verdict"], terms) == (
        "law",
        pytest.approx({"q_tt": 1, "q": 4.01, "q_t": 0.2}, rel=0.02),
    )
    runs = {f"run{n}": {"q": q.values, "t": q.t.values} for n, q in enumerate(swings)}
    for source in (tmp_path, swings, list(swings), swings.to_dataframe().reset_index(), runs):
        data = tonti.read(source)
        np.testing.assert_allclose(data.fields[0].values, swings.values.ravel())
        assert data.axes[0].breaks == tuple(range(40, 1200, 40))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (sound()[1:], "other points"),
        (sound().rename("v"), "no field in common"),
        (sound().assign_attrs(units="mm"), "in m and no unit"),
    ],
)
def test_recordings_of_different_experiments_are_refused(other, cause):
    with pytest.raises(tonti.InputError, match=cause):
        tonti.read([sound(), other])


VOLTAGES = pd.DataFrame(
    {"t": T, "V(in)": 5.0, "V(a)": np.exp(-T), "V(b)": np.exp(-2 * T), "I": T**2}
)


def test_a_graph_from_text_pairs_or_a_file(tmp_path):
    (tmp_path / "e.csv").write_text("from,to,R\nin,a,100\na,b,220\nb,GND,47\nb,a,1\n")
    for edges in ("in-a, a-b,b-GND", [("in", "a"), ("a", "b"), ("b", "GND")], tmp_path / "e.csv"):
        data = tonti.read(VOLTAGES, edges=edges, driven="b")
        network = data.network
        assert network.edge_names == ("V_in-V_a", "V_a-V_b", "V_b-GND")
        assert (network.grounded, network.driven) == ({"GND"}, {"V_in", "V_b"})
        assert [field.name for field in data.fields] == ["V_in", "V_a", "V_b"]


def test_an_arrays_columns_are_nodes_from_zero():
    values = np.exp(-np.outer(T, np.arange(1, 7)))
    data = tonti.read(values, edges=np.c_[0:5, 1:6], spacing={"t": 0.1})
    np.testing.assert_array_equal([field.values for field in data.fields], values.T)
    assert not data.network.grounded


def test_a_node_without_a_series_is_named():
    with pytest.raises(tonti.InputError, match="node 'c' has no series"):
        tonti.read(VOLTAGES, edges="a-b,b-c")


def test_channels_are_fields_unless_they_have_positions():
    array = xr.DataArray(line_sound(X, T, True), {"t": T, "channel": X}, ("t", "channel"), "p")
    assert len(tonti.read(array).fields) == len(X)
    array.channel.attrs["units"] = "mm"
    assert tonti.read(array).axes[1].step == pytest.approx(2.5e-4)


def test_series_on_a_mesh_are_recordings_if_their_times_overlap(tmp_path):
    points, cells = np.c_[X], {"line": np.c_[0:39, 1:40]}
    for name, times in (("a", T), ("b", T), ("later", T + 6)):
        series = {"p": line_sound(X, times, True)}
        write_mesh(tmp_path / f"{name}.xdmf", MeshFile(points, cells, times, series))
    for other, breaks in (("b", (60,)), ("later", ())):
        data = tonti.read([tmp_path / "a.xdmf", tmp_path / f"{other}.xdmf"], units="x=mm")
        assert (data.shape, data.axes[0].breaks) == ((120, 40), breaks)
        np.testing.assert_allclose(data.sites.points, points / 1000)
