"""Writes a file all at once or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ppl.errors import DataError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A scratch file that takes the place of `path` if the block ends well."""
    with _scratch_beside(path) as (scratch, target):
        with scratch.open("wb") as file:
            if target.exists():
                shutil.copymode(target, scratch)
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what `replacing` would raise after a long run."""
    with _scratch_beside(path):
        pass


@contextmanager
def _scratch_beside(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    try:
        target = Path(os.path.realpath(Path(path).expanduser()))
        if os.path.lexists(target) and not target.is_file():
            raise OSError(errno.EINVAL, "it is a folder" if target.is_dir() else "it is not a plain file")
        if target.exists():
            if not os.access(target, os.W_OK):
                raise OSError(errno.EACCES, "it is read-only")
            target.rename(target)  # Windows cannot replace a file that any program has open, and this finds that out
        scratch = target.with_name(f".ppl-{os.urandom(8).hex()}.part")
        scratch.touch(exist_ok=False)
        try:
            yield scratch, target
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        reason = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror
        raise DataError("unwritable", f"cannot write {path}: {reason}", hint="choose another path") from None
