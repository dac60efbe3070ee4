"""A search or a fit under the options for scans: a mask, a band, and coefficients that vary."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..dec import InputError, Measurement
from ..inet.band import InBand, in_band
from ..inet.scale import Choices
from ..inet.sensors import FewSensors, has_few_sensors
from ..search.media import is_in_space
from ..search.sources import Source
from ..search.verdicts import weakest
from .bands import GivenBand, parse_band
from .fitting import fit_given, plainest
from .helmholtz import helmholtz
from .inspection import sources_in
from .mapping import Mapper, hints_of_variation
from .masks import masked, without_sources
from .materials import with_tensors
from .nets import GivenLaw
from .result import Result
from .running import Progress, Scored
from .sensors import on_sensors

Attempt = Callable[[Measurement, Choices], Scored]


@dataclass(frozen=True)
class Scan:
    """The options are those of `discover`. It is given a `whole` scan, or a block of one.

    A given law is first tried with `windows`, which spares the search for them where it is exact.
    """

    choices: Choices
    map: bool
    band: GivenBand
    mask: Any
    progress: Progress
    whole: bool = True
    windows: Mapping[str, int] | None = None

    def searched(self, data: Measurement, search: Attempt) -> Scored:
        if len(data.axes[0]) == 1 and _is_complex(data):
            return self._run(data, _helmholtz, False)

        def attempt(part: Measurement, choices: Choices) -> Scored:
            result, penalty = search(part, choices)
            if isinstance(choices, InBand):
                result = self._beyond_the_band(result, choices)
            return result, penalty

        return self._run(data, attempt, False)

    def fitted(
        self, data: Measurement, law: GivenLaw, links: Mapping[str, Any], start: Mapping[str, float]
    ) -> Scored:
        name = law.strip().lower() if isinstance(law, str) else None
        if name == "helmholtz":
            return self._run(data, _helmholtz, True)
        if _is_complex(data):
            raise InputError("a complex field at a single frequency is fitted by the law helmholtz")
        text = _anisotropic(data) if name == "anisotropic-wave" else law

        def fit(part: Measurement, choices: Choices) -> Result:
            return fit_given(part, text, links, start, choices, self.progress, self.whole).result()

        def attempt(part: Measurement, choices: Choices) -> Scored:
            with suppress(InputError):
                known = replace(choices, window=self.windows)
                if self.windows and (quick := fit(part, known)).verdict == "law":
                    return quick, 0.0
            return fit(part, choices), 0.0

        return self._run(data, attempt, True)

    def _run(self, data: Measurement, attempt: Attempt, given: bool) -> Scored:
        if self.map and (not data.space or data.network):
            raise InputError("a map needs a grid or a mesh")
        part, choices = masked(data, self.mask), self.choices
        if self.band is not None:
            choices = in_band(choices, data, parse_band(self.band, data.lines[0]))
        result, penalty = attempt(part, choices)
        if (
            choices == Choices()
            and has_few_sensors(data)
            and (other := on_sensors(result, part, attempt if given else None, self.progress))
        ):
            result, choices = other, FewSensors()
        if sources := self._sources(result, part, choices, given):
            part = without_sources(part, sources)
            with suppress(InputError):
                again = attempt(part, choices)
                if weakest([result.verdict, again[0].verdict]) == result.verdict:
                    result, penalty = again
        if self.map:
            self.progress("mapping")
            mapper = Mapper(part, choices, self.choices != Choices(), self.progress)
            result = mapper.mapped(result, given)
        else:
            result = replace(result, notes=(*result.notes, *hints_of_variation(result)))
        if sources:
            result = replace(result, inspection=replace(result._inspection, masked=sources))
        used = data.only([field.name for field in result.data.fields])
        return replace(result, data=used, laws=with_tensors(result.laws)), penalty

    def _sources(
        self, result: Result, data: Measurement, choices: Choices, given: bool
    ) -> Sequence[Source]:
        """Sources in the scan that spoil the uniform law."""
        if len(data.space) < 2 or len(data.fields) > 1:
            return ()
        fits = result.fits or [
            r.fits[0] for r in plainest(data, choices, self.progress)[:1] if not given
        ]
        return sources_in(fits[0]) if len(fits) == 1 else ()

    def _beyond_the_band(self, result: Result, choices: InBand) -> Result:
        """Whatever passes a narrow band oscillates, so an oscillator must beat the band's own."""
        low, high = choices.band
        width = 2 * (1 - low / high) / (1 + low / high)
        echoes = [
            fit
            for fit in result.fits
            if not is_in_space(fit.columns)
            and fit.share - fit.noise_share > min(width, 1) ** 2 / 100
        ]
        if not echoes or not low:
            return result
        for other in plainest(result.data, choices, self.progress)[:1]:
            if other.verdict != "none":
                return other
        note = (
            "within the band the data oscillates, as anything would; no law explains more than that"
        )
        return Result("none", (), (*result.data.notes, note), result.data)


def _is_complex(data: Measurement) -> bool:
    return any(np.iscomplexobj(field.values) for field in data.fields)


def _helmholtz(data: Measurement, choices: Choices) -> Scored:
    return helmholtz(data, choices), 0.0


def _anisotropic(data: Measurement) -> str:
    """The wave equation with a symmetric tensor of squared speeds."""
    field, *others = data.fields
    if others or len(data.space) < 2:
        raise InputError("an anisotropic wave is one field in two or three directions of space")
    u, pairs = field.name, [a + b for a in data.space for b in data.space if a <= b]
    return f"{u}_tt = " + " + ".join(f"{len(set(pair))}*C{pair}*{u}_{pair}" for pair in pairs)
