"""Speed against frequency: the wave equation, fitted band by band."""

from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..dec import InputError, Measurement
from ..inet.band import Band, in_band, occupied_band
from ..inet.design import Design
from ..inet.fit import Fit
from ..inet.problem import Problem
from ..inet.refit import fit_law
from ..inet.scale import Choices
from ..inet.terms import Column, linear_term
from ..meshes.blocks import in_memory
from ..meshes.sources import Reading, read
from ..meshes.units import combine
from ..search.verdicts import verdict_on
from .bands import GivenBand, parse_band
from .inspection import sources_in
from .maps import table_writer
from .masks import marked, repaired_around_marks, without_sources
from .output import FORMAT, json_writer, write_files
from .running import Progress, computing, quiet

_MOST_BANDS = 200


@dataclass(frozen=True, repr=False, eq=False)
class Dispersion:
    """`table` has a row for each band. Its frequency is that of the waves in it, not its centre.

    The speed is the phase speed, and NaN where the wave equation does not hold.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]
    data: Measurement

    def __repr__(self) -> str:
        from ..view.plain import printable

        units = ", ".join(
            f"{n} in {u}"
            for n, u in self.table.attrs["units"].items()
            if u and n in ("frequency", "speed", "wavenumber")
        )
        text = self.table.to_string(index=False, float_format="{:.4g}".format)
        return printable(
            "\n".join([text, *[f"({units})"] * bool(units), *(f"Note: {n}" for n in self.notes)])
        )

    def figure(self) -> Any:
        from ..view.scan_curves import dispersion_figure

        return dispersion_figure(self.table)

    def to_dict(self) -> dict[str, Any]:
        bands = self.table.astype(object).where(self.table.notna(), None).to_dict("records")
        content = {"bands": bands, "units": self.table.attrs["units"], "notes": list(self.notes)}
        return FORMAT | {"format": "tonti-dispersion", "tonti": version("tonti")} | content

    def save(self, folder: str | PathLike[str]) -> list[Path]:
        """Write dispersion.json, dispersion.csv and dispersion.png; return their paths."""
        writers = {
            "dispersion.json": json_writer(self.to_dict()),
            "dispersion.csv": table_writer(self.table),
            "dispersion.png": lambda path: self.figure().savefig(path, dpi=150),
        }
        return write_files(folder, writers, self.data.files)


def dispersion(
    data: Any,
    *,
    band: GivenBand = None,
    count: int = 8,
    mask: Any = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Dispersion:
    """Fit the wave equation in up to `count` equal parts of a `band`: by default, the signal's.

    The other arguments are as for `discover`.
    """
    if not 1 <= count <= _MOST_BANDS:
        raise InputError(f"the number of bands is between 1 and {_MOST_BANDS}, not {count}")
    with computing():
        whole = read(data, **reading)
        if len(whole.fields) > 1 or not whole.space or whole.network or len(whole.axes[0]) == 1:
            raise InputError(
                "dispersion needs one field, in time and on a grid or a mesh; --field chooses it"
            )
        return _in_bands(in_memory(marked(whole, mask)), band, count, progress or quiet)


def _in_bands(data: Measurement, band: GivenBand, count: int, progress: Progress) -> Dispersion:
    problem, time = _without_sources(repaired_around_marks(data)), data.lines[0]
    low, high = occupied_band(problem.data) if band is None else parse_band(band, time)
    high, notes = min(high, max(np.pi / time.step, 2 * low)), problem.data.notes
    if (most := max(int((high - low) * time.step * time.reach / (3 * np.pi)), 1)) < count:
        count, notes = most, (*notes, f"the record is long enough to part only {most} bands")
    edges, rows = np.linspace(low, high, count + 1).tolist(), []
    for number, own in enumerate(pairwise(edges), 1):
        progress(f"fitting band {number} of {count}")
        fit = fit_law(
            problem.with_choices(in_band(Choices(), problem.data, own)), _wave(problem.data)
        )
        rows.append(_row(fit, own))
        notes += (fit.aliasing,) * bool(fit.aliasing)
    # A band without waves of its own measures what leaks in from the next.
    rows = [row for row in rows if row["low"] <= row["frequency"] <= row["high"]]
    if not rows:
        raise InputError("the band holds no waves of its own; those in the data lie outside it")
    if len(rows) < count:
        notes += (
            f"left out {count - len(rows)} of {count} bands, which hold few waves of their own",
        )
    length, rate = data.axes[1].unit, "Hz" if time.unit == "s" else combine([(time.unit, -1)])
    table = pd.DataFrame(rows)
    table.attrs["units"] = {
        **dict.fromkeys(("low", "high", "frequency"), rate),
        "omega": time.unit and f"rad/{time.unit}",
        **dict.fromkeys(("speed", "stderr"), combine([(length, 1), (time.unit, -1)])),
        "wavenumber": length and f"rad/{length}",
    }
    return Dispersion(table, tuple(dict.fromkeys(notes)), data)


def _without_sources(data: Measurement) -> Problem:
    problem = _problem(data)
    with suppress(InputError):
        if sources := sources_in(fit_law(problem, _wave(problem.data))):
            count = np.any([source.points for source in sources], axis=0).sum()
            note = f"left out {count} points around a source within the scan"
            return _problem(without_sources(replace(data, notes=(*data.notes, note)), sources))
    return problem


def _problem(data: Measurement) -> Problem:
    return Problem(data, Choices(), [2] * len(data.axes))


def _wave(data: Measurement) -> list[Column]:
    u = data.fields[0].name
    return [{linear_term(u, "tt"): 1.0}, {linear_term(u, 2 * x): 1.0 for x in data.space}]


def _row(fit: Fit, band: Band) -> dict[str, Any]:
    lead, u = fit.columns[0], fit.design.reading.observation.data.fields[0].name
    verdict = verdict_on(fit) if fit.coefficients[1] < 0 else "none"
    omega, speed, error = sum(band) / 2, np.nan, np.nan
    if verdict != "none":
        design = Design.of(fit.design.reading, [lead, {linear_term(u): 1.0}], condition=False)
        clean, speed = design.gram - design.noise_gram, np.sqrt(-fit.coefficients[1])
        omega, error = np.sqrt(abs(clean[0, 0] / clean[0, 1])), fit.errors[1] / 2 / speed
    cycles = dict(
        zip(("low", "high", "frequency"), np.array([*band, omega]) / (2 * np.pi), strict=True)
    )
    found = {"omega": omega, "speed": speed, "stderr": error, "wavenumber": omega / speed}
    return cycles | found | {"unexplained": fit.held_out[0], "verdict": verdict}
