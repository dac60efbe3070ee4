"""Flat figures of any subject, by Matplotlib. They need no screen and no OpenGL."""

import warnings
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, TriMesh
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import NonUniformImage
from matplotlib.patches import Circle
from matplotlib.ticker import Locator
from matplotlib.tri import Triangulation
from PIL import Image

from .rulers import Ruler, spread
from .saving import save_images
from .subjects import RESIDUAL_COLOURS, RING, UNDETERMINED, Cells, Subject, known
from .triangles import Triangles, surface_of
from .typeset import as_mathtext, shortened
from .typeset import width as width_of

_MOST_TRIANGLES = 150_000


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook displays Matplotlib's own figures only once pyplot is in use."""
        return png(self, 100)


def figure(subject: Subject, instant: int | None = None, at: np.ndarray | None = None) -> Figure:
    """A curve or an image; in three dimensions, three views or sections through a point."""
    if subject.times and not subject.cells and len(subject.rulers) == 1:
        subject = subject.stacked()
    index = subject.liveliest if instant is None else instant
    when = subject.times.reading(subject.times.points[index]) if subject.times else ""
    subject = subject.frame(index)
    panels = {"": subject}
    if len(subject.rulers) == 3:
        panels = views_through(subject, subject.focus() if at is None else at)
    sides = np.array([[*subject.box, 0.36][:2]])
    if len(panels) == 3:
        sides = subject.box[[[0, 1], [0, 2], [1, 2]]].clip(0.1)
    # Everything is placed in inches, so that the panels share one scale.
    sides = sides * min(
        (7.6 if len(panels) == 3 else 6.4) / sides[:, 0].sum(), 4.4 / sides[:, 1].max()
    )
    tallest = max(sides[:, 1].max(), 1.6)
    size = np.array(
        [sides[:, 0].sum() + 1.05 * len(panels) + 1.3, tallest + 1.1 + 0.3 * len(subject.title)]
    )
    page, right = _Figure(tuple(size)), 0.0

    def placed(left: float, width: float, height: float) -> Any:
        return page.add_axes(
            tuple(np.array([left, 0.65 + (tallest - height) / 2, width, height]) / np.tile(size, 2))
        )

    for (heading, panel), (width, height) in zip(panels.items(), sides, strict=True):
        axes, right = placed(right + 1.05, width, height), right + 1.05 + width
        draw(axes, panel)
        axes.set_title(", ".join(filter(None, [heading, when])), fontsize=10, parse_math=False)
    if len(subject.rulers) > 1 and subject.colours:
        bar = page.colorbar(_shades(subject), placed(right + 0.18, 0.16, tallest))
        mark(bar.ax.yaxis, subject.bar)
    if subject.title:
        page.suptitle(
            "\n".join(as_mathtext(shortened(line)) for line in subject.title),
            x=(right + 1.05) / 2 / size[0],
            y=(tallest + 0.8 + 0.2 * bool(when or len(panels) > 1)) / size[1],
            va="bottom",
            fontsize=np.clip(
                62 * size[0] / max(width_of(shortened(line), 1) for line in subject.title), 8, 13
            ),
        )
    return page


def draw(axes: Any, subject: Subject) -> ScalarMappable:
    """Draw one instant on one or two axes, and return what a colour bar needs."""
    shades = _shades(subject)
    mark(axes.xaxis, subject.rulers[0])
    if len(subject.rulers) == 1:
        _curve(axes, subject)
        return shades
    across, up = subject.rulers
    if subject.cells:
        _mesh(axes, subject, shades)
    else:
        image = NonUniformImage(
            axes, cmap=shades.cmap, norm=shades.norm, extent=(*across.ends, *up.ends)
        )
        image.set_data(across.points, up.points, np.asarray(subject.values, float).T)
        axes.add_image(image)
    for number, (centre, radius) in enumerate(subject.circles, 1):
        axes.add_patch(Circle(tuple(centre), radius, fill=False, color=RING, linewidth=1.3))
        inwards = np.where(np.less(centre, [np.mean(across.ends), np.mean(up.ends)]), 1, -1)
        look = {"color": RING, "weight": "bold", "ha": "center", "va": "center_baseline"}
        rim = centre + 0.71 * radius * inwards
        axes.annotate(str(number), rim, 6 * inwards, textcoords="offset points", **look)
    mark(axes.yaxis, up)
    margin = 0.03 * max(across.span, up.span) * (subject.wires is not None)
    for ruler, limit in ((across, axes.set_xlim), (up, axes.set_ylim)):
        limit(ruler.ends[0] - margin, ruler.ends[1] + margin)
    axes.set_box_aspect(max(subject.box[1], 0.1) / max(subject.box[0], 0.1))
    return shades


def mark(axis: Any, ruler: Ruler) -> None:
    """Give one of Matplotlib's axes a ruler's label, and as many of its ticks as fit."""
    ticks = _Ticks(ruler)
    axis.set_major_locator(ticks)
    axis.set_major_formatter(lambda position, _: ticks.texts.get(position, ""))
    axis.set_label_text(ruler.label, parse_math=False)


