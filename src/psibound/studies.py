"""Ready studies for any loss. Each is a few calls of the public interface, and a pattern for your own.

Further keyword arguments, such as `sizes`, `trials`, `rng`, `n_jobs` and `results`, go to `simulate`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

import psibound as pb

from .numerics.networks import NetworkAverages
from .numerics.simulation.side_by_side import Studies

__all__ = [
    "boosting_rate",
    "complexity_regularisation",
    "global_against_local",
    "low_noise",
    "network_average",
    "non_convex_class",
    "not_calibrated",
    "sticky_chain",
]
HARDEST = 0.7518  # √n·EY at which a majority vote loses the most


def _run(estimator: Any, law: Any, options: dict[str, Any], part: str = "", **defaults: Any) -> pb.Study:
    """Each `part` of a comparison has a results file of its own."""
    settings = defaults | options | {"bounds": defaults.get("bounds", {}) | (options.get("bounds") or {})}
    if part and (path := settings.get("results")):
        settings["results"] = Path(path).with_stem(f"{Path(path).stem}-{part}")
    return pb.simulate(estimator, law, **settings)


def _constant(value: float, X: Any) -> Any:
    return np.full(len(X), value)


def global_against_local(loss: Any, radius: float = 1, sigma: float = 0.5, **options: Any) -> pb.Study:
    """A Gaussian kernel's ball on the circle: the global bounds fall as 1/√n, and the local ones nearly as 1/n."""
    machine = pb.KernelERM(loss, pb.GaussianKernel(sigma), radius=radius)
    return _run(machine, pb.FiniteDistribution.circle(), options, sizes=[10**3, 10**4, 10**5])


def boosting_rate(loss: Any, radius: float = 1, **options: Any) -> pb.Study:
    """The hull of stumps, against its predicted rate and, if the loss is curved, the bound from the numeric ε*."""
    points, hull = np.linspace(-1, 1, 256), pb.L1Hull(pb.Stumps(1), radius)
    law, delta = pb.FiniteDistribution(points, None, 0.5 + points / 5), options.get("delta", 0.05)
    if not pb.Loss(loss).is_convex:
        return _run(pb.Boosting(loss, combination="convex", radius=radius), law, options)

    def local(n: int) -> pb.Bound:
        star = law.fixed_point(loss, hull, n, draws=30, rng=0)
        return pb.fixed_point_bound(loss, hull, n, star.high, delta, tolerance=4e-6 * float(curvature.range))

    curvature = pb.modulus(loss, radius)
    rate, bounds = (pb.fixed_point(hull), {"Corollary A": local}) if curvature.curvature > 0 else ("1/sqrt(n)", {})
    return _run(pb.HullERM(loss, radius=radius), law, options, bounds=bounds, rate=rate)


def non_convex_class(loss: Any, size: float = 1, **options: Any) -> Studies:
    """The two constants ±size, and their convex hull, when EY shrinks as 1/√n. The first is held at n**(-1/2)."""
    pair = [partial(_constant, 1), partial(_constant, -1)]

    def law(n: int) -> pb.FiniteDistribution:
        return pb.FiniteDistribution([0], [1], (1 + HARDEST / math.sqrt(n)) / 2)

    hull = pb.HullERM if pb.Loss(loss).is_convex else partial(pb.Boosting, combination="convex")
    run = partial(_run, law=law, options=options, sizes=[10**2, 10**3, 10**4, 10**5], trials=500)
    return Studies(
        {
            "two functions": run(pb.FiniteERM(loss, pair, size), part="two", rate="1/sqrt(n)"),
            "their convex hull": run(hull(loss, dictionary=pair, radius=size), part="hull", rate="1/n"),
        }
    )


def low_noise(loss: Any, exponents: Sequence[float] = (0, 1, 4), **options: Any) -> Studies:
    """For each q, the hardest law with P(0 < |2η - 1| ≤ t) ≤ t**q. The 0-1 excess falls as n**(-(1 + q)/(2 + q))."""

    def law(q: float, n: int) -> pb.FiniteDistribution:
        h = n ** (-1 / (2 + q))
        return pb.FiniteDistribution([0, 1], [1 - h**q / 2, h**q / 2], [0.5, (1 + h) / 2])

    machine = pb.KernelERM(loss, pb.LinearKernel(), radius=1)
    run = partial(_run, machine, options=options, sizes=[10**2, 10**4, 10**6], rate_of="zero_one_excess")
    return Studies(
        {f"q = {q:g}": run(partial(law, q), part=f"q{q:g}", rate=f"n^(-(1 + {q})/(2 + {q}))") for q in exponents}
    )


