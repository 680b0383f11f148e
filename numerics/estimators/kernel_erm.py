"""`KernelERM`: a kernel machine for any loss."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...theory.bounds.classes import KernelBall
from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from ..data import as_points
from ..kernels.base import Kernel, require_positive
from ..kernels.combined import CombinedKernel
from ..kernels.given import FunctionKernel, Table
from ..kernels.standard import GaussianKernel
from ..solvers.machine import Task
from ..solvers.risk import Risk
from .base import LossEstimator


class KernelERM(LossEstimator):
    """Minimise the mean loss plus `lam`·‖f‖², or the mean loss over the ball ‖f‖ ≤ `radius`.

    Parameters
    ----------
    loss : Loss, or anything that `Loss` takes
        One that is not convex gets a local solution. A `Loss` of the residual makes this a regressor.
    kernel : kernel, function of two matrices, or "precomputed"
        By default exp(-‖x - y‖²/d) for d features, which does not look at the data.
    lam, radius : float
        Give one of them. The default is lam = 1e-3.
    fit_intercept : bool
        Whether to add a constant that is not penalised.
    tol : float
        The duality gap at which to stop, relative to the height of the objective above the loss's infimum.
    max_iter : int
    memory_limit : float
        The most bytes for a Gram matrix.

    Attributes
    ----------
    dual_coef_ : array
        One for each training row, so that f = K·dual_coef_ + intercept_.
    support_ : array
        The rows at which it is not 0.
    objective_, gap_, norm_ : float
        The objective is within `gap_` of its minimum, and it and the norm are rounded up by what a factor left out.
        `gap_` is None if `is_local_`.
    kernel_, solver_, n_iter_, converged_

    Examples
    --------
    >>> import psibound as pb
    >>> machine = pb.KernelERM("hinge", pb.LinearKernel(), lam=0.01).fit([[-2], [-1], [2], [3]], ["a", "a", "b", "b"])
    >>> machine.predict([[0.5]]).tolist(), machine.support_.tolist(), round(machine.norm_, 6)
    (['b'], [1], 1.0)
    """

    def __init__(
        self,
        loss: Any = "logistic",
        kernel: Any = None,
        lam: float | None = None,
        radius: float | None = None,
        fit_intercept: bool = False,
        tol: float = 1e-6,
        max_iter: int = 2000,
        memory_limit: float = 4e9,
    ) -> None:
        self.loss, self.kernel, self.lam, self.radius = loss, kernel, lam, radius
        self.fit_intercept, self.tol, self.max_iter, self.memory_limit = fit_intercept, tol, max_iter, memory_limit

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed
        return tags

    @property
    def learns_weights(self) -> bool:
        return isinstance(self.kernel, CombinedKernel) and self.kernel.weights == "learn"

    def _read_settings(self) -> None:
        super()._read_settings()
        if self.lam is not None and self.radius is not None:
            raise PsiboundError("Give lam for a penalty or radius for a ball, not both.")
        for name in ("lam", "radius", "tol", "max_iter", "memory_limit"):
            if name not in ("lam", "radius") or getattr(self, name) is not None:
                require_positive(getattr(self, name), name)

    def _minimise(self, X: Any, risk: Risk, kept: Any) -> None:
        kernel, points = self._kernel_and_points(X)
        task = Task(
            risk,
            self.lam or 1e-3,
            self.radius,
            bool(self.fit_intercept),
            self.tol,
            int(self.max_iter),
            self.memory_limit,
        )
        machine = task.fit(kernel, points[kept])
        solution = machine.solution
        self.dual_coef_ = np.zeros(self.n_samples_)
        self.dual_coef_[kept] = machine.coefficients
        self.support_ = np.flatnonzero(self.dual_coef_)
        self.kernel_ = None if self._is_precomputed else machine.kernel
        self.support_vectors_ = None if self._is_precomputed else points[self.support_]
        self.intercept_, self.norm_, self.lam_ = float(solution.f.intercept), machine.norm, solution.lam
        self.objective_, self.gap_, self.is_local_ = (
            float(solution.objective),
            solution.gap and float(solution.gap),
            solution.gap is None,
        )
        self.solver_, self.n_iter_, self.converged_ = solution.solver, max(1, solution.steps), bool(solution.converged)
        if not self.converged_:
            gap = "" if solution.gap is None else f", with a duality gap of {solution.gap:.2g}"
            self.trouble_ = (
                f"The fit stopped after {solution.steps} steps without converging{gap}. Raise max_iter, tol or lam."
            )

    def function_class(self, max_norm: float | None = None) -> KernelBall:
        if self.fit_intercept or self.learns_weights:
            raise PsiboundError("The theorems on the excess risk cover neither an intercept nor learned weights.")
        if self.radius is None or self.kernel_ is None:
            raise PsiboundError("Only a fit with a radius, and a kernel that is not precomputed, has a class.")
        return KernelBall(self.kernel_, self.radius, max_norm)

    def _kernel_and_points(self, X: Any) -> tuple[Kernel, Any]:
        if self._is_precomputed:
            return (table := Table(as_points(X))), table.points
        kernel = GaussianKernel(math.sqrt(X.shape[1] / 2)) if self.kernel is None else self.kernel
        if not callable(kernel):
            raise PsiboundError(
                f'kernel is one such as GaussianKernel(sigma=1), a function, or "precomputed"; not {kernel!r}.'
            )
        kernel = kernel if isinstance(kernel, Kernel) else FunctionKernel(kernel)
        return kernel, kernel.checked(X)

    def _scores(self, X: Any) -> Floats:
        if self.kernel_ is None:
            return X @ self.dual_coef_ + self.intercept_
        points = self.kernel_.prepared(X)
        return self.kernel_.times(points, self.support_vectors_, self.dual_coef_[self.support_]) + self.intercept_


def penalty_of(fit: Any) -> float:
    """What a fit's objective adds to its empirical risk."""
    return fit.lam_ * fit.norm_**2 if isinstance(fit, KernelERM) and fit.radius is None else 0.0
