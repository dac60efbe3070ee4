"""An axis as it is drawn: its label and its ticks, the same in every kind of picture."""

from typing import NamedTuple

import numpy as np

from ..dec import InputError
from .plain import on_one_line
from .typeset import raised

_PREFIXES = {-12: "p", -9: "n", -6: "µ", -3: "m"}


class Ruler(NamedTuple):
    """Increasing `points` in `unit`."""

    name: str
    points: np.ndarray
    unit: str | None = None
    is_time: bool = False

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.points[0]), float(self.points[-1])

    @property
    def span(self) -> float:
        return self.ends[1] - self.ends[0]

    @property
    def _exponent(self) -> int:
        """The power of a thousand that is taken out of the ticks and put into the label."""
        size = max(map(abs, self.ends))
        return 0 if not size or 0.01 <= size < 1e5 else 3 * int(np.log10(size) // 3)

    @property
    def _shown_unit(self) -> str:
        if self.unit in ("m", "s") and self._exponent in _PREFIXES:
            return _PREFIXES[self._exponent] + self.unit
        unit = {"us": "µs", "um": "µm"}.get(self.unit or "", self.unit or "")
        return f"{f'×10{raised(self._exponent)}' if self._exponent else ''} {unit}".strip()

    @property
    def label(self) -> str:
        name = " ".join(on_one_line(self.name).split())
        name = name if len(name) <= 48 else f"{name[:47]}…"
        return f"{name} ({self._shown_unit})" if self._shown_unit else name

    def ticks(self, most: int = 7) -> dict[float, str]:
        """Round positions between the ends, with their text."""
        from matplotlib.ticker import MaxNLocator

        (low, high), slack = self.ends, 1e-9 * self.span
        found = MaxNLocator(max(most, 1), steps=[1, 2, 5, 10]).tick_values(low, high)
        step = (found[1] - found[0]) / 10.0**self._exponent
        decimals = max(0, -int(np.floor(np.log10(step) + 1e-6)))
        return {
            float(tick): _minus(f"{tick / 10.0**self._exponent:z.{decimals}f}")
            for tick in found
            if low - slack <= tick <= high + slack
        }

    def reading(self, position: float) -> str:
        """One position in words: t = 2.5 µs."""
        number = position / 10.0**self._exponent * (abs(position) > 1e-9 * self.span)
        digits = 4 + int(np.log10(max(abs(position) / (self.span or np.inf), 1)))
        return f"{self.name} = {_minus(f'{number:z.{digits}g}')} {self._shown_unit}".rstrip()

    def nearest(self, position: float) -> int:
        return int(abs(self.points - position).argmin())

    def checked(self, position: float) -> float:
        if not self.ends[0] <= position <= self.ends[1]:
            extent = f"from {self.ends[0]:g} to {self.ends[1]:g} {self.unit or ''}".rstrip()
            raise InputError(
                f"{self.name} = {position:g} is outside the picture, which runs {extent}"
            )
        return position

    def take(self, indices: np.ndarray | slice) -> "Ruler":
        return self._replace(points=self.points[indices])


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spread indices below `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _minus(number: str) -> str:
    return number.replace("-", "−")
