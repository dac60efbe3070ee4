"""A file's coordinate values as an axis: increasing, in SI, and broken at gaps."""

import numpy as np
from scipy.ndimage import median_filter

from ..dec import Axis, InputError
from .units import to_si

_GAP = 6.0
"""A step this many times its neighbours' is a pause in the recording."""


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
        np.flatnonzero(steps > _GAP * median_filter(steps, 21, mode="mirror")) + 1
        if len(steps)
        else []
    )
    scale, _, si = to_si(unit)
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
