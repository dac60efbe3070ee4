"""PyVista scenes of any subject: surfaces, cuts, level sets and volumes, moving in time."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from os import PathLike
from typing import Any, cast

import numpy as np
import pyvista as pv
from matplotlib import colormaps
from PIL import Image
from vtkmodules.vtkRenderingCore import vtkMapper

from . import geometry
from .geometry import VALUES
from .lettering import INK, Frame, colour_bar, plain, write
from .rulers import Ruler, spread
from .saving import save_images
from .styles import RELIEF, Style, arranged
from .subjects import OPAQUE_DEPTH, RESIDUAL_COLOURS, RING, UNDETERMINED, Subject
from .typeset import as_mathtext, shortened, width

_WINDOW = [1400, 1050]
_FEW_CELLS = 20_000


def in_notebook() -> bool:
    return "ipykernel" in sys.modules


class Scene(pv.Plotter):
    """A PyVista plotter that can `move` in time and space, and `save` itself.

    It draws in a box with sides of about 1, to which `subject.placed` takes coordinates.
    """

    def __init__(
        self,
        subject: Subject,
        style: Style | None = None,
        levels: Sequence[float] | None = None,
        at: np.ndarray | None = None,
        instant: int | None = None,
        off_screen: bool = True,
    ) -> None:
        with pv.vtk_verbosity("error"):  # VTK complains of a missing screen, then does without
            super().__init__(off_screen=off_screen, window_size=_WINDOW, title="tonti")
        subject, self.style = arranged(subject, style)
        self.subject, self.levels, self.instant = subject, levels, subject.liveliest
        self.at = subject.focus() if at is None else at
        self.clock = subject.times
        if self.style == "volume" and subject.rulers[-1].is_time:
            self.clock = subject.rulers[-1]
            self.instant = subject.onset()
        self.instant = self.instant if instant is None else instant
        self._data = geometry.dataset(subject.frame(self.instant))
        self.renderer.set_background("white")
        self.renderer.enable_parallel_projection()
        vtkMapper.SetResolveCoincidentTopologyToPolygonOffset()  # lines show on their surface
        rulers, box = subject.rulers, subject.box
        if self.style == "relief":
            rulers, box = (*rulers, subject.bar), np.array([*box, RELIEF])
        self._frame = Frame(self, rulers, box, 0.03 * (subject.wires is not None))
        self._aim()
        self._letter()
        self._furnish()
        self._sliders: list[Any] = []
        self._sliders = list(self._controls())
        self.move()

    def move(self, instant: int | None = None, at: Sequence[float] | None = None) -> None:
        """Show the instant with some index, or cut through another point."""
        self.instant = self.instant if instant is None else instant
        self.at = self.at if at is None else np.asarray(at, float)
        now = self.subject.frame(self.instant)
        if self.subject.times:
            geometry.paint(self._data, now)
        getattr(self, f"_{self.style}")(now)
        if self.clock:
            self._caption.input = plain(self.clock.reading(self.clock.points[self.instant]))

    def picture(self) -> Image.Image:
        """The present view, without its sliders."""
        for slider in self._sliders:
            slider.GetRepresentation().VisibilityOff()
        # `screenshot` refuses a window that has not been shown yet.
        hidden, self.off_screen = self.off_screen, True
        self.render()
        pixels: Any = self.screenshot()
        self.off_screen = hidden
        for slider in self._sliders:
            slider.GetRepresentation().VisibilityOn()
        return Image.fromarray(pixels)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a picture (.png, .jpg) or an animation (.gif, .webp): in time, else turning."""
        save_images(path, self.picture, self._film)
        self._release()

    def _repr_png_(self) -> bytes:
        file = BytesIO()
        self.picture().save(file, "png")
        self._release()
        return file.getvalue()

    def _release(self) -> None:
        """PyVista keeps a scene until it is closed. Its 100 MB of buffers return when needed."""
        if self.off_screen and self.render_window:
            self.render_window.Finalize()

    def _film(self) -> Iterator[Image.Image]:
        instant, azimuth = self.instant, self.camera.azimuth
        # Shrinking the frames smooths their edges; sampling each pixel 8 times is 4 times slower.
        window: Any = self.render_window
        samples = window.GetMultiSamples()
        window.SetMultiSamples(0)
        most = 40 if self.style == "volume" else 120  # a volume is slow to draw
        for index in spread(len(self.clock.points), most) if self.clock else ():
            self.move(index)
            yield self.picture()
        for turn in range(0, 360, 10) if not self.clock else ():
            self.camera.azimuth = azimuth + turn
            yield self.picture()
        self.camera.azimuth = azimuth
        window.SetMultiSamples(samples)
        self.move(instant)

    def _letter(self) -> None:
        subject = self.subject
        title = list(map(shortened, subject.title))
        size = int(min([28, *(1100 / width(formula, 1) for formula in title)]))
        for line, formula in enumerate(title):
            write(
                self,
                as_mathtext(formula),
                (0.47, 1 - (24 + 45 * line) / self.window_size[1]),
                size=size,
                up="top",
            )
        self._caption = write(self, "", (0.02, 0.02), across="left", up="bottom")
        backdrop = subject.backdrop if self.style == "volume" else None
        if backdrop and subject.colours and backdrop.colours:
            colour_bar(self, subject.bar, subject.colours, 0.54, 0.34)
            colour_bar(self, backdrop.bar, backdrop.colours, 0.12, 0.34)
        elif subject.colours:
            colour_bar(self, subject.bar, subject.colours, 0.2, 0.6)

    def _aim(self) -> None:
        """Fill the room that the lettering leaves, looking at the side where the peak lies."""
        corners, flat = self._frame.corners(), len(self._frame.rulers) < 3
        middle, towards = corners.mean(axis=0), np.array([0.62, -1.0, 0.58])
        if self.subject.cells and self.style in ("surface", "clip") and self.subject.wires is None:
            beyond = self.subject.placed(self.subject.peak()) - middle
            towards *= np.where(beyond * towards < -0.05, -1, 1) if beyond @ towards < 0 else 1
        self._towards = np.array([0.0, 0, 1]) if flat else towards
        self.camera_position = [
            middle + 4 * self._towards,
            middle,
            (0, 1, 0) if flat else (0, 0, 1),
        ]
        across, up = np.ptp(corners @ self._frame.screen()[0].T, axis=0)
        wide, high = _WINDOW
        left, right = 160, wide * (0.83 if self.subject.colours else 0.95) - 50 * (not flat)
        below, above = 150 if flat else 120, 40 + 45 * len(self.subject.title)
        pixel = max(across / (right - left), up / (high - below - above))
        high = max(2 * round((up / pixel + below + above) / 2), 640)
        self.window_size = wide, high
        self.camera.parallel_scale = pixel * high / 2
        self.camera.SetWindowCenter(1 - (left + right) / wide, (above - below) / high)
        self.camera.clipping_range = 0.5, 12
        self.camera_set = True
        interactor: Any = self.iren
        (interactor.enable_image_style if flat else interactor.enable_terrain_style)()

    def _furnish(self) -> None:
        """What stays as it is when the scene moves."""
        subject = self.subject
        if subject.wires is not None and len(subject.wires):
            wires: Any = pv.line_segments_from_points(subject.placed(subject.wires).reshape(-1, 3))
            if subject.cells and subject.cells.dimension == 2 and len(subject.rulers) == 2:
                wires.points[:, 2] += 0.002
            self._put("wires", wires, color="#606060", line_width=1.5, lighting=False)
        elif subject.cells and len(subject.rulers) == 3 and self.style != "surface":
            self._put("outline", geometry.outline(self._data), color="#555555", line_width=1.5)
        if subject.cells and self.style in ("slices", "isosurfaces", "volume"):
            self._put("body", geometry.skin(self._data), color="#b0b8c0", opacity=0.12)
        if subject.ground:
            ground = replace(subject, cells=subject.ground, values=np.zeros(subject.ground.size))
            self._put("ground", geometry.dataset(ground), color="#f4f4f4", ambient=0.7, diffuse=0.3)
        circles = subject.circles if len(self._frame.rulers) == 2 else ()
        for number, (centre, radius) in enumerate(circles):
            turn = np.linspace(0, 2 * np.pi, 60)[:, None]
            ring = subject.placed(centre + radius * np.c_[np.cos(turn), np.sin(turn)])
            ring = ring.clip(0, self._frame.box)
            self._put(
                f"ring {number}",
                pv.lines_from_points(ring + np.eye(3)[2] / 1000),
                color=RING,
                line_width=3,
            )

    def _controls(self) -> Iterator[Any]:
        if clock := self.clock:
            now = clock.points[self.instant]
            yield self._slider(clock, now, 0, lambda time: self.move(clock.nearest(time)))
        for axis in range(3) if self.style in ("slices", "clip") else ():

            def cut(position: float, axis: int = axis) -> None:
                self.move(at=[*self.at[:axis], position, *self.at[axis + 1 :]])

            yield self._slider(self.subject.rulers[axis], self.at[axis], axis + bool(clock), cut)

    def _slider(self, ruler: Ruler, start: float, slot: int, act: Callable[[float], None]) -> Any:
        def slid(position: float, widget: Any) -> None:
            widget.GetRepresentation().SetTitleText(plain(ruler.reading(position)))
            if self._sliders:  # PyVista also calls this while it makes the widget
                act(position)

        level = 52 / self.window_size[1]
        widget = cast(Any, self).add_slider_widget(
            slid,
            ruler.ends,
            value=start,
            pointa=(0.16 + 0.21 * slot, level),
            pointb=(0.34 + 0.21 * slot, level),
            color=INK,
            pass_widget=True,
            interaction_event="always",
            title_height=0.36 * level,
            slider_width=0.02,
            tube_width=0.003,
        )
        look = widget.GetRepresentation()
        look.ShowSliderLabelOff()
        look.SetSliderLength(0.008)
        look.SetEndCapLength(0)
        look.GetTitleProperty().BoldOff()
        look.GetTitleProperty().ShadowOff()
        return widget

    def _put(self, name: str, data: Any, **look: Any) -> None:
        if not data.n_points:
            self.renderer.remove_actor(name, render=False)
            return
        self.add_mesh(
            data, name=name, reset_camera=False, render=False, show_scalar_bar=False, **look
        )

    def _coloured(self, name: str, data: Any, subject: Subject, **look: Any) -> None:
        lit = len(self._frame.rulers) == 3
        look = {"lighting": lit, "ambient": 0.68 * lit, "diffuse": 0.36 if lit else 1} | look
        if subject.colours is None:
            self._put(name, data, color="#c9d8e8", **look)
            return
        colours = {"cmap": subject.colours, "clim": subject.limits, "nan_color": UNDETERMINED}
        self._put(name, data, scalars=VALUES, **colours, **look)

    def _surface(self, now: Subject) -> None:
        cells, look = now.cells, {}
        if cells and cells.dimension < 2:
            size = float(np.clip(260 / np.sqrt(cells.size), 2, 22))
            look = {"line_width": max(size / 2.6, 1.5), "lighting": False}
            if not cells.dimension:
                look = {"point_size": 1.4 * size, "render_points_as_spheres": size > 3}
                look |= {"lighting": size > 3, "ambient": 0.45, "diffuse": 0.6}
        elif cells and now.wires is None and not now.colours and cells.size < _FEW_CELLS:
            look = {"show_edges": True, "edge_color": "#44546a"}
        self._coloured(VALUES, geometry.skin(self._data), now, **look)
        if now.arrows is not None and len(now.arrows):
            self._arrows(now)

    def _arrows(self, now: Subject) -> None:
        assert now.arrows is not None
        roots = now.placed(now.arrows[:, 0])
        directions = now.placed(now.arrows.sum(axis=1)) - roots
        shown = abs(now.values) > 1e-9 * now.limits[1]
        if not shown.any():
            self._put("arrows", pv.PolyData())
            return
        tips = pv.PolyData(roots[shown])
        tips[VALUES], tips["along"] = (
            abs(now.values[shown]),
            (directions * np.sign(now.values)[:, None])[shown],
        )
        size = min(0.3 * np.median(np.linalg.norm(directions, axis=1)), 0.045)
        cone = pv.Cone(height=size, radius=size / 3, resolution=12)
        self._coloured("arrows", tips.glyph(orient="along", scale=False, geom=cone), now)

    def _relief(self, now: Subject) -> None:
        surface = geometry.skin(geometry.on_points(self._data)).copy()
        surface.points[:, 2] = RELIEF * np.nan_to_num(now.shares(surface[VALUES]))
        self._coloured(VALUES, surface, now, smooth_shading=True)

    def _slices(self, now: Subject) -> None:
        self._coloured(VALUES, geometry.slices(self._data, now.placed(self.at)), now, line_width=4)

    def _clip(self, now: Subject) -> None:
        self._coloured(
            VALUES, geometry.clipped(self._data, now.placed(self.at), self._towards), now
        )

    def _isosurfaces(self, now: Subject) -> None:
        low, high = now.limits
        if now.colours == RESIDUAL_COLOURS:
            low = now.usual
        shares = (0.15, 0.32, 0.68, 0.85) if low == -high else (0.25, 0.5, 0.75)
        levels = [low + (high - low) * s for s in shares] if self.levels is None else self.levels
        for index, (level, opacity) in enumerate(
            zip(levels, now.prominence(np.array(levels)), strict=True)
        ):
            found = geometry.isosurface(self._data, [level])
            look = {"opacity": min(0.15 + 1.2 * opacity**1.5, 1), "smooth_shading": True}
            self._coloured(
                f"level {index}", found, now, **(look if now.solid else {"line_width": 3})
            )

    def _volume(self, now: Subject) -> None:
        if self.subject.times or VALUES not in self.renderer.actors:
            self._cloud(now)
        if self.clock and not self.subject.times:
            time, shown = self.clock.points[self.instant], now.layer(self.instant)
            x, y = (ruler.points for ruler in shown.rulers)
            points = now.placed(np.stack(np.meshgrid(x, y, [time], indexing="ij"), -1))
            plane = pv.StructuredGrid(*np.moveaxis(points, -1, 0))
            plane[VALUES] = np.asarray(shown.values, float).ravel(order="F")
            self._coloured("instant", plane, shown, lighting=False)
            self._put("rim", plane.outline(), color=INK, line_width=1.5, lighting=False)

    def _cloud(self, now: Subject) -> None:
        lattice, (low, high) = geometry.resampled(self._data), now.limits
        lattice[VALUES] = (
            np.nan_to_num(lattice[VALUES], nan=now.usual).clip(low, high).astype(np.float32)
        )
        volume: Any = self.add_volume(
            lattice,
            scalars=VALUES,
            clim=now.limits,
            cmap=colormaps[now.colours or "viridis"],  # pyright: ignore[reportArgumentType]
            opacity=255 * now.opacities(),
            opacity_unit_distance=OPAQUE_DEPTH,
            mapper="gpu",
            name=VALUES,
            show_scalar_bar=False,
            reset_camera=False,
            render=False,
        )
        volume.prop.interpolation_type = "linear"
        # By default rays take two steps a voxel, which is slow without a graphics card.
        volume.mapper.SetAutoAdjustSampleDistances(False)
        volume.mapper.SetLockSampleDistanceToInputSpacing(False)
        volume.mapper.SetSampleDistance(OPAQUE_DEPTH)
