"""div(κ grad u) against κ lap(u): a varying 1-star, or a varying 0-star.

Around a node the first is the second plus a drift, grad κ · grad u, which the map itself fixes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from ..dec.linear import diagonal
from ..dec.sites import LAPLACIAN
from .local import LocalDesign
from .medium import Medium
from .snapshots import Key, Snapshots

_STEPS = 2
_CHEQUER = 0.02
_MOST_BLUR = 0.6
_LEAST_RATIO = 0.05


@dataclass(frozen=True, eq=False)
class _Conducting(Medium):
    """Local fits would undo the coupling between nodes, so it averages one `conductance`."""

    plain: Medium
    conductance: np.ndarray

    def solve(self, width: float, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, response = super().solve(width, start)
        lead = self.plain.uniform[0] / self.mean(self.conductance, width).clip(_LEAST_RATIO)
        return values * lead / values[0], response

    @cached_property
    def scores(self) -> np.ndarray:
        return self.plain.scores

    @cached_property
    def misfit(self) -> float:
        """With few modes each node's κ follows its own noise, which biases their mean."""
        noise = self.design.noise_gram[self.pivot, self.pivot].sum() / self.signal.sum()
        return super().misfit + 4 * float(noise) / self.design.snapshots.modes


class Forms(NamedTuple):
    """The medium in divergence form, and by how many standard deviations it fits better.

    `left` is the squared residual of the plain form and of this one, and `noise` is noise's part.
    """

    divergence: Medium
    preference: float
    left: tuple[float, float]
    noise: float


def compare_forms(plain: Medium) -> Forms | None:
    """None unless the pivot is a Laplacian."""
    snapshots = _with_gradient(plain.design.snapshots, plain.pivot)
    if snapshots is None:
        return None
    design, count = replace(plain.design, snapshots=snapshots), len(plain.design.gram)
    clean, nodes = design.gram - design.noise_gram, design.nodes
    slopes = np.einsum("aan->", clean[count:, count:])
    # Rows of spread s see either form with a further drift of -s²k² grad κ, for wavenumber k.
    spread = nodes.spread * np.median(nodes.spacings)
    blur = float(np.clip(spread**2 * plain.signal.sum() / max(slopes, 1e-300), 0, _MOST_BLUR))

    def drift(conductance: np.ndarray, share: float) -> np.ndarray:
        return share * np.array([slope @ conductance for slope in nodes.gradient]) / conductance

    def coefficients(medium: Medium, share: float) -> np.ndarray:
        return np.r_[medium.completed(medium.estimate[0]), drift(1 / _relative(medium), share)]

    def form(c: np.ndarray, gram: np.ndarray) -> np.ndarray:
        return np.einsum("an,abn,bn->n", c, gram, c)[plain.informed]

    solved = _conductance(plain, design, 1 - blur)
    smooth = plain.mean(solved, plain.widths[1]).clip(_LEAST_RATIO)
    drifting = plain.design.with_added(plain.pivot, design, drift(smooth, 1 - blur))
    divergence = _Conducting(drifting, plain.pivot, plain, solved)
    a, b = coefficients(plain, -blur), coefficients(divergence, 1 - blur)
    noise = float(form(a, design.noise_gram).sum())
    left = noise + float(form(a, clean).sum()), noise + float(form(b, clean).sum())
    variance = np.minimum(form(a, design.gram), form(b, design.gram)) / snapshots.modes
    doubt = 2 * np.sqrt(design.correlation * (form(a - b, design.gram) * variance).sum())
    return Forms(divergence, float((left[0] - left[1]) / max(doubt, 1e-300)), left, noise)


def _relative(medium: Medium) -> np.ndarray:
    """The lead's coefficient over its uniform value."""
    return (medium.estimate[0][0] / medium.uniform[0]).clip(_LEAST_RATIO)


def _with_gradient(snapshots: Snapshots, pivot: int) -> Snapshots | None:
    """The snapshots with a further column for each slope of what the pivot is the Laplacian of."""
    rows, letters = (
        np.flatnonzero(snapshots.mixing[:, pivot]),
        "".join(a.name for a in snapshots.space),
    )
    keys, weights = [snapshots.keys[row] for row in rows], snapshots.mixing[rows, pivot]
    words = {key.along for key in keys}
    if not pivot or len({key.part for key in keys}) > 1 or np.ptp(weights):
        return None
    if words not in ({LAPLACIAN}, {2 * letter for letter in letters}):
        return None
    size, count = snapshots.mixing.shape
    mixing = np.zeros((size + len(letters), count + len(letters)))
    mixing[:size, :count], mixing[size:, count:] = (
        snapshots.mixing,
        weights[0] * np.eye(len(letters)),
    )
    return snapshots.with_columns(
        [*snapshots.keys, *(Key(keys[0].part, x) for x in letters)], mixing
    )


def _conductance(plain: Medium, design: LocalDesign, share: float) -> np.ndarray:
    """κ at each node, over its uniform value, by least squares on all nodes at once.

    Noise is added to the normal matrix, where it holds κ near the plain form's map.
    """
    count, conductance = len(plain.design.gram), 1 / _relative(plain)
    known = np.zeros((len(design.gram), len(conductance)))
    known[plain.others] = plain.estimate[0] * conductance
    varying = [plain.pivot, *range(count, len(design.gram))]
    maps = [
        diagonal(np.ones(len(conductance))),
        *(share * slope for slope in design.nodes.gradient),
    ]
    stacked = sparse.csr_array(sparse.vstack(maps))
    blocks = [
        [diagonal(design.gram[a, b] + design.noise_gram[a, b]) for b in varying] for a in varying
    ]
    normal = stacked.T @ sparse.block_array(blocks, format="csr") @ stacked
    # Central slopes miss a chequerboard, and where lap(u) vanishes nothing else holds it down.
    links = design.nodes.links
    rough = diagonal(links.sum(axis=1)) - links
    slopes = np.einsum("aan->n", design.gram[count:, count:]) / design.nodes.spacings**2
    inner = links.sum(axis=1) >= 2 * design.nodes.dimension
    penalty = rough @ diagonal(_CHEQUER * slopes * inner) @ rough
    normal = normal + penalty + diagonal(np.full(len(conductance), 1e-6 * normal.diagonal().mean()))
    clean, scaling = (design.gram - design.noise_gram)[varying], diagonal(1 / normal.diagonal())
    for _ in range(_STEPS):
        known[varying] = (stacked @ conductance).reshape(len(varying), -1)
        score = stacked.T @ (clean * known).sum(axis=1).ravel() + penalty @ conductance
        conductance = conductance - cg(normal, score, rtol=1e-3, maxiter=500, M=scaling)[0]
    return conductance
