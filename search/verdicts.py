"""What a fit or a ranking supports."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:  # reading a saved result needs no torch
    from ..inet.fit import Fit
    from .ranking import Ranking

Verdict = Literal["law", "approximate", "ambiguous", "none"]


def weakest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=get_args(Verdict).index)


def verdict_on(fit: "Fit") -> Verdict:
    """What one fit supports, rivals aside."""
    return "none" if not fit.explains else "approximate" if fit.limit == "model" else "law"


def verdict_of(ranking: "Ranking") -> Verdict:
    if any(entry.standing == "rival" for entry in ranking.entries):
        return "ambiguous"
    return verdict_on(ranking.entries[0].fit) if ranking.entries else "none"
