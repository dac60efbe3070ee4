"""A file's coordinate values as an axis: increasing, in SI, and broken at gaps."""

import numpy as np
from scipy.ndimage import percentile_filter

from ..dec import Axis, InputError
from .units import to_si

_TIMES = ("s", "ms", "us", "µs", "μs", "ns", "sec", "seconds")
_GAP = 5.0
"""A step this many times the longer ones nearby is a pause in the recording."""


def make_axis(name: str, label: str, written: np.ndarray, unit: str | None) -> Axis:
    """`written` is increasing or decreasing; the axis's points increase either way."""
    values = written
    if values.dtype.kind in "mM":
        values, unit = (values - values.min()) / np.timedelta64(1, "s"), "s"
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError(f"the coordinates of {label} are not all finite numbers")
    points = (values[::-1] if descends(written) else values).astype(float)
    steps = np.diff(points)
    if (steps <= 0).any():
        wrong = int(np.argmax(steps <= 0))
        raise InputError(
            f"{label} does not move one way: {points[wrong]:g} is followed by {points[wrong + 1]:g}"
        )
    breaks = (
        np.flatnonzero(steps > _GAP * percentile_filter(steps, 85, 41, mode="mirror")) + 1
        if len(steps)
        else []
    )
    scale, _, si = to_si(unit.lower() if name == "t" and unit and unit.lower() in _TIMES else unit)
    if name == "t" and si == "1/s":
        raise InputError(f"time has the unit {unit}, a rate; give the step between samples, 1/rate")
    if si in (("m", "K", "V", "rad") if name == "t" else ("s", "1/s")):
        raise InputError(
            f"{label} is taken for {'time' if name == 't' else 'space'}, but its unit is {unit}"
        )
    return Axis(name, scale * _unrounded(points), si, tuple(map(int, breaks)), label, written, unit)


def descends(written: np.ndarray) -> bool:
    return len(written) > 1 and bool(written[-1] < written[0])


def _unrounded(points: np.ndarray) -> np.ndarray:
    """Even steps that were rounded for storage, restored; other points as they are."""
    if len(points) < 3:
        return points
    index = np.arange(len(points)) - (len(points) - 1) / 2
    step = index @ (points - points[0]) / (index @ index)
    line = points.mean() + step * index
    # Six significant digits, or a fixed number of decimals that is fine enough for the step.
    tolerance = min(5e-6 * abs(points).max(), 0.01 * step)
    finest = int(np.ceil(-np.log10(step / 2.5)))
    for decimals in range(finest, finest + 4):
        if np.allclose(points, points.round(decimals), rtol=0, atol=10.0 ** (-decimals - 4)):
            tolerance = max(tolerance, 0.6 * 10.0**-decimals)
            break
    return line if abs(points - line).max() <= tolerance else points
