"""Measured fields in time, on a grid or a mesh."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .complex import ProductComplex
from .cubical import CubicalComplex
from .graph import Graph
from .sites import Sites


class Lattice(NamedTuple):
    """Where some fields lie on an axis. With `widths`, each sample is a mean over that length."""

    points: np.ndarray
    widths: np.ndarray | None = None

    def take(self, indices: np.ndarray) -> "Lattice":
        return Lattice(self.points[indices], None if self.widths is None else self.widths[indices])


@dataclass(frozen=True, eq=False)
class Axis:
    """Increasing sample positions, in SI if `unit` is known.

    A new stretch starts at each index in `breaks`, and no neighbourhood reaches across one.
    `label`, `written` and `written_unit` are the name, positions and unit in the source.
    Fields that are staggered, or averaged over cells, lie on one of the `others` lattices.
    Where recordings are joined end to end, `clock` is each sample's time in its own.
    """

    name: str
    points: np.ndarray
    unit: str | None = None
    breaks: tuple[int, ...] = ()
    label: str = ""
    written: np.ndarray | None = None
    written_unit: str | None = None
    others: tuple[Lattice, ...] = ()
    clock: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.points)

    @property
    def stretches(self) -> list[tuple[int, int]]:
        """The index ranges between breaks."""
        return list(pairwise((0, *self.breaks, len(self))))

    @property
    def longest(self) -> slice:
        """The longest stretch."""
        return slice(*max(self.stretches, key=lambda ends: ends[1] - ends[0]))

    @cached_property
    def reach(self) -> int:
        """The length, in samples, of the stretch in which a typical sample lies."""
        lengths = np.diff((0, *self.breaks, len(self)))
        return int(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf"))

    @cached_property
    def step(self) -> float:
        """The mean spacing within stretches; 1 if there is none."""
        if len(self) == len(self.stretches):
            return 1.0
        span = sum(self.points[stop - 1] - self.points[start] for start, stop in self.stretches)
        return float(span / (len(self) - len(self.stretches)))

    @cached_property
    def even(self) -> bool:
        """Whether the spacing is constant within stretches, up to rounding."""
        drift = self.points - self.step * np.arange(len(self))
        rounding = 1e-7 * self.step + 4 * np.spacing(abs(self.points).max())
        return all(np.ptp(drift[a:b]) < rounding for a, b in self.stretches)

    @property
    def lattices(self) -> tuple[Lattice, ...]:
        return Lattice(self.points), *self.others

    @property
    def staggered(self) -> bool:
        return any((lattice.points != self.points).any() for lattice in self.others)

    def layer(self, derivative: str) -> int:
        """The layer of neighbourhood rows that does this axis's part of a word such as "xxt".

        The layers that follow it do the same for the `others` lattices.
        """
        return derivative.count(self.name) * (1 + len(self.others))

    def take(self, indices: np.ndarray) -> "Axis":
        """The samples at increasing `indices`, with a break wherever some are skipped."""
        starts = (np.diff(indices) > 1) | np.isin(indices[1:], self.breaks)
        breaks = tuple(int(i) + 1 for i in np.flatnonzero(starts))
        others = tuple(lattice.take(indices) for lattice in self.others)
        clock = None if self.clock is None else self.clock[indices]
        points = self.points[indices]
        return Axis(self.name, points, self.unit, breaks, self.label, others=others, clock=clock)


@dataclass(frozen=True, eq=False)
class Field:
    """A sampled scalar. `name` is its symbol, and `label` its name in the source.

    `lattices` says which of each axis's lattices it lies on, if not on the first. Where values were
    filled in, the noise is `noise_gain` times as strong as high differences show.
    """

    name: str
    values: np.ndarray
    unit: str | None = None
    label: str = ""
    lattices: tuple[int, ...] = ()
    noise_gain: float = 1.0


@dataclass(frozen=True, eq=False)
class Network:
    """A graph with a series at each of its `nodes`, which are named as the fields are.

    `grounded` nodes stay at zero. Something outside sets the `driven` ones, so they obey no law.
    """

    graph: Graph
    nodes: tuple[str, ...]
    grounded: frozenset[str] = frozenset()
    driven: frozenset[str] = frozenset()

    @property
    def edge_names(self) -> tuple[str, ...]:
        return tuple(f"{self.nodes[tail]}-{self.nodes[head]}" for tail, head in self.graph.edges)

    def around(self, node: str) -> set[str]:
        """A node and its neighbours."""
        touching = (self.graph.edges == self.nodes.index(node)).any(axis=1)
        return {self.nodes[index] for index in self.graph.edges[touching].ravel()}


@dataclass(frozen=True, eq=False)
class Measurement:
    """Fields on time, then the axes of a grid or the points of a mesh.

    `notes` say what reading changed or left out. With a `network`, the fields are its nodes.
    `files` were read for it, so nothing may be written over them. `unmeasured` broadcasts to the
    fields' shape, and marks the values that no neighbourhood may read.
    """

    axes: tuple[Axis | Sites, ...]
    fields: tuple[Field, ...]
    notes: tuple[str, ...] = ()
    network: Network | None = None
    files: tuple[Path, ...] = ()
    unmeasured: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes)

    @property
    def left_out(self) -> np.ndarray:
        """`unmeasured` at every sample, as a read-only view; all false if there is none."""
        return np.broadcast_to(False if self.unmeasured is None else self.unmeasured, self.shape)

    @property
    def lines(self) -> tuple[Axis, ...]:
        """The axes other than a mesh. They come first."""
        return tuple(axis for axis in self.axes if isinstance(axis, Axis))

    @property
    def sites(self) -> Sites | None:
        return self.axes[-1] if isinstance(self.axes[-1], Sites) else None

    @property
    def space(self) -> str:
        """One letter for each direction of space."""
        return "".join(axis.name for axis in self.axes[1:])

    @property
    def complex(self) -> ProductComplex:
        """Space x time."""
        time, *space = (axis.points for axis in self.lines)
        cells = self.sites.mesh if self.sites else self.network and self.network.graph
        return ProductComplex(cells or CubicalComplex(*space), CubicalComplex(time))

    def only(self, names: Collection[str]) -> "Measurement":
        """The measurement of some of the fields."""
        return replace(self, fields=tuple(f for f in self.fields if f.name in names))
