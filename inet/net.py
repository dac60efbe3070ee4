"""Nets as immutable data: typed variables and the relations between them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations
from itertools import product as cartesian
from os import PathLike
from typing import Any, Literal, NamedTuple

from ..dec.errors import FormTypeError
from ..dec.forms import Form, FormType, describe, with_form
from .functions import Monomial, Polynomial, Unknown, arguments, atoms, renamed, spell_sum

SPACE, TIME = 0, 1
"""The factors of the usual product."""
EVERY = "*"


class Variable(NamedTuple):
    """A form on a product of spaces: the sum of the relations that end on it.

    A balance must vanish: everywhere, or as a condition only at its `place`. `shape` has the
    labels of each tensor index, or `EVERY` for the directions of space. `fields` gives a measured
    variable's components as (component, field, sign); by default its name and the component.
    """

    name: str
    type: FormType
    role: Literal["measured", "latent", "balance"] = "latent"
    shape: tuple[str, ...] = ()
    unit: str | None = None
    fields: tuple[tuple[str, str, float], ...] = ()
    place: str = ""


class Slot(NamedTuple):
    """A link's argument: a variable's component, such as "x", or `EVERY` one in turn.

    A capital letter in a component is an index that runs over the directions of space.
    """

    variable: str
    component: str = ""

    def __str__(self) -> str:
        named = self.component not in ("", EVERY)
        return f"{self.variable}[{','.join(self.component.lower())}]" if named else self.variable


class Basis(NamedTuple):
    """weight * function of slots and unknowns, added to one component of a link's target.

    A function of `EVERY` component is isotropic: each goes to the same component of the target,
    or all are summed if the target is a scalar.
    """

    function: Monomial
    component: str = ""
    weight: float = 1.0


class Coboundary(NamedTuple):
    """A topological relation: d in one factor."""

    source: str
    target: str
    factor: int


class Link(NamedTuple):
    """A local function. It is algebraic if it keeps its sources' type, else phenomenological."""

    target: str
    basis: tuple[Basis, ...]

    @property
    def sources(self) -> list[str]:
        return sorted({slot.variable for b in self.basis for slot in arguments(b.function)})


Relation = Coboundary | Link


