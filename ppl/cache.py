"""The one folder in which PML keeps what it can build again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """`PPL_CACHE` if it is set, else the user's own cache folder. It may not exist, or may be read-only."""
    return Path(os.environ.get("PPL_CACHE") or platformdirs.user_cache_dir("pml"))
