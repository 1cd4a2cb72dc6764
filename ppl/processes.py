"""Runs a module of PML as a program."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

if sys.platform == "win32":
    _FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _FLAGS = 0


def start(module: str, environment: Mapping[str, str], stderr: int | None = None) -> subprocess.Popen[bytes]:
    """It finds the same packages, and is out of reach of Ctrl-C, so that this process decides what that means."""
    path = os.pathsep.join([str(Path(__file__).parents[1]), *filter(None, sys.path)])
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        env={**environment, "PYTHONPATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        start_new_session=True,
        creationflags=_FLAGS,
    )
