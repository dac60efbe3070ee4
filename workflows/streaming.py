"""Data too large for one fit: the law is found on one block, then fitted and tested on all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any

from ..dec import InputError, Measurement
from ..dec.chunks import batches, sides_of
from ..dec.stored import BLOCK_SAMPLES, Box
from ..inet.conditions import Condition
from ..inet.devices import computing_on
from ..inet.pooling import pooled, pooled_conditions
from ..inet.scale import Scale
from ..meshes.blocks import Batch, boxes, is_large, joined, loaded, spelled, telling_parts
from ..meshes.sources import Reading
from ..search.objections import objections
from ..search.verdicts import Verdict, weakest
from .block_fits import BlockFit, Outcome
from .block_verdicts import contrasting, notes_on_blocks, verdict_of_blocks, with_shares_of_blocks
from .cluster import Workers, workers_of
from .fitting import law_with_links
from .masks import marked, repaired_around_marks, with_marks
from .materials import with_tensors
from .mosaic import Mosaic, StreamedResult
from .result import Result
from .running import Scored, computing, quiet, run
from .scans import Scan

Job = Callable[[Scan, Measurement], Scored]

_FEWEST_SAMPLES = 1000
_ROOM = 8
_NEGLIGIBLE = 1e-3
_MOST_TOGETHER = 48
"""Blocks that share chunks wait in a temporary file, up to this many of them."""


@dataclass(frozen=True)
class Streaming:
    """The options are those of `discover`. Data that is not large is fitted in one piece."""

    scan: Scan
    block: int = BLOCK_SAMPLES
    scheduler: Any = None
    device: str = "cpu"
    links: Mapping[str, Any] = field(default_factory=dict)
    searching: bool = False

    def run(self, job: Job, source: Any, reading: Reading, region: str | int | None) -> Result:
        if not self.block >= _FEWEST_SAMPLES:
            raise InputError(f"a block has at least {_FEWEST_SAMPLES} samples")
        with computing_on(self.device), workers_of(self.scheduler) as workers:
            first = run(partial(self._first, job), source, reading, region, self.scan.progress)
            if not isinstance(first, StreamedResult) or not first.laws:
                return first
            with computing():
                result, contrasts = self._on_every_block(first, workers)
                if self.searching and (other := self._second(job, first, contrasts)):
                    again = self._on_every_block(other, workers)[0]
                    closer = again.laws[0].unexplained < result.laws[0].unexplained / 2
                    result = again if closer or again.verdict == "law" else result
            if self.searching and result.verdict == "none":
                return replace(result, laws=(), fits=())
            return result

    @property
    def _on_a_block(self) -> Scan:
        return replace(self.scan, mask=None, whole=False)

    def _first(self, job: Job, data: Measurement) -> Scored:
        if not is_large(data, self.block):
            return job(self.scan, loaded(data))
        data, best, refusals = marked(data, self.scan.mask), None, []
        for part, words in telling_parts(data, self.block):
            try:
                result, penalty = job(self._on_a_block, repaired_around_marks(part))
            except InputError as refusal:
                refusals.append(refusal)
                continue
            if not best or weakest([result.verdict, best[0].verdict]) != result.verdict:
                best = result, penalty, words
            if result.verdict in ("law", "approximate"):
                break
        if not best:
            raise refusals[0]
        result, penalty, words = best
        whole = data.only([each.name for each in result.data.fields])
        return self._begun(result, whole, words), penalty

    def _begun(self, result: Result, whole: Measurement, words: str) -> StreamedResult:
        done = "laws were compared" if self.searching else "the law was first fitted"
        note = f"the data is large, so {done} on the samples {words}"
        # If there is a law to fit, each block reports its own repairs.
        repairs = [n for fit in result.fits for n in fit.design.reading.observation.data.notes]
        own = (f"on those samples, {each}" for each in result.notes if each not in repairs)
        notes = *whole.notes, note, *own
        return StreamedResult.of(replace(result, notes=notes), Mosaic(whole))

    def _second(
        self, job: Job, first: StreamedResult, contrasts: Sequence[Box]
    ) -> StreamedResult | None:
        """Another law, from blocks that contradict each other.

        One block may hold a single pulse, which obeys a simpler law than the whole scan does.
        """
        data = first.mosaic.data
        if len(contrasts) < 2 or not all(axis.even for axis in data.lines):
            return None
        self.scan.progress("searching again, on blocks that disagree")
        try:
            result = job(self._on_a_block, repaired_around_marks(joined(data, contrasts)))[0]
        except InputError:
            return None
        terms = [
            [e.term_names() for law in r.laws[:1] for e in law.equations] for r in (first, result)
        ]
        if not result.laws or terms[0] == terms[1]:
            return None
        return self._begun(result, data, "; ".join(spelled(data, box) for box in contrasts))

    def _on_every_block(self, first: StreamedResult, workers: Workers) -> tuple[Result, list[Box]]:
        """The result; and unless the blocks bear out the first law, some that differ most."""
        law, mosaic, data = first.laws[0], first.mosaic, first.mosaic.data
        scales = [fit.design.reading.scale for fit in law.solution.fits]
        every = boxes(data, self.block, _margins(scales))
        start = {u.name: value.real for u, value in law.solution.estimates.values.items()}
        windows = {axis.name: own.window for axis, own in zip(data.lines, scales[0], strict=True)}
        alike = first.verdict == "law" and len(set(scales)) == 1
        scan = replace(self._on_a_block, progress=quiet, windows=windows if alike else None)
        axes = Measurement(data.axes, ())
        job = BlockFit(scan, law.net, self.links, start, self.device, axes, len(every), scales)
        outcomes, inexact = {}, []
        for box, outcome in _fitted(job, data, every, workers):
            if piece := outcome.piece:
                mosaic.add(box, piece)
                inexact += [box] * (outcome.verdict != "law")
            outcomes[str(box)] = outcome._replace(piece=None)
            self.scan.progress(f"fitted block {len(outcomes)} of {len(every)}")
        if again := [box for box in inexact if mosaic.near_sources[box[1:]].any()]:
            self.scan.progress(f"fitting {len(again)} blocks again, without the sources")
            clear = with_marks(data, mosaic.near_sources[None])
            for box, outcome in _fitted(job, clear, again, workers):
                outcomes[str(box)] = outcome._replace(piece=None)
        overlap = sum(prod(sides_of(box)) for box in every) / prod(data.shape)
        ordered = [outcomes[str(box)] for box in every]
        result = self._combined(first, ordered, [spelled(data, box) for box in every], overlap)
        worse = result.laws[0].unexplained > 2 * law.unexplained + _NEGLIGIBLE
        doubted = result.verdict != "law" and worse and not self.scan.map
        return result, [every[index] for index in contrasting(ordered)] * doubted

    def _combined(
        self,
        first: StreamedResult,
        outcomes: Sequence[Outcome],
        places: Sequence[str],
        overlap: float,
    ) -> Result:
        law, conditions = first.laws[0], _conditions(outcomes)
        solution, agree = law.solution, True
        # A learnt curve has other shapes on each block, so it stays as the first one gave it.
        if not solution.learnt:
            solution, agree = pooled(solution, [o.tally for o in outcomes if o.tally], overlap)
        law = law_with_links(solution, law.data, conditions, law.typed)
        law = with_shares_of_blocks(law, outcomes, agree)
        first.mosaic.blocks_agree = agree
        varies = any(medium["form"] != "uniform" for medium in first.media)
        law = replace(law, varies=varies)
        notes = list(notes_on_blocks(outcomes, places))
        verdicts: list[Verdict] = [
            first.verdict,
            verdict_of_blocks(law, outcomes, not self.scan.map),
        ]
        if not (agree or self.scan.map):
            verdicts.append("approximate")
            notes.append("its coefficients differ from block to block by more than noise")
        for allowed, note in objections(law, conditions) if conditions else ():
            if not any(known.endswith(note) for known in first.notes):
                verdicts.append(allowed)
                notes.append(note)
        laws, every = with_tensors((law, *first.laws[1:])), (*first.notes, *notes)
        return replace(first, verdict=weakest(verdicts), laws=laws, fits=solution.fits, notes=every)


def _fitted(
    job: BlockFit, data: Measurement, every: Sequence[Box], workers: Workers
) -> Iterator[tuple[Box, Outcome]]:
    most = min(_MOST_TOGETHER, -(-len(every) // workers.threads))
    sets = batches(data.fields[0].values, every, most)
    outcomes = workers.run(job, (Batch.of(data, own) for own in sets))
    return zip((box for own in sets for box in own), outcomes, strict=True)


def _margins(scales: Sequence[Scale]) -> list[int]:
    """Maps end half a neighbourhood short of a block's edges, and a flaw needs room within."""
    in_time, *in_space = (max(s.width for s in own) // 2 + 2 for own in zip(*scales, strict=True))
    return [in_time * (len(in_space) < 2), *(max(each, _ROOM) for each in in_space)]


def _conditions(outcomes: Sequence[Outcome]) -> list[Condition]:
    parts: dict[str, list[Condition]] = {}
    for condition in (each for outcome in outcomes for each in outcome.conditions):
        parts.setdefault(condition.text, []).append(condition)
    return list(map(pooled_conditions, parts.values()))
