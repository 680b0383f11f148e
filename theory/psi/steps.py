"""ψ in words and formulas: the overview that it prints as, and its derivation."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import sympy as sp
from sympy import Expr

from ..certified.cases import by_cases
from ..certified.elementary import substitute
from ..certified.implicit import approximate, is_implicit
from ..certified.signs import Domain, is_infinite
from ..certified.solve import Span
from ..certified.tidy import tidy
from ..errors import Undecided
from ..loss.loss import PHI
from ..loss.normal_form import NormalForm
from ..result import Equation, Listing, Maths, Part, Row, equals, formula, listed, row
from ..symbols import alpha, eta, theta
from ..verdict import condition_row
from . import formulas
from .curve import Arc, Stretch, number
from .transform import Transform, written

if TYPE_CHECKING:
    from .psi import Psi

PSI = Maths("ψ(θ)", r"\psi(\theta)")
TILDE = Maths("ψ̃(θ)", r"\tilde\psi(\theta)")
_INVERSE = Maths("ψ⁻¹(ε)", r"\psi^{-1}(\epsilon)")
_H, _H_MINUS = Maths("H(η)", r"H(\eta)"), Maths("H⁻(η)", r"H^-(\eta)")
_GAP = Maths("H⁻(η) − H(η)", r"H^-(\eta) - H(\eta)")
_BEST = Maths("α*(η)", r"\alpha^*(\eta)")
_RISK = Maths("C(α) = η φ(α) + (1 − η) φ(−α)", r"C(\alpha) = \eta\,\varphi(\alpha) + (1 - \eta)\,\varphi(-\alpha)")
_GAIN = Maths(
    "H⁻(η) − ((1 + θ) φ(α) + (1 − θ) φ(−α))/2",
    r"H^-(\eta) - \tfrac{1 + \theta}{2}\varphi(\alpha) - \tfrac{1 - \theta}{2}\varphi(-\alpha)",
)


def overview(psi: Psi) -> list[Row]:
    from .calibration import condition_of

    rows = [*psi.heading(), condition_row("convex", psi.loss.convex_if), condition_row("calibrated", condition_of(psi))]
    if psi.expr is not None:
        rows.append(formula("psi", PSI, psi.expr))
    elif psi.undecided:
        way = "Give the parameters values with subs." if psi.loss.parameters else "The bounds below are proved."
        rows.append(row("psi", f"undecided: {psi.undecided}. {way}", data=None))
    else:
        rows.append(row("psi", "no closed form found", data=None))
        if psi.parametric:
            parts = [part for piece in psi.parametric for part in ("\n", *_parametric(piece))]
            rows.append(row("parametric", *parts[1:], data=[piece._asdict() for piece in psi.parametric]))
        for order in (5, 3):
            with suppress(Undecided):
                expansion = psi.series(order)
                rows += [] if is_implicit(expansion) else [formula("series", PSI, expansion)]
                break
    named = ("inverse", _INVERSE, psi.inverse_expr), ("H", _H, psi.H), ("H minus", _H_MINUS, psi.H_minus)
    rows += [formula(*entry) for entry in (*named, ("minimiser", _BEST, psi.minimiser)) if entry[2] is not None]
    if psi.expr is None and not psi.loss.parameters:
        with suppress(Undecided):
            bounds = {weight: psi.enclose(weight, digits=6) for weight in ("0.1", "0.5", "0.9", "1")}
            rows.append(row("values", *listed(map(_enclosed, bounds.items()), "\n"), data=bounds))
    return rows


def _enclosed(entry: tuple[str, tuple[Expr, Expr]]) -> Equation:
    weight, ends = entry
    low, high = (Maths.number(f"{float(end):.6g}") for end in ends)
    interval = Maths(f"[{low.text}, {high.text}]", f"[{low.latex}, {high.latex}]")
    return Equation(Maths(f"ψ({weight})", rf"\psi({weight})"), interval, Maths("∈", r"\in"))


def described_range(x: sp.Symbol, low: Expr, high: Expr) -> list[Part]:
    start, stop = (" about " if is_implicit(end) else " " for end in (low, high))
    return [x, f" from{start}", approximate(low), f" to{stop}", approximate(high)]


def _parametric(piece: formulas.Parametric) -> list[Part]:
    if piece.parameter == theta:
        return [equals(PSI, piece.psi), " for ", *described_range(theta, piece.low, piece.high)]
    if piece.H_minus is None:
        baseline = [_H_MINUS, " the least such risk among negative scores"]
    else:
        baseline = [equals(_H_MINUS, piece.H_minus)]
    scores = described_range(alpha, piece.low, piece.high)
    return ["for ", *scores, ",\n", equals(theta, piece.theta), ",\n", Equation(PSI, _GAIN), " with ", *baseline]


class Steps(Listing):
    """The derivation of ψ: pieces, conditional risk, minimiser, H, H⁻ and envelope."""

    def __init__(self, psi: Psi) -> None:
        try:
            options = psi.cases(_derivation)
        except Undecided as error:
            raise Undecided(f"There is no derivation to show, as ψ is undecided: {error}.") from None
        weight = Equation(eta, (1 + theta) / 2)
        setting = (
            "With ",
            weight,
            " for ",
            *described_range(theta, sp.S.Zero, sp.S.One),
            ", the conditional risk is ",
            _RISK,
            ".",
        )
        rows = [*psi.heading(), row("risk", *setting)]
        for condition, steps in options:
            rows += [row("case", condition), *steps] if len(options) > 1 else steps
        super().__init__(rows)

    def to_dict(self) -> dict[str, object]:
        return {"steps": [dict([entry]) for entry in map(Row.entry, self._rows)]}


def _derivation(transform: Transform) -> tuple[Row, ...]:
    domain, form = transform.domain, transform.problem.on_positive
    rows = [row("pieces", Equation(PHI, _pieces(form)))]
    rows += [row("best score", *_minimum(stretch, _H, domain)) for stretch in transform.best[0]]
    rows += [row("best wrong score", *_minimum(stretch, _H_MINUS, domain)) for stretch in transform.contests[0].wrong]
    tilde = formulas.formula([(sp.true, formulas.tilde_pieces(transform))], theta)
    rows.append(row("difference", Equation(TILDE, _GAP if tilde is None else Equation(_GAP, tilde))))
    rows.append(row("envelope", *_envelope(transform)))
    psi = formulas.formula([(sp.true, formulas.psi_pieces(transform))], theta, sp.Max)
    parts = [p for piece in formulas.parametric(transform) for p in ("\n", *_parametric(piece))] if psi is None else []
    return (*rows, row("psi", *parts[1:]) if psi is None else row("psi", Equation(PSI, psi)))


def _pieces(form: NormalForm) -> Expr:
    branches = []
    for piece, value in zip(form.pieces, form.values, strict=False):
        left, right = (form.domain.compare(value, form.limit(piece.high, side)) == 0 for side in (-1, 1))
        edge = approximate(piece.high)
        is_plain = substitute(piece.expr, {alpha: piece.high}).is_finite is not False
        branches.append(((sp.Le if left and is_plain else sp.Lt)(alpha, edge, evaluate=False), piece.shown))
        if not (left and is_plain) and not right:
            branches.append((sp.Eq(alpha, edge, evaluate=False), value))
    return by_cases([*branches, (sp.true, form.pieces[-1].shown)])


def _minimum(stretch: Stretch, name: Maths, domain: Domain) -> list[Part]:
    source, span = stretch.source, Span(theta, stretch.low, stretch.high, domain)
    opening = ["For ", *described_range(theta, stretch.low, stretch.high)]
    if not isinstance(source, Arc):
        score = number(source.score, domain)
        if not source.side:
            where = ["attained at ", equals(alpha, score)]
        else:
            side = "" if is_infinite(score) else " from the left" if source.side < 0 else " from the right"
            where = ["approached as ", Equation(alpha, approximate(score), Maths("→", r"\to")), side]
        return [*opening, " the least risk is ", *where, ",\nso ", equals(name, written(source.risk, span)), "."]
    ends = [number(source.at(end, domain).score, domain) for end in (stretch.low, stretch.high)]
    weight = tidy(source.along(alpha)[0], domain.inside(alpha, *ends[:: source.branch.direction]), alpha)
    found = [
        *opening,
        " the least risk is where ",
        Maths("C′(α) = 0", r"C'(\alpha) = 0"),
        ", with ",
        *described_range(alpha, *ends),
    ]
    found += [":\n", equals(theta, weight)]
    if is_implicit(source.risk):
        return [*found, ",\nand ", name, " is the risk at that score."]
    score, risk = written(source.score, span), written(source.risk, span)
    return [*found, ",\nso ", Equation(alpha, score), "\nand ", Equation(name, risk), "."]


def _envelope(transform: Transform) -> list[Part]:
    if transform.is_already_convex:
        why = (
            " is 0"
            if transform.flat_until == 1 and len(transform.contests[0].wrong) > 1
            else " is a line less a concave function"
        )
        return [TILDE, f"{why}, so it is convex, and equals ", PSI, "."]
    bridges = [
        part
        for segment in transform.segments
        if segment.gap is None
        for part in (";\nit is the chord for ", *described_range(theta, segment.low, segment.high))
    ]
    rest = ";\nelsewhere the two agree." if any(segment.gap for segment in transform.segments) else "."
    return [
        PSI,
        " is the greatest convex minorant of ",
        TILDE,
        *((*bridges, rest) if bridges else (", and the two agree.",)),
    ]
