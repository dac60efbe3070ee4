"""Ranking where the model limits the fit: every unknown must halve the held-out residual."""

from collections.abc import Sequence

import numpy as np

from ..inet.fit import MOST_DISCRETISATION, MOST_UNEXPLAINED, regraded_residual
from ..inet.holdout import folds_or_all
from ..inet.regression import misfit_form, solve
from .astar import Hypothesis
from .ranking import Ranking, entry_for, rank
from .screen import Screen

LOG_SHARE_PER_PENALTY = 0.8
_RIVAL_RATIO = 1.3
_SHORTLIST = 20
_MOST_GRID_SCALE = 0.01


def rank_by_share(screen: Screen, pilot: Hypothesis) -> Ranking:
    """`pilot` is a generous net, which shows how much the discretisation leaves."""
    if pilot.error > screen.floor:
        screen.floor += min(regraded(screen, pilot)[0], MOST_DISCRETISATION)
    ranked = _on_held_out(
        screen, screen.search_by_share(LOG_SHARE_PER_PENALTY, 1.5 * MOST_UNEXPLAINED)
    )
    for winner in ranked[:3]:
        best = entry_for(screen, winner, "best")
        if best.fit.explains:
            rivals = [
                h
                for h in screen.challengers(winner, ranked)
                if h.error <= _RIVAL_RATIO * best.share
            ]
            return Ranking(rank(screen, best, rivals[:3], [*ranked, pilot]))
    return Ranking()


def without_grid_scale_terms(screen: Screen, ranking: Ranking) -> Ranking:
    """Put first the law without its highest derivatives, if a solver could have made them.

    Second-order differences on this grid add just such terms to the output of any simulation.
    """
    rich, steps = ranking.entries[0], screen.vocabulary.steps
    kept = [s for s in rich.hypothesis.steps if screen.vocabulary.incidence[s, rich.columns].any()]
    in_space = {step: steps[step].path.in_space for step in rich.hypothesis.steps}
    cuts = sorted({in_space[step] for step in kept} - {0})[:-1]
    simpler = [frozenset(step for step, n in in_space.items() if n <= cut) for cut in cuts]
    on_mesh = screen.reading.observation.data.sites is not None
    # An irregular mesh's errors have no particular form.
    diffusion = frozenset(s for s in kept if steps[s].path[:2] == (2, 0) and not steps[s].requires)
    simpler = [diffusion, *simpler] if on_mesh and 0 < len(diffusion) < len(kept) else simpler
    for simple in map(screen.hypothesis, simpler):
        gain = screen.share(simple) - rich.share
        if gain > _MOST_GRID_SCALE:
            continue
        size, cancelled = regraded(
            screen, simple, [0, *(-shape.degree for shape in screen.reading.scale[1:])]
        )
        if gain < 4 * size and (cancelled > 0 or on_mesh):
            best = entry_for(screen, simple, "best")
            best = best._replace(fit=best.fit.as_approximate())
            note = (
                "the second law's extra terms are no larger than the errors of a "
                "finite-difference solver on this grid"
            )
            return (
                Ranking([best, rich._replace(standing="refinement")], [note])
                if best.fit.explains
                else ranking
            )
    return ranking


def regraded(
    screen: Screen, hypothesis: Hypothesis, regrading: Sequence[int] = ()
) -> tuple[float, float]:
    """The change of a net's residual with the degree, as a share; and how far it cancels it."""
    columns, part = hypothesis.columns, screen.design.select(hypothesis.columns)
    c = screen.coefficients(columns)[list(columns)]
    change = regraded_residual([screen.columns[j] for j in columns], part, c, regrading)
    lead = part.gram[0, 0]
    return float(change @ change) / lead, -float(change @ part.residual(c)) / lead


def _on_held_out(screen: Screen, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Rank again, by the error on rows that each fit has not seen."""
    if not hypotheses:
        return []
    forms = [
        [misfit_form(*part, screen.allowance) for part in fold]
        for fold in folds_or_all(screen.design)
    ]
    lead = max(sum(test[0, 0] for _, test in forms), 1e-300)

    def judged(hypothesis: Hypothesis) -> Hypothesis:
        block = np.ix_(hypothesis.columns, hypothesis.columns)
        tests = [(solve(train[block]), test[block]) for train, test in forms]
        share = max(sum(c @ test @ c for c, test in tests) / lead, 0) + screen.floor
        return hypothesis._replace(loss=hypothesis.penalty + np.log(share) / LOG_SHARE_PER_PENALTY)

    return sorted(map(judged, hypotheses[:_SHORTLIST]), key=lambda hypothesis: hypothesis.loss)
