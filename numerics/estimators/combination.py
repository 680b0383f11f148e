"""Estimators that combine the functions of a dictionary, and the two of them that minimise the risk exactly."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

from ...theory.bounds.classes import Corners, L1Hull
from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from ..dictionaries import Functions, Learner, Searchable, Stumps
from ..kernels.base import require_positive
from ..solvers.bodies import Hull
from ..solvers.corrective import minimise
from ..solvers.risk import Risk
from .base import LossEstimator


class Combination(LossEstimator):
    """f = Σ coef_·learner."""

    dictionary: Any
    dictionary_: Searchable
    learners_: list[Learner]
    coef_: Floats
    radius_: float | None
    objective_: float
    gap_: float | None
    is_exact_: bool

    def _dictionary(self, features: int) -> Searchable:
        dictionary = Stumps() if self.dictionary is None else self.dictionary
        if isinstance(dictionary, Searchable):
            return dictionary.sized(features)
        if isinstance(dictionary, list | tuple):
            return Functions(dictionary)
        raise PsiboundError(
            "dictionary is Stumps(), Keywords(), a list of functions or, for Boosting, a scikit-learn estimator."
        )

    def function_class(self, max_norm: float | None = None) -> L1Hull:
        if self.radius_ is None or not self.is_exact_:
            raise PsiboundError("Only a fit with a radius, and a dictionary that is searched exactly, has a class.")
        return L1Hull(self.dictionary_, self.radius_)

    @property
    def l1_norm_(self) -> float:
        return math.fsum(map(abs, self._merged().values()))

    def _merged(self) -> dict[Learner, float]:
        merged: dict[Learner, float] = defaultdict(float)
        for learner, coefficient in zip(self.learners_, self.coef_.tolist(), strict=True):
            merged[learner] += coefficient
        return merged

    def _combined(self, points: Any) -> Floats:
        return sum(
            (c * np.asarray(learner(points)) for learner, c in self._merged().items()), np.zeros(points.shape[0])
        )

    def _scores(self, X: Any) -> Floats:
        return self._combined(self.dictionary_.prepared(X))


class HullERM(Combination):
    """Minimise the mean of a convex loss over an ℓ1 hull: the limit of convex boosting, reached in a few steps.

    Parameters
    ----------
    loss : Loss, or anything that `Loss` takes
    dictionary : Stumps, Keywords, Functions or list of functions
        Decision stumps by default.
    radius : float
    tol : float
        The duality gap `gap_` at which to stop, relative to the height of the risk above the loss's infimum.

    Examples
    --------
    >>> import psibound as pb
    >>> pb.HullERM("(1 - z)^2").fit([[0], [0], [0], [0]], [0, 1, 1, 1]).decision_function([[0]]).round(4)
    array([0.5])
    """

    def __init__(self, loss: Any = "logistic", dictionary: Any = None, radius: float = 1.0, tol: float = 1e-6) -> None:
        self.loss, self.dictionary, self.radius, self.tol = loss, dictionary, radius, tol

    def _minimise(self, X: Any, risk: Risk, kept: Any) -> None:
        require_positive(self.radius, "radius")
        require_positive(self.tol, "tol")
        if not risk.loss.is_convex:
            raise PsiboundError('HullERM needs a convex loss. Boosting(combination="convex") takes any.')
        self.dictionary_, self.radius_, self.is_exact_ = self._dictionary(X.shape[1]), self.radius, True
        search = self.dictionary_.search(self.dictionary_.prepared(X[kept]))
        found = minimise(risk, Hull.at_zero(search, self.radius, len(kept)), self.tol)
        self.learners_, self.coef_ = found.member.combination()
        self.objective_, self.gap_ = found.objective, found.gap
        if found.gap > self.tol * risk.scale(found.objective):
            self.trouble_ = f"The fit stopped without converging, with a duality gap of {found.gap:.2g}. Raise tol."


class FiniteERM(Combination):
    """Pick the function with the least mean loss from a list. Ties are broken at random.

    Parameters
    ----------
    loss : Loss, or anything that `Loss` takes
    dictionary : list of functions, or Functions
        Each maps the matrix of inputs to values in [-1, 1].
    radius : float
        A factor on every function.
    random_state : seed or numpy.random.Generator

    Examples
    --------
    >>> import psibound as pb
    >>> erm = pb.FiniteERM("hinge", [lambda X: X[:, 0], lambda X: -X[:, 0]]).fit([[-1], [1]], [1, 0])
    >>> erm.index_, erm.objective_
    (1, 0.0)
    """

    def __init__(self, loss: Any, dictionary: Any, radius: float = 1.0, random_state: Any = None) -> None:
        self.loss, self.dictionary, self.radius, self.random_state = loss, dictionary, radius, random_state

    def _minimise(self, X: Any, risk: Risk, kept: Any) -> None:
        require_positive(self.radius, "radius")
        if not isinstance(functions := self._dictionary(X.shape[1]), Functions):
            raise PsiboundError("FiniteERM takes a list of functions.")
        risks = np.array([risk(self.radius * values) for values in functions.table(functions.prepared(X[kept]))])
        tied = np.flatnonzero(np.isclose(risks, risks.min(), rtol=1e-13, atol=0))
        self.index_ = int(np.random.default_rng(self.random_state).choice(tied))
        self.dictionary_, self.radius_, self.is_exact_ = functions, self.radius, True
        self.learners_, self.coef_ = [functions.functions[self.index_]], np.array([self.radius], float)
        self.objective_, self.gap_ = float(risks[self.index_]), 0.0

    def function_class(self, max_norm: float | None = None) -> Corners:
        return Corners(self.dictionary_, self.radius_)
