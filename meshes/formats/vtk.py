"""VTK's XML, HDF and legacy files through VTK's own readers, one piece and step at a time.

These run in a child process, so they are free to redirect VTK's messages.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...dec import InputError
from .assembly import at_time, join, series
from .failures import tail, truncated
from .model import Piece
from .objects import from_pyvista


def read_vtk_xml(path: Path) -> Piece:
    from vtkmodules import vtkIOXML

    with path.open("rb") as file:
        kind = re.search(rb"""<VTKFile[^>]*\stype=["'](\w+)""", file.read(4096))
    if not kind:
        raise InputError("it is incomplete or not a VTK file: it has no <VTKFile> tag")
    if b"</VTKFile>" not in tail(path):
        raise truncated("it ends before </VTKFile>")
    reader = getattr(vtkIOXML, f"vtkXML{kind[1].decode()}Reader")()
    reader.SetFileName(str(path))
    with _complaints_raised():
        reader.UpdateInformation()
    count = getattr(reader, "GetNumberOfPieces", lambda: 1)()
    if count > 1 and not _same_arrays(reader):
        return _piece_by_piece(path)
    if not reader.GetNumberOfTimeSteps():
        return join([_piece(reader, index, count) for index in range(count)])
    return join([series(_steps(reader, index, count)) for index in range(count)])


def _nested(element: Any) -> list[Any]:
    return [element.GetNestedElement(n) for n in range(element.GetNumberOfNestedElements())]


def _same_arrays(reader: Any) -> bool:
    """VTK assumes that every piece has the arrays of the first."""
    dataset = reader.GetXMLParser().GetRootElement().GetNestedElement(0)
    listings = {
        tuple(
            (group.GetName(), array.GetAttribute("Name"), array.GetAttribute("type"))
            for group in _nested(piece)
            for array in _nested(group)
        )
        for piece in _nested(dataset)
        if piece.GetName() == "Piece"
    }
    return len(listings) == 1


def _piece_by_piece(path: Path) -> Piece:
    markup, *appended = path.read_bytes().partition(b"<AppendedData")
    head, *parts, foot = re.split(rb"(?s)(<Piece\b(?:[^>]*/>|.*?</Piece>))", markup)
    pieces = []
    with TemporaryDirectory() as folder:
        for part in parts[::2]:
            single = Path(folder, path.name)
            single.write_bytes(b"".join([head, part, foot, *appended]))
            pieces.append(read_vtk_xml(single))
    return join(pieces)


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


def read_vtk_hdf(path: Path) -> Piece:
    from vtkmodules.vtkIOHDF import vtkHDFReader

    reader = vtkHDFReader()
    reader.SetFileName(str(path))
    with _complaints_raised():
        reader.UpdateInformation()

    def step(index: int) -> Piece:
        reader.SetStep(index)
        with _complaints_raised():
            reader.Update()
        piece = from_pyvista(reader.GetOutputDataObject(0))
        return at_time(piece, reader.GetTimeValue()) if reader.GetHasTemporalData() else piece

    return series(map(step, range(max(reader.GetNumberOfSteps(), 1))))


@contextmanager
def _complaints_raised() -> Iterator[list[str]]:
    """VTK prints its errors, and carries on with what it has read so far.

    The list receives the names of repeated arrays, the one complaint that is no damage.
    """
    from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

    repeated: list[str] = []
    window = vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(window)
    yield repeated
    for line in window.GetOutput().splitlines():
        if match := re.search(r"array named (.*) already exists", line):
            repeated.append(match[1])
        elif line and not re.search(r", line \d+$", line):
            detail = re.sub(r"vtk\w+ \(\w+\): ", "", line)
            raise InputError(f"it is damaged or incomplete ({detail[:150]})")
