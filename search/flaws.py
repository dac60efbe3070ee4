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
from ..inet.snapshots import thinned

FALSE_ALARM_RATE = 0.01
"""The chance that a flawless scan has a flaw reported."""
_LEAST_CONTRAST, _LEAST_ON_MESH = 0.004, 0.03
"""In the coefficient. The rows' own errors can reach this without any noise."""
_LEAST_SHARE = 1e-3
_LEAST_EXCESS = 2.0
_MIXTURE_DRIFT = 0.1
ECHO = 1 / 3
_MOST_PEAKS = 400
_BACKGROUND_POINTS = 10_000
_LEAST_TESTS = 2000
_VARIANCE_DEGREES = 1.25 * REPLICATES
"""At the edge of a map, a standard error rests on little more than its own draws."""

Evidence = Literal["coefficient", "residual"]


@dataclass(frozen=True, eq=False)
class Flaw:
    """`size` is the diameter of a ball as large as the region within half of its peak.

    `ratio` is the lead's coefficient there over the background's. A `partial` flaw touches what
    was not inspected, and may go on there.
    """

    position: np.ndarray
    size: float
    ratio: float
    significance: float
    evidence: Evidence
    partial: bool = False


class _Outlined(NamedTuple):
    flaw: Flaw
    nodes: np.ndarray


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
    logs = np.log(level.variances[unknown] + 1e-300)
    return np.exp(np.maximum(logs, medium.mean(logs, max(2 * level.width, medium.widths[2]))) / 2)


def find_flaws(medium: Medium) -> list[Flaw]:
    """For a medium with one unknown; the most significant first."""
    nodes, informed = medium.design.nodes, medium.informed
    if informed.sum() < 10:
        return []
    background = np.ones(len(nodes))
    smooth = medium.fit(medium.widths[2])[0]
    background[informed] = background_of(nodes.positions[informed], smooth[informed])
    background[~informed] = np.median(smooth[informed])
    least = threshold(medium)
    peaks = [*_in_coefficient(medium, background, least), *_in_residual(medium, least)]
    peaks.sort(key=lambda peak: (peak.evidence == "residual", -peak.significance))
    found: list[_Outlined] = []
    for peak in peaks[:_MOST_PEAKS]:
        near = _within(nodes, nodes.positions[peak.node], max(peak.width, 1)) & informed
        heights = peak.sign * peak.departure
        top = int(np.flatnonzero(near)[heights[near].argmax()])
        index = next((i for i, each in enumerate(found) if each.nodes[top]), None)
        if index is not None:
            flaw, inside = found[index]
            significance = max(float(peak.significance), flaw.significance)
            found[index] = _Outlined(replace(flaw, significance=significance), inside)
        elif heights[top] > 0:
            labels = nodes.regions((heights >= heights[top] / 2) & informed)
            ratios = medium.estimate[0][0] / background
            _add(nodes, found, _outlined(nodes, labels == labels[top], ratios, peak), peak, top)
    border = nodes.rim | (nodes.links @ (1.0 * ~informed) > 0) if found else informed
    flaws = [replace(flaw, partial=bool(border[inside].any())) for flaw, inside in found]
    return sorted(flaws, key=lambda flaw: -flaw.significance)


def _add(nodes: Nodes, found: list[_Outlined], new: _Outlined, peak: _Peak, top: int) -> None:
    """Unless it is a faint echo of a known flaw, or another lobe of one."""
    blur, height = max(nodes.spread, 1) * nodes.spacings[top], abs(peak.departure[top])
    for index, (flaw, inside) in enumerate(found):
        tree = KDTree(nodes.positions[inside])
        gap = np.min(tree.query(nodes.positions[new.nodes], distance_upper_bound=3 * blur)[0])
        reach = tree.query(nodes.positions[top])[0]
        faint = peak.evidence != flaw.evidence or height < ECHO * abs(peak.departure[inside]).max()
        if gap == 0 or (faint and reach < 6 * blur + 2 * peak.width * nodes.spacings[top]):
            return
        if gap < 3 * blur:
            both = inside | new.nodes
            position, size = nodes.positions[both].mean(axis=0), size_of(nodes, both)
            found[index] = _Outlined(replace(flaw, position=position, size=size), both)
            return
    found.append(new)


