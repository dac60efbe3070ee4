"""The pictures and the report of a result."""

import platform
import warnings
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ..dec import InputError
from ..view import opengl
from ..view.fields import of_field
from ..view.figures import figure, png
from ..view.net_diagram import law_svg
from ..view.report import Illustration, Page, report_html, summary_html
from ..view.search_diagram import search_svg
from ..view.subjects import Subject
from ..view.svg import Svg
from ..view.turnable import View, trajectory, views_of
from .origin import data_digest
from .output import Writer, netcdf_writer, text_writer, write_file
from .saved import SavedResult
from .subjects import HISTORY_FILE, RESIDUAL, drawable_maps, has_history, history_array, of_result

if TYPE_CHECKING:
    from .result import Result

_MOST_FIELDS, _MOST_MAPS = 4, 6
_CAPTIONS = {
    RESIDUAL: "Where the first law fails: its residual, relative to its terms. "
    "Where no neighbourhood fits it is grey or left out.",
    "net": "The first law as a Tonti diagram. Coboundaries follow from the cells alone; "
    "the links hold what was fitted.",
    "search": "Each net grew from the one above it. Complete ones pose an equation, "
    "and were tested against the data.",
    "sweep": "The error on held-out data against the neighbourhood's size and degree.",
}


def report(result: "Result", save: str | PathLike[str] | None = None) -> Page:
    """A result as one self-contained web page, which displays itself in a notebook."""
    if isinstance(result, SavedResult):
        raise InputError(f"a loaded result has no data; its report is in {result.folder}")
    page = _Gallery(result).report()
    if save is not None:
        write_file(save, text_writer(page), result.data.files)
    return page


def picture_files(result: "Result") -> dict[str, Writer]:
    """What a result's folder holds besides its numbers. Each is drawn when it is written.

    Meanwhile another process draws the scene, which takes as long as all the rest.
    """
    gallery = _Gallery(result)
    scene = gallery.scene_writer()
    writers: dict[str, Writer] = {
        _file_name(name, number): lambda path, name=name: path.write_bytes(gallery.flat(name))
        for number, name in enumerate(gallery.maps, 1)
    }
    if history := gallery.history:
        writers[HISTORY_FILE] = netcdf_writer(history_array(history))
    writers |= {f"{name}.svg": text_writer(svg) for name, svg in gallery.diagrams.items()}
    if result.sweep:
        writers["sweep.png"] = lambda path: path.write_bytes(gallery.sweep)
    writers["report.html"] = lambda path: text_writer(gallery.report())(path)
    return writers | {"scene.png": scene}


def result_html(result: "Result") -> str:
    """The verdict, the laws and the main maps, for a notebook."""
    gallery = _Gallery(result)
    names = [name for name in gallery.maps if not name.endswith("_stderr")]
    return summary_html(result, [gallery.illustration(name) for name in names])


def _file_name(name: str, number: int) -> str:
    """Maps can be named after a user's fields."""
    safe = name.isascii() and name.isidentifier() and name not in ("scene", "sweep")
    return f"{name}.png" if safe else f"map-{number}.png"


