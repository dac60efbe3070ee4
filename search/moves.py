"""The paper's three moves, which grow a path from a measured field until it closes a cycle.

(a) apply a coboundary; (b) link to a new latent variable; (c) link to the existing balance.
"""

import heapq
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ..dec.forms import Form, FormType
from ..inet.branches import POINTWISE, Hop, Path, density, reached, with_coboundary
from ..inet.net import EVERY, SPACE, TIME

DIAGONAL_PENALTY = 0.25
"""For each factor in which a link joins cells that are not dual, as no Tonti diagram does."""
LATENT_PENALTY = 0.25
"""For each latent complex beyond the one dual complex of a Tonti diagram."""
MAX_ORDERS = {SPACE: 4, TIME: 2}


class Route(NamedTuple):
    penalty: float
    path: Path


def orders(path: Path) -> tuple[int, int]:
    """How often a path differentiates in space and in time."""
    factors = [hop.factor for hop in path]
    return factors.count(SPACE), factors.count(TIME)


def is_directed(hop: Hop) -> bool:
    """Whether a link turns a scalar into a vector, and so singles out a direction."""
    return bool(hop.give)


@cache
def routes(space: str, start: Path = (), link_first: bool = False) -> dict[tuple[int, int], Route]:
    """For each pair of orders, the path from `start` to the balance that departs least.

    Paths of equal orders read as the same differential operator, so one stands for them all.
    """
    frontier, seen, found = [(0.0, 0, start)], set(), {}
    while frontier:
        penalty, _, path = heapq.heappop(frontier)
        linked = sum(own := orders(path)) < len(path)
        state = reached(path), own, linked, bool(path) and path[-1].is_link
        if state in seen:
            continue
        seen.add(state)
        if reached(path) == density(space):
            found.setdefault(own, Route(penalty, path))
        opening = link_first and path == start
        if not opening:
            for longer in _coboundaries(path, space):
                heapq.heappush(frontier, (penalty, _slopes(longer), longer))
        if not (path and path[-1].is_link):
            slopes = _slopes(path)
            for hop in _links(path, space, may_contract=opening):
                cost = departure(reached(path), hop.type, space) + LATENT_PENALTY * linked
                heapq.heappush(frontier, (penalty + cost, slopes, (*path, hop)))
    return found


def _slopes(path: Path) -> int:
    """Among equals, the path with fewer primal coboundaries is the one in conservation form."""
    return sum(not hop.is_link and not hop.type[hop.factor].dual for hop in path)


def _coboundaries(path: Path, space: str) -> Iterator[Path]:
    for factor, dimension in ((SPACE, len(space)), (TIME, 1)):
        form = reached(path)[factor]
        # d after d is zero, and from a scalar there is no way back to a scalar through a curl.
        useful = form.degree < dimension and (form.dual or form.degree == 0)
        if useful and orders(path)[factor] < MAX_ORDERS[factor]:
            yield with_coboundary(path, factor)


def _links(path: Path, space: str, may_contract: bool) -> Iterator[Hop]:
    vector = reached(path)[SPACE].site(len(space)) == 1
    duals = [
        (Form(len(space) - site, True), Form(k, True))
        for site in range(1 + bool(space))
        for k in (0, 1)
    ]
    for target in (POINTWISE, *duals):
        to_vector = target[SPACE].site(len(space)) == 1
        if to_vector and not vector:
            if not any(map(is_directed, path)):
                yield Hop(target, take="", give=space[0])
        elif to_vector or not vector or may_contract:
            yield Hop(target, take=EVERY if vector else "")


@cache
def departure(source: FormType, target: FormType, space: str) -> float:
    duals = source[SPACE].star(len(space)), source[TIME].star(1)
    return DIAGONAL_PENALTY * sum(dual != form for dual, form in zip(duals, target, strict=True))
