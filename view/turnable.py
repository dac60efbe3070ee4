"""Subjects packed for turnable.js, which draws them in a web page."""

from base64 import b64encode
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb

from ..dec.cubical import lattice
from .rulers import Ruler, spread
from .styles import RELIEF
from .subjects import OPAQUE_DEPTH, RESIDUAL_COLOURS, UNDETERMINED, Cells, Subject, known
from .triangles import Triangles, surface_of

View = dict[str, Any]

_TRIANGLES, _VOXELS, _PIXELS, _LAYERS, _SEGMENTS = 50_000, 96, 150, 60, 6000
"""The most of each; with these a view is under 3 MB, and turns smoothly without a graphics card."""


def views_of(subject: Subject) -> list[View]:
    """A curve, a surface, a relief, a volume, or the cuts through a solid mesh."""
    if subject.cells is None:
        subject = subject.stacked()
        if len(subject.rulers) == 3:
            return [_volume(subject)]
        return [_relief(_evened(subject, _PIXELS))] if len(subject.rulers) == 2 else []
    subject = subject.frame(subject.liveliest)
    assert subject.cells
    if subject.solid:
        return _cuts(subject)
    if subject.cells.dimension == 1:
        return [_lines(subject)] if len(subject.rulers) > 1 else []
    if len(subject.rulers) == 2:
        return [_relief(subject)]
    surface = surface_of(subject).thinned(_TRIANGLES)
    return [_surface(subject, surface._replace(points=subject.placed(surface.points)))]


