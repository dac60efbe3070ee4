"""The colour map and its limits that suit some values."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from .rulers import spread
from .subjects import RESIDUAL_COLOURS, Subject, known


def palette(values: Any) -> tuple[tuple[float, float], str]:
    """Limits and a colour map; a diverging one, centred on zero, for values of both signs."""
    values = known(_sample(values))
    # A few spikes would leave the rest in one colour.
    low, high = map(float, np.quantile(values, [0.001, 0.999]))
    margin = (high - low) / 2 or np.inf
    low, high = max(float(values.min()), low - margin), min(float(values.max()), high + margin)
    if min(-low, high) > 0.2 * max(-low, high):
        return (-max(-low, high), max(-low, high)), "RdBu_r"
    if high - low <= 1e-6 * abs(high):
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    return (low, high), "viridis"


def _sample(values: Any) -> np.ndarray:
    """Enough of a long recording to choose its colours."""
    if values.ndim < 2 or values.size < 2_000_000:
        return np.real(np.asarray(values))
    return np.real([np.asarray(values[index]) for index in spread(len(values), 24)])


def shaded(subject: Subject, name: str) -> Subject:
    """A subject with the label and the colours that go with the name of a result's map."""
    if name != "residual":
        return replace(subject, name=re.sub(r"(.*)_stderr$", r"standard error of \1", subject.name))
    values = known(subject.values)
    # A range of at least a factor five, above rounding error, keeps noise from looking like flaws.
    usual = float(np.median(values))
    # Each instant averages fewer rows, so its noise reaches further.
    scatter = 20 * float(np.median(abs(values - usual))) * (subject.times is not None)
    limits = usual / 2, max(float(values.max()), 2.5 * usual, usual + scatter, 1e-6)
    return replace(subject, name="relative residual", limits=limits, colours=RESIDUAL_COLOURS)


def about_median(subject: Subject) -> Subject:
    """A coefficient's map, white where it has its usual value and red where it is lower."""
    usual = subject.usual
    # Noise of a few tenths of a percent stays pale.
    reach = max(*abs(np.subtract(subject.limits, usual)), 0.02 * abs(usual))
    if reach > abs(usual):
        return subject
    return replace(subject, limits=(usual - reach, usual + reach), colours="RdBu")
