"""A bound held against the truth: how often it failed, whether that is too often, and how loose it is."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ...theory.certified.floats import Floats
from ...theory.result import Grid, Part, Result, Row, estimated, row, shown
from ..estimate import LEVEL
from .stated import QUANTITIES

FOR_MEANS = 30  # trials, below which Student's test cannot be trusted on skewed values


@dataclass(frozen=True, repr=False, eq=False)
class BoundCheck(Result):
    """Arrays have a row for each size and a column for each trial. A bound is NaN where it does not apply.

    Attributes
    ----------
    on : str
        The quantity, whose measured values are `truth`, each within `errors`.
    delta : float or None
        The probability with which the bound may fail; None if it is on the expectation.
    """

    name: str
    on: str
    delta: float | None
    sizes: tuple[int, ...]
    values: Floats
    truth: Floats
    errors: Floats

    @cached_property
    def _least(self) -> Floats:
        """What the truth is at least, so that no numerical error counts as a violation."""
        return self.truth - self.errors - 1e-12 * abs(self.truth)

    @cached_property
    def _level(self) -> float:
        return LEVEL / len(self.sizes)

    @cached_property
    def _trials(self) -> Floats:
        return (~np.isnan(self.values)).sum(axis=1)

    @property
    def violations(self) -> Floats:
        """At each size, the number of trials in which the truth was above the bound."""
        return (self._least > self.values).sum(axis=1)

    @cached_property
    def p_values(self) -> Floats:
        """The chance of so many violations if the bound holds, by the exact binomial test; Student's for a mean."""
        if self.delta is not None:
            return binomial_tail(self.violations, self._trials, self.delta)
        with np.errstate(all="ignore"):
            over, trials = self._least - self.values, self.values.shape[1]
            statistic = over.mean(axis=1) / over.std(axis=1) * math.sqrt(trials - 1)
        return (
            np.nan_to_num(special.stdtr(trials - 1, -statistic), nan=1.0) if trials >= FOR_MEANS else np.ones(len(over))
        )

    @property
    def violated(self) -> bool:
        """Whether the test rejects at some size. A bound that holds is called violated once in 100 studies at most."""
        return bool(self.p_values.min() <= self._level)

    @cached_property
    def looseness(self) -> Floats:
        """The bound divided by the truth: at the quantile 1 - δ of the trials, or for their means."""
        with np.errstate(all="ignore"):
            if self.delta is None:
                return _inverse(self.truth.mean(axis=1) / self.values.mean(axis=1))
            shares = _shares(self.truth, self.values)
            return _inverse(np.quantile(shares, 1 - self.delta, axis=1, method="inverted_cdf"))

    @cached_property
    def undetectable(self) -> float:
        """The factor by which the bound could be made smaller before this study would call it violated."""
        trials = self.values.shape[1]
        with np.errstate(all="ignore"):
            if self.delta is None and trials < FOR_MEANS:
                return math.inf
            if self.delta is None:
                margin = special.stdtrit(trials - 1, 1 - self._level) * self._least.std(axis=1) / math.sqrt(trials - 1)
                shares = (self._least.mean(axis=1) - margin) / self.values.mean(axis=1)
            else:
                needed = allowed_failures(trials, self.delta, self._level)
                shares = -np.sort(-_shares(self._least, self.values), axis=1)[:, needed : needed + 1]
        return float(_inverse(np.nan_to_num(shares, posinf=np.inf).max(initial=0)))

    @property
    def typical(self) -> Floats:
        """The median of the bound at each size."""
        return np.quantile(self.values, 0.5, axis=1, method="lower")

    def summary(self) -> list[Part]:
        if self.violated:
            return ["VIOLATED, p = ", estimated(self.p_values.min(), 2)]
        if math.isinf(self.undetectable):
            return ["not violated, but no smaller bound would be either"]
        return ["not violated; would pass up to about ", estimated(self.undetectable, 2), "x smaller"]

    def rows(self) -> list[Row]:
        columns: dict[str, list[Any]] = {
            "bound": list(map(shown, self.typical)),
            "violations": [f"{k} of {count}" for k, count in zip(self.violations, self._trials, strict=True)],
            "p-value": list(map(estimated, self.p_values)),
            "looseness": list(map(estimated, self.looseness)),
        }
        lines = [["n", *map(str, self.sizes)], *([label, *cells] for label, cells in columns.items())]
        data = {"n": self.sizes, "bound": self.typical, "violations": self.violations}
        data |= {"p_value": self.p_values, "looseness": self.looseness}
        sure = "in expectation" if self.delta is None else f"with probability {1 - self.delta:.10g}"
        return [
            row("name", self.name),
            row("quantity", f"{QUANTITIES[self.on]}, {sure}", data={"on": self.on, "delta": self.delta}),
            row("by size", Grid(lines), data=data),
            row("verdict", *self.summary(), data={"violated": self.violated, "undetectable": self.undetectable}),
        ]


def binomial_tail(counts: Floats, trials: Floats | int, chance: float) -> Floats:
    """P(at least `counts` successes)."""
    return np.where(counts > 0, special.betainc(np.maximum(counts, 1), trials - counts + 1, chance), 1.0)


def allowed_failures(trials: int, chance: float, level: float) -> int:
    """The most that the exact binomial test lets pass."""
    return int((binomial_tail(np.arange(1.0, trials + 1), trials, chance) > level).sum())


def _shares(truth: Floats, values: Floats) -> Floats:
    """The truth as a share of the bound. A bound that is not positive is met wholly or not at all."""
    return np.where(values <= 0, np.where(truth > values, np.inf, 0.0), truth * (truth > 1e-15) / values)


def _inverse(shares: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.where(shares <= 0, np.inf, np.divide(1.0, shares))
