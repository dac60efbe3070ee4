"""Several recordings of one experiment, joined end to end with a break between them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..dec import Axis, Field, InputError, Measurement
from ..dec.fields import Lattice
from ..dec.sites import Sites
from ..dec.stored import EndToEnd, has_values
from .lattices import same_lattice


def joined(recordings: Sequence[Measurement]) -> Measurement:
    """The fields that all have, on a time axis whose `clock` keeps each one's own times."""
    first = recordings[0]
    if len(recordings) == 1:
        return first
    for number, other in enumerate(recordings, 1):
        _check_axes(first, other, number)
    named = [{field.name: field for field in each.fields} for each in recordings]
    shared = [name for name in named[0] if all(name in fields for fields in named)]
    if not shared:
        raise InputError(
            "the recordings have no field in common: "
            + "; ".join(dict.fromkeys(", ".join(fields) for fields in named))
        )
    notes = [*dict.fromkeys(note for each in recordings for note in each.notes)]
    if partial := sorted(set().union(*named) - set(shared)):
        notes.append(f"left out {', '.join(partial)}: not in every recording")
    return replace(
        first,
        axes=(_time([each.lines[0] for each in recordings]), *first.axes[1:]),
        fields=tuple(_field([fields[name] for fields in named]) for name in shared),
        notes=(*notes, f"read {len(recordings)} recordings, which share one law"),
        files=tuple(dict.fromkeys(file for each in recordings for file in each.files)),
    )


def _check_axes(first: Measurement, other: Measurement, number: int) -> None:
    if other.shape[0] < 2:
        raise InputError(f"recording {number} has one instant; several are joined along time")
    if first.space != other.space or not all(map(_same, first.axes[1:], other.axes[1:])):
        raise InputError(f"recording {number} lies on other points of space than the first")
    one, its = first.lines[0], other.lines[0]
    if one.unit != its.unit:
        raise InputError(
            f"time is in {one.unit or 'no unit'} in the first recording and in "
            f"{its.unit or 'no unit'} in recording {number}; --unit t=UNIT sets it for all"
        )
    if [x.widths is None for x in one.others] != [x.widths is None for x in its.others]:
        raise InputError(f"recording {number} is staggered in time unlike the first")


def _same(one: Axis | Sites, other: Axis | Sites) -> bool:
    if one.unit != other.unit or one.points.shape != other.points.shape:
        return False
    if isinstance(one, Axis) and isinstance(other, Axis):
        pairs = map(same_lattice, one.lattices, other.lattices)
        return len(one.others) == len(other.others) and all(pairs)
    return np.allclose(one.points, other.points, rtol=0, atol=1e-4 * one.step)


def _time(times: Sequence[Axis]) -> Axis:
    shifts, breaks, end, count = [], [], None, 0
    for time in times:
        shifts.append(0 if end is None else end + time.step - time.points[0])
        breaks += [count + index for index in (0, *time.breaks)]
        end, count = time.points[-1] + shifts[-1], count + len(time)
    # Counting from the first instant keeps the digits of a short step after a date.
    origin = times[0].points[0]

    def lattice(parts: Sequence[Lattice]) -> Lattice:
        points = [p.points + (shift - origin) for p, shift in zip(parts, shifts, strict=True)]
        widths = [part.widths for part in parts if part.widths is not None]
        return Lattice(np.concatenate(points), np.concatenate(widths) if widths else None)

    own, *others = map(lattice, zip(*(time.lattices for time in times), strict=True))
    clock = np.concatenate([time.points if time.clock is None else time.clock for time in times])
    unit, label = times[0].unit, times[0].label
    return Axis("t", own.points, unit, tuple(breaks[1:]), label, others=tuple(others), clock=clock)


def _field(parts: Sequence[Field]) -> Field:
    first = parts[0]
    if len(units := {part.unit or "no unit" for part in parts if has_values(part.values)}) > 1:
        raise InputError(
            f"the recordings give {first.label} in {' and '.join(sorted(units))}; "
            f"--unit {first.name}=UNIT sets it for all"
        )
    if len({part.lattices for part in parts}) > 1:
        raise InputError(f"{first.label} is not measured in the same way in every recording")
    return replace(first, values=EndToEnd([part.values for part in parts]))
