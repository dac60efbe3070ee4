"""A law's columns around every node, with what noise adds to their products."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement, product

import numpy as np
import torch
from torch import Tensor

from ..dec import Axis, InputError, Neighbourhood
from ..dec.patches import Patch
from ..dec.sites import LAPLACIAN
from .nodes import MOST_PATCHES, Nodes, nodes_on
from .regression import inverse
from .scale import Scale
from .snapshots import Key, Snapshots

REPLICATES = 24
STRIDE = 0.8
"""Nodes this many spreads apart resolve all that their neighbourhoods pass."""
DEGREE = 8
_NOISE_SHARE = 0.03
_WIDENING = 1.3
_TRIAL_NODES, _TRIAL_PLACES = 256, 31
_BATCH_SAMPLES = 250_000
_LOCAL_WIDTH = 3.2
_SINGLE_DECADES = 20
_PATCH_DEGREE = {1: 8, 2: 6, 3: 4}
_ACCURATE_SPREAD = {1: 1.5, 2: 1.3, 3: 0.85}
"""A narrower patch has too few points for a polynomial that follows a wave."""
_WIDEST_PATCH = {1: 200, 2: 24, 3: 9}


@dataclass(frozen=True, eq=False)
class LocalDesign:
    """What `Design` is to one set of coefficients, this is to a set at each node.

    Nodes that are not `used` have no rows.
    """

    snapshots: Snapshots
    nodes: Nodes
    used: np.ndarray

    @staticmethod
    def of(snapshots: Snapshots, scale: Scale, stride: float = STRIDE) -> "LocalDesign":
        nodes = nodes_on(snapshots.space, scale, stride)
        return LocalDesign(snapshots, nodes, ~nodes.touching(~snapshots.valid))

    @cached_property
    def values(self) -> Tensor:
        """By column, mode and node."""
        snapshots, keys, mixing = self.snapshots, self.snapshots.keys, self.snapshots.mixing
        values = torch.zeros(mixing.shape[1], snapshots.modes, len(self.nodes), dtype=torch.float64)
        entries = list(zip(*mixing.nonzero(), strict=True))
        for part, modes in product({key.part for key in keys}, self._batches(snapshots.modes)):
            own = [(row, column) for row, column in entries if keys[row].part == part]
            rows = self.nodes.rows(snapshots.values[part, modes], {keys[r].along for r, _ in own})
            for row, column in own:
                values[column, modes].add_(rows[keys[row].along], alpha=float(mixing[row, column]))
        used = torch.from_numpy(self.used)
        if snapshots.common:
            values -= values[..., used].mean(2, keepdim=True)
        return values if self.used.all() else values.mul_(used)

    def _batches(self, count: int) -> list[slice]:
        """Few enough fields at a time to stay in the processor's cache."""
        step = max(1, _BATCH_SAMPLES // self.snapshots.valid.size)
        return [slice(start, min(start + step, count)) for start in range(0, count, step)]

    @cached_property
    def gram(self) -> np.ndarray:
        """By column, column and node."""
        values = self.values.numpy()
        gram = np.empty((len(values), len(values), len(self.nodes)))
        for a, b in combinations_with_replacement(range(len(values)), 2):
            gram[a, b] = gram[b, a] = np.einsum("mn,mn->n", values[a], values[b])
        return gram

    @cached_property
    def noise_gram(self) -> np.ndarray:
        return self._noise_factor * self._roughness

    @cached_property
    def _noise_factor(self) -> float:
        """Signal can pass for noise, as a solver's does; but no law leaves less than the noise."""
        both, used = np.stack([self.gram, self._roughness]), np.flatnonzero(self.used)

        def factor(gram: np.ndarray, noise: np.ndarray) -> float:
            return 1 / max(float(np.linalg.eigvals(inverse(gram) @ noise).real.max()), 1)

        overall = factor(*both.sum(axis=3))
        if len(self.gram) < 2 or not len(used):
            return overall
        # A source in one spot would hide that the law holds to rounding elsewhere.
        near = self.nodes.pool(both, _LOCAL_WIDTH)[..., used[:: -(-len(used) // _TRIAL_PLACES)]]
        typical = float(np.quantile([factor(*each) for each in np.moveaxis(near, 3, 0)], 0.75))
        return typical if typical < overall / 4 else overall

    @cached_property
    def _roughness(self) -> np.ndarray:
        keys, mixing = self.snapshots.keys, self.snapshots.mixing
        traces = np.einsum("ambm->ab", self.snapshots.noise)
        gram = np.zeros((mixing.shape[1],) * 2 + (len(self.nodes),))
        for a, b in combinations_with_replacement(range(len(keys)), 2):
            weights = np.outer(mixing[a], mixing[b]) * traces[keys[a].part, keys[b].part]
            weights = weights + weights.T if a != b else weights
            overlap = self.nodes.overlap(keys[a].along, keys[b].along, self.snapshots.variances)
            gram += weights[..., None] * overlap
        return gram * self.used

    @property
    def correlation(self) -> float:
        """How many nodes count as one independent row."""
        return max(1.0, np.sqrt(2 * np.pi) * self.nodes.spread) ** self.nodes.dimension

    def without(self, nodes: np.ndarray) -> "LocalDesign":
        """The same design, less the rows of a mask of nodes."""
        other, kept = replace(self, used=self.used & ~nodes), ~nodes
        other.__dict__.update(
            values=self.values * torch.from_numpy(kept),
            gram=self.gram * kept,
            _roughness=self._roughness * kept,
        )
        return other

    def with_added(self, column: int, wider: "LocalDesign", weights: np.ndarray) -> "LocalDesign":
        """The design with a mixture, by (column, node), added to one column.

        The mixture is of the columns that a `wider` design has after these.
        """
        count, other = len(self.values), replace(self)
        change = np.repeat(np.eye(count, len(wider.values))[..., None], len(self.nodes), 2)
        change[column, count:] = weights
        values = self.values.clone()
        values[column] += (wider.values[count:] * torch.from_numpy(weights)[:, None]).sum(0)
        gram, noise = (
            np.einsum("abn,bcn,dcn->adn", change, each, change)
            for each in (wider.gram, wider.noise_gram)
        )
        other.__dict__.update(
            values=values, gram=gram, noise_gram=noise, _noise_factor=self._noise_factor
        )
        return other

    def chance_scores(self, coefficients: np.ndarray, columns: list[int]) -> np.ndarray:
        """Draws of (some columns) · (the residual that noise alone leaves): (column, draw, node).

        Pooling them gives the error of any pooled estimate. No formula for independent rows would:
        the score's noise is a divergence, and cancels between neighbours.
        """
        snapshots, nodes = self.snapshots, self.nodes
        parts, modes = snapshots.values.shape[:2]
        noise = self._noise_factor * snapshots.noise.reshape(parts * modes, -1)
        sizes = np.sqrt(np.where(np.diag(noise) > 0, np.diag(noise), 1))
        variances, vectors = np.linalg.eigh(noise / np.outer(sizes, sizes))
        kept = variances > 1e-3 * variances.max()
        factor = (sizes[:, None] * vectors[:, kept] * np.sqrt(variances[kept])).reshape(
            parts, modes, -1
        )
        weights = snapshots.mixing @ coefficients.reshape(len(coefficients), -1)
        # Second derivatives along each axis of one part share their response to the noise.
        groups: dict[tuple[int, bytes], list[int]] = {}
        for row, key in enumerate(snapshots.keys):
            groups.setdefault((key.part, snapshots.mixing[row].tobytes()), []).append(row)
        scores = np.zeros((len(columns), REPLICATES, len(nodes)))
        words = [[snapshots.keys[row].along for row in rows] for rows in groups.values()]
        whites = self._white_rows(factor.shape[2] + REPLICATES - 1, words)
        for ((part, _), rows), (draws, unit) in zip(groups.items(), whites, strict=True):
            response = torch.from_numpy(factor[part].T)
            for score, column in zip(scores, columns, strict=True):
                sums = _shifted_products(response, self.values[column], draws)
                score += sums * (weights[rows[0]] * unit)
        return scores

    def _white_rows(self, count: int, sums: list[list[str]]) -> list[tuple[Tensor, float]]:
        """Sums of derivatives of the same fields of white noise, each in units of its own."""
        generator, variances = torch.Generator().manual_seed(0), self.snapshots.variances
        units = [float(self.nodes.overlap(w[0], w[0], variances).max()) ** 0.5 for w in sums]
        # Single precision is twice as fast, where the derivatives' units leave it the range.
        kind = "f4" if abs(np.log10(np.array(units) + 1e-300)).max() < _SINGLE_DECADES else "f8"
        levels = torch.from_numpy(np.sqrt(variances).astype(kind))
        draws = torch.zeros(len(sums), count, len(self.nodes))
        for batch in self._batches(count):
            white = levels * torch.randn(
                batch.stop - batch.start, *levels.shape, generator=generator
            )
            rows = self.nodes.rows(white, {word for words in sums for word in words})
            for own, words, unit in zip(draws, sums, units, strict=True):
                own[batch] = sum(rows[word] for word in words) / unit
        return list(zip(draws, units, strict=True))


def _shifted_products(response: Tensor, instruments: Tensor, draws: Tensor) -> np.ndarray:
    """Each shift pairs every response with another field of noise, so it is a fresh draw."""
    sums, step = np.empty((REPLICATES, draws.shape[1])), 1024
    for start in range(0, draws.shape[1], step):
        own = response @ instruments[:, start : start + step]
        size = float(own.abs().max()) + 1e-300
        own, noise = (own / size).float(), draws[:, start : start + step].contiguous()
        shifted = [(own * noise[shift : shift + len(own)]).sum(0) for shift in range(REPLICATES)]
        sums[:, start : start + step] = size * torch.stack(shifted).double().numpy()
    return sums


def order_in_space(key: Key) -> int:
    return len(key.along) + key.along.count(LAPLACIAN)


def scale_at(snapshots: Snapshots, like: Scale, spread: float, degree: int | None = None) -> Scale:
    """Neighbourhoods of the same kind as `like`, equally long on each axis.

    `spread` is in samples of the finest axis.
    """
    order = max(2, *map(order_in_space, snapshots.keys))
    finest, scale = min(axis.step for axis in snapshots.space), []
    for axis, shape in zip(snapshots.space, like, strict=True):
        if isinstance(axis, Axis):
            power = order + 2
            window = round(spread * finest / axis.step * (2 * power + 3) ** 0.5 - 1) * 2 + 1
            window = max(min(window, (axis.reach // 2 - 1) | 1), 1)
            most = (
                min(DEGREE + order - 2, (axis.reach // 2 + 1) // 2 * 2)
                if degree is None
                else degree
            )
            scale.append(Neighbourhood(window, order, power, most))
        elif isinstance(shape, Patch):
            window = max(round(2 * spread / Patch(1, shape.dimension, 0).spread - 1), order + 2)
            shape = replace(shape, window=window)
            most = _PATCH_DEGREE[shape.dimension] + order - 2 if degree is None else degree
            scale.append(
                replace(shape, degree=min(shape.highest_degree, most) if shape.degree else 0)
            )
    return tuple(scale)


def spreads_on(snapshots: Snapshots, like: Scale) -> list[float]:
    """Ever wider spreads that give different neighbourhoods, from the narrowest on."""
    space, shape = snapshots.space, like[-1]
    least, most = 0.6, min(a.reach * a.step for a in space) / min(a.step for a in space) / 12
    if isinstance(shape, Patch):
        between = (len(space[0]) / MOST_PATCHES[shape.dimension]) ** (1 / shape.dimension)
        least = max(0.85, 0.7 * between, _ACCURATE_SPREAD[shape.dimension] * bool(shape.degree))
        most = min(most, replace(shape, window=_WIDEST_PATCH[shape.dimension]).spread)
    count = 1 + int(np.log(max(most / least, 1)) / np.log(_WIDENING))
    spreads = least * _WIDENING ** np.arange(count)
    return list({scale_at(snapshots, like, s): float(s) for s in spreads[::-1]}.values())[::-1]


def quiet_spread(snapshots: Snapshots, like: Scale, column: int) -> float:
    """The narrowest spread at which noise is a small part of a column, or nearly the least part."""
    shares: dict[float, float] = {}
    alone = snapshots.with_columns(snapshots.keys, snapshots.mixing[:, [column]])
    for spread in spreads_on(snapshots, like):
        scale = scale_at(snapshots, like, spread)
        between = (snapshots.valid.size / _TRIAL_NODES) ** (
            1 / getattr(like[0], "dimension", len(like))
        )
        design = LocalDesign.of(alone, scale, between / max(shape.spread for shape in scale))
        if not design.used.any():
            break
        shares[spread] = design.noise_gram.sum() / max(design.gram.sum(), 1e-300)
        if shares[spread] < _NOISE_SHARE or 1.5 * min(shares.values()) < shares[spread]:
            break
    if not shares:
        raise InputError("no neighbourhood fits between the points that were left out")
    enough = max(_NOISE_SHARE, 1.3 * min(shares.values()))
    return next(spread for spread, share in shares.items() if share <= enough)
