"""A kernel on documents, given as counts of words."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ...theory.certified.floats import Floats, as_floats
from ...theory.errors import PsiboundError
from ..data import as_sparse
from .base import Kernel


@dataclass(frozen=True, eq=False, repr=False)
class WordKernel(Kernel):
    """Σ weight·count(x)·count(y) over the words. If `normalise`, each document is first scaled to k(x, x) = 1.

    An empty document has k(x, x) = 0.
    """

    weights: Any = None
    normalise: bool = True

    def __repr__(self) -> str:
        return f"WordKernel({'' if self.weights is None else 'weighted, '}normalise={self.normalise})"

    def prepared(self, X: Any) -> Any:
        counts = as_sparse(X)
        if self.weights is not None:
            weights = as_floats(self.weights, "Weights")
            if weights.shape != counts.shape[1:] or not (weights.min() >= 0 and weights.max() < math.inf):
                raise PsiboundError(f"Give a finite weight, not negative, for each of the {counts.shape[1]} words.")
            counts = counts @ sparse.diags_array(np.sqrt(weights))
        if self.normalise:
            norms = np.sqrt(self.diagonal(counts))
            counts = sparse.diags_array(1 / np.where(norms > 0, norms, 1)) @ counts
        return sparse.csr_array(counts)

    def between(self, X: Any, Y: Any) -> Floats:
        used = np.unique(X.indices)
        return np.ascontiguousarray((Y[:, used] @ X[:, used].toarray().T).T)

    def diagonal(self, X: Any) -> Floats:
        return X.multiply(X).sum(axis=1)

    def diagonal_bound(self, max_norm: float | None) -> float:
        if self.normalise:
            return 1.0
        return (
            math.inf
            if max_norm is None
            else max_norm**2 * (1.0 if self.weights is None else float(np.max(self.weights)))
        )
