"""The paper's search: A* over the links between measured variables and latent complexes."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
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
    """The states, and the best of each class of equal equations, best first.

    `refinement` has the best state that adds terms to the first class, if one was visited.
    """

    states: list[State]
    classes: list[Found]
    refinement: list[Found]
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
    costs = [float(rules.penalty(arrow)) for arrow in arrows]
    if not all(cost >= 0 for cost in costs):
        raise InputError("a link's penalty must be a number that is not negative")
    names = list(map(str, arrows))
    moves = cache(partial(_moves, arrows, costs, rules.most_penalty))
    latent = cache(partial(_latent_variables, arrows))
    root: Key = frozenset(), tuple(sorted(given))
    frontier, origins = [(0.0, 0, 0.0, root)], {root: ("measured variables", [])}
    states: list[State] = []
    classes: list[Found] = []
    every: list[Found] = []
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
                every.append(found)
                classes = _with_class(classes, found)
                peers = [each for each in classes if each.explained == found.explained]
                if len(complexes) < rules.domains and any(e is found for e in peers[: rules.keep]):
                    extra = LATENT_PENALTY
                    openings.append((finished | {growing}, (), penalty + extra, loss + extra))
        states.append(state)
        for done, own, spent, least in openings:
            room = (np.inf if rules.latent is None else rules.latent) - sum(map(latent, done))
            for index, grown in (move for move in moves(own) if latent(move[1]) <= room):
                child: Key = done, grown
                if child not in origins:
                    origins[child] = "new complex: " * bool(done and not own) + names[index], []
                    cost = costs[index]
                    heapq.heappush(frontier, (least + cost, len(origins), spent + cost, child))
                origins[child][1].append(state.index)
    longer = (each for each in every if each.repeats(classes[0]) and not classes[0].repeats(each))
    refinement = heapq.nsmallest(1, longer, key=lambda each: each.loss)
    return Explored(states, classes[: rules.keep], refinement, len(states) < MAX_STATES)


def _with_class(classes: list[Found], new: Found) -> list[Found]:
    better = [each for each in classes if each.loss <= new.loss]
    if any(map(new.repeats, better)):
        return classes
    return [*better, new, *(each for each in classes[len(better) :] if not each.repeats(new))]


def _moves(
    arrows: Sequence[Arrow], costs: Sequence[float], most: float, own: Links
) -> list[tuple[int, Links]]:
    """Each link that a complex can still afford and close with, and the links that it then has."""
    spent = sum(costs[index] for index in own)
    return [
        (index, tuple(sorted((*own, index))))
        for index, cost in enumerate(costs)
        if index not in own
        and spent + cost <= most
        and (not own or is_closed([arrows[i] for i in (*own, index)]))
    ]


def _latent_variables(arrows: Sequence[Arrow], own: Links) -> int:
    links = [arrows[index] for index in own]
    return len({join(links), *(link.type for link in links)})
