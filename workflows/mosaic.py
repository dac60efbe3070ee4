"""The maps, flaws and sources of a large scan, put together from those of its blocks."""

from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError, Measurement
from ..dec.stored import Box
from ..meshes.axes import descends, subset
from ..search.flaws import threshold
from .maps import RESIDUAL_ATTRIBUTES, on_points
from .result import Result
from .summary import summarise

_APART = 0.004
_MOST_POINTS = 20_000_000
"""A map over time as well as space is thinned to this size."""


class Piece(NamedTuple):
    """A block's maps with their attributes, and the power of its law's leading terms."""

    maps: dict[str, tuple[np.ndarray, dict[str, Any]]]
    flaws: pd.DataFrame
    sources: pd.DataFrame
    media: list[dict[str, Any]]
    signal: float


def piece_of(result: Result, blocks: int) -> Piece:
    """What one of so many `blocks` adds. Its flaws must be rarer by chance than one scan's."""
    maps = {}
    for name, array in result.maps.items():
        backward = tuple(i for i, dim in enumerate(array.dims) if descends(array[dim].to_numpy()))
        maps[str(name)] = np.flip(array.to_numpy(), backward).astype(np.float32), array.attrs
    flaws = result.flaws
    for survey in result._inspection.surveys[: len(flaws)]:
        with suppress(InputError):
            least = threshold(survey.overall) ** 2 + 2 * np.log(blocks)
            flaws = flaws.loc[flaws["significance"] ** 2 > least]
    signal = sum(max(f.lead[0] - f.lead[1], 0) / f.design.reading.size for f in result.fits[:1])
    flaws, sources = (_with_room(table, result.residual) for table in (flaws, result.sources))
    return Piece(maps, flaws, sources, result.media, signal)


def _with_room(table: pd.DataFrame, grid: xr.DataArray) -> pd.DataFrame:
    """The table with how far within its block each row lies, as a share of the block."""
    places = [
        (table[dim] - float(grid[dim].min())) / np.ptp(grid[dim].data)
        for dim in grid.dims
        if dim in table
    ]
    return table.assign(room=np.min([np.minimum(x, 1 - x) for x in places], axis=0, initial=1))


