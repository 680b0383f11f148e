"""The results file: lines of JSON. The first says which study it is, and each other holds one finished trial."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...theory.errors import PsiboundError
from .stated import QUANTITIES, Stated
from .trial import Trial

FORMAT, VERSION = "psibound study", 1
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Store:
    """`intact` is the content without a last line that a kill cut short."""

    path: Path
    header: dict[str, Any] | None
    trials: dict[tuple[int, int], Trial]
    intact: bytes

    @staticmethod
    def read(path: Path) -> Store:
        try:
            content = path.read_bytes() if path.exists() else b""
        except OSError as error:
            raise PsiboundError(f"The results file cannot be read: {error}") from None
        lines = [(place, line) for place, line in enumerate(content.splitlines(keepends=True), 1) if line.strip()]
        if not lines:
            return Store(path, None, {}, content)
        header, trials = _header(path, lines[0][1]), {}
        for place, line in lines[1:]:
            try:
                trial = _trial(json.loads(line))
                trials[trial.n, trial.index] = trial
            except _MALFORMED:
                if line.endswith((b"\n", b"\r")):
                    raise PsiboundError(f"Line {place} of {path} is damaged. Delete it to redo that trial.") from None
                content = content.removesuffix(line)
        return Store(path, header, trials, content)

    def refusal(self, difference: str) -> PsiboundError:
        return PsiboundError(f"{self.path} holds a different study: {difference}. Give another path for this one.")

    def begin(self, header: dict[str, Any]) -> None:
        try:
            with self.path.open("ab") as file:
                file.truncate(len(self.intact))
                file.write(b"\n" * (not self.intact.endswith(b"\n") and bool(self.intact)))
        except OSError as error:
            raise PsiboundError(f"The results file cannot be written: {error}") from None
        if self.header is None:
            self._write({"format": FORMAT, "version": VERSION, **header})

    def add(self, trial: Trial) -> None:
        self._write(vars(trial))

    def _write(self, record: dict[str, Any]) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")


def _header(path: Path, line: bytes) -> dict[str, Any]:
    try:
        if (header := json.loads(line))["format"] != FORMAT:
            raise ValueError
        if header["version"] == VERSION:
            return header | {"seed": _whole(header["seed"], 0, 2**256), "estimator": str(header["estimator"])}
    except _MALFORMED:
        raise PsiboundError(f"{path} is not a results file of psibound, so it is left as it is.") from None
    raise PsiboundError(f"{path} has format version {header['version']!r:.20}, and this release reads {VERSION}.")


def _whole(value: Any, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise ValueError
    return value


def _trial(record: Any) -> Trial:
    measured, errors = ({key: float(value) for key, value in record[name].items()} for name in ("measured", "errors"))
    bounds = {
        name: Stated(on, None if delta is None else float(delta), float(value))
        for name, (on, delta, value) in record["bounds"].items()
    }
    is_known = all(b.on in QUANTITIES and b.on in measured and 0 <= (b.delta or 0) < 1 for b in bounds.values())
    if not is_known or any(map(math.isnan, measured.values())) or not all(error >= 0 for error in errors.values()):
        raise ValueError
    n, index = _whole(record["n"], 1, 10**18), _whole(record["index"], 0, 10**18)
    return Trial(n, index, measured, errors, bounds, tuple(map(str, record["notes"])), float(record["seconds"]))
