"""What a picture is of: values on a grid or a mesh, with their axes and colours, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..dec import InputError
from ..dec.shapes import shape_named
from .rulers import Ruler, spread

RING = "#008577"
UNDETERMINED = "#d9d9d9"
RESIDUAL_COLOURS = "magma_r"
OPAQUE_DEPTH = 0.012
"""The thickness, in a box of side 1, to which a volume's opacities refer."""


class Cells(NamedTuple):
    """`points` (count, 3), and corners by meshio's names. Values are on points or `on_cells`."""

    points: np.ndarray
    blocks: Mapping[str, np.ndarray]
    on_cells: bool = False

    @property
    def dimension(self) -> int:
        return max(shape_named(name).dimension for name in self.blocks)

    @property
    def size(self) -> int:
        return sum(map(len, self.blocks.values()))

    def centres(self) -> np.ndarray:
        return np.concatenate([self.points[block].mean(axis=1) for block in self.blocks.values()])


@dataclass(frozen=True, eq=False)
class Subject:
    """`values` has an axis for `times`, if any, then one for `cells` or one for each ruler.

    `limits` are the ends of the colour map; without `colours`, only the cells are drawn. `title`
    holds formulas. `rings` (count, rulers + 1) are centres and diameters, `wires` (count, 2, 3) the
    ends of guide lines, and `arrows` (count, 2, 3) places and directions that a negative value
    turns round. A `ground` is the surface that edges or dots lie on, which hides those
    behind it. A `backdrop` is shown on the plane that moves through a stack of instants.
    """

    name: str
    values: Any
    rulers: tuple[Ruler, ...]
    limits: tuple[float, float]
    colours: str | None = "viridis"
    unit: str | None = None
    cells: Cells | None = None
    times: Ruler | None = None
    title: tuple[str, ...] = ()
    rings: np.ndarray | None = None
    wires: np.ndarray | None = None
    arrows: np.ndarray | None = None
    ground: Cells | None = None
    backdrop: "Subject | None" = None

    @property
    def bar(self) -> Ruler:
        return Ruler(self.name, np.array(self.limits), self.unit)

    @property
    def solid(self) -> bool:
        return (self.cells.dimension if self.cells else len(self.rulers)) == 3

    @property
    def to_scale(self) -> bool:
        """Whether the axes other than time are drawn in true proportion."""
        space = [ruler for ruler in self.rulers if not ruler.is_time]
        spans = [ruler.span for ruler in space]
        alike = len({ruler.unit for ruler in space}) == 1
        return self.cells is not None or (alike and max(spans) < 12 * min(spans))

    @cached_property
    def box(self) -> np.ndarray:
        """The sides of the box in which the subject is drawn; the longest is about 1."""
        spans = np.array([ruler.span for ruler in self.rulers])
        timed = np.array([ruler.is_time for ruler in self.rulers])
        if self.to_scale and len(spans) > 1 + timed.any() and not timed[0]:
            return np.where(timed, 0.85, spans / spans[~timed].max())
        return np.array([1, 0.7, 0.7][: len(spans)])

    def placed(self, points: np.ndarray) -> np.ndarray:
        """Positions (..., coordinate) as three coordinates in the box."""
        placed = np.zeros((*points.shape[:-1], 3))
        for axis, (ruler, side) in enumerate(zip(self.rulers, self.box, strict=True)):
            placed[..., axis] = (points[..., axis] - ruler.ends[0]) * side / (ruler.span or 1)
        return placed

    def shares(self, values: np.ndarray) -> np.ndarray:
        """Where values lie on the colour bar, from 0 to 1."""
        return ((values - self.limits[0]) / self.bar.span).clip(0, 1)

    @property
    def circles(self) -> list[tuple[np.ndarray, float]]:
        """The centre and the radius with which each ring is drawn."""
        least = 0.03 * self.rulers[0].span
        rings = () if self.rings is None else self.rings
        return [(ring[:-1], max(0.8 * ring[-1], least)) for ring in rings]

    def frame(self, index: int) -> "Subject":
        """The subject at one instant, if it has several."""
        if self.times is None:
            return self
        return replace(self, values=np.real(np.asarray(self.values[index])), times=None)

    @cached_property
    def liveliest(self) -> int:
        """An instant at which much is to be seen."""
        if self.times is None:
            return 0
        chosen = spread(len(self.times.points), 24)
        spreads = [np.std(known(self.frame(index).values)) for index in chosen]
        return int(chosen[np.argmax(spreads)])

    @cached_property
    def usual(self) -> float:
        return float(np.median(known(self.frame(self.liveliest).values)))

    def prominence(self, levels: np.ndarray) -> np.ndarray:
        """How far values are from the usual one, from 0 to 1. A small residual is never so."""
        departure = (levels - self.usual) / max(abs(np.subtract(self.limits, self.usual)))
        return (departure if self.colours == RESIDUAL_COLOURS else abs(departure)).clip(0, 1)

    def opacities(self) -> np.ndarray:
        """For each of 256 colours, how much of what lies behind it a volume hides."""
        levels = np.linspace(*self.limits, 256)
        opacities = 0.9 * (1.5 * self.prominence(levels) - 0.15).clip(0, 1) ** 2
        # However much stands out, a typical line of sight must get through.
        depth = np.interp(known(self.values), levels, opacities).mean() / OPAQUE_DEPTH
        return opacities / max(depth / 0.8, 1)

    def peak(self) -> np.ndarray:
        """Where the values depart most from their median; the middle if they are all alike."""
        values = self.frame(self.liveliest).values
        residual = self.colours == RESIDUAL_COLOURS
        departure = np.nan_to_num(values if residual else abs(values - self.usual))
        if not np.ptp(known(values)):
            return np.array([np.mean(ruler.ends) for ruler in self.rulers])
        if self.cells:
            places = self.cells.centres() if self.cells.on_cells else self.cells.points
            return places[departure.argmax(), : len(self.rulers)]
        indices = np.unravel_index(departure.argmax(), values.shape)
        return np.array([ruler.points[i] for ruler, i in zip(self.rulers, indices, strict=True)])

    def focus(self) -> np.ndarray:
        """Where to cut: through the peak, but not along the surface unless a law fails there."""
        peak = self.peak()
        if self.colours == RESIDUAL_COLOURS:
            return peak
        middle = np.array([np.mean(ruler.ends) for ruler in self.rulers])
        return np.where(abs(peak - middle) > [0.4 * r.span for r in self.rulers], middle, peak)

    def onset(self) -> int:
        """The layer of a stack at which something first stands out, kept clear of its ends."""
        sizes = np.nan_to_num(abs(self.values - self.usual)).max(axis=(0, 1))
        return int(np.clip(np.argmax(sizes > 0.6 * sizes.max()), len(sizes) // 6, len(sizes) // 2))

    def layer(self, index: int) -> "Subject":
        """One layer of a stack, or the part of the backdrop that lies there."""
        *space, height = self.rulers
        if not self.backdrop:
            return replace(self, values=self.values[..., index], rulers=tuple(space))
        times = self.backdrop.times
        shown = self.backdrop.frame(times.nearest(height.points[index]) if times else 0)
        kept = [
            np.arange(own.nearest(box.ends[0]), own.nearest(box.ends[1]) + 1)
            for own, box in zip(shown.rulers, space, strict=True)
        ]
        rulers = tuple(map(Ruler.take, shown.rulers, kept))
        return replace(shown, values=shown.values[np.ix_(*kept)], rulers=rulers)

    def stacked(self, most: int = 2000) -> "Subject":
        """A grid's instants along a last axis, with at most `most` samples on each axis."""
        if self.times is None:
            return self
        if self.cells or len(self.rulers) > 2:
            raise InputError("only a grid with up to two axes of space can be stacked in time")
        rulers = (self.times, *self.rulers)
        kept = [spread(len(ruler.points), most) for ruler in rulers]
        frames = [self.frame(index).values[np.ix_(*kept[1:])] for index in kept[0]]
        time, *space = (ruler.take(indices) for ruler, indices in zip(rulers, kept, strict=True))
        return replace(self, values=np.stack(frames, -1), rulers=(*space, time), times=None)


def known(values: np.ndarray) -> np.ndarray:
    """The finite values; a zero if there are none."""
    finite = values[np.isfinite(values)]
    return finite if finite.size else np.zeros(1)
