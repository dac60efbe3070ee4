"""The sizes and degrees at which the rivals of the integral form are tried."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..dec import Measurement
from ..dec.sites import Sites
from .observation import Observation
from .rival_rows import Kind, Rule

PAPER_SIZE, PAPER_DEGREE = 25, 3
_SIZES = {"differences": (1, 2, 3, 4), "polynomial": (5, 7, 9, 13), "box": (5, 7, 9, 13)}
_DEGREES = {"differences": (2, 4), "polynomial": (2, 4, 6), "box": (3, 5)}
_WIDEST_WAVES = {"differences": 0.5, "polynomial": 2.5, "box": 2.0}
"""Beyond this many of the signal's wavelengths, a size has lost the signal."""
_GROWTH, _LONGEST_LADDER = 1.4, 12


def paper_rule(data: Measurement) -> Rule:
    """A cubic in each coordinate over a box of 25 samples, or of as many as an axis has."""
    return sized_rule("box", np.full(len(data.axes), PAPER_SIZE), PAPER_DEGREE, data)


def _odd_within(size: float, reach: int) -> int:
    return min(int(size) | 1, (reach - 2) | 1)


def _waves(observation: Observation) -> np.ndarray:
    """The samples in a typical wave on each axis, at most twice as many as the axis has."""
    data = observation.data
    each = [profile.samples_per_wave(data) for profile in observation.profiles.values()]
    return np.minimum(np.min(each, axis=0), [2 * axis.reach for axis in data.axes])


def rules(kind: Kind, observation: Observation, orders: Sequence[int]) -> list[Rule]:
    """The settings worth trying: each degree at each size, alike on all axes or in proportion
    to the signal's wavelength on each."""
    waves, found = _waves(observation), []
    room = [axis.reach // 2 + 3 for axis in observation.data.axes]
    extra = 2 * ((max(orders) - 1) // 2) * (kind != "differences")
    degrees = {degree + extra for degree in _DEGREES[kind]}
    degrees |= {1} if kind == "differences" and observation.data.sites else set()
    for ratios in (np.ones(len(waves)), waves / waves.min()):
        for size in _ladder(kind, (_WIDEST_WAVES[kind] * waves / ratios).min()):
            for degree in sorted(degrees):
                rule = sized_rule(kind, np.minimum(size * ratios, room), degree, observation.data)
                found += [rule] * _has_room(rule, orders, observation.data)
    return list(dict.fromkeys(found))


def nearby_rules(rule: Rule, orders: Sequence[int], data: Measurement) -> list[Rule]:
    """The rule made longer and shorter in time alone, and in space alone."""
    in_time = np.arange(len(data.axes)) == 0
    changes = [factor**axes for axes in (in_time, ~in_time) for factor in (1 / _GROWTH, _GROWTH)]
    found = (sized_rule(rule.kind, change * rule.sizes, rule.degree, data) for change in changes)
    return [each for each in found if _has_room(each, orders, data)]


def _has_room(rule: Rule, orders: Sequence[int], data: Measurement) -> bool:
    """Like the integral form, a rival leaves half of each axis to move in."""
    widths = (rule.width(index, order) for index, order in enumerate(orders))
    fits = all(width <= axis.reach // 2 + 4 for width, axis in zip(widths, data.axes, strict=True))
    return fits and (rule.kind == "differences" or min(rule.sizes) > rule.degree)


def sized_rule(kind: Kind, sizes: np.ndarray, degree: int, data: Measurement) -> Rule:
    """The rule with the nearest sizes that suit the axes."""
    own = [
        (1 if isinstance(axis, Sites) else max(round(size), 1))
        if kind == "differences"
        else _odd_within(size, axis.reach)
        for size, axis in zip(sizes, data.axes, strict=True)
    ]
    return Rule(kind, tuple(own), degree)


def _ladder(kind: Kind, widest: float) -> Iterator[float]:
    yield from _SIZES[kind]
    size = _SIZES[kind][-1]
    growth = max(_GROWTH, (widest / size) ** (1 / _LONGEST_LADDER))
    while (size := size * growth) <= 1.01 * widest:
        yield size


def usual_rule(kind: Kind, observation: Observation, size: int | None, degree: int | None) -> Rule:
    """Where no answer is known to tune by: plain differences, or polynomials that are as wide as
    the signal's band allows."""
    data = observation.data
    if kind == "differences":
        return sized_rule(kind, np.full(len(data.axes), size or 1), degree or 2, data)
    degree = degree or max(_DEGREES[kind])
    edges = np.max([[band.edge for band in p.bands] for p in observation.profiles.values()], axis=0)
    widest = [axis.reach // 3 for axis in data.axes]
    # A polynomial follows a sinusoid over about 1.5 radians for each degree.
    sizes = np.minimum(1.5 * degree / edges, widest).clip(degree + 1)
    return sized_rule(kind, np.full(len(edges), size) if size else sizes, degree, data)
