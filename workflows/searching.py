"""The default search on one measurement: a law for each field, joined into ranked systems."""

from collections.abc import Sequence
from dataclasses import replace

from ..dec import InputError, Measurement
from ..inet.problem import Problem
from ..inet.scale import Choices
from ..meshes.units import combine
from ..search.explain import explain, highest_orders
from ..search.history import states_behind
from ..search.laws import Equation, Law
from ..search.meaning import law_of
from ..search.ranking import Entry, Ranking
from ..search.systems import solution_of
from ..search.verdicts import verdict_of, weakest
from .networks import discover_network
from .result import Result
from .running import Progress, Scored

MAX_FIELDS = 12


def search_laws(data: Measurement, choices: Choices, progress: Progress) -> Scored:
    if data.network:
        if found := discover_network(data, choices, progress):
            return replace(found.result(), data=data), 0
        note = "no linear law on the graph's edges holds, so each node was searched on its own"
        data = replace(data, notes=(*data.notes, note))
    if len(data.fields) > MAX_FIELDS:
        raise InputError(
            f"there are {len(data.fields)} fields; choose up to {MAX_FIELDS} with --field"
        )
    progress("measuring noise and scale")
    problem = Problem(data, choices, highest_orders(data))
    driven = data.network.driven if data.network else ()
    names = [field.name for field in data.fields if field.name not in driven]
    rankings = [explain(problem.focused(name), name, progress) for name in names]
    notes = tuple(dict.fromkeys([*problem.data.notes, *(n for r in rankings for n in r.notes)]))
    if not (explained := [ranking for ranking in rankings if ranking.entries]):
        return Result("none", (), notes, data), 0.0
    verdict = weakest(verdict_of(r) if r.entries else "approximate" for r in rankings)
    laws, ranks = _ranked(explained, data)
    result = Result(verdict, laws, notes, data, laws[0].solution.fits, search=states_behind(ranks))
    return result, sum(ranking.entries[0].penalty for ranking in explained)


def _ranked(
    rankings: Sequence[Ranking], data: Measurement
) -> tuple[tuple[Law, ...], list[tuple[Entry, int]]]:
    """The winners together, then with one follower each; and the rank of every entry's law.

    Nets with the same differential equations are one class, and its first stands for it.
    """
    winners = [ranking.entries[0] for ranking in rankings]
    followers = [(i, entry) for i, ranking in enumerate(rankings) for entry in ranking.entries[1:]]
    followers.sort(key=lambda follower: follower[1].standing != "rival")
    classes: dict[frozenset[frozenset[str]], Law] = {}
    ranks = [(winner, 1) for winner in winners]
    for index, entry in [(0, winners[0]), *followers]:
        law = law_of(solution_of([*winners[:index], entry, *winners[index + 1 :]]), data, combine)
        terms = frozenset(map(Equation.term_names, law.equations))
        classes.setdefault(terms, replace(law, standing=entry.standing if classes else "best"))
        ranks.append((entry, list(classes).index(terms) + 1))
    return tuple(classes.values()), ranks
