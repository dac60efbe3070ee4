import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from known import coefficients, motion, noisy, steps

import tonti

T = steps(40, 0.25)
Q = (1500 * np.sin(T)).round(2)
DATES = pd.date_range("2024-03-01", periods=len(T), freq="6h")


def rows(template, times=T, values=Q):
    return "\n".join(
        template.format(t=t, q=q, n=n) for n, (t, q) in enumerate(zip(times, values, strict=True))
    )


def read(tmp_path, text, name="a.csv", **options):
    (tmp_path / name).write_bytes(text.encode())
    return tonti.read(tmp_path / name, **options)


PLAIN = rows("{t},{q}")
SAVED = {
    "tracker": "mass_A\nt\tq\tframe\n" + rows("{t}\t{q}\t{n}"),
    "phyphox": '"Time (s)";"q (V)"\n' + rows("{t:.9E};{q:.9E}").replace(".", ","),
    "keysight": "x-axis,1\nsecond,Volt\n" + rows("{t:+E},{q:+E}"),
    "rigol": "X,CH1,Start,Increment,\nSequence,Volt,-5.0e+00,2.5e-01\n" + rows("{n},{q},"),
    "tektronix": "Model,MSO\nRecord Length,40\nSample Interval,0.25\n,\nTIME,CH1\n" + PLAIN,
    "old tektronix": "Record Length,40,,0,0.0,\n" + rows(",,,{t},{q},", T[1:], Q[1:]),
    "labview": "Separator\tTab\nDelta_X\t0.25\n***End***\nX_Value\tq\tComment\n" + rows("{t}\t{q}"),
    "origin": "Time\tq\ns\tV\n\tfirst try\n" + rows("{t}\t{q}"),
    "aligned": "  Time (s)   Supply q (V)\n" + rows("{t:10.3f} {q:14.2f}"),
    "fortran": rows("{t:.6E} {q:.6E}").replace("E", "D"),
    "spaces and commas": "t q\n" + rows("{t} {q}").replace(".", ","),
    "quoted commas": "t,q\n" + rows('"{t}","{q}"').replace(".", ","),
    "remarks": "t,q\r\n\r\n" + rows("{t},{q} # fine\r\n,\r\n  % 1,2,3,4\r"),
    "no header": "# made on Monday\n" + PLAIN,
    "text first": "site,q,t\n" + rows('"Zürich, Nord",{q},{t}'),
    "thousands": "t,q\n" + rows('{t},"{q:,.2f}"'),
    "thousands points": "t;q\n" + rows("{t};{q:_.2f}").replace(".", ",").replace("_", "."),
    "minus signs": "t,q\n" + PLAIN.replace("-", "−"),
    "units in cells": "t,q\n" + rows("{t} s,{q} V"),
    "totals": f"t,q\n{PLAIN}\nTotal,123.4\n",
    "comments": "t,q\n" + PLAIN.replace("\n", "\n# gain changed\n", 3) + " # last\nEnd of data",
    "row numbers": "No.,t,q\n" + rows("{n},{t},{q}"),
    "a row twice": "t,q\n0.0,0.0\n" + PLAIN,
    "clock": "Time,q\n" + rows("23:59:{t:06.3f},{q}", T + 50),
    "minutes": "Time,q\n" + rows("01:{t:05.2f},{q}"),
    "coarse stamps": "t,q\n" + rows("{t:.0f},{q}", np.floor(T)),
}


@pytest.mark.parametrize("kind", SAVED)
def test_tables_as_programs_save_them(tmp_path, kind):
    data = read(tmp_path, SAVED[kind])
    (field,), (time,) = data.fields, data.axes
    np.testing.assert_allclose(field.values, Q, atol=1e-9)
    assert time.even
    assert time.step == pytest.approx(0.25, rel=0.01 if kind == "coarse stamps" else 1e-9)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S+01:00",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y,%H:%M:%S",
        "%d %b %Y %H:%M",
    ],
)
def test_dates_in_any_order_that_the_steps_settle(tmp_path, form):
    header = "Date,Time,q\n" if "," in form else "when,q\n"
    (time,) = read(tmp_path, header + rows("{t},{q}", DATES.strftime(form))).axes
    assert (time.even, time.step, time.unit) == (True, 6 * 3600, "s")


