"""The search at one scale: first order in time, then second, and the choice between them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..inet.problem import Problem
from .by_noise import rank_by_noise
from .by_share import LOG_SHARE_PER_PENALTY, rank_by_share, without_grid_scale_terms
from .ranking import Entry, Ranking, entry_for
from .screen import Screen
from .scrutiny import scrutinised
from .suited import vocabularies

_PILOT_LOG_SHARE = 0.35
_HOPELESS = 0.7
_SECOND_ORDER_ALLOWANCE = 1.8
"""One more term: what turns diffusion into the telegraph equation."""


def at_one_scale(
    problem: Problem, field: str, progress: Callable[[str], None]
) -> tuple[Ranking, bool]:
    """The better ranking of the two orders in time, and whether the budget sufficed."""
    found: list[tuple[Screen, Ranking]] = []
    complete = True
    for order in (1, 2):
        progress(f"searching laws for {field}_{'t' * order}")
        screen, ranking = _at_one_order(problem, field, order)
        complete &= screen.complete
        if ranking.entries and not (found and _follows_from(found[0][1], ranking)):
            found.append((screen, ranking))
        # What a second derivative adds to an exact law is only its consequences.
        if (
            ranking.exact
            and _is_isotropic(ranking)
            and (problem.data.space or ranking.entries[0].linear)
        ):
            break
    if not found:
        return Ranking(), complete
    (own, best), *others = sorted(found, key=lambda pair: _merit(pair[1]))
    best = without_grid_scale_terms(own, best)
    first, *followers = best.entries
    if not best.exact:
        followers += [other.entries[0]._replace(standing="alternative") for _, other in others]
    elif not problem.data.space and (rival := _rival_of_other_order(first, found, screen)):
        followers = [rival._replace(standing="rival"), *followers]
    return replace(best, entries=[first, *followers]), complete


def _at_one_order(problem: Problem, field: str, order: int) -> tuple[Screen, Ranking]:
    found = []
    for vocabulary in vocabularies(problem, field, order):
        screen, ranking = Screen(problem.first_reading(), vocabulary), Ranking()
        if pilots := screen.search_by_share(_PILOT_LOG_SHARE, _HOPELESS):
            ranking = rank_by_noise(screen, pilots) or rank_by_share(screen, pilots[0])
            ranking = scrutinised(problem, screen, ranking, pilots[0])
        found.append((screen, ranking))
        if ranking.exact:
            break
    return found[-1]


def _rival_of_other_order(
    winner: Entry, found: list[tuple[Screen, Ranking]], last: Screen
) -> Entry | None:
    """Any one decay obeys some nonlinear law of first order, whatever else it obeys."""
    if winner.vocabulary.order == 2:
        first = found[0][1]
        return first.entries[0] if first.exact and first.entries[0].vocabulary.order == 1 else None
    if last.vocabulary.order == 1:
        return None
    oscillator = entry_for(last, last.hypothesis(last.vocabulary.damped_oscillator()), "rival")
    return oscillator if oscillator.fit.limit != "model" and not winner.linear else None


def _follows_from(first: Ranking, second: Ranking) -> bool:
    """Whether a law of second order only restates one of first order, or patches its misfit."""
    lower, best = first.entries[0], second.entries[0]
    in_time = best.time_orders
    justified = second.exact and best.penalty <= lower.penalty + _SECOND_ORDER_ALLOWANCE
    if all(in_time) or (1 in in_time and not justified):
        return True
    return first.exact and bool(best.vocabulary.space) and len(in_time) > 2


def _is_isotropic(ranking: Ranking) -> bool:
    best = ranking.entries[0]
    return all(best.vocabulary.steps[step].isotropic for step in best.hypothesis.steps)


def _merit(ranking: Ranking) -> tuple[bool, float]:
    best = ranking.entries[0]
    misfit = 0 if ranking.exact else np.log(best.share) / LOG_SHARE_PER_PENALTY
    return not ranking.exact, best.penalty + misfit
