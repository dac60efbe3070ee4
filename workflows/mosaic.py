"""The maps, flaws and sources of a large scan, put together from those of its blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import prod
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import Measurement
from ..dec.stored import Box
from ..inet.residual import relative
from ..meshes.axes import subset
from ..search.flaws import Flaw
from ..search.sources import Source
from ..search.wide_flaws import joined_flaws, nearest
from .findings import findings_dict, flaw_table, place_table, range_of
from .inspection import Map, labelled
from .maps import RESIDUAL_ATTRIBUTES, on_points, root_mean_square
from .pieces import Piece, thinning_in_time
from .result import Result
from .summary import summarise

Spot = TypeVar("Spot", Flaw, Source)
Key = tuple[str, Any]

_APART = 0.004
_MOST_SEARCHED = 1_000_000
"""The map on which wide flaws are sought is thinned to so many points."""
_FORMS = "uniform", "undecided", "plain", "divergence"


class _Mean:
    """A weighted mean of blocks' arrays, at every `steps` samples of a scan's last axes."""

    def __init__(self, shape: Sequence[int], steps: Sequence[int]) -> None:
        self.steps = steps
        sizes = [-(-size // step) for size, step in zip(shape[-len(steps) :], steps, strict=True)]
        self._totals, self.weights = np.zeros((2, *sizes))

    def add(self, box: Box, values: np.ndarray, weights: np.ndarray | float = 1.0) -> None:
        """The arrays have the box's samples that the steps keep."""
        spans = zip(box[-len(self.steps) :], self.steps, strict=True)
        where = tuple(slice(-(-span.start // step), -(-span.stop // step)) for span, step in spans)
        known = np.isfinite(values + weights)
        self._totals[where] += np.where(known, values * weights, 0)
        self.weights[where] += np.where(known, weights, 0)

    @property
    def values(self) -> np.ndarray:
        return self._totals / np.where(self.weights > 0, self.weights, np.nan)


@dataclass(eq=False)
class Mosaic:
    """Blocks count by their signal at each point, as instants do in one fit.

    By their precision, a faint wave of another kind that arrives alone would prevail.
    """

    data: Measurement
    blocks_agree: bool = True
    _means: dict[Key, _Mean] = field(default_factory=dict)
    _attributes: dict[str, dict[str, str]] = field(default_factory=dict)
    _pieces: list[Piece] = field(default_factory=list)

    @property
    def _residual_steps(self) -> list[int]:
        count = len(self.data.space)
        return [thinning_in_time(self.data)] * (count < 2) + [1] * count

    @property
    def _search_steps(self) -> list[int]:
        count, size = len(self.data.space), prod(self.data.shape[1:])
        return [int(np.ceil((size / _MOST_SEARCHED) ** (1 / count)))] * count

    @cached_property
    def near_sources(self) -> np.ndarray:
        """The points that a source disturbs. A block with one at its edge may not see it."""
        return np.zeros(self.data.shape[1:], bool)

    def _mean(self, key: Key, steps: Sequence[int]) -> _Mean:
        if key not in self._means:
            self._means[key] = _Mean(self.data.shape, steps)
        return self._means[key]

    def add(self, box: Box, piece: Piece) -> None:
        for number, powers in piece.powers.items():
            for kind, values in zip(("residual", "size"), powers, strict=True):
                self._mean((kind, number), self._residual_steps).add(box, values)
        for name, part in piece.maps.items():
            self._attributes[name] = part.attributes
            self._add_map(("map", name), [1] * len(self.data.space), box, part, piece.weights)
        for number, search in piece.searches.items():
            self._add_map(("ratios", number), self._search_steps, box, search.ratios, piece.weights)
        for source in piece.sources:
            self.near_sources[box[1:]] |= source.points
        searches = {n: search._replace(ratios=None) for n, search in piece.searches.items()}
        sources = [source._replace(nodes=None, points=None) for source in piece.sources]
        self._pieces.append(Piece({}, np.zeros(0), {}, searches, sources, piece.media))

    def _add_map(
        self, key: Key, steps: Sequence[int], box: Box, part: Map, weights: np.ndarray
    ) -> None:
        own = tuple(slice(-s.start % n, None, n) for s, n in zip(box[1:], steps, strict=True))
        values, errors, weights = part.values[own], part.errors[own], weights[own]
        self._mean(key, steps).add(box, values, weights)
        self._mean(("variance", key), steps).add(box, weights * errors**2, weights)

    def _clear(self, key: Key) -> tuple[np.ndarray, np.ndarray]:
        """A map over space and its errors, without the points near sources."""
        mean, variance = self._means[key], self._means["variance", key]
        near = self.near_sources[*(np.s_[::step] for step in mean.steps)]
        errors = np.sqrt(variance.values / (variance.weights + 1e-300))
        return np.where(near, np.nan, mean.values), np.where(near, np.nan, errors)

    def maps(self) -> xr.Dataset:
        data, steps, means = self.data, self._residual_steps, self._means
        if len(steps) == len(data.axes):
            data = replace(data, axes=(subset(data.lines[0], np.s_[:: steps[0]]), *data.axes[1:]))
        numbers = [number for kind, number in means if kind == "size"]
        parts = (relative(means["residual", n].values, means["size", n].values) for n in numbers)
        residual = root_mean_square(data.shape[-len(steps) :], ((..., part) for part in parts))
        maps = {n: Map(*self._clear(("map", n)), own) for n, own in self._attributes.items()}
        residual = on_points(data, residual, "residual", RESIDUAL_ATTRIBUTES)
        return xr.Dataset({"residual": residual, **labelled(self.data, maps)})

    def media(self) -> list[dict[str, Any]]:
        """For each equation, the form of its most varied block, and the range of the whole map."""
        media, every = [], [medium for piece in self._pieces for medium in piece.media]
        for name in dict.fromkeys(medium["map"] for medium in every):
            own = [medium for medium in every if medium["map"] == name]
            first = max(own, key=lambda m: (min(_FORMS.index(m["form"]), 2), m["high"] - m["low"]))
            span = range_of(self._clear(("map", name))[0])
            # Blocks may each be uniform, at different values.
            wide = span["high"] - span["low"] > _APART * abs(span["high"])
            apart = wide and not self.blocks_agree
            form = "undecided" if apart and first["form"] == "uniform" else first["form"]
            media.append(first | span | {"form": form})
        return media

    @property
    def searched(self) -> bool:
        return any(piece.searches for piece in self._pieces)

    @cached_property
    def flaws(self) -> pd.DataFrame:
        flaws, seen = [], False
        for number in {number for piece in self._pieces for number in piece.searches}:
            own = [piece.searches[number] for piece in self._pieces if number in piece.searches]
            (ratios, errors), steps = self._clear(("ratios", number)), self._search_steps
            places = [a.points[::step] for a, step in zip(self.data.lines[1:], steps, strict=True)]
            found = [f for search in own for f in search.flaws if not self._is_near_a_source(f)]
            limits = np.median([search.limits for search in own], axis=0)
            found = joined_flaws(found, places, ratios, errors, tuple(limits))
            found.sort(key=lambda flaw: (flaw.partial, -flaw.significance))
            flaws += [(flaw, own[0].power) for flaw in _distinct(found)]
            seen = seen | np.isfinite(ratios)
        return flaw_table(self.data, flaws, float(np.mean(seen)))

    def _is_near_a_source(self, flaw: Flaw) -> bool:
        places = [axis.points for axis in self.data.lines[1:]]
        return bool(self.near_sources[nearest(places, flaw.position)])

    def sources(self) -> pd.DataFrame:
        found = (source for piece in self._pieces for source in piece.sources)
        return place_table(self.data, _distinct(sorted(found, key=lambda source: -source.size)))


def _distinct(spots: Sequence[Spot]) -> list[Spot]:
    """Of those that overlap, the first."""
    kept: list[Spot] = []
    for spot in spots:
        gaps = (np.linalg.norm(spot.position - k.position) - (spot.size + k.size) / 2 for k in kept)
        if min(gaps, default=1) > 0:
            kept.append(spot)
    return kept


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class StreamedResult(Result):
    """A result whose `data` is the block on which laws were compared. Its maps cover all blocks."""

    mosaic: Mosaic

    @staticmethod
    def of(result: Result, mosaic: Mosaic) -> "StreamedResult":
        own = {each.name: getattr(result, each.name) for each in fields(result)}
        return StreamedResult(**own, mosaic=mosaic)

    @property
    def whole(self) -> Measurement:
        return self.mosaic.data

    @cached_property
    def maps(self) -> xr.Dataset:
        return self.mosaic.maps()

    @cached_property
    def residual(self) -> xr.DataArray:
        return self.maps["residual"]

    @property
    def media(self) -> list[dict[str, Any]]:
        return self.mosaic.media()

    @property
    def flaws(self) -> pd.DataFrame:
        return self.mosaic.flaws

    @property
    def sources(self) -> pd.DataFrame:
        return self.mosaic.sources()

    def to_dict(self) -> dict[str, Any]:
        own = findings_dict(self.media, self.flaws, self.sources) if self.mosaic.searched else {}
        return super().to_dict() | own | {"data": summarise(self.whole)}
