"""The dimension of each unknown, link and latent variable, in those of the fields and axes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .algebra import linear_combination
from .functions import BRACKET, IDENTITY, INTEGRAL, Call, Monomial, Unknown
from .terms import LAPLACIAN, Column, Term

Dimension = dict[Any, float]
"""Powers of what the data names, such as "u" and "t", and of unknowns that are still open."""


class Dimensions:
    """What follows if the terms of each sum have one dimension, and a sine's argument has none.

    A link counts as the unknown of its name.
    """

    def __init__(
        self, sums: Sequence[Column], space: str, given: Iterable[tuple[Column, Dimension]] = ()
    ) -> None:
        self._space, self._known = space, {}
        self._vanishing: list[Dimension] = []
        for column, dimension in given:
            self._equate([dimension, *map(self._term, column)])
        for column in sums:
            self._equate(list(map(self._term, column)))
        while solved := next(filter(None, map(self._solved, self._vanishing)), None):
            self._known |= solved

    def of(self, term: Term) -> Dimension | None:
        """None if it depends on an unknown that nothing fixes."""
        dimension = self._reduced(self._term(term))
        return None if _open(dimension) else dimension

    def conditions(self) -> list[Dimension]:
        """The products of the data's own units that must be pure numbers."""
        return [each for each in map(self._reduced, self._vanishing) if each and not _open(each)]

    def _solved(self, vanishing: Dimension) -> Mapping[Unknown, Dimension]:
        rest = self._reduced(vanishing)
        if len(waiting := _open(rest)) != 1:
            return {}
        power = rest.pop(waiting[0])
        return {waiting[0]: linear_combination([(rest, -1 / power)])}

    def _reduced(self, dimension: Dimension) -> Dimension:
        return linear_combination((self._known.get(k, {k: 1}), p) for k, p in dimension.items())

    def _equate(self, dimensions: Sequence[Dimension]) -> Dimension:
        first = min(dimensions, key=lambda each: len(_open(each)), default={})
        self._vanishing += [linear_combination([(each, 1), (first, -1)]) for each in dimensions]
        return first

    def _term(self, term: Term) -> Dimension:
        along = term.along.replace(LAPLACIAN, 2 * self._space[:1])
        return linear_combination(
            [(self._function(term.function), 1), *(({d: 1}, -1) for d in along)]
        )

    def _function(self, function: Monomial) -> Dimension:
        parts = []
        for factor in function:
            dimension = self._atom(factor.argument)
            if factor.kind in (IDENTITY, "abs") and not (factor.shift and _open(dimension)):
                parts.append((dimension, factor.power))
            elif factor.kind != "sign" and (_open(dimension) or factor.scale == 1):
                self._equate([{}, dimension])
        return linear_combination(parts)

    def _atom(self, atom: Any) -> Dimension:
        if isinstance(atom, Unknown):
            return {atom: 1.0}
        if not isinstance(atom, Call):
            return linear_combination([({atom.name: 1}, 1), (self._term(Term((), atom.along)), 1)])
        inputs = [self._equate([self._function(f) for f, _ in part]) for part in atom.inputs]
        if atom.name in (BRACKET, INTEGRAL):
            return linear_combination((each, 1) for each in inputs)
        return linear_combination(
            [({Unknown(atom.name): 1}, 1), *((inputs[i], -1) for i in atom.slopes)]
        )


def _open(dimension: Dimension) -> list[Unknown]:
    return [key for key in dimension if isinstance(key, Unknown)]
