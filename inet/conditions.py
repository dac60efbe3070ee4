"""Initial and boundary conditions: balances that must vanish only at some samples."""

from typing import NamedTuple

import numpy as np

from ..dec import InputError, Measurement
from .debiasing import noisier
from .functions import Monomial, spell
from .links import resolved
from .observation import Observation
from .solution import Solution, with_values
from .terms import Column
from .training import inner_unknowns
from .unfolding import by_unknown

_DRAWS = 12
_SIGMAS = 3.5
_EDGE_BIAS = 0.02
"""What a one-sided polynomial may miss at the edge, as a share of the quantity elsewhere."""


class Condition(NamedTuple):
    """`misfit` is relative to the quantity's spread over all the data. `unknowns` have errors."""

    text: str
    holds: bool
    misfit: float
    unknowns: dict[Monomial, tuple[float, float]]


def conditions_of(solution: Solution, observation: Observation) -> list[Condition]:
    """Each condition of a fitted net, with the unknowns that only it contains."""
    unfolding, found = solution.unfolding, []
    places = [variable for variable in unfolding.net.with_role("balance") if variable.place]
    if places and observation.data.network:
        raise InputError("a graph has no places for conditions; ground or drive its nodes")
    for variable in places:
        where = _place(observation.data, variable.place)
        for column in filter(None, unfolding.value(variable.name).values()):
            known = with_values(resolved(column, solution.forms), solution.estimates.values)
            found.append(_checked(variable.name, by_unknown(known), where, observation))
    return found


def _place(data: Measurement, place: str) -> np.ndarray:
    """The samples at the start, at the end, on the boundary or on a side such as xmin."""
    if place == "boundary" and data.sites:
        mesh = data.sites.mesh
        if len(data.sites) != mesh.count(0):
            raise InputError("conditions on a mesh's boundary need values at its points")
        return np.broadcast_to(mesh.on_boundary(0), data.shape)
    grid = np.ix_(*(np.arange(len(axis)) for axis in data.axes))
    places = {axis.name: axis.points[i] for axis, i in zip(data.lines, grid, strict=False)}
    if (clock := data.lines[0].clock) is not None:
        places["t"] = clock[grid[0]]
    places |= dict(zip(data.space, data.sites.points.T, strict=False)) if data.sites else {}
    sides = [d + side for d in data.space for side in ("min", "max")]
    wanted = {"start": ["tmin"], "end": ["tmax"], "boundary": sides}.get(place, [place])
    if not wanted or wanted[0][0] not in places:
        raise InputError(f"the data has no {place}")
    chosen = np.zeros(data.shape, bool)
    for side in wanted:
        x = places[side[0]]
        chosen |= abs(x - getattr(x, side[1:])()) <= 1e-9 * np.ptp(x)
    return chosen


def _checked(
    text: str, parts: dict[Monomial, Column], where: np.ndarray, observation: Observation
) -> Condition:
    if inner := inner_unknowns(parts.values()):
        raise InputError(f"{inner[0]} stands inside a function of a condition, so is not fitted")
    if not parts[()]:
        raise InputError(f"{text} needs a term without an unknown, such as {spell(max(parts))} = 1")

    def solved(source: Observation) -> tuple[np.ndarray, np.ndarray]:
        known, *others = (source.pointwise(column).numpy()[where] for column in parts.values())
        matrix = np.reshape(others, (-1, len(known))).T
        values = -np.linalg.lstsq(matrix, known)[0]
        return values, known + matrix @ values

    values, residual = solved(observation)
    # More of the same noise moves the estimate as much as the noise in the data did.
    trials = [solved(noisier(observation, seed)) for seed in range(_DRAWS)]
    errors = np.sqrt(np.mean([(other - values) ** 2 for other, _ in trials], axis=0))
    noise = np.sqrt(np.mean([(other - residual) ** 2 for _, other in trials]))
    spread = max(float(observation.pointwise({t: w}).std()) for t, w in parts[()].items()) or 1.0
    left = float(np.sqrt(np.mean(residual**2)))
    slack = _SIGMAS if len(residual) < 100 else 2.0
    unknowns = dict(zip(list(parts)[1:], zip(values, errors, strict=True), strict=True))
    return Condition(
        text, bool(left <= slack * noise + _EDGE_BIAS * spread), left / spread, unknowns
    )
