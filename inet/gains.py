"""A gain of each point of a grid, as a surface's reflectivity, tape or paint gives.

A resolved field is smooth in space. A gain makes it rough, and the roughness at a point then
follows the point's own waveform. Smooth gains cannot be told from the field, and stay.
"""

from dataclasses import replace
from functools import reduce
from math import comb
from typing import cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from ..dec import Field, Measurement
from ..dec.linear import times_gram

_ORDER = 6
_DIFFERENCE = np.array([(-1) ** n * comb(_ORDER, n) for n in range(_ORDER + 1)], float)
_DIFFERENCE /= np.linalg.norm(_DIFFERENCE)
_LEAST_LENGTH, _LARGE = 24, 15_000
_GLANCE, _MOST_FRAMES, _MOST_SAMPLES = 16, 200, 3_000_000
_LEAST_SCATTER, _LEAST_STEP, _WIDEST_RATIO = 0.01, 0.15, 8.0
_RIDGE, _NOISE_RIDGE = 0.003, 3.0
"""They hold back the smooth part of a gain, which the field itself and its noise would set."""
_MOST_LEFT, _MOST_LEFT_AT_FIRST = 0.15, 0.45
"""A gain must account for the rest of the roughness. A kink, a shock or a source leaves more."""
_ROUNDS, _MOST_REGIONS = 5, 30


