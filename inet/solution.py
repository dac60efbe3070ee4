"""A fitted net, and its equations with or without numbers in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from .algebra import linear_combination, substitute
from .fit import Fit
from .functions import (
    BRACKET,
    INTEGRAL,
    Call,
    Monomial,
    Polynomial,
    Unknown,
    atoms,
)
from .links import link_of, resolved
from .sharing import Estimates
from .terms import Column, as_column
from .training import inner_unknowns
from .unfolding import Unfolding, balances_of, by_unknown, monic

Parts = dict[Monomial, Column]


@dataclass(frozen=True, eq=False)
class Solution:
    """A fitted net. The coefficients of `fits[i]` belong to the products of unknowns `keys[i]`.

    `forms` has what each named link came to be, `inputs` a sample of its inputs, and `learnt`
    the links that have no formula.
    """

    unfolding: Unfolding
    fits: Sequence[Fit]
    keys: Sequence[Sequence[Monomial]]
    estimates: Estimates
    forms: Mapping[str, Polynomial] = field(default_factory=dict)
    inputs: Mapping[str, Tensor] = field(default_factory=dict)
    learnt: frozenset[str] = frozenset()

    def numeric(self, column: Column) -> Column:
        """A column of the net with its links written out, and with the unknowns' values."""
        column = resolved(column, self.forms)
        repeated = dict.fromkeys(inner_unknowns([column]), 0j)
        return with_values(column, repeated | self.estimates.values)

    def parts(self) -> list[Parts]:
        """Each equation's columns, with numbers inside functions and learnt links by name."""
        given = {name: form for name, form in self.forms.items() if name not in self.learnt}
        values = {u: complex(f"{value:.7g}") for u, value in self.estimates.values.items()}
        return [
            {k: with_values(c, values) for k, c in parts_of(balance, given).items()}
            for balance in balances_of(self.unfolding)
        ]

    def by_name(self) -> list[Column]:
        """Each equation with numbers for its unknowns, and its learnt links by name."""
        return [
            linear_combination((column, self.estimates.of(key)) for key, column in own.items())
            for own in self.parts()
        ]


def with_values(column: Column, values: Mapping[Unknown, complex]) -> Column:
    """The column with numbers for the unknowns that have them."""

    def number(atom: Any) -> Polynomial | None:
        return {(): values[atom].real} if isinstance(atom, Unknown) and atom in values else None

    parts = []
    for key, own in by_unknown(column).items():
        weight = np.prod([values[f.argument] ** f.power for f in key if f.argument in values]).real
        rest = tuple(factor for factor in key if factor.argument not in values)
        for term, share in own.items():
            function = substitute([((*rest, *term.function), share)], number)
            parts.append((as_column(function, term.along), float(weight)))
    return linear_combination(parts)


def calls_in(columns: Sequence[Column]) -> list[Call]:
    """The named links, inner ones first."""
    found = (call for column in columns for term in column for call in atoms(term.function, Call))
    return [call for call in dict.fromkeys(found) if call.name not in (BRACKET, INTEGRAL)]


def parts_of(balance: Column, forms: Mapping[str, Polynomial]) -> Parts:
    """Columns by unknown. A link's basis may repeat a term, such as 1, that the law has already."""
    parts = by_unknown(monic(resolved(balance, forms)))
    own = {key for key in parts if any(f.power > 0 and link_of(f[0].name) in forms for f in key)}
    seen = [set(column) for key, column in parts.items() if key not in own]
    for key in [key for key in parts if key in own]:
        if set(parts[key]) in seen:
            del parts[key]
        else:
            seen.append(set(parts[key]))
    return parts
