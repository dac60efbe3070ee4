"""Fitted equations in LaTeX. Names from users' files stay text."""

import ast
import math
import re

from ..inet.functions import KINDS
from .laws import Equation, FittedTerm

_GREEK = """alpha beta gamma delta epsilon zeta eta theta kappa mu nu xi rho sigma tau phi chi psi
omega Gamma Delta Theta Lambda Xi Sigma Phi Psi Omega""".split()  # noqa: SIM905


def rounded(value: float, stderr: float) -> str:
    """A value with as many digits as its error bar supports, up to seven."""
    if not value or not stderr:
        return f"{value:.7g}"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(stderr / 3)) + 1
    return f"{float(f'{value:.{min(max(digits, 2), 7)}g}'):.7g}"


def magnitude(term: FittedTerm) -> tuple[str, str]:
    """A coefficient without its sign, and its term. An exact 1 is left out of either."""
    size = rounded(abs(term.coefficient), term.stderr)
    if term.term == "1":
        return size, ""
    return size if term.stderr or size != "1" else "", term.term


def equation_latex(equation: Equation) -> str:
    """The equation solved for its leading term."""
    lead, *others = equation.terms
    right = ""
    for term in others:
        right += ((" + ", " - ") if right else ("", "-"))[term.coefficient > 0]
        size, text = magnitude(term)
        right += r"\,".join(filter(None, [_scientific(size), text and _term_latex(text)]))
    return f"{_term_latex(lead.term)} = {right or 0}"


def _term_latex(term: str) -> str:
    return _latex(ast.parse(term, mode="eval").body)


def _scientific(text: str) -> str:
    return re.sub(r"e([-+]\d+)", lambda power: rf"\times 10^{{{int(power[1])}}}", text)


def _symbol(name: str) -> str:
    if slope := re.fullmatch(r"(.+)_([xyzt]+)", name):
        return f"{{{_symbol(slope[1])}}}_{{{slope[2]}}}"
    if slope := re.fullmatch(r"(.+)_d1", name):
        return _symbol(slope[1]) + "'"
    if name in _GREEK:
        return f"\\{name}"
    # A name has only letters, digits and underscores.
    return name if len(name) == 1 else r"\mathrm{" + name.replace("_", r"\_") + "}"


def _latex(node: ast.expr, bracket: tuple[type, ...] = ()) -> str:
    """`bracket` has the operators that bind too loosely to stand bare here."""
    sums = ast.Add, ast.Sub, ast.USub
    match node:
        case ast.BinOp(op=op) | ast.UnaryOp(op=op) if isinstance(op, bracket):
            return rf"\left({_latex(node)}\right)"
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return f"{{{_latex(left, (*sums, ast.Mult))}}}^{{{_latex(right)}}}"
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return rf"{_latex(left, sums[:2])}\,{_latex(right, sums)}"
        case ast.BinOp(left=left, op=op, right=right):
            return f"{_latex(left)} {'+' if isinstance(op, ast.Add) else '-'} {_latex(right)}"
        case ast.UnaryOp(operand=operand):
            return f"-{_latex(operand, sums)}"
        case ast.Call(func=ast.Name(id="lap"), args=[inner]):
            return rf"\nabla^{{2}} {_latex(inner)}"
        case ast.Call(func=ast.Name(id="dx" | "dy" | "dz" | "dt" as name), args=[inner]):
            return rf"\partial_{name[1]}\left({_latex(inner)}\right)"
        case ast.Call(func=ast.Name(id=name), args=inputs):
            head = rf"\operatorname{{{name}}}" if name in KINDS else _symbol(name)
            return rf"{head}\left({', '.join(map(_latex, inputs))}\right)"
        case ast.Name(id=name):
            return _symbol(name)
    return _scientific(ast.unparse(node))
