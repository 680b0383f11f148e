"""Two overlapping Gaussian classes."""

import numpy as np


def gaussians(n, d, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice([-1.0, 1.0], n)
    return rng.normal(size=(n, d)) + y[:, None] / np.sqrt(d), y
