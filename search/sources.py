"""Transducers and heaters: places where the field is strongest and the law's residual feeds it."""

from typing import NamedTuple

import numpy as np

from ..inet.local import LocalDesign
from ..inet.medium import Medium
from ..inet.record import AtOneFrequency, Record
from ..inet.terms import Column, Term
from .flaws import size_of

_MOST_SOURCES = 8
_LOUD, _ABOVE_TYPICAL = 0.3, 2.0
_UNEXPLAINED = 0.02
_WORK = 0.15
_TAIL = 1e-3


class Source(NamedTuple):
    """`size` is the diameter of the `nodes` that it disturbs, and of the `points` among them."""

    position: np.ndarray
    size: float
    nodes: np.ndarray
    points: np.ndarray


def find_sources(medium: Medium, record: Record, lead: Column) -> list[Source]:
    """For a medium with one unknown. A flaw may trap waves and be loud, but it does no work."""
    nodes, width, free = medium.design.nodes, medium.widths[2], medium.design.used.copy()
    local = medium.fit(medium.widths[1])
    loudness, left, noise, signal = medium.pooled(
        np.stack([medium.design.gram[0, 0], *medium.power(local), medium.signal]), width
    )
    sources: list[Source] = []
    while len(sources) < _MOST_SOURCES and free.any():
        loud = loudness >= max(
            _LOUD * loudness[free].max(), _ABOVE_TYPICAL * np.median(loudness[free])
        )
        usual = noise + max(np.median(((left - noise) / (abs(signal) + 1e-300))[free]), 0) * signal
        suspect = free & loud & (left > 3 * usual) & (left - usual > _UNEXPLAINED * signal)
        if not suspect.any():
            break
        top = int(np.where(suspect, left, 0).argmax())
        labels = nodes.regions(free & (left > np.maximum(_TAIL * left[top], 2 * usual)))
        inside, typical = labels == labels[top], np.median(local[0, free])
        if inside.mean() > 0.25 or _work(medium, record, lead, inside, typical) < _WORK:
            break
        weights = left[inside] - usual[inside]
        position = weights @ nodes.positions[inside] / weights.sum()
        points = nodes.on_points(1.0 * inside) > 0.5
        sources.append(Source(position, size_of(nodes, inside), inside, points))
        free &= ~inside
    return sources


def _work(
    medium: Medium, record: Record, lead: Column, inside: np.ndarray, unknown: float
) -> float:
    """The correlation of the residual with the lead's integral in time: force with velocity."""
    slower = {
        Term(t.function, t.along.replace("t", "", 1)): w for t, w in lead.items() if "t" in t.along
    }
    if not slower:
        return 0.0
    design = medium.design
    other = LocalDesign(record.snapshots([lead, slower]), design.nodes, design.used)
    residual = (design.values[0] + design.values[1] / unknown).numpy()[:, inside]
    velocity = other.values[1].numpy()[:, inside]
    work = np.vdot(residual, velocity) / (
        np.linalg.norm(residual) * np.linalg.norm(velocity) + 1e-300
    )
    # A complex amplitude does not say which way time runs.
    return float(abs(work) if isinstance(record, AtOneFrequency) else work)
