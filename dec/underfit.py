"""Polynomials of lower degree than they have samples, and the rows that they give."""

from functools import lru_cache, reduce

import numpy as np
from numpy.polynomial import legendre

from .fields import Axis, Lattice
from .stencils import Stencils, banded, window_starts

_RIDGE = 1e-11
_RADIANS = 2.0

Operator = list[list[list[int]]]
"""A product of sums of derivatives, each given by the axes along which it is taken."""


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
    """Least-squares polynomials over each row of `points`, fitted there or on another `lattice`."""

    def __init__(self, points: np.ndarray, degree: int, lattice: Lattice | None = None) -> None:
        self._degree = degree
        self._radius = (points[:, -1:] - points[:, :1]) / 2

        def basis_at(places: np.ndarray) -> np.ndarray:
            return legendre.legvander((places - points[:, :1]) / self._radius - 1, degree)

        self._at_points = self.basis = basis_at(points)
        if lattice and lattice.widths is not None:
            nodes = zip(*legendre.leggauss(degree // 2 + 1), strict=True)
            means = [w / 2 * basis_at(lattice.points + x / 2 * lattice.widths) for x, w in nodes]
            self.basis = np.sum(means, axis=0)
        elif lattice and (lattice.points != points).any():
            self.basis = basis_at(lattice.points)
        q, r = np.linalg.qr(self.basis)
        self.coefficients = np.linalg.solve(r, q.mT)  # from samples to Legendre coefficients

    def derivatives(self, order: int) -> np.ndarray:
        """A derivative of each basis polynomial at each point."""
        scaled = self._at_points @ _differentiation(self._degree, order)
        return scaled / self._radius[..., None] ** order

    def correct(self, rows: np.ndarray, weights: np.ndarray, order: int) -> np.ndarray:
        """Change `rows` least so that they sum a polynomial's derivative with `weights` exactly.

        That is the same as integrating the least-squares polynomial, and applying the old rows
        to what it leaves.
        """
        exact = weights[:, None] @ self._at_points @ _differentiation(self._degree, order)
        error = exact / self._radius[..., None] ** order - rows[:, None] @ self.basis
        return rows + (error @ self.coefficients)[:, 0]


def local_derivative(axis: Axis, width: int, degree: int, order: int, lattice: int = 0) -> Stencils:
    """A derivative at every point, from the polynomial through `width` samples of a lattice.

    Samples in a stretch that is shorter than `width` get zero rows.
    """
    windows = window_starts(axis, width, 1 if axis.even else max(1, width // 4))
    samples = np.arange(len(axis))
    nearest = np.searchsorted((windows[1:] + windows[:-1] + width - 1) / 2, samples)
    offsets = samples - windows[nearest]
    inside = (offsets >= 0) & (offsets < width)
    if axis.even:
        points, (places, widths) = axis.step * np.arange(width)[None], axis.lattices[lattice]
        widths = None if widths is None else np.full_like(points, widths[0])
        fit = Underfit(points, degree, Lattice(points + (places[0] - axis.points[0]), widths))
        patterns, kinds = fit.derivatives(order)[0] @ fit.coefficients[0], offsets
    else:
        columns = windows[:, None] + np.arange(width)
        fit = Underfit(axis.points[columns], degree, axis.lattices[lattice].take(columns))
        values = fit.derivatives(order)[nearest, offsets.clip(0, width - 1)]
        own = nearest[:, None] * (degree + 1) + np.arange(degree + 1)
        coefficients = fit.coefficients.reshape(-1, width)
        patterns = banded(values, own, len(coefficients)) @ coefficients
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


def cloud_differences(points: np.ndarray, degree: int) -> np.ndarray:
    """For (clouds, points, coordinates), orthonormal rows that annihilate up to `degree`."""
    basis = CloudUnderfit(points, np.ones(points.shape[:2], bool), degree).basis
    return np.linalg.qr(basis.mT, mode="complete")[0].mT[:, basis.shape[1] :]


class CloudUnderfit:
    """Least-squares polynomials through clouds of points: (clouds, points, coordinates).

    Points that are not `real` only pad a cloud to the common length.
    """

    def __init__(self, points: np.ndarray, real: np.ndarray, degree: int) -> None:
        local = np.moveaxis(points, -1, 0).astype(float, order="C")
        low, high = local.min(axis=2, keepdims=True), local.max(axis=2, keepdims=True)
        radii = np.where(high > low, high - low, 1) / 2
        self._degree, self._orders = degree, _total_orders(degree, len(local))
        self._radii = radii[..., 0].T
        self.basis = _products(_legendre((local - low) / radii - 1, degree), real).swapaxes(0, 1)
        gram = self.basis @ self.basis.mT
        # A structured or thin cloud cannot tell some polynomials apart. The ridge then favours
        # those that are large in a wave about as long as the cloud, so low degrees stay exact.
        reach = _RADIANS * self._radii / self._radii.max(axis=1, keepdims=True)
        falls = np.cumprod(np.r_[1, 2 * np.arange(degree) + 1.0])[self._orders]
        sizes = (reach[..., None] ** self._orders / falls).prod(axis=1)
        ridge = gram[:, :1, 0] * (_RIDGE / sizes**2).clip(_RIDGE / 10, 1e6)
        self._gram = gram + ridge[:, None] * np.eye(len(gram.T))

    def correct(
        self, rows: np.ndarray, weights: np.ndarray, operators: list[Operator]
    ) -> np.ndarray:
        """As `Underfit.correct`, for rows of shape (clouds, operators, points)."""
        moments = (self.basis @ weights[..., None])[..., 0]
        exact = np.stack([reduce(self._applied, operator, moments) for operator in operators], -1)
        return rows + np.linalg.solve(self._gram, exact - self.basis @ rows.mT).mT @ self.basis

    def _applied(self, moments: np.ndarray, terms: list[list[int]]) -> np.ndarray:
        return reduce(np.add, (reduce(self._differentiated, axes, moments) for axes in terms))

    def _differentiated(self, moments: np.ndarray, axis: int) -> np.ndarray:
        matrix = _partial(self._degree, len(self._orders), axis)
        return moments @ matrix / self._radii[:, axis, None]


def _legendre(x: np.ndarray, degree: int) -> np.ndarray:
    """By coordinate and degree. `legvander` spends most of its time on temporaries."""
    lines = np.empty((len(x), degree + 1, *x.shape[1:]))
    lines[:, 0], lines[:, 1:2] = 1, x[:, None]
    for n in range(2, degree + 1):
        product = x * lines[:, n - 1]
        line = np.subtract(product, lines[:, n - 2], out=lines[:, n])
        line *= (n - 1) / n
        line += product
    return lines


def _products(lines: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """`factor` times one of each coordinate's polynomials, in the order of `_total_orders`."""
    degree, products = lines.shape[1] - 1, factor[None] * 1.0
    for axis, line in enumerate(lines):
        counts = degree + 1 - _total_orders(degree, axis).sum(axis=0)
        longer = np.empty((counts.sum(), *factor.shape))
        for product, count, end in zip(products, counts, counts.cumsum(), strict=True):
            np.multiply(product, line[:count], out=longer[end - count : end])
        products = longer
    return products


@lru_cache
def _total_orders(degree: int, dimension: int) -> np.ndarray:
    """By coordinate and basis polynomial: the degree of each factor."""
    grid = np.indices((degree + 1,) * dimension).reshape(dimension, (degree + 1) ** dimension)
    return grid[:, grid.sum(axis=0) <= degree]


@lru_cache
def _partial(degree: int, dimension: int, axis: int) -> np.ndarray:
    orders = _total_orders(degree, dimension)
    own, others = orders[axis], np.delete(orders, axis, 0)
    same = (others[:, :, None] == others[:, None]).all(axis=0)
    return _differentiation(degree, 1)[own[:, None], own] * same
