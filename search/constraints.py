"""The few basis functions with which a constraint holds best on the data."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch

from ..dec import FormType, InputError
from ..inet.binding import Vector
from ..inet.branches import Branch
from ..inet.design import Design
from ..inet.evaluation import evaluate
from ..inet.fit import fit_at, noise_doubt
from ..inet.functions import Factor, Monomial, arguments
from ..inet.integral import IntegralReading
from ..inet.problem import Problem
from ..inet.regression import misfit_form
from ..inet.terms import (
    Column,
    Jet,
    Term,
    expanded,
    has_inner_derivative,
    linear_term,
    order_in_time,
)
from .arrows import Arrow, join
from .astar import SubsetErrors, least_error
from .vector_moves import components

_TERM_PENALTY = 1.0
"""For each function beyond one on each link."""
_FLATTERY = 20.0
"""The factor on a share with a function of a derivative in it. Smoothing hides some of its noise,
and on one orbit such a function can stand in for a term of the true law."""
_CONSTANT = 0.3
"""A constant counts as this much of a term, since it may only be an offset."""
_LEAST_CONTENT = 0.2
"""What a relation must leave of its lead on unrelated values, or it is an identity."""
_NARROWER, _LEGIBLE = (0.35, 0.5, 0.7), 0.01
_DRAWS = 4000
_TWINS = 0.5
"""The squared correlation from which one lead may be standing in for another."""
_SIGMAS, _WORSE = 4.0, 1.2

Option = tuple[Arrow, Monomial]


class Choice(NamedTuple):
    """The links' functions, the lead first; the share that they leave; and the loss for both.

    `terms` tells which differential equation they make.
    """

    functions: tuple[Option, ...]
    end: FormType
    error: float
    loss: float
    terms: frozenset[Monomial] = frozenset()

    @property
    def branches(self) -> list[Branch]:
        return [arrow.branch(function, self.end) for arrow, function in self.functions]


class _Table(NamedTuple):
    """The branches that end in one variable, and three Gram matrices of their columns.

    They are of the rows, of the rows less their mean, and of unrelated values less theirs.
    `kinds` has each column's order in time, and a number for its set of fields: 0 if that is empty.
    A function of a derivative is read from `smoothed` values, which flatters its share.
    """

    places: dict[Branch, int]
    columns: list[Column]
    forms: np.ndarray
    kinds: np.ndarray
    smoothed: np.ndarray


def readings_for(problem: Problem) -> list[IntegralReading]:
    """The usual reading, and the narrowest in which noise leaves the derivatives legible."""
    first, data = problem.first_reading(), problem.data
    words = ["t", *(2 * direction for direction in data.space[: not data.sites])]
    columns = [{linear_term(field.name, word): 1.0} for field in data.fields for word in words]
    for factor in _NARROWER:
        reading = problem.reading(problem.scale(factor), first.observation)
        design = Design.of(reading, columns, condition=False)
        if (np.diag(design.noise_gram) <= _LEGIBLE * np.diag(design.gram)).all():
            return [first, reading]
    return [first]


class Chooser:
    """Scores constraints from Gram matrices that all hypotheses share.

    Wide weights filter out the harmonics that tell functions apart, so several scales are added.
    """

    def __init__(
        self,
        readings: Sequence[IntegralReading],
        arrows: Sequence[Arrow],
        vectors: tuple[Vector, ...],
        most_terms: int,
        error_loss: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self._readings, self._arrows, self._vectors = readings, arrows, vectors
        self._most_terms = most_terms
        self._observation, self.error_loss = readings[0].observation, error_loss
        self._space, self._draw = self._observation.space, np.random.default_rng(0)
        self.best, self._table = cache(self._best), cache(self._tabled)
        self._values = cache(self._drawn)

    def _best(self, arrows: tuple[Arrow, ...]) -> Choice:
        table = self._table(end := join(arrows))
        best = Choice((), end, 1.0, float(self.error_loss(np.ones(()))))
        options = [(a, f) for a in arrows for f in a.basis if a.branch(f, end) in table.places]
        places = np.array([table.places[a.branch(f, end)] for a, f in options], int)
        owners, kinds = [arrows.index(arrow) for arrow, _ in options], table.kinds[places]
        orders, fields = kinds.T
        for lead in np.flatnonzero((orders == orders.max(initial=0)) & (fields > 0)):
            order = np.r_[lead, :lead, lead + 1 : len(options)]
            alike, varies = (kinds[order] == kinds[lead]).all(axis=1), fields[order] > 0
            most = max(self._most_terms, len(arrows))
            chosen = _subsets(tuple(owners[j] for j in order), len(arrows), most)
            # Terms of one order in time, in one field, describe only its spectrum.
            if not len(chosen := chosen[chosen[:, varies & ~alike].any(axis=1)]):
                continue
            shares, chance = _shares(
                table.forms[:, *np.ix_(places[order], places[order])], chosen, alike
            )
            extra = (chosen @ np.where(varies, 1, _CONSTANT) + 1 - len(arrows)).clip(0)
            smoothed = table.smoothed[places[order]]
            doubts = np.where(smoothed[0] | chosen[:, smoothed].any(axis=1), _FLATTERY, 1)
            losses = self.error_loss(doubts * shares) + _TERM_PENALTY * extra
            losses[~(chance > _LEAST_CONTENT)] = np.inf
            if losses[index := int(losses.argmin())] < best.loss:
                used = [lead, *order[chosen[index]]]
                functions = tuple(options[j] for j in used)
                best = Choice(functions, end, shares[index], losses[index])
        return self._with_terms(best)

    def plainest(self, choice: Choice) -> Choice:
        """The choice with x for sin x and the like, where the data cannot tell them apart.

        Shares alone do not settle that: between such twins they differ by chance.
        """
        for index, (arrow, function) in enumerate(choice.functions):
            plainer = (f for f in arrow.basis if f and _intricacy(f) < _intricacy(function))
            for twin in ((arrow, f) for f in sorted(plainer, key=_intricacy)):
                functions = (*choice.functions[:index], twin, *choice.functions[index + 1 :])
                if self._does_without(functions, (arrow, function), index, choice.end):
                    choice = choice._replace(functions=functions)
                    break
        return self._with_terms(choice)

    def _does_without(
        self, functions: Sequence[Option], old: Option, index: int, end: FormType
    ) -> bool:
        """Whether the function at `index` fits as well as an old one did."""
        table = self._table(end)
        places = [table.places.get(a.branch(f, end), -1) for a, f in (*functions, old)]
        if -1 in places or len(set(places)) < len(places):
            return False
        both = places[:-1], [*places[:index], places[-1], *places[index + 1 : -1]]
        after, before = (least_error(table.forms[0][np.ix_(own, own)]) for own in both)
        (first, shared), (_, second) = table.forms[2][np.ix_(*[[places[index], places[-1]]] * 2)]
        # The table's narrow reading shows harmonics that a fit's wide one filters out.
        if not (after < _WORSE * before if index else shared**2 > _TWINS * first * second):
            return False
        try:
            laws = ([table.columns[place] for place in own] for own in both)
            plain, other = (fit_at(self._readings[0], columns) for columns in laws)
        except InputError:
            return False
        if not index:
            # Two leads have noise of different kinds, so their χ² do not compare.
            return plain.limit != "model" or plain.share - plain.noise_share < _WORSE * other.share
        excess = plain.estimate.noise_ratio - other.estimate.noise_ratio
        rows = 2 / max(plain.estimate.fluctuation, other.estimate.fluctuation) ** 2
        return bool(rows * excess < _SIGMAS**2 * max(other.estimate.noise_ratio, 1))

    def _with_terms(self, choice: Choice) -> Choice:
        table = self._table(choice.end)
        columns = (table.columns[table.places[branch]] for branch in choice.branches)
        return choice._replace(
            terms=frozenset(f for c in columns for f in expanded(c, self._space))
        )

    def _tabled(self, end: FormType) -> _Table:
        reaching = [arrow for arrow in self._arrows if arrow.reaches(end)]
        parts = {b: self._parts(b) for b in (a.branch(f, end) for a in reaching for f in a.basis)}
        parts = {branch: own for branch, own in parts.items() if own}
        forms = np.zeros((3, len(parts), len(parts)))
        directions = sorted({direction for own in parts.values() for direction in own})
        for direction in directions:
            columns = [own.get(direction, {}) for own in parts.values()]
            form = np.sum([_mean_products(reading, columns) for reading in self._readings], axis=0)
            sums = (evaluate(expanded(c, self._space).items(), self._values) for c in columns)
            values = torch.stack([each.expand(_DRAWS) for each in sums]).nan_to_num(0, 0, 0)
            varying = form - np.outer(form[-1], form[-1]) / form[-1, -1]
            forms += (
                form[:-1, :-1],
                varying[:-1, :-1],
                np.cov(values.numpy()).reshape(forms.shape[1:]),
            )
        first = [own[min(own)] for own in parts.values()]
        smoothed = np.array(list(map(has_inner_derivative, first)), bool)
        return _Table(
            {branch: j for j, branch in enumerate(parts)}, first, forms, _kinds(first), smoothed
        )

    def _parts(self, branch: Branch) -> dict[str, Column]:
        """A branch's components; none if it vanishes, or cannot be evaluated on this data."""
        parts = {d: c for d, c in components(branch, self._vectors, self._space).items() if c}
        try:
            for column in parts.values():
                self._readings[0].rows(list(self._observation.terms_of(column)))
        except InputError:
            return {}
        return parts

    def _drawn(self, jet: Jet) -> torch.Tensor:
        """Values that a derivative takes, drawn apart from those of every other."""
        values = self._observation.pointwise({Term((Factor(jet),)): 1.0}).reshape(-1)
        return values[torch.from_numpy(self._draw.integers(len(values), size=_DRAWS))]


