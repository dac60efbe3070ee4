"""Results and measurements as plain text."""

from collections.abc import Sequence
from typing import Any

from ..search.laws import Equation, FittedTerm, Law, Quantity
from ..search.typesetting import rounded

_VERDICTS = {
    "law": "what is left is as small as noise and discretisation explain",
    "approximate": "the first law explains most of the signal; the rest is more than noise",
    "ambiguous": "the data cannot separate the laws marked as rivals from the first",
    "none": "nothing explains the data",
}
_STANDINGS = {
    "best": "",
    "rival": "rival: fits as well",
    "refinement": "refinement",
    "alternative": "alternative",
}


def with_error(value: float, stderr: float, unit: str | None = None) -> str:
    """A value with as many digits as its error bar supports, up to seven: 3099.8 ± 0.4 m/s."""
    error = float(f"{stderr:.{1 if f'{stderr:.1e}'[0] > '2' else 2}g}")
    return f"{rounded(value, stderr)} ± {error:g} {unit or ''}".rstrip()


def equation_text(equation: Equation) -> str:
    """The equation solved for its leading term."""
    lead, *others = equation.terms
    right = ""
    for term in others:
        signs = (" + ", " - ") if right else ("", "-")
        right += signs[term.coefficient > 0] + rounded(abs(term.coefficient), term.stderr)
        right += "" if term.term == "1" else f" {term.term}"
    return f"{lead.term} = {right or 0}"


def result_text(verdict: str, laws: Sequence[Law], notes: Sequence[str]) -> str:
    lines = [f"Verdict: {verdict} ({_VERDICTS[verdict]})"]
    for rank, law in enumerate(laws, 1):
        lines.append("")
        shown = [equation.term_names() for equation in laws[0].equations if rank > 1]
        changed = [e for e in law.equations if e.term_names() not in shown]
        for index, equation in enumerate(changed):
            tags = ", ".join(filter(None, [equation.name, _STANDINGS[law.standing]]))
            lines.append(
                f"{f'{rank}.' if index == 0 else '':3}{equation_text(equation)}"
                + (f"   [{tags}]" if tags else "")
            )
            lines += [
                f"     {line}"
                for line in _details(equation, in_full=law.standing in ("best", "rival"))
            ]
        if law.standing in ("best", "rival"):
            lines += [f"   {_quantity(each, ' = ')}" for each in law.unknowns if law.typed]
            lines += [f"   {_quantity(each)}" for each in law.constants]
    return printable(
        "\n".join([*lines, *([""] if notes else []), *(f"Note: {note}" for note in notes)])
    )


def _quantity(each: Quantity, between: str = " ") -> str:
    return each.name + between + with_error(each.value, each.stderr, each.unit)


def _details(equation: Equation, in_full: bool) -> list[str]:
    def coefficient(term: FittedTerm) -> str:
        return f"{term.term}: {with_error(-term.coefficient, term.stderr, term.unit)}"

    share = f"unexplained on held-out data{' of a sample' * equation.on_sample} "
    share += f"{_percent(equation.unexplained)} (noise alone {_percent(equation.noise)})"
    if not in_full:
        return ["; ".join(map(coefficient, equation.terms[1:])), share]
    windows = ", ".join(
        f"{w.axis} {w.samples}" + (f" ({w.length:.3g} {w.unit})" if w.unit else "")
        for w in equation.neighbourhood
    )
    degrees = "/".join(dict.fromkeys(str(window.degree) for window in equation.neighbourhood))
    return [
        *map(_quantity, equation.constants),
        *map(coefficient, equation.terms[1:]),
        share,
        f"neighbourhood in samples: {windows}; degree {degrees}",
    ]


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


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
            + (f", {field['missing']} missing" if field["missing"] else "")
        )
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


def printable(text: str) -> str:
    """Names come from users' files, and must not reach the terminal as control codes."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
