"""Which fields of a measurement are the components of a net's measured variables."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..dec import Form, InputError, Measurement
from .branches import ACROSS
from .functions import Unknown, renamed
from .net import EVERY, SPACE, Net, Variable

_UNNAMED = "uvw"


class Vector(NamedTuple):
    """Fields that are the components of one vector, along `directions`."""

    name: str
    directions: str
    fields: tuple[str, ...]

    @property
    def named(self) -> bool:
        """Whether the fields' names say so; u and v may just as well be two species."""
        return self.fields != tuple(_UNNAMED[: len(self.fields)])

    @property
    def variable(self) -> Variable:
        fields = tuple((d, f, 1.0) for d, f in zip(self.directions, self.fields, strict=True))
        return Variable(self.name, (Form(1), Form(0)), "measured", fields=fields)


def vectors_in(data: Measurement) -> list[Vector]:
    """Fields named as Ex, Ey and Ez are, or u, v and w."""
    names, groups = [field.name for field in data.fields], {}
    for name in names:
        if parts := re.fullmatch(r"(.+?)_?([xyzXYZ])", name):
            groups.setdefault(parts[1], {})[parts[2].lower()] = name
    plain = _UNNAMED[: len(data.space)]
    if len(plain) > 1 and set(plain) <= set(names):
        groups[f"({', '.join(plain)})"] = dict(zip(data.space, plain, strict=True))
    return [
        Vector(stem, "".join(sorted(group)), tuple(group[d] for d in sorted(group)))
        for stem, group in groups.items()
        if stem not in names
    ]


def bound(net: Net, data: Measurement) -> tuple[Net, list[str]]:
    """The net over the data's space, with the fields of each measured variable; and notes."""
    names = [field.name for field in data.fields]
    net = _without_clashes(net, names)
    wanted = [v for v in net.with_role("measured") if v.name not in (*net.space, "t")]
    if data.network:
        if len(wanted) != 1:
            raise InputError("a net on a graph has one measured variable, which the nodes hold")
        return net, []
    found = _matched([v for v in wanted if not v.fields], net, data)
    directions = "".join(each.directions for each in found.values() if isinstance(each, Vector))
    directions += "".join(c for v in wanted for c, field, _ in v.fields if field in names)
    net = net.over("".join(d for d in "xyz" if d in data.space + directions))
    if missing := set(data.space) - set(net.space):
        raise InputError(f"the data varies along {min(missing)}, which the net's spaces lack")
    variables, notes = {variable.name: variable for variable in net.variables}, []
    for variable in (net[each.name] for each in wanted):
        components = net.components(variable.name)
        fields = variable.fields or _components(variable, components, found[variable.name])
        fields = tuple(entry for entry in fields if entry[1] in names)
        if not fields:
            raise _unmatched(variable, names)
        if absent := sorted(set(components) - {component for component, _, _ in fields}):
            notes.append(f"{variable.name}[{'], ['.join(absent)}] is not measured, and taken as 0")
        variables[variable.name] = variable._replace(fields=fields)
    return replace(net, variables=tuple(variables.values())), notes


def _matched(wanted: Sequence[Variable], net: Net, data: Measurement) -> dict[str, Vector | str]:
    """By name first; what is left is matched if there is only one way."""
    names, found = [field.name for field in data.fields], {}
    vectors = [vector for vector in vectors_in(data) if data.space]

    def candidates(variable: Variable) -> list[Any]:
        site = variable.type[SPACE].site(len(net.spaces[SPACE])) * (net.spaces[SPACE] != "t")
        if variable.shape not in ((), (EVERY,)) or (site and variable.shape):
            return [variable.name]
        taken = {f for each in found.values() for f in getattr(each, "fields", [each])}
        scalar = not (site or variable.shape) or len(data.space) == max(site, 1)
        own = [v for v in vectors if (site or variable.shape) and not taken & set(v.fields)]
        return [*own, *(name for name in names if scalar and name not in taken)]

    def label(candidate: Vector | str) -> str:
        return candidate.name if isinstance(candidate, Vector) else candidate

    for alike in (str, str.lower, lambda _: ""):
        for variable in sorted(wanted, key=lambda v: len(candidates(v))):
            fitting = [c for c in candidates(variable) if alike(label(c)) == alike(variable.name)]
            fitting = [c for c in fitting if isinstance(c, Vector)] or fitting
            if variable.name not in found and len(fitting) == 1:
                found[variable.name] = fitting[0]
    for variable in wanted:
        if variable.name not in found:
            raise _unmatched(variable, names)
    return found


def _unmatched(variable: Variable, names: Sequence[str]) -> InputError:
    vector = variable.shape or variable.type[SPACE] not in (Form(0),)
    example = f"{variable.name}{'x' * bool(vector)}"
    return InputError(
        f"cannot tell which of the fields ({', '.join(names)}) is the law's {variable.name}; "
        f"name each with --field, as in --field {example}={names[0]}"
    )


def _components(
    variable: Variable, components: Sequence[str], source: Vector | str
) -> list[tuple[str, str, float]]:
    if isinstance(source, str):
        return [(each, source + each * (len(components) > 1), 1.0) for each in components]
    by_direction = dict(zip(source.directions, source.fields, strict=True))
    table = ACROSS if len(components[0]) == 2 else [(d, d, 1.0) for d in components]
    return [(each, by_direction[d], sign) for each, d, sign in table if d in by_direction]


def _without_clashes(net: Net, fields: Sequence[str]) -> Net:
    """A stock law's unknown gives way to a field of the same name."""

    def rename(atom: Any) -> Any:
        return Unknown(f"{atom.name}0") if isinstance(atom, Unknown) and atom[0] in fields else atom

    net = net.with_functions(lambda function: {renamed(function, rename): 1.0})
    return replace(net, local=frozenset(rename(Unknown(name)).name for name in net.local))
