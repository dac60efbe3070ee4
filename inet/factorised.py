"""S⁻¹, for the covariance S of a law's residual over the rows, by banded Cholesky."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property, reduce
from math import prod
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from ..dec import Stencils
from .banded import Banded
from .integral import IntegralReading
from .kronecker import contract
from .overlaps import Overlaps, half_bandwidth
from .propagation import Propagation, Tap

_MAX_FLOPS = 5e8
_MAX_ENTRIES = 8e6
_RIDGE = 1e-12
_FEW_KINDS, _FEW_GAINS = 8, 2


class _Band:
    """The layout of S, with the longest axis slowest, and its blocks for pairs of taps."""

    def __init__(self, reading: IntegralReading) -> None:
        self.stencils, self.shape = reading.stencils, reading.shape
        self.observation = reading.observation
        self.halves = [half_bandwidth(stencils) for stencils in self.stencils]
        self.order = sorted(range(len(self.shape)), key=lambda axis: -self.shape[axis])
        self.steps = [
            prod(self.shape[a] for a in self.order[self.order.index(i) + 1 :])
            for i in range(len(self.shape))
        ]
        self.height = min(int(np.dot(self.halves, self.steps)) + 1, reading.size)
        offsets = [2 * half + 1 for half in self.halves]
        per_axis = max(len(s) * s.width * n for s, n in zip(self.stencils, offsets, strict=True))
        entries = max(reading.size * prod(offsets), per_axis)
        self.affordable = reading.size * self.height**2 <= _MAX_FLOPS and entries <= _MAX_ENTRIES
        self._places: np.ndarray | None = None
        self._sums: dict[tuple[int, int, int], np.ndarray] = {}
        self._weighings: dict[tuple[int, int, int], Banded] = {}
        self._blocks: dict[tuple[Tap, Tap], Tensor] = {}

    def solver(self, law: Propagation) -> Callable[[Tensor], Tensor]:
        size = prod(self.shape)
        band = np.bincount(self.places(), self._half(law).numpy(), size * self.height)
        band = band.reshape(size, self.height).T
        band[0] = 2 * (band[0] + _RIDGE * (band[0] + band[0].mean()))
        factor = linalg.cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)
        numbering = np.arange(size).reshape(self.shape).transpose(self.order).ravel()

        def solve(rows: Tensor) -> Tensor:
            solution = np.empty(rows.shape)
            sides = rows.numpy()[:, numbering].T
            solution[:, numbering] = linalg.cho_solve_banded(
                (factor, True), sides, check_finite=False
            ).T
            return torch.from_numpy(solution)

        return solve

    def places(self) -> np.ndarray:
        """Where each entry of a block, or its mirror image, lies in LAPACK's lower band."""
        if self._places is None:
            row, offset = np.zeros(1, int), np.zeros(1, int)
            for count, half, step in zip(self.shape, self.halves, self.steps, strict=True):
                own = np.arange(count)[:, None]
                other = (own + np.arange(-half, half + 1)).clip(0, count - 1)
                row = np.add.outer(row, np.repeat(own * step, 2 * half + 1)).ravel()
                offset = np.add.outer(offset, ((other - own) * step).ravel()).ravel()
            self._places = (row + np.minimum(offset, 0)) * self.height + abs(offset)
        return self._places

    def _half(self, law: Propagation) -> Tensor:
        """A matrix that gives S when added to its transpose."""
        taps, weights, summed = self._merged(law)
        pairs = [
            (taps[a], taps[b], weights[a] * weights[b] / (1 + (a == b)))
            for a in range(len(taps))
            for b in range(a + 1)
            if taps[a].field == taps[b].field
        ]
        half = torch.zeros(len(self.places()), dtype=torch.float64)
        constant = [pair for pair in pairs if not (pair[0].gain or pair[1].gain)]
        if constant:
            sums = [[self._sum(*key) for key in self._keys(a, b)] for a, b, _ in constant]
            *leading, last = (torch.from_numpy(np.array(axis)) for axis in zip(*sums, strict=True))
            front = torch.tensor([[weight] for *_, weight in constant], dtype=torch.float64)
            for axis in leading:
                front = (front[:, :, None] * axis[:, None]).flatten(1)
            half = (front.T @ last).view(-1)
        for first, second, weight in pairs:
            if first.gain or second.gain:
                half.add_(self._block(first, second, summed), alpha=weight)
        return half

    def _merged(self, law: Propagation) -> tuple[list[Tap], list[float], dict[Tap, Tensor]]:
        """Taps and weights. Many taps that differ only in gain become one, with a summed gain."""
        groups: dict[tuple[str, str], dict[Tap, float]] = defaultdict(dict)
        for tap, weight in zip(law.taps, law.mixing[:, 0], strict=True):
            groups[tap.field, tap.along][tap] = float(weight)
        weights, summed = {}, {}
        for group in groups.values():
            if len(group) > _FEW_GAINS:
                standing = next(tap for tap in group if tap.gain)
                gains = (weight * self.observation.gain(tap.gain) for tap, weight in group.items())
                summed[standing], group = reduce(Tensor.add, gains), {standing: 1.0}
            weights |= group
        return list(weights), list(weights.values()), summed

    def _keys(self, first: Tap, second: Tap) -> list[tuple[int, int, int]]:
        """Each axis, with the two taps' layers on it."""
        layers = (self.observation.orders(tap.along, tap.field) for tap in (first, second))
        return list(zip(range(len(self.shape)), *layers, strict=True))

    @cached_property
    def _overlaps(self) -> list[Overlaps]:
        return list(map(Overlaps, self.stencils))

    def _sum(self, axis: int, a: int, b: int) -> np.ndarray:
        if (axis, a, b) not in self._sums:
            self._sums[axis, a, b] = self._overlaps[axis].sums(a, b).ravel()
        return self._sums[axis, a, b]

    def _weighing(self, axis: int, a: int, b: int) -> Banded:
        """The rows that sum each overlap with a weight on every sample."""
        if (axis, a, b) not in self._weighings:
            stencils, own = self.stencils[axis], self._overlaps[axis]
            starts = np.repeat(stencils.starts, own.kinds.shape[1])
            rows = Stencils(stencils.size, starts, own.products(a, b)[None], own.kinds.ravel())
            self._weighings[axis, a, b] = Banded(rows)
        return self._weighings[axis, a, b]

    def _block(self, first: Tap, second: Tap, summed: Mapping[Tap, Tensor]) -> Tensor:
        """Kept for the next law, unless it has a gain that was `summed` with this law's weights."""
        kept = {} if first in summed or second in summed else self._blocks
        if (second, first) in kept:  # the transpose is added anyway
            return kept[second, first]
        if (first, second) not in kept:
            a, b = (summed.get(tap, self.observation.gain(tap.gain)) for tap in (first, second))
            keys = self._keys(first, second)
            if len(keys) == 1:
                block = self._on_series(a * b, *keys[0][1:])
            else:
                axes = [self._weighing(*key) for key in keys]
                (block,) = contract(a * b, axes, [(0,) * len(axes)]).values()
            kept[first, second] = block.reshape(-1)
        return kept[first, second]

    def _on_series(self, gains: Tensor, a: int, b: int) -> Tensor:
        (stencils,), (overlaps,) = self.stencils, self._overlaps
        windows = gains.unfold(0, stencils.width, 1).index_select(0, torch.tensor(stencils.starts))
        products, kinds = map(torch.from_numpy, (overlaps.products(a, b), overlaps.kinds))
        if len(products) > _FEW_KINDS * kinds.shape[1]:
            return products[kinds] @ windows[..., None]
        return (windows @ products.T).gather(1, kinds)


_BANDS: WeakKeyDictionary[IntegralReading, _Band] = WeakKeyDictionary()


def _band(reading: IntegralReading) -> _Band:
    if reading not in _BANDS:
        _BANDS[reading] = _Band(reading)
    return _BANDS[reading]


def can_factorise(reading: IntegralReading) -> bool:
    """Whether S is small enough to factorise: usually so on one or two axes."""
    return reading.plain and not reading.observation.data.sites and _band(reading).affordable


def factorised_solver(law: Propagation) -> Callable[[Tensor], Tensor]:
    """S⁻¹ for a one-column propagation, acting on (batch, rows)."""
    return _band(law.reading).solver(law)
