"""How white noise on the samples reaches the rows: the linearised map, and its covariances."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..dec import Stencils
from .banded import Banded, multiply
from .functions import Monomial, arguments, collect, partial
from .integral import IntegralReading
from .kronecker import Layers, contract, spread
from .overlaps import banded_products
from .sparse import Sparse, SparseProducts
from .terms import Term, differentiate, joined

_BATCH_ROWS = 120_000
_TRACE_PRODUCTS, _ENOUGH_POINTS = 2_000_000, 30_000
_MOST_KEPT = 25_000_000
"""Gradients with up to so many entries are kept, which saves a second pass over the samples."""


class Tap(NamedTuple):
    """A field's noise, times a local gain, differentiated `along` some directions."""

    field: str
    gain: Monomial
    along: str


@lru_cache(maxsize=4096)
def taps_of(term: Term) -> dict[Tap, float]:
    """A term's first-order response to noise."""
    return collect(
        item
        for jet in arguments(term.function)
        if not jet.coordinate
        for gain, weight in partial(term.function, jet).items()
        for item in _moved_out(Tap(jet.name, gain, term.along), jet.along, weight)
    )


def _moved_out(tap: Tap, inner: str, weight: float) -> list[tuple[Tap, float]]:
    """Leibniz's rule, g ε' = (g ε)' - g' ε, until no derivative acts on the noise itself."""
    if not inner:
        return [(tap, weight)]
    parts = _moved_out(tap._replace(along=joined(tap.along, inner[0])), inner[1:], weight)
    for gain, factor in differentiate({tap.gain: 1.0}, inner[0]).items():
        parts += _moved_out(tap._replace(gain=gain), inner[1:], -weight * factor)
    return parts


