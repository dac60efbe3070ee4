"""A* over nets, simple first. The loss is a penalty for the net plus a function of its error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .vocabulary import Vocabulary

MAX_PENALTY = 12.0
MAX_STATES = 100_000
_BATCH = 96
_KEPT = 60
_RIDGE = 1e-13


class Hypothesis(NamedTuple):
    """A complete net that the search visited: its steps, their columns, and its scores."""

    steps: frozenset[int]
    columns: tuple[int, ...]
    penalty: float
    error: float = np.nan
    loss: float = np.nan


@dataclass(frozen=True)
class Outcome:
    """The hypotheses of least loss, best first. `complete` is false if the budget ran out."""

    ranked: list[Hypothesis]
    visited: int
    complete: bool


class SubsetErrors:
    """min cᵀ form c over many sets of columns at once, with the leading coefficient 1."""

    def __init__(self, form: np.ndarray) -> None:
        sizes = np.sqrt(np.diag(form).clip(1e-300))
        self.unit = form[0, 0]
        self.form = form / np.outer(sizes, sizes)

    def of(
        self, columns: np.ndarray, forms: np.ndarray | None = None, which: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Errors and coefficients for boolean rows of columns, each on one of `forms`."""
        forms = self.form[None] if forms is None else forms
        layer = np.zeros((len(columns), 1), int) if which is None else which[:, None]
        chosen = np.argsort(~columns, axis=1, kind="stable")[:, : max(columns.sum(axis=1).max(), 1)]
        real = np.take_along_axis(columns, chosen, 1)
        sides = forms[layer, 0, chosen] * real
        systems = forms[layer[..., None], chosen[..., None], chosen[:, None]] * (
            real[..., None] & real[:, None]
        )
        diagonal = np.arange(chosen.shape[1])
        systems[:, diagonal, diagonal] += _RIDGE + ~real
        solutions = np.linalg.solve(systems, sides[..., None])[..., 0]
        coefficients = np.zeros(columns.shape)
        np.put_along_axis(coefficients, chosen, -solutions, 1)
        return (forms[layer[:, 0], 0, 0] - (sides * solutions).sum(axis=1)).clip(
            0
        ) * self.unit, coefficients

    def with_later_steps(self, incidence: np.ndarray) -> np.ndarray:
        """Form k has the columns of steps k and later projected out."""
        forms = [self.form]
        for columns in incidence[::-1]:
            form = forms[-1]
            for j in np.flatnonzero(columns):
                form = form - np.outer(form[j], form[j]) / (max(form[j, j], 0) + _RIDGE)
            forms.append(form)
        return np.array(forms[::-1])


def least_error(form: np.ndarray, columns: tuple[int, ...] | None = None) -> float:
    """The error of one set of columns, or of all of them."""
    chosen = np.isin(np.arange(len(form)), range(len(form)) if columns is None else columns)
    chosen[0] = False
    return float(SubsetErrors(form).of(chosen[None])[0][0])


def search(
    vocabulary: Vocabulary,
    form: np.ndarray,
    error_loss: Callable[[np.ndarray], np.ndarray],
    *,
    ceiling: float = np.inf,
    margin: float = 0.0,
    most_penalty: float = MAX_PENALTY,
) -> Outcome:
    """Minimise penalty + `error_loss`(error) over nets whose error is below `ceiling`.

    A net grows only by steps that come later in a fixed order, so each is met once. Nothing that
    descends from it has less error than it has with all later steps, which bounds their loss from
    below. No net within `margin` of the best is lost.
    """
    errors = SubsetErrors(form)
    order = _promising_first(vocabulary, errors)
    incidence, surcharges = vocabulary.incidence[order], vocabulary.surcharges[np.ix_(order, order)]
    penalties = np.array([vocabulary.steps[i].penalty for i in order])
    requires = np.array([np.isin(order, vocabulary.steps[i].requires) for i in order], dtype=float)
    cheapest = np.r_[np.minimum.accumulate(penalties[::-1])[::-1], np.inf]
    swept, positions = errors.with_later_steps(incidence), np.arange(len(order))

    # The frontier: each net's steps, next position, penalty, and its descendants' least error loss.
    nets, nexts = np.zeros((1, len(order)), bool), np.zeros(1, int)
    costs, bounds = np.zeros(1), error_loss(swept[:1, 0, 0].clip(0) * errors.unit)
    best, visited, records = np.inf, 0, []
    while visited < MAX_STATES:
        outlook = costs + cheapest[nexts] + bounds
        queue = np.argsort(outlook)[
            : np.count_nonzero(np.isfinite(outlook) & (outlook <= best + margin))
        ]
        if not len(queue):
            break
        taken, waiting = queue[:_BATCH], queue[_BATCH:]
        totals = costs[taken, None] + penalties + nets[taken] @ surcharges
        allowed = (positions >= nexts[taken, None]) & (
            np.logical_not(nets[taken]) @ requires.T == 0
        )
        parent, step = np.nonzero(
            allowed & (totals <= most_penalty) & (totals + bounds[taken, None] <= best + margin)
        )
        children, cost = nets[taken[parent]], totals[parent, step]
        children[np.arange(len(step)), step] = True
        frontier = [part[waiting] for part in (nets, nexts, costs, bounds)]
        if len(step):
            columns = children @ incidence.astype(float) > 0
            error, coefficients = errors.of(columns)
            valid = (error < ceiling) & (coefficients[:, vocabulary.nonpositive] <= 0).all(axis=1)
            loss = np.where(valid, cost + error_loss(error), np.inf)
            best, visited = min(best, loss.min()), visited + len(step)
            records.append((children, columns, cost, error, loss))
            least = errors.of(columns, swept, step + 1)[0]
            grown = children, step + 1, cost, np.where(least < ceiling, error_loss(least), np.inf)
            frontier = [np.concatenate(pair) for pair in zip(frontier, grown, strict=True)]
        nets, nexts, costs, bounds = frontier

    if not records:
        return Outcome([], 0, True)
    nets, columns, cost, error, loss = (np.concatenate(part) for part in zip(*records, strict=True))
    ranked = [
        Hypothesis(
            frozenset(order[nets[i]].tolist()),
            (0, *np.flatnonzero(columns[i]).tolist()),
            *(float(score[i]) for score in (cost, error, loss)),
        )
        for i in np.argsort(loss, kind="stable")[: min(_KEPT, np.isfinite(loss).sum())]
    ]
    return Outcome(ranked, visited, visited < MAX_STATES)


def _promising_first(vocabulary: Vocabulary, errors: SubsetErrors) -> np.ndarray:
    """Steps that the full fit misses most come first, so that nets without them are cut early."""
    steps, incidence = vocabulary.steps, vocabulary.incidence
    order: list[int] = []

    def place(step: int) -> None:
        if step not in order:
            for required in steps[step].requires:
                place(required)
            order.append(step)

    for _ in range(min(6, len(steps))):
        error = errors.of(incidence | incidence[order].any(axis=0))[0]
        error[order] = np.inf
        place(int(error.argmin()))
    for step in sorted(range(len(steps)), key=lambda i: steps[i].penalty):
        place(step)
    return np.array(order)
