"""What the data does not support must not be claimed."""

import numpy as np
import pytest
import xarray as xr
from known import burgers, coefficients, motion, noisy, plane_waves, sound, steps
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

import tonti

LAWLESS = {
    "white": lambda w: w,
    "smoothed": lambda w: gaussian_filter(w, 3),
    "random walk": lambda w: w.cumsum(axis=-1),
    "integrated walk": lambda w: w.cumsum(axis=-1).cumsum(axis=-1),
    "shuffled frames": lambda w: np.random.default_rng(0).permutation(
        gaussian_filter(w, 3), axis=-1
    ),
}


@pytest.mark.parametrize("kind", LAWLESS)
@pytest.mark.parametrize("shape", [(300,), (3000,), (60, 90), (30, 32, 50)])
def test_lawless_data_gets_no_law(kind, shape):
    for seed, noise in enumerate([0, 0.01, 0.2]):
        values = LAWLESS[kind](np.random.default_rng(seed).standard_normal(shape))
        result = tonti.discover(noisy(values, noise, 9), axes=["x", "y", "t"][-len(shape) :])
        assert (result.verdict, result.laws) == ("none", ())


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    ("in_time", "lead"), [(lambda t: np.exp(-t), "u_t"), (lambda t: np.cos(6 * t), "u_tt")]
)
def test_one_mode_is_ambiguous_and_both_laws_are_named(noise, in_time, lead):
    grid = xr.Dataset(coords={"x": steps(100, 0.05), "t": steps(90, 0.04)})
    result = tonti.discover(noisy(np.sin(3 * grid.x) * in_time(grid.t), noise))
    named = [
        [term.term for term in law.equations[0].terms]
        for law in result.laws
        if law.standing in ("best", "rival")
    ]
    assert result.verdict == "ambiguous"
    assert [lead, "u"] in named
    assert [lead, "u_xx"] in named
    assert "other wavelengths" in result.notes[0]


def test_dispersion_outside_the_vocabulary_is_approximate_with_honest_error_bars():
    axes = {"x": steps(48, 0.3), "y": steps(48, 0.3), "t": steps(80, 0.15)}
    waves = [
        plane_waves(lambda k, c=c: 1j * c * np.linalg.norm(k), (0.7, 2), **axes) for c in (0.9, 1.1)
    ]
    result = tonti.discover(noisy(waves[0] + waves[1].isel(x=slice(None, None, -1)).values, 0.02))
    term = result.laws[0].equations[0]["lap(u)"]
    assert result.verdict == "approximate"
    assert list(coefficients(result)) == ["u_tt", "lap(u)"]
    assert abs(term.coefficient + 1) < 2.5 * term.stderr < 0.3


def test_coloured_noise_is_measured_and_gives_the_law():
    field = burgers()
    noise = lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal(field.shape))
    result = tonti.discover(field + 0.01 * noise)
    assert result.verdict == "law"
    assert "correlated along t" in result.notes[0]
    assert coefficients(result) == pytest.approx({"u_t": 1, "u*u_x": 1, "u_xx": -0.15}, rel=0.02)


def test_a_solvers_truncation_error_is_not_put_first():
    u = gaussian_filter(np.random.default_rng(0).standard_normal(120), 4, mode="wrap")
    before, frames = u, []
    for _ in range(240):
        frames.append(u)
        before, u = u, 2 * u - before + 0.25 * (np.roll(u, 1) - 2 * u + np.roll(u, -1))
    result = tonti.discover(np.array(frames), axes="t,x")
    assert coefficients(result) == pytest.approx({"u_tt": 1, "u_xx": -0.25}, rel=0.02)
    assert result.laws[1].standing == "refinement"


def test_a_wrong_stock_law_is_not_called_a_law():
    assert tonti.fit(noisy(sound(), 0.1), "heat").verdict == "none"
    undamped = tonti.fit(noisy(motion(lambda q, v: -4 * q - 0.05 * v, 1, 60), 0.1), "u_tt = -a*u")
    assert undamped.verdict == "approximate"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.full(200, 3.0), "constant"),
        (np.full(200, np.nan), "missing"),
        (np.arange(10.0), "too few"),
    ],
)
def test_unusable_data_is_refused_with_its_cause(values, cause):
    with pytest.raises(tonti.InputError, match=cause):
        tonti.discover(values)


