"""One trial: draw a sample, fit, and measure the fit against the distribution itself."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from ...theory.bounds.bound import Bound
from ...theory.bounds.classes import FunctionClass
from ...theory.bounds.mixing import Blocking
from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from ...theory.loss.loss import Loss
from ..certificates import Evidence
from ..estimate import Estimate
from ..estimators.base import LossEstimator
from ..estimators.boosting import Boosting
from ..estimators.kernel_erm import KernelERM, penalty_of
from ..laws.best import Best, best_for, scores_of
from ..laws.law import Law, Sample
from ..laws.nodes import arguments
from ..laws.processes import FadingMemorySystem
from ..sample_bounds import blocking_bound
from ..solvers.pointwise import pointwise
from .stated import CustomBound, Stated


@dataclass(frozen=True)
class Trial:
    """`measured` has each quantity's value, and `errors` its numerical error. `notes` says why a bound is missing."""

    n: int
    index: int
    measured: dict[str, float]
    errors: dict[str, float]
    bounds: dict[str, Stated]
    notes: tuple[str, ...]
    seconds: float = field(compare=False)


@dataclass(frozen=True, eq=False)
class Truth:
    """An estimator and a distribution, with the best that the estimator's class and that any function can do."""

    estimator: Any
    law: Law
    loss: Loss
    best: Best | None
    bayes: Floats | None
    notes: tuple[str, ...]

    @staticmethod
    def of(estimator: Any, law: Any, loss: Any) -> Truth:
        if not isinstance(law, Law):
            raise PsiboundError(f"Expected a distribution, such as FiniteDistribution(points, mass, eta), not {law!r}.")
        known, notes, bayes = law.checked(_loss_of(estimator, loss)), [], None
        known.family.require_values()
        is_local = isinstance(estimator, KernelERM | Boosting)
        if is_local and all(piece.derivative() == 0 for piece in known.family.fixed_form.pieces):
            raise PsiboundError("This loss is flat between its jumps, so no descent can fit it. Use FiniteERM.")
        best = best_for(estimator, known, law.nodes)
        try:
            bayes = law.bayes_terms(known)
        except PsiboundError as error:
            if best is None or best.penalty:
                raise
            notes.append(f"The Bayes φ-risk is unknown, so ψ is not checked. {error}")
        if best and best.is_local:
            notes.append("The loss is not convex: the best function is the best that was found, and may not be.")
        return Truth(clone(estimator), law, known, best, bayes, tuple(notes))

    @property
    def has_class(self) -> bool:
        return self.best is not None and not self.is_penalised

    @property
    def is_penalised(self) -> bool:
        return isinstance(self.estimator, KernelERM) and self.estimator.radius is None

    @cached_property
    def function_class(self) -> FunctionClass | None:
        """The class, if the theorems know it."""
        with suppress(PsiboundError):
            return self.best.fit.function_class(self.law.max_norm) if self.best else None
        return None

    def require(self, on: str) -> None:
        if on not in (known := [*self.measure(np.zeros(len(self.law.nodes.points))), "deviation"]):
            raise PsiboundError(f"This study measures {', '.join(known)}; not {on!r}.")

    def measure(self, scores: Floats, penalty: float = 0.0) -> dict[str, Estimate]:
        """With no class, the excess is over all functions."""
        nodes, best = self.law.nodes, self.best
        terms = nodes.losses(self.loss, scores)
        found = {"risk": nodes.total(terms)}
        if self.bayes is not None:
            found["excess"] = found["total_excess"] = nodes.total(terms - self.bayes)
        if best is not None:
            gap = nodes.total(terms - best.terms)
            name = "penalised_excess" if self.is_penalised else "excess"
            found[name] = Estimate(gap + penalty - best.penalty, gap.error + best.error)
        if not self.law.is_regression:
            mistakes = (clean := self.law.clean).mistakes(scores)
            found["zero_one_risk"] = nodes.total(mistakes)
            found["zero_one_excess"] = nodes.total(mistakes - clean.weights.min(axis=1))
            found["error_rate"] = nodes.total(np.where(scores == 0, nodes.mass, nodes.mistakes(scores)))
        return found


def _loss_of(estimator: Any, loss: Any) -> Any:
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise PsiboundError(f'Expected an estimator, such as KernelERM("logistic", radius=1), not {estimator!r}.')
    if not isinstance(estimator, LossEstimator):
        if loss is None:
            raise PsiboundError("Say with loss= by which loss to judge this estimator's scores.")
        if Loss(loss).on != "residual" and not hasattr(estimator, "decision_function"):
            raise PsiboundError("A classifier needs a decision_function, whose scores the loss can judge.")
        return loss
    if loss is not None:
        raise PsiboundError("This estimator has a loss of its own, so leave loss= out.")
    if isinstance(getattr(estimator, "kernel", None), str):
        raise PsiboundError("A simulation draws new points, so it needs a kernel, and not a precomputed matrix.")
    return estimator.loss


