"""Tables of bounds, of rates and of studies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..theory.bounds.bound import Bound, TooFewPoints
from ..theory.bounds.fixed_point import FixedPoint, fixed_point
from ..theory.bounds.spectrum import sample_size
from ..theory.certified.elementary import symbols_of
from ..theory.errors import PsiboundError
from ..theory.result import Maths, as_text, estimated, listed, shown
from ..theory.symbols import n
from .columns import DASH, exactly
from .sheet import Cell, Named, Table, cell


def _size(size: int) -> Maths:
    power = round(math.log10(size))
    return Maths(str(size), f"10^{{{power}}}" if size == 10**power and power > 2 else f"{size:,}".replace(",", "{,}"))


def of_bounds(named: Named, sizes: Sequence[int] | None) -> Table:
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


def of_rates(named: Named) -> Table:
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


def of_studies(named: Named, columns: Sequence[str] | None) -> Table:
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
