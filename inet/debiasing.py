"""The bias that noise gives an estimate, measured by adding as much noise again."""

from dataclasses import replace

import numpy as np

from .design import Design
from .fit import Fit
from .functions import is_affine
from .integral import IntegralReading
from .observation import Observation
from .whitening import polish

_NOISY = 0.08
"""The bias grows with the square of the noise, and the error bars only with the noise."""


def noisier(observation: Observation, seed: int, sign: int = 1) -> Observation:
    """The observation with a second helping of its white noise."""
    data, profiles, draw = observation.data, observation.profiles, np.random.default_rng(seed)
    levels = {name: profile.noise.level for name, profile in profiles.items()}
    fields = (
        replace(f, values=f.values + sign * draw.normal(0, levels[f.name], data.shape))
        for f in data.fields
    )
    doubled = {
        n: p._replace(noise=p.noise._replace(level=2**0.5 * levels[n])) for n, p in profiles.items()
    }
    return Observation(replace(data, fields=tuple(fields)), doubled)


def debiased(fit: Fit) -> Fit:
    """Whitening weighs rows by gains that carry the rows' own noise, if a link is cubic or worse.

    Twice the noise's variance doubles that bias. A draw and its negative cancel to first order.
    """
    reading, taps = fit.design.reading, fit.design.propagation.taps
    profiles = [reading.observation.profiles[tap.field] for tap in taps if tap.gain]
    curved = any(tap.gain and not is_affine(tap.gain) for tap in taps)
    noisy = any(profile.noise.level > _NOISY * profile.spread for profile in profiles)
    if not (fit.estimate.whitened and curved and noisy and reading.observation.space):
        return fit
    trials = []
    for sign in (1, -1):
        other = IntegralReading(
            noisier(reading.observation, 0, sign), reading.scale, reading.strides
        )
        design = Design.of(other, fit.columns)
        try:
            estimate = polish(design, np.linalg.solve(design.basis, fit.coefficients))
        except np.linalg.LinAlgError:
            return fit
        trials.append(design.basis @ estimate.coefficients)
    bias = np.mean(trials, axis=0) - fit.coefficients
    coefficients = np.linalg.solve(fit.design.basis, fit.coefficients - bias)
    corrected = replace(fit, estimate=fit.estimate._replace(coefficients=coefficients))
    return corrected.with_shifts([bias / 4])
