"""What the engine is given: a loss for each label, and an interval of scores. A margin loss is the symmetric case."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import sympy as sp
from sympy import Expr, oo

from ..certified.elementary import derivative
from ..certified.limits import limit
from ..certified.signs import Domain, is_infinite
from ..certified.stable import decaying
from ..errors import Undecided
from ..loss.normal_form import NormalForm, Piece, overlay
from ..loss.properties import is_convex, require_bounded_below
from ..symbols import alpha
from .curve import Path, Point, Stretch
from .envelope import envelope, restricted

ZERO, ONE = sp.S.Zero, sp.S.One


@dataclass(frozen=True)
class Contest:
    """For θ = 2η - 1 in [0, 1]: the minimisers of the risk among scores of the wrong sign, and of the right one."""

    wrong: list[Stretch]
    right: list[Stretch]


@dataclass(frozen=True)
class Problem:
    """Scores lie in [-bound, bound]. A score of 0 counts as the wrong sign for either label."""

    on_positive: NormalForm
    on_negative: NormalForm
    bound: Expr = oo

    @staticmethod
    def of_margin(form: NormalForm, bound: Expr = oo) -> Problem:
        return Problem(form, form.mirror, bound)

    def __post_init__(self) -> None:
        for form in self._forms:
            require_bounded_below(form, -self.bound, self.bound)

    @property
    def domain(self) -> Domain:
        return self.on_positive.domain

    @cached_property
    def is_symmetric(self) -> bool:
        return self.on_negative == self.on_positive.mirror

    @property
    def _forms(self) -> tuple[NormalForm, ...]:
        return (self.on_positive,) if self.is_symmetric else (self.on_positive, self.on_negative)

    @cached_property
    def is_convex(self) -> bool:
        """Whether both losses are proved convex, which spares the search for the bends of the curve."""
        try:
            return all(map(is_convex, self._forms))
        except Undecided:
            return False

    def point(self, score: Expr) -> Point:
        return Point(score, self.on_positive(score), self.on_negative(score))

    def pieces(self, low: Expr, high: Expr) -> list[tuple[Piece, Piece]]:
        return list(overlay(self.on_positive.within(low, high), list(self.on_negative.pieces), self.domain))

    @cached_property
    def contests(self) -> list[Contest]:
        """One for η above 1/2 and, unless the problem is symmetric, one for η below it, seen in the mirror."""
        above = self._envelope(ZERO, self.bound)
        below = mirrored(above) if self.is_symmetric else self._envelope(-self.bound, ZERO)
        return self.contests_of(below, above)

    def contests_of(self, below: list[Stretch], above: list[Stretch]) -> list[Contest]:
        pairs = [(below, above)] if self.is_symmetric else [(below, above), (mirrored(above), mirrored(below))]
        return [Contest(*(restricted(half, ZERO, ONE, self.domain) for half in pair)) for pair in pairs]

    def _envelope(self, low: Expr, high: Expr) -> list[Stretch]:
        pairs = self.pieces(low, high)
        scores = [low, *(piece.high for piece, _ in pairs)]
        points = {score: self.point(score) for score in scores if not is_infinite(score)}
        paths = [self._path(a.on(*span), b, points) for (a, b), span in zip(pairs, pairwise(scores), strict=True)]
        return envelope(paths, list(points.values()), self.domain)

    def _path(self, a: Piece, b: Piece, points: dict[Expr, Point]) -> Path:
        domain, span = self.domain, self.on_positive.span(a)
        losses = (a.expr, b.expr) if self.is_convex else (decaying(a.expr, span.sample), decaying(b.expr, span.sample))
        slopes = derivative(losses[0], alpha), derivative(losses[1], alpha)

        def limits(pair: tuple[Expr, Expr], score: Expr, side: int) -> tuple[Expr, Expr]:
            return limit(pair[0], alpha, score, side, domain), limit(pair[1], alpha, score, side, domain)

        def end(score: Expr, side: int) -> Point | None:
            point = points.get(score)
            if point and self.is_convex:
                return point
            try:
                values = limits(losses, score, side)
            except Undecided:
                return None
            if point and not any(map(domain.compare, values, (point.positive, point.negative))):
                return point
            return Point(score, *values, side)

        ends = end(a.low, 1), end(a.high, -1)
        if not self.is_convex:
            return Path(span, losses, slopes, ends)
        return Path(span, losses, slopes, ends, 1, (limits(slopes, a.low, 1), limits(slopes, a.high, -1)))


def mirrored(stretches: list[Stretch]) -> list[Stretch]:
    return [stretch.mirror for stretch in reversed(stretches)]
