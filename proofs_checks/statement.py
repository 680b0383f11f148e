"""Read a claim as it is typed: a bare formula, or an inequality that names what it is about."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy import Expr

from ..theory.errors import PsiboundError
from ..theory.loss.family import Family
from ..theory.notation import canonical_name, read
from ..theory.notation.source import MAX_LENGTH
from ..theory.notation.symbolic import rebuild
from ..theory.symbols import epsilon, n, theta

ABOUT = ("psi", "modulus", "lipschitz", "bernstein", "fixed_point")
EXCESS = sp.Symbol("excess", real=True)
_BAYES, _PHI_BAYES, _NAMED = (sp.Symbol(name, real=True) for name in ("rbayes", "phibayes", "named"))

_STAR = r"(?:\^\s*\{?\s*(?:\*|\\ast|\\star|∗)\s*\}?|[∗⋆]|_?star|\*(?=\s*(?:$|[-−+)\]}<>=≤≥⩽⩾\\_/^$])))"
_PHI = r"(?:_\s*\{?\s*\\?(?:phi|varphi|Phi|ell|[φϕℓ])\s*\}?|[φϕᵩ])"
_ARGUMENT = r"\s*(?:\\left)?\(\s*(?P<argument>[^()]*?)\s*(?:\\right)?\)"
_RISK = re.compile(
    rf"(?<![A-Za-z\\])(?:\\mathcal\s*\{{?R\}}?|R)(?P<early>{_STAR})?(?P<phi>{_PHI})?(?P<late>{_STAR})?"
    r"(?:\s*\((?:\\hat\s*\{?[fgh]\}?|[fgh]\u0302?)\))?(?!\w)"
)
_PSI = rf"(?<![A-Za-z])(?:\\?psi|[ψΨ])(?:{_PHI})?"
_NAMES = {
    "inverse": re.compile(rf"{_PSI}(?:\s*(?:\^|\*\*)\s*[{{(]?\s*[-−]\s*1\s*[}})]?|⁻¹|_inv(?:erse)?){_ARGUMENT}"),
    "psi": re.compile(rf"{_PSI}(?:{_ARGUMENT}|(?![\w(]))"),
    "modulus": re.compile(rf"(?<![A-Za-z])(?:\\?delta|δ|modulus)(?:{_PHI}|_B)?{_ARGUMENT}"),
    "bernstein": re.compile(rf"(?i:bernstein(?:[ _]constant)?)|\bB{_PHI}"),
    "lipschitz": re.compile(r"(?i:lipschitz(?:[ _]constant)?)|(?<![\w\\])L(?:_\{?B\}?)?(?!\w)"),
    "fixed_point": re.compile(rf"(?<![A-Za-z])(?:\\?(?:var)?eps(?:ilon)?|[εϵr]){_STAR}"),
}
_SIGN = re.compile(
    r"(?P<le><=|[≤⩽]|\\leq?(?:slant)?(?![a-z]))|(?P<ge>>=|[≥⩾]|\\geq?(?:slant)?(?![a-z]))|(?P<eq>==?)|[<>]"
)
_DELIMITERS = re.compile(r"^\s*(?:\$\$?|\\[(\[])(.*?)[.,]?\s*(?:\$\$?|\\[)\]])\s*$", re.DOTALL)


@dataclass(frozen=True)
class Statement:
    """`truth` less `claimed` has one of the `signs`.

    For ψ, `truth` is a function of EXCESS, which stands for ψ(θ), and `claimed` one of θ. If the claim is `on_risks`,
    EXCESS may also be anything above ψ(θ). For the other subjects, `truth` is the quantity itself.
    """

    about: str
    claimed: Expr
    truth: Expr = EXCESS
    signs: frozenset[int] = frozenset({0, 1})
    on_risks: bool = True

    def over(self, family: Family) -> Statement:
        """With names that the loss gave to its parameters taken for those."""
        names = {sp.Symbol(canonical_name(typed), real=True): symbol for typed, symbol in family.parameters}
        names = {old: new for old, new in names.items() if old != new and old not in (theta, epsilon)}
        names |= {sp.Symbol("n", real=True): n} if self.about == "fixed_point" else {}
        return replace(self, claimed=rebuild(self.claimed, names), truth=rebuild(self.truth, names)) if names else self


def subject_of(claim: Any, about: str | None, default: str) -> str:
    """What a claim is about. A constant counts as named if it stands alone on one side, as L does in L ≤ 2."""
    if about is not None and (about := str(about).lower().replace("-", "_").replace(" ", "_")) not in ABOUT:
        raise PsiboundError(f"about is one of {', '.join(ABOUT)}; not {about!r}.")
    if not isinstance(claim, str):
        return about or default
    if len(claim) > MAX_LENGTH:
        raise PsiboundError(f"The claim has {len(claim)} characters, which is past the limit of {MAX_LENGTH}.")
    text = _DELIMITERS.sub(r"\1", claim)
    signs = list(_SIGN.finditer(text))
    sides = [text[: signs[0].start()].strip(), text[signs[-1].end() :].strip()] if signs else []
    named = [name for name in ABOUT[1:] if any(map(_NAMES[name].fullmatch, sides))]
    if _NAMES["psi"].search(text) or _mentions_risks(text):
        named = ["psi"]
    if named and about not in (None, named[0]):
        raise PsiboundError(f"The claim is about the {named[0]}, and not about the {about}.")
    return named[0] if named else about or default


def _mentions_risks(text: str) -> bool:
    return any(match["early"] or match["late"] for match in _RISK.finditer(text))


def read_claim(claim: Any, about: str, parameters: Collection[str]) -> Statement:
    if isinstance(claim, sp.Rel):
        sides = [read(side).expr for side in claim.args]
        return _relation(sides, _signs(_SIGN.match(claim.rel_op)), None, None, parameters)
    if not isinstance(claim, str):
        return _bare(claim, about, parameters)
    text, named, argument = _with_placeholders(_DELIMITERS.sub(r"\1", claim), about)
    declared, failure = {*parameters, *(s.name for s in (EXCESS, _BAYES, _PHI_BAYES, _NAMED))}, None
    declared |= {"e"} if argument == "e" else set()
    is_relation = named or "rbayes" in text or "phibayes" in text
    # A formula by cases has relations of its own, so take the first at which both sides can be read.
    for sign in _SIGN.finditer(text) if is_relation or re.search(r"excess|epsilon|[εϵ]", text) else ():
        try:
            sides = [read(side, declared).expr for side in (text[: sign.start()], text[sign.end() :])]
        except PsiboundError as error:
            failure = failure or error
            continue
        if is_relation or about == "psi":
            return _relation(sides, _signs(sign), named, argument, parameters)
    if is_relation:
        raise failure or PsiboundError('Give a formula alone, or an inequality such as "θ²/2 ≤ ψ(θ)".')
    return _bare(text, about, parameters)


def _signs(sign: re.Match[str] | None) -> frozenset[int]:
    """Those that the right side less the left may have."""
    if sign is None or sign.lastgroup is None:
        raise PsiboundError("A claim is an equation, or an inequality with ≤ or ≥. A strict one fails at θ = 0.")
    return frozenset({"le": (0, 1), "ge": (0, -1), "eq": (0,)}[sign.lastgroup])


def _with_placeholders(text: str, about: str) -> tuple[str, str | None, str | None]:
    """The text with a symbol for each risk and for the quantity that it names; that name; and its argument."""

    def risk(match: re.Match[str]) -> str:
        least, excess = (_PHI_BAYES, EXCESS) if match["phi"] else (_BAYES, r"\theta" if "\\" in text else "theta")
        return f"({least})" if match["early"] or match["late"] else f"({least} + {excess})"

    text = re.sub(rf"({_PSI})\s*(?:\\left)?\(\s*R(?:\([fgh]\))?\s*[-−]\s*R{_STAR}\s*(?:\\right)?\)", r"\1(theta)", text)
    text = re.sub(r"\\(?:mathrm|text|operatorname)\{excess\}", " excess ", text)
    text = _RISK.sub(risk, text) if _mentions_risks(text) else text
    for name in ("inverse", "psi") if about == "psi" else (about,) * bool(_SIGN.search(text)):
        if match := (pattern := _NAMES[name]).search(text):
            if "phibayes" in text:
                raise PsiboundError("ψ(R - R*) ≤ R_φ - R_φ* always holds. Write your own formula in the place of ψ.")
            if len({other.groupdict().get("argument") for other in pattern.finditer(text)}) > 1:
                raise PsiboundError(f"A claim can name {match[0]} at one argument only.")
            return pattern.sub(f"({_NAMED})", text), name, match.groupdict().get("argument")
    return text, None, None


def _bare(claim: Any, about: str, parameters: Collection[str]) -> Statement:
    formula = read(claim, {*parameters, EXCESS.name})
    expr, unknown = formula.expr, {s for s in formula.expr.free_symbols if s.name not in parameters}
    if about in ("lipschitz", "bernstein", "fixed_point"):
        return Statement(about, expr, signs=frozenset({0, -1}))
    variable = theta if about == "psi" else epsilon
    if about == "psi" and EXCESS in unknown and theta not in unknown:
        return Statement(about, theta, expr)
    if variable not in expr.free_symbols:
        if about == "psi" and epsilon in unknown and not formula.arguments:
            raise PsiboundError('A formula in ε may be ψ or its inverse. Write it in θ, or as "R - R* <= f(excess)".')
        customary = [*formula.arguments[:1], *(s for s in sorted(unknown, key=str) if s.name in ("t", "x", "z", "eps"))]
        expr = rebuild(expr, dict.fromkeys(customary[:1], variable))
    if EXCESS in unknown:
        raise PsiboundError("A formula in both θ and the excess needs a relation, as in θ² ≤ 2·excess.")
    return Statement(about, expr)


def _relation(
    sides: list[Expr], signs: frozenset[int], named: str | None, argument: str | None, parameters: Collection[str]
) -> Statement:
    left, right = sides
    renamed: dict[Expr, Expr] = {}
    if argument is not None:
        if not (variable := read(argument, [EXCESS.name, "e"]).expr).is_Symbol:
            raise PsiboundError(f"The argument of {named} must be a symbol, not {argument}.")
        renamed[variable] = {"psi": theta, "inverse": EXCESS}.get(named or "", epsilon)
    if named is None and EXCESS not in (left - right).free_symbols and "epsilon" not in parameters:
        renamed[epsilon] = EXCESS
    left, right = (rebuild(side, renamed | {_NAMED: theta if named == "inverse" else EXCESS}) for side in (left, right))
    if left.has(EXCESS) and not right.has(EXCESS):
        left, right, signs = right, left, frozenset(-sign for sign in signs)
    if named not in (None, "psi", "inverse"):
        if right != EXCESS or left.has(EXCESS):
            raise PsiboundError(f"Put the {named.replace('_', ' ')} alone on one side of the claim.")
        return Statement(named, left, signs=signs)
    terms = [*sp.Add.make_args(right), *(-term for term in sp.Add.make_args(left))]
    truth = sp.Add(*(term for term in terms if term.has(EXCESS)))
    claimed = -sp.Add(*(term for term in terms if not term.has(EXCESS)))
    if (truth + claimed).has(_BAYES, _PHI_BAYES) or truth.has(theta) or truth == 0:
        raise PsiboundError("A claim relates a function of R - R* to a function of R_φ - R_φ*, each on its own side.")
    if (named != "psi" and signs != {0, 1}) or (named == "inverse" and claimed != theta):
        raise PsiboundError("A claim on risks or on ψ⁻¹ bounds R - R* from above. For other claims, name ψ(θ).")
    return Statement("psi", claimed, truth, signs, on_risks=named is None)
