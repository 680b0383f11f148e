"""A study against a loop of scikit-learn fits; its cost against n; and what a second core gives."""

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import timed

import psibound as pb

TRIALS, SIZE, LAM, TEST = 200, 1000, 1e-3, 100_000
PEER_TRIALS = 5  # the loop is timed on these, and scaled
KERNEL, CIRCLE, MIXTURE = pb.GaussianKernel(1), pb.FiniteDistribution.circle(), pb.GaussianMixture([[-1, 0], [1, 0]])
PEERS = {
    "(1 - z)^2": (KernelRidge(SIZE * LAM, kernel="rbf", gamma=0.5), "predict"),
    "hinge": (SVC(C=1 / (2 * SIZE * LAM), gamma=0.5), "decision_function"),
}


def loop(loss, law):
    (peer, method), rng = PEERS[loss], np.random.default_rng(0)
    X, y = law.sample(TEST, rng)
    for _ in range(PEER_TRIALS):
        pb.Loss(loss)(y * getattr(peer.fit(*law.sample(SIZE, rng)), method)(X)).mean()


def study(loss, law, sizes=(SIZE,), trials=TRIALS, n_jobs=None, **settings):
    machine = pb.KernelERM(loss, KERNEL, **(settings or {"lam": LAM, "fit_intercept": loss == "hinge"}))
    return timed(lambda: pb.simulate(machine, law, sizes, trials, rng=0, n_jobs=n_jobs))[0]


if __name__ == "__main__":
    for loss in PEERS:
        study(loss, CIRCLE, trials=2)
        for law in (CIRCLE, MIXTURE):
            with threadpool_limits(1):
                ours, theirs = study(loss, law), timed(loop, loss, law)[0] * TRIALS / PEER_TRIALS
            print(f"{loss}, {law}: {ours:.1f} s against {theirs:.0f} s, {theirs / ours:.0f}x")
    study("logistic", CIRCLE, trials=2, radius=1)
    for n in (10**3, 10**6, 10**9):
        print(f"finite support, n = {n:.0e}: {study('logistic', CIRCLE, [n], radius=1):.2f} s")
    arguments = "logistic", MIXTURE, [1000, 4000], 400
    one, cold, warm = (study(*arguments, n_jobs=jobs, radius=1) for jobs in (1, 2, 2))
    print(f"one core {one:.1f} s; two: {one / cold:.2f}x with the workers' start, {one / warm:.2f}x once they run")
