"""Long compilations run in a process of their own, since nothing can stop LLVM in this one."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from ppl import processes
from ppl.errors import InferenceError

MARK = b"\0object code follows\0"  # a site's own start-up code may print before it


def object_code_from(module: str, text: str = "", meanwhile: Callable[[], None] = lambda: None) -> bytes:
    """What that module sends when it is run as a program on this input. An exception here ends the child."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment["NUMBA_OPT"] = "0"  # `jit` optimises the whole, so doing it for each function only costs time
    try:
        child = processes.start(module, environment, stderr=subprocess.PIPE)
    except OSError as error:
        raise _failure(f"Python could not be started: {error.strerror}") from None
    with child:
        try:
            assert child.stdin
            with suppress(OSError):  # it has failed already, and will say why
                child.stdin.write(text.encode())
                child.stdin.flush()
            while True:
                meanwhile()
                with suppress(subprocess.TimeoutExpired):
                    output, complaint = child.communicate(timeout=0.2)
                    break
        finally:
            child.kill()
    if child.returncode:
        raise _failure(complaint.decode(errors="replace").strip().rpartition("\n")[2] or f"status {child.returncode}")
    return output.partition(MARK)[2]


def send(code: bytes) -> None:
    """The child's side."""
    sys.stdout.flush()
    sys.stdout.buffer.write(MARK + code)


def _failure(reason: str) -> InferenceError:
    return InferenceError("compiler-failed", f"the compiler failed: {reason}", hint="reinstall numba and llvmlite")
