"""PyVista scenes of a residual map. Run as a module, it draws the map on standard input."""

import io
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyvista as pv
from matplotlib.ticker import MaxNLocator

_COLOURS = "magma"
_SIZE = (1300, 1100)
_NAME = "relative residual"
_BAR = {
    "vertical": True,
    "position_x": 0.86,
    "position_y": 0.2,
    "height": 0.6,
    "width": 0.06,
    "fmt": "%.2g",
    "title": "relative\nresidual\n",
    "color": "black",
    "label_font_size": 20,
    "title_font_size": 22,
    "font_family": "arial",
}


def residual_scene(
    values: np.ndarray, axes: Sequence[np.ndarray], labels: Sequence[str], title: str, spatial: bool
) -> pv.Plotter:
    """A curve, an image, or slices through a volume's peak. `spatial` keeps true proportions."""
    plotter = _titled(title)
    if values.ndim == 3:
        # The undetermined rim would hide the slices behind it.
        kept = [np.arange(i.min(), i.max() + 1) for i in np.nonzero(np.isfinite(values))]
        if min(map(len, kept)) > 1:
            values, axes = values[np.ix_(*kept)], [a[i] for a, i in zip(axes, kept, strict=True)]
    if values.ndim == 1:
        _curve(plotter, values, axes[0], labels[0])
    else:
        spans = np.array([np.ptp(axis) for axis in axes])
        extents = (spans / spans.max()).clip(0.2) if spatial else np.array([1, 0.8])
        places = [
            (axis - axis[0]) / span * extent
            for axis, span, extent in zip(axes, spans, extents, strict=True)
        ]
        grid = pv.RectilinearGrid(*places)
        grid[_NAME] = values.ravel(order="F")
        colours = _colours(values)
        if values.ndim == 2:
            plotter.add_mesh(grid, **colours)
            _frame(plotter, axes, places, labels)
        else:
            peak = np.unravel_index(np.nanargmax(values), values.shape)
            plotter.add_mesh(
                grid.slice_orthogonal(*(p[i] for p, i in zip(places, peak, strict=True))), **colours
            )
            _box(plotter, axes, labels)
    return plotter


def mesh_scene(mesh: Any, title: str) -> pv.Plotter:
    """The `residual` of a flat mesh, of a surface, or on slices through a volume's peak."""
    plotter, values, ends = _titled(title), mesh["residual"], np.reshape(mesh.bounds, (3, 2))
    spans = np.ptp(ends, axis=1)
    mesh.points = (mesh.points - ends[:, 0]) / spans.max()
    solid = mesh.get_cell(0).dimension == 3
    if solid:
        plotter.add_mesh(mesh.extract_feature_edges(), color="grey")
        mesh = mesh.slice_orthogonal(*mesh.points[np.nanargmax(values)])
    if not spans[1:].any():
        order = np.argsort(mesh.points[:, 0])
        _curve(plotter, values[order], ends[0, 0] + spans[0] * mesh.points[order, 0], "x")
        return plotter
    plotter.add_mesh(mesh, scalars="residual", line_width=4, **_colours(values))
    if spans[2]:
        _box(plotter, list(ends), "xyz")
    else:
        _frame(plotter, list(ends[:2]), [np.array([0, s / spans.max()]) for s in spans[:2]], "xy")
    return plotter


def _titled(title: str) -> Any:
    plotter: Any = pv.Plotter(off_screen=True, window_size=list(_SIZE))
    plotter.set_background("white")
    lines = title.splitlines()
    size = int(min(13, 900 / max(map(len, lines)), 36 / len(lines)))
    plotter.add_text(f"\n{title}", position="upper_edge", font_size=size, color="black")
    return plotter


def _colours(values: np.ndarray) -> dict[str, Any]:
    # A range of at least a factor four, above rounding error, keeps noise from looking like flaws.
    typical = max(float(np.nanmedian(values)), 1e-6)
    limits = typical / 2, max(np.nanmax(values), 2 * typical)
    return {
        "cmap": _COLOURS,
        "clim": limits,
        "nan_color": "#dddddd",
        "lighting": False,
        "scalar_bar_args": _BAR,
    }


def _curve(plotter: Any, values: np.ndarray, times: np.ndarray, label: str) -> None:
    chart: Any = pv.Chart2D(size=(0.92, 0.8), loc=(0.04, 0.05), x_label=label, y_label=_NAME)
    known = np.isfinite(values)
    chart.line(times[known], values[known], color="#b5367a", width=3)
    chart.y_range = 0, 1.05 * values[known].max()
    for axis in (chart.x_axis, chart.y_axis):
        axis.label_size, axis.tick_label_size = 24, 20
    plotter.window_size = _SIZE[0], 700
    plotter.add_chart(chart)


def _frame(
    plotter: Any, axes: Sequence[np.ndarray], places: Sequence[np.ndarray], labels: Sequence[str]
) -> None:
    """Ticks at round values: VTK's own axes divide the range evenly and crowd a flat view."""
    width, height = (place[-1] for place in places)
    plotter.enable_parallel_projection()
    plotter.camera_position = [
        (width / 2 + 0.03, height / 2, 3),
        (width / 2 + 0.03, height / 2, 0),
        (0, 1, 0),
    ]
    plotter.camera.parallel_scale = 0.66
    for index, (axis, place, label) in enumerate(zip(axes, places, labels, strict=True)):
        along, outward = np.eye(3)[index], -np.eye(3)[1 - index]
        ticks = np.asarray(MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(axis[0], axis[-1]))
        for tick in ticks[(ticks >= axis[0]) & (ticks <= axis[-1])]:
            foot = along * np.interp(tick, axis, place)
            plotter.add_lines(np.array([foot, foot + 0.012 * outward]), color="black", width=2)
            _write(
                plotter,
                f"{tick:.10g}",
                foot + 0.018 * outward,
                *(("center", "top"), ("right", "center"))[index],
            )
        _write(
            plotter,
            label,
            along * place[-1] / 2 + (0.075, 0.125)[index] * outward,
            "center",
            "center",
            90 * index,
        )


def _write(
    plotter: Any, text: str, position: np.ndarray, horizontal: str, vertical: str, angle: float = 0
) -> None:
    label: Any = pv.Label(text, position, size=22)
    label.prop.color, label.prop.orientation = "black", angle
    label.prop.justification_horizontal, label.prop.justification_vertical = horizontal, vertical
    plotter.add_actor(label, reset_camera=False)


def _box(plotter: Any, axes: Sequence[np.ndarray], labels: Sequence[str]) -> None:
    titles = dict(zip(("xtitle", "ytitle", "ztitle"), labels, strict=True))
    ranges = [float(end) for axis in axes for end in axis[[0, -1]]]
    plotter.show_bounds(
        axes_ranges=ranges,
        grid="back",
        location="outer",
        color="black",
        fmt="%.3g",
        font_size=16,
        **titles,
    )
    plotter.view_isometric()
    plotter.camera.zoom(0.8)


if __name__ == "__main__":
    message = np.load(io.BytesIO(sys.stdin.buffer.read()))
    # VTK would typeset text between dollar signs, and fail on a user's stray one.
    title, *names = (str(t).replace("$", "＄") for t in (message["title"], *message["labels"]))
    if "mesh" in message:
        scene = mesh_scene(pv.read(str(message["mesh"])), title)
    else:
        points = [message[f"axis{index}"] for index in range(message["values"].ndim)]
        scene = residual_scene(message["values"], points, names, title, bool(message["spatial"]))
    scene.screenshot(sys.argv[1])
