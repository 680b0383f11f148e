"""The one factorisation of a Gram matrix: K = FᵀF + a positive semi-definite rest, without ever forming K.

This is Cholesky's method with pivots drawn in proportion to the diagonal of the rest, a block at a time. Pivots that
are nearly redundant within their block are dropped. The draws are seeded, so the result is reproducible.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from ...theory.certified.floats import Floats
from .base import Kernel

BLOCK = 64
WEAKEST = 1e-3  # pivot that is kept, relative to the strongest of its block
SMALL = 400  # points, up to which it is quicker to form K
NOISE = 1e-13


@dataclass(frozen=True)
class Factor:
    """`rows` is F, with a row for each of the `pivots`, and `rest` is the diagonal of K - FᵀF."""

    rows: Floats
    pivots: NDArray[np.intp]
    rest: Floats
    is_complete: bool  # whether the rest is as small as was asked, or as rounding allows

    def eigenvalues(self) -> Floats:
        """Those of FᵀF that need not be 0."""
        return np.linalg.eigvalsh(self.rows @ self.rows.T).astype(float)


def factorise(
    kernel: Kernel, X: Any, is_enough: Callable[[Floats], Any], max_rank: int, start: Factor | None = None
) -> Factor:
    """Add pivots until the diagonal of the rest `is_enough`, or there are `max_rank` of them."""
    if X.shape[0] <= min(SMALL, max_rank):
        return _at_once(kernel.between(X, X), is_enough)
    diagonal, rng = kernel.diagonal(X).astype(float), np.random.default_rng(0)
    noise = NOISE * np.sqrt(diagonal * diagonal.max())  # small entries inherit the rounding of large pivots
    rest, pivots = (start.rest, start.pivots) if start else (diagonal, np.empty(0, np.intp))
    rows = np.empty((max(len(pivots), min(max_rank, len(rest))), len(rest)))
    rows[: len(pivots)] = start.rows if start else 0
    while not (is_complete := not rest.any() or bool(is_enough(rest))) and (rank := len(pivots)) < len(rows):
        drawn = np.unique(np.searchsorted(np.cumsum(rest), rest.sum() * rng.random(BLOCK)).clip(max=len(rest) - 1))
        known = rows[:rank, drawn]
        corner = kernel.between(X[drawn], X[drawn]) - known.T @ known
        lower, order, kept, _ = lapack.dpstrf(corner, tol=corner.diagonal().max() * WEAKEST, lower=True)
        if not (kept := min(kept, len(rows) - rank)):
            rest[drawn] = 0  # nothing but rounding is left of them
            continue
        order = order[:kept] - 1
        # NumPy alone does the large products: SciPy has its own BLAS, and the two sets of threads would compete.
        unmix = np.linalg.inv(np.tril(lower[:kept, :kept]))
        columns = kernel.between(X[drawn[order]], X)
        columns -= known[:, order].T @ rows[:rank]
        block = np.matmul(unmix, columns, out=rows[rank : rank + kept])
        rest = rest - np.einsum("ij,ij->j", block, block)
        rest[rest < noise] = 0
        pivots = np.concatenate([pivots, drawn[order]])
        rest[pivots] = 0
    return Factor(rows[: len(pivots)], pivots, rest, is_complete)


def _at_once(gram: Floats, is_enough: Callable[[Floats], Any]) -> Factor:
    lower, order, rank, _ = lapack.dpstrf(gram, tol=NOISE * gram.diagonal().max(), lower=True)
    rows = np.tril(lower[:, :rank]).T[:, np.argsort(order)]
    rests = gram.diagonal() - np.vstack([np.zeros(len(gram)), np.cumsum(rows**2, axis=0)])
    rests[rests < 2 * NOISE * gram.diagonal().max()] = 0
    rank = bisect_left(range(rank), True, lo=min(1, rank), key=lambda rank: bool(is_enough(rests[rank])))
    return Factor(rows[:rank], order[:rank] - 1, rests[rank], True)
