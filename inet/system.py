"""Fitting a whole net: every equation, with shared unknowns and with links of any form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..dec import InputError
from .algebra import linear_combination, substitute
from .design import Design
from .fit import Fit
from .functions import (
    BRACKET,
    INTEGRAL,
    Call,
    Factor,
    Monomial,
    Polynomial,
    Unknown,
    arguments,
    atoms,
    named,
    partial_of_sum,
)
from .links import Learnt, Shape, coefficient, link_of, of_shapes, resolved, spline_shapes
from .observation import Observation
from .problem import Problem
from .refit import fit_law, with_scheme
from .regression import inverse
from .sharing import Estimates, shared
from .terms import Column, as_column, time_order
from .training import Equation, inner_unknowns, train
from .unfolding import Unfolding, by_unknown, leading_term, monic

Parts = dict[Monomial, Column]

_STEPS = 8
_SETTLED = 0.2
"""A step under this many standard errors ends the Gauss-Newton iteration."""
_TRAINING_SAMPLES = 120_000
_CHI_SQUARE_PER_SHAPE = 2.5
_WORTH_A_SHAPE = 0.5
_LEAST_LEAD = 0.1


@dataclass(frozen=True, eq=False)
class Solution:
    """A fitted net. The coefficients of `fits[i]` belong to the products of unknowns `keys[i]`.

    `forms` has what each named link came to be, `inputs` a sample of its inputs, and `learnt`
    the links that have no formula.
    """

    unfolding: Unfolding
    fits: Sequence[Fit]
    keys: Sequence[Sequence[Monomial]]
    estimates: Estimates
    forms: Mapping[str, Polynomial] = field(default_factory=dict)
    inputs: Mapping[str, Tensor] = field(default_factory=dict)
    learnt: frozenset[str] = frozenset()

    def numeric(self, column: Column) -> Column:
        """A column of the net with its links written out, and with the unknowns' values."""
        column = resolved(column, self.forms)
        repeated = dict.fromkeys(inner_unknowns([column]), 0j)
        return with_values(column, repeated | self.estimates.values)

    def parts(self) -> list[Parts]:
        """Each equation's columns, with numbers inside functions and learnt links by name."""
        given = {name: form for name, form in self.forms.items() if name not in self.learnt}
        values = {u: complex(f"{value:.7g}") for u, value in self.estimates.values.items()}
        return [
            {k: with_values(c, values) for k, c in _parts(balance, given).items()}
            for balance in balances_of(self.unfolding)
        ]

    def by_name(self) -> list[Column]:
        """Each equation with numbers for its unknowns, and its learnt links by name."""
        return [
            linear_combination((column, self.estimates.of(key)) for key, column in own.items())
            for own in self.parts()
        ]


def with_values(column: Column, values: Mapping[Unknown, complex]) -> Column:
    """The column with numbers for the unknowns that have them."""

    def number(atom: Any) -> Polynomial | None:
        return {(): values[atom].real} if isinstance(atom, Unknown) and atom in values else None

    parts = []
    for key, own in by_unknown(column).items():
        weight = np.prod([values[f.argument] ** f.power for f in key if f.argument in values]).real
        rest = tuple(factor for factor in key if factor.argument not in values)
        for term, share in own.items():
            function = substitute([((*rest, *term.function), share)], number)
            parts.append((as_column(function, term.along), float(weight)))
    return linear_combination(parts)


def balances_of(unfolding: Unfolding) -> list[Column]:
    """The equations of a net, without those that hold identically."""
    return [dict(column) for column in unfolding.balances().values() if column]


def calls_in(columns: Sequence[Column]) -> list[Call]:
    """The named links, inner ones first."""
    found = (call for column in columns for term in column for call in atoms(term.function, Call))
    return [call for call in dict.fromkeys(found) if call.name not in (BRACKET, INTEGRAL)]


def leading_field(column: Column) -> str:
    return next(j.name for j in arguments(leading_term(column).function) if not j.coordinate)


