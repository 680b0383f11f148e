"""Kernels that the user supplies, as a function or as a matrix. Nothing is known of them, so they are checked."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...theory.certified.floats import Floats, as_floats
from ...theory.errors import PsiboundError
from .base import Kernel

CHECKED = 2000  # points on which a function is checked to be positive semi-definite


@dataclass(frozen=True)
class FunctionKernel(Kernel):
    """`function(X, Y)` gives the matrix of values. Bounds need `bound`, the supremum of k(x, x) over all inputs."""

    function: Callable[[Floats, Floats], Any]
    bound: float = math.inf

    def check(self, X: Floats) -> None:
        some = X[:: 1 + (len(X) - 1) // CHECKED]
        Table(self.between(some, some))

    def between(self, X: Floats, Y: Floats) -> Floats:
        matrix = as_floats(self.function(X, Y), "The values of a kernel")
        if matrix.shape != (len(X), len(Y)) or not np.isfinite(matrix).all():
            raise PsiboundError(
                f"A kernel function must take two matrices of points, and here give {len(X)} × {len(Y)} finite numbers."
            )
        return matrix.copy()

    def diagonal(self, X: Floats) -> Floats:
        return np.concatenate([self.between(part, part).diagonal() for part in np.array_split(X, 1 + len(X) // 64)])

    def diagonal_bound(self, max_norm: float | None) -> float:
        return self.bound


@dataclass(frozen=True)
class Table(Kernel):
    """A Gram matrix, as a kernel on the numbers of its rows."""

    gram: Floats

    def __post_init__(self) -> None:
        gram = self.gram
        if gram.shape[0] != gram.shape[1]:
            raise PsiboundError(
                f"A precomputed Gram matrix must be square, and this is {gram.shape[0]} × {gram.shape[1]}."
            )
        is_single = np.array_equal(gram, gram.astype(np.float32))
        slack = (1e-6 if is_single else 1e-11) * np.linalg.norm(gram) + 1e-300
        if (skew := abs(gram - gram.T).max()) > slack:
            raise PsiboundError(f"A Gram matrix must be symmetric, and two of its entries differ by {skew:.3g}.")
        try:
            np.linalg.cholesky(gram + slack * np.eye(len(gram)))
        except np.linalg.LinAlgError:
            lowest = np.linalg.eigvalsh(gram)[0]
            raise PsiboundError(
                f"The Gram matrix is indefinite: it has the eigenvalue {lowest:.3g}. So it is not a kernel's."
            ) from None

    @property
    def points(self) -> Any:
        return np.arange(len(self.gram))[:, None]

    def between(self, X: Any, Y: Any) -> Floats:
        rows = self.gram[X[:, 0]]
        return rows if len(Y) == len(self.gram) and (self.points == Y).all() else rows[:, Y[:, 0]]

    def diagonal(self, X: Any) -> Floats:
        return self.gram.diagonal()[X[:, 0]].clip(0)
