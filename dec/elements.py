"""The geometry and Whitney forms of single cells. Corners are arrays (corner, coordinate, cell)."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from math import factorial
from typing import NamedTuple

import numpy as np

from .frames import Frame, dot, minors
from .shapes import CollapsedCube, Face, Shape


def corners_of(points: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """The corners of cells with these vertices (corner, cell)."""
    return np.ascontiguousarray(points.take(vertices, axis=0).transpose(0, 2, 1))


def tangents(shape: Shape, corners: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The cell map's derivatives (axis, coordinate, point, cell); at one point if it is affine."""
    spokes = corners[1:] - corners[0]
    if shape.affine:
        return spokes[:, :, None]
    return np.tensordot(shape.functions(at)[1][..., 1:], spokes, 1).transpose(1, 2, 0, 3)


def densities(shape: Shape, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shape functions (point, corner) and the measure (point, cell) that each point stands for."""
    at, weights = shape.quadrature(1 if shape.affine else 2)
    return shape.functions(at)[0], weights[:, None] * Frame(tangents(shape, corners, at)).volume


def measure(shape: Shape, corners: np.ndarray) -> np.ndarray:
    """The length, area or volume of each cell."""
    return densities(shape, corners)[1].sum(0)


def signed_size(shape: Shape, corners: np.ndarray) -> np.ndarray:
    """Up to a factor, each cell's signed volume; on a hypersurface, its cone's from the origin."""
    at, weights = shape.quadrature(1)
    spans = tangents(shape, corners, at)
    if len(spans) < corners.shape[1]:
        spans = np.concatenate([[corners.mean(0)[:, None]], spans])
    return weights @ minors(spans, len(spans))[0, 0]


@cache
def _chain_map(shape: Shape, k: int) -> dict[Face, np.ndarray]:
    """For any k+1 corners, the chain of k-faces that stands for the simplex on them.

    It is the least chain with the right boundary within the smallest face that holds the corners,
    so cells that share a face agree on it.
    """
    if k == 0:
        return dict(zip(shape.faces[0], np.eye(shape.corners), strict=True))
    chains, lower, incidence = {}, _chain_map(shape, k - 1), shape.incidence(k - 1)
    for corners in combinations(range(shape.corners), k + 1):
        rim = sum((-1) ** i * lower[corners[:i] + corners[i + 1 :]] for i in range(k + 1))
        holder = next(set(f) for faces in shape.faces for f in faces if set(corners) <= set(f))
        inside = np.array([set(face) <= holder for face in shape.faces[k]])
        conditions = incidence.T
        if k == 2 and isinstance(shape, CollapsedCube) and shape.dimension == 3:
            # Equal cones from the origin make the divergence of a face's form uniform.
            conditions = np.r_[conditions, [[shape.cone(face) for face in shape.faces[k]]]]
            rim = np.r_[rim, shape.cone(corners)]
        chains[corners] = np.linalg.pinv(conditions * inside, 1e-10) @ rim
    return chains


def whitney_forms(shape: Shape, k: int, at: np.ndarray) -> np.ndarray:
    """The lowest-order k-forms (face, component, point) in reference coordinates.

    Whitney's k! Σ (-1)^i φ_i dφ_0 ∧ ... (no i) ... ∧ dφ_k is taken for any k+1 shape functions and
    shared among the faces. On a cube that gives the Nédélec and Raviart-Thomas elements.
    """
    values, slopes = shape.functions(at)
    subsets = combinations(range(shape.corners), k)
    wedges = dict(zip(subsets, minors(slopes.transpose(2, 1, 0), k), strict=True))
    return factorial(k) * np.sum(
        [
            np.multiply.outer(chain, (-1) ** i * values[:, c[i]] * wedges[c[:i] + c[i + 1 :]])
            for c, chain in _chain_map(shape, k).items()
            for i in range(k + 1)
        ],
        axis=0,
    )


@cache
def _mass_rule(shape: Shape, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Points, and products (face, face, component, component, point) of weighted Whitney forms."""
    at, weights = shape.quadrature(2 if shape.affine or k else 3)
    forms = whitney_forms(shape, k, at)
    products = np.einsum("faq,gbq,q->fgabq", forms, forms, weights)
    return at, products.sum(-1, keepdims=True) if shape.affine else products


def galerkin_star(shape: Shape, corners: np.ndarray, k: int) -> np.ndarray:
    """The L² products (face, face, cell) of each cell's Whitney k-forms."""
    at, products = _mass_rule(shape, k)
    frame = Frame(tangents(shape, corners, at))
    coframe = minors(frame.inverse, k)
    metric = np.einsum("ac...,bc...->ab...", coframe * frame.volume, coframe)
    return np.tensordot(products, metric, 3)


class UniformFlux(NamedTuple):
    """How solids carry a uniform field. Cells run along the first axis."""

    areas: np.ndarray
    """The matrix (face, coordinate) from the field to its fluxes."""
    velocity: np.ndarray
    """A left inverse (coordinate, face), from the fluxes' first moment."""
    twists: np.ndarray
    """Each face's ∫ (x - centroid) nᵀ with n outwards, which is zero if the face is flat."""


def uniform_flux(shape: Shape, corners: np.ndarray) -> UniformFlux:
    """The areas, reconstruction and twists of solids in three coordinates."""
    spokes, areas, arms, twists = corners - corners[0], [], [], []
    values, shares = densities(shape, spokes)
    # Arms from the centroid make a mixed solve's cell means accurate to second order.
    spokes -= np.einsum("qm,qc,cxm->xm", shares / shares.sum(0), values, spokes, optimize=True)
    for face in shape.faces[2]:
        side, rim = shape.face_shape(2, face), spokes[list(face)]
        at, weights = side.quadrature(2)
        places = np.einsum("qc,cxm->xqm", side.functions(at)[0], rim)
        normals = np.cross(*tangents(side, rim, at), axis=0) * weights[:, None]
        shares = np.sqrt(dot(normals, normals))
        centroid = (places * shares).sum(1) / shares.sum(0)
        areas.append(normals.sum(1).T)
        arms.append(centroid.T)
        twists.append(np.einsum("xqm,yqm->mxy", places - centroid[:, None], normals))
    outward = shape.incidence(2)[0]
    areas, arms = np.stack(areas, 1), np.stack(arms, 2) * outward
    moment = arms @ areas
    outward = np.sign(np.einsum("mxx->m", moment))[:, None] * outward  # a cell may be flipped
    twists = np.stack(twists, 1) * outward[..., None, None]
    return UniformFlux(areas, np.linalg.solve(moment, arms), twists)


def flux_star(shape: Shape, corners: np.ndarray, k: int) -> np.ndarray:
    """The Galerkin star on the faces of solids, with the part that is a uniform flux made exact.

    Mapped Raviart-Thomas forms hold uniform fields only on parallelepipeds. This is the mimetic
    construction: a consistent term, and the Galerkin product of what that leaves.
    """
    areas, velocity, _ = uniform_flux(shape, corners)
    rest = np.eye(len(shape.faces[k])) - areas @ velocity
    star = measure(shape, corners)[:, None, None] * velocity.mT @ velocity
    star += rest.mT @ galerkin_star(shape, corners, k).transpose(2, 0, 1) @ rest
    return star.transpose(1, 2, 0)


def _flags(shape: Shape, k: int, face: Face) -> Iterator[list[Face]]:
    """The ways up from a k-face to the cell, one dimension at a time."""
    if k == shape.dimension:
        yield [face]
        return
    for above in shape.faces[k + 1]:
        if set(face) < set(above):
            yield from ([face, *rest] for rest in _flags(shape, k + 1, above))


def barycentric_duals(shape: Shape, corners: np.ndarray, k: int) -> np.ndarray:
    """The part (face, cell) of each k-face's barycentric dual that lies in the cell."""
    if k == 0:  # the integrals of the shape functions, which add up even if a face is warped
        values, shares = densities(shape, corners)
        return values.T @ shares
    spokes = corners - corners[0]
    centre = {f: spokes[list(f)].mean(0) for faces in shape.faces[k:] for f in faces}

    def piece(flag: list[Face]) -> np.ndarray:
        path = np.array([centre[face] for face in flag])
        return Frame(path[1:] - path[0]).volume / factorial(len(flag) - 1)

    return np.array([sum(map(piece, _flags(shape, k, face))) for face in shape.faces[k]])


def degenerate(shape: Shape, corners: np.ndarray, spans: np.ndarray, frame: Frame) -> np.ndarray:
    """Which cells are flat for their size or for the digits of their position, or folded."""
    size = np.abs(frame.triangle).max((0, 1, 2))
    limit = 1e-12 * size + 4 * np.finfo(float).eps * np.abs(corners[0]).max(0)
    flat = ~(frame.heights.min((0, 1)) > limit)
    if shape.affine:
        return flat
    (orientation,) = minors(spans, shape.dimension)
    return flat | (dot(orientation, orientation.mean(1, keepdims=True)) <= 0).any(0)
