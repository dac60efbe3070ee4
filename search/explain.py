"""From contests to a verdict: lowest order first, and wider neighbourhoods if nothing fits."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from ..dec import Measurement
from ..inet.fit import Fit, finish
from ..inet.problem import Problem
from .contest import Contest, Ranking
from .moves import MAX_ORDERS
from .vocabulary import Vocabulary

Verdict = Literal["law", "approximate", "ambiguous", "none"]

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
    verdict = verdict_on(ranking.entries[0].fit) if ranking.entries else "none"
    contested = any(entry.standing == "rival" for entry in ranking.entries)
    return "ambiguous" if contested and verdict != "none" else verdict


def explain(problem: Problem, field: str, progress: Callable[[str], None]) -> Ranking:
    """The ranked laws for one field's evolution, with the winner fitted on all of the data."""
    rankings: list[Ranking] = []
    tried = set()
    for problem.widening in problem.widenings():
        if problem.scale() in tried:
            continue
        tried.add(problem.scale())
        for order in (1, 2):
            progress(f"searching laws for {field}_{'t' * order}")
            vocabulary = _vocabulary(field, order, *_signature(problem))
            rankings.append(Contest(problem.first_reading(), vocabulary).run())
            # What a second derivative would add to an exact law is its consequences.
            if rankings[-1].exact and rankings[-1].isotropic:
                break
        if any(ranking.entries for ranking in rankings):
            break
    best = min(rankings, key=lambda r: (not r.exact, r.entries[0].penalty if r.exact else r.loss))
    best.visited, best.complete = (
        sum(r.visited for r in rankings),
        all(r.complete for r in rankings),
    )
    if not best.entries:
        return best
    progress(f"fitting the best law for {field}")
    winner, *followers = best.entries
    if not best.exact:
        followers += [
            r.entries[0]._replace(standing="alternative")
            for r in rankings
            if r is not best and r.entries
        ]
    winner = winner._replace(fit=finish(problem, winner.fit))
    return replace(best, entries=[winner, *followers] if winner.fit.explains else [])


def _signature(problem: Problem) -> tuple[tuple[str, ...], tuple[str, ...], str, int]:
    fields, spreads = problem.data.fields, problem.whole.spreads
    low, high = _ANGLE_SPREADS
    angles = [
        f.name for f in fields if f.unit in (None, "", "rad") and low < spreads[f.name] < high
    ]
    return (
        tuple(f.name for f in fields),
        tuple(angles),
        problem.whole.space,
        min(problem.orders[1:], default=0),
    )
