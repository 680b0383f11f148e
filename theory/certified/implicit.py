"""Exact numbers and functions that have no closed form: the inverse of a function that is known to rise."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import mpmath
import sympy as sp
from flint import arb, arb_series, ctx
from sympy import Expr
from sympy.core.expr import AtomicExpr

from .elementary import derivative, nodes_of, substitute, symbols_of
from .evaluate import NAN, Program, Sample, ball, compose, program, refine, revert
from .intervals import ONE, ZERO, Interval

_X = sp.Symbol("x_", real=True)


class Rising(AtomicExpr):
    """A function that rises strictly on (low, high), and an `output` to be taken at its roots.

    It is an atom, so no substitution reaches its variable, and SymPy spends no time on what is inside.
    """

    is_number = False
    is_commutative = True

    def __new__(cls, function: Expr, low: Expr, high: Expr, output: Expr = _X) -> Rising:
        self = AtomicExpr.__new__(cls)
        self.function, self.low, self.high, self.output = function, low, high, output
        return self

    def __getnewargs__(self) -> tuple[Expr, Expr, Expr, Expr]:
        return self.function, self.low, self.high, self.output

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
    """Root(f, t) is the one x in the interval of f with f(x) = t, or the output of f at that x."""

    @staticmethod
    def of(function: Expr, x: sp.Symbol, low: Expr, high: Expr, direction: int, value: Expr = sp.S.Zero) -> Root:
        return Root(Rising(direction * substitute(function, {x: _X}), low, high), direction * value)

    def then(self, output: Expr, x: sp.Symbol = _X) -> Expr:
        """A function of x, at this root. It is enclosed as a whole, which is far tighter than term by term."""
        rising, value = self.args
        output = substitute(output, {x: _X})
        return (
            Root(Rising(rising.function, rising.low, rising.high, output), value)
            if _X in symbols_of(output)
            else output
        )

    @property
    def bare(self) -> Root:
        return self.then(_X)

    def output(self, x: Expr) -> Expr:
        return substitute(self.args[0].output, {_X: x})

    def slope(self) -> Expr:
        return self.then(derivative(self.args[0].output, _X) / derivative(self.args[0].function, _X))

    def solve(self, at: Sample, value: Any) -> Any:
        """The output for a value that is a ball, an interval or a series."""
        rising = self.args[0]
        at = at if symbols_of(rising) else ()
        function, output = program(rising.function, _X, at), program(rising.output, _X, at)
        level = value[0] if isinstance(value, arb_series) else value
        if isinstance(level, arb) and not level.is_finite():
            return value * NAN
        ends = Interval.of(level)
        search = partial(_bracket, function, rising.low, rising.high, at, ctx.prec)
        if isinstance(level, arb) and level.rad() < 2.0**-60:
            root = search(level.mid(), level.rad(), ZERO)
        else:
            grain = min((ends.high - ends.low).upper(), ONE) ** 2 / 2**16
            root = Interval.around(ball(rising.low, at), ball(rising.high, at))
            root.low = search(ends.low, ZERO, grain.mid()).low if ends.low.is_finite() else root.low
            root.high = search(ends.high, ZERO, grain.mid()).high if ends.high.is_finite() else root.high
        if isinstance(value, Interval):
            return output.enclose(root)
        if isinstance(value, arb):
            return plain if (plain := output(root.ball)).is_finite() else output.over(root).ball
        return compose(output.series(root, value.prec), revert(function.series(root, value.prec), value))

    def _eval_evalf(self, bits: int) -> Expr | None:
        return None if symbols_of(self) else _decimal(self, bits)

    def _shown(self, printer: Any) -> list[str]:
        rising, value = self.args
        x = sp.Symbol("x")
        while x.name in {symbol.name for symbol in symbols_of(self)}:
            x = sp.Symbol(x.name + "'")
        parts = self.output(x), rising(x), value, rising.low, x, rising.high
        return [printer._print(approximate(part)) for part in parts]

    def _sympystr(self, printer: Any) -> str:
        return "[{} where {} = {}, {} < {} < {}]".format(*self._shown(printer))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        root = r"\left[{} \;\middle|\; {} = {},\ {} < {} < {}\right]".format(*self._shown(printer))
        return root + (f"^{{{exp}}}" if exp else "")


def is_implicit(expr: Expr) -> bool:
    return any(isinstance(node, Root) for node in nodes_of(expr))


def approximate(expr: Expr, digits: int = 6) -> Expr:
    """For display: the expression with each constant that has no closed form as a decimal."""
    if not is_implicit(expr):
        return expr
    if isinstance(expr, Expr) and not symbols_of(expr):
        return _decimal(expr, 4 * digits).evalf(digits)
    return expr if isinstance(expr, Root) else expr.func(*(approximate(part, digits) for part in expr.args))


def _decimal(constant: Expr, bits: int) -> sp.Float:
    value = refine(lambda: ball(constant), bits)
    mantissa, exponent = (0, 0) if value.contains(0) else map(int, value.mid().man_exp())
    return sp.Float(mpmath.ldexp(mantissa, exponent), precision=bits)


def hides(expr: Expr, x: sp.Symbol) -> bool:
    """Whether x is in the equation of a root, where neither substitution nor differentiation reaches it."""
    return any(isinstance(node, Rising) and x in symbols_of(node) for node in nodes_of(expr))


def _middle(low: arb, high: arb, span: Interval) -> arb:
    """A point to try in a bracket. Close to an end of the span, it is the digits of the distance that are halved."""
    if low.is_finite() and high.is_finite():
        width = (span.high - span.low).mid() if span.low.is_finite() and span.high.is_finite() else ONE
        for end, side, near, far in ((span.low, 1, low, high), (span.high, -1, high, low)):
            if end.is_finite() and abs(far - end) < width / 8 and abs(near - end) < abs(far - end) / 16:
                least = abs(near - end) if near != end else abs(far - end) ** 3 / width**2
                if low < (trial := (end + side * (least * abs(far - end)).sqrt()).mid()) < high:
                    return trial
        return ((low + high) / 2).mid()
    if low.is_finite() or high.is_finite():
        return (low + abs(low) + 1 if low.is_finite() else high - abs(high) - 1).mid()
    return arb(0)


@lru_cache(256)
def _bracket(
    function: Program, start: Expr, stop: Expr, at: Sample, bits: int, level: arb, radius: arb, grain: arb
) -> Interval:
    """Guarded secant steps down to a relative `grain`, then a change of sign on each side as the proof."""
    span = Interval.around(ball(start, at), ball(stop, at))
    low, high, value = span.low, span.high, arb(level, radius)
    grain = max(grain / 1024, ONE / 2 ** (bits + 4))
    x, before, step, older = _middle(low, high, span), None, high - low, high - low
    for _ in range(4 * bits):
        y = function(x) - value
        if y > 0:
            high = x
        elif y < 0:
            low = x
        else:
            break
        guess = NAN if before is None else (x - y.mid() * (x - before[0]) / (y - before[1]).mid()).mid()
        unbounded = not (low.is_finite() and high.is_finite())
        if not (low <= guess <= high and (abs(guess - x) > step if unbounded else abs(guess - x) < older / 4)):
            guess = _middle(low, high, span)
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
