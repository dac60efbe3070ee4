"""What must not change a law: units, offsets, the order of axes, a second run, threads."""

import numpy as np
import pandas as pd
import pytest
import torch
from known import burgers, coefficients, integrate, noisy, plane_waves, steps

import tonti
from tonti.search import astar


def random_flow(draw):
    """Diffusion, drift along y and decay, with coefficients of the draw's own."""
    spread, drift, decay = draw.uniform((0.08, 0.4, 0.2), (0.15, 0.8, 0.4))
    axes = {"x": steps(36, 0.3), "y": steps(32, 0.3), "t": steps(44, 0.1)}
    field = plane_waves(lambda k: -spread * k @ k - 1j * drift * k[1] - decay, (0.5, 2), **axes)
    return noisy(field, 0.02, draw), {"u_t": 1, "u": decay, "u_y": drift, "lap(u)": -spread}


@pytest.mark.parametrize("seed", range(3))
def test_units_offsets_and_axis_order_only_transform_a_law(seed):
    draw = np.random.default_rng(seed)
    field, truth = random_flow(draw)
    before = coefficients(tonti.discover(field))
    assert before == pytest.approx(truth, rel=0.03)

    gain, length, duration = 10 ** draw.uniform(-7, 7, 3) * [draw.choice([-1, 1]), 1, 1]
    offset, origins = gain * draw.uniform(100, 1000), draw.uniform(-50, 50, 3)
    moved = (gain * field + offset).assign_coords(
        x=length * (field.x + origins[0]),
        y=length * (field.y + origins[1]),
        t=duration * (field.t + origins[2]),
    )
    result = tonti.discover(moved.transpose(*draw.permutation(field.dims)))
    expected = {
        "u_t": 1,
        "u": before["u"] / duration,
        "u_y": before["u_y"] * length / duration,
        "lap(u)": before["lap(u)"] * length**2 / duration,
        "1": -offset * before["u"] / duration,
    }
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx(expected, rel=2e-3, abs=0)


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (1e6, 0), (1, 300)])
def test_clean_burgers_at_any_amplitude_and_offset(gain, offset):
    result = tonti.discover(gain * burgers() + offset)
    expected = {"u_t": 1, "u*u_x": 1 / gain, "u_xx": -0.15} | ({"u_x": -offset} if offset else {})
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx(expected, rel=1e-5, abs=0)


def test_noisy_fields_near_a_hundredth_and_near_a_hundred_lose_no_term():
    t = np.linspace(0, 30, 2000)
    rates = integrate(
        lambda s: (s[0] - 0.01 * s[0] * s[1], 60 * s[0] * s[1] - 0.6 * s[1]), (0.02, 60), t
    )
    u, v = (noisy(values, 0.05, seed) for seed, values in enumerate(rates))
    result = tonti.discover(pd.DataFrame({"t": t, "u": u, "v": v}))
    assert coefficients(result, 0) == pytest.approx({"u_t": 1, "u": -1, "u*v": 0.01}, rel=0.02)
    assert coefficients(result, 1) == pytest.approx({"v_t": 1, "v": 0.6, "u*v": -60}, rel=0.02)


def test_a_second_run_and_a_second_thread_give_the_same_law():
    field, threads, found = noisy(burgers(), 0.3), torch.get_num_threads(), []
    field[40:42, 50] = np.nan
    try:
        for count in (1, 1, 2):
            torch.set_num_threads(count)
            found.append(coefficients(tonti.discover(field)))
    finally:
        torch.set_num_threads(threads)
    assert found[0] == pytest.approx({"u_t": 1, "u*u_x": 1, "u_xx": -0.15}, rel=0.05)
    assert found[1] == found[0]
    assert found[2] == pytest.approx(found[0], rel=1e-7)


def test_a_search_that_ran_out_of_budget_says_so(monkeypatch):
    field = noisy(burgers(), 0.05)
    assert not any("budget" in note for note in tonti.discover(field).notes)
    monkeypatch.setattr(astar, "MAX_STATES", 20)
    assert any("stopped at its budget" in note for note in tonti.discover(field).notes)
