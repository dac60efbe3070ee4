"""Reasons to doubt a law that leaves only noise: enough terms can mimic one that is not listed."""

from collections import Counter
from dataclasses import replace

import numpy as np

from ..inet.algebra import linear_combination
from ..inet.branches import CARRIED
from ..inet.fit import Fit, fit_at, within_noise
from ..inet.functions import Factor, is_affine, product
from ..inet.holdout import folds, leverage
from ..inet.problem import Problem
from ..inet.regression import least_squares, noise_ratio
from ..inet.schemes import scheme_shifts
from ..inet.terms import Jet, Term, linear_term
from ..inet.uniformity import varies_along
from .astar import Hypothesis
from .by_noise import CHI_SQUARE_PER_PENALTY
from .by_share import rank_by_share
from .moves import is_directed, orders
from .ranking import Entry, Ranking
from .screen import Screen

_HELD_OUT_EXCESS, _PER_LEVERAGE = 3.0, 10.0
_LONG_SERIES, _CLEAR = 3, 12.0
"""So many terms of one series must each stand this many errors from zero, to show that it ends."""
_STEADY = 0.3
_MANY, _SLIGHT, _EVIDENT = 4, 5.0, 3.0


def scrutinised(problem: Problem, screen: Screen, ranking: Ranking, pilot: Hypothesis) -> Ranking:
    """The ranking; or, if its winner is exact but doubtful, that of approximate laws."""
    if ranking.exact and not _is_expansion(ranking.entries[0]):
        ranking = replace(
            ranking, entries=[_without_slight_terms(ranking.entries[0]), *ranking.entries[1:]]
        )
    rivalled = any(entry.standing == "rival" for entry in ranking.entries)
    if rivalled and len(ranking.entries[0].columns) <= _LONG_SERIES:
        return ranking
    if not ranking.exact or not (
        objection := _objection_to(problem, closest := ranking.entries[0])
    ):
        return ranking
    simplest = rank_by_share(screen, pilot).entries
    if not simplest:
        return Ranking(doubted=True)
    first, *followers = simplest
    if closest.columns != first.columns:
        standing = "refinement" if set(first.columns) < set(closest.columns) else "alternative"
        followers = [entry for entry in followers if entry.columns != closest.columns]
        followers.append(closest._replace(standing=standing, fit=closest.fit.as_approximate()))
    first = first._replace(fit=first.fit.as_approximate())
    entries = [first, *followers] if first.fit.explains else []
    return Ranking(entries, [objection], doubted=True)


def _without_slight_terms(entry: Entry) -> Entry:
    """Noise inside the links of a rich law biases it by a few errors, which invites more terms."""
    fit, columns = entry.fit, list(entry.columns)
    while fit.limit == "noise" and entry.vocabulary.space and len(columns) > _MANY:
        weakest = 1 + int(_scores(fit).argmin())
        if fit.design.propagation.linear or _scores(fit)[weakest - 1] > _SLIGHT:
            break
        kept = [j for j in range(len(columns)) if j != weakest]
        fewer = fit_at(fit.design.reading, [fit.columns[j] for j in kept], fit.coefficients[kept])
        if fewer.limit != "noise":
            break
        fit, columns = fewer, [columns[j] for j in kept]
    return entry._replace(fit=fit, columns=columns)


def _scores(fit: Fit) -> np.ndarray:
    """How many errors each unknown stands from zero."""
    return abs(fit.coefficients[1:]) / (fit.errors[1:] + 1e-300)


def _objection_to(problem: Problem, entry: Entry) -> str | None:
    """Why an exact winner is only an approximation, if there is a sign of that."""
    field, fit = entry.vocabulary.field, entry.fit
    if _is_expansion(entry) or (
        fit.limit == "noise" and (_is_ill_posed(entry) or _mimics_drag(entry))
    ):
        return (
            f"more terms bring the law for {field} down to the noise, but they look like "
            "the expansion of a term that is not in the vocabulary"
        )
    if fit.limit != "noise":
        return None
    if problem.starts_abruptly and _rests_on_the_start(problem, entry):
        return (
            f"{field} relaxes too fast for its time steps to tell the terms of a law from "
            "the errors of a solver; record it with shorter steps"
        )
    if len(fit.columns) > 3 and not fit.design.propagation.linear and not folds(fit.design):
        return f"the record of {field} has too few features to test a law with so many unknowns"
    if len(fit.columns) > _MANY + 1 and np.sort(_scores(fit))[1] < _CLEAR:
        return f"the closest law for {field} has many terms, and several are barely above the noise"
    if _rests_on_the_colour(fit):
        return (
            f"the nonlinear terms of the closest law for {field} are lost in correlated noise; "
            "a gain that differs from point to point gives such terms"
        )
    if radial := _mimics_a_radius(entry):
        return f"the drift in the closest law for {field} may come from a radius: {radial} fits"
    if _fails_held_out(fit):
        return f"the closest law for {field} does not predict the data that it was not fitted to"
    if axis := varies_along(fit):
        where = (
            "in time, as under a forcing"
            if axis == "t"
            else f"along {axis}, as in a varying medium"
        )
        return f"the coefficients of the closest law for {field} change {where}"
    return None


