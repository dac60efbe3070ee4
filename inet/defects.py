"""Samples that hold a number but no measurement: dead or noisy points, silence, saturation."""

from math import prod
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from ..dec import Measurement
from .noise import sample_lines
from .passes import by_lines

_LEAST_LENGTH = 24
_LEAST_FOR_NOISE = 64
"""In a shorter line, chance correlates noise as much as a signal."""
_SMOOTHING = 9
_LOUDER = 4.0
_NEGLIGIBLE, _ABRUPT, _ABRUPT_IF_THIN = 1e-6, 0.01, 0.3
"""Shares of the typical power, beside a silence. A thin one may just be a standing wave's node."""
_MOST_CLIPPED = 0.4
_LONG_SILENCE = 0.05
_RUNS, _RUN, _GLANCED_SHARE = 20, 64, 6
_MOST_DOUBTFUL = 0.1


class Activity(NamedTuple):
    """For each line of samples: its variance, the part of it that neighbours share, its length."""

    variance: np.ndarray
    signal: np.ndarray
    samples: np.ndarray

    @property
    def flat(self) -> np.ndarray:
        return (self.variance == 0) & (self.samples > 2)

    @property
    def chance(self) -> np.ndarray:
        """What white noise can give as `signal`."""
        return self.variance * 4 / np.sqrt(self.samples.clip(1))

    @property
    def coherent(self) -> np.ndarray:
        return self.signal > np.maximum(self.chance, self.variance / 2)


def activity_of(lines: np.ndarray) -> Activity:
    """For (positions, lines), NaN where missing."""
    return Activity(*map(np.concatenate, zip(*by_lines(_activity, lines).values(), strict=True)))


def _activity(lines: np.ndarray) -> Activity:
    # A flat line must come out as exact zeros, which its mean would not give. Single precision
    # would underflow on the square of a picometre's noise.
    moves, count = np.subtract(lines, lines[0], dtype=float), len(lines)
    if np.isnan(totals := np.ones(count) @ moves).any():
        known = ~np.isnan(lines)
        moves = np.where(known, np.subtract(lines, np.fmax.reduce(lines), dtype=float), 0)
        count = known.sum(axis=0)
        moves -= known * (moves.sum(axis=0) / count.clip(1))
    else:
        moves -= totals / count
    sums = [np.einsum("ij,ij->j", moves[n:], moves[: len(moves) - n]) for n in range(3)]
    counts = np.broadcast_to(count, len(totals))
    shared = np.maximum(abs(sums[1]), abs(sums[2])) * len(lines) / counts.clip(1)
    return Activity(sums[0] / counts.clip(1), np.minimum(shared, sums[0]) / counts.clip(1), counts)


