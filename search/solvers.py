"""Whether a search should be repeated with the discrete equations of a solver."""

from itertools import compress

from ..inet.problem import Problem
from ..inet.schemes import as_solver_output
from .guesses import diffusion
from .ranking import Entry, Ranking

_NUMERICAL = {(2, 1), (4, 0), (0, 2)}
"""Orders in space and time of the terms that a solver's errors look like."""


def stepped_by_a_solver(problem: Problem, field: str, best: Ranking) -> Problem | None:
    """The problem with the scheme that made the data, if there is a sign of one."""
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
        if best.entries[0].vocabulary.order == 2 and 1 not in best.entries[0].time_orders:
            return None
    # A term such as lap(u_t) makes every time step look alike, so the plainest guess is first.
    guesses = [diffusion(problem.data, field, varying=not best.exact and bool(problem.data.sites))]
    if winners and not problem.data.sites:
        kept = [i == 0 or own not in _NUMERICAL for i, own in enumerate(best.entries[0].orders)]
        guesses.append(list(compress(winners[0].columns, kept)))
    else:
        guesses += [fit.columns for fit in winners]
    return next(filter(None, (as_solver_output(problem, guess) for guess in guesses)), None)


def _may_be_numerical(entry: Entry) -> bool:
    """Whether a law has, beside diffusion, a term that stepping diffusion in time would add."""
    paths = set(entry.orders)
    return {(0, 1), (2, 0)} <= paths and bool(paths & _NUMERICAL)
