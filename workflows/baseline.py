"""`baseline`: the paper's sparse regression on pointwise derivatives."""

from dataclasses import dataclass
from typing import Any, Literal, Unpack

from ..dec import InputError
from ..inet.problem import Problem
from ..inet.rival_settings import usual_rule
from ..inet.scale import Choices
from ..meshes.blocks import in_memory
from ..meshes.series import within
from ..meshes.sources import Reading, read
from ..search.contest import Equations, joined, spelled
from ..search.explain import highest_orders
from ..search.lasso import lasso_law
from ..view.comparison_text import baseline_text, settings_text
from .running import Progress, limited_threads, quiet
from .searching import MAX_FIELDS

_CAUTION = (
    "this is a baseline: it returns terms for any data, has no error bars and is biased by noise; "
    "`discover` says how far the data supports a law"
)


@dataclass(frozen=True, repr=False, eq=False)
class Baseline:
    """For each leading term, the right-hand side that LASSO chose, and the share that it leaves
    `unexplained` on held-out data. It is never a verdict on the data."""

    equations: Equations
    unexplained: dict[str, float]
    settings: str
    notes: tuple[str, ...]

    @property
    def verdict(self) -> str:
        return "baseline"

    def __repr__(self) -> str:
        return baseline_text(self.equations, self.unexplained, self.settings, self.notes)

    def to_dict(self) -> dict[str, Any]:
        """The terms of each equation sum to zero, as in a result of `discover`."""
        equations = [
            {
                "terms": [
                    {"term": term, "coefficient": -value}
                    for term, value in {lead: -1.0, **terms}.items()
                ],
                "unexplained": self.unexplained[lead],
            }
            for lead, terms in self.equations.items()
        ]
        return {
            "format": "tonti-baseline",
            "format_version": 1,
            "verdict": self.verdict,
            "settings": self.settings,
            "equations": equations,
            "notes": list(self.notes),
        }


def baseline(
    data: Any,
    *,
    derivatives: Literal["polynomial", "differences"] = "polynomial",
    window: int | None = None,
    degree: int | None = None,
    order: int | None = None,
    region: str | int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Baseline:
    """Choose terms by LASSO among the columns that `discover` searches, without integrals.

    Polynomials of `degree` are fitted to `window` samples. Differences take samples `window` apart
    and are accurate to order `degree`. `order` is that of the time derivative to explain.
    """
    _check_settings(derivatives, window, degree, order)
    report = progress or quiet
    report("reading")
    measured = in_memory(read(data, **reading))
    measured = measured if region is None else within(measured, region)
    if len(measured.fields) > MAX_FIELDS:
        raise InputError(f"choose up to {MAX_FIELDS} fields with --field")
    with limited_threads():
        problem = Problem(measured, Choices(), highest_orders(measured))
        rule, laws = usual_rule(derivatives, problem.whole, window, degree), []
        for field in problem.data.fields:
            report(f"selecting terms for {field.name}")
            laws.append(lasso_law(problem, field.name, rule, order))
    equations = joined([spelled(c, fit.coefficients, measured.space) for c, fit in laws])
    left = {lead: law.fit.unexplained for lead, law in zip(equations, laws, strict=True)}
    method = "finite differences" if derivatives == "differences" else "polynomial derivatives"
    settings = f"{method}, {settings_text(rule, rule.sizes, measured)}"
    return Baseline(equations, left, settings, (*problem.data.notes, _CAUTION))


def _check_settings(
    derivatives: str, window: int | None, degree: int | None, order: int | None
) -> None:
    if derivatives not in ("polynomial", "differences"):
        raise InputError(f"derivatives are 'polynomial' or 'differences', not {derivatives!r}")
    if order not in (None, 1, 2):
        raise InputError(f"the order in time is 1 or 2, not {order}")
    smooth = derivatives == "polynomial"
    if degree not in (None, *(range(2, 13) if smooth else (2, 4, 6, 8))):
        raise InputError(f"the degree is {'2 to 12' if smooth else '2, 4, 6 or 8'}, not {degree}")
    least = (degree or 2) + 1 if smooth else 1
    if window is not None and (window < least or window != int(window)):
        raise InputError(f"the window is a whole number of samples, at least {least}, not {window}")
