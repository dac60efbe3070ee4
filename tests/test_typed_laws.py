import numpy as np
import pytest
import sympy
import xarray as xr
from known import burgers, coefficients, integrate, motion, noisy, sound

import tonti
from tonti.inet import symbolic
from tonti.inet.parse import parse_law

x, t, a, b = sympy.symbols("x t a b")
u = sympy.Function("u")(x, t)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("u_t = a*u_xx", u.diff(t) - a * u.diff(x, 2)),
        ("2*u_t + u^2*u_x = b*(u - 1)**2", u.diff(t) + u**2 * u.diff(x) / 2 - b * (u - 1) ** 2 / 2),
        ("a*u*u_xx == u_t", u.diff(t) - a * u * u.diff(x, 2)),
        (
            "u_tt = a*dx(u*u_x) - u_xt/4",
            u.diff(t, 2) - a * (u * u.diff(x)).diff(x) + u.diff(x, t) / 4,
        ),
        (
            "u_t = a*cos(2*t + 1) + b*sqrt(u)",
            u.diff(t) - a * sympy.cos(2 * t + 1) - b * sympy.sqrt(u),
        ),
        ("u_t = a*u/(1 + u)", u.diff(t) - a * u / (1 + u)),
    ],
)
def test_text_becomes_the_equation_that_it_says(text, expected):
    (equation,) = symbolic.equations(parse_law(text, ["u"], "x"))
    assert sympy.simplify(equation - expected) == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("u_t = __import__('os').getcwd()", "not arithmetic"),
        ("u_t = open(u)", "functions for this data"),
        ("u_t = a*u_yy", "no derivative"),
        ("v_t = a*u", "no derivative"),
        ("u_xx = a*u", "time derivative"),
        ("u_t = a*u +", "cannot read"),
        ("u_t = u**9**9**9", "must be a number"),
        ("u_t = u/0", "is zero"),
        ("u_t = a = b", "one equation"),
        ("u_t = a*u + b*u", "same term"),
        ("u_t = a*log(u)", "not finite"),
        ("sound", "stock law"),
    ],
)
def test_a_bad_law_is_refused_with_its_cause(text, cause):
    with pytest.raises(tonti.InputError, match=cause):
        tonti.fit(burgers(), text)


def test_fixed_and_compound_coefficients():
    (law,) = tonti.fit(burgers(), "u_t + u*u_x = nu**2*u_xx").laws
    (equation,) = law.equations
    assert (equation["u*u_x"].coefficient, equation["u*u_x"].stderr) == (1, 0)
    assert [(q.name, q.value) for q in law.unknowns] == [("nu", pytest.approx(0.15**0.5, rel=1e-5))]


def test_a_given_number_that_is_wrong_is_no_law():
    field = noisy(burgers(), 0.2)
    assert tonti.fit(field, "u_t + u*u_x = 0.15*u_xx").verdict == "law"
    assert tonti.fit(field, "u_t + 1.06*u*u_x = 0.159*u_xx").verdict == "approximate"
    assert tonti.fit(field, "u_t + u*u_x = -a**2*u_xx").verdict == "none"
    with pytest.raises(tonti.InputError, match="no unknown"):
        tonti.fit(field, "burgers", start={"zz": 1})


def test_laws_outside_the_vocabulary_can_be_typed():
    times = np.linspace(0, 40, 3000)
    rate = lambda s: (s[1], 0.5 * np.cos(1.3 * s[2]) - 4 * s[0] - 0.2 * s[1] * abs(s[1]), 1)  # noqa: E731
    q = xr.DataArray(integrate(rate, (2, 0, 0), times)[0], {"t": times}, "t", "q")
    result = tonti.fit(noisy(q, 0.01), "q_tt = -a*q - b*q_t*abs(q_t) + f*cos(1.3*t)")
    assert result.verdict == "law"
    assert coefficients(result) == pytest.approx(
        {"q_tt": 1, "q": 4, "q_t*abs(q_t)": 0.2, "cos(1.3*t)": -0.5}, rel=0.01
    )


def test_the_energy_form_of_a_pendulum():
    result = tonti.fit(motion(lambda q, v: -5 * np.sin(q), 2, 20), "u_t**2 = a*cos(u) + b")
    assert coefficients(result) == pytest.approx(
        {"u_t**2": 1, "cos(u)": -10, "1": 10 * np.cos(2)}, rel=1e-5
    )


def test_a_stock_law_takes_the_fields_own_name():
    result = tonti.fit(motion(lambda q, v: -4 * q, 1, 30).rename("a"), "oscillator")
    assert coefficients(result) == pytest.approx({"a_tt": 1, "a": 4, "a_t": 0, "1": 0}, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "samples", "degrees"),
    [
        ({"form": "differential"}, [1, 1, 1], [0, 0, 0]),
        ({"form": "integro-differential", "window": 11}, [11, 11, 1], [12, 12, 0]),
        ({"window": {"x": 9, "y": 10, "t": 15}, "degree": 4}, [9, 10, 15], [4, 4, 4]),
    ],
)
def test_form_window_and_degree_are_obeyed(options, samples, degrees):
    equation = tonti.fit(sound(), "wave", **options).laws[0].equations[0]
    assert [window.samples for window in equation.neighbourhood] == samples
    assert [window.degree for window in equation.neighbourhood] == degrees
    assert equation["lap(u)"].coefficient == pytest.approx(-2.25, rel=0.02)


def test_the_differential_form_is_least_squares_on_finite_differences():
    field = motion(lambda q, v: -4 * q, 1, 30, 200)
    step = float(field.t[1])
    found = coefficients(tonti.fit(field, "u_tt = -a*u", form="differential"))["u"]
    assert found == pytest.approx((2 * np.sin(step) / step) ** 2, rel=1e-7)


def test_unknowns_that_the_data_cannot_separate_get_wide_error_bars():
    swing = noisy(motion(lambda q, v: -4 * q, 0.1, 30), 0.05)
    cosine = tonti.fit(swing, "u_t**2 = a + b*u**2 + c*cos(u)").laws[0]["c"]
    assert abs(cosine.value) < 3 * cosine.stderr
