"""Keeps what is slow to build from one run to the next."""

import hashlib
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cached(name: str, inputs: object, build: Callable[[], bytes], *, is_slow: bool = False) -> bytes:
    """What `build` gives, which depends only on the `repr` of `inputs`.

    The cache only ever saves time. A file that is damaged, or that another process is writing, fails its checksum.
    """
    folder = Path(os.environ.get("PPL_CACHE") or platformdirs.user_cache_dir("pml"))
    path = folder / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:24]}.bin"
    with suppress(OSError):
        kept = path.read_bytes()
        if kept[:_CHECKSUM_BYTES] == hashlib.sha256(kept[_CHECKSUM_BYTES:]).digest():
            return kept[_CHECKSUM_BYTES:]
    built = build()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(built).digest() + built)
    except OSError as error:
        if is_slow:
            message = f"cannot write to the cache {folder} ({error.strerror}), so every run must compile again"
            warnings.warn(f"{message}: set PPL_CACHE to a folder that can be written", stacklevel=2)
    return built
