"""The ranked list: the winner, its rivals, and the nets worth showing after them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..inet.fit import Fit, fit_at, rough_fit
from ..inet.pruning import needed_columns
from .astar import Hypothesis
from .moves import orders
from .screen import Screen
from .vocabulary import ORDER_PENALTY, Vocabulary

Standing = Literal["best", "rival", "refinement", "alternative"]

_LISTED = 4
_CLEARLY_LESS = 0.85


class Entry(NamedTuple):
    """A fitted hypothesis. `columns` index its vocabulary; `share` is what it leaves."""

    screen: Screen
    hypothesis: Hypothesis
    columns: Sequence[int]
    fit: Fit
    share: float
    standing: Standing

    @property
    def vocabulary(self) -> Vocabulary:
        return self.screen.vocabulary

    @property
    def orders(self) -> list[tuple[int, int]]:
        """How often each column differentiates in space and in time."""
        return [orders(self.vocabulary.branches[column].path) for column in self.columns]

    @property
    def time_orders(self) -> list[int]:
        return [in_time for _, in_time in self.orders]

    @property
    def linear(self) -> bool:
        return self.fit.design.propagation.linear

    @property
    def penalty(self) -> float:
        return self.hypothesis.penalty + ORDER_PENALTY * (self.vocabulary.order - 1)


@dataclass(frozen=True)
class Ranking:
    """The winner and its followers; no entries if nothing explains the data.

    `patched` says that the winner needed terms that only χ² could see. It is `doubted` if a law
    came down to the noise, but failed a closer look.
    """

    entries: Sequence[Entry] = ()
    notes: Sequence[str] = ()
    patched: bool = False
    doubted: bool = False

    @property
    def exact(self) -> bool:
        return bool(self.entries) and self.entries[0].fit.limit != "model"


def entry_for(
    screen: Screen, hypothesis: Hypothesis, standing: Standing, fit: Fit | None = None
) -> Entry:
    """Fit a net at the user's own zero, without the columns that it then no longer needs."""
    columns = list(hypothesis.columns)
    careful = standing == "best" or (standing == "rival" and not screen.vocabulary.space)
    wanted = [screen.vocabulary.columns[j] for j in columns]
    fit = fit or (fit_at if careful else rough_fit)(screen.reading, wanted)
    needed = needed_columns(fit)
    if 1 < len(needed) < len(columns):
        columns, wanted = [columns[j] for j in needed], [wanted[j] for j in needed]
        fit = (
            fit_at(screen.reading, wanted, fit.coefficients[needed])
            if careful
            else rough_fit(screen.reading, wanted)
        )
    return Entry(screen, hypothesis, columns, fit, screen.share(hypothesis), standing)


def rank(
    screen: Screen, best: Entry, rivals: Sequence[Hypothesis], others: Sequence[Hypothesis]
) -> list[Entry]:
    """The winner, its rivals, then the first of `others` that tell something new."""
    seen = [best, *(entry_for(screen, rival, "rival") for rival in rivals)]
    for other in others:
        if len(seen) >= _LISTED:
            break
        simpler = [entry for entry in seen if set(entry.hypothesis.columns) <= set(other.columns)]
        if all(other.error + screen.floor < _CLEARLY_LESS * entry.share for entry in simpler):
            refines = bool(simpler) and simpler[0] is best
            seen.append(entry_for(screen, other, "refinement" if refines else "alternative"))
    # Nets that differ only in columns that vanish are one law.
    entries = {}
    for entry in seen:
        if entry.standing == "alternative" and entry.fit.held_out[0] > 1:
            continue
        if entry.standing == "rival" and set(entry.columns) < set(best.columns):
            entry = entry._replace(standing="alternative")
        entries.setdefault(frozenset(entry.columns), entry)
    return list(entries.values())
