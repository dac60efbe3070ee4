"""What is done to the fields of all recordings together: idle ones go, and angles are unwrapped."""

from dataclasses import replace

import numpy as np

from ..dec import Axis, Field, InputError, Measurement
from ..dec.stored import extent, has_values
from .axes import subset
from .names import is_angle, symbol_for

_TURN = 2 * np.pi


def without_idle_fields(data: Measurement) -> Measurement:
    """The measurement without fields that are constant or mostly missing, if others remain."""
    if len(data.fields) == 1:
        return data
    reasons = {field.name: reason for field in data.fields if (reason := _idle(field.values))}
    if len(reasons) == len(data.fields):
        if "constant" not in reasons.values():
            return data
        raise InputError(f"every field is {' or '.join(sorted(set(reasons.values())))}")
    notes = [
        f"left out {f.label}, which is {reasons[f.name]}" for f in data.fields if f.name in reasons
    ]
    fields = tuple(field for field in data.fields if field.name not in reasons)
    return replace(data, fields=fields, notes=(*data.notes, *notes))


def _idle(values: np.ndarray) -> str | None:
    known, low, high = extent(values)
    if known <= values.size // 20:
        return "mostly missing" if known else "empty"
    return "constant" if low == high else None


def without_missing_instants(data: Measurement) -> Measurement:
    """A series needs no filling, since its steps may be uneven."""
    for field in data.fields:
        if not has_values(field.values):
            raise InputError(f"every value of {field.label} is missing")
    if len(data.axes) > 1:
        return data
    kept = np.asarray(np.isfinite([field.values for field in data.fields]).all(axis=0))
    if kept.all():
        return data
    if not kept.any():
        raise InputError("no instant has a value for every field; choose fields with --field")
    note = f"left out {(~kept).sum()} of {len(kept)} instants, which have missing values"
    fields = tuple(replace(field, values=field.values[kept]) for field in data.fields)
    return replace(
        data, axes=(subset(data.lines[0], kept),), fields=fields, notes=(*data.notes, note)
    )


def with_real_fields(data: Measurement) -> Measurement:
    """A complex field that changes in time becomes two real ones."""
    fields, notes, taken = [], [], {field.name for field in data.fields}
    for field in data.fields:
        if field.values.dtype.kind != "c" or data.shape[0] == 1:
            fields.append(field)
            continue
        names = [symbol_for(f"{field.name}{part}", taken) for part in ("re", "im")]
        for name, part in zip(names, (np.real(field.values), np.imag(field.values)), strict=True):
            fields.append(replace(field, name=name, values=np.ascontiguousarray(part)))
        notes.append(f"{field.label} is complex; {' and '.join(names)} are its two parts")
    return replace(data, fields=tuple(fields), notes=(*data.notes, *notes))


def with_plain_angles(data: Measurement) -> Measurement:
    """The angles of a series in radians, without the jumps of a whole turn."""
    if len(data.axes) > 1:
        return data
    notes: list[str] = []
    fields = tuple(_angle(field, data.lines[0], notes) for field in data.fields)
    return replace(data, fields=fields, notes=(*data.notes, *notes))


def _angle(field: Field, time: Axis, notes: list[str]) -> Field:
    if field.unit not in (None, "rad"):
        return field
    values, named = field.values.astype(float), is_angle(field.name) or is_angle(field.label)
    if field.unit is None and _wraps(values, 360, time, named):
        notes.append(f"took {field.label} to be in degrees; --unit {field.name}=rad says it is not")
        field, values = replace(field, values=np.radians(values), unit="rad"), np.radians(values)
    if not _wraps(values, _TURN, time, named or field.unit == "rad"):
        return field
    notes.append(f"unwrapped {field.label}, which jumps by whole turns")
    parts = [np.unwrap(values[start:stop]) for start, stop in time.stretches]
    middle = np.angle(np.exp(1j * values).mean())
    parts = [part - _TURN * np.round((part.mean() - middle) / _TURN) for part in parts]
    return replace(field, values=np.concatenate(parts), unit="rad")


def _wraps(values: np.ndarray, turn: float, time: Axis, known_angle: bool) -> bool:
    """Whether the values fill one turn, and run on smoothly if its ends are joined."""
    steps = np.delete(np.diff(values), np.array(time.breaks, int) - 1) / turn
    jumps = abs(steps) > 0.5
    if not jumps.any() or np.ptp(values) > 1.25 * turn or abs(values).max() > 1.15 * turn:
        return False
    joined = abs(steps - np.round(steps))
    if known_angle:
        return bool(np.mean(joined > 0.3) < 0.02 and np.median(joined[jumps]) < 0.3)
    # A square wave of this height is flat between its edges, and a sawtooth lands elsewhere.
    beside = np.flatnonzero(jumps[1:] & ~jumps[:-1])
    misses = abs((steps - np.round(steps))[beside + 1] - steps[beside])
    filled = np.histogram(values, 12)[0] > 0
    smooth = len(beside) and np.median(misses) <= 3 * np.median(abs(np.diff(steps))) + 1e-4
    at_an_end = min(abs(values.max() / turn - end) for end in (0.5, 1)) < 0.05
    return bool(smooth and at_an_end and joined.max() < 0.2 and filled[[1, -2]].any())