def not_calibrated(loss: Any, **options: Any) -> pb.Study:
    """One point, at which the φ-risk of ERM tends to its least and the 0-1 risk does not, unless φ is calibrated."""
    psi = pb.derive_psi(loss)
    (atom, *_) = psi.witness(round(float(psi.inverse(0)) / 2, 6) or 0.3).atoms
    reach = max(8.0, abs(score := float(atom.score)))
    constants = [partial(_constant, value / reach) for value in {score, *np.linspace(-8, 8, 257).tolist()}]
    erm = pb.FiniteERM(loss, sorted(constants, key=lambda constant: constant.args), reach)
    law = pb.FiniteDistribution([0], [1], atom.eta)
    return _run(erm, law, options, sizes=[10**2, 10**4, 10**6], trials=100, rate_of="zero_one_excess")


class Regularised(BaseEstimator):
    """`select_radius` as an estimator."""

    def __init__(self, estimator: Any, radii: Sequence[float], delta: float) -> None:
        self.estimator, self.radii, self.delta = estimator, radii, delta

    def fit(self, X: Any, y: Any) -> Regularised:
        self.selection_ = pb.select_radius(self.estimator, X, y, self.radii, self.delta)
        return self

    def decision_function(self, X: Any) -> Any:
        return self.selection_.estimator.decision_function(X)


def complexity_regularisation(loss: Any, radii: Sequence[float] = (0.25, 0.5, 1, 2, 4), **options: Any) -> pb.Study:
    """The radius with the least penalised risk, against the oracle's best trade of approximation for estimation."""
    law, kernel = pb.FiniteDistribution.circle(signal=2), pb.GaussianKernel(1)
    if not pb.Loss(loss).is_convex:
        raise pb.PsiboundError("The oracle inequality is for exact minimisers, so this study needs a convex loss.")
    errors = [law.best_risk(loss, pb.KernelBall(kernel, radius)).high - law.bayes_risk(loss) for radius in radii]

    def oracle(fit: Regularised, X: Any, y: Any) -> float:
        return min(error + bound.value for error, bound in zip(errors, fit.selection_.bounds, strict=True))

    estimator = Regularised(pb.KernelERM(loss, kernel), radii, options.get("delta", 0.05))
    return _run(estimator, law, options, sizes=[100, 1000, 5000], trials=50, loss=loss, bounds={"oracle": oracle})


def network_average(
    loss: Any,
    inputs: int = 10,
    radius: float = 1,
    activation: Any = "tanh(z)",
    sizes: Sequence[int] = (100, 1000, 10_000),
    trials: int = 200,
    rng: Any = None,
) -> NetworkAverages:
    """A sigmoid network's Rademacher average, and that of its losses, against their bounds, on inputs of ±1."""
    law = pb.Distribution(lambda n, rng: rng.choice([-1.0, 1.0], (n, inputs)), eta=0.5)
    network, generator = pb.SigmoidNetwork(inputs, radius, activation), np.random.default_rng(rng)
    return NetworkAverages.of(pb.Loss(loss), network, [law.sample(n, generator) for n in sizes], trials, generator)


def sticky_chain(loss: Any, leaving: float = 0.001, **options: Any) -> pb.Study:
    """A chain that seldom changes state: the i.i.d. bound on the risk fails, and the one with blocking holds."""
    chain = pb.MarkovChain([[1 - leaving / 3, leaving / 3], [leaving, 1 - leaving]], eta=[0.95, 0.05])
    pair, delta = [partial(_constant, 1), partial(_constant, -1)], options.get("delta", 0.05)
    bounds = {"i.i.d.": lambda n: pb.deviation_bound(pb.FiniteClass(2), n, delta, loss)}
    return _run(pb.FiniteERM(loss, pair), chain, options, sizes=[10**4, 10**5, 10**6], trials=100, bounds=bounds)
