"""A simulation's outcome as plain text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..dec import Measurement
from ..search.laws import Law
from .plain import percent, with_notes
from .text import equation_text


def simulation_text(
    law: Law,
    verdict: str | None,
    predicted: Measurement,
    integrator: str,
    table: pd.DataFrame,
    notes: Sequence[str],
) -> str:
    time = predicted.lines[0]
    span = f"from t = {time.points[0]:.5g} to {time.points[-1]:.5g} {time.unit or ''}".rstrip()
    lines = [
        f"Fitted on the earlier data (verdict: {verdict}):" if verdict else "Law:",
        *(f"   {equation_text(equation)}" for equation in law.equations),
        "",
        f"Predicted {len(time) - 1} {'held-out ' * bool(verdict)}instants {span} ({integrator}).",
        "Root-mean-square error over the field's standard deviation:",
    ]
    for name, row in table.iterrows():
        error = percent(row["error"]) if np.isfinite(row["error"]) else "diverged"
        yardsticks = f"noise alone {percent(row['noise'])}; no change {percent(row['unchanged'])}"
        lines.append(f"   {name}: {error}   ({yardsticks})")
    if (table["error"] >= table["unchanged"]).any():
        notes = [*notes, "the law predicts no better than keeping the initial values"]
    return with_notes(lines, notes)
