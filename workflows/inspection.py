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
from ..inet.functions import is_affine
from ..inet.record import InTime
from ..inet.system import leading_field
from ..inet.terms import time_order
from ..search.flaws import FALSE_ALARM_RATE
from ..search.media import is_in_space, is_spotted
from ..search.sources import Source
from ..search.survey import Survey
from ..search.sweep import Trial, sweep
from .maps import RESIDUAL_ATTRIBUTES, in_source_coordinates, on_points
from .materials import Property, properties

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMS = {
    "speed": ("c(x)**2*lap({u})", "div(c(x)**2*grad({u}))"),
    "diffusivity": ("D(x)*lap({u})", "div(D(x)*grad({u}))"),
    "wavenumber": ("lap({u})/k(x)**2", "div(grad({u})/k(x)**2)"),
}
_MOST_PARTS = 8
_MOST_DOUBT = 0.25
_SMALL = 1e-4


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


def sources_in(fit: Fit) -> Sequence[Source]:
    """Sources in a plate or a solid that spoil a uniform law."""
    if len(fit.design.reading.observation.space) > 1 and not obstacle(fit) and is_spotted(fit):
        with suppress(InputError):
            return survey_of(fit).sources
    return ()


@dataclass(frozen=True, eq=False)
class Sweep:
    """`table` has a row for each neighbourhood that was tried, and `chosen` is the best of them.

    Lengths and durations are in SI, or in the file's own numbers where it gives no unit.
    """

    table: pd.DataFrame

    @property
    def chosen(self) -> dict[str, Any]:
        groups = self.table.sort_values("error", kind="stable").groupby("varied")
        best = {str(name): rows[str(name)].tolist()[0] for name, rows in groups}
        return best | {"units": self.table.attrs["units"]}

    def figure(self) -> "Figure":
        from ..view.scan_curves import sweep_figure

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
            for each, *pair in _property_maps(survey):
                name, title = each.name, each.title
                if len(self.surveys) > 1 and (sites is None or sites.in_whole is None):
                    field = leading_field(survey.columns[0])
                    name, title = f"{name}_{field}", f"{title}, in the law of {field}"
                kinds = (name, title), (f"{name}_stderr", f"standard error of the {title}")
                for (key, heading), own in zip(kinds, pair, strict=True):
                    _paste(
                        values.setdefault(key, np.full(self.data.shape[1:], np.nan)), survey, own
                    )
                    attributes[key] = {"long_name": heading} | (
                        {"units": each.unit} if each.unit else {}
                    )
        return {name: on_points(self.data, v, name, attributes[name]) for name, v in values.items()}

    @cached_property
    def flaws(self) -> pd.DataFrame:
        rows, seen = [], np.full(self.data.shape[1:], np.nan)
        for survey in self._searchable():
            with suppress(InputError):
                power = properties(survey.columns, survey.record.data)[0].power
                rows += [
                    (
                        f.position,
                        f.size,
                        max(f.ratio, 1e-3) ** -power - 1,
                        f.significance,
                        f.evidence,
                        f.partial,
                    )
                    for f in survey.flaws(self.mapped)
                ]
                _paste(seen, survey, np.where(survey.inspected(self.mapped), 1.0, np.nan))
        table = self._table(
            sorted(rows, key=lambda row: -row[3]),
            ["contrast", "significance", "evidence", "partial"],
        )
        table.attrs["false_alarm_rate"] = FALSE_ALARM_RATE
        table.attrs["inspected"] = float(np.isfinite(seen).mean())
        return table

    @cached_property
    def sources(self) -> pd.DataFrame:
        found = list(self.masked)
        for survey in self._searchable():
            with suppress(InputError):
                found += survey.sources
        return self._table([(source.position, source.size) for source in found], [])

    def to_dict(self) -> dict[str, Any]:
        """Nothing where no flaws were looked for."""
        if not self._searchable():
            return {}
        return {
            "media": self.media,
            "flaws": self.flaws.to_dict("records"),
            "sources": self.sources.to_dict("records"),
            "false_alarm_rate": FALSE_ALARM_RATE,
            "inspected": self.flaws.attrs["inspected"],
            "position_units": self.flaws.attrs["units"],
        }

    def residual(self) -> xr.DataArray:
        """As `residual_array`, for a field that has no time."""
        values = np.full(self.data.shape[1:], np.nan)
        for survey in self.surveys:
            medium = survey.overall
            powers = np.stack([medium.power(medium.uniform)[0], medium.design.gram[1, 1]])
            left, size = medium.mean(powers, medium.widths[2])
            relative = np.where(
                medium.design.used, np.sqrt(2 * left / (size + size.mean())), np.nan
            )
            _paste(values, survey, medium.design.nodes.on_points(relative))
        return on_points(self.data, values, "residual", RESIDUAL_ATTRIBUTES)

    @cached_property
    def media(self) -> list[dict[str, Any]]:
        """For each map of a law: its form, what it leaves, and the range of its first property."""
        media = []
        for survey in self.surveys if self.mapped else ():
            each, values, _ = next(_property_maps(survey))
            if (known := values[np.isfinite(values)]).size:
                _, form, left, noise = survey.mapped
                low, median, high = np.quantile(known, [0.001, 0.5, 0.999]).tolist()
                media.append(
                    {
                        "form": form,
                        "term": _spelled(survey, each),
                        "unexplained": left,
                        "noise": noise,
                    }
                    | {
                        "property": each.title,
                        "unit": each.unit,
                        "low": low,
                        "median": median,
                        "high": high,
                    }
                )
        return media

    def _searchable(self) -> list[Survey]:
        return [s for s in self.surveys if self.mapped or _is_plain(s)]

    def _table(self, rows: Sequence[Sequence[Any]], others: Sequence[str]) -> pd.DataFrame:
        if not self.data.space or self.data.network:
            return pd.DataFrame()
        positions = np.reshape([row[0] for row in rows], (len(rows), len(self.data.space)))
        places, units, scale = in_source_coordinates(self.data, positions)
        columns = places | {"size": np.array([row[1] / scale for row in rows])}
        table = pd.DataFrame(
            columns | {n: [row[i] for row in rows] for i, n in enumerate(others, 2)}
        )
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
        table.attrs["units"] = {
            "length": self.data.axes[1].unit,
            "duration": self.data.axes[0].unit,
        }
        return Sweep(table)


