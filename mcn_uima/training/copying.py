"""Making a new model from the files of another."""

import shutil
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files.documents import real_path
from mcn_uima.files.permissions import Permissions
from mcn_uima.model.manifest import ENCODER, ROWS
from mcn_uima.model.staging import COPY, StagingDirectory, check_destination


def check_new_model(folder: Path, start: Path, force: bool) -> None:
    if real_path(folder).is_relative_to(real_path(start)):
        raise McnError(f"{folder}: would change the model that training starts from. Name another.")
    check_destination(folder, force)


def copy_weights(start: Path, staging: StagingDirectory) -> Path:
    """A draft that has the encoder and the embeddings of the model at `start`."""
    draft = staging.scratch(COPY)
    for part in (ENCODER, ROWS):
        shutil.copytree(start / part, draft / part, copy_function=shutil.copyfile)
        for folder in filter(Path.is_dir, [draft / part, *(draft / part).rglob("*")]):
            folder.chmod(draft.stat().st_mode)  # the starting model may be read-only
    return draft


def restrict_model(draft: Path, permissions: Permissions) -> None:
    """A model that is made from notes is no more open than they are."""
    for file in filter(Path.is_file, draft.rglob("*")):
        permissions.restrict(file)
