"""A bound from a sample, beside the eigenvalues of its Gram matrix; and its memory on a large sample."""

import resource

import numpy as np
from threadpoolctl import threadpool_limits
from timing import in_fresh_process, timed

import psibound as pb


def bound(X, sigma):
    return pb.excess_risk_bound("logistic", pb.KernelBall(pb.GaussianKernel(sigma), radius=1), X=X).value


def with_memory(X, sigma):
    return bound(X, sigma), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    bound(rng.normal(size=(50, 2)), 1)  # the imports, and the loss's constants
    with threadpool_limits(1):
        for sigma in (1, 0.5):
            seconds, (value, megabytes) = in_fresh_process(with_memory, rng.normal(size=(100_000, 2)), sigma, limit=60)
            print(f"n = 100,000, σ = {sigma}: {value:.4f} in {seconds:.1f} s, with a peak of {megabytes:.0f} MB")
        for sigma in (1, 0.5):
            X = rng.normal(size=(2000, 2))
            gram = pb.GaussianKernel(sigma)(X)
            mine, theirs = (
                min(timed(*job)[0] for _ in range(5)) for job in ((bound, X, sigma), (np.linalg.eigvalsh, gram))
            )
            print(f"n = 2,000, σ = {sigma}: {1000 * mine:.0f} ms against {1000 * theirs:.0f} ms: {theirs / mine:.0f}x")
