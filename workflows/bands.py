"""Bands of frequency as users give them."""

from collections.abc import Sequence

import numpy as np

from ..dec import Axis, InputError
from ..inet.band import Band
from ..meshes.options import Quantity, parse_range
from ..meshes.units import to_si

GivenBand = str | Sequence[str | float | None] | None


def parse_band(given: GivenBand, time: Axis) -> Band:
    """Angular frequencies. Plain numbers are cycles per unit of time: hertz, if time has a unit."""
    if len(time) == 1:
        raise InputError("a band needs a record in time")
    if len(given.split(":") if isinstance(given, str) else np.atleast_1d(given)) != 2:  # pyright: ignore
        raise InputError(
            f"--band expects a range such as 100kHz:300kHz or 0.3:0.5rad, not {given!r}"
        )
    low, high = (end and angular(end, time) for end in parse_range("--band", given))
    band = low or 0.0, np.inf if high is None else high
    if not 0 <= band[0] < band[1]:
        raise InputError(f"a band runs from a lower frequency to a higher one, unlike {given!r}")
    return band


def angular(frequency: Quantity, time: Axis) -> float:
    number, unit = frequency
    if unit is None or unit.strip() == "rad":
        return number * (1 if unit else 2 * np.pi)
    if unit.strip() == "rad/sample":
        return number / time.step
    scale, _, si = to_si(unit)
    if si not in ("1/s", "rad/s"):
        raise InputError(f"{unit} is no unit of frequency")
    if time.unit != "s":
        raise InputError(
            f"a frequency in {unit} needs time in a unit; give it with --spacing t=STEP"
        )
    return number * scale * (2 * np.pi if si == "1/s" else 1)
