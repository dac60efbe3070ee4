"""From fits to laws: expanded terms, units, error bars and named constants."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ..dec import Measurement
from ..inet.algebra import linear_combination
from ..inet.design import as_matrix
from ..inet.dimensions import Dimension, Dimensions
from ..inet.fit import Fit
from ..inet.functions import Factor, Monomial, Unknown, arguments, factors_within, renamed, spell
from ..inet.links import link_of, resolved
from ..inet.sharing import with_error_bar
from ..inet.solution import Solution
from ..inet.stock import recognise
from ..inet.terms import LAPLACIAN, Column, Jet, Term, time_order, written_out
from .laws import Equation, FittedTerm, Law, Quantity, Window
from .speeds import wave_speeds

UnitProduct = Callable[[Iterable[tuple[str | None, float]]], str | None]

_ONE = Term(())


class Units:
    """The units that some equations give their coefficients; `combine` multiplies units."""

    def __init__(
        self,
        sums: Sequence[Column],
        data: Measurement,
        combine: UnitProduct,
        pure: Iterable[Unknown] = (),
    ) -> None:
        given = [({Term((Factor(unknown),)): 1.0}, {}) for unknown in pure]
        self.dimensions, self.combine = Dimensions(sums, data.space, given), combine
        self._known = all(axis.unit is not None for axis in data.axes)
        self._units = {letter: axis.unit for axis in data.axes for letter in axis.name}
        self._units |= {field.name: field.unit for field in data.fields}
        # A field inside a sine is an angle, whether or not the file says so.
        for factor in (f for column in sums for t in column for f in factors_within(t.function)):
            if factor.kind in ("sin", "cos") and isinstance(jet := factor.argument, Jet):
                self._units[jet.name] = self._units[jet.name] or ""

    def spell(self, dimension: Dimension | None) -> str | None:
        if dimension is None or not self._known:
            return None
        return self.combine((self._units[name], power) for name, power in dimension.items())

    def of(self, above: Term, below: Term = _ONE) -> str | None:
        """The unit of a quotient; None if the data does not give it."""
        if not self._known:
            return None
        first, second = self.dimensions.of(above), self.dimensions.of(below)
        if first is None or second is None:
            return None
        return self.spell(linear_combination([(first, 1), (second, -1)]))


def units_of(solution: Solution, data: Measurement, combine: UnitProduct) -> Units:
    given = {name: form for name, form in solution.forms.items() if name not in solution.learnt}
    balances = (
        solution.unfolding.value(v.name) for v in solution.unfolding.net.with_role("balance")
    )
    sums = [resolved(column, given) for parts in balances for column in parts.values()]
    gauge = solution.estimates.gauge
    links = {Unknown(link_of(u.name)) for u in gauge if link_of(u.name) in solution.learnt}
    return Units(sums, data, combine, gauge | links)


def law_of(solution: Solution, data: Measurement, combine: UnitProduct) -> Law:
    estimates, units, equations = solution.estimates, units_of(solution, data, combine), []
    for fit, parts in zip(solution.fits, solution.parts(), strict=True):
        values = np.array(list(map(estimates.of, parts)))
        linear = list(parts.values()), values, estimates.covariance_of(list(parts))
        on_sample = fit.design.reading.observation.data.shape != data.shape
        equations.append(replace(_equation(fit, *linear, units), on_sample=on_sample))
    speeds = tuple(wave_speeds(solution, data.space, units.spell)) if data.space else ()
    unknowns = tuple(_unknowns(solution, units))
    return Law(tuple(equations), solution, data, unknowns=unknowns, constants=speeds)


def _unknowns(solution: Solution, units: Units) -> Iterable[Quantity]:
    estimates = solution.estimates
    for unknown, product in estimates.stands_for.items():
        if link_of(unknown.name) in solution.learnt:
            continue
        # An unknown that stands squared may have no real value.
        value = estimates.values[unknown]
        power = 1 if abs(value.imag) <= 1e-9 * abs(value) else 2
        key = tuple(factor._replace(power=power * factor.power) for factor in product)
        yield Quantity(
            _quotient(key), estimates.of(key), estimates.error_of(key), units.of(Term(key))
        )


def _quotient(key: Monomial) -> str:
    above = tuple(factor for factor in key if factor.power > 0)
    below = [spell((f._replace(power=-f.power),)) for f in key if f.power < 0]
    return "/".join([spell(above), *below])


def _equation(
    fit: Fit, columns: Sequence[Column], values: np.ndarray, covariance: np.ndarray, units: Units
) -> Equation:
    reading = fit.design.reading
    data, space = reading.observation.data, reading.observation.space
    shown, mixing = as_matrix(written_out(columns, space))
    lead = max(
        range(len(shown)),
        key=lambda i: (mixing[i, 0] != 0, time_order(shown[i]), -i),
    )
    order = sorted(range(len(shown)), key=lambda i: (i != lead, *_simplicity(shown[i].function)))
    shown, mixing = [shown[i] for i in order], mixing[order] / (mixing[lead] @ values)
    values, covariance = mixing @ values, mixing @ covariance @ mixing.T
    errors = np.sqrt(np.diag(covariance).clip(0))
    terms = [
        FittedTerm(str(term), float(v), float(e), units.of(shown[0], term))
        for term, v, e in zip(shown, values, errors, strict=True)
    ]
    title, constants = _recognised(
        [term.function for term in shown], terms, covariance, len(space), units.combine
    )
    windows = [
        Window(a.name, s.window, s.window * a.step, a.unit, s.degree)
        for a, s in zip(data.axes, reading.scale, strict=True)
    ]
    return Equation(tuple(terms), title, constants, *fit.held_out, (*windows[1:], windows[0]))


def _simplicity(monomial: Monomial) -> tuple[bool, int, float]:
    derivatives = sum(len(jet.along) + jet.along.count(LAPLACIAN) for jet in arguments(monomial))
    return not monomial, derivatives, sum(factor.power for factor in monomial)


def _recognised(
    monomials: list[Monomial],
    terms: list[FittedTerm],
    covariance: np.ndarray,
    dimension: int,
    combine: UnitProduct,
) -> tuple[str | None, tuple[Quantity, ...]]:
    if len({jet.name for monomial in monomials for jet in arguments(monomial)}) > 1:
        return None, ()
    on_a_line = {"u_xx": "lap(u)", "u_xxxx": "lap(lap(u))"} if dimension == 1 else {}
    spelled = [spell(renamed(m, lambda jet: jet._replace(name="u"))) for m in monomials]
    names = [on_a_line.get(name, name) for name in spelled]
    values = np.array([term.coefficient for term in terms])
    match = recognise(dict(zip(names, values, strict=True)))
    if match is None:
        return None, ()
    constants = (
        Quantity(
            each.name,
            *with_error_bar(
                lambda v, each=each: each.value(dict(zip(names, v, strict=True))),
                values,
                covariance,
            ),
            combine([(terms[names.index(each.term)].unit, each.power)]),
        )
        for each in match[1]
    )
    return match[0].title, tuple(constants)
