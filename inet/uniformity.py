"""Whether a law that leaves only noise has the same coefficients everywhere, and at all times.

A test on the residual's size alone is weak. A varying medium, a forcing, or terms that only mimic
the true ones, all show far sooner as a pull on the coefficients that changes from place to place.
"""

import numpy as np
import torch
from scipy.special import chdtri
from torch import Tensor

from ..dec import Stencils
from .factorised import can_factorise
from .fit import Fit
from .integral import IntegralReading
from .regression import inverse
from .whitening import project

_CHANCE = 1e-4
_SLACK = 1.3
_MOST_TESTS = 36
_ROWS_PER_WAVE = 3


def varies_along(fit: Fit) -> str | None:
    """The name of the axis along which the coefficients change most, if beyond chance."""
    design, c = fit.design, fit.estimate.coefficients
    reading, unknowns = design.reading, len(c) - 1
    if not unknowns:
        return None
    waves = _slow_waves(reading, max(_MOST_TESTS // (unknowns * len(reading.shape)), 2))
    factors = torch.cat([torch.ones(1, reading.size, dtype=torch.float64), *waves])

    def modulated(columns: Tensor) -> Tensor:
        return (factors[:, None] * columns).flatten(0, 1)

    if fit.estimate.whitened and can_factorise(reading):
        projection = project(design, c)
        columns = modulated(projection.columns)
        scores = (columns @ projection.multipliers[0]).numpy()
        variance = response = (columns @ projection.solve(columns).T).numpy()
    else:
        columns = modulated(design.values[1:])
        shared = _shared_noise(fit, factors)
        scores = (columns @ design.residual(c)).numpy() - (shared @ c).ravel()
        variance = design.propagation.covariance(c, columns)
        response = (columns @ design.values[1:].T).numpy() - shared[..., 1:].reshape(-1, unknowns)

    excesses, start = {}, unknowns
    for axis, own in zip(reading.observation.data.axes, waves, strict=True):
        chosen = np.r_[:unknowns, start : (start := start + unknowns * len(own))]
        weight, slopes = inverse(variance[np.ix_(chosen, chosen)]), response[chosen, :unknowns]
        pull = slopes.T @ weight @ scores[chosen]
        left = (
            scores[chosen] @ weight @ scores[chosen]
            - pull @ inverse(slopes.T @ weight @ slopes) @ pull
        )
        excesses[axis.name] = left / chdtri(max(len(chosen) - unknowns, 1), _CHANCE)
    worst = max(excesses, key=excesses.__getitem__)
    level = _SLACK * design.unevenness * np.clip(fit.estimate.noise_ratio, 1, 1.5)
    return worst if excesses[worst] > level else None


def _slow_waves(reading: IntegralReading, most: int) -> list[Tensor]:
    """For each axis, a few slow cosines along it: (wave, row)."""
    waves = []
    for axis, rows in enumerate(reading.factors):
        places = rows.starts[:, None] if isinstance(rows, Stencils) else _centres(reading)
        count = min(most, int(reading.independent_by_axis[axis] // _ROWS_PER_WAVE), 8)
        orders = 1 + np.arange(-(-count // places.shape[1]))
        phases = np.pi * (places - places.min(axis=0)) / (np.ptp(places, axis=0) + 1e-300)
        own = np.cos(orders[:, None, None] * phases.T).reshape(-1, len(rows))
        shape = [len(rows) if i == axis else 1 for i in range(len(reading.shape))]
        spread = torch.from_numpy(own).view(len(own), *shape).expand(-1, *reading.shape)
        waves.append(spread.flatten(1))
    return waves


def _centres(reading: IntegralReading) -> np.ndarray:
    patches = reading.factors[-1]
    assert not isinstance(patches, Stencils)
    return patches.chains @ patches.sites.points / patches.chains.sum(axis=1)[:, None]


def _shared_noise(fit: Fit, factors: Tensor) -> np.ndarray:
    """What noise adds to the modulated Gram matrix: (factor, unknown, column), by simulation."""
    design = fit.design
    observation, draw = design.reading.observation, np.random.default_rng(0)
    means = factors.mean(dim=1).numpy()[:, None, None]
    if (
        design.propagation.linear
        and design.reading.plain
        and not observation.data.sites
        and all(axis.even for axis in observation.data.lines)
    ):
        return means * design.noise_gram[1:]
    noise = {
        name: torch.from_numpy(draw.standard_normal(observation.data.shape))
        for name in observation.fields
    }
    rows = design.propagation.forward(noise)
    grams = np.array([((factor * rows[1:]) @ rows.T).numpy() for factor in factors])
    return grams + means * (design.noise_gram[1:] - grams[0])
