"""Notes that qualify a verdict: what was not found, and which measurement would decide."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..dec.sites import Sites
from ..inet.aliasing import where
from ..inet.design import MODEL_FLOOR
from ..inet.fit import Fit
from ..inet.holdout import folds
from ..inet.observation import Observation
from ..inet.profile import COARSE_SAMPLING
from .moves import orders
from .ranking import Entry

_MOSTLY_NOISE = 0.9
"""Beyond this share of a field's spread, noise leaves its wavelength unknown."""


def advice_on_entries(entries: Sequence[Entry]) -> Iterator[str]:
    winner, rivals = entries[0], [entry for entry in entries if entry.standing == "rival"]
    yield from dict.fromkeys(_what_would_decide(winner, rival) for rival in rivals)
    yield from winner.fit.set_aside
    yield from advice_on_sampling(winner.fit.design.reading.observation, winner.fit)
    yield from _held_out(winner.fit)


def advice_on_mesh(sites: Sites | None) -> Iterator[str]:
    """Why a mesh may have given no exact law."""
    if sites and sites.tags is not None and len(np.unique(sites.tags)) > 1:
        yield "the mesh has several materials; --region all gives each its own law"
    if sites and not sites.flat:
        yield "a curved mesh has no fixed directions, so drift was not tried"


def advice_on_sampling(observation: Observation, fit: Fit | None) -> Iterator[str]:
    """Which axes are too coarse for the fields, unless a fit holds to rounding all the same."""
    if fit is not None and fit.share < MODEL_FLOOR and fit.design.reading.scale[-1].degree == 0:
        return
    data = observation.data
    for name, profile in observation.profiles.items():
        for axis, samples in zip(data.axes, profile.samples_per_wave(data), strict=True):
            if samples < COARSE_SAMPLING and profile.noise.level < _MOSTLY_NOISE * profile.spread:
                yield (
                    f"the sampling of {name} {where(axis)} is coarse, about {samples:.0f} samples "
                    f"a {'period' if axis.name == 't' else 'wavelength'}, which limits the accuracy"
                )


def advice_on_fit(fit: Fit) -> Iterator[str]:
    if fit.aliasing:
        yield fit.aliasing
        return
    yield from fit.set_aside
    yield from advice_on_sampling(fit.design.reading.observation, fit)
    if not fit.explains and fit.noise_share > 0.5:
        yield "at this neighbourhood noise drowns the leading term, so the law cannot be tested"
    yield from _held_out(fit)


def _held_out(fit: Fit) -> Iterator[str]:
    if not folds(fit.design):
        yield (
            "the data is too short to hold a part out, "
            "so the unexplained share is that of the fit itself"
        )


def _what_would_decide(winner: Entry, rival: Entry) -> str:
    field, differing = winner.vocabulary.field, set(winner.columns) ^ set(rival.columns)
    if winner.vocabulary.order != rival.vocabulary.order:
        return f"to decide, record {field} from another starting value or with another initial rate"
    in_space, in_time = zip(
        *(orders(winner.vocabulary.branches[j].path) for j in differing), strict=True
    )
    if len(set(in_space)) > 1:
        return (
            f"to decide, record {field} with other wavelengths in it: several modes at once, "
            "or a short pulse"
        )
    if len(set(in_time)) > 1:
        return f"to decide, record {field} at other frequencies, or as it starts from rest"
    return (
        f"to decide, record {field} from other starting states, "
        "with other amplitudes and directions"
    )
