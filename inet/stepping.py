"""Advancing a state in time: a symplectic step for waves, and SciPy's integrators otherwise."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

from ..dec import InputError
from .lines import Lines

_OUTER = 1 / (2 - 2 ** (1 / 3))
_DRIFTS = np.array([_OUTER, 1 - _OUTER, 1 - _OUTER, _OUTER]) / 2
_KICKS = np.array([_OUTER, 1 - 2 * _OUTER, _OUTER, 0])
"""Three leapfrog steps make one of fourth order (Yoshida 1990). It is stable up to ω dt = 1.57."""
_STABLE_PHASE, _ACCURATE_PHASE = 1.1, 0.15
_STIFF = {0: 20_000, 1: 3_000, 2: 5_000, 3: 100_000}
"""By dimension: the rate times the duration from which factorising is the cheaper way."""
_MOST_STEPS = 1_000_000
_DIVERGED = 1e3
_POWER_STEPS = 40


def advance(
    lines: Lines,
    times: np.ndarray,
    start: np.ndarray,
    sizes: np.ndarray,
    frequency: float,
    dimension: int,
) -> tuple[np.ndarray, str]:
    """The state at each of `times`, NaN once it has diverged; and the integrator's name.

    `sizes` are the state's typical magnitudes, and `frequency` is the signal's.
    """
    fastest = _fastest_rate(lines, times[0], start, sizes)
    work, alone = fastest * np.ptp(times), len(lines.free) == 1 and not dimension
    stiff = lines.diagonal and work > _STIFF[dimension]
    halves = None if alone else lines.halves()
    if work > _MOST_STEPS and (halves is not None or not stiff):
        raise InputError(f"this law needs about {work:.1g} steps on these cells; predict less time")
    states = np.full((len(times), len(start)), np.nan)
    with np.errstate(all="ignore"):
        if halves is not None:
            longest = 1 / max(fastest / _STABLE_PHASE, frequency / _ACCURATE_PHASE)
            _split(lines, times, start, sizes, halves, longest, states)
            return states, "symplectic, order 4"
        method, tolerance = "Radau" if stiff else "DOP853", 1e-6 if dimension else 1e-9

        def diverges(_: float, change: np.ndarray) -> float:
            return _DIVERGED - np.nan_to_num(abs(change / sizes).max(), nan=2 * _DIVERGED)

        diverges.terminal = True  # pyright: ignore[reportFunctionMemberAccess]
        jacobian: dict[str, Any] = (
            {"jac": lambda t, change: lines.jacobian(t, start + change)} if stiff else {}
        )
        # Integrating the change keeps an offset out of the error control.
        solution = solve_ivp(
            lambda t, change: lines.rate(t, start + change),
            times[[0, -1]],
            np.zeros(len(start)),
            method,
            times,
            events=diverges,
            rtol=tolerance,
            atol=tolerance * sizes,
            **jacobian,
        )
    states[0], states[: len(solution.t)] = start, start + np.reshape(solution.y, (len(start), -1)).T
    return states, method


def _fastest_rate(lines: Lines, t: float, state: np.ndarray, sizes: np.ndarray) -> float:
    """The spectral radius of the linearised law, by powers."""
    with np.errstate(all="ignore"):
        if not np.isfinite(lines.rate(t, state)).all():
            raise InputError("the law is not finite at the initial values")
    linearised, growths = lines.linearised(t, state), []
    change = sizes * np.random.default_rng(0).standard_normal(len(state))
    for _ in range(_POWER_STEPS):
        change = linearised(change)
        growths.append(np.linalg.norm(change / sizes))
        if not growths[-1]:
            return 0.0
        change /= growths[-1]
    return float(np.exp(np.log(growths[_POWER_STEPS // 2 :]).mean()))


def _split(
    lines: Lines,
    times: np.ndarray,
    start: np.ndarray,
    sizes: np.ndarray,
    first: np.ndarray,
    longest: float,
    states: np.ndarray,
) -> None:
    """Each half moves while the other stands still, with its rim, at its own time."""
    states[0] = state = start.copy()
    for index, (before, after) in enumerate(pairwise(times), 1):
        count = int((after - before) / longest) + 1
        step, ahead, behind = (after - before) / count, before, before
        for drift, kick in zip(np.tile(_DRIFTS, count), np.tile(_KICKS, count), strict=True):
            state += drift * step * first * lines.rate(behind, state)
            ahead += drift * step
            if kick:
                state += kick * step * ~first * lines.rate(ahead, state)
                behind += kick * step
        if not abs((state - start) / sizes).max() < _DIVERGED:
            return
        states[index] = state
