"""Whether the samples are too far apart for the waves in them."""

from collections.abc import Sequence

import numpy as np

from ..dec import Axis
from ..dec.sites import Sites
from .centring import highest_centred
from .design import MODEL_FLOOR, Design
from .fit import Fit
from .functions import arguments
from .noise import measured_lines
from .observation import Observation
from .regression import misfit_form, solve
from .terms import Column, Term, linear_term, order_in_time

_FEWEST_SAMPLES = 3.4
"""In a typical wave. With fewer, part of a pulse's band lies beyond two, and folds back."""
_ADVICE = "; record it more finely"
_FAR_BETTER = 0.3
_STEEPEST = 2.5
"""No wave's frequency grows faster than this power of its wavenumber: a plate's has 2."""


def aliasing(fit: Fit) -> str:
    """Why the sampling cannot support this fit; empty if it can."""
    if fit.share < MODEL_FLOOR:
        return ""
    observation = fit.design.reading.observation
    name = _fields(fit.columns[:1])[0]
    if (fit.limit == "model" or not fit.explains) and (cause := too_coarse(observation, name)):
        return cause
    if _is_folded(fit, name):
        return (
            f"the sampling seems too coarse for the waves in {name}: their frequency depends on "
            f"their wavelength as that of aliased waves does{_ADVICE}"
        )
    return ""


def too_coarse(observation: Observation, name: str) -> str:
    """The axis on which most of a field's energy is in waves of very few samples, as a note."""
    data, highest = observation.data, 2 * np.pi / _FEWEST_SAMPLES
    (values,) = (field.values for field in data.fields if field.name == name)
    for index, band in enumerate(observation.profiles[name].bands):
        axis, k = data.axes[index], band.energy * np.sqrt(1 - band.doubt)
        if not isinstance(axis, Sites):
            # The shortest waves of all pass for noise, but their neighbouring samples are opposed.
            lines = measured_lines(values, data, index, 50_000)[0]
            lines = lines - lines.mean(axis=0)
            cosine = np.sum(lines[1:] * lines[:-1]) / (np.sum(lines**2) + 1e-300)
            k = max(k, np.arccos(cosine) * (cosine < -0.55))
        if k > highest:
            return (
                f"the sampling {where(axis)} is too coarse for the waves in {name}: they have "
                f"about {2 * np.pi / k:.1f} samples each, or are aliased{_ADVICE}"
            )
    return ""


def where(axis: Axis | Sites) -> str:
    """An axis, in the words of a note."""
    return "on the mesh" if isinstance(axis, Sites) else f"along {axis.name}"


def _fields(columns: Sequence[Column]) -> list[str]:
    jets = (jet for column in columns for term in column for jet in arguments(term.function))
    return list(dict.fromkeys(jet.name for jet in jets if not jet.coordinate))


def _is_folded(fit: Fit, name: str) -> bool:
    """Aliasing shifts or mirrors frequencies, so that they fall with the wavenumber, or soar."""
    reading = fit.design.reading
    space = reading.observation.space
    if not (space and fit.design.propagation.linear and order_in_time(fit.columns[0]) == 2):
        return False
    if _fields(fit.columns) != [name]:
        return False
    laplacian: Column = {linear_term(name, 2 * direction): 1.0 for direction in space}
    columns: list[Column] = [{linear_term(name, "tt"): 1.0}, {linear_term(name): 1.0}, laplacian]
    centres = reading.observation.centres
    columns = [highest_centred(column, centres) for column in (*columns, {Term(()): 1.0})]
    design = Design.of(reading, columns, condition=False)
    form = misfit_form(design.gram, design.noise_gram, 2 * design.fluctuation)

    def left(*chosen: int) -> float:
        block = form[np.ix_(chosen, chosen)]
        return float(solve(block) @ block @ solve(block))

    if left(0, 1, 2, 3) > _FAR_BETTER * min(left(0, 1, 3), left(0, 2, 3), form[0, 0] / 2):
        return False
    # With ω² = a + b k², frequency grows as the power b k² / ω² of the wavenumber.
    power = -solve(form)[2] * form[0, 2] / form[0, 0]
    return bool(power < 0 or power > _STEEPEST)
