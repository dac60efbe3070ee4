"""A scan's surveys as users read them: maps, tables of flaws and sources, and the scale sweep."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError, Measurement
from ..inet.fit import Fit
from ..inet.record import InTime
from ..inet.terms import time_order
from ..search.flaws import FALSE_ALARM_RATE
from ..search.media import is_in_space
from ..search.sources import Source
from ..search.survey import Survey
from ..search.sweep import Trial, sweep
from .maps import in_source_coordinates, on_points
from .materials import Property, properties

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PARTS = 8
_MOST_DOUBT = 0.5


def obstacle(fit: Fit) -> str | None:
    """Why a fit's coefficients cannot be mapped."""
    data, terms = fit.design.reading.observation.data, [t for c in fit.columns for t in c]
    if not data.space or data.network:
        return "a map needs a grid or a mesh"
    if any(axis.others for axis in data.lines):
        return "a map needs fields that were measured at the same points"
    if len(fit.columns) < 2 or not is_in_space(fit.columns):
        return "a map needs a law with an unknown and with a derivative in space"
    if len({(term.function, time_order(term)) for term in terms}) > _MOST_PARTS:
        return "the law has too many terms to map"
    return None


def survey_of(fit: Fit, fixed: bool = False) -> Survey:
    return Survey(InTime.of(fit), fit.columns, fit.coefficients, fixed)


@dataclass(frozen=True, eq=False)
class Sweep:
    """`table` has a row for each neighbourhood that was tried, and `chosen` is the best of them.

    Lengths and durations are in SI, or in the file's own numbers where it gives no unit.
    """

    table: pd.DataFrame

    @property
    def chosen(self) -> dict[str, Any]:
        table, units = self.table, self.table.attrs["units"]
        best = {v: rows.loc[rows["error"].idxmin(), v] for v, rows in table.groupby("varied", sort=False)}
        return {str(name): value.item() for name, value in best.items()} | {"units": units}

    def figure(self) -> "Figure":
        from ..view.sweep import sweep_figure

        return sweep_figure(self.table)

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False)}\nchosen: {self.chosen}"


@dataclass(frozen=True, eq=False)
class Inspection:
    """The surveys of a scan's equations, or of its regions. `masked` sources were left out."""

    data: Measurement
    surveys: Sequence[Survey] = ()
    mapped: bool = False
    masked: Sequence[Source] = ()

    @cached_property
    def maps(self) -> dict[str, xr.DataArray]:
        values: dict[str, np.ndarray] = {}
        attributes = {}
        for survey in self.surveys if self.mapped else ():
            sites = survey.record.data.sites
            where = ... if sites is None or sites.in_whole is None else sites.in_whole
            for each, *pair in _property_maps(survey):
                name, title = each.name, each.title
                while name in values and where is ...:
                    name += "_"
                kinds = (name, title), (f"{name}_stderr", f"standard error of the {title}")
                for (key, heading), own in zip(kinds, pair, strict=True):
                    whole = values.setdefault(key, np.full(self.data.shape[1:], np.nan))
                    whole[where] = np.where(np.isnan(own), whole[where], own)
                    attributes[key] = {"long_name": heading} | ({"units": each.unit} if each.unit else {})
        return {name: on_points(self.data, v, name, attributes[name]) for name, v in values.items()}

    @cached_property
    def flaws(self) -> pd.DataFrame:
        rows = []
        for survey in self._searchable():
            with suppress(InputError):
                power = properties(survey.columns, survey.record.data)[0].power
                rows += [
                    (f.position, f.size, max(f.ratio, 1e-3) ** -power - 1, f.significance, f.evidence)
                    for f in survey.flaws(self.mapped)
                ]
        table = self._table(sorted(rows, key=lambda row: -row[3]), ["contrast", "significance", "evidence"])
        table.attrs["false_alarm_rate"] = FALSE_ALARM_RATE
        return table

    @cached_property
    def sources(self) -> pd.DataFrame:
        found = list(self.masked)
        for survey in self._searchable():
            with suppress(InputError):
                found += survey.sources
        return self._table([(source.position, source.size) for source in found], [])

    def _searchable(self) -> list[Survey]:
        return [s for s in self.surveys if self.mapped or len(s.record.data.space) > 1]

    def _table(self, rows: Sequence[Sequence[Any]], others: Sequence[str]) -> pd.DataFrame:
        positions = np.reshape([row[0] for row in rows], (len(rows), len(self.data.space)))
        places, units, scale = in_source_coordinates(self.data, positions)
        columns = places | {"size": np.array([row[1] / scale for row in rows])}
        table = pd.DataFrame(columns | {n: [row[i] for row in rows] for i, n in enumerate(others, 2)})
        table.attrs["units"] = units | {"size": next(iter(units.values()), None)}
        return table

    @cached_property
    def sweep(self) -> Sweep | None:
        trials: list[Trial] = []
        with suppress(InputError):
            trials = sweep(self.surveys[0]) if self.surveys else []
        if not trials:
            return None
        table = pd.DataFrame(trials, columns=list(Trial._fields))
        order = table["varied"].map(["length", "duration", "degree"].index)
        table = table.assign(order=order).sort_values(["order", "length", "duration", "degree"])
        table = table.drop(columns="order").reset_index(drop=True)
        table.attrs["units"] = {"length": self.data.axes[1].unit, "duration": self.data.axes[0].unit}
        return Sweep(table)


def _property_maps(survey: Survey) -> Iterator[tuple[Property, np.ndarray, np.ndarray]]:
    """Each property and its standard error on the survey's points."""
    medium = survey.mapped.medium
    unknowns, draws = medium.estimate
    # Draws are shrunk, and the errors grown again, so that the properties respond linearly.
    moved = unknowns[:, None] + 1e-3 * draws
    best, others = (c / c[0] for c in map(medium.completed, (unknowns, moved)))
    for number, each in enumerate(properties(survey.columns, survey.record.data)):
        values = each.of(best)
        errors = 1e3 * np.sqrt(np.mean(np.square(each.of(others) - values), axis=0))
        errors = np.hypot(errors, each.of(medium.blurred(best)) - values)
        known = medium.informed & np.isfinite(values + errors)
        if not number and not each.name.startswith("coefficient"):
            known &= errors < _MOST_DOUBT * abs(values)
        yield each, *(medium.design.nodes.on_points(np.where(known, v, np.nan)) for v in (values, errors))
