"""Runs Python in a process of its own, under a cap on memory and on CPU time."""

import os
import subprocess
import sys

import pytest

from tests.pages import ROOT

resource = pytest.importorskip("resource")
GIGABYTE = 2**30


def capped(*arguments, seconds=30, gigabytes=3, **environment):
    """PML's own limit is a third of the cap, since the libraries take address space that they never use."""

    def cap():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if sys.platform == "linux":  # elsewhere it is not enforced
            resource.setrlimit(resource.RLIMIT_AS, (gigabytes * GIGABYTE,) * 2)

    settings = {"PPL_MEMORY_GB": str(gigabytes / 3), "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | settings | environment,
        preexec_fn=cap,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