def _mean_products(reading: IntegralReading, columns: Sequence[Column]) -> np.ndarray:
    """The mean products of the columns and of 1, noise aside."""
    design = Design.of(reading, [*columns, {Term(()): 1.0}], condition=False)
    return misfit_form(design.gram, design.noise_gram, 3 * noise_doubt(design)) / reading.size


def _shares(
    forms: np.ndarray, chosen: np.ndarray, alike: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What each set of columns leaves of the lead: on the data, and on unrelated values.

    A constant, and columns `alike` to the lead, get no credit for explaining it.
    """
    form, varying, chance = forms
    errors, scaled = SubsetErrors(form).of(chosen)
    alone = SubsetErrors(varying[np.ix_(alike, alike)]).of(chosen[:, alike])[0]
    sizes = np.sqrt(np.diag(form).clip(1e-300))
    scaled[:, 0] = 1
    values = scaled * sizes[0] / sizes
    with np.errstate(all="ignore"):
        shares = np.fmin(errors / alone, 1)
        return shares, (values @ chance * values).sum(axis=1) / chance[0, 0]


def _intricacy(function: Monomial) -> float:
    """A power's degree; any other function comes after all powers."""
    plain = all(f.polynomial and isinstance(f.argument, Jet) for f in function)
    return sum(factor.power for factor in function) if plain else np.inf


def _kinds(columns: Sequence[Column]) -> np.ndarray:
    fields = [{jet.name for term in c for jet in arguments(term.function)} for c in columns]
    numbers = map([set(), *fields].index, fields)
    return np.array([list(map(order_in_time, columns)), list(numbers)], int).T


@lru_cache(maxsize=256)
def _subsets(owners: tuple[int, ...], links: int, most: int) -> np.ndarray:
    """Every choice of up to `most` functions that has the first, which is left unmarked, and one
    of each link. `owners` has each function's link."""
    chosen = [
        list(own)
        for size in range(max(links - 1, 1), most)
        for own in combinations(range(1, len(owners)), size)
        if len({owners[0], *(owners[j] for j in own)}) == links
    ]
    marks = np.zeros((len(chosen), len(owners)), bool)
    for row, own in zip(marks, chosen, strict=True):
        row[own] = True
    return marks