def pulse_on_a_string():
    x, t = steps(200, 0.1), steps(300, 0.025)
    shapes = (np.exp(-((x[:, None] - 10 + sign * t) ** 2) / 0.3) for sign in (1, -1))
    return xr.DataArray(sum(shapes), {"x": x, "t": t})


@pytest.mark.parametrize(
    ("spoil", "verdict"),
    [
        (lambda u: u + 0.02 * np.random.default_rng(5).standard_normal((200, 1)), "law"),
        # A smooth pattern could as well be a steady source.
        (lambda u: u - u.mean("t"), "approximate"),
    ],
)
def test_an_offset_on_each_trace_invents_no_terms(spoil, verdict):
    result = tonti.discover(spoil(noisy(pulse_on_a_string(), 0.1)))
    assert result.verdict == verdict
    assert coefficients(result) == pytest.approx({"u_tt": 1, "u_xx": -1}, rel=0.01)
    assert "offset" in result.notes[0]


def series(shape, noise, samples=3000):
    t = np.linspace(0, 30, samples)
    return noisy(xr.DataArray(shape(t), {"t": t}), noise)


def test_a_single_decay_or_pulse_gets_no_invented_nonlinear_law():
    overdamped = tonti.discover(series(lambda t: np.exp(-0.2 * t) + np.exp(-t), 0.01))
    assert coefficients(overdamped) == pytest.approx({"u_tt": 1, "u": 0.2, "u_t": 1.2}, rel=0.1)
    critical = tonti.discover(series(lambda t: (1 + t / 2) * np.exp(-t / 2), 0.05))
    assert critical.verdict == "ambiguous"
    assert tonti.discover(series(lambda t: np.exp(-((t - 15) ** 2) / 9), 0.02)).verdict == "none"


@pytest.mark.parametrize(("cycles", "noise"), [(100, 0.1), (5000, 0.01), (5000, 0)])
def test_weak_damping_over_many_cycles_is_kept(cycles, noise):
    ring = series(
        lambda t: np.exp(-0.05 * t) * np.sin(2 * np.pi * cycles * t / 30), noise, 20 * cycles
    )
    assert coefficients(tonti.discover(ring))["u_t"] == pytest.approx(0.1, rel=0.1)


def test_filtered_noise_keeps_a_weak_term():
    swing = series(lambda t: np.exp(-0.1 * t) * np.sin(2 * t), 0.05).rolling(t=2).mean()
    assert coefficients(tonti.discover(swing)) == pytest.approx(
        {"u_tt": 1, "u": 4.01, "u_t": 0.2}, rel=0.03
    )


def test_an_unrelated_column_does_not_spoil_a_law():
    slow, fast = (
        series(lambda t: np.exp(-0.1 * t) * np.sin(2 * t), 0.01),
        series(lambda t: np.sin(25 * t), 0),
    )
    result = tonti.discover(xr.Dataset({"u": slow, "v": noisy(fast, 0.01, 1)}))
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx({"u_tt": 1, "u": 4.01, "u_t": 0.2}, rel=0.01)


def test_a_law_without_unknowns_is_checked():
    field = noisy(sound(), 0.1)
    assert tonti.fit(field, "u_tt = 2.25*lap(u)").verdict == "law"
    assert tonti.fit(field, "u_tt = 2.2*lap(u)").verdict == "approximate"


def test_the_bias_of_finite_differences_is_in_their_error_bars():
    term = (
        tonti.fit(noisy(sound(), 0.01), "wave", form="differential").laws[0].equations[0]["lap(u)"]
    )
    assert 1e-3 < abs(term.coefficient + 2.25) < 2 * term.stderr


def test_error_bars_hold_where_noise_grows_with_the_signal():
    clean, scores = series(lambda t: 1000 * np.exp(-0.2 * t), 0), []
    for seed in range(30):
        counts = clean.copy(data=np.random.default_rng(seed).poisson(clean))
        term = tonti.fit(counts, "u_t = -a*u").laws[0].equations[0]["u"]
        scores.append((term.coefficient - 0.2) / term.stderr)
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.4


def test_chance_alone_does_not_dismiss_a_rival():
    grid = xr.Dataset(coords={"x": np.linspace(0, 1, 128), "t": np.linspace(0, 1, 100)})
    mode = np.sin(3 * np.pi * grid.x) * np.exp(-2 * grid.t)
    # This draw speaks against diffusion by three standard deviations.
    noise = 0.05 * mode.values.std() * np.random.default_rng(16).standard_normal(mode.shape)
    assert tonti.discover((mode + noise).rename("u")).verdict == "ambiguous"
