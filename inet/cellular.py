"""The cellular reading: incidence matrices for coboundaries, and one residual per cell."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product as cartesian
from typing import Any

import numpy as np
import torch

from ..dec import Cochain, CubicalComplex, Form, InputError, Measurement, ProductComplex
from .algebra import substitute
from .evaluation import evaluate
from .functions import Factor, Monomial, Unknown, arguments, renamed
from .net import EVERY, SPACE, TIME, Basis, Net, Slot, Variable
from .reading import Reading


def residuals(net: Net, data: Measurement, unknowns: Mapping[str, float]) -> list[Cochain]:
    """Each balance, integrated over each of its cells; a cochain for each tensor component.

    Nothing flows through the boundary, so cells there hold only their inner fluxes.
    """

    def value(atom: Any) -> dict[Monomial, float] | None:
        return {(): unknowns[atom.name]} if isinstance(atom, Unknown) else None

    net = net.with_functions(lambda function: substitute([(function, 1.0)], value))
    rules = (_OnCells if data.sites or data.network else _OnGrid)(net, data)
    balances = (variable for variable in net.with_role("balance") if not variable.place)
    return [cochain for variable in balances for cochain in rules.cochains(variable)]


def _local(function: Monomial, weight: float, values: Mapping[Slot, np.ndarray]) -> np.ndarray:
    return evaluate([(function, weight)], lambda slot: torch.tensor(values[slot])).numpy()


def _times_along(matrix: Any, values: np.ndarray, axis: int) -> np.ndarray:
    moved = np.moveaxis(values, axis, 0)
    image = matrix @ moved.reshape(len(moved), -1)
    return np.moveaxis(image.reshape(-1, *moved.shape[1:]), 0, axis)


class _OnGrid(Reading):
    """A grid's matrices are Kronecker products, so each component is an array of densities.

    Along each axis it lies on the points or, if it is one shorter, on the intervals.
    """

    def __init__(self, net: Net, data: Measurement) -> None:
        super().__init__(net)
        self.data, self.letters = data, "t" + data.space
        self.lines = [CubicalComplex(axis.points) for axis in data.lines]

    def field(self, name: str, sign: float, at: Slot) -> np.ndarray:
        coordinates = np.meshgrid(*(a.points for a in self.data.lines), indexing="ij", copy=False)
        known = dict(zip(self.letters, coordinates, strict=True))
        known |= {field.name: field.values for field in self.data.fields}
        return sign * self._carried(known[name], self._shape(at))

    def derivative(self, scalar: np.ndarray, direction: str, sign: float) -> np.ndarray:
        axis = self.letters.index(direction)
        line = self.lines[axis]
        form = Form(0, dual=scalar.shape[axis] < line.count(0))
        return sign * _times_along(line.hodge(form.d(1)) @ line.coboundary(form), scalar, axis)

    def apply(self, basis: Basis, values: dict[Slot, np.ndarray], target: Slot) -> np.ndarray:
        # The function is taken where its first argument lives, and its value carried over.
        shape = self._shape(next(iter(values), target))
        moved = {slot: self._carried(value, shape) for slot, value in values.items()}
        image = np.broadcast_to(_local(basis.function, basis.weight, moved), shape)
        return self._carried(image, self._shape(target))

    def cochains(self, variable: Variable) -> Iterator[Cochain]:
        spaces, rank = self.net.spaces, len(variable.shape)
        axes = [[self.letters.index(letter) for letter in space] for space in spaces]
        grids = [CubicalComplex(*(self.data.lines[i].points for i in own)) for own in axes]
        families = [
            g.families(f.site(g.dimension)) for g, f in zip(grids, variable.type, strict=True)
        ]
        components, value = self.net.components(variable.name), self.value(variable.name)
        for index in dict.fromkeys(component[:rank] for component in components):
            blocks = np.empty(tuple(map(len, families)), object)
            own = (component for component in components if component.startswith(index))
            for place, component in zip(cartesian(*map(range, blocks.shape)), own, strict=True):
                shape = self._shape(Slot(variable.name, component))
                part = value.get(component, np.zeros(shape)).transpose(sum(axes, []))  # noqa: RUF017
                blocks[place] = part.reshape([np.take(shape, each).prod() for each in axes])
            densities = np.block(blocks.tolist())
            for factor, (grid, form) in enumerate(zip(grids, variable.type, strict=True)):
                densities = np.moveaxis(
                    np.moveaxis(densities, factor, -1) * grid.measures(form), -1, factor
                )
            yield Cochain(ProductComplex(*grids), variable.type, densities)

    def _shape(self, slot: Slot) -> tuple[int, ...]:
        variable = self.net[slot.variable]
        extended = slot.component[len(variable.shape) :]
        if "t" in self.net.spaces:
            extended += "t" * variable.type[self.net.spaces.index("t")].site(1)
        return tuple(
            n - (c in extended) for n, c in zip(self.data.shape, self.letters, strict=True)
        )

    def _carried(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        for axis, (line, old, new) in enumerate(zip(self.lines, values.shape, shape, strict=True)):
            if old != new:
                means = line.average((), (0,)) if new < old else line.average((0,), ())
                values = _times_along(means, values, axis)
        return values


class _OnCells(Reading):
    """On a mesh or a graph a variable is one array: integrals over space, by density in time."""

    def __init__(self, net: Net, data: Measurement) -> None:
        self.data, self.complex = data, data.complex
        self.cells, self.line = self.complex.factors[SPACE], CubicalComplex(data.lines[0].points)
        super().__init__(net.over("xyz"[: self.cells.dimension]))

    def measured(self, variable: Variable) -> Iterable[tuple[str, Any]]:
        if self._site(variable.name) or variable.shape:
            raise InputError(f"{variable.name} must be a scalar on points to be read cell by cell")
        name = variable.fields[0][1] if variable.fields else variable.name
        return [("", self.field(name, 1, Slot(variable.name)))]

    def field(self, name: str, sign: float, at: Slot) -> np.ndarray:
        known = {field.name: field.values for field in self.data.fields}
        if network := self.data.network:
            values = np.array(
                [known.get(node, np.zeros(self.data.shape)) for node in network.nodes]
            )
        else:
            values = known[name].T
        return self._retyped(self._in_time(values, at.variable), Form(0), at.variable)

    def derivative(self, scalar: np.ndarray, direction: str, sign: float) -> np.ndarray:
        form = Form(0, dual=scalar.shape[TIME] < self.line.count(0))
        return _times_along(self.line.hodge(form.d(1)) @ self.line.coboundary(form), scalar, TIME)

    def coboundary(self, source: Variable, factor: int) -> Iterator[tuple[str, Any]]:
        if factor == TIME:
            yield from super().coboundary(source, factor)
        elif value := self.value(source.name):
            yield "", self.cells.coboundary(source.type[SPACE]) @ value[""]

    def instances(self, basis: Basis, target: str) -> Iterator[tuple[Monomial, str]]:
        slots = arguments(basis.function)
        forms = [f for f in basis.function if any(self._site(s.variable) for s in arguments((f,)))]
        carried = [Factor(s) for s in slots if self._site(s.variable) == self._site(target) > 0]
        named = {basis.component, *(slot.component for slot in slots)} - {"", EVERY}
        if named or forms != carried or len(forms) != (self._site(target) > 0):
            raise InputError(
                f"the link to {target} singles out a direction or is not linear in a vector, "
                "so only a grid can read it cell by cell"
            )
        yield renamed(basis.function, lambda slot: Slot(slot.variable)), ""

    def apply(self, basis: Basis, values: dict[Slot, np.ndarray], target: Slot) -> np.ndarray:
        site, form, moved = self._site(target.variable), Form(0), {}
        for slot, value in values.items():
            value, own = self._in_time(value, target.variable), self.net[slot.variable].type[SPACE]
            if self._site(slot.variable):
                moved[slot], form = value, own
            else:
                pointwise = self.cells.hodge(own) @ value if own.dual else value
                moved[slot] = self.cells.corner_means(site) @ pointwise
        shape = self.complex.shape(self.net[target.variable].type)
        image = np.broadcast_to(_local(basis.function, basis.weight, moved), shape)
        return self._retyped(image, form, target.variable)

    def cochains(self, variable: Variable) -> Iterator[Cochain]:
        values = self.value(variable.name)[""] * self.line.measures(variable.type[TIME])
        yield Cochain(self.complex, variable.type, values)

    def _site(self, name: str) -> int:
        return self.net[name].type[SPACE].site(self.cells.dimension)

    def _in_time(self, values: np.ndarray, name: str) -> np.ndarray:
        own, wanted = self.line.count(0) - values.shape[TIME], self.net[name].type[TIME].site(1)
        return _times_along(self.line.average((0,) * own, (0,) * wanted), values, TIME)

    def _retyped(self, values: np.ndarray, form: Form, name: str) -> np.ndarray:
        if form.dual == self.net[name].type[SPACE].dual:
            return values
        sign = (-1) ** (form.dual * form.degree * (self.cells.dimension - form.degree))
        return sign * (self.cells.hodge(form) @ values)
