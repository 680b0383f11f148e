"""A distribution as finitely many weighted pairs: its own support, or a few independent quadrature rules."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...theory.certified.floats import Floats
from ...theory.loss.loss import Loss
from ..estimate import Estimate
from ..solvers.pointwise import pointwise

RULES = 8


@dataclass(frozen=True, eq=False)
class Nodes:
    """Each point has a row of `targets`, and a row of `weights` for them. Labels are the targets (1, -1).

    A sum over the nodes is kept as its `terms`, one for each point, so that differences get their own, smaller, error.
    """

    points: Floats
    targets: Floats
    weights: Floats
    rules: int = 1

    @property
    def is_exact(self) -> bool:
        return self.rules == 1

    @cached_property
    def mass(self) -> Floats:
        return self.weights.sum(axis=1)

    @cached_property
    def places(self) -> Any:
        """For each pair that can occur, its point."""
        return np.nonzero(self.weights)[0]

    @cached_property
    def pairs(self) -> tuple[Floats, Floats, Floats]:
        """X, y and the probabilities."""
        return self.points[self.places], self.targets[self.weights > 0], self.weights[self.weights > 0]

    def part(self, index: int, count: int) -> Nodes:
        """One of `count` equal parts of the rules."""
        points, targets, weights = (np.split(a, count)[index] for a in (self.points, self.targets, self.weights))
        return Nodes(points, targets, weights * count, self.rules // count)

    def losses(self, loss: Loss, scores: Floats) -> Floats:
        _, y, weights = self.pairs
        values = pointwise(loss).value(arguments(loss, y, scores[self.places]))
        return np.bincount(self.places, weights * values, len(self.points)).astype(float)

    def mistakes(self, scores: Floats) -> Floats:
        """A score of 0 predicts -1."""
        return np.where(scores > 0, self.weights[:, 1], self.weights[:, 0])

    def total(self, terms: Floats) -> Estimate:
        if self.is_exact:
            return Estimate(terms.sum())
        return Estimate.mean_of(terms.reshape(self.rules, -1).sum(axis=1) * self.rules)


def arguments(loss: Loss, y: Floats, scores: Floats) -> Floats:
    return y - scores if loss.on == "residual" else y * scores
