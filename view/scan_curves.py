"""The scale sweep and the dispersion curve as figures."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter


def sweep_figure(table: pd.DataFrame) -> Figure:
    """A panel for each setting that was varied, with the best one marked."""
    groups, units = list(table.groupby("varied", sort=False)), table.attrs["units"]
    page = Figure((3.3 * len(groups) + 0.6, 3.0), layout="constrained")
    row = page.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    # The noise is common to all, and would flatten every curve.
    extra = 100 * (table["error"] - table.groupby("varied")["error"].transform("min"))
    least = max(extra[extra > 0].min() if extra.any() else 1, 1e-4 * extra.max())
    floor = 10.0 ** round(np.log10(least))  # a tick below the linear part would touch the zero
    for axes, (name, rows) in zip(row, groups, strict=True):
        settings, heights = rows[name], extra[rows.index]
        axes.plot(settings, heights, "o-", color="#33608c", markersize=4)
        best = heights.idxmin()
        axes.plot(
            settings[best], heights[best], "o", color="#c4442c", markersize=10, fillstyle="none"
        )
        unit = units.get(name)
        spelled = (
            EngFormatter(unit, 1) if unit in ("m", "s") else lambda x, u=unit: f"{x:.3g} {u or ''}"
        )
        axes.set_title(
            f"chosen: {spelled(settings[best]).strip()}, leaving {100 * rows['error'].min():.2g}%",
            fontsize=10,
            parse_math=False,
        )
        axes.set_xlabel("polynomial degree" if name == "degree" else f"neighbourhood {name}")
        if name == "degree":
            axes.set_xticks(settings)
        else:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(
                LogLocator(subs=(1, 3) if settings.max() > 12 * settings.min() else (1, 2, 5))
            )
            axes.xaxis.set_major_formatter(EngFormatter(unit) if unit in ("m", "s") else "{x:g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.25)
    row[0].set_yscale("symlog", linthresh=floor, linscale=0.5)
    row[0].yaxis.set_major_formatter("{x:g}")
    row[0].set_ylim(-0.4 * floor, 1.5 * max(extra.max(), floor))
    row[0].set_ylabel("held-out error above the best (%)")
    return page


def dispersion_figure(table: pd.DataFrame) -> Figure:
    """Each band's speed, with the band's extent and one standard error."""
    page, units = Figure((5.2, 3.6), layout="constrained"), table.attrs["units"]
    axes, known = page.subplots(), table.dropna()
    extents = (
        (known["frequency"] - known["low"]).clip(0),
        (known["high"] - known["frequency"]).clip(0),
    )
    axes.errorbar(
        known["frequency"],
        known["speed"],
        known["stderr"],
        extents,
        "o-",
        color="#33608c",
        markersize=4,
        elinewidth=0.7,
    )
    if hertz := units["frequency"] == "Hz":
        axes.xaxis.set_major_formatter(EngFormatter("Hz"))
    axes.set_xlabel("frequency" + " (cycles per unit of time)" * (not hertz))
    axes.set_ylabel("phase speed" + f" ({units['speed']})" * bool(units["speed"]), parse_math=False)
    axes.grid(alpha=0.25)
    return page
