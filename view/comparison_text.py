"""A comparison of methods, and the baseline, as plain text."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..dec import Measurement
from ..inet.rival_rows import Rule
from ..search.contest import INTEGRAL, Equations
from .plain import percent, with_notes


def settings_text(rule: Rule | None, sizes: Sequence[int], data: Measurement) -> str:
    spaced = rule is not None and rule.kind == "differences"
    named = [
        f"{'mesh' if axis is data.sites else axis.name} {size}"
        for axis, size in zip(data.axes, rule.sizes if rule and spaced else sizes, strict=True)
        if not (spaced and axis is data.sites)
    ]
    each = ", ".join([*named[1:], named[0]])
    if rule is None or not spaced:
        return each + (f"; degree {rule.degree}" if rule else "")
    accuracy = "backward in time" if rule.degree == 1 else f"order {rule.degree}"
    return accuracy if max(rule.sizes) == 1 else f"steps {each}; {accuracy}"


def equations_text(equations: Equations) -> list[str]:
    def side(terms: Mapping[str, float]) -> str:
        parts = (f"{value:z.5g}" + f" {term}" * (term != "1") for term, value in terms.items())
        return " + ".join(parts).replace("+ -", "- ") or "0"

    return [f"{lead} = {side(terms)}" for lead, terms in equations.items()]


def comparison_text(
    table: pd.DataFrame,
    hypotheses: pd.DataFrame,
    reference: Equations,
    known: bool,
    notes: Sequence[str],
) -> str:
    source = "the truth" if known else "the integral form's fit of the data as given"
    lines = [
        f"Errors are measured from {source}:",
        *(f"  {e}" for e in equations_text(reference)),
        "",
    ]
    rows = [["method", "error", "unexplained", "settings, in samples", "fitted"]]
    for method, row in table.iterrows():
        error = (
            "reference" if method == INTEGRAL and not (known or row.error) else percent(row.error)
        )
        first, *others = equations_text(row.equations)
        error = "wrong terms" if row.wrong_terms else error
        rows.append([str(method), error, percent(row.unexplained), row.settings, first])
        rows += [["", "", "", "", other] for other in others]
    lines += _aligned(rows)
    lines += [
        "",
        "The error is the largest relative one among the coefficients; unexplained is the share of",
        "the leading term left on held-out data. Each rival has the settings that bring the sum of",
        "the two lowest. The integral form is not tuned.",
    ]
    if len(hypotheses) > 1:
        lines += ["", "Unexplained share of each hypothesis:"]
        lines += [f"  {rank}. {name}" for rank, name in enumerate(hypotheses.index, 1)]
        ranks = ["", *(f"{rank + 1}." for rank in range(len(hypotheses)))]
        lines += _aligned([ranks, *([str(m), *map(_cell, s)] for m, s in hypotheses.items())])
    return with_notes(lines, notes)


def baseline_text(
    equations: Equations, unexplained: Mapping[str, float], settings: str, notes: Sequence[str]
) -> str:
    lines = [f"Baseline: LASSO on {settings}", ""]
    for line, share in zip(equations_text(equations), unexplained.values(), strict=True):
        lines += [f"   {line}", f"     unexplained on held-out data {percent(share)}"]
    return with_notes(lines, notes)


def _cell(share: float) -> str:
    return "-" if np.isnan(share) else percent(share)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