@pytest.mark.parametrize(
    ("text", "cause", "option"),
    [
        ("t\tq\n" + rows("{n}\t1,{n:03}"), "--decimal", {"decimal": ","}),
        (
            "date,q\n" + rows("01/{t:02}/2024,{q}", range(1, 13), Q[:12]),
            "month first",
            {"spacing": "t=1day"},
        ),
        ("a,q\n" + rows("{q},{t}"), "--axes", {"axes": "q"}),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(tmp_path, text, cause, option):
    with pytest.raises(tonti.InputError, match=cause):
        read(tmp_path, text)
    assert read(tmp_path, text, **option).axes[0].even


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t,q\nabout " + PLAIN, "'about 0.0'"),
        ("t,q\n" + rows("{t},{q}").replace(".", ","), "2 names, but its rows have 4"),
        ("t,q\n" + PLAIN.replace("\n2.5,", "\n0.1,"), "followed by 0.1"),
        ("t,q\n" + rows("{n},{q}", values=["1 V", "2 mV"] * 20), "mixes the units"),
        ("t,q\n", "no rows of numbers"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(tonti.InputError, match=cause):
        read(tmp_path, text)


COUNTS = (5000 * np.cos(T)).astype(int)


@pytest.mark.parametrize("separator", ";\t, ")
@pytest.mark.parametrize("counts", [COUNTS, np.arange(5000, 0, -10), 20 * np.arange(300)])
def test_points_between_thousands_are_never_read_as_decimals(tmp_path, separator, counts):
    text = ("t;q\n" + rows("{n};{q:,}", counts, counts)).replace(",", ".").replace(";", separator)
    with pytest.raises(tonti.InputError, match=r"the point in .* --decimal"):
        read(tmp_path, text)
    np.testing.assert_array_equal(read(tmp_path, text, decimal=",").fields[0].values, counts)


@pytest.mark.parametrize("mark", ".,")
def test_millions_settle_the_mark(tmp_path, mark):
    text = "t;q\n" + rows("{n};{q:,}", values=300 * COUNTS).replace(",", mark)
    np.testing.assert_array_equal(read(tmp_path, text).fields[0].values, 300 * COUNTS)


@pytest.mark.parametrize("form", [".3f", "g", ".4g"])
@pytest.mark.parametrize(
    "values", [COUNTS / 1000, 7 + COUNTS / 1000, [1.234, 2, 2.345, 3] * 10, [1.5, 900.125] * 20]
)
def test_three_decimals_are_decimals(tmp_path, form, values):
    data = read(tmp_path, "t;q\n" + rows(f"{{n}};{{q:{form}}}", values=values))
    np.testing.assert_allclose(data.fields[0].values, values, rtol=5e-4)


def stamped(header, form, start, step):
    stamps = pd.date_range(f"2024-01-31 {start}", periods=len(T), freq=f"{step}s")
    return f"{header},q\n" + rows("{t},{q}", stamps.strftime(form))


@pytest.mark.parametrize(
    ("header", "form", "start", "step", "unit"),
    [
        ("time", "%I:%M %p", "11:40", 60, None),
        ("time", "%I %p", "11:00", 3600, None),
        ("time", "%H:%M", "23:40", 60, None),
        ("time", "%M:%S", "00:59:40", 1, None),
        ("time (mm:ss)", "%M:%S", "00:00", 5, None),
        ("Clock [h:mm]", "%H:%M", "08:00", 300, None),
        ("time", "%H:%M", "08:00", 60, "t=hh:mm"),
        ("time", "%H:%M", "08:00", 60, "t=h"),
        ("time", "%M:%S", "00:08", 2, "time=mm:ss"),
        ("date", "%Y%m%d", "00:00", 86400, None),
        ("date", "%d%m%Y", "00:00", 86400, None),
        ("date", "%y%m%d", "00:00", 86400, None),
        ("t", "%Y%m%d", "00:00", 7 * 86400, None),
        ("timestamp", "%Y%m%d%H%M%S", "23:50", 30, None),
        ("time", "%H%M%S", "10:00:40", 1, None),
        ("time", "%H%M%S", "23:50", 30, None),
        ("time (HHMMSS)", "%H%M%S", "10:00", 60, None),
        ("time", "%H%M", "08:40", 60, "t=hhmm"),
        ("date,time", "%Y%m%d,%H%M%S", "23:50", 30, None),
        ("date,time", "%Y%m%d,%H%M", "08:00", 3600, None),
        ("date,time", "%d%m%y,%H:%M", "08:00", 3600, "date=ddmmyy"),
        ("date,time", "%Y%m%d,%H:%M", "08:00", 3600, None),
    ],
)
def test_short_and_compact_stamps(tmp_path, header, form, start, step, unit):
    data = read(tmp_path, stamped(header, form, start, step), units=unit)
    (field,), (time,) = data.fields, data.axes
    np.testing.assert_allclose(time.points, step * np.arange(len(T)), atol=1e-6)
    assert (field.name, time.unit) == ("q", "s")


@pytest.mark.parametrize(("form", "option"), [("%H:%M", "t=hh:mm"), ("%H%M", "time=hhmm")])
def test_hours_or_minutes_first_is_asked(tmp_path, form, option):
    with pytest.raises(tonti.InputError, match=f"--unit {option}"):
        read(tmp_path, stamped("time", form, "08:40", 60))


@pytest.mark.parametrize(
    "times",
    [
        100 * np.arange(40),
        100_000 + 100 * np.arange(40),
        np.r_[:20, 100:120],
        1_704_067_200 + np.arange(40),
        20_240_101 + np.arange(40),
        np.outer(10 ** np.arange(5), [1, 2, 3, 4, 5]).ravel(),
    ],
)
def test_plain_numbers_are_not_taken_for_stamps(times):
    (time,) = tonti.read(pd.DataFrame({"time": times, "q": Q[: len(times)]})).axes
    np.testing.assert_allclose(time.points, times)


@pytest.mark.parametrize(
    ("time", "header", "given", "scale"),
    [
        ("TIME (MS)", "Q (MV)", None, 1e-3),
        ("TIME (MS)", "Q (MV)", "Q=MV", 1e6),
        ("TIME (MS)", "Q (MPA)", None, 1e6),
        ("TIME (MS)", "Q (PA)", None, 1),
        ("TIME (MS)", "Q (MW)", "Q=mW", 1e-3),
        ("Time (ms)", "Q (MV)", None, 1e6),
    ],
)
def test_a_header_in_capitals(time, header, given, scale):
    data = tonti.read(pd.DataFrame({time: T, header: Q, "TEMP (C)": T**2}), units=given)
    np.testing.assert_allclose(data.axes[0].points, T / 1000)
    np.testing.assert_allclose(data.fields[0].values, scale * Q)


def test_milli_or_mega_is_asked():
    with pytest.raises(tonti.InputError, match="--unit P=mW or --unit P=MW"):
        tonti.read(pd.DataFrame({"TIME (S)": T, "P (MW)": Q}))


def test_sensors_in_mixed_units():
    names = ["0", "5mm", "1cm", "1.5cm", "20 mm", "0.03m"]
    data = tonti.read(pd.DataFrame(ROD, T, names))
    np.testing.assert_allclose(data.axes[1].points, [0, 0.005, 0.01, 0.015, 0.02, 0.03])
    np.testing.assert_array_equal(data.fields[0].values, ROD)


def test_a_workbook_with_notes_a_title_and_a_sheet_for_each_trial(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["warm day"]}).to_excel(book, sheet_name="About", index=False)
        for trial in (1, 2):
            table = pd.DataFrame({"when": DATES, "q (mm)": trial * Q})
            table.to_excel(book, sheet_name=f"S{trial}", startrow=2, startcol=1, index=False)
            book.sheets[f"S{trial}"]["A1"] = "Swing"
    data = tonti.read(tmp_path / "a.xlsx")
    np.testing.assert_allclose(data.fields[0].values, np.r_[Q, 2 * Q] / 1000)
    assert (data.axes[0].breaks, data.axes[0].step) == ((40,), 6 * 3600)


SECOND = rows("{t},{q}", T[:30], 2 * Q[:30])
BESIDE = [f"{t},{q}," + (f"{t},{2 * q}" if t < 7.5 else ",") for t, q in zip(T, Q, strict=True)]
TRIALS = {
    "stacked": f"t,q\n{PLAIN}\n\n{SECOND}",
    "headed": f"Trial 1\nt,q\n{PLAIN}\n\nTrial 2\nq,t\n" + rows("{q},{t}", T[:30], 2 * Q[:30]),
    "numbered": "run,t,q\n" + rows("1,{t},{q}") + "\n" + rows("2,{t},{q}", T[:30], 2 * Q[:30]),
    "labelled": "t,q,bob\n" + rows("{t},{q},red") + "\n" + rows("{t},{q},blue", T[:30], 2 * Q[:30]),
    "beside": "\n".join(["t,q,t,q", *BESIDE]),
    "grouped": "\n".join(["Run #1,,Run #2,", "t,q,t,q", *BESIDE]),
    "marked": "\n".join(["Run 1: t (s),Run 1: q,Run 2: t (s),Run 2: q", *BESIDE]),
    "one clock": "t,q trial 1,q trial 2\n"
    + "\n".join(",".join(np.delete(r.split(","), 2)) for r in BESIDE),
}


@pytest.mark.parametrize("kind", TRIALS)
def test_trials_in_one_table(tmp_path, kind):
    data = read(tmp_path, TRIALS[kind])
    (field,), (time,) = data.fields, data.axes
    np.testing.assert_allclose(field.values, np.r_[Q, 2 * Q[:30]])
    np.testing.assert_allclose(time.clock, np.r_[T, T[:30]], atol=1e-12)
    assert (field.name, time.breaks, time.even) == ("q", (40,), True)


def test_a_workbook_with_dates_errors_and_merged_cells_and_a_damaged_one(tmp_path):
    book = openpyxl.Workbook()
    rows = zip(DATES.to_pydatetime(), [*Q[:7], "#DIV/0!", *Q[8:]], strict=True)
    for row in (["Rig 3"], ["time", "q"], *rows):
        book.active.append(row)
    book.active.merge_cells("A1:B1")
    book.save(tmp_path / "a.xlsx")
    data = tonti.read(tmp_path / "a.xlsx")
    assert np.allclose(data.axes[0].points, np.delete(T, 7) * 86400)
    assert np.array_equal(data.fields[0].values, np.delete(Q, 7))

    path = tmp_path / "b.xlsx"
    with zipfile.ZipFile(tmp_path / "a.xlsx") as packed, zipfile.ZipFile(path, "w") as plain:
        for name in packed.namelist():
            plain.writestr(name, packed.read(name))
    path.write_bytes(path.read_bytes().replace(f">{Q[1]}<".encode(), f">{Q[1] + 1:.2f}<".encode()))
    with pytest.raises(tonti.InputError, match="damaged"):
        tonti.read(path)


def test_two_bodies_side_by_side_are_not_trials(tmp_path):
    data = read(tmp_path, ",mass_A,mass_B\nt,x,x\n" + rows("{t},{q},{n}.5"))
    assert [field.name for field in data.fields] == ["mass_Ax", "mass_Bx"]


PLACES = np.array([3, 8, 13, 18, 23, 33.0])
ROD = np.sin(T[:, None] - PLACES / 10)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("T{n}", {"positions": "3,8,13,18,23,33mm"}),
        ("T_{n}", {"positions": {f"T_{n}": f"{x / 10}cm" for n, x in enumerate(PLACES)}}),
        ("T{n}", {"positions": PLACES, "units": {"x": "mm"}, "fields": "u=T"}),
        ("x={x}mm", {}),
        ("T_{x:g}mm", {}),
        ("{x} mm", {}),
    ],
)
def test_a_column_for_each_sensor(name, options):
    columns = {name.format(n=n, x=x): ROD[:, n] for n, x in [*enumerate(PLACES)][::-1]}
    data = tonti.read(pd.DataFrame({"t": T, "heater": Q, **columns}), **options)
    np.testing.assert_allclose(data.axes[1].points, PLACES / 1000)
    np.testing.assert_array_equal(data.fields[0].values, ROD)


