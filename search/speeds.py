"""The speeds of the waves that a linear system of equations carries."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..inet.functions import Factor, arguments
from ..inet.sharing import with_error_bar
from ..inet.solution import Solution
from ..inet.terms import Jet, expanded
from .laws import Quantity

_NAMES = {1: ["wave speed"], 2: ["slow wave speed", "fast wave speed"]}
_ALIKE = 1e-6
_MOST_DOUBT = 0.1


def wave_speeds(
    solution: Solution, space: str, unit: Callable[[Any], str | None]
) -> Iterator[Quantity]:
    """Only where every term has the same order, so that nothing disperses.

    The direction is named if the speeds along the axes differ.
    """
    estimates = solution.estimates

    def along(direction: str, factors: np.ndarray) -> np.ndarray:
        values = {u: v * f for (u, v), f in zip(estimates.values.items(), factors, strict=True)}
        return _speeds(replace(solution, estimates=replace(estimates, values=values)), direction)

    ones = np.ones(len(estimates.values))
    if len(solution.fits) < 2 or not len(ones):
        return
    found = {direction: along(direction, ones) for direction in space}
    isotropic = len({f"{speed:.6g}" for s in found.values() for speed in s}) == len(found[space[0]])
    for direction in space[:1] if isotropic else space:
        speeds = [
            with_error_bar(lambda f, d=direction, i=i: along(d, f)[i], ones, estimates.covariance)
            for i in range(len(found[direction]))
        ]
        # Waves of a kind that the data lacks have no speed to speak of.
        known = [(value, error) for value, error in speeds if error < _MOST_DOUBT * value]
        for name, (value, error) in zip(_NAMES.get(len(known), []), known, strict=False):
            name += f" along {direction}" * (not isotropic)
            yield Quantity(name, value, error, unit({direction: 1, "t": -1}))


def _speeds(solution: Solution, direction: str) -> np.ndarray:
    """Of plane waves along a direction: the distinct positive roots of the system's symbol."""
    rows: dict[Jet, dict[Jet, float]] = {}
    for column in solution.by_name():
        terms = expanded(column, solution.unfolding.net.space)
        jets = {jet: w for f, w in terms.items() for jet in arguments(f) if f == (Factor(jet),)}
        leads = [jet for jet in jets if "t" in jet.along]
        if len(jets) < len(terms) or len(leads) > 1 or len({len(j.along) for j in jets}) > 1:
            return np.zeros(0)
        rows |= {lead: {jet: -w / jets[lead] for jet, w in jets.items()} for lead in leads}
    if len(words := {lead.along for lead in rows}) != 1 or not words <= {"t", "tt"}:
        return np.zeros(0)
    order = len(min(words))
    matrix = [
        [row.get(Jet(lead.name, order * direction), 0) for lead in rows] for row in rows.values()
    ]
    roots = np.linalg.eigvals(matrix).astype(complex) ** (1 / order)
    size = abs(roots).max()
    speeds = np.sort(abs(roots[abs(roots.imag) <= _ALIKE * size].real))
    return speeds[np.diff(speeds, prepend=0) > 1e-4 * size]
