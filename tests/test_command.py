import json
import subprocess
import sys

import numpy as np
import pytest
import sympy
import xarray as xr
from known import motion, noisy, sound
from matplotlib.image import imread

import tonti
from tonti.meshes.samples import FLAW_CENTRE, PLATE_SPEED


@pytest.fixture
def swing(tmp_path):
    angle = np.degrees(noisy(motion(lambda q, v: -9 * np.sin(q) - 0.1 * v, 2.5, 20), 0.02))
    angle.rename("Angle (deg)").rename(t="Time (s)").to_dataframe().to_csv(tmp_path / "swing.csv")
    return tmp_path / "swing.csv"


def is_a_picture(path):
    return len(np.unique(imread(path)[..., :3].reshape(-1, 3), axis=0)) > 100


def run_without(module, *arguments):
    script = f"import sys, tonti.workflows.cli as c; c.main(); assert {module!r} not in sys.modules"
    run = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert run.returncode == 0
    return run.stdout + run.stderr


def test_help_and_a_wrong_name_need_no_numpy():
    assert "discover" in run_without("numpy", "--help")
    assert "there is no file absent.csv" in run_without("numpy", "discover", "absent.csv")


def test_commands_that_fit_nothing_need_no_torch(swing, tmp_path):
    assert "time series" in run_without("torch", "info", swing)
    assert "<svg" in run_without("torch", "diagram", "wave")
    assert "Wrote" in run_without("torch", "show", swing, "--out", tmp_path / "a.png")


def test_discover_prints_the_law_and_its_meaning(command, swing):
    status, out, _ = command("discover", swing, "--field", "theta=Angle")
    assert status == 0
    for phrase in (
        "Verdict: law",
        "theta_tt = -",
        "sin(theta)",
        "[pendulum]",
        "damping rate",
        "1/s^2",
        "held-out",
        "neighbourhood",
    ):
        assert phrase in out


def test_printed_returned_and_saved_results_agree(command, swing, tmp_path):
    _, out, _ = command("discover", swing, "--json", "--out", tmp_path / "out")
    answer = json.loads(out)
    assert answer == json.loads((tmp_path / "out" / "result.json").read_text())
    assert answer == json.loads(json.dumps(tonti.discover(swing).to_dict()))
    terms = answer["laws"][0]["equations"][0]["terms"]
    assert [str(sympy.sympify(term["term"])) for term in terms] == [
        "Angle_tt",
        "sin(Angle)",
        "Angle_t",
    ]
    assert [term["coefficient"] for term in terms] == pytest.approx([1, 9, 0.1], rel=0.02)
    assert {relation["kind"] for relation in answer["laws"][0]["net"]["relations"]} == {
        "coboundary",
        "link",
    }
    assert is_a_picture(tmp_path / "out" / "residual.png")


def test_fit_with_options_on_a_bare_array(command, tmp_path):
    np.save(tmp_path / "u.npy", sound())
    spacing = ["--spacing", "x=0.25mm", "--spacing", "y=0.3mm", "--spacing", "t=0.12us"]
    _, out, _ = command(
        "fit",
        tmp_path / "u.npy",
        "--law",
        "wave",
        "--axes",
        "x,y,t",
        *spacing,
        "--window",
        "x=9,t=13",
    )
    assert "wave speed 1500 ± " in out
    assert "x 9 (0.00225 m)" in out


def test_info(command, swing):
    assert (
        "axis t (Time): 2000 points from 0 to 20 s, even step 0.010005 s"
        in command("info", swing)[1]
    )
    assert json.loads(command("info", swing, "--json")[1])["fields"]["Angle"]["unit"] == "rad"


def test_the_demo_finds_the_speed_and_shows_the_flaw(command, tmp_path):
    answer = json.loads(command("demo", "--out", tmp_path, "--json")[1])
    (speed,) = answer["laws"][0]["equations"][0]["constants"]
    (flaw,) = answer["flaws"]
    assert (answer["verdict"], answer["media"][0]["form"]) == ("law", "plain")
    assert (flaw["x"], flaw["y"]) == pytest.approx(FLAW_CENTRE, abs=0.2)
    assert speed["value"] == pytest.approx(PLATE_SPEED, rel=3e-3)
    residual = xr.load_dataset(tmp_path / "maps.nc").residual
    peak = residual[residual.argmax(...)]
    assert (float(peak.x), float(peak.y)) == pytest.approx(FLAW_CENTRE, abs=0.5)
    assert float(peak) > 5 * float(residual.median())
    assert is_a_picture(tmp_path / "residual.png")


def test_maps_lie_on_the_inputs_own_points():
    field = noisy(sound(), 0.01).copy()
    field[{"x": 30, "y": 12}] *= 1.5
    field = field.isel(x=slice(None, None, -1)).rename(y="row")
    residual = tonti.fit(field, "wave").residual
    np.testing.assert_array_equal(residual.x, field.x)
    peak = residual[residual.argmax(...)]
    assert (float(peak.x), float(peak.row)) == pytest.approx((7.5, 3.6))
    assert np.isnan(residual[0]).all()


def test_other_peoples_files_are_not_overwritten(command, swing, tmp_path):
    (tmp_path / "maps.nc").write_text("mine")
    status, _, err = command("discover", swing, "--out", tmp_path)
    assert (status, (tmp_path / "maps.nc").read_text()) == (1, "mine")
    assert "not written by tonti" in err


@pytest.mark.parametrize("name", ["a.nc", "a.npy", "a.npz", "a.mat", "a.csv", "a.docx"])
@pytest.mark.parametrize("content", [b"", b"\x89HDF\r\n\x1a\n\xff\xfe cut short"])
def test_damaged_files_get_one_line(command, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    status, out, err = command("discover", tmp_path / name)
    assert (status, out, len(err.splitlines())) == (1, "", 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--window", "wide"], "--window"),
        (["--window", "5000"], "more than axis t has"),
        (["--window", "0"], "positive"),
        (["--degree", "-1"], "degree"),
        (["--form", "weak"], "--form"),
        (["--form", "differential", "--window", "9"], "differential form"),
        (["--spacing", "0.1"], "NAME=VALUE"),
        (["--colour"], "--colour"),
    ],
)
def test_bad_options_get_one_line(command, swing, options, cause):
    status, out, err = command("discover", swing, *options)
    assert (bool(status), out, len(err.splitlines())) == (True, "", 1)
    assert cause in err


def test_names_from_files_reach_the_terminal_as_text(command, tmp_path):
    (tmp_path / "a.csv").write_text(
        "t,[bold]\x1b[2Jq\n" + "\n".join(f"{n},{n * n}" for n in range(30))
    )
    out = command("info", tmp_path / "a.csv")[1]
    assert "[bold]\\x1b[2Jq" in out
