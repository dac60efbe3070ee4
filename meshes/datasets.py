"""A labelled dataset as a measurement: chosen fields, time first, in SI."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import xarray as xr

from ..dec import Axis, Field, InputError, Measurement
from ..dec.fields import Lattice
from ..dec.sites import Sites
from .directions import Direction, along, bounds_of, directions_of, letters_of, unit_of
from .lattices import Placement, declared, from_cell_methods, lattice_of, with_lattices
from .loading import StoredField
from .names import direction_of, is_channel, is_time, is_trial, split_unit, symbol_for, unit_meant
from .options import NOTES, Options
from .units import combine, to_si

POINTS = "\0points"
"""The dimension that runs over the points of a mesh."""
_MOST_CHANNELS = 10_000


def recordings_in(dataset: xr.Dataset, options: Options) -> Iterator[tuple[xr.Dataset, Options]]:
    """A dataset for each trial, with a variable for each channel, if it has such dimensions."""
    dataset = dataset.squeeze(drop=True)
    if empty := [dim for dim, size in dataset.sizes.items() if not size]:
        raise InputError(f"there are no samples along {empty[0]}")
    largest = max(dataset.data_vars.values(), key=lambda variable: variable.size, default=dataset)
    dims = [str(dim) for dim in largest.dims]
    placed = len(options.axes) == len(dims) and set(options.axes) != set(dims)
    for dim, name in zip(dims, options.axes if placed else dims, strict=True):
        if len(dims) < 2 or not (is_trial(name) or _is_channel(dataset, dim, name, options)):
            continue
        rest = replace(options, axes=[axis for axis in options.axes if axis != name])
        if is_trial(name):
            parts = [dataset.isel({dim: i}, drop=True) for i in range(dataset.sizes[dim])]
        else:
            parts = [_by_channel(dataset, dim)]
        for part in parts:
            yield from recordings_in(part, rest)
        return
    yield dataset, options


def _is_channel(dataset: xr.Dataset, dim: str, name: str, options: Options) -> bool:
    """Whether a dimension tells fields apart. Sensors that have positions are a line instead."""
    placed = (
        dim in {*options.positions, *options.spacing} or to_si(unit_of(dataset[dim])).unit == "m"
    )
    flat = max(variable.ndim for variable in dataset.data_vars.values()) == 2
    if is_time(name) or placed or (flat and "x" in {*options.positions, *options.spacing}):
        return False
    node = options.network and dataset.sizes[dim] == min(dataset.sizes.values())
    return is_channel(name) or dataset[dim].dtype.kind in "OUST" or node


def _by_channel(dataset: xr.Dataset, dim: str) -> xr.Dataset:
    if dataset.sizes[dim] > _MOST_CHANNELS:
        raise InputError(f"{dim} has over {_MOST_CHANNELS:,} entries, too many for separate fields")
    stacked = [name for name, v in dataset.data_vars.items() if dim in v.dims and v.ndim > 1]
    keys = [key.decode() if isinstance(key, bytes) else str(key) for key in dataset[dim].to_numpy()]

    def label(name: object, key: str) -> str:
        alone = len(stacked) == 1 and key.isidentifier() and not direction_of(key)
        return key if alone else f"{name}{key}"

    channels = {
        label(name, key): dataset[name].isel({dim: index}, drop=True)
        for name in stacked
        for index, key in enumerate(keys)
    }
    return dataset.drop_dims(dim).assign(channels)


def from_dataset(dataset: xr.Dataset, options: Options, sites: Sites | None = None) -> Measurement:
    """With `sites`, the dimension `POINTS` runs over that mesh. Without time, t has one sample."""
    notes = list(dataset.attrs.get(NOTES, ()))
    dataset = dataset.rename(
        {key: str(key) for key in {*dataset.variables, *dataset.dims} if not isinstance(key, str)}
    )
    chosen = [(symbol, label) for symbol, name in options.fields for label in _find(dataset, name)]
    chosen = chosen or [(None, label) for label in _measured(dataset, notes)]
    labels = [label for _, label in chosen]
    letters = {"t": "t"} if sites else letters_of(dataset, labels, options.axes)
    directions = directions_of(dataset, letters, options, notes)
    space = "".join(each.axis.name for each in directions).strip("t")
    symbols = _symbols(chosen, "t" + (sites.name if sites else space))
    names = [_names(symbol, label) for symbol, label in zip(symbols, labels, strict=True)]
    for option, by_name in (("unit", options.units), ("measured", options.measured)):
        axes = {*letters, *letters.values()} if option == "unit" else ()
        if unknown := set(by_name).difference(axes, *names):
            raise InputError(
                f"--{option} names {min(unknown)!r}, but the fields are {', '.join(symbols)}"
            )

    fields, lattices = [], []
    for symbol, label, own in zip(symbols, labels, names, strict=True):
        variable = dataset[label]
        words = [options.measured[name] for name in own if name in options.measured]
        placement = (
            declared(symbol, words[0], space)
            if words
            else from_cell_methods(str(variable.attrs.get("cell_methods", "")), letters)
        )
        unit = next((options.units[name] for name in own if name in options.units), None)
        field, where = _field(dataset, label, unit, directions, placement)
        fields.append(replace(field, name=symbol))
        lattices.append(where)
    placed = [
        with_lattices(each.axis, own)
        for each, own in zip(directions, zip(*lattices, strict=True), strict=True)
    ]
    grid: list[Axis | Sites] = [axis for axis, _ in placed]
    numbers = [list(own) for own in zip(*(own for _, own in placed), strict=True)]
    if static := "t" not in letters.values():
        grid.insert(0, Axis("t", np.zeros(1)))
    fields = [
        replace(
            field,
            values=field.values[None] if static else field.values,
            lattices=(*[0] * static, *own) if any(own) else (),
        )
        for field, own in zip(fields, numbers, strict=True)
    ]
    return Measurement((*grid, sites) if sites else tuple(grid), tuple(fields), tuple(notes))


def _field(
    dataset: xr.Dataset,
    label: str,
    unit: str | None,
    directions: Sequence[Direction],
    placement: Placement,
) -> tuple[Field, list[Lattice]]:
    variable = dataset[label]
    own: Mapping[str, Direction] = {
        dim: each for each in directions for dim in each.lines if dim in variable.dims
    }
    part = variable.variable.isel({dim: each.stored[dim] for dim, each in own.items()})
    backward = [dim for dim, each in own.items() if dim in each.backward]
    scale, offset, unit = to_si(unit_meant(label, unit or unit_of(variable)))
    dims = [*own, *{POINTS}.intersection(variable.dims)]
    values: Any = StoredField(label, part, dims, backward, scale, offset)
    # Only real fields in time and on a grid are fitted block by block.
    timed = len(own) > 1 and directions[0].axis.name == "t"
    if not timed or placement.totals or values.dtype.kind == "c":
        values = np.asarray(values)
    lattices = []
    for index, (dim, each) in enumerate(own.items()):
        line = each.lines[dim]
        bounds = bounds_of(dataset, dim, each) if line.name in placement.averaged else None
        lattices.append(lattice := lattice_of(line, placement, bounds))
        if line.name in placement.totals and lattice.widths is not None:
            values = values / lattice.widths.reshape(-1, *[1] * (values.ndim - index - 1))
            unit = combine([(unit, 1), (line.unit, -1)])
    return Field(label, values, unit, label), lattices


def _names(symbol: str, label: str) -> list[str]:
    """What an option may call a field, the most particular first: E stands for Ex too."""
    vector = [symbol[:-1].rstrip("_")] if len(symbol) > 1 and symbol[-1] in "xyzXYZ" else []
    return [symbol, label, *vector]


def _symbols(chosen: Sequence[tuple[str | None, str]], letters: str) -> list[str]:
    taken = [*letters]
    for asked, label in chosen:
        taken.append(symbol_for(asked or split_unit(label)[0], taken))
        if asked and taken[-1] != asked:
            raise InputError(f"{asked!r} cannot be a field's symbol here; try {taken[-1]!r}")
    return taken[len(letters) :]


def _find(dataset: xr.Dataset, wanted: str) -> list[str]:
    names = [str(name) for name in dataset.data_vars]
    bare = split_unit(wanted)[0].rstrip("_*").lower()
    for matches in (
        [n for n in names if n == wanted],
        [n for n in names if split_unit(n)[0].lower() == bare],
    ):
        if len(matches) == 1:
            return matches
    if "*" in wanted and (matches := [n for n in names if fnmatchcase(n, wanted)]):
        return matches
    raise InputError(f"there is no field {wanted!r}; the fields are {', '.join(names) or 'none'}")


def _measured(dataset: xr.Dataset, notes: list[str]) -> list[str]:
    places = [along(dataset, str(dim)) for dim in dataset.dims]
    helpers = {variable.name for variable in places if variable is not None} | {
        v.attrs.get("bounds", v.encoding.get("bounds")) for v in dataset.variables.values()
    }
    candidates = {str(name): v for name, v in dataset.data_vars.items() if name not in helpers}
    numeric = {name: v for name, v in candidates.items() if v.dtype.kind in "iufc" and v.ndim}
    if not numeric:
        raise InputError("there is no field of numbers")
    largest = max(numeric.values(), key=lambda variable: variable.size)
    labels = [name for name, v in numeric.items() if v.ndim == largest.ndim]
    if others := [name for name in candidates if name not in labels and not is_time(name)]:
        notes.append(f"left out {', '.join(others)}: not numbers on the whole grid")
    return labels
