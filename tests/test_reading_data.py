import numpy as np
import pandas as pd
import pytest
import xarray as xr
from known import burgers, coefficients, plane_waves, sound, steps
from scipy.io import savemat

import tonti

T = steps(40, 0.25)
Q = np.sin(T).round(4)


def rows(separator=",", decimal="."):
    return "\n".join(f"{a}{separator}{b}".replace(".", decimal) for a, b in zip(T, Q, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "t,q\n" + rows(),
        "\ufefftime , q\r\n" + rows(" , ").replace("\n", "\r\n") + "\r\n\r\n",
        "Swing 3\nrecorded on Monday\n\n# t q\n" + rows(" "),
        "t;q\n" + rows(";", ","),
        '"t"\t"q"\t\n' + rows("\t").replace("\n", "\t\n"),
        "t,q\n" + rows().replace("\n", "\n,\n", 1),
        "t,q\n" + "\n".join(rows().split("\n")[::-1]),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "q.csv").write_bytes(text.encode())
    data = tonti.read(tmp_path / "q.csv")
    assert [field.name for field in data.fields] == ["q"]
    np.testing.assert_allclose(data.axes[0].points, T, atol=1e-12)
    np.testing.assert_array_equal(data.fields[0].values, Q)


@pytest.mark.parametrize(
    ("header", "unit", "first"),
    [
        ("Angle (deg)", "rad", np.pi / 180),
        ("x [mm]", "m", 1e-3),
        ("U/mV", "V", 1e-3),
        ("T (degC)", "K", 274.15),
        ("x (px)", "px", 1),
        ("S (a.u.)", "a.u.", 1),
    ],
)
def test_units_in_headers_are_converted_to_si(header, unit, first):
    data = tonti.read(pd.DataFrame({header: 1 + Q, "Time (ms)": T}))
    assert (data.fields[0].unit, data.fields[0].values[0]) == (unit, pytest.approx(first))
    assert (data.axes[0].unit, data.axes[0].step) == ("s", pytest.approx(2.5e-4))


def test_fields_are_chosen_and_renamed():
    frame = pd.DataFrame({"t": T, "Angle (rad)": Q, "label": "a", "x": T**2})
    assert [field.name for field in tonti.read(frame).fields] == ["Angle", "x"]
    for fields in ("theta=Angle", {"theta": "Angle (rad)"}):
        (field,) = tonti.read(frame, fields=fields).fields
        assert (field.name, field.label) == ("theta", "Angle")


def test_a_temperature_called_t_is_not_time():
    data = tonti.read(pd.DataFrame({"T": 300 - T**2, "t": T, "p": Q}))
    assert [field.name for field in data.fields] == ["T", "p"]


def test_a_series_with_dates():
    series = pd.Series(Q, pd.date_range("2024-01-01", periods=len(Q), freq="250ms"), name="q")
    (axis,) = tonti.read(series).axes
    assert (axis.unit, axis.step) == ("s", pytest.approx(0.25))


def test_rounded_times_are_even_again_but_jitter_is_kept():
    frames = np.arange(300) / 30
    assert tonti.read(pd.Series(frames, frames.round(2))).axes[0].even
    jittered = frames + np.random.default_rng(0).uniform(0, 0.003, 300)
    np.testing.assert_array_equal(tonti.read(pd.Series(frames, jittered)).axes[0].points, jittered)


WRITERS = {
    "a.nc": lambda path, u: u.transpose("y", "t", "x").to_netcdf(path, engine="h5netcdf"),
    "classic.nc": lambda path, u: u.rename(t="time").to_netcdf(path, engine="scipy"),
    "a.npz": lambda path, u: np.savez(path, u=u.transpose("t", "y", "x"), x=u.x, y=u.y, t=u.t),
    "a.mat": lambda path, u: savemat(
        path, {"u": u.values + 0j, "x": u.x.values[:, None], "y": u.y.values, "tt": u.t.values}
    ),
    "mesh.mat": lambda path, u: savemat(
        path, {"u": u.values} | {n.upper(): u[n].broadcast_like(u).values for n in "xyt"}
    ),
    "long.csv": lambda path, u: u.to_dataframe().to_csv(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_grid(tmp_path, name):
    field = sound()[:12, :10, :14]
    WRITERS[name](tmp_path / name, field)
    data = tonti.read(tmp_path / name)
    np.testing.assert_array_equal(data.fields[0].values, field.transpose("t", "x", "y"))
    assert {axis.name: axis.step for axis in data.axes} == pytest.approx(
        {"t": 0.12, "x": 0.25, "y": 0.3}
    )


def test_packed_integers_give_the_same_speed(tmp_path):
    sound().to_netcdf(
        tmp_path / "a.nc",
        encoding={"u": {"dtype": "int16", "scale_factor": 0.002, "_FillValue": -32768}},
    )
    assert coefficients(tonti.discover(tmp_path / "a.nc"))["lap(u)"] == pytest.approx(
        -2.25, rel=1e-5
    )


def test_axes_and_spacing_label_a_bare_array():
    data = tonti.read(np.zeros((6, 7)), axes="t,x", spacing={"x": "0.2mm", "t": "5 us"})
    assert [(a.name, len(a), a.step, a.unit) for a in data.axes] == [
        ("t", 6, pytest.approx(5e-6), "s"),
        ("x", 7, pytest.approx(2e-4), "m"),
    ]


@pytest.mark.parametrize(("order", "note"), [(("x", "t"), "x,t"), (("t", "x"), "t,x")])
def test_the_data_settles_which_axis_is_time_when_it_can(tmp_path, order, note):
    np.save(tmp_path / "u.npy", burgers().transpose(*order))
    result = tonti.discover(tmp_path / "u.npy")
    assert list(coefficients(result)) == ["u_t", "u*u_x", "u_xx"]
    assert f"read as {note}" in result.notes[-1]


def test_axes_that_could_be_swapped_are_asked_for():
    wave = plane_waves(lambda k: 2j * abs(k[0]), (1, 3), x=steps(80, 0.1), t=steps(100, 0.03))
    with pytest.raises(tonti.InputError, match="--axes x,t or --axes t,x"):
        tonti.discover(wave.values)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (pd.DataFrame({"t": [0, 1, 1, 2], "q": [1, 2, 3, 4]}), {}, "1 is followed by 1"),
        (pd.DataFrame({"t": [0, 1, 2], "q": ["1", "oops", "3"]}), {}, "'oops'"),
        (pd.DataFrame({"a": Q, "b": Q}), {}, "looks like time"),
        (pd.DataFrame({"t": T, "q": Q}), {"fields": "p"}, "no field 'p'; the fields are q"),
        (xr.DataArray(np.zeros((5, 6)), dims=("a", "b")), {}, "which of the axes"),
        (np.zeros((5, 6)), {"axes": "x,y,t"}, "needs 2"),
        (np.zeros((5, 6)), {"axes": "x,t", "spacing": {"y": 1}}, "names 'y'"),
        (np.zeros((5, 6)), {"axes": "x,t", "spacing": {"x": "-1mm"}}, "positive number"),
    ],
)
def test_bad_data_is_refused_with_its_cause(source, options, cause):
    with pytest.raises(tonti.InputError, match=cause):
        tonti.read(source, **options)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(tonti.InputError, match="pickle"):
        tonti.read(tmp_path / "a.npy")


@pytest.mark.parametrize("header", ["Time,q\n(ms),(V)", "time_ms,q (V)", "Time (mS),q [V]"])
def test_other_ways_to_write_units(tmp_path, header):
    (tmp_path / "a.csv").write_text(f"{header}\n{rows()}")
    data = tonti.read(tmp_path / "a.csv")
    assert (data.axes[0].step, data.fields[0].name, data.fields[0].unit) == (
        pytest.approx(2.5e-4),
        "q",
        "V",
    )


@pytest.mark.parametrize("unit", ["g", "dB", "mil"])
def test_ambiguous_and_logarithmic_units_are_left_alone(unit):
    (field,) = tonti.read(pd.DataFrame({"t": T, f"a ({unit})": Q})).fields
    assert (field.unit, field.values.tolist()) == (unit, Q.tolist())


@pytest.mark.parametrize(
    ("spacing", "cause"),
    [
        ({"t": "50MHz"}, "a rate"),
        ({"t": "2mm"}, "taken for time"),
        ({"x": "2ns"}, "taken for space"),
    ],
)
def test_an_axis_with_the_wrong_kind_of_unit_is_refused(spacing, cause):
    with pytest.raises(tonti.InputError, match=cause):
        tonti.read(np.zeros((6, 7)), axes="x,t", spacing=spacing)


def test_row_numbers_structs_rates_and_narrow_arrays(tmp_path):
    pd.DataFrame({"clock": T, "q": Q}).to_csv(tmp_path / "a.csv")
    savemat(tmp_path / "struct.mat", {"run": {"t": T, "q": Q}})
    savemat(tmp_path / "rate.mat", {"q": Q, "fs": 4.0})
    for source in (*tmp_path.iterdir(), np.c_[T, Q]):
        data = tonti.read(source)
        assert (data.axes[0].step, len(data.fields)) == (pytest.approx(0.25), 1)
        np.testing.assert_allclose(data.fields[0].values, Q)
