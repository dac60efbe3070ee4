"""The integral reading on a grid: a row for each neighbourhood, no matrix of the grid's size."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import prod

import numpy as np
import torch
from torch import Tensor

from ..dec import InputError
from .banded import Banded, contract
from .functions import Factor, Monomial, spell
from .observation import Observation
from .scale import Scale
from .terms import Jet, Term

_BLOCK_SAMPLES = 2_000_000


class IntegralReading:
    """The mean of each term over every neighbourhood, computed once however many nets contain it.

    A neighbourhood is a product of one chain on each axis, so its row is a Kronecker product.
    """

    def __init__(
        self, observation: Observation, scale: Scale, strides: Sequence[int], degree_change: int = 0
    ) -> None:
        """`degree_change` alters the polynomial correction alone, keeping every row in place."""
        self.observation, self.scale, self.strides = observation, scale, strides
        chains = zip(scale, observation.data.axes, strides, strict=True)
        self.stencils = [shape.rows(axis, step, degree_change) for shape, axis, step in chains]
        self.axes = [Banded(stencils) for stencils in self.stencils]
        self.shape = tuple(map(len, self.stencils))
        self.size = prod(self.shape)
        self._rows: dict[Term, Tensor] = {}

    def rows(self, terms: Sequence[Term]) -> Tensor:
        """One flat row of values for each term."""
        missing = [term for term in dict.fromkeys(terms) if term not in self._rows]
        if missing:
            rows = torch.empty(
                len(missing), self.shape[0], self.size // self.shape[0], dtype=torch.float64
            )
            for instants, block in self.blocks(missing):
                rows[:, instants] = block.view(len(missing), -1, rows.shape[2])
            self._rows |= zip(missing, rows.flatten(1), strict=True)
        return torch.stack([self._rows[term] for term in terms])

    def blocks(self, terms: Sequence[Term]) -> Iterator[tuple[slice, Tensor]]:
        """The same values for one range of neighbourhoods in time after another."""
        time, data = self.stencils[0], self.observation.data
        count = -(-prod(data.shape) // _BLOCK_SAMPLES)
        length = max(-(-len(time) // count), 16)
        by_function: dict[Monomial, list[int]] = defaultdict(list)
        for index, term in enumerate(terms):
            by_function[term.function].append(index)
        links: dict[Monomial, Tensor] = {}
        for start in range(0, len(time), length):
            part, instants = time.take(slice(start, start + length))
            axes = (
                self.axes
                if len(part) == len(time) and part.size == time.size
                else [Banded(part), *self.axes[1:]]
            )
            block = torch.empty(len(terms), len(part) * prod(self.shape[1:]), dtype=torch.float64)
            for function, indices in by_function.items():
                if not function:
                    block[indices] = 1.0
                    continue
                values = self._values(function, instants, links if length < len(time) else {})
                wanted = [self.observation.orders(terms[index].along) for index in indices]
                images = contract(values, axes, wanted)
                for index, orders in zip(indices, wanted, strict=True):
                    block[index] = images[orders].reshape(-1)
                if not torch.isfinite(block[indices[0]].sum()):
                    raise InputError(f"{spell(function)} is not finite on this data")
            yield slice(start, start + len(part)), block

    def _values(self, function: Monomial, instants: slice, links: dict[Monomial, Tensor]) -> Tensor:
        name, centres = function[0].argument.name, self.observation.centres
        if name in centres and function == (Factor(Jet(name), shift=-centres[name]),):
            return self.observation.fields[name].samples(instants)
        if function not in links:
            links[function] = self.observation.link(function)
        return links[function][instants]

    def centres(self) -> Iterable[np.ndarray]:
        """On each axis, the position of every neighbourhood's centre, in samples."""
        return (stencils.starts + (stencils.width - 1) / 2 for stencils in self.stencils)

    @cached_property
    def independent_by_axis(self) -> list[float]:
        """How many independent rows the overlapping neighbourhoods on each axis are worth."""
        counts = []
        for centres, shape in zip(self.centres(), self.scale, strict=True):
            gaps = np.diff(centres) / (np.sqrt(2 * np.pi) * shape.spread)
            counts.append(1 + float(gaps.clip(max=1).sum()))
        return counts

    @property
    def independent(self) -> float:
        return prod(self.independent_by_axis)
