"""A measurement with its noise: functions of noisy values, evaluated without bias."""

from functools import cached_property, reduce
from math import comb

import numpy as np
import torch
from torch import Tensor

from ..dec import Measurement, Stencils
from ..dec.underfit import local_derivative
from .banded import Banded
from .functions import IDENTITY, Factor, Monomial, arguments, collect, partial, product
from .profile import Profile, profile_of
from .terms import Column, Jet, Term

_DEGREE = 8
_WIDTH_TIMES_EDGE = 12
"""A local polynomial of `_DEGREE` follows a sinusoid of wavenumber k over this many radians."""

Points = tuple[Tensor, ...] | None
"""Indices on each axis, broadcast against each other; None for the whole grid."""


class Observation:
    """Evaluates links on a grid.

    A nonlinear link is linearised about a local polynomial underfit of its field. The products
    of noise with noise then nearly vanish, and what the underfit misses enters only squared.
    """

    def __init__(self, data: Measurement, like: "Observation | None" = None) -> None:
        """`like`, a part of the same measurement, lends its profiles."""
        self.data = data
        self.space = "".join(axis.name for axis in data.axes[1:])
        self.directions = "t" + self.space
        self.fields = {field.name: field.values for field in data.fields}
        self.profiles: dict[str, Profile] = (
            like.profiles if like else {n: profile_of(v, data.axes) for n, v in self.fields.items()}
        )
        self.centres = {name: profile.centre for name, profile in self.profiles.items()}
        self._smoothed: dict[tuple[str, tuple[int, ...]], tuple[Tensor, list[Tensor]]] = {}
        self._smoothers: dict[tuple[int, int, int], tuple[Banded, Tensor]] = {}
        self._whole: dict[Monomial, Tensor] = {}
        self._variances: dict[Jet, Tensor] = {}
        self._remainders: dict[str, Tensor] = {}

    def orders(self, along: str) -> tuple[int, ...]:
        """The order of a derivative on each axis."""
        return tuple(map(along.count, self.directions))

    def centred(self, column: Column) -> Column:
        """The same column in powers of each field less its mean, which stay distinct at any offset."""
        return collect(
            (Term(function, term.along), weight * factor)
            for term, weight in column.items()
            for function, factor in self._binomial(term.function)
            if function or not term.along
        )

    def about_centre(self, function: Monomial) -> Monomial:
        """The function with each power of a field taken about the field's mean."""
        return product(
            *(
                f._replace(shift=-self.centres[f.argument.name]) if self._is_power(f) else f
                for f in function
            )
        )

    def samples(self, name: str, instants: slice = slice(None)) -> Tensor:
        """A field less its mean."""
        return torch.from_numpy(
            np.subtract(self.fields[name][instants], self.centres[name], dtype=float)
        )

    def link(self, function: Monomial) -> Tensor:
        """A function of the noise-free fields, estimated without bias at every sample."""
        value = self.smooth(function).expand(self.data.shape)
        for jet in arguments(function):
            if not (jet.along or jet.coordinate) and max(self._widths(jet.name)) > _DEGREE + 1:
                for gain, weight in partial(function, jet).items():
                    value = torch.addcmul(
                        value, self.gain(gain), self._remainder(jet.name), value=weight
                    )
        return value

    def gain(self, function: Monomial) -> Tensor:
        """`smooth` on the whole grid, kept for the next caller."""
        if function not in self._whole:
            self._whole[function] = self.smooth(function).expand(self.data.shape)
        return self._whole[function]

    def smooth(self, function: Monomial, points: Points = None) -> Tensor:
        """A function of the underfitted fields, less the bias of the noise that they keep."""
        factors = [self._factor(factor, points) for factor in function]
        return reduce(torch.mul, factors) if factors else torch.ones((), dtype=torch.float64)

    def _factor(self, factor: Factor, points: Points) -> Tensor:
        jet, kind, power, scale, shift = factor
        if jet.coordinate:
            index = self.directions.index(jet.name)
            value = self._broadcast(torch.tensor(self.data.axes[index].points), index, points)
            value = scale * value + shift
            return (value if kind == IDENTITY else getattr(torch, kind)(value)) ** power
        value = self._underfit(jet.name, self.orders(jet.along))[0].view(self.data.shape)
        value = value if points is None else value[points]
        shift += 0 if jet.along else scale * self.centres[jet.name]
        value = value if (scale, shift) == (1, 0) else scale * value + shift
        if kind == IDENTITY and power == 1:
            return value
        variance = self._variance(jet, points)
        return _unbiased(factor, value, variance if scale == 1 else scale**2 * variance)

    def _variance(self, jet: Jet, points: Points) -> Tensor:
        if points is None and jet in self._variances:
            return self._variances[jet]
        gains = self._underfit(jet.name, self.orders(jet.along))[1]
        level = torch.tensor(self.profiles[jet.name].noise.level ** 2, dtype=torch.float64)
        variance = reduce(
            torch.mul, (self._broadcast(g, i, points) for i, g in enumerate(gains)), level
        )
        return variance if points else self._variances.setdefault(jet, variance)

    def _broadcast(self, values: Tensor, index: int, points: Points) -> Tensor:
        if points is not None:
            return values[points[index]]
        return values.view([-1 if i == index else 1 for i in range(len(self.directions))])

    def _remainder(self, name: str) -> Tensor:
        if name not in self._remainders:
            underfit = self._underfit(name, self.orders(""))[0].view(self.data.shape)
            self._remainders[name] = self.samples(name).sub_(underfit)
        return self._remainders[name]

    def _underfit(self, name: str, orders: tuple[int, ...]) -> tuple[Tensor, list[Tensor]]:
        """The field after local derivatives along its first axes, and each axis's noise gain."""
        if (name, orders) not in self._smoothed:
            if not orders:
                return self.samples(name), []
            values, gains = self._underfit(name, orders[:-1])
            index = len(orders) - 1
            rows, gain = self._smoother(index, self._widths(name)[index], orders[-1])
            self._smoothed[name, orders] = rows.apply(values, [0]), [*gains, gain]
        return self._smoothed[name, orders]

    def _smoother(self, index: int, width: int, order: int) -> tuple[Banded, Tensor]:
        if (index, width, order) not in self._smoothers:
            rows: Stencils = local_derivative(
                self.data.axes[index], width, min(_DEGREE, width - 1), order
            )
            gain = torch.from_numpy((rows.patterns[0] ** 2).sum(axis=1)[rows.kinds])
            self._smoothers[index, width, order] = Banded(rows), gain
        return self._smoothers[index, width, order]

    def _widths(self, name: str) -> list[int]:
        wanted = (int(_WIDTH_TIMES_EDGE / band.edge) | 1 for band in self.profiles[name].bands)
        return [
            max(min(_DEGREE + 1, widest), min(n, widest))
            for n, widest in zip(wanted, self._widest, strict=True)
        ]

    @cached_property
    def _widest(self) -> list[int]:
        # An uneven axis stores a row for each sample.
        return [
            min(axis.reach, 1025 if axis.even else max(_DEGREE + 1, min(1025, 10**7 // len(axis))))
            for axis in self.data.axes
        ]

    def _is_power(self, factor: Factor) -> bool:
        jet = factor.argument
        return (
            factor.polynomial
            and not jet.coordinate
            and factor == Factor(Jet(jet.name), power=factor.power)
        )

    def _binomial(self, function: Monomial) -> list[tuple[Monomial, float]]:
        if not function:
            return [((), 1.0)]
        first, rest = function[0], self._binomial(function[1:])
        if not self._is_power(first):
            return [(product(first, *others), weight) for others, weight in rest]
        n, centre = int(first.power), self.centres[first.argument.name]
        return [
            (
                product(first._replace(power=k, shift=-centre), *others),
                comb(n, k) * centre ** (n - k) * weight,
            )
            for k in range(n + 1)
            for others, weight in rest
        ]


def _unbiased(factor: Factor, value: Tensor, variance: Tensor) -> Tensor:
    """The function whose mean under Gaussian noise is the factor of the clean value.

    Only powers, sines, cosines and exponentials have one; the rest are evaluated as they are.
    """
    if factor.polynomial:
        lower, hermite = value, torch.addcmul(-variance, value, value)
        for n in range(2, int(factor.power)):
            lower, hermite = hermite, torch.addcmul(value * hermite, variance, lower, value=-n)
        return hermite
    image = value if factor.kind == IDENTITY else getattr(torch, factor.kind)(value)
    if factor.power != 1:
        return image**factor.power
    exponent = {"sin": 0.5, "cos": 0.5, "exp": -0.5}.get(factor.kind)
    # Beyond this variance the correction would only amplify noise.
    return image * torch.exp((exponent * variance).clamp(max=3)) if exponent else image
