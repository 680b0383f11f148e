"""The population's local Rademacher average: E sup (1/n) Σ ε_i f(X_i), over the f whose excess φ-risk is at most ε.

For one draw the supremum is concave in ε. Minimising the risk less t times the sum gives a point of that curve, and
a tangent of slope 1/t. Chords lie below the curve and tangents above it, so every value is bracketed.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from ...theory.bounds.classes import Corners, KernelBall, L1Hull
from ...theory.bounds.constants import number
from ...theory.bounds.subroot import from_above
from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from ...theory.loss.loss import Loss
from ..dictionaries import Searchable
from ..estimate import Estimate
from ..kernels.base import Kernel
from ..kernels.gram import factorise
from ..solvers.bodies import Ball, Hull
from ..solvers.corrective import minimise
from ..solvers.risk import Risk
from .nodes import Nodes

MAX_RANK = 1024
WIDTH = 0.02  # of a bracket, relative to its upper end


@dataclass
class _Draw:
    """`signs` sums ε_i/n at each pair. Tangents are (height at 0, slope), and points are (excess, sum)."""

    signs: Floats
    member: Any
    tangents: list[tuple[float, float]]
    points: list[tuple[float, float]] = field(default_factory=lambda: [(0.0, 0.0)])

    def above(self, epsilon: float) -> float:
        return min(height + slope * epsilon for height, slope in self.tangents)

    def below(self, epsilon: float) -> float:
        return float(np.interp(epsilon, *np.array(sorted(self.points)).T))


class LocalAverage:
    def __init__(self, loss: Loss, function_class: Any, nodes: Nodes, n: int, draws: int, rng: Generator) -> None:
        if draws < 2:
            raise PsiboundError("An average with an error needs at least 2 draws.")
        if not loss.is_convex:
            raise PsiboundError("The local average needs a convex loss, so that its suprema can be found.")
        X, y, weights = nodes.pairs
        self.risk, self.n, self.zero = Risk.of(loss, y, weights), n, _zero_of(function_class, X)
        self.best = minimise(self.risk, self.zero, 1e-9)
        counts = rng.multinomial(n, self.risk.weights, size=draws)
        signs = (2 * rng.binomial(counts, 0.5) - counts) / n
        self.draws = [_Draw(w, None, [(self.zero.reach(w) - w @ self.best.member.scores, 0.0)]) for w in signs]

    def __call__(self, epsilon: float) -> Estimate:
        tolerance = WIDTH / 10 * epsilon / self.risk.scale(self.best.objective)
        start, tilt = minimise(self.risk, self.zero, tolerance).member, math.sqrt(epsilon * self.n) / 3
        for draw in self.draws:
            tilt = self._narrow(draw, epsilon, draw.member or start, tilt, tolerance)
        return self._known(epsilon)

    def _known(self, epsilon: float) -> Estimate:
        above, below = np.array([(draw.above(epsilon), draw.below(epsilon)) for draw in self.draws]).T
        mean = Estimate.mean_of((above + below) / 2)
        return Estimate(mean, mean.error + (above - below).clip(0).mean() / 2)

    def _narrow(self, draw: _Draw, epsilon: float, member: Any, tilt: float, tolerance: float) -> float:
        for attempt in range(20):
            if draw.below(epsilon) >= (1 - WIDTH) * draw.above(epsilon):
                break
            inside = max(point for point in draw.points if point[0] <= epsilon)
            outside = min((point for point in draw.points if point[0] > epsilon), default=None)
            if outside and outside[1] > inside[1] and inside[0]:
                tilt = (outside[0] - inside[0]) / (outside[1] - inside[1])
            elif attempt:
                tilt *= np.clip(math.sqrt(epsilon / max(draw.points[-1][0], 1e-300)), 0.1, 10) ** 1.05
            found = minimise(self.risk, member, tolerance, tilt * draw.signs)
            draw.member = member = found.member
            excess = found.objective - self.best.objective
            gain = float(draw.signs @ (member.scores - self.best.member.scores))
            draw.points.append((max(excess + self.best.gap, 1e-300), gain))
            draw.tangents.append((gain + (found.gap - excess) / tilt, 1 / tilt))
        return tilt

    def fixed_point(self, factor: float) -> Estimate:
        """The ε that equals `factor` times the average. The tangents lead to it from above."""

        floor = 1e-7 * self.risk.scale(self.best.objective) / math.sqrt(self.n) + 100 * self.best.gap

        def solved(scale: float) -> float:
            return from_above(lambda e: max(scale * float(np.mean([draw.above(e) for draw in self.draws])), floor))

        epsilon = solved(factor)
        for _ in range(12):
            average = self(epsilon)
            if factor * average >= (1 - WIDTH) * epsilon or epsilon <= floor:
                break
            epsilon = max(floor, min(solved(factor), (factor * average) ** 2 / epsilon))
        if (star := solved(factor)) <= 2 * floor:  # the solvers cannot tell it from 0
            return Estimate(0.0, star)
        share = min(average.error / (average or 1), 1e6)
        return Estimate(star, max(solved(factor * (1 + share)) - star, star * 2 * WIDTH))


def _zero_of(function_class: Any, X: Floats) -> Any:
    if isinstance(function_class, KernelBall) and isinstance(kernel := function_class.kernel, Kernel):
        points = kernel.checked(X)
        negligible = 1e-11 * kernel.diagonal(points).max()
        factor = factorise(kernel, points, lambda rest: rest.max() <= negligible, MAX_RANK)
        if not factor.is_complete:
            raise PsiboundError(f"The local average needs a kernel of rank at most {MAX_RANK} on the distribution.")
        return Ball(factor.rows * number(function_class.radius), np.zeros(len(factor.rows)))
    is_hull = isinstance(function_class, L1Hull) and not isinstance(function_class, Corners)
    if is_hull and isinstance(dictionary := function_class.dictionary, Searchable):
        return Hull.at_zero(dictionary.search(dictionary.prepared(X)), number(function_class.radius), len(X))
    raise PsiboundError("The local average is for a KernelBall, or an L1Hull of Stumps(), Keywords() or Functions().")
