"""`simulate`: a fitted law run forward, and held against the measurement."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack, get_args

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import Field, InputError, Measurement
from ..dec.cell_sites import CellSites
from ..dec.neighbourhoods import Neighbourhood
from ..inet.colour import detrended, notes_on
from ..inet.observation import Observation
from ..inet.offsets import earlier_blend, tapered_trend
from ..inet.operators import Boundary
from ..inet.repair import repaired
from ..inet.simulation import run_forward
from ..meshes.blocks import in_memory
from ..meshes.formats import write_mesh
from ..meshes.series import within
from ..meshes.sources import Reading, read
from ..search.laws import Law
from ..view.simulation_text import simulation_text
from .first_law import first_result
from .maps import mesh_with, on_points
from .nets import GivenLaw
from .output import Location, Writer, json_writer, netcdf_writer, write_files
from .running import Progress, limited_threads, quiet

FILES = "simulation.json", "simulation.png", "prediction.nc", "prediction.xdmf"
_MANY_PERIODS = 4
_LEAD_IN = 20
"""Instants before the start that its polynomials may read."""


@dataclass(frozen=True, repr=False, eq=False)
class Simulation:
    """The `predicted` and the `measured` fields, on the same instants and points.

    `free` marks the points that were predicted; the others are the rim, taken from the data.
    `noise` is each field's measured noise level. A law that `simulate` fitted has a `verdict`.
    `trend` is 1 if each point has an offset, and 2 if it drifts too; the errors' scale omits these.
    """

    law: Law
    predicted: Measurement
    measured: Measurement
    free: Mapping[str, np.ndarray]
    noise: Mapping[str, float]
    integrator: str
    notes: tuple[str, ...] = ()
    verdict: str | None = None
    trend: int = 0

    def __repr__(self) -> str:
        return simulation_text(
            self.law, self.verdict, self.predicted, self.integrator, self.table, self.notes
        )

    def _repr_html_(self) -> str:
        from ..view.panels import notebook_html

        return notebook_html(repr(self), self.figure())

    @property
    def error(self) -> float:
        """The largest of the fields' errors; infinite if the run diverged."""
        return float(np.max(self.table["error"]))

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each field, root-mean-square differences over the measurement's standard deviation.

        `error` is the prediction's, `noise` is what noise alone gives, and `unchanged` is the
        error of keeping the initial values.
        """
        rows = {}
        for name, (predicted, measured, spread) in self._pairs.items():
            error, still = (_distance(x, measured) for x in (predicted, predicted[0]))
            rows[name] = (
                np.array([np.inf if np.isnan(error) else error, self.noise[name], still]) / spread
            )
        table = pd.DataFrame.from_dict(rows, "index", columns=["error", "noise", "unchanged"])
        return table.rename_axis("field")

    @cached_property
    def by_time(self) -> pd.DataFrame:
        """Each field's error at each instant."""
        pairs = self._pairs.items()
        errors = {n: _distance(p, m, axis=1) / spread for n, (p, m, spread) in pairs}
        return pd.DataFrame(errors, pd.Index(self.measured.lines[0].points, name="t"))

    @cached_property
    def prediction(self) -> xr.Dataset:
        """The predicted fields in SI, on the source's coordinates."""
        return xr.Dataset(
            {field.name: _array(self.predicted, field) for field in self.predicted.fields}
        )

    def figure(self) -> Any:
        """Prediction against measurement, as a Matplotlib figure."""
        from ..view.simulation import simulation_figure

        return simulation_figure(self.predicted, self.measured, self.free, self.by_time, self.table)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints and simulation.json holds. A diverged run has no error."""
        times = self.measured.lines[0]
        fields = {
            name: {key: value if np.isfinite(value) else None for key, value in row.items()}
            for name, row in self.table.to_dict("index").items()
        }
        return {
            "format": "tonti-simulation",
            "format_version": 1,
            "verdict": self.verdict,
            "law": self.law.to_dict(),
            "start": float(times.points[0]),
            "stop": float(times.points[-1]),
            "unit": times.unit,
            "integrator": self.integrator,
            "fields": fields,
            "notes": list(self.notes),
        }

    def save(self, folder: Location) -> list[Path]:
        """Write simulation.json, simulation.png and prediction.nc (.xdmf for a mesh)."""
        from ..view.figures import png

        numbers, picture, on_grid, on_mesh = FILES
        writers: dict[str, Writer] = {
            numbers: json_writer(self.to_dict()),
            picture: lambda path: path.write_bytes(png(self.figure())),
        }
        if sites := self.predicted.sites:
            where = "cell_fields" if isinstance(sites, CellSites) else "point_fields"
            series: dict[str, Any] = {where: {f.name: f.values for f in self.predicted.fields}}
            mesh = replace(
                mesh_with(sites, xr.Dataset()), times=self.predicted.lines[0].points, **series
            )
            writers[on_mesh] = lambda path: write_mesh(path, mesh)
        else:
            writers[on_grid] = netcdf_writer(self.prediction)
        return write_files(folder, writers, self.measured.files)

    @cached_property
    def _pairs(self) -> dict[str, tuple[np.ndarray, np.ndarray, float]]:
        pairs = {}
        for own, given in zip(self.predicted.fields, self.measured.fields, strict=True):
            free = self.free[own.name].ravel()
            predicted, measured = (
                f.values.reshape(len(f.values), -1)[:, free] for f in (own, given)
            )
            moving = measured
            if self.trend:
                known = np.isfinite(measured)
                means = measured.sum(axis=0, where=known) / known.sum(axis=0).clip(1)
                moving = detrended(measured - means, self.trend)
            spread = max(float(np.nanstd(moving, dtype=float)), 1e-100)
            pairs[own.name] = predicted, measured, spread
        return pairs


def simulate(
    data: Any,
    law: GivenLaw | None = None,
    *,
    links: Mapping[str, Any] | None = None,
    start: Mapping[str, float] | None = None,
    hold_out: float = 0.3,
    boundary: Boundary = "measured",
    region: str | int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Simulation:
    """Fit `law`, or discover one, on all but the last `hold_out` of the instants; predict those.

    The `boundary` takes its values from the data, or is "insulated" or "periodic". The other
    arguments are as for `fit`.
    """
    if not 0 < hold_out < 1:
        raise InputError(f"the share to hold out lies between 0 and 1, not {hold_out}")
    _check(boundary)
    report = progress or quiet
    if law is None and (links or start):
        raise InputError("links and starting values belong to a law; name one with --law")
    given = {} if law is None else {"links": links, "start": start}
    report("reading")
    measured = _read(data, region, reading)
    count = measured.shape[0]
    split = min(round((1 - hold_out) * count), count - 1)
    result = first_result(_during(measured, slice(0, max(split, 2))), law, None, report, given)
    report("running the law forward")
    run = _predict(result.laws[0], measured, split - 1, None, boundary)
    return replace(run, verdict=result.verdict)


def predict(
    law: Law,
    data: Any = None,
    *,
    start: float | None = None,
    stop: float | None = None,
    boundary: Boundary = "measured",
    region: str | int | None = None,
    **reading: Unpack[Reading],
) -> Simulation:
    """`Law.simulate`: run from the time `start` to `stop`, in SI, on `data` or on the law's own."""
    _check(boundary)
    measured = _read(law.data if data is None else data, region, reading)
    times = measured.lines[0].points
    slack = 1e-6 * measured.lines[0].step
    if start is not None and not times[0] - slack <= start < times[-1]:
        raise InputError(
            f"the start must lie between {times[0]:g} and {times[-1]:g}, not {start:g}"
        )
    first = None if start is None else int(abs(times - start).argmin())
    last = None if stop is None else max(int(np.searchsorted(times, stop + slack)), 1)
    run = _predict(law, _as_fitted(measured, law.data), first, last, boundary)
    own = ("the law was fitted on this data, so nothing is held out",) * (data is None)
    return replace(run, notes=(*run.notes, *own))


