"""The limit on memory, which is checked before anything large is allocated."""

import os
from contextlib import suppress

from ppl.errors import Error, OptionError, Place

GIGABYTE = 2**30


def _limit() -> float:
    if setting := os.environ.get("PPL_MEMORY_GB"):
        with suppress(ValueError):
            if float(setting) > 0:
                return float(setting) * GIGABYTE
        message = f"the environment variable PPL_MEMORY_GB must be a number above 0, not {setting!r}"
        raise OptionError("bad-option", message, hint="give gigabytes with no unit, as in `PPL_MEMORY_GB=8`")
    if not hasattr(os, "sysconf"):
        return 8 * GIGABYTE
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2


def reserve(byte_count: float, what: str, place: Place | None = None) -> None:
    """Refuse a job that would take more than half of the machine's memory."""
    if byte_count > (limit := _limit()):
        raise Error(
            "memory-limit",
            f"{what} would take {byte_count / GIGABYTE:,.1f} GB, and the limit is {limit / GIGABYTE:,.1f} GB",
            place,
            "make it smaller, or raise the limit with the environment variable PPL_MEMORY_GB",
        )
