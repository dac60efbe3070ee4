"""One estimate of the unknowns that several equations, or several columns, have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, compress, repeat

import numpy as np
import torch
from scipy import linalg
from scipy.special import chdtrc
from torch import Tensor

from .fit import Fit
from .functions import IDENTITY, Factor, Monomial, Unknown, product
from .regression import inverse
from .whitening import instruments

_CHANCE = 1e-4
"""Equations disagree if noise would part their estimates so far less often than this."""
_TRUST = 0.95
"""Correlations are known to first order only, so none is taken to be perfect."""
_STEPS = 30


@dataclass(frozen=True, eq=False)
class Estimates:
    """A value for each unknown, and the covariance of their relative changes.

    Data fixes only some products of unknowns; those in `gauge` are set to 1, so that each of the
    others `stands_for` a product such as k/m.
    A value is complex if only its square is fixed, and that is negative.
    """

    values: dict[Unknown, complex]
    covariance: np.ndarray
    gauge: frozenset[Unknown] = frozenset()
    agree: bool = True
    stands_for: dict[Unknown, Monomial] = field(default_factory=dict)

    def of(self, key: Monomial) -> float:
        """The value of a product of unknowns."""
        return float(np.prod([self.values[f.argument] ** f.power for f in key]).real)

    def covariance_of(self, keys: Sequence[Monomial]) -> np.ndarray:
        slopes = _exponents(keys, list(self.values)) * np.reshape(list(map(self.of, keys)), (-1, 1))
        return slopes @ self.covariance @ slopes.T

    def error_of(self, key: Monomial) -> float:
        return float(np.sqrt(max(self.covariance_of([key])[0, 0], 0)))


def shared(
    fits: Sequence[Fit], keys: Sequence[Sequence[Monomial]], offsets: Sequence[np.ndarray] = ()
) -> tuple[list[Fit], Estimates]:
    """The values nearest to the fits' own, and the fits with those values.

    A fit's coefficients after the first, plus its `offsets`, estimate the products in its `keys`.
    """
    flat = [key for own in keys for key in own]
    unknowns = list(dict.fromkeys(factor.argument for key in flat for factor in key))
    if not unknowns:
        return list(fits), Estimates({}, np.zeros((0, 0)))
    exponents, offset = _exponents(flat, unknowns), np.concatenate(offsets) if offsets else 0
    measured = np.concatenate([fit.coefficients[1:] for fit in fits]) + offset
    free = _identifiable(exponents)
    spare = len(flat) - free.sum()
    covariance = _joint_covariance(fits, spare > 0, len(flat) / free.sum())
    errors = np.sqrt(np.diag(covariance)) + 1e-12 * abs(measured) + 1e-300
    weight = inverse(covariance + np.diag(1e-10 * errors**2 + (1e-12 * measured) ** 2))

    values = _first_values(exponents, measured, errors, free)
    for _ in range(_STEPS):
        products = np.prod(values**exponents, axis=1).real
        if not spare and np.allclose(products, measured, 1e-12, 0):
            break
        slopes = products[:, None] * exponents * free
        pull = slopes.T @ weight @ (measured - products)
        values = values * (1 + inverse(slopes.T @ weight @ slopes) @ pull)
    products = np.prod(values**exponents, axis=1).real
    misfit = float((measured - products) @ weight @ (measured - products))
    agree = not spare or chdtrc(spare, misfit) > _CHANCE
    if spare:
        slopes = products[:, None] * exponents * free
        relative = inverse(slopes.T @ weight @ slopes) * (1 if agree else misfit / spare)
    else:
        back = np.linalg.pinv(exponents * free) / np.where(products, products, 1)
        relative = back @ covariance @ back.T
    estimates = Estimates(
        dict(zip(unknowns, values.tolist(), strict=True)),
        relative,
        frozenset(unknown for unknown, moves in zip(unknowns, free, strict=True) if not moves),
        agree,
        _invariants(exponents, unknowns, free),
    )
    parts = np.split(products - offset, np.cumsum([len(own) for own in keys])[:-1])
    shifted = (moved(*each, estimates) for each in zip(fits, keys, parts, strict=True))
    return list(shifted if spare else fits), estimates


def with_error_bar(
    function: Callable[[np.ndarray], float], values: np.ndarray, covariance: np.ndarray
) -> tuple[float, float]:
    """A function of some estimates, and its standard error to first order."""
    steps = 1e-6 * abs(values) + 1e-300
    value, *moved = map(function, (values, *(values + np.diag(steps))))
    slopes = (np.array(moved) - value) / steps
    return float(value), float(np.sqrt(max(slopes @ covariance @ slopes, 0)))


def _exponents(keys: Sequence[Monomial], unknowns: Sequence[Unknown]) -> np.ndarray:
    places, matrix = {u: j for j, u in enumerate(unknowns)}, np.zeros((len(keys), len(unknowns)))
    for row, key in zip(matrix, keys, strict=True):
        row[[places[factor.argument] for factor in key]] = [factor.power for factor in key]
    return matrix


def _identifiable(exponents: np.ndarray) -> np.ndarray:
    """As many unknowns as the products fix. Divisors, such as a mass, are the first to go."""
    divides = (exponents < 0).any(axis=0)
    order = np.r_[np.flatnonzero(~divides), np.flatnonzero(divides)[::-1]]
    free, basis = np.zeros(len(order), bool), np.zeros((len(exponents), 0))
    for index in order:
        rest = exponents[:, index] - basis @ (basis.T @ exponents[:, index])
        if (size := np.linalg.norm(rest)) > 1e-8:
            free[index], basis = True, np.c_[basis, rest / size]
    return free


def _invariants(
    exponents: np.ndarray, unknowns: Sequence[Unknown], free: np.ndarray
) -> dict[Unknown, Monomial]:
    powers = np.linalg.lstsq(exponents[:, free], exponents)[0].round(9)
    products = (product(*map(Factor, unknowns, repeat(IDENTITY), row)) for row in powers.tolist())
    return dict(zip(compress(unknowns, free), products, strict=True))


def _first_values(
    exponents: np.ndarray, measured: np.ndarray, errors: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """Each unknown from the most significant product in which it is the only one left."""
    values, waiting = np.ones(len(free), complex), free.copy()
    order = np.argsort(-abs(measured) / errors)
    while waiting.any():
        open_ = (exponents[order] != 0) & waiting
        counts = np.where(open_.any(axis=1), open_.sum(axis=1), len(free) + 1)
        row, index = order[counts.argmin()], open_[counts.argmin()].argmax()
        quotient = (measured[row] or 1e-150) / np.prod(values ** exponents[row])
        values[index], waiting[index] = complex(quotient) ** (1 / exponents[row, index]), False
    return values


def _joint_covariance(fits: Sequence[Fit], needed: bool, repeats: float) -> np.ndarray:
    apart = np.asarray(linalg.block_diag(*(fit.covariance[1:, 1:] for fit in fits)))
    if not needed:
        return apart
    if any(fit.limit != "noise" for fit in fits):
        # Systematic errors do not average out between equations.
        return repeats * apart
    # Equations that read the same field share its noise.
    fits = [fit for fit in fits if len(fit.columns) > 1]
    influences = list(map(_influence, fits))
    edges = np.cumsum([0, *(len(fit.columns) - 1 for fit in fits)])
    correlation = np.eye(edges[-1])
    for a, b in combinations(range(len(fits)), 2):
        for name in influences[a].keys() & influences[b].keys():
            part = _TRUST * (influences[a][name] @ influences[b][name].T).numpy()
            correlation[edges[a] : edges[a + 1], edges[b] : edges[b + 1]] += part
            correlation[edges[b] : edges[b + 1], edges[a] : edges[a + 1]] += part.T
    root = np.asarray(linalg.block_diag(*map(_root, fits)))
    return root @ correlation @ root.T


def _root(fit: Fit) -> np.ndarray:
    """R with R Rᵀ the covariance, whose columns go with those of `_influence`."""
    sizes = np.sqrt(np.diag(fit.estimate.covariance)) + 1e-300
    scaled = fit.estimate.covariance / np.outer(sizes, sizes) + 1e-12 * np.eye(len(sizes))
    upper = np.linalg.cholesky(scaled[::-1, ::-1])[::-1, ::-1]
    return fit.design.basis[1:, 1:] @ (sizes[:, None] * upper)


def _influence(fit: Fit) -> dict[str, Tensor]:
    """For each field, how its noise moves the estimate: (orthonormal direction, sample)."""
    propagation, c = fit.design.propagation, fit.estimate.coefficients
    rows = instruments(fit.design, fit.estimate)
    pulls = [propagation.adjoint(c, row) for row in rows]
    parts = {field: torch.stack([pull[field].reshape(-1) for pull in pulls]) for field in pulls[0]}
    gram = sum((part @ part.T).numpy() for part in parts.values())
    lower = np.linalg.cholesky(gram + 1e-12 * np.diag(np.diag(gram)))
    whitening = torch.from_numpy(np.linalg.inv(lower))
    return {field: (whitening @ part).float() for field, part in parts.items()}


def moved(fit: Fit, keys: Sequence[Monomial], values: np.ndarray, estimates: Estimates) -> Fit:
    """The fit with other coefficients, and with the error bars that the estimates give them."""
    back = np.linalg.inv(fit.design.basis[1:, 1:])
    estimate = fit.estimate._replace(
        coefficients=np.r_[1, back @ values],
        covariance=back @ estimates.covariance_of(keys) @ back.T,
    )
    return replace(fit, estimate=estimate, limit=fit.limit if estimates.agree else "model")
