"""Angles in degrees that no unit gave away."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ..dec import Field, Measurement
from ..meshes.names import is_angle
from .result import Result

_SINE = -(math.radians(1) ** 2) / 6
"""The cubic term of the sine of an angle in degrees, relative to the linear one."""


def in_degrees_if_simpler(result: Result, retry: Callable[[Measurement], Result]) -> Result:
    """`retry` runs again on other data. Its result counts if a sine then fits better."""
    if len(result.data.axes) > 1:
        return result
    names = [field.name for field in result.data.fields if _may_be_degrees(field, result)]
    if not names:
        return result
    fields = tuple(
        replace(f, values=np.radians(f.values), unit="rad") if f.name in names else f
        for f in result.data.fields
    )
    other = retry(replace(result.data, fields=fields))
    terms = _terms(other)
    if other.verdict not in ("law", "approximate") or result.verdict == "law" != other.verdict:
        return result
    if not all(f"sin({name})" in terms and f"{name}**3" not in terms for name in names):
        return result
    if (
        other.verdict != "law"
        and result.laws
        and result.laws[0].unexplained < other.laws[0].unexplained
    ):
        return result
    notes = (f"took {name} to be in degrees, since its sine then gives the law" for name in names)
    return replace(other, notes=(*other.notes, *notes))


def _terms(result: Result, rank: int = 0) -> dict[str, float]:
    laws = result.laws[rank : rank + 1]
    return {t.term: t.coefficient for law in laws for e in law.equations for t in e.terms}


def _may_be_degrees(field: Field, result: Result) -> bool:
    if field.unit is not None or np.ptp(field.values) < 2 * math.pi:
        return False
    terms = _terms(result)
    angle = is_angle(field.name) or is_angle(field.label) or f"sin({field.name})" in terms
    ranks = range(1 if result.verdict == "law" else len(result.laws))
    cubic = any(_resembles_sine(_terms(result, rank), field.name) for rank in ranks)
    return (angle and result.verdict != "law") or cubic


def _resembles_sine(terms: Mapping[str, float], name: str) -> bool:
    """About its inflection. Over a wide swing, the best cubic is flatter than Taylor's."""
    linear, square, cubic = (terms.get(name + power, 0.0) for power in ("", "**2", "**3"))
    slope = linear - square**2 / (3 * cubic) if cubic else 0.0
    return bool(slope) and 0.5 < cubic / slope / _SINE < 1.3
