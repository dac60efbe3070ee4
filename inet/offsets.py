"""What to take from a record with an offset or a drift at each point, before a law is run on it."""

import numpy as np
from scipy import sparse

_MOST_LAGS = 48
_MOST_NOISE = 2.0
_TAPER = 8.0


def earlier_blend(values: np.ndarray, terms: int, history: int, horizon: int) -> np.ndarray | None:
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


def tapered_trend(values: np.ndarray, terms: int, times: np.ndarray) -> np.ndarray:
    """Each point's polynomial in time, under weights that keep oscillations out of it."""
    basis = np.vander((times - times.mean()) / np.ptp(times), terms)
    roots = np.sqrt(np.kaiser(len(times), _TAPER))
    trend = (np.linalg.pinv(roots[:, None] * basis) * roots) @ values.reshape(len(times), -1)
    return (basis @ trend).reshape(values.shape)
