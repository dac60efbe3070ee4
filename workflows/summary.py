"""What was read, as plain data."""

from typing import Any, Unpack

import numpy as np

from ..dec import Axis, Field, Measurement, Mesh, mesh_complex
from ..dec.fields import Network
from ..dec.stored import extent
from ..meshes.directions import AmbiguousAxes
from ..meshes.formats import MeshFile
from ..meshes.sources import Reading, as_mesh, read


def info(source: Any, **reading: Unpack[Reading]) -> dict[str, Any]:
    """What `read` makes of a source, with the same arguments. A mesh needs no fields."""
    if all(value is None for value in reading.values()) and (file := as_mesh(source)):
        return _mesh_file(file)
    try:
        return summarise(read(source, **reading))
    except AmbiguousAxes as question:
        summary = summarise(read(source, **(reading | {"axes": question.candidates[0]})))
        return summary | {"notes": [*summary["notes"], str(question)]}


def _mesh_file(file: MeshFile) -> dict[str, Any]:
    mesh = mesh_complex(file.points, file.blocks)
    places = (("points", file.point_fields), ("cells", file.cell_fields))
    fields = {
        name: _field(Field(name, steps)) | {"on": place, "steps": len(steps)}
        for place, named in places
        for name, steps in named.items()
    }
    tags = [] if file.tags is None else np.unique(file.tags).tolist()
    return {
        **_mesh(mesh),
        "betti": mesh.betti(),
        "regions": {str(tag): file.tag_names.get(tag, "") for tag in tags},
        "times": file.times.tolist(),
        "fields": fields,
        "notes": list(file.notes),
    }


def _mesh(mesh: Mesh) -> dict[str, Any]:
    return {
        "kind": f"{mesh.dimension}D mesh in {mesh.points.shape[1]}D",
        "cells": {kind: len(cells) for kind, cells in mesh.blocks.items()},
        "counts": [mesh.count(k) for k in range(mesh.dimension + 1)],
        "measure": float(mesh.volumes(mesh.dimension).sum()),
    }


def summarise(data: Measurement) -> dict[str, Any]:
    """The axes and fields of a measurement, in SI where units are known."""
    dimension = len(data.axes) - 1
    static, network = data.shape[0] == 1, data.network
    kind = f"{dimension}D grid" if static else f"({dimension}+1)D grid"
    return {
        "kind": kind if dimension else "series on a graph" if network else "time series",
        **(_network(network) if network else {}),
        **(_mesh(data.sites.mesh) if data.sites else {}),
        "samples": int(np.prod(data.shape)),
        "axes": [_axis(axis) for axis in (*data.lines[1:], *data.lines[: not static])],
        "fields": {field.name: _field(field) | _placement(field, data) for field in data.fields},
        "notes": list(data.notes),
    }


def _network(network: Network) -> dict[str, Any]:
    return {
        "edges": list(network.edge_names),
        "grounded": sorted(network.grounded),
        "driven": sorted(network.driven),
    }


def _placement(field: Field, data: Measurement) -> dict[str, Any]:
    """The steps by which a field is shifted on each axis, and the axes it is averaged along."""
    own = {a: a.lattices[n] for a, n in zip(data.lines, field.lattices, strict=False) if n}
    shifts = {
        a.name: round(float(np.mean(x.points - a.points)) / a.step, 6) for a, x in own.items()
    }
    averaged = [axis.name for axis, lattice in own.items() if lattice.widths is not None]
    return {"shifts": {n: s for n, s in shifts.items() if s}, "averaged": averaged} if own else {}


def _axis(axis: Axis) -> dict[str, Any]:
    return {
        "name": axis.name,
        "label": axis.label or axis.name,
        "size": len(axis),
        "start": float(axis.points[0]),
        "stop": float(axis.points[-1]),
        "step": axis.step,
        "even": axis.even,
        "gaps": len(axis.breaks),
        "unit": axis.unit,
    }


def _field(field: Field) -> dict[str, Any]:
    known, *ends = extent(field.values)
    low, high = ends if known else (None, None)
    missing = field.values.size - known
    return {
        "label": field.label or field.name,
        "unit": field.unit,
        "minimum": low,
        "maximum": high,
        "missing": missing,
        **({"complex": True} if field.values.dtype.kind == "c" else {}),
    }
