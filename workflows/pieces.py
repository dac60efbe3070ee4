"""What one block adds to the maps, flaws and sources of a large scan."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..dec import InputError, Measurement
from ..inet.fit import Fit
from ..inet.residual import residual_powers
from ..inet.scale import Scale
from ..search.flaws import Flaw, least_contrast, threshold
from ..search.sources import Source
from .inspection import Inspection, Map
from .materials import properties
from .result import Result

_RIM = 0.01
_MOST_OVER_TIME = 5_000_000


class Search(NamedTuple):
    """A search for flaws under one equation. `ratios` are comparable between blocks."""

    flaws: Sequence[Flaw]
    ratios: Map
    power: float
    limits: tuple[float, float]


class Piece(NamedTuple):
    """Arrays are on the block's points. `powers` and `searches` go by their equation's number."""

    powers: dict[int, np.ndarray]
    weights: np.ndarray
    maps: dict[str, Map]
    searches: dict[int, Search]
    sources: Sequence[Source]
    media: list[dict[str, Any]]


def thinning_in_time(whole: Measurement) -> int:
    """Every how many instants a map over time has a value."""
    return -(-prod(whole.shape) // _MOST_OVER_TIME)


def piece_of(result: Result, scales: Sequence[Scale], whole: Measurement, blocks: int) -> Piece:
    """Residuals are taken at the same `scales` in all of the `blocks`, so they show no seams."""
    inspection, powers = result._inspection, {}
    start = int(np.searchsorted(whole.lines[0].points, result.data.lines[0].points[0]))
    instants = slice(-start % thinning_in_time(whole), None, thinning_in_time(whole))
    for number, (fit, scale) in enumerate(zip(result.fits, scales, strict=False)):
        with suppress(InputError):
            powers[number] = _powers(fit, scale, instants)
    searches, sources = _searches(inspection, blocks), inspection.found_sources
    weights = _weights(powers.get(0), result.data.shape[1:])
    return Piece(powers, weights, inspection.arrays, searches, sources, inspection.media)


def _weights(powers: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    """The power of the law's terms at each point of space; little at the block's rim."""
    sizes = np.ma.masked_invalid(np.zeros(shape) if powers is None else powers[1])
    sizes = sizes.mean(axis=0) if sizes.ndim > len(shape) else sizes
    return np.ma.filled(sizes, _RIM * float(np.ma.filled(sizes.mean(), 0))) + 1e-100


def _powers(fit: Fit, scale: Scale, instants: slice) -> np.ndarray:
    try:
        return residual_powers(fit, scale, instants)
    except InputError:  # the block is narrower than the first, or has more gaps
        return residual_powers(fit, fit.design.reading.scale, instants)


def _searches(inspection: Inspection, blocks: int) -> dict[int, Search]:
    searches = {}
    for number, survey in enumerate(inspection.searchable):
        with suppress(InputError):
            first = properties(survey.columns, survey.record.data)[0]
            # A flaw of one block must be rarer by chance than one of a whole scan.
            least = float(np.sqrt(threshold(survey.overall) ** 2 + 2 * np.log(blocks)))
            flaws = [flaw for flaw in survey.flaws(inspection.mapped) if flaw.significance > least]
            # With more columns, the law's other side holds this block's own coefficients.
            unit = abs(first.of(survey.coefficients)) ** (-1 / first.power)
            unit = unit if len(survey.columns) > 2 else 1
            values, errors = survey.ratios(inspection.mapped)
            ratios = Map(unit * values, unit * errors, {})
            limits = least, least_contrast(survey.overall)
            searches[number] = Search(flaws, ratios, first.power, limits)
    return searches
