"""Units: conversion to SI through pint, and the units of coefficients."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from ..dec import InputError

_NAMED = ("V", "Pa", "N", "J", "W", "T", "ohm", "F", "H", "C", "Wb")
_PLAUSIBLE = re.compile(r"(?:[^\W\d]|[°%/ *·()]|\.(?=\D)|(?:\^|\*\*)?-?\d(?![\d^]|\*\*)){1,40}")
_ARBITRARY = re.compile(
    r"a\.?\s?u\.?|arb.*|px|pixels?|counts?|bits?|m?g|mils?|dB.*|Np|fps|samples?|pts?", re.IGNORECASE
)
"""Kept as written: no unit, or ambiguous (g is an acceleration too), or logarithmic."""
_SPELLINGS: tuple[tuple[str, Any], ...] = (
    (r"(?i)(?:deg(?:rees?)?|°)[ ._]*([CF])\b", lambda match: f"deg{match[1].upper()}"),
    (r"(?i)(?:deg(?:rees?)?|°)[ ._]*K\b", "K"),
    (r"\b([mkμu]?(?:N|V|A|W|J|Pa))([ms])\b", r"\1*\2"),
    (r"^(?:[A-Z][a-z]{3,}|[A-Z]{4,}|Deg|DEG|Rad|RAD|Sec|SEC|RPM)$", lambda match: match[0].lower()),
    (r"^(?:[MCUK]M(?:/S.*)?|M/S.*|DEG/S|RAD/S)$", lambda match: match[0].lower()),
    (r"(?<=[a-zA-Z])(-?\d)", r"^\1"),
)
"""To pint, "deg C" is an angle times a charge, "Vs" a plural, "MM" a concentration and
"m s-2" a difference."""
_DIGITS = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_QUANTITY = re.compile(rf"([-+]?{_DIGITS})(?:/({_DIGITS}))?\s*([^\d\s.,:+-][^,:]*)?")


class Conversion(NamedTuple):
    """SI value = scale * value + offset. `unit` is "" for a pure number, None if not stated."""

    scale: float
    offset: float
    unit: str | None


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def to_si(text: str | None) -> Conversion:
    """A unit that pint does not know, such as "px", is kept as it is written."""
    if text is None or not (text := text.split(" since ")[0].strip()):
        return Conversion(1.0, 0.0, None)
    return _converted(text) or Conversion(1.0, 0.0, text)


@cache
def _converted(text: str) -> Conversion | None:
    if text in ("m", "s", "K", "A", "kg", "rad", *_NAMED):  # pint takes 0.3 s to start
        return Conversion(1.0, 0.0, text)
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("−", "-")
    if _ARBITRARY.fullmatch(text) or not _PLAUSIBLE.fullmatch(text):
        return None
    for pattern, spelling in _SPELLINGS:
        text = re.sub(pattern, spelling, text)
    registry = _registry()
    try:
        unit = registry.parse_units(text)
        zero, one = (registry.Quantity(value, unit).to_base_units() for value in (0.0, 1.0))
    except Exception:  # pint's parser raises many kinds of error on text that is no unit
        return None
    named = [
        name for name in _NAMED if registry.Quantity(1, name).to_base_units().units == one.units
    ]
    powers = {registry.get_symbol(name): power for name, power in one.unit_items()}
    return Conversion(
        one.magnitude - zero.magnitude, zero.magnitude, named[0] if named else _spell(powers)
    )


def is_unit(text: str) -> bool:
    return bool(_ARBITRARY.fullmatch(text)) or _converted(text) is not None


def parse_number(text: str | float) -> tuple[float, str | None]:
    """A number with an optional unit, such as "-0.2mm" or "1/30 s"."""
    match = _QUANTITY.fullmatch(str(text).strip())
    if not match or not float(match[2] or 1) or not math.isfinite(float(match[1])):
        raise InputError(f"expected a number with an optional unit, such as 0.2mm, not {text!r}")
    return float(match[1]) / float(match[2] or 1), match[3]


def parse_quantity(text: str | float) -> tuple[float, str | None]:
    """A positive number with an optional unit."""
    number, unit = parse_number(text)
    if number <= 0:
        raise InputError(f"a spacing is a positive number, such as 0.2mm, not {text!r}")
    return number, unit


def combine(parts: Iterable[tuple[str | None, float]]) -> str | None:
    """The product of units raised to powers; None if one that matters is not known."""
    totals: Counter[Any] = Counter()
    for unit, power in parts:
        for symbol, own in ({None: 1.0} if unit is None else _powers(unit)).items():
            totals[symbol] += own * power  # type: ignore[assignment]
    if totals.pop(None, 0):
        return None
    given = {symbol: power for symbol, power in totals.items() if power and symbol != "rad"}
    base: dict[str, float] = defaultdict(float)
    for symbol, power in given.items():
        for each, own in (_in_base_units(symbol) if symbol in _NAMED else {symbol: 1}).items():
            base[each] += own * power
    # Volts over tesla are plainer as m^2/s, and pascals over metres as they are.
    return _spell(min(given, {symbol: p for symbol, p in base.items() if p}, key=len))


@cache
def _in_base_units(symbol: str) -> dict[str, float]:
    quantity = _registry().Quantity(1, symbol).to_base_units()
    return {_registry().get_symbol(name): power for name, power in quantity.unit_items()}


def _powers(unit: str) -> dict[Any, float]:
    powers = {}
    for sign, side in zip((1, -1), unit.split("/", 1), strict=False):
        for part in side.strip("()").split("*"):
            symbol, power = re.fullmatch(r"(.*?)(?:\^(\d+\.?\d*))?", part, re.DOTALL).groups()  # type: ignore[union-attr]
            if symbol not in ("", "1"):
                powers[symbol] = sign * float(power or 1)
    return powers


def _spell(powers: dict[str, Any]) -> str:
    above, below = (
        [
            symbol if abs(power) == 1 else f"{symbol}^{abs(power):g}"
            for symbol, power in powers.items()
            if sign * power > 0
        ]
        for sign in (1, -1)
    )
    if not below:
        return "*".join(above)
    return f"{'*'.join(above) or 1}/" + (below[0] if len(below) == 1 else f"({'*'.join(below)})")
