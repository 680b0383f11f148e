"""The excess risk of ERM: which theorems apply, and the best of them."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..errors import PsiboundError, Undecided
from ..loss.loss import Loss
from ..result import Maths
from . import local
from .bound import EXCESS, Bound, TooFewPoints, log_inverse, not_negative
from .classes import FunctionClass, KernelBall
from .constants import Constants, constants_for, number
from .local import Ellipsoid, Terms
from .spectrum import BARE_VALUES, Decay, FiniteRank, Gram, Population, Spectrum, sample_size
from .uniform import IID, fixed, lipschitz_of

_U = "sqrt(2x·(Bε + 2a·(Δ + ε))/n) + (Δ + ε)·x/(3n) + ω"
_U_LATEX = r"\sqrt{2x(B\epsilon + 2a(\Delta + \epsilon))/n} + (\Delta + \epsilon)x/(3n) + \omega"
FORMULAS = {
    "trivial": Maths("Δ", r"\Delta"),
    "global": Maths("2·L·R + Δ·sqrt(2x/n) + ω", r"2LR + \Delta\sqrt{2x/n} + \omega"),
    "global+": Maths("(L + Ω/2)·R + Δ·sqrt(2x/n) + ω", r"(L + \Omega/2)R + \Delta\sqrt{2x/n} + \omega"),
    "A": Maths(f"ε = a + {_U}, with a = 2·L·ρ(2ε/m)", rf"\epsilon = a + {_U_LATEX},\ a = 2L\rho(2\epsilon/m)"),
    "A+": Maths(
        f"ε = a + {_U}, with a = (L + Ω/2)·ρ(2ε/m)",
        rf"\epsilon = a + {_U_LATEX},\ a = (L + \Omega/2)\rho(2\epsilon/m)",
    ),
    "B": Maths(
        "max over s ≤ s̄ of (w·s + (β/2 - μ)·s²) + max(0, m - β/2)·4γΛ² + ω",
        r"\max_{s \le \bar s}\,(ws + (\beta/2 - \mu)s^2) + (m - \beta/2)_+ 4\gamma\Lambda^2 + \omega",
    ),
}
GRAM_GRID = 2.0 ** np.arange(-3, 13)  # γ, in units of κ²/n


class _DoesNotApply(PsiboundError):
    pass


def require_curvature(constants: Constants) -> None:
    """What a fast rate needs of the loss."""
    if not constants.is_convex:
        raise _DoesNotApply("A fast rate needs a loss that is convex on the range of the class, and this is not.")
    if constants.curvature <= 0:
        raise _DoesNotApply(
            "A fast rate needs φ″ to stay above 0 on the range of the class, and it does not: "
            "the loss has no quadratic modulus of convexity there."
        )


def checked_spectrum(spectrum: Any, ball: FunctionClass, n: int) -> Population | Gram | None:
    """As numbers, with its tail, and consistent with the kernel."""
    if spectrum is None:
        return None
    if not isinstance(spectrum, Spectrum):
        raise PsiboundError(BARE_VALUES)
    if not isinstance(ball, KernelBall):
        raise PsiboundError("A spectrum goes with a KernelBall.")
    diagonal, is_constant = ball.diagonal, ball.kernel.has_constant_diagonal
    if isinstance(spectrum, Gram):
        return spectrum.of_kernel(diagonal, is_constant, n)
    if isinstance(spectrum, Population):
        return spectrum.of_kernel(diagonal, is_constant)
    if isinstance(spectrum, FiniteRank):
        return spectrum.listed(diagonal)
    assert isinstance(spectrum, Decay)
    if is_constant and spectrum.listed.trace < diagonal * (1 - 1e-6):
        raise PsiboundError(
            f"This kernel's eigenvalues sum to {diagonal:g}, and the formula's to only {spectrum.listed.trace:.4g}."
        )
    return spectrum.listed


def ellipsoid(ball: KernelBall, spectrum: Population | None, n: int) -> Ellipsoid:
    """With a known spectrum nothing is random, so γ may be tuned freely."""
    gammas = ball.diagonal * np.geomspace(1e-6 / n, 1e6, 40 * round(12 + math.log10(n)))
    ceiling = ball.diagonal / gammas
    dimensions = ceiling if spectrum is None else np.minimum(spectrum.dimension(gammas), ceiling)
    return Ellipsoid(number(ball.radius), ball.diagonal, gammas, dimensions)


@dataclass(frozen=True)
class _Setting:
    constants: Constants
    function_class: FunctionClass
    n: int
    x: float
    omega: float
    spectrum: Population | Gram | None

    @cached_property
    def ball(self) -> Ellipsoid:
        ball, spectrum = self.function_class, self.spectrum
        assert isinstance(ball, KernelBall)
        if not isinstance(spectrum, Gram):
            return ellipsoid(ball, spectrum, self.n)
        gammas = ball.diagonal * GRAM_GRID / (spectrum.n or self.n)
        dimensions = spectrum.dimension(gammas, ball.diagonal, self.x + math.log(len(gammas)))
        return Ellipsoid(number(ball.radius), ball.diagonal, gammas, np.minimum(dimensions, ball.diagonal / gammas))

    @cached_property
    def average(self) -> float:
        general = number(self.function_class.rademacher_bound, self.n)
        if isinstance(self.spectrum, Population) and isinstance(ball := self.function_class, KernelBall):
            return general * math.sqrt(min(1.0, self.spectrum.trace / ball.diagonal))
        return general

    def require(self, theorem: str) -> None:
        if theorem not in ("trivial", "global", "A") and not isinstance(self.function_class, KernelBall):
            raise _DoesNotApply(f"The theorem {theorem} is for a kernel ball.")
        if theorem in ("A", "A+", "B"):
            if not self.function_class.is_convex:
                raise _DoesNotApply("A fast rate needs a convex class, and this is not. Its L1Hull is.")
            require_curvature(self.constants)
        if theorem == "B" and not math.isfinite(self.constants.smoothness):
            raise _DoesNotApply("Theorem B needs a bounded φ″, and the loss has a kink or an unbounded one.")
        if theorem != "trivial":
            lipschitz_of(self.constants)

    def finite_terms(self, theorem: str) -> Terms:
        with suppress(ArithmeticError), np.errstate(over="raise", invalid="raise"):
            if math.isfinite(math.fsum((terms := self._terms(theorem)).values())):
                return terms
        raise TooFewPoints(f'The loss grows so large on this class that the bound "{theorem}" does not fit a float.')

    def _terms(self, theorem: str) -> Terms:
        loss, shared = self.constants, (self.n, self.x, self.omega)
        if theorem == "trivial":
            return {"range": loss.range}
        if theorem == "B":
            return local.theorem_b(self.ball, loss, *shared)
        factor = loss.reduced_lipschitz if theorem.endswith("+") else 2 * loss.lipschitz
        if theorem.startswith("global"):
            return local.global_bound(factor, self.average, loss, *shared)
        return local.theorem_a(factor, self._local_average, loss, *shared)

    def _local_average(self, r: float) -> float:
        return min(self.average, self.ball.local_average(r, self.n)) if self.spectrum else self.average

    def letters(self, theorem: str) -> dict[str, float]:
        loss = self.constants
        letters = {"Δ": loss.range, "x": self.x}
        if theorem != "trivial":
            letters |= {"L": loss.lipschitz, "ω": self.omega}
        if theorem.endswith("+"):
            letters["Ω"] = 2 * (loss.reduced_lipschitz - loss.lipschitz)
        if theorem.startswith("global"):
            letters["R"] = self.average
        elif theorem != "trivial":
            letters |= {"m": loss.curvature} | ({"β": loss.smoothness} if theorem == "B" else {"B": loss.bernstein})
        return letters


def excess_risk_bound(
    loss: Any,
    function_class: FunctionClass,
    n: int,
    delta: float = 0.05,
    spectrum: Any = None,
    tolerance: float = 0.0,
    theorem: str | None = None,
    targets: Any = None,
) -> Bound:
    """The bound from a spectrum. The public function of this name also takes a sample."""
    loss, size, omega = Loss(loss), sample_size(n), not_negative(tolerance, "The tolerance")
    constants, known = constants_for(loss, function_class, targets), checked_spectrum(spectrum, function_class, size)
    setting = _Setting(constants, function_class, size, log_inverse(delta), omega, known)
    names, notes = _applicable(setting, theorem)
    is_estimated = isinstance(known, Gram) and bool({"A", "A+", "B"} & set(names))
    if is_estimated:
        setting = replace(setting, x=setting.x + math.log(2))  # half of δ pays for Lemma N
    found = {}
    for name in names:
        try:
            found[name] = setting.finite_terms(name)
        except TooFewPoints:
            if theorem or name == "trivial":
                raise
    values = {name: math.fsum(terms.values()) for name, terms in found.items()}
    best = min(values, key=values.__getitem__)
    needs_gap = omega > 0 and (best == "B" or (is_estimated and "B" in names))
    assumptions = [IID, fixed(function_class)]
    if known and best != "trivial":
        assumptions.append(
            f"{'half of δ goes to estimating the kernel by a' if is_estimated else 'the kernel has a'} {known!r}"
        )
    return Bound(
        found[best],
        best,
        FORMULAS[best],
        EXCESS,
        _minimisers(omega, "duality gap" if needs_gap else "excess empirical risk"),
        -math.expm1(-log_inverse(delta)),
        (*assumptions, *([f"|y| is at most {targets}"] if targets is not None else [])),
        setting.letters(best),
        constants.range,
        loss,
        values,
        notes,
        partial(
            excess_risk_bound,
            loss,
            function_class,
            delta=delta,
            spectrum=known,
            tolerance=omega,
            theorem=theorem,
            targets=targets,
        ),
    )


def _minimisers(omega: float, measure: str) -> str:
    if omega:
        return f"every function of the class whose {measure} is at most {omega:g}"
    return "the minimiser of the empirical risk over the class"


def fixed_point_bound(
    loss: Any,
    function_class: FunctionClass,
    n: int,
    fixed_point: float,
    delta: float = 0.05,
    tolerance: float = 0.0,
    targets: Any = None,
) -> Bound:
    """Corollary A: the excess φ-risk of ERM, from an ε* that is at least 8L times the local Rademacher average.

    That average is the population's, over the functions whose excess is at most ε*. `law.fixed_point` estimates it.
    """
    loss, size, x = Loss(loss), sample_size(n), log_inverse(delta)
    star, omega = not_negative(fixed_point, "The fixed point"), not_negative(tolerance, "The tolerance")
    constants = constants_for(loss, function_class, targets)
    if not (function_class.is_convex and constants.is_convex and math.isfinite(constants.bernstein)):
        raise PsiboundError("Corollary A needs a convex class, and a convex loss with a finite Bernstein constant.")
    deviation = (4 * constants.bernstein + 20 * constants.range / 3) * x / size + 4 * omega
    return Bound(
        {"fixed point": star} if star >= deviation else {"deviation": deviation},
        "Corollary A",
        Maths("max(ε*, (4B + 20Δ/3)·x/n + 4ω)", r"\max(\epsilon^*, (4B + 20\Delta/3)x/n + 4\omega)"),
        EXCESS,
        _minimisers(omega, "excess empirical risk"),
        -math.expm1(-x),
        (IID, fixed(function_class), "ε* is at least 8L times the population's local Rademacher average at ε*"),
        {"ε*": star, "L": lipschitz_of(constants), "B": constants.bernstein, "Δ": constants.range, "x": x, "ω": omega},
        constants.range,
        loss,
    )


def _applicable(setting: _Setting, theorem: str | None) -> tuple[list[str], tuple[str, ...]]:
    """The theorems to try, and why others do not apply. One that was asked for must apply."""
    if theorem is not None:
        if theorem not in FORMULAS:
            raise PsiboundError(f"theorem is one of {', '.join(FORMULAS)}, not {theorem!r}.")
        setting.require(theorem)
        return [theorem], ()
    is_ball = isinstance(setting.function_class, KernelBall)
    wanted = ["global", "A"] if not is_ball else ["global+", "A+", "B"] if setting.spectrum else ["global+", "A+"]
    lipschitz_of(setting.constants)
    names, notes = ["trivial"], []
    for name in wanted:
        try:
            setting.require(name)
            setting.letters(name)
        except (_DoesNotApply, Undecided) as error:
            notes.append(str(error))
        else:
            names.append(name)
    if is_ball and not setting.spectrum and "A+" in names:
        notes.append("With a spectrum or a sample, the bound could be localised.")
    return names, tuple(dict.fromkeys(notes))
