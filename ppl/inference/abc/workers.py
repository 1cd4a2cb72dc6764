"""Shares a batch of simulations among threads or an executor's workers, in calls short enough to stop between."""

import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self, TypeVar

from ppl.arrays import Floats, Ints
from ppl.inference.protocols import Remote, Run, Simulator

CALL_SECONDS = 0.05
FASTEST_GROWTH = 8
TASK_SECONDS = 0.1  # long beside the cost of sending a task
FIRST_TASKS = 64

Result = TypeVar("Result")
Piece = tuple[Floats, Ints]  # points, and the numbers of their simulations


class Stopped(Exception):
    """The run was asked to stop."""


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
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned = True
        self._pool.shutdown()

    def simulate(
        self, simulator: Simulator, pieces: Iterable[Piece], give_up: float, then: Callable[..., Result]
    ) -> list[Result]:
        """`then(points, numbers, results)` of consecutive slices. The next piece is made while threads simulate."""
        external, seed, remote = simulator.external, self._run.seed, self._run.remote
        block = external.block if external else 1

        def task(points: Floats, numbers: Ints, some: slice) -> Result:
            return then(points[some], numbers[some], simulator.simulate(points[some], seed, numbers[some], give_up))

        if remote:
            parts = [then(*each) for each in self._send(remote, list(pieces), give_up, block)]
        else:
            threads = 1 if external else self._run.cores  # a user's function need not be safe to call from two
            parts = self._share("simulate", ((partial(task, *each), len(each[0])) for each in pieces), block, threads)
        if external and self._run.stop.is_set():
            raise Stopped  # Ctrl-C also reaches any program that it starts, and that failure is not the model's
        return parts

    def map(self, task: Callable[[slice], Result], rows: int) -> list[Result]:
        """The results of `task` on consecutive slices that cover the rows, from this machine's threads."""
        return self._share("map", [(task, rows)], 1, self._run.cores)

    def check(self) -> None:
        if self._abandoned or (self._run.stop.is_set() and time.monotonic() >= self._grace_ends):
            raise Stopped

    def allow(self, seconds: float) -> None:
        """Work on for this long in spite of a request to stop."""
        self._grace_ends = time.monotonic() + seconds

    def _send(
        self, remote: Remote, pieces: list[Piece], give_up: float, block: int
    ) -> list[tuple[Floats, Ints, Floats]]:
        """An executor does not say how many workers it has, so the tasks are as small as is worth their cost."""
        self.check()
        if not (rows := sum(len(points) for points, _ in pieces)):
            return []
        worthwhile = rows / FIRST_TASKS if self._row_seconds is None else TASK_SECONDS / self._row_seconds
        step = block * math.ceil(min(worthwhile, rows / self._run.cores) / block)
        tasks = [
            (points[at : at + step], numbers[at : at + step])
            for points, numbers in pieces
            for at in range(0, len(points), step)
        ]
        calls = [(points, self._run.seed, numbers, give_up) for points, numbers in tasks]
        parts, seconds = remote.simulate(calls, self.check)
        self._row_seconds = max(seconds, 1e-9) / rows
        return [(*task, part) for task, part in zip(tasks, parts, strict=True)]

    def _share(
        self, kind: str, tasks: Iterable[tuple[Callable[[slice], Result], int]], block: int, threads: int
    ) -> list[Result]:
        if threads == 1:
            return [result for task, rows in tasks for result in self._work(kind, task, 0, rows, block)]
        shares = [
            self._pool.submit(self._work, kind, task, rows * n // threads, rows * (n + 1) // threads, block)
            for task, rows in tasks
            for n in range(threads)
        ]
        return [result for share in shares for result in share.result()]

    def _work(self, kind: str, task: Callable[[slice], Result], start: int, end: int, block: int) -> list[Result]:
        results = []
        while start < end:
            self.check()
            usual, began = self._blocks_in_a_call.get(kind, 1), time.perf_counter()
            rows = min(usual * block, end - start)
            results.append(task(slice(start, start + rows)))
            affordable = rows / block * CALL_SECONDS / max(time.perf_counter() - began, 1e-9)
            self._blocks_in_a_call[kind] = max(1, int(min(affordable, max(usual, FASTEST_GROWTH * rows / block))))
            start += rows
        return results
