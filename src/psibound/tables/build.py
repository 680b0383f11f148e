"""`table`: from losses, bounds, rates or simulations to a `Table`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from ..theory.bounds.bound import Bound, TooFewPoints
from ..theory.bounds.classes import FunctionClass
from ..theory.bounds.entropy import Entropy
from ..theory.bounds.fixed_point import FixedPoint, fixed_point
from ..theory.bounds.spectrum import Spectrum, sample_size
from ..theory.certified.elementary import symbols_of
from ..theory.errors import PsiboundError
from ..theory.loss.catalogue import CATALOGUE, REGRESSION
from ..theory.loss.family import quantity
from ..theory.loss.loss import Loss
from ..theory.notation import canonical_name, latex, text
from ..theory.psi.psi import Psi
from ..theory.result import Maths, as_text, estimated, listed, shown
from ..theory.symbols import RESERVED, n
from .losses import COLUMNS, DASH, ON_AN_INTERVAL, Entry, exactly, settings_of
from .sheet import Cell, Table, cell

MAX_ROWS = 1000
_LETTERS = {"phi": "varphi", "psi": "psi", "H": "H", "q": "q", "L": "L", "delta": "delta"}
Named = list[tuple[str | None, Any]]


def table(
    items: Any,
    columns: Sequence[str] | None = None,
    *,
    caption: str | None = None,
    label: str | None = None,
    symbols: Mapping[Any, str] | None = None,
    bound: Any = "B",
    sizes: Sequence[int] | None = None,
) -> Table:
    """A table for a paper. Upper bounds are rounded up.

    Parameters
    ----------
    items : list, or dict by name
        Losses and ψ-transforms; or bounds; or fixed points, classes and spectra, for their rates; or studies.
    columns : list of str, optional
        For losses: phi, convex, calibrated, symmetric, minimiser, H, psi, inverse, growth, link, lipschitz, modulus,
        bernstein. For a study: the names of the bounds to show.
    caption, label : str, optional
        The caption is text, and not LaTeX.
    symbols : dict, optional
        Your names for ours, such as {"alpha": "t", "phi": "ell"}.
    bound : number or symbol
        The largest size of a margin, for lipschitz, modulus and bernstein.
    sizes : list of int, optional
        For bounds, the values of n.

    Examples
    --------
    >>> import psibound as pb
    >>> pb.table({"AdaBoost": "exp(-z)", "SVM": "hinge"}, ["phi", "psi"], symbols={"alpha": "t"})
    Loss      φ(t)           ψ(θ)
    AdaBoost  exp(-t)        1 - sqrt(1 - θ²)
    SVM       max(0, 1 - t)  θ
    """
    if isinstance(items, Mapping):
        named: Named = [(str(name), item) for name, item in items.items()]
    else:
        named = [
            (None, item) for item in (items if isinstance(items, Iterable) and not isinstance(items, str) else [items])
        ]
    if not 0 < len(named) <= MAX_ROWS:
        raise PsiboundError(f"A table has from 1 to {MAX_ROWS} rows, and this has {len(named)}.")
    if label is not None and not re.fullmatch(r"[\w:.\-/]+", label, re.ASCII):
        raise PsiboundError(f"A label has only letters, digits and : . - _ /; not {label!r}.")
    columns = columns.split(",") if isinstance(columns, str) else columns
    renamed = {canonical_name(str(ours)): _symbol_name(theirs) for ours, theirs in (symbols or {}).items()}
    if len(kinds := {_kind(item) for _, item in named}) > 1:
        raise PsiboundError(f"A table holds one kind of thing, and these are {' and '.join(sorted(kinds))}.")
    kind = kinds.pop()
    if (columns and kind in ("bounds", "rates")) or (sizes is not None and kind != "bounds"):
        raise PsiboundError("columns= is for losses and studies, and sizes= is for bounds.")
    if kind == "losses":
        made = _losses(named, columns, renamed, bound)
    else:
        made = (
            _bounds(named, sizes)
            if kind == "bounds"
            else _rates(named)
            if kind == "rates"
            else _studies(named, columns)
        )
    return replace(made, caption=caption, label=label, names=_names(made, renamed))


def _kind(item: Any) -> str:
    if isinstance(item, FixedPoint | FunctionClass | Spectrum | Entropy):
        return "rates"
    return "bounds" if isinstance(item, Bound) else "studies" if hasattr(item, "measured") else "losses"


def _symbol_name(name: Any) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", plain := canonical_name(str(name)), re.ASCII):
        raise PsiboundError(f"A symbol is a name such as t, ell or theta_0, and not {name!r}.")
    return plain


def _names(made: Table, renamed: Mapping[str, str]) -> dict[sp.Symbol, str]:
    cells = [each for line in made.body for each in line]
    parts = [part for parts in (*(c.parts + c.note for c in cells), *made.remarks) for part in parts]
    used = set().union(*(symbols_of(part) for part in parts if isinstance(part, sp.Basic)))
    if unknown := renamed.keys() - {symbol.name for symbol in used} - RESERVED - _LETTERS.keys():
        raise PsiboundError(f"The table has no symbol {min(unknown)}.")
    shown_as = {name: renamed.get(name, name) for name in {symbol.name for symbol in used}}
    if twice := [name for name in shown_as.values() if list(shown_as.values()).count(name) > 1]:
        raise PsiboundError(f"Two different symbols would both be printed as {twice[0]}. Rename the other one too.")
    return {symbol: renamed[symbol.name] for symbol in used if symbol.name in renamed}


def _heading(template: str, renamed: Mapping[str, str]) -> Cell:
    if "{" not in template:
        return cell(template)
    symbols = {name: sp.Symbol(renamed.get(name, name)) for name in (*_LETTERS, *RESERVED)}
    in_latex = {name: latex(symbol) for name, symbol in symbols.items()} | (
        {} if "phi" in renamed else {"phi": r"\varphi"}
    )
    plain = template.replace("^{{-1}}", "⁻¹").replace("^", "").format(**{k: text(v) for k, v in symbols.items()})
    return cell(Maths(plain, template.format(**in_latex)))


def _losses(named: Named, columns: Sequence[str] | None, renamed: Mapping[str, str], bound: Any) -> Table:
    keys = {alias.casefold(): key for key, column in COLUMNS.items() for alias in (key, *column.aliases)}
    wanted = [str(column).strip() for column in columns or ("phi", "convex", "calibrated", "psi") if column != "name"]
    if unknown := [column for column in wanted if column.casefold() not in keys]:
        raise PsiboundError(f"There is no column {unknown[0]!r}. The columns are {', '.join(COLUMNS)}.")
    chosen = list(dict.fromkeys(keys[column.casefold()] for column in wanted))
    entries = [Entry(item if isinstance(item, Psi) else Loss(item), bound) for _, item in named]
    filled = [[_heading(COLUMNS[key].heading, renamed), *map(COLUMNS[key], entries)] for key in chosen]
    names = [name or _title(entry.loss.name) for (name, _), entry in zip(named, entries, strict=True)]
    if any(names) or "phi" not in chosen:
        filled.insert(
            0,
            [
                cell("Loss"),
                *(
                    cell(name) if name or "phi" in chosen else COLUMNS["phi"](e)
                    for name, e in zip(names, entries, strict=True)
                ),
            ],
        )
    if settings := settings_of(entries):
        filled.append([cell("Assuming"), *settings])
    header, *body = zip(*filled, strict=True)
    reach = quantity(bound)
    interval = "The constants are for margins from ", -reach, " to ", reach, "."
    return Table(header, tuple(body), (interval,) if set(chosen) & set(ON_AN_INTERVAL) else ())


def _title(name: str | None) -> str:
    if name in CATALOGUE or name in REGRESSION:
        return _TITLES.get(name or "", (name or "").replace("_", " ").capitalize())
    return name or ""


_TITLES = {
    "zero_one": "0–1",
    "arc_x4": "ARC-X4",
    "logistic_base2": "Logistic, base 2",
    "poly1": "Poly-1",
    "linex": "LINEX",
}
_TITLES |= {
    "madaboost": "MadaBoost",
    "dwd": "DWD",
    "lum": "LUM",
    "modified_huber": "Modified Huber",
    "log_cosh": "Log-cosh",
}


def _size(size: int) -> Maths:
    power = round(math.log10(size))
    return Maths(str(size), f"10^{{{power}}}" if size == 10**power and power > 2 else f"{size:,}".replace(",", "{,}"))


def _bounds(named: Named, sizes: Sequence[int] | None) -> Table:
    def value(bound: Bound, size: int | None) -> Cell:
        if size is not None and bound.at_size is None:
            raise PsiboundError("A bound that was read off one sample does not extend to other sizes.")
        try:
            found = bound if size is None or bound.at_size is None else bound.at_size(size)
        except TooFewPoints:
            return cell(DASH, note=["The theorem needs a larger sample."])
        return cell(shown(found.value, 3), note=["Vacuous."] * found.vacuous)

    ns: list[Any] = [None] if sizes is None else list(map(sample_size, sizes))
    header = [cell("Value") if size is None else cell(n, Maths(" = ", "{}={}"), _size(size)) for size in ns]
    claims = [
        f"On {b.quantity}, {'in expectation' if b.confidence is None else f'with probability {b.confidence:.10g}'}."
        for _, b in named
    ]
    is_shared = len(set(claims)) == 1
    body = [
        (
            cell(
                name
                or (
                    bound.theorem if sizes is None else "Best theorem" if len(bound.alternatives) > 1 else bound.theorem
                ),
                note=[claim] * (not is_shared),
            ),
            *(value(bound, size) for size in ns),
        )
        for (name, bound), claim in zip(named, claims, strict=True)
    ]
    return Table((cell("Bound"), *header), tuple(body), ((claims[0],),) if is_shared else ())


def _source(item: Any, point: FixedPoint) -> Cell:
    first = point.rows()[0]
    return (
        cell(first.data)
        if first.label == "equation" and item is point
        else cell(repr(item) if item is not point else as_text(*first.parts))
    )


def _rates(named: Named) -> Table:
    points = [item if isinstance(item, FixedPoint) else fixed_point(item) for _, item in named]
    rows = [
        (cell(name) if name else _source(item, point), exactly(point.rate))
        for (name, item), point in zip(named, points, strict=True)
    ]
    stated = [[a for a in point.assumptions if n not in symbols_of(a) or len(symbols_of(a)) > 1] for point in points]
    header = cell("Class"), cell("Order of ", Maths("ε*", r"\epsilon^*"))
    if not any(stated):
        return Table(header, tuple(rows))
    return Table((*header, cell("Assuming")), tuple((*r, cell(*listed(a))) for r, a in zip(rows, stated, strict=True)))


def _uncertain(mean: float, error: float) -> Cell:
    """To the second digit of the error, with one power of ten for both."""
    if not (0 < error < math.inf and math.isfinite(mean)):
        return cell(estimated(mean))
    power = math.floor(math.log10(max(abs(mean), error)))
    power, unit = (0, 1.0) if -6 < power < 4 else (power, 10.0**power)
    digits = max(0, 1 - math.floor(math.log10(error / unit)))
    middle, width = f"{mean / unit:.{digits}f}", f"{error / unit:.{digits}f}"
    if not power:
        return cell(Maths(f"{middle} ± {width}", rf"{middle} \pm {width}"))
    return cell(Maths(f"({middle} ± {width})e{power}", rf"({middle} \pm {width}) \times 10^{{{power}}}"))


def _studies(named: Named, columns: Sequence[str] | None) -> Table:
    import numpy as np

    from ..numerics.simulation.stated import QUANTITIES

    first = named[0][1]
    on, checks = first.rate_of, {name: check for _, study in named for name, check in study.bounds.items()}
    chosen = (
        [name for name, check in checks.items() if check.on == on and check.delta] if columns is None else list(columns)
    )
    if unknown := [name for name in chosen if name not in checks]:
        raise PsiboundError(f"There is no bound {unknown[0]!r}. The bounds are {', '.join(checks)}.")
    if any((study.rate_of, study.delta) != (on, first.delta) for _, study in named):
        raise PsiboundError("Studies in one table must have the same rate_of and delta.")

    def bound(check: Any, i: int) -> Cell:
        if check is None or math.isnan(check.typical[i]):
            return cell(DASH)
        words = [f"On {QUANTITIES[check.on]}."] * (check.on != on)
        words += [f"Exceeded in {check.violations[i]} trials."] * bool(check.violations[i] and check.delta is not None)
        return cell(shown(check.typical[i], 3), note=[" ".join(words)] * bool(words))

    body = []
    for name, study in named:
        for i, (size, values) in enumerate(zip(study.sizes, study.measured[on], strict=True)):
            error = values.std() / math.sqrt(len(values) - 1) if len(values) > 1 else 0.0
            truth = _uncertain(values.mean(), error), cell(estimated(np.quantile(values, 1 - study.delta), 2))
            lead = [cell(name or "" if i == 0 else "")] * (len(named) > 1)
            body.append((*lead, cell(_size(size)), *truth, *(bound(study.bounds.get(key), i) for key in chosen)))
    header = [*[cell("Study")] * (len(named) > 1), cell(n), cell("Mean"), cell(f"{100 * (1 - first.delta):g}%")]
    trials = " or ".join(map(str, sorted({study.trials for _, study in named})))
    what = QUANTITIES["total_excess" if on == "excess" and not first.best else on]
    remark = f"Over {trials} trials, {what}: its mean ± one standard error, and a quantile"
    remark += f". The bounds hold with probability {1 - first.delta:.10g}." if chosen else "."
    return Table((*header, *map(cell, chosen)), tuple(body), ((remark,),))