@dataclass(eq=False)
class Mosaic:
    """Coefficients are averaged by their precision, and residuals by their blocks' signal."""

    data: Measurement
    _sums: dict[str, np.ndarray] = field(default_factory=dict)
    _attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    _pieces: list[Piece] = field(default_factory=list)

    @cached_property
    def _thinning(self) -> int:
        """Every how many instants a map over time has a value; 0 for maps over space alone."""
        return -(-int(np.prod(self.data.shape)) // _MOST_POINTS) * (len(self.data.shape) < 3)

    @cached_property
    def _inspected(self) -> np.ndarray:
        """For each point of space, the largest share that was inspected of a block around it."""
        return np.zeros(self.data.shape[1:], np.float32)

    def add(self, box: Box, piece: Piece | None) -> None:
        if piece is None:
            return
        self._pieces.append(piece._replace(maps={}))
        share = piece.flaws.attrs.get("inspected", 0)
        self._inspected[box[1:]] = np.maximum(self._inspected[box[1:]], share)
        for name, (values, attributes) in piece.maps.items():
            self._attributes[name] = attributes
            if name == "residual":
                self._add(name, box, values**2, np.full(values.shape, piece.signal + 1e-300))
            elif errors := piece.maps.get(f"{name}_stderr"):
                self._add(name, box, values, 1 / (errors[0].astype(float) ** 2 + 1e-300))

    def _add(self, name: str, box: Box, values: np.ndarray, weights: np.ndarray) -> None:
        shape, where = self.data.shape[1:], box[1:]
        if values.ndim == len(box):
            step, skipped = self._thinning, -box[0].start % self._thinning
            values, weights = values[skipped::step], weights[skipped::step]
            first = (box[0].start + skipped) // step
            shape, where = (
                (-(-self.data.shape[0] // step), *shape),
                (slice(first, first + len(values)), *where),
            )
        known = np.isfinite(values + weights)
        sums = self._sums.setdefault(name, np.zeros((2, *shape)))
        sums[:, *where] += np.where(known, [values * weights, weights], 0)

    def maps(self) -> xr.Dataset:
        data, arrays = self.data, {}
        if self._thinning > 1:
            time = subset(data.lines[0], slice(None, None, self._thinning))
            data = replace(data, axes=(time, *data.axes[1:]))
        empty = np.zeros((2, *data.shape[not self._thinning :]))
        for name, (total, weight) in ({"residual": empty} | self._sums).items():
            weight = np.where(weight > 0, weight, np.nan)
            if name == "residual":
                arrays[name] = np.sqrt(total / weight)
            else:
                arrays |= {name: total / weight, f"{name}_stderr": weight**-0.5}
        known = {"residual": RESIDUAL_ATTRIBUTES} | self._attributes
        return xr.Dataset({n: on_points(data, v, n, known[n]) for n, v in arrays.items()})

    def media(self) -> list[dict[str, Any]]:
        """For each equation, its most varied block's form, with the range of all blocks."""
        media = []
        for own in zip(*(piece.media for piece in self._pieces if piece.media), strict=False):
            low, median, high = ([each[key] for each in own] for key in ("low", "median", "high"))
            first = max(
                own, key=lambda each: (each["form"] != "uniform", each["high"] - each["low"])
            )
            # Blocks may each be uniform, at different values.
            apart = first["form"] == "uniform" and min(high) < max(low) - _APART * abs(max(low))
            span = {"low": min(low), "median": float(np.median(median)), "high": max(high)}
            media.append(first | span | ({"form": "undecided"} if apart else {}))
        return media

    def table(self, name: str) -> pd.DataFrame:
        """Flaws or sources. Of overlapping ones, that with the most room stands for all."""
        tables = [getattr(piece, name) for piece in self._pieces]
        filled = [table for table in tables if len(table)]
        if not tables:
            return pd.DataFrame()
        rows = (self._distinct(filled, name) if filled else tables[0]).drop(columns="room")
        rows.attrs = dict((filled or tables)[0].attrs)
        if "inspected" in tables[0].attrs:
            rows.attrs["inspected"] = float(self._inspected.mean())
        return rows

    def _distinct(self, filled: list[pd.DataFrame], name: str) -> pd.DataFrame:
        rows = pd.concat(filled).sort_values("room", ascending=False, kind="stable")
        places, sizes, kept = (
            rows.iloc[:, : len(self.data.space)].to_numpy(),
            rows["size"].array,
            [],
        )
        for i, place in enumerate(places):
            if all(np.linalg.norm(place - places[j]) > max(sizes[i], sizes[j]) for j in kept):
                kept.append(i)
        rows = rows.iloc[kept].sort_values("significance" if name == "flaws" else "size")[::-1]
        return rows.reset_index(drop=True)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class StreamedResult(Result):
    """A result whose `data` is the block on which laws were compared. Its maps cover all blocks."""

    mosaic: Mosaic

    @staticmethod
    def of(result: Result, mosaic: Mosaic) -> "StreamedResult":
        own = {each.name: getattr(result, each.name) for each in fields(result)}
        return StreamedResult(**own, mosaic=mosaic)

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
        return self.mosaic.table("flaws")

    @property
    def sources(self) -> pd.DataFrame:
        return self.mosaic.table("sources")

    def to_dict(self) -> dict[str, Any]:
        own = super().to_dict() | {"data": summarise(self.mosaic.data), "media": self.media}
        tables = {"flaws": self.flaws, "sources": self.sources}
        if "inspected" in (attributes := tables["flaws"].attrs):
            own["inspected"] = attributes["inspected"]
        return own | {
            name: table.to_dict("records") for name, table in tables.items() if name in own
        }
