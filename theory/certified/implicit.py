"""Exact numbers and functions that have no closed form: the inverse of a function that is known to rise."""

from __future__ import annotations

from typing import Any

import sympy as sp
from flint import arb, arb_series, ctx
from sympy import Expr
from sympy.core.expr import AtomicExpr

from .elementary import derivative, nodes_of, substitute, symbols_of
from .evaluate import NAN, Program, Sample, ball, program, refine, revert
from .intervals import ONE, Interval, to_fraction

_X = sp.Symbol("x_", real=True)


class Rising(AtomicExpr):
    """A function that rises strictly on (low, high). It is an atom, so no substitution reaches its variable."""

    is_number = False  # keeps SymPy from evaluating it whenever it wonders about a sign
    is_commutative = True

    def __new__(cls, function: Expr, low: Expr, high: Expr) -> Rising:
        self = AtomicExpr.__new__(cls)
        self.function, self.low, self.high = function, low, high
        return self

    def __getnewargs__(self) -> tuple[Expr, Expr, Expr]:
        return self.function, self.low, self.high

    _hashable_content = __getnewargs__

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set().union(*map(symbols_of, self._hashable_content())) - {_X}

    def sort_key(self, order: Any = None) -> tuple[Any, ...]:
        parts = tuple(part.sort_key(order) for part in self._hashable_content())
        return self.class_key(), (len(parts), parts), sp.S.One.sort_key(), sp.S.One

    def __call__(self, x: Expr) -> Expr:
        return substitute(self.function, {_X: x})


class Root(sp.Function):
    """Root(f, t) is the one x in the interval of f with f(x) = t."""

    is_real = True

    @staticmethod
    def of(function: Expr, x: sp.Symbol, low: Expr, high: Expr, direction: int, value: Expr = sp.S.Zero) -> Root:
        return Root(Rising(direction * substitute(function, {x: _X}), low, high), direction * value)

    def slope(self) -> Expr:
        return 1 / substitute(derivative(self.args[0].function, _X), {_X: self})

    def solve(self, at: Sample, value: Any) -> Any:
        """The root for a value that is a ball, an interval or a series."""
        rising = self.args[0]
        function = program(rising.function, _X, at if rising.free_symbols else ())
        span = Interval.around(ball(rising.low, at), ball(rising.high, at))
        if isinstance(value, arb_series):
            return revert(function, self.solve(at, value[0]), value)
        if isinstance(value, Interval):
            return Interval(_bracket(function, span, value.low).low, _bracket(function, span, value.high).high)
        if not value.is_finite():
            return NAN
        if value.rad() > abs(value) * 2.0**-40 and value.rad() > 2.0**-70:
            return self.solve(at, Interval.of(value)).ball
        return _bracket(function, span, value).ball

    def _eval_evalf(self, bits: int) -> Expr | None:
        if symbols_of(self):
            return None
        return sp.Float(sp.Rational(to_fraction(refine(lambda: ball(self), bits).mid())), precision=bits)

    def _shown(self, printer: Any) -> list[str]:
        rising, value = self.args
        x = sp.Symbol("x")
        while x.name in {symbol.name for symbol in symbols_of(self)}:
            x = sp.Symbol(x.name + "'")
        return [printer._print(part) for part in (x, rising.low, rising.high, rising(x), value)]

    def _sympystr(self, printer: Any) -> str:
        return "root({0} in ({1}, {2}): {3} = {4})".format(*self._shown(printer))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        root = r"\operatorname{{root}}\left[{0} \in \left({1}, {2}\right) : {3} = {4}\right]"
        return root.format(*self._shown(printer)) + (f"^{{{exp}}}" if exp else "")


def is_implicit(expr: Expr) -> bool:
    return any(isinstance(node, Root) for node in nodes_of(expr))


def _middle(low: arb, high: arb) -> arb:
    if low.is_finite() and high.is_finite():
        return ((low + high) / 2).mid()
    if low.is_finite() or high.is_finite():
        return (low + abs(low) + 1 if low.is_finite() else high - abs(high) - 1).mid()
    return arb(0)


def _bracket(function: Program, span: Interval, value: arb) -> Interval:
    """Guarded secant steps, then a change of sign on each side as the proof."""
    low, high = span.low, span.high
    if not value.is_finite():
        return span
    grain = ONE * 2.0**-4 / 2**ctx.prec
    x, before, step, older = _middle(low, high), None, high - low, high - low
    for _ in range(4 * ctx.prec):
        y = function(x) - value
        if y > 0:
            high = x
        elif y < 0:
            low = x
        else:
            break
        guess = NAN if before is None else (x - y.mid() * (x - before[0]) / (y - before[1]).mid()).mid()
        unbounded = not (low.is_finite() and high.is_finite())
        if not (low <= guess <= high and (abs(guess - x) > step if unbounded else abs(guess - x) < older / 2)):
            guess = _middle(low, high)
        before, x, step, older = (x, y), guess, abs(guess - x).mid(), step
        if step < 256 * grain * abs(x):
            break

    def beyond(side: int, known: arb) -> arb:
        gap = 1024 * grain * (abs(x) + grain)
        for attempt in range(24):
            trial = (x + side * gap).mid()
            if not side * (known - trial) > 0:
                break
            if side * (function(trial) - value) > 0:
                return trial
            gap *= 16 << attempt
        return known

    return Interval(beyond(-1, low), beyond(1, high))
