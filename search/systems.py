"""One net from the hypotheses that explain each field."""

from collections.abc import Sequence

from ..inet.branches import assemble
from ..inet.sharing import shared
from ..inet.system import Solution
from ..inet.unfolding import Unfolding
from .ranking import Entry


def solution_of(entries: Sequence[Entry]) -> Solution:
    parts = [entry.vocabulary.contributions(entry.columns) for entry in entries]
    keys = [[part.constant for part in own[1:]] for own in parts]
    net = assemble([part for own in parts for part in own], entries[0].vocabulary.space)
    fits, estimates = shared([entry.fit for entry in entries], keys)
    return Solution(Unfolding(net), fits, keys, estimates)
