"""`explore`: the paper's search, with the user's own basis, limits, penalties and assertions."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Unpack

import numpy as np

from ..dec import InputError, Measurement
from ..inet.branches import CARRIED, POINTWISE, Contribution, assemble
from ..inet.functions import (
    BRACKET,
    Call,
    Factor,
    Monomial,
    Unknown,
    atoms,
    frozen,
    named,
    renamed,
)
from ..inet.links import parse_functions
from ..inet.net import Variable
from ..inet.problem import Problem
from ..inet.scale import Choices
from ..inet.solution import Solution
from ..inet.system import fit_net
from ..inet.terms import has_inner_derivative
from ..inet.unfolding import Unfolding
from ..meshes.blocks import in_memory
from ..meshes.sources import Reading
from ..meshes.units import combine
from ..search import exploration
from ..search.arrows import Arrow, arrows_on, net_of
from ..search.constraints import Choice, Chooser, readings_for
from ..search.explain import explain, highest_orders
from ..search.laws import Law
from ..search.meaning import law_of
from ..search.states import State
from ..search.vector_moves import owner, whole_vectors
from ..search.verdicts import Verdict, verdict_of, verdict_on, weakest
from ..view.text import states_text
from .discovery import given_options
from .origin import origin_of
from .result import Result
from .running import Progress, quiet, run

BASIS = "1, x, x**2, x**3, sin(x), cos(x)"
_RESOLVED = 1e-6
"""Shares below this are all alike."""
_MOST_FUNCTIONS, _MOST_TERMS = 12, 6


@dataclass(frozen=True, repr=False, eq=False)
class Exploration(Result):
    """A result that also lists the hypotheses in its `search`."""

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{states_text(self.search)}"


def explore(
    data: Any,
    *,
    basis: str | Sequence[Any] = BASIS,
    given: str | Sequence[str] = (),
    domains: int = 1,
    latent: int | None = None,
    terms: int = 4,
    weight: float = 1.5,
    penalty: Callable[[Arrow], float] = exploration.usual_penalty,
    most_penalty: float = 4.5,
    prune: Callable[[State], bool] | None = None,
    keep: int = 4,
    region: str | int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Search the nets that link the measured variables to latent complexes, link by link.

    A link is a sum of functions from `basis`, and a constraint has up to `terms` of them. `given`
    asserts links, such as "dt(theta) -> dual instants: x". A net has up to `domains` latent
    complexes and `latent` variables in them. Its loss is the `penalty` of each link, up to
    `most_penalty` a complex, plus `weight` for each factor of ten in each constraint's error. A
    state for which `prune` is true is dropped. The best `keep` classes of equations are returned.
    """
    origin = origin_of("explore", data, given_options(explore, locals()))
    if min(domains, keep, terms - 1) < 1 or terms > _MOST_TERMS or not weight > 0:
        raise InputError(
            f"domains, keep and weight must be positive, and terms between 2 and {_MOST_TERMS}"
        )
    rules = exploration.Rules(domains, latent, most_penalty, penalty, prune, keep)
    asserted, report = [given] if isinstance(given, str) else given, progress or quiet

    def error_loss(share: np.ndarray) -> np.ndarray:
        return weight * np.log10(1 + share / _RESOLVED)

    def job(measured: Measurement) -> tuple[Result, float]:
        measured = in_memory(measured)
        report("measuring noise and scale")
        problem = Problem(measured, Choices(), highest_orders(measured))
        vectors = whole_vectors(measured)
        arrows = list(arrows_on(measured, vectors, _basis(basis)))
        first = [_assert(text, arrows) for text in asserted]
        variables = [vector.variable for vector in vectors] + [
            Variable(field.name, POINTWISE, "measured")
            for field in measured.fields
            if not owner(field.name, vectors)[0]
        ]
        report("searching")
        chooser = Chooser(readings_for(problem), arrows, vectors, terms, error_loss)
        found = exploration.explore(
            arrows, first, chooser, lambda links: net_of(links, measured.space, variables), rules
        )
        return _exploration(measured, problem, variables, found, chooser, report), 0.0

    return replace(run(job, data, reading, region, report), origin=origin)


