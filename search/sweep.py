"""The scale at which a medium's coefficient is best defined, by the error on held-out instants.

Each candidate maps the coefficient from the other instants. All maps are then tested on the same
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
from ..inet.noise import sample_lines
from ..inet.record import InTime
from ..inet.scale import Scale
from ..inet.snapshots import Snapshots
from .survey import Survey

Varied = Literal["length", "duration", "degree"]

_TEST_SHARE = 0.3
_DURATIONS = (0.35, 0.6, 1.7, 2.8)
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
    """Lengths first; then, at the best length, durations and degrees. Empty for scant data."""
    if not (parts := _split(survey)):
        return []
    train, test, others, duration = parts
    like, used = survey.record.like, survey.overall.design.used
    judge = Medium(LocalDesign(test, survey.overall.design.nodes, used), 1)
    widest = Medium(LocalDesign.of(train, survey.scale), 1)
    spreads = [] if survey.fixed else [s for s in spreads_on(train, like) if s < survey.spread]
    candidates = [
        (Medium(LocalDesign.of(train, scale_at(train, like, s)), 1), 0.0) for s in spreads
    ]
    widths = [0.0, *_POOLINGS[widest.design.nodes.reach / 4 >= _POOLINGS].tolist()]
    candidates += [(widest, width) for width in widths]

    errors = [_errors(judge, *candidate) for candidate in candidates]
    common = np.isfinite(errors).all(axis=0) & survey.overall.informed
    if not common.any():
        return []
    signal = max(judge.signal[common].sum(), 1e-300)
    trials = [
        Trial(
            "length",
            _length(medium, width),
            duration,
            _degree(medium),
            error[common].sum() / signal,
        )
        for (medium, width), error in zip(candidates, errors, strict=True)
    ]
    best = min(trials, key=lambda trial: trial.error)
    chosen, width = candidates[trials.index(best)]
    nodes = chosen.design.nodes

    def trial(varied: Varied, design: LocalDesign, **changes: float) -> Trial:
        error = _errors(judge, Medium(design, 1), width)
        error = np.where(np.isfinite(error), error, errors[trials.index(best)])
        return best._replace(varied=varied, error=error[common].sum() / signal, **changes)

    trials += [best._replace(varied="duration")] * bool(duration) + [best._replace(varied="degree")]
    for other, snapshots in others:
        trials.append(
            trial("duration", LocalDesign(snapshots, nodes, chosen.design.used), duration=other)
        )
    for degree in _DEGREES:
        if degree < best.degree:
            scale: Scale = tuple(replace(shape, degree=degree) for shape in nodes.scale)
            trials.append(trial("degree", LocalDesign.of(train, scale), degree=degree))
    return trials


def _split(
    survey: Survey,
) -> tuple[Snapshots, Snapshots, Iterator[tuple[float, Snapshots]], float] | None:
    """Snapshots to train on and to test on, those of other durations, and their own duration."""
    record, sides = survey.record, survey.sides
    if not isinstance(record, InTime):
        train, test = (replace(sides, values=half) for half in sides.values.split(1, dim=1))
        return train, test, iter(()), 0.0
    rest = zip(survey.columns[1:], survey.coefficients[1:].tolist(), strict=True)
    columns, step = [survey.columns[0], linear_combination(rest)], record.data.lines[0].step
    changes = np.square(
        np.gradient(np.nan_to_num(sample_lines(record.data.fields[0].values, 0, 200_000)), axis=0)
    )
    # A decay's tail is silence, so blocks are cut half by time and half by activity.
    progress = np.cumsum(changes.sum(axis=1) / max(changes.sum(), 1e-300) + 1 / len(changes)) / 2
    for cycles in (3, 2, 1):
        held = abs(progress * cycles % 1 - 0.5) < _TEST_SHARE / 2
        training, testing = replace(record, allowed=~held), replace(record, allowed=held)
        if training.rows and testing.rows and len(testing.rows) >= 3 * cycles - 2:
            break
    else:
        return None

    def others() -> Iterator[tuple[float, Snapshots]]:
        own = record.duration
        for window in sorted(
            {int(own.window * factor) | 1 for factor in _DURATIONS} - {own.window}
        ):
            other = replace(training, duration=replace(own, window=window))
            if window >= min(own.window, 5) and other.rows:
                yield window * step, other.snapshots(columns)

    return (
        training.snapshots(columns),
        testing.snapshots(columns),
        others(),
        record.duration.window * step,
    )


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
