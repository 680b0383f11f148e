"""Minimise the empirical risk plus λ‖f‖².

Newton's method does the work. A kinked convex loss gets an augmented Lagrangian around it, and a loss that is not
convex a sequence of ever less blurred versions of itself.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...theory.certified.floats import Floats
from .risk import Risk, Smoothed, line_search
from .spaces import Dense, Function, Space

Derivatives = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Solution:
    """f, and a point of the dual: subgradients `slopes` of the loss at `points`. A local solution has no `gap`."""

    f: Function
    points: Floats
    slopes: Floats
    lam: float
    objective: float
    gap: float | None
    steps: int
    converged: bool
    solver: str


@dataclass(frozen=True)
class Penalised:
    risk: Risk
    space: Space
    lam: float
    reach: float  # a bound on the size of the best intercept, or 0 if there is none
    tolerance: float
    max_steps: int

    @property
    def intercept(self) -> bool:
        return self.reach > 0

    def objective(self, f: Function) -> float:
        return self.risk(f.scores) + self.lam * self.space.inner(f, f)

    def imbalance(self, f: Function, gradient: Floats) -> float:
        """The dual needs a gradient that sums to 0. What is left is charged for as far as b may have to move."""
        return abs(gradient.sum()) * (self.reach + abs(f.intercept))

    def unsettled(self, f: Function, gradient: Floats) -> float:
        """The part of the duality gap that comes from f not being the expansion that the gradient asks for."""
        return self.space.stationarity(f, gradient, self.lam) / (4 * self.lam) + self.imbalance(f, gradient)

    def solve(self, start: Solution | None = None) -> Solution:
        loss = self.risk.loss
        if not loss.is_convex:
            return self._local(start)
        if isinstance(self.space, Dense) and loss.suits_coordinates:
            from .coordinates import ascend

            if (start := ascend(self, self.space, start)).converged or self.space.factor.is_complete:
                return start
        return self._convex(start)

    def _descend(self, f: Function, derivatives: Derivatives, slopes: Floats, bends: Floats) -> Function | None:
        """One step of Newton's method with a line search; None if it cannot go down."""
        risk, space, lam = self.risk, self.space, self.lam
        gradient, bends = risk.gradient(slopes), risk.weights * bends.clip(0)
        damping = self.intercept * (1e-9 * risk.typical_slope + abs(gradient.sum()) / 10) / risk.typical_size
        move = space.newton(f, gradient, bends, lam, damping)
        t, along, squares = risk.arguments(f.scores), risk.signs * move.scores, risk.weights * move.scores**2
        toward, length = 2 * lam * space.inner(f, move), 2 * lam * space.inner(move, move)

        def along_the_line(step: float) -> tuple[float, float]:
            first, second = derivatives(t + step * along)
            return float((risk.weights * along) @ first) + toward + step * length, float(squares @ second) + length

        if (slope := float(gradient @ move.scores) + toward) >= 0:
            return None
        step = line_search(along_the_line, slope, 1.0, math.inf, 0.05)
        return f.plus(step, move) if 0 < step < math.inf else None

    def _convex(self, start: Solution | None) -> Solution:
        risk, loss = self.risk, self.risk.loss
        f = start.f if start else self.space.zero()
        local = Smoothed.of(risk, start.slopes if start else None)
        for steps in range(self.max_steps + 1):
            points, slopes, bends = local(t := risk.arguments(f.scores))
            surplus, objective = 0.0 if loss.is_smooth else risk.surplus(t, points, slopes), self.objective(f)
            unsettled = self.unsettled(f, risk.gradient(slopes))
            if (converged := surplus + unsettled <= self.tolerance * risk.scale(objective)) or steps == self.max_steps:
                break
            lower = None if unsettled <= surplus / 10 else self._descend(f, local.derivatives, slopes, bends)
            if lower is not None:
                f = lower
            elif loss.is_smooth:
                break
            else:
                local = local.sharpened(slopes)
        solver = "Newton" if loss.is_smooth else "augmented Lagrangian"
        return Solution(f, points, slopes, self.lam, objective, surplus + unsettled, steps, converged, solver)

    def _local(self, start: Solution | None) -> Solution:
        risk, f, steps = self.risk, start.f if start else self.space.zero(), 0
        best = f, (objective := self.objective(f))
        for width in risk.typical_size * np.geomspace(0.5, 1e-5, 9):
            derivatives, converged = partial(risk.loss.blurred, width=width), False
            while not converged and steps < self.max_steps:
                slopes, bends = derivatives(risk.arguments(f.scores))
                lower = self._descend(f, derivatives, slopes, bends)
                f, steps, before = lower or f, steps + 1, objective
                objective = self.objective(f)
                converged = abs(before - objective) <= self.tolerance * risk.scale(objective) / 100
                best = min(best, (f, objective), key=lambda pair: pair[1])
        t = risk.arguments(best[0].scores)
        return Solution(best[0], t, risk.loss.slope(t), self.lam, best[1], None, steps, converged, "local Newton")