class _Ticks(Locator):
    def __init__(self, ruler: Ruler) -> None:
        self.ruler, self.texts = ruler, {}

    def __call__(self) -> list[float]:
        axis: Any = self.axis
        across = axis.axis_name == "x"
        length = axis.axes.bbox.size[int(not across)] * 72 / axis.figure.dpi
        room = max(6.5 * max(map(len, self.ruler.ticks().values()), default=0) + 10, 30)
        self.texts = self.ruler.ticks(int(np.clip(length / (room if across else 24), 1, 7)))
        return list(self.texts)


def png(page: Figure, dpi: int = 150, crop: bool = True) -> bytes:
    file = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        page.savefig(file, format="png", dpi=dpi, bbox_inches="tight" if crop else None)
    return file.getvalue()


def save_figures(path: Path, subject: Subject, instant: int | None, at: np.ndarray) -> None:
    """Write a figure, or an animation of one for each instant."""

    def image(index: int | None, film: bool = False) -> Image.Image:
        return Image.open(BytesIO(png(figure(subject, index, at), 90 if film else 150, not film)))

    indices = spread(len(subject.times.points), 40).tolist() if subject.times else [None]
    save_images(path, lambda: image(instant), lambda: (image(index, True) for index in indices))


def _shades(subject: Subject) -> ScalarMappable:
    colours = colormaps[subject.colours or "Blues"].with_extremes(bad=UNDETERMINED)
    return ScalarMappable(Normalize(*subject.limits), colours)


def _curve(axes: Any, subject: Subject) -> None:
    (ruler,), values, cells = subject.rulers, subject.values, subject.cells
    places = (
        ruler.points if not cells else (cells.centres() if cells.on_cells else cells.points)[:, 0]
    )
    order, residual = np.argsort(places), subject.colours == RESIDUAL_COLOURS
    marker = "o" if len(places) < 60 else ""
    axes.plot(
        places[order], values[order], marker=marker, lw=1, c="#b5367a" if residual else "#27548a"
    )
    low, high = (
        min(subject.limits[0], known(values).min()),
        max(subject.limits[1], known(values).max()),
    )
    low, high = 0 if residual else low - 0.04 * (high - low), high + 0.04 * (high - low)
    mark(axes.yaxis, subject.bar._replace(points=np.array([low, high])))
    axes.set(xlim=ruler.ends, ylim=(low, high))
    axes.grid(color="#e8e8e8")


def _mesh(axes: Any, subject: Subject, shades: ScalarMappable) -> None:
    assert subject.cells
    points, blocks, on_cells = subject.cells
    values = subject.values if subject.arrows is None else abs(subject.values)
    if subject.cells.dimension == 2:
        points, corners, values = surface_of(replace(subject, values=values)).thinned(
            _MOST_TRIANGLES
        )
        # Far triangles first, so that a curved surface hides its own back.
        corners = corners[np.argsort(points[corners, 2].sum(axis=1), kind="stable")]
        if len(corners):
            faces = TriMesh(
                Triangulation(points[:, 0], points[:, 1], corners),
                facecolors=shades.to_rgba(values),
            )
            axes.add_collection(faces)
    else:
        (block,) = blocks.values()
        colours = shades.to_rgba(values if on_cells else values[block].mean(axis=1))
        if subject.cells.dimension:
            axes.add_collection(
                LineCollection(list(points[block, :2]), colors=colours, lw=2, zorder=3)
            )
        else:
            axes.scatter(*points[block[:, 0], :2].T, c=colours, s=20, zorder=3)
    if subject.wires is not None:
        axes.add_collection(LineCollection(list(subject.wires[..., :2]), colors="#777", lw=0.4))
    if subject.arrows is not None and len(subject.arrows):
        places, directions = (
            subject.arrows[:, 0],
            subject.arrows[:, 1] * np.sign(subject.values)[:, None],
        )
        style = {"pivot": "mid", "angles": "xy", "scale_units": "xy", "scale": 4, "zorder": 4}
        axes.quiver(*places.T[:2], *directions.T[:2], **style)


def views_through(subject: Subject, at: np.ndarray) -> dict[str, Subject]:
    """Along each axis, a section of a solid, or a surface as seen from the side of a point."""
    views = {}
    for axis in (2, 1, 0):
        ruler, others = subject.rulers[axis], [i for i in range(3) if i != axis]
        rulers = tuple(subject.rulers[i] for i in others)
        view = replace(subject, rulers=rulers, rings=None, wires=None, arrows=None)
        heading = ruler.reading(at[axis])
        if not subject.cells:
            view = replace(view, values=subject.values.take(ruler.nearest(at[axis]), axis))
        else:
            cells, side = subject.cells, 1 if at[axis] >= np.mean(ruler.ends) else -1
            if subject.solid:
                points, corners, values = _section(subject, axis, at)
                cells, view = Cells(points, {"triangle": corners}), replace(view, values=values)
            else:
                heading = f"seen from {'+' if side > 0 else '−'}{ruler.name}"
            turned = cells.points[:, [*others, axis]] * [1, 1, side]
            view = replace(view, cells=cells._replace(points=turned))
        views[heading] = view
    return views


def _section(subject: Subject, axis: int, at: np.ndarray) -> Triangles:
    from .geometry import dataset, section, triangles

    points, corners, values = triangles(section(dataset(subject), axis, subject.placed(at)))
    lows, spans = np.array([(ruler.ends[0], ruler.span) for ruler in subject.rulers]).T
    return Triangles(lows + points * spans / subject.box, corners, values)
