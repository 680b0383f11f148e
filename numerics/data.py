"""Inputs as users bring them, checked once."""

from typing import Any

import numpy as np

from ..theory.certified.floats import Floats, as_floats
from ..theory.errors import PsiboundError


def as_points(X: Any) -> Floats:
    """A matrix with a row for each point."""
    points = as_floats(X, "Inputs")
    if points.ndim != 2 or not points.size:
        raise PsiboundError(f"X needs a row for each point and a column for each feature; its shape is {points.shape}.")
    if not np.isfinite(points).all():
        raise PsiboundError("Inputs must be finite, and one is infinite.")
    return points
