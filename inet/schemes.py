"""Which discrete equations, if any, a solver used to make the data on a mesh."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .design import MODEL_FLOOR
from .fit import QUIET, Fit, noise_doubt, rough_fit, within_noise
from .problem import Problem
from .profile import COARSE_SAMPLING
from .scale import Scheme, schemes_on
from .terms import Column

_FAR_BETTER = 0.3


def as_solver_output(problem: Problem, columns: Sequence[Column]) -> Problem | None:
    """The problem with a solver's own scheme, if a law on a mesh holds far better with one.

    A solver's output obeys its discrete equations exactly and the physical law only roughly:
    implicit Euler, for one, looks like an extra second derivative in time.
    """
    sites, choices = problem.data.sites, problem.choices
    if not sites or choices.degree is not None or choices.scheme:
        return None
    accurate = rough_fit(problem.first_reading(), columns)
    noisy = accurate.noise_share > QUIET and accurate.share < 2 * accurate.noise_share
    if accurate.share < MODEL_FLOOR or (noisy and not (_misfits(accurate) or _may_ring(accurate))):
        return None
    trials = {s: problem.with_choices(replace(choices, scheme=s)) for s in schemes_on(sites)}
    fits = {scheme: rough_fit(trial.first_reading(), columns) for scheme, trial in trials.items()}
    best = min(fits, key=lambda scheme: fits[scheme].share)
    better = _is_far_better(best, fits, accurate)
    if better and fits[best].estimate.noise_ratio < _FAR_BETTER:
        # What looked like noise is the solver's own ringing, which obeys its equations.
        return trials[best].without_noise()
    if better and not noisy:
        return trials[best]
    # Schemes amplify noise differently, so under noise only the excess over it compares.
    best = min(fits, key=lambda scheme: fits[scheme].estimate.noise_ratio)
    ratio, before = fits[best].estimate.noise_ratio, accurate.estimate.noise_ratio
    exact = within_noise(fits[best].design, ratio) and fits[best].noise_share > MODEL_FLOOR
    gains = _misfits(accurate) and ratio - 1 < _FAR_BETTER * (before - 1)
    return trials[best] if exact and gains else None


def _is_far_better(scheme: Scheme, fits: Mapping[Scheme, Fit], accurate: Fit) -> bool:
    """Than accurate rows; or, for Euler's steps, than Crank-Nicolson's on the same star.

    Accurate rows miss the first steps, and later a decay has one mode, which fits any time step.
    """
    share, midpoint = fits[scheme].share, fits[scheme._replace(implicitness=0.5)].share
    one_sided = scheme.implicitness in (0, 1) and share < _FAR_BETTER * midpoint
    return share < (1 if one_sided else _FAR_BETTER) * accurate.share


def _misfits(fit: Fit) -> bool:
    return fit.estimate.noise_ratio > 1 + 3 * noise_doubt(fit.design)


def _may_ring(fit: Fit) -> bool:
    """Ringing passes for noise, but it fades, keeps to small cells or stands out in frequency."""
    observation = fit.design.reading.observation
    samples = min(p.samples_per_wave(observation.data)[0] for p in observation.profiles.values())
    return fit.design.unevenness > 1 or samples < COARSE_SAMPLING
