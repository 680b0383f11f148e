"""What `simulate` returns."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...theory.certified.floats import Floats
from ...theory.errors import PsiboundError
from ...theory.loss.loss import Loss
from ...theory.result import Grid, Result, Row, estimated, listed, row, shown
from .checks import BoundCheck
from .rates import RateCheck, levels_of
from .stated import QUANTITIES


class Trials(Result):
    """A result with a row of data for each trial."""

    def columns(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_frame(self) -> Any:
        """A pandas DataFrame."""
        import pandas

        return pandas.DataFrame(self.columns())

    def to_csv(self, path: str | Path | None = None) -> str:
        """The same as text, which is also written to `path` if that is given."""
        columns, text = self.columns(), io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([list(columns), *zip(*(column.tolist() for column in columns.values()), strict=True)])
        if path is not None:
            Path(path).write_text(text.getvalue(), encoding="utf-8")
        return text.getvalue()


@dataclass(frozen=True, repr=False, eq=False)
class Study(Trials):
    """Arrays have a row for each of the `sizes`, and a column for each trial.

    Attributes
    ----------
    measured, errors : dict
        Each quantity, and its numerical error.
    best, zero : dict
        The same quantities, with one value for each size, for the best function of the class and for f = 0.
    bounds : dict
        A `BoundCheck` for each bound, by name.
    seconds : array
        The mean time of a fit at each size. Unlike all else, it differs from run to run.
    notes : tuple of str
        Why some bounds do not apply, and what to bear in mind.
    """

    loss: Loss
    sizes: tuple[int, ...]
    seed: int
    delta: float
    measured: Mapping[str, Floats]
    errors: Mapping[str, Floats]
    best: Mapping[str, Floats]
    zero: Mapping[str, Floats]
    bounds: Mapping[str, BoundCheck]
    predicted: dict[int, float] | None
    rate_of: str
    seconds: Floats
    notes: tuple[str, ...]
    heading: tuple[Row, ...]

    @property
    def trials(self) -> int:
        return self.excess.shape[1]

    @property
    def excess(self) -> Floats:
        """The estimation error: R_φ(fit) less its infimum over the class, or over all functions if there is none."""
        return self.measured["excess"]

    @property
    def approximation(self) -> Floats:
        """At each size, the infimum of R_φ over the class, less R_φ*. It is NaN if R_φ* is unknown."""
        return self.best.get("total_excess", np.full(len(self.sizes), 0 if "total_excess" in self.measured else np.nan))

    @property
    def zero_one_excess(self) -> Floats:
        """R(fit) - R*."""
        return self._quantity("zero_one_excess")

    @property
    def zero_one_approximation(self) -> Floats:
        """At each size, R - R* of the function with the least φ-risk in the class."""
        return self.best.get("zero_one_excess", np.zeros(len(self.sizes)))

    @property
    def zero_one_estimation(self) -> Floats:
        """The rest of R(fit) - R*. It can be negative, as the least φ-risk need not have the least 0-1 risk."""
        return self.zero_one_excess - self.zero_one_approximation[:, None]

    @property
    def violated(self) -> tuple[str, ...]:
        """The names of the bounds that the trials reject."""
        return tuple(name for name, check in self.bounds.items() if check.violated)

    def _quantity(self, on: str) -> Floats:
        if on not in self.errors:
            raise PsiboundError(f"This study measured {', '.join(self.errors)}; not {on!r}.")
        return self.measured[on]

    def rate(self, predicted: Any = None, on: str | None = None) -> RateCheck:
        """The slopes of a mean, against a formula in n, a `FixedPoint`, or by default the study's own rate."""
        on = on or self.rate_of
        rate = self.predicted if predicted is None and on == self.rate_of else levels_of(predicted, self.sizes)
        return RateCheck.of(on, self.sizes, self._quantity(on), self.errors[on], rate)

    def columns(self) -> dict[str, Any]:
        sizes, trials = np.meshgrid(self.sizes, np.arange(self.trials), indexing="ij")
        arrays = {"n": sizes, "trial": trials, **self.measured, "excess_error": self.errors["excess"]}
        arrays["approximation"] = np.broadcast_to(self.approximation[:, None], sizes.shape)
        arrays |= {f"bound {name}": check.values for name, check in self.bounds.items()}
        return {name: array.ravel() for name, array in arrays.items()}

    @np.errstate(invalid="ignore", over="ignore")
    def truths(self) -> dict[str, Floats]:
        """A summary of the measurements, with one value for each size."""
        lines = {
            "mean excess": self.excess.mean(axis=1),
            "standard error": self.excess.std(axis=1) / np.sqrt(self.trials - 1 or np.nan),
            f"{100 * (1 - self.delta):g}% quantile": np.quantile(self.excess, 1 - self.delta, axis=1),
            "numerical error": self.errors["excess"].max(axis=1),
            "excess of f = 0": self.zero["excess"],
        }
        if self.best:
            lines["approximation error"] = self.approximation
        if "penalised_excess" in self.measured:
            lines["mean penalised excess"] = self.measured["penalised_excess"].mean(axis=1)
        if "zero_one_excess" in self.measured:
            lines["mean 0-1 excess"] = self.zero_one_excess.mean(axis=1)
            lines |= {"0-1 excess of the best": self.zero_one_approximation} if self.best else {}
            lines["0-1 excess of f = 0"] = self.zero["zero_one_excess"]
        return lines

    def rows(self) -> list[Row]:
        sizes = [f"n = {n}" for n in self.sizes]
        truths = self.truths()
        truth = Grid([["", *sizes], *([name, *map(estimated, line)] for name, line in truths.items())])
        rows = [
            *self.loss.heading(),
            *self.heading,
            row("trials", f"{self.trials} at each size, from seed {self.seed}", data=[self.trials, self.seed]),
            row("excess", QUANTITIES["excess" if self.best else "total_excess"]),
            row("truth", truth, data={"n": self.sizes, **truths}),
        ]
        if self.bounds:
            header = ["", "on", *sizes, "violations", "looseness", "verdict"]
            rows.append(row("bounds", Grid([header, *map(_line, self.bounds.values())]), data=dict(self.bounds)))
        slopes = self.rate()
        rows.append(row("slopes", f"of the mean {self.rate_of}\n", *slopes.summary(), data=slopes))
        return rows + ([row("notes", *listed(self.notes, "\n"), data=list(self.notes))] if self.notes else [])


def _line(check: BoundCheck) -> list[Any]:
    known = check.looseness[~np.isnan(check.looseness)]
    ends = dict.fromkeys(estimated(end, 2) for end in (known.min(initial=np.inf), known.max(initial=0)))
    on = "mean " * (check.delta is None) + check.on
    count = "" if check.delta is None else str(check.violations.sum())
    return [check.name, on, *(shown(v, 3) for v in check.typical), count, listed(ends, " to "), check.summary()]
