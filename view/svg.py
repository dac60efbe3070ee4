"""The few shapes of which diagrams are made, as SVG text."""

from collections.abc import Iterable
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .plain import on_one_line
from .typeset import as_svg

INK, MUTED = "#1d2530", "#66717f"
RIGHT, DOWN = np.eye(2)
_SANS = 'font-family="system-ui, Helvetica, Arial, sans-serif"'
_SERIF = 'font-family="STIX Two Text, Cambria, Times New Roman, Liberation Serif, serif"'
_HALO = 'stroke="white" stroke-width="5" stroke-linejoin="round" paint-order="stroke"'


class Svg(str):
    """A whole drawing. It displays itself in a notebook."""

    def __repr__(self) -> str:
        return f"<SVG drawing of {len(self):,} characters>"

    def _repr_svg_(self) -> str:
        return str(self)


class Box(NamedTuple):
    centre: np.ndarray
    size: np.ndarray

    @property
    def corner(self) -> np.ndarray:
        return self.centre - self.size / 2

    def holds(self, points: np.ndarray, margin: float = 0) -> Any:
        return (abs(points - self.centre) <= self.size / 2 + margin).all(axis=-1)

    def drawn(self, fill: str, stroke: str, thickness: float = 1) -> str:
        (x, y), (width, height) = self.corner, self.size
        return (
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" rx="7" '
            f'fill="{fill}" stroke="{stroke}" stroke-width="{thickness}"/>'
        )


def frame_round(
    boxes: Iterable[Box],
    paths: Iterable[np.ndarray],
    before: tuple[float, float],
    after: tuple[float, float],
    least_width: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a drawing, with margins `before` (left, top) and `after` its parts."""
    points = np.vstack([*([box.corner, box.corner + box.size] for box in boxes), *paths])
    low, high = points.min(axis=0) - before, points.max(axis=0) + after
    slack = max(least_width - (high[0] - low[0]), 0) / 2 * RIGHT
    return low - slack, high + slack


def drawing(parts: Iterable[str], low: np.ndarray, high: np.ndarray, title: str) -> Svg:
    (x, y), (width, height) = low, np.subtract(high, low)
    frame = f'x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}"'
    return Svg(
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{escape(title)}" '
        f'width="{width:.0f}" height="{height:.0f}" viewBox="{x:.0f} {y:.0f} {width:.0f} '
        f'{height:.0f}">\n<rect {frame} fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def words(
    text: str, at: Iterable[float], size: float = 11, colour: str = MUTED, anchor: str = "middle"
) -> str:
    return _text(escape(on_one_line(text)), at, size, colour, anchor, _SANS)


def formula(
    text: str, at: Iterable[float], size: float = 15, colour: str = INK, halo: bool = False
) -> str:
    return _text(as_svg(text), at, size, colour, "middle", f"{_SERIF} {_HALO * halo}")


def _text(
    content: str, at: Iterable[float], size: float, colour: str, anchor: str, look: str
) -> str:
    x, y = at
    return (
        f'<text x="{x:.1f}" y="{y + 0.33 * size:.1f}" font-size="{size}" fill="{colour}" '
        f'text-anchor="{anchor}" {look}>{content}</text>'
    )


def bezier(*controls: np.ndarray, count: int = 120) -> np.ndarray:
    """Points along a curve."""
    t, points = np.linspace(0, 1, count)[:, None], list(controls)
    while len(points) > 1:
        points = [a * (1 - t) + b * t for a, b in pairwise(points)]
    return points[0]


def arrow(path: np.ndarray, colour: str, thickness: float = 1.6, dashed: bool = False) -> str:
    """A line through some points with a head of its own, since markers need unique ids."""
    tip = path[-1]
    shaft = path[: max(np.count_nonzero(np.cumprod(np.linalg.norm(path - tip, axis=1) > 8)), 1)]
    along = (tip - shaft[-1]) / np.linalg.norm(tip - shaft[-1])
    dashes = "6 4" if dashed else "none"
    base, wing = tip - 9 * along, 3.8 * along[::-1] * [1, -1]
    return (
        f'<polyline points="{_listed([*shaft[:: len(shaft) // 30 + 1], base])}" fill="none" '
        f'stroke="{colour}" stroke-width="{thickness}" stroke-dasharray="{dashes}"/>'
        f'<polygon points="{_listed([tip, base + wing, base - wing])}" fill="{colour}"/>'
    )


def group(parts: Iterable[str], kind: str) -> str:
    return f'<g class="{kind}">{"".join(parts)}</g>'


def _listed(points: Iterable[np.ndarray]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
