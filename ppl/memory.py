"""The limit on memory, which is checked before anything large is allocated."""

import os
from functools import cache

from ppl.errors import Error, Place

GIGABYTE = 2**30


@cache
def _limit() -> float:
    if "PPL_MEMORY_GB" in os.environ:
        return float(os.environ["PPL_MEMORY_GB"]) * GIGABYTE
    if not hasattr(os, "sysconf"):
        return 8 * GIGABYTE
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2


def reserve(byte_count: float, what: str, place: Place | None = None) -> None:
    """Refuse a job that would take more than half of the machine's memory."""
    if byte_count > _limit():
        raise Error(
            "memory-limit",
            f"{what} would take {byte_count / GIGABYTE:,.1f} GB, and the limit is {_limit() / GIGABYTE:,.1f} GB",
            place,
            "make it smaller, or raise the limit with the environment variable PPL_MEMORY_GB",
        )
