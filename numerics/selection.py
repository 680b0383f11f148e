"""`select_radius`: complexity regularisation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ..theory.bounds.bound import Bound
from ..theory.bounds.uniform import oracle_inequality
from ..theory.errors import PsiboundError
from ..theory.result import Maths, Result, Row, row, shown
from .certificates import Fit, check_sample
from .estimators.combination import Combination
from .estimators.kernel_erm import KernelERM


@dataclass(frozen=True, repr=False)
class Selection(Result):
    """The `estimator` of the `radius` that won. `bounds[k]` is on its excess φ-risk over the class of `radii[k]`."""

    estimator: Any
    radius: float
    radii: tuple[float, ...]
    criteria: tuple[float, ...]
    bounds: tuple[Bound, ...]

    def rows(self) -> list[Row]:
        def line(radius: float, criterion: float, bound: Bound) -> Row:
            parts = (
                "risk plus penalty ",
                Maths.number(f"{criterion:.4g}"),
                "; excess over this class at most ",
                shown(bound.value),
            )
            return row(f"radius {radius:g}", *parts, data={"criterion": criterion, "bound": bound.value})

        return [
            *map(line, self.radii, self.criteria, self.bounds),
            row("chosen", f"radius {self.radius:g}", data=self.radius),
        ]


def select_radius(
    estimator: Fit,
    X: Any,
    y: Any,
    radii: Sequence[float],
    delta: float = 0.05,
    max_norm: float | None = None,
    targets: float | None = None,
) -> Selection:
    """Complexity regularisation: fit each radius, and keep the least empirical risk plus penalty.

    The radii must be fixed before the data are seen. The oracle inequality then pays for the choice.
    """
    if not isinstance(estimator, KernelERM | Combination) or not len(radii):
        raise PsiboundError("Give a KernelERM, a Boosting or a HullERM, and at least one radius.")
    radii = [np.asarray(radius).item() for radius in radii]
    mode = {key: value for key, value in (("lam", None), ("combination", "convex")) if hasattr(estimator, key)}
    fits = [clone(estimator).set_params(radius=radius, **mode).fit(X, y) for radius in radii]
    risks = [float(np.mean(fit.loss_(check_sample(fit, X, y, max_norm, targets)))) for fit in fits]
    classes = [fit.function_class(max_norm) for fit in fits]
    if fits[0].gap_ is None:
        raise PsiboundError("The oracle inequality needs a convex loss, for which a fit has a duality gap.")
    bounds = oracle_inequality(fits[0].loss_, classes, fits[0].n_samples_, delta, targets=targets)
    criteria = [risk + bound.terms["penalty"] for risk, bound in zip(risks, bounds, strict=True)]
    best = int(np.argmin(criteria))
    paid = (
        replace(b, terms={**b.terms, "optimisation": fit.gap_}, at_size=None)
        for b, fit in zip(bounds, fits, strict=True)
    )
    return Selection(fits[best], radii[best], tuple(radii), tuple(criteria), tuple(paid))
