"""Formulas such as "u_tt = 9.6e+06 lap(u)" as mathematics in HTML, SVG and Matplotlib.

A formula is cut into runs of text, and each format escapes every run, so names stay text.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from html import escape
from typing import Literal, NamedTuple

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi "
    "chi psi omega"
)
_LETTERS = {
    spelled: unicodedata.lookup(f"GREEK {case} LETTER {name.replace('lambda', 'lamda')}")
    for name in _GREEK.split()
    for case, spelled in (("SMALL", name), ("CAPITAL", name.title()))
}
_LETTERS |= {"eps": "ε", "lam": "λ"}
_TOKEN = re.compile(
    r"(?P<number>\d+\.?\d*)(?:e(?P<exponent>[-+]?\d+))?"
    r"|(?:\*\*|\^)(?P<power>-?\d+\.?\d*|\(-?[\d./]+\))"
    r"|(?P<name>[^\W\d]\w*)(?P<call>\()?|.",
    re.DOTALL,
)
_SIGNS = {"-": "−", "*": "\u2009"}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Run(NamedTuple):
    text: str
    style: Literal["upright", "italic", "sub", "sup"] = "upright"


def shortened(formula: str, most: int = 90) -> str:
    """As many whole terms as fit in a title."""
    if len(formula) <= most:
        return formula
    start = re.match(rf".{{1,{most}}} [-+] ", formula)
    return f"{start[0] if start else formula[:most]}…"


def raised(number: int) -> str:
    return str(number).translate(_RAISED)


def runs(formula: str) -> Iterator[Run]:
    formula = re.sub(r"\blap\(lap\((\w+)\)\)", "∇^4\0" r"\1", formula)
    formula = re.sub(r"\blap\((\w+)\)(?!\*\*)", "∇^2\0" r"\1", formula)
    formula = re.sub(r"(?<![\w.])[1-9]\d{2,}000(?![\w.])", _scientific, formula)
    # A thin space would join long names into one.
    formula = re.sub(
        r"(?<=[^\W\d]{2})\*(?!\*)|(?<!\*)\*(?=[^\W\d]{2})", " ", formula.replace(" * ", "*")
    )
    for token in _TOKEN.finditer(re.sub(r"\blap\(", "∇^2(", formula)):
        if token["exponent"]:
            yield Run(f"{token['number']}×10")
            yield Run(str(int(token["exponent"])).replace("-", "−"), "sup")
        elif token["power"]:
            yield Run(token["power"].strip("()").replace("-", "−"), "sup")
        elif token["call"]:
            operator = {"dt": [Run("d"), Run("t", "sub")], "star": [Run("⋆")]}
            yield from [*operator.get(token["name"], [Run(token["name"])]), Run("(")]
        elif token["name"]:
            yield from _name(token["name"])
        elif token[0].isprintable() or token[0] == "\u2003":
            yield Run(_SIGNS.get(token[0], token[0]))


def _scientific(number: re.Match[str]) -> str:
    digits = number[0].rstrip("0")
    return f"{digits[0]}.{digits[1:]}".rstrip(".") + f"e{len(number[0]) - 1}"


def _name(name: str) -> Iterator[Run]:
    stem, _, below = name.rpartition("_")
    if not (stem and re.fullmatch(r"[xyzt]+|\d+|\w", below)):
        stem, below = name, ""
    stem = _LETTERS.get(stem, stem)
    yield Run(stem, "italic")
    if below:
        yield Run(below, "sub")


def as_html(formula: str) -> str:
    tags = {"upright": "{}", "italic": "<i>{}</i>", "sub": "<sub>{}</sub>", "sup": "<sup>{}</sup>"}
    html = "".join(tags[style].format(escape(text)) for text, style in runs(formula))
    # A line breaks only before a sign.
    return re.sub(" (?![+−=] )", "\u00a0", html).replace("\u2009", "\u202f")


def as_svg(formula: str) -> str:
    """The content of a <text> element."""
    looks = {
        "upright": "",
        "italic": ' font-style="italic"',
        "sub": ' font-style="italic" font-size="72%"',
        "sup": ' font-size="72%"',
    }
    parts, level = [], 0
    for text, style in runs(formula):
        # Firefox ignores baseline-shift.
        wanted = {"sub": 4, "sup": -5}.get(style, 0)
        shift, level = f' dy="{wanted - level}"' * (wanted != level), wanted
        attributes = looks[style] + shift
        parts.append(f"<tspan{attributes}>{escape(text)}</tspan>" if attributes else escape(text))
    return "".join(parts)


def as_mathtext(formula: str) -> str:
    """Text with mathematics between dollar signs, as Matplotlib and VTK read it."""
    forms = {
        "upright": r"\mathrm{{{}}}",
        "italic": "{{{}}}",
        "sub": "_{{{}}}",
        "sup": "{{}}^{{{}}}",
    }
    special = {" ": r"\ ", "\u2009": r"\,", "\\": r"\backslash ", "|": r"\vert "}
    special |= {c: f"\\{c}" for c in "_{}%#$"} | dict.fromkeys("^~&'\"`", r"\ ")
    # Braces keep Matplotlib from spacing operators a second time.
    special |= {c: f"{{{c}}}" for c in "=+−×<>/,:"}
    parts = (
        forms[style].format(text.translate(str.maketrans(special))) for text, style in runs(formula)
    )
    return "${}" + "".join(parts) + "$"


def width(formula: str, size: float) -> float:
    """How wide a formula is in DejaVu Serif, the widest of the fonts that viewers fall back on."""
    return size * sum(
        (0.72 if style in ("sub", "sup") else 1) * sum(map(_advance, text))
        for text, style in runs(formula)
    )


@cache
def _advance(letter: str) -> float:
    from matplotlib.font_manager import findfont, get_font

    font = get_font(findfont("DejaVu Serif"))
    font.set_size(100, 72)
    known = font.get_char_index(ord(letter))
    return font.load_char(ord(letter)).linearHoriAdvance / 65536 / 100 if known else 1.0
