"""Running a fitted net forward from a measurement's own initial and boundary values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import maximum_filter1d
from scipy.optimize import least_squares

from ..dec import Field, InputError, Measurement
from .evolution import evolution_of
from .lines import Lines
from .observation import Observation
from .offsets import blank_instants
from .operators import Boundary, operators_on
from .scale import Scale
from .smoothing import SmoothedField
from .stepping import advance
from .terms import Column, orders_of

_MARGIN_SAMPLES, _LEAST_MARGIN = 1_000_000, 32
_QUIET = 1e-3
_NARROWEST_POLYNOMIAL = 9
_LEAD_IN_WAVES = 1.5
_MOST_FITTED_STATES = 12


class Run(NamedTuple):
    """Each advanced field at the `instants`, and the points where it is predicted, not given."""

    values: Mapping[str, np.ndarray]
    free: Mapping[str, np.ndarray]
    instants: slice
    integrator: str


def run_forward(
    balances: Sequence[Column],
    observation: Observation,
    start: int | None,
    stop: int | None,
    boundary: Boundary,
    scale: Scale,
) -> Run:
    """From the instant `start` to before `stop`, but not across a gap in time.

    Noisy data starts by default where a polynomial can be centred. `scale` is that of the fit.
    """
    data = observation.data
    space = operators_on(data, boundary, orders_of(balances, data)[1:], scale)
    equations, orders = evolution_of(list(map(space.spelled, balances)))
    lines, time = Lines(equations, orders, data, space), data.lines[0]
    profiles = [observation.profiles[name] for name in equations]
    wave = min(min(profile.samples_per_wave(data)[0] for profile in profiles), 4.0 * time.reach)
    noisy = any(profile.noise.level > _QUIET * profile.spread for profile in profiles)
    fitted = noisy and not data.space and len(lines.blocks) <= _MOST_FITTED_STATES
    if start is None:
        start = int(min(wave / 2, time.reach / 10)) if noisy and not fitted else 0
    # A polynomial beside a blank instant would read its filling.
    blank = maximum_filter1d(blank_instants(data), _NARROWEST_POLYNOMIAL)
    start += int(blank[start:].argmin())
    first, last = next((a, b) for a, b in time.stretches if start < b)
    stop = min(stop or last, last)
    if stop - start < 2 or last - first < 5:
        raise InputError("there is no measured instant to predict after the start")

    margin = max(_LEAST_MARGIN, _MARGIN_SAMPLES // prod(data.shape[1:]))
    kept = np.arange(max(first, start - margin), min(last, stop + margin))
    fields = {f.name: _smoothed(f, observation, kept) for f in data.fields if f.name in orders}

    def smooth(name: str, order: int) -> np.ndarray:
        values = fields[name].derivative((order, *[0] * (len(data.lines) - 1))).values.numpy()
        return values.reshape(len(kept), -1) + observation.centres[name] * (order == 0)

    measured = {name: smooth(name, 0) for name in fields}
    lines.drive(time.points[kept], measured)
    frequency = 2 * np.pi / wave / time.step
    sizes = lines.state(lambda block: observation.profiles[block[0]].spread * frequency ** block[1])
    dimension = data.sites.mesh.dimension if data.sites else len(data.space)

    def states(begin: int, end: int, state: np.ndarray) -> tuple[np.ndarray, str]:
        return advance(lines, time.points[begin:end], state, sizes, frequency, dimension)

    begin = max(kept[0], start - int(_LEAD_IN_WAVES * wave)) if fitted else start
    begin += int(np.flatnonzero(blank[begin:start]).max(initial=-1)) + 1
    state = lines.state(lambda block: smooth(*block)[begin - kept[0]])
    if fitted:
        # A series has few initial values, and a stretch of it fixes them better than one instant.
        end = min(begin + max(int(_LEAD_IN_WAVES * wave), 5), begin + (last - begin) // 2 + 1)
        end = start + 1 if start - begin > 0.3 * (end - begin) else end
        own = np.array([k == 0 for _, k in lines.blocks])
        samples = {field.name: field.values[begin:end] for field in data.fields}
        target = np.column_stack([samples[name] for name in equations])

        def misfit(change: np.ndarray) -> np.ndarray:
            path = states(begin, end, state + sizes * (change - 1))[0][:, own]
            return np.nan_to_num((path - target) / sizes[own], nan=1e3)[
                blank[begin:end] == 0
            ].ravel()

        best = least_squares(misfit, np.ones(len(state)), diff_step=1e-5, max_nfev=6, xtol=1e-4)
        state = state + sizes * (best.x - 1)
    path, integrator = states(begin, stop, state)

    values, owners = {}, lines.state(lines.blocks.index)
    for field in (field for field in data.fields if field.name in equations):
        frames = measured[field.name][start - kept[0] : stop - kept[0]].copy()
        own = owners == lines.blocks.index((field.name, 0))
        frames[:, lines.free[field.name]] = path[start - begin :, own]
        frames = _at_own_times(frames, field, data, slice(start, stop))
        values[field.name] = frames.reshape(-1, *data.shape[1:])
    free = {name: mask.reshape(data.shape[1:]) for name, mask in lines.free.items()}
    return Run(values, free, slice(start, stop), integrator)


def _smoothed(field: Field, observation: Observation, instants: np.ndarray) -> SmoothedField:
    """At the time axis's own instants, and in space where the field was sampled."""
    time, *space = observation.data.lines
    in_time, *own = field.lattices or (0,) * len(observation.data.lines)
    axes = (
        replace(a, points=a.lattices[n].points, others=()) for a, n in zip(space, own, strict=False)
    )
    part = replace(
        field,
        values=field.values[instants[0] : instants[-1] + 1],
        lattices=(in_time, *[0] * len(space)),
    )
    return SmoothedField(part, (time.take(instants), *axes), observation.profiles[field.name])


def _at_own_times(
    frames: np.ndarray, field: Field, data: Measurement, instants: slice
) -> np.ndarray:
    if not any(field.lattices[:1]) or not np.isfinite(frames).all():
        return frames
    time = data.lines[0]
    spline = make_interp_spline(time.points[instants], frames, min(5, len(frames) - 1))
    return spline(time.lattices[field.lattices[0]].points[instants])
