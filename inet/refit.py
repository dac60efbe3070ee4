"""The last step of a fit: all of the data, the most precise scale, and systematic errors."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from .aliasing import aliasing
from .debiasing import debiased
from .design import Design
from .fit import QUIET, Fit, fit_at, regraded_residual, rough_fit
from .iterative import can_iterate
from .problem import ALL_ROWS, ENOUGH_ROWS, Problem
from .profile import COARSE_SAMPLING
from .regression import inverse, total_least_squares
from .scale import Choices, Scale
from .schemes import as_solver_output, scheme_shifts
from .terms import Column
from .whitening import can_polish

_NEARBY = (1.4, 1 / 1.4)
_NARROWER, _NARROWER_IN_TIME = (0.6, 0.8), (0.45, 0.7)
_CHEAP_ROWS = 20_000
_LEGIBLE = 0.3
"""With more of the lead lost in noise, the unexplained share would tell the user little."""
_WORTH_MOVING = 0.1
"""A smaller gain in log variance is within the scatter of its estimate."""
_COARSE_MESH = 16
_SHARED = 0.2


def with_scheme(problem: Problem, columns: Sequence[Column]) -> Problem:
    if problem.scheme_sought:
        return problem
    settled = copy(as_solver_output(problem, columns) or problem.after_start())
    settled.scheme_sought = True
    return settled


def fit_law(problem: Problem, columns: Sequence[Column]) -> Fit:
    """Fit given columns, at the first scale at which they explain the data."""
    problem = with_scheme(problem, columns)
    attempts = ((each, fit_at(each.first_reading(), columns)) for each in problem.widenings())
    first = next(attempts)
    chosen = first if first[1].explains else next((a for a in attempts if a[1].explains), first)
    constant = any(not term.function for column in columns for term in column)
    if chosen[1].limit == "model" and not constant:
        others = [problem.without_static_pattern(), without_shared_drift(problem, first[1])]
        for other in filter(None, others):
            fit = fit_at(other.first_reading(), columns)
            if fit.explains and (fit.limit != "model" or not chosen[1].explains):
                return finish(other, fit)
    return finish(*chosen)


def without_shared_drift(problem: Problem, fit: Fit) -> Problem | None:
    """The problem without what all points do together, if that is much of what a fit leaves."""
    reading = fit.design.reading
    left = fit.design.residual(fit.estimate.coefficients).view(reading.shape[0], -1)
    across = reading.independent / reading.independent_by_axis[0]
    shared = float(left.mean(1).square().mean() / (left.square().mean() + 1e-300))
    return problem.without_common_drift() if shared > max(_SHARED, 3 / across) else None


def finish(problem: Problem, first: Fit) -> Fit:
    """Repeat a fit from the first reading on all of the data, at the scale that suits it best."""
    fit, shifts = _on_all(problem, first), scheme_shifts(problem, first)
    fit, notes = fit.with_shifts(shifts) if shifts else fit, tuple(_set_aside(problem, fit))
    return replace(fit, aliasing=aliasing(replace(first, limit=fit.limit)), set_aside=notes)


def _set_aside(problem: Problem, fit: Fit) -> Iterator[str]:
    if problem.starts_abruptly and not problem.choices.scheme and problem.choices.degree is None:
        yield "the first steps change faster than the sampling resolves, and were left out"
    if fit.limit != "model" or not (whole := problem.narrowest):
        return
    if any(profile.noise.common for profile in problem.whole.profiles.values()):
        yield "what all points do together, such as a drift or a forcing, was set aside"
    elif problem.choices.changes_only > whole.choices.changes_only and not problem.data.space:
        yield "a steady drift of the baseline was set aside"
    elif problem.choices.changes_only > whole.choices.changes_only:
        yield "a pattern constant in time, such as an offset or a steady source, was set aside"


def _on_all(problem: Problem, first: Fit) -> Fit:
    reading, columns = first.design.reading, first.columns
    # An exact law holds at every scale, not only where wide weights hide its errors.
    narrowest = problem.narrowest if first.limit != "model" else None
    if narrowest and fit_at(narrowest.first_reading(), columns).limit == "model":
        first = first.as_approximate()
    if first.limit == "noise" and len(columns) > 1:
        fit = debiased(_sharpened(problem, first))
    else:
        final = problem.reading(reading.scale, problem.whole, ENOUGH_ROWS)
        fit = (
            first
            if final is reading
            else (rough_fit if first.limit == "model" else fit_at)(final, columns)
        )
    if problem.choices.form != "integral" or problem.choices.degree is not None:
        # Rows of low degree are biased by as much as their fit differs from an accurate one.
        accurate = problem.with_choices(Choices()).first_reading()
        fit = fit.with_shifts([rough_fit(accurate, columns).coefficients - fit.coefficients])
    if fit.limit == "model":
        # An approximate law's coefficients depend on the scale at which they are defined.
        nearby = [problem.reading(problem.scale(f), reading.observation) for f in _NEARBY]
        changes = [rough_fit(other, columns).coefficients - first.coefficients for other in nearby]
        fit = fit.with_shifts([change / 2**0.5 for change in changes])
    if (
        fit.limit == "model"
        and (scheme := problem.choices.scheme)
        and (sites := problem.data.sites)
    ):
        # Data that no solver's scheme fits exactly has the error of whichever star is used, and
        # depends on how much its first steps weigh.
        mass = next(m for m in (*sites.solver_masses, None) if m != scheme.mass)
        usual = problem.with_choices(replace(problem.choices, scheme=None)).scale()[0].window
        others = [replace(problem.choices, scheme=scheme._replace(mass=mass))]
        others += [] if problem.choices.window else [replace(problem.choices, window={"t": usual})]
        fits = [rough_fit(problem.with_choices(each).first_reading(), columns) for each in others]
        fit = fit.with_shifts([other.coefficients - first.coefficients for other in fits])
    coarse = problem.data.sites is not None and problem.data.sites.reach < _COARSE_MESH
    profiles = problem.whole.profiles.values()
    samples = min(min(profile.samples_per_wave(problem.data)) for profile in profiles)
    if fit.noise_share > QUIET and not coarse and samples > COARSE_SAMPLING:
        return fit
    design = first.design
    change = design.values[1:] @ regraded_residual(columns, design, first.estimate.coefficients)
    shift = design.basis[:, 1:] @ inverse(design.gram[1:, 1:]) @ change.numpy()
    # Two more degrees leave sin²(k/2) of the error, so all later ones add up to tan²(k/2) shifts.
    return fit.with_shifts([shift * np.clip(np.tan(np.pi / max(samples, 2.2)) ** 2, 1, None)])


def _sharpened(problem: Problem, first: Fit) -> Fit:
    """The fit of least variance. Whitening undoes any excess width, except at the data's edges."""
    design, columns = first.design, first.columns
    linear, axes = design.propagation.linear and can_iterate(design.reading), len(problem.data.axes)
    everywhere = _NARROWER if linear and len(problem.data.lines) > 1 else ()
    in_time = [(factor, *[1.0] * (axes - 1)) for factor in _NARROWER_IN_TIME]
    in_time = in_time if first.estimate.whitened and axes > 1 else []
    for factors in (*everywhere, *in_time):
        reading = problem.reading(problem.scale(factors), problem.whole, ALL_ROWS)
        if reading.size <= (_CHEAP_ROWS if linear else _CHEAP_ROWS // 8):
            fit = fit_at(reading, columns, first.coefficients)
            if fit.estimate.whitened and fit.noise_share < _LEGIBLE and fit.explains:
                return fit
    reading = problem.reading(design.reading.scale, problem.whole, ALL_ROWS)
    if first.estimate.whitened and reading is design.reading:
        return first
    if not problem.data.sites and not can_polish(reading, design.propagation.linear):
        other = problem.reading(_most_precise(problem, columns), problem.whole, ALL_ROWS)
        # That scale was chosen on a sample, which may not be typical.
        if (fit := fit_at(other, columns, first.coefficients)).explains or other is reading:
            return fit
    return fit_at(reading, columns, first.coefficients)


def _most_precise(problem: Problem, columns: Sequence[Column]) -> Scale:
    """Without whitening: descend on the variance, in all axes together and then in time alone."""
    if len({problem.scale(factor) for factor in (1.0, *_NEARBY)}) == 1:
        return problem.scale()
    sample, variances = problem.sample(pieces=1), {}

    def variance(factors: np.ndarray) -> float:
        scale = problem.scale(tuple(factors))
        if any(s.width > axis.reach for s, axis in zip(scale, sample.data.lines, strict=False)):
            return np.inf
        if scale not in variances:
            design = Design.of(problem.reading(scale, sample, ENOUGH_ROWS), columns)
            basis, covariance = design.basis[1:, 1:], total_least_squares(design).covariance
            variances[scale] = np.log(np.diag(basis @ covariance @ basis.T) + 1e-300).mean()
        return variances[scale]

    best = np.ones(len(problem.data.axes))
    in_time = np.arange(len(best)) == 0
    for axes in (np.ones_like(in_time), in_time):
        for factor in _NEARBY:
            start = best
            while variance(trial := best * factor**axes) < variance(best) - _WORTH_MOVING:
                best = trial
            if best is not start:
                break
    return problem.scale(tuple(best))