def _is_plain(survey: Survey) -> bool:
    """Whether to look for flaws unasked: in a plate or a solid, under a linear law."""
    functions = (term.function for column in survey.columns for term in column)
    return len(survey.record.data.space) > 1 and all(not f or is_affine(f) for f in functions)


def _paste(whole: np.ndarray, survey: Survey, values: np.ndarray) -> None:
    """A survey may be of one region."""
    sites = survey.record.data.sites
    where = ... if sites is None or sites.in_whole is None else sites.in_whole
    whole[where] = np.where(np.isnan(values), whole[where], values)


def _spelled(survey: Survey, first: Property) -> str | None:
    """The part of the law in which the first property stands, in the form that fits."""
    u, form = leading_field(survey.columns[0]), survey.mapped.form
    if form == "uniform" or first.name not in _FORMS:
        return None
    return _FORMS[first.name][form == "divergence"].format(u=u)


def _property_maps(survey: Survey) -> Iterator[tuple[Property, np.ndarray, np.ndarray]]:
    """Each property and its standard error on the survey's points."""
    medium = survey.mapped.medium
    unknowns, draws = medium.estimate
    # Errors are shrunk and then grown again, so that the properties respond linearly.
    moved = unknowns[:, None] + _SMALL * draws / np.sqrt(draws.shape[1])
    best, others = (c / c[0] for c in map(medium.completed, (unknowns, moved)))
    others = np.concatenate([others, best[:, None] + _SMALL * medium.bias(best)], axis=1)
    for number, each in enumerate(properties(survey.columns, survey.record.data)):
        values = each.of(best)
        errors = np.linalg.norm(each.of(others) - values, axis=0) / _SMALL
        known = medium.informed & np.isfinite(values + errors)
        if not number and not each.name.startswith("coefficient"):
            known &= errors < _MOST_DOUBT * abs(values)
        values, errors = (np.where(known, both, np.nan) for both in (values, errors))
        yield each, medium.design.nodes.on_points(values), medium.design.nodes.on_points(errors)
