"""Which direction each dimension of a dataset runs along, and where its samples lie."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import xarray as xr

from ..dec import Axis, InputError
from .axes import descends, inside, make_axis, subset
from .lattices import aligned
from .loading import values_of
from .names import direction_of, is_time, split_unit
from .options import Options
from .units import parse_quantity, to_si

_T = TypeVar("_T")


class AmbiguousAxes(InputError):
    """The file does not say which axis is which. `candidates` are the orders that it allows."""

    def __init__(self, shape: Sequence[int], candidates: Sequence[Sequence[str]]) -> None:
        choices = " or ".join(f"--axes {','.join(order)}" for order in candidates[:6])
        super().__init__(
            f"the axes of the {' x '.join(map(str, shape))} array could be swapped; give {choices}"
        )
        self.shape, self.candidates = shape, candidates


class Direction(NamedTuple):
    """An axis, and for each dimension along it the samples to use and where they are stored."""

    axis: Axis
    lines: dict[str, Axis]
    stored: dict[str, slice]
    backward: set[str]


def unit_of(variable: xr.DataArray) -> str | None:
    attributes = {str(key).lower(): value for key, value in variable.attrs.items()}
    unit = attributes.get("units", attributes.get("unit"))
    if unit is None:
        return split_unit(str(variable.name))[1]
    return unit.decode(errors="replace") if isinstance(unit, bytes) else str(unit)


def along(dataset: xr.Dataset, dim: str) -> xr.DataArray | None:
    """The variable that holds a dimension's positions."""
    if dim in dataset.variables:
        return dataset[dim]
    others = [str(name) for name, v in dataset.variables.items() if v.dims == (dim,)]
    found = [
        name
        for name in others
        if (is_time(name) and name != "T")
        or (name in dataset.coords and (direction_of(name) or is_time(name)))
    ]
    return dataset[found[0]] if len(found) == 1 else None


def letters_of(dataset: xr.Dataset, labels: Sequence[str], axes: Sequence[str]) -> dict[str, str]:
    """The letter for each dimension of some fields: "t" for time, and "x", "y" or "z"."""
    first = [str(dim) for dim in dataset[labels[0]].dims]
    letters = _letters(dataset, first, axes, dataset[labels[0]].dtype.kind == "c")
    for label in labels[1:]:
        dims = [str(dim) for dim in dataset[label].dims]
        by_place = dict(zip(dims, axes, strict=False)) if len(axes) == len(dims) else {}
        for dim in set(dims) - set(letters):
            letters[dim] = _stated(dataset, dim, None) or _stated(dataset, dim, by_place.get(dim))
            letters[dim] = letters[dim] or _beside(dataset, dim, first[dims.index(dim) :], letters)
        if sorted(letters[dim] for dim in dims) != sorted(letters[dim] for dim in first):
            raise InputError(
                f"{label} and {labels[0]} lie on different axes; choose fields with --field, or "
                "give staggered coordinates one `axis` attribute or names such as x and x_half"
            )
    return letters


def _beside(
    dataset: xr.Dataset, dim: str, others: Sequence[str], letters: Mapping[str, str]
) -> str:
    """The letter of the first of `others`, if a dimension in its place is staggered with it."""
    lines = [along(dataset, each) for each in (dim, *others[:1])]
    points = [x.to_numpy() for x in lines if x is not None and x.dtype.kind in "iuf" and len(x) > 1]
    if len(points) < 2 or abs(len(points[0]) - len(points[1])) > 1:
        return ""
    own, other = points
    near = abs(own[[0, -1]] - other[[0, -1]]) < abs(np.diff(other)[[0, -1]])
    return letters[others[0]] if near.all() else ""


def _stated(dataset: xr.Dataset, dim: str, name: str | None) -> str:
    """The letter that a given name, or else the file, states; "" if neither does."""
    unit, role = None, ""
    if name is None and (variable := along(dataset, dim)) is not None:
        name, unit = split_unit(str(variable.name))[0], unit_of(variable)
        role = "t" if variable.dtype.kind in "mM" else str(variable.attrs.get("axis", "")).lower()
    if role in tuple("txyz"):
        return role
    return "t" if is_time(name or dim, unit) else direction_of(name or dim) or ""


def _letters(
    dataset: xr.Dataset, dims: list[str], axes: Sequence[str], phasor: bool
) -> dict[str, str]:
    if len(dims) == 1:
        return {dims[0]: (phasor and _stated(dataset, dims[0], None)) or "t"}
    if not 1 < len(dims) <= 4:
        raise InputError(
            f"the field has {len(dims)} axes; a grid has time and up to three of space"
        )
    if axes and len(axes) != len(dims):
        raise InputError(f"--axes needs {len(dims)} names, for {', '.join(dims)} in that order")
    names = axes if axes and set(axes) != set(dims) else [None] * len(dims)
    letters = {dim: _stated(dataset, dim, name) for dim, name in zip(dims, names, strict=True)}
    used = list(letters.values())
    static = "t" not in used and all(used) and len(set(used)) == len(used)
    if used.count("t") != 1 and not static:
        raise InputError(
            f"cannot tell which of the axes ({', '.join(dims)}) is time; "
            "name them in order with --axes, using t for time"
        )
    spare = iter(letter for letter in "xyz" if used.count(letter) != 1)
    return {
        dim: letter if letter and used.count(letter) == 1 else next(spare)
        for dim, letter in letters.items()
    }


