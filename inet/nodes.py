"""The centres of closely spaced neighbourhoods in space, on which coefficients are mapped."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from math import prod

import numpy as np
import torch
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree
from torch import Tensor

from ..dec import Axis, Neighbourhood, Stencils
from ..dec.linear import diagonal
from ..dec.overlaps import row_products
from ..dec.patches import Patch
from ..dec.sites import Sites
from .banded import Banded
from .kronecker import contract
from .residual import on_grid
from .scale import Scale
from .snapshots import Space
from .sparse import Sparse

_POOL_REACH = 3.5
_MOST_ON_AXIS = 2048
MOST_PATCHES = {1: 4096, 2: 8192, 3: 2048}


class Nodes(ABC):
    """Arrays on nodes have them last and flat. Widths of pooling are in node spacings."""

    space: Space
    scale: Scale
    axes: Sequence[Banded | Sparse]
    positions: np.ndarray
    """By node and coordinate."""
    spacings: np.ndarray
    dimension: int

    def __len__(self) -> int:
        return len(self.positions)

    def rows(self, values: Tensor, words: Iterable[str]) -> dict[str, Tensor]:
        """Each neighbourhood's mean of some derivatives of (fields, *space)."""
        layers = {word: tuple(axis.layer(word) for axis in self.space) for word in words}
        images = contract(values, self.axes, layers.values())
        return {word: images[layer].flatten(1) for word, layer in layers.items()}

    @property
    def reach(self) -> float:
        """The number of nodes along a side."""
        return len(self) ** (1 / self.dimension)

    @property
    @abstractmethod
    def spread(self) -> float:
        """The standard deviation of the neighbourhoods' weights, in node spacings."""

    @abstractmethod
    def overlap(self, first: str, second: str, variances: np.ndarray) -> np.ndarray:
        """The covariance of two derivatives' rows under white noise of these variances."""

    @abstractmethod
    def touching(self, points: np.ndarray) -> np.ndarray:
        """Which nodes read a point of a mask."""

    @abstractmethod
    def pool(self, values: np.ndarray, width: float) -> np.ndarray:
        """Smoothly weighted local sums, with weights that add up to 1 away from the edge."""

    @abstractmethod
    def on_points(self, values: np.ndarray) -> np.ndarray:
        """One map, interpolated to the measurement's points; NaN beyond the nodes."""

    @cached_property
    @abstractmethod
    def links(self) -> sparse.csr_array:
        """Which nodes are neighbours."""

    @property
    def rim(self) -> np.ndarray:
        """The nodes beyond which lie points that no node stands for. A mesh has none."""
        return np.zeros(len(self), bool)

    @cached_property
    def gradient(self) -> list[sparse.csr_array]:
        """For each coordinate, the slope of the least-squares plane through a node's neighbours."""
        tails, heads = self.links.nonzero()
        steps = self.positions[heads] - self.positions[tails]
        weighted = steps / np.square(steps).sum(axis=1, keepdims=True)
        moments = np.zeros((len(self), steps.shape[1], steps.shape[1]))
        np.add.at(moments, tails, weighted[:, :, None] * steps[:, None])
        # On a curved mesh the normal direction is barely sampled, and drops out.
        inverses = np.linalg.inv(moments @ moments + 1e-3 * np.eye(steps.shape[1])) @ moments
        slopes = (inverses[tails] @ weighted[..., None])[..., 0]
        parts = (sparse.csr_array((s, (tails, heads)), (len(self),) * 2) for s in slopes.T)
        return [sparse.csr_array(part - diagonal(part.sum(axis=1))) for part in parts]

    def regions(self, mask: np.ndarray) -> np.ndarray:
        """A number for each connected part of a mask, and -1 outside it."""
        labels, inside = np.full(len(self), -1), np.flatnonzero(mask)
        labels[inside] = connected_components(self.links[inside][:, inside], directed=False)[1]
        return labels


