"""Neighbourhoods for a short row of separate sensors.

Each sensor has an offset, a gain and a position of its own. A polynomial through all of them
would amplify those errors, so rows span the whole row at the least degree and ignore offsets.
"""

from dataclasses import dataclass, replace

from ..dec import Axis, Measurement, Neighbourhood
from ..dec.patches import Patch
from ..dec.sites import Sites
from .scale import DEGREE, Choices

_POWER = 3


def has_few_sensors(data: Measurement) -> bool:
    return len(data.axes[0]) > 1 and any(axis.reach <= DEGREE for axis in data.lines[1:])


@dataclass(frozen=True)
class FewSensors(Choices):
    changes_only: int = 1

    def neighbourhood(
        self, axis: Axis | Sites, order: int, spread: float, factor: float, alone: bool
    ) -> Neighbourhood | Patch:
        shape = super().neighbourhood(axis, order, spread, factor, alone)
        if axis.name == "t" or axis.reach > DEGREE or isinstance(shape, Patch):
            return shape
        window = max(round((axis.reach - order - order % 2) * min(factor, 1)), 1)
        return replace(shape, window=window, power=_POWER, degree=order)
