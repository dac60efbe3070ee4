"""A labelled dataset as a measurement: chosen fields, time first, in SI."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from ..dec import Axis, Field, InputError, Measurement
from ..dec.sites import Sites
from .axes import descends, make_axis
from .names import direction_of, is_time, split_unit, symbol_for
from .units import parse_quantity, to_si

_BLOCK_SAMPLES = 4_000_000


def from_dataset(
    dataset: xr.Dataset,
    fields: Sequence[tuple[str | None, str]],
    axes: Sequence[str],
    spacing: Mapping[str, str | float],
    sites: Sites | None = None,
) -> Measurement:
    """`fields` pairs a symbol, or None, with a variable's name; empty means every measured one.

    With `sites`, the dimension that is not time runs over the points of that mesh.
    """
    notes: list[str] = []
    dataset = dataset.squeeze(drop=True)
    labels = [_find(dataset, name) for _, name in fields] or _measured(dataset, notes)
    dims = [str(dim) for dim in dataset[labels[0]].dims]
    if odd := [label for label in labels if set(dataset[label].dims) != set(dims)]:
        raise InputError(
            f"{odd[0]} and {labels[0]} lie on different axes; choose fields with --field"
        )
    names = _axis_names(dataset, dims, axes)
    if unknown := set(spacing) - {*names, *names.values(), *axes}:
        raise InputError(
            f"--spacing names {min(unknown)!r}, "
            f"but the axes are {', '.join(sorted(names.values()))}"
        )
    aliases = (
        dict(zip(dims, axes, strict=True))
        if len(axes) == len(dims) and set(axes) != set(dims)
        else {}
    )
    dims.sort(key=names.__getitem__)
    steps = [
        next((spacing[n] for n in (names[d], aliases.get(d, d), d) if n in spacing), None)
        for d in dims
    ]
    written = [
        _coordinate(dataset, dim, step, notes)
        for dim, step in zip(dims[:1] if sites else dims, steps, strict=False)
    ]
    arrays = [_load(dataset[label], dims) for label in labels]

    missing = np.asarray(np.isnan(arrays).any(axis=0)) if len(dims) == 1 else np.zeros(0, bool)
    if 0 < missing.sum() < len(missing):
        notes.append(
            f"left out {missing.sum()} of {len(missing)} instants, which have missing values"
        )
        arrays, written = [a[~missing] for a in arrays], [(written[0][0][~missing], written[0][1])]
    grid: list[Axis | Sites] = [
        make_axis(names[dim], dim, *each) for dim, each in zip(dims, written, strict=False)
    ]
    grid += [sites] if sites else []
    backward = tuple(i for i, (points, _) in enumerate(written) if descends(points))

    taken, chosen = [letter for axis in grid for letter in axis.name], []
    for index, (label, values) in enumerate(zip(labels, arrays, strict=True)):
        if not fields and len(labels) > 1 and values.min() == values.max():
            notes.append(f"left out {label}, which is constant")
            continue
        asked = fields[index][0] if fields else None
        taken.append(symbol_for(asked or label, taken))
        if asked and taken[-1] != asked:
            raise InputError(f"{asked!r} cannot be a field's symbol here; try {taken[-1]!r}")
        scale, offset, unit = to_si(_unit(dataset[label]))
        if (scale, offset) != (1, 0):
            values = values.astype(float if offset else values.dtype) * scale + offset
        chosen.append(
            Field(taken[-1], np.ascontiguousarray(np.flip(values, backward)), unit, label)
        )
    if not chosen:
        raise InputError("every field is constant")
    return Measurement(tuple(grid), tuple(chosen), tuple(notes))


def _unit(variable: xr.DataArray) -> str | None:
    unit = variable.attrs.get("units", variable.attrs.get("unit"))
    return None if unit is None else str(unit)


def _find(dataset: xr.Dataset, wanted: str) -> str:
    names = [str(name) for name in dataset.data_vars]
    bare = split_unit(wanted)[0]
    for matches in (
        [n for n in names if n == wanted],
        [n for n in names if n.lower() == bare.lower()],
    ):
        if len(matches) == 1:
            return matches[0]
    raise InputError(f"there is no field {wanted!r}; the fields are {', '.join(names) or 'none'}")


def _measured(dataset: xr.Dataset, notes: list[str]) -> list[str]:
    numeric = {
        str(name): v for name, v in dataset.data_vars.items() if v.dtype.kind in "iufc" and v.ndim
    }
    if not numeric:
        raise InputError("there is no field of numbers")
    largest = max(numeric.values(), key=lambda variable: variable.size)
    labels = [
        name
        for name, v in numeric.items()
        if v.ndim == largest.ndim
        and not (v.ndim == 1 and v.dims[0] not in dataset.coords and is_time(name, _unit(v)))
    ]
    if others := [
        str(name) for name in dataset.data_vars if name not in labels and not is_time(str(name))
    ]:
        notes.append(f"left out {', '.join(others)}: not numbers on the whole grid")
    return labels or list(numeric)


def _along(dataset: xr.Dataset, dim: str) -> xr.DataArray | None:
    """The variable that holds a dimension's positions."""
    if dim in dataset.variables:
        return dataset[dim]
    others = [str(name) for name, v in dataset.variables.items() if v.dims == (dim,)]
    found = [
        name for name in others if is_time(name) or (name in dataset.coords and direction_of(name))
    ]
    return dataset[found[0]] if len(found) == 1 else None


