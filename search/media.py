"""Laws in a medium that varies: which terms they need, and what the data supports."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from ..inet.fit import MOST_UNEXPLAINED, Fit
from ..inet.local import LocalDesign
from ..inet.medium import Medium
from ..inet.regression import inverse
from ..inet.terms import Column, order_in_time
from .by_noise import CHI_SQUARE_PER_PENALTY
from .survey import Survey
from .verdicts import Verdict

_NOISE_SLACK, _DISCRETISATION = 0.06, 5e-4
_LEAST_GAIN, _LEAST_SHARE = 0.3, 2e-5
_LEAST_INFORMED = 0.1
_SIGNIFICANT, _LEAST_VARIATION, _LEAST_PART = 4.0, 0.004, 0.05
_SPOT = 0.02
_RUNS = 32


def verdict_on_share(left: float, noise: float, testable: float = 1.0) -> Verdict:
    """For shares of the signal. A map fits all but the `testable` share whatever the law."""
    excess = left - (1 + _NOISE_SLACK) * noise
    if excess > MOST_UNEXPLAINED * testable or noise > testable:
        return "none"
    return "law" if excess < min(_DISCRETISATION, 0.02 * testable) else "approximate"


def verdict_on_map(survey: Survey, given: bool) -> Verdict:
    """What the mapped law supports. A law that was not `given` needs several frequencies."""
    medium, _, left, noise = survey.mapped
    ratios = medium.estimate[0][0][medium.informed] / medium.uniform[0]
    if medium.informed.mean() < _LEAST_INFORMED or np.mean(ratios > 0) < 0.95:
        return "none"
    lead = (medium.design.values[0] ** 2).sum(1).sort(descending=True).values
    free = 1 if given else order_in_time(survey.columns[0])
    return verdict_on_share(left, noise, float(lead[free:].sum() / lead.sum()))


def needed_terms(survey: Survey) -> list[int]:
    """Which columns after the first two a law needs, once the ratio of those two may vary."""
    snapshots = survey.snapshots
    design = LocalDesign.of(snapshots, survey.scale)
    design = design.without(~survey.overall.design.used)
    clean = design.gram - design.noise_gram
    # Each node's own coefficient takes what it can; the other terms must explain the rest.
    lead = clean[0, 1:] / np.sqrt(np.maximum(clean[0, 0], design.gram[0, 0] / 2) + 1e-300)
    local = clean[1:, 1:] - lead[:, None] * lead
    form, signal, noise = local.sum(axis=2), clean[1, 1].sum(), design.noise_gram[1, 1].sum()
    chance = CHI_SQUARE_PER_PENALTY * design.correlation / snapshots.modes / design.used.sum()

    def left(kept: Sequence[int]) -> float:
        return float(form[0, 0] - form[0, kept] @ inverse(form[np.ix_(kept, kept)]) @ form[kept, 0])

    def gain(j: int, kept: list[int]) -> float:
        everywhere = (left(kept) if kept else form[0, 0]) - left([*kept, j])
        column = survey.columns[j + 1]
        if kept or any(term.along != "t" for term in column):
            return everywhere
        # A loss may be confined to a patch. It is in quadrature with what a speed can do.
        medium = Medium(design, 1)
        cross, own = medium.pooled(
            np.stack([local[0, j], design.gram[j + 1, j + 1]]), medium.widths[-1] / 4
        )
        return max(everywhere, float((cross**2 / (own + 1e-300)).sum()))

    kept: list[int] = []
    excess = form[0, 0]
    while others := [j for j in range(1, len(form)) if j not in kept]:
        best = max(others, key=lambda j: gain(j, kept))
        least = max(
            _LEAST_GAIN * excess,
            _LEAST_SHARE * signal,
            chance * (noise + max(excess, 0)),
            0.01 * noise,
        )
        if (gained := gain(best, kept)) < least:
            break
        kept, excess = [*kept, best], excess - gained
    return sorted(j + 1 for j in kept)


def main_column(fit: Fit) -> int | None:
    """The column with a derivative in space that adds most to a fit."""
    sizes = abs(fit.coefficients) * np.sqrt(np.diag(_own_gram(fit)).clip(0))
    in_space = [any(term.along.strip("t") for term in column) for column in fit.columns]
    return max(compress(range(1, len(sizes)), in_space[1:]), key=sizes.__getitem__, default=None)


def _own_gram(fit: Fit) -> np.ndarray:
    back = np.linalg.inv(fit.design.basis)
    return back.T @ fit.design.gram @ back


def is_in_space(columns: Sequence[Column]) -> bool:
    return any(term.along.strip("t") for column in columns for term in column)


def _by_place(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The lead and the residual, by row in time and row in space."""
    design, count = fit.design, fit.design.reading.shape[0]
    lead, residual = design.values[0], design.residual(fit.estimate.coefficients)
    return lead.numpy().reshape(count, -1), residual.numpy().reshape(count, -1)


def variation(fit: Fit) -> float:
    """The relative spread of the coefficient over space that a fit's residual points to, or 0.

    Each place is fitted twice, on the two halves of its signal. Noise differs between them.
    """
    lead, residual = _by_place(fit)
    run = -(-len(lead) // _RUNS)
    runs = [slice(start, start + run) for start in range(0, len(lead), run)]
    squares, pulls = (
        np.array([np.einsum("tn,tn->n", lead[own], other[own]) for own in runs])
        for other in (lead, residual)
    )
    # Where there is only noise, the lead and the residual share it in both halves alike.
    shared = fit.design.noise_gram[0] @ fit.estimate.coefficients / lead.size
    pulls -= shared * np.array([len(lead[own]) for own in runs])[:, None]
    power = squares.cumsum(0)
    weights = power[-1]
    early, late = (power < 0.45 * weights), (power - squares > 0.55 * weights)
    scores = [np.einsum("tn,tn->n", pulls, half) for half in (early, late)]
    totals = [np.einsum("tn,tn->n", squares, half) for half in (early, late)]
    first, second = (
        s - t * s.sum() / (t.sum() + 1e-300) for s, t in zip(scores, totals, strict=True)
    )
    products = first * second / (weights + 1e-300)
    size = float((totals[0] * totals[1] / (weights + 1e-300)).sum()) + 1e-300
    overlap = len(products) / np.prod(fit.design.reading.independent_by_axis[1:])
    squared = products.sum() / size
    significant = products.sum() > _SIGNIFICANT * np.sqrt(
        overlap * products.clip(max=0) @ products.clip(max=0) * 2
    )
    least = max(_LEAST_VARIATION**2, _LEAST_PART * (fit.share - fit.noise_share))
    return float(np.sqrt(squared)) if significant and squared > least else 0.0


def is_spotted(fit: Fit) -> bool:
    """Whether much of a residual beyond noise lies in a spot where the field is strongest."""
    if fit.limit != "model" and fit.design.reading.observation.data.sites:
        return False  # a mesh's patches differ in their noise and in their own errors
    lead, residual = (np.einsum("tn,tn->n", values, values) for values in _by_place(fit))
    worst = np.argsort(-residual)[: max(1, int(_SPOT * len(residual)))]
    excess = residual - np.median(residual)
    return bool(excess[worst].sum() > 0.1 * residual.sum() and lead[worst].max() > 0.3 * lead.max())
