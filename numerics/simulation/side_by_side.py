"""Several studies of one question."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...theory.result import Grid, Row, estimated, row
from .study import Study, Trials


@dataclass(frozen=True, repr=False, eq=False)
class Studies(Trials, Mapping[str, Study]):
    """A read-only dict of studies, which prints as one comparison, at their largest size."""

    studies: dict[str, Study]

    def __getitem__(self, name: str) -> Study:
        return self.studies[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.studies)

    def __len__(self) -> int:
        return len(self.studies)

    def columns(self) -> dict[str, Any]:
        parts = [{"study": np.full(s.excess.size, name), **s.columns()} for name, s in self.items()]
        names = dict.fromkeys(name for part in parts for name in part)
        return {name: np.concatenate([p.get(name, np.full(len(p["n"]), np.nan)) for p in parts]) for name in names}

    def rows(self) -> list[Row]:
        first = next(iter(self.values()))
        labels = f"mean {first.rate_of}", "approximation error", "slope", "predicted", "rate", "ms a fit", "violated"
        lines = [["", *labels], *([name, *_cells(study)] for name, study in self.items())]
        return [*first.loss.heading(), row("studies", f"at n = {max(first.sizes)}\n", Grid(lines), data=self.studies)]


def _cells(study: Study) -> list[Any]:
    slope = study.rate().fitted
    slopes = [*(slope.cells()[1:] if slope else []), [], [], []][:3]
    last = int(np.argmax(study.sizes))
    means = study.measured[study.rate_of][last].mean(), study.approximation[last]
    cost = estimated(1000 * study.seconds[last], 2)
    return [*map(estimated, means), *slopes, cost, ", ".join(study.violated) or "none"]
