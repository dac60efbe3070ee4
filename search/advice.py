"""Notes that qualify a verdict: what was not found, and which measurement would decide."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..inet.fit import Fit
from .astar import MAX_STATES
from .contest import Entry, Ranking
from .moves import orders


def advice_on_ranking(field: str, ranking: Ranking) -> Iterator[str]:
    if not ranking.complete:
        yield f"the search for {field} stopped at its budget of {MAX_STATES:,} nets, so a better law may exist"
    if not ranking.entries:
        yield f"no law in the vocabulary explains most of {field}_t or {field}_tt beyond the noise"
        return
    winner = ranking.entries[0]
    yield from dict.fromkeys(
        _what_would_decide(field, winner, e) for e in ranking.entries if e.standing == "rival"
    )
    yield from _held_out(winner.fit)


def advice_on_fit(fit: Fit, unknowns: Sequence[str]) -> Iterator[str]:
    errors = np.sqrt(np.diag(fit.covariance).clip(0))
    for name, value, error in zip(unknowns, fit.coefficients[1:], errors[1:], strict=True):
        if fit.explains and abs(value) < 2 * error:
            yield f"the data cannot tell {name} from zero"
    yield from _held_out(fit)


def _held_out(fit: Fit) -> Iterator[str]:
    if not fit.split.held_out:
        yield "the data is too short to hold a part out, so the unexplained share is that of the fit itself"


def _what_would_decide(field: str, winner: Entry, rival: Entry) -> str:
    differing = set(winner.columns) ^ set(rival.columns)
    in_space, in_time = zip(
        *(orders(winner.vocabulary.branches[j].path) for j in differing), strict=True
    )
    if len(set(in_space)) > 1:
        return f"to decide, record {field} with other wavelengths in it: several modes at once, or a short pulse"
    if len(set(in_time)) > 1:
        return f"to decide, record {field} at other frequencies, or as it starts from rest"
    return f"to decide, record {field} from other starting states, with other amplitudes and directions"
