"""The links that could join measured variables to a latent complex, and what some of them claim."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product as cartesian
from typing import NamedTuple

from ..dec import Form, FormType, Measurement
from ..inet.binding import Vector
from ..inet.branches import (
    CARRIED,
    NORMAL,
    POINTWISE,
    Branch,
    Contribution,
    Hop,
    Path,
    assemble,
    kind_of,
    reached,
    with_coboundary,
)
from ..inet.functions import IDENTITY, Call, Factor, Monomial, factors_within
from ..inet.net import SPACE, TIME, Net, Variable
from .moves import departure
from .vector_moves import owner


class Arrow(NamedTuple):
    """A link from a measured variable, or a coboundary of one, to some dual cells.

    `departure` is 0 if the link joins dual cells, as in a Tonti diagram. Its function is a sum of
    some of `basis`.
    """

    source: str
    target: str
    departure: float
    field: str
    path: Path
    basis: tuple[Monomial, ...]

    def __str__(self) -> str:
        return f"{self.source} -> {self.target}"

    @property
    def type(self) -> FormType:
        return self.path[-1].type

    def reaches(self, end: FormType) -> bool:
        return all(0 <= b.degree - a.degree < 2 for a, b in zip(self.type, end, strict=True))

    def branch(self, function: Monomial, end: FormType) -> Branch:
        """The link with one function, and the dual coboundaries that lead on to `end`."""
        path = self.path
        for factor in (TIME, SPACE):
            if reached(path)[factor] != end[factor]:
                path = with_coboundary(path, factor)
        return Branch(self.field, path, len(self.path) - 1, function)


def arrows_on(
    data: Measurement, vectors: Sequence[Vector], basis: Sequence[Monomial]
) -> Iterator[Arrow]:
    """Every link that singles out no direction. Units decide which functions it may apply."""
    n, units = len(data.space), {field.name: field.unit for field in data.fields}
    origins = {f.name: POINTWISE for f in data.fields if not owner(f.name, vectors)[0]}
    origins |= {vector.name: vector.variable.type for vector in vectors}
    sites = range(min(n, 2 if vectors else 1) + 1)
    for (name, origin), in_space, in_time in cartesian(origins.items(), range(1 + bool(n)), (0, 1)):
        path, source = (), name
        for factor, letters in [(SPACE, "d")] * in_space + [(TIME, "dt")] * in_time:
            path, source = with_coboundary(path, factor, origin), f"{letters}({source})"
        own = reached(path, origin)
        steps = [data.axes[-1].unit] * in_space + [data.axes[0].unit] * in_time
        pure = all(unit in (None, "", "rad") for unit in (units.get(name), *steps))
        for site, instants in cartesian(sites, (1, 0)):
            target = Form(n - site, True), Form(1 - instants, True)
            if (hop := _link(own[SPACE].degree, target, data.space)) is None:
                continue
            # A function of each component of a vector would depend on the axes.
            linear = (n > 1 and 1 in (site, own[SPACE].degree)) or (n == 3 and site == 2)
            linear |= bool(data.sites and own[SPACE].degree)
            functions = [f for f in basis if pure or not _needs_a_number(f)]
            functions = [f for f in functions if not linear or f == (Factor(CARRIED),)]
            functions = [f for f in functions if f or not site]
            cells = [("dual cells", "dual faces", "dual edges")[site]] * bool(n)
            label = ", ".join([*cells, "dual instants" if instants else "dual intervals"])
            cost = departure(own, target, data.space)
            yield Arrow(source, label, cost, name, (*path, hop), tuple(functions))


def _link(site: int, target: FormType, space: str) -> Hop | None:
    """The link between cells with equally many directions."""
    ends = site, target[SPACE].site(len(space))
    if ends[0] == ends[1] or ends == (len(space), 0):
        return Hop(target)
    if ends == (0, len(space)):
        return Hop(target, take="", give=space)
    return Hop(target, give=NORMAL) if (*ends, len(space)) == (2, 1, 3) else None


def _needs_a_number(function: Monomial) -> bool:
    return any(f.kind not in (IDENTITY, "abs", "sign") for f in factors_within(function))


def join(arrows: Iterable[Arrow]) -> FormType:
    """The first variable of a complex that coboundaries from all of the links' targets reach."""
    return tuple(map(max, zip(*(arrow.type for arrow in arrows), strict=True)))


def is_closed(arrows: Sequence[Arrow]) -> bool:
    """Whether all paths through a complex meet in one variable, where they must sum to zero."""
    # The coboundary of a coboundary is zero, so nothing travels two degrees.
    end = join(arrows)
    return len(arrows) > 1 and all(arrow.reaches(end) for arrow in arrows)


def net_of(complexes: Sequence[Sequence[Arrow]], space: str, measured: Sequence[Variable]) -> Net:
    """The net of a state, with a named function on each link."""
    parts, dangling = [], {}
    for index, arrows in enumerate(complexes, 1):
        for arrow in arrows:
            end = join(arrows) if is_closed(arrows) else arrow.type
            label = f"{kind_of(end, len(space))} in complex {index}"
            dangling |= {} if is_closed(arrows) else {f"balance of {label}": label}
            link = Call(f"f{len(parts) + 1}", ((((Factor(CARRIED),), 1.0),),))
            parts.append(Contribution(label, arrow.branch((Factor(link),), end)))
    net = assemble(parts, space, measured)
    variables = [v for v in measured if v not in net.variables] + [
        v._replace(name=dangling[v.name], role="latent") if v.name in dangling else v
        for v in net.variables
    ]
    relations = (r._replace(target=dangling.get(r.target, r.target)) for r in net.relations)
    return replace(net, variables=tuple(variables), relations=tuple(relations))
