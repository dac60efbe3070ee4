"""The fit of one net to each block of a large scan, and the verdict of all blocks."""

from collections import Counter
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
_MOST_FAILING = 0.5
_RARE = 0.02
"""Chance fails a few of many blocks. Those with this share of the signal change no verdict."""
_SAMPLES = 100_000
_WORDS: dict[Verdict | None, str] = {
    "law": "holds on",
    "approximate": "is approximate on",
    "none": "fails on",
    None: "cannot be tested on",
}


class Outcome(NamedTuple):
    """The verdict is None where the block is silent or sparse. `signal` is each field's."""

    verdict: Verdict | None
    signal: np.ndarray
    refusal: str = ""
    tally: Tally | None = None
    piece: Piece | None = None
    conditions: Sequence[Condition] = ()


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
        if result.verdict == "none" and max(f.noise_share for f in result.fits) > _DROWNED:
            return Outcome(None, signal)
        piece = piece_of(result, self.scales, self.whole, self.count)
        if result.verdict == "none":
            return Outcome("none", signal, piece=piece)
        solution, observation = result.laws[0].solution, result.fits[0].design.reading.observation
        conditions = conditions_of(solution, observation, self.whole)
        return Outcome(result.verdict, signal, "", Tally.of(solution), piece, conditions)


def _signal_and_gaps(block: Measurement) -> tuple[np.ndarray, float]:
    """Each field's signal, summed over the block, and the share that is missing: by some traces."""
    count, *space = block.shape
    points = np.random.default_rng(0).integers(space, size=(_SAMPLES // count + 1, len(space)))
    where = slice(None), *points.T
    masked = block.unmeasured is not None and np.broadcast_to(block.unmeasured, block.shape)[where]
    traces = np.array([np.where(masked, np.nan, field.values[where]) for field in block.fields])
    signal = np.array([abs(signal_in(own)) for own in traces]) * np.prod(block.shape)
    return signal, float(1 - np.isfinite(traces).mean())


def verdict_of_blocks(outcomes: Sequence[Outcome]) -> tuple[Verdict, list[str]]:
    """The best that the blocks allow, each counted by its share of the signal; and notes on it."""
    signals = np.array([each.signal * (each.verdict is not None) for each in outcomes])
    shares = (signals / (signals.sum(axis=0) + 1e-300)).mean(axis=1)
    verdicts = [outcome.verdict for outcome in outcomes]
    failing, rough = (shares @ [v == each for v in verdicts] for each in ("none", "approximate"))
    counts = [
        f"{words} {verdicts.count(each)}" for each, words in _WORDS.items() if each in verdicts
    ]
    notes = [f"of {len(outcomes)} blocks, the first law {', '.join(counts)}"]
    if refusals := Counter(outcome.refusal for outcome in outcomes if outcome.refusal):
        notes.append(
            f"{refusals.total()} of them could not be fitted, such as because "
            + refusals.most_common(1)[0][0]
        )
    if failing > _MOST_FAILING:
        return "none", notes
    return "approximate" if failing + rough > _RARE else "law", notes