@dataclass(frozen=True, repr=False)
class Net:
    """Typed variables and relations on a product of `spaces`, each with a letter per direction.

    ("xy", "t") is a plane in time, and ("xyzt",) one spacetime. On a graph, the unknowns in
    `local` take a value on each cell.
    """

    spaces: tuple[str, ...]
    variables: tuple[Variable, ...]
    relations: tuple[Relation, ...]
    local: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if len(self._named) < len(self.variables):
            raise FormTypeError("two variables of the net have the same name")
        for variable in self.variables:
            if len(variable.type) != len(self.spaces):
                raise FormTypeError(
                    f"{variable.name} ({describe(variable.type)}) needs one degree for each of "
                    f"the spaces {', '.join(self.spaces)}"
                )
            self.components(variable.name)
        for relation in self.relations:
            if isinstance(relation, Coboundary):
                self._check_coboundary(relation)
            else:
                self._check_link(relation)

    @cached_property
    def _named(self) -> dict[str, Variable]:
        return {variable.name: variable for variable in self.variables}

    def __getitem__(self, name: str) -> Variable:
        if name not in self._named:
            raise FormTypeError(f"the net has no variable {name!r}")
        return self._named[name]

    def __repr__(self) -> str:
        lines = [f"{v.role} {v.name}: {describe(v.type)}" for v in self.variables]
        return "\n".join([*lines, *map(self.spell, self.relations)])

    def _repr_svg_(self) -> str:
        from ..view.net_diagram import net_svg

        return net_svg(self)

    def spell(self, relation: Relation) -> str:
        """What a relation adds to its target."""
        if isinstance(relation, Coboundary):
            d = "dt" if self.spaces[relation.factor] == "t" else "d"
            return f"{relation.target} <- {d}({relation.source})"
        targets = dict.fromkeys(basis.component for basis in relation.basis)
        return "; ".join(
            f"{Slot(relation.target, each)} <- "
            + spell_sum((b.function, b.weight) for b in relation.basis if b.component == each)
            for each in targets
        )

    @property
    def space(self) -> str:
        """The directions other than time."""
        return "".join(self.spaces).replace("t", "")

    def with_role(self, role: str) -> list[Variable]:
        return [variable for variable in self.variables if variable.role == role]

    def components(self, name: str) -> list[str]:
        """A variable's components: tensor indices, then the directions of its primal cells.

        Time as a factor of its own adds no letter.
        """
        return components_of(self.spaces, self[name].type, self[name].shape)

    def kind(self, relation: Relation) -> str:
        """ "topological", "algebraic", or for a link that changes the type "dual" or "diagonal"."""
        if isinstance(relation, Coboundary):
            return "topological"
        target = self[relation.target].type
        sources = {self[name].type for name in relation.sources}
        if sources <= {target}:
            return "algebraic"
        return "dual" if dual_type(self.spaces, target) in sources else "diagonal"

    def instances(self, basis: Basis, target: str) -> Iterator[tuple[Monomial, str]]:
        """The basis for each component and index in turn, with the component that it goes to."""
        slots, targets = arguments(basis.function), self.components(target)
        ranging = [slot.variable for slot in slots if slot.component == EVERY]
        ranging += [target] * (basis.component == EVERY)
        indexed = [basis.component, *(slot.component for slot in slots)]
        indexed += [_indices(unknown) for unknown in atoms(basis.function, Unknown)]
        indices = "".join(sorted({letter for letter in "".join(indexed) if letter.isupper()}))
        for each in self.components(ranging[0]) if ranging else [basis.component]:
            for letters in cartesian(self.space, repeat=len(indices)):
                table = str.maketrans(indices, "".join(letters)) | {ord(EVERY): each}
                component = (each if each in targets else basis.component).translate(table)
                if component in targets:
                    yield renamed(basis.function, lambda a, t=table: _picked(a, t)), component

    def with_functions(self, change: Callable[[Monomial], Polynomial]) -> "Net":
        """The net with a sum of functions in place of each that a link applies."""

        def changed(link: Link) -> Link:
            basis = (
                Basis(function, old.component, old.weight * weight)
                for old in link.basis
                for function, weight in change(old.function).items()
            )
            return Link(link.target, tuple(basis))

        relations = (changed(r) if isinstance(r, Link) else r for r in self.relations)
        return replace(self, relations=tuple(relations))

    def functions(self) -> list[Monomial]:
        """What the links apply."""
        return [b.function for r in self.relations if isinstance(r, Link) for b in r.basis]

    def over(self, space: str) -> "Net":
        """The same net in other directions of space. Each variable keeps its primal cells.

        Volumes become the top cells, and links that name a missing direction are dropped.
        """
        if self.spaces[1:] != ("t",) or space == self.space:
            return self

        def retyped(variable: Variable) -> Variable:
            form = variable.type[SPACE]
            site = form.site(len(self.space))
            site = len(space) if site == 3 else site
            if site > len(space):
                raise FormTypeError(
                    f"{variable.name} lives on {site}-cells, and the data has "
                    + (f"{len(space)} dimensions of space" if space else "no space")
                )
            form = Form(len(space) - site if form.dual else site, form.dual)
            return variable._replace(type=with_form(variable.type, SPACE, form))

        def present(basis: Basis) -> bool:
            named = basis.component + "".join(s.component for s in arguments(basis.function))
            return not set(named) & set(self.space) - set(space)

        relations = (
            Link(r.target, tuple(filter(present, r.basis))) if isinstance(r, Link) else r
            for r in self.relations
        )
        variables = tuple(map(retyped, self.variables))
        return Net((space, "t"), variables, tuple(relations), self.local)

    def sympy(self) -> list[Any]:
        """The symbolic reading: SymPy expressions that vanish."""
        from .symbolic import equations

        return equations(self)

    def latex(self) -> list[str]:
        from .symbolic import latex

        return [f"{latex(expression)} = 0" for expression in self.sympy()]

    def to_dict(self) -> dict[str, Any]:
        """The net as plain data for JSON."""
        from .storage import to_dict

        return to_dict(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the net as JSON, which `tonti.net` and `--law` read."""
        from ..workflows.output import json_writer, write_file

        write_file(path, json_writer(self.to_dict()))

    def _check_coboundary(self, relation: Coboundary) -> None:
        source, target = self[relation.source], self[relation.target]
        form = source.type[relation.factor].d(len(self.spaces[relation.factor]))
        image = with_form(source.type, relation.factor, form)
        if (image, source.shape) != (target.type, target.shape):
            raise FormTypeError(
                f"d of {source.name} ({describe(source.type)}) "
                f"cannot be {target.name} ({describe(target.type)})"
            )

    def _check_link(self, link: Link) -> None:
        for basis in link.basis:
            slots = arguments(basis.function)
            if all(slot.component != EVERY for slot in slots):
                slots.append(Slot(link.target, basis.component))
            for name, component in slots:
                pattern = re.sub("[A-Z]", ".", re.escape(component))
                if component != EVERY and not any(
                    re.fullmatch(pattern, each) for each in self.components(name)
                ):
                    raise FormTypeError(
                        f"{name} ({describe(self[name].type)}) "
                        f"has no component {component.lower()!r}"
                    )


def at_component(atom: Any, component: str) -> Any:
    """A slot for `EVERY` component, narrowed to one; anything else as it is."""
    ranging = isinstance(atom, Slot) and atom.component == EVERY
    return Slot(atom.variable, component) if ranging else atom


def dual_type(spaces: tuple[str, ...], form_type: FormType) -> FormType:
    return tuple(form.star(len(space)) for form, space in zip(form_type, spaces, strict=True))


@cache
def components_of(
    spaces: tuple[str, ...], form_type: FormType, shape: tuple[str, ...]
) -> list[str]:
    directions = "".join(spaces).replace("t", "")
    indices = [directions if labels == EVERY else labels for labels in shape]
    cells = [
        ["".join(each) * (space != "t") for each in combinations(space, form.site(len(space)))]
        for space, form in zip(spaces, form_type, strict=True)
    ]
    return ["".join(parts) for parts in cartesian(*indices, *cells)]


def _indices(unknown: Unknown) -> str:
    """The indices of a constant vector or tensor, such as "K[IJ]"."""
    return unknown.name.partition("[")[2].rstrip("]")


def _picked(atom: Slot | Unknown, table: dict[int, Any]) -> Slot | Unknown:
    if isinstance(atom, Slot):
        return Slot(atom.variable, atom.component.translate(table))
    if not _indices(atom).isupper():
        return atom
    # Material tensors are symmetric.
    letters = "".join(sorted(_indices(atom).translate(table)))
    return Unknown(f"{atom.name.partition('[')[0]}[{letters}]")