def without_gains(field: Field, data: Measurement, notes: list[str]) -> Field:
    """The field as one gain at all points would have recorded it."""
    lines = data.lines
    if data.sites or not data.space or not all(axis.even for axis in lines[1:]):
        return field
    if min(axis.reach for axis in lines) < _LEAST_LENGTH:
        return field
    holes = np.zeros([1] * len(lines), bool) if data.unmeasured is None else data.unmeasured
    blank = holes.reshape(len(holes), -1).all(axis=1)
    known = np.broadcast_to(~holes[~blank].any(axis=0), data.shape[1:])
    blank = np.broadcast_to(blank, len(lines[0]))
    instants = np.flatnonzero(~blank[1:] & ~blank[:-1])
    if len(instants) < _GLANCE:
        return field
    glance = _pairs(field, instants, _GLANCE)
    if not (box := _roughest(glance, known)):
        return field
    if not _Frames(glance[..., *box], known[box]).is_promising():
        return field
    count = int(np.clip(_MOST_SAMPLES // known.size, _GLANCE, _MOST_FRAMES))
    pairs = _pairs(field, instants, count)
    # Gains can fit a few frames by chance, and on a large scan the next steps are slow.
    if known.size > _LARGE and not _Frames(pairs[..., *box], known[box]).is_promising(np.inf):
        return field
    if (found := _gains(frames := _Frames(pairs, known))) is None:
        return field
    logs, note = found
    notes.append(f"divided {field.name} by a gain {note}")
    factors, mean = np.exp(-logs), field.values.mean(axis=0, dtype=float).ravel()
    # The level that the gain leaves alone is the one that makes the mean field smoothest.
    level = (pull := frames.roughness @ factors) @ (factors * mean) / (pull @ factors)
    return replace(field, values=(field.values - level) * factors.reshape(known.shape) + level)


def _pairs(field: Field, instants: np.ndarray, most: int) -> np.ndarray:
    """Frames and their successors, less each point's drift. Noise is not common to the two."""
    # Even steps could fall in with the field's period.
    parts, draw = np.array_split(instants, min(most, len(instants))), np.random.default_rng(0)
    chosen = np.array([part[int(draw.random() * len(part))] for part in parts])
    pairs = field.values[np.array([chosen, chosen + 1])].astype(float, copy=False)
    trends = np.linalg.qr(np.vander(chosen - chosen.mean(), 2))[0]
    flat = pairs.reshape(2, len(chosen), -1)
    return (flat - trends @ (trends.T @ flat)).reshape(pairs.shape)


def _roughest(pairs: np.ndarray, known: np.ndarray) -> tuple[slice, ...]:
    """The roughest part of a scan, if high differences last from frame to frame; else ().

    They may do so all over the scan, or along some edge.
    """
    power = np.vdot(pairs, pairs) / pairs.size
    for axis in range(known.ndim):
        rows = sliding_window_view(pairs, _ORDER + 1, axis + 2)
        first, second = np.einsum(
            "...i,i->...", rows[(slice(None),) * (axis + 2) + (np.s_[::2],)], _DIFFERENCE
        )
        whole = np.asarray(sliding_window_view(known, _ORDER + 1, axis).all(axis=-1))
        whole = whole[(slice(None),) * axis + (np.s_[::2],)]
        lasting, own = (whole * np.einsum("t...,t...", first, x) for x in (second, first))
        chance, least = 5 * np.linalg.norm(own) / len(first) ** 0.5, _LEAST_SCATTER**2 * power
        everywhere = lasting.sum() > max(chance, least * first.size)
        lasting, own = (ndimage.uniform_filter(x, 3) / len(first) for x in (lasting, own))
        if everywhere or (lasting > np.maximum(0.6 * own, least)).any():
            return _half_with_most(lasting.repeat(2, axis), known.shape)
    return ()


def _half_with_most(amounts: np.ndarray, shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Half of each long axis of a large scan. A test of the whole would be ruled by it anyway."""
    large = np.prod(shape) > _LARGE
    sides = [max(n // 2, min(n, 3 * _LEAST_LENGTH)) if large else n for n in shape]
    means = ndimage.uniform_filter(amounts, cast(int, sides), mode="constant")
    middle = np.unravel_index(np.argmax(means), amounts.shape)
    starts = np.clip(middle - np.array(sides) // 2, 0, np.subtract(shape, sides))
    return tuple(map(slice, starts, starts + sides))


def _along(shape: tuple[int, ...], weights: np.ndarray) -> list[sparse.csr_array]:
    """For each axis, a stencil at every place where it fits."""

    def factor(size: int, own: bool) -> sparse.dia_array:
        stencil = weights if own else np.ones(1)
        bands = np.outer(stencil, np.ones(size)), np.arange(len(stencil))
        return sparse.dia_array(bands, shape=(size + 1 - len(stencil), size))

    return [
        sparse.csr_array(reduce(sparse.kron, [factor(n, i == axis) for i, n in enumerate(shape)]))
        for axis in range(len(shape))
    ]


def _within(rows: list[sparse.csr_array], known: np.ndarray) -> sparse.csr_array:
    stacked = sparse.csr_array(sparse.vstack(rows))
    return stacked[abs(stacked) @ (1.0 * ~known.ravel()) == 0]


class _Frames:
    """Pairs of frames as (point, instant), and least squares for the logarithms of the gains."""

    def __init__(self, pairs: np.ndarray, known: np.ndarray) -> None:
        self.known = known
        flat = pairs.reshape(2, -1, known.size) / pairs.std()
        self._first, self._second = np.ascontiguousarray(flat.transpose(0, 2, 1))
        self._rows = _within(_along(known.shape, _DIFFERENCE), known)
        self.roughness = sparse.csr_array(self._rows.T @ self._rows)
        self._smooth = self._smoothed(self._first)
        self.normal = times_gram(self.roughness, self._smooth)
        self.weights = self.normal.diagonal()
        self.typical = float(self.weights.mean()) + 1e-300

    def _smoothed(self, values: np.ndarray) -> np.ndarray:
        shaped, spreads = values.reshape(*self.known.shape, -1), [0.9] * self.known.ndim + [0]
        once = ndimage.gaussian_filter(shaped, spreads, truncate=3)
        return (2 * once - ndimage.gaussian_filter(once, spreads, truncate=3)).reshape(values.shape)

    def is_promising(self, overshoot: float = 1.0) -> bool:
        """Whether a first step removes most roughness, from a smooth field of several shapes.

        One shape alone could be of any roughness.
        """
        smooth = self._smooth
        powers = np.linalg.eigvalsh(smooth.T @ smooth)
        lasting = np.vdot(smooth, self._second) / np.vdot(self._first, self._first)
        if not self._rows.nnz or lasting < 0.4 or powers[-1] > 0.9 * powers.sum():
            return False
        logs = self.change(np.zeros(self.known.size))
        largest = abs(logs) > min(self.scatter(logs), abs(logs).max() / 2)
        return self.explains(logs, largest, _MOST_LEFT_AT_FIRST, overshoot)

    def pull(self, logs: np.ndarray) -> np.ndarray:
        """How far each point's roughness follows its waveform, with these gains divided out."""
        first, second = (np.exp(-logs)[:, None] * x for x in (self._first, self._second))
        rough = self._rows.T @ (self._rows @ first)
        return np.einsum("pt,pt->p", rough, self._smoothed(second))

    def without(self, logs: np.ndarray) -> "_Frames":
        pairs = np.array([self._first.T, self._second.T]) * np.exp(-logs)
        return _Frames(pairs, self.known)

    def solve(self, prior: sparse.sparray, pull: np.ndarray) -> np.ndarray:
        matrix = sparse.csr_array(self.normal + prior)
        scales = sparse.diags_array(1 / matrix.diagonal())
        return cg(matrix, pull, rtol=1e-3, maxiter=300, M=scales)[0]

    def change(self, logs: np.ndarray) -> np.ndarray:
        """A step towards gains that are independent from point to point."""
        first, second = self._rows @ self._first, self._rows @ self._second
        noise = np.vdot(first, first - second) / first.size
        chance = noise * self.roughness.diagonal() * first.shape[1] ** 0.5
        ridge = _RIDGE * (self.weights + self.typical / 10) + _NOISE_RIDGE * chance
        return self.solve(sparse.diags_array(ridge), self.pull(logs) - ridge * logs).clip(-0.5, 0.5)

    def scatter(self, logs: np.ndarray) -> float:
        """A robust standard deviation of the gains, where there is signal to show them."""
        active = self.weights >= np.median(self.weights[self.weights > 0])
        ripple = logs - ndimage.median_filter(logs.reshape(self.known.shape), 5).ravel()
        return float(1.48 * np.median(abs(ripple[active])))

    def explains(
        self, logs: np.ndarray, where: np.ndarray, most: float, overshoot: float = 1.0
    ) -> bool:
        """Whether the gains are moderate, and remove the lasting roughness around some points."""
        rows = self._rows[abs(self._rows) @ (1.0 * where) > 0]
        before, after = (
            np.einsum("pt,pt->p", rows @ (each * self._first), rows @ (each * self._second))
            for each in (1.0, np.exp(-logs)[:, None])
        )
        return bool(
            np.ptp(logs) < np.log(_WIDEST_RATIO)
            and -overshoot * before.sum() < after.sum() < most * before.sum()
        )


def _gains(frames: _Frames) -> tuple[np.ndarray, str] | None:
    """The gains' logarithms, and words for them."""
    logs = frames.change(np.zeros(frames.known.size))
    scatter, largest = frames.scatter(logs), abs(logs).max()
    stands_out = largest > max(_LEAST_STEP / 3, 6 * scatter)
    if stands_out and (steps := _steps(frames)) and frames.explains(*steps, _MOST_LEFT):
        extreme, count = np.exp(steps[0][abs(steps[0]).argmax()]), np.count_nonzero(steps[0])
        return steps[0], f"that steps to {extreme:.2f} at {count} points, as tape or paint gives"
    if scatter < _LEAST_SCATTER:
        return None
    for _ in range(_ROUNDS - 1):
        logs = logs + frames.change(logs)
    if not frames.explains(logs, frames.known.ravel(), _MOST_LEFT):
        return None
    return logs, f"that differs from point to point, by {frames.scatter(logs):.0%}"


def _steps(frames: _Frames) -> tuple[np.ndarray, np.ndarray] | None:
    """Gains that are constant in regions, and the points at the regions' edges."""
    known, size = frames.known, frames.known.size
    edges = _within(_along(known.shape, np.array([-1.0, 1.0])), known)
    stiffness = _RIDGE * (abs(edges) @ frames.weights / 2 + frames.typical / 10)
    logs, slack = np.zeros(size), np.ones(len(stiffness))
    for _ in range(_ROUNDS):
        # Reweighting gathers a change into few steps.
        prior = edges.T @ sparse.diags_array(stiffness / slack) @ edges
        prior += 1e-6 * frames.typical * sparse.eye_array(size)
        rest = frames.without(logs)
        logs = logs + rest.solve(prior, rest.pull(0 * logs) - prior @ logs).clip(-0.7, 0.7)
        slack = (edges @ logs / _LEAST_STEP) ** 2 + 0.003
    joined = abs(edges[abs(edges @ logs) < _LEAST_STEP / 2])
    labels = connected_components(joined.T @ joined)[1]
    sizes = np.bincount(labels)
    # A few points that stand out may be a source. They join the most alike of the regions nearby.
    regions = np.flatnonzero(sizes >= 3**known.ndim)
    if not 1 < len(regions) <= _MOST_REGIONS:
        return None
    levels = np.bincount(labels, logs)[regions] / sizes[regions]
    near = [ndimage.maximum_filter((labels == n).reshape(known.shape), 5).ravel() for n in regions]
    widest = sizes[regions].argmax()
    distances = np.where(near, abs(logs - levels[:, None]), np.inf)
    owners = np.where(np.any(near, axis=0), distances.argmin(axis=0), widest)
    members = np.delete(np.eye(len(regions))[owners], widest, axis=1)
    levels = np.delete(levels - levels[widest], widest)
    rest = frames.without(members @ levels)
    normal = members.T @ (rest.normal @ members)
    for _ in range(_ROUNDS):
        pull = members.T @ frames.without(members @ levels).pull(np.zeros(size))
        levels += np.linalg.lstsq(normal, pull, rcond=1e-4)[0].clip(-0.5, 0.5)
    logs = members @ np.where(abs(levels) > _LEAST_STEP, levels, 0)
    return (logs, abs(edges).T @ abs(edges @ logs) > 0) if logs.any() else None
