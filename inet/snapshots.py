"""A record reduced to a few fields in space: its balance in time, under the test functions that
carry its signal. Waves need a few dozen of them, diffusion a few, and one frequency two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import comb, gcd, prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..dec import Axis, Measurement, Stencils
from ..dec.sites import Sites
from ..dec.underfit import cloud_differences, high_differences
from .banded import Banded
from .design import as_matrix
from .functions import Monomial
from .observation import Observation
from .terms import Column, linear_term

Space = tuple[Axis | Sites, ...]

_SAMPLE_POINTS, _FEW_POINTS = 3000, 1500
_SEGMENT_ROWS = 256
_MOST_MODES, _LEAST_MODES = 128, 24
_FAINTEST = 1e-5
_ABOVE_NOISE = 0.3
_DIFFERENCE_ORDER, _CLOUD_DEGREE = 10, 4
_RUNS, _TRIAL_RUNS, _RUN_ROWS = 500, 50, 4
_ROUNDING = 1e-16
_LEVEL_ROWS, _LEAST_LEVEL_ROWS, _LEVEL_SAMPLES = 160, 32, 4_000_000
_WHITE, _QUIETEST = 0.7, 0.01


class Key(NamedTuple):
    """One of the snapshots' parts, differentiated `along` directions of space."""

    part: int
    along: str


@dataclass(frozen=True, eq=False)
class Snapshots:
    """`values[part, mode]` is a field in space. A part is a function of the measured fields,
    differentiated in time; a mode is a test function in time.

    `mixing[i, j]` is the weight of `keys[i]` in column j of the law. `valid` marks measured points,
    and `variances` are their noise's, relative to each other. With `common`, what all points do
    together is set aside.
    """

    space: Space
    values: Tensor
    keys: list[Key]
    mixing: np.ndarray
    valid: np.ndarray
    variances: np.ndarray
    noise_gain: float = 1.0
    common: bool = False

    @staticmethod
    def of(
        observation: Observation,
        columns: Sequence[Column],
        time: Stencils,
        valid: np.ndarray,
        variances: np.ndarray,
        entries: int,
    ) -> "Snapshots":
        """The modes are the principal combinations of the rows in `time`: see `modes_within`."""
        data = observation.data
        terms, mixing = as_matrix([observation.terms_of(column) for column in columns])
        kinds = [(term.function, data.axes[0].layer(term.along)) for term in terms]
        parts = list(dict.fromkeys(kinds))
        keys = [
            Key(parts.index(kind), term.along.replace("t", ""))
            for kind, term in zip(kinds, terms, strict=True)
        ]
        sources = {function: _source(observation, function) for function, _ in parts}
        lead, layer = parts[keys[int(np.flatnonzero(mixing[:, 0])[0])].part]
        modes = _principal(sources[lead][0], time, layer, data.axes[1:], valid, variances)
        modes = modes[: modes_within(entries, valid.size)]
        values = torch.empty(len(parts), len(modes), *valid.shape, dtype=torch.float64)
        for function, source in sources.items():
            own = [index for index, part in enumerate(parts) if part[0] == function]
            tests = np.concatenate([modes @ time.matrix(parts[index][1]) for index in own])
            for index, image in zip(own, _projected(tests, *source).chunk(len(own)), strict=True):
                values[index] = image
        gain = max(field.noise_gain for field in data.fields)
        common = any(profile.noise.common for profile in observation.profiles.values())
        return Snapshots(data.axes[1:], values, keys, mixing, valid, variances, gain, common)

    @property
    def modes(self) -> int:
        return self.values.shape[1]

    @cached_property
    def noise(self) -> np.ndarray:
        """The covariance, by (part, mode, part, mode), of what is unrelated between neighbours.

        It is measured in space, so noise may have any colour in time.
        """
        stacked = self.values.flatten(0, 1).numpy()
        rough = self.noise_gain * roughness(stacked, self.space, self.valid, self.variances)
        covariance = rough @ rough.T / max(rough.shape[1], 1)
        covariance += np.diag(_ROUNDING * self.power.ravel())
        return covariance.reshape(self.values.shape[:2] * 2)

    @cached_property
    def power(self) -> np.ndarray:
        """The mean square, by part and mode."""
        return self.values.flatten(2)[..., thinned(self.valid.size)].square().mean(2).numpy()

    def of_modes(self, chosen: np.ndarray) -> "Snapshots":
        """The snapshots of the modes in a mask."""
        other = replace(self, values=self.values[:, torch.from_numpy(chosen)])
        other.__dict__.update(noise=self.noise[:, chosen][..., chosen])
        return other

    def with_columns(self, keys: Sequence[Key], mixing: np.ndarray) -> "Snapshots":
        """Other columns of the same parts."""
        other = replace(self, keys=list(keys), mixing=mixing)
        other.__dict__.update(noise=self.noise, power=self.power)
        return other


