import numpy as np
import pytest
from scipy.signal import savgol_filter

from tonti.dec import Axis, Neighbourhood
from tonti.dec.underfit import high_differences, local_derivative

EVEN = Axis("x", np.linspace(0, 3, 61))
UNEVEN = Axis("x", EVEN.points + np.random.default_rng(0).uniform(-0.015, 0.015, 61))
both_axes = pytest.mark.parametrize("axis", [EVEN, UNEVEN], ids=["even", "uneven"])


@both_axes
def test_a_box_of_cells_telescopes_to_its_boundary_flux(axis):
    x, u = axis.points, np.random.default_rng(1).standard_normal(len(axis))
    rows = Neighbourhood(window=9, order=2, power=0, degree=0).rows(axis, stride=4)
    slopes, faces = np.diff(u) / np.diff(x), (x[1:] + x[:-1]) / 2
    left, right = rows.starts, rows.starts + 9
    flux = (slopes[right] - slopes[left]) / (faces[right] - faces[left])
    np.testing.assert_allclose(rows.matrix(2) @ u, flux)


def test_one_plain_cell_is_a_finite_difference():
    rows = Neighbourhood(window=1, order=4, power=0, degree=0).rows(Axis("x", np.arange(5.0)), 1)
    textbook = [
        [0, 0, 1, 0, 0],
        [0, -0.5, 0, 0.5, 0],
        [0, 1, -2, 1, 0],
        [-0.5, 1, 0, -1, 0.5],
        [1, -4, 6, -4, 1],
    ]
    np.testing.assert_allclose(rows.patterns[:, 0], textbook, atol=1e-14)


@both_axes
@pytest.mark.parametrize("degree", [3, 6, 12])
def test_corrected_rows_are_exact_for_polynomials(axis, degree):
    polynomial = np.polynomial.Chebyshev(np.ones(degree + 1), domain=[0, 3])
    rows = Neighbourhood(15, 4, 6, degree).rows(axis, 3)
    for order in range(1, 5):
        exact = rows.matrix(0) @ polynomial.deriv(order)(axis.points)
        np.testing.assert_allclose(
            rows.matrix(order) @ polynomial(axis.points), exact, atol=1e-7 * (1 + abs(exact).max())
        )


@pytest.mark.parametrize(("degree", "order"), [(0, 2), (4, 4), (6, 6)])
def test_measured_order_of_convergence(degree, order):
    def error(points):
        axis = Axis("x", np.linspace(0, 3, points))
        rows, u = Neighbourhood(5, 2, 4, degree).rows(axis, 1), np.sin(2 * axis.points)
        return abs(rows.matrix(2) @ u + 4 * rows.matrix(0) @ u).max()

    assert np.log2(error(41) / error(81)) == pytest.approx(order, abs=0.2)


def test_no_neighbourhood_crosses_a_break():
    axis = Axis("t", np.r_[np.arange(30.0), 100 + np.arange(40.0)], breaks=(30,))
    jump = (axis.points > 50).astype(float)
    rows = Neighbourhood(11, 2, 4, 6).rows(axis, 2)
    np.testing.assert_allclose(rows.matrix(1) @ jump, 0, atol=1e-12)
    assert set((rows.matrix(0) @ jump).round(12)) == {0, 1}


@pytest.mark.parametrize("order", [0, 1, 2])
def test_local_derivatives_on_an_even_axis_are_savitzky_golay(order):
    u = np.random.default_rng(2).standard_normal(len(EVEN))
    expected = savgol_filter(u, 13, 4, deriv=order, delta=EVEN.step)
    np.testing.assert_allclose(
        local_derivative(EVEN, 13, 4, order).matrix(0) @ u, expected, atol=1e-8
    )


def test_local_derivatives_on_an_uneven_axis_are_exact_for_polynomials():
    x = UNEVEN.points
    np.testing.assert_allclose(
        local_derivative(UNEVEN, 13, 4, 1).matrix(0) @ x**4, 4 * x**3, atol=1e-9
    )


@both_axes
def test_high_differences_keep_noise_and_lose_polynomials(axis):
    rows = high_differences(axis, 6).matrix(0)
    np.testing.assert_allclose(rows @ axis.points**5, 0, atol=1e-11)
    np.testing.assert_allclose((rows**2).sum(axis=1), 1)
