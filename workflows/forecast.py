"""A prediction held against the measurement: its errors, its picture and its files."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import Field, Measurement
from ..dec.cell_sites import CellSites
from ..inet.colour import detrended
from ..meshes.formats import write_mesh
from ..search.laws import Law
from ..view.simulation_text import simulation_text
from .maps import mesh_with, on_points
from .output import Location, Writer, json_writer, netcdf_writer, write_files

FILES = "simulation.json", "simulation.png", "prediction.nc", "prediction.xdmf"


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
            {field.name: _labelled(self.predicted, field) for field in self.predicted.fields}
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


def _distance(predicted: np.ndarray, measured: np.ndarray, axis: int | None = None) -> Any:
    """The root-mean-square difference where there is a measurement."""
    known = np.isfinite(measured)
    counts = known.sum(axis)
    return np.sqrt(
        np.sum((predicted - measured) ** 2, axis, where=known) / np.where(counts, counts, np.nan)
    )


def _labelled(data: Measurement, field: Field) -> xr.DataArray:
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