def _outlined(nodes: Nodes, inside: np.ndarray, ratios: np.ndarray, peak: _Peak) -> _Outlined:
    weights = peak.sign * peak.departure[inside]
    ratios = 1 + peak.departure if peak.evidence == "coefficient" else ratios
    position, ratio = centre_of(nodes.positions[inside], ratios[inside], weights)
    size, significance = size_of(nodes, inside), float(peak.significance)
    return _Outlined(Flaw(position, size, ratio, significance, peak.evidence), inside)


def centre_of(
    positions: np.ndarray, ratios: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, float]:
    """The position of a flaw with these points, and the ratio in its higher half."""
    ratio = float(np.median(ratios[heights >= np.median(heights)]))
    return heights @ positions / heights.sum(), ratio


def size_of(nodes: Nodes, inside: np.ndarray) -> float:
    """The diameter of a ball as large as a mask of nodes."""
    return ball_diameter((nodes.spacings[inside] ** nodes.dimension).sum(), nodes.dimension)


def ball_diameter(volume: float, dimension: int) -> float:
    return float(2 * (volume * gamma(dimension / 2 + 1)) ** (1 / dimension) / np.pi**0.5)


def _within(nodes: Nodes, position: np.ndarray, spacings: float) -> np.ndarray:
    return np.linalg.norm(nodes.positions - position, axis=1) <= 1.01 * spacings * nodes.spacings


def _in_coefficient(medium: Medium, background: np.ndarray, least: float) -> Iterator[_Peak]:
    informed, departure = medium.informed, medium.estimate[0][0] / background - 1
    floor = least_contrast(medium)
    for level in medium.levels[:-1]:
        change = level.values[0] / background - 1
        if not (informed & (abs(change) > floor)).any():
            continue
        scores = change / deviation(medium, level) * abs(background)
        # A flaw stands out from the material's own texture, and not only from the noise.
        scores /= max(1, robust_spread(scores[informed]))
        for sign in (1.0, -1.0):
            passed = informed & (sign * scores > least) & (sign * change > floor)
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
        # With few modes a local fit absorbs noise where the field is strong, but not elsewhere.
        centre, spread = np.median(roots[informed]), robust_spread(roots[informed])
        usual = max(centre, 1)
        # A few noisy points make a sum of fewer squares.
        squares, total = medium.mean(np.stack([powers[1] ** 2, powers[1]]), width)
        few = np.sqrt(squares / (total**2 + 1e-300)).clip(1)
        scores = (roots - usual) / max(spread, 0.02) / few
        passed = informed & (scores > least) & (left > _LEAST_EXCESS * usual**3 * expected)
        for node in _summits(medium.design.nodes, scores, passed):
            yield _Peak(scores[node], node, width, 1.0, "residual", left / expected - centre**3)


def _summits(nodes: Nodes, heights: np.ndarray, mask: np.ndarray) -> list[int]:
    """The nodes of a mask that no neighbour in it is higher than."""
    if not len(inside := np.flatnonzero(mask)):
        return []
    tails, heads = nodes.links[inside][:, inside].nonzero()
    return np.delete(inside, tails[heights[inside[heads]] > heights[inside[tails]]]).tolist()


def robust_spread(values: np.ndarray) -> float:
    """The standard deviation, were the values normal but for outliers."""
    return 1.483 * float(np.median(abs(values - np.median(values))))


def background_of(positions: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A quadratic that ignores outliers: a dispersive pulse's speed drifts as it travels."""
    places = positions - positions.mean(axis=0)
    factors = [np.ones(len(values)), *(places / (abs(places).max() + 1e-300)).T]
    basis = np.array([a * b for a, b in combinations_with_replacement(factors, 2)])
    some = thinned(len(values), _BACKGROUND_POINTS)
    few, values = basis[:, some], values[some]
    weights = np.r_[np.median(values), np.zeros(len(basis) - 1)]
    for _ in range(6):
        errors = values - weights @ few
        reach = 4.7 * 1.48 * np.median(abs(errors)) + 1e-6 * abs(weights[0])
        weighted = few * (1 - (errors / reach) ** 2).clip(0) ** 2
        weights += np.linalg.lstsq(weighted @ few.T, weighted @ errors, 1e-6)[0]
    return weights @ basis
