"""The bounds that need no sample, set beside the trials of one size; and the rate that the theory predicts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial

import numpy as np
import sympy as sp
from sympy import Expr

from ...theory.bounds.classes import KernelBall, L1Hull
from ...theory.bounds.constants import constants_for
from ...theory.bounds.excess import excess_risk_bound, require_curvature
from ...theory.bounds.fixed_point import fixed_point
from ...theory.bounds.penalised import mean_excess_bound, reachable_ball
from ...theory.bounds.spectrum import Population
from ...theory.errors import PsiboundError
from ...theory.psi.psi import Psi
from ...theory.symbols import n as size
from ..certificates import is_plainly_penalised, penalised_with_gap, rounded_gap, tolerances
from ..estimate import Estimate
from ..laws.binary import SpectralDistribution
from .stated import Stated
from .trial import Trial, Truth

Found = dict[str, Stated]
NAMES = {"global", "global+", "A", "A+", "B", "C", "D", "ψ", "best, through ψ", "best, under low noise"}
NAMES |= {"uniform", "margin", "uniform, blocked", "margin, blocked", "fading memory"}  # these come with each trial


class Theorems:
    """Each theorem is tried, and one that does not apply leaves its reason in `notes`."""

    def __init__(self, truth: Truth, delta: float) -> None:
        self.truth, self.delta, self.notes = truth, delta, list(truth.notes)
        self._spectrum = cache(self._population)
        self._at_tolerance, self._at_gap = cache(self._of_erm), cache(self._of_penalised)

    @cached_property
    def _transform(self) -> Psi:
        return self.truth.law.psi(self.truth.loss)

    def _population(self) -> Population:
        if not self.truth.law.nodes.is_exact:
            self.notes.append("The kernel's spectrum comes from the quadrature, so the local bounds are estimates.")
        assert self.truth.best is not None
        return self.truth.law.spectrum(self.truth.best.fit.kernel_)

    def _attempted(self, attempts: dict[str, Callable[[], Stated]]) -> Found:
        found = {}
        for name, attempt in attempts.items():
            try:
                found[name] = attempt()
            except PsiboundError as error:
                self.notes.append(str(error))
        return found

    def beside(self, trials: list[Trial]) -> Iterator[Found]:
        truth = self.truth
        for trial, psi in zip(trials, self._psi(trials), strict=True):
            found: Found = {}
            if truth.best is not None and truth.law.mixing is None and "gap" in trial.measured:
                try:
                    found = self._penalised(trial) if truth.is_penalised else self._constrained(trial)
                except PsiboundError as error:
                    self.notes.append(str(error))
            yield found | psi

    def _psi(self, trials: list[Trial]) -> list[Found]:
        """The nodes are a distribution themselves, so on them the inequality holds but for rounding."""
        if self.truth.law.is_regression or self.truth.bayes is None:
            return [{} for _ in trials]
        excesses, risks = np.array([(t.measured["total_excess"], t.measured["risk"]) for t in trials]).T
        rounding = 1e-11 * (2 * abs(risks) + abs(excesses) + abs(float(self.truth.loss(0))))
        values = np.ravel(self._transform.inverse(np.nan_to_num(excesses + rounding, nan=np.inf).clip(0)))
        return [{"ψ": Stated("zero_one_excess", 0.0, value)} for value in values.tolist()]

    def _constrained(self, trial: Trial) -> Found:
        assert self.truth.best is not None
        known = self.truth.function_class or self.truth.best.fit.function_class()
        spread = constants_for(self.truth.loss, known, self.truth.law.targets).range
        return self._at_tolerance(trial.n, rounded_gap(trial.measured["gap"], tolerances(self.truth.estimator), spread))

    def _of_erm(self, n: int, tolerance: float) -> Found:
        truth, known = self.truth, self.truth.function_class
        assert known is not None
        is_ball, share = isinstance(known, KernelBall), self.delta / len(tolerances(truth.estimator))
        spectrum = self._spectrum() if is_ball else None

        def by(theorem: str) -> Stated:
            bound = excess_risk_bound(truth.loss, known, n, share, spectrum, tolerance, theorem, truth.law.targets)
            return Stated("excess", self.delta, bound.value)

        names = ["global", "global+", "A", "A+", "B"] if is_ball else ["global", "A"]
        found = self._attempted({name: partial(by, name) for name in names})
        if found and truth.bayes is not None and not truth.law.is_regression:
            total = min(bound.value for bound in found.values()) + max(0.0, _approximation(truth).high)
            plain, sharp = (float(self._transform.risk_bound(total, noise)) for noise in (None, truth.law.low_noise))
            found["best, through ψ"] = Stated("zero_one_excess", self.delta, plain)
            if sharp < plain:
                found["best, under low noise"] = Stated("zero_one_excess", self.delta, sharp)
        return found

    def _penalised(self, trial: Trial) -> Found:
        assert self.truth.best is not None
        if not is_plainly_penalised(self.truth.best.fit):
            raise PsiboundError("Theorems C and D cover neither an intercept nor learned kernel weights.")
        # The gaps are tiny, so a power of 4 above each serves, and the trials share their bounds.
        return self._at_gap(trial.n, 4.0 ** np.ceil(np.log2(max(trial.measured["gap"], 1e-300)) / 2))

    def _of_penalised(self, n: int, gap: float) -> Found:
        best, law, loss = self.truth.best, self.truth.law, self.truth.loss
        assert best is not None
        fit = best.fit
        ball = reachable_ball(loss, fit.kernel_, fit.lam_, law.max_norm, law.targets)[0]
        theorem_d = penalised_with_gap(fit, gap, float(ball.radius), n, self.delta, law.max_norm, law.targets)

        def theorem_c() -> Stated:
            """The ball is slack, and the least penalised risk is known here, so it stands for the bias."""
            variance = mean_excess_bound(loss, ball, n, self._spectrum(), fit.lam_ * n / (n + 1), law.targets)
            least = law.nodes.total(best.terms).high + best.penalty + best.error
            return Stated("risk", None, least + variance.terms["variance"] + theorem_d.terms["optimisation"])

        return self._attempted({"C": theorem_c}) | {"D": Stated.of(theorem_d)}


def _approximation(truth: Truth) -> Estimate:
    """The least φ-risk in the class, less that of all functions."""
    assert truth.bayes is not None
    assert truth.best is not None
    total = truth.law.nodes.total(truth.best.terms - truth.bayes)
    return Estimate(total, total.error + truth.best.error)


def predicted_rate(truth: Truth) -> Expr | None:
    """Of the excess over a class that does not depend on n."""
    known, law = truth.function_class, truth.law
    if known is None or truth.best is None or truth.best.is_local:
        return None
    with suppress(PsiboundError):
        require_curvature(constants_for(truth.loss, known, law.targets))
        if isinstance(law, SpectralDistribution) and law.decay and getattr(known, "kernel", None) == law.kernel:
            return fixed_point(law.decay).rate
        if known.is_convex and law.nodes.is_exact:
            return 1 / size
        if known.is_convex and isinstance(known, L1Hull):
            return fixed_point(known).rate
    return 1 / sp.sqrt(size)
