"""A prediction beside its measurement."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from ..dec import Field, Measurement
from .colours import palette
from .fields import of_field, ruler_of
from .figures import draw, mark
from .panels import flattened
from .plain import percent
from .rulers import Ruler
from .subjects import Subject, known

_MEASURED, _PREDICTED, _DIFFERENCE = "#9a9a9a", "#0072b2", "#b35806"
_MOST_TRACES = 6


def simulation_figure(
    predicted: Measurement,
    measured: Measurement,
    free: Mapping[str, np.ndarray],
    by_time: pd.DataFrame,
    table: pd.DataFrame,
) -> Figure:
    """A series' fields in turn; in space, the worst field's maps, a trace and the errors."""
    time = ruler_of(measured.lines[0])
    pairs = list(zip(predicted.fields, measured.fields, strict=True))
    if not measured.space:
        return _series(time, pairs[:_MOST_TRACES], table)

    own, given = pairs[int(np.argmax(table["error"]))]
    panels, heading = _panels(measured, own, given)
    box = panels["measured"].box
    heights = 0.9 + 2.7 * min(box[-1] / box[0], 1.2), 2.9
    page = Figure((10.5, sum(heights)), layout="constrained")
    above, below = page.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
    above.suptitle(heading, fontsize=10, parse_math=False)
    _maps(above, panels)
    left, right = below.subplots(1, 2)
    activity = np.where(free[own.name], np.nan_to_num(given.values.std(axis=0)), -1)
    point = (slice(None), *np.unravel_index(activity.argmax(), activity.shape))
    _trace(left, time, own.values[point], replace(given, values=given.values[point]))
    left.set_title("at the predicted point that changes most", fontsize=10)
    left.set_ylim(top=left.get_ylim()[1] + 0.2 * np.ptp(left.get_ylim()))
    _errors(right, time, by_time, table)
    for axes in (left, right):
        for text in axes.legend(fontsize=9, frameon=False, ncols=4, loc="upper left").get_texts():
            text.set_parse_math(False)
    return page


def _series(time: Ruler, pairs: Sequence[tuple[Field, Field]], table: pd.DataFrame) -> Figure:
    """Each field above its difference, which a good prediction would hide."""
    page = Figure((8.5, 1 + 3.2 * len(pairs) ** 0.75), layout="constrained")
    rows = page.subplots(2 * len(pairs), height_ratios=(2.2, 1) * len(pairs))
    for above, below, (own, given) in zip(rows[::2], rows[1::2], pairs, strict=True):
        _trace(above, time, own.values, given)
        row = table.to_dict("index")[own.name]
        title = f"error {percent(row['error'])}; noise alone {percent(row['noise'])}"
        above.set_title(title, fontsize=10)
        below.plot(time.points, own.values - given.values, lw=0.8, color=_DIFFERENCE)
        mark(below.yaxis, Ruler("difference", np.array(below.get_ylim()), given.unit))
        _in_time(below, time)
    for axes in rows:
        axes.label_outer()
    entries = rows[0].get_legend_handles_labels()
    page.legend(*entries, loc="outside lower center", ncols=2, frameon=False, markerscale=2)
    return page


def _panels(data: Measurement, own: Field, given: Field) -> tuple[dict[str, Subject], str]:
    """All instants of a line; else the last finite one, cut through its largest error."""
    fields = given, own, replace(own, values=own.values - given.values)
    subjects, when = [of_field(data, field) for field in fields], ""
    if (times := subjects[0].times) and (data.sites or len(data.space) > 1):
        last = int(np.isfinite(own.values).reshape(len(own.values), -1).all(axis=1).sum()) - 1
        subjects, when = [each.frame(last) for each in subjects], times.reading(times.points[last])
        limits, colours = palette(subjects[0].values)
        subjects = [replace(each, limits=limits, colours=colours) for each in subjects]
    subjects = [each.stacked() for each in subjects]
    (first, second, difference), view = flattened(subjects, subjects[2].peak())
    largest = float(np.quantile(abs(known(difference.values)), 0.999)) or 1.0
    panels: dict[str, Subject] = {
        "measured": first,
        "predicted": replace(second, limits=first.limits, colours=first.colours),
        "predicted − measured": replace(difference, limits=(-largest, largest), colours="PuOr_r"),
    }
    return panels, ", ".join(filter(None, [when, view]))


def _maps(page: Any, panels: Mapping[str, Subject]) -> None:
    row = page.subplots(1, 3)
    for axes, (title, panel) in zip(row, panels.items(), strict=True):
        shades = draw(axes, panel)
        axes.set_title(title, fontsize=10)
        if len(panel.rulers) > 1:
            axes.label_outer()
            if title != "measured":
                bar = page.colorbar(shades, cax=axes.inset_axes((1.03, 0, 0.045, 1)))
                mark(bar.ax.yaxis, panel.bar)


def _trace(axes: Any, time: Ruler, predicted: np.ndarray, given: Field) -> None:
    size = float(np.clip(60 / len(predicted) ** 0.5, 3, 7))
    axes.plot(time.points, given.values, ".", ms=size, color=_MEASURED, label="measured")
    axes.plot(time.points, predicted, lw=1.1, color=_PREDICTED, label="predicted")
    low, high = known(given.values).min(), known(given.values).max()
    margin = (high - low) or 1.0
    ends = np.clip(axes.get_ylim(), low - margin, high + margin)
    mark(axes.yaxis, Ruler(given.label or given.name, ends, given.unit))
    axes.set_ylim(ends)
    _in_time(axes, time)


def _errors(axes: Any, time: Ruler, by_time: pd.DataFrame, table: pd.DataFrame) -> None:
    for name in list(by_time)[:_MOST_TRACES]:
        axes.plot(time.points, by_time[name].clip(upper=3), lw=1.3, label=f"error of {name}")
    axes.axhline(np.max(table["noise"]), ls="--", lw=1, color="#555", label="noise alone")
    axes.set_ylim(0, 1.25 * axes.get_ylim()[1])
    axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))
    axes.set_ylabel("relative error")
    axes.set_title("root-mean-square over the predicted points", fontsize=10)
    _in_time(axes, time)


def _in_time(axes: Any, time: Ruler) -> None:
    mark(axes.xaxis, time)
    axes.set_xlim(time.ends)
    axes.grid(color="#ececec")
    axes.spines[["top", "right"]].set_visible(False)