def test_sensors_that_are_named_like_their_axis():
    values = np.outer(Q, np.arange(1.0, 7))
    frame = pd.DataFrame(values, pd.Index(T, name="t"), [f"x{n}" for n in range(6)])
    data = tonti.read(frame, spacing="x=2")
    assert np.array_equal(data.fields[0].values, values)
    assert np.array_equal(data.axes[1].points, 2 * np.arange(6))


def test_long_tables_in_any_order_of_rows():
    long = pd.DataFrame({"depth (mm)": np.tile(PLACES, len(T)), "t": T.repeat(6), "u": ROD.ravel()})
    for table in (long, long.sample(frac=1, random_state=0), long.sort_values(["depth (mm)", "t"])):
        np.testing.assert_array_equal(tonti.read(table).fields[0].values, ROD)
    tidy = tonti.read(long.rename(columns={"depth (mm)": "sensor"}))
    np.testing.assert_array_equal([field.values for field in tidy.fields], ROD.T)


def test_a_matrix_with_coordinates_along_its_edges(tmp_path):
    pd.DataFrame(ROD, T, PLACES).to_csv(tmp_path / "a.csv")
    with pytest.raises(tonti.InputError, match="--axes t,x"):
        tonti.read(tmp_path / "a.csv")
    data = tonti.read(tmp_path / "a.csv", axes="t,x")
    np.testing.assert_allclose(data.axes[1].points, PLACES)
    np.testing.assert_allclose(data.fields[0].values, ROD)


