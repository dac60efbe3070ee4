"""Measured fields in time, on a grid or a mesh."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from .complex import ProductComplex
from .cubical import CubicalComplex
from .sites import Sites


@dataclass(frozen=True, eq=False)
class Axis:
    """Increasing sample positions, in SI if `unit` is known.

    A new stretch starts at each index in `breaks`, and no neighbourhood reaches across one.
    `label`, `written` and `written_unit` are the name, positions and unit in the source.
    """

    name: str
    points: np.ndarray
    unit: str | None = None
    breaks: tuple[int, ...] = ()
    label: str = ""
    written: np.ndarray | None = None
    written_unit: str | None = None

    def __len__(self) -> int:
        return len(self.points)

    @property
    def stretches(self) -> list[tuple[int, int]]:
        """The index ranges between breaks."""
        return list(pairwise((0, *self.breaks, len(self))))

    @cached_property
    def reach(self) -> int:
        """The length, in samples, of the stretch in which a typical sample lies."""
        lengths = np.diff((0, *self.breaks, len(self)))
        return int(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf"))

    @cached_property
    def step(self) -> float:
        """The mean spacing within stretches."""
        span = sum(self.points[stop - 1] - self.points[start] for start, stop in self.stretches)
        return float(span / (len(self) - len(self.stretches)))

    @cached_property
    def even(self) -> bool:
        """Whether the spacing is constant within stretches, up to rounding."""
        drift = self.points - self.step * np.arange(len(self))
        rounding = 1e-7 * self.step + 4 * np.spacing(abs(self.points).max())
        return all(np.ptp(drift[a:b]) < rounding for a, b in self.stretches)

    def layer(self, derivative: str) -> int:
        """The layer of neighbourhood rows that does this axis's part of a word such as "xxt"."""
        return derivative.count(self.name)

    def take(self, indices: np.ndarray) -> "Axis":
        """The samples at increasing `indices`, with a break wherever some are skipped."""
        starts = (np.diff(indices) > 1) | np.isin(indices[1:], self.breaks)
        breaks = tuple(int(i) + 1 for i in np.flatnonzero(starts))
        return Axis(self.name, self.points[indices], self.unit, breaks, self.label)


@dataclass(frozen=True, eq=False)
class Field:
    """A scalar sampled at points and instants. `name` is its symbol, `label` its source's name."""

    name: str
    values: np.ndarray
    unit: str | None = None
    label: str = ""


@dataclass(frozen=True, eq=False)
class Measurement:
    """Fields on time, then the axes of a grid or the points of a mesh.

    `notes` say what reading changed or left out.
    """

    axes: tuple[Axis | Sites, ...]
    fields: tuple[Field, ...]
    notes: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes)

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
        return ProductComplex(
            self.sites.mesh if self.sites else CubicalComplex(*space), CubicalComplex(time)
        )
