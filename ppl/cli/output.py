"""What a command leaves behind: its text, its JSON and its exit status."""

import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from enum import IntEnum

from ppl.errors import DataError


class Status(IntEnum):
    DONE = 0
    REFUSED = 2
    PROBLEMS = 3
    INTERRUPTED = 130


def show(pieces: Iterable[str]) -> None:
    """Write to standard output, for as long as anyone reads it."""
    try:
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    except OSError as error:
        # Python flushes again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise DataError("unwritable", f"cannot write the output: {error.strerror}") from None


def tell(message: str) -> None:
    try:
        print(message, file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def strict_json(value: object) -> str:
    """One line of JSON, with null for NaN and the infinities."""
    return json.dumps(_finite(value), allow_nan=False) + "\n"


def _finite(value: object) -> object:
    match value:
        case float():
            return value if math.isfinite(value) else None
        case list() | tuple():
            return [_finite(item) for item in value]
        case Mapping():
            return {key: _finite(item) for key, item in value.items()}
    return _finite(value.tolist()) if hasattr(value, "tolist") else value
