"""The estimators and the stump average beside their peers, on one thread, at the same objective.

Give a folder of LIBSVM files as an argument to time those too.
"""

import resource
import sys
import warnings
from pathlib import Path

import cvxpy as cp
import numpy as np
from lightgbm import LGBMClassifier
from sklearn.datasets import load_svmlight_file
from sklearn.ensemble import AdaBoostClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import in_fresh_process, timed

import psibound as pb


def gaussians(n, d):
    rng = np.random.default_rng(n + d)
    y = rng.choice([-1.0, 1.0], n)
    return rng.normal(size=(n, d)) + y[:, None] / np.sqrt(d), y


def race(name, mine, theirs, excess=None):
    """The best of several runs of each, in turns. `excess` gives our objective over the peer's, less 1."""
    runs = [(timed(mine), timed(theirs))]
    runs += [(timed(mine), timed(theirs)) for _ in range(11 if runs[0][1][0] < 0.3 else 2)]
    (ours, fit), (peers, other) = (min(side, key=lambda run: run[0]) for side in zip(*runs, strict=True))
    above = "" if excess is None else f", objective {excess(fit, other):+.0e}"
    print(f"{name}: {1000 * ours:.1f} ms against {1000 * peers:.1f} ms: {peers / ours:.1f}x{above}", flush=True)


def objective(loss, X, y, lam, coefficients, intercept=0.0):
    used = np.flatnonzero(coefficients)
    values = pb.GaussianKernel(np.sqrt(X.shape[1] / 2)).times(X, X[used], coefficients[used])
    return pb.Loss(loss)(y * (values + intercept)).mean() + lam * coefficients @ values


def ridge(name, X, y, lam):
    def excess(fit, other):
        return (
            objective("quadratic", X, y, lam, fit.dual_coef_) / objective("quadratic", X, y, lam, other.dual_coef_) - 1
        )

    peer = KernelRidge(alpha=lam * len(y), kernel="rbf", gamma=1 / X.shape[1])
    race(f"KernelRidge, {name}", lambda: pb.KernelERM("quadratic", lam=lam).fit(X, y), lambda: peer.fit(X, y), excess)


def svc(name, X, y, lam):
    def excess(fit, other):
        coefficients = np.zeros(len(y))
        coefficients[other.support_] = other.dual_coef_[0]
        theirs = objective("hinge", X, y, lam, coefficients, other.intercept_)
        return objective("hinge", X, y, lam, fit.dual_coef_, fit.intercept_) / theirs - 1

    ours, peer = pb.KernelERM("hinge", lam=lam, fit_intercept=True), SVC(C=1 / (2 * lam * len(y)), gamma=1 / X.shape[1])
    race(f"SVC, {name}", lambda: ours.fit(X, y), lambda: peer.fit(X, y), excess)


def custom(X, y, lam):
    """CVXPY is given low-rank features, and is not charged for them."""
    text = "log(1 + exp(-z)) + max(0, 1 - z)^2/4"
    values, vectors = np.linalg.eigh(pb.GaussianKernel()(X))
    features = vectors[:, values > 1e-8] * np.sqrt(values[values > 1e-8])

    def peer():
        w = cp.Variable(features.shape[1])
        t = cp.multiply(y, features @ w)
        risk = cp.mean(cp.logistic(-t) + cp.pos(1 - t) ** 2 / 4)
        return cp.Problem(cp.Minimize(risk + lam * cp.sum_squares(w))).solve("CLARABEL")

    def excess(fit, value):
        return objective(text, X, y, lam, fit.dual_coef_) / value - 1

    race("CVXPY, a custom loss, n = 2000, d = 2", lambda: pb.KernelERM(text, lam=lam).fit(X, y), peer, excess)


def boosters(name, X, y, loss="exponential"):
    def mine():
        return pb.Boosting(loss, n_steps=200).fit(X, y)

    def excess(fit, other):
        votes = np.array([tree.predict(X) for tree in other.estimators_])
        return fit.risks_[-1] / np.exp(-y * (other.estimator_weights_ / 2 @ votes)).mean() - 1

    if loss == "exponential":
        race(f"AdaBoostClassifier, {name}", mine, lambda: AdaBoostClassifier(n_estimators=200).fit(X, y), excess)
    peer = LGBMClassifier(n_estimators=200, max_depth=1, num_leaves=2, n_jobs=1, verbose=-1)
    race(f"LightGBM, {loss}, {name}", mine, lambda: peer.fit(X, y))


def stump_average(X):
    def peer():
        signs, best = np.random.default_rng(0).choice([-1, 1], (1000, len(X))), np.zeros(1000)
        for order in np.argsort(X, axis=0).T:
            sums = np.cumsum(signs[:, order], axis=1)
            best = np.maximum(best, abs(2 * sums - sums[:, -1:]).max(axis=1))
        return best.mean() / len(X)

    race("cumsum, the stump average", lambda: pb.rademacher(pb.Stumps(), X, 1000, rng=0), peer)


def large_fit():
    fit = pb.KernelERM("logistic").fit(*gaussians(100_000, 2))
    return fit.gap_, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    with threadpool_limits(1):
        seconds, (gap, megabytes) = in_fresh_process(large_fit, limit=120)
        print(f"logistic, n = 100,000, d = 2: {seconds:.1f} s, gap {gap:.0e}, with a peak of {megabytes:.0f} MB")
        for n, lam in ((2000, 1e-3), (2000, 1e-5), (200, 1e-3)):
            for d in (2, 20):
                ridge(name := f"n = {n}, d = {d}, λ = {lam:g}", *gaussians(n, d), lam)
                svc(name, *gaussians(n, d), lam)
        for d in (2, 20):
            svc(f"n = 10000, d = {d}, λ = 0.001", *gaussians(10_000, d), 1e-3)
        custom(*gaussians(2000, 2), 1e-3)
        for n in (2000, 200):
            boosters(f"n = {n}, d = 20", *gaussians(n, 20))
        boosters("n = 2000, d = 20", *gaussians(2000, 20), "logistic")
        stump_average(gaussians(2000, 20)[0])
        for path in sorted(Path(sys.argv[1]).glob("*_scale")) if sys.argv[1:] else ():
            X, y = load_svmlight_file(path)
            for job in (ridge, svc):
                job(path.name, X.toarray(), y, 1e-3)
            boosters(path.name, X.toarray(), y)
