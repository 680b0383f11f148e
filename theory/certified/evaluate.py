"""Rigorous evaluation: constants as balls, and functions on balls, intervals and Taylor series."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import lru_cache, partial, reduce, singledispatch
from typing import Any

import sympy as sp
from flint import arb, arb_series, ctx, fmpq
from sympy import Expr

from .elementary import CACHE, PRIMITIVES, Primitive, nodes_of, symbols_of
from .intervals import INFINITY, ZERO, Interval, precision

Sample = tuple[tuple[sp.Symbol, Expr], ...]
"""Rational values for symbols."""

BITS = 128
PRECISIONS = (BITS, 512, 2048, 8192)
NAN = arb.nan()


def ball(expr: Expr, at: Sample = ()) -> arb:
    """A ball around the value at the working precision; not finite where the value is not real."""
    return _ball(expr, at if symbols_of(expr) else (), ctx.prec)


@lru_cache(CACHE)
def _ball(expr: Expr, at: Sample, bits: int) -> arb:
    if expr.is_Rational:
        return arb(fmpq(expr.p, expr.q))
    if expr.is_Symbol:
        return ball(dict(at)[expr])
    if not expr.args:
        named = {sp.E: arb.const_e, sp.pi: arb.pi, sp.oo: arb.pos_inf, -sp.oo: arb.neg_inf}
        return named.get(expr, arb.nan)()
    function, operands = _operation(expr, at)
    values = [ball(operand, at) for operand in operands]
    return function(*values) if len(values) == 1 else reduce(function, values)


def sign_at(expr: Expr, at: Sample = (), precisions: tuple[int, ...] = PRECISIONS) -> int:
    """The sign that numbers alone can prove, or 0 if they cannot."""
    for bits in precisions:
        with precision(bits):
            value = ball(expr, at)
        if value > 0:
            return 1
        if value < 0:
            return -1
        if value.is_zero():
            break
    return 0


def refine(compute: Callable[[], arb], bits: int, floor: arb = ZERO) -> arb:
    """Raise the precision until `bits` are right, or the radius is below `floor`, or the work allowed is done."""
    working = bits + 40
    while True:
        with precision(working):
            value = compute()
        if value.rel_accuracy_bits() >= bits or value.rad() < floor or working > 4 * bits + 8000:
            return value
        working *= 2


@singledispatch
def apply(value: Any, primitive: Primitive) -> Any:
    """A primitive, on any kind of number."""
    return getattr(value, primitive.name)()


@apply.register
def _(value: Interval, primitive: Primitive) -> Interval:
    image = Interval.around(*map(ball, primitive.image))
    if not primitive.direction:
        return Interval.of(apply(value.ball, primitive)).clip(image.low, image.high)
    first, last = (image.low, image.high)[:: primitive.direction]
    start, stop = map(ball, primitive.domain)
    ends = (apply(end, primitive) if start < end < stop else first if end < 0 or end.is_zero() else last
            for end in (value.low, value.high))  # fmt: skip
    return Interval.around(*ends).clip(image.low, image.high)


@apply.register
def _(value: arb_series, primitive: Primitive) -> arb_series:
    if hasattr(value, primitive.name):
        return getattr(value, primitive.name)()
    assert primitive.inverse is not None
    y = sp.Symbol("y", real=True)
    return revert(program(primitive.inverse(y), y), apply(value[0], primitive), value)


def revert(function: Program, root: arb, value: arb_series) -> arb_series:
    """The series of the solution of function(x) = value, given a ball around its constant term."""
    forward = function.taylor(root, value.prec)
    if len(forward) == 1:
        return arb_series([root], prec=1)
    if not (forward[1] > 0 or forward[1] < 0):
        raise ZeroDivisionError
    backward = arb_series([0, *forward[1:]], prec=value.prec).reversion()
    return backward(arb_series([0, *value.coeffs()[1:]], prec=value.prec)) + root


def _whole_power(exponent: int, value: Any) -> Any:
    if isinstance(value, arb_series):
        return value**exponent if exponent > 0 else value.inv() ** -exponent
    if isinstance(value, arb) and exponent > 0 and value.contains(0):
        return (Interval.of(value) ** exponent).ball  # Arb gives NaN here
    return value**exponent


@singledispatch
def real_power(base: Any, exponent: Any) -> Any:
    """A power of a positive base."""
    if isinstance(base, arb) and isinstance(exponent, arb):
        return base**exponent
    return apply(apply(base, PRIMITIVES[sp.log]) * exponent, PRIMITIVES[sp.exp])


def _operation(node: Expr, at: Sample) -> tuple[Callable[..., Any], tuple[Expr, ...]]:
    """A function of one operand, or of two that is folded over more, and the operands."""
    if node.is_Add:
        return operator.add, node.args
    if node.is_Mul:
        return operator.mul, node.args
    if node.is_Pow:
        if node.exp.is_Integer:
            return partial(_whole_power, int(node.exp)), (node.base,)
        return real_power, node.args
    if node.func in PRIMITIVES:
        primitive = PRIMITIVES[node.func]
        return (lambda value: apply(value, primitive)), node.args
    return partial(node.solve, at), node.args[1:]


class Program:
    """A function of one variable as straight-line code, which runs on any kind of number."""

    def __init__(self, expr: Expr, x: sp.Symbol, at: Sample) -> None:
        operations = {node: _operation(node, at) for node in nodes_of(expr) if node.args and x in symbols_of(node)}
        operands = dict.fromkeys([expr, *(operand for _, group in operations.values() for operand in group)])
        self._constants = [operand for operand in operands if x not in symbols_of(operand)]
        self._at = at
        self._balls: dict[int, list[arb]] = {}
        self._steps: list[tuple[Callable[..., Any], int, int | None]] = []
        slots = {node: i for i, node in enumerate([*self._constants, x])}
        for node, (function, group) in operations.items():
            first, *rest = (slots[operand] for operand in group)
            for second in rest or [None]:
                self._steps.append((function, first, second))
                first = len(self._constants) + len(self._steps)
            slots[node] = first
        self._result = slots[expr]

    def __call__(self, x: Any) -> Any:
        if (constants := self._balls.get(ctx.prec)) is None:
            constants = self._balls[ctx.prec] = [ball(constant, self._at) for constant in self._constants]
        values = [*constants, x]
        for function, first, second in self._steps:
            values.append(function(values[first]) if second is None else function(values[first], values[second]))
        return values[self._result]

    def over(self, box: Interval) -> Interval:
        """An enclosure of the values, wherever the function is defined in the box."""
        return Interval.of(self(box))

    def taylor(self, x: arb, length: int) -> list[arb]:
        """Enclosures of the Taylor coefficients at every point of a ball; NaN unless the function is analytic there."""
        try:
            series = self(arb_series([x, 1], prec=length))
        except (ValueError, ZeroDivisionError):
            return [NAN] * length
        coefficients = series.coeffs() if isinstance(series, arb_series) else [series]
        return coefficients + [ZERO] * (length - len(coefficients))

    def expand(self, box: Interval, order: int = 5) -> Callable[[int], arb]:
        """Enclosures of the k-th Taylor coefficient on a bounded box, by Taylor's theorem about its middle."""
        whole = box.ball
        step = arb(0, whole.rad())
        crude = self.taylor(whole, order + 1)
        sharp = [*self.taylor(whole.mid(), order), crude[order]] if crude[order].is_finite() else crude

        def coefficient(k: int) -> arb:
            return reduce(lambda rest, j: rest * step + math.comb(j, k) * sharp[j], range(order, k - 1, -1), ZERO)

        return coefficient


@lru_cache(1024)
def program(expr: Expr, x: sp.Symbol, at: Sample = ()) -> Program:
    return Program(expr, x, at)
