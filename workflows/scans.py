"""A search or a fit under the options for scans: a mask, a band, and coefficients that vary."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..dec import InputError, Measurement
from ..inet.band import InBand, in_band
from ..inet.fit import Fit
from ..inet.functions import is_affine, spell_sum
from ..inet.scale import Choices
from ..inet.sensors import FewSensors, has_few_sensors
from ..inet.terms import Column, linear_term, time_order, written_out
from ..search.media import (
    is_in_space,
    main_column,
    needed_terms,
    variation,
    verdict_on_map,
)
from ..search.sources import Source
from ..search.survey import Survey
from ..search.verdicts import Verdict, weakest
from .bands import GivenBand, parse_band
from .fitting import fit_given
from .helmholtz import helmholtz
from .inspection import Inspection, obstacle, sources_in, survey_of
from .masks import points_in, without
from .materials import with_tensor
from .nets import GivenLaw
from .result import Result
from .running import Progress, Scored
from .sensors import on_sensors

Attempt = Callable[[Measurement, Choices], Scored]

_PLAINEST = "wave", "heat"


@dataclass(frozen=True)
class Scan:
    """The options are those of `discover`."""

    choices: Choices
    map: bool
    band: GivenBand
    mask: Any
    progress: Progress

    def searched(self, data: Measurement, search: Attempt) -> Scored:
        if len(data.axes[0]) == 1 and any(np.iscomplexobj(field.values) for field in data.fields):
            return self._run(data, lambda part, choices: (helmholtz(part, choices), 0.0), False)

        def attempt(part: Measurement, choices: Choices) -> Scored:
            result, penalty = search(part, choices)
            return (
                self._beyond_the_band(result, choices) if isinstance(choices, InBand) else result
            ), penalty

        return self._run(data, attempt, False)

    def fitted(
        self, data: Measurement, law: GivenLaw, links: Mapping[str, Any], start: Mapping[str, float]
    ) -> Scored:
        name = law.strip().lower() if isinstance(law, str) else None
        if name == "helmholtz":
            return self._run(data, lambda part, choices: (helmholtz(part, choices), 0.0), True)
        if any(np.iscomplexobj(field.values) for field in data.fields):
            raise InputError("a complex field at a single frequency is fitted by the law helmholtz")
        text = _anisotropic(data) if name == "anisotropic-wave" else law
        return self._run(
            data, lambda part, choices: (self._fit(part, choices, text, links, start), 0.0), True
        )

    def _fit(
        self,
        data: Measurement,
        choices: Choices,
        law: GivenLaw,
        links: Mapping[str, Any] | None = None,
        start: Mapping[str, float] | None = None,
    ) -> Result:
        fitted = fit_given(data, law, links or {}, start or {}, choices, self.progress)
        return Result(
            fitted.verdict, (fitted.law,), fitted.notes, fitted.law.data, fitted.law.solution.fits
        )

    def masked(self, data: Measurement) -> Measurement:
        """The measurement without the points that the user's mask covers."""
        if self.mask is None:
            return data
        points = points_in(self.mask, data)
        return without(replace(data, notes=(*data.notes, f"masked {points.sum()} points")), points)

    def _run(self, data: Measurement, attempt: Attempt, given: bool) -> Scored:
        if self.map and (not data.space or data.network):
            raise InputError("a map needs a grid or a mesh")
        part, choices = self.masked(data), self.choices
        if self.band is not None:
            if len(data.axes[0]) == 1:
                raise InputError("a band needs a record in time")
            choices = in_band(choices, data, parse_band(self.band, data.lines[0]))
        result, penalty = attempt(part, choices)
        if (
            choices == Choices()
            and has_few_sensors(data)
            and (other := on_sensors(result, part, attempt if given else None, self._plainest))
        ):
            result, choices = other, FewSensors()
        masked = self._sources(result, part, choices, given)
        if masked:
            part = without(part, np.any([source.points for source in masked], axis=0))
            with suppress(InputError):
                again = attempt(part, choices)
                if weakest([result.verdict, again[0].verdict]) == result.verdict:
                    result, penalty = again
        if self.map:
            self.progress("mapping")
            result = self._mapped(result, part, choices, given)
        else:
            result = replace(result, notes=(*result.notes, *_hints(result)))
        if masked:
            result = replace(result, inspection=replace(result._inspection, masked=masked))
        return with_tensors(
            replace(result, data=data.only([f.name for f in result.data.fields]))
        ), penalty

    def _plainest(self, data: Measurement, choices: Choices) -> list[Result]:
        """The wave and heat equations, the closer first."""
        results = []
        for law in _PLAINEST if data.space and len(data.fields) == 1 and not data.network else ():
            with suppress(InputError):
                results.append(self._fit(data, choices, law))
        return sorted(results, key=lambda result: result.fits[0].share - result.fits[0].noise_share)

    def _sources(
        self, result: Result, data: Measurement, choices: Choices, given: bool
    ) -> Sequence[Source]:
        """Sources in the scan that spoil the uniform law."""
        if len(data.space) < 2 or len(data.fields) > 1:
            return ()
        fits = result.fits or [r.fits[0] for r in self._plainest(data, choices)[:1] if not given]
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
        for other in self._plainest(result.data, choices)[:1]:
            if other.verdict != "none":
                return other
        note = (
            "within the band the data oscillates, as anything would; no law explains more than that"
        )
        return Result("none", (), (*result.data.notes, note), result.data)

    def _mapped(self, result: Result, data: Measurement, choices: Choices, given: bool) -> Result:
        if result.inspection:
            return _judged(result, result.inspection.surveys, True)
        if given or len(data.fields) > 1:
            if reason := next(filter(None, map(obstacle, result.fits)), None):
                if given:
                    raise InputError(reason)
                return replace(result, notes=(*result.notes, f"nothing was mapped: {reason}"))
            return _judged(result, [self._survey(fit) for fit in result.fits], given)
        if result.fits and main_column(result.fits[0]) and not obstacle(result.fits[0]):
            starts = [result]
        else:
            starts = self._plainest(data, choices)
        for start in starts:
            simplest, survey = self._simplest(start, data, choices)
            judged = _judged(simplest, [survey], False)
            if judged.verdict != "none" and (start is result or survey.mapped.form != "uniform"):
                return replace(judged, search=result.search)
        return replace(
            result,
            notes=(*result.notes, "nothing was mapped: no law with a derivative in space holds"),
        )

    def _survey(self, fit: Fit) -> Survey:
        return survey_of(fit, self.choices != Choices())

    def _simplest(
        self, result: Result, data: Measurement, choices: Choices
    ) -> tuple[Result, Survey]:
        """The law with just the terms that it needs once its medium may vary."""
        (fit,), u = result.fits, data.fields[0].name
        survey = self._survey(fit)
        if result.verdict in ("law", "ambiguous") and survey.mapped.form == "uniform":
            return result, survey
        laplacian = {linear_term(u, 2 * x): 1.0 for x in data.space}
        main, loss = fit.columns[main_column(fit) or 1], {linear_term(u, "t"): 1.0}
        second_order = all(len(term.along) == 2 for term in main) and not any(
            "t" in t.along for t in main
        )
        extras = [
            *fit.columns[1:],
            *([loss] if time_order(next(iter(fit.columns[0]))) == 2 else []),
        ]
        distinct: dict[str, Column] = {}
        for column in (
            fit.columns[0],
            laplacian if second_order and _is_linear(main) else main,
            *extras,
        ):
            distinct.setdefault(_text(column, data.space), column)
        columns = list(distinct.values())
        trial = replace(survey, columns=columns, coefficients=np.eye(len(columns))[:2].sum(axis=0))
        kept = [list(distinct)[j] for j in (0, 1, *needed_terms(trial))]
        same = set(kept) == {_text(column, data.space) for column in fit.columns}
        # Rivals of a uniform law fall behind once the maps explain what it left.
        if same and (result.verdict != "ambiguous" or verdict_on_map(survey, False) != "law"):
            return result, survey
        prefix = "k" * (len(u) + 1)
        text = f"{kept[0]} = " + " + ".join(
            f"{prefix}{j}*({each})" for j, each in enumerate(kept[1:])
        )
        simple = self._fit(data, choices, text)
        return replace(simple, laws=(replace(simple.laws[0], typed=False),)), self._survey(
            simple.fits[0]
        )


