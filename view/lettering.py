"""Axes, a colour bar and a title for a PyVista scene.

VTK's own axes divide a range evenly and let labels collide at the corners. These have round
ticks, and move to the silhouette of the box whenever the camera does.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyvista as pv
from matplotlib import colormaps, get_data_path
from vtkmodules.vtkRenderingAnnotation import vtkScalarBarActor

from .rulers import Ruler

INK = "#222222"
SIZE = 22
_FONT = str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
_LETTER = 0.64 * SIZE


class Word(NamedTuple):
    """Text centred on a point of the scene."""

    text: str
    position: np.ndarray
    angle: float = 0


def styled(actor: Any, size: int = SIZE, across: str = "center", up: str = "center") -> Any:
    look = actor.prop
    look.set_font_file(_FONT)
    look.color, look.font_size = INK, size
    look.justification_horizontal, look.justification_vertical = across, up
    return actor


def plain(text: str) -> str:
    """VTK would typeset what lies between dollar signs, and split a line at a bar."""
    return text.replace("$", "﹩" if text.count("$") > 1 else "$").replace("|", "∣")


def write(plotter: Any, text: str, place: tuple[float, float], **style: Any) -> Any:
    """Text at a place given in shares of the window."""
    actor = styled(pv.Text(text), **style)
    actor.GetPositionCoordinate().SetCoordinateSystemToNormalizedViewport()
    actor.SetPosition(*place)
    plotter.add_actor(actor, reset_camera=False, render=False)
    return actor


def colour_bar(plotter: Any, ruler: Ruler, colours: str, bottom: float, height: float) -> None:
    """A bar at the right edge, with round ticks and its label beside it."""
    table = pv.LookupTable(cmap=colormaps[colours], scalar_range=ruler.ends)
    bar = vtkScalarBarActor()
    bar.SetLookupTable(table)
    bar.SetMaximumNumberOfColors(256)
    bar.DrawTickLabelsOff()
    bar.SetBarRatio(1)
    bar.SetTextPad(0)
    bar.SetPosition(0.865, bottom)
    bar.SetPosition2(0.022, height)
    plotter.add_actor(bar, reset_camera=False, render=False)
    ticks = ruler.ticks(int(np.clip(height * plotter.window_size[1] / 70, 3, 7)))
    for tick, text in ticks.items():
        level = bottom + height * (tick - ruler.ends[0]) / ruler.span
        write(plotter, f"- {text}", (0.886, level), size=SIZE - 2, across="left")
    beside = 0.915 + max(map(len, ticks.values())) * _LETTER * 0.85 / plotter.window_size[0]
    label = write(plotter, plain(ruler.label), (min(beside, 0.985), bottom + height / 2))
    label.prop.orientation = 90


class Frame:
    """Ticked axes round a box with one corner at the origin."""

    def __init__(self, plotter: Any, rulers: Sequence[Ruler], box: np.ndarray, gap: float) -> None:
        """`gap` keeps the axes clear of things drawn on the faces of the box."""
        self.renderer, self.rulers, self.box = (
            plotter.renderer,
            rulers,
            np.pad(box, (0, 3 - len(box))),
        )
        self.low, self.high = -gap * (self.box > 0), self.box + gap * (self.box > 0)
        self.words: list[Word] = []
        self._labels: list[Any] = []
        self._seen: tuple[Any, ...] = ()
        self._lines = [pv.Line(), pv.Line()]
        for lines, colour, thickness in zip(self._lines, (INK, "#dcdcdc"), (2, 1.2), strict=True):
            actor = plotter.add_mesh(
                lines, color=colour, line_width=thickness, lighting=False, reset_camera=False
            )
            actor.pickable = False
        self.renderer.AddObserver("StartEvent", lambda *_: self.follow())

    def corners(self) -> np.ndarray:
        return np.array(list(product(*zip(self.low, self.high, strict=True))))

    def screen(self) -> tuple[np.ndarray, float]:
        """The directions to the right and up, and the length of a pixel."""
        camera = self.renderer.GetActiveCamera()
        matrix = pv.array_from_vtkmatrix(camera.GetViewTransformMatrix())
        half = camera.GetDistance() * np.tan(np.radians(camera.GetViewAngle() / 2))
        half = camera.GetParallelScale() if camera.GetParallelProjection() else half
        return matrix[:2, :3], 2 * half / max(self.renderer.GetSize()[1], 1)

    def follow(self) -> None:
        """Lay the axes out for the present camera."""
        basis, pixel = self.screen()
        if (seen := (*basis.ravel().round(6), pixel)) == self._seen:
            return
        self._seen, self.words = seen, []
        taken: list[np.ndarray] = []
        strokes, ticks = [], {}
        for axis in range(len(self.rulers)):
            ticks[axis] = self._axis(axis, basis, pixel, strokes, taken)
        # The axes go a little in front of the grid lines that they share.
        strokes = [np.add(stroke, 0.01 * np.cross(*basis)) for stroke in strokes]
        walls = [line - 0.01 * np.cross(*basis) for line in self._walls(np.cross(*basis), ticks)]
        for lines, segments in zip(self._lines, (strokes, walls), strict=True):
            ends = np.reshape(segments or [[self.low, self.low]], (-1, 3))
            lines.copy_from(pv.line_segments_from_points(ends))
        while len(self._labels) < len(self.words):
            self._labels.append(styled(pv.Label("")))
            self.renderer.AddViewProp(self._labels[-1])
        for index, label in enumerate(self._labels):
            label.SetVisibility(index < len(self.words))
            if index < len(self.words):
                label.input, label.position, label.prop.orientation = self.words[index]

    def _axis(
        self,
        axis: int,
        basis: np.ndarray,
        pixel: float,
        strokes: list[Any],
        taken: list[np.ndarray],
    ) -> list[float]:
        """Add one axis, leaving out labels that would touch those `taken`; return its ticks."""
        ruler, side = self.rulers[axis], self.box[axis]
        length = np.linalg.norm(basis[:, axis]) * side / pixel
        if length < SIZE or not ruler.name:
            return []
        along = basis[:, axis] / np.linalg.norm(basis[:, axis])
        outward = np.array([along[1], -along[0]])
        outward *= -np.sign(outward @ [0.2, 1])
        feet = self.corners()[self.corners()[:, axis] == self.low[axis]]
        foot = feet[np.argmax(feet @ basis.T @ outward)] * (np.arange(3) != axis)
        unit, away = np.eye(3)[axis], outward @ basis * pixel
        strokes.append([foot + self.low * unit, foot + self.high * unit])

        widest = max(map(len, ruler.ticks().values()), default=1) * _LETTER
        room = min((widest + SIZE) / max(abs(along[0]), 1e-9), 2 * SIZE / max(abs(along[1]), 1e-9))
        places, reach = [], 0.0
        for tick, text in ruler.ticks(int(np.clip(length / max(room, 3 * SIZE), 1, 7))).items():
            places.append((tick - ruler.ends[0]) / ruler.span * side)
            root, half = foot + places[-1] * unit, np.array([len(text) * _LETTER, SIZE]) / 2
            strokes.append([root, root + 8 * away])
            depth = half @ abs(outward)
            centre = root + (13 + depth) * away
            reach, spot = (
                max(reach, 13 + 2 * depth),
                np.array([basis @ centre / pixel, np.add(half, [3, -1])]),
            )
            if all((abs(spot[0] - other[0]) > spot[1] + other[1]).any() for other in taken):
                taken.append(spot)
                self.words.append(Word(text, centre))
        angle = (np.degrees(np.arctan2(along[1], along[0])) + 89) % 180 - 89
        middle = foot + side / 2 * unit + (reach + 0.95 * SIZE) * away
        self.words.append(Word(plain(ruler.label), middle, angle))
        return places

    def _walls(self, towards: np.ndarray, ticks: dict[int, list[float]]) -> Iterator[np.ndarray]:
        """Grid lines on the three faces behind the subject."""
        far = np.where(towards > 0, self.low, self.high)
        for wall, axis in product(range(3), ticks) if len(self.rulers) == 3 else ():
            for place in (
                (self.low[axis], *ticks[axis], self.high[axis])
                if wall != axis and ticks[axis]
                else ()
            ):
                line = np.array([self.low, self.high])
                line[:, wall], line[:, axis] = far[wall], place
                yield line
