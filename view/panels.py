"""Several maps of one shape, side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .figures import _views as views
from .subjects import Subject

_WIDTH = 3.0


def flattened(subjects: Sequence[Subject], at: np.ndarray) -> tuple[list[Subject], str]:
    """In three dimensions, the widest view through a point and its name; else the subjects."""
    if len(subjects[0].rulers) < 3:
        return list(subjects), ""
    widest = int(np.argmin(subjects[0].box[::-1].round(1)))
    chosen = [list(views(subject, at).items())[widest] for subject in subjects]
    return [panel for _, panel in chosen], chosen[0][0]


def panel_grid(like: Subject, count: int, columns: int) -> tuple[Figure, list[Any]]:
    """A page with `count` axes in the shape of a subject."""
    shape = like.box[1] / like.box[0] if len(like.rulers) > 1 else 0.55
    width, rows = _WIDTH / max(shape, 1), -(-count // columns)
    size = max(width, 2) * columns + 1.6, (width * shape + 0.6) * rows + 0.6
    page = Figure(size, layout="compressed" if len(like.rulers) > 1 else "constrained")
    return page, [page.add_subplot(rows, columns, index + 1) for index in range(count)]
