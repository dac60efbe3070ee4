"""A law's columns by finite differences, local polynomials or the paper's box, and least squares.

Nothing here corrects for noise: these are the methods that the integral form is compared with.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import prod

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from torch import Tensor

from ..dec import InputError, Stencils
from ..dec.sites import Sites
from .banded import Banded
from .coverage import kept_rows
from .evaluation import evaluate
from .functions import Factor, Monomial, arguments
from .kronecker import contract
from .observation import Observation
from .regression import solve
from .residual import resampled
from .rival_rows import MeshRows, Rule, line_rows, mesh_rows
from .sparse import Sparse
from .terms import Column, Jet, Term, expanded, folded, orders_of

_ROWS = 200_000
_ROWS_PER_WIDTH = 10
"""Closer rows of a fitted polynomial only repeat each other."""
_FEW = 500
_ENTRIES = 150_000
"""The most in the rows of a series or of an uneven axis, where each row is stored."""
_LEAST_ROWS = 2
"""For each column."""
_TEST_SHARE, _TEST_CYCLES = 0.3, 10
_MAP_ROWS, _BLOCK_ROWS = 20_000_000, 1_000_000


class RivalReading:
    """Columns of one equation at samples spread over the data. The first is its leading term."""

    def __init__(
        self,
        observation: Observation,
        rule: Rule,
        columns: Sequence[Column],
        for_map: bool = False,
    ) -> None:
        """A reading `for_map` has far more rows."""
        self.observation, self.rule, self.data = observation, rule, observation.data
        self._columns = [self._spelled(column) for column in columns]
        orders = orders_of(columns, self.data)
        strides = self._strides(orders, for_map)
        lead = next(jet.name for term in columns[0] for jet in arguments(term.function))
        homes = self._lattices(lead)
        self.factors: list[Stencils | MeshRows] = [
            mesh_rows(rule, axis, orders[index], len(axis) // strides[index], for_map)
            if isinstance(axis, Sites)
            else line_rows(rule, index, axis, orders[index], strides[index], homes[index])
            for index, axis in enumerate(self.data.axes)
        ]
        self.shape = tuple(map(len, self.factors))
        self._space = [rows for rows in self.factors[1:] if isinstance(rows, Stencils)]

    @property
    def sizes(self) -> tuple[int, ...]:
        """The samples that a row spans on each axis."""
        return tuple(f.width for f in self.factors)

    def centres(self) -> list[np.ndarray]:
        """On each axis, the sample at which each row is taken."""
        return [
            f.starts + f.width // 2 if isinstance(f, Stencils) else f.centres for f in self.factors
        ]

    def blocks(self) -> Iterator[Tensor]:
        """Columns by rows, for one range of instants after another; zero beside missing samples."""
        time = self.factors[0]
        assert isinstance(time, Stencils)
        length = max(_BLOCK_ROWS // prod(self.shape[1:]), 1)
        for start in range(0, len(time), length):
            yield self._values(*time.take(slice(start, start + length)))

    def _values(self, time: Stencils, instants: slice) -> Tensor:
        terms = {term for column in self._columns for term in column}
        local = {term for term in terms if not term.along and self.rule.kind != "box"}
        jets = (jet for term in local for jet in arguments(term.function))
        own = {jet: Term((Factor(jet._replace(along="")),), jet.along) for jet in jets}
        rows = self._filtered(terms - local | set(own.values()), time, instants)
        rows |= {t: evaluate([(t.function, 1.0)], lambda jet: rows[own[jet]]) for t in local}
        values = torch.zeros(len(self._columns), len(time), *self.shape[1:], dtype=torch.float64)
        for total, column in zip(values, self._columns, strict=True):
            for term, weight in column.items():
                total.add_(rows[term], alpha=weight)
        if (holes := self.data.unmeasured) is not None:
            kept = kept_rows(holes[instants] if len(holes) > 1 else holes, [time, *self._space])
            if isinstance(mesh := self.factors[-1], MeshRows) and kept.shape[-1] > 1:
                kept = ~kept @ mesh.support().T == 0
            values.masked_fill_(torch.from_numpy(~kept), 0)
        if not torch.isfinite(values.sum()):
            raise InputError("a term of the law is not finite on this data")
        return values

    @cached_property
    def grams(self) -> tuple[np.ndarray, np.ndarray]:
        """Of training and of held-out rows, which alternate in time."""
        first, *others = self.blocks()
        values = (torch.cat([first, *others], 1) if others else first).numpy()
        values = values.reshape(len(values), self.shape[0], -1)
        counts = np.count_nonzero(values[0], axis=1)
        if counts.sum() < _LEAST_ROWS * len(values):
            raise InputError("too few rows of this size fit into the data")
        values = values if counts.all() else values[:, counts > 0]
        count = values.shape[1]
        place = (np.arange(count) + 0.5) / count
        test = place * min(_TEST_CYCLES, count // 3 + 1) % 1 > 1 - _TEST_SHARE
        grams = np.zeros((2, len(values), len(values)))
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(test)) + 1, count]):
            run = values[:, start:stop].reshape(len(values), -1)
            grams[int(test[start])] += run @ run.T
        return grams[0], grams[int(test.any())]

    def _spelled(self, column: Column) -> Column:
        """Pointwise rules on a grid use the chain rule; boxes and meshes keep the fluxes."""
        if self.data.sites:
            return folded(column, self.data.space)
        if self.rule.kind == "box":
            return column
        return {Term(f): weight for f, weight in expanded(column, self.data.space).items()}

    def _lattices(self, name: str) -> tuple[int, ...]:
        own = [field.lattices for field in self.data.fields if field.name == name]
        return next(filter(None, own), (0,) * len(self.data.axes))

    def _strides(self, orders: Sequence[int], for_map: bool) -> list[int]:
        widths = [self.rule.width(index, order) for index, order in enumerate(orders)]
        smooth = self.rule.kind != "differences"
        apart = np.minimum(np.floor_divide(widths, _ROWS_PER_WIDTH), prod(self.data.shape) // _FEW)
        strides = [max(int(each) * smooth, 1) for each in apart]
        for index, axis in enumerate(self.data.axes):
            if isinstance(axis, Sites):
                strides[index] = 1
            elif not (axis.even and self.data.space):
                strides[index] = max(strides[index], len(axis) * widths[index] // _ENTRIES)
        while prod(counts := np.divide(self.data.shape, strides)) > (
            _MAP_ROWS if for_map else _ROWS
        ):
            index = int(counts.argmax())
            strides[index] += 1 + strides[index] // 8
        return strides

    def _filtered(self, terms: set[Term], time: Stencils, instants: slice) -> dict[Term, Tensor]:
        """The rule's rows applied to each term's function of the samples."""
        if isinstance(mesh := self.factors[-1], MeshRows):
            mesh.prepare({term.along.replace("t", "") for term in terms})
        factors = time, *self.factors[1:]
        dense = bool(self.data.space)  # a series has one line, too few to pay for dense chunks
        axes = [
            Banded(f) if dense and isinstance(f, Stencils) else Sparse(f.matrix) for f in factors
        ]
        rows = {}
        for function in {term.function for term in terms}:
            names = [jet.name for jet in arguments(function)]
            plain = names and function == (Factor(Jet(names[0])),)
            lattices = self._lattices(names[0] if plain else "")
            wanted = {
                term: tuple(
                    axis.layer(term.along) + lattice
                    for axis, lattice in zip(self.data.axes, lattices, strict=True)
                )
                for term in terms
                if term.function == function
            }
            images = contract(self._samples(function, instants), axes, wanted.values())
            rows |= {term: images[layers] for term, layers in wanted.items()}
        return rows

    def _samples(self, function: Monomial, instants: slice) -> Tensor:
        """A function of the raw samples. Only derivatives inside it are smoothed."""
        fields = {Jet(field.name): field for field in self.data.fields}
        plain = len(function) == 1 and function[0] == Factor(function[0].argument)

        def leaf(jet: Jet) -> Tensor:
            if jet in fields and (plain or not any(fields[jet].lattices)):
                return torch.from_numpy(np.require(fields[jet].values[instants], float, ["C", "W"]))
            return self.observation.smooth((Factor(jet),)).expand(self.data.shape)[instants]

        jets = arguments(function)
        values = leaf(jets[0]) if plain and jets else evaluate([(function, 1.0)], leaf)
        return values.expand(instants.stop - instants.start, *self.data.shape[1:]).contiguous()


@dataclass(frozen=True)
class RivalFit:
    """Ordinary least squares. `unexplained` is the share of the lead left on held-out rows."""

    coefficients: np.ndarray
    unexplained: float

    @staticmethod
    def of(train: np.ndarray, test: np.ndarray) -> "RivalFit":
        trained = solve(train)
        share = trained @ test @ trained / max(test[0, 0], 1e-300)
        return RivalFit(solve(train + test), max(float(share), 1e-16))


def rival_map(
    reading: RivalReading, coefficients: np.ndarray, pooling: Sequence[float]
) -> np.ndarray:
    """As `residual_map`. A map that keeps time pools squares over `pooling` samples."""
    data, centres = reading.data, reading.centres()
    over_time, parts = len(data.axes) <= 2 and not data.sites, []
    for values in reading.blocks():
        lead, rest = values[0].numpy(), np.tensordot(coefficients[1:], values[1:].numpy(), 1)
        squares = (lead + rest) ** 2, (lead**2 + rest**2) / 2
        parts.append([each if over_time else each.sum(axis=0, keepdims=True) for each in squares])
    powers = np.concatenate(parts, axis=1)
    if over_time:
        strides = [max(np.ptp(each), 1) / len(each) for each in centres]
        powers = gaussian_filter(powers, [0, *np.divide(pooling, strides)])
    residual, size = powers if over_time else powers.sum(axis=1)
    relative = np.sqrt(2 * residual / np.where(size > 0, size + size.mean(), np.nan))
    if sites := data.sites:
        nearest = KDTree(sites.points[centres[-1]]).query(sites.points)[1]
        return np.where(sites.inner, relative[nearest], np.nan)
    for places, axis in list(zip(centres, data.axes, strict=True))[not over_time :]:
        relative = np.moveaxis(resampled(relative, places, len(axis)), 0, -1)
    return relative
