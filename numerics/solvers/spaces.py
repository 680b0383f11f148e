"""The functions of a kernel's Hilbert space on a sample: through a low-rank factor, or through the Gram matrix."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from ..kernels.base import Kernel
from ..kernels.gram import SMALL, Factor, factorise

PROBES = (48, 0.03), (160, 1e-4)  # ranks, each with the share of the trace below which the factor is worth finishing
DIRECT = 600  # unknowns, up to which a linear system is solved by elimination
THRIFTY = 2**24  # entries of the Gram matrix that coordinate ascent keeps
MAX_RANK = 1024
_CHUNK = 2**18  # entries of a matrix that are handled at once, so that they stay in the cache


@dataclass(frozen=True)
class Function:
    """f + b: coefficients in its space's own basis, the values of f on the sample, and the intercept."""

    coefficients: Floats
    values: Floats
    intercept: float = 0.0

    @property
    def scores(self) -> Floats:
        return self.values + self.intercept

    def plus(self, step: float, other: Function) -> Function:
        return Function(
            self.coefficients + step * other.coefficients,
            self.values + step * other.values,
            self.intercept + step * other.intercept,
        )

    def scaled(self, factor: float) -> Function:
        """The intercept is free, so it stays."""
        return Function(factor * self.coefficients, factor * self.values, self.intercept)


