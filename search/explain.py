"""From a field to a verdict: lowest order first, and wider neighbourhoods if nothing fits."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from ..dec import Measurement
from ..inet.net import TIME
from ..inet.problem import Problem
from ..inet.refit import finish
from ..inet.schemes import as_solver_output
from .advice import advice_on_entries, advice_on_sampling
from .astar import MAX_STATES
from .by_noise import rank_by_noise
from .by_share import LOG_SHARE_PER_PENALTY, rank_by_share, without_grid_scale_terms
from .guesses import diffusion
from .moves import MAX_ORDERS, orders
from .ranking import Entry, Ranking, entry_for
from .screen import Screen
from .suited import vocabularies

_PILOT_LOG_SHARE = 0.35
_HOPELESS = 0.7
_SECOND_ORDER_ALLOWANCE = 1.8
"""One more term: what turns diffusion into the telegraph equation."""
_WORTH_WIDENING = 0.5
_FOURTH_ORDER_SAMPLES = 11


def highest_orders(data: Measurement) -> list[int]:
    """The highest derivative on each axis that the search can ask for."""
    in_space, in_time = MAX_ORDERS.values()
    return [in_time, *(in_space if a.reach >= _FOURTH_ORDER_SAMPLES else 2 for a in data.axes[1:])]


def explain(problem: Problem, field: str, progress: Callable[[str], None]) -> Ranking:
    """The ranked laws for one field's evolution, with the winner fitted on all of the data."""
    best, chosen, complete = _at_any_width(problem, field, progress)
    if problem.data.sites:
        # A term such as lap(u_t) makes every time step look alike, so the plainest guess is first.
        plain = diffusion(problem.data, field, varying=not best.exact)
        guesses = [plain, *(e.fit.columns for e in best.entries[:1])]
        if stepped := next(filter(None, (as_solver_output(problem, g) for g in guesses)), None):
            best, chosen, complete = _at_any_width(stepped, field, progress)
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
    return Ranking((), [*notes, nothing, *advice_on_sampling(problem.whole, None)])


def _at_any_width(
    problem: Problem, field: str, progress: Callable[[str], None]
) -> tuple[Ranking, Problem, bool]:
    best, complete = _at_one_scale(problem, field, progress)
    chosen, moving = problem, problem.without_static_pattern()
    if moving and (best.patched or not best.exact or all(_time_orders(best.entries[0]))):
        # An offset on each trace would otherwise be explained away by false terms.
        ranking, finished = _at_one_scale(moving, field, progress)
        complete &= finished
        if ranking.exact and (
            not best.exact or ranking.entries[0].penalty < best.entries[0].penalty
        ):
            note = (
                f"a pattern in {field} that stays constant in time, "
                "such as an offset or a steady source, was set aside"
            )
            best, chosen = replace(ranking, notes=[*ranking.notes, note]), moving
    for attempt in () if best.exact else islice(problem.widenings(), 1, None):
        ranking, finished = _at_one_scale(attempt, field, progress)
        complete &= finished
        least = best.entries[0].share if best.entries else np.inf
        if ranking.exact or (
            ranking.entries and ranking.entries[0].share < _WORTH_WIDENING * least
        ):
            best, chosen = ranking, attempt
        if best.exact:
            break
    return best, chosen, complete


def _at_one_scale(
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
            and (problem.data.space or _is_linear(ranking.entries[0]))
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
    return oscillator if oscillator.fit.limit != "model" and not _is_linear(winner) else None


def _follows_from(first: Ranking, second: Ranking) -> bool:
    """Whether a law of second order only restates one of first order, or patches its misfit."""
    lower, best = first.entries[0], second.entries[0]
    in_time = _time_orders(best)
    justified = second.exact and best.penalty <= lower.penalty + _SECOND_ORDER_ALLOWANCE
    if all(in_time) or (1 in in_time and not justified):
        return True
    return first.exact and bool(best.vocabulary.space) and len(in_time) > 2


def _time_orders(entry: Entry) -> list[int]:
    return [orders(entry.vocabulary.branches[column].path)[TIME] for column in entry.columns]


def _is_linear(entry: Entry) -> bool:
    return entry.fit.design.propagation.linear


def _is_isotropic(ranking: Ranking) -> bool:
    best = ranking.entries[0]
    return all(best.vocabulary.steps[step].isotropic for step in best.hypothesis.steps)


def _merit(ranking: Ranking) -> tuple[bool, float]:
    best = ranking.entries[0]
    misfit = 0 if ranking.exact else np.log(best.share) / LOG_SHARE_PER_PENALTY
    return not ranking.exact, best.penalty + misfit
