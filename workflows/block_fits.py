"""The fit of one net to each block of a large scan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..dec import InputError, Measurement
from ..inet.conditions import Condition, conditions_of
from ..inet.devices import computing_on
from ..inet.net import Net
from ..inet.pooling import Tally
from ..inet.scale import Scale
from ..meshes.blocks import Batch, signal_in
from ..search.verdicts import Verdict
from .masks import repaired_around_marks
from .pieces import Piece, piece_of
from .running import computing
from .scans import Scan

_DROWNED = 0.2
"""With more of the lead lost in noise, a block that fits no law tells nothing against it."""
_SPARSE = 0.3
"""Nor does one that cannot be fitted with more of its samples missing."""
_SAMPLES = 100_000


class Outcome(NamedTuple):
    """The verdict is None where the block is silent or sparse. `signal` is each field's.

    `shares` are what each equation leaves, and what noise does. `repairs` are notes.
    """

    verdict: Verdict | None
    signal: np.ndarray
    refusal: str = ""
    tally: Tally | None = None
    piece: Piece | None = None
    conditions: Sequence[Condition] = ()
    shares: Sequence[tuple[float, float]] = ()
    repairs: Sequence[str] = ()


@dataclass(frozen=True)
class BlockFit:
    """It travels to the workers. `whole` has the axes of the scan, which has `count` blocks."""

    scan: Scan
    net: Net
    links: Mapping[str, Any]
    start: Mapping[str, float]
    device: str
    whole: Measurement
    count: int
    scales: Sequence[Scale]

    def __call__(self, batch: Batch) -> Iterator[Outcome]:
        for block in batch.blocks():
            with computing(), computing_on(self.device):
                outcome = self._outcome(block)
            yield outcome

    def _outcome(self, block: Measurement) -> Outcome:
        signal, missing = _signal_and_gaps(block)
        try:
            result = self.scan.fitted(
                repaired_around_marks(block), self.net, self.links, self.start
            )[0]
        except InputError as refusal:
            return Outcome(
                "none" if signal.any() and missing < _SPARSE else None, signal, str(refusal)
            )
        solution, observation = result.laws[0].solution, result.fits[0].design.reading.observation
        outcome = Outcome(None, signal, repairs=observation.data.notes)
        if result.verdict == "none" and max(f.noise_share for f in result.fits) > _DROWNED:
            return outcome
        outcome = outcome._replace(
            verdict=result.verdict,
            piece=piece_of(result, self.scales, self.whole, self.count),
            shares=[(each.unexplained, each.noise) for each in result.laws[0].equations],
        )
        if result.verdict == "none":
            return outcome
        conditions = conditions_of(solution, observation, self.whole)
        return outcome._replace(tally=Tally.of(solution), conditions=conditions)


def _signal_and_gaps(block: Measurement) -> tuple[np.ndarray, float]:
    """Each field's signal, summed over the block, and the share that is missing: by some traces."""
    count, *space = block.shape
    points = np.random.default_rng(0).integers(space, size=(_SAMPLES // count + 1, len(space)))
    where = slice(None), *points.T
    masked = block.left_out[where]
    traces = np.array([np.where(masked, np.nan, field.values[where]) for field in block.fields])
    signal = np.array([abs(signal_in(own)) for own in traces]) * np.prod(block.shape)
    return signal, float(1 - np.isfinite(traces).mean())