class _Gallery:
    """Draws each picture of a result once, for its files and its report alike."""

    def __init__(self, result: "Result") -> None:
        self.result = result
        self.maps = {
            name: of_result(result, name) for name in list(drawable_maps(result))[:_MOST_MAPS]
        }
        self._drawn: dict[str, bytes] = {}

    def flat(self, name: str) -> bytes:
        if name not in self._drawn:
            self._drawn[name] = png(figure(self.maps[name]))
        return self._drawn[name]

    def illustration(self, name: str) -> Illustration:
        caption = _CAPTIONS.get(name) or str(self.result.maps[name].attrs.get("long_name", name))
        ringed = " Rings mark the flaws in the table." * bool(self.maps[name].circles)
        caption = f"{caption[:1].upper()}{caption[1:].rstrip('.')}."
        return Illustration(self.flat(name), caption + ringed)

    @cached_property
    def history(self) -> Subject | None:
        """The residual of a scan at each instant."""
        data = self.result.data
        scan = RESIDUAL in self.maps and has_history(self.result) and len(data.lines) == 3
        return of_result(self.result, RESIDUAL, in_time=True) if scan else None

    @cached_property
    def sweep(self) -> bytes:
        return png(self.result.sweep.figure(), 120, crop=False) if self.result.sweep else b""

    @cached_property
    def fields(self) -> list[Subject]:
        data = self.result.data
        return [of_field(data, field) for field in data.fields[:_MOST_FIELDS]]

    @cached_property
    def diagrams(self) -> dict[str, Svg]:
        diagrams = {"net": law_svg(self.result.laws[0])} if self.result.laws else {}
        states = self.result.search
        return diagrams | ({"search": search_svg(states)} if states else {})

    def scene_writer(self) -> Writer:
        """A 3D picture, where the residual has three dimensions."""
        subject = self.history or self.maps.get(RESIDUAL)
        if subject and self.history:
            # Only the instant that is shown goes to the other process.
            subject = subject.stacked()
            subject = replace(subject, backdrop=subject.layer(subject.onset()))
        if not subject or len(subject.rulers) < 3:
            return lambda path: None
        drawn = opengl.drawn_apart(subject, "volume" if self.history else None)

        def write(path: Path) -> None:
            if picture := drawn.result():
                path.write_bytes(picture)
            else:
                warnings.warn(f"{path.name} was not drawn: {opengl.ADVICE}", stacklevel=2)

        return write

    def report(self) -> Page:
        result, origin = self.result, self.result.origin
        measured = [
            Illustration(png(figure(field), 110), f"The measured field {field.name}.")
            for field in self.fields
        ]
        sections = {
            "Maps": [*map(self.illustration, self.maps), *measured],
            "Learnt links": [
                Illustration(png(curve.figure(), 120), f"The link {name}, with its 95% band.")
                for law in result.laws[:1]
                for name, curve in law.curves.items()
            ],
            "Scale": [Illustration(self.sweep, _CAPTIONS["sweep"])] if self.sweep else [],
            "Diagrams": [Illustration(svg, _CAPTIONS[name]) for name, svg in self.diagrams.items()],
        }
        libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "torch"))
        facts = {
            "tonti": version("tonti"),
            "Python": f"{platform.python_version()}, with {libraries}",
            **{
                f"SHA-256 of {name}": each
                for name, each in (origin.digests() if origin else {}).items()
            },
        }
        data = result.whole
        if data is result.data:  # a streamed scan is not read again for this
            facts["SHA-256 of the data as read"] = data_digest(data)
        names = ", ".join(field.label or field.name for field in data.fields[:_MOST_FIELDS])
        names += " and more" * (len(data.fields) > _MOST_FIELDS)
        axes = [
            f"{len(axis):,} in {axis.label or axis.name}" for axis in data.lines if len(axis) > 1
        ]
        axes += [f"{len(data.sites):,} on a mesh"] if data.sites else []
        return report_html(
            result,
            heading=next(
                (path.name for path in (*data.files, *(origin.stamps if origin else ()))), names
            ),
            description=f"Samples of {names}: {' × '.join(axes)}.",
            sections=sections,
            views=self._views(),
            command=origin and origin.command,
            facts=facts,
        )

    def _views(self) -> list[View]:
        shown = [each for name, each in self.maps.items() if not name.endswith("_stderr")]
        if len(self.result.data.axes) == 1:
            shown = [trajectory(self.fields, [*shown, *self.fields][0])]
        elif self.history:
            shown = [self.history, *shown]
        else:
            field = self.fields[0]
            shown = [*shown, field if len(field.rulers) == 1 else field.frame(field.liveliest)]
        return [view for subject in shown for view in views_of(subject)]
