"""What was read, as plain text."""

from typing import Any

from .plain import printable


def summary_text(summary: dict[str, Any]) -> str:
    """What `tonti info` prints."""
    lines = (
        _mesh_lines(summary)
        if "cells" in summary
        else [f"{summary['kind']} of {summary['samples']:,} samples"]
    )
    for axis in summary.get("axes", []):
        unit, source = (
            f" {axis['unit']}" if axis["unit"] else "",
            f" ({axis['label']})" * (axis["label"] != axis["name"]),
        )
        steps = f"{'even' if axis['even'] else 'uneven, mean'} step {axis['step']:.6g}{unit}"
        gaps = f", {axis['gaps']} gaps" if axis["gaps"] else ""
        lines.append(
            f"axis {axis['name']}{source}: {axis['size']} points from {axis['start']:.6g} "
            f"to {axis['stop']:.6g}{unit}, {steps}{gaps}"
        )
    for name, field in summary["fields"].items():
        unit, source = (
            f" {field['unit']}" if field["unit"] else "",
            f" ({field['label']})" * (field["label"] != name),
        )
        extent = (
            "no values"
            if field["minimum"] is None
            else f"{field['minimum']:.6g} to {field['maximum']:.6g}{unit}"
        )
        lines.append(
            f"field {name}{source}: {extent}"
            + " in magnitude, complex" * field.get("complex", False)
            + (f", {field['missing']} missing" if field["missing"] else "")
            + "".join(f", {n:+g} steps along {a}" for a, n in field.get("shifts", {}).items())
            + "".join(f", averaged along {axis}" for axis in field.get("averaged", ()))
        )
    graph = {key: summary.get(key) for key in ("edges", "grounded", "driven")}
    lines += [f"{key}: {', '.join(names)}" for key, names in graph.items() if names]
    return printable("\n".join([*lines, *(f"Note: {note}" for note in summary["notes"])]))


def _mesh_lines(summary: dict[str, Any]) -> list[str]:
    cells = ", ".join(f"{count:,} {kind}" for kind, count in summary["cells"].items())
    lines = [
        f"{summary['kind']}: {cells}",
        f"cells of each dimension: {summary['counts']}; measure {summary['measure']:.6g}",
    ]
    if "betti" in summary:
        lines.append(f"Betti numbers: {summary['betti']}")
    if regions := summary.get("regions"):
        lines.append(
            "regions: " + ", ".join(f"{tag} {name}".strip() for tag, name in regions.items())
        )
    if times := summary.get("times"):
        lines.append(f"{len(times)} steps from {times[0]:.6g} to {times[-1]:.6g}")
    return lines