@dataclass(frozen=True, eq=False)
class Experiment:
    """All the trials at one size. `custom` holds the user's bounds that read the sample."""

    truth: Truth
    n: int
    delta: float
    seed: int
    custom: dict[str, CustomBound]

    def run(self, index: int) -> Trial:
        """The same on any worker: the stream depends on the size and the index alone, and BLAS has one thread."""
        with one_thread(), np.errstate(over="ignore", invalid="ignore"):
            return self._run(index, np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(self.n, index))))

    def _run(self, index: int, rng: np.random.Generator) -> Trial:
        truth, is_ours = self.truth, isinstance(self.truth.estimator, LossEstimator)
        # A clone would copy the functions of a dictionary, and then no bound for it could be reused.
        sample, fit = truth.law.draw(self.n, rng), (copy if is_ours else clone)(truth.estimator)
        settings = vars(fit) if is_ours else fit.get_params()
        unseeded = [key for key, value in settings.items() if key.endswith("random_state") and value is None]
        fit.set_params(**{key: int(rng.integers(2**31)) for key in unseeded})
        if self.custom or not is_ours:
            sample = sample.written_out(rng)
        start = time.perf_counter()
        try:
            fit.fit_drawn(sample.X, sample.y, sample.counts) if is_ours else fit.fit(sample.X, sample.y)
        except ValueError as error:
            raise PsiboundError(f"The fit of trial {index} at n = {self.n} failed: {error}") from error
        seconds = time.perf_counter() - start
        margins = arguments(truth.loss, sample.y, scores_of(fit, sample.X))
        mean = float(pointwise(truth.loss).value(margins) @ sample.counts / self.n)
        found = truth.measure(scores_of(fit, truth.law.nodes.points), penalty_of(fit))
        found["deviation"] = Estimate(found["risk"] - mean, found["risk"].error)
        measured = {key: float(value) for key, value in found.items()} | {"empirical_risk": mean}
        if is_ours and fit.gap_ is not None:
            measured["gap"] = float(fit.gap_)
        bounds, notes = self._uniform(fit, sample, margins) if is_ours else ({}, [])
        for name, bound in self.custom.items():
            bounds[name] = bound.stated(bound.value(fit, sample.X, sample.y), self.delta)
            if bounds[name].on not in found:
                truth.require(bounds[name].on)
        notes += ["Some fits stopped early, or without converging."] * bool(is_ours and fit.trouble_)
        notes += ["Some fits have a risk too large for a float."] * math.isinf(found["risk"])
        errors = {key: value.error for key, value in found.items() if value.error}
        return Trial(self.n, index, measured, errors, bounds, tuple(notes), seconds)

    def _uniform(self, fit: Any, sample: Sample, margins: Floats) -> tuple[dict[str, Stated], list[str]]:
        """The bounds of a certificate that hold for every function of a class."""
        law, counts, bounds, notes = self.truth.law, sample.counts, {}, []
        if self._blocking:
            margins, counts = margins[sample.order], np.ones(self.n, int)
        evidence = Evidence(fit, margins, counts, law.max_norm, law.targets)
        kinds = {"uniform": Evidence.risk} | ({} if law.is_regression else {"margin": Evidence.zero_one})
        for name, kind in kinds.items():
            try:
                bound = evidence.bound(kind, self.delta, self._blocking)
                bounds[f"{name}, blocked" if self._blocking else name] = Stated.of(bound)
            except PsiboundError as error:
                notes.append(str(error))
        if truncated := self._truncated:
            kept = pointwise(fit.loss_).value(margins[:: int(truncated.constants["gap"])])
            bounds["fading memory"] = Stated("risk", self.delta, math.fsum(kept) / len(kept) + truncated.value)
        return bounds, notes

    @cached_property
    def _blocking(self) -> Blocking | None:
        return self.truth.law.mixing.blocking(self.n, self.delta) if self.truth.law.mixing else None

    @cached_property
    def _truncated(self) -> Bound | None:
        law, loss, known = self.truth.law, self.truth.loss, self.truth.function_class
        if isinstance(law, FadingMemorySystem) and law.memory and law.targets and known:
            with suppress(PsiboundError):
                return blocking_bound(
                    loss, known, law.input_mixing, self.n, self.delta, memory=law.memory, targets=law.targets
                )
        return None


_controller = cache(ThreadpoolController)


def one_thread() -> Any:
    return _controller().limit(limits=1)
