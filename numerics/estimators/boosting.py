"""`Boosting`: greedy combinations of a dictionary's functions, for any loss."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from ..dictionaries import Learner, Search, Searchable
from ..kernels.base import require_positive
from ..solvers import greedy
from ..solvers.risk import Risk
from .combination import Combination


@dataclass(frozen=True, eq=False)
class _Vote:
    estimator: Any

    def __call__(self, X: Any) -> Floats:
        return np.where(self.estimator.predict(X) > 0, 1.0, -1.0)


@dataclass(frozen=True)
class _WeakLearner(Searchable):
    """A scikit-learn estimator, fitted to the signs of the weights. Its search is inexact, its size unknown."""

    is_binary = True
    estimator: Any

    def prepared(self, X: Any) -> Any:
        return X

    def search(self, X: Any) -> Search:
        rng = np.random.default_rng(0)
        unseeded = [k for k, v in self.estimator.get_params().items() if k.endswith("random_state") and v is None]

        def best(weights: Floats) -> tuple[Learner, Floats]:
            labels, sizes = np.where(weights > 0, 1, -1), abs(weights) * len(weights) / abs(weights).sum()
            estimator = clone(self.estimator).set_params(**{key: int(rng.integers(2**31)) for key in unseeded})
            if np.ptp(labels) == 0 and is_classifier(estimator):
                return _constant, _constant(X)
            if has_fit_parameter(estimator, "sample_weight"):
                vote = _Vote(estimator.fit(X, labels, sample_weight=sizes))
            else:
                rows = rng.choice(len(labels), len(labels), p=sizes / sizes.sum())
                vote = _Vote(estimator.fit(X[rows], labels[rows]))
            return vote, vote(X)

        return best


def _constant(X: Any) -> Floats:
    return np.ones(X.shape[0])


class Boosting(Combination):
    """At each step, take the function along which the risk falls fastest, and search exactly along it.

    Parameters
    ----------
    loss : Loss, or anything that `Loss` takes
        The exponential loss gives AdaBoost. A `Loss` of the residual makes this a regressor.
    n_steps : int
    combination : {"linear", "convex"}
        Add to f freely, or move it toward a corner of the ℓ1 ball of the given `radius`.
    radius : float
        For convex combinations; 1 by default.
    dictionary : Stumps, Keywords, Functions, list of functions, or scikit-learn estimator
        Decision stumps by default.
    max_step : float, optional
        A cap on each coefficient, or on each share of a convex step.

    Attributes
    ----------
    learners_, coef_
        f = Σ coef_·learner, with one of each for each step taken.
    l1_norm_ : float
        With the coefficients of equal learners added up first.
    risks_ : array
        The empirical risk at f = 0, and after each step.
    gap_ : float or None
        For convex combinations, a convex loss and an exact search: how far the risk may be above its least.
    stop_reason_ : str

    Examples
    --------
    >>> import psibound as pb
    >>> booster = pb.Boosting("exponential", n_steps=3).fit([[0], [1], [2], [3]], [0, 1, 1, 0])
    >>> booster.predict([[0], [1.4], [3]]).tolist()
    [0, 1, 0]
    """

    def __init__(
        self,
        loss: Any = "exponential",
        n_steps: int = 200,
        combination: str = "linear",
        radius: float | None = None,
        dictionary: Any = None,
        max_step: float | None = None,
    ) -> None:
        self.loss, self.n_steps, self.combination = loss, n_steps, combination
        self.radius, self.dictionary, self.max_step = radius, dictionary, max_step

    def _dictionary(self, features: int) -> Searchable:
        return _WeakLearner(self.dictionary) if hasattr(self.dictionary, "fit") else super()._dictionary(features)

    def _read_settings(self) -> None:
        super()._read_settings()
        if self.combination not in ("linear", "convex"):
            raise PsiboundError(f'combination is "linear" or "convex", not {self.combination!r}.')
        if self.combination == "linear" and self.radius is not None:
            raise PsiboundError('A radius goes with combination="convex".')
        for name in ("n_steps", "radius", "max_step"):
            if name == "n_steps" or getattr(self, name) is not None:
                require_positive(getattr(self, name), name)

    def _minimise(self, X: Any, risk: Risk, kept: Any) -> None:
        self.dictionary_ = dictionary = self._dictionary(X.shape[1])
        self.is_exact_ = not isinstance(dictionary, _WeakLearner)
        search = dictionary.search(points := dictionary.prepared(X[kept]))
        count, cap, self.gap_ = int(self.n_steps), self.max_step or math.inf, None
        self.radius_ = None if self.combination == "linear" else self.radius or 1.0
        if self.radius_ is None:
            path = greedy.in_span(risk, search, count, cap, dictionary.is_binary)
        else:
            path = greedy.in_ball(risk, search, count, cap, self.radius_)
        self.learners_, self._steps, self._keeps = path.learners, path.steps, path.keeps
        self.coef_ = np.array(path.steps) * np.cumprod([1.0, *path.keeps[:0:-1]])[::-1][: len(path.steps)]
        self.risks_, self.stop_reason_, self.n_iter_ = np.array(path.risks), path.stop, len(path.steps)
        self.objective_ = path.risks[-1]
        if self.radius_ is not None and self.is_exact_ and risk.loss.is_convex:
            self.gap_ = greedy.gap_in_ball(risk, search, self._combined(points), self.radius_)
        if path.stop == greedy.PERFECT:
            self.trouble_ = f"Boosting stopped at step {self.n_iter_}: {path.stop}."

    def staged_scores(self, X: Any) -> Iterator[Floats]:
        """The scores after each step."""
        X = self._inputs(X)
        points, scores = self.dictionary_.prepared(X), np.zeros(X.shape[0])
        for learner, step, keep in zip(self.learners_, self._steps, self._keeps, strict=True):
            yield (scores := keep * scores + step * np.asarray(learner(points)))

    staged_decision_function = staged_scores

    def staged_predict(self, X: Any) -> Iterator[Any]:
        return map(self._labels, self.staged_scores(X))