def _distance(predicted: np.ndarray, measured: np.ndarray, axis: int | None = None) -> Any:
    """The root-mean-square difference where there is a measurement."""
    known = np.isfinite(measured)
    counts = known.sum(axis)
    return np.sqrt(
        np.sum((predicted - measured) ** 2, axis, where=known) / np.where(counts, counts, np.nan)
    )


def _check(boundary: str) -> None:
    if boundary not in get_args(Boundary):
        raise InputError(
            f"the boundary is one of {', '.join(get_args(Boundary))}, not {boundary!r}"
        )


def _read(data: Any, region: str | int | None, reading: Reading) -> Measurement:
    measured = in_memory(read(data, **reading))
    if measured.shape[0] < 2:
        raise InputError("a simulation needs data at several instants")
    return measured if region is None else within(measured, region)


def _as_fitted(data: Measurement, fitted: Measurement) -> Measurement:
    """The data under the law's names, if its coefficients mean the same there."""
    if len(data.fields) == len(fitted.fields) == 1:
        data = replace(data, fields=(replace(data.fields[0], name=fitted.fields[0].name),))
    if data.space != fitted.space:
        spaces = (each.space or "time alone" for each in (fitted, data))
        raise InputError("the law was fitted in {}, and this data lies in {}".format(*spaces))
    units = {each.name: each.unit for each in (*data.axes, *data.fields)}
    for each in (*fitted.axes, *fitted.fields):
        if each.name not in units and each in fitted.fields:
            raise InputError(f"the law needs the field {each.name}; name one so with `fields`")
        if (unit := units.get(each.name, each.unit)) != each.unit:
            raise InputError(
                f"the law has {each.name} in {each.unit or 'no unit'}, "
                f"and this data in {unit or 'no unit'}"
            )
    return data


