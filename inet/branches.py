"""Branches, the paths from a measured field to a balance, and the nets that they add up to."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ..dec.forms import Form, FormType, with_form
from .functions import Factor, Monomial, is_affine, product
from .net import EVERY, SPACE, TIME, Basis, Coboundary, Link, Net, Slot, Variable
from .terms import LAPLACIAN, Jet, Term

POINTWISE: FormType = (Form(0), Form(0))
CARRIED = Jet("")
"""In a branch's function, the value that the path has carried to the link."""


def density(space: str) -> FormType:
    """The type of a balance: an amount in a dual cell during a dual interval."""
    return Form(len(space), dual=True), Form(1, dual=True)


class Hop(NamedTuple):
    """One relation of a path, and the type that it reaches.

    It is the coboundary in `factor`, or else a link from component `take` to component `give`.
    """

    type: FormType
    factor: int = -1
    take: str = EVERY
    give: str = ""

    @property
    def is_link(self) -> bool:
        return self.factor < 0


Path = tuple[Hop, ...]


def reached(path: Path) -> FormType:
    """The type at the end of a path that starts at a measured field."""
    return path[-1].type if path else POINTWISE


def with_coboundary(path: Path, factor: int) -> Path:
    """The path, continued by d in one factor."""
    start = reached(path)
    form = Form(start[factor].degree + 1, start[factor].dual)
    return (*path, Hop(with_form(start, factor, form), factor))


class Branch(NamedTuple):
    """A path whose hop number `fitted` is a link that applies `function`; the rest is fixed."""

    field: str
    path: Path
    fitted: int
    function: Monomial = (Factor(CARRIED),)


class Contribution(NamedTuple):
    """weight * unknown * branch, in the balance for the field `balance`."""

    balance: str
    branch: Branch
    unknown: str = ""
    weight: float = 1.0


def branch_for(term: Term, space: str) -> Branch:
    """The branch that unfolds into a given term."""
    first = term.function[0] if term.function else None
    if first and is_affine(term.function) and first == Factor(Jet(first.argument.name)):
        path = _route(term.along, space, ())
        fitted = next(i for i, hop in enumerate(path) if hop.is_link)
        return Branch(first.argument.name, path, fitted)
    path = _route(term.along, space, ())
    return Branch("", path if path[0].is_link else (Hop(POINTWISE), *path), 0, term.function)


def _route(along: str, space: str, path: Path) -> Path:
    """Primal coboundaries, a link and dual coboundaries; again while derivatives remain."""
    times, laplacians = along.count("t"), along.count(LAPLACIAN)
    partials = along.replace("t", "").replace(LAPLACIAN, "")
    now = "" if laplacians else partials[:2]
    in_time, in_space = min(times, 2), 2 if laplacians else len(now)
    primal = [factor for factor, order in ((SPACE, in_space), (TIME, in_time)) if order == 2]
    dual = [factor for factor, order in ((SPACE, in_space), (TIME, in_time)) if order]
    if path and primal:
        path = (*path, Hop(POINTWISE))
    for factor in primal:
        path = with_coboundary(path, factor)
    target = Form(len(space) - (SPACE in dual), True), Form(1 - (TIME in dual), True)
    take = EVERY if laplacians else now[1:]
    path = (*path, Hop(target, take=take, give=now[:1]))
    for factor in dual:
        path = with_coboundary(path, factor)
    rest = "t" * (times - in_time) + LAPLACIAN * (laplacians - 1) + partials[len(now) :]
    return _route(rest, space, path) if rest else path


def assemble(contributions: Iterable[Contribution], space: str) -> Net:
    """The net in which branches share every variable that they can.

    Before its fitted link a variable is identified by the way from its field, after it by the
    way to its balance. Fluxes that end in the same divergence are thus one flux.
    """
    builder = _Builder(space)
    for contribution in contributions:
        builder.add(contribution)
    return builder.net()


class _Builder:
    def __init__(self, space: str) -> None:
        self.space = space
        self.variables: dict[object, Variable] = {}
        self.coboundaries: dict[Coboundary, None] = {}
        self.links: dict[tuple[str, frozenset[str]], dict[Basis, None]] = {}
        self.kinds: Counter[str] = Counter()

    def add(self, contribution: Contribution) -> None:
        balance, (field, path, fitted, function), unknown, weight = contribution
        factors = [
            f._replace(
                argument=Slot(self._upstream(field, path[:fitted]), path[fitted].take)
                if f.argument == CARRIED
                else Slot(self._jet(f.argument))
            )
            for f in function
        ]
        target = self._downstream(balance, path[fitted].type, path[fitted + 1 :])
        self._link(target, Basis(product(*factors), path[fitted].give, unknown, weight))

    def net(self) -> Net:
        links = [Link(target, tuple(basis)) for (target, _), basis in self.links.items()]
        return Net(self.space, tuple(self.variables.values()), (*self.coboundaries, *links))

    def _jet(self, jet: Jet) -> str:
        path: Path = ()
        for direction in jet.along:
            factor, take = (TIME, "") if direction == "t" else (SPACE, direction)
            path = (*with_coboundary(path, factor), Hop(POINTWISE, take=take))
        return self._upstream(jet.name, path)

    def _upstream(self, field: str, path: Path) -> str:
        if not path:
            return self.variables.setdefault(field, Variable(field, POINTWISE, "measured")).name
        source = self._upstream(field, path[:-1])
        target = self._latent((field, path), path[-1].type)
        self._relate(source, path[-1], target)
        return target

    def _downstream(self, balance: str, form_type: FormType, path: Path) -> str:
        if not path:
            variable = Variable(f"balance of {balance}", form_type, "balance")
            return self.variables.setdefault((balance,), variable).name
        source = self._latent((balance, form_type, path), form_type)
        self._relate(source, path[0], self._downstream(balance, path[0].type, path[1:]))
        return source

    def _relate(self, source: str, hop: Hop, target: str) -> None:
        if not hop.is_link:
            self.coboundaries[Coboundary(source, target, hop.factor)] = None
        else:
            self._link(target, Basis((Factor(Slot(source, hop.take)),), hop.give))

    def _link(self, target: str, basis: Basis) -> None:
        sources = frozenset(factor.argument.variable for factor in basis.function)
        self.links.setdefault((target, sources), {})[basis] = None

    def _latent(self, key: object, form_type: FormType) -> str:
        if key not in self.variables:
            kind = _kind(form_type, len(self.space))
            self.kinds[kind] += 1
            self.variables[key] = Variable(f"{kind} {self.kinds[kind]}", form_type)
        return self.variables[key].name


def _kind(form_type: FormType, dimension: int) -> str:
    space, time = form_type
    names = {
        False: (("potential", "rate"), ("gradient", "gradient rate")),
        True: (("density", "content"), ("flux", "flux content")),
    }
    return names[space.dual][space.site(dimension)][time.site(1)]
