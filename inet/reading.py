"""The one walk over a net, and the coboundary of the continuum (d/dt, grad, curl, div)."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

from ..dec.errors import FormTypeError
from .functions import Monomial, arguments
from .net import Basis, Link, Net, Relation, Slot, Variable

Components = dict[str, Any]
"""A variable's densities. Components that are missing vanish."""


class Reading(ABC):
    """The rules that give a net its meaning, over any kind of scalar that can be added."""

    def __init__(self, net: Net) -> None:
        self.net = net
        self._values: dict[str, Components | None] = {}

    @abstractmethod
    def field(self, name: str, sign: float, at: Slot) -> Any:
        """A measured field or a coordinate, as one component of a variable."""

    @abstractmethod
    def derivative(self, scalar: Any, direction: str, sign: float) -> Any: ...

    @abstractmethod
    def apply(self, basis: Basis, values: dict[Slot, Any], target: Slot) -> Any:
        """One instance of a basis function, given the value of each of its slots."""

    def value(self, name: str) -> Components:
        if name not in self._values:
            self._values[name] = None
            variable = self.net[name]
            parts = list(self.measured(variable)) if variable.role == "measured" else []
            incoming = self.total(r for r in self.net.relations if r.target == name)
            self._values[name] = _summed([*parts, *incoming.items()])
        if (value := self._values[name]) is None:
            raise FormTypeError(f"{name} is defined through itself")
        return value

    def total(self, relations: Iterable[Relation]) -> Components:
        """What some relations add to their target."""
        return _summed(part for relation in relations for part in self._incoming(relation))

    def balances(self) -> dict[Slot, Any]:
        """Each component of each balance that must vanish everywhere."""
        return {
            Slot(variable.name, component): scalar
            for variable in self.net.with_role("balance")
            if not variable.place
            for component, scalar in sorted(self.value(variable.name).items())
        }

    def measured(self, variable: Variable) -> Iterable[tuple[str, Any]]:
        components = self.net.components(variable.name)
        named = [(each, variable.name + each * (len(components) > 1), 1.0) for each in components]
        for component, field, sign in variable.fields or named:
            yield component, self.field(field, sign, Slot(variable.name, component))

    def instances(self, basis: Basis, target: str) -> Iterable[tuple[Monomial, str]]:
        return self.net.instances(basis, target)

    def coboundary(self, source: Variable, factor: int) -> Iterator[tuple[str, Any]]:
        space, dual = self.net.spaces[factor], source.type[factor].dual
        order, rank = "".join(self.net.spaces), len(source.shape)
        for component, scalar in self.value(source.name).items():
            if space == "t":
                yield component, self.derivative(scalar, "t", 1)
                continue
            own = [letter for letter in space if letter in component[rank:]]
            # A dual component is indexed by a primal cell, so its d goes to that cell's faces.
            for direction in own if dual else (letter for letter in space if letter not in own):
                toggled = set(component[rank:]) ^ {direction}
                later = sum(space.index(letter) > space.index(direction) for letter in own)
                sign = (-1) ** (later if dual else len(own) - later)
                target = component[:rank] + "".join(c for c in order if c in toggled)
                yield target, self.derivative(scalar, direction, sign)

    def _incoming(self, relation: Relation) -> Iterator[tuple[str, Any]]:
        if not isinstance(relation, Link):
            yield from self.coboundary(self.net[relation.source], relation.factor)
            return
        for basis in relation.basis:
            for function, component in self.instances(basis, relation.target):
                slots = arguments(function)
                if all(slot.component in self.value(slot.variable) for slot in slots):
                    values = {slot: self.value(slot.variable)[slot.component] for slot in slots}
                    instance = Basis(function, component, basis.weight)
                    yield component, self.apply(instance, values, Slot(relation.target, component))


def _summed(parts: Iterable[tuple[str, Any]]) -> Components:
    sums: Components = {}
    for component, part in parts:
        sums[component] = sums[component] + part if component in sums else part
    return sums
