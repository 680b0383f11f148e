"""What every kernel is: a function of two sets of points, which knows its own diagonal."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from ..data import as_points


class Kernel:
    """A positive semi-definite kernel. `t * kernel` scales it."""

    @property
    def has_constant_diagonal(self) -> bool:
        return False

    def __call__(self, X: Any, Y: Any = None) -> Floats:
        """The matrix of k(x, y), with a row for each point of X. Y is X by default."""
        left = self.prepared(X)
        right = left if Y is None else self.prepared(Y)
        if left.shape[1] != right.shape[1]:
            raise PsiboundError(f"The two sets of points have {left.shape[1]} and {right.shape[1]} features.")
        return self.between(left, right)

    def prepared(self, X: Any) -> Any:
        """The points, checked, in the form that `between` and `diagonal` take."""
        return as_points(X)

    def require_within(self, points: Any, bound: float) -> None:
        if (largest := self.diagonal(points).max()) > bound * (1 + 1e-9):
            raise PsiboundError(
                f"A point has k(x, x) = {largest:.6g}, above the stated bound of {bound:.6g} (see max_norm)."
            )

    def checked(self, X: Any) -> Any:
        """The prepared points, once any part of the kernel that the user supplied is seen to be a kernel on them."""
        self.check(points := self.prepared(X))
        return points

    def check(self, X: Any) -> None:
        """Raise unless the Gram matrix is positive semi-definite."""

    def between(self, X: Any, Y: Any) -> Floats:
        raise NotImplementedError

    def times(self, X: Any, Y: Any, coefficients: Floats) -> Floats:
        """K(X, Y)·coefficients, a few rows at a time."""
        if not len(coefficients):
            return np.zeros((X.shape[0], *coefficients.shape[1:]))
        size = max(64, 2**19 // len(coefficients))
        return np.concatenate([self.between(X[i : i + size], Y) @ coefficients for i in range(0, X.shape[0], size)])

    def diagonal(self, X: Any) -> Floats:
        return np.full(X.shape[0], self.diagonal_bound(None))

    def diagonal_bound(self, max_norm: float | None) -> float:
        """The supremum of k(x, x) over inputs of at most that Euclidean norm. It may be infinite."""
        return math.inf

    def __rmul__(self, factor: float) -> Kernel:
        return ScaledKernel(self, factor)

    __mul__ = __rmul__


def require_positive(value: Any, name: str, or_zero: bool = False) -> None:
    is_number = isinstance(value, int | float | np.integer | np.floating)
    if not (is_number and value < math.inf and (value > 0 or (or_zero and value == 0))):
        raise PsiboundError(
            f"{name} must be a {'number that is not negative' if or_zero else 'positive number'}, not {value!r}."
        )


@dataclass(frozen=True)
class ScaledKernel(Kernel):
    kernel: Kernel
    factor: float

    def __post_init__(self) -> None:
        require_positive(self.factor, "The factor on a kernel")

    @property
    def has_constant_diagonal(self) -> bool:
        return self.kernel.has_constant_diagonal

    def prepared(self, X: Any) -> Any:
        return self.kernel.prepared(X)

    def check(self, X: Any) -> None:
        self.kernel.check(X)

    def between(self, X: Any, Y: Any) -> Floats:
        return self.factor * self.kernel.between(X, Y)

    def diagonal(self, X: Any) -> Floats:
        return self.factor * self.kernel.diagonal(X)

    def diagonal_bound(self, max_norm: float | None) -> float:
        return self.factor * self.kernel.diagonal_bound(max_norm)
