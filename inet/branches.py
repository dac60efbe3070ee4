"""Branches, the paths from a measured field to a balance, and the nets that they add up to."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..dec.forms import Form, FormType, with_form
from .functions import Factor, Monomial, arguments, product, renamed
from .net import EVERY, SPACE, TIME, Basis, Coboundary, Link, Net, Slot, Variable, at_component
from .terms import LAPLACIAN, Jet, Term

POINTWISE: FormType = (Form(0), Form(0))
CARRIED = Jet("")
"""In a branch's function, the value that the path has carried to the link."""
NORMAL = "⊥"
"""What a link gives if it takes each face of a solid to the direction across it."""
ACROSS = (("yz", "x", 1.0), ("xz", "y", -1.0), ("xy", "z", 1.0))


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


def reached(path: Path, origin: FormType = POINTWISE) -> FormType:
    """The type at the end of a path that starts at a measured field."""
    return path[-1].type if path else origin


def with_coboundary(path: Path, factor: int, origin: FormType = POINTWISE) -> Path:
    """The path, continued by d in one factor."""
    start = reached(path, origin)
    form = Form(start[factor].degree + 1, start[factor].dual)
    return (*path, Hop(with_form(start, factor, form), factor))


class Branch(NamedTuple):
    """A path whose hop number `fitted` is a link that applies `function`; the rest is fixed.

    The same link on a `twin` path is subtracted: a vector's Laplacian is grad div - curl curl.
    """

    field: str
    path: Path
    fitted: int
    function: Monomial = (Factor(CARRIED),)
    twin: Path = ()


class Contribution(NamedTuple):
    """weight * constant * branch, in the balance for the field `balance`."""

    balance: str
    branch: Branch
    constant: Monomial = ()
    weight: float = 1.0


def branch_for(term: Term, space: str) -> Branch:
    """The branch that unfolds into a given term."""
    path = _path_along(term.along, space, ())
    for jet in arguments(term.function):
        if term.function == (Factor(Jet(jet.name)),):
            return Branch(jet.name, path, first_link(path))
    return Branch("", path if path[0].is_link else (Hop(POINTWISE), *path), 0, term.function)


def first_link(path: Path) -> int:
    return next(index for index, hop in enumerate(path) if hop.is_link)


def _path_along(along: str, space: str, path: Path) -> Path:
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
    return _path_along(rest, space, path) if rest else path


def assemble(
    contributions: Iterable[Contribution], space: str, measured: Iterable[Variable] = ()
) -> Net:
    """The net in which branches share every variable that they can.

    Fields are scalars at points, unless they are among the variables `measured`.

    Before its fitted link a variable is identified by the way from its field, after it by the
    way to its balance. Fluxes that end in the same divergence are thus one flux.
    """
    builder = _Builder(space, measured)
    for contribution in contributions:
        builder.add(contribution)
    return builder.net()


class _Builder:
    def __init__(self, space: str, measured: Iterable[Variable]) -> None:
        self.space, self.measured = space, {variable.name: variable for variable in measured}
        self.variables: dict[object, Variable] = {}
        self.coboundaries: dict[Coboundary, None] = {}
        self.links: dict[tuple[str, frozenset[str]], dict[Basis, None]] = {}
        self.kinds: Counter[str] = Counter()

    def add(self, contribution: Contribution) -> None:
        balance, branch, constant, weight = contribution
        field, path, fitted, function, twin = branch

        def slot(atom: Any) -> Any:
            if atom == CARRIED:
                return Slot(self._upstream(field, path[:fitted]), path[fitted].take)
            return Slot(self._jet(atom)) if isinstance(atom, Jet) else atom

        function = product(*constant, *renamed(function, slot))
        target = self._downstream(balance, path[fitted].type, path[fitted + 1 :])
        self._link(target, Basis(function, path[fitted].give, weight))
        if twin:
            other = branch._replace(path=twin, fitted=first_link(twin), twin=())
            self.add(Contribution(balance, other, constant, -weight))

    def net(self) -> Net:
        links = [Link(target, tuple(basis)) for (target, _), basis in self.links.items()]
        variables = tuple(self.variables.values())
        return Net((self.space, "t"), variables, (*self.coboundaries, *links))

    def _jet(self, jet: Jet) -> str:
        path: Path = ()
        for direction in jet.along:
            factor, take = (TIME, "") if direction == "t" else (SPACE, direction)
            path = (*with_coboundary(path, factor), Hop(POINTWISE, take=take))
        return self._upstream(jet.name, path)

    def _upstream(self, field: str, path: Path) -> str:
        if not path:
            scalar = Variable(field, POINTWISE, "measured")
            return self.variables.setdefault(field, self.measured.get(field, scalar)).name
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
        if basis.component == NORMAL:
            for face, normal, sign in ACROSS:
                function = renamed(basis.function, lambda atom, c=face: at_component(atom, c))
                self._link(target, Basis(function, normal, sign * basis.weight))
            return
        sources = frozenset(slot.variable for slot in arguments(basis.function))
        self.links.setdefault((target, sources), {})[basis] = None

    def _latent(self, key: object, form_type: FormType) -> str:
        if key not in self.variables:
            kind = kind_of(form_type, len(self.space))
            self.kinds[kind] += 1
            self.variables[key] = Variable(f"{kind} {self.kinds[kind]}", form_type)
        return self.variables[key].name


def kind_of(form_type: FormType, dimension: int) -> str:
    """What a latent variable of some type is called."""
    space, time = form_type
    names = {
        False: (("potential", "rate"), ("gradient", "gradient rate"), ("curl", "curl rate")),
        True: (("density", "content"), ("flux", "flux content"), ("swirl", "swirl content")),
    }
    return names[space.dual][space.site(dimension)][time.site(1)]
