"""A measurement rid of its defects: small holes are filled, and wide ones are left out."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import ndimage

from ..dec import Field, InputError, Measurement
from .colour import detrended
from .coverage import compact, coverage
from .defects import activity_of, all_alive, clipped, dead_points, noisy_points, silent_instants
from .filling import Penalty, extended, fill, fill_points, penalties_for
from .gains import without_gains
from .noise import estimate_noise
from .spikes import spikes_in

_MOST_SCATTERED = 0.6
_WIDE = (3, 4, 6, 9, 14)
"""The side of the smallest hole that is left out, raised while that leaves too little."""
_ROOM, _ENOUGH = 18, 0.15
_SPIKE_PASSES = 3
_FEW = 0.005


def repaired(data: Measurement) -> Measurement:
    """The measurement with finite values, with what is `unmeasured`, and with notes on both."""
    if data.unmeasured is not None:
        return data
    notes, given = list(data.notes), data.fields
    data = replace(data, fields=tuple(map(_with_nan, given)))
    calm = _without_spikes(data, spikes := [])
    # Spikes hide silence, and the edge of a silence can look like spikes.
    for silence in (silences := _silences(calm, data, notes)):
        data = replace(data, fields=tuple(_blanked(field, silence) for field in data.fields))
    data = _without_spikes(data, notes) if silences else calm
    notes += [] if silences else spikes
    data = replace(data, fields=tuple(_unclipped(field, notes) for field in data.fields))
    changed = (
        f.values for f, old in zip(data.fields, given, strict=True) if f.values is not old.values
    )
    if any(np.isnan(values.max()) for values in changed):
        data = _filled(_without_dead_sites(data, notes) if data.sites else data, notes)
    fields = tuple(without_gains(field, data, notes) for field in data.fields)
    return replace(data, fields=fields, notes=tuple(notes))


def _counted(count: int | np.integer, noun: str) -> str:
    return f"{count} {noun}{'s' * int(count != 1)}"


def _blanked(field: Field, where: np.ndarray) -> Field:
    return replace(field, values=np.where(where, np.nan, field.values))


def _with_nan(field: Field) -> Field:
    if field.values.dtype.kind == "f" and np.isfinite(np.vdot(field.values, field.values)):
        return field
    known = np.isfinite(field.values)
    if not known.any():
        raise InputError(f"all {known.size} values of {field.name} are missing")
    return field if known.all() and field.values.dtype.kind == "f" else _blanked(field, ~known)


def _without_spikes(data: Measurement, notes: list[str]) -> Measurement:
    fields = []
    for field in data.fields:
        values, count = field.values, 0
        # A spike can hide its neighbour.
        for _ in range(_SPIKE_PASSES):
            if not len(spikes := spikes_in(values, data)):
                break
            values, count = values if count else values.copy(), count + len(spikes)
            values.flat[spikes] = np.nan
        fields.append(replace(field, values=values))
        notes += [f"removed {_counted(count, 'spike')} from {field.name}"] * bool(count)
    return replace(data, fields=tuple(fields))


def _silences(data: Measurement, spiky: Measurement, notes: list[str]) -> list[np.ndarray]:
    """One field may well rest while another moves, so only what is silent in all of them goes."""
    found, fields = [], [field.values for field in data.fields]
    instants = reduce(np.logical_and, (silent_instants(values, data) for values in fields))
    if instants.any() and not instants.all():
        notes.append(f"ignored {_counted(instants.sum(), 'silent instant')} of {len(instants)}")
        found.append(instants.reshape(-1, *[1] * (len(data.axes) - 1)))
        fields = [values[~instants] for values in fields]
    if data.space and not all(all_alive(values.reshape(len(values), -1)) for values in fields):
        traces = [(values, activity_of(values.reshape(len(values), -1))) for values in fields]
        dead = reduce(np.logical_and, (dead_points(*each, data) for each in traces))
        # Of a noisy point's samples, the search for spikes leaves the calm ones.
        raw = (field.values[~instants] if found else field.values for field in spiky.fields)
        noisy = reduce(np.logical_or, map(noisy_points, raw, (each[1] for each in traces)))
        for points, cause in ((dead, "no signal"), (noisy & ~dead, "only noise")):
            if points.any():
                notes.append(f"ignored {_counted(points.sum(), 'point')} that recorded {cause}")
                found.append(points)
    return found


def _unclipped(field: Field, notes: list[str]) -> Field:
    if (rails := clipped(field.values)) is None:
        return field
    notes.append(f"ignored {rails.sum()} values of {field.name} that are clipped at its extremes")
    return _blanked(field, rails)


def _without_dead_sites(data: Measurement, notes: list[str]) -> Measurement:
    """The mesh less the cells around groups of dead points; lone dead points stay, to be filled."""
    sites, dead = data.sites, _any_missing(data).all(axis=0)
    if sites is None or not dead.any():
        return data
    cores = dead & (sites.adjacency @ (1.0 * ~dead) <= 1)
    wide = dead & (cores | (sites.adjacency @ (1.0 * cores) > 0))
    if not wide.any():
        return data
    if not (cells := sites.cells_within(~wide)).any():
        raise InputError("every cell of the mesh has a point whose values are missing")
    part, kept = sites.part(cells)
    notes.append(f"left out {len(sites) - len(kept)} points of the mesh, in holes too wide to fill")
    fields = tuple(replace(field, values=field.values[:, kept]) for field in data.fields)
    return replace(data, axes=(*data.lines, part), fields=fields)


def _any_missing(data: Measurement) -> np.ndarray:
    return reduce(np.logical_or, (np.isnan(field.values) for field in data.fields))


def _wide_holes(data: Measurement) -> Iterator[np.ndarray]:
    """What lies in or at a box of missing samples, for ever larger boxes."""
    missing = _any_missing(data)
    if data.sites:
        missing &= ~missing.all(axis=0)
    missing = compact(missing)
    for side in _WIDE:
        box = np.array([side] * len(data.lines) + [1] * bool(data.sites))
        cores = ndimage.minimum_filter(missing, box, mode="mirror")
        if not cores.any():
            yield cores
            return
        # The ragged rim of a hole could be filled only by extrapolation.
        yield compact(missing & ndimage.maximum_filter(cores, np.where(box > 1, box + 5, 1)))


def _filled(data: Measurement, notes: list[str]) -> Measurement:
    room = [min(_ROOM, axis.reach) for axis in data.lines]
    trials = []
    for wide in _wide_holes(data):
        trials.append((coverage(wide, room), wide))
        if trials[-1][0] >= _ENOUGH * (2 if len(trials) == 1 else 1):
            break
    share, wide = trials[-1]
    if not share:
        raise InputError(
            f"{_any_missing(data).mean():.0%} of the samples are missing, "
            "and no neighbourhood fits between the gaps"
        )
    fields = tuple(_field_filled(field, wide, data, notes) for field in data.fields)
    if not wide.any():
        return replace(data, fields=fields)
    notes.append(
        f"left out {wide.mean():.1%} of the samples, in holes too wide to fill, "
        "and every neighbourhood that touches them"
    )
    return replace(data, fields=fields, unmeasured=wide)


def _field_filled(field: Field, wide: np.ndarray, data: Measurement, notes: list[str]) -> Field:
    values = np.where(wide, np.nan, field.values).astype(float, order="C", copy=False)
    holes = np.isnan(values) & ~wide
    if (share := holes.mean() / (1 - wide.mean())) > _MOST_SCATTERED:
        raise InputError(f"{share:.0%} of the values of {field.name} are missing, too many to fill")
    gain = 1.0
    if share:
        notes.append(
            f"filled {_counted(holes.sum(), 'missing value')} of {field.name} from neighbours"
        )
        penalties = penalties_for(values, data.lines)
        _fill(values, holes, penalties, data)
        if len(data.lines) > 1 and (dead := (holes | wide).all(axis=0) & holes).any():
            # Offsets and drifts, which differ from point to point, tell nothing about a dead one.
            moving = detrended(values, 2)
            values -= moving
            moving[dead] = np.nan
            in_space = penalties_for(moving, data.lines)
            fill(moving, np.flatnonzero(dead), [each for each in in_space if each[0]])
            values += moving
        gain = _noise_gain(holes, wide, penalties, data) if share > _FEW else 1.0
    values = extended(values, wide) if wide.any() else values
    return replace(field, values=values, noise_gain=gain)


def _fill(
    values: np.ndarray, holes: np.ndarray, penalties: list[Penalty], data: Measurement
) -> None:
    dead = np.asarray(holes.all(axis=0)) & bool(data.space)
    fill(values, np.flatnonzero(holes & ~dead), penalties)
    if data.sites and dead.any():
        fill_points(values, dead, data.sites)
    elif dead.any():
        fill(values, np.flatnonzero(holes & dead), [each for each in penalties if each[0]])


def _noise_gain(
    holes: np.ndarray, wide: np.ndarray, penalties: list[Penalty], data: Measurement
) -> float:
    """The level of white noise after filling: under wide weights, over that in differences.

    A filled sample repeats its neighbours' noise, which raises the first and lowers the second.
    """
    before = np.random.default_rng(0).standard_normal(holes.shape, np.float32)
    after = np.where(holes | wide, np.nan, before)
    _fill(after, holes, penalties, data)
    after = np.where(wide, 0, after)
    before *= ~wide
    measured = replace(data, unmeasured=wide if wide.any() else None)
    spreads = [1.0] * len(data.lines) + [0.0] * bool(data.sites)
    smooth, rough = (
        measure(after) / measure(before)
        for measure in (
            lambda values: ndimage.gaussian_filter(values, spreads, mode="constant").std(),
            lambda values: estimate_noise(values, measured).level,
        )
    )
    return float(max(smooth / rough, 1))
