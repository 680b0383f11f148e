"""The best function of a class: the estimator's own problem, solved closely on the distribution itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from ...theory.bounds.classes import Corners, KernelBall, L1Hull
from ...theory.bounds.constants import number
from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from ...theory.loss.loss import Loss
from ..dictionaries import Functions, Searchable
from ..estimators.boosting import Boosting
from ..estimators.combination import FiniteERM, HullERM
from ..estimators.kernel_erm import KernelERM, penalty_of
from .inputs import per_point
from .nodes import Nodes

TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Best:
    """`error` is how far its risk, with its `penalty`, may be from the least. That is unknown if it `is_local`."""

    fit: Any
    scores: Floats
    terms: Floats
    penalty: float
    error: float
    is_local: bool


def erm_over(loss: Loss, function_class: Any) -> Any:
    if isinstance(function_class, KernelBall):
        return KernelERM(loss, function_class.kernel, radius=number(function_class.radius))
    if isinstance(function_class, Functions):
        return FiniteERM(loss, function_class)
    if isinstance(function_class, L1Hull) and isinstance(function_class.dictionary, Searchable):
        kind = FiniteERM if isinstance(function_class, Corners) else HullERM
        return kind(loss, function_class.dictionary, number(function_class.radius))
    raise PsiboundError(
        "This needs the functions themselves: a KernelBall, Functions([...]), or an L1Hull of those or of Stumps()."
    )


def best_for(estimator: Any, loss: Loss, nodes: Nodes) -> Best | None:
    """None if the estimator minimises over no class, and has no penalty either."""
    if (solver := _solver(estimator, loss, nodes)) is None:
        return None
    best = _solved(solver, loss, nodes, nodes)
    if nodes.is_exact:
        return best
    # The minimiser of a rule is a little too good on that rule. The two halves of the rules show by how much.
    first, second = (_solved(solver, loss, nodes.part(i, 2), nodes) for i in range(2))
    halves = (first.terms - second.terms).reshape(2, -1).sum(axis=1)
    return Best(best.fit, best.scores, best.terms, best.penalty, best.error + abs(halves[1] - halves[0]), best.is_local)


def _solver(estimator: Any, loss: Loss, nodes: Nodes) -> Any:
    if isinstance(estimator, KernelERM):
        return clone(estimator).set_params(tol=TOLERANCE, max_iter=300)
    if isinstance(estimator, FiniteERM):
        return clone(estimator).set_params(random_state=0)
    if isinstance(estimator, Boosting):
        if estimator.combination != "convex" or hasattr(estimator.dictionary, "fit"):
            return None
        if not loss.is_convex:
            return clone(estimator).set_params(n_steps=10 * estimator.n_steps)
    elif not isinstance(estimator, HullERM):
        return None
    return HullERM(loss, estimator.dictionary, estimator.radius or 1.0, TOLERANCE if nodes.is_exact else 1e-5)


def _solved(solver: Any, loss: Loss, on: Nodes, nodes: Nodes) -> Best:
    fit = clone(solver).fit_drawn(*on.pairs)
    scores = scores_of(fit, nodes.points)
    return Best(fit, scores, nodes.losses(loss, scores), penalty_of(fit), fit.gap_ or 0.0, fit.gap_ is None)


def scores_of(fit: Any, X: Floats) -> Floats:
    """Of a fitted estimator, or of a function of the matrix of inputs."""
    return per_point(getattr(fit, "decision_function", None) or getattr(fit, "predict", fit), X, "Scores")
