"""The Helmholtz law for one field at a single frequency: the wave equation with time in radians."""

from dataclasses import replace

import numpy as np

from ..dec import InputError, Measurement
from ..inet.functions import Unknown, named
from ..inet.parse import parse_law
from ..inet.record import AtOneFrequency
from ..inet.scale import Choices
from ..inet.sharing import Estimates
from ..inet.system import Solution
from ..inet.terms import Column, linear_term
from ..inet.unfolding import Unfolding
from ..meshes.units import combine
from ..search.laws import Equation, FittedTerm, Law, Quantity, Window
from ..search.media import needed_terms, verdict_on_share
from ..search.survey import Survey
from .inspection import Inspection
from .materials import properties
from .result import Result

_LEAST_POINTS = 9


def helmholtz(data: Measurement, choices: Choices) -> Result:
    """lap(u) + k² u = 0, with an imaginary part in k² if the waves lose amplitude."""
    _check(data, choices)
    (field,) = data.fields
    laplacian = {linear_term(field.name, 2 * x): 1.0 for x in data.space}
    lead, loss = ({linear_term(field.name, along): 1.0} for along in ("tt", "t"))
    survey = _survey(data, choices, [lead, laplacian, loss])
    if not (np.iscomplexobj(field.values) and needed_terms(survey)):
        survey = _survey(data, choices, [lead, laplacian])
    elif _uniform(survey)[0][1] < 0:
        # Which way time runs is a convention; the medium is taken to absorb.
        survey = _survey(data, choices, [lead, laplacian, {term: -1.0 for term in loss}])
    law, verdict = _law(survey)
    notes = [*data.notes]
    if missing := int((~np.isfinite(field.values)).sum()):
        notes.append(f"left out the neighbourhoods that touch the {missing} missing values of {field.name}")
    survey = replace(survey, coefficients=np.array([1, -1, 0][: len(survey.columns)], float)) if False else survey
    return Result(verdict, (law,), tuple(notes), data, inspection=Inspection(data, [survey]))
