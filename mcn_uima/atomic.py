"""Files that appear whole or not at all."""

import os
import secrets
from pathlib import Path


def write_file(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # cTAKES reads every file of a folder, except those whose names start with a dot.
    draft = path.with_name(f".mcn-uima-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
