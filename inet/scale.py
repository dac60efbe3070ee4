"""The neighbourhood on each axis, and its first choice from the field's spectrum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from ..dec import Axis, InputError, Neighbourhood

FormName = Literal["differential", "integral", "integro-differential"]

DEGREE = 12
_SPREAD_TIMES_WAVENUMBER = 0.65
"""Weights this wide keep 80% of a typical wave's amplitude, and part of its harmonics."""
_LARGEST_SHARE = 0.3
_STRIDE_PER_SPREAD = 1.25
"""Rows this close lose nothing to aliasing; closer ones only repeat each other."""

Scale = tuple[Neighbourhood, ...]


@dataclass(frozen=True)
class Choices:
    """What the user fixed. `window` is in samples, for all axes or by name.

    The integro-differential form is integral in space and differential in time.
    """

    form: FormName = "integral"
    window: int | Mapping[str, int] | None = None
    degree: int | None = None

    def check(self, axes: Sequence[Axis]) -> None:
        """Refuse choices that contradict each other or the data."""
        if self.form not in get_args(FormName):
            raise InputError(
                f"the form is one of {', '.join(get_args(FormName))}, not {self.form!r}"
            )
        if self.degree is not None and not 0 <= self.degree <= 20:
            raise InputError(f"the degree must be between 0 and 20, not {self.degree}")
        integral = [axis.name for axis in axes if not self.is_differential(axis)]
        named = self.window if isinstance(self.window, Mapping) else {}
        if (self.window is not None and not integral) or set(named) - set(integral):
            raise InputError(
                f"in the {self.form} form, axes with a window are: {', '.join(integral) or 'none'}"
            )
        for window in map(self.window_on, axes):
            if window is not None and (window < 1 or window != int(window)):
                raise InputError(f"a window is a positive number of samples, not {window}")

    def is_differential(self, axis: Axis) -> bool:
        return self.form == "differential" or (self.form != "integral" and axis.name == "t")

    def window_on(self, axis: Axis) -> int | None:
        if self.is_differential(axis):
            return 1
        return self.window.get(axis.name) if isinstance(self.window, Mapping) else self.window

    def neighbourhood(self, axis: Axis, order: int, spread: float, factor: float) -> Neighbourhood:
        """The neighbourhood closest to a spread, in samples, then widened by `factor`."""
        power = max(order + 2, 4 if axis.name == "t" else 6)
        window = self.window_on(axis)
        if window is None:
            wanted = min(2 * spread * (2 * power + 3) ** 0.5 - 1, _LARGEST_SHARE * axis.reach + 4)
            widest = min(axis.reach // 2 + 4, axis.reach - order - order % 2)
            window = int(min(max(wanted * factor, 5), widest) - 1) | 1
        shape = Neighbourhood(max(int(window), 1), order, power, self.degree or 0)
        if self.degree is None and not self.is_differential(axis):
            degrees = (replace(shape, degree=q) for q in range(DEGREE, 0, -1))
            return next((s for s in degrees if s.width <= axis.reach), shape)
        return shape


def spread_for(wavenumber: np.ndarray) -> np.ndarray:
    """The spread of the weights that suits a wavenumber."""
    return _SPREAD_TIMES_WAVENUMBER / wavenumber


def stride(shape: Neighbourhood) -> int:
    """The distance between the centres of consecutive neighbourhoods."""
    return max(1, int(_STRIDE_PER_SPREAD * shape.spread + 0.3))
