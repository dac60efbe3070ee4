"""The neighbourhood on each axis, and its first choice from the field's spectrum."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ..dec import Axis, InputError, Neighbourhood
from ..dec.patches import Patch
from ..dec.sites import Mass, Sites

FormName = Literal["differential", "integral", "integro-differential"]

DEGREE = 12
FEW_SENSORS = 12
_SPREAD_TIMES_WAVENUMBER = 0.65
"""Weights this wide keep 80% of a typical wave's amplitude, and part of its harmonics."""
_LARGEST_SHARE = 0.3
_PATCH_DEGREE = {1: 12, 2: 8, 3: 6}
_NARROWEST_PATCH, _WIDEST_PATCH = {1: 15, 2: 9, 3: 6}, {1: 1000, 2: 40, 3: 12}
"""By a mesh's dimension: room for the polynomials, and at most about a thousand points."""
_STRIDE_PER_SPREAD = 1.25
"""Rows this close lose nothing to aliasing; closer ones only repeat each other."""
_SERIES_STRIDE_PER_SPREAD = 0.8
"""A long oscillation resonates even with the little noise that aliases at the usual stride."""

Scale = tuple[Neighbourhood | Patch, ...]


class Scheme(NamedTuple):
    """How a solver made its output: the 0-star, and `Neighbourhood.implicitness`.

    None stands for accurate rows, in space or in time. A grid's lumped star is finite differences.
    """

    mass: Mass | None
    implicitness: float | None


LEAPFROG = Scheme("lumped", None)
"""Where fields are staggered in time, the plain stars are Yee's scheme."""


def schemes_on(sites: Sites | None) -> list[Scheme]:
    """A solver of higher order, or one that corrects its fluxes, shows only in its time step."""
    masses: tuple[Mass, ...] = sites.solver_masses if sites else ("lumped",)
    every = product((*masses, None), (1.0, 0.5, 0.0, None))
    return [Scheme(*pair) for pair in every if pair != (None, None)]


@dataclass(frozen=True)
class Choices:
    """What the user fixed. `window` is in samples, for all axes or by name.

    The integro-differential form is integral in space and differential in time. With
    `changes_only` 1, rows are blind to whatever stays constant in time; with 2, to a steady drift.
    `distrusting` the few sensors on a short axis, rows average over all of them.
    """

    form: FormName = "integral"
    window: int | Mapping[str, int] | None = None
    degree: int | None = None
    scheme: Scheme | None = None
    changes_only: int = 0
    distrusting: bool = False

    def check(self, axes: Sequence[Axis | Sites]) -> None:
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

    def is_differential(self, axis: Axis | Sites) -> bool:
        return self.form == "differential" or (self.form != "integral" and axis.name == "t")

    def window_on(self, axis: Axis | Sites) -> int | None:
        if self.is_differential(axis):
            return 1
        return self.window.get(axis.name) if isinstance(self.window, Mapping) else self.window

    def neighbourhood(
        self, axis: Axis | Sites, order: int, spread: float, factor: float, alone: bool
    ) -> Neighbourhood | Patch:
        """The neighbourhood closest to a spread, in samples, then widened by `factor`.

        An axis that is `alone` is that of a time series.
        """
        if isinstance(axis, Sites):
            return self._patch(axis, spread, factor)
        lift = self.changes_only if axis.name == "t" else 0
        order += lift
        power = max(order + 2, 4 if axis.name == "t" and not alone else 6)
        window, step = self.window_on(axis), self.scheme.implicitness if self.scheme else None
        if self.distrusting and window is None and axis.name != "t" and axis.reach < FEW_SENSORS:
            widest = axis.reach - (order + 1 + axis.staggered) // 2 * 2
            degree = min(max(axis.reach // 2, order), widest + 1)
            return Neighbourhood(widest, order, power, degree, None, 0, axis.staggered)
        if self.scheme and axis.name != "t":
            step = None
        if window is None:
            wanted = min(2 * spread * (2 * power + 3) ** 0.5 - 1, _LARGEST_SHARE * axis.reach + 4)
            widest = min(axis.reach // 2 + 4, axis.reach - (order + 1 + axis.staggered) // 2 * 2)
            window = int(min(max(wanted * factor, 5 if step is None else 1), widest) - 1) | 1
        shape = Neighbourhood(
            max(int(window), 1), order, power, self.degree or 0, None, lift, axis.staggered
        )
        if step is not None:
            return replace(shape, implicitness=step)
        if self.scheme and self.scheme.mass and (axis.name != "t" or axis.staggered):
            return shape
        if self.degree is None and not self.is_differential(axis):
            degrees = (replace(shape, degree=q) for q in range(DEGREE, 0, -1))
            return next((s for s in degrees if s.width <= axis.reach), shape)
        return shape

    def _patch(self, sites: Sites, spread: float, factor: float) -> Patch:
        dimension, window = sites.mesh.dimension, self.window_on(sites)
        if window is None:
            unit = Patch(1, dimension, 0).spread
            wanted = min(
                2 * spread / unit - 1, _LARGEST_SHARE * sites.reach + 4, _WIDEST_PATCH[dimension]
            )
            window = round(
                max(wanted * factor, min(_NARROWEST_PATCH[dimension], sites.reach / 2), 3)
            )
        shape = Patch(int(window), dimension, self.degree or 0)
        if self.scheme and self.scheme.mass:
            return replace(shape, mass=self.scheme.mass)
        if self.degree is not None or self.is_differential(sites):
            return shape
        if not sites.flat:
            return replace(shape, mass="blended")
        return replace(shape, degree=min(shape.highest_degree, _PATCH_DEGREE[dimension]))


def by_axis(scale: Scale, *settings: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """Each neighbourhood with its own axis's settings, which are of the kind that it takes."""
    return zip(scale, *settings, strict=True)


def spread_for(wavenumber: np.ndarray) -> np.ndarray:
    """The spread of the weights that suits a wavenumber."""
    return _SPREAD_TIMES_WAVENUMBER / wavenumber


def strides_for(scale: Scale) -> list[float]:
    """The distance, on each axis, between the centres of consecutive neighbourhoods."""
    ratio = _STRIDE_PER_SPREAD if len(scale) > 1 else _SERIES_STRIDE_PER_SPREAD
    return [
        max(1, ratio * s.spread if isinstance(s, Patch) else int(ratio * s.spread + 0.3))
        for s in scale
    ]
