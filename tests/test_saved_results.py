import json
import re

import meshio
import numpy as np
import pytest
import sympy
import xarray as xr
from known import coefficients, noisy, sound, steps
from scipy.spatial import Delaunay

import tonti
from tonti.workflows.saved import load

UNITS = {"x": "mm", "y": "mm", "t": "us", "u": "nm"}


@pytest.fixture(autouse=True)
def without_pictures(monkeypatch):
    monkeypatch.setattr("sys.executable", "false")


@pytest.fixture(scope="module")
def wave():
    return tonti.discover(noisy(sound(), 0.01), units=UNITS)


@pytest.mark.filterwarnings("ignore:.*OpenGL")
def test_printed_returned_and_saved_coefficients_agree_in_si(wave, tmp_path):
    wave.save(tmp_path)
    saved = load(tmp_path)
    term = saved.laws[0].equations[0]["lap(u)"]
    assert (term.coefficient, term.unit) == (pytest.approx(-(1500.0**2), rel=1e-3), "m^2/s^2")
    assert [law.equations for law in saved.laws] == [law.equations for law in wave.laws]
    printed = re.search(r"u_tt = (\S+) lap", str(wave))[1]
    assert abs(float(printed) + term.coefficient) < term.stderr + 1
    assert str(wave).startswith(str(saved))
    assert saved.laws[0].net == wave.laws[0].net
    (difference,) = (
        a - b for a, b in zip(saved.laws[0].sympy(), wave.laws[0].sympy(), strict=True)
    )
    assert all(abs(c) < 1e-6 for c in sympy.expand(difference).as_coefficients_dict().values())
    xr.testing.assert_identical(saved.maps, wave.maps)
    with pytest.raises(tonti.InputError, match="no data"):
        saved.laws[0].columns()


@pytest.mark.filterwarnings("ignore:.*OpenGL")
def test_a_saved_map_lies_on_the_meshs_own_points_at_their_level(tmp_path):
    flat = np.stack(np.meshgrid(steps(24, 0.2), steps(24, 0.2)), -1).reshape(-1, 2)
    flat += np.random.default_rng(0).uniform(-0.04, 0.04, flat.shape)
    points, t = np.c_[flat, np.full(len(flat), 5.0)], steps(30, 0.02)
    waves = (1, 0.5), (-0.7, 1.4), (2, 0.2)
    u = sum(np.outer(np.exp(-t * np.dot(k, k)), np.cos(flat @ k)) for k in waves)
    mesh = meshio.Mesh(points, [("triangle", Delaunay(flat).simplices)])
    result = tonti.fit(mesh, "heat", values=u, spacing="t=0.02", crop="x=0.5:")
    assert coefficients(result)["lap(u)"] == pytest.approx(-1, rel=1e-3)
    result.save(tmp_path)
    residual = load(tmp_path / "result.json").residual
    assert (set(residual.z.values), float(residual.x.min())) == (
        {5.0},
        pytest.approx(0.58, abs=0.03),
    )
    np.testing.assert_array_equal(residual, result.residual)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 99'), "newer tonti"),
        (lambda text: text.replace('"coefficient"', '"c"'), "damaged"),
        (lambda text: "[1, 2]", "not a result"),
    ],
)
def test_what_is_no_whole_result_is_refused(wave, tmp_path, spoil, cause):
    (tmp_path / "result.json").write_text(spoil(json.dumps(wave.to_dict())))
    with pytest.raises(tonti.InputError, match=cause):
        load(tmp_path)