def directions_of(
    dataset: xr.Dataset, letters: Mapping[str, str], options: Options, notes: list[str]
) -> list[Direction]:
    """Time, if there is any, and then space."""
    names = {letter: {letter} for letter in letters.values()}
    for dim, letter in letters.items():
        names[letter] |= {dim} - set(names)
    for alias, letter in zip(options.axes, letters.values(), strict=False):
        if not any(alias in own for own in names.values()):
            names[letter].add(alias)
    given = {"spacing": options.spacing, "positions": options.positions, "crop": options.crop}
    for option, by_name in given.items():
        if unknown := set(by_name).difference(*names.values()):
            raise InputError(
                f"--{option} names {min(unknown)!r}, but the axes are {', '.join(sorted(names))}"
            )
    return [
        _direction(dataset, [d for d in letters if letters[d] == c], c, names[c], options, notes)
        for c in sorted(names)
    ]


def _direction(
    dataset: xr.Dataset,
    dims: list[str],
    letter: str,
    names: set[str],
    options: Options,
    notes: list[str],
) -> Direction:
    def given(by_name: Mapping[str, _T]) -> _T | None:
        return next((by_name[name] for name in sorted(names) if name in by_name), None)

    step, places, unit = given(options.spacing), given(options.positions), given(options.units)
    own = {dim: variable for dim in dims if (variable := along(dataset, dim)) is not None}
    first = next(iter(own), dims[0])
    size = dataset.sizes[first]
    if step is not None:
        number, stated = parse_quantity(step)
        written = number * np.arange(size)
    elif places is not None:
        written, stated = places
        if len(written) != size:
            raise InputError(f"--positions gives {len(written)} values, but {letter} has {size}")
    elif own:
        written, stated = values_of(own[first].variable), unit_of(own[first])
    else:
        written, stated = np.arange(float(size)), None
        notes.append(
            f"{first} has no coordinates, so it is counted in samples; --spacing sets its step"
        )
    lines = {first: make_axis(letter, first, written, unit or stated)}
    for dim in (dim for dim in dims if dim != first):
        shift = _shift(dataset, dim, first)
        if dim in own and step is None and places is None and not shift:
            values, its_unit = values_of(own[dim].variable), unit or unit_of(own[dim]) or stated
            lines[dim] = make_axis(letter, dim, values, its_unit)
            if values.dtype.kind in "mM":
                lag = (values.min() - written.min()) / np.timedelta64(1, "s")
                lines[dim].points[:] += lag
            continue
        if dim in own and not shift:
            one, other = (values_of(own[each].variable) for each in (first, dim))
            shift = (other[0] - one[0]) / (one[1] - one[0])
        elif not shift and (shift := (size - dataset.sizes[dim]) / 2):
            notes.append(f"took {dim} to lie half a step from {first}, as their lengths suggest")
        padded = np.pad(written.astype(float), 1, "reflect", reflect_type="odd")
        values = np.interp(np.arange(dataset.sizes[dim]) + shift, np.arange(-1, size + 1), padded)
        lines[dim] = make_axis(letter, dim, values, unit or stated)

    main, parts = aligned(lines)
    if ends := given(options.crop):
        axis = lines[main]
        scale = to_si(axis.written_unit).scale
        kept = np.flatnonzero(inside(letter, axis.points[parts[main]], axis.unit, scale, ends))
        parts = {d: slice(p.start + kept[0], p.start + kept[-1] + 1) for d, p in parts.items()}
    backward = {dim for dim, line in lines.items() if descends(np.asarray(line.written))}
    stored = {
        dim: slice(len(lines[dim]) - p.stop, len(lines[dim]) - p.start) if dim in backward else p
        for dim, p in parts.items()
    }
    lines = {dim: subset(line, parts[dim]) for dim, line in lines.items()}
    return Direction(lines[main], lines, stored, backward)


def _shift(dataset: xr.Dataset, dim: str, first: str) -> float:
    """Ocean models number all their points alike, and state the staggering in an attribute."""
    one, other = (dataset[each] for each in (first, dim))
    if one.size and other.size and one.to_numpy()[0] != other.to_numpy()[0]:
        return 0.0
    return other.attrs.get("c_grid_axis_shift", 0) - one.attrs.get("c_grid_axis_shift", 0)


def bounds_of(dataset: xr.Dataset, dim: str, direction: Direction) -> np.ndarray | None:
    """The ends of the cells on a dimension, from CF bounds, in the terms of its axis."""
    variable, line = along(dataset, dim), direction.lines[dim]
    name = variable is not None and variable.attrs.get("bounds", variable.encoding.get("bounds"))
    if variable is None or name not in dataset.variables:
        return None
    order, stored = -1 if dim in direction.backward else 1, direction.stored[dim]
    centres = values_of(variable.variable)[stored][::order]
    ends = values_of(dataset[name].variable.transpose(dim, ...))[stored][::order]
    steps = (ends - centres[:, None]) / (centres[-1] - centres[0])
    return line.points[:, None] + steps * np.ptp(line.points)
