"""derive_psi beside the plain SymPy recipe, ψ on arrays beside SciPy, and the command beside `import sympy`."""

import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import sympy as sp
from scipy.optimize import minimize_scalar
from timing import LOSSES, in_fresh_process, timed

import psibound as pb

x, theta = sp.Symbol("x", real=True), sp.Symbol("theta", positive=True)


def ours(formula):
    psi = pb.derive_psi(formula)
    return psi.expr is not None, psi.undecided


def recipe(formula):
    """diff, solve, substitute, simplify."""
    loss = sp.sympify(formula, locals={"x": x})
    risk = (1 + theta) / 2 * loss + (1 - theta) / 2 * loss.subs(x, -x)
    roots = sp.solve(sp.diff(risk, x), x)
    best = min((r for r in roots if r.subs(theta, 0.5).is_real), key=lambda r: risk.subs(x, r).subs(theta, 0.5))
    return sp.simplify(loss.subs(x, 0) - risk.subs(x, best))


def is_right(expr, case):
    wanted = [(sp.Rational(t), float(case["psi"][t])) for t in ("0.1", "0.5", "0.9")]
    return all(abs(expr.subs(theta, t).evalf(40) - want) <= 1e-9 * want + 1e-45 for t, want in wanted)


def derivations():
    ours("3*exp(-2*x) + 1")  # both sides pay for their imports before the fork
    recipe("3*exp(-2*x) + 1")
    seconds = {case["name"]: min(in_fresh_process(ours, case["formula"])[0] for _ in range(3)) for case in LOSSES}
    for name, time in seconds.items():
        print(f"  {name:30}{1000 * time:7.0f} ms")
    convex, other = ([seconds[c["name"]] for c in LOSSES if c["convex"] is kind] for kind in (True, False))
    median = statistics.median(convex)
    print(f"convex: median {1000 * median:.0f} ms, slowest {max(convex) / median:.1f}x that")
    print(f"not convex: median {statistics.median(other) / median:.1f}x that, slowest {max(other) / median:.0f}x that")

    peers = {case["name"]: (in_fresh_process(recipe, case["formula"], limit=10), case) for case in LOSSES}
    right = {name: run[0] for name, (run, case) in peers.items() if run and is_right(run[1], case)}
    theirs, mine = sum(right.values()), sum(seconds[name] for name in right)
    print(f"SymPy: {len(right)} of {len(LOSSES)} right, in {theirs:.1f} s against {mine:.2f} s: {theirs / mine:.1f}x")


def hard_cases():
    pieces = ", ".join(
        f"({(7 * k % 11 + 50 - k) / 10} + {k % 3}*(z - {k - 25}/5)**2, z < {k - 25}/5)" for k in range(50)
    )
    for name, formula in {
        "50 pieces, convex": "max(0, " + ", ".join(f"{k * k}/2500 - {k}*z/25" for k in range(1, 50)) + ")",
        "50 pieces, with jumps": f"Piecewise({pieces}, (0, True))",
        "degree 40, convex": "(1 - z)**40 + z**2",
        "degree 40, with 40 real roots": "*".join(f"(z - {k - 7}/7)" for k in range(40)),
    }.items():
        time, (_, undecided) = in_fresh_process(ours, formula, limit=60)
        print(f"{name}: {time:.2f} s, {'undecided' if undecided else 'decided'}")


def arrays():
    thetas = np.random.default_rng(0).uniform(0, 1, 100_000)

    def phi(a):
        return np.logaddexp(0, -a) + a * a / 20

    def loop(points):
        return [phi(0) - minimize_scalar(lambda a, t=t: ((1 + t) * phi(a) + (1 - t) * phi(-a)) / 2).fun for t in points]

    pb.derive_psi("hinge")(thetas)  # the imports
    mine, values = timed(lambda: pb.derive_psi("log(1 + exp(-z)) + z**2/20")(thetas))
    theirs, wanted = timed(loop, thetas)
    assert np.allclose(values, wanted, rtol=0, atol=1e-12)
    print(f"ψ at 100,000 points, derivation included: {mine:.3f} s against {theirs:.1f} s: {theirs / mine:.0f}x")


def command():
    commands = [Path(sys.executable).with_name("psibound"), "derive", "exp(-z)"], [sys.executable, "-c", "import sympy"]
    runs = [[timed(subprocess.check_output, words)[0] for words in commands] for _ in range(11)]
    mine, theirs = map(statistics.median, zip(*runs, strict=True))
    print(f'psibound derive "exp(-z)": {mine:.2f} s against {theirs:.2f} s for import sympy: {mine / theirs:.2f}x')


if __name__ == "__main__":
    derivations()
    hard_cases()
    arrays()
    command()
