"""Running a search or a fit on a source: once, for each order of its axes, or for each material."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from ..dec import InputError, Measurement
from ..meshes.directions import AmbiguousAxes
from ..meshes.series import regions, within
from ..meshes.sources import Reading, read
from ..search.advice import advice_on_mesh
from ..search.guesses import likely_causes
from ..search.verdicts import weakest
from .angles import in_degrees_if_simpler
from .result import Result

Progress = Callable[[str], None]
Scored = tuple[Result, float]
"""A result, and the penalty of its first law."""
Job = Callable[[Measurement], Scored]

_CLEARLY_SIMPLER = 0.4


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def limited_threads() -> AbstractContextManager[Any]:
    """NumPy's matrices here are small, and its idle threads would spin against torch's."""
    return _thread_pools().select(internal_api="openblas").limit(limits=1)


@contextmanager
def computing() -> Iterator[None]:
    """The settings under which everything is fitted, whatever those of the caller's thread."""
    with limited_threads(), torch.inference_mode(False):
        yield


def quiet(stage: str) -> None:
    """The progress of a caller who wants none."""


def run(
    job: Job, source: Any, reading: Reading, region: str | int | None, progress: Progress
) -> Result:
    progress("reading")
    with computing():
        try:
            data = read(source, **reading)
        except AmbiguousAxes as question:
            return _settle(question, lambda order: job(read(source, **(reading | {"axes": order}))))
        if region is None:
            return _advised(job, data)
        if region != "all":
            return replace(_advised(job, within(data, region)), data=data)
        return _by_region(job, data)


def _advised(job: Job, data: Measurement) -> Result:
    """The job's result, with what may have kept a mesh from giving an exact law."""
    result = in_degrees_if_simpler(job(data)[0], lambda other: job(other)[0])
    if result.verdict == "law" or result.mapped or len(data.axes[0]) == 1:
        return result
    advice = *advice_on_mesh(data.sites), *likely_causes(result.data, result.fits)
    return replace(result, notes=(*result.notes, *advice))


def _settle(question: AmbiguousAxes, attempt: Callable[[Sequence[str]], Scored]) -> Result:
    """Let the data say which axis is time, if one order alone gives the simplest exact law."""
    trials = [(*attempt(order), order) for order in question.candidates]
    trials.sort(key=lambda trial: (trial[0].verdict != "law", trial[1]))
    (best, penalty, order), (second, next_penalty, _) = trials[:2]
    if best.verdict != "law" or (
        second.verdict == "law" and next_penalty < penalty + _CLEARLY_SIMPLER
    ):
        raise question
    note = f"the file names no axes; read as {','.join(order)}, which gives the simplest law"
    return replace(best, notes=(*best.notes, note))


def _by_region(job: Job, data: Measurement) -> Result:
    results = {}
    for name in regions(data):
        try:
            results[name] = replace(_advised(job, replace(within(data, name), notes=())), data=data)
        except InputError as refusal:
            if not results:
                raise
            results[name] = Result("none", (), (str(refusal),), data)
    largest = next(iter(results.values()))
    verdict = weakest(result.verdict for result in results.values())
    fits = [fit for result in results.values() for fit in result.fits]
    return Result(verdict, largest.laws, data.notes, data, fits, results)
