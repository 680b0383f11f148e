"""What follows from the normal form alone: convexity, monotony, a lower bound and the Lipschitz constant."""

from sympy import Expr, Rational, oo

from ..certified.chart import chart
from ..certified.elementary import substitute
from ..certified.evaluate import BITS, ball, program
from ..certified.germs import Expansion
from ..certified.intervals import Interval, precision
from ..certified.limits import expanded, limit
from ..certified.signs import between, is_infinite
from ..errors import PsiboundError, Undecided
from ..notation.printing import text
from ..symbols import alpha
from .normal_form import NormalForm, Piece

_PROBES = [side * Rational(2) ** k for k in range(-2, 6) for side in (1, -1)]


def jumps(form: NormalForm, point: Expr) -> tuple[int, int]:
    """The signs of the steps into a margin from the left, and out of it to the right."""
    value = form(point)
    return form.domain.compare(value, form.limit(point, -1)), form.domain.compare(form.limit(point, 1), value)


def slopes(form: NormalForm, point: Expr) -> tuple[Expr, Expr]:
    """The left and right derivatives, which are infinite across a jump."""
    into, out = jumps(form, point)
    return into * oo if into else form.limit(point, -1, 1), out * oo if out else form.limit(point, 1, 1)


def _never_has_sign(form: NormalForm, order: int, side: int) -> bool:
    """Whether a derivative never has the given sign on a piece. A few probes spare most proofs that would fail."""
    for piece in form.pieces if not form.domain.sample else ():
        probes = [between(piece.low, piece.high), *(p for p in _PROBES if form.domain.less(piece.low, p, piece.high))]
        with precision(BITS):
            if any(side * program(piece.expr, alpha).taylor(ball(probe), 3)[order] > 0 for probe in probes):
                return False
    return all(cell.sign != side for piece in form.pieces for cell in chart(piece.derivative(order), form.span(piece)))


def is_convex(form: NormalForm) -> bool:
    for point in form.breakpoints:
        if any(jumps(form, point)) or form.domain.compare(*slopes(form, point)) > 0:
            return False
    return _never_has_sign(form, 2, -1)


def never_rises(form: NormalForm) -> bool:
    return all(1 not in jumps(form, point) for point in form.breakpoints) and _never_has_sign(form, 1, 1)


def never_falls(form: NormalForm) -> bool:
    return all(-1 not in jumps(form, point) for point in form.breakpoints) and _never_has_sign(form, 1, -1)


def require_bounded_below(form: NormalForm, low: Expr = -oo, high: Expr = oo) -> None:
    for piece in form.within(low, high):
        for end, side in ((piece.low, 1), (piece.high, -1)):
            if not _is_bounded_below(form, piece, end, side):
                raise PsiboundError(
                    f"The loss is unbounded below as the margin tends to {text(end)}, so the least conditional risk H "
                    "is −∞ and there is no ψ-transform. Cut it off, as in max(0, ...)."
                )


def _is_bounded_below(form: NormalForm, piece: Piece, end: Expr, side: int) -> bool:
    def by_expansion(expansion: Expansion) -> bool:
        germ = expansion(piece.expr)
        return germ.order is None or expansion.growth(germ.order) <= 0 or expansion.sign(germ) > 0

    try:
        return limit(piece.expr, alpha, end, side, form.domain) is not -oo
    except Undecided:
        with precision(BITS):
            if not form.domain.sample:
                whole = Interval.around(ball(piece.low), ball(piece.high))
                if program(piece.expr, alpha).over(whole).low.is_finite():
                    return True
        return expanded(by_expansion, piece.expr, alpha, end, side, form.domain)


def lipschitz(form: NormalForm, low: Expr, high: Expr) -> Expr:
    """The least L with |φ(a) - φ(b)| ≤ L|a - b| on [low, high]."""
    domain, pieces = form.domain, form.within(low, high)
    candidates = []
    for piece in pieces:
        for end, side in ((piece.low, 1), (piece.high, -1)):
            if not is_infinite(end) and jumps(form, end)[side > 0]:
                return oo
            candidates.append(limit(piece.derivative(), alpha, end, side, domain))
    if not any(map(is_infinite, candidates)):
        for piece in pieces:
            turns = (cell.low for cell in chart(piece.derivative(2), form.span(piece))[1:])
            candidates += [substitute(piece.derivative(), {alpha: turn}) for turn in turns]
    return domain.max(Rational(0), *(domain.sign(slope) * slope for slope in candidates))
