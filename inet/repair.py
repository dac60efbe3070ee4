"""A measurement rid of its defects: spikes, silences, saturation, holes, delays and gains."""

from dataclasses import replace
from functools import reduce

import numpy as np

from ..dec import Field, InputError, Measurement
from .defects import activity_of, all_alive, clipped, dead_points, noisy_points, silent_instants
from .delays import without_delays
from .gains import without_gains
from .holes import counted, without_holes
from .spikes import spikes_in

_SPIKE_PASSES = 3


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
        data = without_holes(data, notes)
    data = without_delays(data, notes)
    fields = tuple(without_gains(field, data, notes) for field in data.fields)
    return replace(data, fields=fields, notes=tuple(notes))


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
        notes += [f"removed {counted(count, 'spike')} from {field.name}"] * bool(count)
    return replace(data, fields=tuple(fields))


def _silences(data: Measurement, spiky: Measurement, notes: list[str]) -> list[np.ndarray]:
    """One field may well rest while another moves, so only what is silent in all of them goes."""
    found, fields = [], [field.values for field in data.fields]
    instants = reduce(np.logical_and, (silent_instants(values, data) for values in fields))
    if instants.any() and not instants.all():
        notes.append(f"ignored {counted(instants.sum(), 'silent instant')} of {len(instants)}")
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
                notes.append(f"ignored {counted(points.sum(), 'point')} that recorded {cause}")
                found.append(points)
    return found


def _unclipped(field: Field, notes: list[str]) -> Field:
    if (rails := clipped(field.values)) is None:
        return field
    notes.append(f"ignored {rails.sum()} values of {field.name} that are clipped at its extremes")
    return _blanked(field, rails)
