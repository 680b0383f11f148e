"""Inputs as users bring them, checked once."""

from typing import Any

import numpy as np

from ..theory.certified.floats import Floats, as_floats
from ..theory.errors import PsiboundError

MAX_DENSE = 2**28  # entries


def as_points(X: Any) -> Floats:
    """A matrix with a row for each point."""
    if hasattr(X, "toarray"):
        if X.shape[0] * X.shape[1] > MAX_DENSE:
            raise PsiboundError(
                "This sparse input is too large to be made dense. WordKernel and Keywords take it as it is."
            )
        X = X.toarray()
    points = as_floats(X, "Inputs")
    if points.ndim != 2 or not points.size:
        raise PsiboundError(f"X needs a row for each point and a column for each feature; its shape is {points.shape}.")
    if not np.isfinite(points).all():
        raise PsiboundError("Inputs must be finite, and one is infinite.")
    return points


def as_sparse(X: Any) -> Any:
    """The same in compressed rows."""
    from scipy import sparse

    matrix = sparse.csr_array(X if sparse.issparse(X) else as_points(X), dtype=float)
    if not np.isfinite(matrix.data).all():
        raise PsiboundError("Inputs must be finite, and one is NaN or infinite.")
    return matrix