class Propagation:
    """The linear map from unit white noise on every field to some columns' rows.

    `mixing[i, j]` is the weight of tap i in column j, with the noise level in it.
    """

    def __init__(self, reading: IntegralReading, taps: Sequence[Tap], mixing: np.ndarray) -> None:
        used = np.flatnonzero(mixing.any(axis=1)).tolist()
        self.reading, self.observation = reading, reading.observation
        self.taps, self.mixing = [taps[i] for i in used], mixing[used]
        self.layers = [self.observation.orders(tap.along, tap.field) for tap in self.taps]
        self._groups: dict[tuple[str, Monomial], list[int]] = defaultdict(list)
        for index, tap in enumerate(self.taps):
            self._groups[tap.field, tap.gain].append(index)

    @property
    def linear(self) -> bool:
        """Whether every gain is constant, as for a linear law."""
        return not any(tap.gain for tap in self.taps)

    def combined(self, matrix: np.ndarray) -> "Propagation":
        """The map to linear combinations of the columns."""
        return Propagation(self.reading, self.taps, self.mixing @ matrix)

    def forward(self, noise: dict[str, Tensor]) -> Tensor:
        """The change in each column, (columns, rows), that a change in the samples causes."""
        rows = torch.zeros(len(self.taps), self.reading.size, dtype=torch.float64)
        for (field, gain), indices in self._groups.items():
            if field in noise:
                values = noise[field] * self.observation.gain(gain) if gain else noise[field]
                images = contract(
                    values, self.reading.noise_axes, [self.layers[i] for i in indices]
                )
                for index in indices:
                    rows[index] = images[self.layers[index]].reshape(-1)
        return self.reading.projected(torch.from_numpy(self.mixing.T) @ rows)

    def adjoint(self, coefficients: np.ndarray, rows: Tensor) -> dict[str, Tensor]:
        """The gradient of `rows` · residual in each field's noise."""
        weights, gradients = self.mixing @ coefficients, {}
        for (field, gain), indices in self._groups.items():
            if chosen := {self.layers[i]: float(weights[i]) for i in indices if weights[i]}:
                image = spread(rows.view(self.reading.shape), self.reading.noise_axes, chosen)
                if gain:
                    image *= self.observation.gain(gain)
                gradients[field] = image.add_(gradients[field]) if field in gradients else image
        return gradients

    def covariance(self, coefficients: np.ndarray, instruments: Tensor) -> np.ndarray:
        """The covariance of `instruments` @ residual, with every overlap of rows counted."""
        law = self.combined(coefficients[:, None])
        if not len(instruments):
            return np.zeros((0, 0))
        if law.linear and len(self.reading.shape) > 1:
            half = (law._half_by_axes(instruments) @ instruments.T).numpy()
            return half + half.T
        gradients = (law.adjoint(np.ones(1), z) for z in self.reading.projected(instruments))
        samples = prod(self.observation.data.shape)
        if len(instruments) * samples * len(self.observation.fields) > _MOST_KEPT:
            return (torch.cat(list(map(law.forward, gradients))) @ instruments.T).numpy()
        kept = instruments.new_zeros(len(instruments), len(self.observation.fields), samples)
        for own, gradient in zip(kept, gradients, strict=True):
            for row, values in zip(own, gradient.values(), strict=False):
                row.view(values.shape).copy_(values)
        return (kept.flatten(1) @ kept.flatten(1).T).numpy()

    def layer_pairs(self) -> dict[tuple[tuple[int, int], ...], float]:
        """With constant gains, one column's covariance is a weighted sum of Kronecker products.

        Each is given by the pair of layers (A, B) whose A @ B.T is its factor on each axis.
        """
        weights = self.mixing[:, 0]
        return collect(
            (tuple(zip(self.layers[a], self.layers[b], strict=True)), weights[a] * weights[b])
            for indices in self._groups.values()
            for a in indices
            for b in indices
        )

    def _half_by_axes(self, rows: Tensor) -> Tensor:
        """The rows times a matrix that gives the covariance when added to its transpose."""
        pairs = {
            pair: weight / (1 + (pair == mirrored))
            for pair, weight in self.layer_pairs().items()
            if pair <= (mirrored := tuple(each[::-1] for each in pair))
        }
        kinds = [sorted({pair[i] for pair in pairs}) for i in range(len(self.reading.axes))]
        factors = zip(self.reading.noise_factors, kinds, strict=True)
        axes: list[Banded | Sparse] = [
            banded_products(rows, kind) for rows, kind in factors if isinstance(rows, Stencils)
        ]
        axes += [
            SparseProducts(rows, kinds[-1])
            for rows in self.reading.axes
            if isinstance(rows, Sparse)
        ]
        chosen: dict[Layers, float] = {
            tuple(map(list.index, kinds, pair)): w for pair, w in pairs.items()
        }
        if not chosen:
            return 0 * rows
        # Small batches stay in the processor's cache.
        batches = rows.view(-1, *self.reading.shape).split(max(1, _BATCH_ROWS // self.reading.size))
        return torch.cat([spread(batch, axes, chosen).flatten(1) for batch in batches])

    def expected_gram(self) -> np.ndarray:
        """What noise adds, on average, to the Gram matrix of the columns."""
        traces = np.zeros((len(self.taps),) * 2)
        for field in {tap.field for tap in self.taps}:
            indices = [i for i, tap in enumerate(self.taps) if tap.field == field]
            traces[np.ix_(indices, indices)] = self._traces(indices)
        return self.reading.share_kept * self.mixing.T @ traces @ self.mixing

    def _traces(self, indices: list[int]) -> np.ndarray:
        """Σ over samples of (gain * gain) * Σ over rows of (weight * weight), for pairs of taps.

        The second sum is exact. Gains vary slowly, so one sample stands for a block of them.
        """
        gains = list(dict.fromkeys(self.taps[i].gain for i in indices))
        shape, layers = self.observation.data.shape, np.array([self.layers[i] for i in indices])
        # The weaker the noise, the less an error in its Gram matrix matters.
        profile = self.observation.profiles[self.taps[indices[0]].field]
        strength = min(profile.noise.level / (profile.spread + 1e-300), 0.25)
        most = max(prod(shape) * strength, _ENOUGH_POINTS)
        budget = min(_TRACE_PRODUCTS / len(gains) ** 2, most) if any(gains) else 1
        step = (
            int(np.ceil((prod(shape) / budget) ** (1 / len(shape)))) if budget > 1 else max(shape)
        )
        draw, points, energies, kinds = np.random.default_rng(0), [], [], []
        for axis, rows in enumerate(self.reading.noise_factors):
            first = np.arange(0, shape[axis], step)
            chosen = draw.integers(first, np.minimum(first + step, shape[axis]))
            points.append(torch.from_numpy(chosen).view(-1, *[1] * (len(shape) - axis - 1)))
            pairs, kind = _unordered_pairs(layers[:, axis])
            sums = [np.add.reduceat(rows.energy(a, b), first) for a, b in pairs]
            energies.append(torch.from_numpy(np.array(sums)))
            kinds.append(kind)
        values = [self.observation.smooth(gain, tuple(points)) for gain in gains]
        sampled = torch.stack([value.expand(*map(len, points)) for value in values])
        pairs, kind = _unordered_pairs(np.array([gains.index(self.taps[i].gain) for i in indices]))
        sums = sampled[pairs[:, 0]].mul_(sampled[pairs[:, 1]])
        for energy in reversed(energies):
            sums = multiply(energy, sums.movedim(-1, 0), 0)
        return sums[*kinds, kind].numpy()


def _unordered_pairs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct unordered pairs of labels, and which of them each pair of positions is."""
    base = labels.max() + 1
    codes = np.minimum.outer(labels, labels) * base + np.maximum.outer(labels, labels)
    distinct, kinds = np.unique(codes, return_inverse=True)
    return np.stack(np.divmod(distinct, base), axis=1), kinds
