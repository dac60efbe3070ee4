"""From a field to a verdict: lowest order first, and wider neighbourhoods if nothing fits."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from ..dec import Measurement
from ..inet.aliasing import too_coarse
from ..inet.fit import rough_fit
from ..inet.problem import Problem
from ..inet.refit import finish, without_shared_drift
from ..inet.terms import linear_term
from .advice import advice_on_entries, advice_on_sampling
from .astar import MAX_STATES
from .moves import MAX_ORDERS
from .ranking import Ranking
from .solvers import stepped_by_a_solver
from .time_order import at_one_scale

_WORTH_WIDENING = 0.5
_FOURTH_ORDER_SAMPLES = 11


def highest_orders(data: Measurement) -> list[int]:
    """The highest derivative on each axis that the search can ask for."""
    in_space, in_time = MAX_ORDERS.values()
    return [in_time, *(in_space if a.reach >= _FOURTH_ORDER_SAMPLES else 2 for a in data.axes[1:])]


def explain(problem: Problem, field: str, progress: Callable[[str], None]) -> Ranking:
    """The ranked laws for one field's evolution, with the winner fitted on all of the data."""
    best, chosen, complete = _at_any_width(problem.after_start(), field, progress)
    if stepped := stepped_by_a_solver(problem, field, best):
        found = _at_any_width(stepped, field, progress)
        if found[0].exact or (problem.data.sites and found[0].entries):
            best, chosen, complete = found
    cut_short = f"the search for {field} stopped at its budget of {MAX_STATES:,} nets"
    notes = [] if complete else [f"{cut_short}, so a better law may exist"]
    if best.entries:
        progress(f"fitting the best law for {field}")
        winner, *followers = best.entries
        winner = winner._replace(fit=finish(chosen, winner.fit))
        if winner.fit.explains:
            entries = [winner, *followers]
            return Ranking(entries, [*notes, *best.notes, *advice_on_entries(entries)])
        if winner.fit.aliasing:
            return Ranking((), [*notes, winner.fit.aliasing])
    if cause := too_coarse(problem.whole, field):
        return Ranking((), [*notes, cause])
    nothing = f"no law in the vocabulary explains most of {field}_t or {field}_tt beyond the noise"
    return Ranking((), [*notes, nothing, *advice_on_sampling(problem.whole, None)])


def _without_drift(problem: Problem, field: str, best: Ranking) -> Problem | None:
    if not problem.data.space:
        return None
    if best.entries:
        return without_shared_drift(problem, best.entries[0].fit)
    rate = rough_fit(problem.first_reading(), [{linear_term(field, "t"): 1.0}])
    return without_shared_drift(problem, rate)


def _at_any_width(
    problem: Problem, field: str, progress: Callable[[str], None]
) -> tuple[Ranking, Problem, bool]:
    best, complete = at_one_scale(problem, field, progress)
    chosen, moving = problem, problem.without_static_pattern()
    suspect = best.exact and (best.patched or all(best.entries[0].time_orders))
    if moving and (not best.exact or (suspect and problem.data.space)):
        # An offset on each trace would otherwise be explained away by false terms.
        ranking, finished = at_one_scale(moving, field, progress)
        complete &= finished
        # Without its baseline, nearly any short curve obeys some nonlinear law.
        usable = ranking.exact and (problem.data.space or ranking.entries[0].linear)
        simpler = not best.entries or (
            ranking.entries and ranking.entries[0].penalty < best.entries[0].penalty
        )
        if usable and (not best.exact or simpler):
            best, chosen = ranking, moving
        elif ranking.entries and moving.choices.distrusting and simpler and not best.exact:
            best, chosen = replace(ranking, doubted=True), moving
    if not best.exact and (apart := _without_drift(problem, field, best)):
        ranking, finished = at_one_scale(apart, field, progress)
        complete &= finished
        if ranking.exact and not (
            best.entries and ranking.entries[0].penalty > best.entries[0].penalty + 1.2
        ):
            best, chosen = ranking, apart
    for attempt in () if best.exact or best.doubted else islice(problem.widenings(), 1, None):
        ranking, finished = at_one_scale(attempt, field, progress)
        complete &= finished
        least = best.entries[0].share if best.entries else np.inf
        if ranking.exact or (
            ranking.entries and ranking.entries[0].share < _WORTH_WIDENING * least
        ):
            best, chosen = ranking, attempt
        if best.exact:
            break
    return best, chosen, complete
