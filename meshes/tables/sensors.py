"""Tables with one column for each sensor, as long tables of position, time and value."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...dec import InputError
from ..names import symbol_for
from ..options import Options, Places
from ..units import is_unit, parse_number, to_si
from .typed import Table

_LEAST_SENSORS = 5
_PLACED = re.compile(
    r"(?:(.*?)[ _(\[]*(?:\bx ?=|_x ?=?|@|\bat )|x_?(?=.*[.m])|) ?"
    r"([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?) ?([a-zµμ]*)[)\]]?"
)
_MEASURE = re.compile(r"(.*?)[ _]*([-+]?\d*\.?\d+) ?([cmnuµμ]?m)")

Groups = dict[str, list[str]]
"""The columns of each field, in the order of their positions."""


def sensors_in(
    names: Sequence[str], options: Options, notes: list[str]
) -> tuple[Groups, dict[str, Places]] | None:
    """The sensors among a table's columns, by the options or by the positions in their names."""
    families = _families(names)
    if not names:
        return None
    if options.positions:
        counts = {len(places.values) for places in options.positions.values()}
        if len(counts) > 1:
            raise InputError("--positions needs as many values for each axis as there are sensors")
        return _groups(names, families, options, counts.pop()), dict(options.positions)
    if "x" in options.spacing:
        count = (
            len(options.fields)
            if len(options.fields) > 1
            else max(map(len, families.values()), default=0)
        )
        groups = _groups(names, families, options, count if count > 1 else len(names))
        return groups, {"x": Places(np.arange(float(len(next(iter(groups.values()))))), None)}
    if found := in_headers(names):
        notes.append("took the numbers in the header for positions along x")
        return found
    for columns in families.values():
        if len(columns) >= _LEAST_SENSORS and not options.fields and not options.network:
            notes.append(
                f"{columns[0]} to {columns[-1]} are separate fields; if they are sensors along "
                "a line, --positions 0,5,10,...mm or --spacing x=5mm makes them one"
            )
    return None


def in_headers(names: Sequence[str]) -> tuple[Groups, dict[str, Places]] | None:
    """Columns called 0.5, "5 mm", "x=5mm", T_5mm or "T @ 5 mm"."""
    found: dict[str, dict[tuple[float, str | None], str]] = {}
    for name in names:
        text = re.sub(r"(?<=\d),(?=\d)", ".", name)
        match = _PLACED.fullmatch(text) or _MEASURE.fullmatch(text)
        if match and (not match[3] or is_unit(match[3])):
            found.setdefault(match[1] or "u", {})[parse_number(match[2] + match[3])] = name
    places = max(found.values(), key=len, default={})
    if len(places) < _LEAST_SENSORS:
        return None
    groups = {stem: [own[p] for p in places] for stem, own in found.items() if {*own} == {*places}}
    # Zero is the same in any unit, and is often written without one.
    units = {unit for number, unit in places if number or unit}
    if {to_si(unit).unit for unit in units} not in ({"m"}, {"s"}, {None}):
        return None
    unit = min(units, key=lambda unit: to_si(unit).scale)
    values = [number * (to_si(own).scale / to_si(unit).scale) for number, own in places]
    return groups, {"x": Places(np.array(values), unit)}


def _families(names: Sequence[str]) -> Groups:
    """Names that differ in one number, by what is left of them."""
    families: dict[str, dict[int, str]] = {}
    for name in names:
        if match := re.fullmatch(r"(.*?)[ _#]*(\d+)(\D*)", name):
            stem = (match[1] + match[3]).strip(" _()[]") or "u"
            families.setdefault(stem, {})[int(match[2])] = name
    return {stem: [own[number] for number in sorted(own)] for stem, own in families.items()}


def _groups(names: Sequence[str], families: Groups, options: Options, count: int) -> Groups:
    listed = options.sensors or (options.wanted if len(options.wanted) == count else ())
    if missing := [name for name in listed if name not in names]:
        raise InputError(f"there is no column {missing[0]!r}; the columns are {', '.join(names)}")
    if listed:
        stem = next((stem for stem, own in families.items() if set(listed) <= set(own)), "u")
        return {stem: list(listed)}
    groups = {stem: own for stem, own in families.items() if len(own) == count}
    if not groups and len(names) != count:
        raise InputError(
            f"--positions gives {count} values, but there are {len(names)} columns "
            f"({', '.join(names)}); name the sensors, as in --positions {names[0]}=0mm,..."
        )
    return groups or {"u": list(names)}


def as_long(table: Table, groups: Groups, places: dict[str, Places]) -> Table:
    frame, count = table.frame, len(next(iter(groups.values())))
    # Displacements x1, x2, ... along x cannot keep the name of their axis.
    taken = {table.time or "t", *places}
    groups = {
        symbol_for(s, {*taken, *groups}) if s in taken else s: own for s, own in groups.items()
    }
    units = table.units | {axis: own.unit for axis, own in places.items()}
    for stem, columns in groups.items():
        units[stem] = table.units[columns[0]]
        if any(table.units[column] != units[stem] for column in columns):
            raise InputError(f"the sensors {columns[0]} to {columns[-1]} differ in their units")
    sensors = {column for columns in groups.values() for column in columns}
    if others := [name for name in table.numeric if name not in sensors]:
        table.notes.append(f"left out {', '.join(others)}: not among the sensors")
    times = frame[table.time].to_numpy() if table.time else np.arange(len(frame))
    long = {
        table.time or "t": times.repeat(count),
        **{axis: np.tile(own.values, len(frame)) for axis, own in places.items()},
        **{stem: frame[columns].to_numpy(float).ravel() for stem, columns in groups.items()},
    }
    return Table(pd.DataFrame(long), units, table.time, table.notes)
