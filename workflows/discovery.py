"""`discover` and `fit`: from data to a result."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from ..dec import InputError, Measurement
from ..inet.branches import assemble
from ..inet.parse import parse_law
from ..inet.problem import Problem
from ..inet.propagation import taps_of
from ..inet.refit import fit_law
from ..inet.scale import Choices, FormName
from ..inet.stock import STOCK, stock_text
from ..inet.terms import columns
from ..meshes.sources import Reading
from ..meshes.units import combine
from ..search.advice import advice_on_fit
from ..search.explain import explain, highest_orders
from ..search.laws import Law, equation_of
from ..search.ranking import Entry
from ..search.verdicts import Verdict, verdict_of, verdict_on, weakest
from .result import Result
from .running import Progress, Scored, run

MAX_FIELDS = 12


def discover(
    data: Any,
    *,
    region: str | int | None = None,
    form: FormName = "integral",
    window: int | Mapping[str, int] | None = None,
    degree: int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Search for the laws that the fields obey, and say how far the data supports them.

    `data`, `fields`, `axes`, `spacing` and `values` are as for `read`. `region` is a material of a
    mesh, or "all" for each in turn. `form`, `window` (samples, on all axes or by name) and `degree`
    (of the polynomial correction) override the automatic choice. `progress` is called with a
    phrase at each stage.
    """
    choices, report = Choices(form, window, degree), progress or _quiet
    return run(lambda measured: _discover(measured, choices, report), data, reading, region, report)


def fit(
    data: Any,
    law: str,
    *,
    region: str | int | None = None,
    form: FormName = "integral",
    window: int | Mapping[str, int] | None = None,
    degree: int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Fit one stock law, such as "wave", or one typed law, such as "q_tt = -a*q - b*q_t + c".

    The other arguments are as for `discover`.
    """
    choices, report = Choices(form, window, degree), progress or _quiet
    return run(lambda measured: _fit(measured, law, choices, report), data, reading, region, report)


def _quiet(stage: str) -> None:
    pass


def _discover(data: Measurement, choices: Choices, progress: Progress) -> Scored:
    if len(data.fields) > MAX_FIELDS:
        raise InputError(
            f"there are {len(data.fields)} fields; choose up to {MAX_FIELDS} with --field"
        )
    progress("measuring noise and scale")
    problem = Problem(data, choices, highest_orders(data))
    rankings = {
        field.name: explain(problem.focused(field.name), field.name, progress)
        for field in data.fields
    }
    notes = [
        *problem.data.notes,
        *(note for ranking in rankings.values() for note in ranking.notes),
    ]
    explained = [ranking for ranking in rankings.values() if ranking.entries]
    if not explained:
        return Result("none", (), tuple(notes), data), 0.0
    verdicts: list[Verdict] = [
        verdict_of(r) if r.entries else "approximate" for r in rankings.values()
    ]
    winners = [ranking.entries[0] for ranking in explained]
    followers = [
        (index, entry) for index, ranking in enumerate(explained) for entry in ranking.entries[1:]
    ]
    followers.sort(key=lambda follower: follower[1].standing != "rival")
    laws = [
        _law(winners, "best", data),
        *(_law([*winners[:i], e, *winners[i + 1 :]], e.standing, data) for i, e in followers),
    ]
    result = Result(
        weakest(verdicts),
        tuple(laws),
        tuple(notes),
        data,
        [w.fit for w in winners],
    )
    return result, sum(winner.penalty for winner in winners)


def _law(entries: Sequence[Entry], standing: str, data: Measurement) -> Law:
    contributions, equations = [], []
    for entry in entries:
        own = entry.vocabulary.contributions(entry.columns)
        contributions += own
        equation = equation_of(entry.fit, [part.unknown for part in own[1:]], combine)
        equations.append(
            replace(
                equation, on_sample=entry.fit.design.reading.observation.data.shape != data.shape
            )
        )
    return Law(tuple(equations), assemble(contributions, entries[0].vocabulary.space), standing)


def _fit(data: Measurement, law: str, choices: Choices, progress: Progress) -> Scored:
    names, space = [field.name for field in data.fields], data.space
    net = parse_law(law if "=" in law else _stock_law(law, names, space), names, space)
    (by_unknown,) = columns(net)
    used = {variable.name for variable in net.variables}
    data = Measurement(
        data.axes, tuple(field for field in data.fields if field.name in used), data.notes
    )
    taps = [tap for column in by_unknown.values() for term in column for tap in taps_of(term)]
    needed = [max(sum(map(tap.along.count, axis.name)) for tap in taps) for axis in data.axes]
    progress("measuring noise and scale")
    problem = Problem(data, choices, list(map(max, needed, highest_orders(data))))
    for axis, order, possible in zip(data.axes, needed, problem.orders, strict=True):
        if order > possible:
            raise InputError(
                f"axis {axis.name} has too few samples in a row for a derivative of order {order}"
            )
    progress("fitting")
    best = fit_law(problem, list(by_unknown.values()))
    equation = replace(equation_of(best, list(by_unknown)[1:], combine), typed="=" in law)
    notes = (*problem.data.notes, *advice_on_fit(best, list(by_unknown)[1:]))
    return Result(verdict_on(best), (Law((equation,), net),), notes, data, [best]), 0.0


def _stock_law(name: str, fields: Sequence[str], space: str) -> str:
    name = name.strip().lower()
    if name not in STOCK:
        raise InputError(f"{name!r} is neither an equation nor a stock law ({', '.join(STOCK)})")
    if len(fields) > 1:
        raise InputError(
            f"a stock law is about one field; choose among {', '.join(fields)} with --field"
        )
    text = stock_text(name, space)
    if not space and re.search("lap|u_x", text):
        raise InputError(
            f"the {STOCK[name].title} needs a grid in space, and this is a time series"
        )
    text = (
        re.sub(rf"\b{re.escape(fields[0])}\b", f"{fields[0]}0", text) if fields[0] != "u" else text
    )
    return re.sub(r"\bu(?=\b|_)", fields[0], text)
