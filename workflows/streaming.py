"""Data too large for one fit: the law is found on one block, then fitted and tested on all."""

import gc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any

from ..dec import InputError, Measurement
from ..dec.stored import BLOCK_SAMPLES
from ..inet.devices import computing_on
from ..inet.pooling import Tally, pooled
from ..meshes.blocks import block_of, boxes, is_large, loaded, spelled, telling_boxes
from ..meshes.sources import Reading
from ..meshes.units import combine
from ..search.laws import Law
from ..search.meaning import law_of, units_of
from ..search.verdicts import Verdict
from .cluster import spreading
from .curves import curves_of
from .mosaic import Mosaic, Piece, StreamedResult, piece_of
from .result import Result
from .running import Scored, limited_threads, quiet, run
from .scans import Scan, with_tensors

Job = Callable[[Scan, Measurement], Scored]

_FEWEST_SAMPLES = 1000
_DROWNED = 0.2
"""With more of the lead lost in noise, a block that fits no law tells nothing against it."""
_MOST_FAILING = 0.5
_RARE = 0.02
"""Chance fails a few of many blocks. Those with this share of the signal change no verdict."""


@dataclass(frozen=True)
class _BlockFit:
    """The fit of a net to one block. It travels to the workers."""

    scan: Scan
    law: Any
    links: Mapping[str, Any]
    start: Mapping[str, float]
    device: str
    count: int

    def __call__(self, block: Measurement) -> tuple[Verdict | None, Tally | None, Piece | None]:
        """The verdict is None where the block is silent, or too sparse to fit."""
        # The last block's arrays hang in cycles, which Python would free only much later.
        gc.collect()
        data = loaded(block)
        with limited_threads(), computing_on(self.device):
            try:
                result = self.scan.fitted(data, self.law, self.links, self.start)[0]
            except InputError:
                return None, None, None
            if result.verdict == "none" and max(f.noise_share for f in result.fits) > _DROWNED:
                return None, None, None
            tally = None if result.verdict == "none" else Tally.of(result.laws[0].solution)
            return result.verdict, tally, piece_of(result, self.count)


@dataclass(frozen=True)
class Streaming:
    """The options are those of `discover`. Data that is not large is fitted in one piece."""

    scan: Scan
    block: int = BLOCK_SAMPLES
    scheduler: Any = None
    device: str = "cpu"
    links: Mapping[str, Any] = field(default_factory=dict)

    def run(self, job: Job, source: Any, reading: Reading, region: str | int | None) -> Result:
        if not self.block >= _FEWEST_SAMPLES:
            raise InputError(f"a block has at least {_FEWEST_SAMPLES} samples")
        with computing_on(self.device), spreading(self.scheduler) as spread:
            first = run(partial(self._first, job), source, reading, region, self.scan.progress)
            if not isinstance(first, StreamedResult) or not first.laws:
                return first
            return self._on_every_block(first, spread)

    def _first(self, job: Job, data: Measurement) -> Scored:
        if not is_large(data, self.block):
            return job(self.scan, loaded(data))
        data, scan = self.scan.masked(data), replace(self.scan, mask=None)
        outcomes, refusals = [], []
        for box in telling_boxes(data, self.block):
            try:
                outcomes.append((box, job(scan, loaded(block_of(data, box)))))
            except InputError as refusal:
                refusals.append(refusal)
            if outcomes and outcomes[-1][1][0].verdict != "none":
                break
        if not outcomes:
            raise refusals[0]
        box, (result, penalty) = outcomes[-1]
        whole = data.only([each.name for each in result.data.fields])
        note = f"the data is large, so laws were compared on the samples {spelled(data, box)}"
        notes = *data.notes, note, *(f"on those samples, {each}" for each in result.notes)
        return StreamedResult.of(replace(result, notes=notes), Mosaic(whole)), penalty

    def _on_every_block(self, first: StreamedResult, spread: Any) -> Result:
        law, mosaic = first.laws[0], first.mosaic
        # Maps end half a neighbourhood short of a block's edges, and a flaw needs room within.
        scales = zip(*(fit.design.reading.scale for fit in law.solution.fits), strict=True)
        margins = [max(shape.window for shape in own) + 1 for own in scales]
        every = boxes(mosaic.data, self.block, [margins[0] * (len(margins) < 3), *margins[1:]])
        start = {u.name: value.real for u, value in law.solution.estimates.values.items()}
        scan = replace(self.scan, mask=None, progress=quiet)
        job = _BlockFit(scan, law.net, self.links, start, self.device, len(every))
        outcomes = spread(job, (block_of(mosaic.data, box) for box in every))
        signals: dict[Verdict | None, list[float]] = {}
        tallies = []
        for number, (box, (verdict, tally, piece)) in enumerate(zip(every, outcomes, strict=True)):
            self.scan.progress(f"fitted block {number + 1} of {len(every)}")
            signals.setdefault(verdict, []).append(piece.signal if piece else 0)
            tallies += [tally] if tally else []
            mosaic.add(box, piece)
        overlap = sum(prod(s.stop - s.start for s in box) for box in every) / prod(
            mosaic.data.shape
        )
        law, agree = _pooled(law, tallies, overlap)
        verdict, notes = _judged(first.verdict, signals, agree or self.scan.map)
        laws = law, *first.laws[1:]
        fits, notes = law.solution.fits, (*first.notes, *notes)
        return with_tensors(replace(first, verdict=verdict, laws=laws, fits=fits, notes=notes))


def _pooled(law: Law, tallies: Sequence[Tally], overlap: float) -> tuple[Law, bool]:
    """A learnt curve has other shapes on each block, so it stays as the first one gave it."""
    if law.solution.learnt:
        return law, True
    solution, agree = pooled(law.solution, tallies, overlap)
    new = law_of(solution, law.data, combine)
    equations = tuple(replace(equation, on_sample=True) for equation in new.equations)
    curves = curves_of(solution, units_of(solution, law.data, combine))
    return replace(new, equations=equations, curves=curves, typed=law.typed), agree


def _judged(
    first: Verdict, signals: Mapping[Verdict | None, Sequence[float]], agree: bool
) -> tuple[Verdict, list[str]]:
    """The verdict on all blocks, each of which counts by its share of the signal."""
    total = sum(map(sum, signals.values())) or 1.0
    failing, rough = (sum(signals.get(each, ())) / total for each in ("none", "approximate"))
    words: dict[Verdict, str] = {
        "law": "holds on",
        "approximate": "is approximate on",
        "none": "fails on",
    }
    counts = [f"{words[each]} {len(signals[each])}" for each in words if each in signals]
    counts += [f"cannot be tested on {len(signals[None])}"] if None in signals else []
    notes = [f"of {sum(map(len, signals.values()))} blocks, the first law {', '.join(counts)}"]
    notes += ["its coefficients differ from block to block by more than noise"] * (not agree)
    if failing > _MOST_FAILING:
        return "none", notes
    inexact = failing + rough > _RARE or not agree
    return "approximate" if first == "law" and inexact else first, notes
