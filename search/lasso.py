"""The paper's baseline, as in PDE-FIND: LASSO on pointwise derivatives of the search's columns."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..inet.problem import Problem
from ..inet.regression import inverse
from ..inet.rival_rows import Rule
from ..inet.rivals import RivalFit, RivalReading
from ..inet.terms import Column
from .suited import vocabularies

_LOG_SHARE_PER_TERM = 0.5
"""A term must take off 40% of what is left on held-out rows."""
_FLOOR = 1e-6
_MOST_TERMS = 20
_SECOND_ORDER_GAIN = 0.3
"""A law of first order implies one of second, so that one must leave clearly less."""


class Selection(NamedTuple):
    """The columns that LASSO kept, the leading one first, and their refitted coefficients."""

    columns: Sequence[Column]
    fit: RivalFit


def lasso_law(problem: Problem, field: str, rule: Rule, order: int | None = None) -> Selection:
    """A sparse law for a time derivative of `field`: of that `order`, or of the better of two."""
    if order is None:
        first, second = (lasso_law(problem, field, rule, n) for n in (1, 2))
        gains = second.fit.unexplained + _FLOOR < _SECOND_ORDER_GAIN * first.fit.unexplained
        # A derivative that only other time derivatives explain says nothing new.
        lifted = all("t" in term.along for column in second.columns for term in column)
        return second if (gains and not lifted) or len(first.columns) == 1 else first
    vocabulary = next(vocabularies(problem, field, order))
    # Columns that contain the leading derivative would explain its noise.
    columns = [
        c for c, own in zip(vocabulary.columns, vocabulary.nonpositive, strict=True) if not own
    ]
    train, test = RivalReading(problem.whole, rule, columns).grams
    kept = select(train, test, [not any(t.function for t in c) for c in columns].index(True))
    block = np.ix_(kept, kept)
    return Selection([columns[j] for j in kept], RivalFit.of(train[block], test[block]))


def select(train: np.ndarray, test: np.ndarray, constant: int) -> list[int]:
    """The best support on the LASSO path, by held-out error and size after least squares.

    The column at `constant` is the intercept, which is not penalised.
    """
    from sklearn.linear_model import lars_path_gram

    def cost(support: tuple[int, ...]) -> float:
        block = np.ix_([0, *support], [0, *support])
        share = RivalFit.of(train[block], test[block]).unexplained
        return np.log(share + _FLOOR) + _LOG_SHARE_PER_TERM * len(support)

    centred = train - np.outer(train[constant], train[constant]) / train[constant, constant]
    varying = np.flatnonzero(np.diag(centred) > 1e-13 * np.diag(train))
    if 0 not in varying or len(varying) == 1:
        return [0]
    sizes = np.sqrt(np.diag(centred)[varying])
    gram = centred[np.ix_(varying, varying)] / np.outer(sizes, sizes)
    with warnings.catch_warnings(action="ignore"):  # lap(u) repeats u_xx and u_yy
        path = lars_path_gram(gram[1:, 0], gram[1:, 1:], n_samples=1, method="lasso")[2]
    # Rounding may end the path before least squares, which keeps every column.
    steps = [*(step for step in path.T != 0 if step.sum() <= _MOST_TERMS), np.ones(len(path), bool)]
    supports: set[tuple[int, ...]] = {()}
    for step in steps:
        # The path keeps early stand-ins for terms that enter later, so each support is thinned.
        support = (constant, *varying[1:][step].tolist())
        while support not in supports:
            supports.add(support)
            support = _without_weakest(train, support)
    return [0, *sorted(min(sorted(s for s in supports if len(s) <= _MOST_TERMS), key=cost))]


def _without_weakest(gram: np.ndarray, support: tuple[int, ...]) -> tuple[int, ...]:
    """Without the column whose loss raises the squared residual least."""
    response = inverse(gram[np.ix_(support, support)])
    weakest = np.argmin((response @ gram[support, 0]) ** 2 / np.diag(response).clip(1e-300))
    return support[:weakest] + support[weakest + 1 :]
