"""File handling: atomic writes, permissions, locks, folder trees, gzip, and delimited tables."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """The user's cache folder, for the starter model, upgrades and records of verified files."""
    if chosen := os.environ.get("MCN_UIMA_CACHE"):
        return Path(chosen)
    import platformdirs  # here, so that the GPU tests run on a host that has only torch's stack

    return platformdirs.user_cache_path("mcn-uima")
