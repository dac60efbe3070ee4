import json
from dataclasses import replace

import known_systems
import numpy as np
import pytest
import xarray as xr
from known import burgers, motion, noisy, plane_waves, steps
from numpy.polynomial import Polynomial
from scipy.signal import savgol_filter
from scipy.spatial import ConvexHull
from test_discover_on_meshes import heat, triangles

import tonti
from tonti import baseline, compare
from tonti.inet.observation import Observation
from tonti.inet.rival_rows import Rule
from tonti.inet.rivals import RivalReading
from tonti.inet.terms import LAPLACIAN, linear_term
from tonti.meshes.formats import MeshFile
from tonti.search.contest import Contest, problem_for, with_noise
from tonti.workflows.comparison import compare_on_demo


def derivative(data, rule, *words):
    """The rows of some derivatives of u, and the samples at which they are taken."""
    columns = [{linear_term("u", word): 1.0} for word in words]
    reading = RivalReading(Observation(tonti.read(data)), rule, columns)
    return np.concatenate(list(reading.blocks()), axis=1), reading.centres()


def series(values, t):
    return xr.DataArray(values, {"t": t}, "t", "u")


def test_differences_have_their_textbook_error():
    t = steps(200, 0.1)
    for step in (1, 3):
        rule = Rule("differences", (step,), 2)
        (rows,), (at,) = derivative(series(np.sin(2 * t), t), rule, "tt")
        gain = (2 - 2 * np.cos(0.2 * step)) / (0.1 * step) ** 2
        assert rows == pytest.approx(-gain * np.sin(2 * t[at]), abs=1e-9)


def test_polynomial_derivatives_are_savitzky_golay_filters():
    t, u = steps(100, 0.5), np.random.default_rng(0).standard_normal(100)
    rows, (at,) = derivative(series(u, t), Rule("polynomial", (13,), 4), "", "t", "tt")
    for order, row in enumerate(rows):
        assert row == pytest.approx(savgol_filter(u, 13, 4, order, 0.5)[at], abs=1e-10)


def test_the_papers_box_averages_the_derivative_of_one_cubic():
    draw = np.random.default_rng(0)
    t, u = np.cumsum(draw.uniform(0.7, 1.3, 60)), draw.standard_normal(60)
    (rows,), (at,) = derivative(series(u, t), Rule("box", (25,), 3), "t")
    boxes = [slice(centre - 12, centre + 13) for centre in at]
    assert rows == pytest.approx(
        [Polynomial.fit(t[b], u[b], 3).deriv()(t[b]).mean() for b in boxes]
    )


@pytest.mark.parametrize("rule", [Rule("differences", (1, 1), 2), Rule("polynomial", (3, 7), 4)])
def test_laplacians_on_a_sphere(rule):
    turns, z = np.pi * (3 - 5**0.5) * np.arange(2000), np.linspace(-1, 1, 4001)[1::2]
    points = np.c_[np.cos(turns), np.sin(turns), z / np.sqrt(1 - z**2)] * np.sqrt(1 - z**2)[:, None]
    harmonic, times = points[:, 0] * z, steps(8, 1.0)
    blocks = {"triangle": ConvexHull(points).simplices}
    sphere = MeshFile(points, blocks, times, {"u": np.tile(harmonic, (8, 1))})
    (rows,), (_, at) = derivative(sphere, rule, LAPLACIAN)
    assert rows[0] @ harmonic[at] / (harmonic[at] @ harmonic[at]) == pytest.approx(-6, rel=0.01)


def test_on_the_demo_scan_integrals_are_twenty_times_closer_than_differences():
    comparison = compare_on_demo(law="wave", noise_levels=())
    error = comparison.table["error"]
    fitted = comparison.table["equations"]["integral form"]["u_tt"]["lap(u)"]
    assert error["integral form"] == pytest.approx(abs(fitted / 3100**2 - 1))
    assert 20 * error["integral form"] <= error["finite differences"]
    assert error["paper's recipe"] > 0.1
    # Only the map of the integral form is asked to show the flaw.
    own = comparison.maps.loc["integral form"]
    peak = own[own.argmax(...)]
    assert np.hypot(peak.x - 21, peak.y - 12.5) < 1.5


def test_every_rival_is_right_on_clean_well_sampled_data(tmp_path):
    truth = "u_t = 0.15*u_xx - u*u_x"
    comparison = compare(burgers(), truth=truth, noise_levels=(0.2,))
    table = comparison.table.drop("paper's recipe")
    assert table["error"].max() < 0.01
    assert not table["wrong_terms"]["baseline: LASSO, polynomials"]
    assert (
        comparison.hypotheses.drop(columns="paper's recipe").to_numpy().argmin(axis=0) == 0
    ).all()
    noise = comparison.by_noise.set_index("method")["error"]
    assert noise["integral form"] < 0.05 < 0.5 < noise["finite differences"]
    # No setting that was tried does better than the one in the table.
    best = (
        (comparison.by_size["error"] + comparison.by_size["unexplained"])
        .groupby(comparison.by_size["method"])
        .min()
    )
    for method in ("spaced differences", "polynomial derivatives", "paper's box, retuned"):
        assert table["error"][method] + table["unexplained"][method] == best[method]
    numbers, *pictures = comparison.save(tmp_path)
    assert json.loads(numbers.read_text())["methods"][0]["method"] == "finite differences"
    assert [picture.read_bytes()[1:4] for picture in pictures] == [b"PNG"] * 2


