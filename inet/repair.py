"""Spikes and missing samples, replaced by what their neighbours imply."""

from dataclasses import replace

import numpy as np

from ..dec import Axis, InputError, Measurement
from ..dec.sites import Sites
from .noise import sample_lines

_REACH = 4
_DEGREE = 5
_MOST_MISSING = 0.3
_SPIKE_DEVIATIONS = 7.0
_SPIKE_SHARE = 0.02
"""A spike is at least this share of the field's range: smaller ones harm no fit."""
_ISOLATION = 0.45
_COMPARABLE = 0.3
_BLOCK_SAMPLES = 2_000_000


def repaired(data: Measurement) -> Measurement:
    """The measurement without its defects, and with notes on them."""
    fields, notes = [], list(data.notes)
    for field in data.fields:
        values = field.values
        if missing := values.size - np.count_nonzero(np.isfinite(values)):
            if missing > _MOST_MISSING * values.size:
                raise InputError(
                    f"{missing} of the {values.size} values of {field.name} are missing"
                )
            values = _filled(np.where(np.isfinite(values), values, np.nan), data, field.name)
            notes.append(f"filled {missing} missing values of {field.name} from their neighbours")
        if len(spikes := _spikes(values, data)):
            values = np.where(np.isfinite(field.values), values, np.nan)
            values.flat[spikes] = np.nan
            values = _filled(values, data, field.name)
            notes.append(f"replaced {len(spikes)} spikes in {field.name} from their neighbours")
        fields.append(replace(field, values=values))
    return replace(data, fields=tuple(fields), notes=tuple(notes))


def _spikes(values: np.ndarray, data: Measurement) -> np.ndarray:
    """The flat indices of single samples that jump out of their course in time and back."""
    time = data.lines[0]
    if time.reach < 4 * _REACH:
        return np.zeros(0, int)
    trial = sample_lines(values, 0, 100_000)
    errors = abs(_surprise(trial, time))
    typical = np.quantile(errors[errors > 0], 0.8) / 1.28 if errors.any() else 0
    threshold = max(
        _SPIKE_DEVIATIONS * typical, _SPIKE_SHARE * np.ptp(np.quantile(trial, [0.001, 0.999]))
    )
    lines, found = values.reshape(len(values), -1), []
    for start in range(0, lines.shape[1], count := max(1, _BLOCK_SAMPLES // len(lines))):
        errors = _surprise(lines[:, start : start + count], time)
        instant, line = np.nonzero(abs(errors) > threshold)
        # A lone spike surprises both its neighbours by half as much; a step or a swing does not.
        near = (
            errors[(instant + np.arange(-2, 3)[:, None]).clip(0, len(lines) - 1), line]
            / errors[instant, line]
        )
        lone = np.linalg.norm(near - np.array([[0], [-0.5], [1], [-0.5], [0]]), axis=0) < _ISOLATION
        found.append(instant[lone] * lines.shape[1] + start + line[lone])
    spikes = np.concatenate(found)
    if data.sites is None or not len(spikes):
        return spikes
    return spikes[~_amid_swings(spikes, lines, time, data.sites, float(threshold) / 2)]


def _amid_swings(
    spikes: np.ndarray, lines: np.ndarray, time: Axis, sites: Sites, least: float
) -> np.ndarray:
    """Which spikes have a neighbour that swings at the same instant, and not as a spike does.

    Where a solver rings, many samples swing, and some of those look lone by chance.
    """
    instant, line = np.divmod(spikes, len(sites))
    owner, beside = sites.adjacency[line].nonzero()
    needed, column = np.unique(np.r_[line, beside], return_inverse=True)
    sizes = abs(_surprise(lines[:, needed], time))
    own = sizes[instant, column[: len(line)]]
    sizes[instant + np.arange(-1, 2)[:, None], column[: len(line)]] = 0
    swings = sizes[instant[owner], column[len(line) :]] > (_COMPARABLE * own).clip(least)[owner]
    return np.bincount(owner, swings, len(spikes)) > 0


def _surprise(lines: np.ndarray, time: Axis) -> np.ndarray:
    """Each sample less the line through its two neighbours; zero at the ends of stretches."""
    before, after = np.diff(time.points)[:-1], np.diff(time.points)[1:]
    share = (before / (before + after)).astype(lines.dtype)[:, None]
    errors = np.zeros_like(lines)
    errors[1:-1] = lines[1:-1] - lines[:-2] - share * (lines[2:] - lines[:-2])
    errors[[end - side for end in time.breaks for side in (0, 1)]] = 0
    return errors


def _filled(values: np.ndarray, data: Measurement, name: str) -> np.ndarray:
    """Interpolate in time, or else in space; with a lower degree where few samples are left."""
    for degree in (_DEGREE, 3, 1):
        for index, axis in enumerate(data.lines):
            holes = np.argwhere(np.isnan(values))
            for start in range(0, len(holes), 100_000):
                _fill_along(values, holes[start : start + 100_000], axis, index, degree)
            if not np.isnan(values).any():
                return values
    if data.sites:
        known, neighbours = np.isfinite(values), data.sites.adjacency
        counts = known @ neighbours
        means = np.nan_to_num(values) @ neighbours / np.where(counts, counts, np.nan)
        values = np.where(known, values, means)
    if missing := np.isnan(values).sum():
        raise InputError(f"{name} lacks {missing} values in gaps too wide to bridge")
    return values


def _fill_along(values: np.ndarray, holes: np.ndarray, axis: Axis, index: int, degree: int) -> None:
    own, width = holes[:, index], min(2 * _REACH + 1, len(axis))
    places = (own - _REACH).clip(0, len(axis) - width)[:, None] + np.arange(width)
    window = values[tuple(places if i == index else holes[:, [i]] for i in range(values.ndim))]
    stretch = np.searchsorted(axis.breaks, np.c_[own, places], side="right")
    known = np.isfinite(window) & (stretch[:, 1:] == stretch[:, :1])
    usable = known.sum(axis=1) > degree + 1
    offsets = (axis.points[places] - axis.points[own, None])[usable] / (_REACH * axis.step)
    basis = np.polynomial.polynomial.polyvander(offsets, degree) * known[usable, :, None]
    weights = (basis @ np.linalg.inv(basis.mT @ basis)[..., :1])[..., 0]
    # Reaching far past the last known sample would multiply its noise.
    steady = np.square(weights).sum(axis=1) < (3 if degree > 1 else 10)
    estimates = (weights * np.nan_to_num(window[usable])).sum(axis=1)
    values[tuple(holes[usable][steady].T)] = estimates[steady]
