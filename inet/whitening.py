"""Generalised least squares: the law that needs the smallest change of the samples to hold.

It minimises rᵀS⁻¹r, where S is the covariance that noise gives the overlapping rows' residual r.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .design import Design
from .factorised import can_factorise, factorised_solver
from .integral import IntegralReading
from .iterative import can_iterate, iterative_solver
from .regression import Estimate, Moments, inverse

_MAX_STEPS = 7
_SETTLED = 6.0
"""The χ² of a step that is small enough for Newton's method to finish."""


def can_polish(reading: IntegralReading, linear: bool) -> bool:
    """Whether S⁻¹ is affordable: on few axes, or for a linear law."""
    return can_factorise(reading) or (linear and can_iterate(reading))


class Projection(NamedTuple):
    """A design after the least change of the samples that makes a law hold."""

    solve: Callable[[Tensor], Tensor]
    multipliers: Tensor
    distance: float
    columns: Tensor


def project(design: Design, coefficients: np.ndarray) -> Projection:
    propagation, residual = design.propagation, design.residual(coefficients)
    solver = factorised_solver if can_factorise(design.reading) else iterative_solver
    solve = solver(propagation.combined(coefficients[:, None]))
    multipliers = solve(residual[None])
    change = propagation.forward(propagation.adjoint(coefficients, multipliers))
    return Projection(
        solve, multipliers, float(multipliers[0] @ residual), (design.values - change)[1:]
    )


def whitened_moments(design: Design, coefficients: np.ndarray) -> Moments:
    """Moments with the best instruments: projected columns share no noise with the residual."""
    projection = project(design, coefficients)
    best = projection.solve(projection.columns)
    return Moments((best @ design.values.T).numpy(), (best @ projection.columns.T).numpy())


def instruments(design: Design, estimate: Estimate) -> Tensor:
    """The rows whose products with the residual an estimate sets to zero."""
    if not estimate.whitened:
        return design.values[1:]
    projection = project(design, estimate.coefficients)
    return projection.solve(projection.columns)


def polish(design: Design, start: np.ndarray) -> Estimate:
    """The minimiser, from a consistent start; its `noise_ratio` is rᵀS⁻¹r per row."""
    coefficients, steps, rows = start.copy(), 0, design.reading.size
    if len(start) == 1:
        ratio = project(design, start).distance / rows
        return Estimate(start, np.zeros((0, 0)), ratio, np.sqrt(2 / rows), whitened=True)
    while True:
        projection = project(design, coefficients)
        gradient = (projection.columns @ projection.multipliers[0]).numpy()
        variance = (projection.columns @ projection.solve(projection.columns).T).numpy()
        step, steps = inverse(variance) @ gradient, steps + 1
        if gradient @ step < _SETTLED or steps == _MAX_STEPS:
            break
        coefficients[1:] -= step
    # Noise left in the projected columns makes `variance` overstate the curvature.
    response = inverse(_curvature(design, coefficients, projection), at_least=0.05 * variance)
    coefficients[1:] -= response @ gradient
    gain = float(gradient @ response @ gradient) if steps < _MAX_STEPS else 0
    return Estimate(
        coefficients,
        response @ variance @ response,
        (projection.distance - gain) / rows,
        np.sqrt(2 / rows),
        whitened=True,
    )


def _curvature(design: Design, coefficients: np.ndarray, projection: Projection) -> np.ndarray:
    """Half the Hessian of rᵀS⁻¹r in the unknowns."""
    law = design.propagation.combined(coefficients[:, None])
    pulls = [
        design.propagation.adjoint(unit, projection.multipliers)
        for unit in np.eye(len(coefficients))[1:]
    ]
    columns = projection.columns - torch.cat([law.forward(pull) for pull in pulls])
    noise = [
        [sum(float(a[f].view(-1) @ b[f].view(-1)) for f in a if f in b) for b in pulls]
        for a in pulls
    ]
    return (columns @ projection.solve(columns).T).numpy() - np.array(noise)
