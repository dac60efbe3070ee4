"""A field's local polynomial underfit, its derivatives, and the noise that stays in them."""

from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import correlate1d
from torch import Tensor

from ..dec import Axis, Field
from ..dec.underfit import local_derivative
from .banded import Banded
from .profile import Profile
from .sparse import Sparse

_DEGREE = 8
_WIDTH_TIMES_EDGE = 12
"""A polynomial of `_DEGREE` follows a sinusoid over this many radians."""
_SIGMAS = 4
_WIDEST = 1025
_MOST_UNEVEN_ENTRIES = 10**7


class Smoothed(NamedTuple):
    """Values, and for each axis the factor by which it scales the noise's variance."""

    values: Tensor
    gains: tuple[Tensor, ...]


class SmoothedField:
    """Polynomials as wide as the field's band allows, applied one axis after another.

    They are evaluated at the axes' own points, wherever the field was sampled.
    """

    def __init__(self, field: Field, axes: tuple[Axis, ...], profile: Profile) -> None:
        self._field, self._axes, self.profile = field, axes, profile
        self._lattices = field.lattices or (0,) * len(axes)
        self._widths = [
            _width(axis, band.edge) for axis, band in zip(axes, profile.bands, strict=False)
        ]
        self._results: dict[tuple[int, ...], Smoothed] = {}
        self._rows: dict[tuple[int, int], tuple[Banded, Tensor]] = {}

    def samples(self, instants: slice = slice(None)) -> Tensor:
        """The measured values less their mean."""
        return torch.from_numpy(
            np.subtract(self._field.values[instants], self.profile.centre, dtype=float, order="C")
        )

    @property
    def interpolates(self) -> bool:
        """Whether the polynomials pass through every sample, as they do without noise."""
        return max(self._widths) <= _DEGREE + 1

    @cached_property
    def remainder(self) -> Tensor:
        """What the underfit leaves: independent of it, and nearly all noise."""
        if any(self._lattices):
            own = zip(self._axes, self._lattices, strict=True)
            axes = tuple(
                replace(axis, points=axis.lattices[n].points, others=()) for axis, n in own
            )
            return SmoothedField(replace(self._field, lattices=()), axes, self.profile).remainder
        return self.samples().sub_(self.derivative((0,) * len(self._axes)).values)

    def derivative(self, orders: tuple[int, ...]) -> Smoothed:
        """The underfit less the mean, differentiated along as many axes as `orders` covers."""
        if not orders:
            return Smoothed(self.samples(), ())
        if orders in self._results:
            return self._results[orders]
        (values, gains), axis = self.derivative(orders[:-1]), len(orders) - 1
        values, gain = self._differentiated(values, axis, orders[-1])
        result = Smoothed(values, (*gains, gain))
        # Each takes as much memory as the field, and a half-finished derivative is seldom shared.
        if len(orders) in (1, len(self._axes)) or not any(orders):
            self._results[orders] = result
        return result

    def derivative_at(self, orders: tuple[int, ...], points: tuple[Tensor, ...]) -> Smoothed:
        """`derivative` on a coarser grid of points, without the cost of it at every sample."""
        if orders in self._results or len(orders) == 1:
            values, gains = self.derivative(orders)
            return Smoothed(values[points], gains)
        values, gains = self.derivative(orders[:1])
        values = values[points[0].view(-1)]
        for axis, order in enumerate(orders[1:], 1):
            values, gain = self._differentiated(values, axis, order)
            values, gains = values.index_select(axis, points[axis].view(-1)), (*gains, gain)
        return Smoothed(values, gains)

    def _differentiated(self, values: Tensor, axis: int, order: int) -> tuple[Tensor, Tensor]:
        if order or self._lattices[axis] or self._widths[axis] > _DEGREE + 1:
            rows, gain = self._along(axis, order)
            return rows.apply(values, 0, axis), gain
        return values, torch.ones(len(self._axes[axis]), dtype=torch.float64)

    def tamed(self, orders: tuple[int, ...]) -> Tensor:
        """`derivative`, without the overshoot that noise gives it near the data's edges.

        A nested function may be steep, or not defined, beyond the values found elsewhere.
        """
        values, gains = self.derivative(orders)
        variance = reduce(torch.mul, torch.meshgrid(*gains, indexing="ij"))
        variance = variance.view(*variance.shape, *[1] * (values.ndim - variance.ndim))
        inner = values[(variance <= 2 * variance.median()).expand_as(values)]
        doubt = _SIGMAS * self.profile.noise.level * variance.sqrt()
        return values - (values - values.clamp(*inner.aminmax())).clamp(-doubt, doubt)

    def _along(self, axis: int, order: int) -> tuple[Banded | Sparse, Tensor]:
        if (axis, order) in self._rows:
            return self._rows[axis, order]
        width, line = self._widths[axis], self._axes[axis]
        rows = local_derivative(line, width, min(_DEGREE, width - 1), order, self._lattices[axis])
        (patterns,) = rows.patterns
        if kernel := self.profile.noise.kernel(axis):
            padded = np.pad(patterns, [(0, 0), (len(kernel) // 2,) * 2])
            patterns = correlate1d(padded, kernel, mode="constant")
        gain = torch.from_numpy(np.vecdot(patterns, patterns)[rows.kinds])
        if self._field.values.ndim == 1 and not line.even:
            # These rows are many, and serve only once.
            return Sparse(rows.matrix), gain
        return self._rows.setdefault((axis, order), (Banded(rows), gain))


def _width(axis: Axis, edge: float) -> int:
    # An uneven axis stores a row for each sample.
    widest = _WIDEST if axis.even else min(_WIDEST, _MOST_UNEVEN_ENTRIES // len(axis))
    return min(max(min(int(_WIDTH_TIMES_EDGE / edge) | 1, widest), _DEGREE + 1), axis.reach)
