"""Keeps BLAS on one thread, since how it rounds depends on how many it has, and the chains have the cores."""

import sys
import threading
import weakref
from functools import cache
from typing import Any

NEVER_THREADED = 1000  # a matrix with so few entries

_LOCK = threading.RLock()
_holders = 0
_limits: list[Any] = []


class OneThread:
    """The limit lasts while any such object lives, and covers the libraries that were loaded when it was made."""

    def __init__(self) -> None:
        global _holders
        with _LOCK:
            _holders += 1
            libraries = _libraries("scipy.linalg" in sys.modules)
            if any(each["num_threads"] > 1 for each in libraries.info()):
                _limits.append(libraries.limit(limits=1))
        self.release = weakref.finalize(self, _release)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.release()


@cache
def _libraries(with_scipy: bool) -> Any:
    import numpy  # noqa: F401 (a controller sees only the libraries that are loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _release() -> None:
    global _holders
    with _LOCK:
        _holders -= 1
        while _limits and not _holders:
            _limits.pop().restore_original_limits()
