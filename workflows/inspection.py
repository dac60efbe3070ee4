"""A scan's surveys as users read them: maps, tables of flaws and sources, and the scale sweep."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError, Measurement
from ..inet.fit import Fit
from ..inet.functions import is_affine
from ..inet.record import InTime
from ..inet.residual import relative
from ..inet.terms import time_order
from ..inet.unfolding import leading_field
from ..search.media import is_in_space, is_spotted
from ..search.sources import Source
from ..search.survey import Survey
from ..search.sweep import Trial, sweep
from .findings import findings_dict, flaw_table, place_table, range_of
from .maps import RESIDUAL_ATTRIBUTES, in_whole, on_points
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
    in_a_plate = len(fit.design.reading.observation.space) > 1 and not obstacle(fit)
    if in_a_plate and is_spotted(fit):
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


class Map(NamedTuple):
    """A property and its standard error, on the points of space in increasing order."""

    values: np.ndarray
    errors: np.ndarray
    attributes: dict[str, str]


def labelled(data: Measurement, maps: Mapping[str, Map]) -> dict[str, xr.DataArray]:
    """Each map and that of its error, with the source's coordinates."""
    arrays = {}
    for name, (values, errors, attributes) in maps.items():
        heading = {"long_name": f"standard error of the {attributes['long_name']}"}
        arrays[name] = on_points(data, values, name, attributes)
        arrays[f"{name}_stderr"] = on_points(data, errors, f"{name}_stderr", attributes | heading)
    return arrays


@dataclass(frozen=True, eq=False)
class Inspection:
    """The surveys of a scan's equations, or of its regions. `masked` sources were left out."""

    data: Measurement
    surveys: Sequence[Survey] = ()
    mapped: bool = False
    masked: Sequence[Source] = ()

    @cached_property
    def _mapped(self) -> list[tuple[Survey, list[tuple[str, Property, Map]]]]:
        """Each survey's properties, under the names of their maps."""
        found = []
        for survey in self.surveys if self.mapped else ():
            own = []
            for each, values, errors in _property_maps(survey):
                name, title = each.name, each.title
                if len(self.surveys) > 1 and in_whole(survey.record.data) is ...:
                    field = leading_field(survey.columns[0])
                    name, title = f"{name}_{field}", f"{title}, in the law of {field}"
                attributes = {"long_name": title} | ({"units": each.unit} if each.unit else {})
                own.append((name, each, Map(values, errors, attributes)))
            found.append((survey, own))
        return found

    @cached_property
    def arrays(self) -> dict[str, Map]:
        """The maps of all surveys, on the whole of the data."""
        arrays: dict[str, Map] = {}
        for survey, own in self._mapped:
            for name, _, (values, errors, attributes) in own:
                blank = Map(self._blank(), self._blank(), attributes)
                _paste(arrays.setdefault(name, blank).values, survey, values)
                _paste(arrays[name].errors, survey, errors)
        return arrays

    @cached_property
    def maps(self) -> dict[str, xr.DataArray]:
        return labelled(self.data, self.arrays)

    def _blank(self) -> np.ndarray:
        return np.full(self.data.shape[1:], np.nan)

    @property
    def searchable(self) -> list[Survey]:
        """The surveys in which flaws and sources are sought."""
        return [survey for survey in self.surveys if self.mapped or _is_plain(survey)]

    @cached_property
    def flaws(self) -> pd.DataFrame:
        flaws, seen = [], self._blank()
        for survey in self.searchable:
            with suppress(InputError):
                power = properties(survey.columns, survey.record.data)[0].power
                flaws += [(flaw, power) for flaw in survey.flaws(self.mapped)]
                _paste(seen, survey, survey.ratios(self.mapped)[0])
        return flaw_table(self.data, flaws, float(np.isfinite(seen).mean()))

    @property
    def found_sources(self) -> list[Source]:
        found = list(self.masked)
        for survey in self.searchable:
            with suppress(InputError):
                found += survey.sources
        return found

    @cached_property
    def sources(self) -> pd.DataFrame:
        return place_table(self.data, self.found_sources)

    def to_dict(self) -> dict[str, Any]:
        """Nothing where no flaws were looked for."""
        return findings_dict(self.media, self.flaws, self.sources) if self.searchable else {}

    def residual(self) -> xr.DataArray:
        """As `residual_array`, for a field that has no time."""
        values = self._blank()
        for survey in self.surveys:
            medium = survey.overall
            powers = np.stack([medium.power(medium.uniform)[0], medium.design.gram[1, 1]])
            left, size = medium.mean(powers, medium.widths[2])
            own = np.where(medium.design.used, relative(left, size), np.nan)
            _paste(values, survey, medium.design.nodes.on_points(own))
        return on_points(self.data, values, "residual", RESIDUAL_ATTRIBUTES)

    @cached_property
    def media(self) -> list[dict[str, Any]]:
        """For each map of a law: its form, what it leaves, and the range of its first property."""
        media = []
        for survey, ((name, each, (values, *_)), *_) in self._mapped:
            if np.isfinite(values).any():
                _, form, left, noise = survey.mapped
                term = _spelled(survey, each)
                fitted = {"form": form, "term": term, "unexplained": left, "noise": noise}
                named = {"map": name, "property": each.title, "unit": each.unit}
                media.append(fitted | named | range_of(values))
        return media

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
    where = in_whole(survey.record.data)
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
