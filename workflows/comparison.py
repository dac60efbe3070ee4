"""`compare`: the integral form against the usual ways of differentiating data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from ..dec import InputError, Measurement
from ..inet.fit import Fit
from ..inet.functions import Unknown, atoms
from ..inet.residual import residual_map
from ..inet.rival_rows import Rule
from ..inet.rivals import RivalFit, RivalReading, rival_map
from ..inet.unfolding import Unfolding, balances_of, monic
from ..meshes.samples import PLATE_SPEED, flawed_plate
from ..meshes.sources import Reading
from ..search.contest import (
    Attempt,
    Contest,
    Equations,
    Hypothesis,
    integral_fits,
    of_columns,
    of_fits,
    problem_for,
    significant,
    with_noise,
)
from ..search.laws import Law
from ..view.comparison_text import comparison_text, settings_text
from ..view.text import equation_text
from .first_law import first_result
from .maps import RESIDUAL_ATTRIBUTES, on_points
from .nets import GivenLaw, net_on
from .output import Location, json_writer, write_files
from .running import Progress, limited_threads, quiet

FILES = "comparison.json", "comparison-maps.png", "comparison-errors.png"
NOISE_LEVELS = (0.01, 0.05, 0.2, 0.5, 1.0)

_DEMO_NOISE = 0.2
_DRAWS, _SMALL, _LARGE = 3, 50_000, 6_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """How far each method is from the `reference` equations: the truth if `known`, else the
    integral form's fit of the data as given, which is itself good only to `resolution`.

    `table` has a row for each method, and `hypotheses` the share that each method leaves of each
    ranked law. `by_size` lists every setting tried, and `by_noise` the best at each added noise.
    `maps` has each method's residual on the input's own points.
    """

    table: pd.DataFrame
    hypotheses: pd.DataFrame
    by_size: pd.DataFrame
    by_noise: pd.DataFrame
    maps: xr.DataArray
    reference: Equations
    known: bool
    resolution: float
    notes: tuple[str, ...]
    data: Measurement

    def __repr__(self) -> str:
        return comparison_text(self.table, self.hypotheses, self.reference, self.known, self.notes)

    def _repr_html_(self) -> str:
        from ..view.panels import notebook_html

        return notebook_html(repr(self), self.maps_figure(), self.errors_figure())

    def maps_figure(self) -> Any:
        """The residual maps side by side on one colour scale, as a Matplotlib figure."""
        from ..view.comparison import maps_figure

        return maps_figure(self.maps, self.data.sites, self.table)

    def errors_figure(self) -> Any:
        """The error against added noise and against the neighbourhood's size."""
        from ..view.comparison import errors_figure

        return errors_figure(self.by_noise, self.by_size, self.table, self.resolution, self.known)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints and comparison.json holds."""
        return {
            "format": "tonti-comparison",
            "format_version": 1,
            "reference": {
                "known": self.known,
                "resolution": self.resolution,
                "equations": self.reference,
            },
            "methods": _records(self.table.reset_index()),
            "hypotheses": _records(self.hypotheses.reset_index()),
            "by_size": _records(self.by_size),
            "by_noise": _records(self.by_noise),
            "notes": list(self.notes),
        }

    def save(self, folder: Location) -> list[Path]:
        """Write comparison.json and the two figures; return their paths."""
        from ..view.figures import png

        writers = (
            json_writer(self.to_dict()),
            lambda path: path.write_bytes(png(self.maps_figure())),
            lambda path: path.write_bytes(png(self.errors_figure())),
        )
        return write_files(folder, dict(zip(FILES, writers, strict=True)), self.data.files)


def compare(
    data: Any,
    law: GivenLaw | None = None,
    *,
    truth: str | None = None,
    noise: float = 0.0,
    noise_levels: Sequence[float] = NOISE_LEVELS,
    region: str | int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Comparison:
    """Fit the same hypotheses by finite differences, polynomials, the paper's box and integrals.

    The hypotheses are `law`, or those that `discover` ranks. `truth` is the true equation with its
    numbers. `noise` is added for the table and the maps, and each of `noise_levels` in turn for the
    curves; both are multiples of a field's standard deviation. The rest is as for `discover`.
    """
    if not all(0 <= level < np.inf for level in (noise, *noise_levels)):
        raise InputError("noise is a multiple of the standard deviation, such as 0.2")
    report = progress or quiet
    result = first_result(data, law, region, report, reading)
    first, given = result.laws[0], result.laws[0].solution.fits
    hypothesis = [fit.columns for fit in given]
    reference, resolution = (_typed(truth, first), 0.0) if truth else significant(given)
    with limited_threads():
        report("trying the rivals' settings")
        plain = problem_for(with_noise(first.data, 0, 0), hypothesis)
        measured = plain.data
        problem = problem_for(with_noise(measured, noise, 0), hypothesis) if noise else plain
        contest = Contest(
            problem, integral_fits(problem, hypothesis) if noise else given, reference
        )
        rows = [*contest.best.values()]
        report("running the LASSO baseline")
        rows += [] if first.data.network else contest.baselines()
        table = _frame(rows, measured).set_index("method")
        table["equations"] = pd.Series([row.equations for row in rows], table.index)
        table["wrong_terms"] = [contest.strays(row.equations) for row in rows]
        report("varying the neighbourhood's size")
        by_size = _frame([*contest.attempts, *contest.integral_by_size()], measured)
        report("mapping the residuals")
        maps, hypotheses = _residual_maps(contest), _hypotheses(contest, result.laws)
        large = np.prod(measured.shape) >= _LARGE and len(noise_levels) > 0
        sample = plain.sample(pieces=1).data if large else measured
        partial = sample.shape != measured.shape
        if partial and not truth:
            own = of_fits(integral_fits(problem_for(sample, hypothesis), hypothesis))
            reference = {
                lead: {t: own[lead][t] for t in terms} for lead, terms in reference.items()
            }
        quieter = None if partial or noise else contest
        by_noise = _by_noise(sample, noise_levels, hypothesis, reference, quieter, report)
    notes = [
        *measured.notes,
        *[f"{100 * noise:g}% noise was added"] * bool(noise),
        *["the curves against noise use the most active part of the data"] * partial,
        *[f"the verdict on the first hypothesis is {result.verdict}"] * (result.verdict != "law"),
    ]
    return Comparison(
        table,
        hypotheses,
        by_size,
        by_noise,
        maps,
        contest.reference,
        bool(truth),
        resolution,
        tuple(notes),
        measured,
    )


def compare_on_demo(**options: Any) -> Comparison:
    """On the simulated scan with 20% noise added, whose wave speed is known."""
    truth = f"u_tt = {PLATE_SPEED**2}*lap(u)"
    return compare(flawed_plate(0), **({"truth": truth, "noise": _DEMO_NOISE} | options))


def _typed(truth: str, law: Law) -> Equations:
    net, _ = net_on(law.data, truth, ())
    balances = balances_of(Unfolding(net, law.data.space))
    if unknowns := [u for c in balances for term in c for u in atoms(term.function, Unknown)]:
        raise InputError(f"the truth has numbers for its coefficients, and {unknowns[0]} is none")
    equations = of_columns(list(map(monic, balances)), law.data.space)
    if not any(equations.values()):
        raise InputError("the truth has no coefficient to compare")
    if missing := equations.keys() - of_fits(law.solution.fits).keys():
        raise InputError(f"the hypothesis has no equation for {min(missing)}; give one with --law")
    return equations


def _frame(attempts: Sequence[Attempt], data: Measurement) -> pd.DataFrame:
    rows = [
        (a.method, settings_text(a.rule, a.sizes, data), a.size, a.error, a.unexplained)
        for a in attempts
    ]
    return pd.DataFrame(rows, columns=["method", "settings", "size", "error", "unexplained"])


def _hypotheses(contest: Contest, laws: Sequence[Law]) -> pd.DataFrame:
    shares = [
        {
            m: contest.unexplained(m, [fit.columns for fit in law.solution.fits])
            for m in contest.best
        }
        for law in laws
    ]
    names = ["; ".join(map(equation_text, law.equations)) for law in laws]
    return pd.DataFrame(shares, pd.Index(names, name="hypothesis"))


def _residual_maps(contest: Contest) -> xr.DataArray:
    whole = contest.problem.whole
    pooling = [2 * shape.spread for shape in contest.fits[0].design.reading.scale]

    def of(rule: Rule | None, fit: Fit) -> np.ndarray:
        if rule is None:
            return residual_map(fit)
        values = RivalFit.of(*RivalReading(whole, rule, fit.columns).grams).coefficients
        return rival_map(RivalReading(whole, rule, fit.columns, for_map=True), values, pooling)

    squares = [[of(best.rule, fit) ** 2 for fit in contest.fits] for best in contest.best.values()]
    maps = np.sqrt(np.mean(squares, axis=1))
    first = on_points(whole.data, maps[0], "residual", RESIDUAL_ATTRIBUTES)
    placed = [on_points(whole.data, each, "residual", {}).to_numpy() for each in maps]
    return first.expand_dims(method=list(contest.best)).copy(data=np.array(placed))


def _by_noise(
    data: Measurement,
    levels: Sequence[float],
    hypothesis: Hypothesis,
    reference: Equations,
    as_given: Contest | None,
    progress: Progress,
) -> pd.DataFrame:
    """Each method's median error over some draws. Each level starts from the one below it."""
    draws = _DRAWS if np.prod(data.shape) * len(data.fields) < _SMALL else 1
    contests, rows = [as_given] * draws, []
    for level in sorted(levels):
        progress(f"adding {level:.0%} noise")
        for seed, quieter in enumerate(contests):
            with suppress(InputError):
                problem = problem_for(with_noise(data, level, seed), hypothesis)
                contests[seed] = contest = (
                    quieter.noisier(problem)
                    if quieter
                    else Contest(problem, integral_fits(problem, hypothesis), reference)
                )
                rows += [(method, level, best.error) for method, best in contest.best.items()]
    table = pd.DataFrame(rows, columns=["method", "noise", "error"])
    return table.groupby(["method", "noise"], sort=False, as_index=False).median()


def _records(frame: pd.DataFrame) -> list[Any]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
