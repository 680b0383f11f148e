"""The usual kernels on vectors."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from .base import Kernel, require_positive

_LARGE = 500_000  # entries, from which a faster exponential repays loading Numba
_FAR = 1e3  # squared distances from the centre, in bandwidths, beyond which inner products lose digits


@dataclass(frozen=True)
class PolynomialKernel(Kernel):
    """(offset + x·y)**degree."""

    degree: int = 2
    offset: float = 1.0

    def __post_init__(self) -> None:
        require_positive(self.offset, "offset", or_zero=True)
        if not isinstance(self.degree, int | np.integer) or self.degree < 1:
            raise PsiboundError(f"degree must be a positive whole number, not {self.degree!r}.")

    def between(self, X: Floats, Y: Floats) -> Floats:
        return (X @ Y.T + self.offset) ** self.degree

    def diagonal(self, X: Floats) -> Floats:
        return (np.einsum("ij,ij->i", X, X) + self.offset) ** self.degree

    def diagonal_bound(self, max_norm: float | None) -> float:
        return math.inf if max_norm is None else (max_norm**2 + self.offset) ** self.degree


class LinearKernel(PolynomialKernel):
    """x·y."""

    def __init__(self) -> None:
        super().__init__(1, 0.0)

    def __repr__(self) -> str:
        return "LinearKernel()"


@dataclass(frozen=True)
class _Radial(Kernel):
    sigma: float = 1.0

    def __post_init__(self) -> None:
        require_positive(self.sigma, "sigma")

    @property
    def has_constant_diagonal(self) -> bool:
        return True

    def diagonal_bound(self, max_norm: float | None) -> float:
        return 1.0


class GaussianKernel(_Radial):
    """exp(-‖x - y‖²/(2σ²))."""

    def between(self, X: Floats, Y: Floats) -> Floats:
        centre = X.mean(axis=0)
        left, right = (_lifted(Z, centre, self.sigma, slot) for Z, slot in ((X, -1), (Y, -2)))
        if -left[-1].min() > _FAR:
            from scipy.spatial.distance import cdist

            exponent = cdist(X, Y, "sqeuclidean") / (-2 * self.sigma**2)
        else:
            exponent = left.T @ right
        if exponent.size < _LARGE:
            return np.exp(exponent, out=exponent)
        from .exponential import exponentiate

        exponentiate(exponent.reshape(-1))
        return exponent


def _lifted(X: Floats, centre: Floats, sigma: float, slot: int) -> Floats:
    """A column for each point, with two more rows, so that one product of matrices gives -‖x - y‖²/(2σ²)."""
    lifted = np.ones((X.shape[1] + 2, len(X)))
    scaled = np.subtract(X.T, centre[:, None], out=lifted[:-2])
    scaled /= sigma
    lifted[slot] = np.einsum("ij,ij->j", scaled, scaled) / -2
    return lifted


class LaplacianKernel(_Radial):
    """exp(-‖x - y‖₁/σ)."""

    def between(self, X: Floats, Y: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        return np.exp(cdist(X, Y, "cityblock") / -self.sigma)
