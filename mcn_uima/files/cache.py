"""The user's cache folder, which holds the starter model and the record of verified files."""

import os
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("MCN_UIMA_CACHE"):
        return Path(chosen)
    import platformdirs  # here, so that the GPU tests run on a host that has only torch's stack

    return platformdirs.user_cache_path("mcn-uima")
