import runpy
from pathlib import Path

import jupytext
import numpy as np
import pytest
from known import coefficients

FOLDER = Path(__file__).parents[1] / "tutorials"
SCRIPTS = sorted(FOLDER.glob("*.py"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A tutorial's variables, after it has run in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(FOLDER / f"{name}.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_each_opens_as_a_notebook_and_is_listed_and_tested(script):
    cells = jupytext.read(script).cells
    assert cells[0].source.startswith("# ")
    assert {cell.cell_type for cell in cells} == {"markdown", "code"}
    assert f"({script.name})" in (FOLDER / "README.md").read_text("utf-8")
    assert f"test_{script.stem}" in globals()


def test_dec_in_ten_minutes(run):
    found = run("dec_in_ten_minutes")
    assert list(found["mesh"].betti()) == [1, 1, 0]
    assert found["curls"] == pytest.approx(2)
    assert found["curl_of_gradient"] < 1e-12
    assert max(found["error"], found["mismatch"]) < 0.01


def test_pendulum(run):
    found = run("pendulum")
    result = found["result"]
    assert coefficients(result) == pytest.approx({"theta_tt": 1, "sin(theta)": 9.81}, rel=0.005)
    assert result.laws[1].equations[0]["cos(theta)"].coefficient == pytest.approx(-19.62, rel=0.02)
    assert found["forecast"].error < 0.05


def test_ultrasound_scan(run):
    found = run("ultrasound_scan")
    assert float(found["speed"].median()) == pytest.approx(3100, rel=0.005)
    flaw = found["result"].flaws.iloc[0]
    assert np.hypot(flaw["x"] - 21, flaw["y"] - 12.5) < 0.5
    assert Path("tonti-tutorial/scan.html").exists()


def test_heat_on_a_mesh(run):
    found = run("heat_on_a_mesh")
    assert coefficients(found["result"]) == pytest.approx({"T_t": 1, "lap(T)": -0.02}, rel=1e-3)
    assert found["forecast"].error < 0.02
    assert np.ptp(found["total"]) < 1e-12


def test_integral_against_differences(run):
    found = run("integral_against_differences")
    error = found["comparison"].table["error"]
    assert error["integral form"] < 0.02 < 0.5 < error["finite differences"]
    assert coefficients(found["result"]) == pytest.approx(
        {"u_t": 1, "u*u_x": 1, "u_xx": -0.1}, rel=0.02
    )
    assert found["comparison"]._repr_html_().count("<img") == 2


def test_your_own_net(run):
    found = run("your_own_net")
    temperatures = np.linspace(0.4, 1.6, 7)
    assert found["k"](temperatures) == pytest.approx(found["conductivity"](temperatures), rel=0.03)
    assert found["forecast"].error < 0.04
