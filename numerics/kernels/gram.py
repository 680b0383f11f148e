"""The one factorisation of a Gram matrix: K = FᵀF + a positive semi-definite rest, without ever forming K.

This is Cholesky's method with pivots drawn in proportion to the diagonal of the rest, a block at a time. Pivots that
are nearly redundant within their block are dropped. The draws are seeded, so the result is reproducible.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from ...theory.certified.floats import Floats
from .base import Kernel

BLOCK = 48


@dataclass(frozen=True)
class Factor:
    """`rows` is F, with a row for each of the `pivots`, and `rest` is the diagonal of K - FᵀF."""

    rows: Floats
    pivots: NDArray[np.intp]
    rest: Floats

    def eigenvalues(self) -> Floats:
        """Those of FᵀF that need not be 0."""
        return np.linalg.eigvalsh(self.rows @ self.rows.T).astype(float)


def factorise(kernel: Kernel, X: Any, trace: float, max_rank: int) -> Factor:
    """Add pivots until the trace of the rest is at most `trace`, or there are `max_rank` of them."""
    rest, rng = kernel.diagonal(X).astype(float), np.random.default_rng(0)
    noise = 1e-14 * rest.max()
    rows, pivots = np.empty((min(max_rank, len(rest)), len(rest))), np.empty(0, np.intp)
    while (rank := len(pivots)) < len(rows) and (total := rest.sum()) > trace and rest.max() > noise:
        drawn = np.unique(np.searchsorted(np.cumsum(rest), total * rng.random(BLOCK)).clip(max=len(rest) - 1))
        known = rows[:rank, drawn]
        corner = kernel.between(X[drawn], X[drawn]) - known.T @ known
        lower, order, kept, _ = lapack.dpstrf(corner, tol=max(noise, corner.diagonal().max() / 100), lower=True)
        if not (kept := min(kept, len(rows) - rank)):
            break
        order = order[:kept] - 1
        # NumPy alone does the large products: SciPy has its own BLAS, and the two sets of threads would compete.
        unmix = np.linalg.inv(np.tril(lower[:kept, :kept]))
        columns = kernel.between(X[drawn[order]], X)
        columns -= known[:, order].T @ rows[:rank]
        block = np.matmul(unmix, columns, out=rows[rank : rank + kept])
        rest = (rest - np.einsum("ij,ij->j", block, block)).clip(0)
        pivots = np.concatenate([pivots, drawn[order]])
        rest[pivots] = 0
    return Factor(rows[: len(pivots)], pivots, rest)