def fit_net(
    problem: Problem,
    unfolding: Unfolding,
    links: Mapping[str, Polynomial | Learnt],
    start: Mapping[str, float],
    progress: Callable[[str], None],
) -> Solution:
    """`start` has values from which to seek unknowns that stand inside functions."""
    balances = balances_of(unfolding)
    problems = [problem.focused(leading_field(column)) for column in balances]
    forms, inputs, start = _first_forms(problem.whole, calls_in(balances), links, start)
    learnt = {name: link for name, link in links.items() if isinstance(link, Learnt)}
    modules = [link.module for link in learnt.values() if link.module]

    values: dict[Monomial, float] = {}
    parts = [_parts(column, forms) for column in balances]
    if modules or inner_unknowns(column for own in parts for column in own.values()):
        progress("training")
        readings = [each.small_reading(_TRAINING_SAMPLES) for each in problems]
        values = train(list(map(Equation, parts, readings)), start, modules)
        for module in modules:
            module.requires_grad_(False)

    shapes, sizes = {}, {}
    for name, link in learnt.items():
        shapes[name], sizes[name], own = spline_shapes(link, inputs[name])
        if link.module:
            level, scale = (values.get(named(coefficient(name, j).name), 0) for j in (0, 1))
            for j, share in enumerate(own.tolist()):
                values[named(coefficient(name, j).name)] = scale * share + level * (j == 0)
        forms[name] = of_shapes(name, shapes[name])

    progress("fitting")
    blank = Solution(unfolding, (), (), _NONE, forms, inputs, frozenset(learnt))

    def at(chosen: Mapping[str, int], values: Mapping[Monomial, float]) -> Solution:
        cut = {name: of_shapes(name, shapes[name][: size - 1]) for name, size in chosen.items()}
        return _refined(problems, replace(blank, forms=forms | cut), values)

    return _of_the_right_size(at, sizes, values)


def _of_the_right_size(
    at: Callable[[Mapping[str, int], Mapping[Monomial, float]], Solution],
    sizes: Mapping[str, Sequence[int]],
    values: Mapping[Monomial, float],
) -> Solution:
    """Noise tells how many shapes each link needs. Without that test, each must halve the error."""
    largest = {name: own[-1] for name, own in sizes.items()}
    full = at(largest, values)
    if all(len(own) == 1 for own in sizes.values()):
        return full
    if all(fit.limit == "noise" and not _cancels_its_lead(fit) for fit in full.fits):
        enough = {name: _enough(name, own, full.estimates) for name, own in sizes.items()}
        values = {key: full.estimates.of(key) for own in full.keys for key in own}
        return full if enough == largest else at(enough, values)
    steps = dict.fromkeys(sizes, 0)
    best = at({name: own[0] for name, own in sizes.items()}, values)
    for step, name in product(range(1, max(map(len, sizes.values()))), sizes):
        if step <= steps[name] + 2 and step < len(sizes[name]):
            trial = at({n: sizes[n][i] for n, i in (steps | {name: step}).items()}, values)
            left, before = (sum(fit.share for fit in each.fits) for each in (trial, best))
            if left < _WORTH_A_SHAPE * before and not any(map(_cancels_its_lead, trial.fits)):
                best, steps[name] = trial, step
    return best


def _cancels_its_lead(fit: Fit) -> bool:
    """A free link on the leading derivative can shrink it, and the whole equation with it."""
    order = max(map(time_order, fit.columns[0]))
    leading = [{t: w for t, w in c.items() if time_order(t) == order} for c in fit.columns]
    if not order or not any(leading[1:]):
        return False
    total = linear_combination(zip(leading, fit.coefficients, strict=True))
    return Design.of(fit.design.reading, [total]).gram[0, 0] < _LEAST_LEAD * fit.lead[0]


_NONE = Estimates({}, np.zeros((0, 0)))


