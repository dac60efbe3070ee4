"""The columns of a linear net at one scale: their values, their Gram matrix and their noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from ..dec import InputError
from .functions import Key
from .integral import IntegralReading
from .propagation import Propagation, taps_of
from .terms import Column

MODEL_FLOOR = 1e-7
"""The share of the leading term that no data is trusted to resolve: 0.03% in amplitude."""


@dataclass(frozen=True, eq=False)
class Design:
    """Columns by rows. The first is the known part of the law, and its coefficient is 1.

    Coefficients of these columns, times `basis`, are those of the columns that were asked for.
    """

    reading: IntegralReading
    values: Tensor
    propagation: Propagation
    basis: np.ndarray

    @staticmethod
    def of(
        reading: IntegralReading, columns: Sequence[Column], *, condition: bool = True
    ) -> "Design":
        """With `condition`, the unknowns' columns are recombined to undo the fields' offsets."""
        terms, mixing = as_matrix([reading.observation.terms_of(column) for column in columns])
        rows, basis = reading.rows(terms), np.eye(len(columns))
        if condition and len(columns) > 1:
            sizes = torch.linalg.vector_norm(rows, dim=1).numpy()[:, None] + 1e-300
            q, r = np.linalg.qr(sizes * mixing[:, 1:])
            if len(r) < len(r.T) or (abs(np.diag(r)) <= 1e-14 * abs(r).max(axis=0)).any():
                raise InputError("two unknowns of the law multiply the same term")
            # Terms that a column lacks must stay out of it exactly, or they would need noise taps.
            mixing[:, 1:] = np.where(abs(q) > 1e-15, q, 0) / sizes
            basis[1:, 1:] = linalg.solve_triangular(r, np.eye(len(r)))
        taps, responses = as_matrix([taps_of(term) for term in terms])
        levels = np.array([reading.observation.profiles[tap.field].noise.level for tap in taps])
        propagation = Propagation(reading, taps, levels[:, None] * responses @ mixing)
        return Design(reading, torch.from_numpy(mixing.T) @ rows, propagation, basis)

    def select(self, indices: Sequence[int]) -> "Design":
        """Some of the columns, without a new pass over the data."""
        chosen, block = list(indices), np.ix_(indices, indices)
        propagation = self.propagation.combined(np.eye(len(self.values))[:, chosen])
        part = Design(self.reading, self.values[chosen], propagation, np.eye(len(chosen)))
        part.__dict__.update(gram=self.gram[block], noise_gram=self.noise_gram[block])
        return part

    @cached_property
    def gram(self) -> np.ndarray:
        return (self.values @ self.values.T).numpy()

    @cached_property
    def noise_gram(self) -> np.ndarray:
        return self.propagation.expected_gram()

    @property
    def fluctuation(self) -> float:
        """The relative standard deviation of a sum of squared noise over the rows."""
        return float(np.sqrt(2 / self.reading.independent))

    @property
    def floor(self) -> float:
        """The least share of the lead for which a term is kept.

        A term's effect adds up over time, so a long record resolves a weaker one.
        """
        return MODEL_FLOOR * min(1, 100 / self.reading.independent_by_axis[0]) ** 2

    @property
    def unevenness(self) -> float:
        """The factor on variances for noise that gathers in places, as counting noise does."""
        return max(p.noise.unevenness for p in self.reading.observation.profiles.values())

    def residual(self, coefficients: np.ndarray) -> Tensor:
        return torch.from_numpy(coefficients) @ self.values


def as_matrix(sums: Sequence[dict[Key, float]]) -> tuple[list[Key], np.ndarray]:
    """The distinct keys, and their weights with one column for each sum."""
    rows = {key: row for row, key in enumerate(dict.fromkeys(k for each in sums for k in each))}
    matrix = np.zeros((len(rows), len(sums)))
    for column, weights in enumerate(sums):
        matrix[[rows[key] for key in weights], column] = list(weights.values())
    return list(rows), matrix
