"""Well-known laws, and what their coefficients mean."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

Coefficients = Mapping[str, float]
"""By term, for a field called u, in an equation whose terms sum to zero."""


class Constant(NamedTuple):
    """A physical constant. Its unit is that of `term`'s coefficient, to the power `power`."""

    name: str
    value: Callable[[Coefficients], float]
    term: str
    power: float = 1


class StockLaw(NamedTuple):
    """`text` is what `--law` fits. A found law matches if it has `terms` and at most `optional`."""

    title: str
    text: str
    terms: tuple[str, ...]
    optional: tuple[str, ...]
    constants: tuple[Constant, ...]


def _coefficient(name: str, term: str, sign: float = 1) -> Constant:
    return Constant(name, lambda c: sign * c[term], term)


def _positive(name: str, term: str, sign: float = 1, power: float = 1) -> Constant:
    return Constant(
        name, lambda c: (sign * c[term]) ** power if sign * c[term] > 0 else np.nan, term, power
    )


_LAP, _LAP2 = "lap(u)", "lap(lap(u))"
_SPEED = _positive("wave speed", _LAP, -1, 0.5)
_DIFFUSIVITY = _positive("diffusivity", _LAP, -1)
_DAMPING = _coefficient("damping rate", "u_t")
_DRIFTS = ("u_x", "u_y", "u_z")
_VELOCITIES = tuple(_coefficient(f"velocity along {term[-1]}", term) for term in _DRIFTS)
_SWING = Constant(
    "small-swing angular frequency",
    lambda c: np.hypot(c["sin(u)"], c.get("cos(u)", 0)) ** 0.5,
    "sin(u)",
    0.5,
)

STOCK = {
    "wave": StockLaw("wave equation", "u_tt = a*lap(u)", ("u_tt", _LAP), (), (_SPEED,)),
    "damped-wave": StockLaw(
        "damped wave equation",
        "u_tt = a*lap(u) - b*u_t",
        ("u_tt", _LAP, "u_t"),
        (),
        (_SPEED, _DAMPING),
    ),
    "klein-gordon": StockLaw(
        "Klein-Gordon equation",
        "u_tt = a*lap(u) - b*u + c",
        ("u_tt", _LAP, "u"),
        ("1",),
        (_SPEED, _positive("cut-off angular frequency", "u", 1, 0.5)),
    ),
    "sine-gordon": StockLaw(
        "sine-Gordon equation",
        "u_tt = a*lap(u) - b*sin(u)",
        ("u_tt", _LAP, "sin(u)"),
        ("cos(u)",),
        (_SPEED,),
    ),
    "beam": StockLaw(
        "beam or plate equation",
        "u_tt = -a*lap(lap(u))",
        ("u_tt", _LAP2),
        (),
        (_positive("bending stiffness per mass", _LAP2),),
    ),
    "heat": StockLaw("heat equation", "u_t = a*lap(u)", ("u_t", _LAP), ("1",), (_DIFFUSIVITY,)),
    "advection": StockLaw("advection equation", "u_t = -drift", ("u_t",), _DRIFTS, _VELOCITIES),
    "advection-diffusion": StockLaw(
        "advection-diffusion equation",
        "u_t = a*lap(u) - drift",
        ("u_t", _LAP),
        _DRIFTS,
        (_DIFFUSIVITY, *_VELOCITIES),
    ),
    "advection-diffusion-reaction": StockLaw(
        "advection-diffusion-reaction equation",
        "u_t = a*lap(u) - drift + r*u",
        ("u_t", _LAP, "u"),
        (*_DRIFTS, "1"),
        (_DIFFUSIVITY, *_VELOCITIES, _coefficient("reaction rate", "u", -1)),
    ),
    "fisher": StockLaw(
        "Fisher-KPP equation",
        "u_t = a*lap(u) + b*u - c*u**2",
        ("u_t", _LAP, "u", "u**2"),
        (),
        (_DIFFUSIVITY, _positive("growth rate", "u", -1)),
    ),
    "burgers": StockLaw(
        "Burgers' equation",
        "u_t = -a*u*u_x + b*lap(u)",
        ("u_t", "u*u_x", _LAP),
        ("u_x",),
        (_positive("viscosity", _LAP, -1),),
    ),
    "kdv": StockLaw(
        "Korteweg-de Vries equation",
        "u_t = -a*u*u_x - b*u_xxx",
        ("u_t", "u*u_x", "u_xxx"),
        ("u_x",),
        (_coefficient("dispersion", "u_xxx"),),
    ),
    "kuramoto-sivashinsky": StockLaw(
        "Kuramoto-Sivashinsky equation",
        "u_t = -a*u*u_x - b*lap(u) - c*lap(lap(u))",
        ("u_t", "u*u_x", _LAP, _LAP2),
        ("u_x",),
        (_positive("hyperviscosity", _LAP2),),
    ),
    "decay": StockLaw(
        "exponential decay",
        "u_t = -a*u + b",
        ("u_t", "u"),
        ("1",),
        (_positive("time constant", "u", 1, -1),),
    ),
    "oscillator": StockLaw(
        "harmonic oscillator",
        "u_tt = -a*u - b*u_t + c",
        ("u_tt", "u"),
        ("1", "u_t"),
        (_positive("natural angular frequency", "u", 1, 0.5), _DAMPING),
    ),
    "pendulum": StockLaw(
        "pendulum",
        "u_tt = -a*sin(u) - b*cos(u) - c*u_t",
        ("u_tt", "sin(u)"),
        ("cos(u)", "u_t"),
        (_SWING, _DAMPING),
    ),
}
STOCK["plate"] = STOCK["beam"]


def stock_text(name: str, space: str) -> str:
    """A stock law's equation for a field called u."""
    return STOCK[name].text.replace("drift", f"({' + '.join(f'v{d}*u_{d}' for d in space or 'x')})")


def recognise(coefficients: Coefficients) -> tuple[StockLaw, list[Constant]] | None:
    """The first stock law with these terms and with signs that give its constants a meaning."""
    for law in STOCK.values():
        if set(law.terms) <= set(coefficients) <= {*law.terms, *law.optional}:
            constants = [constant for constant in law.constants if constant.term in coefficients]
            if constants and all(
                np.isfinite(constant.value(coefficients)) for constant in constants
            ):
                return law, constants
    return None
