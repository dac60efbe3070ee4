"""A fitted link as a function: its values, its error bars, and the simplest formula for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from ..dec import InputError
from ..inet.algebra import substitute
from ..inet.evaluation import evaluate
from ..inet.functions import Factor, Polynomial, Unknown, atoms, partial_of_sum, renamed, spell_sum
from ..inet.links import INPUTS, parse_functions
from ..inet.sharing import Estimates
from ..inet.solution import Solution, calls_in
from ..inet.terms import Term
from ..inet.unfolding import balances_of
from ..search.meaning import Units

FORMULAS = (
    *("a", "a*x", "a*x**2", "a*x**3", "a*sin(x)", "a*x*abs(x)"),
    *("a + b*x", "a + b*x**2", "a*x + b*x**3", "a*exp(b*x)", "a*x**b", "a/(1 + b*x)"),
    *("a*x/(1 + b*x)", "a*tanh(b*x)", "a*sin(b*x)", "a*x/sqrt(1 - b*x**2)"),
    *("a + b*x + c*x**2", "a + b*exp(c*x)", "a + b*tanh(c*x)", "a*sin(b*x + c)"),
    *("a + b*x + c*x**2 + d*x**3", "a + b*tanh(c*x + d)"),
)
_POINTS = 41
_RARE = 0.01
"""The share of the samples at each end of a range, which are too few to fix a curve."""
_SIGMAS = 2.0
_CLOSE = 1e-3
"""A formula this near to a curve, relative to its size, is as good as exact."""
_FAR = 5e-3
"""Wide error bars move a curve as a whole, and excuse no change of its shape."""


class Formula(NamedTuple):
    """`deviation` is the largest distance from the curve, relative to the curve's largest value."""

    text: str
    deviation: float
    within_errors: bool


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """A link `name` of some `inputs`. It is known only within `ranges`, which the data covers."""

    name: str
    inputs: tuple[str, ...]
    ranges: np.ndarray
    unit: str | None
    input_units: tuple[str | None, ...]
    form: Polynomial
    estimates: Estimates

    def __call__(self, *inputs: ArrayLike) -> np.ndarray:
        return self._at(self.form, inputs, self.estimates.values)

    def stderr(self, *inputs: ArrayLike) -> np.ndarray:
        values = self.estimates.values
        slopes = np.stack(
            [
                value.real * self._at(partial_of_sum(self.form.items(), unknown), inputs, values)
                for unknown, value in values.items()
            ],
            axis=-1,
        )
        return np.sqrt((slopes @ self.estimates.covariance * slopes).sum(axis=-1).clip(0))

    def table(self, points: int = _POINTS) -> pd.DataFrame:
        """Values and standard errors at even steps of each input."""
        grid = [
            x.ravel()
            for x in np.meshgrid(*(np.linspace(low, high, points) for low, high in self.ranges))
        ]
        places = dict(zip(self.inputs, grid, strict=True))
        return pd.DataFrame(places | {self.name: self(*grid), "stderr": self.stderr(*grid)})

    def distil(self, formulas: str | Sequence[Any] = FORMULAS) -> Formula:
        """The formula in x with the fewest unknowns that stays within the curve's error bars.

        If none does, the closest is returned.
        """
        if len(self.inputs) > 1:
            raise InputError(f"{self.name} has several inputs; give its formula to `fit` instead")
        x, y, errors = self.table().to_numpy().T
        errors = errors.clip(*np.multiply((_CLOSE, _FAR), abs(y).max() + 1e-300))
        trials = [self._nearest(form, x, y, errors) for form in parse_functions(formulas)[0]]
        return min(trials, key=lambda trial: trial[0])[1]

    def figure(self) -> Any:
        """A Matplotlib figure of the curve with its 95% band."""
        from ..view.curves import curves_figure

        return curves_figure([self])

    def to_dict(self) -> dict[str, Any]:
        table = self.table(_POINTS if len(self.inputs) == 1 else 7)
        formula = self.distil()._asdict() if len(self.inputs) == 1 else None
        return {"unit": self.unit, "table": table.to_dict("list"), "formula": formula}

    def __repr__(self) -> str:
        head = f"{self.name}({', '.join(self.inputs)})"
        if len(self.inputs) != 1:
            return f"{head}, a table in the result"
        formula, ((low, high),) = self.distil(), self.ranges
        unit, own = [f" {unit}" if unit else "" for unit in (self.unit, *self.input_units)]
        return (
            f"{head} ≈ {formula.text}{unit} for {self.inputs[0]} from {low:.4g} to {high:.4g}{own}"
            + f" (within {formula.deviation:.1%} of the fitted curve)"
            * (formula.deviation > _CLOSE)
        )

    def _at(self, form: Polynomial, inputs: Sequence[ArrayLike], values: Any) -> np.ndarray:
        if len(inputs) != len(self.inputs):
            raise InputError(f"{self.name} is a function of {', '.join(self.inputs)}")
        given = [torch.tensor(x, dtype=torch.float64) for x in np.broadcast_arrays(*inputs)]

        def valued(atom: Any) -> Any:
            unknown = isinstance(atom, Unknown)
            return (
                Unknown(atom.name, torch.tensor(np.real(values.get(atom, 0.0))))
                if unknown
                else atom
            )

        parts = [(renamed(function, valued), weight) for function, weight in form.items()]
        return (
            evaluate(parts, dict(zip(INPUTS, given, strict=False)).__getitem__)
            .expand_as(given[0])
            .numpy()
        )

    def _nearest(
        self, form: Polynomial, x: np.ndarray, y: np.ndarray, errors: np.ndarray
    ) -> tuple[tuple[bool, int, float], Formula]:
        """A formula's rank and its text. Its unknowns that only multiply are solved for."""
        unknowns = list(dict.fromkeys(u for function in form for u in atoms(function, Unknown)))
        slopes = {unknown: partial_of_sum(form.items(), unknown) for unknown in unknowns}
        outer = [u for u in unknowns if all(u not in atoms(f, Unknown) for f in slopes[u])]
        inner = [unknown for unknown in unknowns if unknown not in outer]

        def solved(trial: np.ndarray) -> tuple[dict[Unknown, float], np.ndarray]:
            values = dict(zip(inner, trial, strict=True))
            parts = [self._at(each, [x], values) for each in (form, *(slopes[u] for u in outer))]
            if not abs(np.array(parts)).max() < 1e100:
                return values, np.full(len(x), 1e12)
            matrix = np.reshape(parts[1:], (-1, len(x))) / errors
            sizes, rest = np.linalg.norm(matrix, axis=1) + 1e-300, (y - parts[0]) / errors
            weights = np.linalg.lstsq(matrix.T / sizes, rest)[0] / sizes
            return values | dict(zip(outer, weights, strict=True)), weights @ matrix - rest

        best, size = np.zeros(0), abs(x).max()
        if inner:
            scales = size ** -np.arange(3.0)
            starts = np.random.default_rng(0).normal(0, 1.5, (30, len(inner)))
            starts *= scales[np.random.default_rng(1).integers(3, size=starts.shape)]
            first = min(starts, key=lambda trial: np.linalg.norm(solved(trial)[1]))
            best = (
                first
                * least_squares(lambda z: solved(first * z)[1], np.ones(len(inner)), max_nfev=25).x
            )
        values, misfit = solved(best)
        fits = bool(abs(misfit).max() < _SIGMAS * 1.5 and np.mean(misfit**2) < _SIGMAS)
        name = Unknown(f"({self.inputs[0]})" if " " in self.inputs[0] else self.inputs[0])
        numbers = {u: {(): float(f"{value:.5g}")} for u, value in values.items()}
        text = spell_sum(
            substitute(form.items(), (numbers | {INPUTS[0]: {(Factor(name),): 1.0}}).get).items()
        )
        deviation = float(abs(misfit * errors).max() / (abs(y).max() or 1))
        return (not fits, len(unknowns) * fits, float(misfit @ misfit)), Formula(
            text, deviation, fits
        )


def curves_of(solution: Solution, units: Units) -> dict[str, Curve]:
    """A curve for each named link, with the inputs of its first use."""
    curves = {}
    for call in reversed(calls_in(balances_of(solution.unfolding))):
        ranges = np.quantile(solution.inputs[call.name].numpy(), (_RARE, 1 - _RARE), axis=0).T
        form = solution.forms[call.name]
        own = (Factor(Unknown(call.name)),) if call.name in solution.learnt else None
        inputs = dict(zip(INPUTS, map(dict, call.inputs), strict=False))
        first = own or next(iter(substitute(form.items(), inputs.get)), ())
        curves[call.name] = Curve(
            call.name,
            tuple(map(spell_sum, call.inputs)),
            ranges,
            units.of(Term(first)),
            tuple(units.of(Term(part[0][0])) for part in call.inputs),
            form,
            solution.estimates,
        )
    return dict(sorted(curves.items()))
