"""What `discover` and `fit` return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from ..dec import Measurement
from ..inet.fit import Fit
from ..search.laws import Law
from ..search.states import State
from ..search.verdicts import Verdict
from ..view.findings import findings_text, scale_text
from ..view.text import regions_text, result_text
from .inspection import Inspection, Sweep, obstacle, survey_of
from .maps import map_writer, residual_array, table_writer
from .origin import Origin
from .output import FORMAT, json_writer, write_files
from .summary import summarise


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """A verdict ("law", "approximate", "ambiguous" or "none") and the laws, best first.

    With `regions`, the verdict is the weakest of theirs, and the laws are the largest one's.
    `search` has the hypotheses that were explored.
    """

    verdict: Verdict
    laws: tuple[Law, ...]
    notes: tuple[str, ...]
    data: Measurement
    fits: Sequence[Fit] = ()
    regions: Mapping[str, "Result"] = field(default_factory=dict)
    origin: Origin | None = None
    inspection: Inspection | None = None
    search: Sequence[State] = ()

    def __repr__(self) -> str:
        if self.regions:
            return regions_text(self.regions, self.notes)
        found = findings_text(self.media, self.flaws, self.sources)
        found += [scale_text(self.sweep.chosen)] if self.mapped and self.sweep else []
        return "\n\n".join([result_text(self.verdict, self.laws, self.notes), *found])

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data: what `--json` prints and result.json holds."""
        return {
            **FORMAT,
            "tonti": version("tonti"),
            **self._findings(),
            **(
                {"regions": {n: r._findings() for n, r in self.regions.items()}}
                if self.regions
                else {}
            ),
            **self._inspection.to_dict(),
            "data": summarise(self.data),
        }

    def _findings(self) -> dict[str, Any]:
        laws = [law.to_dict() for law in self.laws]
        states = [state.to_dict() for state in self.search]
        return {"verdict": self.verdict, "laws": laws, "notes": list(self.notes), "search": states}

    def _repr_html_(self) -> str:
        from .pictures import result_html

        return result_html(self)

    @cached_property
    def _inspection(self) -> Inspection:
        """Made when first needed, unless maps were asked for."""
        if self.verdict in ("none", "ambiguous") and not self.regions and not self.mapped:
            return Inspection(self.data)
        if self.regions:
            parts = [part._inspection for part in self.regions.values()]
            return Inspection(
                self.data, [s for p in parts for s in p.surveys], any(p.mapped for p in parts)
            )
        if self.inspection:
            return replace(self.inspection, data=self.data)
        alone = self.fits if len(self.fits) == 1 else ()
        return Inspection(self.data, [survey_of(fit) for fit in alone if not obstacle(fit)])

    @property
    def whole(self) -> Measurement:
        """All that was fitted. Of a streamed scan, `data` is only one block."""
        return self.data

    @property
    def mapped(self) -> bool:
        """Whether the law's coefficients were mapped."""
        return any(
            each.inspection and each.inspection.mapped for each in (self, *self.regions.values())
        )

    @cached_property
    def residual(self) -> xr.DataArray:
        """The first law's residual relative to its terms, on the input's own points.

        It is a map over space, or over space and time where space has fewer than two dimensions.
        It is NaN where no neighbourhood fits, and everywhere if there is no law.
        """
        if len(self.data.axes[0]) == 1 and not self.fits:
            return self._inspection.residual()
        return residual_array(self.data, self.fits)

    @cached_property
    def maps(self) -> xr.Dataset:
        """`residual`, and with `map=True` each coefficient and its standard error."""
        return xr.Dataset({"residual": self.residual, **self._inspection.maps})

    @property
    def media(self) -> list[dict[str, Any]]:
        """With `map=True`: whether the medium varies, in which form, and over what range."""
        return self._inspection.media

    @property
    def flaws(self) -> pd.DataFrame:
        """Regions that depart from the background, the most significant first."""
        return self._inspection.flaws

    @property
    def sources(self) -> pd.DataFrame:
        """Transducers and heaters within the scan. They are left out of the maps and the flaws."""
        return self._inspection.sources

    @property
    def sweep(self) -> Sweep | None:
        """Held-out error against the neighbourhood's length, duration and degree, for a scan."""
        return self._inspection.sweep

    def save(self, folder: str | PathLike[str]) -> list[Path]:
        """Write result.json, the maps, tables, pictures and report.html; return their paths."""
        from .pictures import picture_files

        writers = {"result.json": json_writer(self.to_dict())}
        writers |= map_writer(self.data.sites, self.maps)
        tables = {
            "flaws.csv": self.flaws,
            "sweep.csv": self.sweep.table if self.sweep else pd.DataFrame(),
        }
        writers |= {name: table_writer(table) for name, table in tables.items() if len(table)}
        return write_files(folder, writers | picture_files(self), self.data.files)
