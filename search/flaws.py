"""Regions where a medium's coefficient, or its residual, departs from the background."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from math import gamma
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import stdtrit

from ..dec.sites import Sites
from ..inet.local import REPLICATES
from ..inet.medium import Level, Medium
from ..inet.nodes import Nodes

FALSE_ALARM_RATE = 0.01
"""The chance that a flawless scan has a flaw reported."""
_LEAST_CONTRAST, _LEAST_ON_MESH = 0.004, 0.03
"""In the coefficient. The rows' own errors can reach this without any noise."""
_LEAST_SHARE = 1e-3
_LEAST_EXCESS = 2.0
_MIXTURE_DRIFT = 0.1
_ECHO = 1 / 3
_MOST_PEAKS = 400
_LEAST_TESTS = 2000
_VARIANCE_DEGREES = 1.25 * REPLICATES
"""At the edge of a map, a standard error rests on little more than its own draws."""

Evidence = Literal["coefficient", "residual"]


@dataclass(frozen=True, eq=False)
class Flaw:
    """`nodes` lie within half of its peak, and `size` is the diameter of a ball as large.

    `ratio` is the lead's coefficient there over the background's. A `partial` flaw touches what
    was not inspected, and may go on there.
    """

    position: np.ndarray
    size: float
    ratio: float
    significance: float
    evidence: Evidence
    nodes: np.ndarray
    partial: bool = False


class _Peak(NamedTuple):
    """`departure` is the map on which the flaw is outlined."""

    significance: float
    node: int
    width: float
    sign: float
    evidence: Evidence
    departure: np.ndarray


def threshold(medium: Medium) -> float:
    """The significance that chance passes in `FALSE_ALARM_RATE` of scans, by Bonferroni's bound."""
    nodes = medium.design.nodes
    tests = sum(medium.informed.sum() / max(w, 1) ** nodes.dimension for w in medium.widths)
    return -float(stdtrit(_VARIANCE_DEGREES, FALSE_ALARM_RATE / 4 / max(tests, _LEAST_TESTS)))


def least_contrast(medium: Medium) -> float:
    """Under an approximate law each wave has its own coefficient, and their mixture drifts."""
    on_mesh = isinstance(medium.design.nodes.space[0], Sites)
    return max(_LEAST_ON_MESH if on_mesh else _LEAST_CONTRAST, _MIXTURE_DRIFT * medium.misfit**0.5)


def deviation(medium: Medium, level: Level, unknown: int = 0) -> np.ndarray:
    """The standard error of an unknown, steadied by its neighbours' but never lowered."""
    logs = np.log(np.square(level.draws[unknown]).mean(axis=0) + 1e-300)
    return np.exp(np.maximum(logs, medium.mean(logs, max(2 * level.width, medium.widths[2]))) / 2)


def find_flaws(medium: Medium) -> list[Flaw]:
    """For a medium with one unknown; the most significant first."""
    nodes, informed = medium.design.nodes, medium.informed
    if informed.sum() < 10:
        return []
    background = _background(nodes, medium.fit(medium.widths[2])[0], informed)
    ratios, least = medium.estimate[0][0] / background, threshold(medium)
    peaks = [*_in_coefficient(medium, background, least), *_in_residual(medium, least)]
    peaks.sort(key=lambda peak: (peak.evidence == "residual", -peak.significance))
    flaws: list[Flaw] = []
    for peak in peaks[:_MOST_PEAKS]:
        near = _within(nodes, nodes.positions[peak.node], max(peak.width, 1)) & informed
        heights = peak.sign * peak.departure
        top = int(np.flatnonzero(near)[heights[near].argmax()])
        index = next((i for i, flaw in enumerate(flaws) if flaw.nodes[top]), None)
        if index is not None:
            significance = max(peak.significance, flaws[index].significance)
            flaws[index] = replace(flaws[index], significance=significance)
        elif heights[top] > 0:
            labels = nodes.regions((heights >= heights[top] / 2) & informed)
            _add(
                nodes, flaws, _flaw(nodes, labels == labels[top], heights, ratios, peak), peak, top
            )
    border = nodes.rim | (nodes.links @ (1.0 * ~informed) > 0)
    flaws = [replace(flaw, partial=bool(border[flaw.nodes].any())) for flaw in flaws]
    return sorted(flaws, key=lambda flaw: -flaw.significance)


def _add(nodes: Nodes, flaws: list[Flaw], new: Flaw, peak: _Peak, top: int) -> None:
    """Unless it is a faint echo of a known flaw, or another lobe of one."""
    blur, height = max(nodes.spread, 1) * nodes.spacings[top], abs(peak.departure[top])
    for index, flaw in enumerate(flaws):
        tree = KDTree(nodes.positions[flaw.nodes])
        gap = np.min(tree.query(nodes.positions[new.nodes], distance_upper_bound=3 * blur)[0])
        reach = tree.query(nodes.positions[top])[0]
        faint = (
            peak.evidence != flaw.evidence or height < _ECHO * abs(peak.departure[flaw.nodes]).max()
        )
        if gap == 0 or (faint and reach < 6 * blur + 2 * peak.width * nodes.spacings[top]):
            return
        if gap < 3 * blur:
            both = flaw.nodes | new.nodes
            position = nodes.positions[both].mean(axis=0)
            flaws[index] = replace(flaw, position=position, size=size_of(nodes, both), nodes=both)
            return
    flaws.append(new)


