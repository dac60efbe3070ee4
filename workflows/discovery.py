"""`discover` and `fit`: from data to a result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from inspect import signature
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
from .bands import GivenBand
from .nets import GivenLaw
from .origin import origin_of
from .result import Result
from .running import Progress, Scored, run
from .scans import Scan

MAX_FIELDS = 12


def discover(
    data: Any,
    *,
    region: str | int | None = None,
    form: FormName = "integral",
    window: int | Mapping[str, int] | None = None,
    degree: int | None = None,
    map: bool = False,
    band: GivenBand = None,
    mask: Any = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Search for the laws that the fields obey, and say how far the data supports them.

    `data`, `fields`, `axes`, `spacing` and `values` are as for `read`. `region` is a material of a
    mesh, or "all" for each in turn. `form`, `window` (samples, on all axes or by name) and `degree`
    (of the polynomial correction) override the automatic choice. `progress` is called with a
    phrase at each stage.

    `map` lets the coefficients vary in space. `band` keeps a range of frequencies, such as
    "100kHz:300kHz". `mask` leaves out discs or boxes, such as "x=5mm,y=0mm,r=3mm", or the points
    that a Boolean array marks.
    """
    origin = origin_of("discover", data, _given(discover, locals()))
    report = progress or _quiet
    scan = Scan(Choices(form, window, degree), map, band, mask, report)

    def job(measured: Measurement) -> Scored:
        return scan.searched(measured, lambda part, choices: _discover(part, choices, report))

    return replace(run(job, data, reading, region, report), origin=origin)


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
    map: bool = False,
    band: GivenBand = None,
    mask: Any = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Fit a stock law such as "wave", equations such as "q_tt = -a*q + c", a diagram or a net.

    `links` gives each named function in the law a form: a formula or a list of them in x, "spline",
    "network" or a torch module. `start` has first values for unknowns inside functions.
    The other arguments are as for `discover`.
    """
    origin = origin_of("fit", data, _given(fit, locals()))
    report = progress or _quiet
    scan = Scan(Choices(form, window, degree), map, band, mask, report)

    def job(measured: Measurement) -> Scored:
        return scan.fitted(measured, law, links or {}, start or {})

    return replace(run(job, data, reading, region, report), origin=origin)


def _given(function: Callable[..., Result], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a call that are not at their defaults."""
    defaults = {name: each.default for name, each in signature(function).parameters.items()}
    own = {name: value for name, value in arguments.items() if name not in ("data", "reading")}
    plain = {n for n, value in own.items() if isinstance(value, str) and value == defaults[n]}
    return {name: value for name, value in own.items() if name not in plain} | arguments["reading"]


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