def _is_expansion(entry: Entry) -> bool:
    branches = [entry.vocabulary.branches[j] for j in entry.columns[1:]]
    names = [{f.argument.name or b.field for f in b.function} for b in branches]
    kinds = [
        (orders(b.path), b.function[0], own)
        for b, own in zip(branches, names, strict=True)
        if len(own) == 1
    ]
    angles = [own for _, factor, own in kinds if factor.kind in ("sin", "cos")]
    if any(not any(path) and f.power > 1 and own in angles for path, f, own in kinds):
        return True
    if entry.fit.limit != "noise":
        return False
    series: list[set[object]] = [set() for _ in branches]
    for branch, own, member in zip(branches, names, series, strict=True):
        in_space, in_time = orders(branch.path)
        if any(map(is_directed, branch.path)) and len(entry.vocabulary.space) > 1:
            continue
        if len(own) == 1:
            member.add((in_space, in_time, *own))
        if branch.function == (Factor(CARRIED),) and in_space % 2 == in_time % 2 == 0:
            member.add(branch.field)
    lengths = Counter(kind for member in series for kind in member)
    in_long = np.array([any(lengths[kind] >= _LONG_SERIES for kind in own) for own in series])
    return bool((_scores(entry.fit)[in_long] < _CLEAR).any())


def _is_ill_posed(entry: Entry) -> bool:
    """Whether the law would blow up at short wavelengths, as series that are cut short do."""
    field, space, fit = entry.vocabulary.field, entry.vocabulary.space, entry.fit
    law = linear_combination(zip(fit.columns, fit.coefficients / _lead_weight(fit), strict=True))
    if not space:
        return False
    second, fourth = (law.get(linear_term(field, space[0] * n), 0) for n in (2, 4))
    return fourth < 0 or (second > 0 and entry.vocabulary.order == 2 and entry.linear)


def _lead_weight(fit: Fit) -> float:
    return next(iter(fit.columns[0].values()))


def _mimics_drag(entry: Entry) -> bool:
    """Whether the cube of the rate fits no better than quadratic drag, which is not listed."""
    fit, rate = entry.fit, Jet(entry.vocabulary.field, "t")
    cube, drag = Term((Factor(rate, power=3),)), Term(product(Factor(rate), Factor(rate, "abs")))
    if not any(cube in column for column in fit.columns):
        return False
    both = fit_at(fit.design.reading, [*fit.columns, {drag: 1.0}])
    index = [cube in column for column in fit.columns].index(True)
    return bool(_scores(both)[index - 1] < _EVIDENT or _scores(both)[-1] > _EVIDENT)


def _mimics_a_radius(entry: Entry) -> str | None:
    """The Laplacian along the radius of a disc or a ball, if it does what a drift does."""
    fit, field, x = entry.fit, entry.vocabulary.field, entry.vocabulary.space
    data = fit.design.reading.observation.data
    drift, curvature = ({linear_term(field, x * n)} for n in (1, 2))
    kinds = list(map(set, fit.columns))
    if len(x) != 1 or data.sites or drift not in kinds or curvature not in kinds:
        return None
    if not (fit.estimate.whitened and data.lines[1].points[0] > 0):
        return None
    others = [column for column in fit.columns if set(column) not in (drift, curvature)]
    over = [product(Factor(Jet(field)), Factor(Jet(x, coordinate=True), power=-n)) for n in (1, 2)]
    for bends in (1, 2):
        # u_x/x is (u/x)_x + u/x², in which no noisy value is differenced.
        radial = {min(curvature): 1.0, Term(over[0], x): bends, Term(over[1]): bends}
        rival = fit_at(fit.design.reading, [*others, radial])
        excess = (rival.estimate.noise_ratio - fit.estimate.noise_ratio) * fit.design.reading.size
        if rival.estimate.whitened and excess < CHI_SQUARE_PER_PENALTY:
            return f"{field}_{x}{x} + {'2*' * (bends - 1)}{field}_{x}/{x}"
    return None


def _rests_on_the_start(problem: Problem, entry: Entry) -> bool:
    """Whether a law cannot explain a rough start, or changes much with the kind of time step."""
    paths = entry.orders
    if entry.vocabulary.order == 2 or not any(in_space for in_space, _ in paths):
        return True
    if problem.choices.scheme and any(in_space > 2 or in_time for in_space, in_time in paths[1:]):
        return True
    sizes = abs(entry.fit.coefficients)
    return any((abs(shift) > _STEADY * sizes).any() for shift in scheme_shifts(problem, entry.fit))


def _fails_held_out(fit: Fit) -> bool:
    left, noise = fit.held_out
    return left > noise * (_HELD_OUT_EXCESS + _PER_LEVERAGE * leverage(fit.design))


def _rests_on_the_colour(fit: Fit) -> bool:
    """Whether nonlinear terms show only if the correlated noise is independent of the field."""
    reading = fit.design.reading
    if not any(profile.noise.colour for profile in reading.observation.profiles.values()):
        return False
    linear = [
        j for j, column in enumerate(fit.columns) if all(is_affine(t.function) for t in column)
    ]
    if not 1 < len(linear) < len(fit.columns):
        return False
    part = fit.design.select(linear)
    return within_noise(part, noise_ratio(part, least_squares(part.gram, part.noise_gram)))
