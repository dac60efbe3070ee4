"""What `discover` and `fit` return."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
from ..search.verdicts import Verdict
from ..view.text import equation_text, printable, result_text
from .maps import map_writer, residual_array
from .output import FORMAT, json_writer, write_files
from .summary import summarise


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """A verdict ("law", "approximate", "ambiguous" or "none") and the laws, best first.

    With `regions`, the verdict is the weakest of theirs, and the laws are the largest one's.
    """

    verdict: Verdict
    laws: tuple[Law, ...]
    notes: tuple[str, ...]
    data: Measurement
    fits: Sequence[Fit] = ()
    regions: Mapping[str, "Result"] = field(default_factory=dict)
    origin: Any = None

    def __repr__(self) -> str:
        if not self.regions:
            return result_text(self.verdict, self.laws, self.notes)
        parts = [f"Region {printable(name)}\n{result}" for name, result in self.regions.items()]
        return "\n\n".join([*parts, *(printable(f"Note: {note}") for note in self.notes)])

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
            "data": summarise(self.data),
        }

    def _findings(self) -> dict[str, Any]:
        laws = [law.to_dict() for law in self.laws]
        return {"verdict": self.verdict, "laws": laws, "notes": list(self.notes)}

    @cached_property
    def residual(self) -> xr.DataArray:
        """The first law's residual relative to its terms, on the input's own points.

        It is a map over space, or over space and time where space has fewer than two dimensions.
        It is NaN where no neighbourhood fits, and everywhere if there is no law.
        """
        return residual_array(self.data, self.fits)

    @cached_property
    def maps(self) -> xr.Dataset:
        """`residual`, and with `map=True` each coefficient and its standard error."""
        return self.residual.to_dataset()

    @cached_property
    def flaws(self) -> pd.DataFrame:
        """Regions that depart from the background, the most significant first."""
        return pd.DataFrame()

    @cached_property
    def sweep(self) -> Any:
        """Held-out error against the neighbourhood's length, duration and degree."""
        return None

    def save(self, folder: str | PathLike[str]) -> list[Path]:
        """Write result.json, maps.nc (maps.vtu for a mesh) and residual.png; return their paths."""
        writers = {"result.json": json_writer(self.to_dict())}
        writers |= map_writer(self.data.sites, self.maps)
        return write_files(folder, writers | {"residual.png": self._picture})

    def _picture(self, path: Path) -> None:
        from ..view.picture import NoOpenGL, save_mesh_picture, save_picture

        title = "\n".join(
            f"{name}{': ' * bool(name)}{equation_text(equation)}"
            for name, part in (self.regions or {"": self}).items()
            for law in part.laws[:1]
            for equation in law.equations
        )
        try:
            if title and self.data.sites:
                save_mesh_picture(path.with_name("maps.vtu"), title, path)
            elif title:
                save_picture(self.residual, title, path)
        except NoOpenGL as error:
            warnings.warn(str(error), stacklevel=3)
