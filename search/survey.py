"""One law over the whole of a scan: its maps, its flaws and its sources."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ..inet.divergence import compare_forms
from ..inet.local import LocalDesign, quiet_spread, scale_at
from ..inet.medium import Medium, pivot_of
from ..inet.record import Record
from ..inet.scale import Scale
from ..inet.snapshots import Snapshots
from ..inet.terms import Column
from .flaws import Flaw, deviation, find_flaws, least_contrast, threshold
from .sources import Source, find_sources

Form = Literal["uniform", "plain", "divergence", "undecided"]
"""How the coefficient enters: as a constant, as κ(x) lap(u), as div(κ(x) grad u), or either way."""

_FOR_DIVERGENCE, _FOR_PLAIN = 4.0, 10.0
"""Noise costs the divergence form's map more, so losing counts for less than winning."""
_LEAST_GAIN = 0.1
_LEAST_MODES, _CHANCE = 4, 3.0


class Mapped(NamedTuple):
    """`left` and `noise` are the shares of the pivot that the maps leave, and that noise would."""

    medium: Medium
    form: Form
    left: float
    noise: float


@dataclass(frozen=True, eq=False)
class Survey:
    """`coefficients` are the uniform fit's. With `fixed`, the user chose the neighbourhoods."""

    record: Record
    columns: Sequence[Column]
    coefficients: np.ndarray
    fixed: bool = False

    @cached_property
    def snapshots(self) -> Snapshots:
        return self.record.snapshots(self.columns)

    @cached_property
    def sides(self) -> Snapshots:
        """The law as two columns: its lead, and the rest with their uniform coefficients."""
        mixing = self.snapshots.mixing
        if mixing.shape[1] == 2:
            return self.snapshots
        rest = mixing[:, 1:] @ self.coefficients[1:]
        return self.snapshots.with_columns(self.snapshots.keys, np.c_[mixing[:, 0], rest])

    @cached_property
    def spread(self) -> float:
        return quiet_spread(self.sides, self.record.like, 1)

    @property
    def scale(self) -> Scale:
        return (
            self.record.like if self.fixed else scale_at(self.sides, self.record.like, self.spread)
        )

    @cached_property
    def _everywhere(self) -> Medium:
        return Medium(LocalDesign.of(self.sides, self.scale), 1)

    @cached_property
    def sources(self) -> list[Source]:
        return find_sources(self._everywhere, self.record, self.columns[0])

    def _clear_of_sources(self, medium: Medium) -> Medium:
        if not self.sources:
            return medium
        inside = np.any([source.nodes for source in self.sources], axis=0)
        return Medium(medium.design.without(inside), medium.pivot)

    @cached_property
    def overall(self) -> Medium:
        """The medium with one unknown: the ratio of the law's two sides."""
        return self._clear_of_sources(self._everywhere)

    @cached_property
    def mapped(self) -> Mapped:
        """Every coefficient's map, in the form that fits."""
        medium = self.overall
        if self.sides is not self.snapshots:
            design = LocalDesign(self.snapshots, medium.design.nodes, medium.design.used)
            medium = Medium(design, pivot_of(self.snapshots))
        informed = medium.informed
        signal = max(float(medium.signal[informed].sum()), 1e-300)
        left, noise = (
            float(power[informed].sum()) / signal for power in medium.power(medium.estimate[0])
        )
        varying = next((j for j in range(len(medium.others)) if _varies(medium, j)), None)
        if varying is None or not self._is_real(medium):
            return Mapped(medium, "uniform", left, noise)
        if varying:
            return Mapped(medium, "plain", left, noise)
        forms = compare_forms(medium)
        if forms is None:
            return Mapped(medium, "plain", left, noise)
        plain, other = (each / signal for each in forms.left)
        # Where neither form is exact, a slight gain tells more about what both lack.
        matters = abs(plain - other) > _LEAST_GAIN * (max(plain, other) - noise)
        if matters and forms.preference > _FOR_DIVERGENCE:
            return Mapped(forms.divergence, "divergence", other, noise)
        decided = matters and forms.preference < -_FOR_PLAIN
        return Mapped(medium, "plain" if decided else "undecided", min(left, plain), noise)

    def _is_real(self, medium: Medium) -> bool:
        """What a law lacks, such as a second kind of wave, also makes its coefficients vary."""
        uniform, left, noise = (
            power[medium.informed].sum()
            for power in (medium.power(medium.uniform)[0], *medium.power(medium.estimate[0]))
        )
        return (
            uniform - left > left - noise
            or medium.design.snapshots.modes < _LEAST_MODES
            or _predicts(medium)
            or any(flaw.evidence == "coefficient" for flaw in find_flaws(self.overall))
        )

    def flaws(self, mapped: bool) -> list[Flaw]:
        """With `mapped`, in the form that fits."""
        return find_flaws(self._searched(mapped))

    def ratios(self, mapped: bool) -> tuple[np.ndarray, np.ndarray]:
        """The map in which flaws are sought, and its errors, on the points that were inspected."""
        medium = self._searched(mapped)
        values, draws = (each[0] for each in medium.estimate)
        both = values, np.sqrt(np.einsum("kn,kn->n", draws, draws) / len(draws))
        values, errors = (np.where(medium.informed, each, np.nan) for each in both)
        return medium.design.nodes.on_points(values), medium.design.nodes.on_points(errors)

    def _searched(self, mapped: bool) -> Medium:
        return self.mapped.medium if mapped and self.sides is self.snapshots else self.overall


def _predicts(medium: Medium) -> bool:
    """Whether, at some width, the map of half of the modes beats a constant on the other half.

    It does if the halves' maps correlate by more than a half, and by more than chance.
    """
    design, informed = medium.design, medium.informed
    # A wave's sine and cosine are neighbouring modes, and share their errors.
    first = np.isin(np.arange(design.snapshots.modes) % 8, (0, 1, 6, 7))
    halves = [
        Medium(replace(design, snapshots=design.snapshots.of_modes(modes)), medium.pivot)
        for modes in (first, ~first)
    ]
    block, dimension = np.ix_(medium.others, medium.others), design.nodes.dimension
    for width in medium.widths[1:]:
        one, other = (medium.pooled(half.design.gram[block], width) for half in halves)
        # Only where both halves hold waves can one test the other.
        a, b = (np.einsum("aan->an", gram) for gram in (one, other))
        weights = (a * b / (a + b + 1e-300))[:, informed]
        changes = np.stack([half.fit(width)[:, informed] for half in halves])
        changes -= (weights * changes).sum(2, keepdims=True) / weights.sum(1, keepdims=True)
        products = np.einsum("ian,jan,an->aij", changes, changes, weights)
        correlations = products[:, 0, 1] / np.sqrt(products[:, 0, 0] * products[:, 1, 1] + 1e-300)
        patch = (2 * np.pi * (width**2 + design.nodes.spread**2)) ** (dimension / 2)
        patches = weights.sum(1) ** 2 / np.square(weights).sum(1) / patch
        if (correlations > np.tanh(_CHANCE / np.sqrt(patches)).clip(0.5)).any():
            return True
    return False


def _varies(medium: Medium, unknown: int) -> bool:
    """Whether an unknown departs from its uniform value anywhere, by enough to matter."""
    powers, least = np.einsum("aan->a", medium.design.gram), threshold(medium)
    floor = least_contrast(medium) * np.sqrt(powers[medium.pivot] / powers[medium.others[unknown]])
    for level in medium.levels[:-1]:
        change = abs(level.values[unknown] - medium.uniform[unknown])
        if (medium.informed & (change > floor + least * deviation(medium, level, unknown))).any():
            return True
    return False
