"""The paths from and to vectors: grad, div, curl and their products, built by the same moves."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..dec import Form, Measurement
from ..inet.binding import Vector, vectors_in
from ..inet.branches import NORMAL, POINTWISE, Branch, Contribution, Hop, Path, assemble, first_link
from ..inet.branches import with_coboundary as then
from ..inet.net import EVERY, SPACE, TIME
from ..inet.terms import Column
from ..inet.unfolding import Unfolding
from .moves import DIAGONAL_PENALTY, LATENT_PENALTY

_ON_EDGES = Form(1), Form(0)


class VectorRoute(NamedTuple):
    """A branch, and the fields that it reads. `mixes` says that no scalar branch reads the same."""

    branch: Branch
    fields: tuple[str, ...]
    mixes: bool = True
    penalty: float = DIAGONAL_PENALTY


def vector_routes(
    target: Vector | None, scalars: Sequence[str], vectors: Sequence[Vector], space: str
) -> Iterator[VectorRoute]:
    """The isotropic linear branches into the balance of a vector, or of a scalar if None."""

    def to(site: int, time: int = 1, take: str = EVERY, give: str = "") -> Hop:
        return Hop((Form(len(space) - site, True), Form(time, True)), take=take, give=give)

    def route(name: str, path: Path, twin: Path = ()) -> Branch:
        return Branch(name, path, first_link(path), twin=twin)

    curl, plane = then((), SPACE, _ON_EDGES), len(space) == 2
    divergence = then((to(1),), SPACE)
    for name in scalars if target else ():
        yield VectorRoute(route(name, (*then((), SPACE), to(1))), (name,))
        if plane:
            yield VectorRoute(route(name, then((to(2, take="", give=space),), SPACE)), (name,))
    for vector in vectors:
        name, fields = vector.name, vector.fields
        if not target:
            yield VectorRoute(route(name, divergence), fields)
            yield from [VectorRoute(route(name, (*curl, to(0))), fields)] * plane
            continue
        if not plane:
            yield VectorRoute(route(name, (*curl, to(1, give=NORMAL))), fields)
        compression = (*then((*divergence, Hop(POINTWISE)), SPACE), to(1))
        yield VectorRoute(route(name, compression), fields, penalty=LATENT_PENALTY)
        rate = then((), TIME, _ON_EDGES)
        for branch in (
            route(name, compression, then((*curl, to(2)), SPACE)),
            route(name, (to(1),)),
            route(name, then((to(1, 0),), TIME)),
            route(name, then((*rate, to(1, 0)), TIME)),
        ):
            yield VectorRoute(branch, fields, mixes=False)


@lru_cache(maxsize=4096)
def components(branch: Branch, vectors: tuple[Vector, ...], space: str) -> dict[str, Column]:
    """The column of a branch in each component of its balance."""
    net = assemble([Contribution("", branch)], space, [vector.variable for vector in vectors])
    return {slot.component: dict(column) for slot, column in Unfolding(net).balances().items()}


def whole_vectors(data: Measurement) -> tuple[Vector, ...]:
    """The vectors within the data's space. A component across a plane is a scalar there."""
    found = (
        (vector, dict(zip(vector.directions, vector.fields, strict=True)))
        for vector in vectors_in(data)
    )
    return tuple(
        Vector(vector.name, data.space, tuple(fields[d] for d in data.space))
        for vector, fields in found
        if len(data.space) > 1 and set(data.space) <= set(fields)
    )


def owner(field: str, vectors: Sequence[Vector]) -> tuple[Vector | None, str]:
    """The vector to which a field belongs, and its direction."""
    for vector in vectors:
        if field in vector.fields:
            return vector, vector.directions[vector.fields.index(field)]
    return None, ""
