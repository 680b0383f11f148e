"""Classes whose scores at an input x fill an interval [-b(x), b(x)], for H-consistency bounds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class LinearClass:
    """x ↦ w·x + b with ‖w‖ ≤ `weight` and |b| ≤ `bias`, on inputs whose dual norm is at most 1."""

    weight: Any
    bias: Any

    @property
    def sizes(self) -> tuple[Any, Any, Any]:
        return self.weight, self.bias, 1


@dataclass(frozen=True)
class ReluNetwork(LinearClass):
    """x ↦ Σ u_j·max(0, w_j·x + b_j), with each unit as in `LinearClass`, and ‖u‖₁ ≤ `radius`."""

    radius: Any = 1

    @property
    def sizes(self) -> tuple[Any, Any, Any]:
        return self.weight, self.bias, self.radius