def _is_linear(column: Column) -> bool:
    return all(is_affine(term.function) for term in column)


def _text(column: Column, space: str) -> str:
    """The column as a law spells it, whatever its scale."""
    (terms,) = written_out([column], space)
    first = next(iter(terms.values()))
    return spell_sum((term.function, weight / first) for term, weight in terms.items())


def _judged(result: Result, surveys: Sequence[Survey], given: bool) -> Result:
    """The result with its maps, and with their verdict if the medium varies."""
    verdict: Verdict = result.verdict
    if surveys and verdict != "ambiguous" and any(s.mapped.form != "uniform" for s in surveys):
        mapped = weakest(verdict_on_map(survey, given) for survey in surveys)
        if weakest([mapped, verdict]) == verdict and len(surveys) >= len(result.fits):
            verdict = mapped
        # Their further terms stood in for the variation.
        result = replace(
            result,
            laws=tuple(
                law for law in result.laws if law.standing != "refinement" or verdict != "law"
            ),
        )
    if verdict == "none" or not result.laws:
        note = "nothing was mapped: the law does not hold, even with coefficients that vary"
        return replace(result, notes=(*result.notes, note))
    return replace(result, verdict=verdict, inspection=Inspection(result.data, surveys, True))


def _hints(result: Result) -> list[str]:
    fits = [fit for fit in result.fits if not obstacle(fit) and fit.share < 1]
    if not (spread := max(map(variation, fits), default=0)):
        return []
    extra = ", and some of the law's terms may stand in for that" * any(
        len(f.columns) > 2 for f in fits
    )
    return [
        f"the residual points to a medium that varies in space, by about {100 * spread:.2g}% in "
        f"the law's coefficient{extra}; --map maps it"
    ]


def with_tensors(result: Result) -> Result:
    if not result.laws or len(result.fits) != len(result.laws[0].equations):
        return result
    first, *others = result.laws
    equations = tuple(map(with_tensor, first.equations, result.fits))
    return replace(result, laws=(replace(first, equations=equations), *others))


def _anisotropic(data: Measurement) -> str:
    """The wave equation with a symmetric tensor of squared speeds."""
    field, *others = data.fields
    if others or len(data.space) < 2:
        raise InputError("an anisotropic wave is one field in two or three directions of space")
    u, pairs = field.name, [a + b for a in data.space for b in data.space if a <= b]
    return f"{u}_tt = " + " + ".join(f"{len(set(pair))}*C{pair}*{u}_{pair}" for pair in pairs)