def _first_forms(
    observation: Observation,
    calls: Sequence[Call],
    links: Mapping[str, Polynomial | Learnt],
    start: Mapping[str, float],
) -> tuple[dict[str, Polynomial], dict[str, Tensor], dict[str, float]]:
    """Each link as it starts, a sample of its inputs, and the starting values with its own."""
    forms, inputs, start = {}, {}, dict(start)

    def sample(part: Any) -> Tensor:
        column = resolved(as_column(dict(part)), forms)
        guess = {u: complex(start.get(u.name, 1)) for u in inner_unknowns([column])}
        return observation.pointwise(with_values(column, guess)).reshape(-1)

    for name in dict.fromkeys(call.name for call in calls):
        own = [torch.stack(list(map(sample, c.inputs)), 1) for c in calls if c.name == name]
        values, link = torch.cat(own), links[name]
        extremes = torch.stack(values.aminmax(dim=0))
        inputs[name] = torch.cat([extremes, values[:: len(values) // 4001 + 1]])
        if not isinstance(link, Learnt):
            forms[name] = link
            continue
        if not (extremes[1] > extremes[0]).all():
            raise InputError(f"an input of {name} does not vary, or is not finite")
        module = [Shape(link.module, inputs[name])] if link.module else []
        shapes = module or spline_shapes(link, inputs[name])[0]
        forms[name] = of_shapes(name, shapes)
        first = [1, 0.1, *[0] * (len(shapes) - 1)]
        start = {coefficient(name, j).name: x for j, x in enumerate(first)} | start
    return forms, inputs, start


def _parts(balance: Column, forms: Mapping[str, Polynomial]) -> Parts:
    """Columns by unknown. A link's basis may repeat a term, such as 1, that the law has already."""
    parts = by_unknown(monic(resolved(balance, forms)))
    own = {key for key in parts if any(f.power > 0 and link_of(f[0].name) in forms for f in key)}
    seen = [set(column) for key, column in parts.items() if key not in own]
    for key in [key for key in parts if key in own]:
        if set(parts[key]) in seen:
            del parts[key]
        else:
            seen.append(set(parts[key]))
    return parts


def _refined(
    problems: Sequence[Problem], solution: Solution, values: Mapping[Monomial, float]
) -> Solution:
    """Gauss-Newton steps, each the noise-aware fit of the law linearised in its inner unknowns."""
    parts = [_parts(column, solution.forms) for column in balances_of(solution.unfolding)]
    inner = inner_unknowns(column for own in parts for column in own.values())
    for step in range(_STEPS):
        columns, keys, offsets = zip(*(_linearised(own, values) for own in parts), strict=True)
        try:
            problems = problems if step else list(map(with_scheme, problems, columns))
            fits, estimates = shared(list(map(fit_law, problems, columns)), keys, offsets)
        except InputError:
            if not step:
                raise
            break
        fits = [
            replace(fit, limit="model") if fit.limit != "noise" and _cancels_its_lead(fit) else fit
            for fit in fits
        ]
        solution = replace(solution, fits=fits, keys=keys, estimates=estimates)
        before, values = values, {key: estimates.of(key) for own in keys for key in own}
        if not all(fit.explains for fit in fits) or all(
            abs(values[key] - before.get(key, 0)) < _SETTLED * estimates.error_of(key)
            for key in ((Factor(unknown),) for unknown in inner)
        ):
            return solution
    return replace(solution, fits=[replace(fit, limit="model") for fit in solution.fits])


def _linearised(
    parts: Parts, values: Mapping[Monomial, float]
) -> tuple[list[Column], list[Monomial], np.ndarray]:
    """Columns, what their coefficients stand for, and the values from which these are counted."""
    inner = {u: complex(values.get((Factor(u),), 0)) for u in inner_unknowns(parts.values())}
    if not inner:
        return list(parts.values()), list(parts)[1:], np.zeros(len(parts) - 1)
    law = linear_combination((c, values.get(key, 0) if key else 1) for key, c in parts.items())
    slopes = [
        linear_combination(
            (as_column(partial_of_sum([(term.function, weight)], unknown), term.along), 1)
            for term, weight in law.items()
        )
        for unknown in inner
    ]
    columns = [with_values(column, inner) for column in (*parts.values(), *slopes)]
    keys = [*list(parts)[1:], *((Factor(unknown),) for unknown in inner)]
    return columns, keys, np.r_[np.zeros(len(parts) - 1), np.real(list(inner.values()))]


def _enough(name: str, sizes: Sequence[int], estimates: Estimates) -> int:
    """One step more shapes than the data shows, so that the error bars allow for unseen ones."""

    def cost(size: int) -> float:
        dropped = (coefficient(name, j) for j in range(size, sizes[-1]))
        keys: list[Monomial] = [(Factor(u),) for u in dropped if u in estimates.values]
        values = np.array(list(map(estimates.of, keys)))
        misfit = values @ inverse(estimates.covariance_of(keys)) @ values if keys else 0
        return float(misfit) + _CHI_SQUARE_PER_SHAPE * size

    return sizes[min(int(np.argmin(list(map(cost, sizes)))) + 1, len(sizes) - 1)]
