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
    with _complaints_raised():
        reader.UpdatePiece(index, count, 0)
    return from_pyvista(reader.GetOutputDataObject(0))


def read_vtk_legacy(path: Path) -> Piece:
    from vtkmodules.vtkIOLegacy import vtkDataSetReader

    reader = vtkDataSetReader()
    reader.SetFileName(str(path))
    # By default only the first array of each sort is read.
    for sort in ("Scalars", "ColorScalars", "Vectors", "Normals", "Tensors", "TCoords", "Fields"):
        getattr(reader, f"ReadAll{sort}On")()
    return _piece(reader)


@contextmanager
def _complaints_raised() -> Iterator[None]:
    """VTK prints its errors, and carries on with what it has read so far."""
    import pyvista
    from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

    previous, window = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(window)
    try:
        with pyvista.vtk_verbosity("off"):
            yield
    finally:
        vtkOutputWindow.SetInstance(previous)
    if output := window.GetOutput():
        lines = [line for line in str(output).splitlines() if line and ", line " not in line]
        detail = re.sub(r"vtk\w+ \(\w+\): ", "", [*lines, ""][0])
        raise InputError(f"it is damaged or incomplete ({detail[:150]})")
