"""`simulate`: a fitted law run forward, and held against the measurement."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Unpack, get_args

import numpy as np

from ..dec import InputError, Measurement
from ..dec.neighbourhoods import Neighbourhood
from ..inet.colour import notes_on
from ..inet.conditions import checked, declared, insulated_fields
from ..inet.observation import Observation
from ..inet.offsets import offsets_of
from ..inet.operators import Boundary, mirrors
from ..inet.repair import repaired
from ..inet.simulation import run_forward
from ..meshes.blocks import in_memory
from ..meshes.series import within
from ..meshes.sources import Reading, read
from ..search.laws import Law
from .first_law import first_result
from .forecast import Simulation
from .nets import GivenLaw, in_declared_units
from .running import Progress, limited_threads, quiet


def simulate(
    data: Any,
    law: GivenLaw | None = None,
    *,
    links: Mapping[str, Any] | None = None,
    start: Mapping[str, float] | None = None,
    hold_out: float = 0.3,
    boundary: Boundary | None = None,
    region: str | int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Simulation:
    """Fit `law`, or discover one, on all but the last `hold_out` of the instants; predict those.

    The `boundary` is "measured", "insulated" or "periodic"; by default as the law's conditions
    say, or else measured. The other arguments are as for `fit`.
    """
    if not 0 < hold_out < 1:
        raise InputError(f"the share to hold out lies between 0 and 1, not {hold_out}")
    _check_boundary(boundary)
    report = progress or quiet
    if law is None and (links or start):
        raise InputError("links and starting values belong to a law; name one with --law")
    given = {} if law is None else {"links": links, "start": start}
    report("reading")
    measured = _record(data, region, reading)
    count = measured.shape[0]
    split = min(round((1 - hold_out) * count), count - 1)
    result = first_result(_during(measured, slice(0, max(split, 2))), law, None, report, given)
    report("running the law forward")
    found = result.laws[0]
    measured = _in_radians(in_declared_units(measured, found.net), found.data)
    run = _predict(found, measured, split - 1, None, boundary)
    return replace(run, verdict=result.verdict)


def predict(
    law: Law,
    data: Any = None,
    *,
    start: float | None = None,
    stop: float | None = None,
    boundary: Boundary | None = None,
    region: str | int | None = None,
    **reading: Unpack[Reading],
) -> Simulation:
    """`Law.simulate`: run from the time `start` to `stop`, in SI, on `data` or on the law's own."""
    _check_boundary(boundary)
    if law.varies:
        raise InputError(
            "this law's coefficients vary over the map, and a simulation takes constants; "
            "fit it without a map to run their averages"
        )
    measured = _record(law.data if data is None else data, region, reading)
    times = measured.lines[0].points
    slack = 1e-6 * measured.lines[0].step
    if start is not None and not times[0] - slack <= start < times[-1]:
        raise InputError(
            f"the start must lie between {times[0]:g} and {times[-1]:g}, not {start:g}"
        )
    first = None if start is None else int(abs(times - start).argmin())
    last = None if stop is None else max(int(np.searchsorted(times, stop + slack)), 1)
    run = _predict(law, _as_fitted(measured, law), first, last, boundary)
    own = ("the law was fitted on this data, so nothing is held out",) * (data is None)
    return replace(run, notes=(*run.notes, *own))


def _check_boundary(boundary: str | None) -> None:
    if boundary not in (None, *get_args(Boundary)):
        raise InputError(
            f"the boundary is one of {', '.join(get_args(Boundary))}, not {boundary!r}"
        )


def _record(data: Any, region: str | int | None, reading: Reading) -> Measurement:
    measured = in_memory(read(data, **reading))
    if measured.shape[0] < 2:
        raise InputError("a simulation needs data at several instants")
    return measured if region is None else within(measured, region)


def _in_radians(data: Measurement, fitted: Measurement) -> Measurement:
    """A fit gives a field the unit rad only where it found the numbers to be degrees."""
    angles = {f.name for f in fitted.fields if f.unit == "rad"}
    angles &= {f.name for f in data.fields if f.unit is None}
    fields = (
        replace(f, values=np.radians(f.values), unit="rad") if f.name in angles else f
        for f in data.fields
    )
    notes = (f"took {name} to be in degrees; the prediction is in rad" for name in sorted(angles))
    return replace(data, fields=tuple(fields), notes=(*data.notes, *notes))


def _as_fitted(data: Measurement, law: Law) -> Measurement:
    """The data under the law's names, if its coefficients mean the same there."""
    fitted = law.data
    if len(data.fields) == len(fitted.fields) == 1:
        data = replace(data, fields=(replace(data.fields[0], name=fitted.fields[0].name),))
    if data.space != fitted.space:
        spaces = (each.space or "time alone" for each in (fitted, data))
        raise InputError("the law was fitted in {}, and this data lies in {}".format(*spaces))
    data = in_declared_units(data, law.net)
    units = {each.name: each.unit for each in (*data.axes, *data.fields)}
    for each in (*fitted.axes, *fitted.fields):
        if each.name not in units and each in fitted.fields:
            raise InputError(f"the law needs the field {each.name}; name one so with `fields`")
        if (unit := units.get(each.name, each.unit)) != each.unit:
            raise InputError(
                f"the law has {each.name} in {each.unit or 'no unit'}, "
                f"and this data in {unit or 'no unit'}"
            )
    return data


