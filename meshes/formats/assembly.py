"""Several pieces as one: steps of the same mesh follow in time, different meshes lie in space."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...dec import InputError
from .model import TAGS, Fields, Piece, counted

_Samples = dict[str, dict[float | None, np.ndarray]]


def at_time(piece: Piece, time: float) -> Piece:
    return replace(piece, times=np.array([time], float))


def numbered_if_untimed(frames: list[Piece], numbers: Iterable[float]) -> list[Piece]:
    """Frames that state no time, or all the same one, take these numbers as their times."""
    stated = {time for frame in frames for time in frame.times.tolist()}
    if all(len(frame.times) for frame in frames) and len(stated) >= min(len(frames), 2):
        return frames
    if any(len(frame.times) > 1 for frame in frames):
        return frames
    note = "numbered the steps, since they state no times of their own"
    return [
        replace(at_time(frame, number), notes=[*frame.notes, note])
        for frame, number in zip(frames, numbers, strict=True)
    ]


def series(frames: Iterable[Piece]) -> Piece:
    """Frames of one mesh, each with any steps and fields. Steps that a field lacks are NaN."""
    first, notes, times, overwritten = None, [], set(), set()
    on_points: _Samples = {}
    on_cells: _Samples = {}
    for frame in frames:
        first = first or frame
        if not _same_mesh(first, frame):
            where = f"at t = {frame.times[0]:g}" if len(frame.times) else "between steps"
            change = "moves" if _same_cells(first, frame) else "changes"
            raise InputError(f"the mesh {change} {where}; a series needs one fixed mesh")
        notes += frame.notes
        times.update(frame.times.tolist())
        for samples, fields in ((on_points, frame.point_fields), (on_cells, frame.cell_fields)):
            overwritten |= _collect(samples, fields, frame.times)
    if first is None:
        raise InputError("the series has no steps")
    if overwritten:
        notes.append(f"kept the later values of {counted(len(overwritten), 'step')} stored twice")
    ordered = np.array(sorted(times))
    if len(ordered) > 1:
        notes += [
            f"took {name!r}, which only one step has, as static"
            for name, steps in (*on_points.items(), *on_cells.items())
            if len(steps) == 1 and None not in steps
        ]
    return replace(
        first,
        times=ordered,
        point_fields={name: _stacked(name, steps, ordered) for name, steps in on_points.items()},
        cell_fields={name: _stacked(name, steps, ordered) for name, steps in on_cells.items()},
        notes=notes,
    )


def _collect(samples: _Samples, fields: Fields, times: np.ndarray) -> set[float | None]:
    """File each step of each field under its time; return the times whose values were replaced."""
    overwritten = set()
    for name, values in fields.items():
        steps = samples.setdefault(name, {})
        instants = times.tolist() if len(values) == len(times) else [None]
        for time, step in zip(instants, values, strict=True):
            if time in steps and not np.array_equal(steps[time], step, equal_nan=True):
                overwritten.add(time)
            steps[time] = step
    return overwritten


def _stacked(name: str, steps: dict[float | None, np.ndarray], times: np.ndarray) -> np.ndarray:
    sample = next(iter(steps.values()))
    if len(steps) == 1:
        return sample[None]
    if any(step.shape != sample.shape for step in steps.values()):
        raise InputError(f"the field {name!r} changes its size between steps")
    stack = np.empty((len(times), *sample.shape))
    for index, time in enumerate(times.tolist()):
        stack[index] = steps.get(time, steps.get(None, np.nan))
    return stack


def _equal(first: np.ndarray, second: np.ndarray) -> bool:
    return first is second or np.array_equal(first, second, equal_nan=True)


def _same_cells(first: Piece, second: Piece) -> bool:
    return len(first.cells) == len(second.cells) and all(
        a[0] == b[0] and _equal(a[1], b[1]) for a, b in zip(first.cells, second.cells, strict=True)
    )


def _same_mesh(first: Piece, second: Piece) -> bool:
    return _equal(first.points, second.points) and _same_cells(first, second)


def sharing_mesh(frames: Iterable[Piece]) -> list[Piece]:
    """The frames, without a copy of the mesh in each."""
    kept: list[Piece] = []
    for frame in frames:
        if kept and _same_mesh(kept[0], frame):
            frame.points, frame.cells = kept[0].points, kept[0].cells
        kept.append(frame)
    return kept


def combine(pieces: Sequence[Piece]) -> Piece:
    """Pieces of unknown relation: those on one mesh are its steps, the rest its other parts."""
    groups: list[list[Piece]] = []
    for piece in pieces:
        group = next((group for group in groups if _same_mesh(group[0], piece)), None)
        if group:
            group.append(piece)
        else:
            groups.append([piece])
    return join([_overlaid(group) for group in groups])


def _overlaid(group: list[Piece]) -> Piece:
    # Passing over a grid that only defines the mesh saves a copy of the series.
    filled = [p for p in group if p.point_fields or p.cell_fields or p.notes or len(p.times)]
    return series(filled) if len(filled) > 1 else (filled or group)[0]


def join(pieces: Sequence[Piece]) -> Piece:
    """Parts of one mesh side by side. A field is NaN on the parts that lack it."""
    notes = [note for piece in pieces for note in piece.notes]
    pieces = [piece for piece in pieces if len(piece.points)]
    if not pieces:
        return Piece(np.empty((0, 3)), [], notes=notes)
    if len(pieces) == 1:
        return replace(pieces[0], notes=notes)
    for piece in pieces:
        check(piece)
    # Parts may list different cells on the very same points, as DOLFINx's tags do.
    owners = [next(p for p in pieces if _equal(p.points, piece.points)) for piece in pieces]
    distinct = list(dict.fromkeys(owners))
    starts = np.cumsum([0, *(len(piece.points) for piece in distinct)])
    point_starts = [starts[distinct.index(owner)] for owner in owners]
    cell_starts = np.cumsum([0, *(piece.cell_count for piece in pieces)])
    times = np.unique(np.concatenate([piece.times for piece in pieces]))
    steps = [np.searchsorted(times, piece.times) for piece in pieces]
    width = max(piece.points.shape[1] for piece in pieces)

    def joined(parts: list[Fields], offsets: Iterable[int], size: int) -> Fields:
        fields: Fields = {}
        for part, start, own_steps in zip(parts, offsets, steps, strict=True):
            for name, values in part.items():
                if name not in fields:
                    static = all(len(other[name]) == 1 for other in parts if name in other)
                    shape = (1 if static else len(times), size, *values.shape[2:])
                    fields[name] = np.full(shape, np.nan)
                if values.shape[2:] != fields[name].shape[2:]:
                    raise InputError(f"the field {name!r} has different components in two pieces")
                rows = own_steps if len(values) > 1 else slice(None)
                fields[name][rows, start : start + values.shape[1]] = values
        return fields

    return Piece(
        np.concatenate([padded(piece.points, width) for piece in distinct]),
        [
            (kind, nodes + start)
            for piece, start in zip(pieces, point_starts, strict=True)
            for kind, nodes in piece.cells
        ],
        times,
        joined([piece.point_fields for piece in pieces], point_starts, starts[-1]),
        joined([piece.cell_fields for piece in pieces], cell_starts[:-1], cell_starts[-1]),
        {tag: name for piece in pieces for tag, name in piece.tag_names.items()},
        notes,
        np.concatenate(
            [
                start + (np.zeros(len(p.points), int) if p.partitions is None else p.partitions)
                for p, start in zip(distinct, starts, strict=False)
            ]
        ),
    )


def tag_by_sets(piece: Piece, sets: dict[str, np.ndarray]) -> None:
    """Number named sets of cells from 1. A cell takes the smallest set that holds it."""
    if not sets:
        return
    tags = np.full(piece.cell_count, np.nan)
    for tag, rows in sorted(enumerate(sets.values(), 1), key=lambda entry: -len(entry[1])):
        if not np.isnan(tags[rows]).all():
            piece.notes.append("tagged the cells that are in several sets by the smallest")
        tags[rows] = tag
    piece.cell_fields[TAGS] = tags[None]
    piece.tag_names = dict(enumerate(sets, 1))


def padded(vectors: np.ndarray, width: int) -> np.ndarray:
    """Vectors with zeros for their missing last components."""
    return np.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, width - vectors.shape[-1])])


def check(piece: Piece) -> None:
    """Refuse cells and fields that do not fit the points."""
    count = len(piece.points)
    for _, nodes in piece.cells:
        if nodes.size and not 0 <= nodes.min() <= nodes.max() < count:
            raise InputError(f"a cell refers to a point that is not among the {count} points")
    if not np.isfinite(piece.times).all():
        raise InputError("a step's time is not a finite number")
    for fields, size, noun in (
        (piece.point_fields, count, "point"),
        (piece.cell_fields, piece.cell_count, "cell"),
    ):
        for name, values in fields.items():
            if values.ndim < 2 or values.shape[1] != size:
                found = counted(values.shape[1] if values.ndim > 1 else 1, "value")
                raise InputError(f"the field {name!r} has {found} for {counted(size, noun)}")
            if len(values) not in (1, len(piece.times)):
                raise InputError(
                    f"the field {name!r} has {len(values)} steps for {len(piece.times)} times"
                )
