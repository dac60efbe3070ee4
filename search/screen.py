"""A vocabulary on the data: every path's column, computed once and shared by all nets."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from ..inet.centring import centred, highest_centred
from ..inet.design import Design, as_matrix
from ..inet.fit import noise_doubt
from ..inet.integral import IntegralReading
from ..inet.regression import least_squares, misfit_form
from .astar import MAX_PENALTY, Hypothesis, least_error, search
from .vocabulary import Vocabulary

RIVAL_PENALTY = 1.25
"""A rival may be this much less simple than the winner: a higher derivative, not one more term."""
_ROWS_PER_PENALTY = 2.8
"""Enough unknowns fit any curve that has few features: a cubic link, for one, any decay."""
_FEW_PLACES, _PENALTY_AT_FEW_PLACES = 4, 3.0
"""Read at one place, each derivative in space is just one more series to regress on."""


class Screen:
    """Runs searches on one design. Errors in `form` are shares of the lead, noise aside."""

    def __init__(self, reading: IntegralReading, vocabulary: Vocabulary) -> None:
        self.reading, self.vocabulary = reading, vocabulary
        self._centres = reading.observation.centres
        self.columns = [highest_centred(c, self._centres) for c in vocabulary.columns]
        self.design = Design.of(reading, self.columns, condition=False)
        self.allowance = 3 * noise_doubt(self.design)
        form = misfit_form(self.design.gram, self.design.noise_gram, self.allowance)
        self.form, self.floor = form / max(form[0, 0], 1e-300), self.design.floor
        self.most_penalty = min(MAX_PENALTY, max(reading.independent / _ROWS_PER_PENALTY, 2.4))
        if vocabulary.space and prod(reading.shape[1:]) < _FEW_PLACES:
            self.most_penalty = min(self.most_penalty, _PENALTY_AT_FEW_PLACES)
        self.complete = True

    def search(
        self, form: np.ndarray, loss: Callable[[np.ndarray], np.ndarray], **limits: float
    ) -> list[Hypothesis]:
        outcome = search(self.vocabulary, form, loss, most_penalty=self.most_penalty, **limits)
        self.complete &= outcome.complete
        return outcome.ranked

    def search_by_share(self, log_share_per_penalty: float, ceiling: float) -> list[Hypothesis]:
        """The nets that leave less than `ceiling`, ranked by penalty and log unexplained share."""

        def loss(share: np.ndarray) -> np.ndarray:
            return np.log(share + self.floor) / log_share_per_penalty

        if self.form[0, 0] == 0 or least_error(self.form) > ceiling:
            return []
        return self.search(self.form, loss, ceiling=ceiling, margin=RIVAL_PENALTY + 0.1)

    def share(self, hypothesis: Hypothesis) -> float:
        return least_error(self.form, hypothesis.columns) + self.floor

    def hypothesis(self, steps: frozenset[int]) -> Hypothesis:
        """The net that some steps build, not yet scored."""
        chosen = np.isin(np.arange(len(self.vocabulary.steps)), list(steps))
        columns = np.flatnonzero(self.vocabulary.incidence[chosen].any(axis=0)).tolist()
        own = sum(self.vocabulary.steps[step].penalty for step in steps)
        return Hypothesis(
            steps, (0, *columns), own + float(chosen @ self.vocabulary.surcharges @ chosen) / 2
        )

    def coefficients(self, columns: Sequence[int]) -> np.ndarray:
        """A net's least-squares coefficients, with zeros for the columns that it lacks."""
        block, values = np.ix_(columns, columns), np.zeros(len(self.form))
        values[list(columns)] = least_squares(
            self.design.gram[block], self.design.noise_gram[block]
        )
        return values

    def uncentred(self, columns: Sequence[int], coefficients: np.ndarray) -> np.ndarray:
        """A net's coefficients, from those of `columns` here to those of the vocabulary's."""
        plain = [centred(self.vocabulary.columns[j], self._centres) for j in columns]
        own, moved = np.hsplit(as_matrix([*plain, *(self.columns[j] for j in columns)])[1], 2)
        law = moved.T @ moved @ coefficients[list(columns)]
        return np.r_[1, np.linalg.lstsq(moved.T @ own, law)[0][1:]]

    def challengers(self, winner: Hypothesis, others: Sequence[Hypothesis]) -> list[Hypothesis]:
        """Nets that are hardly more complex than the winner, and do without one of its paths."""

        def paths(hypothesis: Hypothesis) -> set[object]:
            return {self.vocabulary.steps[step].path for step in hypothesis.steps}

        return [
            other
            for other in others
            if other.penalty <= winner.penalty + RIVAL_PENALTY
            and len(other.steps) <= len(winner.steps)
            and not paths(winner) <= paths(other)
            and not other.steps <= winner.steps
        ]
