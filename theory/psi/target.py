"""The risk that matters in the end: 0-1, cost-weighted, or with a reject option; and the noise on the labels.

Cuts divide the scores into actions. Where an action is wrong, its regret θ is linear in η. That is all that the engine
needs to know of a target.
"""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from ..certified.signs import Domain
from ..errors import PsiboundError

ZERO, HALF, ONE = sp.S.Zero, sp.S.Half, sp.S.One


@dataclass(frozen=True)
class Mistake:
    """For θ from `low` to `high`, the action has the regret θ at η = `start` + `side`·`rate`·θ."""

    action: int
    low: Expr
    high: Expr
    start: Expr
    rate: Expr
    side: int = 1

    def eta(self, regret: Expr) -> Expr:
        return self.start + self.side * self.rate * regret


@dataclass(frozen=True)
class Target:
    """`flips` are the chances that a positive and that a negative label is flipped before the loss sees it."""

    cost: Expr | None = None
    reject: Expr | None = None
    threshold: Expr = ZERO
    flips: tuple[Expr, Expr] = (ZERO, ZERO)

    def check(self, domain: Domain, bound: Expr) -> None:
        if self.cost is not None and not domain.less(ZERO, self.cost, ONE):
            raise PsiboundError("cost is that of a false positive, strictly between 0 and 1.")
        if self.reject is not None and not domain.less(ZERO, self.reject, HALF):
            raise PsiboundError("reject is the cost of rejecting, strictly between 0 and 1/2.")
        if min(map(domain.sign, self.flips)) < 0 or not domain.less(sum(self.flips), ONE):
            raise PsiboundError("The two rates of label noise must not be negative, and must sum to less than 1.")
        if not domain.less(ZERO, bound):
            raise PsiboundError("The bound on the scores must be positive.")
        if not domain.less(-bound, *self.cuts, bound):
            raise PsiboundError("The threshold must lie strictly inside the scores, and be positive for rejecting.")

    @property
    def cuts(self) -> tuple[Expr, ...]:
        return (self.threshold,) if self.reject is None else (-self.threshold, self.threshold)

    @property
    def is_symmetric(self) -> bool:
        is_centred = self.reject is not None or self.threshold == 0
        return is_centred and self.cost in (None, HALF) and self.flips[0] == self.flips[1]

    @property
    def mistakes(self) -> list[Mistake]:
        """Those where η is too high for the action, and then their counterparts where it is too low."""
        if (d := self.reject) is not None:
            high = [Mistake(0, ZERO, 1 - 2 * d, d, ONE), Mistake(0, 1 - 2 * d, ONE, HALF, HALF)]
            high.append(Mistake(1, ZERO, d, 1 - d, ONE))
            return [*high, *(Mistake(2 - m.action, m.low, m.high, 1 - m.start, m.rate, -1) for m in high)]
        if (c := self.cost) is not None:
            return [Mistake(0, ZERO, 1 - c, c, ONE), Mistake(1, ZERO, c, c, ONE, -1)]
        return [Mistake(0, ZERO, ONE, HALF, HALF), Mistake(1, ZERO, ONE, HALF, HALF, -1)]

    def observed(self, eta: Expr) -> Expr:
        """The chance of a positive label after the noise."""
        return self.flips[1] + (1 - sum(self.flips)) * eta
