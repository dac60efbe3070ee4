"""Flaws that no block of a large scan holds whole, found on the map of all blocks."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from .flaws import ECHO, Flaw, background_of, ball_diameter, centre_of, robust_spread

_MOST_TRIED = 100


def joined_flaws(
    found: Sequence[Flaw],
    places: Sequence[np.ndarray],
    ratios: np.ndarray,
    errors: np.ndarray,
    limits: tuple[float, float],
) -> list[Flaw]:
    """The blocks' flaws, with those that a block's edge cut outlined anew on the whole map.

    The map has `places` on each axis, and is NaN where not inspected. `limits` are the least
    significance and contrast.
    """
    known = np.isfinite(ratios)
    if known.sum() < 10:
        return list(found)
    positions = np.stack(np.meshgrid(*places, indexing="ij"), -1)
    departure = np.zeros(known.shape)
    departure[known] = ratios[known] / background_of(positions[known], ratios[known]) - 1
    doubt = np.fmax(abs(errors / ratios * (1 + departure)), robust_spread(departure[known]))
    scores = abs(departure) / (doubt + 1e-300)
    passed = (scores > limits[0]) & (abs(departure) > limits[1])
    volume = float(np.prod([np.ptp(each) / max(len(each) - 1, 1) for each in places]))
    border = ~np.asarray(ndimage.binary_erosion(known), bool)

    kept, wide, taken = list(found), [], np.zeros(known.shape, bool)
    for _ in range(_MOST_TRIED):
        if not (free := passed & ~taken).any():
            break
        top = np.unravel_index(np.where(free, abs(departure), 0).argmax(), known.shape)
        heights = departure * np.sign(departure[top])
        inside = _around(heights >= heights[top] / 2, top)
        skirt = ndimage.binary_dilation(_around(passed & (heights > 0), top) | inside, iterations=3)
        known_already, taken = taken[inside].any(), taken | np.asarray(skirt, bool)
        size = ball_diameter(inside.sum() * volume, len(places))
        own = [flaw for flaw in kept if skirt[nearest(places, flaw.position)]]
        if known_already or any(not flaw.partial and flaw.size > size / 2 for flaw in own):
            continue
        # A few points may stand out by chance in one block; blocks have tested those.
        if own or ndimage.binary_erosion(inside, iterations=3).any():
            position, ratio = centre_of(positions[inside], 1 + departure[inside], heights[inside])
            significance = max([float(scores[inside].max()), *(f.significance for f in own)])
            partial = bool(border[inside].any())
            wide.append(Flaw(position, size, ratio, significance, "coefficient", partial))
            kept = [flaw for flaw in kept if flaw not in own]

    def is_confirmed(flaw: Flaw) -> bool:
        """Where a wide flaw fills most of a block, the sound rest stands out instead."""
        shown = departure[nearest(places, flaw.position)] / (flaw.ratio - 1)
        return not flaw.partial or flaw.evidence == "residual" or shown > ECHO

    return [*wide, *filter(is_confirmed, kept)]


def nearest(places: Sequence[np.ndarray], position: np.ndarray) -> tuple[int, ...]:
    """The index of the point of a grid that is nearest to a position."""
    return tuple(int(abs(x - own).argmin()) for x, own in zip(places, position, strict=True))


def _around(mask: np.ndarray, index: tuple[np.intp, ...]) -> np.ndarray:
    """The connected part of a mask that holds a point."""
    seed = np.zeros(mask.shape, bool)
    seed[index] = True
    return np.asarray(ndimage.binary_propagation(seed, mask=mask), bool)
