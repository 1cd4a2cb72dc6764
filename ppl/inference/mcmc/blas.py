"""Keeping NumPy's BLAS on one thread: its own threads spin beside the chains, and their number changes the rounding."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numpy.linalg import _umath_linalg

_LOCK = threading.RLock()  # the number of threads is a setting of the whole process


@cache
def _controls() -> tuple[Any, Any] | None:
    """The getter and setter of OpenBLAS, as NumPy's wheels or a system library name them."""
    library = ctypes.CDLL(_umath_linalg.__file__)
    for name in ("scipy_openblas_{}_num_threads64_", "openblas_{}_num_threads"):
        if hasattr(library, name.format("set")):
            return getattr(library, name.format("get")), getattr(library, name.format("set"))
    return None


@contextmanager
def one_thread() -> Iterator[None]:
    get_threads, set_threads = _controls() or (lambda: 1, lambda count: None)
    with _LOCK:
        before = get_threads()
        set_threads(1)
        try:
            yield
        finally:
            set_threads(before)
