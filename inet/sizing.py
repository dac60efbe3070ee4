"""How many shapes a learnt link gets: as many as the data shows, and one step more."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np

from .algebra import linear_combination
from .design import Design
from .fit import Fit
from .functions import Factor, Monomial
from .links import coefficient
from .regression import inverse
from .solution import Solution
from .terms import order_in_time, time_order

_CHI_SQUARE_PER_SHAPE = 4.0
_WORTH_A_SHAPE = 0.5
"""Where no noise tests a fit, more shapes must cut its held-out error by this factor."""
_LEAST_LEAD = 0.1
_PATIENCE = 2
"""A symmetric curve gains nothing from every other step."""


def of_the_right_size(
    fitted: Callable[[Mapping[str, int]], Solution], sizes: Mapping[str, Sequence[int]]
) -> Solution:
    """The step more lets the error bars allow for shapes that the data does not show."""
    steps = dict.fromkeys(sizes, 0)
    best = padded = fitted({name: own[0] for name, own in sizes.items()})
    for step, name in product(range(1, max(map(len, sizes.values()), default=0)), sizes):
        if step > steps[name] + _PATIENCE or step >= len(sizes[name]):
            continue
        trial = fitted({n: sizes[n][i] for n, i in (steps | {name: step}).items()})
        if any(cancels_its_lead(fit) or not fit.explains for fit in trial.fits):
            continue
        added = range(sizes[name][steps[name]], sizes[name][step])
        if _by_noise(trial) and not _is_shown(name, added, trial) and _explains(best):
            padded = trial if padded is best and _by_noise(best) else padded
        elif _by_noise(trial) or _left(trial) < _WORTH_A_SHAPE * _left(best) or not _explains(best):
            best, padded, steps[name] = trial, trial, step
    return padded


def _by_noise(solution: Solution) -> bool:
    return all(fit.limit == "noise" for fit in solution.fits)


def _explains(solution: Solution) -> bool:
    return all(fit.explains for fit in solution.fits)


def _left(solution: Solution) -> float:
    return sum(fit.held_out[0] / max(_lead_kept(fit), 1e-300) for fit in solution.fits)


def _is_shown(name: str, shapes: range, solution: Solution) -> bool:
    estimates, unknowns = solution.estimates, (coefficient(name, j) for j in shapes)
    keys: list[Monomial] = [(Factor(u),) for u in unknowns if u in estimates.values]
    values = np.array(list(map(estimates.of, keys)))
    misfit = values @ inverse(estimates.covariance_of(keys)) @ values if keys else 0
    return bool(misfit > _CHI_SQUARE_PER_SHAPE * (len(keys) + 1))


def cancels_its_lead(fit: Fit) -> bool:
    """A free link on the leading derivative can shrink it, and the whole equation with it."""
    return _lead_kept(fit) < _LEAST_LEAD


def _lead_kept(fit: Fit) -> float:
    """The power of all terms of the lead's order, over that of the known one."""
    order = order_in_time(fit.columns[0])
    leading = [{t: w for t, w in c.items() if time_order(t) == order} for c in fit.columns]
    if not order or not any(leading[1:]):
        return 1.0
    total = linear_combination(zip(leading, fit.coefficients, strict=True))
    return Design.of(fit.design.reading, [total]).gram[0, 0] / fit.lead[0]
