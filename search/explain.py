"""From a field to a verdict: lowest order first, and wider neighbourhoods if nothing fits."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress, islice

import numpy as np

from ..dec import Measurement
from ..inet.aliasing import too_coarse
from ..inet.fit import rough_fit
from ..inet.net import TIME
from ..inet.problem import Problem
from ..inet.refit import finish, without_shared_drift
from ..inet.schemes import as_solver_output
from ..inet.terms import linear_term
from .advice import advice_on_entries, advice_on_sampling
from .astar import MAX_STATES
from .by_noise import rank_by_noise
from .by_share import LOG_SHARE_PER_PENALTY, rank_by_share, without_grid_scale_terms
from .guesses import diffusion
from .moves import MAX_ORDERS, orders
from .ranking import Entry, Ranking, entry_for
from .screen import Screen
from .scrutiny import scrutinised
from .suited import vocabularies

_PILOT_LOG_SHARE = 0.35
_HOPELESS = 0.7
_SECOND_ORDER_ALLOWANCE = 1.8
"""One more term: what turns diffusion into the telegraph equation."""
_WORTH_WIDENING = 0.5
_FOURTH_ORDER_SAMPLES = 11
_NUMERICAL = {(2, 1), (4, 0), (0, 2)}
"""Orders in space and time of the terms that a solver's errors look like."""


def highest_orders(data: Measurement) -> list[int]:
    """The highest derivative on each axis that the search can ask for."""
    in_space, in_time = MAX_ORDERS.values()
    return [in_time, *(in_space if a.reach >= _FOURTH_ORDER_SAMPLES else 2 for a in data.axes[1:])]


def explain(problem: Problem, field: str, progress: Callable[[str], None]) -> Ranking:
    """The ranked laws for one field's evolution, with the winner fitted on all of the data."""
    best, chosen, complete = _at_any_width(problem.after_start(), field, progress)
    if stepped := _as_solver_output(problem, field, best):
        found = _at_any_width(stepped, field, progress)
        if found[0].exact or (problem.data.sites and found[0].entries):
            best, chosen, complete = found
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


def _as_solver_output(problem: Problem, field: str, best: Ranking) -> Problem | None:
    if not problem.data.space:
        return None
    winners = [entry.fit for entry in best.entries[:1]]
    if problem.data.lines[0].staggered and winners:
        # Yee's scheme looks like further derivatives beside those of first order.
        lowest = [c for c in winners[0].columns if all(len(term.along) < 2 for term in c)]
        return as_solver_output(problem, lowest) if len(lowest) > 1 else None
    if not problem.data.sites and not problem.starts_abruptly:
        # On a grid a scheme is worth its trials only against a misfit or a doubtful term.
        if not winners or (best.exact and not _may_be_numerical(best.entries[0])):
            return None
        if best.entries[0].vocabulary.order == 2 and 1 not in _time_orders(best.entries[0]):
            return None
    # A term such as lap(u_t) makes every time step look alike, so the plainest guess is first.
    guesses = [diffusion(problem.data, field, varying=not best.exact and bool(problem.data.sites))]
    if winners and not problem.data.sites:
        branches = [best.entries[0].vocabulary.branches[j] for j in best.entries[0].columns]
        kept = [i == 0 or orders(b.path) not in _NUMERICAL for i, b in enumerate(branches)]
        guesses.append(list(compress(winners[0].columns, kept)))
    else:
        guesses += [fit.columns for fit in winners]
    return next(filter(None, (as_solver_output(problem, guess) for guess in guesses)), None)


def _may_be_numerical(entry: Entry) -> bool:
    """Whether a law has, beside diffusion, a term that stepping diffusion in time would add."""
    paths = [orders(entry.vocabulary.branches[j].path) for j in entry.columns]
    return {(0, 1), (2, 0)} <= set(paths) and bool(set(paths) & _NUMERICAL)


def _at_any_width(
    problem: Problem, field: str, progress: Callable[[str], None]
) -> tuple[Ranking, Problem, bool]:
    best, complete = _at_one_scale(problem, field, progress)
    chosen, moving = problem, problem.without_static_pattern()
    suspect = best.exact and (best.patched or all(_time_orders(best.entries[0])))
    if moving and (not best.exact or (suspect and problem.data.space)):
        # An offset on each trace would otherwise be explained away by false terms.
        ranking, finished = _at_one_scale(moving, field, progress)
        complete &= finished
        # Without its baseline, nearly any short curve obeys some nonlinear law.
        usable = ranking.exact and (problem.data.space or _is_linear(ranking.entries[0]))
        simpler = not best.entries or (
            ranking.entries and ranking.entries[0].penalty < best.entries[0].penalty
        )
        if usable and (not best.exact or simpler):
            best, chosen = ranking, moving
        elif ranking.entries and moving.choices.distrusting and simpler and not best.exact:
            best, chosen = replace(ranking, doubted=True), moving
    if not best.exact and (apart := _without_drift(problem, field, best)):
        ranking, finished = _at_one_scale(apart, field, progress)
        complete &= finished
        if ranking.exact and not (
            best.entries and ranking.entries[0].penalty > best.entries[0].penalty + 1.2
        ):
            best, chosen = ranking, apart
    for attempt in () if best.exact or best.doubted else islice(problem.widenings(), 1, None):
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
