"""Coefficients that vary in space: local fits at every scale, and the detail that is not noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .local import LocalDesign, order_in_space
from .snapshots import Snapshots

ROWS_ERROR = 2e-4
"""The relative error that narrow rows leave in a coefficient, without any noise."""
_FINEST, _COARSEST = 0.8, 32
_THRESHOLD = 2.5
"""Detail is kept where its local power is this many times that of its noise."""
_CHANCE_ROUGHNESS = 1.3
_ABSORBED = 0.85
_FAINT = 1e-6
_MOST_DOUBT = 0.25


class Level(NamedTuple):
    """Coefficients by (unknown, node) when they are constant over `width` node spacings.

    `draws`, by (unknown, draw, node), are what noise alone might add to them. They take most of
    a map's memory, so are in single precision and in the same `units` at every level.
    """

    width: float
    values: np.ndarray
    draws: np.ndarray
    units: np.ndarray

    @property
    def variances(self) -> np.ndarray:
        return _mean_square(self.draws) * self.units**2


def _mean_square(draws: np.ndarray) -> np.ndarray:
    return np.einsum("akn,akn->an", draws, draws).astype(float) / draws.shape[1]


def pivot_of(snapshots: Snapshots) -> int:
    """The column to solve the law for: its one column of highest order in space, or the lead.

    Then u_tt = c²(x) lap(u) reads m(x) u_tt = lap(u). That is a balance with a varying 0-star,
    which sharp edges do not break, and the column with most noise is not among the regressors.
    """
    orders = np.array([order_in_space(key) for key in snapshots.keys])
    highest = (orders[:, None] * (snapshots.mixing != 0)).max(axis=0)
    return int(highest.argmax()) if (highest == highest.max()).sum() == 1 else 0


@dataclass(frozen=True, eq=False)
class Medium:
    """The law as (pivot column) + Σ unknown(x) · (other column) = 0."""

    design: LocalDesign
    pivot: int

    @cached_property
    def others(self) -> list[int]:
        return [j for j in range(len(self.design.gram)) if j != self.pivot]

    def completed(self, unknowns: np.ndarray) -> np.ndarray:
        """The coefficients of all columns."""
        return np.insert(unknowns, self.pivot, 1.0, axis=0)

    def power(self, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The squared residual at each node, and the part that noise explains."""
        c = self.completed(unknowns)
        left, noise = (
            (c * (gram * c).sum(axis=1)).sum(axis=0).clip(0)
            for gram in (self.design.gram, self.design.noise_gram)
        )
        return left, noise

    @cached_property
    def signal(self) -> np.ndarray:
        """The power of the pivot column at each node, noise aside."""
        return (self.design.gram - self.design.noise_gram)[self.pivot, self.pivot]

    @cached_property
    def widths(self) -> list[float]:
        """Of pooling, from none to the coarsest."""
        most = min(self.design.nodes.reach / 4, _COARSEST)
        return [0.0, *(_FINEST * 2**n for n in range(6) if n < 2 or _FINEST * 2**n <= most)]

    def pooled(self, values: np.ndarray, width: float) -> np.ndarray:
        if np.isinf(width):
            return values.mean(axis=-1, keepdims=True)
        return self.design.nodes.pool(values, width)

    @cached_property
    def uniform(self) -> np.ndarray:
        return self.solve(np.inf, np.zeros((len(self.others), 1)))[0]

    def fit(self, width: float) -> np.ndarray:
        """The unknowns that are best if they are constant over a width."""
        return self._solution(width)[0]

    def _solution(self, width: float) -> tuple[np.ndarray, np.ndarray]:
        if width not in self._solutions:
            self._solutions[width] = self.solve(width, self.uniform)
        return self._solutions[width]

    @cached_property
    def _solutions(self) -> dict[float, tuple[np.ndarray, np.ndarray]]:
        return {}

    def solve(self, width: float, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The unknowns, and their response to the pooled score, by (unknown, unknown, node)."""
        gram, noise, block = (
            self.design.gram,
            self.design.noise_gram,
            np.ix_(self.others, self.others),
        )
        c = self.completed(start)
        score = self.pooled(((gram - noise)[self.others] * c).sum(axis=1), width)
        own, noisy = self.pooled(np.stack([gram[block], noise[block]]), width)
        response = _response(own, noisy, np.einsum("aan->a", gram[block]) / gram.shape[2])
        return start - (response * score).sum(axis=1), response

    @cached_property
    def excess(self) -> np.ndarray:
        """The local residual as a multiple of what white noise explains."""
        left, noise = self.pooled(np.stack(self.power(self.fit(self.widths[1]))), self.widths[2])
        typical = left.sum() / max(noise.sum(), 1e-300)
        ratio = (left / (noise + 1e-300)).clip(min(typical, 1) / 2)
        # With few modes, the local fit takes up much of the noise itself.
        kept = 1 - _ABSORBED * min(len(self.others) / self.design.snapshots.modes, 1)
        return np.maximum(ratio, (ratio / kept).clip(max=1))

    @cached_property
    def scores(self) -> np.ndarray:
        """Draws of the score that noise alone gives, by (unknown, draw, node)."""
        smooth, design = self.fit(self.widths[2]), self.design
        scores = design.chance_scores(self.completed(smooth), self.others)
        # Where a column happens to vanish, so do its draws; but noise times noise is always there.
        own = np.einsum("aan->an", design.noise_gram)[self.others]
        least = own * self.power(smooth)[1] / design.snapshots.modes
        return (
            scores
            * np.sqrt(self.excess * (least / (_mean_square(scores) + 1e-300)).clip(1))[:, None]
        )

    @cached_property
    def levels(self) -> list[Level]:
        """The fits at each width, and last the uniform one."""
        scores = self.scores * np.sqrt(self._coherence(self.scores))
        sizes, levels = abs(scores).max(axis=(1, 2), keepdims=True) + 1e-300, []
        scores = (scores / sizes).astype(np.float32)
        units = (abs(self._solution(np.inf)[1]) * sizes[..., 0]).sum(axis=1) + 1e-300
        for width in (*self.widths, np.inf):
            values, response = self._solution(width)
            response = (response * sizes[..., 0] / units[..., None]).astype(np.float32)
            draws = np.einsum("abn,bkn->akn", response, self.pooled(scores, width))
            levels.append(Level(width, values, draws, units))
        return levels

    def _coherence(self, scores: np.ndarray) -> np.ndarray:
        """How much rougher the finest fit is than these draws of its noise.

        An error that a point keeps throughout, in its gain or its timing, adds up over the modes.
        """
        values, response = self._solution(0.0)
        rough = np.r_[values[:1], np.einsum("bn,bkn->kn", response[0], scores[:, :4])]
        for _ in range(3):
            rough = rough - self.mean(rough, self.widths[1])
        # Logarithms, so that an edge's few large values count for little.
        logs = np.log(np.square(rough) + 1e-300)
        ratio = np.exp(self.mean(logs[0] - logs[1:].mean(axis=0), 8 * _FINEST))
        return (ratio / _CHANCE_ROUGHNESS).clip(1)

    @cached_property
    def misfit(self) -> float:
        """The typical share of the pivot that local fits leave, noise aside."""
        powers = np.stack([*self.power(self.fit(self.widths[1])), self.signal.clip(0)])
        left, noise, signal = self.pooled(powers, self.widths[2])[:, self.informed]
        return max(float(np.median((left - noise) / (signal + 1e-300))), 0) if len(left) else 1.0

    @cached_property
    def estimate(self) -> tuple[np.ndarray, np.ndarray]:
        """The unknowns, and draws of their error.

        From coarse to fine, each level's detail is kept where it stands above its own noise. So
        a uniform part is averaged widely while an edge stays as sharp as the noise allows.
        """
        *finer, coarse = self.levels
        values, draws = coarse.values, coarse.draws
        for level, wider in zip(finer[::-1], (*self.widths[1:], np.inf)[::-1], strict=True):
            detail, chance = level.values - coarse.values, level.draws - coarse.draws
            variance = _mean_square(chance) * level.units**2 + 1e-300
            ratio = self.mean(detail**2 / variance, 2 * wider)
            gain = 1 - (_THRESHOLD / ratio.clip(_THRESHOLD)) ** 2
            values, coarse = values + gain * detail, level
            draws = draws + np.sqrt(gain, dtype=np.float32)[:, None] * chance
        return values, draws * coarse.units[..., None]

    def bias(self, coefficients: np.ndarray) -> np.ndarray:
        """How far coefficients, with 1 for the lead's, may be off for reasons other than noise.

        The rows blur a map about as much as blurring it again does, and a misfit may lie along it.
        """
        nodes, inside = self.design.nodes, 1.0 * self.informed
        sums = nodes.pool(
            np.r_[np.nan_to_num(coefficients) * inside, inside[None]], max(nodes.spread, 0.5)
        )
        blur = sums[:-1] / (sums[-1] + 1e-300) - coefficients
        misfit = np.r_[0 * coefficients[:1], coefficients[1:]] * (self.misfit / 2 + ROWS_ERROR)
        return np.stack([blur, misfit], axis=1)

    def mean(self, values: np.ndarray, width: float) -> np.ndarray:
        """The local mean over the nodes in use."""
        used = self.design.used
        return self.pooled(values * used, width) / (self.pooled(1.0 * used, width) + 1e-300)

    @cached_property
    def informed(self) -> np.ndarray:
        """The nodes at which the field is strong enough to tell the law's main coefficient."""
        level = self.levels[2]
        main = int(
            (self.uniform[:, 0] ** 2 * np.einsum("aan->a", self.design.gram)[self.others]).argmax()
        )
        column = self.others[main]
        powers = np.stack(
            [gram[column, column] for gram in (self.design.gram, self.design.noise_gram)]
        )
        total, noise = self.pooled(powers, level.width)
        doubt = np.sqrt(level.variances[main])
        loud = total > 2 * noise + _FAINT * np.quantile(total, 0.99)
        return self.design.used & loud & (doubt < _MOST_DOUBT * abs(self.uniform[main]))


def _response(gram: np.ndarray, noise: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """(gram - noise)⁻¹ at each node, by a series that stays finite where noise is all."""
    sizes = np.sqrt(np.outer(typical, typical))[..., None] + 1e-300
    raised = gram / sizes + 1e-3 * _FAINT * np.eye(len(gram))[..., None]
    first = 1 / raised if len(gram) == 1 else np.linalg.inv(raised.T).T
    step, series = np.einsum("abn,bcn->acn", first, noise / sizes), first
    step /= np.einsum("aan->n", step).clip(1)
    for _ in range(4):
        series = first + np.einsum("abn,bcn->acn", step, series)
    return series / sizes
