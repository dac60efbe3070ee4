"""A law whose coefficients may vary in space: the terms that it then needs, and its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..dec import InputError, Measurement
from ..inet.fit import Fit
from ..inet.functions import is_affine, spell_sum
from ..inet.scale import Choices
from ..inet.terms import Column, linear_term, order_in_time, written_out
from ..search.media import main_column, needed_terms, variation, verdict_on_map
from ..search.survey import Survey
from ..search.verdicts import Verdict, weakest
from .fitting import fit_given, plainest
from .inspection import Inspection, obstacle, survey_of
from .result import Result
from .running import Progress


@dataclass(frozen=True)
class Mapper:
    """Maps the laws of `data`. With `fixed`, the user chose the neighbourhoods."""

    data: Measurement
    choices: Choices
    fixed: bool
    progress: Progress

    def mapped(self, result: Result, given: bool) -> Result:
        """A law that was not `given` may give way to a simpler one."""
        if result.inspection:
            return _judged(result, result.inspection.surveys, True)
        if given or len(self.data.fields) > 1:
            if reason := next(filter(None, map(obstacle, result.fits)), None):
                if given:
                    raise InputError(reason)
                return _unmapped(result, reason)
            return _judged(result, [survey_of(fit, self.fixed) for fit in result.fits], given)
        mappable = result.fits and main_column(result.fits[0]) and not obstacle(result.fits[0])
        for start in [result] if mappable else plainest(self.data, self.choices, self.progress):
            simplest, survey = self._simplest(start)
            judged = _judged(simplest, [survey], False)
            if judged.verdict != "none" and (mappable or survey.mapped.form != "uniform"):
                return replace(judged, search=result.search)
        return _unmapped(result, "no law with a derivative in space holds")

    def _simplest(self, result: Result) -> tuple[Result, Survey]:
        """The law with just the terms that it needs once its medium may vary."""
        (fit,), u, space = result.fits, self.data.fields[0].name, self.data.space
        survey = survey_of(fit, self.fixed)
        if result.verdict in ("law", "ambiguous") and survey.mapped.form == "uniform":
            return result, survey
        candidates = _candidates(fit, u, space)
        sides = np.eye(len(candidates))[:2].sum(axis=0)
        trial = replace(survey, columns=list(candidates.values()), coefficients=sides)
        lead, *rest = kept = [list(candidates)[j] for j in (0, 1, *needed_terms(trial))]
        same = set(kept) == {_text(column, space) for column in fit.columns}
        # Rivals of a uniform law fall behind once the maps explain what it left.
        if same and (result.verdict != "ambiguous" or verdict_on_map(survey, False) != "law"):
            return result, survey
        prefix = "k" * (len(u) + 1)
        text = f"{lead} = " + " + ".join(f"{prefix}{j}*({each})" for j, each in enumerate(rest))
        fitted = fit_given(self.data, text, {}, {}, self.choices, self.progress)
        simple = fitted._replace(law=replace(fitted.law, typed=False)).result()
        return simple, survey_of(simple.fits[0], self.fixed)


def _candidates(fit: Fit, u: str, space: str) -> dict[str, Column]:
    """By their spelling: the lead, the main column in space, the others, and for waves a loss."""
    lead, main = fit.columns[0], fit.columns[main_column(fit) or 1]
    if all(len(t.along) == 2 and "t" not in t.along and is_affine(t.function) for t in main):
        main = {linear_term(u, 2 * x): 1.0 for x in space}
    losses = [{linear_term(u, "t"): 1.0}] * (order_in_time(lead) == 2)
    distinct: dict[str, Column] = {}
    for column in (lead, main, *fit.columns[1:], *losses):
        distinct.setdefault(_text(column, space), column)
    return distinct


def _text(column: Column, space: str) -> str:
    """The column as a law spells it, whatever its scale."""
    (terms,) = written_out([column], space)
    first = next(iter(terms.values()))
    return spell_sum((term.function, weight / first) for term, weight in terms.items())


def _judged(result: Result, surveys: Sequence[Survey], given: bool) -> Result:
    """The result with its maps, and with their verdict if the medium varies."""
    verdict: Verdict = result.verdict
    laws, varies = result.laws, any(survey.mapped.form != "uniform" for survey in surveys)
    if varies and verdict != "ambiguous":
        mapped = weakest(verdict_on_map(survey, given) for survey in surveys)
        if weakest([mapped, verdict]) == verdict and len(surveys) >= len(result.fits):
            verdict = mapped
        # Their further terms stood in for the variation.
        laws = tuple(law for law in laws if law.standing != "refinement" or verdict != "law")
    if verdict == "none" or not laws:
        return _unmapped(result, "the law does not hold, even with coefficients that vary")
    laws = tuple(replace(law, varies=varies) for law in laws)
    inspection = Inspection(result.data, surveys, True)
    return replace(result, verdict=verdict, laws=laws, inspection=inspection)


def _unmapped(result: Result, reason: str) -> Result:
    return replace(result, notes=(*result.notes, f"nothing was mapped: {reason}"))


def hints_of_variation(result: Result) -> list[str]:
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
