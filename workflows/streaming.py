"""Data too large for one fit: the law is found on one block, then fitted and tested on all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ..dec import InputError, Measurement
from ..dec.stored import BLOCK_SAMPLES, Box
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
from .masks import points_in, without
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
        if not isinstance(self.block, int) or self.block < _FEWEST_SAMPLES:
            raise InputError(f"a block is a whole number of at least {_FEWEST_SAMPLES} samples")
        with computing_on(self.device), spreading(self.scheduler) as spread:
            first = run(partial(self._first, job), source, reading, region, self.scan.progress)
            if not isinstance(first, StreamedResult) or not first.laws:
                return first
            return self._on_every_block(first, spread)

    def _first(self, job: Job, data: Measurement) -> Scored:
        if not is_large(data, self.block):
            return job(self.scan, loaded(data))
        data, scan = self._masked(data), replace(self.scan, mask=None)
        box, *others = telling_boxes(data, self.block)
        result, penalty = job(scan, loaded(self._block(data, box)))
        if others and result.verdict == "none":
            result, penalty = job(scan, loaded(self._block(data, box := others[0])))
        whole = data.only([each.name for each in result.data.fields])
        note = f"the data is large, so laws were compared on the samples {spelled(data, box)}"
        result = replace(result, notes=(*data.notes, note, *result.notes))
        return StreamedResult.of(result, Mosaic(whole)), penalty

    def _masked(self, data: Measurement) -> Measurement:
        return data if self.scan.mask is None else without(data, points_in(self.scan.mask, data))

    @staticmethod
    def _block(data: Measurement, box: Box) -> Measurement:
        masked = None if data.unmeasured is None else data.unmeasured[:, *box[1:]]
        return replace(block_of(data, box), unmeasured=masked if np.any(masked) else None)

    def _on_every_block(self, first: StreamedResult, spread: Any) -> Result:
        law, mosaic = first.laws[0], first.mosaic
        # Maps end half a neighbourhood short of a block's edges.
        scales = zip(*(fit.design.reading.scale for fit in law.solution.fits), strict=True)
        margins = [max(shape.window for shape in own) * 2 // 3 + 1 for own in scales]
        every = boxes(mosaic.data, self.block, [margins[0] * (len(margins) < 3), *margins[1:]])
        start = {u.name: value.real for u, value in law.solution.estimates.values.items()}
        scan = replace(self.scan, mask=None, progress=quiet)
        job = _BlockFit(scan, law.net, self.links, start, self.device, len(every))
        outcomes = spread(job, (self._block(mosaic.data, box) for box in every))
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