def _weighted_square(rows: Floats, weights: Floats, intercept: bool) -> Floats:
    """rows·diag(weights)·rowsᵀ, with a last row of ones if there is an intercept."""
    active = np.flatnonzero(weights)
    total = np.zeros((len(rows) + intercept,) * 2)
    for start in range(0, len(active), size := max(1, 4 * _CHUNK // max(1, len(total)))):
        chosen: Any = slice(start, start + size) if len(active) == len(weights) else active[start : start + size]
        root = np.sqrt(weights[chosen])
        part = np.vstack([rows[:, chosen] * root, root]) if intercept else rows[:, chosen] * root
        total += part @ part.T
    return total


class LowRank:
    """The span of the pivots, in an orthonormal basis."""

    def __init__(self, factor: Factor) -> None:
        self.factor, self.rows = factor, factor.rows

    def zero(self) -> Function:
        return Function(np.zeros(len(self.rows)), np.zeros(self.rows.shape[1]))

    def expansion(self, weights: Floats) -> Function:
        """Σ weight·k(x, ·), as far as the span holds it."""
        return Function(coefficients := self.rows @ weights, coefficients @ self.rows)

    def inner(self, f: Function, g: Function) -> float:
        return float(f.coefficients @ g.coefficients)

    def unseen(self, weights: Floats) -> float:
        """A bound on the squared norm of the part of an expansion that the span does not hold."""
        return float(abs(weights) @ self._root_rest) ** 2

    @cached_property
    def _root_rest(self) -> Floats:
        return np.sqrt(self.factor.rest)

    def stationarity(self, f: Function, gradient: Floats, lam: float) -> float:
        """The squared norm of the gradient of the penalised risk."""
        return float(np.sum((self.rows @ gradient + 2 * lam * f.coefficients) ** 2))

    def newton(self, f: Function, gradient: Floats, bends: Floats, lam: float, intercept: float) -> Function:
        """`intercept` is the damping on its step, or 0 if there is none."""
        rank, slope = len(self.rows), self.rows @ gradient + 2 * lam * f.coefficients
        if len(active := np.flatnonzero(bends)) < rank:  # few points bend, so solve for their scores instead
            part = self.rows[:, active] * (root := np.sqrt(bends[active]))
            system, size = np.empty((len(root) + 1,) * 2), len(root) + bool(intercept)
            system[:-1, :-1] = part.T @ part + 2 * lam * np.eye(len(root))
            system[:-1, -1], system[-1, :-1], system[-1, -1] = -2 * lam * root, root, intercept
            found = np.linalg.solve(system[:size, :size], -np.append(slope @ part, gradient.sum())[:size])
            step = (slope + part @ found[: len(root)]) / (-2 * lam)
            return Function(step, step @ self.rows, float(found[len(root) :].sum()))
        hessian = _weighted_square(self.rows, bends, bool(intercept))
        hessian[np.diag_indices(len(hessian))] += np.r_[np.full(rank, 2 * lam), [intercept] * bool(intercept)]
        step = np.linalg.solve(hessian, -np.r_[slope, [gradient.sum()] * bool(intercept)])
        return Function(step[:rank], step[:rank] @ self.rows, float(step[rank:].sum()))

    def dual_coefficients(self, f: Function) -> Floats:
        """One for each point, and 0 away from the pivots."""
        coefficients = np.zeros(self.rows.shape[1])
        coefficients[self.factor.pivots] = np.linalg.solve(np.triu(self.rows[:, self.factor.pivots]), f.coefficients)
        return coefficients


class Dense:
    """Expansions over the whole sample. Rows of the Gram matrix are computed when they are first needed."""

    def __init__(self, kernel: Kernel, X: Any, factor: Factor) -> None:
        self.kernel, self.X, self.factor = kernel, X, factor
        self.diagonal = kernel.diagonal(X)
        size = len(self.diagonal)
        self.cache, self.slots, self._filled = np.empty((size, size)), np.full(size, -1), 0
        self._last_used, self._clock = np.zeros(size, int), 0

    def load(self, points: NDArray[np.intp], thrifty: bool = False) -> None:
        """Afterwards, the row of a point is cache[slots[point]].

        If `thrifty`, the rows that have gone unused the longest make way: fresh memory costs more than a row does.
        """
        self._clock += 1
        self._last_used[points] = self._clock
        missing = points[self.slots[points] < 0]
        idle = np.flatnonzero((self.slots >= 0) & (self._last_used < self._clock))
        excess = self._filled + len(missing) - THRIFTY // len(self.slots) if thrifty else 0
        evicted = idle[np.argsort(self._last_used[idle])[: np.clip(excess, 0, len(missing))]]
        fresh = len(missing) - len(evicted)
        self.slots[missing] = np.r_[self.slots[evicted], self._filled + np.arange(fresh)]
        self.slots[evicted], self._filled = -1, self._filled + fresh
        for start in range(0, len(missing), size := max(96, _CHUNK // len(self.slots))):
            part = missing[start : start + size]
            self.cache[self.slots[part]] = self.kernel.between(self.X[part], self.X)

    def _times(self, weights: Floats) -> Floats:
        self.load(used := np.flatnonzero(weights))
        ordered = np.zeros(self._filled)
        ordered[self.slots[used]] = weights[used]
        return ordered @ self.cache[: self._filled]

    def zero(self) -> Function:
        return Function(np.zeros(len(self.slots)), np.zeros(len(self.slots)))

    def expansion(self, weights: Floats) -> Function:
        return Function(weights, self._times(weights))

    def inner(self, f: Function, g: Function) -> float:
        return float(f.coefficients @ g.values)

    def unseen(self, weights: Floats) -> float:
        return 0.0

    def stationarity(self, f: Function, gradient: Floats, lam: float) -> float:
        residual = gradient + 2 * lam * f.coefficients
        return max(0.0, float(residual @ self._times(residual)))

    def newton(self, f: Function, gradient: Floats, bends: Floats, lam: float, intercept: float) -> Function:
        """Solve (2λ + DK)Δ = -(gradient + 2λc), in symmetric form on the points where the loss bends.

        An intercept is a constant in the kernel, whose coefficient starts afresh from 0 at each step.
        """
        constant = min(2 * lam / intercept, 1e4 * self.diagonal.mean()) if intercept else 0.0
        root = np.sqrt(np.where(bends * (self.diagonal + constant) > 1e-9 * lam, bends, 0))
        residual, total = gradient + 2 * lam * f.coefficients, f.coefficients.sum()
        step = np.where(root > 0, 0, residual / (-2 * lam))
        values = self._times(step) if step.any() else np.zeros_like(step)
        rest = -np.divide(residual, root, out=np.zeros_like(root), where=root > 0)
        rest -= root * (values + constant * (total + step.sum()))

        active = np.flatnonzero(root)
        if len(active) > DIRECT:
            more, image = self._by_gradients(root, rest, lam, constant)
        else:
            self.load(active)
            corner = (self.cache[np.ix_(self.slots[active], active)] + constant) * np.outer(root[active], root[active])
            more = np.zeros_like(root)
            more[active] = root[active] * np.linalg.solve(corner + 2 * lam * np.eye(len(active)), rest[active])
            image = self._times(more)
        return Function(step + more, values + image, constant * (total + step.sum() + more.sum()))

    def _by_gradients(self, root: Floats, rest: Floats, lam: float, constant: float) -> tuple[Floats, Floats]:
        """Conjugate gradients, preconditioned by the factor. Returns the step and its values."""
        rows = np.vstack([self.factor.rows, np.full(len(root), np.sqrt(constant))]) * root
        ridge = 2 * lam + root**2 * self.factor.rest
        core = np.linalg.inv(np.eye(len(rows)) + _weighted_square(rows, np.where(root > 0, 1 / ridge, 0), False))
        step, values, search = np.zeros((3, len(root)))
        before, goal = 1.0, None
        for _ in range(500):
            eased = (rest - (core @ (rows @ (rest / ridge))) @ rows) / ridge
            size = rest @ eased
            if size <= (goal := goal or (1e-7 if root.all() else 1e-12) * size):
                break
            search, before = eased + size / before * search, size
            image = self._times(root * search)
            pushed = 2 * lam * search + root * (image + constant * (root @ search))
            length = size / (search @ pushed)
            step, values, rest = step + length * root * search, values + length * image, rest - length * pushed
        return step, values

    def dual_coefficients(self, f: Function) -> Floats:
        return f.coefficients


Space = LowRank | Dense


def space_for(kernel: Kernel, X: Any, rest: float, memory: float, by_rows: bool) -> Space:
    """A factor that leaves `rest` of a typical diagonal entry, if its rank is low; else the Gram matrix.

    A solver that works `by_rows` of the matrix is the better one from a lower rank on.
    """

    def is_enough(diagonal: Floats) -> bool:
        return bool(np.sqrt(diagonal).mean() ** 2 <= rest)

    size = X.shape[0]
    is_too_large = 8 * size**2 > memory
    trace, most = kernel.diagonal(X).sum(), max(1, min(MAX_RANK, int(memory / (32 * size))))
    factor = factorise(kernel, X, is_enough, size if size <= SMALL else PROBES[0][0])
    for rank, share in PROBES:
        if not factor.is_complete:
            factor = factorise(kernel, X, is_enough, rank, factor) if len(factor.rows) < rank else factor
            if is_too_large or factor.rest.sum() < share * trace:
                factor = factorise(kernel, X, is_enough, most, factor)
    if factor.is_complete and (is_too_large or not by_rows or 5 * len(factor.rows) < size):
        return LowRank(factor)
    if is_too_large:
        raise PsiboundError(
            f"The Gram matrix of these {size:,} points has a rank above {len(factor.rows)}, and in full it needs "
            f"{8 * size**2 / 1e9:.1f} GB. Use fewer points or a smoother kernel, or raise memory_limit."
        )
    return Dense(kernel, X, factor)
