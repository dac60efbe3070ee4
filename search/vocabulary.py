"""The steps by which the search grows a net: closed branches, and richer links on them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement
from typing import Literal, NamedTuple

import numpy as np

from ..inet.binding import Vector
from ..inet.branches import CARRIED, Branch, Contribution, Path, assemble, with_coboundary
from ..inet.functions import Factor, Monomial, named, product
from ..inet.net import SPACE, TIME, Net
from ..inet.terms import Column, Jet
from .moves import Route, is_directed, orders, routes
from .vector_moves import components, owner, vector_routes

ORDER_PENALTY = 0.5
_CONSTANT, _SOURCE, _ANGLE = 0.9, 1.1, 1.5
_ANISOTROPY = 1.5
_NEVER = 100.0
_MIXED_LEAD = 1.0
_DEEP_POWER = 0.75
_MIXED_BASIS = 1.0
"""A sine plus a line mimics a cubic, so it must cost more than one."""


Ground = Literal["grid", "flat mesh", "curved mesh"]
"""A mesh has no links of a gradient, and a curved one no fixed directions either."""


class PathKind(NamedTuple):
    """What stays of a branch when its link changes form: its orders and the fields it reads."""

    in_space: int
    in_time: int
    fields: frozenset[str]


class Step(NamedTuple):
    """A composition of moves that adds unknowns to a complete net. One unknown costs about 1."""

    branches: tuple[Branch, ...]
    penalty: float
    requires: tuple[int, ...]
    path: PathKind
    isotropic: bool


class Vocabulary:
    """Every step towards a balance for the `order`-th time derivative of `field`.

    A link grows one power at a time and keeps the lower ones, which makes the search blind to
    the fields' offsets. A net is a set of steps; `incidence[step, column]` says what each brings.
    A `lean` vocabulary has only the linear links that single out no direction.
    """

    def __init__(
        self,
        field: str,
        order: int,
        fields: Sequence[str],
        angles: Sequence[str],
        space: str,
        space_order: int,
        ground: Ground = "grid",
        constant: bool = True,
        vectors: tuple[Vector, ...] = (),
        lean: bool = False,
    ) -> None:
        self._constants = [Branch("", routes(space)[0, 0].path, 0, ())] * constant
        self._ground, self._lean = ground, lean
        self.field, self.order, self.space = field, order, space
        self.steps: list[Step] = []
        self._keys: dict[object, int] = {}
        self._fields, self._space_order = fields, space_order
        self.vectors = vectors if ground != "curved mesh" else ()
        self._vector, self._direction = owner(field, self.vectors)
        scalars = [name for name in fields if not owner(name, self.vectors)[0]]
        found = vector_routes(self._vector, scalars, self.vectors, space)
        self.vector_routes = {route.branch: route for route in found}
        self._add_linear()
        mixing = self._add_vector_steps()
        if not lean:
            self._add_powers()
            self._add_slope_links()
        waves = [self._add_angle(name) for name in angles]

        lead = routes(space)[0, order].path
        listed = [Branch(field, lead, _fitted(lead)), *(b for s in self.steps for b in s.branches)]
        self.branches = list(dict.fromkeys(listed))
        self.columns: list[Column] = [
            components(branch, self.vectors, space)[
                self._direction * (branch in self.vector_routes)
            ]
            for branch in self.branches
        ]
        self.incidence = np.array(
            [[b in step.branches for b in self.branches] for step in self.steps]
        )
        self.surcharges = np.zeros((len(self.steps),) * 2)
        for wave, name in zip(waves, angles, strict=True):
            self.surcharges[wave, self._keys[(0, 0), (name,)]] = _MIXED_BASIS
        for name in fields:
            if ("tensor", name) in self._keys:
                self.surcharges[self._keys["tensor", name], self._keys[(2, 0), (name,)]] = _NEVER
        for index in mixing:
            # Links with a free direction can already make the same column.
            own = self.steps[index].path
            self.surcharges[index] += [
                _NEVER * (not s.isotropic and s.path[:2] == own[:2] and s.path.fields <= own.fields)
                for s in self.steps
            ]
        self.surcharges += self.surcharges.T
        # With the other sign, lap(lead) cancels the lead and merely describes the spectrum.
        self.nonpositive = np.array(
            [i > 0 and orders(b.path)[TIME] == order for i, b in enumerate(self.branches)]
        )

    def net(self, indices: Iterable[int]) -> Net:
        """The net with some of the columns."""
        return assemble(self.contributions(indices), self.space, [v.variable for v in self.vectors])

    def contributions(self, indices: Iterable[int]) -> list[Contribution]:
        return [Contribution(self.field, self.branches[i], self._unknown(i)) for i in indices]

    def source_forms(self) -> list[frozenset[int]]:
        """The steps of each form that the link from the field to its own source can take."""
        powers = [
            self._keys[(0, 0), (self.field,) * degree]
            for degree in (1, 2, 3)
            if ((0, 0), (self.field,) * degree) in self._keys
        ]
        forms = [frozenset(powers[: degree + 1]) for degree in range(len(powers))]
        wave = self._keys.get(("angle", self.field))
        return (
            forms
            if wave is None
            else [*forms, frozenset([wave]), frozenset([wave, self._keys["constant"]])]
        )

    def damped_oscillator(self) -> frozenset[int]:
        """The steps of the linear links from the field and from its rate."""
        return frozenset(self._keys[(0, in_time), (self.field,)] for in_time in (0, 1))

    def _unknown(self, index: int) -> Monomial:
        return named(f"c{index}_{self.field}") if index else ()

    def _add(
        self,
        key: object,
        branches: Iterable[Branch],
        penalty: float,
        requires: Iterable[object] = (),
    ) -> int:
        branches = tuple(branches)
        path = branches[-1].path
        if len(self.space) > 1 and any(map(is_directed, path)):
            penalty += len(branches) - 1 + _ANISOTROPY
        isotropic = len(self.space) < 2 or not any(map(is_directed, path))
        self._keys[key] = len(self.steps)
        last = branches[-1]
        fields = frozenset(f.argument.name or last.field for f in last.function) or frozenset(
            [self.field]
        )
        self.steps.append(
            Step(
                branches,
                penalty,
                tuple(self._keys[k] for k in requires),
                PathKind(*orders(path), fields),
                isotropic,
            )
        )
        return self._keys[key]

    def _admitted(self, found: dict[tuple[int, int], Route]) -> list[tuple[tuple[int, int], Route]]:
        highest = [4, 2 * (self.order - 1)][: self.order]
        return [
            ((s, t), route)
            for (s, t), route in sorted(found.items())
            if s <= self._space_order
            and not (s % 2 and self._lean)
            and (
                s % 2 == 0 or self._ground == "grid" or (s, t, self._ground) == (1, 0, "flat mesh")
            )
            and (s <= highest[t] if t < self.order else (s, t) == (2, self.order))
        ]

    def _add_linear(self) -> None:
        directions = self._ground != "curved mesh" and not self._lean
        if self._constants:
            self._add("constant", self._constants, _CONSTANT)
        for (s, t), (penalty, path) in self._admitted(routes(self.space)):
            for name in self._fields if t < self.order else [self.field]:
                branches = self._in_each_direction(Branch(name, path, _fitted(path)))
                if (s, t) == (0, 0):
                    self._add(((s, t), (name,)), [*self._constants, *branches], _SOURCE)
                    continue
                self._add(
                    ((s, t), (name,)), branches, 1 + penalty + _MIXED_LEAD * (t == self.order)
                )
                if (s, t) == (2, 0) and len(self.space) > 1 and directions:
                    pairs = combinations_with_replacement(self.space, 2)
                    tensor = [
                        _with_link(branches[0], branches[0].fitted, take=a, give=b)
                        for a, b in pairs
                    ]
                    self._add(("tensor", name), tensor, 1 + penalty)

    def _add_vector_steps(self) -> range:
        first = len(self.steps)
        for branch, fields, mixes, penalty in self.vector_routes.values():
            if mixes:
                kind = PathKind(*orders(branch.path), frozenset(fields))
                self.steps.append(Step((branch,), 1 + penalty, (), kind, True))
        return range(first, len(self.steps))

    def _add_powers(self) -> None:
        several, plain = len(self._fields) > 1, routes(self.space)
        for (s, t), (penalty, path) in self._admitted(routes(self.space, link_first=True)):
            if t == self.order or (t and s) or (s > 2 and (several or len(self.space) > 1)):
                continue
            names = self._fields if (s <= 1 and not t) else [self.field]
            top = 2 if several and (s == 1 or len(names) > 3) else 3
            for degree in range(2, top + 1):
                for factors in combinations_with_replacement(names, degree):
                    lower = [((s, t), factors[:i] + factors[i + 1 :]) for i in range(degree)]
                    branches = self._in_each_direction(Branch("", path, 0, _monomial(factors)))
                    self._add(
                        ((s, t), factors),
                        branches,
                        1 + penalty - plain[s, t].penalty + _DEEP_POWER * (s > 2),
                        lower,
                    )

    def _add_slope_links(self) -> None:
        """Nonlinear links of a derivative: drag, growth along the normal, a stiffening string."""
        wanted: list[tuple[int, tuple[int, int], tuple[int, ...]]] = (
            [(TIME, (0, 1), (2, 3))] if self.order > 1 else []
        )
        if self.space and self._ground == "grid":
            wanted.append((SPACE, (1, 0), (2,)))
        if len(self.space) == 1 and self._ground == "grid":
            wanted.append((SPACE, (2, 0), (2, 3)))
        for factor, ends, powers in wanted:
            penalty, path = routes(self.space, with_coboundary((), factor), link_first=True)[ends]
            for power in powers:
                lower = [(ends, (self.field,))] if power % 2 or ends == (2, 0) else []
                branch = Branch(self.field, path, 1, (Factor(CARRIED, power=power),))
                self._add(
                    (ends, power),
                    [branch],
                    (1.25 if lower and factor == TIME else 1.75) + penalty,
                    lower,
                )

    def _add_angle(self, name: str) -> int:
        path = routes(self.space)[0, 0].path
        waves = [Branch("", path, 0, (Factor(Jet(name), kind),)) for kind in ("sin", "cos")]
        return self._add(("angle", name), waves, _ANGLE)

    def _in_each_direction(self, branch: Branch) -> list[Branch]:
        directed = [index for index, hop in enumerate(branch.path) if is_directed(hop)]
        return (
            [_with_link(branch, directed[0], give=d) for d in self.space] if directed else [branch]
        )


def _fitted(path: Path) -> int:
    """The link that carries a linear path's unknown: the one with a direction, else the first."""
    links = [index for index, hop in enumerate(path) if hop.is_link]
    return next((index for index in links if is_directed(path[index])), links[0])


def _with_link(branch: Branch, index: int, **components: str) -> Branch:
    path = list(branch.path)
    path[index] = path[index]._replace(**components)
    return branch._replace(path=tuple(path))


def _monomial(names: Sequence[str]) -> Monomial:
    return product(*(Factor(Jet(name), power=power) for name, power in Counter(names).items()))