def all_alive(lines: np.ndarray) -> bool:
    """Whether every line shows a signal, as judged quickly: a few runs of it mostly suffice."""
    count = min(len(lines) // (_GLANCED_SHARE * _RUN), _RUNS)
    if not count:
        return False
    starts = (len(lines) - _RUN) * (2 * np.arange(count) + 1) // (2 * count)
    runs = [lines[start : start + _RUN] for start in starts]
    doubtful = ~activity_of(np.concatenate(runs) if count > 1 else runs[0]).coherent
    if doubtful.mean() > _MOST_DOUBTFUL:
        return False
    return not doubtful.any() or bool(activity_of(lines[:, doubtful]).coherent.all())


def dead_points(values: np.ndarray, traces: Activity, data: Measurement) -> np.ndarray:
    """The points that stay silent right beside points that move: dead, or off the specimen."""
    if sites := data.sites:
        # A solver holds its boundary still.
        flat = traces.flat & sites.inner
        if not flat.any() or flat.all():
            return np.zeros(len(sites), bool)
        labels = np.zeros(len(sites), int)
        labels[flat] = 1 + connected_components(sites.adjacency[flat][:, flat])[1]
        owner, beside = sites.adjacency[flat].nonzero()
        live = ~traces.flat[beside]
        power = _median_by(traces.variance[beside[live]], labels[flat][owner[live]], labels.max())
        return (power > _ABRUPT * traces.variance.mean())[labels]
    shaped = Activity(*(part.reshape(data.shape[1:]) for part in traces))
    dead = _silent(shaped, len(values) >= _LEAST_FOR_NOISE and _is_smooth_in_space(values))
    if (lone := dead & ~shaped.flat & np.logical_not(ndimage.grey_opening(dead, 2))).any():
        # At a node of the field the neighbours move, but against each other.
        places = np.argwhere(lone)
        sides = np.r_[np.eye(dead.ndim, dtype=int), -np.eye(dead.ndim, dtype=int)]
        beside = (places[:, None] + sides).clip(0, np.array(dead.shape) - 1)
        together = activity_of(values[:, *np.moveaxis(beside, -1, 0)].mean(axis=-1))
        dead[lone] = together.signal > 2 * shaped.variance[lone]
    return dead


def noisy_points(values: np.ndarray, traces: Activity) -> np.ndarray:
    """The points that record noise alone, and far more of it than those that record the signal."""
    lines, coherent = values.reshape(len(values), -1), traces.coherent
    white = (traces.signal < traces.variance / 2) & (traces.variance > 0)
    if len(lines) < _LEAST_LENGTH or coherent.mean() < 0.1 or not white.any():
        return np.zeros(values.shape[1:], bool)
    middle = np.linspace(1, len(lines) - 3, _LEAST_LENGTH).astype(int)
    # This difference is blind to a slope, and to a solver's ringing.
    bends = np.sort(
        abs(lines[middle - 1] - lines[middle] - lines[middle + 1] + lines[middle + 2]), 0
    )
    counts = np.isfinite(bends).sum(axis=0)
    rough = np.where(counts > 5, bends[counts // 2 - 1, np.arange(len(counts))], 0)
    least = max(_LOUDER * np.median(rough[coherent]), 0.1 * traces.signal[coherent].mean() ** 0.5)
    steady = rough**2 > traces.variance / 6
    return (white & steady & (rough > least)).reshape(values.shape[1:])


def silent_instants(values: np.ndarray, data: Measurement) -> np.ndarray:
    """Blank frames, and silence that starts or ends at once. No law leads out of it."""
    if not data.space:
        return _held(values) | _before_onset(values)
    if all_alive(lines := values.reshape(len(values), -1).T):
        return np.zeros(len(values), bool)
    frames = activity_of(lines)
    return _silent(frames, data.sites is None and prod(data.shape[1:]) >= _LEAST_FOR_NOISE)


def clipped(values: np.ndarray) -> np.ndarray | None:
    """The samples that an instrument held at the end of its range."""
    frames = values.reshape(len(values), -1).T
    pieces = by_lines(lambda piece: (np.fmin.reduce(piece), np.fmax.reduce(piece)), frames)
    lows, highs = map(np.concatenate, zip(*pieces.values(), strict=True))
    ends = np.fmin.reduce(lows), np.fmax.reduce(highs)
    held = (each == end for each, end in zip((lows, highs), ends, strict=True))
    if not any((each[1:] & each[:-1]).any() for each in held):
        return None
    rails = [values == end for end in ends]
    if sum(map(np.count_nonzero, rails)) > _MOST_CLIPPED * values.size:
        return None
    found = [rail for rail, end in zip(rails, ends, strict=True) if _is_cut(values, rail, end)]
    return np.any(found, axis=0) if found else None


def _is_cut(values: np.ndarray, rail: np.ndarray, end: float) -> bool:
    """Whether the field stays at an extreme value, which it meets at speed."""
    if np.count_nonzero(rail) < 4:
        return False
    stays = rail[1:] & rail[:-1]
    beside = np.r_[values[:-2][stays[1:] & ~rail[:-2]], values[2:][stays[:-1] & ~rail[2:]]]
    if not np.isfinite(beside).any():
        return False
    distances = abs(values[~rail] - end)
    level, jump = np.nanmin(distances), float(np.nanmean(abs(beside - end)))
    piled = np.count_nonzero(rail) > 5 * np.count_nonzero(distances == level)
    # Coarse rounding also gives plateaus, and a field that settles gives one.
    return bool(piled and jump > 1e-3 * np.nanmax(distances) and not _is_rounded(distances, jump))


def _is_rounded(distances: np.ndarray, jump: float) -> bool:
    levels = np.unique(distances[:: max(1, len(distances) // 100_000)])
    return len(levels) < 3 or bool(np.nanmin(np.diff(levels)) > jump / 2)


def _is_smooth_in_space(values: np.ndarray) -> bool:
    """Only then do a point's neighbours say how much it should move."""
    stride = int(np.clip(values.size // 400_000, 3, len(values) // 4))
    changes = np.diff(values[::stride], axis=0)
    lines = sample_lines(changes, values.ndim - 1, 100_000)
    return bool(np.nansum(lines[1:] * lines[:-1]) > 0.15 * np.nansum(lines**2))


def _silent(activity: Activity, with_noise: bool) -> np.ndarray:
    """The regions of a grid that are flat, or hold only noise, and that end abruptly."""
    flat, live = _without_lone_edges(activity.flat), np.greater(activity.variance, 0)
    found = np.zeros(flat.shape, bool)
    if flat.any() and live.any():
        labels, power = _beside(flat, activity.variance, live)
        found |= (power > _NEGLIGIBLE * activity.variance[live].mean())[labels]
    quiet = (activity.signal <= activity.chance) & (activity.samples > 0)
    if with_noise and quiet.any() and activity.coherent.mean() > 0.02:
        labels, power = _beside(_without_lone_edges(quiet), activity.signal, activity.samples > 0)
        cores = np.asarray(ndimage.binary_erosion(quiet, np.ones((3,) * quiet.ndim)), bool)
        thick = np.bincount(labels[cores], minlength=len(power)) > 0
        edge = quiet & np.logical_not(ndimage.binary_erosion(quiet, border_value=1))
        inside = _median_by(activity.variance[edge], labels[edge], len(power) - 1)
        least = np.where(thick, _ABRUPT, _ABRUPT_IF_THIN) * activity.signal[~quiet].mean()
        found |= (power > np.maximum(least, np.where(thick, 2, 3) * inside))[labels]
    return found


def _without_lone_edges(silent: np.ndarray) -> np.ndarray:
    """A side that is held still, or a start from rest, is part of the data."""
    kept = silent.copy()
    for axis in range(silent.ndim):
        for side, inner in ((0, 1), (-1, -2)):
            if silent.take(side, axis).all() and not silent.take(inner, axis).all():
                np.moveaxis(kept, axis, 0)[side] = False
    return kept


def _beside(regions: np.ndarray, power: np.ndarray, live: np.ndarray) -> tuple[np.ndarray, ...]:
    """Labels of the connected regions, and by label the median power just outside."""
    labels = np.zeros(regions.shape, int)
    ndimage.label(regions, output=labels)
    grown = np.asarray(ndimage.maximum_filter(labels, 3))
    rim = (grown > 0) & ~regions & live
    return labels, _median_by(power[rim], grown[rim], labels.max())


def _median_by(values: np.ndarray, labels: np.ndarray, highest: int) -> np.ndarray:
    """By label; zero for label 0 and for labels that do not occur."""
    counts = np.bincount(labels, minlength=highest + 1)
    ordered = np.r_[values[np.lexsort((values, labels))], 0]
    middle = ordered[counts.cumsum() - counts + counts // 2]
    return np.where(counts * np.arange(len(counts)) > 0, middle, 0)


def _held(series: np.ndarray) -> np.ndarray:
    """Long runs of one value in a series that otherwise changes at every step."""
    starts = np.flatnonzero(np.r_[True, np.diff(series) != 0])
    lengths = np.diff(starts, append=len(series))
    least = max(_LONG_SILENCE * len(series), _LEAST_LENGTH * np.median(lengths))
    # A tail that fades to nothing is part of the signal.
    steps = np.r_[0, np.nan_to_num(abs(np.diff(series[starts]))), 0]
    sudden = np.maximum(steps[:-1], steps[1:]) > _NEGLIGIBLE * steps.max()
    return np.repeat((lengths >= least) & sudden, lengths)


def _before_onset(series: np.ndarray) -> np.ndarray:
    """The wait for a trigger or a release: long, and left far faster than a law would leave it."""
    count = max(int(_LONG_SILENCE * len(series)), _LEAST_LENGTH)
    if count > len(series) / 3 or np.isnan(start := series[:count]).mean() > 0.5:
        return np.zeros(len(series), bool)
    scatter, offsets = np.nanstd(start), np.nan_to_num(series - np.nanmedian(start))
    away = abs(np.convolve(offsets, np.ones(_SMOOTHING) / _SMOOTHING)[: len(series)])
    if scatter > 2 * np.nanstd(np.diff(start)) or away.max() < 10 * scatter:
        return np.zeros(len(series), bool)
    onset, far = int(np.argmax(away > 2 * scatter)), int(np.argmax(away > away.max() / 2))
    return np.arange(len(series)) < (onset if onset >= max(count, 8 * (far - onset)) else 0)
