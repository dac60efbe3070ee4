"""`discover` and `fit`: from data to a result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from ..dec import InputError, Measurement
from ..inet.problem import Problem
from ..inet.scale import Choices, FormName
from ..meshes.sources import Reading
from ..meshes.units import combine
from ..search.explain import explain, highest_orders
from ..search.laws import Law
from ..search.meaning import law_of
from ..search.ranking import Entry
from ..search.systems import solution_of
from ..search.verdicts import Verdict, verdict_of, weakest
from .fitting import Fitted, fit_given
from .nets import GivenLaw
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
    law: GivenLaw,
    *,
    links: Mapping[str, Any] | None = None,
    start: Mapping[str, float] | None = None,
    region: str | int | None = None,
    form: FormName = "integral",
    window: int | Mapping[str, int] | None = None,
    degree: int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Fit a stock law such as "wave", equations such as "q_tt = -a*q + c", a diagram or a net.

    `links` gives each named function in the law a form: a formula or a list of them in x, "spline",
    "network" or a torch module. `start` has first values for unknowns inside functions.
    The other arguments are as for `discover`.
    """
    choices, report = Choices(form, window, degree), progress or _quiet

    def job(measured: Measurement) -> Scored:
        return _fit(fit_given(measured, law, links or {}, start or {}, choices, report))

    return run(job, data, reading, region, report)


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
    return replace(law_of(solution_of(entries), data, combine), standing=standing)


def _fit(fitted: Fitted) -> Scored:
    law = fitted.law
    return Result(fitted.verdict, (law,), fitted.notes, law.data, law.solution.fits), 0.0
