"""What to take from a record with an offset or a drift at each point, before a law is run on it."""

import numpy as np
from scipy import sparse

from ..dec import Measurement
from .observation import Observation

_MOST_LAGS = 48
_MOST_NOISE = 2.0
_TAPER = 8.0
_MANY_PERIODS = 4
_LEAD_IN = 20
"""Instants before the start that its polynomials may read."""


def offsets_of(
    source: Observation, terms: int, linear: bool, start: int | None, stop: int | None
) -> tuple[dict[str, np.ndarray], str]:
    """For each field, values that hold its points' offsets; and a note on how they were found."""
    data, time, first = source.data, source.data.lines[0], start or 0
    horizon = min(stop or len(time), len(time)) - first
    whole = np.flatnonzero(blank_instants(data)[:first]).max(initial=-1) + 1
    history = first - max(whole, *(a for a, _ in time.stretches if a <= first)) - _LEAD_IN
    period = max(profile.samples_per_wave(data)[0] for profile in source.profiles.values())
    # A blend extrapolates a drift, and with it the noise.
    if linear and time.even and (terms == 1 or _MANY_PERIODS * period > len(time)):
        blends = {f.name: _earlier_blend(f.values, terms, history, horizon) for f in data.fields}
        if found := {name: blend for name, blend in blends.items() if blend is not None}:
            return found, "the points' offsets were taken from earlier frames, and added to the run"
    return {f.name: _tapered_trend(f.values, terms, time.points) for f in data.fields}, (
        "each point's trend over the record was taken for its offset, and added to the run; "
        "unless the field oscillates about zero, this adds to the error"
    )


def blank_instants(data: Measurement) -> np.ndarray:
    """Whether nothing at all was measured, at each instant."""
    holes = np.zeros(1, bool) if data.unmeasured is None else data.unmeasured
    return np.broadcast_to(holes.reshape(len(holes), -1).all(axis=1), data.shape[0])


def _earlier_blend(values: np.ndarray, terms: int, history: int, horizon: int) -> np.ndarray | None:
    """At each instant, a blend of the frames from `horizon` to `history` steps before it.

    The blend has the record's own polynomial of `terms` terms in time. It also obeys any linear
    law that the field does, and so does what it leaves. None if there are too few such frames.
    """
    if history - horizon < terms:
        return None
    lags = np.unique(np.linspace(horizon, history, _MOST_LAGS).astype(int))
    weights = np.linalg.pinv(np.vander(lags / history, terms))[-1]
    if np.linalg.norm(weights) > _MOST_NOISE:
        return None
    count = len(values)
    blend = sparse.dia_array((np.outer(weights, np.ones(count)), -lags), shape=(count, count))
    return (blend @ values.reshape(count, -1)).reshape(values.shape)


def _tapered_trend(values: np.ndarray, terms: int, times: np.ndarray) -> np.ndarray:
    """Each point's polynomial in time, under weights that keep oscillations out of it."""
    basis = np.vander((times - times.mean()) / np.ptp(times), terms)
    roots = np.sqrt(np.kaiser(len(times), _TAPER))
    trend = (np.linalg.pinv(roots[:, None] * basis) * roots) @ values.reshape(len(times), -1)
    return (basis @ trend).reshape(values.shape)