def test_skipping_settings_at_more_noise_loses_no_winner():
    data = plane_waves(lambda k: 2j * abs(k[0]), (1, 2), x=steps(60, 0.3), t=steps(70, 0.15))
    fits = tonti.fit(data, "wave").laws[0].solution.fits
    hypothesis, truth = [fits[0].columns], {"u_tt": {"u_xx": 4.0}}
    low, high = (problem_for(with_noise(tonti.read(data), x, 0), hypothesis) for x in (0.01, 0.05))
    skipping = Contest(low, fits, truth).noisier(high)
    every = replace(skipping, floors=dict.fromkeys(skipping.floors, 0.0))
    assert len(skipping.attempts) < len(every.attempts)
    assert skipping.best == every.best


def test_a_mesh_series():
    points, cells = triangles(24)
    mesh = heat(points, {"triangle": cells})
    comparison = compare(mesh, "heat", noise=0.05, noise_levels=())
    error = comparison.table["error"]
    assert comparison.reference["u_t"]["lap(u)"] == pytest.approx(0.02, rel=1e-3)
    assert max(error["integral form"], error["polynomial derivatives"]) < 0.05
    assert error["finite differences"] > 0.3
    assert comparison.maps.shape == (6, len(points))
    assert len(comparison.maps_figure().axes) == 7


def test_no_method_reads_a_hole():
    data = plane_waves(lambda k: -0.1 * k @ k, (1, 2), x=steps(120, 0.1), t=steps(60, 0.05))
    data.loc[{"x": slice(5, 7), "t": slice(1, 2)}] = np.nan
    comparison = compare(data, truth="u_t = 0.1*u_xx", noise_levels=())
    assert comparison.table.drop("paper's recipe")["unexplained"].max() < 1e-4


def test_differences_respect_a_staggered_grid():
    observation = Observation(known_systems.acoustics())
    columns = [{linear_term("vx", "t"): 1.0}, {linear_term("p", "x"): 1.0}]
    gram = sum(RivalReading(observation, Rule("differences", (1, 1, 1), 2), columns).grams)
    assert -gram[0, 1] / gram[1, 1] == pytest.approx(1 / 800, rel=0.01)
    assert gram[0, 1] ** 2 / gram[0, 0] / gram[1, 1] > 0.999


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": "u_tt = -a*u"}, "has numbers"),
        ({"truth": "u_t = -2*u"}, "no equation for u_t"),
        ({"noise": -1}, "multiple of the standard deviation"),
        ({"region": "all"}, "one region"),
    ],
)
def test_comparisons_that_cannot_be_made(options, message):
    with pytest.raises(tonti.InputError, match=message):
        compare(motion(lambda q, v: -q, 1, 20, 300), "u_tt = -k*u", **options)


@pytest.mark.parametrize("derivatives", ["polynomial", "differences"])
def test_the_baseline_selects_the_terms_of_clean_data(derivatives):
    swing = motion(lambda q, v: -9.81 * np.sin(q) - 0.3 * v, 2, 10)
    found = baseline(swing, derivatives=derivatives).equations
    assert found == {"u_tt": pytest.approx({"sin(u)": -9.81, "u_t": -0.3}, rel=1e-3)}


def test_the_baseline_on_a_noisy_grid():
    axes = {"x": steps(200, 0.1), "t": steps(120, 0.03)}
    drift = plane_waves(lambda k: -0.1 * k @ k - 0.8j * k[0], (0.8, 3), **axes)
    found = baseline(noisy(drift, 0.01)).equations["u_t"]
    assert (found.pop("u_x"), found.pop("u_xx")) == pytest.approx((-0.8, 0.1), rel=0.05)
    assert sum(map(abs, found.values())) < 0.01


def test_the_baseline_says_what_it_is_even_of_noise():
    result = baseline(series(np.random.default_rng(0).standard_normal(500), steps(500, 1.0)))
    assert result.verdict == result.to_dict()["verdict"] == "baseline"
    assert repr(result).startswith("Baseline") and "Verdict" not in repr(result)
    with pytest.raises(tonti.InputError, match="at least 5"):
        baseline(burgers(), window=3, degree=4)


def test_the_commands(command, tmp_path):
    motion(lambda q, v: -4 * q, 1, 20, 200).to_pandas().to_csv(file := tmp_path / "swing.csv")
    status, out, _ = command("compare", file, "--truth", "u_tt = -4*u", "--noise", 0.02, "--json")
    errors = {row["method"]: row["error"] for row in json.loads(out)["methods"]}
    assert status == 0 and errors["integral form"] < 0.002 < errors["finite differences"]
    status, out, _ = command("baseline", file, "--derivatives", "differences")
    assert status == 0 and out.startswith("Baseline: LASSO on finite differences")
    assert command("compare")[0] == 2