def _flaw(
    nodes: Nodes, inside: np.ndarray, heights: np.ndarray, ratios: np.ndarray, peak: _Peak
) -> Flaw:
    weights = heights[inside]
    ratios = 1 + peak.departure if peak.evidence == "coefficient" else ratios
    position = weights @ nodes.positions[inside] / weights.sum()
    ratio = float(np.median(ratios[inside][weights >= np.median(weights)]))
    return Flaw(
        position, size_of(nodes, inside), ratio, float(peak.significance), peak.evidence, inside
    )


def size_of(nodes: Nodes, inside: np.ndarray) -> float:
    """The diameter of a ball as large as a mask of nodes."""
    n = nodes.dimension
    return float(
        2 * ((nodes.spacings[inside] ** n).sum() * gamma(n / 2 + 1)) ** (1 / n) / np.pi**0.5
    )


def _within(nodes: Nodes, position: np.ndarray, spacings: float) -> np.ndarray:
    return np.linalg.norm(nodes.positions - position, axis=1) <= 1.01 * spacings * nodes.spacings


def _in_coefficient(medium: Medium, background: np.ndarray, least: float) -> Iterator[_Peak]:
    informed, departure = medium.informed, medium.estimate[0][0] / background - 1
    for level in medium.levels[:-1]:
        change = level.values[0] / background - 1
        scores = change / deviation(medium, level) * abs(background)
        # A flaw stands out from the material's own texture, and not only from the noise.
        scores /= max(1, _spread(scores[informed]))
        for sign in (1.0, -1.0):
            passed = informed & (sign * scores > least) & (sign * change > least_contrast(medium))
            for node in _summits(medium.design.nodes, sign * scores, passed):
                # Pooling only dilutes a flaw, so the map must show at least about as much.
                shown = departure if abs(departure[node]) > abs(change[node]) / 2 else change
                yield _Peak(abs(scores[node]), node, level.width, sign, "coefficient", shown)


def _in_residual(medium: Medium, least: float) -> Iterator[_Peak]:
    """What no value of the coefficient explains: a hole, a crack, a loss or a source."""
    informed, powers = medium.informed, medium.power(medium.fit(medium.widths[1]))
    for width in medium.widths[2:4]:
        left, noise, signal = medium.pooled(np.stack([*powers, medium.signal.clip(0)]), width)
        expected = noise + max(medium.misfit, _LEAST_SHARE) * signal + 1e-300
        # The cube root of a sum of squares is nearly normal.
        roots = np.cbrt(left / expected)
        centre, spread = np.median(roots[informed]), _spread(roots[informed])
        # A few noisy points make a sum of fewer squares.
        squares, total = medium.mean(np.stack([powers[1] ** 2, powers[1]]), width)
        few = np.sqrt(squares / (total**2 + 1e-300)).clip(1)
        scores = (roots - centre) / max(spread, 0.02) / few
        passed = informed & (scores > least) & (left > _LEAST_EXCESS * max(centre**3, 1) * expected)
        for node in _summits(medium.design.nodes, scores, passed):
            yield _Peak(scores[node], node, width, 1.0, "residual", left / expected - centre**3)


def _summits(nodes: Nodes, heights: np.ndarray, mask: np.ndarray) -> list[int]:
    """The nodes of a mask that no neighbour in it is higher than."""
    inside = np.flatnonzero(mask)
    tails, heads = nodes.links[inside][:, inside].nonzero()
    return np.delete(inside, tails[heights[inside[heads]] > heights[inside[tails]]]).tolist()


def _spread(values: np.ndarray) -> float:
    """The standard deviation, were the values normal but for outliers."""
    return 1.483 * float(np.median(abs(values - np.median(values))))


def _background(nodes: Nodes, values: np.ndarray, informed: np.ndarray) -> np.ndarray:
    """A quadratic that ignores outliers: a dispersive pulse's speed drifts as it travels."""
    places = nodes.positions - nodes.positions[informed].mean(axis=0)
    factors = [np.ones(len(nodes)), *(places / (abs(places[informed]).max() + 1e-300)).T]
    basis = np.array([a * b for a, b in combinations_with_replacement(factors, 2)])
    trend = np.full(len(nodes), np.median(values[informed]))
    for _ in range(6):
        errors = (values - trend)[informed]
        reach = 4.7 * 1.48 * np.median(abs(errors)) + 1e-6 * abs(trend[0])
        weighted = basis[:, informed] * (1 - (errors / reach) ** 2).clip(0) ** 2
        trend += (
            np.linalg.lstsq(weighted @ basis[:, informed].T, weighted @ errors, 1e-6)[0] @ basis
        )
    return trend
