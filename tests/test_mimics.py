"""Terms that only mimic the truth, down to the noise, must not be called a law."""

import numpy as np
import pytest
import xarray as xr
from known import coefficients, motion, noisy, on_a_ring, plane_waves, steps
from scipy import fft
from scipy.special import j0
from test_discover_on_meshes import solved, triangles

import tonti
from tonti.inet.problem import Problem
from tonti.inet.refit import fit_law
from tonti.inet.scale import Choices
from tonti.inet.terms import linear_term
from tonti.inet.uniformity import varies_along
from tonti.meshes.formats import MeshFile

RING = 2 * np.pi * np.arange(128) / 128


def diffusing(diffusivity, source=lambda u: 0):
    return on_a_ring(lambda u, d: d(diffusivity * d(u, 1), 1) + source(u), 1, 2 * np.pi, 1.5)


def line_of(exponent):
    return plane_waves(
        lambda k: exponent(abs(k[0])), (0.5, 3), x=steps(128, 0.15), t=steps(100, 0.02)
    )


OUTSIDE_THE_VOCABULARY = {
    "exponential source": lambda: diffusing(0.1, lambda u: -0.5 * np.exp(u)),
    "fractional diffusion": lambda: line_of(lambda k: -0.3 * k**1.5),
    "varying medium": lambda: diffusing(0.1 + 0.04 * np.sin(RING)),
    "saturating sensor": lambda: np.tanh(diffusing(0.1)),
    "quadratic drag": lambda: motion(lambda q, v: -4 * q - 0.2 * v * abs(v), 1, 30),
    "fifth power": lambda: motion(lambda q, v: -(q**5) - 0.05 * v, 1.5, 30),
}


@pytest.mark.parametrize("kind", OUTSIDE_THE_VOCABULARY)
def test_noise_does_not_turn_an_approximation_into_a_law(kind):
    assert tonti.discover(noisy(OUTSIDE_THE_VOCABULARY[kind](), 0.1)).verdict != "law"


def test_a_slightly_varying_medium_is_told_from_a_uniform_one():
    heat = [{linear_term("u", along): 1.0} for along in ("t", "xx")]

    def axis_for(variation, seed):
        field = noisy(diffusing(0.1 + variation * np.sin(RING)), 0.1, seed)
        return varies_along(fit_law(Problem(tonti.read(field), Choices(), [2, 4]), heat))

    assert [axis_for(0, seed) for seed in range(5)] == [None] * 5
    assert axis_for(0.004, 0) == "x"


def implicit_heat(start, number):
    """Implicit Euler on an insulated grid, solved in its cosine modes."""
    rates = sum(2 - 2 * np.cos(np.pi * k / len(start)) for k in np.indices(start.shape))
    frames = [fft.idctn(fft.dctn(start) / (1 + number * rates) ** n) for n in range(40)]
    return xr.DataArray(np.array(frames), dims=("t", "x", "y")[: start.ndim + 1])


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 1e-9), (0.02, 0.02)])
@pytest.mark.parametrize("shape", [(100,), (36, 36)])
def test_stiff_implicit_steps_on_a_grid_add_no_term(shape, noise, tolerance):
    box = (abs(np.indices(shape) / shape[0] - 0.45) < 0.15).all(axis=0)
    result = tonti.discover(noisy(implicit_heat(1.0 * box, 5), noise))
    law = {"u_t": 1, "u_xx" if len(shape) == 1 else "lap(u)": -5}
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx(law, rel=tolerance)


@pytest.mark.parametrize("diffusivity", [0.2, 1])
def test_stiff_noisy_output_on_a_mesh_gets_the_right_law_or_no_law(diffusivity):
    points, cells = triangles(26)
    start = np.random.default_rng(5).standard_normal(len(points))
    times, values = solved(points, cells, diffusivity, 1, start)
    result = tonti.discover(
        MeshFile(points, {"triangle": cells}, times, {"u": noisy(values, 0.02)})
    )
    law = pytest.approx({"u_t": 1, "lap(u)": -diffusivity}, rel=0.05)
    assert result.verdict != "law" or coefficients(result) == law


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_line_through_a_sound_field_in_space_has_no_law(noise):
    axes = {"x": steps(100, 0.2), "y": np.zeros(1), "z": np.zeros(1), "t": steps(120, 0.12)}
    line = plane_waves(lambda k: 1.5j * np.linalg.norm(k), (0.8, 2), **axes).squeeze(drop=True)
    assert tonti.discover(noisy(line, noise)).verdict != "law"


@pytest.mark.parametrize(("dimension", "inner"), [(2, 2), (3, 1)])
def test_diffusion_along_a_radius_is_not_called_a_drift(dimension, inner):
    r, t, k = inner + steps(128, 0.06), steps(120, 0.017), np.array([0.6, 1.1, 1.9, 2.7, 3.4])
    modes = j0(np.outer(r, k)) if dimension == 2 else np.sinc(np.outer(r, k) / np.pi)
    values = modes * [1, -0.7, 0.9, 0.5, 0.6] @ np.exp(-0.2 * np.outer(k**2, t))
    field = xr.DataArray(values, {"x": r, "t": t}, name="u")
    assert all(tonti.discover(noisy(field, 0.1, seed)).verdict != "law" for seed in range(4))


def test_a_true_drift_away_from_the_origin_is_a_law():
    line = {"x": 2 + steps(128, 0.15), "t": steps(100, 0.02)}
    field = plane_waves(lambda k: 0.3j * k[0] - 0.2 * k[0] ** 2, (0.5, 3), **line)
    result = tonti.discover(noisy(field, 0.1))
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx({"u_t": 1, "u_x": -0.3, "u_xx": -0.2}, rel=0.03)
