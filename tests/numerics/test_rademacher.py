import itertools

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import psibound as pb
from psibound.numerics.rademacher import _suprema

X = np.random.default_rng(0).uniform(-1, 1, size=(9, 2)).round(1)
SIGNS = np.array(list(itertools.product((-1, 1), repeat=9)), dtype=np.int8).T.copy()
STUMPS = np.array([s * np.where(column > t, 1.0, -1.0) for column in X.T for t in [-9, *column] for s in (1, -1)])
KERNEL = pb.GaussianKernel(0.8)
FUNCTIONS = [lambda A: A[:, 0], lambda A: A[:, 1] ** 2]
WORDS = np.r_[np.ones((1, 9)), np.where(X.T > 0, 1, -1)]


@pytest.mark.parametrize(
    ("function_class", "inputs", "exact"),
    [
        (pb.Stumps(), X, (STUMPS @ SIGNS).max(axis=0)),
        (pb.L1Hull(pb.Stumps(), 3), X, 3 * (STUMPS @ SIGNS).max(axis=0)),
        (pb.Keywords(), sparse.csr_array(X > 0), abs(WORDS @ SIGNS).max(axis=0)),
        (pb.Functions(FUNCTIONS), X, (np.array([f(X) for f in FUNCTIONS]) @ SIGNS).max(axis=0)),
        (pb.L1Hull(pb.Functions(FUNCTIONS)), X, abs(np.array([f(X) for f in FUNCTIONS]) @ SIGNS).max(axis=0)),
        (pb.KernelBall(KERNEL, 2), X, 2 * np.sqrt((SIGNS * (KERNEL(X) @ SIGNS)).sum(axis=0))),
    ],
)
def test_suprema_are_exact_and_the_interval_holds_their_mean(function_class, inputs, exact):
    assert _suprema(function_class, inputs, None).of(SIGNS) == pytest.approx(exact)
    average = pb.rademacher(function_class, inputs, draws=20000, rng=0)
    assert average.exact
    assert average.low < exact.mean() / 9 < average.high < average.low + 0.05
    assert average == pb.rademacher(function_class, inputs, draws=20000, rng=np.random.default_rng(0))


@pytest.mark.parametrize("within", [0.02, 0.3])
def test_local_suprema_against_a_convex_solver(within):
    def solved(signs, f, constraint):
        return cp.Problem(cp.Maximize(signs @ f), [constraint, cp.sum_squares(f) <= 9 * within]).solve("CLARABEL")

    some, w, a = SIGNS[:, 37::101].copy(), cp.Variable(9), cp.Variable(len(STUMPS))
    in_ball = [solved(s, np.linalg.cholesky(KERNEL(X)) @ w, cp.norm(w) <= 1) for s in some.T]
    in_hull = np.array([solved(s, a @ STUMPS, cp.norm1(a) <= 1) for s in some.T])
    assert _suprema(pb.KernelBall(KERNEL), X, within).of(some) == pytest.approx(in_ball, rel=2e-4)
    ratios = _suprema(pb.L1Hull(pb.Stumps()), X, within).of(some) / in_hull
    assert 1 - 1e-6 <= ratios.min() <= ratios.max() < 1.1


def test_a_network_lies_between_one_unit_and_its_general_bound():
    network = pb.SigmoidNetwork(2, radius=1)
    one_unit = abs(np.tanh(X.T) @ SIGNS).max(axis=0).mean() / 9
    average = pb.rademacher(network, X, draws=5000, rng=0)
    assert not average.exact
    assert one_unit < average.value < min(1.3 * one_unit, network.rademacher_bound.subs(pb.n, 9))


def test_a_class_known_by_its_size_alone_is_refused():
    with pytest.raises(pb.PsiboundError, match="rademacher_bound"):
        pb.rademacher(pb.VCClass(3), X)
