"""What was read, as plain data."""

from typing import Any

import numpy as np

from ..dec import Axis, Field, Measurement
from ..meshes.arrays import AmbiguousAxes
from ..meshes.sources import Axes, Fields, Spacing, read


def info(
    source: Any, *, fields: Fields = None, axes: Axes = None, spacing: Spacing = None
) -> dict[str, Any]:
    """What `read` makes of a source, with the same arguments."""
    try:
        return summarise(read(source, fields=fields, axes=axes, spacing=spacing))
    except AmbiguousAxes as question:
        summary = summarise(
            read(source, fields=fields, axes=question.candidates[0], spacing=spacing)
        )
        return summary | {"notes": [*summary["notes"], str(question)]}


def summarise(data: Measurement) -> dict[str, Any]:
    """The axes and fields of a measurement, in SI where units are known."""
    dimension = len(data.axes) - 1
    return {
        "kind": f"({dimension}+1)D grid" if dimension else "time series",
        "samples": int(np.prod(data.shape)),
        "axes": [_axis(axis) for axis in (*data.axes[1:], data.axes[0])],
        "fields": {field.name: _field(field) for field in data.fields},
        "notes": list(data.notes),
    }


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
    finite = np.isfinite(field.values)
    present = field.values if finite.all() else field.values[finite]
    low, high = (float(present.min()), float(present.max())) if present.size else (None, None)
    missing = field.values.size - present.size
    return {
        "label": field.label or field.name,
        "unit": field.unit,
        "minimum": low,
        "maximum": high,
        "missing": missing,
    }
