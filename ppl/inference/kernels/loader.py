"""The kernels' object code: built once for each install, kept in the cache, and loaded without Numba."""

import contextlib
import ctypes
import hashlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import llvmlite

from ppl.cache import cache_folder
from ppl.errors import DataError, InferenceError
from ppl.inference.kernels.layout import ENTRIES
from ppl.inference.protocols import Run
from ppl.native import jit
from ppl.results.atomic import replacing

_FOLDER = Path(__file__).parent
_PYTHON_SIDE = {"alternation.py", "chains.py", "loader.py"}
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_LOCK = threading.Lock()
_loaded: list[tuple[jit.Library, dict[str, Callable[[int], None]]]] = []


def entry(name: str, run: Run) -> Callable[[int], None]:
    """A kernel, which takes the address of its arguments and runs without the GIL."""
    with _LOCK:
        if not _loaded:
            library = jit.Library(object_code(run), {})
            signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
            _loaded.append((library, {each: signature(library.address(f"pml_{each}")) for each in ENTRIES}))
    return _loaded[0][1][name]


def object_code(run: Run) -> bytes:
    path = cache_folder() / f"kernels-{_key()}.bin"
    with contextlib.suppress(OSError):
        kept = path.read_bytes()
        if kept[:_CHECKSUM_BYTES] == hashlib.sha256(kept[_CHECKSUM_BYTES:]).digest():
            return kept[_CHECKSUM_BYTES:]
    code = _build(run)
    with contextlib.suppress(OSError, DataError):  # without a cache, the next process only has to build again
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(hashlib.sha256(code).digest() + code)
    return code


def _key() -> str:
    """Numba's version is left out: asking for it is slow, and the code does not depend on Numba once built."""
    digest = hashlib.sha256(repr((llvmlite.__version__, jit.processor())).encode())
    for source in sorted(_FOLDER.glob("*.py")):
        if source.name not in _PYTHON_SIDE:
            digest.update(source.read_bytes())
    return digest.hexdigest()[:24]


def _build(run: Run) -> bytes:
    """A process of its own can be stopped at once, and is deaf to the user's settings for Numba."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment["PYTHONPATH"] = os.pathsep.join([str(_FOLDER.parents[2]), *filter(None, sys.path)])
    environment["NUMBA_OPT"] = "0"  # `jit` optimises the whole, so doing it for each function only costs time
    command = [sys.executable, "-P", "-m", "ppl.inference.kernels.build"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as builder:
        try:
            while not run.stop.is_set():
                run.progress("compiling the samplers (first run only)", 0, None)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    code, complaint = builder.communicate(timeout=0.2)
                    break
        finally:
            builder.kill()
    run.check()
    if builder.returncode:
        reason = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise InferenceError(
            "sampler-build", f"the samplers could not be compiled: {reason}", hint="reinstall numba and llvmlite"
        )
    return code
