"""Well-known losses by name: of the margin, and of the residual.

The catalogue holds formulas only, with customary values for their constants. Everything that is said about a named
loss is derived from its formula, as for any other.
"""

import difflib
import re
from types import MappingProxyType

CATALOGUE = MappingProxyType(
    {
        "zero_one": "1 if z <= 0 else 0",
        "hinge": "max(0, 1 - z)",
        "squared_hinge": "max(0, 1 - z)**2",
        "cubic_hinge": "max(0, 1 - z)**3",
        "smooth_hinge": "1/2 - z if z <= 0 else (1 - z)**2/2 if z < 1 else 0",
        "modified_huber": "-4*z if z < -1 else (1 - z)**2 if z < 1 else 0",
        "perceptron": "max(0, -z)",
        "quadratic": "(1 - z)**2",
        "absolute": "abs(1 - z)",
        "arc_x4": "abs(1 - z)**5",
        "pinball": "max(1 - z, (z - 1)/2)",
        "exponential": "exp(-z)",
        "logistic": "log(1 + exp(-z))",
        "logistic_base2": "log2(1 + exp(-z))",
        "label_smoothing": "0.9*log(1 + exp(-z)) + 0.1*log(1 + exp(z))",
        "poly1": "log(1 + exp(-z)) + 1/(1 + exp(z))",
        "coherence": "log(1 + exp(1 - z))",
        "probit": "-log(Phi(z))",
        "cloglog": "-log(1 - exp(-exp(z)))",
        "log_cosh": "log(cosh(1 - z))",
        "linex": "exp(1 - z) - (1 - z) - 1",
        "madaboost": "1/2 - z if z < 0 else exp(-2*z)/2",
        "matsushita": "(sqrt(1 + z**2) - z)/2",
        "dwd": "1 - z if z <= 1/2 else 1/(4*z)",
        "lum": "1 - z if z < 0 else 1/(1 + z)",
        "unhinged": "1 - z",
        "ramp": "min(1, max(0, 1 - z))",
        "truncated_hinge": "min(2, max(0, 1 - z))",
        "sigmoid": "1/(1 + exp(z))",
        "savage": "1/(1 + exp(2*z))**2",
        "tangent": "(2*atan(z) - 1)**2",
        "focal": "log(1 + exp(-z))/(1 + exp(z))**2",
        "correntropy": "1 - exp(-(1 - z)**2/2)",
    }
)

REGRESSION = MappingProxyType(
    {
        "quadratic": "z**2",
        "absolute": "abs(z)",
        "huber": "z**2/2 if abs(z) <= 1 else abs(z) - 1/2",
        "pseudo_huber": "sqrt(1 + z**2) - 1",
        "log_cosh": "log(cosh(z))",
    }
)

_ALIASES = {
    "zero_one": "0-1, 0/1, misclassification",
    "hinge": "svm, l1 hinge",
    "squared_hinge": "l2 hinge, square hinge, hinge squared, quadratic hinge, truncated quadratic",
    "smooth_hinge": "smoothed hinge",
    "quadratic": "square, squared, squared error, least squares, mse, l2",
    "absolute": "absolute error, mae, l1",
    "exponential": "exp, adaboost",
    "logistic": "log, logit, logitboost, cross entropy, binary cross entropy, bce, soft margin",
    "logistic_base2": "logistic2",
    "cloglog": "complementary log log",
    "dwd": "distance weighted discrimination",
    "correntropy": "c loss",
}


def _key(name: str) -> str:
    return re.sub(r"(?<=..)loss$", "", re.sub(r"[\s_\-‐–—]", "", name.casefold()))


_NAMES = MappingProxyType(
    {_key(name): name for name in CATALOGUE | REGRESSION}
    | {_key(alias): name for name, aliases in _ALIASES.items() for alias in aliases.split(",")}
)


def look_up(text: str) -> str | None:
    """Return the catalogue's name for some text, ignoring case, spaces, hyphens and a trailing "loss".

    Examples
    --------
    >>> look_up("Squared-Hinge loss"), look_up("exp(-z)")
    ('squared_hinge', None)
    """
    # A minus sign first or last is no hyphen.
    return _NAMES.get(_key(text)) if re.fullmatch(r"\s*\w(.*\w)?\s*", text) else None


def nearest(text: str) -> str | None:
    """Return the name that some text may be a misspelling of."""
    close = difflib.get_close_matches(_key(text), _NAMES, n=1, cutoff=0.7)
    return _NAMES[close[0]] if close else None
