"""Random piecewise losses, each as text for the product and as a NumPy function for the oracle."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy import special

FALLING = [  # convex, bounded below
    ("exp(-{u})", lambda u: np.exp(-u)),
    ("log(1 + exp(-{u}))", lambda u: np.logaddexp(0, -u)),
    ("max(0, 1 - {u})", lambda u: np.maximum(0, 1 - u)),
    ("max(0, 1 - {u})**2", lambda u: np.maximum(0, 1 - u) ** 2),
    ("max(0, 1 - {u})**(3/2)", lambda u: np.maximum(0, 1 - u) ** 1.5),
    ("(1 - {u})**2", lambda u: (1 - u) ** 2),
    ("abs(1 - {u})", lambda u: np.abs(1 - u)),
    ("(sqrt(1 + {u}**2) - {u})", lambda u: np.where(u > 0, 1 / (np.hypot(1, u) + u), np.hypot(1, u) - u)),
]
BENT = [  # not convex
    ("1/(1 + exp({u}))", lambda u: special.expit(-u)),
    ("1/(1 + exp({u}))**2", lambda u: special.expit(-u) ** 2),
    ("(1 - exp(-(1 - {u})**2))", lambda u: 1 - np.exp(-((1 - u) ** 2))),
    ("(1 - {u})**2/(1 + (1 - {u})**2)", lambda u: (1 - u) ** 2 / (1 + (1 - u) ** 2)),
    ("log(1 + (1 - {u})**2)", lambda u: np.log1p((1 - u) ** 2)),
    ("min(2, max(0, 1 - {u}))", lambda u: np.clip(1 - u, 0, 2)),
    ("erfc({u})", special.erfc),
    ("(2 - atan({u}))", lambda u: 2 - np.arctan(u)),
]


@dataclass
class RandomLoss:
    text: str
    function: object
    corners: tuple


def _fraction(rng, low, high):
    denominator = int(rng.choice([1, 2, 4]))
    return Fraction(int(rng.integers(int(np.ceil(low * denominator)), int(high * denominator) + 1)), denominator)


def _term(rng, shapes):
    text, shape = shapes[rng.integers(len(shapes))]
    height, rate, shift = _fraction(rng, 0.25, 2), Fraction(2) ** int(rng.integers(-1, 2)), _fraction(rng, -1, 1)
    offset = _fraction(rng, 0, 1)
    return RandomLoss(
        f"({offset} + ({height})*{text.format(u=f'(({rate})*z + ({shift}))')})",
        lambda z: float(offset) + float(height) * shape(float(rate) * z + float(shift)),
        tuple(float((corner - shift) / rate) for corner in (1, -1)),
    )


def _combined(rng, a, b, way):
    corners = a.corners + b.corners
    if way == "+":
        return RandomLoss(f"({a.text} + {b.text})", lambda z: a.function(z) + b.function(z), corners)
    if way in ("max", "min"):
        extreme = np.maximum if way == "max" else np.minimum
        return RandomLoss(f"{way}({a.text}, {b.text})", lambda z: extreme(a.function(z), b.function(z)), corners)
    cut, compare = _fraction(rng, -2, 2), {"<": np.less, "<=": np.less_equal, "==": np.equal}[way]
    return RandomLoss(
        f"({a.text} if z {way} {cut} else {b.text})",
        lambda z: np.where(compare(z, float(cut)), a.function(z), b.function(z)),
        (*corners, float(cut)),
    )


def random_loss(seed, convex, parts=2):
    rng = np.random.default_rng(seed)
    shapes, ways = (FALLING, ["+", "max"]) if convex else (FALLING + BENT, ["+", "max", "min", "min", "<", "<=", "=="])
    loss = _term(rng, shapes)
    for _ in range(rng.integers(1, parts)):
        loss = _combined(rng, _term(rng, shapes), loss, rng.choice(ways))
    return loss
