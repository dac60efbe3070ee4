"""Angles in degrees that neither a unit nor a name gave away."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ..dec import Measurement
from .result import Result

_SINE = -(math.radians(1) ** 2) / 6
"""The cubic term of the sine of an angle in degrees, relative to the linear one."""


def in_degrees_if_simpler(result: Result, retry: Callable[[Measurement], Result]) -> Result:
    """`retry` runs again on other data. Its result counts if a sine replaces the cubic."""
    if len(result.data.axes) > 1 or not result.laws:
        return result
    equations = [{t.term: t.coefficient for t in e.terms} for e in result.laws[0].equations]
    names = [
        field.name
        for field in result.data.fields
        if field.unit is None and any(_resembles_sine(terms, field.name) for terms in equations)
    ]
    if not names:
        return result
    fields = tuple(
        replace(f, values=np.radians(f.values), unit="rad") if f.name in names else f
        for f in result.data.fields
    )
    other = retry(replace(result.data, fields=fields))
    terms = [t.term for law in other.laws[:1] for e in law.equations for t in e.terms]
    as_good = other.verdict in ("law", result.verdict)
    if not as_good or not all(f"sin({n})" in terms and f"{n}**3" not in terms for n in names):
        return result
    notes = (f"took {name} to be in degrees, since its sine then gives the law" for name in names)
    return replace(other, notes=(*other.notes, *notes))


def _resembles_sine(terms: Mapping[str, float], name: str) -> bool:
    """About its inflection. Over a wide swing, the best cubic is flatter than Taylor's."""
    linear, square, cubic = (terms.get(name + power, 0.0) for power in ("", "**2", "**3"))
    slope = linear - square**2 / (3 * cubic) if cubic else 0.0
    return bool(slope) and 0.5 < cubic / slope / _SINE < 1.3
