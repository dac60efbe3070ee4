"""`plot`: a scene of a result, of data, of a map or of a cochain."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ..dec import InputError
from ..meshes.sources import Reading
from ..view import opengl
from ..view.saving import check_name, is_film
from ..view.styles import Style, arranged
from ..view.subjects import Subject
from .output import check_folder, write_file
from .subjects import subject_of


def plot(
    thing: Any,
    quantity: str | None = None,
    *,
    style: Style | None = None,
    time: float | None = None,
    at: Mapping[str, float] | None = None,
    levels: Sequence[float] | None = None,
    save: str | PathLike[str] | None = None,
    show: bool | None = None,
    **reading: Unpack[Reading],
) -> Any:
    """Draw a PyVista scene and return its plotter, which displays itself in a notebook.

    `thing` is a result or its folder, data as for `read`, an xarray map, a mesh, a complex or a
    cochain. `quantity` names a map or a field; the default is the residual, or the first field.
    `style` is "surface", "relief", "slices", "clip", "isosurfaces" or "volume". `time` chooses an
    instant, `at` the point to cut through, as {"x": 2.5}, and `levels` the isosurfaces.
    `save` writes a picture (.png) or an animation (.gif). A window opens if there is a screen and
    nothing is saved, unless `show` says otherwise.

    A curve is returned as a Matplotlib figure. So is everything else where there is no OpenGL.
    """
    if save is not None:
        check_name(save)
        check_folder(Path(save).parent, [Path(save).name])
    in_time = time is not None or style in ("slices", "clip", "isosurfaces", "volume")
    subject = subject_of(thing, quantity, in_time or is_film(save), reading)
    if style is None and time is None and is_film(save) and subject.backdrop:
        style = "volume"
    placed, style = arranged(subject, style)
    for level in () if levels is None else levels:
        placed.bar._replace(name="level").checked(level)
    point, instant = _point(placed, at or {}), _instant(placed, time)
    if len(placed.rulers) > 1 and opengl.available():
        from ..view.scenes import Scene, in_notebook

        wanted = show or (show is None and save is None and not in_notebook())
        windowed = opengl.has_screen() and not in_notebook() and (wanted or save is None)
        scene = Scene(placed, style, levels, point, instant, off_screen=not windowed)
        if save is not None:
            write_file(save, scene.save)
        if wanted and (windowed or in_notebook()):
            scene.show(auto_close=False)
        return scene

    from ..view.figures import figure, save_figures

    if len(placed.rulers) > 1:
        warnings.warn(f"{opengl.ADVICE}; drawing in 2D", stacklevel=2)
    if save is not None:
        write_file(save, lambda path: save_figures(path, placed, instant, point))
    return figure(placed, instant, point)


def _point(subject: Subject, at: Mapping[str, float]) -> np.ndarray:
    names, point = [ruler.name for ruler in subject.rulers], subject.focus().copy()
    for name, position in at.items():
        if name not in names:
            raise InputError(f"there is no axis {name!r}; the axes are {', '.join(names)}")
        point[names.index(name)] = subject.rulers[names.index(name)].checked(position)
    return point


def _instant(subject: Subject, time: float | None) -> int | None:
    if time is None:
        return None
    clock = subject.times or next((ruler for ruler in subject.rulers if ruler.is_time), None)
    if clock is None:
        raise InputError(f"{subject.name} does not change in time")
    return clock.nearest(clock.checked(time))
