"""Generalised least squares: the law that needs the smallest change of the samples to hold.

It minimises rᵀS⁻¹r, where S is the covariance that noise gives the overlapping rows' residual r.
"""

from collections.abc import Callable
from math import prod
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from ..dec import Stencils
from .banded import Banded, contract
from .design import Design
from .integral import IntegralReading
from .propagation import Propagation, Tap, half_bandwidth, overlaps
from .regression import Estimate, Moments, inverse

_MAX_FLOPS = 1e9
_MAX_ENTRIES = 8e6
_MAX_STEPS = 10
_SETTLED = 2.0
"""The χ² of a step that is small enough for Newton's method to finish."""
_RIDGE = 1e-10


class _Band:
    """The layout of S, with the longest axis slowest, and its blocks for pairs of taps."""

    def __init__(self, reading: IntegralReading) -> None:
        self.stencils, self.observation, self.shape = (
            reading.stencils,
            reading.observation,
            reading.shape,
        )
        self.halves = [half_bandwidth(stencils) for stencils in self.stencils]
        self.order = sorted(range(len(self.shape)), key=lambda axis: -self.shape[axis])
        self.steps = [
            prod(self.shape[a] for a in self.order[self.order.index(i) + 1 :])
            for i in range(len(self.shape))
        ]
        self.height = min(int(np.dot(self.halves, self.steps)) + 1, reading.size)
        offsets = [2 * half + 1 for half in self.halves]
        per_axis = max(len(s) * s.width * n for s, n in zip(self.stencils, offsets, strict=True))
        entries = max(reading.size * prod(offsets), per_axis / 2)
        self.affordable = reading.size * self.height**2 <= _MAX_FLOPS and entries <= _MAX_ENTRIES
        self._places: np.ndarray | None = None
        self._overlaps: dict[tuple[int, int, int], np.ndarray] = {}
        self._blocks: dict[tuple[Tap, Tap], Tensor] = {}

    def solver(self, law: Propagation) -> Callable[[Tensor], Tensor]:
        """S⁻¹ for a one-column propagation, acting on (batch, rows)."""
        size = prod(self.shape)
        band = np.bincount(self.places(), self._half(law).numpy(), size * self.height)
        band = band.reshape(size, self.height).T
        band[0] = 2 * band[0] + 2 * _RIDGE * band[0].mean()
        factor = linalg.cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)
        numbering = np.arange(size).reshape(self.shape).transpose(self.order).ravel()

        def solve(rows: Tensor) -> Tensor:
            solution = np.empty(rows.shape)
            sides = rows.numpy()[:, numbering].T
            solution[:, numbering] = linalg.cho_solve_banded(
                (factor, True), sides, check_finite=False
            ).T
            return torch.from_numpy(solution)

        return solve

    def places(self) -> np.ndarray:
        """Where each entry of a block, or its mirror image, lies in LAPACK's lower band."""
        if self._places is None:
            row, offset = np.zeros(1, int), np.zeros(1, int)
            for count, half, step in zip(self.shape, self.halves, self.steps, strict=True):
                own = np.arange(count)[:, None]
                other = (own + np.arange(-half, half + 1)).clip(0, count - 1)
                row = np.add.outer(row, np.repeat(own * step, 2 * half + 1)).ravel()
                offset = np.add.outer(offset, ((other - own) * step).ravel()).ravel()
            self._places = (row + np.minimum(offset, 0)) * self.height + abs(offset)
        return self._places

    def _half(self, law: Propagation) -> Tensor:
        """A matrix that gives S when added to its transpose."""
        weights, taps = law.mixing[:, 0], law.taps
        pairs = [
            (taps[a], taps[b], weights[a] * weights[b] / (1 + (a == b)))
            for a in range(len(taps))
            for b in range(a + 1)
            if taps[a].field == taps[b].field
        ]
        half = torch.zeros(len(self.places()), dtype=torch.float64)
        constant = [pair for pair in pairs if not (pair[0].gain or pair[1].gain)]
        if constant:
            sums = [
                [part.sum(axis=-1).ravel() for part in self._parts(a, b)] for a, b, _ in constant
            ]
            *leading, last = (torch.from_numpy(np.array(axis)) for axis in zip(*sums, strict=True))
            front = torch.tensor([[weight] for *_, weight in constant], dtype=torch.float64)
            for axis in leading:
                front = (front[:, :, None] * axis[:, None]).flatten(1)
            half = (front.T @ last).view(-1)
        for first, second, weight in pairs:
            if first.gain or second.gain:
                half.add_(self._block(first, second), alpha=weight)
        return half

    def _parts(self, first: Tap, second: Tap) -> list[np.ndarray]:
        layers = map(self.observation.orders, (first.along, second.along))
        keys = list(zip(range(len(self.shape)), *layers, strict=True))
        for axis, a, b in keys:
            if (axis, a, b) not in self._overlaps:
                self._overlaps[axis, a, b] = overlaps(self.stencils[axis], a, b)
        return [self._overlaps[key] for key in keys]

    def _block(self, first: Tap, second: Tap) -> Tensor:
        if (first, second) not in self._blocks:
            axes = []
            for stencils, part in zip(self.stencils, self._parts(first, second), strict=True):
                starts = np.repeat(stencils.starts, part.shape[1])
                patterns = part.reshape(1, len(starts), -1)
                axes.append(
                    Banded(Stencils(stencils.size, starts, patterns, np.arange(len(starts))))
                )
            gains = self.observation.gain(first.gain) * self.observation.gain(second.gain)
            (block,) = contract(gains, axes, [(0,) * len(axes)]).values()
            self._blocks[first, second] = block.reshape(-1)
        return self._blocks[first, second]


