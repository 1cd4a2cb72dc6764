"""Keeps what is slow to build from one run to the next."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cached(name: str, inputs: object, build: Callable[[], bytes]) -> bytes:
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
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(built).digest() + built)
    return built
