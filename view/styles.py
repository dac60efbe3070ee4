"""The ways to draw a subject in three dimensions, and which suits what."""

from typing import Literal, cast, get_args

from ..dec import InputError
from .subjects import RESIDUAL_COLOURS, Subject

Style = Literal["surface", "relief", "slices", "clip", "isosurfaces", "volume"]

RELIEF = 0.35
"""The height of a relief, over its longest side."""
_MOST_VOXELS_ON_AN_AXIS = 256


def arranged(subject: Subject, style: Style | None) -> tuple[Subject, Style]:
    """The style, or a default; and the subject, with time as an axis if the style needs one."""
    if style is not None and style not in get_args(Style):
        raise InputError(f"the style is one of {', '.join(get_args(Style))}, not {style!r}")
    flat = style in (None, "surface", "relief")
    if not subject.cells and len(subject.rulers) < (2 if flat else 3):
        subject = subject.stacked() if flat else subject.stacked(_MOST_VOXELS_ON_AN_AXIS)
    count, plain = len(subject.rulers), subject.wires is not None or not subject.colours
    possible = ["surface"]
    if subject.solid and not plain:
        # A residual is undetermined near the surface, which a clip would mostly show.
        possible.insert(0, "slices" if subject.colours == RESIDUAL_COLOURS else "clip")
    if count == 3 and (not subject.cells or subject.cells.dimension > 1):
        possible += ["clip", "slices"]
    elif count == 2 and subject.colours and (not subject.cells or subject.cells.dimension == 2):
        possible += ["relief"]
    if subject.colours and (subject.cells.dimension if subject.cells else count) > 1:
        possible += ["isosurfaces", "volume"] if subject.solid else ["isosurfaces"]
    if style is not None and style not in possible:
        choices = ", ".join(dict.fromkeys(possible))
        raise InputError(f"the style {style!r} does not suit these cells; use one of {choices}")
    return subject, style or cast(Style, possible[0])
