"""From a path, several paths or an object to a clean mesh."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...dec import InputError
from .cleaning import clean
from .exodus import read_exodus
from .failures import reported
from .model import MeshFile, Piece
from .objects import from_meshio, from_pyvista
from .xdmf import read_xdmf

_READERS: dict[str, Callable[[Path], Piece]] = {
    **dict.fromkeys((".xdmf", ".xmf"), read_xdmf),
    **dict.fromkeys((".e", ".exo", ".ex2", ".exii", ".g", ".gen"), read_exodus),
}
SUFFIXES = tuple(_READERS)


def read_mesh(path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> MeshFile:
    """Read a mesh with all its pieces, steps and fields."""
    file = Path(path)  # type: ignore
    if file.suffix.lower() not in _READERS:
        raise InputError(f"cannot read {file.suffix} files")
    with reported(f"read {file.name}"):
        return clean(_READERS[file.suffix.lower()](file))


def from_object(obj: Any) -> MeshFile:
    """Clean a `meshio.Mesh` or a PyVista dataset, which is left as it is."""
    with reported(f"read the {type(obj).__name__}"):
        return clean(from_meshio(obj) if hasattr(obj, "cell_sets") else from_pyvista(obj))
