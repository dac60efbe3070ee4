"""From a field to a verdict: lowest order first, and wider neighbourhoods if nothing fits."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np

from ..dec import Measurement
from ..inet.fit import Fit
from ..inet.net import TIME
from ..inet.problem import Problem
from ..inet.profile import Profile
from ..inet.refit import finish
from .advice import advice_on_entries
from .astar import MAX_STATES
from .by_noise import rank_by_noise
from .by_share import LOG_SHARE_PER_PENALTY, rank_by_share, without_grid_scale_terms
from .moves import MAX_ORDERS, orders
from .ranking import Ranking
from .screen import Screen
from .vocabulary import Vocabulary

Verdict = Literal["law", "approximate", "ambiguous", "none"]

_PILOT_LOG_SHARE = 0.35
_HOPELESS = 0.7
_WORTH_WIDENING = 0.5
_FOURTH_ORDER_SAMPLES = 11

_vocabulary = lru_cache(maxsize=32)(Vocabulary)


def highest_orders(data: Measurement) -> list[int]:
    """The highest derivative on each axis that the search can ask for."""
    in_space, in_time = MAX_ORDERS.values()
    return [in_time, *(in_space if a.reach >= _FOURTH_ORDER_SAMPLES else 2 for a in data.axes[1:])]


def verdict_on(fit: Fit) -> Verdict:
    """What one fit supports, rivals aside."""
    return "none" if not fit.explains else "approximate" if fit.limit == "model" else "law"


def verdict_of(ranking: Ranking) -> Verdict:
    if any(entry.standing == "rival" for entry in ranking.entries):
        return "ambiguous"
    return verdict_on(ranking.entries[0].fit) if ranking.entries else "none"


def explain(problem: Problem, field: str, progress: Callable[[str], None]) -> Ranking:
    """The ranked laws for one field's evolution, with the winner fitted on all of the data."""
    best, chosen, complete = Ranking(), problem, True
    for attempt in problem.widenings():
        ranking, finished = _at_one_scale(attempt, field, progress)
        complete &= finished
        if ranking.entries and (
            not best.entries or ranking.entries[0].share < _WORTH_WIDENING * best.entries[0].share
        ):
            best, chosen = ranking, attempt
        if best.exact:
            break
    notes = (
        []
        if complete
        else [
            f"the search for {field} stopped at its budget of {MAX_STATES:,} nets, "
            "so a better law may exist"
        ]
    )
    if best.entries:
        progress(f"fitting the best law for {field}")
        winner, *followers = best.entries
        winner = winner._replace(fit=finish(chosen, winner.fit))
        if winner.fit.explains:
            entries = [winner, *followers]
            return Ranking(entries, [*notes, *best.notes, *advice_on_entries(entries)])
    nothing = f"no law in the vocabulary explains most of {field}_t or {field}_tt beyond the noise"
    return Ranking((), [*notes, nothing])


def _at_one_scale(
    problem: Problem, field: str, progress: Callable[[str], None]
) -> tuple[Ranking, bool]:
    """The better ranking of the two orders in time, and whether the budget sufficed."""
    found: list[tuple[Screen, Ranking]] = []
    complete = True
    for order in (1, 2):
        progress(f"searching laws for {field}_{'t' * order}")
        screen = Screen(problem.first_reading(), _vocabulary(field, order, *_signature(problem)))
        ranking = Ranking()
        if pilots := screen.search_by_share(_PILOT_LOG_SHARE, _HOPELESS):
            ranking = rank_by_noise(screen, pilots) or rank_by_share(screen, pilots[0])
        complete &= screen.complete
        if ranking.entries and not (found and _is_a_derivative(ranking)):
            found.append((screen, ranking))
        # What a second derivative adds to an exact law is only its consequences.
        if ranking.exact and _is_isotropic(ranking):
            break
    if not found:
        return Ranking(), complete
    all_exact = all(ranking.exact for _, ranking in found)
    (screen, best), *others = sorted(found, key=lambda pair: _merit(pair[1], all_exact))
    best = without_grid_scale_terms(screen, best)
    extra = (
        []
        if best.exact
        else [other.entries[0]._replace(standing="alternative") for _, other in others]
    )
    return Ranking([*best.entries, *extra], best.notes), complete


def _is_a_derivative(ranking: Ranking) -> bool:
    """Whether the winner is the time derivative of a law of lower order."""
    best = ranking.entries[0]
    return all(orders(best.vocabulary.branches[column].path)[TIME] for column in best.columns)


def _is_isotropic(ranking: Ranking) -> bool:
    best = ranking.entries[0]
    return all(best.vocabulary.steps[step].isotropic for step in best.hypothesis.steps)


def _merit(ranking: Ranking, all_exact: bool) -> float:
    best = ranking.entries[0]
    return best.penalty + (0 if all_exact else np.log(best.share) / LOG_SHARE_PER_PENALTY)


def _signature(problem: Problem) -> tuple[tuple[str, ...], tuple[str, ...], str, int]:
    fields, profiles = problem.data.fields, problem.whole.profiles
    angles = tuple(
        field.name for field in fields if _may_be_an_angle(field.unit, profiles[field.name])
    )
    names = tuple(field.name for field in fields)
    return names, angles, problem.whole.space, min(problem.orders[1:], default=0)


def _may_be_an_angle(unit: str | None, profile: Profile) -> bool:
    """Over a smaller range a sine is a line; with coarser steps or more noise it is unresolved."""
    step = profile.spread * max(band.slope for band in profile.bands)
    return (
        unit in (None, "", "rad")
        and profile.spread > 0.1
        and max(step, profile.noise.level) < np.pi / 2
    )
