"""Weighted chains of cells along an axis, and the rows that integrate derivatives over them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from .cubical import CubicalComplex
from .errors import InputError
from .fields import Axis, Lattice
from .linear import diagonal
from .stencils import Stencils, banded, window_starts
from .underfit import Underfit


@dataclass(frozen=True)
class Neighbourhood:
    """`window` dual cells with weights (1 - r²)^`power`; power 0 is a box.

    Its rows integrate derivatives up to `order`, exactly for polynomials up to `degree`. Degree 0
    leaves the plain stars, and with a window of 1 those are finite differences.

    In time, `implicitness` asks for the one-step differences of a solver in place of centred ones:
    1 for implicit Euler, 0.5 for Crank-Nicolson, 0 for explicit Euler. `lift` differentiates every
    layer that many times more, within `order`. Rows for `staggered` samples reach one further.
    """

    window: int
    order: int
    power: int
    degree: int
    implicitness: float | None = None
    lift: int = 0
    staggered: bool = False

    @property
    def width(self) -> int:
        """The samples that a row reads: the window, its rim, and enough for the polynomial."""
        rim = max((self.order + 1 + self.staggered) // 2, (self.degree + 2 - self.window) // 2)
        return self.window + 2 * rim

    @property
    def spread(self) -> float:
        """The standard deviation of the weights, in samples."""
        return (self.window + 1) / 2 / np.sqrt(2 * self.power + 3)

    def count(self, axis: Axis, stride: float) -> int:
        """About how many neighbourhoods lie `stride` samples apart."""
        return int((len(axis) - self.width) // stride) + 1

    def independent(self, rows: Stencils, stride: float) -> float:
        """How many independent rows these overlapping ones are worth."""
        gaps = np.diff(rows.starts) / (np.sqrt(2 * np.pi) * self.spread)
        return 1 + float(gaps.clip(max=1).sum())

    def rows(self, axis: Axis, stride: float, degree_change: int = 0) -> Stencils:
        """Each neighbourhood's weighted mean of each derivative, in layers as `Axis.layer`."""
        degree = max(self.degree + degree_change, 0)
        if self.width > max(stop - start for start, stop in axis.stretches):
            raise InputError(
                f"a window of {self.window} with degree {self.degree} reads {self.width} samples, "
                f"more than axis {axis.name} has in a row"
            )
        starts = window_starts(axis, self.width, int(stride))
        if axis.even:
            steps = axis.step ** np.arange(self.lift, self.order + 1)[:, None, None]
            places = [(x[0] - axis.points[0], 0 if h is None else h[0]) for x, h in axis.lattices]
            layers = [
                _unit_rows(self, degree, x / axis.step, h / axis.step) / steps for x, h in places
            ]
            kinds = np.zeros_like(starts)
        else:
            layers = [_rows(self, degree, axis.points, starts, each) for each in axis.lattices]
            kinds = np.arange(len(starts))
        patterns = np.stack(layers, 1).reshape(-1, *layers[0].shape[1:])
        return Stencils(len(axis), starts, patterns, kinds)


@lru_cache(maxsize=256)
def _unit_rows(shape: Neighbourhood, degree: int, offset: float, width: float) -> np.ndarray:
    points = np.arange(float(shape.width))
    lattice = Lattice(points + offset, np.full(len(points), width) if width else None)
    return _rows(shape, degree, points, np.zeros(1, int), lattice)


def _rows(
    shape: Neighbourhood, degree: int, points: np.ndarray, starts: np.ndarray, lattice: Lattice
) -> np.ndarray:
    """The weights lie on `points`, and the samples on the `lattice`."""
    line = CubicalComplex(points)
    columns = starts[:, None] + np.arange(shape.width)
    local, rim = points[columns], (shape.width - shape.window) // 2
    left, right = local[:, [rim - 1]], local[:, [-rim]]
    bump = 4 * (local - left) * (right - local) / (right - left) ** 2
    weights = np.where(bump > 0, bump.clip(0) ** shape.power, 0) * line.dual_volumes(0)[columns]
    weights /= weights.sum(axis=1, keepdims=True)

    # Stokes: the coboundaries act on the chain, so fluxes between its cells never meet the data.
    divergence = line.dual_star(1) @ line.dual_d(0)
    first, second = divergence @ line.average((), (0,)), divergence @ line.star(1) @ line.d(0)
    chains = [banded(weights, columns, len(points))]
    for order in range(1, shape.order + 1):
        chains.append(chains[0] @ first if order == 1 else chains[order - 2] @ second)
    if shape.implicitness is not None:
        # Lifting takes the change from one step's balance to the next.
        steps, lifted = _steps(line, shape.implicitness), chains[shape.lift]
        chains = [*chains[: shape.lift], *(lifted @ step for step in steps)][: len(chains)]
    if (lattice.points != points).any():
        value, slope = _between(lattice.points, points)
        chains = [chains[k - 1] @ slope if k % 2 else chains[k] @ value for k in range(len(chains))]

    rows = np.zeros((len(chains), *columns.shape))
    for order, chain in enumerate(chains):
        row = np.repeat(np.arange(len(starts)), np.diff(chain.indptr))
        rows[order, row, chain.indices - starts[row]] = chain.data
    if degree:
        fit = Underfit(local, degree, lattice.take(columns))
        for order in range(len(rows)):
            rows[order] = fit.correct(rows[order], weights, order)
    return rows[shape.lift :]


def _between(samples: np.ndarray, points: np.ndarray) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The value and the slope at each point, from the two staggered samples around it."""
    below = (np.arange(len(points)) - (samples > points)).clip(0, len(points) - 2)
    columns, gaps = np.c_[below, below + 1], np.diff(samples)[below]
    share = (points - samples[below]) / gaps
    entries = np.c_[1 - share, share], np.c_[-1 / gaps, 1 / gaps]
    return banded(entries[0], columns, len(points)), banded(entries[1], columns, len(points))


def _steps(line: CubicalComplex, implicitness: float) -> list[sparse.csr_array]:
    """A value and its first two derivatives as a one-step solver relates them."""
    d, slope = line.d(0), line.star(1) @ line.d(0)
    value = abs(d) / 2 + (implicitness - 0.5) * d
    lengths = (abs(d) / 2 - (implicitness - 0.5) * d).T @ diagonal(line.volumes(1))
    scale = diagonal(1 / lengths.sum(axis=1).clip(1e-300))
    steps = lengths @ value, lengths @ slope, line.dual_d(0) @ slope
    return [sparse.csr_array(scale @ step) for step in steps]
