"""The figures of a comparison of methods."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ..dec.sites import Sites
from ..search.contest import BOX, DIFFERENCES, INTEGRAL, PAPER, POLYNOMIAL, SPACED
from .fields import of_map
from .figures import draw
from .panels import flattened, panel_grid
from .plain import percent
from .subjects import known

_STYLES = {
    DIFFERENCES: ("#d55e00", "s"),
    SPACED: ("#e69f00", "D"),
    POLYNOMIAL: ("#009e73", "^"),
    PAPER: ("#882255", "X"),
    BOX: ("#cc79a7", "v"),
    INTEGRAL: ("#0072b2", "o"),
}
_PERCENT = FuncFormatter(lambda share, _: percent(share))
_LEAST_ERROR = 1e-7
_DECADES = 5


def maps_figure(maps: xr.DataArray, sites: Sites | None, table: pd.DataFrame) -> Figure:
    """One logarithmic scale serves all panels, since the methods differ by factors."""
    methods = list(maps.method.values)
    subjects = [of_map(each.drop_vars("method"), sites).stacked() for each in maps]
    panels, view = flattened(subjects, subjects[-1].peak())
    logs = [np.log10(np.maximum(panel.values, 1e-16)) for panel in panels]
    low = min(np.quantile(known(each), 0.01) for each in logs)
    high = max(*(known(each).max() for each in logs), low + 1)
    low, clipped = max(low, high - _DECADES), low < high - _DECADES
    page, cells = panel_grid(panels[0], len(methods), columns=3)
    shades = []
    for axes, method, panel, values in zip(cells, methods, panels, logs, strict=True):
        shades += [draw(axes, replace(panel, values=np.maximum(values, low), limits=(low, high)))]
        title = f"{method}\n{percent(table.unexplained[method])} unexplained"
        axes.set_title(title, fontsize=10)
        if len(panel.rulers) == 1:
            axes.set_ylim(low - 0.2, high + 0.2)
            _mark_logs(axes.yaxis, low, high)
        axes.label_outer()
    if len(panels[0].rulers) > 1:
        bar = page.colorbar(
            shades[0], ax=cells, aspect=30, pad=0.02, extend="min" if clipped else None
        )
        _mark_logs(bar.ax.yaxis, low, high)
    if view:
        page.suptitle(view, fontsize=10, parse_math=False)
    return page


def _mark_logs(axis: Any, low: float, high: float) -> None:
    locator = LogLocator(subs=(1, 2, 5) if high - low < 2.5 else (1,), numticks=7)
    ticks = [t for t in locator.tick_values(10**low, 10**high) if low <= np.log10(t) <= high]
    axis.set_ticks(np.log10(ticks), [f"{tick:g}" for tick in ticks])
    axis.set_label_text("relative residual")


def errors_figure(
    by_noise: pd.DataFrame,
    by_size: pd.DataFrame,
    table: pd.DataFrame,
    resolution: float,
    true: bool,
) -> Figure:
    """Errors under the reference's own `resolution` are drawn at the edge of a grey band."""
    page = Figure((10, 4.4), layout="constrained")
    *left, right = page.subplots(1, 2 - by_noise.empty, squeeze=False)[0]
    floor = max(resolution, _LEAST_ERROR)
    for method, (colour, marker) in _STYLES.items():
        if method not in table.index:
            continue
        style = {
            "color": colour,
            "marker": marker,
            "ms": 5,
            "lw": 2.2 if method == INTEGRAL else 1.2,
        }
        curve, tried = (each[each["method"] == method] for each in (by_noise, by_size))
        for axes in left:
            axes.plot(curve["noise"], np.maximum(curve["error"], floor), **style)
        sizes, errors = np.asarray(tried["size"]), np.maximum(np.asarray(tried["error"]), floor)
        right.scatter(sizes, errors, s=9, color=colour, marker=marker, alpha=0.3, lw=0)
        best = _best_at_each_size(sizes, errors + np.asarray(tried["unexplained"]))
        right.plot(sizes[best], errors[best], label=method, **style)
        chosen = table["size"][method], max(table["error"][method], floor)
        right.plot(*chosen, "o", ms=12, mfc="none", mec=colour, mew=1.3)
    right.scatter([], [], s=9, color="#444", alpha=0.4, lw=0, label="other settings tried")
    right.plot([], [], "o", ms=10, mfc="none", mec="#444", label="setting in the table")
    right.set(xlabel="neighbourhood size (samples on an axis)", title="Against size")
    for axes in left:
        axes.set(xlabel="added noise (of the field's standard deviation)", title="Against noise")
    shaded = False
    for axes in (right, *left):
        _log_axes(axes, "coefficient error" if true else "distance from the reference fit")
        if floor > (bottom := axes.get_ylim()[0]):
            bottom = min(bottom, floor / 2)
            label = "too small to resolve" * (not shaded)
            shaded = True
            axes.axhspan(bottom, floor, color="#e6e6e6", lw=0, zorder=0, label=label)
            axes.set_ylim(bottom=bottom)
    for axes in left:
        axes.xaxis.set_major_formatter(_PERCENT)
    page.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return page


def _best_at_each_size(sizes: np.ndarray, scores: np.ndarray) -> list[int]:
    bins = np.round(np.log(sizes) / np.log(1.4))
    return [int(np.where(bins == each, scores, np.inf).argmin()) for each in np.unique(bins)]


def _log_axes(axes: Any, label: str) -> None:
    axes.set(xscale="log", yscale="log", ylabel=label)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter(_PERCENT)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_minor_formatter(NullFormatter())
    axes.grid(color="#ececec")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
