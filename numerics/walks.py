"""Loops that NumPy cannot vectorise: running sums in sorted order, AdaBoost's reweighting, and a Markov chain."""

import numpy as np
from numpy.typing import NDArray

from ..theory.certified.floats import Floats
from .compiled import compiled

Order = NDArray[np.uint32]  # order[i, j] is the i-th smallest point in feature j
Cuts = NDArray[np.float64]  # 1 where a threshold fits just below that point, and else 0


@compiled(fastmath=True)
def best_cut(order: Order, cuts: Cuts, weights: Floats) -> tuple[int, int]:
    """The feature and the place of the largest |Σ weight·sign|. Of near ties, the first wins."""
    size, features = order.shape
    total = weights.sum()
    below, largest = np.full(features, total / 2), np.zeros(features)
    for i in range(size):
        for j in range(features):
            largest[j] = max(largest[j], abs(below[j]) * cuts[i, j])
            below[j] -= weights[order[i, j]]
    enough = largest.max() - 1e-13 * np.abs(weights).sum()
    feature, half = int(np.argmax(largest >= enough)), total / 2
    for place in range(size):
        if cuts[place, feature] and abs(half) >= enough:
            break
        half -= weights[order[place, feature]]
    return feature, place


@compiled()
def widest_walks(
    order: Order, cuts: Cuts, signs: NDArray[np.int8], totals: NDArray[np.signedinteger]
) -> NDArray[np.signedinteger]:
    """For each column of signs, the largest |Σ sign·stump| over all stumps."""
    size, features = order.shape
    walk, widest = np.empty_like(totals), np.zeros_like(totals)
    for j in range(features):
        walk[:] = totals
        for i in range(size):
            step = signs[order[i, j]]
            if cuts[i, j]:
                for k in range(len(walk)):
                    widest[k] = max(widest[k], abs(walk[k]))
            for k in range(len(walk)):
                walk[k] -= 2 * step[k]
    return widest


@compiled(fastmath=True)
def reweight(gradient: Floats, agreements: Floats, factor: float) -> float:
    """Multiply by `factor` where a learner is right, and divide where it is wrong. Returns the new total size."""
    inverse, total = 1 / factor, 0.0
    for i in range(len(gradient)):
        gradient[i] *= factor if agreements[i] > 0 else inverse
        total += abs(gradient[i])
    return total


@compiled()
def chain_path(cumulative: Floats, start: int, uniforms: Floats) -> NDArray[np.intp]:
    """The states that follow `start`. Each row of `cumulative` rises to 1."""
    states = np.empty(len(uniforms), np.intp)
    for t in range(len(uniforms)):
        states[t] = start = int(np.searchsorted(cumulative[start], uniforms[t], side="right"))
    return states
