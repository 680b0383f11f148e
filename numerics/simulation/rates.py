"""The slope of a mean against n on log axes, beside a predicted rate.

A rate is an asymptotic upper bound, so no finite study can violate it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from ...theory.result import Grid, Part, Result, Row, estimated, row
from ..estimate import Estimate
from .stated import QUANTITIES, in_n


def levels_of(rate: Any, sizes: Sequence[int]) -> dict[int, float] | None:
    """A formula in n, a function of n, or the rate of a `FixedPoint`, at each size."""
    if (rate := getattr(rate, "rate", rate)) is None:
        return None
    levels = {n: float(rate(n)) if callable(rate) else in_n(rate, n) for n in sizes}
    if not all(0 < level < math.inf for level in levels.values()):
        raise PsiboundError("A rate is a positive function of n, such as 1/sqrt(n).")
    return levels


@dataclass(frozen=True)
class Slope:
    """Over the sizes from `first` to `last`: the fitted `value`, with its interval, and the `predicted` one."""

    first: int
    last: int
    value: Estimate
    predicted: float | None

    @property
    def status(self) -> str | None:
        """ "consistent", "faster" or "not yet reached"; None if no rate was predicted."""
        if self.predicted is None:
            return None
        if self.value.low > self.predicted + 1e-9:
            return "not yet reached"
        return "faster" if self.value.high < self.predicted - 1e-9 else "consistent"

    def cells(self) -> list[list[Part]]:
        interval: list[Part] = [estimated(self.value), " ± ", estimated(self.value.error, 2)]
        against: list[list[Part]] = [] if self.predicted is None else [[estimated(self.predicted)], [self.status or ""]]
        return [[f"{self.first} to {self.last}"], interval, *against]

    def data(self) -> dict[str, Any]:
        return vars(self) | {"value": float(self.value), "error": self.value.error, "status": self.status}


@dataclass(frozen=True, repr=False)
class RateCheck(Result):
    """The `fitted` slope over all sizes, and the `local` ones between neighbours.

    A size at which the mean is lost in its numerical error is left out. With fewer than two left, `fitted` is None.
    """

    on: str
    fitted: Slope | None
    local: tuple[Slope, ...]

    @staticmethod
    def of(on: str, sizes: Sequence[int], values: Floats, errors: Floats, levels: dict[int, float] | None) -> RateCheck:
        means = dict(zip(sizes, map(Estimate.mean_of, values), strict=True))
        usable = sorted(
            n for n, error in zip(sizes, errors.mean(axis=1), strict=True) if math.inf > means[n] > max(error, 1e-14)
        )

        def slope(chosen: Sequence[int]) -> Slope:
            centred = (logs := np.log(np.array(chosen, float))) - logs.mean()
            weights = centred / (centred @ centred)
            error = math.hypot(*(w * means[n].error / means[n] for w, n in zip(weights, chosen, strict=True) if w))
            predicted = float(weights @ np.log([levels[n] for n in chosen])) if levels else None
            return Slope(
                chosen[0], chosen[-1], Estimate(weights @ np.log([means[n] for n in chosen]), error), predicted
            )

        return RateCheck(on, slope(usable) if len(usable) > 1 else None, tuple(map(slope, pairwise(usable))))

    @property
    def status(self) -> str | None:
        return self.fitted.status if self.fitted else None

    def summary(self) -> list[Part]:
        if self.fitted is None:
            return ["none: it needs two sizes at which the mean is above its numerical error"]
        header = ["n", "slope", "predicted", "rate"][: len(self.fitted.cells())]
        slopes = [self.fitted, *self.local] if len(self.local) > 1 else [self.fitted]
        return [Grid([header, *(slope.cells() for slope in slopes)])]

    def rows(self) -> list[Row]:
        data = {"fitted": self.fitted and self.fitted.data(), "local": [slope.data() for slope in self.local]}
        return [row("mean of", QUANTITIES[self.on], data=self.on), row("slopes", *self.summary(), data=data)]
