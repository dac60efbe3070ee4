"""The options of reading, as users give them and as they are used."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ..dec import InputError
from .units import parse_number, to_si

Names = str | Sequence[str] | None
Assignments = str | Sequence[str] | Mapping[str, Any] | None
Quantity = tuple[float, str | None]
NOTES = "\0notes"
"""The attribute of a table or a dataset that says what reading has changed so far."""


class Reading(TypedDict, total=False):
    """The options of `read`."""

    fields: Assignments
    axes: Names
    spacing: Assignments
    positions: Any
    units: Assignments
    crop: Assignments
    measured: Assignments
    values: Any
    edges: Any
    driven: Names
    decimal: str | None


class Places(NamedTuple):
    values: np.ndarray
    unit: str | None


@dataclass(frozen=True)
class Options:
    """`fields` pairs a symbol, or None, with a name; empty means every measured one.

    `sensors` are the columns that `positions` belong to, if the user named them.
    """

    fields: Sequence[tuple[str | None, str]] = ()
    axes: Sequence[str] = ()
    spacing: Mapping[str, Any] = field(default_factory=dict)
    positions: Mapping[str, Places] = field(default_factory=dict)
    sensors: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    crop: Mapping[str, tuple[Quantity | None, Quantity | None]] = field(default_factory=dict)
    measured: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    decimal: str | None = None

    @property
    def wanted(self) -> list[str]:
        return [name for _, name in self.fields]


def parsed(given: Reading) -> Options:
    fields, (positions, sensors) = _fields(given.get("fields")), _positions(given.get("positions"))
    if not sensors and any(1 < len(p.values) == len(fields) for p in positions.values()):
        fields, sensors = [], [name for _, name in fields]
    if given.get("decimal") not in (None, ".", ","):
        raise InputError("--decimal is a point or a comma")
    measured = assigned("--measured", given.get("measured"))
    return Options(
        fields,
        listed(given.get("axes")),
        assigned("--spacing", given.get("spacing")),
        positions,
        sensors,
        assigned("--unit", given.get("units")),
        {
            name: parse_range("--crop", v)
            for name, v in assigned("--crop", given.get("crop")).items()
        },
        {name: ",".join(listed(words)) for name, words in measured.items()},
        given.get("edges") is not None,
        given.get("decimal"),
    )


def listed(names: str | Iterable[Any] | None) -> list[str]:
    texts = () if names is None else [names] if isinstance(names, str) else names
    return [part.strip() for text in texts for part in str(text).split(",") if part.strip()]


def assigned(option: str, given: Assignments) -> dict[str, Any]:
    """ "a=1,b=2,3" as {"a": "1", "b": "2,3"}."""
    if isinstance(given, Mapping):
        return {str(name): value for name, value in given.items()}
    texts = [given] if isinstance(given, str) else given or ()
    parts = [p.partition("=") for text in texts for p in re.split(r",(?=[^,=]*=)", str(text))]
    if wrong := [name for name, equals, _ in parts if not equals]:
        raise InputError(f"{option} expects NAME=VALUE, not {wrong[0]!r}")
    return {name.strip(): value.strip() for name, _, value in parts}


def _fields(fields: Assignments) -> list[tuple[str | None, str]]:
    if isinstance(fields, Mapping):
        return [(symbol, str(name)) for symbol, name in fields.items()]
    texts = [fields] if isinstance(fields, str) else () if fields is None else fields
    parts = (str(text).partition("=") for text in texts)
    return [(one.strip(), rest.strip()) if equals else (None, one) for one, equals, rest in parts]


def parse_range(option: str, given: Any) -> tuple[Quantity | None, Quantity | None]:
    ends = given.split(":") if isinstance(given, str) else given
    ends = (given.start, given.stop) if isinstance(given, slice) else ends
    if np.ndim(ends) != 1 or len(ends) != 2:
        raise InputError(f"{option} expects a range such as x=10mm:40mm or t=:2s, not {given!r}")
    low, high = (None if end is None or not str(end).strip() else parse_number(end) for end in ends)
    if low and high:
        return (low[0], low[1] or high[1]), (high[0], high[1] or low[1])
    return low, high


def _positions(given: Any) -> tuple[dict[str, Places], list[str]]:
    if given is None:
        return {}, []
    texts = [given] if isinstance(given, str) else given
    if not isinstance(given, Mapping) and not any("=" in str(text) for text in texts):
        return {"x": _places(texts)}, []
    named = assigned("--positions", given)
    if all(np.ndim(value) == 0 and "," not in str(value) for value in named.values()):
        return {"x": _places(named.values())}, list(named)
    return {axis: _places(values) for axis, values in named.items()}, []


def _places(given: Any) -> Places:
    """A unit that is written once holds for all."""
    numbers = [parse_number(text) for text in listed(given)]
    units = {unit for _, unit in numbers if unit}
    if len(units) < 2:
        return Places(np.array([number for number, _ in numbers]), min(units, default=None))
    if len(kinds := {to_si(unit).unit for _, unit in numbers}) > 1:
        raise InputError("--positions needs one unit for all, or a unit of length on each")
    return Places(np.array([n * to_si(unit).scale for n, unit in numbers]), kinds.pop())
