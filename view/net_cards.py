"""The cards of a Tonti diagram: the variables on one kind of cells, and what defines them."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..dec.forms import Form, FormType
from ..inet.net import Net, Variable
from .svg import Box, formula, group, words
from .typeset import width

LOOKS = {
    "measured": ("#dcecfb", "#3c78b4"),
    "balance": ("#fff3c4", "#c79a00"),
    "latent": ("#f7f8fa", "#aab2bd"),
}
FONT, LINE, _CAPTION, _WRAP, MOST_LINES = 15, 21, 16, 330, 14

Lines = list[tuple[bool, str]]
"""A card's captions (true) and formulas."""


def card_lines(net: Net, variables: list[Variable]) -> Lines:
    lines = []
    for form_type in dict.fromkeys(variable.type for variable in variables):
        lines.append((True, _cells(net.spaces, form_type)))
        alike = (variable for variable in variables if variable.type == form_type)
        statements = [line for variable in alike for line in _statements(net, variable)]
        # A variable such as d(H) is named by its definition, and needs no line where it is used.
        statements = [
            re.sub(r"(?<=[a-z]) (\d+)\b", r"_\1", line)
            for line in statements
            if "=" in line or "(" not in line or sum(line in each for each in statements) == 1
        ]
        lines += [(False, part) for statement in statements for part in _wrapped(statement)]
    hidden = len(lines) - MOST_LINES + 1
    return lines if hidden <= 1 else [*lines[: MOST_LINES - 1], (True, f"and {hidden} more lines")]


def _cells(spaces: tuple[str, ...], form_type: FormType) -> str:
    def named(space: str, form: Form) -> str:
        timed = space == "t"
        cells = ("instants", "intervals")[form.degree] if timed else f"{form.degree}-cells"
        return "dual " * form.dual + cells.replace("0-cells", "points")

    return " × ".join(named(*pair) for pair in zip(spaces, form_type, strict=True) if pair[0])


def _statements(net: Net, variable: Variable) -> Iterator[str]:
    """The variable as the sum of the relations that end on it; one line for each component."""
    sums: dict[str, list[str]] = defaultdict(list)
    for relation in net.relations:
        for part in net.spell(relation).split("; ") if relation.target == variable.name else ():
            left, _, right = part.rpartition(" <- ")
            # Where there is one direction, naming it says nothing.
            single = len(net.components(variable.name)) == 1
            sums[variable.name if single else left].append(right)
    disjoint = all(re.search(r"\[[xyzt\d,]+\]$", left) for left in sums)
    for index, (left, parts) in enumerate(sums.items() or [(variable.name, [])]):
        total = " + ".join(parts).replace("+ -", "- ")
        if variable.role == "balance" and len(sums) == 1:
            yield f"{total} = 0" + f" at {variable.place}" * bool(variable.place)
        elif total in ("", left):
            yield left + f" ({variable.unit})" * bool(variable.unit)
        else:
            yield f"{left} {'+=' if index and not disjoint else '='} {total}"
    if variable.role == "balance" and len(sums) > 1:
        yield f"{variable.name} = 0"


def _wrapped(statement: str) -> list[str]:
    lines = [""]
    for term in re.split(r"(?= [-+] )", statement):
        if lines[-1] and width(lines[-1] + term, FONT) > _WRAP:
            lines.append("")
        lines[-1] += term
    return [line.strip() for line in lines]


def card_size(lines: Lines) -> np.ndarray:
    widths = (6.1 * len(text) if caption else width(text, FONT) for caption, text in lines)
    heights = (_CAPTION if caption else LINE for caption, _ in lines)
    return np.array([24 + max(widths), 14 + sum(heights)])


def card(box: Box, lines: Lines, variables: list[Variable]) -> str:
    role = next(role for role in LOOKS if any(each.role == role for each in variables))
    parts, y = [box.drawn(*LOOKS[role])], box.corner[1] + 7
    for caption, text in lines:
        height = _CAPTION if caption else LINE
        parts.append((words if caption else formula)(text, (box.centre[0], y + height / 2)))
        y += height
    return group(parts, role)