def trajectory(series: list[Subject], colours: Subject) -> Subject:
    """Two series against time, or one against itself a quarter of a swing later."""
    first, second = series[0], series[-1] if len(series) == 1 else series[1]
    time, count = first.rulers[0], len(first.values)
    if second is first:
        turns = np.abs(np.fft.rfft(np.nan_to_num(first.values - first.usual)))[1:].argmax() + 1
        lag = int(np.clip(count / turns / 4, 1, count // 8 + 1))
        second = replace(
            first, name=f"{first.name}, {lag} samples later", values=first.values[lag:]
        )
        count -= lag
    kept = spread(count, _SEGMENTS)
    points = np.stack([time.points[kept], first.values[kept], second.values[kept]], -1)
    shades = np.interp(points[:, 0], colours.rulers[0].points, colours.values)
    whole = np.isfinite(points.sum(axis=1))
    starts = np.flatnonzero(whole[1:] & whole[:-1])
    rulers = [
        each.bar._replace(points=np.array([known(x).min(), known(x).max()]))
        for each, x in zip((first, second), points.T[1:], strict=True)
    ]
    cells = Cells(np.nan_to_num(points), {"line": np.c_[starts, starts + 1]})
    return replace(colours, values=shades, rulers=(time, *rulers), cells=cells)


def _packed(values: np.ndarray, kind: str) -> str:
    return b64encode(np.ascontiguousarray(values).astype(kind).tobytes()).decode()


def _shades(values: np.ndarray, subject: Subject) -> str:
    """Values as places in a table of colours, whose last is for NaN."""
    return _packed(np.nan_to_num(254 * subject.shares(values), nan=255).round(), "u1")


def _ruler(ruler: Ruler) -> View:
    def ticks(most: int) -> list[tuple[float, str]]:
        return [
            ((x - ruler.ends[0]) / (ruler.span or 1), text) for x, text in ruler.ticks(most).items()
        ]

    return {"label": ruler.label, "ticks": [ticks(most) for most in (7, 4, 2, 1)]}


def _bar(subject: Subject) -> View:
    colours = colormaps[subject.colours or "viridis"](np.linspace(0, 1, 255))[:, :3]
    return _ruler(subject.bar) | {
        "colours": _packed(255 * np.r_[colours, [to_rgb(UNDETERMINED)]], "u1")
    }


def _view(subject: Subject, name: str = "", height: Ruler | None = None) -> View:
    rulers = [*subject.rulers, *([height] if height else [])]
    return {
        "name": subject.name + f", {name}" * bool(name),
        "box": [*subject.box, RELIEF * bool(height)][:3],
        "rulers": list(map(_ruler, rulers)),
        "bars": [_bar(subject)],
    }


def _surface(
    subject: Subject, surface: Triangles, name: str = "", height: Ruler | None = None
) -> View:
    return _view(subject, name, height) | {
        "points": _packed(surface.points, "<f4"),
        "corners": _packed(surface.corners, "<u4"),
        "shades": _shades(surface.values, subject),
    }


def _lines(subject: Subject) -> View:
    assert subject.cells
    (block,) = subject.cells.blocks.values()
    values = subject.values if subject.cells.on_cells else subject.values[block].mean(axis=1)
    ends = subject.placed(subject.cells.points[block])
    return _view(subject) | {"lines": _packed(ends, "<f4"), "tints": _shades(values, subject)}


def _relief(subject: Subject) -> View:
    flat = subject
    if subject.cells is None:
        numbers = np.arange(subject.values.size).reshape(subject.values.shape)
        corners = numbers[:-1, :-1], numbers[1:, :-1], numbers[1:, 1:], numbers[:-1, 1:]
        points = np.pad(lattice([ruler.points for ruler in subject.rulers]), [(0, 0), (0, 1)])
        cells = Cells(points, {"quad": np.stack(corners, -1).reshape(-1, 4)})
        flat = replace(subject, values=subject.values.ravel(), cells=cells)
    points, corners, values = surface_of(flat).thinned(_TRIANGLES)
    points = subject.placed(points)
    points[:, 2] = RELIEF * np.nan_to_num(subject.shares(values))
    return _surface(subject, Triangles(points, corners, values), height=subject.bar)


def _cuts(subject: Subject) -> list[View]:
    from . import geometry

    data, at = geometry.dataset(subject), subject.placed(subject.focus())
    edges = geometry.outline(data)
    ends = edges.points[edges.lines.reshape(-1, 3)[:_SEGMENTS, 1:]]
    cuts = {"slices": geometry.slices(data, at), "surface": geometry.skin(data)}
    return [
        _surface(subject, Triangles(*geometry.triangles(cut)).thinned(_TRIANGLES), name)
        | ({"lines": _packed(ends, "<f4")} if name == "slices" else {})
        for name, cut in cuts.items()
    ]


def _volume(subject: Subject) -> View:
    cloud, height = _evened(subject, _VOXELS), subject.rulers[2]
    chosen = spread(len(height.points), _LAYERS)
    layers = [_evened(subject.layer(index), _PIXELS) for index in chosen]
    own = subject.backdrop is None
    return _view(subject, "in time" * height.is_time) | {
        "bars": [_bar(subject), *([] if own else [_bar(layers[0])])],
        "volume": {
            "shape": cloud.values.shape,
            "shades": _shades(cloud.values, subject),
            "opacities": [*subject.opacities()[:255].round(4), 0],
            "depth": OPAQUE_DEPTH,
        },
        "layers": {
            "shape": layers[0].values.shape,
            "shades": _shades(np.array([layer.values for layer in layers]), layers[0]),
            "heights": ((height.points[chosen] - height.ends[0]) / height.span).tolist(),
            "captions": list(map(height.reading, height.points[chosen])),
            "first": int(abs(chosen - subject.onset()).argmin()),
        },
    }


def _evened(subject: Subject, most: int) -> Subject:
    """A grid with even steps, and at most `most` on an axis. A residual keeps its peaks."""
    values, rulers = np.asarray(subject.values, float), []
    for axis, ruler in enumerate(subject.rulers):
        points = np.linspace(*ruler.ends, min(len(ruler.points), most))
        nearest = np.interp(points, ruler.points, np.arange(len(ruler.points))).round().astype(int)
        peaks = subject.colours == RESIDUAL_COLOURS
        values = np.fmax.reduceat(values, nearest, axis) if peaks else values.take(nearest, axis)
        rulers.append(ruler._replace(points=points))
    return replace(subject, values=values, rulers=tuple(rulers))
