"""A saved result, loaded again: its findings and maps, without the data that they came from."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import pandas as pd
import xarray as xr

from ..dec import InputError
from ..inet.net import Net
from ..inet.storage import from_dict
from ..meshes.formats import read_mesh
from ..meshes.formats.failures import reported
from ..meshes.groups import UNDECODED
from ..search.laws import Equation, Law, Quantity
from ..search.verdicts import Verdict
from ..view.text import regions_text, result_text
from .output import FORMAT, RESULT_FILES, Location


@dataclass(frozen=True, repr=False, eq=False)
class SavedCurve:
    """A learnt link, as a table of values and the formula that was distilled from it."""

    name: str
    content: Mapping[str, Any]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.content["table"])

    def to_dict(self) -> dict[str, Any]:
        return dict(self.content)

    def __repr__(self) -> str:
        formula = self.content["formula"]
        return f"{self.name} ≈ {formula['text']}" if formula else f"{self.name}, a table"


@dataclass(frozen=True)
class SavedLaw(Law):
    """A law with its net and values. What needs the data, such as latent fields, is refused."""

    stored_net: Any = field(default=None, repr=False)

    @property
    def net(self) -> Net:
        return self.stored_net

    def sympy(self) -> list[Any]:
        from ..inet.symbolic import equations

        return equations(self.net, {each.name: each.value for each in self.unknowns})


class _Absent:
    """Stands for the data and the fit, which are not saved."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise InputError("a loaded law has no data; tonti.fit(data, law.net) fits it again")


@dataclass(frozen=True, repr=False, eq=False)
class SavedResult:
    """What `Result.save` wrote. `data` is a summary of what was read, as `info` gives it."""

    verdict: Verdict
    laws: tuple[Law, ...]
    notes: tuple[str, ...]
    regions: Mapping[str, "SavedResult"]
    folder: Path
    content: Mapping[str, Any]

    def __repr__(self) -> str:
        if self.regions:
            return regions_text(self.regions, self.notes)
        return result_text(self.verdict, self.laws, self.notes)

    def to_dict(self) -> dict[str, Any]:
        return dict(self.content)

    @property
    def data(self) -> Mapping[str, Any]:
        return self.content.get("data", {})

    @property
    def flaws(self) -> pd.DataFrame:
        return pd.DataFrame(self.content.get("flaws"))

    @property
    def residual(self) -> xr.DataArray:
        return self.maps["residual"]

    @cached_property
    def maps(self) -> xr.Dataset:
        if "cells" not in self.data:
            return load_maps(self.folder / "maps.nc")
        mesh = read_mesh(self.folder / "maps.vtu")
        places = {name: ("point", x) for name, x in zip("xyz", mesh.points.T, strict=False)}
        return xr.Dataset({n: ("point", v[0]) for n, v in mesh.point_fields.items()}, places)


def load_maps(path: Path) -> xr.Dataset:
    with reported(f"read {path}"):
        return xr.load_dataset(path, engine="h5netcdf", **UNDECODED)


def load(path: Location) -> SavedResult:
    """Load a result from its folder, its result.json, or the output of `--json`."""
    file = Path(path, RESULT_FILES[0]) if Path(path).is_dir() else Path(path)
    with reported(f"load {file}"):
        content = json.loads(file.read_bytes())
        if not isinstance(content, dict) or content.get("format") != FORMAT["format"]:
            raise InputError("it is not a result of tonti")
        if content["format_version"] > FORMAT["format_version"]:
            raise InputError(
                f"its format, version {content['format_version']}, needs a newer tonti"
            )
        return _result(content, file.parent)


def _result(content: Mapping[str, Any], folder: Path) -> SavedResult:
    shared = {"data": content.get("data", {})}
    regions = {n: _result(shared | own, folder) for n, own in content.get("regions", {}).items()}
    if content["verdict"] not in get_args(Verdict):
        raise InputError(f"{content['verdict']!r} is no verdict")
    laws = tuple(map(_law, content["laws"]))
    return SavedResult(content["verdict"], laws, tuple(content["notes"]), regions, folder, content)


def _law(content: Mapping[str, Any]) -> Law:
    absent: Any = _Absent()
    return SavedLaw(
        _rebuilt(tuple[Equation, ...], content["equations"]),
        absent,
        absent,
        standing=content["standing"],
        unknowns=_rebuilt(tuple[Quantity, ...], content["unknowns"]),
        constants=_rebuilt(tuple[Quantity, ...], content["constants"]),
        curves={name: SavedCurve(name, curve) for name, curve in content["curves"].items()},
        typed=content.get("typed", False),
        stored_net=from_dict(content["net"]),
    )


def _rebuilt(kind: Any, content: Any) -> Any:
    """The inverse of `dataclasses.asdict`."""
    if get_origin(kind) is tuple:
        return tuple(_rebuilt(get_args(kind)[0], each) for each in content)
    if isinstance(kind, type) and is_dataclass(kind):
        hints, names = get_type_hints(kind), [f.name for f in fields(kind) if f.name in content]
        return kind(**{name: _rebuilt(hints[name], content[name]) for name in names})
    return float(content) if kind is float else content
