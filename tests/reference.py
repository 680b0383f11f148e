"""The reference losses, and the evaluation of a formula by SymPy alone."""

import json
from pathlib import Path

import sympy as sp

DATA = Path(__file__).parent / "data"
LOSSES = json.loads((DATA / "losses.json").read_text(encoding="utf-8"))
FAMILIES = json.loads((DATA / "families.json").read_text(encoding="utf-8"))
FORMULAS = {case["name"]: case["formula"] for case in LOSSES}


def value(expr, **at):
    """The value of the printed text, so that nothing hidden in the expression can help."""
    plain = sp.S(sp.sympify(str(expr)))
    return sp.N(plain.subs({sp.Symbol(name): sp.Rational(number) for name, number in at.items()}), 40, maxn=400)


def close(got, want, relative=1e-25):
    return bool(abs(got - want) <= relative * abs(want) + sp.Float("1e-45"))
