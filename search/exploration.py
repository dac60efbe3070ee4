"""The paper's search: A* over the links between measured variables and latent complexes."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ..dec import InputError
from ..inet.net import Net
from .arrows import Arrow, is_closed, join
from .constraints import Choice, Chooser
from .moves import LATENT_PENALTY
from .states import State

MAX_STATES = 20_000
_ALWAYS_LISTED = 32
"""A space this small is worth seeing whole."""
_HOPELESS = 0.7

Links = tuple[int, ...]
Key = tuple[frozenset[Links], Links]
"""The links to each finished latent complex, and to the one that is growing."""


def usual_penalty(link: Arrow) -> float:
    return 1 + link.departure


@dataclass(frozen=True)
class Rules:
    """What the search may build, and how many classes of hypotheses it must rank without fail."""

    domains: int = 1
    latent: int | None = None
    most_penalty: float = 4.5
    penalty: Callable[[Arrow], float] = usual_penalty
    prune: Callable[[State], bool] | None = None
    keep: int = 4


class Found(NamedTuple):
    """A complete state, and the functions of each constraint, and the variables that lead them."""

    loss: float
    state: int
    choices: list[Choice]
    explained: set[str]

    def repeats(self, other: "Found") -> bool:
        """Whether it has the other's equations, with or without further terms or equations."""
        return all(any(a.terms <= b.terms for b in self.choices) for a in other.choices)


class Explored(NamedTuple):
    """The states, and the best of each class of equal equations, best first."""

    states: list[State]
    classes: list[Found]
    complete: bool


def explore(
    arrows: Sequence[Arrow],
    given: Sequence[int],
    chooser: Chooser,
    net_of: Callable[[Sequence[Sequence[Arrow]]], Net],
    rules: Rules,
) -> Explored:
    """States are visited in order of a lower bound on the loss of all that descend from them.

    That is their penalty plus the loss of their finished complexes. The search ends when it exceeds
    the loss of the last class to be kept, so none is lost.
    """
    costs = np.array([rules.penalty(arrow) for arrow in arrows], float)
    if not (costs >= 0).all():
        raise InputError("a link's penalty must be a number that is not negative")
    root: Key = frozenset(), tuple(sorted(given))
    frontier, origins = [(0.0, 0, 0.0, root)], {root: ("measured variables", [])}
    states: list[State] = []
    classes: list[Found] = []
    measured, idle = {arrow.field for arrow in arrows}, float(chooser.error_loss(np.ones(())))
    while frontier and len(states) < MAX_STATES:
        outlook, _, penalty, key = heapq.heappop(frontier)
        hopeless = len(classes) >= rules.keep and outlook > classes[rules.keep - 1].loss
        if hopeless and len(states) >= _ALWAYS_LISTED:
            break
        (finished, growing), (move, parents) = key, origins[key]
        complexes = [tuple(arrows[i] for i in own) for own in (*sorted(finished), growing) if own]
        complete = bool(growing) and is_closed(complexes[-1])
        state = State(
            len(states), tuple(parents), move, partial(net_of, complexes), float(penalty), complete
        )
        if states and rules.prune and rules.prune(state):
            continue
        openings = [(finished, growing, penalty, outlook)]
        if complete:
            choices = list(map(chooser.best, complexes))
            state = replace(state, error=float(sum(choice.error for choice in choices)))
            loss = outlook + choices[-1].loss
            if choices[-1].error < _HOPELESS:
                # A variable whose evolution no constraint gives is wholly unexplained.
                explained = {choice.functions[0][0].field for choice in choices}
                found = Found(
                    loss + idle * len(measured - explained), state.index, choices, explained
                )
                classes = _ranked(classes, found)
                peers = [each for each in classes if each.explained == found.explained]
                if len(complexes) < rules.domains and any(e is found for e in peers[: rules.keep]):
                    extra = LATENT_PENALTY
                    openings.append((finished | {growing}, (), penalty + extra, loss + extra))
        states.append(state)
        for (done, own, spent, least), index in product(openings, range(len(arrows))):
            child: Key = done, tuple(sorted({*own, index}))
            if index in own or not _within_limits(child, arrows, costs, rules):
                continue
            if child not in origins:
                origins[child] = f"{'new complex: ' * bool(done and not own)}{arrows[index]}", []
                heapq.heappush(
                    frontier, (least + costs[index], len(origins), spent + costs[index], child)
                )
            origins[child][1].append(state.index)
    return Explored(states, classes[: rules.keep], len(states) < MAX_STATES)


def _ranked(classes: list[Found], new: Found) -> list[Found]:
    better = [each for each in classes if each.loss <= new.loss]
    if any(map(new.repeats, better)):
        return classes
    return [*better, new, *(each for each in classes[len(better) :] if not each.repeats(new))]


def _within_limits(key: Key, arrows: Sequence[Arrow], costs: np.ndarray, rules: Rules) -> bool:
    complexes = ([arrows[index] for index in own] for own in (*key[0], key[1]))
    counts = (len({join(own), *(arrow.type for arrow in own)}) for own in complexes)
    few = rules.latent is None or sum(counts) <= rules.latent
    closable = len(key[1]) < 2 or is_closed([arrows[index] for index in key[1]])
    return few and closable and costs[list(key[1])].sum() <= rules.most_penalty
