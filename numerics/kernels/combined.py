"""Convex combinations of kernels, each on its own columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ...theory.certified.floats import Floats, as_floats
from ...theory.errors import PsiboundError
from ..data import as_points
from .base import Kernel


@dataclass(frozen=True)
class _Views:
    """The same points, as each kernel takes them."""

    parts: tuple[Any, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return self.parts[0].shape[0], sum(part.shape[1] for part in self.parts)

    def __getitem__(self, rows: Any) -> _Views:
        return _Views(tuple(part[rows] for part in self.parts))


@dataclass(frozen=True, init=False)
class CombinedKernel(Kernel):
    """Σ weight·kernel(x[columns], y[columns]).

    Parameters
    ----------
    parts : list of (kernel, columns)
        The columns are positions, as a list or a slice; None is all of them.
    weights : list of numbers, "learn", or None
        They are not negative and sum to 1, and are equal by default. With "learn", `KernelERM` optimises them too.
    """

    parts: tuple[tuple[Kernel, Any], ...]
    weights: tuple[float, ...] | str

    def __init__(self, parts: Sequence[tuple[Kernel, Any]], weights: Any = None) -> None:
        if not parts or not all(
            isinstance(part, tuple) and len(part) == 2 and isinstance(part[0], Kernel) for part in parts
        ):
            raise PsiboundError("Give a list of pairs (kernel, columns), such as [(GaussianKernel(), [0, 1])].")
        if not (isinstance(weights, str) and weights == "learn"):
            shares = np.full(len(parts), 1 / len(parts)) if weights is None else as_floats(weights, "Weights")
            if shares.shape != (len(parts),) or shares.min() < 0 or abs(shares.sum() - 1) > 1e-9:
                raise PsiboundError('weights is "learn", or a number for each kernel; none negative, and summing to 1.')
            weights = tuple(shares.tolist())
        listed = ((kernel, list(columns) if isinstance(columns, tuple) else columns) for kernel, columns in parts)
        self.__dict__.update(parts=tuple(listed), weights=weights)

    def weighted(self, weights: Floats) -> CombinedKernel:
        return CombinedKernel(self.parts, weights.clip(0) / weights.clip(0).sum())

    def _active(self) -> list[tuple[int, Kernel, float]]:
        """Until weights are learned they count as equal."""
        shares = [1 / len(self.parts)] * len(self.parts) if isinstance(self.weights, str) else self.weights
        return [
            (i, kernel, share) for i, ((kernel, _), share) in enumerate(zip(self.parts, shares, strict=True)) if share
        ]

    @property
    def has_constant_diagonal(self) -> bool:
        return all(kernel.has_constant_diagonal for _, kernel, _ in self._active())

    def prepared(self, X: Any) -> _Views:
        table = sparse.csr_array(X) if sparse.issparse(X) else as_points(X)
        try:
            views = [
                table if columns is None else table[:, np.atleast_1d(np.arange(table.shape[1])[columns])]
                for _, columns in self.parts
            ]
        except IndexError:
            raise PsiboundError(
                f"The columns of a combined kernel are positions among the {table.shape[1]} of X."
            ) from None
        return _Views(tuple(kernel.prepared(view) for (kernel, _), view in zip(self.parts, views, strict=True)))

    def check(self, X: _Views) -> None:
        for (kernel, _), view in zip(self.parts, X.parts, strict=True):
            kernel.check(view)

    def between(self, X: _Views, Y: _Views) -> Floats:
        return np.sum([share * kernel.between(X.parts[i], Y.parts[i]) for i, kernel, share in self._active()], axis=0)

    def diagonal(self, X: _Views) -> Floats:
        return np.sum([share * kernel.diagonal(X.parts[i]) for i, kernel, share in self._active()], axis=0)

    def diagonal_bound(self, max_norm: float | None) -> float:
        return sum(share * kernel.diagonal_bound(max_norm) for _, kernel, share in self._active())

    def squared_norms(self, X: _Views, coefficients: Floats) -> Floats:
        """cᵀKc for each kernel alone."""
        used = np.flatnonzero(coefficients)
        pairs = zip(self.parts, X[used].parts, strict=True)
        return np.array(
            [coefficients[used] @ kernel.times(view, view, coefficients[used]) for (kernel, _), view in pairs]
        )
