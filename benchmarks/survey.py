"""Random losses through derive_psi, verify and the brute-force oracle. Usage: survey.py [FIRST_SEED COUNT]"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from timing import in_fresh_process, timed

import psibound as pb

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from oracle import BruteForce
from random_losses import random_loss

THETAS = np.linspace(0, 1, 21)
GRID_ERROR = 2e-3  # of the oracle
LIMIT = 30  # seconds for one loss


def examine(loss):
    try:
        seconds, psi = timed(pb.derive_psi, loss.text)
        values = psi(THETAS)
    except pb.Undecided as error:
        return "undecided", 0, str(error)
    truth = BruteForce(loss.function, corners=loss.corners).psi(THETAS)
    check = pb.verify(psi, points=3)
    if check.holds is False or np.abs(values - truth).max() > GRID_ERROR * max(1, truth[-1]):
        return "WRONG", seconds, check.reason
    form = "no closed form" if psi.expr is None else "closed form"
    return f"{form}, {'verified' if check else 'verify undecided'}", seconds, "" if check else check.reason


first, count = map(int, sys.argv[1:] or (10_000, 2000))
pb.verify(pb.derive_psi("log(1 + exp(-z)) + z^2"), points=3)  # pay for the imports once
outcomes, times = Counter(), []
for seed in range(first, first + count):
    loss = random_loss(seed, convex=seed % 3 == 0, parts=2 + seed % 2)
    _, (outcome, seconds, reason) = in_fresh_process(examine, loss, limit=LIMIT) or (0, ("FAILED OR SLOW", LIMIT, ""))
    outcomes[outcome] += 1
    times.append(seconds)
    print(seed, outcome, f"{seconds:.2f}", loss.text, reason, sep="\t", flush=True)
for outcome, number in outcomes.most_common():
    print(f"{outcome}: {number} ({number / count:.1%})")
print(f"derive_psi: median {np.median(times):.2f} s, 99th percentile {np.quantile(times, 0.99):.1f} s")
