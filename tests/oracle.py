"""The one brute-force oracle: ψ from its definition, on dense grids, with no code of the product."""

from dataclasses import dataclass

import numpy as np

THETAS = np.linspace(0, 1, 2001)


def lower_hull(xs, ys):
    """The vertices of the lower convex hull."""
    hull = []
    for x, y in sorted(zip(xs.tolist(), ys.tolist(), strict=True)):
        while len(hull) > 1 and (hull[-1][0] - hull[-2][0]) * (y - hull[-2][1]) <= (hull[-1][1] - hull[-2][1]) * (
            x - hull[-2][0]
        ):
            hull.pop()
        hull.append((x, y))
    return np.array(hull).T


def frontier(positive, negative):
    """The points that minimise some η·positive + (1 - η)·negative."""
    order = np.lexsort((negative, positive))
    positive, negative = positive[order], negative[order]
    front = negative < np.concatenate([[np.inf], np.minimum.accumulate(negative)[:-1]])
    return lower_hull(positive[front], negative[front])


@dataclass
class BruteForce:
    on_positive: object
    on_negative: object = None
    corners: tuple = ()
    bound: float = np.inf

    def __post_init__(self):
        corners = np.abs([0.0, *self.corners, min(self.bound, 1)])
        near = [corners + step for step in (0, -1e-13, 1e-13)]
        grid = np.concatenate(
            [np.linspace(0, 8, 16001), np.geomspace(1e-6, 1e12, 12000), *near, [min(self.bound, 1e12)]]
        )
        self._evaluate(grid)
        # A second pass looks closely around the best scores, which may sit at kinks that nobody named.
        etas = np.linspace(0, 1, 41)[:, None]
        risks = etas * self.losses[0] + (1 - etas) * self.losses[1]
        best = [self.scores[np.where(side * self.scores >= 0, risks, np.inf).argmin(axis=1)] for side in (1, -1)]
        closer = np.unique(np.abs(best))[:, None] * (1 + np.linspace(-1e-3, 1e-3, 401)) + np.linspace(-5e-4, 5e-4, 401)
        self._evaluate(np.concatenate([grid, closer.ravel()]))
        self._frontiers = {side: frontier(*self.losses[:, side * self.scores >= 0]) for side in (1, -1)}

    def _evaluate(self, sizes):
        scores = np.concatenate([sizes, -sizes])
        self.scores = scores[np.abs(scores) <= self.bound]
        with np.errstate(all="ignore"):
            negative = self.on_negative(self.scores) if self.on_negative else self.on_positive(-self.scores)
            self.losses = np.nan_to_num([self.on_positive(self.scores), negative], nan=1e30).clip(None, 1e30)

    def _least(self, thetas, side):
        """The least risk among the scores of one sign, and 0."""
        positive, negative = self._frontiers[side]
        etas = (1 + np.asarray(thetas)[:, None]) / 2
        return np.concatenate(
            [(part * positive + (1 - part) * negative).min(axis=1) for part in np.array_split(etas, 20)]
        )

    def H(self, thetas):
        return np.minimum(self._least(thetas, 1), self._least(thetas, -1))

    def tilde(self, thetas):
        thetas = np.asarray(thetas)
        sides = [
            self._least(s * thetas, -s) - self._least(s * thetas, s) for s in ((1, -1) if self.on_negative else (1,))
        ]
        return np.where(thetas == 0, 0, np.maximum(0, np.min(sides, axis=0)))

    def psi(self, thetas):
        return np.interp(thetas, *lower_hull(THETAS, self.tilde(THETAS)))

    def transform(self, thetas, cost=None, reject=None, threshold=0.0, flips=(0, 0)):
        """For any target: the hull of the pairs (regret of an action, least surrogate regret among its scores)."""
        critical = np.array([value for value in (cost, reject) if value])
        etas = np.unique(np.r_[np.linspace(0, 1, 4001), critical, 1 - critical])
        seen = (etas * (1 - flips[0]) + (1 - etas) * flips[1])[:, None]
        if reject:
            actions = [(self.scores <= -threshold, etas), (self.scores >= threshold, 1 - etas)]
            actions.append((abs(self.scores) <= threshold, np.full(len(etas), reject)))
        else:
            miss, alarm = (1 - cost, cost) if cost else (1, 1)
            actions = [(self.scores <= threshold, miss * etas), (self.scores >= threshold, alarm * (1 - etas))]
        fronts = [frontier(*self.losses[:, chosen]) for chosen, _ in actions]
        risks = np.array([(seen * positive + (1 - seen) * negative).min(axis=1) for positive, negative in fronts])
        costs = np.array([action_cost for _, action_cost in actions])
        regrets, heights = lower_hull(
            (costs - costs.min(axis=0)).round(12).ravel(), (risks - risks.min(axis=0)).ravel()
        )
        _, firsts = np.unique(regrets, return_index=True)
        return np.interp(thetas, regrets[firsts], heights[firsts])
