"""Which discrete equations, if any, a solver used to make the data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .design import MODEL_FLOOR, Design
from .fit import QUIET, Fit, fit_at, noise_doubt, rough_fit, within_noise
from .problem import Problem
from .profile import COARSE_SAMPLING
from .regression import total_least_squares
from .scale import LEAPFROG, Scheme, schemes_on
from .terms import Column, Term, joined, order_in_time

_FAR_BETTER = 0.3
_FIRST_STEPS = 3
_AS_GOOD = 1.5
_EVIDENT = 3.0
"""The standard errors by which a term shows that the time step is not the one assumed."""


def as_solver_output(problem: Problem, columns: Sequence[Column]) -> Problem | None:
    """The problem with a solver's own scheme, if a law holds far better with one.

    A solver's output obeys its discrete equations exactly and the physical law only roughly:
    implicit Euler, for one, looks like an extra second derivative in time. On a grid, only laws
    of first order in time are tried.
    """
    data, choices = problem.data, problem.choices
    if not data.space or choices.degree is not None or choices.scheme:
        return None
    if data.lines[0].staggered and choices.form == "integral":
        stepped = problem.with_choices(replace(choices, scheme=LEAPFROG))
        own, accurate = (rough_fit(each.first_reading(), columns) for each in (stepped, problem))
        return stepped if own.share < _FAR_BETTER * accurate.share else None
    first_order = order_in_time(columns[0]) == 1
    if not data.sites and (
        not first_order or choices.form != "integral" or any(axis.others for axis in data.lines)
    ):
        return None
    accurate = rough_fit(problem.first_reading(), columns)
    if accurate.share < MODEL_FLOOR:
        return None
    stiff = first_order and problem.starts_abruptly
    if not (data.sites or stiff or accurate.share - accurate.noise_share < _FAR_BETTER):
        return None
    noisy = accurate.noise_share > QUIET and accurate.share < 2 * accurate.noise_share
    misfits = _misfits(accurate) or (first_order and noisy and _step_shows(accurate))
    if noisy and not (stiff or misfits or (data.sites and _may_ring(accurate))):
        return None
    problem = problem.for_steps()
    trials = {s: problem.with_choices(replace(choices, scheme=s)) for s in schemes_on(data.sites)}
    fits = {scheme: rough_fit(trial.first_reading(), columns) for scheme, trial in trials.items()}
    best = min(fits, key=lambda scheme: fits[scheme].share)
    better = _is_far_better(best, fits, accurate)
    if better and fits[best].estimate.noise_ratio < _FAR_BETTER:
        # What looked like noise is the solver's own ringing, which obeys its equations.
        return trials[best].without_noise()
    if better and not noisy and fit_at(accurate.design.reading, columns).limit == "discretisation":
        # A scheme's errors may cancel by chance; against rows that fit, it has to be exact.
        better = fits[best].share < _FAR_BETTER**2 * MODEL_FLOOR
    if better and not noisy and (data.sites or fits[best].share < MODEL_FLOOR):
        return trials[best]
    # Schemes amplify noise differently, so under noise only the excess over it compares.
    exact = {
        scheme: _early_excess(fit) if stiff else fit.estimate.noise_ratio
        for scheme, fit in fits.items()
        if fit.noise_share > MODEL_FLOOR
        and within_noise(fit.design, fit.estimate.noise_ratio)
        and (scheme.implicitness is not None if stiff else not (first_order and _step_shows(fit)))
    }
    if not exact or not (stiff or misfits):
        return None
    best = min(exact, key=exact.__getitem__)
    if stiff:
        rivals = [s for s in exact if s != best and exact[s] < min(1, _AS_GOOD * exact[best])]
        trials[best].rival_schemes = sorted(rivals, key=exact.__getitem__)[:1]
        return trials[best] if exact[best] < 1 else None
    before = accurate.estimate.noise_ratio
    gains = exact[best] - 1 < _FAR_BETTER * (before - 1) or not _misfits(accurate)
    return trials[best] if gains else None


def scheme_shifts(problem: Problem, fit: Fit) -> list[np.ndarray]:
    """How far the coefficients move under a scheme that the noise does not rule out."""
    schemes = problem.rival_schemes
    if problem.starts_abruptly and not problem.choices.scheme and fit.limit == "noise":
        schemes = [schemes_on(problem.data.sites)[0]]
    if problem.data.space and problem.data.lines[0].staggered and not problem.choices.scheme:
        schemes = [LEAPFROG]
    if not schemes or problem.choices.degree is not None or fit.limit != "noise":
        return []
    window = problem.choices.window or {"t": fit.design.reading.scale[0].window}
    others = (replace(problem.choices, scheme=scheme, window=window) for scheme in schemes)
    own = rough_fit(fit.design.reading, fit.columns).coefficients
    readings = (problem.with_choices(choices).first_reading() for choices in others)
    return [rough_fit(reading, fit.columns).coefficients - own for reading in readings]


def _is_far_better(scheme: Scheme, fits: Mapping[Scheme, Fit], accurate: Fit) -> bool:
    """Than accurate rows; or, for Euler's steps, than Crank-Nicolson's on the same star.

    Accurate rows miss the first steps, and later a decay has one mode, which fits any time step.
    """
    share, midpoint = fits[scheme].share, fits[scheme._replace(implicitness=0.5)].share
    one_sided = scheme.implicitness in (0, 1) and share < _FAR_BETTER * midpoint
    return share < (1 if one_sided else _FAR_BETTER) * accurate.share


def _misfits(fit: Fit) -> bool:
    return fit.estimate.noise_ratio > 1 + 3 * noise_doubt(fit.design)


def _step_shows(fit: Fit) -> bool:
    """Whether the law gains from what another step would add: its strongest term's rate."""
    if len(fit.columns) < 2 or fit.design.reading.observation.data.shape[0] < 10:
        return False
    strongest = fit.columns[
        1 + int(np.argmax(abs(fit.coefficients[1:]) / (fit.errors[1:] + 1e-300)))
    ]
    rate = {Term(term.function, joined(term.along, "t")): w for term, w in strongest.items()}
    if rate in fit.columns or not all(term.function for term in rate):
        return False
    if any(rate.keys() <= column.keys() for column in fit.columns):
        return False
    design = Design.of(fit.design.reading, [*fit.columns, rate])
    richer = Fit([*fit.columns, rate], design, total_least_squares(design), "noise")
    return bool(abs(richer.coefficients[-1]) > _EVIDENT * richer.errors[-1])


def _early_excess(fit: Fit) -> float:
    """The residual of the first steps, where schemes differ most, over the noise's limit."""
    design, c = fit.design, fit.estimate.coefficients
    reading = design.reading
    early = design.residual(c).view(reading.shape[0], -1)[:_FIRST_STEPS]
    ratio = float(early.square().mean()) * reading.size / float(c @ design.noise_gram @ c)
    independent = reading.independent / reading.independent_by_axis[0] * _FIRST_STEPS / 2
    return ratio / (1.1 * (1 + 3.5 * noise_doubt(design, np.sqrt(2 / independent)) / 3) ** 3)


def _may_ring(fit: Fit) -> bool:
    """Ringing passes for noise, but it fades, keeps to small cells or stands out in frequency."""
    observation = fit.design.reading.observation
    samples = min(p.samples_per_wave(observation.data)[0] for p in observation.profiles.values())
    return fit.design.unevenness > 1 or samples < COARSE_SAMPLING
