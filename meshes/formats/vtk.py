"""VTK's XML and legacy files through VTK's own readers, one piece and step at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...dec import InputError
from .assembly import at_time, join, series
from .failures import truncated
from .model import Piece
from .objects import from_pyvista


def read_vtk_xml(path: Path) -> Piece:
    from vtkmodules import vtkIOXML

    with path.open("rb") as file:
        kind = re.search(rb"""<VTKFile[^>]*\stype=["'](\w+)""", file.read(4096))
        file.seek(max(path.stat().st_size - 4096, 0))
        if not kind:
            raise InputError("it is incomplete or not a VTK file: it has no <VTKFile> tag")
        if b"</VTKFile>" not in file.read():
            raise truncated("it ends before </VTKFile>")
    reader = getattr(vtkIOXML, f"vtkXML{kind[1].decode()}Reader")()
    reader.SetFileName(str(path))
    with _complaints_raised():
        reader.UpdateInformation()
    count = reader.GetNumberOfPieces() if hasattr(reader, "GetNumberOfPieces") else 1
    if not reader.GetNumberOfTimeSteps():
        return join([_piece(reader, index, count) for index in range(count)])
    return join([series(_steps(reader, index, count)) for index in range(count)])


def _steps(reader: Any, index: int, count: int) -> Iterator[Piece]:
    """The steps that one file holds. The reader only numbers them, so the times are parsed here."""
    times = reader.GetXMLParser().GetRootElement().GetNestedElement(0).GetAttribute("TimeValues")
    for step, time in enumerate(times.split()):
        reader.SetTimeStep(step)
        yield at_time(_piece(reader, index, count), float(time))


def _piece(reader: Any, index: int = 0, count: int = 1) -> Piece:
    with _complaints_raised() as repeated:
        reader.UpdatePiece(index, count, 0)
    piece = from_pyvista(reader.GetOutputDataObject(0))
    # In a file with steps, each step's array has the same name.
    if not getattr(reader, "GetNumberOfTimeSteps", int)():
        piece.notes += [f"left out a second array named {name!r}" for name in repeated]
    return piece


def read_vtk_legacy(path: Path) -> Piece:
    from vtkmodules.vtkIOLegacy import vtkDataSetReader

    reader = vtkDataSetReader()
    reader.SetFileName(str(path))
    # By default only the first array of each sort is read.
    for sort in ("Scalars", "ColorScalars", "Vectors", "Normals", "Tensors", "TCoords", "Fields"):
        getattr(reader, f"ReadAll{sort}On")()
    return _piece(reader)


@contextmanager
def _complaints_raised() -> Iterator[list[str]]:
    """VTK prints its errors, and carries on with what it has read so far.

    The list receives the names of repeated arrays, the one complaint that is no damage.
    """
    import pyvista
    from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

    repeated: list[str] = []
    previous, window = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(window)
    try:
        with pyvista.vtk_verbosity("off"):
            yield repeated
    finally:
        vtkOutputWindow.SetInstance(previous)
    for line in window.GetOutput().splitlines():
        if match := re.search(r"array named (.*) already exists", line):
            repeated.append(match[1])
        elif line and not re.search(r", line \d+$", line):
            detail = re.sub(r"vtk\w+ \(\w+\): ", "", line)
            raise InputError(f"it is damaged or incomplete ({detail[:150]})")
