"""Shares a batch of simulations among threads, in calls short enough to heed a request to stop."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from ppl.inference.protocols import Run

CALL_SECONDS = 0.05
FASTEST_GROWTH = 8

Result = TypeVar("Result")


class Stopped(Exception):
    """The run was asked to stop."""


class Workers:
    """The clock decides only how rows are grouped into calls, which cannot change what a row gives."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._pool = ThreadPoolExecutor(run.cores, thread_name_prefix="abc")
        self._rows_in_a_call = 1
        self._grace_ends = 0.0
        self._abandoned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned = True
        self._pool.shutdown()

    def map(self, task: Callable[[slice], Result], rows: int) -> list[Result]:
        """The results of `task` on consecutive slices that cover the rows."""
        cores = self._run.cores
        edges = [rows * core // cores for core in range(cores + 1)]
        shares = [self._pool.submit(self._work, task, edges[core], edges[core + 1]) for core in range(cores)]
        return [result for share in shares for result in share.result()]

    def check(self) -> None:
        if self._abandoned or (self._run.stop.is_set() and time.monotonic() >= self._grace_ends):
            raise Stopped

    def allow(self, seconds: float) -> None:
        """Work on for this long in spite of a request to stop."""
        self._grace_ends = time.monotonic() + seconds

    def _work(self, task: Callable[[slice], Result], start: int, end: int) -> list[Result]:
        results = []
        while start < end:
            self.check()
            rows, began = min(self._rows_in_a_call, end - start), time.perf_counter()
            results.append(task(slice(start, start + rows)))
            affordable = rows * CALL_SECONDS / max(time.perf_counter() - began, 1e-9)
            self._rows_in_a_call = max(1, int(min(affordable, max(self._rows_in_a_call, FASTEST_GROWTH * rows))))
            start += rows
        return results
