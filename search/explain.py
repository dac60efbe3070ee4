"""From a field to a verdict: lowest order first, and wider neighbourhoods if nothing fits."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np

from ..dec import Measurement
from ..inet.fit import Fit
from ..inet.problem import Problem
from ..inet.refit import finish
from .advice import advice_on_entries
from .astar import MAX_STATES
from .by_noise import rank_by_noise
from .by_share import LOG_SHARE_PER_PENALTY, rank_by_share, without_grid_scale_terms
from .moves import MAX_ORDERS
from .ranking import Ranking
from .screen import Screen
from .vocabulary import Vocabulary

Verdict = Literal["law", "approximate", "ambiguous", "none"]

_PILOT_LOG_SHARE = 0.35
_HOPELESS = 0.7
_ANGLE_SPREADS = (0.1, 100.0)
"""In radians. Below this a sine is a line; above, no sampling would resolve it."""

_vocabulary = lru_cache(maxsize=32)(Vocabulary)


def highest_orders(data: Measurement) -> list[int]:
    """The highest derivative on each axis that the search can ask for."""
    in_space, in_time = MAX_ORDERS.values()
    return [in_time, *[in_space] * (len(data.axes) - 1)]


def verdict_on(fit: Fit) -> Verdict:
    """What one fit supports, rivals aside."""
    return "none" if not fit.explains else "approximate" if fit.limit == "model" else "law"


def verdict_of(ranking: Ranking) -> Verdict:
    if any(entry.standing == "rival" for entry in ranking.entries):
        return "ambiguous"
    return verdict_on(ranking.entries[0].fit) if ranking.entries else "none"


def explain(problem: Problem, field: str, progress: Callable[[str], None]) -> Ranking:
    """The ranked laws for one field's evolution, with the winner fitted on all of the data."""
    notes = []
    for attempt in problem.widenings():
        rankings = []
        for order in (1, 2):
            progress(f"searching laws for {field}_{'t' * order}")
            screen = Screen(
                attempt.first_reading(), _vocabulary(field, order, *_signature(problem))
            )
            ranking = _ranking(screen)
            rankings += [ranking] if ranking.entries else []
            if not screen.complete:
                notes = [
                    f"the search for {field} stopped at its budget of {MAX_STATES:,} nets, so a better law may exist"
                ]
            # What a second derivative adds to an exact law is only its consequences.
            if ranking.exact and _is_isotropic(ranking):
                break
        if rankings:
            progress(f"fitting the best law for {field}")
            best, *others = sorted(rankings, key=_merit)
            winner, *followers = best.entries
            winner = winner._replace(fit=finish(attempt, winner.fit))
            if not best.exact:
                followers += [other.entries[0]._replace(standing="alternative") for other in others]
            if winner.fit.explains:
                entries = [winner, *followers]
                return Ranking(entries, [*notes, *best.notes, *advice_on_entries(entries)])
    nothing = f"no law in the vocabulary explains most of {field}_t or {field}_tt beyond the noise"
    return Ranking((), [*notes, nothing])


def _ranking(screen: Screen) -> Ranking:
    pilots = screen.search_by_share(_PILOT_LOG_SHARE, _HOPELESS)
    if not pilots:
        return Ranking()
    ranking = rank_by_noise(screen, pilots) or rank_by_share(screen, pilots[0])
    return without_grid_scale_terms(screen, ranking) if ranking.entries else ranking


def _is_isotropic(ranking: Ranking) -> bool:
    best = ranking.entries[0]
    return all(best.vocabulary.steps[step].isotropic for step in best.hypothesis.steps)


def _merit(ranking: Ranking) -> tuple[bool, float]:
    best = ranking.entries[0]
    misfit = 0 if ranking.exact else np.log(best.share) / LOG_SHARE_PER_PENALTY
    return not ranking.exact, best.penalty + misfit


def _signature(problem: Problem) -> tuple[tuple[str, ...], tuple[str, ...], str, int]:
    fields, (low, high) = problem.data.fields, _ANGLE_SPREADS
    angles = [
        f.name
        for f in fields
        if f.unit in (None, "", "rad") and low < problem.whole.profiles[f.name].spread < high
    ]
    names = tuple(field.name for field in fields)
    return names, tuple(angles), problem.whole.space, min(problem.orders[1:], default=0)
