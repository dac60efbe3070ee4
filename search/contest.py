"""The contest between all nets for one leading derivative, and what its winner may claim."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ..inet.design import Design
from ..inet.fit import (
    MOST_UNEXPLAINED,
    Fit,
    discretisation_share,
    fit_at,
    noise_doubt,
    rough_fit,
    within_noise,
)
from ..inet.functions import collect
from ..inet.holdout import Split, block_scatter, independent_scatter
from ..inet.integral import IntegralReading
from ..inet.pruning import needed_columns
from ..inet.regression import (
    MODEL_FLOOR,
    least_squares,
    misfit_form,
    noise_ratio,
    plain_moments,
    solve,
)
from ..inet.terms import Term
from ..inet.whitening import can_whiten, whitened_moments
from .astar import Hypothesis, Outcome, least_error, search
from .vocabulary import ORDER_PENALTY, Vocabulary

CHI_SQUARE_PER_PENALTY = 14.0
"""Chance takes one of thirty idle unknowns past this once in two hundred searches."""
LOG_SHARE_PER_PENALTY = 0.8
"""Where the residual is not noise, an unknown must more than halve it."""
_PILOT_LOG_SHARE = 0.35
_HOPELESS = 0.7
_RIVAL_PENALTY = 1.25
_RIVAL_CHI_SQUARE = 9.0
_RIVAL_LOG_SHARE = 0.25
_ROUNDS = 4

Standing = Literal["best", "rival", "refinement", "alternative"]


class Entry(NamedTuple):
    """A hypothesis in the ranking. `columns` index its vocabulary."""

    vocabulary: Vocabulary
    columns: Sequence[int]
    fit: Fit
    penalty: float
    standing: Standing


@dataclass
class Ranking:
    """The winner and its followers; empty if nothing explains the data."""

    entries: list[Entry] = field(default_factory=list)
    isotropic: bool = True
    loss: float = np.inf
    visited: int = 0
    complete: bool = True

    @property
    def exact(self) -> bool:
        return bool(self.entries) and self.entries[0].fit.limit != "model"


class Contest:
    """Ranks by χ² where noise limits the fit, and by the unexplained share where the model does."""

    def __init__(self, reading: IntegralReading, vocabulary: Vocabulary) -> None:
        self.reading, self.vocabulary, self.ranking = reading, vocabulary, Ranking()
        centre = reading.observation.about_centre
        self.centred = [
            collect(
                (Term(centre(term.function), term.along), weight) for term, weight in column.items()
            )
            for column in vocabulary.columns
        ]
        self.design = design = Design.of(reading, self.centred, condition=False)
        form = misfit_form(design.gram, design.noise_gram, 3 * noise_doubt(design))
        self.form, self.floor = form / max(form[0, 0], 1e-300), MODEL_FLOOR

    def run(self) -> Ranking:
        if self.form[0, 0] == 0 or least_error(self.form) > _HOPELESS:
            return self.ranking
        pilots = self._by_share(_PILOT_LOG_SHARE, _HOPELESS)
        if pilots and not self._rank_within_noise(pilots):
            self._rank_by_share(pilots[0])
        return self.ranking

    def _record(self, outcome: Outcome) -> list[Hypothesis]:
        self.ranking.visited += outcome.visited
        self.ranking.complete &= outcome.complete
        return outcome.ranked

    def _by_share(self, per_penalty: float, ceiling: float) -> list[Hypothesis]:
        def loss(share: np.ndarray) -> np.ndarray:
            return np.log(share + self.floor) / per_penalty

        return self._record(
            search(self.vocabulary, self.form, loss, ceiling=ceiling, margin=_RIVAL_PENALTY + 0.1)
        )

    def _least_squares(self, columns: Sequence[int]) -> np.ndarray:
        block, coefficients = np.ix_(columns, columns), np.zeros(len(self.form))
        coefficients[list(columns)] = least_squares(
            self.design.gram[block], self.design.noise_gram[block]
        )
        return coefficients

    def _chi_square_form(self, design: Design, coefficients: np.ndarray) -> np.ndarray:
        if can_whiten(self.reading):
            return whitened_moments(design, coefficients).chi_square_form()
        moments = plain_moments(design, coefficients)
        # A flaw makes idle terms look significant, but only in the blocks that contain it.
        residual = design.residual(least_squares(design.gram, design.noise_gram))
        scatter, expected = (
            block_scatter(design, residual),
            independent_scatter(design, float(residual @ residual)),
        )
        uneven = np.sqrt((1 - 2 * np.diag(expected) / (np.diag(scatter) + 1e-300)).clip(0))
        return moments._replace(
            covariance=moments.covariance + scatter * np.outer(uneven, uneven)
        ).chi_square_form()

    def _rank_within_noise(self, pilots: list[Hypothesis]) -> bool:
        design, winner = self.design, pilots[0]
        c = self._least_squares(winner.columns)
        noisy = c @ design.noise_gram @ c > MODEL_FLOOR * design.gram[0, 0]
        if not (noisy and within_noise(design, noise_ratio(design, c) / 1.5)):
            return False
        # The noise of a residual depends on the law, so search again until the law stays.
        for _ in range(_ROUNDS):
            form = self._chi_square_form(design, c)
            ranked = self._record(
                search(self.vocabulary, form, lambda error: error / CHI_SQUARE_PER_PENALTY)
            )
            if not ranked or ranked[0].columns == winner.columns:
                break
            winner, c = ranked[0], np.zeros(len(c))
            c[list(winner.columns)] = solve(form[np.ix_(winner.columns, winner.columns)])
        entry = self._entry(winner, "best")
        if entry.fit.limit != "noise":
            return False
        if entry.fit.explains:
            rivals = [
                h
                for h in self._challengers(winner, pilots, 0.5)
                if self._survives(h, winner, form, c)
            ]
            self._publish(
                winner,
                entry,
                rivals,
                [h for h in pilots if not set(winner.columns) <= set(h.columns)],
            )
        return True

    def _survives(
        self, rival: Hypothesis, winner: Hypothesis, form: np.ndarray, c: np.ndarray
    ) -> bool:
        """Whether a rival, judged by its own noise, gains nothing from the winner's terms."""
        own, noise = self._least_squares(rival.columns), self.design.noise_gram
        handicap = least_error(form, rival.columns) - least_error(form, winner.columns)
        if handicap * min(1, (c @ noise @ c) / (own @ noise @ own)) > 20 * _RIVAL_CHI_SQUARE:
            return False
        union = [*rival.columns, *(j for j in winner.columns if j not in rival.columns)]
        form = self._chi_square_form(self.design.select(union), own[union])
        gain = least_error(form, tuple(range(len(rival.columns)))) - least_error(form)
        return gain < _RIVAL_CHI_SQUARE

    def _rank_by_share(self, pilot: Hypothesis) -> None:
        if pilot.error > MODEL_FLOOR:
            part = self.design.select(pilot.columns)
            columns = [self.centred[j] for j in pilot.columns]
            self.floor += discretisation_share(
                columns, part, least_squares(part.gram, part.noise_gram)
            )
        ranked = self._on_held_out(self._by_share(LOG_SHARE_PER_PENALTY, 1.5 * MOST_UNEXPLAINED))
        for winner in ranked[:3]:
            entry = self._entry(winner, "best")
            if entry.fit.explains:
                rivals = self._challengers(winner, ranked, _RIVAL_LOG_SHARE)
                self._publish(winner, entry, rivals, [*ranked, pilot])
                return

    def _on_held_out(self, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        """Rank again, by the error on rows that each fit has not seen."""
        split, allowance = Split(self.design), 3 * noise_doubt(self.design)
        train, test = (misfit_form(*part, allowance) for part in (split.train, split.test))

        def judged(hypothesis: Hypothesis) -> Hypothesis:
            block = np.ix_(hypothesis.columns, hypothesis.columns)
            c = solve(train[block])
            share = max(c @ test[block] @ c / max(test[0, 0], 1e-300), 0)
            return hypothesis._replace(
                loss=hypothesis.penalty + np.log(share + self.floor) / LOG_SHARE_PER_PENALTY
            )

        return sorted(map(judged, hypotheses[:20]), key=lambda hypothesis: hypothesis.loss)

    def _challengers(
        self, winner: Hypothesis, others: list[Hypothesis], slack: float
    ) -> list[Hypothesis]:
        """Unrelated nets, hardly more complex than the winner, that leave hardly more."""
        steps, most = (
            self.vocabulary.steps,
            (least_error(self.form, winner.columns) + self.floor) * np.exp(slack),
        )

        def paths(hypothesis: Hypothesis) -> set[object]:
            return {(steps[i].orders, steps[i].fields) for i in hypothesis.steps}

        return [
            other
            for other in others
            if other.error <= most
            and other.penalty <= winner.penalty + _RIVAL_PENALTY
            and not paths(winner) <= paths(other)
            and not other.steps <= winner.steps
            and len(other.steps) <= len(winner.steps)
        ][:3]

    def _entry(self, hypothesis: Hypothesis, standing: Standing) -> Entry:
        fitter = fit_at if standing in ("best", "rival") else rough_fit
        columns = list(hypothesis.columns)
        fit = fitter(self.reading, [self.vocabulary.columns[j] for j in columns])
        needed = needed_columns(fit)
        if 1 < len(needed) < len(columns):
            columns = [columns[j] for j in needed]
            fit = fitter(self.reading, [fit.columns[j] for j in needed])
        penalty = hypothesis.penalty + ORDER_PENALTY * (self.vocabulary.order - 1)
        return Entry(self.vocabulary, columns, fit, penalty, standing)

    def _publish(
        self, winner: Hypothesis, entry: Entry, rivals: list[Hypothesis], others: list[Hypothesis]
    ) -> None:
        ranking, share = self.ranking, least_error(self.form, winner.columns) + self.floor
        ranking.isotropic = all(self.vocabulary.steps[i].isotropic for i in winner.steps)
        ranking.loss = entry.penalty + np.log(share) / LOG_SHARE_PER_PENALTY
        ranking.entries = [entry, *(self._entry(rival, "rival") for rival in rivals)]
        listed = [winner, *rivals]
        for other in others:
            # A net that contains a listed one is news only if it explains clearly more.
            simpler = [h for h in listed if set(h.columns) <= set(other.columns)]
            if len(listed) < 4 and all(
                other.error + self.floor < 0.85 * least_error(self.form, h.columns) for h in simpler
            ):
                listed.append(other)
                standing = "refinement" if winner in simpler else "alternative"
                follower = self._entry(other, standing)
                if all(set(follower.columns) != set(e.columns) for e in ranking.entries):
                    ranking.entries.append(follower)
