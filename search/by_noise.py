"""Ranking where noise limits the fit: every unknown must lower χ² by more than chance would."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..inet.design import MODEL_FLOOR, Design
from ..inet.factorised import can_factorise
from ..inet.fit import Fit, fit_at, within_noise
from ..inet.holdout import block_scatter, independent_scatter
from ..inet.regression import Moments, least_squares, noise_ratio, plain_moments, solve
from ..inet.whitening import whitened_moments
from .astar import Hypothesis, least_error
from .by_share import LOG_SHARE_PER_PENALTY, regraded
from .ranking import Ranking, entry_for, rank
from .screen import Screen

CHI_SQUARE_PER_PENALTY = 14.0
"""Chance takes one of thirty idle unknowns past this once in two hundred searches."""
_RIVAL_CHI_SQUARE = 9.0
_PILOT_EXCESS = 1.5
"""A first guess may lack a term, and so leave this much more than the noise."""
_MOST_CHI_SQUARE_PER_COLUMN = 5.0
_COARSE = 5.0
_ROUNDS = 4
_RIVALS = 3
_DROWNED = 4.0
_DROWNED_SHARE = 0.1


def rank_by_noise(screen: Screen, pilots: Sequence[Hypothesis]) -> Ranking | None:
    """None if no net comes down to the noise, or if there is no noise to speak of."""
    start = _start(screen, pilots)
    if start is None or _rows_err(screen, start):
        return None
    (*earlier, last), c = _settle(screen, start)
    # Terms that each remove a little of a large χ² only patch a misfit that no law explains.
    if (
        earlier
        and screen.vocabulary.space
        and last.error > _MOST_CHI_SQUARE_PER_COLUMN * len(screen.form)
    ):
        return None
    # Coefficients that came with new terms may have run away, so they are no start for a fit.
    near = None if earlier or not screen.vocabulary.space else screen.uncentred(last.columns, c)
    (winner, fit), *equals = _final(screen, last, near, [*earlier, *_other_links(screen, last)])
    best = entry_for(screen, winner, "best", fit)
    if best.fit.limit == "model" or not _stands_out(best.fit):
        return None
    if not best.fit.explains:
        return Ranking()
    plausible = [h for h in screen.challengers(winner, pilots) if _is_plausible(screen, h, winner)]
    rivals = [other for other in plausible[:_RIVALS] if _holds_out(screen, other, winner)]
    equals = [other for other, _ in equals if other not in screen.challengers(winner, [other])]
    others = [other for other in pilots if not set(winner.columns) <= set(other.columns)]
    note = (
        f"another form of the link from {screen.vocabulary.field} to its source fits as well "
        "at this noise; larger amplitudes would tell them apart"
    )
    return Ranking(
        rank(screen, best, rivals, [*equals, *others]),
        [note] if equals else (),
        winner.penalty > start.penalty + 1,
    )


def _rows_err(screen: Screen, start: Hypothesis) -> bool:
    """Whether sampling is so coarse that χ² would ask for terms against the rows' own error."""
    observation = screen.reading.observation
    profile = observation.profiles[screen.vocabulary.field]
    if min(profile.samples_per_wave(observation.data)) > _COARSE:
        return False
    error = regraded(screen, start)[0] / _noise(screen, start)[0]
    return error * screen.reading.independent > CHI_SQUARE_PER_PENALTY


def _charge(screen: Screen) -> float:
    return CHI_SQUARE_PER_PENALTY * screen.design.unevenness


def _stands_out(fit: Fit) -> bool:
    """Terms that barely leave their error bars are no law."""
    return bool((abs(fit.coefficients) >= 2.5 * fit.errors).all())


def _noise(screen: Screen, hypothesis: Hypothesis) -> tuple[float, float]:
    """The share of the lead that noise leaves, and the residual as a multiple of that."""
    design, c = screen.design, screen.coefficients(hypothesis.columns)
    return c @ design.noise_gram @ c / design.gram[0, 0], noise_ratio(design, c)


def _start(screen: Screen, pilots: Sequence[Hypothesis]) -> Hypothesis | None:
    """A frugal net near the noise, since χ² is better at adding terms than at removing them."""
    frugal = sorted(
        pilots, key=lambda h: h.penalty + np.log(h.error + screen.floor) / LOG_SHARE_PER_PENALTY
    )
    for pilot in (*frugal[:3], pilots[0]):
        share, ratio = _noise(screen, pilot)
        if share > MODEL_FLOOR and within_noise(screen.design, ratio / _PILOT_EXCESS):
            return pilot
    return None


