"""Nets as immutable data, and the one walk that every reading makes over them."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any, Literal, NamedTuple, Protocol

from ..dec.errors import FormTypeError
from ..dec.forms import FormType, describe, with_form
from .functions import Monomial, arguments, spell

SPACE, TIME = 0, 1
EVERY = "*"


class Variable(NamedTuple):
    """A form on space x time: the sum of the relations that end on it. A balance must vanish."""

    name: str
    type: FormType
    role: Literal["measured", "latent", "balance"] = "latent"


class Slot(NamedTuple):
    """A link's argument: a variable's component, such as "x", or `EVERY` one in turn."""

    variable: str
    component: str = ""

    def __str__(self) -> str:
        named = self.component not in ("", EVERY)
        return f"{self.variable}[{self.component}]" if named else self.variable


class Basis(NamedTuple):
    """weight * unknown * function, added to one component of a link's target.

    A function of `EVERY` component is isotropic: each goes to the same component of the target,
    or all are summed if the target is a scalar. Without an unknown, the basis is fixed.
    """

    function: Monomial
    component: str = ""
    unknown: str = ""
    weight: float = 1.0


class Coboundary(NamedTuple):
    """A topological relation: d in one factor."""

    source: str
    target: str
    factor: int


class Link(NamedTuple):
    """A phenomenological relation: a local function, and the metric that changes the type."""

    target: str
    basis: tuple[Basis, ...]

    @property
    def sources(self) -> list[str]:
        return sorted({slot.variable for b in self.basis for slot in arguments(b.function)})


Relation = Coboundary | Link


@dataclass(frozen=True)
class Net:
    """Typed variables and relations. `space` has one letter for each direction, such as "xy"."""

    space: str
    variables: tuple[Variable, ...]
    relations: tuple[Relation, ...]

    def __post_init__(self) -> None:
        for relation in self.relations:
            if isinstance(relation, Coboundary):
                self._check_coboundary(relation)
            else:
                self._check_link(relation)

    def __getitem__(self, name: str) -> Variable:
        for variable in self.variables:
            if variable.name == name:
                return variable
        raise FormTypeError(f"the net has no variable {name!r}")

    def components(self, name: str) -> list[str]:
        """A variable's components, named by the directions of the primal cells that index them."""
        return _components(self.space, self[name].type[SPACE].site(len(self.space)))

    def to_dict(self) -> dict[str, Any]:
        """The net as plain data for JSON."""
        variables = [
            {"name": v.name, "role": v.role, "space": str(v.type[SPACE]), "time": str(v.type[TIME])}
            for v in self.variables
        ]
        relations = [_relation_dict(relation) for relation in self.relations]
        return {"space": list(self.space), "variables": variables, "relations": relations}

    def _check_coboundary(self, relation: Coboundary) -> None:
        source, target = self[relation.source], self[relation.target]
        form = source.type[relation.factor].d((len(self.space), 1)[relation.factor])
        if with_form(source.type, relation.factor, form) != target.type:
            raise FormTypeError(
                f"d of {source.name} ({describe(source.type)}) "
                f"cannot be {target.name} ({describe(target.type)})"
            )

    def _check_link(self, link: Link) -> None:
        for basis in link.basis:
            slots = arguments(basis.function)
            if all(slot.component != EVERY for slot in slots):
                slots.append(Slot(link.target, basis.component))
            for slot in slots:
                if slot.component not in (EVERY, *self.components(slot.variable)):
                    raise FormTypeError(
                        f"{slot.variable} ({describe(self[slot.variable].type)}) "
                        f"has no component {slot.component!r}"
                    )


@cache
def _components(space: str, site: int) -> list[str]:
    return ["".join(directions) for directions in combinations(space, site)]


def _relation_dict(relation: Relation) -> dict[str, Any]:
    if isinstance(relation, Coboundary):
        factor = ("space", "time")[relation.factor]
        return {"kind": "coboundary", **relation._asdict(), "factor": factor}
    basis = [{**b._asdict(), "function": spell(b.function)} for b in relation.basis]
    return {"kind": "link", "sources": relation.sources, "target": relation.target, "basis": basis}


Components = dict[str, Any]


class Reading(Protocol):
    """The rules that give a net its meaning. Values are densities, by component."""

    def measured(self, variable: Variable) -> Any: ...

    def coboundary(self, value: Components, source: Variable, factor: int) -> Components: ...

    def apply(self, basis: Basis, values: dict[Slot, Any], sites: list[Slot], target: Slot) -> Any:
        """One basis function of its arguments' `values`, which are the components `sites`."""
        ...


def read(net: Net, rules: Reading) -> dict[str, Any]:
    """The value of each balance under a reading."""
    known: dict[str, Components] = {}

    def value(name: str) -> Components:
        if name not in known:
            parts = [("", rules.measured(net[name]))] if net[name].role == "measured" else []
            for relation in net.relations:
                if relation.target == name:
                    parts += incoming(relation)
            sums: Components = {}
            for component, part in parts:
                sums[component] = sums[component] + part if component in sums else part
            known[name] = sums
        return known[name]

    def incoming(relation: Relation) -> list[tuple[str, Any]]:
        if isinstance(relation, Link):
            return [part for basis in relation.basis for part in linked(basis, relation.target)]
        image = rules.coboundary(value(relation.source), net[relation.source], relation.factor)
        return list(image.items())

    def linked(basis: Basis, name: str) -> list[tuple[str, Any]]:
        slots, parts = arguments(basis.function), []
        ranging = [slot.variable for slot in slots if slot.component == EVERY]
        for each in net.components(ranging[0]) if ranging else [basis.component]:
            target = Slot(name, each if each in net.components(name) else "")
            picked = [Slot(s.variable, each) if s.component == EVERY else s for s in slots]
            if all(slot.component in value(slot.variable) for slot in picked):
                values = [value(slot.variable)[slot.component] for slot in picked]
                image = rules.apply(basis, dict(zip(slots, values, strict=True)), picked, target)
                parts.append((target.component, image))
        return parts

    return {v.name: value(v.name)[""] for v in net.variables if v.role == "balance"}
