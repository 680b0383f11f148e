"""Run the trials that are still missing, on any of joblib's backends, and save each as it finishes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import cloudpickle
from joblib import Parallel, delayed
from tqdm import tqdm

from .store import Store
from .trial import Experiment, Trial, one_thread


class _Parcel:
    """An experiment that is pickled once, and unpickled once in each worker, however many trials it is sent with."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment

    @cached_property
    def _bytes(self) -> bytes:
        return cloudpickle.dumps(self.experiment)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self._bytes,)


@lru_cache(32)
def _unpacked(content: bytes) -> _Parcel:
    parcel = _Parcel(cloudpickle.loads(content))
    parcel._bytes = content
    return parcel


def _run(parcel: _Parcel, index: int) -> Trial:
    return parcel.experiment.run(index)


def run_all(
    experiments: Sequence[Experiment], count: int, store: Store | None, n_jobs: int | None, progress: bool | None
) -> list[list[Trial]]:
    done, parcels = dict(store.trials) if store else {}, list(map(_Parcel, experiments))
    missing = [(p, index) for index in range(count) for p in parcels if (p.experiment.n, index) not in done]
    total, hidden = count * len(parcels), None if progress is None else not progress
    bar = tqdm(total=total, initial=total - len(missing), unit="fit", disable=hidden, leave=False)
    with bar, one_thread():  # BLAS has one limit for the process, which trials on threads would restore out of order
        for trial in Parallel(n_jobs, return_as="generator_unordered")(delayed(_run)(*task) for task in missing):
            done[trial.n, trial.index] = trial
            if store:
                store.add(trial)
            bar.update()
    return [[done[experiment.n, index] for index in range(count)] for experiment in experiments]


def require_same_study(store: Store, sizes: Sequence[int], experiment_at: Callable[[int], Experiment]) -> None:
    """Functions cannot be compared, so a stored trial of each size is run again, and must come out the same."""
    stored: dict[int, list[Trial]] = {}
    for trial in store.trials.values():
        stored.setdefault(trial.n, []).append(trial)
    for n in [n for n in sizes if n in stored] or sorted(stored)[:1]:
        old = stored[n][0]
        new = experiment_at(n).run(old.index)
        if any(trial.measured.keys() != new.measured.keys() for trial in stored[n]):
            raise store.refusal("it measures other quantities")
        if {name: b[:2] for name, b in old.bounds.items()} != {name: b[:2] for name, b in new.bounds.items()}:
            raise store.refusal("it has another delta, or other bounds that read the sample")
        before, after = (t.measured | {f"bound {name}": b.value for name, b in t.bounds.items()} for t in (old, new))
        for name in (name for name in before if name != "gap"):
            slack = 1e-8 * abs(after["risk"]) if name in old.measured else 0.0
            if not math.isclose(before[name], after[name], rel_tol=1e-6, abs_tol=slack):
                raise store.refusal(f"at n = {n} its {name} is {before[name]:.7g}, and this one's is {after[name]:.7g}")
