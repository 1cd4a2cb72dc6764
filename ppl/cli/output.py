"""What a command leaves behind: its text, its JSON and its exit status."""

import errno
import json
import math
import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from enum import IntEnum
from typing import TextIO

from ppl.errors import DataError, printable

_STDOUT = ContextVar[TextIO]("stdout")


class Status(IntEnum):
    DONE = 0
    REFUSED = 2
    PROBLEMS = 3
    INTERRUPTED = 130

    @staticmethod
    def of(problems: Sequence[str]) -> "Status":
        return Status.PROBLEMS if problems else Status.DONE


@contextmanager
def reserving_stdout() -> Iterator[None]:
    """Meanwhile only `show` writes there, since what a user's function prints would spoil a table or JSON."""
    _STDOUT.set(sys.stdout)
    with redirect_stdout(sys.stderr):
        yield


def show(pieces: Iterable[str]) -> None:
    """Write to standard output, for as long as anyone reads it."""
    stdout = _STDOUT.get()
    try:
        stdout.writelines(pieces)
        stdout.flush()
    except OSError as error:
        # Python flushes again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows's word for a closed pipe
            raise DataError("unwritable", f"cannot write the output: {error.strerror}") from None


def tell(message: str) -> None:
    try:
        print(message, file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def tell_problems(problems: Sequence[str]) -> Status:
    """For a command whose output has no place for them."""
    for problem in problems:
        tell(f"problem: {printable(problem)}")
    return Status.of(problems)


def as_typed(words: Iterable[str]) -> str:
    """With the quotes that this system's shell needs."""
    if sys.platform == "win32":
        from subprocess import list2cmdline

        return printable(list2cmdline(words))
    return printable(shlex.join(words))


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
