"""A measurement with its noise: functions of noisy values, evaluated without bias."""

from collections.abc import Sequence
from functools import reduce
from math import comb

import torch
from torch import Tensor

from ..dec import InputError, Measurement
from ..dec.recovery import vertex_slopes
from ..dec.sites import Sites
from .centring import centred
from .evaluation import evaluate
from .functions import IDENTITY, Factor, Monomial, arguments, is_affine, partial
from .profile import Profile, profile_of
from .smoothing import SmoothedField
from .terms import LAPLACIAN, Column, Jet, expanded, folded

Points = tuple[Tensor, ...] | None
"""Indices on each axis, broadcast against each other; None for the whole grid."""


class Observation:
    """Evaluates links at every sample.

    A nonlinear link is linearised about a local polynomial underfit of its field. The products
    of noise with noise then nearly vanish, and what the underfit misses enters only squared.
    """

    def __init__(self, data: Measurement, profiles: dict[str, Profile] | None = None) -> None:
        """A part of a measurement takes the `profiles` of the whole."""
        self.data = data
        self.space = data.space
        self.profiles = profiles or {f.name: profile_of(f, data) for f in data.fields}
        self.centres = {name: profile.centre for name, profile in self.profiles.items()}
        self.fields = {
            f.name: SmoothedField(f, data.lines, self.profiles[f.name]) for f in data.fields
        }
        self._lattices = {field.name: field.lattices for field in data.fields}
        self._gains: dict[Monomial, Tensor] = {}
        self._nested: dict[Jet, Tensor] = {}

    def orders(self, along: str, field: str = "") -> tuple[int, ...]:
        """The layer of rows on each axis that takes a derivative of a link, or of a field."""
        layers = [axis.layer(along) for axis in self.data.axes]
        for index, lattice in enumerate(self._lattices.get(field, ())):
            layers[index] += lattice
        return tuple(layers)

    def terms_of(self, column: Column) -> Column:
        """A column in the terms that rows are made for: centred, and on a mesh with Laplacians."""
        column, sites = centred(column, self.centres), self.data.sites
        if sites is None:
            return column
        column = folded(column, self.space)
        inner = "".join(jet.along for term in column for jet in arguments(term.function))
        if inner.strip("t"):
            raise InputError(
                "on a mesh, a derivative in space cannot stand inside a product or a function"
            )
        if not sites.flat and "".join(term.along for term in column).strip("t" + LAPLACIAN):
            raise InputError(
                "a curved mesh has no fixed directions; write derivatives in space with lap()"
            )
        return column

    def link(self, function: Monomial) -> Tensor:
        """A function of the noise-free fields, estimated without bias at every sample."""
        value = self.smooth(function)
        # An affine function's values are the field's own, which must not be written to.
        own = value.shape == self.data.shape and all(f.polynomial and f.power > 1 for f in function)
        value = value.expand(self.data.shape)
        for jet in arguments(function):
            if not (jet.along or jet.coordinate or self.fields[jet.name].interpolates):
                remainder = self.fields[jet.name].remainder
                for gain, weight in partial(function, jet).items():
                    add = value.addcmul_ if own else value.addcmul
                    value, own = add(self.gain(gain), remainder, value=weight), True
        return value

    def gain(self, function: Monomial) -> Tensor:
        """`smooth` on the whole grid, kept for the next caller."""
        if function not in self._gains:
            self._gains[function] = self.smooth(function).expand(self.data.shape)
        return self._gains[function]

    def smooth(self, function: Monomial, points: Points = None) -> Tensor:
        """A function of the underfitted fields, less the bias of the noise that they keep."""
        factors = [self._factor(factor, points) for factor in function]
        return reduce(torch.mul, factors) if factors else torch.ones((), dtype=torch.float64)

    def pointwise(self, column: Column) -> Tensor:
        """A sum of terms of the underfitted fields, at every sample."""
        values = evaluate(expanded(column, self.space).items(), self._jet)
        return values.expand(self.data.shape)

    def nested(self, jet: Jet, points: Points = None) -> Tensor:
        """A jet's values as a function that contains it takes them."""
        if not jet.along or jet.along.strip("t" + self.space * (not self.data.sites)):
            return self._jet(jet, points)
        if jet not in self._nested:
            orders = tuple(jet.along.count(axis.name) for axis in self.data.lines)
            self._nested[jet] = self.fields[jet.name].tamed(orders)
        return self._nested[jet] if points is None else self._nested[jet][points]

    def _jet(self, jet: Jet, points: Points = None) -> Tensor:
        sites, letters = self.data.sites, jet.along.strip("t")
        if sites is None or not letters:
            return self._factor(Factor(jet), points)
        lower = self._jet(jet._replace(along=jet.along[1:])).numpy()
        return torch.from_numpy(lower @ vertex_slopes(sites)[sites.name.index(letters[0])].T)

    def _factor(self, factor: Factor, points: Points) -> Tensor:
        jet, _, _, scale, shift = factor
        if not isinstance(jet, Jet):
            return evaluate([((factor,), 1.0)], lambda inner: self.nested(inner, points))
        variances = [torch.zeros((), dtype=torch.float64)]
        if jet.coordinate:
            index = min(("t" + self.space).index(jet.name), len(self.data.axes) - 1)
            axis = self.data.axes[index]
            if isinstance(axis, Sites):
                places = axis.points[:, axis.name.index(jet.name)]
            else:
                places = axis.points if axis.clock is None else axis.clock
            value = self._broadcast(torch.tensor(places), index, points)
        else:
            field = self.fields[jet.name]
            orders = tuple(jet.along.count(axis.name) for axis in self.data.lines)
            value, gains = (
                field.derivative_at(orders, points) if points else field.derivative(orders)
            )
            shift += 0 if jet.along else scale * field.profile.centre
            if not is_affine((factor,)):
                level = torch.tensor((scale * field.profile.noise.level) ** 2, dtype=torch.float64)
                variances = [level] + [
                    self._broadcast(gain, index, points) if gain.min() < gain.max() else gain[0]
                    for index, gain in enumerate(gains)
                ]
        if (scale, shift) != (1, 0):
            value = torch.add(torch.tensor(shift, dtype=torch.float64), value, alpha=scale)
        return value if is_affine((factor,)) else _unbiased(factor, value, variances)

    def _broadcast(self, values: Tensor, index: int, points: Points) -> Tensor:
        if points is not None:
            return values[points[index]]
        return values.view([-1 if i == index else 1 for i in range(len(self.data.axes))])


