"""Dropping the columns of a fit whose coefficients the data cannot tell from zero."""

import numpy as np

from .fit import Fit
from .regression import inverse

CHI_SQUARE_TO_STAY = 12.0
"""One column in two thousand reaches this by chance."""
_BEAM = 12


def needed_columns(fit: Fit) -> list[int]:
    """The fewest columns that the law needs, the leading one included.

    Links are fitted about the fields' means, with every lower power. At the user's own zero most
    of those powers vanish. Sets of columns are tried, since powers can stand in for each other.
    """
    design, unknowns = fit.design, fit.estimate.coefficients[1:]
    unresolved = design.floor * design.gram[0, 0] + (fit.limit != "noise") * fit.squared_residual
    covariance = inverse(design.gram[1:, 1:]) * unresolved / CHI_SQUARE_TO_STAY
    if fit.limit == "noise":
        covariance = covariance + fit.estimate.covariance
    # In whitened coordinates, the χ² of setting coefficients to zero is a squared projection.
    sizes = np.sqrt(np.diag(covariance).clip(1e-300))
    values, vectors = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    roots = np.sqrt(values.clip(1e-15))
    whitened = vectors.T @ (unknowns / sizes) / roots
    directions = (design.basis[1:, 1:] * sizes) @ vectors * roots

    def chi_square(dropped: frozenset[int]) -> float:
        return float(np.square(np.linalg.qr(directions[sorted(dropped)].T)[0].T @ whitened).sum())

    costs: dict[frozenset[int], float] = {frozenset(): 0.0}
    level = list(costs)
    while level:
        larger = {
            dropped | {j}: dropped
            for dropped in reversed(level)
            for j in set(range(len(unknowns))) - dropped
        }
        tried = {dropped: chi_square(dropped) for dropped in larger}
        passing = [d for d in tried if tried[d] - costs[larger[d]] < CHI_SQUARE_TO_STAY]
        level = sorted(passing, key=tried.__getitem__)[:_BEAM]
        costs |= {dropped: tried[dropped] for dropped in level}
    best = min(costs, key=lambda dropped: costs[dropped] - CHI_SQUARE_TO_STAY * len(dropped))
    return [0, *(j + 1 for j in range(len(unknowns)) if j not in best)]