def _predict(
    law: Law, data: Measurement, start: int | None, stop: int | None, boundary: Boundary
) -> Simulation:
    data = repaired(data.only([field.name for field in law.data.fields]))
    with limited_threads():
        observation, scale = Observation(data), law.solution.fits[0].design.reading.scale
        notes = list(data.notes)
        for name, profile in observation.profiles.items():
            notes += notes_on(profile.noise, name, data)
        lift = scale[0].lift if isinstance(scale[0], Neighbourhood) else 0
        trend = max(lift, *(each.noise.trend for each in observation.profiles.values()))
        trend *= bool(data.space)
        baselines = _baselines(law, observation, trend, start, stop, notes) if trend else {}
        moving = tuple(
            replace(f, values=f.values - baselines[f.name]) for f in data.fields if trend
        )
        source = Observation(replace(data, fields=moving)) if trend else observation
        run = run_forward(law.columns(), source, start, stop, boundary, scale)
    advanced = [name for name, free in run.free.items() if free.any()]
    measured = _during(_with_holes(data.only(advanced)), run.instants)
    values = {n: v + baselines[n][run.instants] if trend else v for n, v in run.values.items()}
    fields = tuple(replace(field, values=values[field.name]) for field in measured.fields)
    if others := [field.name for field in data.fields if field.name not in advanced]:
        notes.append(f"no equation advances {', '.join(others)}; the data gives what is needed")
    lost = [
        ~np.isfinite(field.values).reshape(measured.shape[0], -1).all(axis=1) for field in fields
    ]
    if np.any(lost):
        when = measured.lines[0].points[np.any(lost, axis=0).argmax()]
        notes.append(f"the law diverged before t = {when:.4g} {data.lines[0].unit or ''}".strip())
    if any(np.isnan(field.values[0]).any() for field in measured.fields):
        notes.append("in the holes the run starts from a guess, whose error spreads outwards")
    if run.instants.stop < min(stop or data.shape[0], data.shape[0]):
        notes.append("the run ends at a gap in time")
    noise = {name: observation.profiles[name].noise.level for name in advanced}
    free = {name: run.free[name] for name in advanced}
    predicted = replace(measured, fields=fields)
    return Simulation(
        law, predicted, measured, free, noise, run.integrator, tuple(notes), None, trend
    )


def _baselines(
    law: Law, source: Observation, trend: int, start: int | None, stop: int | None, notes: list[str]
) -> dict[str, np.ndarray]:
    """For each field, values that hold its points' offsets. The law runs on what they leave."""
    data, time, first = source.data, source.data.lines[0], start or 0
    horizon = min(stop or len(time), len(time)) - first
    blank = np.broadcast_to(data.unmeasured is not None and data.unmeasured, data.shape)
    whole = np.flatnonzero(blank.reshape(len(time), -1)[:first].all(axis=1)).max(initial=-1) + 1
    history = first - max(whole, *(a for a, _ in time.stretches if a <= first)) - _LEAD_IN
    linear = all(fit.design.propagation.linear for fit in law.solution.fits)
    period = max(profile.samples_per_wave(data)[0] for profile in source.profiles.values())
    # A blend extrapolates a drift, and with it the noise.
    if linear and time.even and (trend == 1 or _MANY_PERIODS * period > len(time)):
        blends = {f.name: earlier_blend(f.values, trend, history, horizon) for f in data.fields}
        if found := {name: blend for name, blend in blends.items() if blend is not None}:
            notes.append("the points' offsets were taken from earlier frames, and added to the run")
            return found
    notes.append(
        "each point's trend over the record was taken for its offset, and added to the run; "
        "unless the field oscillates about zero, this adds to the error"
    )
    return {f.name: tapered_trend(f.values, trend, time.points) for f in data.fields}


def _with_holes(data: Measurement) -> Measurement:
    """NaN where nothing was measured, so that no prediction is scored against a filling."""
    if (holes := data.unmeasured) is None:
        return data
    fields = (replace(f, values=np.where(holes, np.nan, f.values)) for f in data.fields)
    return replace(data, fields=tuple(fields), unmeasured=None)


def _during(data: Measurement, instants: slice) -> Measurement:
    time = data.lines[0]
    part = time.take(np.arange(len(time))[instants])
    if time.written is not None and len(time.written) == len(time):
        part = replace(
            part, written=np.sort(time.written)[instants], written_unit=time.written_unit
        )
    fields = tuple(replace(field, values=field.values[instants]) for field in data.fields)
    return replace(data, axes=(part, *data.axes[1:]), fields=fields)


def _array(data: Measurement, field: Field) -> xr.DataArray:
    attributes = {"units": field.unit} if field.unit else {}
    if data.sites:
        array = on_points(data, field.values[0], field.name, attributes)
        return array.expand_dims(t=data.lines[0].points).copy(data=field.values)
    axes = list(data.lines)
    for index, lattice in enumerate(field.lattices):
        if lattice:
            axis, label = axes[index], f"{axes[index].name}{lattice}"
            axes[index] = replace(
                axis, points=axis.lattices[lattice].points, written=None, label=label
            )
    return on_points(replace(data, axes=tuple(axes)), field.values, field.name, attributes)
