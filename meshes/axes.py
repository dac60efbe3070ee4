"""A file's coordinate values as an axis: increasing, in SI, and broken at gaps."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import percentile_filter

from ..dec import Axis, InputError
from .options import Quantity
from .units import to_si

_TIMES = ("s", "ms", "us", "µs", "μs", "ns", "sec", "seconds", "min", "h")
_GAP = 5.0
"""A step this many times the longer ones nearby is a pause in the recording."""


def make_axis(name: str, label: str, written: np.ndarray, unit: str | None) -> Axis:
    """`written` is increasing or decreasing; the axis's points increase either way."""
    values = written
    if values.dtype.kind in "mM":
        values, unit = (values - values.min()) / np.timedelta64(1, "s"), "s"
    if values.dtype.kind == "c" and not np.imag(values).any():
        values = written = np.real(values)
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError(f"the coordinates of {label} are not all finite numbers")
    points = (values[::-1] if descends(written) else values).astype(float)
    steps = np.diff(points)
    if (steps <= 0).any():
        wrong = int(np.argmax(steps <= 0))
        raise InputError(
            f"{label} does not move one way: "
            f"{points[wrong]:.12g} is followed by {points[wrong + 1]:.12g}"
        )
    if unit and (unit.lower() in _TIMES if name == "t" else unit in ("M", "NM")):
        unit = unit.lower()
    scale, _, si = to_si(unit)
    if name == "t" and si == "1/s":
        raise InputError(f"time has the unit {unit}, a rate; give the step between samples, 1/rate")
    if si in (("m", "K", "V", "rad") if name == "t" else ("s", "1/s")):
        raise InputError(
            f"{label} is taken for {'time' if name == 't' else 'space'}, but its unit is {unit}"
        )
    breaks = _pauses(points)
    return Axis(name, scale * _unrounded(points, breaks), si, breaks, label, written, unit)


def descends(written: np.ndarray) -> bool:
    return len(written) > 1 and bool(written[-1] < written[0])


def subset(axis: Axis, kept: np.ndarray | slice) -> Axis:
    """Some of the samples. Leaving out a few makes a longer step, and many a pause."""
    indices = np.arange(len(axis))[kept]
    order = -1 if axis.written is not None and descends(axis.written) else 1
    written = None if axis.written is None else axis.written[::order][kept][::order]
    earlier = np.flatnonzero(np.diff(np.searchsorted(axis.breaks, indices, "right"))) + 1
    new = () if isinstance(kept, slice) else _pauses(axis.points[kept])
    breaks = tuple(sorted({*earlier.tolist(), *new}))
    return replace(
        axis.take(indices), breaks=breaks, written=written, written_unit=axis.written_unit
    )


def inside(
    name: str,
    points: np.ndarray,
    unit: str | None,
    scale: float,
    ends: tuple[Quantity | None, Quantity | None],
) -> np.ndarray:
    """Which points lie in a range. A bare number is in the source's unit, `scale` times `unit`."""
    limits = [-np.inf, np.inf]
    for side, end in enumerate(ends):
        if end is None:
            continue
        factor, _, si = to_si(end[1]) if end[1] else (scale, 0, unit)
        if si != unit:
            has = f"is in {unit}" if unit else "has no unit; --spacing or --unit gives it one"
            raise InputError(f"--crop gives {name} in {end[1]}, but {name} {has}")
        limits[side] = end[0] * factor
    slack = 1e-3 * np.ptp(points) / len(points)
    chosen = (points >= min(limits) - slack) & (points <= max(limits) + slack)
    if chosen.sum() < 2:
        raise InputError(
            f"--crop leaves {chosen.sum()} samples of {name}, which runs from "
            f"{points.min():g} to {points.max():g} {unit or ''}".rstrip()
        )
    return chosen


def _pauses(points: np.ndarray) -> tuple[int, ...]:
    steps = np.diff(points)
    if not len(steps) or steps.max() <= _GAP * steps.min():
        return ()
    nearby = percentile_filter(steps, 85, 41, mode="mirror")
    return tuple((np.flatnonzero(steps > _GAP * nearby) + 1).tolist())


def _unrounded(points: np.ndarray, breaks: tuple[int, ...]) -> np.ndarray:
    """Even steps that were rounded for storage, restored; other points as they are."""
    if len(points) < 3:
        return points
    steps = np.diff(points)
    # Samples may be missing, and after a pause the clock may tick in another phase.
    counts = np.maximum(1, np.round(steps / steps[steps < 1.6 * np.median(steps)].mean()))
    stretch = np.searchsorted(breaks, np.arange(len(points)), "right")

    def centred(values: np.ndarray) -> np.ndarray:
        values = values - values[0]
        return values - (np.bincount(stretch, values) / np.bincount(stretch))[stretch]

    index, places = centred(np.r_[0, counts.cumsum()]), centred(points)
    step = index @ places / (index @ index)
    line = points + (step * index - places)
    # Six significant digits, or a fixed number of decimals that is fine enough for the step.
    tolerance = min(5e-6 * abs(points).max(), 0.01 * step)
    finest = int(np.ceil(-np.log10(step / 2.5)))
    for decimals in range(finest, finest + 4):
        if np.allclose(points, points.round(decimals), rtol=0, atol=10.0 ** (-decimals - 4)):
            tolerance = max(tolerance, 0.6 * 10.0**-decimals)
            break
    if counts.max() > 1:
        tolerance = min(tolerance, 0.2 * step)  # uneven steps are all near some multiple
    return (
        line
        if 4 * np.spacing(abs(points).max()) < abs(points - line).max() <= tolerance
        else points
    )