def _predict(
    law: Law, data: Measurement, start: int | None, stop: int | None, boundary: Boundary | None
) -> Simulation:
    data = repaired(data.only([field.name for field in law.data.fields]))
    with limited_threads():
        observation, scale = Observation(data), law.solution.fits[0].design.reading.scale
        notes = list(data.notes)
        for name, profile in observation.profiles.items():
            notes += notes_on(profile.noise, name, data)
        if start is None:
            _require(law, observation, ["start"], "give the start, to run from the data's values")
        boundary = boundary or _declared_boundary(law, observation, notes)
        lift = scale[0].lift if isinstance(scale[0], Neighbourhood) else 0
        trend = max(lift, *(each.noise.trend for each in observation.profiles.values()))
        trend *= bool(data.space)
        linear = all(fit.design.propagation.linear for fit in law.solution.fits)
        baselines, how = offsets_of(observation, trend, linear, start, stop) if trend else ({}, "")
        notes += [how] * bool(how)
        moving = tuple(
            replace(f, values=f.values - baselines[f.name]) for f in data.fields if trend
        )
        source = Observation(replace(data, fields=moving)) if trend else observation
        run = run_forward(law.columns(), source, start, stop, boundary, scale)
    advanced = [name for name, free in run.free.items() if free.any()]
    measured = _during(_with_holes(data.only(advanced)), run.instants)
    values = {n: v + baselines[n][run.instants] if trend else v for n, v in run.values.items()}
    fields = tuple(replace(field, values=values[field.name]) for field in measured.fields)
    if others := [field.name for field in data.fields if field.name not in advanced]:
        notes.append(f"no equation advances {', '.join(others)}; the data gives what is needed")
    lost = [
        ~np.isfinite(field.values).reshape(measured.shape[0], -1).all(axis=1) for field in fields
    ]
    if np.any(lost):
        when = measured.lines[0].points[np.any(lost, axis=0).argmax()]
        notes.append(f"the law diverged before t = {when:.4g} {data.lines[0].unit or ''}".strip())
    if any(np.isnan(field.values[0]).any() for field in measured.fields):
        notes.append("in the holes the run starts from a guess, whose error spreads outwards")
    if run.instants.stop < min(stop or data.shape[0], data.shape[0]):
        notes.append("the run ends at a gap in time")
    noise = {name: observation.profiles[name].noise.level for name in advanced}
    free = {name: run.free[name] for name in advanced}
    predicted = replace(measured, fields=fields)
    return Simulation(
        law, predicted, measured, free, noise, run.integrator, tuple(notes), None, trend
    )


def _declared_boundary(law: Law, observation: Observation, notes: list[str]) -> Boundary:
    """A law of diffusion or waves is closed if it declares so. Other conditions must hold on the
    rim, which the data gives."""
    places = {variable.place for variable in declared(law.net)} - {"start", "end"}
    _require(law, observation, places, "choose the boundary: measured, insulated or periodic")
    fields = {field.name for field in observation.data.fields}
    if fields <= insulated_fields(law.solution) and all(map(mirrors, law.columns())):
        notes.append("nothing crosses the boundary, as the law declares")
        return "insulated"
    notes += ["the rim follows the data, which meets the law's conditions"] * bool(places)
    return "measured"


def _require(law: Law, observation: Observation, places: Collection[str], remedy: str) -> None:
    for variable in (each for each in declared(law.net) if each.place in places):
        for condition in checked(variable, law.solution, observation):
            if not condition.holds:
                raise InputError(
                    f"on this data the condition {condition.text} is off by "
                    f"{condition.misfit:.0%} of its spread; {remedy}"
                )


def _with_holes(data: Measurement) -> Measurement:
    """NaN where nothing was measured, so that no prediction is scored against a filling."""
    if (holes := data.unmeasured) is None:
        return data
    fields = (replace(f, values=np.where(holes, np.nan, f.values)) for f in data.fields)
    return replace(data, fields=tuple(fields), unmeasured=None)


def _during(data: Measurement, instants: slice) -> Measurement:
    time = data.lines[0]
    part = time.take(np.arange(len(time))[instants])
    if time.written is not None and len(time.written) == len(time):
        part = replace(
            part, written=np.sort(time.written)[instants], written_unit=time.written_unit
        )
    fields = tuple(replace(field, values=field.values[instants]) for field in data.fields)
    holes = data.unmeasured
    holes = holes if holes is None or len(holes) == 1 else holes[instants]
    return replace(data, axes=(part, *data.axes[1:]), fields=fields, unmeasured=holes)
