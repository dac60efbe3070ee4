"""Fitted laws as users read them: expanded terms, units, error bars and named constants."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..inet.design import as_matrix
from ..inet.fit import Fit
from ..inet.functions import IDENTITY, Monomial, spell
from ..inet.net import Net
from ..inet.stock import recognise
from ..inet.terms import LAPLACIAN, written_out

UnitProduct = Callable[[Iterable[tuple[str | None, float]]], str | None]


@dataclass(frozen=True)
class FittedTerm:
    """`coefficient` ± `stderr`, in `unit` (None if the data has none), times `term`."""

    term: str
    coefficient: float
    stderr: float
    unit: str | None


@dataclass(frozen=True)
class Quantity:
    """A named constant."""

    name: str
    value: float
    stderr: float
    unit: str | None


@dataclass(frozen=True)
class Window:
    """A neighbourhood's extent on one axis, and the degree to which its rows are exact."""

    axis: str
    samples: int
    length: float
    unit: str | None
    degree: int


@dataclass(frozen=True)
class Equation:
    """Terms that sum to zero; the first is the leading time derivative.

    `unexplained` is the share of that term's power that is left on held-out data, and `noise` is
    the share that the noise alone accounts for. `unknowns` are the values of the net's unknowns,
    which the user named if the law was `typed`. Large data fits runners-up only `on_sample`.
    """

    terms: tuple[FittedTerm, ...]
    name: str | None
    constants: tuple[Quantity, ...]
    unknowns: tuple[Quantity, ...]
    unexplained: float
    noise: float
    neighbourhood: tuple[Window, ...]
    on_sample: bool = False
    typed: bool = False

    def __getitem__(self, term: str) -> FittedTerm:
        return {each.term: each for each in self.terms}[term]


@dataclass(frozen=True)
class Law:
    """One equation for each explained field, and the net that they are read from.

    `standing` is "best", "rival" (fits as well), "refinement" (more terms) or "alternative".
    """

    equations: tuple[Equation, ...]
    net: Net
    standing: str = "best"

    @property
    def unexplained(self) -> float:
        return max(equation.unexplained for equation in self.equations)

    def sympy(self) -> list[Any]:
        """The net's symbolic reading with the fitted values: expressions that vanish."""
        from ..inet.symbolic import equations

        return equations(self.net, {q.name: q.value for e in self.equations for q in e.unknowns})

    def to_dict(self) -> dict[str, Any]:
        equations = [asdict(equation) for equation in self.equations]
        return {
            "standing": self.standing,
            "unexplained": self.unexplained,
            "equations": equations,
            "net": self.net.to_dict(),
        }


def equation_of(fit: Fit, unknowns: Sequence[str], combine: UnitProduct) -> Equation:
    """`unknowns` names the columns after the first; `combine` multiplies units."""
    reading = fit.design.reading
    data, space = reading.observation.data, reading.observation.space
    monomials, mixing = as_matrix([written_out(column, space) for column in fit.columns])
    order = sorted(range(len(monomials)), key=lambda i: (i > 0, *_simplicity(monomials[i])))
    lead = max(
        range(len(monomials)), key=lambda i: (mixing[i, 0] != 0, _time_order(monomials[i]), -i)
    )
    order = [lead, *(i for i in order if i != lead)]
    monomials, mixing = [monomials[i] for i in order], mixing[order] / mixing[lead, 0]
    values, covariance = mixing @ fit.coefficients, mixing @ fit.covariance @ mixing.T
    errors = np.sqrt(np.diag(covariance).clip(0))

    units = {letter: axis.unit for axis in data.axes for letter in axis.name}
    units |= {field.name: field.unit for field in data.fields}
    units[LAPLACIAN] = combine([(units[space[0]], 2)]) if space else None

    def dimensions(monomial: Monomial, sign: int) -> list[tuple[str | None, float]]:
        factors = [f for f in monomial if f.kind in (IDENTITY, "abs")]
        own = [(units[f.argument.name], sign * f.power) for f in factors]
        return own + [(units[d], -sign * f.power) for f in factors for d in f.argument.along]

    def unit_of(monomial: Monomial) -> str | None:
        parts = dimensions(monomials[0], 1) + dimensions(monomial, -1)
        # A field inside a sine is an angle, whether or not the file says so.
        angles = {f.argument.name for m in monomials for f in m if f.kind in ("sin", "cos")} & set(
            reading.observation.fields
        )
        known = all(axis.unit is not None for axis in data.axes)
        return combine([(u or "", p) if angles else (u, p) for u, p in parts]) if known else None

    terms = [
        FittedTerm(spell(m), float(v), float(e), unit_of(m))
        for m, v, e in zip(monomials, values, errors, strict=True)
    ]
    named = [
        Quantity(
            name,
            float(fit.coefficients[j]),
            float(fit.errors[j]),
            terms[int(np.flatnonzero(mixing[:, j])[0])].unit,
        )
        for j, name in enumerate(unknowns, 1)
    ]
    title, constants = _meaning(monomials, terms, covariance, len(space), combine)
    windows = [
        Window(a.name, s.window, s.window * a.step, a.unit, s.degree)
        for a, s in zip(data.axes, reading.scale, strict=True)
    ]
    return Equation(
        tuple(terms),
        title,
        constants,
        tuple(named),
        *fit.held_out,
        (*windows[1:], windows[0]),
    )


def _time_order(monomial: Monomial) -> int:
    return max((factor.argument.along.count("t") for factor in monomial), default=0)


def _simplicity(monomial: Monomial) -> tuple[bool, int, float]:
    derivatives = sum(len(f.argument.along) + f.argument.along.count(LAPLACIAN) for f in monomial)
    return not monomial, derivatives, sum(factor.power for factor in monomial)


def _meaning(
    monomials: list[Monomial],
    terms: list[FittedTerm],
    covariance: np.ndarray,
    dimension: int,
    combine: UnitProduct,
) -> tuple[str | None, tuple[Quantity, ...]]:
    if len({factor.argument.name for monomial in monomials for factor in monomial}) > 1:
        return None, ()
    on_a_line = {"u_xx": "lap(u)", "u_xxxx": "lap(lap(u))"} if dimension == 1 else {}
    spelled = [
        spell(tuple(f._replace(argument=f.argument._replace(name="u")) for f in m))
        for m in monomials
    ]
    names = [on_a_line.get(name, name) for name in spelled]
    values = np.array([term.coefficient for term in terms])
    match = recognise(dict(zip(names, values, strict=True)))
    if match is None:
        return None, ()
    constants = []
    for constant in match[1]:
        steps = 1e-6 * abs(values) + 1e-300
        value, *moved = (
            constant.value(dict(zip(names, v, strict=True)))
            for v in (values, *(values + np.diag(steps)))
        )
        slopes = (np.array(moved) - value) / steps
        unit = combine([(terms[names.index(constant.term)].unit, constant.power)])
        constants.append(
            Quantity(
                constant.name,
                float(value),
                float(np.sqrt(max(slopes @ covariance @ slopes, 0))),
                unit,
            )
        )
    return match[0].title, tuple(constants)
