"""The Helmholtz law for one field at a single frequency: the wave equation with time in radians."""

from dataclasses import replace

import numpy as np

from ..dec import InputError, Measurement
from ..inet.functions import Unknown
from ..inet.medium import ROWS_ERROR, Medium
from ..inet.parse import parse_law
from ..inet.record import AtOneFrequency
from ..inet.scale import Choices
from ..inet.sharing import Estimates
from ..inet.solution import Solution
from ..inet.terms import Column, linear_term
from ..inet.unfolding import Unfolding
from ..meshes.units import combine
from ..search.laws import Equation, FittedTerm, Law, Quantity, Window
from ..search.meaning import with_error_bar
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
    elif _coefficients(_uniform(survey))[0][2] < 0:
        # Which way time runs is a convention; the medium is taken to absorb.
        survey = _survey(data, choices, [lead, laplacian, dict.fromkeys(loss, -1.0)])
    medium, notes = _uniform(survey), [*data.notes]
    signal = max(medium.signal.sum(), 1e-300)
    left, noise = (float(power.sum() / signal) for power in medium.power(medium.uniform))
    if missing := int((~np.isfinite(field.values)).sum()):
        notes.append(f"left out the neighbourhoods that touch {missing} unmeasured points")
    waves = _coefficients(medium)[0][1] < 0
    verdict = verdict_on_share(left, noise) if waves else "none"
    laws = (_law(survey, medium, left, noise),) if waves else ()
    return Result(verdict, laws, tuple(notes), data, inspection=Inspection(data, [survey]))


def _check(data: Measurement, choices: Choices) -> None:
    if len(data.axes[0]) > 1:
        raise InputError(
            "the Helmholtz law is for one field at a single frequency; "
            "for a record in time, fit the law wave with --band"
        )
    field, *others = data.fields
    if others:
        names = ", ".join(field.name for field in data.fields)
        raise InputError(f"the Helmholtz law is about one field; choose among {names} with --field")
    if not data.space or min(axis.reach for axis in data.axes[1:]) < _LEAST_POINTS:
        raise InputError(f"the Helmholtz law needs {_LEAST_POINTS} points on each axis of space")
    if len(np.unique(field.values[np.isfinite(field.values)])) < 2:
        raise InputError(f"{field.name} is constant or missing, so it obeys no particular law")
    choices.check(data.axes[1:])


def _survey(data: Measurement, choices: Choices, columns: list[Column]) -> Survey:
    fixed = choices != Choices()
    like = tuple(choices.neighbourhood(axis, 2, 1.5, 1, False) for axis in data.axes[1:])
    return Survey(
        AtOneFrequency(data, like), columns, np.array([1.0, -1.0, 0.0])[: len(columns)], fixed
    )


def _uniform(survey: Survey) -> Medium:
    design = survey.overall.design
    return (
        survey.overall
        if len(survey.columns) == 2
        else Medium(replace(design, snapshots=survey.snapshots), 1)
    )


def _coefficients(medium: Medium) -> tuple[np.ndarray, np.ndarray]:
    """Of the columns, with 1 for the lead's; and their covariance."""
    level = medium.levels[-1]
    others = level.values[:, None] + level.draws * level.units[..., None]
    best, moved = (medium.completed(each)[..., 0] for each in (level.values, others))
    changes = moved / moved[0] - (best / best[0])[:, None]
    return best / best[0], changes @ changes.T / changes.shape[1]


def _law(survey: Survey, medium: Medium, left: float, noise: float) -> Law:
    data, (c, covariance) = survey.record.data, _coefficients(medium)
    u, length = data.fields[0].name, data.axes[1].unit
    # A misfit may lie along the law's own terms.
    systematic = np.r_[0, c[1:]] * (max(left - noise, 0) / 2 + ROWS_ERROR)
    covariance = covariance + np.diag(systematic**2)
    lead = f"lap({u})" if len(data.space) > 1 else f"{u}_{2 * data.space}"
    terms, unit = [FittedTerm(lead, 1.0, 0.0, length and "")], combine([(length, -2)])
    terms.append(FittedTerm(u, *with_error_bar(lambda c: -1 / c[1], c, covariance), unit))
    for weight in (w for column in survey.columns[2:] for w in column.values()):
        loss = with_error_bar(lambda c, w=weight: w * c[2] / c[1], c, covariance)
        terms.append(FittedTerm(f"sqrt(-1)*{u}", *loss, unit))
    constants = [
        Quantity(
            p.title, *with_error_bar(lambda c, p=p: abs(float(p.of(c))), c, covariance), p.unit
        )
        for p in properties(survey.columns, data)
    ]
    k = constants[0]
    constants.append(
        Quantity("wavelength", 2 * np.pi / k.value, 2 * np.pi * k.stderr / k.value**2, length)
    )
    windows = tuple(
        Window(axis.name, shape.window, shape.window * axis.step, axis.unit, shape.degree)
        for axis, shape in zip(data.axes[1:], survey.scale, strict=True)
    )
    equation = Equation(tuple(terms), "Helmholtz equation", tuple(constants), left, noise, windows)
    names = [name + "0" * (name == u) for name in ("k2", "loss")][: len(c) - 1]
    text = " + ".join([f"lap({u})", *map("{}*{}".format, names, (u, f"{u}_t"))]) + " = 0"
    net = parse_law(text, [u], data.space)
    values = {Unknown(n): complex(t.coefficient) for n, t in zip(names, terms[1:], strict=True)}
    relative = np.diag([(term.stderr / term.coefficient) ** 2 for term in terms[1:]])
    return Law((equation,), Solution(Unfolding(net), (), (), Estimates(values, relative)), data)
