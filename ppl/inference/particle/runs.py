"""Shares runs of a filter among threads, and leaves them behind when the fit is stopped."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

import numpy as np

from ppl.arrays import Floats
from ppl.inference.particle.protocols import Estimates, Filter
from ppl.inference.protocols import Run

CALL_WORK = 5e7  # operations in one call, unless a single run takes more
STREAMS = 2**62

Result = TypeVar("Result")


def together(run: Run, calls: Sequence[Callable[[], Result]], report: Callable[[int], None]) -> list[Result]:
    """Their results, or after a stop those of the first so many. `report` hears how many have ended."""
    threads = ThreadPoolExecutor(run.cores, thread_name_prefix="particle")
    try:
        futures = [threads.submit(call) for call in calls]
        pending = set(futures)
        while pending and not run.stop.is_set():
            ended, pending = wait(pending, timeout=0.1)
            for future in ended:
                future.result()
            report(len(futures) - len(pending))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    count = next((n for n, each in enumerate(futures) if each.cancelled() or not each.done()), len(futures))
    return [each.result() for each in futures[:count]]


def estimates_at(
    model: Filter, run: Run, points: Floats, particles: int, generator: np.random.Generator, stage: str
) -> Estimates:
    """One run at each point, or after a stop at the first so many."""
    numbers = generator.integers(STREAMS, size=len(points))
    step = max(1, min(int(CALL_WORK / (particles * model.cost)), -(-len(points) // run.cores)))
    pieces = [slice(first, first + step) for first in range(0, len(points), step)]
    calls = [partial(model.run, points[rows], particles, run.seed, numbers[rows]) for rows in pieces]
    found = together(run, calls, lambda ended: run.progress(stage, min(ended * step, len(points)), len(points)))
    nothing = Estimates(np.empty(0), np.empty(0), np.empty(0), np.empty(0), np.empty((0, model.width)))
    return joined([nothing, *found])


def joined(pieces: Sequence[Estimates]) -> Estimates:
    return Estimates(*map(np.concatenate, zip(*(vars(each).values() for each in pieces), strict=True)))
