"""The part of the default search that led to its ranked laws, as a graph of states."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..inet.branches import POINTWISE
from ..inet.net import Net, Variable
from ..inet.terms import written_out
from .astar import SubsetErrors
from .ranking import Entry
from .screen import Screen
from .states import State
from .vocabulary import ORDER_PENALTY

_FIRST_STEPS = 4


def states_behind(ranked: Sequence[tuple[Entry, int]]) -> list[State]:
    """Each entry with its law's rank, the nets on the way to it, and the best first steps."""
    data = ranked[0][0].screen.reading.observation.data
    measured = tuple(Variable(field.name, POINTWISE, "measured") for field in data.fields)
    states = [State(0, (), "measured variables", partial(Net, (data.space, "t"), measured, ()), 0)]
    places: dict[tuple[Screen, tuple[int, ...]], int] = {}

    def place(screen: Screen, steps: tuple[int, ...]) -> int:
        if (screen, steps) not in places:
            parent = place(screen, steps[:-1]) if steps else 0
            places[screen, steps] = len(states)
            states.append(_state(screen, steps, len(states), parent))
        return places[screen, steps]

    for entry, rank in ranked:
        index = place(entry.screen, tuple(sorted(entry.hypothesis.steps)))
        states[index] = replace(states[index], rank=states[index].rank or rank)
    for screen in dict.fromkeys(entry.screen for entry, _ in ranked):
        for step in _best_first_steps(screen):
            place(screen, (step,))
    return states


def _best_first_steps(screen: Screen) -> list[int]:
    first = np.flatnonzero([not step.requires for step in screen.vocabulary.steps])
    errors = SubsetErrors(screen.form).of(screen.vocabulary.incidence[first])[0]
    return first[errors.argsort(kind="stable")[:_FIRST_STEPS]].tolist()


def _state(screen: Screen, steps: tuple[int, ...], index: int, parent: int) -> State:
    vocabulary, hypothesis = screen.vocabulary, screen.hypothesis(frozenset(steps))
    before = {0, *vocabulary.incidence[list(steps[:-1])].nonzero()[1]} if steps else ()
    added = [vocabulary.columns[j] for j in hypothesis.columns if j not in before]
    terms = (str(term) for column in written_out(added, vocabulary.space) for term in column)
    return State(
        index,
        (parent,),
        ", ".join(dict.fromkeys(terms)),
        partial(vocabulary.net, hypothesis.columns),
        float(hypothesis.penalty + ORDER_PENALTY * (vocabulary.order - 1)),
        bool(steps),
        screen.share(hypothesis) if steps else None,
    )
