"""Shares a batch of simulations among threads or an executor's workers, in calls short enough to stop between."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.protocols import Remote, Run, Simulator

CALL_SECONDS = 0.05
CALL_ROWS = 2**12  # so that the results stay in the cache
FASTEST_GROWTH = 8
TASK_SECONDS = 0.1  # long beside the cost of sending a task
FIRST_TASKS = 64
BLOCK_CELLS = 2**21

Result = TypeVar("Result")


class Stopped(Exception):
    """The run was asked to stop."""


# The `check` of the fit that this thread is running, which would otherwise be handed through every layer of statistics.
_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


def in_blocks(function: Callable[[Floats], Floats], values: Floats, axis: int = 0) -> Floats:
    """For a function that takes each row, or each column, alone. A stopped fit raises `Stopped` between blocks."""
    if values.size <= BLOCK_CELLS:
        return function(values)
    results = []
    for block in np.array_split(values, min(values.shape[axis], -(-values.size // BLOCK_CELLS)), axis):
        _check.get()()
        results.append(function(block))
    return np.concatenate(results, axis)


class Workers:
    """The clock decides only how rows are grouped into calls, which cannot change what a row gives."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._pool = ThreadPoolExecutor(run.cores, thread_name_prefix="abc")
        self._blocks_in_a_call: dict[str, int] = {}  # for each kind of work
        self._row_seconds: float | None = None  # at the executor's workers
        self._grace_ends = 0.0
        self._abandoned = False

    def __enter__(self) -> Self:
        self._outer = _check.set(self.check)
        return self

    def __exit__(self, *_: object) -> None:
        _check.reset(self._outer)
        self._abandoned = True
        self._pool.shutdown()

    def simulate(
        self,
        simulator: Simulator,
        points: Floats,
        numbers: Ints,
        give_up: float,
        then: Callable[[slice, Floats], Result],
    ) -> list[Result]:
        """`then` of consecutive slices of the points, and of their results."""
        external, seed, rows = simulator.external, self._run.seed, len(points)
        if not rows:
            return []

        def arguments(some: slice) -> tuple[Floats, int, Ints, float]:
            return points[some], seed, numbers[some], give_up

        def witnessed(some: slice, results: Floats) -> Result:
            if self._run.witness:
                self._run.witness(arguments(some), results)
            return then(some, results)

        def task(some: slice) -> Result:
            return witnessed(some, simulator.simulate(*arguments(some)))

        block = external.block if external else 1
        if self._run.remote:
            parts = [witnessed(*each) for each in self._send(self._run.remote, arguments, rows, block)]
        else:
            parts = self._share("simulate", task, rows, block, self._threads_for(simulator))
        if external and self._run.stop.is_set():
            raise Stopped  # Ctrl-C also reaches any program that it starts, and that failure is not the model's
        return parts

    def each(self, simulator: Simulator, task: Callable[[range], Result], pieces: Sequence[range]) -> list[Result]:
        """The results of a quick task on these very pieces."""
        threads = min(self._threads_for(simulator), len(pieces))
        edges = [len(pieces) * n // threads for n in range(threads + 1)]
        return self._between(lambda start, end: list(map(task, pieces[start:end])), edges)

    def map(self, task: Callable[[slice], Result], rows: int) -> list[Result]:
        """The results of `task` on consecutive slices that cover the rows, from this machine's threads."""
        return self._share("map", task, rows, 1, self._run.cores)

    def check(self) -> None:
        if self._abandoned or (self._run.stop.is_set() and time.monotonic() >= self._grace_ends):
            raise Stopped

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        """Work on for up to this long in spite of a request to stop."""
        self._grace_ends = time.monotonic() + seconds
        try:
            yield
        finally:
            self._grace_ends = 0.0

    def _threads_for(self, simulator: Simulator) -> int:
        return 1 if simulator.external else self._run.cores  # a user's function need not be safe to call from two

    def _send(
        self, remote: Remote, arguments: Callable[[slice], tuple[object, ...]], rows: int, block: int
    ) -> Iterable[tuple[slice, Floats]]:
        """An executor does not say how many workers it has, so the tasks are as small as is worth their cost."""
        self.check()
        worthwhile = rows / FIRST_TASKS if self._row_seconds is None else TASK_SECONDS / self._row_seconds
        step = block * math.ceil(min(worthwhile, rows / self._run.cores) / block)
        slices = [slice(at, at + step) for at in range(0, rows, step)]
        parts, seconds = remote.simulate([arguments(some) for some in slices], self.check)
        self._row_seconds = max(seconds, 1e-9) / rows
        return zip(slices, parts, strict=True)

    def _share(self, kind: str, task: Callable[[slice], Result], rows: int, block: int, threads: int) -> list[Result]:
        edges = [min(rows, block * (math.ceil(rows / block) * n // threads)) for n in range(threads + 1)]
        return self._between(lambda start, end: self._work(kind, task, start, end, block), edges)

    def _between(self, work: Callable[[int, int], list[Result]], edges: Sequence[int]) -> list[Result]:
        """This thread takes the first stretch itself, since waking another takes time."""
        first, *rest = pairwise(edges)
        shares = [self._pool.submit(work, *each) for each in rest]
        return work(*first) + [result for share in shares for result in share.result()]

    def _work(self, kind: str, task: Callable[[slice], Result], start: int, end: int, block: int) -> list[Result]:
        results = []
        while start < end:
            self.check()
            usual, began = self._blocks_in_a_call.get(kind, 1), time.perf_counter()
            rows = min(usual * block, end - start, max(block, CALL_ROWS // block * block))
            results.append(task(slice(start, start + rows)))
            affordable = rows / block * CALL_SECONDS / max(time.perf_counter() - began, 1e-9)
            self._blocks_in_a_call[kind] = max(1, int(min(affordable, max(usual, FASTEST_GROWTH * rows / block))))
            start += rows
        return results
