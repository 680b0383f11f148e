"""The README's figure. Give a path to save it there."""

import sys

from matplotlib import rc_context
from matplotlib.figure import Figure

import psibound as pb

study = pb.studies.global_against_local("logistic", sizes=[100, 1000, 10**4, 10**5], trials=50, rng=0)
figure = Figure((5.5, 3.2), layout="constrained")
pb.plot(study, figure.subplots(), bounds=["global", "B"])
print(study)
for path in sys.argv[1:]:
    with rc_context({"svg.fonttype": "path", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
