"""Waits for other threads in short spells, since Ctrl-C does not cut a wait short on Windows."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, wait
from typing import Any, TypeVar

SPELL = 0.1  # seconds

Result = TypeVar("Result")


def mapped(threads: Executor, function: Callable[..., Result], *iterables: Iterable[Any]) -> Iterator[Result]:
    """`threads.map`, for calls that may be long."""
    futures = [threads.submit(function, *arguments) for arguments in zip(*iterables, strict=True)]
    try:
        for future in futures:
            while wait([future], SPELL).not_done:
                pass
            yield future.result()
    finally:
        for future in futures:
            future.cancel()