def test_rounded_times_with_gaps_are_restored():
    frames = np.delete(np.arange(600), [17, 90, 91, *range(300, 400)]) / 30
    (time,) = tonti.read(pd.Series(np.sin(frames), frames.round(3))).axes
    assert time.breaks == (297,)
    np.testing.assert_allclose(time.points, frames, atol=2e-5)


@pytest.mark.parametrize(
    ("header", "name", "unit", "value"),
    [
        ("x(t)", "xt", None, 1),
        ("V(in)", "V_in", None, 1),
        ("V(mV)", "V", "V", 1e-3),
        ("M (Nm)", "M", "N*m", 1),
        ("probe (deg C)", "probe", "K", 274.15),
        ("thermistor/C", "thermistor", "K", 274.15),
        ("q/C", "q", "C", 1),
        ("a (m/s²)", "a", "m/s^2", 1),
        ("LIFT (MM)", "LIFT", "m", 1e-3),
        ("tilt_deg", "tilt", "rad", np.pi / 180),
    ],
)
def test_headers_that_only_look_like_other_units(header, name, unit, value):
    (field,) = tonti.read(pd.DataFrame({"t": T, header: 1 + Q / 1500})).fields
    assert (field.name, field.values[0]) == (name, pytest.approx(value))
    assert field.unit in (unit, "J" * (unit == "N*m"))