def nodes_on(space: Space, scale: Scale, stride: float) -> Nodes:
    """Nodes at least `stride` times their neighbourhoods' spread apart, where samples allow."""
    sites, patch = space[-1], scale[-1]
    if isinstance(sites, Sites) and isinstance(patch, Patch):
        return _OnMesh(sites, patch, stride)
    lines = [axis for axis in space if isinstance(axis, Axis)]
    return _OnGrid(lines, [shape for shape in scale if isinstance(shape, Neighbourhood)], stride)


class _OnGrid(Nodes):
    def __init__(
        self, lines: Sequence[Axis], shapes: Sequence[Neighbourhood], stride: float
    ) -> None:
        self.space, self.scale, self.dimension = tuple(lines), tuple(shapes), len(lines)
        self._stencils = [
            shape.rows(axis, max(int(stride * shape.spread), -(-len(axis) // _MOST_ON_AXIS)))
            for axis, shape in zip(lines, shapes, strict=True)
        ]
        self.axes = [Banded(rows) for rows in self._stencils]
        self._shape = tuple(map(len, self._stencils))
        self._centres = [rows.starts + (rows.width - 1) / 2 for rows in self._stencils]
        self._places = [
            np.interp(centres, np.arange(len(axis)), axis.points)
            for centres, axis in zip(self._centres, lines, strict=True)
        ]
        self.positions = np.stack(np.meshgrid(*self._places, indexing="ij"), -1).reshape(
            -1, len(lines)
        )
        steps = [
            np.median(np.diff(places)) if len(places) > 1 else axis.step
            for places, axis in zip(self._places, lines, strict=True)
        ]
        self._spacing = float(prod(steps) ** (1 / len(lines)))
        self.spacings = np.full(len(self), self._spacing)
        self._pools: dict[float, list[Banded]] = {}

    @property
    def spread(self) -> float:
        spreads = [s.spread * axis.step for s, axis in zip(self.scale, self.space, strict=True)]
        return float(np.sqrt(np.mean(np.square(spreads)))) / self._spacing

    def overlap(self, first: str, second: str, variances: np.ndarray) -> np.ndarray:
        for rows, axis in zip(self._stencils, self.space, strict=True):
            weights = rows.entries(axis.layer(first)) * rows.entries(axis.layer(second))
            variances = np.einsum("rw,rw...->...r", weights, variances[rows.columns])
        return variances.ravel()

    def touching(self, points: np.ndarray) -> np.ndarray:
        for index, rows in enumerate(self._stencils):
            wide = ndimage.maximum_filter1d(points, rows.width, axis=index)
            points = wide.take(rows.starts + rows.width // 2, axis=index)
        return points.ravel()

    def pool(self, values: np.ndarray, width: float) -> np.ndarray:
        if not width:
            return values
        if width not in self._pools:
            self._pools[width] = [_gaussian(x, width * self._spacing) for x in self._places]
        grids = torch.from_numpy(np.ascontiguousarray(values, np.result_type(values, "f4"))).view(
            -1, *self._shape
        )
        (image,) = contract(grids, self._pools[width], [(0,) * self.dimension]).values()
        return image.numpy().reshape(values.shape)

    def on_points(self, values: np.ndarray) -> np.ndarray:
        return on_grid(values.reshape(self._shape), self._centres, list(map(len, self.space)))

    @property
    def rim(self) -> np.ndarray:
        return self.links.sum(axis=1) < 2 * self.dimension

    @cached_property
    def links(self) -> sparse.csr_array:
        chains = (sparse.eye_array(n, k=1) + sparse.eye_array(n, k=-1) for n in self._shape[::-1])
        return sparse.csr_array(reduce(lambda a, b: sparse.kronsum(a, b, "csr"), chains))


def _gaussian(places: np.ndarray, deviation: float) -> Banded:
    count, step = len(places), np.median(np.diff(places)) if len(places) > 1 else np.inf
    half = int(np.ceil(_POOL_REACH * deviation / step))
    width, rows = min(2 * half + 1, count), np.arange(count)
    starts = (rows - half).clip(0, count - width)
    gaps = places[starts[:, None] + np.arange(width)] - places[:, None]
    # Lowered to end at zero: a step in the weights would let the noise's flux through.
    weights = (np.exp(-((gaps / deviation) ** 2) / 2) - np.exp(-(_POOL_REACH**2) / 2)).clip(0)
    return Banded(Stencils(count, starts, weights[None] / weights.sum(axis=1).max(), rows))


class _OnMesh(Nodes):
    def __init__(self, sites: Sites, patch: Patch, stride: float) -> None:
        self.space, self.scale, self.dimension = (sites,), (patch,), patch.dimension
        least = (len(sites) / MOST_PATCHES[patch.dimension]) ** (1 / patch.dimension)
        self._rows = patch.rows(sites, max(1, stride * patch.spread, least))
        self._sites, self.axes = sites, [Sparse(self._rows.matrix)]
        self._means = sparse.csr_array(diagonal(1 / self._rows.totals()) @ self._rows.matrix(0))
        self.positions = self._means @ sites.points
        self._stride = (len(sites) / len(self)) ** (1 / patch.dimension)
        self.spacings = self._stride * (self._means @ sites.spacings)
        self._pools = {}

    def rows(self, values: Tensor, words: Iterable[str]) -> dict[str, Tensor]:
        words = list(words)
        self._rows.prepare(map(self._sites.layer, words))
        return super().rows(values.double(), words)

    @property
    def spread(self) -> float:
        return self.scale[0].spread / self._stride

    def overlap(self, first: str, second: str, variances: np.ndarray) -> np.ndarray:
        a, b = (self._rows.matrix(self._sites.layer(word)) for word in (first, second))
        return a.multiply(b) @ variances

    def touching(self, points: np.ndarray) -> np.ndarray:
        return self._means @ (points + self._sites.adjacency @ points.astype(float)) > 0

    @cached_property
    def links(self) -> sparse.csr_array:
        """The nearest nodes whose neighbourhoods meet, so none across a slit or a thin wall."""
        count = min(2 + 3 * self.dimension, len(self))
        nearest = np.reshape(
            KDTree(self.positions).query(self.positions, count)[1], (len(self), -1)
        )
        tails, heads = np.repeat(np.arange(len(self)), count), nearest.ravel()
        wider = sparse.csr_array(self._means @ self._sites.adjacency)
        meet = row_products(wider, self._means)[tails, heads] > 0
        meet &= (self.positions[tails] != self.positions[heads]).any(axis=1)
        links = sparse.csr_array(
            (np.ones(meet.sum()), (tails[meet], heads[meet])), (len(self),) * 2
        )
        return sparse.csr_array((links + links.T) > 0, dtype=float)

    def pool(self, values: np.ndarray, width: float) -> np.ndarray:
        """Two implicit steps of diffusion along the links."""
        if not width:
            return values
        if width not in self._pools:
            tails, heads = self.links.nonzero()
            lengths = np.linalg.norm(self.positions[tails] - self.positions[heads], axis=1)
            moment = np.square(lengths / self.spacings[tails]).sum() / len(self) / self.dimension
            laplacian = (diagonal(self.links.sum(axis=1)) - self.links) / max(moment, 1e-9)
            step = sparse.csc_array(sparse.eye_array(len(self)) + width**2 / 2 * laplacian)
            self._pools[width] = splu(step, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        solve = self._pools[width].solve
        return solve(solve(values.reshape(-1, len(self)).T)).T.reshape(values.shape)

    def on_points(self, values: np.ndarray) -> np.ndarray:
        weights, known = self._rows.chains.power(4), np.isfinite(values)
        weights = diagonal(1 / weights.max(axis=1).toarray().ravel()) @ weights
        totals, covered = np.ones(len(self)) @ weights, known @ weights
        return np.nan_to_num(values) @ weights / np.where(covered > totals / 2, covered, np.nan)
