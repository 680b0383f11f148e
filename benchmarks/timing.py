"""What the benchmarks share: a run in a fresh process, so that no cache helps, and the reference losses."""

import json
import multiprocessing
import time
from pathlib import Path

LOSSES = json.loads((Path(__file__).parents[1] / "tests/data/losses.json").read_text(encoding="utf-8"))


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def in_fresh_process(function, *arguments, limit=20):
    """The seconds taken and the result, or None for a call that fails or runs past the limit."""

    def work(pipe):
        try:
            pipe.send(timed(function, *arguments))
        except Exception:
            pipe.send(None)

    here, there = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=work, args=(there,))
    child.start()
    result = here.recv() if here.poll(limit) else None
    child.kill()
    child.join()
    return result