def _unbiased(factor: Factor, value: Tensor, variances: Sequence[Tensor]) -> Tensor:
    """The function whose mean under Gaussian noise is the factor of the clean value.

    Only powers, sines, cosines and exponentials have one; the rest are evaluated as they are.
    The noise's variance is the product of the `variances`, which are far smaller arrays.
    """

    def variance_times(number: float) -> Tensor:
        return reduce(torch.mul, variances[1:], number * variances[0])

    if factor.polynomial and factor.power <= 3:
        bias = variance_times(-comb(int(factor.power), 2))
        even = (bias.addcmul_ if bias.shape == value.shape else bias.addcmul)(value, value)
        return even if factor.power == 2 else even.mul_(value)
    if factor.polynomial:
        variance = variance_times(1)
        lower, hermite = value, (value * value).sub_(variance)
        for n in range(2, int(factor.power)):
            lower, hermite = hermite, (value * hermite).addcmul_(variance, lower, value=-n)
        return hermite
    image = value if factor.kind == IDENTITY else getattr(torch, factor.kind)(value)
    if factor.power != 1:
        return image**factor.power
    exponent = {"sin": 0.5, "cos": 0.5, "exp": -0.5}.get(factor.kind)
    # Beyond this variance the correction would only amplify noise.
    return image.mul_(variance_times(exponent).clamp_(max=3).exp_()) if exponent else image
