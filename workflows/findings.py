"""Flaws and sources as tables, in the file's own coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..dec import Measurement
from ..search.flaws import FALSE_ALARM_RATE, Flaw
from ..search.sources import Source
from .maps import in_source_coordinates


def flaw_table(
    data: Measurement, flaws: Sequence[tuple[Flaw, float]], inspected: float
) -> pd.DataFrame:
    """Each flaw comes with the `power` of the property whose contrast is listed."""
    flaws = sorted(flaws, key=lambda pair: -pair[0].significance)
    columns = {"contrast": [max(flaw.ratio, 1e-3) ** -power - 1 for flaw, power in flaws]} | {
        name: [getattr(flaw, name) for flaw, _ in flaws]
        for name in ("significance", "evidence", "partial")
    }
    table = place_table(data, [flaw for flaw, _ in flaws], **columns)
    table.attrs |= {"false_alarm_rate": FALSE_ALARM_RATE, "inspected": inspected}
    return table


def place_table(data: Measurement, spots: Sequence[Flaw | Source], **columns: Any) -> pd.DataFrame:
    """The position and the size of each, then the other columns."""
    if not data.space or data.network:
        return pd.DataFrame()
    positions = np.reshape([spot.position for spot in spots], (len(spots), len(data.space)))
    places, units, scale = in_source_coordinates(data, positions)
    table = pd.DataFrame(places | {"size": np.array([s.size / scale for s in spots])} | columns)
    table.attrs["units"] = units | {"size": next(iter(units.values()), None)}
    return table


def findings_dict(
    media: list[dict[str, Any]], flaws: pd.DataFrame, sources: pd.DataFrame
) -> dict[str, Any]:
    return {
        "media": media,
        "flaws": flaws.to_dict("records"),
        "sources": sources.to_dict("records"),
        "false_alarm_rate": FALSE_ALARM_RATE,
        "inspected": flaws.attrs["inspected"],
        "position_units": flaws.attrs["units"],
    }


def range_of(values: np.ndarray) -> dict[str, float]:
    """Of a map's known values, but for a few at either end."""
    ends = np.nanquantile(values, [0.001, 0.5, 0.999]).tolist()
    return dict(zip(("low", "median", "high"), ends, strict=True))
