"""A kernel machine from start to finish: choose the space, solve, and account for what a factor left out."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from ..kernels.base import Kernel
from ..kernels.combined import CombinedKernel
from .ball import on_ball
from .penalised import Penalised, Solution
from .risk import Risk
from .spaces import LowRank, space_for

PATIENCE = 40  # rounds of coordinate ascent, where there is a factor to fall back on
TINY = 200  # points, up to which a whole factor costs less than a wrong guess at a ball's λ
SPARSER = 20  # an expansion over the pivots replaces that over the support if it is this much shorter


@dataclass(frozen=True)
class Machine:
    kernel: Kernel
    coefficients: Floats
    norm: float
    solution: Solution


@dataclass(frozen=True)
class Task:
    """Penalised if `radius` is None, and else constrained."""

    risk: Risk
    lam: float
    radius: float | None
    intercept: bool
    tolerance: float
    max_steps: int
    memory: float

    def fit(self, kernel: Kernel, X: Any) -> Machine:
        """Targets are centred if there is an intercept, which then starts near its optimum."""
        centre = float(self.risk.weights @ self.risk.offsets) if self.intercept else 0.0
        machine = replace(self, risk=replace(self.risk, offsets=self.risk.offsets - centre))._fit(kernel, X)
        f = replace(machine.solution.f, intercept=machine.solution.f.intercept + centre)
        return replace(machine, solution=replace(machine.solution, f=f))

    def _fit(self, kernel: Kernel, X: Any) -> Machine:
        if isinstance(kernel, CombinedKernel) and kernel.weights == "learn":
            return self._learn_weights(kernel, X)
        risk, diagonal = self.risk, kernel.diagonal(X)
        reach = math.sqrt(diagonal.mean()) or 1.0
        lam = self.lam if self.radius is None else risk.typical_slope * reach / (20 * self.radius)
        enough = self.tolerance * risk.scale(risk.at_zero) * lam / risk.typical_slope**2 * 3
        intercept_reach = self._intercept_reach(math.sqrt(diagonal.max()))
        hopeful = 0.0 if self.radius and len(diagonal) <= TINY else min(enough, 1e-6 * reach**2)
        # Coordinate ascent stalls where λ is small for the rank, and then Newton's method takes over on a factor.
        attempts = [(hopeful, True)] * risk.loss.suits_coordinates + [
            (hopeful, False),
            (hopeful / 100, False),
            (0, False),
        ]
        for rest, by_rows in attempts:
            space = space_for(kernel, X, rest, self.memory, by_rows)
            is_trial = space.factor.is_complete and not isinstance(space, LowRank)
            steps = min(self.max_steps, PATIENCE * (1 if self.radius is None else 4)) if is_trial else self.max_steps
            problem = Penalised(risk, space, lam, intercept_reach, self.tolerance / 2, steps)
            machine = self._finished(
                kernel, problem, problem.solve() if self.radius is None else on_ball(problem, self.radius)
            )
            if machine.solution.converged or not space.factor.is_complete or not (by_rows or space.factor.rest.any()):
                break
        return machine

    def _intercept_reach(self, kappa: float) -> float:
        risk = self.risk
        if not (self.intercept and risk.loss.is_convex):
            return float(self.intercept)
        if math.isinf(risk.loss.floor):
            raise PsiboundError("With an intercept the loss must be bounded below, or the risk may have no minimum.")
        return risk.intercept_reach(kappa * (self.radius or math.sqrt((risk.at_zero - risk.loss.floor) / self.lam)))

    def _finished(self, kernel: Kernel, problem: Penalised, solution: Solution) -> Machine:
        """Where it is as good, f becomes the expansion that the dual gives, which is 0 away from the support."""
        risk, space, lam = self.risk, problem.space, solution.lam
        norm, coefficients = (
            math.sqrt(max(0.0, space.inner(solution.f, solution.f))),
            space.dual_coefficients(solution.f),
        )
        if solution.gap is None or not isinstance(space, LowRank):
            return Machine(kernel, coefficients, norm, solution)
        dual = risk.gradient(solution.slopes) / (-2 * lam)
        unseen, goal = space.unseen(dual), self.tolerance * risk.scale(solution.objective)
        gap = solution.gap + (lam * unseen if self.radius is None else 0.0)
        if np.count_nonzero(dual) <= SPARSER * len(space.rows):
            f = replace(space.expansion(dual), intercept=solution.f.intercept)
            # Huge coefficients that cancel would magnify the rounding of the kernel, so that counts as unseen too.
            blur = np.sqrt(space.factor.rest + 1e-15 * np.einsum("ij,ij->j", space.rows, space.rows))
            size = math.hypot(math.sqrt(space.inner(f, f)), hidden := float(abs(dual) @ blur))
            shrink = 1.0 if self.radius is None or size <= self.radius else self.radius / size
            f, drift = f.scaled(shrink), hidden * blur
            worst = risk.weights @ np.maximum(
                *(risk.loss.value(risk.arguments(f.scores + side * drift)) for side in (1, -1))
            )
            objective = float(worst) + (lam * size**2 if self.radius is None else 0.0)
            if (wider := gap + objective - solution.objective) <= goal:
                solution = replace(solution, f=f, objective=objective, gap=max(0.0, wider), converged=True)
                return Machine(kernel, shrink * dual, shrink * size, solution)
        return Machine(kernel, coefficients, norm, replace(solution, gap=gap, converged=gap <= goal))

    def _learn_weights(self, kernel: CombinedKernel, X: Any) -> Machine:
        """The optimal value is convex in the weights, and its slope in each is -λ times a squared norm."""
        from scipy.optimize import minimize

        count, scale = len(kernel.parts), self.risk.scale(self.risk.at_zero) or 1.0
        inner = replace(self, tolerance=self.tolerance / 100)

        def solved(weights: Floats) -> tuple[Machine, Floats]:
            machine = inner._fit(kernel.weighted(weights), X)
            dual = self.risk.gradient(machine.solution.slopes)
            return machine, kernel.squared_norms(X, dual) / (4 * machine.solution.lam)

        def value(weights: Floats) -> tuple[float, Floats]:
            machine, pulls = solved(weights)
            return machine.solution.objective / scale, -pulls / scale

        simplex = {"type": "eq", "fun": lambda weights: weights.sum() - 1, "jac": np.ones_like}
        options = {"ftol": self.tolerance / 100, "maxiter": 100}
        found = minimize(
            value,
            np.full(count, 1 / count),
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * count,
            constraints=simplex,
            options=options,
        )
        machine, pulls = solved(found.x)
        if (gap := machine.solution.gap) is None:
            return machine
        # The bound from the slopes is first order, so it is about the square root of the true shortfall.
        gap += float(pulls.max() - pulls @ found.x)
        converged = gap <= 10 * math.sqrt(self.tolerance) * self.risk.scale(machine.solution.objective)
        return replace(machine, solution=replace(machine.solution, gap=gap, converged=converged))
