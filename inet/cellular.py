"""The cellular reading: incidence matrices for coboundaries, and one residual per cell."""

from collections.abc import Mapping
from math import prod

import numpy as np

from ..dec import Cochain, CubicalComplex, FormType, InputError, Measurement
from .functions import IDENTITY, Factor
from .net import SPACE, TIME, Basis, Components, Net, Slot, Variable, read


def residuals(net: Net, data: Measurement, unknowns: Mapping[str, float]) -> list[Cochain]:
    """Each balance, integrated over every dual cell of space x time.

    Nothing flows through the boundary, so cells there hold only their inner fluxes.
    """
    if data.sites:
        raise InputError(
            "the cellular reading is for grids; on a mesh, fit with form='differential'"
        )
    rules = _Cellular(net, data, unknowns)
    return [rules.cochain({"": value}, net[name].type) for name, value in read(net, rules).items()]


class _Cellular:
    def __init__(self, net: Net, data: Measurement, unknowns: Mapping[str, float]) -> None:
        self.net, self.data, self.unknowns, self.complex = net, data, unknowns, data.complex
        self.grids = [f for f in self.complex.factors if isinstance(f, CubicalComplex)]

    def measured(self, variable: Variable) -> np.ndarray:
        axes = self.data.lines
        known = {field.name: field.values for field in self.data.fields}
        coordinates = np.meshgrid(*(axis.points for axis in axes), indexing="ij", copy=False)
        known |= {axis.name: values for axis, values in zip(axes, coordinates, strict=True)}
        return known[variable.name].reshape(len(axes[0]), -1).T

    def coboundary(self, value: Components, source: Variable, factor: int) -> Components:
        image = self.cochain(value, source.type).d(factor)
        sizes = self._sizes(image.type)
        densities = image.values / self._measures(image.type)
        parts = np.split(densities, np.cumsum(list(sizes.values()))[:-1])
        return dict(zip(sizes, parts, strict=True))

    def _carry(self, density: np.ndarray, source: Slot, target: Slot) -> np.ndarray:
        ends = zip(self.grids, self._families(source), self._families(target), strict=True)
        space, time = (grid.average(start, end) for grid, start, end in ends)
        return space @ density @ time.T

    def apply(
        self, basis: Basis, values: dict[Slot, np.ndarray], sites: list[Slot], target: Slot
    ) -> np.ndarray:
        coefficient = basis.weight * (self.unknowns[basis.unknown] if basis.unknown else 1)
        if not sites:
            form_type = self.net[target.variable].type
            shape = self._sizes(form_type)[target.component], self.complex.shape(form_type)[TIME]
            return np.full(shape, float(coefficient))
        # The function is taken where its first argument lives, and its value carried over.
        moved = {
            slot: self._carry(values[slot], site, sites[0])
            for slot, site in zip(values, sites, strict=True)
        }
        image = np.prod(
            [_evaluate(factor, moved[factor.argument]) for factor in basis.function], axis=0
        )
        return coefficient * self._carry(image, sites[0], target)

    def cochain(self, value: Components, form_type: FormType) -> Cochain:
        instants = self.complex.shape(form_type)[TIME]
        parts = [value.get(c, np.zeros((n, instants))) for c, n in self._sizes(form_type).items()]
        return Cochain(self.complex, form_type, np.vstack(parts) * self._measures(form_type))

    def _measures(self, form_type: FormType) -> np.ndarray:
        return np.outer(*(g.measures(form) for g, form in zip(self.grids, form_type, strict=True)))

    def _sizes(self, form_type: FormType) -> dict[str, int]:
        space = self.grids[SPACE]
        return {
            "".join(self.net.space[axis] for axis in family): prod(map(len, space.centres(family)))
            for family in space.families(form_type[SPACE].site(space.dimension))
        }

    def _families(self, slot: Slot) -> tuple[tuple[int, ...], tuple[int, ...]]:
        time = self.net[slot.variable].type[TIME]
        return tuple(map(self.net.space.index, slot.component)), (0,) * time.site(1)


def _evaluate(factor: Factor, argument: np.ndarray) -> np.ndarray:
    value = factor.scale * argument + factor.shift
    return (value if factor.kind == IDENTITY else getattr(np, factor.kind)(value)) ** factor.power
