"""`discover` and `fit`: from data to a result."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from ..dec import InputError, Measurement
from ..inet.branches import assemble
from ..inet.parse import parse_law
from ..inet.problem import Problem
from ..inet.propagation import taps_of
from ..inet.refit import fit_law
from ..inet.scale import Choices, FormName
from ..inet.stock import STOCK, stock_text
from ..inet.terms import columns
from ..meshes.arrays import AmbiguousAxes
from ..meshes.sources import Axes, Fields, Spacing, read
from ..meshes.units import combine
from ..search.advice import advice_on_fit
from ..search.explain import Verdict, explain, highest_orders, verdict_of, verdict_on
from ..search.laws import Law, equation_of
from ..search.ranking import Entry
from .result import Result

Progress = Callable[[str], None]
Scored = tuple[Result, float]
"""A result, and the penalty of its first law."""

MAX_FIELDS = 12
_BY_STRENGTH: tuple[Verdict, ...] = ("law", "approximate", "ambiguous", "none")


def discover(
    data: Any,
    *,
    fields: Fields = None,
    axes: Axes = None,
    spacing: Spacing = None,
    form: FormName = "integral",
    window: int | Mapping[str, int] | None = None,
    degree: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Search for the laws that the fields obey, and say how far the data supports them.

    `data`, `fields`, `axes` and `spacing` are as for `read`. `form`, `window` (samples, on all
    axes or by name) and `degree` (of the polynomial correction) override the automatic choice.
    `progress` is called with a phrase at each stage.
    """
    choices, report = Choices(form, window, degree), progress or _quiet
    return _run(
        lambda measured: _discover(measured, choices, report), data, fields, axes, spacing, report
    )


def fit(
    data: Any,
    law: str,
    *,
    fields: Fields = None,
    axes: Axes = None,
    spacing: Spacing = None,
    form: FormName = "integral",
    window: int | Mapping[str, int] | None = None,
    degree: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Fit one stock law, such as "wave", or one typed law, such as "q_tt = -a*q - b*q_t + c".

    The other arguments are as for `discover`.
    """
    choices, report = Choices(form, window, degree), progress or _quiet
    return _run(
        lambda measured: _fit(measured, law, choices, report), data, fields, axes, spacing, report
    )


def _quiet(stage: str) -> None:
    pass


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _torch_owns_the_cores() -> Iterator[None]:
    # NumPy's matrices here are small, and its idle threads would spin against torch's.
    with _thread_pools().select(internal_api="openblas").limit(limits=1):
        yield


def _run(
    job: Callable[[Measurement], Scored],
    data: Any,
    fields: Fields,
    axes: Axes,
    spacing: Spacing,
    progress: Progress,
) -> Result:
    progress("reading")
    with _torch_owns_the_cores():
        try:
            measured = read(data, fields=fields, axes=axes, spacing=spacing)
        except AmbiguousAxes as question:
            return _settle(
                question, lambda order: job(read(data, fields=fields, axes=order, spacing=spacing))
            )
        return job(measured)[0]


def _settle(question: AmbiguousAxes, attempt: Callable[[Sequence[str]], Scored]) -> Result:
    """Let the data say which axis is time, if one order alone gives the simplest exact law."""
    trials = sorted(
        ((*attempt(order), order) for order in question.candidates),
        key=lambda t: (t[0].verdict != "law", t[1]),
    )
    (best, penalty, order), (second, next_penalty, _) = trials[:2]
    if best.verdict != "law" or (second.verdict == "law" and next_penalty < penalty + 0.4):
        raise question
    note = (
        f"the file names no axes; read as {','.join(order)}, "
        "the order that gives the simplest law. --axes sets it"
    )
    return Result(best.verdict, best.laws, (*best.notes, note), best.data, best.fits)


def _discover(data: Measurement, choices: Choices, progress: Progress) -> Scored:
    if len(data.fields) > MAX_FIELDS:
        raise InputError(
            f"there are {len(data.fields)} fields; choose up to {MAX_FIELDS} with --field"
        )
    progress("measuring noise and scale")
    problem = Problem(data, choices, highest_orders(data))
    rankings = {field.name: explain(problem, field.name, progress) for field in data.fields}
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
        _law(winners, "best"),
        *(_law([*winners[:i], e, *winners[i + 1 :]], e.standing) for i, e in followers),
    ]
    result = Result(
        max(verdicts, key=_BY_STRENGTH.index),
        tuple(laws),
        tuple(notes),
        data,
        [w.fit for w in winners],
    )
    return result, sum(winner.penalty for winner in winners)


def _law(entries: Sequence[Entry], standing: str) -> Law:
    contributions, equations = [], []
    for entry in entries:
        own = entry.vocabulary.contributions(entry.columns)
        contributions += own
        equations.append(equation_of(entry.fit, [part.unknown for part in own[1:]], combine))
    return Law(tuple(equations), assemble(contributions, entries[0].vocabulary.space), standing)


def _fit(data: Measurement, law: str, choices: Choices, progress: Progress) -> Scored:
    names, space = (
        [field.name for field in data.fields],
        "".join(axis.name for axis in data.axes[1:]),
    )
    net = parse_law(law if "=" in law else _stock_law(law, names, space), names, space)
    (by_unknown,) = columns(net)
    used = {variable.name for variable in net.variables}
    data = Measurement(
        data.axes, tuple(field for field in data.fields if field.name in used), data.notes
    )
    taps = [tap for column in by_unknown.values() for term in column for tap in taps_of(term)]
    needed = [max(tap.along.count(axis.name) for tap in taps) for axis in data.axes]
    progress("measuring noise and scale")
    problem = Problem(data, choices, list(map(max, needed, highest_orders(data))))
    for axis, order, possible in zip(data.axes, needed, problem.orders, strict=True):
        if order > possible:
            raise InputError(
                f"axis {axis.name} has too few samples in a row for a derivative of order {order}"
            )
    progress("fitting")
    best = fit_law(problem, list(by_unknown.values()))
    equation = equation_of(best, list(by_unknown)[1:], combine)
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
