"""`table`: from losses, bounds, rates or simulations to a `Table`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from ..theory.bounds.bound import Bound
from ..theory.bounds.classes import FunctionClass
from ..theory.bounds.entropy import Entropy
from ..theory.bounds.fixed_point import FixedPoint
from ..theory.bounds.spectrum import Spectrum
from ..theory.errors import PsiboundError
from ..theory.notation import canonical_name
from ..theory.symbols import RESERVED
from .of_bounds import of_bounds, of_rates, of_studies
from .of_losses import LETTERS, of_losses
from .sheet import Named, Table

MAX_ROWS = 1000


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
        made = of_losses(named, columns, renamed, bound)
    else:
        made = (
            of_bounds(named, sizes)
            if kind == "bounds"
            else of_rates(named)
            if kind == "rates"
            else of_studies(named, columns)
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
    used = made.symbols()
    if unknown := renamed.keys() - {symbol.name for symbol in used} - RESERVED - LETTERS.keys():
        raise PsiboundError(f"The table has no symbol {min(unknown)}.")
    shown_as = {name: renamed.get(name, name) for name in {symbol.name for symbol in used}}
    if twice := [name for name in shown_as.values() if list(shown_as.values()).count(name) > 1]:
        raise PsiboundError(f"Two different symbols would both be printed as {twice[0]}. Rename the other one too.")
    return {**made.names, **{symbol: renamed[symbol.name] for symbol in used if symbol.name in renamed}}
