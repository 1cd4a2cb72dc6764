"""The kernels' object code: built once for each install, kept in the cache, and loaded without Numba."""

import ctypes
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ppl.cache import cached
from ppl.inference.kernels.layout import ENTRIES
from ppl.inference.protocols import Run
from ppl.native.support import runs_here

_PYTHON_SIDE = {"alternation.py", "chains.py", "interpreted.py", "loader.py"}
_LOCK = threading.Lock()
_loaded: list[tuple[object, dict[str, Callable[[int], None]]]] = []


def entry(name: str, run: Run) -> Callable[[int], None]:
    """A kernel, which takes the address of its arguments and runs without the GIL."""
    if not runs_here():
        from ppl.inference.kernels import interpreted

        return interpreted.entry(name)
    from ppl.native.jit import Library

    with _LOCK:
        if not _loaded:
            library = Library(object_code(run), {})
            signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
            _loaded.append((library, {each: signature(library.address(f"pml_{each}")) for each in ENTRIES}))
    return _loaded[0][1][name]


def object_code(run: Run) -> bytes:
    """Numba's version is no part of the key: asking for it is slow, and the code does not need Numba once built."""
    from ppl.native import jit

    sources = [path for path in sorted(Path(__file__).parent.glob("*.py")) if path.name not in _PYTHON_SIDE]
    inputs = jit.VERSION, jit.processor(), [path.read_bytes() for path in sources]
    return cached("kernels", inputs, partial(_build, run), is_slow=True)


def _build(run: Run) -> bytes:
    import logging

    from ppl.native.children import object_code_from

    # A script or a notebook has no progress bar, and would seem to hang.
    logging.getLogger("ppl").warning("compiling the samplers, once: later fits will not wait for this")

    def meanwhile() -> None:
        run.progress("compiling the samplers (first run only)", 0, None)
        run.check()

    return object_code_from("ppl.inference.kernels.build", meanwhile=meanwhile)
