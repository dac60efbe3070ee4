"""One net from the hypotheses that explain each field."""

from collections.abc import Sequence

from ..inet.binding import Vector
from ..inet.branches import Branch, Contribution, assemble, branch_for
from ..inet.functions import Monomial, named
from ..inet.sharing import shared
from ..inet.solution import Solution
from ..inet.terms import expanded
from ..inet.unfolding import Unfolding
from .ranking import Entry
from .vector_moves import components, owner


def solution_of(entries: Sequence[Entry]) -> Solution:
    """The components of a vector share one balance, if they agree on its terms and unknowns."""
    vocabulary, by_field = entries[0].vocabulary, {e.vocabulary.field: e for e in entries}
    contributions: list[Contribution] = []
    keys: dict[str, list[Monomial]] = {}
    for field, entry in by_field.items():
        vector = owner(field, vocabulary.vectors)[0]
        if field in keys:
            continue
        if vector and (joint := _as_vector(vector, [by_field.get(f) for f in vector.fields])):
            contributions += joint[0]
            keys |= joint[1]
        else:
            contributions += _as_scalar(entry)
            keys[field] = [part.constant for part in entry.vocabulary.contributions(entry.columns)][
                1:
            ]
    net = assemble(contributions, vocabulary.space, [v.variable for v in vocabulary.vectors])
    fits, estimates = shared([by_field[field].fit for field in keys], list(keys.values()))
    return Solution(Unfolding(net), fits, list(keys.values()), estimates)


def _as_scalar(entry: Entry) -> list[Contribution]:
    """A branch into a vector's balance gives way to those of one component."""
    vocabulary, parts = entry.vocabulary, []
    within = owner(vocabulary.field, vocabulary.vectors)[0]
    for index, part in zip(entry.columns, vocabulary.contributions(entry.columns), strict=True):
        if within and part.branch in vocabulary.vector_routes:
            terms = vocabulary.columns[index].items()
            parts += [
                part._replace(branch=branch_for(t, vocabulary.space), weight=w) for t, w in terms
            ]
        else:
            parts.append(part)
    return parts


def _as_vector(
    vector: Vector, entries: Sequence[Entry | None]
) -> tuple[list[Contribution], dict[str, list[Monomial]]] | None:
    """The vector's branches, and for each component the unknown of each column."""
    found = [entry for entry in entries if entry]
    branches = list(map(_vector_branches, found))
    if len(found) < len(entries) or not all(branches):
        return None
    lead, *others = branches[0]
    if any(own[0] != lead or set(own[1:]) != set(others) for own in branches):
        return None
    # Two species called u and v make a vector only if the law treats them as one.
    if not (vector.named or any(found[0].vocabulary.vector_routes[b].mixes for b in others)):
        return None
    unknowns = {b: named(f"c{j}_{''.join(vector.fields)}") for j, b in enumerate(others, 1)}
    keys = [[unknowns[branch] for branch in own[1:]] for own in branches]
    if not shared([entry.fit for entry in found], keys)[1].agree:
        return None
    parts = [Contribution(vector.name, b, unknowns.get(b, ())) for b in branches[0]]
    return parts, dict(zip(vector.fields, keys, strict=True))


def _vector_branches(entry: Entry) -> list[Branch]:
    """The branch of which each column is a component; nothing if one has none."""
    vocabulary, space = entry.vocabulary, entry.vocabulary.space
    direction = owner(vocabulary.field, vocabulary.vectors)[1]
    known = {
        frozenset(expanded(components(b, vocabulary.vectors, space)[direction], space).items()): b
        for b in vocabulary.vector_routes
    }
    wanted = [frozenset(expanded(vocabulary.columns[j], space).items()) for j in entry.columns]
    return [known[each] for each in wanted] if all(each in known for each in wanted) else []