def _basis(given: str | Sequence[Any]) -> list[Monomial]:
    functions = [
        next(iter(each)) if len(each) == 1 else (Factor(Call(BRACKET, (frozen(each),))),)
        for each in parse_functions(given)[0]
    ]
    if unknowns := [unknown for function in functions for unknown in atoms(function, Unknown)]:
        raise InputError(f"a basis is written in x alone; `fit` can find {unknowns[0]}")
    if len(functions) > _MOST_FUNCTIONS:
        raise InputError(f"a basis has up to {_MOST_FUNCTIONS} functions")
    return list(dict.fromkeys(renamed(function, lambda _: CARRIED) for function in functions))


def _assert(text: str, arrows: list[Arrow]) -> int:
    """The index of an asserted link, which takes the basis that follows a colon."""
    link, colon, functions = text.partition(":")
    names = [re.sub(r"\s", "", str(arrow)) for arrow in arrows]
    if (name := re.sub(r"\s", "", link)) not in names:
        raise InputError(f"{link.strip()!r} is none of the links: {'; '.join(map(str, arrows))}")
    index = names.index(name)
    if colon:
        arrows[index] = arrows[index]._replace(basis=tuple(_basis(functions)))
    return index


def _exploration(
    data: Measurement,
    problem: Problem,
    variables: Sequence[Variable],
    found: exploration.Explored,
    chooser: Chooser,
    progress: Progress,
) -> Result:
    states, notes = list(found.states), list(problem.data.notes)
    laws: list[Law] = []
    fitted = list(_fitted(problem, variables, found.classes, chooser, progress))
    # The loss cannot tell a small error from none, and the fit can.
    if fitted and _verdict_on(fitted[0][1]) != "law":
        refined = _fitted(problem, variables, found.refinement, chooser, progress)
        exact = [pair for pair in chain(fitted, refined) if _is_exact(pair[1])][:1]
        fitted = [*exact, *(pair for pair in fitted if pair not in exact)][: len(found.classes)]
    for index, solution in fitted:
        law = law_of(solution, data, combine)
        laws.append(replace(law, standing="alternative" if laws else "best"))
        states[index] = replace(states[index], rank=len(laws))
    if not found.complete:
        notes.append(
            f"the search stopped at its budget of {exploration.MAX_STATES:,} nets, "
            "so a better law may exist"
        )
    verdict, advice = _verdict(problem, laws[0], progress) if laws else ("none", [])
    fits = laws[0].solution.fits if laws else ()
    return Exploration(verdict, tuple(laws), (*notes, *advice), data, fits, search=tuple(states))


def _fitted(
    problem: Problem,
    variables: Sequence[Variable],
    classes: Sequence[exploration.Found],
    chooser: Chooser,
    progress: Progress,
) -> Iterator[tuple[int, Solution]]:
    """The state and the fit of each class that explains the data, with its plainest functions."""
    seen: list[exploration.Found] = []
    for each in (f._replace(choices=list(map(chooser.plainest, f.choices))) for f in classes):
        if any(map(each.repeats, seen)):
            continue
        seen.append(each)
        with suppress(InputError):
            net = assemble(_contributions(each.choices), problem.data.space, variables)
            solution = fit_net(problem, Unfolding(net), {}, {}, progress)
            if all(fit.explains for fit in solution.fits):
                yield each.state, solution


def _verdict_on(solution: Solution) -> Verdict:
    return weakest(map(verdict_on, solution.fits))


def _is_exact(solution: Solution) -> bool:
    """Noise hides errors in a function of a derivative, so a law with one does not count."""
    plain = not any(has_inner_derivative(column) for fit in solution.fits for column in fit.columns)
    return plain and _verdict_on(solution) == "law"


def _contributions(choices: Sequence[Choice]) -> list[Contribution]:
    return [
        Contribution(f"constraint {i}", branch, named(f"c{i}_{j}") if j else ())
        for i, choice in enumerate(choices, 1)
        for j, branch in enumerate(choice.branches)
    ]


def _verdict(problem: Problem, law: Law, progress: Progress) -> tuple[Verdict, Sequence[str]]:
    """Rivals are sought in the whole default vocabulary, however narrow the user's basis is."""
    for field in problem.data.fields:
        ranking = explain(problem.focused(field.name), field.name, progress)
        if verdict_of(ranking) == "ambiguous":
            return "ambiguous", ["`discover` names the laws that fit as well", *ranking.notes]
    return _verdict_on(law.solution), []
