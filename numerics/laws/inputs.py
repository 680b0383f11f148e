"""Where inputs come from: a user's sampler, an image of the unit cube, or finitely many points."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp, ndtri

from ...theory.bounds.spectrum import sample_size
from ...theory.certified.floats import Floats, as_floats
from ...theory.errors import PsiboundError
from ..data import as_points

MAX_FEATURES = 10_000


class Inputs:
    @property
    def max_norm(self) -> float | None:
        """A bound on the Euclidean norm of every input, if one is known."""
        return None

    def draw(self, n: int, rng: Generator) -> Floats:
        raise NotImplementedError

    def spread(self, count: int, rng: Generator) -> tuple[Floats, Floats, Floats]:
        """The points of a quadrature rule, their relative weights, and for each a uniform number for its noise."""
        return self.draw(count, rng), np.ones(count), rng.random(count)


@dataclass(frozen=True)
class Sampler(Inputs):
    function: Callable[[int, Generator], Any]

    def draw(self, n: int, rng: Generator) -> Floats:
        if len(points := as_rows(self.function(n, rng))) != n:
            raise PsiboundError(f"sampler(n, rng) must give n inputs, and it gave {len(points)} for n = {n}.")
        return points


class Cube(Inputs):
    """A function of `dimension` uniform numbers, so that scrambled Sobol points integrate over it."""

    dimension: int

    def image(self, uniforms: Floats) -> Floats:
        raise NotImplementedError

    def draw(self, n: int, rng: Generator) -> Floats:
        return self.image(rng.random((n, self.dimension)))

    def spread(self, count: int, rng: Generator) -> tuple[Floats, Floats, Floats]:
        from scipy.stats import qmc

        uniforms = qmc.Sobol(self.dimension + 1, seed=rng).random(count) + 2.0**-31  # never 0 or 1
        return *self.weighted_image(uniforms[:, :-1]), uniforms[:, -1]

    def weighted_image(self, uniforms: Floats) -> tuple[Floats, Floats]:
        return self.image(uniforms), np.ones(len(uniforms))


class Uniform(Cube):
    """On [-1, 1]**features."""

    def __init__(self, features: int) -> None:
        if (dimension := sample_size(features)) > MAX_FEATURES:
            raise PsiboundError(f"A distribution has at most {MAX_FEATURES:,} features, not {features}.")
        self.dimension = dimension

    @property
    def max_norm(self) -> float:
        return math.sqrt(self.dimension)

    def image(self, uniforms: Floats) -> Floats:
        return 2 * uniforms - 1


class Support(Cube):
    dimension = 1

    def __init__(self, points: Any, mass: Any = None) -> None:
        self.points = as_rows(points).copy()
        self.mass = probabilities(mass, len(self.points), "point")

    @property
    def max_norm(self) -> float | None:
        return float(np.linalg.norm(self.points, axis=1).max()) * (1 + 1e-12) or None

    def image(self, uniforms: Floats) -> Floats:
        return self.points[picked(self.mass, uniforms[:, 0])]


class Gaussians(Cube):
    """A mixture. `roots` are the Cholesky factors of its covariances."""

    def __init__(self, means: Floats, roots: Floats, weights: Floats) -> None:
        self.means, self.roots, self.weights, self.dimension = means, roots, weights, means.shape[1] + 1

    def image(self, uniforms: Floats) -> Floats:
        chosen, points = picked(self.weights, uniforms[:, 0]), ndtri(uniforms[:, 1:].clip(1e-300))
        for k, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            points[chosen == k] = mean + points[chosen == k] @ root.T
        return points

    def log_densities(self, X: Floats) -> Floats:
        """A row for each component, with its weight, up to a common constant."""
        logs = [
            -(np.linalg.solve(root, (X - mean).T) ** 2).sum(axis=0) / 2 - np.log(root.diagonal()).sum()
            for mean, root in zip(self.means, self.roots, strict=True)
        ]
        with np.errstate(divide="ignore"):
            return np.log(self.weights)[:, None] + logs

    def weighted_image(self, uniforms: Floats) -> tuple[Floats, Floats]:
        """Rare components and far tails can carry a risk, so half of the points go to wider, equal copies."""
        count, widening = len(self.weights), 1 + 3 / self.means.shape[1] ** 0.75
        shares = np.r_[self.weights, np.full(count, 1 / count)] / 2
        wider = Gaussians(np.tile(self.means, (2, 1)), np.concatenate([self.roots, widening * self.roots]), shares)
        points, is_wide = wider.image(uniforms), picked(shares, uniforms[:, 0]) >= count
        logs = logsumexp(wider.log_densities(points).reshape(2, count, -1), axis=1)
        # Each kind of point answers for where it is the denser: the power heuristic of multiple importance sampling.
        own = np.where(is_wide, logs[1], logs[0])
        return points, np.exp(logs[0] + 2 * own - logsumexp(3 * logs, axis=0))


def as_inputs(spec: Any) -> Inputs:
    if isinstance(spec, Inputs):
        return spec
    return Sampler(spec) if callable(spec) else Uniform(spec) if np.ndim(spec) == 0 else Support(spec)


def as_rows(points: Any) -> Floats:
    """A flat list is one feature."""
    array = as_floats(points, "Inputs")
    return as_points(array[:, None] if array.ndim == 1 else array)


def probabilities(mass: Any, count: int, thing: str) -> Floats:
    shares = np.full(count, 1 / count) if mass is None else as_floats(mass, "Probabilities")
    if shares.shape != (count,) or shares.min() < 0:
        raise PsiboundError(f"Give one probability for each {thing}, {count} in all, and none negative.")
    if abs(shares.sum() - 1) > 1e-6:
        raise PsiboundError(f"The probabilities must sum to 1, and they sum to {shares.sum():.9g}.")
    return shares / shares.sum()


def picked(mass: Floats, uniforms: Floats) -> Any:
    return np.searchsorted((cumulative := np.cumsum(mass)) / cumulative[-1], uniforms, side="right")


def per_point(spec: Any, points: Floats, what: str) -> Floats:
    """A function of the matrix of inputs, its values, or a constant, as one number for each point."""
    values = as_floats(spec(points) if callable(spec) else spec, what)
    if values.ndim and values.shape not in ((len(points),), (len(points), 1)):
        raise PsiboundError(f"{what} must be one number for each of {len(points)} points, not of shape {values.shape}.")
    if not np.isfinite(values).all():
        raise PsiboundError(f"{what} must be finite.")
    return np.broadcast_to(values.ravel(), len(points))
