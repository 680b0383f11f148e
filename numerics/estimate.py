"""A number that knows how far off it may be."""

from __future__ import annotations

import math
from typing import Self

import numpy as np
from scipy.special import stdtrit

from ..theory.certified.floats import Floats

LEVEL = 0.01
"""The chance that an interval of a simulation misses, or that one of its tests raises a false alarm."""


class Estimate(float):
    """A float with an `error`, which is 0 if it is exact but for rounding. `low` and `high` are its interval."""

    error: float

    def __new__(cls, value: float, error: float = 0.0) -> Self:
        number = super().__new__(cls, value)
        number.error = float(error)
        return number

    @staticmethod
    def mean_of(values: Floats) -> Estimate:
        """Of independent values, with Student's interval."""
        if not np.isfinite(values).all():
            return Estimate(math.inf)
        size = float(abs(values).max()) or 1.0  # squares of huge risks would overflow
        spread = size * float((values / size).std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else math.inf
        return Estimate(values.mean(), spread * stdtrit(max(1, len(values) - 1), 1 - LEVEL / 2))

    @property
    def low(self) -> float:
        return self - self.error

    @property
    def high(self) -> float:
        return self + self.error

    def __repr__(self) -> str:
        return f"{self:.6g} ± {self.error:.2g}" if self.error else super().__repr__()
