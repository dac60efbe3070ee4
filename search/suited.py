"""The vocabularies that suit a measurement: its fields, their units and what it was sampled on."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from ..inet.problem import Problem
from ..inet.profile import Profile
from .vector_moves import whole_vectors
from .vocabulary import Vocabulary

_MANY_FIELDS = 4

_vocabulary = lru_cache(maxsize=32)(Vocabulary)


def vocabularies(problem: Problem, field: str, order: int) -> Iterator[Vocabulary]:
    """Each is worth a search only if the one before it held no exact law.

    The products and directions of many fields are so many that vector calculus is tried first.
    """
    data, profiles = problem.data, problem.whole.profiles
    names, vectors = tuple(each.name for each in data.fields), whole_vectors(data)
    angles = tuple(f.name for f in data.fields if _may_be_an_angle(f.unit, profiles[f.name]))
    ground = "grid" if data.sites is None else "flat mesh" if data.sites.flat else "curved mesh"
    in_space = min(problem.orders[1:], default=0)
    constant = not (problem.choices.changes_only or profiles[field].noise.common)
    if vectors and len(names) >= _MANY_FIELDS:
        yield _vocabulary(
            field, order, names, (), data.space, min(in_space, 2), ground, constant, vectors, True
        )
    yield _vocabulary(field, order, names, angles, data.space, in_space, ground, constant, vectors)


def _may_be_an_angle(unit: str | None, profile: Profile) -> bool:
    """Over a smaller range a sine is a line; with coarser steps or more noise it is unresolved."""
    step = profile.spread * max(band.slope for band in profile.bands)
    return (
        unit in (None, "", "rad")
        and profile.spread > 0.1
        and max(step, profile.noise.level) < np.pi / 2
    )
