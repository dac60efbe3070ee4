"""What `discover` and `fit` return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..dec import Measurement
from ..inet.fit import Fit
from ..inet.residual import residual_map
from ..meshes.axes import descends
from ..search.explain import Verdict
from ..search.laws import Law
from ..view.text import equation_text, result_text
from .output import FORMAT, write_folder
from .summary import summarise


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """A verdict ("law", "approximate", "ambiguous" or "none") and the laws, best first."""

    verdict: Verdict
    laws: tuple[Law, ...]
    notes: tuple[str, ...]
    data: Measurement
    fits: Sequence[Fit] = field(default=())

    def __repr__(self) -> str:
        return result_text(self.verdict, self.laws, self.notes)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data: what `--json` prints and result.json holds."""
        return {
            **FORMAT,
            "tonti": version("tonti"),
            "verdict": self.verdict,
            "laws": [law.to_dict() for law in self.laws],
            "notes": list(self.notes),
            "data": summarise(self.data),
        }

    @cached_property
    def residual(self) -> xr.DataArray:
        """The first law's residual relative to its terms, on the input's own points.

        It is a map over space, or over space and time where space has fewer than two dimensions.
        It is NaN where no neighbourhood fits, and everywhere if there is no law.
        """
        axes = self.data.axes if len(self.data.axes) <= 2 else self.data.axes[1:]
        maps = [residual_map(fit) ** 2 for fit in self.fits] or [
            np.full([len(a) for a in axes], np.nan)
        ]
        coordinates, values = {}, np.sqrt(np.mean(maps, axis=0))
        for index, axis in enumerate(axes):
            points, unit = (
                (axis.points, axis.unit)
                if axis.written is None
                else (axis.written, axis.written_unit)
            )
            values = np.flip(values, index) if descends(points) else values
            label = (axis.label or axis.name).replace("/", "_")
            coordinates[label] = (
                label,
                points,
                {"units": unit} if unit and points.dtype.kind not in "mM" else {},
            )
        attributes = {
            "long_name": "residual relative to the law's terms",
            "over": "space" if len(self.data.axes) > 2 else "time",
        }
        return xr.DataArray(values, coordinates, tuple(coordinates), "residual", attributes)

    def save(self, folder: str | PathLike[str]) -> list[Path]:
        """Write result.json, maps.nc and residual.png, and return the paths written."""
        title = "\n".join(map(equation_text, self.laws[0].equations)) if self.laws else None
        return write_folder(Path(folder), self.to_dict(), self.residual, title)
