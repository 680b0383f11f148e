"""The symbols in which exact results are written."""

import sympy as sp

alpha = sp.Symbol("alpha", real=True)
theta = sp.Symbol("theta", real=True)
eta = sp.Symbol("eta", real=True)
epsilon = sp.Symbol("epsilon", real=True)
n = sp.Symbol("n", positive=True)

RESERVED = frozenset(symbol.name for symbol in (alpha, theta, eta, epsilon, n))
