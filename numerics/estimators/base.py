"""What the estimators share: scikit-learn's conventions, labels of any kind, and sample weights."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ...theory.bounds.classes import FunctionClass
from ...theory.certified.floats import Floats, as_floats
from ...theory.errors import PsiboundError
from ...theory.loss.loss import Loss
from ...theory.psi.link import Link, link
from ..solvers.risk import Risk

if TYPE_CHECKING:
    from ...theory.bounds.mixing import Mixing
    from ..certificates import Certificate

_from_text = lru_cache(64)(Loss)


@lru_cache(64)
def _link_of(loss: Loss) -> Link | None:
    with suppress(PsiboundError):
        if not loss.parameters and (found := link(loss)).exists:
            return found
    return None


@contextmanager
def _as_our_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise PsiboundError(str(error)) from None


class LossEstimator(BaseEstimator):
    """A classifier for a loss of the margin, and a regressor for a `Loss` of the residual."""

    loss: Any

    @property
    def _is_regression(self) -> bool:
        return isinstance(self.loss, Loss) and self.loss.on == "residual"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        if self._is_regression:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._read_settings()
        self._minimise(*self._training(X, y, sample_weight))
        if self.trouble_:
            warnings.warn(self.trouble_, ConvergenceWarning, stacklevel=2)
        return self

    def fit_drawn(self, X: Floats, y: Floats, weights: Floats) -> Self:
        """For data that a distribution made: nothing to check, and labels of ±1, both of which need not occur."""
        self._read_settings()
        self.n_samples_, self.n_features_in_, self.is_weighted_ = *X.shape, bool(np.ptp(weights))
        if not self._is_regression:
            self.classes_ = np.array([-1, 1])
        self._minimise(X, Risk.of(self.loss_, y, weights), np.arange(len(y)))
        return self

    def _read_settings(self) -> None:
        self.loss_ = self._loss
        self.trouble_: str | None = None

    def _minimise(self, X: Any, risk: Risk, kept: Any) -> None:
        raise NotImplementedError

    def function_class(self, max_norm: float | None = None) -> FunctionClass:
        """The class over which this fit minimised the empirical risk."""
        raise NotImplementedError

    def _training(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Risk, Any]:
        """All the inputs, the risk, and the rows that it counts: a weight of 0 removes a row."""
        with _as_our_error():
            X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=self._is_regression)
            if not self._is_regression:
                check_classification_targets(y)
        weights = np.ones(len(y)) if sample_weight is None else as_floats(sample_weight, "Sample weights")
        weights = np.full(len(y), weights) if weights.ndim == 0 else weights
        if weights.shape != y.shape or weights.min() < 0 or not 0 < weights.sum() < np.inf:
            raise PsiboundError("Give a finite sample weight for each row: none negative, and not all zero.")
        kept = np.flatnonzero(weights)
        self.n_samples_, self.is_weighted_ = len(y), bool(np.ptp(weights))
        if not self._is_regression:
            self.classes_ = np.unique(y[kept])
            if len(self.classes_) == 1:
                raise PsiboundError(f"y has only one class, {self.classes_[0]}, and two are needed.")
            if len(self.classes_) > 2:
                raise PsiboundError(f"Only binary classification is supported, and y has {len(self.classes_)} classes.")
        return X, self._risk(y[kept], weights[kept]), kept

    def _risk(self, y: Any, weights: Floats | None = None) -> Risk:
        y = np.asarray(y).ravel()
        weights = np.ones(len(y)) if weights is None else weights
        if self._is_regression:
            return Risk.of(self.loss_, y.astype(float), weights)
        if not np.isin(y, self.classes_).all():
            raise PsiboundError(f"y has a label that is neither {self.classes_[0]} nor {self.classes_[1]}.")
        return Risk.of(self.loss_, np.where(y == self.classes_[1], 1.0, -1.0), weights)

    def _inputs(self, X: Any) -> Any:
        check_is_fitted(self)
        with _as_our_error():
            return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)

    def _scores(self, X: Any) -> Floats:
        raise NotImplementedError

    def _labels(self, scores: Floats) -> Any:
        return scores if self._is_regression else self.classes_[(scores > 0).astype(int)]

    @available_if(lambda self: not self._is_regression)
    def decision_function(self, X: Any) -> Floats:
        """The scores f(x). A positive one predicts `classes_[1]`, and 0 predicts `classes_[0]`."""
        return self._scores(self._inputs(X))

    @available_if(lambda self: _link_of(self._loss) is not None)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, through the loss's inverse link. It is offered only if that exists."""
        scores, inverse = self.decision_function(X), _link_of(self.loss_)
        assert inverse is not None
        return np.c_[inverse(-scores), inverse(scores)]

    @property
    def _loss(self) -> Loss:
        return _from_text(self.loss) if isinstance(self.loss, str) else Loss(self.loss)

    def predict(self, X: Any) -> Any:
        return self._labels(self._scores(self._inputs(X)))

    def margins(self, X: Any, y: Any) -> Floats:
        """The argument of the loss at each point: y f(x), or y - f(x) for regression."""
        scores = self._scores(self._inputs(X))
        if np.size(y) != len(scores):
            raise PsiboundError(f"X has {len(scores)} rows, and y has {np.size(y)} values.")
        return self._risk(y).arguments(scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, or R² for regression."""
        return float(
            (r2_score if self._is_regression else accuracy_score)(y, self.predict(X), sample_weight=sample_weight)
        )

    def certificate(
        self,
        X: Any,
        y: Any,
        delta: float = 0.05,
        max_norm: float | None = None,
        targets: float | None = None,
        mixing: Mixing | None = None,
    ) -> Certificate:
        """The bounds that hold for this fit, given its sample: i.i.d., or in order of time with the given `mixing`."""
        from ..certificates import certify

        return certify(self, X, y, delta, max_norm, targets, mixing)