def modes_within(entries: int, points: int) -> int:
    """How many of the strongest modes to keep, for a part to have about so many entries."""
    return max(entries // points, _LEAST_MODES)


def _source(observation: Observation, function: Monomial) -> tuple[np.ndarray, float]:
    """A function's values by time and space, and what is still to be subtracted from them."""
    if not function:
        return np.broadcast_to(1.0, observation.data.shape), 0.0
    for field in observation.data.fields:
        (own,) = (t for t in observation.terms_of({linear_term(field.name): 1.0}) if t.function)
        if own.function == function:
            return field.values, observation.centres[field.name]
    return observation.link(function).numpy(), 0.0


def _projected(tests: np.ndarray, values: np.ndarray, centre: float) -> Tensor:
    """Test functions in time, applied in the samples' own precision, which needs no copy."""
    sizes = abs(tests).max(axis=1, keepdims=True) + 1e-300
    samples = torch.from_numpy(np.require(values, requirements=["C", "W"])).flatten(1)
    images = (torch.from_numpy(tests / sizes).to(samples.dtype) @ samples).double()
    images.mul_(torch.from_numpy(sizes)).sub_(
        torch.from_numpy(centre * tests.sum(1, keepdims=True))
    )
    return images.view(-1, *values.shape[1:])


def _principal(
    values: np.ndarray,
    time: Stencils,
    layer: int,
    space: Space,
    valid: np.ndarray,
    variances: np.ndarray,
) -> np.ndarray:
    """Combinations of rows, (modes, rows), weighted by how far they stand above the noise."""
    points = np.flatnonzero(valid)
    points = points[thinned(len(points))]
    rows = Banded(time)
    smooth, rough = (
        rows.apply(torch.from_numpy(np.ascontiguousarray(lines, float)), layer, 0).numpy()
        for lines in (
            values[:, *np.unravel_index(points, valid.shape)],
            roughness(values, space, valid, variances),
        )
    )
    edges = np.linspace(0, len(time), 2 + len(time) // _SEGMENT_ROWS).astype(int)
    found = []
    for part in map(slice, edges, edges[1:]):
        total, noise = (x[part] @ x[part].T / max(x.shape[1], 1) for x in (smooth, rough))
        if len(points) < _FEW_POINTS:
            # Modes would otherwise seek out the chance lows of so rough an estimate.
            white = (time.matrix(layer)[part] @ time.matrix(layer)[part].T).toarray()
            noise = white * np.trace(noise) / np.trace(white)
        signals, vectors = np.linalg.eigh(total - noise)
        noises = ((noise @ vectors) * vectors).sum(axis=0)
        found += [(s, n, part, v) for s, n, v in zip(signals, noises, vectors.T, strict=True)]
    found.sort(key=lambda mode: -mode[0])
    least = _FAINTEST * found[0][0]
    # Marchenko and Pastur's bound on how far noise alone stands out among few points.
    chance = max(_ABOVE_NOISE, (1 + np.sqrt(np.diff(edges).max() / len(points))) ** 2 - 1)
    kept = [mode for mode in found if mode[0] > max(least, chance * mode[1])] or found[:1]
    kept = kept[:_MOST_MODES]
    modes = np.zeros((len(kept), len(time)))
    for mode, (signal, noise, part, vector) in zip(modes, kept, strict=True):
        mode[part] = vector * (np.sqrt(signal / (signal + noise)) if signal > 0 else 1)
    return modes


def thinned(size: int, count: int = _SAMPLE_POINTS) -> slice:
    """About `count` of so many points, at a step that falls on no regular line of a grid."""
    step = max(1, size // count)
    return slice(None, None, next(n for n in range(step, step + size + 1) if gcd(n, size) == 1))


def noise_variances(data: Measurement, instants: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The variance of each point's noise over the mean of all, by high differences in time.

    Differences in space would take a crack for noise. The variances are equal unless what the
    differences leave is unrelated between neighbours, as a signal is not.
    """
    time, equal = data.lines[0], np.ones(valid.shape)
    field, *others = data.fields
    if others or time.reach < _LEAST_LEVEL_ROWS:
        return equal
    count = np.clip(_LEVEL_SAMPLES // valid.size, 2 * _LEAST_LEVEL_ROWS, _LEVEL_ROWS)
    rows = high_differences(time, _DIFFERENCE_ORDER, max(len(time) // count, 1))
    kept = instants[rows.columns].all(axis=1)
    if kept.sum() < _LEAST_LEVEL_ROWS:
        return equal
    parts = zip(rows.starts[kept], rows.entries(0)[kept], strict=True)
    left = torch.cat(
        [_projected(w[None], field.values[n : n + rows.width], 0) for n, w in parts]
    ).numpy()
    variances = np.einsum("t...,t...->...", left, left) / len(left)
    if not (mean := variances[valid].mean()) > 0:
        return equal
    variances = np.where(valid, variances, mean).clip(_QUIETEST * mean)
    rough = roughness(left[:: len(left) // 8], data.axes[1:], valid, variances)
    return variances / mean if np.square(rough).sum() > _WHITE * rough.size else equal


def roughness(
    values: np.ndarray, space: Space, valid: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Differences in space that no resolved signal survives: (fields, samples).

    They are taken along the axis on which they are smallest, and noise of these `variances` gives
    them a variance of 1.
    """
    draw, choices = np.random.default_rng(0), []
    for index, axis in enumerate(space):
        members, rows = (
            _clouds(axis, draw)
            if isinstance(axis, Sites)
            else _runs(axis, index, valid.shape, draw)
        )
        if (kept := valid.ravel()[members].all(axis=1)).any():
            choices.append((members[kept], rows[kept]))

    def differences(members: np.ndarray, rows: np.ndarray) -> np.ndarray:
        near = np.moveaxis(values, 0, -1)[np.unravel_index(members, valid.shape)]
        norms = np.sqrt(np.square(rows) @ variances.ravel()[members][..., None])
        rough = (rows / norms @ near).reshape(-1, len(values))
        # Sources and sharp edges are rough too.
        power = np.einsum("sf,sf->s", rough, rough)
        return rough[power <= 10 * np.quantile(power, 0.9)].T

    if not choices:
        return np.zeros((len(values), 0))
    sizes = [np.square(differences(m[:_TRIAL_RUNS], r[:_TRIAL_RUNS])).mean() for m, r in choices]
    return differences(*choices[int(np.argmin(sizes))])


def _runs(
    axis: Axis, index: int, shape: tuple[int, ...], draw: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Short runs of points along one axis, and orthonormal high differences on each."""
    stencils = high_differences(axis, min(_DIFFERENCE_ORDER, axis.reach - 1))
    count = min(_RUN_ROWS, axis.reach - stencils.width + 1)
    starts = stencils.starts
    firsts = np.flatnonzero(starts[count - 1 :] - starts[: len(starts) - count + 1] == count - 1)
    counts = [*shape[:index], len(firsts), *shape[index + 1 :]]
    chosen = draw.choice(prod(counts), min(prod(counts), _RUNS), replace=False)
    places = [place[:, None] for place in np.unravel_index(chosen, counts)]
    first, rows = (
        firsts[places[index][:, 0]],
        np.zeros((len(chosen), count, stencils.width + count - 1)),
    )
    for shift in range(count):
        rows[:, shift, shift : shift + stencils.width] = stencils.entries(0)[first + shift]
    places[index] = starts[first, None] + np.arange(rows.shape[2])
    return np.ravel_multi_index(places, shape), np.linalg.qr(rows.mT)[0].mT


def _clouds(sites: Sites, draw: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    dimension = sites.points.shape[1]
    degree = max(
        q for q in range(_CLOUD_DEGREE + 1) if not q or 2 * comb(q + dimension, q) <= len(sites)
    )
    size = 2 * comb(degree + dimension, degree)
    centres = draw.choice(len(sites), min(len(sites), _SAMPLE_POINTS // size), False)
    members = np.asarray(sites.tree.query(sites.points[centres], size)[1])
    return members, cloud_differences(sites.points[members], degree)
