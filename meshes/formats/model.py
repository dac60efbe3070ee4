"""A mesh as a reader finds it (`Piece`), and as it is handed on (`MeshFile`)."""

from dataclasses import dataclass, field

import numpy as np

Fields = dict[str, np.ndarray]
Cells = list[tuple[str, np.ndarray]]

# Readers put material tags and global point numbers among the fields, under names that no file
# uses, so that joining and selecting need no second code path for them.
TAGS = "\0tags"
POINT_IDS = "\0ids"


@dataclass(frozen=True, eq=False)
class MeshFile:
    """A clean mesh with its fields.

    `blocks` maps meshio's linear cell types to corners, for the top dimension only. A field's axes
    are step (length 1 if it is static), point or cell in block order, then components. `tags` has
    one material tag a cell. `source_points` gives each point's index among the `source_count` in
    the file. `notes` says what was cleaned up or left out.
    """

    points: np.ndarray
    blocks: dict[str, np.ndarray]
    times: np.ndarray = field(default_factory=lambda: np.empty(0))
    point_fields: Fields = field(default_factory=dict)
    cell_fields: Fields = field(default_factory=dict)
    tags: np.ndarray | None = None
    tag_names: dict[int, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    source_points: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    source_count: int = 0


@dataclass(eq=False)
class Piece:
    """Cells of any dimension and order, corners first, with fields laid out as in `MeshFile`.

    `partitions` numbers the part of the file that each point came from, if there were several.
    `separate` says that coincident points are meant to be different points.
    """

    points: np.ndarray
    cells: Cells
    times: np.ndarray = field(default_factory=lambda: np.empty(0))
    point_fields: Fields = field(default_factory=dict)
    cell_fields: Fields = field(default_factory=dict)
    tag_names: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    partitions: np.ndarray | None = None
    separate: bool = False

    @property
    def cell_count(self) -> int:
        return sum(len(nodes) for _, nodes in self.cells)


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def unused_name(name: str, taken: Fields) -> str:
    candidates = (name, *(f"{name}_{n}" for n in range(2, len(taken) + 2)))
    return next(candidate for candidate in candidates if candidate not in taken)