_BANDS: WeakKeyDictionary[IntegralReading, _Band] = WeakKeyDictionary()


def _band(reading: IntegralReading) -> _Band:
    if reading not in _BANDS:
        _BANDS[reading] = _Band(reading)
    return _BANDS[reading]


def can_whiten(reading: IntegralReading) -> bool:
    """Whether S is small enough to factorise: usually so on one or two axes."""
    return _band(reading).affordable


class _Projection(NamedTuple):
    """A design after the least change of the samples that makes a law hold."""

    solve: Callable[[Tensor], Tensor]
    multipliers: Tensor
    distance: float
    columns: Tensor


def _project(design: Design, coefficients: np.ndarray) -> _Projection:
    propagation, residual = design.propagation, design.residual(coefficients)
    solve = _band(design.reading).solver(propagation.combined(coefficients[:, None]))
    multipliers = solve(residual[None])
    change = propagation.forward(propagation.adjoint(coefficients, multipliers))
    return _Projection(
        solve, multipliers, float(multipliers[0] @ residual), (design.values - change)[1:]
    )


def whitened_moments(design: Design, coefficients: np.ndarray) -> Moments:
    """Moments with the best instruments: projected columns share no noise with the residual."""
    projection = _project(design, coefficients)
    instruments = projection.solve(projection.columns)
    return Moments(
        (instruments @ design.values.T).numpy(), (instruments @ projection.columns.T).numpy()
    )


def polish(design: Design, start: np.ndarray) -> Estimate:
    """The minimiser, from a consistent start; its `noise_ratio` is rᵀS⁻¹r per row."""
    coefficients, steps = start.copy(), 0
    while True:
        projection = _project(design, coefficients)
        gradient = (projection.columns @ projection.multipliers[0]).numpy()
        variance = (projection.columns @ projection.solve(projection.columns).T).numpy()
        step, steps = inverse(variance) @ gradient, steps + 1
        if gradient @ step < _SETTLED or steps == _MAX_STEPS:
            break
        coefficients[1:] -= step
    # Noise left in the projected columns makes `variance` overstate the curvature.
    response = inverse(_curvature(design, coefficients, projection), at_least=0.05 * variance)
    coefficients[1:] -= response @ gradient
    gain = gradient @ response @ gradient if steps < _MAX_STEPS else 0
    rows = design.reading.size
    return Estimate(
        coefficients,
        response @ variance @ response,
        (projection.distance - gain) / rows,
        np.sqrt(2 / rows),
        whitened=True,
    )


def _curvature(design: Design, coefficients: np.ndarray, projection: _Projection) -> np.ndarray:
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
