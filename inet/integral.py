"""The integral reading: a row for each neighbourhood, and no matrix of space x time's size."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from math import prod

import numpy as np
import torch
from torch import Tensor

from ..dec import Axis, InputError, Stencils
from ..dec.patches import PatchRows
from ..dec.sites import Sites
from .banded import Banded
from .colour import through
from .coverage import kept_rows
from .functions import Factor, Monomial, spell
from .kronecker import contract
from .observation import Observation
from .scale import Scale, by_axis
from .sparse import Sparse
from .terms import Jet, Term

_BLOCK_SAMPLES = 2_000_000


class IntegralReading:
    """The mean of each term over every neighbourhood, computed once however many nets contain it.

    A neighbourhood is a product of one chain on each axis, so its row is a Kronecker product.
    One that reads an unmeasured sample is not `kept`, and its row is zero.
    """

    def __init__(
        self,
        observation: Observation,
        scale: Scale,
        strides: Sequence[float],
        regrading: Sequence[int] = (),
    ) -> None:
        """`regrading` changes the degree of the correction on each axis, keeping rows in place."""
        self.observation, self.scale, self.strides = observation, scale, strides
        chains = by_axis(scale, observation.data.axes, strides, regrading or [0] * len(scale))
        self.factors: list[Stencils | PatchRows] = [
            _balanced(shape.rows(axis, *rest), axis) for shape, axis, *rest in chains
        ]
        self.kept: Tensor | None = None
        if (unmeasured := observation.data.unmeasured) is not None:
            self._leave_out(unmeasured)
        self.stencils = [rows for rows in self.factors if isinstance(rows, Stencils)]
        self.axes = list(map(_applicable, self.factors))
        self.shape = tuple(map(len, self.factors))
        self.size = prod(self.shape)
        self.share_kept = 1.0 if self.kept is None else float(self.kept.double().mean())
        self._noise = next(iter(observation.profiles.values())).noise
        self._rows: dict[Term, Tensor] = {}

    def _leave_out(self, unmeasured: np.ndarray) -> None:
        """Drop whole slices of rows where possible, since that keeps the Kronecker product."""
        kept = kept_rows(unmeasured, self.factors)
        if not kept.any():
            raise InputError("no neighbourhood of this size fits between the missing values")
        for axis, rows in enumerate(self.factors):
            if isinstance(rows, Stencils) and kept.shape[axis] > 1:
                used = np.moveaxis(kept, axis, 0).reshape(len(rows), -1).any(axis=1)
                kept = kept.compress(used, axis)
                self.factors[axis] = replace(rows, starts=rows.starts[used], kinds=rows.kinds[used])
        if not kept.all():
            self.kept = torch.from_numpy(kept).expand(*map(len, self.factors))

    @property
    def plain(self) -> bool:
        """Whether all rows are there as they stand, under white noise. Whitening needs that."""
        return self.kept is None and not (self._noise.colour or self._noise.common)

    @cached_property
    def noise_factors(self) -> list[Stencils | PatchRows]:
        """The factors that take white noise to the rows' noise."""
        return [
            through(rows, self._noise.kernel(axis)) if isinstance(rows, Stencils) else rows
            for axis, rows in enumerate(self.factors)
        ]

    @cached_property
    def noise_axes(self) -> list[Banded | Sparse]:
        return list(map(_applicable, self.noise_factors)) if self._noise.colour else self.axes

    def projected(self, rows: Tensor, instants: slice = slice(None)) -> Tensor:
        """Flat rows, zero where they are not `kept`, and without what all of space shares."""
        if self.kept is None and not self._noise.common:
            return rows
        across = self.size // self.shape[0]
        block = rows.view(*rows.shape[:-1], -1, across)
        kept = 1.0 if self.kept is None else self.kept[instants].reshape(-1, across)
        block = block * kept
        if self._noise.common:
            totals = reduce(np.multiply.outer, (each.totals() for each in self.factors[1:]))
            uniform = torch.from_numpy(np.ravel(totals)) * kept
            sizes = uniform.square().sum(-1, keepdim=True) + 1e-300
            block -= uniform * (block * uniform).sum(-1, keepdim=True) / sizes
        return block.view(rows.shape)

    def rows(self, terms: Sequence[Term]) -> Tensor:
        """One flat row of values for each term. They are shared, and must not be written to."""
        missing = [term for term in dict.fromkeys(terms) if term not in self._rows]
        if missing:
            rows = self._computed(missing)
            self._rows |= zip(missing, rows, strict=True)
            if len(missing) == len(terms):
                return rows
        return torch.stack([self._rows[term] for term in terms])

    def _computed(self, terms: Sequence[Term]) -> Tensor:
        rows = torch.empty(len(terms), self.size, dtype=torch.float64)
        for instants, block in self.blocks(terms):
            if block.shape == rows.shape:
                return block
            by_instant = rows.view(len(terms), self.shape[0], -1)
            by_instant[:, instants] = block.view(len(terms), -1, by_instant.shape[2])
        return rows

    def blocks(self, terms: Sequence[Term]) -> Iterator[tuple[slice, Tensor]]:
        """The same values for one range of neighbourhoods in time after another."""
        time, data = self.stencils[0], self.observation.data
        if isinstance(patches := self.factors[-1], PatchRows):
            patches.prepare(self.observation.orders(term.along)[-1] for term in terms)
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
                    block[indices] = self._totals(part)
                    continue
                kept = links if length < len(time) else {}
                field, values = self._values(function, instants, kept)
                wanted = [self.observation.orders(terms[index].along, field) for index in indices]
                images = contract(values, axes, wanted)
                del values  # or two blocks of samples would be in memory at once
                for index, orders in zip(indices, wanted, strict=True):
                    block[index] = images[orders].reshape(-1)
                if not torch.isfinite(block[indices[0]].sum()):
                    raise InputError(f"{spell(function)} is not finite on this data")
            own = slice(start, start + len(part))
            yield own, self.projected(block, own)

    def _totals(self, time: Stencils) -> Tensor:
        """The rows of the constant 1: each neighbourhood's total weight."""
        totals = (rows.totals() for rows in (time, *self.factors[1:]))
        return torch.from_numpy(reduce(np.multiply.outer, totals).ravel())

    def _values(
        self, function: Monomial, instants: slice, links: dict[Monomial, Tensor]
    ) -> tuple[str, Tensor]:
        """A field's own name and samples; or no name, and a link's values at the grid's points."""
        name, centres = function[0].argument.name, self.observation.centres
        if name in centres and function == (Factor(Jet(name), shift=-centres[name]),):
            return name, self.observation.fields[name].samples(instants)
        if function not in links:
            links[function] = self.observation.link(function)
        return "", links[function][instants]

    def centres(self) -> Iterable[np.ndarray]:
        """On each axis but a mesh, the position of every neighbourhood's centre, in samples."""
        return (stencils.starts + (stencils.width - 1) / 2 for stencils in self.stencils)

    @cached_property
    def independent_by_axis(self) -> list[float]:
        """How many independent rows the overlapping neighbourhoods on each axis are worth."""
        chains = by_axis(self.scale, self.factors, self.strides)
        return [shape.independent(rows, step) for shape, rows, step in chains]

    @property
    def independent(self) -> float:
        return max(prod(self.independent_by_axis) * self.share_kept, 1)


def _applicable(rows: Stencils | PatchRows) -> Banded | Sparse:
    return Banded(rows) if isinstance(rows, Stencils) else Sparse(rows.matrix)


def _balanced(rows: Stencils | PatchRows, axis: Axis | Sites) -> Stencils | PatchRows:
    """Rows where an axis is densely sampled count for less, or their noise would drown the rest."""
    if not isinstance(rows, Stencils) or not isinstance(axis, Axis) or axis.even:
        return rows
    spans = axis.points[rows.starts + rows.width - 1] - axis.points[rows.starts]
    shares = (spans / (rows.width - 1) / axis.step).clip(max=1)
    return replace(rows, patterns=rows.patterns * shares[:, None] ** 1.5)