def _settle(screen: Screen, start: Hypothesis) -> tuple[list[Hypothesis], np.ndarray]:
    """The winners of successive searches, and the last one's coefficients.

    A residual's noise, and so χ², depends on the law.
    """
    winners, c = [start], screen.coefficients(start.columns)
    for _ in range(_ROUNDS):
        form = _moments(screen.design, c, allow_flaws=True).chi_square_form()
        ranked = screen.search(form, lambda error: error / _charge(screen))
        settled = not ranked or any(ranked[0].columns == winner.columns for winner in winners)
        winners += [] if settled else ranked[:1]
        columns, c = list(winners[-1].columns), np.zeros(len(c))
        c[columns] = solve(form[np.ix_(columns, columns)])
        if settled:
            break
    return winners, c


def _moments(design: Design, coefficients: np.ndarray, allow_flaws: bool) -> Moments:
    if can_factorise(design.reading):
        with suppress(np.linalg.LinAlgError):
            return whitened_moments(design, coefficients)
    moments = plain_moments(design, coefficients)
    if not allow_flaws:
        return moments
    # A flaw makes idle terms look significant, but only in the blocks that contain it.
    residual = design.residual(least_squares(design.gram, design.noise_gram))
    scatter = block_scatter(design, residual)
    expected = independent_scatter(design, float(residual @ residual))
    uneven = np.sqrt((1 - 2 * np.diag(expected) / (np.diag(scatter) + 1e-300)).clip(0))
    return moments._replace(covariance=moments.covariance + scatter * np.outer(uneven, uneven))


def _other_links(screen: Screen, winner: Hypothesis) -> list[Hypothesis]:
    """On a series, the winner with each other form of its source link.

    A long oscillation resonates with the noise of each form differently, so χ² about one form
    says little about another.
    """
    if len(screen.reading.shape) > 1 or not can_factorise(screen.reading):
        return []
    if not screen.reading.stencils[0].totals().any():
        return []
    steps, forms = screen.vocabulary.steps, screen.vocabulary.source_forms()
    own = winner.steps & frozenset().union(*forms)
    if own not in forms:
        return []
    nets = [winner.steps - own | form for form in forms if form != own]
    nets = [net for net in nets if all(set(steps[s].requires) <= net for s in net)]
    return [h for h in map(screen.hypothesis, nets) if h.penalty <= screen.most_penalty]


def _final(
    screen: Screen, winner: Hypothesis, near: np.ndarray | None, others: Sequence[Hypothesis]
) -> list[tuple[Hypothesis, Fit]]:
    """The best finalist when each is fitted in full, then those of its size that fit as well."""

    def trial(hypothesis: Hypothesis) -> tuple[float, Hypothesis, Fit]:
        columns = [screen.vocabulary.columns[j] for j in hypothesis.columns]
        fit = fit_at(screen.reading, columns, near if hypothesis is winner else None)
        distance = (
            fit.estimate.noise_ratio * screen.reading.size if fit.estimate.whitened else np.inf
        )
        return distance, hypothesis._replace(error=screen.share(hypothesis)), fit

    trials = [trial(winner)]
    # Only whitened fits have a χ² that compares between laws.
    if can_factorise(screen.reading) and (
        trials[0][2].estimate.whitened or trials[0][2].limit == "model"
    ):
        trials += map(trial, {h.columns: h for h in others if h.columns != winner.columns}.values())
    trials.sort(key=lambda each: each[1].penalty + each[0] / _charge(screen))
    (least, best, fit), *rest = trials
    close = [(h, f) for distance, h, f in rest if distance < least + _RIVAL_CHI_SQUARE]
    return [(best, fit), *((h, f) for h, f in close if len(h.columns) == len(best.columns))]


def _is_plausible(screen: Screen, rival: Hypothesis, winner: Hypothesis) -> bool:
    """A net that passes only because noise drowns its terms is no rival."""
    design, (share, ratio) = screen.design, _noise(screen, rival)
    winner_share, winner_ratio = _noise(screen, winner)
    own = list(set(rival.columns) - set(winner.columns))
    silent = np.diag(design.gram)[own] < (1.5 + screen.allowance) * np.diag(design.noise_gram)[own]
    least = 0 if design.reading.observation.data.sites else _DROWNED_SHARE
    drowned = share > max(_DROWNED * winner_share, least)
    drowned &= rival.penalty > winner.penalty + 0.2
    fits = ratio < max(1, winner_ratio) * (1 + screen.allowance)
    return bool(fits and not (drowned or silent.any()))


def _holds_out(screen: Screen, rival: Hypothesis, winner: Hypothesis) -> bool:
    """Whether a rival, judged by its own noise, gains nothing from the winner's terms."""
    union = [*rival.columns, *(j for j in winner.columns if j not in rival.columns)]
    own = screen.coefficients(rival.columns)[union]
    form = _moments(screen.design.select(union), own, allow_flaws=False).chi_square_form()
    gain = least_error(form, tuple(range(len(rival.columns)))) - least_error(form)
    # Dismissing a rival makes a verdict confident, so it takes as much evidence as a new term.
    return gain < CHI_SQUARE_PER_PENALTY
