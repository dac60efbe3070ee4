"""Results as plain text."""

from collections.abc import Mapping, Sequence

from ..search.laws import Equation, FittedTerm, Law, Quantity
from ..search.states import State
from ..search.typesetting import magnitude, rounded
from .plain import percent, printable, with_notes

_MOST_STATES = 32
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
        right += signs[term.coefficient > 0] + " ".join(filter(None, magnitude(term)))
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
            lines += [f"   {curve}" for curve in law.curves.values()]
    return with_notes(lines, notes)


def regions_text(regions: Mapping[str, object], notes: Sequence[str]) -> str:
    parts = (f"Region {name}\n{result}" for name, result in regions.items())
    return with_notes(["\n\n".join(parts)], notes)


def _quantity(each: Quantity, between: str = " ") -> str:
    return each.name + between + with_error(each.value, each.stderr, each.unit)


def _details(equation: Equation, in_full: bool) -> list[str]:
    def coefficient(term: FittedTerm) -> str:
        return f"{term.term}: {with_error(-term.coefficient, term.stderr, term.unit)}"

    share = f"unexplained on held-out data{' of a sample' * equation.on_sample} "
    share += f"{percent(equation.unexplained)} (noise alone {percent(equation.noise)})"
    fitted = [coefficient(term) for term in equation.terms if term.stderr]
    if not in_full:
        return [*filter(None, ["; ".join(fitted)]), share]
    windows = ", ".join(
        f"{w.axis} {w.samples}" + (f" ({w.length:.3g} {w.unit})" if w.unit else "")
        for w in equation.neighbourhood
    )
    degrees = "/".join(dict.fromkeys(str(window.degree) for window in equation.neighbourhood))
    return [
        *map(_quantity, equation.constants),
        *fitted,
        share,
        f"neighbourhood in samples: {windows}; degree {degrees}",
    ]


def states_text(states: Sequence[State]) -> str:
    """The hypotheses that a search explored: all of a few, else the ranked ones."""
    shown = states if len(states) <= _MOST_STATES else [state for state in states if state.rank]
    lines = [
        f"Explored {len(states)} hypotheses, {sum(s.complete for s in states)} of them complete"
    ]
    for state in shown:
        origin = f"H-{state.parents[0]:02} + " if state.parents else ""
        error = "incomplete" if state.error is None else f"leaves {percent(state.error)}"
        law = f", law {state.rank}" if state.rank else ""
        lines.append(
            f"H-{state.index:02}  {origin}{state.move}: penalty {state.penalty:g}, {error}{law}"
        )
    return printable("\n".join(lines))
