"""Noise-aware least squares on small Gram matrices."""

from typing import NamedTuple

import numpy as np

from .design import Design

_NEARLY_DEPENDENT = 1e-11


class Estimate(NamedTuple):
    """Coefficients (the first is 1) and the covariance of the others.

    `noise_ratio` is the squared residual over what noise explains; 1 ± `fluctuation` for a law.
    """

    coefficients: np.ndarray
    covariance: np.ndarray
    noise_ratio: float
    fluctuation: float
    whitened: bool = False


class Moments(NamedTuple):
    """Instruments times columns, and the covariance of instruments times a law's residual."""

    products: np.ndarray
    covariance: np.ndarray

    def chi_square_form(self) -> np.ndarray:
        """The matrix W for which cᵀWc is the χ² of coefficients c near that law."""
        whitened = _inverse_root(self.covariance).T @ self.products
        return whitened.T @ whitened


def _sizes(matrix: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(abs(np.diag(matrix)))
    return np.where(sizes > 0, sizes, 1)


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """R with Rᵀ matrix R = I, on the directions that rounding leaves distinct."""
    sizes = _sizes(matrix)
    values, vectors = np.linalg.eigh(matrix / np.outer(sizes, sizes))
    kept = values > 1e-13 * values.max(initial=0)
    return vectors[:, kept] / np.sqrt(values[kept]) / sizes[:, None]


def inverse(matrix: np.ndarray, at_least: np.ndarray | None = None) -> np.ndarray:
    """The pseudo-inverse, in any units, of a symmetric matrix raised to a lower bound."""
    if at_least is None:
        root = _inverse_root(matrix)
        return root @ root.T
    root = _inverse_root(at_least)
    values, vectors = np.linalg.eigh(root.T @ matrix @ root)
    return (root @ vectors) / values.clip(1) @ (root @ vectors).T


def blind_spots(gram: np.ndarray) -> np.ndarray:
    """The inverse in the directions that `inverse` may drop: where columns are nearly dependent."""
    sizes = _sizes(gram)
    values, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes) + np.diag(np.diag(gram) == 0))
    weak = values < _NEARLY_DEPENDENT
    root = vectors[:, weak] / np.sqrt(values[weak].clip(1e-16)) / sizes[:, None]
    return root @ root.T


def solve(form: np.ndarray) -> np.ndarray:
    """The coefficients that minimise cᵀ form c with the first fixed at 1."""
    return np.r_[1, -inverse(form[1:, 1:]) @ form[1:, 0]]


def misfit_form(gram: np.ndarray, noise_gram: np.ndarray, allowance: float) -> np.ndarray:
    """The Gram matrix less its noise, plus `allowance` times the noise that cannot be removed.

    The result is positive, so columns that hold only noise cannot explain anything.
    """
    root = _inverse_root(gram)
    shares, vectors = np.linalg.eigh(root.T @ noise_gram @ root)
    shares, back = shares.clip(0), gram @ root @ vectors
    return back * ((1 - shares).clip(0) + allowance * shares) @ back.T


def sensitivity(gram: np.ndarray, noise_gram: np.ndarray) -> np.ndarray:
    """The inverse of the unknowns' Gram matrix less its noise, kept finite where noise is all."""
    return inverse((gram - noise_gram)[1:, 1:], at_least=0.02 * gram[1:, 1:])


def least_squares(gram: np.ndarray, noise_gram: np.ndarray) -> np.ndarray:
    """Coefficients without the bias that noise in the unknowns' columns causes."""
    return np.r_[1, -sensitivity(gram, noise_gram) @ (gram - noise_gram)[1:, 0]]


def noise_ratio(design: Design, coefficients: np.ndarray) -> float:
    """The squared residual as a multiple of what noise explains."""
    residual = design.residual(coefficients)
    return float(residual @ residual) / max(
        float(coefficients @ design.noise_gram @ coefficients), 1e-300
    )


def plain_moments(design: Design, coefficients: np.ndarray) -> Moments:
    """Moments with the columns themselves as instruments."""
    products = design.gram - noise_ratio(design, coefficients) * design.noise_gram
    return Moments(products[1:], design.propagation.covariance(coefficients, design.values[1:]))


def total_least_squares(design: Design) -> Estimate:
    """The minimiser of cᵀGc / cᵀCc, which needs only the shape of the noise and not its level."""
    gram, noise = design.gram, design.noise_gram
    coefficients, ratio = least_squares(gram, noise), 1.0
    for _ in range(3):
        ratio = noise_ratio(design, coefficients)
        coefficients = least_squares(gram, min(ratio, 2) * noise)
    response = sensitivity(gram, min(ratio, 2) * noise)
    variance = design.propagation.covariance(coefficients, design.values[1:])
    return Estimate(coefficients, response @ variance @ response, ratio, design.fluctuation)