def _axis_names(dataset: xr.Dataset, dims: list[str], axes: Sequence[str]) -> dict[str, str]:
    """The letter for each dimension: "t" for time, and "x", "y" or "z"."""
    if len(dims) == 1:
        return {dims[0]: "t"}
    if not 1 < len(dims) <= 4:
        raise InputError(
            f"the field has {len(dims)} axes; a grid has time and up to three of space"
        )
    if axes and len(axes) != len(dims):
        raise InputError(f"--axes needs {len(dims)} names, for {', '.join(dims)} in that order")
    letters: dict[str, str | None] = {}
    for index, dim in enumerate(dims):
        along = _along(dataset, dim)
        name, unit, role = dim, None, ""
        if axes and set(axes) != set(dims):
            name = axes[index]
        elif along is not None:
            name, unit = str(along.name), _unit(along)
            role = "t" if along.dtype.kind in "mM" else str(along.attrs.get("axis", "")).lower()
        letters[dim] = (
            role if role in tuple("txyz") else "t" if is_time(name, unit) else direction_of(name)
        )
    used = list(letters.values())
    if used.count("t") != 1:
        raise InputError(
            f"cannot tell which of the axes ({', '.join(dims)}) is time; "
            "name them in order with --axes, using t for time"
        )
    spare = iter(letter for letter in "xyz" if used.count(letter) != 1)
    return {
        dim: letter if letter and used.count(letter) == 1 else next(spare)
        for dim, letter in letters.items()
    }


def _coordinate(
    dataset: xr.Dataset, dim: str, step: str | float | None, notes: list[str]
) -> tuple[np.ndarray, str | None]:
    along = _along(dataset, dim)
    if step is not None:
        number, unit = parse_quantity(step)
        return number * np.arange(dataset.sizes[dim]), unit
    if along is None:
        notes.append(
            f"{dim} has no coordinates, so it is counted in samples; --spacing sets its step"
        )
        return np.arange(float(dataset.sizes[dim])), None
    return along.to_numpy(), _unit(along)


def _load(variable: xr.DataArray, dims: list[str]) -> np.ndarray:
    """The values with `dims` in order, read in blocks so that decoding needs no second copy."""
    if variable.dtype.kind not in "iufc":
        raise InputError(f"{variable.name} does not hold numbers")
    stored = np.dtype(variable.encoding.get("dtype", variable.dtype))
    # Single precision holds 16-bit samples, unless an offset uses up its digits.
    span = abs(variable.encoding.get("scale_factor", 1)) * 2**16
    compact = (
        np.can_cast(stored, np.float32) and abs(variable.encoding.get("add_offset", 0)) <= span
    )
    values = np.empty([variable.sizes[dim] for dim in dims], np.float32 if compact else float)
    target = values.transpose([dims.index(str(dim)) for dim in variable.dims])
    chunk = (variable.encoding.get("chunksizes") or [1])[0]
    length = max(1, _BLOCK_SAMPLES * len(target) // max(values.size, 1) // chunk) * chunk
    imaginary = 0.0
    for start in range(0, len(target), length):
        block = variable.variable[start : start + length].to_numpy()
        target[start : start + length] = block.real
        imaginary = max(imaginary, abs(block.imag).max() if block.dtype.kind == "c" else 0)
    if imaginary and imaginary > 1e-3 * np.nanmax(abs(values)):
        raise InputError(
            f"{variable.name} is complex; give its real and imaginary parts as two fields"
        )
    return values
