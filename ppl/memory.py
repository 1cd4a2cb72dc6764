"""The limit on memory, which is checked before anything large is allocated."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from ppl.errors import Error, OptionError, Place

GIGABYTE = 2**30


def _limit() -> float:
    if setting := os.environ.get("PPL_MEMORY_GB"):
        with suppress(ValueError):
            if float(setting) > 0:
                return float(setting) * GIGABYTE
        message = f"the environment variable PPL_MEMORY_GB must be a number above 0, not {setting!r}"
        raise OptionError("bad-option", message, hint="give gigabytes with no unit, as in `PPL_MEMORY_GB=8`")
    return machine_memory() / 2


@cache
def machine_memory(root: Path = Path("/")) -> int:
    """In a container or a cluster's job, that is the share of its Linux control group, past which it is killed."""
    sizes = [_physical_memory()]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
                own = Path(group.lstrip("/"))
                for folder in own, *own.parents:
                    with suppress(OSError, ValueError):  # with no limit, there is no file or it says "max"
                        sizes.append(int((root / "sys/fs/cgroup" / controller / folder / name).read_text()))
    return min(sizes)


def _physical_memory() -> int:
    if sys.platform == "win32":
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)  # a MEMORYSTATUSEX: its own size in bytes, then the figure that we want
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def reserve(byte_count: float, what: str, place: Place | None = None) -> None:
    """Refuse a job that would take more than half of the machine's memory."""
    if byte_count > (limit := _limit()):
        raise Error(
            "memory-limit",
            f"{what} would take {byte_count / GIGABYTE:,.1f} GB, and the limit is {limit / GIGABYTE:,.1f} GB",
            place,
            "make it smaller, or raise the limit with the environment variable PPL_MEMORY_GB",
        )
