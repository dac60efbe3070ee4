"""Polynomials of lower degree than they have samples, and the rows that they give."""

from functools import lru_cache

import numpy as np
from numpy.polynomial import legendre

from .fields import Axis
from .stencils import Stencils, window_starts


@lru_cache
def _differentiation(degree: int, order: int) -> np.ndarray:
    if order == 0:
        return np.eye(degree + 1)
    k = np.arange(degree + 1)
    gap = k - k[:, None]
    return (
        ((gap > 0) & (gap % 2 == 1)) * (2 * k[:, None] + 1.0) @ _differentiation(degree, order - 1)
    )


class Underfit:
    """Least-squares polynomials through each row of `points`."""

    def __init__(self, points: np.ndarray, degree: int) -> None:
        self._degree = degree
        self._radius = (points[:, -1:] - points[:, :1]) / 2
        self.basis = legendre.legvander((points - points[:, :1]) / self._radius - 1, degree)
        q, r = np.linalg.qr(self.basis)
        self.coefficients = np.linalg.solve(r, q.mT)  # from samples to Legendre coefficients

    def derivatives(self, order: int) -> np.ndarray:
        """A derivative of each basis polynomial at each point."""
        scaled = self.basis @ _differentiation(self._degree, order)
        return scaled / self._radius[..., None] ** order

    def correct(self, rows: np.ndarray, weights: np.ndarray, order: int) -> np.ndarray:
        """Change `rows` least so that they sum a polynomial's derivative with `weights` exactly.

        That is the same as integrating the least-squares polynomial, and applying the old rows
        to what it leaves.
        """
        error = weights[:, None] @ self.derivatives(order) - rows[:, None] @ self.basis
        return rows + (error @ self.coefficients)[:, 0]


def local_derivative(axis: Axis, width: int, degree: int, order: int) -> Stencils:
    """A derivative at every sample, from the polynomial through the `width` samples around it.

    Samples in a stretch that is shorter than `width` get zero rows.
    """
    windows = window_starts(axis, width, 1 if axis.even else max(1, width // 4))
    samples = np.arange(len(axis))
    nearest = np.searchsorted((windows[1:] + windows[:-1] + width - 1) / 2, samples)
    offsets = samples - windows[nearest]
    inside = (offsets >= 0) & (offsets < width)
    if axis.even:
        fit = Underfit(axis.step * np.arange(width)[None], degree)
        patterns, kinds = fit.derivatives(order)[0] @ fit.coefficients[0], offsets
    else:
        fit = Underfit(axis.points[windows[:, None] + np.arange(width)], degree)
        values = fit.derivatives(order)[nearest, offsets.clip(0, width - 1)]
        patterns = sum(values[:, [k]] * fit.coefficients[nearest, k] for k in range(degree + 1))
        kinds = samples
    patterns = np.vstack([patterns, np.zeros(width)])
    return Stencils(len(axis), windows[nearest], patterns[None], np.where(inside, kinds, -1))


def high_differences(axis: Axis, order: int, stride: int = 1) -> Stencils:
    """Rows of unit norm that annihilate every polynomial of degree below `order`."""
    starts = window_starts(axis, order + 1, stride)
    shapes = starts[:1] if axis.even else starts
    points = axis.points[shapes[:, None] + np.arange(order + 1)] / axis.step
    rows = np.ones_like(points)
    for j in range(order + 1):
        gaps = points - points[:, [j]]
        gaps[:, j] = 1
        rows /= gaps
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return Stencils(len(axis), starts, rows[None], np.arange(len(starts)) % len(shapes))
