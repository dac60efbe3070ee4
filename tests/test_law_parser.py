"""Seeded random laws: the parser must agree with SymPy, and refuse the rest without running it."""

import numpy as np
import pytest
import sympy

import tonti
from tonti.inet.parse import parse_law

x, t, a, b = sympy.symbols("x t a b")
u = sympy.Function("u")(x, t)
LEAVES = {
    "u": u,
    "u_x": u.diff(x),
    "u_xx": u.diff(x, 2),
    "a": a,
    "b": b,
    "x": x,
    "2": 2,
    "0.5": 0.5,
}
SAMPLE = 0.7 + sympy.sin(1.3 * x + 0.4 * t) / 3


def expression(draw, depth):
    """The same random expression as text and in SymPy."""
    if not depth:
        name = draw.choice(list(LEAVES))
        return str(name), sympy.S(LEAVES[name])
    (p, f), (q, g) = expression(draw, depth - 1), expression(draw, draw.integers(depth))
    return [
        (f"({p} + {q})", f + g),
        (f"({p} - {q})", f - g),
        (f"{p}*{q}", f * g),
        (f"({p}/(2 + ({q})^2))", f / (2 + g**2)),
        (f"({p})**2", f**2),
        (f"sin({p})", sympy.sin(f)),
        (f"exp(-{p})", sympy.exp(-f)),
        (f"tanh({p})", sympy.tanh(f)),
        (f"sqrt(1 + ({p})**2)", sympy.sqrt(1 + f**2)),
        (f"dx({p})", f.diff(x)),
    ][draw.integers(10)]


def value(equation):
    return float(equation.subs(u, SAMPLE).doit().subs({x: 0.3, t: 0.9, a: 0.8, b: -1.1}))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_law_means_what_sympy_says(seed):
    text, expected = expression(np.random.default_rng(seed), 3)
    (equation,) = parse_law(f"u_t = {text}", ["u"], "x").sympy()
    assert value(equation) == pytest.approx(value(u.diff(t) - expected), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_a_mangled_law_is_read_or_refused_but_never_crashes(seed):
    draw, read = np.random.default_rng(seed), 0
    pieces = [
        *"()[]{}=+-*/^,.:;'\"\\\n\0é@ ",
        "**",
        "1e999",
        "lambda",
        "d(",
        "star(",
        "measured u\n",
    ]
    for _ in range(300):
        text = f"u_t = {expression(draw, 2)[0]}"
        if draw.random() < 0.4:
            text = "measured u\ng = d(u)\nq = star(k*g)\ndt(star(dt(u))) = d(q)"
        for place in draw.integers(len(text), size=draw.integers(1, 3)):
            text = text[:place] + draw.choice(pieces) + text[place + draw.integers(3) :]
        try:
            read += isinstance(tonti.net(text, "x", ["u"]), tonti.Net)
        except tonti.InputError as refusal:
            assert str(refusal)
    assert 0 < read < 300


@pytest.mark.parametrize(
    "text",
    [
        "u_t = open('{0}', 'w')",
        "u_t = __import__('pathlib').Path('{0}').touch()",
        "u_t = (lambda: 1)()",
    ],
)
def test_a_law_is_never_run(text, tmp_path):
    with pytest.raises(tonti.InputError):
        tonti.net(text.format(tmp_path / "made"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "u_t = " + "sin(" * 3000 + "u" + ")" * 3000,
        "u_t = " + "sin(" * 150 + "u" + ")" * 150 + "*u_x",
        "u_t = " + "+".join(["u"] * 20_000),
        "u_t = (a + b + c + d + e + f + u + u_x)**8*(a + b + u_xx + g)**8",
        "u_t = " + "dx(" * 10 + "u*sin(u_x)" + ")" * 10 + "*u",
    ],
)
def test_a_law_past_the_limits_is_refused(text):
    with pytest.raises(tonti.InputError):
        tonti.net(text, "x", ["u"])
