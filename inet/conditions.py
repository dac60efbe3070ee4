"""Initial and boundary conditions: balances that must vanish only at some samples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..dec import InputError, Measurement
from .debiasing import noisier
from .functions import Monomial, arguments, spell
from .links import resolved
from .net import SPACE, Net, Variable
from .observation import Observation
from .solution import Solution, with_values
from .terms import Column, orders_of
from .training import inner_unknowns
from .unfolding import by_unknown

_DRAWS = 12
_SIGMAS = 3.5
_EDGE_BIAS = 0.02
"""What a one-sided polynomial may miss at the edge, as a share of the quantity elsewhere."""

Shares = list[tuple[np.ndarray, Column]]
"""A quantity at the samples of a place: columns, each with its factor at every sample."""


class Condition(NamedTuple):
    """`misfit` is relative to the quantity's spread over all the data. `unknowns` have errors."""

    text: str
    holds: bool
    misfit: float
    unknowns: dict[Monomial, tuple[float, float]]


def declared(net: Net) -> list[Variable]:
    """The balances that are conditions."""
    return [variable for variable in net.with_role("balance") if variable.place]


def conditions_of(
    solution: Solution, observation: Observation, whole: Measurement | None = None
) -> list[Condition]:
    """Each condition of a fitted net, with the unknowns that only it contains.

    If the observation is a block of a `whole` grid, the conditions outside it are left out.
    """
    variables = declared(solution.unfolding.net)
    return [each for v in variables for each in checked(v, solution, observation, whole)]


def checked(
    variable: Variable,
    solution: Solution,
    observation: Observation,
    whole: Measurement | None = None,
) -> Iterator[Condition]:
    """One condition, component by component. Of a flux, only the part across the wall counts."""
    data = observation.data
    if data.network:
        raise InputError("a graph has no places for conditions; ground or drive its nodes")
    where, normal = _place(data, variable.place, whole or data)
    across = _is_flux(variable, solution.unfolding.net) and normal
    quantities: dict[str, Shares] = {}
    for component, column in solution.unfolding.value(variable.name).items():
        known = with_values(resolved(column, solution.forms), solution.estimates.values)
        name, factor = (component[:-1], normal.get(component[-1], 0)) if across else (component, 1)
        if known and where.any() and np.any(factor):
            quantities.setdefault(name, []).append((np.asarray(factor), known))
    return (_solved(variable.name, each, where, observation) for each in quantities.values())


def insulated_fields(solution: Solution) -> set[str]:
    """The fields whose slope across the whole boundary a condition sets to zero."""
    unfolding, names = solution.unfolding, set()
    for variable in declared(unfolding.net):
        if variable.place == "boundary" and _is_flux(variable, unfolding.net):
            flux = unfolding.value(variable.name)
            terms = [(d, term) for d, column in flux.items() for term in solution.numeric(column)]
            jets = {jet for _, term in terms for jet in arguments(term.function)}
            if len(jets) == 1 and not min(jets).along and all(t.along == d for d, t in terms):
                names.add(min(jets).name)
    return names


def _is_flux(variable: Variable, net: Net) -> bool:
    form = variable.type[SPACE]
    return net.spaces[1:] == ("t",) and form.dual and form.site(len(net.space)) == 1


def _place(
    data: Measurement, place: str, whole: Measurement
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The samples at the start, at the end, on the boundary or on a side such as xmin; and the
    components of the unit normal at each, if the place is one in space."""
    if place == "boundary" and (sites := data.sites):
        if len(sites) != sites.mesh.count(0):
            raise InputError("conditions on a mesh's boundary need values at its points")
        chosen = np.broadcast_to(sites.mesh.on_boundary(0), data.shape)
        # By Stokes, the stiffness takes each coordinate to its flux through the boundary.
        outward = dict(zip(data.space, (sites.stiffness @ sites.points).T, strict=False))
    else:
        own, every = _coordinates(data), _coordinates(whole)
        sides = [d + side for d in data.space for side in ("min", "max")]
        wanted = {"start": ["tmin"], "end": ["tmax"], "boundary": sides}.get(place, [place])
        if not wanted or wanted[0][0] not in own:
            raise InputError(f"the data has no {place}")
        chosen, outward = np.zeros(data.shape, bool), {}
        for direction, end in ((side[0], side[1:]) for side in wanted):
            x = every[direction]
            on_side = abs(own[direction] - getattr(x, end)()) <= 1e-9 * np.ptp(x)
            chosen |= on_side
            outward[direction] = outward.get(direction, 0) + on_side * (1 if end == "max" else -1)
    parts = {d: np.broadcast_to(x, data.shape)[chosen] for d, x in outward.items() if d != "t"}
    length = np.sqrt(sum(x**2 for x in parts.values())) + 1e-300
    return chosen, {direction: x / length for direction, x in parts.items()}


def _coordinates(data: Measurement) -> dict[str, np.ndarray]:
    """Each broadcasts to the data's shape."""
    grid = np.ix_(*(np.arange(len(axis)) for axis in data.axes))
    places = {axis.name: axis.points[i] for axis, i in zip(data.lines, grid, strict=False)}
    if (clock := data.lines[0].clock) is not None:
        places["t"] = clock[grid[0]]
    return places | (dict(zip(data.space, data.sites.points.T, strict=False)) if data.sites else {})


def _solved(text: str, shares: Shares, where: np.ndarray, observation: Observation) -> Condition:
    parts: dict[Monomial, Shares] = {}
    for factor, whole in shares:
        for key, column in by_unknown(whole).items():
            parts.setdefault(key, []).append((factor, column))
    if inner := inner_unknowns(column for own in parts.values() for _, column in own):
        raise InputError(f"{inner[0]} stands inside a function of a condition, so is not fitted")
    if not (given := [{t: w} for _, column in parts[()] for t, w in column.items()]):
        raise InputError(f"{text} needs a term without an unknown, such as {spell(max(parts))} = 1")

    def solved(source: Observation) -> tuple[np.ndarray, np.ndarray]:
        known, *others = (
            np.sum([factor * source.pointwise(c).numpy()[where] for factor, c in own], axis=0)
            for own in parts.values()
        )
        matrix = np.reshape(others, (-1, len(known))).T
        values = -np.linalg.lstsq(matrix, known)[0]
        return values, known + matrix @ values

    values, residual = solved(observation)
    # More of the same noise moves the estimate as much as the noise in the data did.
    trials = [solved(noisier(observation, seed)) for seed in range(_DRAWS)]
    errors = np.sqrt(np.mean([(other - values) ** 2 for other, _ in trials], axis=0))
    noise = np.sqrt(np.mean([(other - residual) ** 2 for _, other in trials]))
    spread = max(float(observation.pointwise(term).std()) for term in given) or 1.0
    left = float(np.sqrt(np.mean(residual**2)))
    slack = _SIGMAS if len(residual) < 100 else 2.0
    unknowns = dict(zip(list(parts)[1:], zip(values, errors, strict=True), strict=True))
    holds = left <= slack * noise + _edge_bias(given, observation) * spread
    return Condition(text, bool(holds), left / spread, unknowns)


def _edge_bias(columns: list[Column], observation: Observation) -> float:
    """A slope at a mesh's edge is of first order: it is off by half the phase across a cell."""
    data, profiles = observation.data, observation.profiles.values()
    if not data.sites or not any(orders_of(columns, data)[1:]):
        return _EDGE_BIAS
    return _EDGE_BIAS + 2 * np.pi / min(each.samples_per_wave(data)[-1] for each in profiles)
