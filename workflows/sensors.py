"""Laws from a short row of sensors, with error bars from leaving out each in turn."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..dec import Axis, InputError, Measurement
from ..inet.scale import Choices
from ..inet.sensors import FewSensors
from ..search.laws import FittedTerm, Law, Quantity
from .fitting import plainest
from .result import Result
from .running import Progress, Scored

Estimate = TypeVar("Estimate", FittedTerm, Quantity)

_MOST_LEFT = 0.01
"""A law that was not given must explain nearly everything, since so few rows test it."""
_NOTE = (
    "the few sensors' offsets were set aside and one neighbourhood spans them; "
    "errors in their gains and positions pass into the coefficients"
)


def on_sensors(
    result: Result,
    data: Measurement,
    given: Callable[[Measurement, Choices], Scored] | None,
    progress: Progress,
) -> Result | None:
    """The `given` law, or the plainest, if averaging the sensors' errors makes it hold."""
    if result.verdict in ("law", "ambiguous"):
        return None
    # A further term can fit the errors of so few sensors.
    patched = not given and any(len(fit.columns) > 2 for fit in result.fits)

    def attempts(part: Measurement) -> list[Result]:
        with suppress(InputError):
            return (
                [given(part, FewSensors())[0]] if given else plainest(part, FewSensors(), progress)
            )
        return []

    # A narrow strip of a scan has few points too, but no errors that averaging them would remove.
    before = min((fit.share for fit in result.fits if not patched), default=np.inf)
    for best in (each for each in attempts(data)[:1] if each.fits[0].share < before / 2):
        if best.verdict != "none" and (given or best.fits[0].share < _MOST_LEFT):
            fewer = (_without(data, i) for i in range(data.shape[1] if len(data.lines) == 2 else 0))
            others = [each.laws[0] for part in fewer for each in attempts(part)]
            law = _jackknifed(best.laws[0], others)
            return replace(best, verdict="approximate", laws=(law,), notes=(*best.notes, _NOTE))
    return None


def _without(data: Measurement, sensor: int) -> Measurement:
    time, line, *rest = data.axes
    axis = Axis(line.name, np.delete(line.points, sensor), line.unit)
    fields = tuple(replace(f, values=np.delete(f.values, sensor, 1)) for f in data.fields)
    return replace(data, axes=(time, axis, *rest), fields=fields, unmeasured=None)


def _jackknifed(law: Law, others: Sequence[Law]) -> Law:
    def spelled(each: Law) -> list[list[str]]:
        return [[term.term for term in equation.terms] for equation in each.equations]

    def widened(
        own: Sequence[Estimate], trials: Sequence[Sequence[Estimate]]
    ) -> tuple[Estimate, ...]:
        values = [
            [each.value if isinstance(each, Quantity) else each.coefficient for each in trial]
            for trial in trials
            if len(trial) == len(own)
        ]
        if len(values) < 2:
            return tuple(own)
        errors = np.std(values, axis=0) * np.sqrt(len(values) - 1)
        return tuple(
            replace(each, stderr=float(np.hypot(each.stderr, e)))
            for each, e in zip(own, errors, strict=True)
        )

    others = [other for other in others if spelled(other) == spelled(law)]
    equations = tuple(
        replace(
            equation,
            terms=widened(equation.terms, [other.equations[i].terms for other in others]),
            constants=widened(
                equation.constants, [other.equations[i].constants for other in others]
            ),
        )
        for i, equation in enumerate(law.equations)
    )
    return replace(
        law,
        equations=equations,
        unknowns=widened(law.unknowns, [other.unknowns for other in others]),
    )
