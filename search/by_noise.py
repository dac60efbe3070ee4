"""Ranking where noise limits the fit: every unknown must lower χ² by more than chance would."""

from collections.abc import Sequence

import numpy as np

from ..inet.design import Design
from ..inet.fit import Fit, fit_at, within_noise
from ..inet.holdout import block_scatter, independent_scatter
from ..inet.regression import MODEL_FLOOR, least_squares, noise_ratio, plain_moments, solve
from ..inet.whitening import can_whiten, whitened_moments
from .astar import Hypothesis, least_error
from .ranking import Ranking, entry_for, rank
from .screen import Screen

CHI_SQUARE_PER_PENALTY = 14.0
"""Chance takes one of thirty idle unknowns past this once in two hundred searches."""
_RIVAL_CHI_SQUARE = 9.0
_PILOT_EXCESS = 1.5
"""A first guess may lack a term, and so leave this much more than the noise."""
_ROUNDS = 4
_RIVALS = 3


def rank_by_noise(screen: Screen, pilots: Sequence[Hypothesis]) -> Ranking | None:
    """None if no net comes down to the noise, or if there is no noise to speak of."""
    design, winner = screen.design, pilots[0]
    c = screen.coefficients(winner.columns)
    noisy = c @ design.noise_gram @ c > MODEL_FLOOR * design.gram[0, 0]
    if not (noisy and within_noise(design, noise_ratio(design, c) / _PILOT_EXCESS)):
        return None
    # The noise of a residual depends on the law, so search again until the law stays.
    for _ in range(_ROUNDS):
        form = _chi_square_form(design, c)
        ranked = screen.search(form, lambda error: error / CHI_SQUARE_PER_PENALTY)
        if not ranked or ranked[0].columns == winner.columns:
            break
        winner, c = ranked[0], np.zeros(len(c))
        c[list(winner.columns)] = solve(form[np.ix_(winner.columns, winner.columns)])

    (winner, fit), *equals = _best_links(screen, winner)
    best = entry_for(screen, winner, "best", fit)
    if best.fit.limit == "model":
        return None
    if not best.fit.explains:
        return Ranking()
    fitting = [
        other
        for other in screen.challengers(winner, pilots)
        if within_noise(design, noise_ratio(design, screen.coefficients(other.columns)))
    ]
    rivals = [other for other in fitting[:_RIVALS] if _holds_out(screen, other, winner)]
    others = [other for other in pilots if not set(winner.columns) <= set(other.columns)]
    notes = [
        f"another link between {screen.vocabulary.field} and its source fits as well at this noise; "
        "larger amplitudes would tell them apart"
    ]
    others = [*(other._replace(error=0.0) for other, _ in equals), *others]
    return Ranking(rank(screen, best, rivals, others), notes if equals else ())


def _chi_square_form(design: Design, coefficients: np.ndarray) -> np.ndarray:
    if can_whiten(design.reading):
        return whitened_moments(design, coefficients).chi_square_form()
    moments = plain_moments(design, coefficients)
    # A flaw makes idle terms look significant, but only in the blocks that contain it.
    residual = design.residual(least_squares(design.gram, design.noise_gram))
    scatter = block_scatter(design, residual)
    expected = independent_scatter(design, float(residual @ residual))
    uneven = np.sqrt((1 - 2 * np.diag(expected) / (np.diag(scatter) + 1e-300)).clip(0))
    return moments._replace(
        covariance=moments.covariance + scatter * np.outer(uneven, uneven)
    ).chi_square_form()


def _best_links(screen: Screen, winner: Hypothesis) -> list[tuple[Hypothesis, Fit | None]]:
    """The winner with the best form of its source link, then any other form that fits as well.

    A long oscillation resonates with the noise of each form differently, so χ² about one form
    says little about another. On a series, each is cheap enough to fit in full.
    """
    reading, vocabulary = screen.reading, screen.vocabulary
    forms = vocabulary.source_forms()
    own = winner.steps & frozenset().union(*forms)
    if len(reading.shape) > 1 or own not in forms or not can_whiten(reading):
        return [(winner, None)]
    trials = []
    for form in forms:
        hypothesis = screen.hypothesis(winner.steps - own | form)
        if all(
            set(vocabulary.steps[step].requires) <= hypothesis.steps for step in hypothesis.steps
        ):
            fit = fit_at(reading, [vocabulary.columns[j] for j in hypothesis.columns])
            if fit.limit == "noise":
                distance = fit.estimate.noise_ratio * reading.size
                trials.append(
                    (
                        hypothesis._replace(
                            error=distance,
                            loss=hypothesis.penalty + distance / CHI_SQUARE_PER_PENALTY,
                        ),
                        fit,
                    )
                )
    if not trials:
        return [(winner, None)]
    (best, fit), *rest = sorted(trials, key=lambda trial: trial[0].loss)
    close = [
        (h, f)
        for h, f in rest
        if h.error < best.error + _RIVAL_CHI_SQUARE and len(h.columns) <= len(best.columns)
    ]
    return [(best, fit), *close]


def _holds_out(screen: Screen, rival: Hypothesis, winner: Hypothesis) -> bool:
    """Whether a rival, judged by its own noise, gains nothing from the winner's terms."""
    union = [*rival.columns, *(j for j in winner.columns if j not in rival.columns)]
    form = _chi_square_form(screen.design.select(union), screen.coefficients(rival.columns)[union])
    gain = least_error(form, tuple(range(len(rival.columns)))) - least_error(form)
    return gain < _RIVAL_CHI_SQUARE
