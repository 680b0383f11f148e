"""The theorems on the excess risk of ERM, as formulas in numbers. Each gives the terms of its bound.

The letters are those of the theorems page. x is log(1/δ), and ω is the tolerance to which the empirical risk is
minimised.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..certified.floats import Floats
from .bound import TooFewPoints
from .constants import Constants
from .subroot import from_above

Terms = dict[str, float]


@dataclass(frozen=True)
class Ellipsoid:
    """A kernel ball of radius Λ with k(x, x) ≤ κ², and a bound N on the effective dimension at each γ of a grid."""

    radius: float
    diagonal: float
    gammas: Floats
    dimensions: Floats

    def local_average(self, r: float, n: int) -> float:
        """Lemma K: the Rademacher average of the part of the ball within L2 distance √r of a given member."""
        return math.sqrt(((r + self.gammas * self.radius**2) * self.dimensions).min() / n)


def global_bound(factor: float, average: float, loss: Constants, n: int, x: float, omega: float) -> Terms:
    """`factor` is 2L, or L + Ω/2 on a kernel ball."""
    return {"complexity": factor * average, "deviation": loss.range * math.sqrt(2 * x / n), "tolerance": omega}


def theorem_a(factor: float, rho: Callable[[float], float], loss: Constants, n: int, x: float, omega: float) -> Terms:
    """For any convex class whose local average is at most the sub-root function ρ."""
    if x >= 3 * n:
        raise TooFewPoints("Theorem A needs log(1/δ) < 3n.")

    def terms(epsilon: float) -> Terms:
        a, b = factor * rho(2 * epsilon / loss.curvature), loss.range + epsilon
        variance = math.sqrt(2 * x * (loss.bernstein * epsilon + 2 * a * b) / n)
        return {"complexity": a, "variance": variance, "range": b * x / (3 * n), "tolerance": omega}

    return terms(from_above(lambda epsilon: math.fsum(terms(epsilon).values()), loss.range))


def theorem_b(ball: Ellipsoid, loss: Constants, n: int, x: float, omega: float) -> Terms:
    """For a kernel ball and a loss with m ≤ φ″ ≤ β, at the best γ."""
    L, m, beta, N = loss.lipschitz, loss.curvature, loss.smoothness, ball.dimensions
    leverage, x = ball.diagonal / ball.gammas, x + math.log(2)
    y = x + np.log(4 * (N + 1))
    tau = np.sqrt(2 * leverage * y / n) + 2 * y / (3 * n)
    if not (usable := tau < 1).any():
        raise TooFewPoints("Theorem B needs a larger sample, for which its τ is below 1.")
    a, b = L * np.sqrt(N[usable] / n), L * (1 + np.sqrt(leverage[usable]))
    w = a + np.sqrt(2 * x * (L**2 + 2 * a * b) / n) + b * x / (3 * n)
    G, mu = 4 * ball.gammas[usable] * ball.radius**2, m * (1 - tau[usable])
    s = (w + np.sqrt(w**2 + 4 * mu * (m * G + omega))) / (2 * mu)
    peaks = 2 * mu > beta
    s[peaks] = np.minimum(s[peaks], w[peaks] / (2 * mu[peaks] - beta))
    fluctuation, bias = w * s + (beta / 2 - mu) * s**2, max(0, m - beta / 2) * G
    best = np.argmin(fluctuation + bias)
    return {"fluctuation": float(fluctuation[best]), "bias": float(bias[best]), "tolerance": omega}


def theorem_c(ball: Ellipsoid, loss: Constants, n: int) -> tuple[float, Terms]:
    """The best λ = mγ/2 on the grid, and the bound on the mean excess for it."""
    lams = loss.curvature * ball.gammas / 2
    bias, variance = lams * ball.radius**2, loss.lipschitz**2 * ball.dimensions / (loss.curvature * (n + 1))
    best = np.argmin(bias + variance)
    return float(lams[best]), {"bias": float(bias[best]), "variance": float(variance[best])}


def theorem_d(diagonal: float, loss: Constants, lam: float, n: int, x: float) -> Terms:
    return {
        "penalised excess": diagonal * (loss.reduced_lipschitz + loss.lipschitz * math.sqrt(2 * x)) ** 2 / (2 * lam * n)
    }
