"""Several maps of one shape, side by side."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .figures import png, views_through
from .subjects import Subject

_WIDTH = 3.0


def flattened(subjects: Sequence[Subject], at: np.ndarray) -> tuple[list[Subject], str]:
    """In three dimensions, the widest view through a point and its name; else the subjects."""
    if len(subjects[0].rulers) < 3:
        return list(subjects), ""
    widest = int(np.argmin(subjects[0].box[::-1].round(1)))
    chosen = [list(views_through(subject, at).items())[widest] for subject in subjects]
    return [panel for _, panel in chosen], chosen[0][0]


def panel_grid(like: Subject, count: int, columns: int) -> tuple[Figure, list[Any]]:
    """A page with `count` axes in the shape of a subject."""
    shape = like.box[1] / like.box[0] if len(like.rulers) > 1 else 0.55
    width, rows = _WIDTH / max(shape, 1), -(-count // columns)
    size = max(width, 2) * columns + 1.6, (width * shape + 0.6) * rows + 0.6
    page = Figure(size, layout="compressed" if len(like.rulers) > 1 else "constrained")
    return page, [page.add_subplot(rows, columns, index + 1) for index in range(count)]


def notebook_html(text: str, *pages: Figure) -> str:
    """Plain text above its figures."""
    images = (b64encode(png(page, dpi=100)).decode() for page in pages)
    tags = (f'<img src="data:image/png;base64,{each}" style="max-width:100%">' for each in images)
    return f"<pre>{escape(text)}</pre>{''.join(tags)}"
