"""The scale at which a medium's coefficient is best defined, by the error on held-out data.

Each candidate maps the coefficient from the rest of the data. All maps are then tested on the same
rows, so a wide neighbourhood gains nothing by filtering the test's noise.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import torch

from ..inet.algebra import linear_combination
from ..inet.local import LocalDesign, scale_at, spreads_on
from ..inet.medium import Medium
from ..inet.record import InTime
from ..inet.scale import Scale
from ..inet.snapshots import Snapshots, modes_within
from .survey import Survey

Varied = Literal["length", "duration", "degree"]

_TEST_SHARE = 0.3
_ENTRIES = 1_000_000
_DURATIONS = (0.35, 0.6, 1.6, 2.5)
_DEGREES = (2, 4, 6, 8)
_POOLINGS = 0.6 * 1.5 ** np.arange(11)


class Trial(NamedTuple):
    """`length` and `duration` are windows in the data's units; no duration at one frequency.

    `error` is the share of the law's side in space that is left.
    """

    varied: Varied
    length: float
    duration: float
    degree: int
    error: float


def sweep(survey: Survey) -> list[Trial]:
    """Lengths first; then, at the best length, degrees and durations. Empty for scant data.

    Every third mode is held out, so that the test sees the same pulse as the map. Modes belong to
    one duration, so durations are tested on blocks of instants instead.
    """
    record, sides, design = survey.record, survey.sides, survey.overall.design
    if sides.modes < 2:
        return []
    order = np.arange(sides.modes)
    kept, held = order < modes_within(_ENTRIES, sides.valid.size), order % 3 == 1
    train, test = sides.of_modes(kept & ~held), sides.of_modes(kept & held)
    judge = Medium(replace(design, snapshots=test), 1)
    duration = (
        record.duration.window * record.data.lines[0].step if isinstance(record, InTime) else 0.0
    )

    def tried(medium: Medium, widths: list[float]) -> Iterator[tuple[Trial, np.ndarray]]:
        for width in widths:
            trial = Trial("length", _length(medium, width), duration, _degree(medium), 0.0)
            yield trial, _errors(judge, medium, width)

    spreads = [s for s in spreads_on(train, record.like) if s < survey.spread and not survey.fixed]
    scales = [scale_at(train, record.like, spread) for spread in spreads] + [survey.scale]
    widths = [0.0, *_POOLINGS[design.nodes.reach / 4 >= _POOLINGS].tolist()]
    lengths = [
        pair for s in scales[:-1] for pair in tried(Medium(LocalDesign.of(train, s), 1), [0.0])
    ]
    lengths += tried(Medium(replace(design, snapshots=train), 1), widths)
    common = np.isfinite([errors for _, errors in lengths]).all(axis=0) & survey.overall.informed
    if not common.any():
        return []

    def share(errors: np.ndarray, of: Medium) -> float:
        known = common & np.isfinite(errors)
        return float(errors[known].sum() / max(of.signal[known].sum(), 1e-300))

    trials = [trial._replace(error=share(errors, judge)) for trial, errors in lengths]
    index = int(np.argmin([trial.error for trial in trials]))
    best, scale = trials[index], scales[min(index, len(spreads))]
    width = widths[max(index - len(spreads), 0)]

    def error(snapshots: Snapshots, scale: Scale, judge: Medium) -> float:
        return share(_errors(judge, Medium(LocalDesign.of(snapshots, scale), 1), width), judge)

    trials.append(best._replace(varied="degree"))
    for degree in (q for q in _DEGREES if q < best.degree):
        lower = tuple(replace(shape, degree=degree) for shape in scale)
        trials.append(
            best._replace(varied="degree", degree=degree, error=error(train, lower, judge))
        )
    if not isinstance(record, InTime) or not (parts := _in_blocks(record)):
        return trials
    rest = zip(survey.columns[1:], survey.coefficients[1:].tolist(), strict=True)
    columns, own = [survey.columns[0], linear_combination(rest)], record.duration
    judge = Medium(replace(design, snapshots=parts[1].snapshots(columns)), 1)
    for window in sorted({own.window, *(int(own.window * factor) | 1 for factor in _DURATIONS)}):
        other = parts[0].changed(duration=replace(own, window=window))
        if window >= min(own.window, 5) and other.rows:
            left, length = (
                error(other.snapshots(columns), scale, judge),
                duration * window / own.window,
            )
            trials.append(best._replace(varied="duration", duration=length, error=left))
    return trials


def _in_blocks(record: InTime) -> tuple[InTime, InTime] | None:
    """The record's instants to train on and to test on, in as short blocks as hold some rows."""
    count = len(record.data.axes[0])
    cycles = max(int(_TEST_SHARE * count / (1.5 * record.duration.width)), 1)
    held = abs((np.arange(count) + 0.5) / count * cycles % 1 - 0.5) < _TEST_SHARE / 2
    training, testing = (record.changed(allowed=part, entries=_ENTRIES) for part in (~held, held))
    return (training, testing) if training.rows and testing.rows else None


def _errors(judge: Medium, medium: Medium, width: float) -> np.ndarray:
    """The squared residual at each of the judge's nodes under another medium's map."""
    values = medium.design.nodes.on_points(
        np.where(medium.design.used, medium.fit(width)[0], np.nan)
    )
    nodes = judge.design.nodes
    both = torch.from_numpy(np.stack([np.nan_to_num(values), np.isfinite(values)]))
    sums, weights = nodes.rows(both, [""])[""].numpy()
    known = weights > 0.5 * np.median(weights)
    return np.where(known, judge.power((sums / np.where(known, weights, 1))[None])[0], np.nan)


def _length(medium: Medium, width: float) -> float:
    """The window of a neighbourhood as wide as the rows and their pooling together."""
    nodes = medium.design.nodes
    windows = [
        shape.window * axis.step for shape, axis in zip(nodes.scale, nodes.space, strict=True)
    ]
    return float(np.mean(windows) * np.hypot(1, width / nodes.spread))


def _degree(medium: Medium) -> int:
    return min(shape.degree for shape in medium.design.nodes.scale)
