"""Dictionaries: the base functions that boosting combines."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy import Expr

from ..theory.bounds.classes import Dictionary, size_of
from ..theory.symbols import n


@dataclass(frozen=True, init=False)
class Stumps(Dictionary):
    """x ↦ ±sign(x_j - t), for any threshold t and any of `features` coordinates. The constants are among them."""

    is_binary = True
    features: Expr

    def __init__(self, features: Any = "features") -> None:
        self._keep(features=size_of(features, "The number of features", whole=True))

    def log_patterns(self, signed: bool) -> Expr:
        return sp.log(2 * self.features * n)

    @property
    def dimension(self) -> Expr:
        """If d points are shattered then 2**d ≤ 2pd, and d ≤ 2**(d/2 + 1/10) gives this."""
        return 2 * sp.log(2 * self.features) / sp.log(2) + 1