@pytest.fixture(scope="module")
def swing():
    return noisy(motion(lambda q, v: -9 * np.sin(q), 2.4, 12, 1200), 0.002).to_series()


@pytest.mark.parametrize(
    ("header", "centre", "low"),
    [("Angle (deg)", 0, -180), ("theta", 0, -180), ("Angle (°)", 180, -180), ("q", 0, 0)],
)
def test_angles_in_degrees_or_wrapped_give_the_pendulums_law(swing, header, centre, low):
    degrees = (np.degrees(swing) + centre - low) % 360 + low
    result = tonti.discover(degrees.rename(header), fields={"a": header})
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx({"a_tt": 1, "sin(a)": -9 if centre else 9}, 1e-3)


@pytest.mark.parametrize(
    "values", [360.0 * (Q > 0) - 180, np.random.default_rng(0).uniform(-180, 180, 40), Q / 10]
)
def test_other_signals_are_not_taken_for_angles(values):
    np.testing.assert_array_equal(tonti.read(pd.Series(values, T)).fields[0].values, values)


@pytest.mark.parametrize(
    ("force", "law"),
    [
        (lambda q: 9 * np.degrees(np.sin(np.radians(q))), {"u_tt": 1, "sin(u)": 9}),
        (lambda q: 9 * q - 4e-4 * q**3, {"u_tt": 1, "u": 9, "u**3": -4e-4}),
    ],
)
def test_an_unnamed_angle_in_degrees_is_told_from_a_cubic_spring(force, law):
    swing = noisy(motion(lambda q, v: -force(q), 100, 12, 1200), 0.002)
    assert coefficients(tonti.discover(swing)) == pytest.approx(law, rel=0.02)


def test_a_stock_law_finds_its_angle_in_degrees(swing):
    result = tonti.fit(np.degrees(swing), "pendulum")
    assert (result.verdict, coefficients(result)["sin(u)"]) == ("law", pytest.approx(9, rel=1e-3))
