"""Fitting a whole net: every equation, with shared unknowns and with links of any form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..dec import InputError
from .algebra import applied, linear_combination, single, times
from .fit import rough_fit
from .functions import (
    Call,
    Factor,
    Monomial,
    Polynomial,
    arguments,
    named,
    partial_of_sum,
)
from .integral import IntegralReading
from .kronecker import spread
from .links import Learnt, Shape, coefficient, of_shapes, resolved, spline_shapes
from .problem import Problem
from .refit import fit_law, with_scheme
from .sharing import Estimates, shared
from .sizing import cancels_its_lead, of_the_right_size
from .solution import Parts, Solution, calls_in, parts_of, with_values
from .terms import Column, as_column, by_parts, expanded, order_in_time
from .training import Equation, inner_unknowns, train
from .unfolding import Unfolding, balances_of, leading_field

_STEPS = 8
_SETTLED = 0.2
"""A step under this many standard errors ends the Gauss-Newton iteration."""
_TRAINING_SAMPLES = 120_000
_SEEN = 4001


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
    forms, inputs, start = _first_forms(problem, calls_in(balances), links, start)
    learnt = {name: link for name, link in links.items() if isinstance(link, Learnt)}
    modules = [link.module for link in learnt.values() if link.module]

    values: dict[Monomial, float] = {}
    parts = [_explicit(parts_of(column, forms), problem) for column in balances]
    if modules or inner_unknowns(column for own in parts for column in own.values()):
        progress("training")
        readings = [each.small_reading(_TRAINING_SAMPLES) for each in problems]
        with torch.enable_grad():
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

    def at(chosen: Mapping[str, int]) -> Solution:
        cut = {name: of_shapes(name, shapes[name][: size - 1]) for name, size in chosen.items()}
        solution, stepped = _refined(problems, replace(blank, forms=forms | cut), values)
        # Once the links are right to within the noise, more shapes cannot change the scheme.
        if all(fit.limit == "noise" for fit in solution.fits):
            problems[:] = stepped
        return solution

    return of_the_right_size(at, sizes)


_NONE = Estimates({}, np.zeros((0, 0)))


def _first_forms(
    problem: Problem,
    calls: Sequence[Call],
    links: Mapping[str, Polynomial | Learnt],
    start: Mapping[str, float],
) -> tuple[dict[str, Polynomial], dict[str, Tensor], dict[str, float]]:
    """Each link as it starts, a sample of its inputs, and the starting values with its own."""
    forms, inputs, start = {}, {}, dict(start)
    if not calls:
        return forms, inputs, start
    reading = problem.first_reading()
    observation, seen = reading.observation, _seen_samples(reading)

    def sample(part: Any) -> Tensor:
        column = resolved(as_column(dict(part)), forms)
        guess = {u: complex(start.get(u.name, 1)) for u in inner_unknowns([column])}
        return observation.pointwise(with_values(column, guess)).reshape(-1)[seen]

    for name in dict.fromkeys(call.name for call in calls):
        own = [torch.stack(list(map(sample, c.inputs)), 1) for c in calls if c.name == name]
        inputs[name], link = torch.cat(own), links[name]
        if not isinstance(link, Learnt):
            forms[name] = link
            continue
        if not (inputs[name].std(dim=0) > 0).all():
            raise InputError(f"an input of {name} does not vary, or is not finite")
        module = [Shape(link.module, inputs[name])] if link.module else []
        shapes = module or spline_shapes(link, inputs[name])[0]
        forms[name] = of_shapes(name, shapes)
        first = [1, 0.1, *[0] * (len(shapes) - 1)]
        start = {coefficient(name, j).name: x for j, x in enumerate(first)} | start
    return forms, inputs, start


def _seen_samples(reading: IntegralReading) -> Tensor:
    """Flat indices, drawn by their weight in the rows. Those near the edges have hardly any."""
    rows = reading.projected(torch.ones(reading.size, dtype=torch.float64)).abs()
    rows = rows if rows.any() else rows + 1
    weights = spread(rows.view(reading.shape), reading.axes, {(0,) * len(reading.axes): 1.0})
    totals = weights.reshape(-1).square().cumsum(0)
    return torch.searchsorted(totals, totals[-1] * (torch.arange(_SEEN) + 0.5) / _SEEN)


def _explicit(parts: Parts, problem: Problem) -> Parts:
    """A series' equation solved for its highest derivative, if unknowns stand around that.

    They could otherwise lower the residual by shrinking the whole equation.
    """
    order = order_in_time(parts[()])
    others = [term for key, column in parts.items() for term in column if key]
    if problem.data.space or not inner_unknowns([parts[()]]) or order <= order_in_time(others):
        return parts
    known = expanded(parts[()], "")
    highest = {jet for f in known for jet in arguments(f) if jet.along == "t" * order}
    gain = partial_of_sum(known.items(), min(highest))
    if len(highest) > 1 or any(highest & set(arguments(function)) for function in gain):
        return parts
    rest = {f: weight for f, weight in known.items() if not highest & set(arguments(f))}
    sums = {key: expanded(column, "") for key, column in parts.items()} | {(): rest}
    solved = {key: as_column(times(own, applied(gain, power=-1))) for key, own in sums.items()}
    solved[()] = as_column(single(min(highest))) | solved[()]
    return {key: by_parts(column) for key, column in solved.items()}


def _refined(
    problems: Sequence[Problem], solution: Solution, values: Mapping[Monomial, float]
) -> tuple[Solution, Sequence[Problem]]:
    """Gauss-Newton steps, each the noise-aware fit of the law linearised in its inner unknowns.

    The problems come back with the scheme of the solver that wrote the data, if one did.
    """
    parts = [
        _explicit(parts_of(column, solution.forms), problems[0])
        for column in balances_of(solution.unfolding)
    ]
    inner = inner_unknowns(column for own in parts for column in own.values())
    for step in range(_STEPS):
        try:
            columns, keys, offsets = zip(
                *map(_linearised, problems, parts, repeat(values)), strict=True
            )
            problems = problems if step else list(map(with_scheme, problems, columns))
            fits, estimates = shared(list(map(fit_law, problems, columns)), keys, offsets)
        except InputError:
            if not step:
                raise
            break
        fits = [
            replace(fit, limit="model") if fit.limit != "noise" and cancels_its_lead(fit) else fit
            for fit in fits
        ]
        solution = replace(solution, fits=fits, keys=keys, estimates=estimates)
        before, values = values, {key: estimates.of(key) for own in keys for key in own}
        if not all(fit.explains for fit in fits) or all(
            abs(values[key] - before.get(key, 0)) < _SETTLED * estimates.error_of(key)
            for key in ((Factor(unknown),) for unknown in inner)
        ):
            return solution, problems
    return replace(solution, fits=[replace(fit, limit="model") for fit in solution.fits]), problems


def _linearised(
    problem: Problem, parts: Parts, values: Mapping[Monomial, float]
) -> tuple[list[Column], list[Monomial], np.ndarray]:
    """Columns, what their coefficients stand for, and the values from which these are counted."""
    inner = {u: complex(values.get((Factor(u),), 0)) for u in inner_unknowns(parts.values())}
    if not inner:
        return list(parts.values()), list(parts)[1:], np.zeros(len(parts) - 1)
    # The outer unknowns follow the inner ones, however curved the valley between them is.
    outer = rough_fit(problem.first_reading(), [with_values(c, inner) for c in parts.values()])
    law = linear_combination(zip(parts.values(), outer.coefficients.tolist(), strict=True))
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
