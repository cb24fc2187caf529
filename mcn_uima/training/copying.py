"""Making a new model from the files of another."""

import shutil
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files.documents import real_path
from mcn_uima.linking.model import Model
from mcn_uima.model.manifest import CONCEPTS, ENCODER, ROWS
from mcn_uima.model.staging import COPY, StagingDirectory, check_destination
from mcn_uima.training.upgrade import OBSOLETE_FILES


def check_new_model(folder: Path, start: Path, force: bool) -> None:
    if real_path(folder).is_relative_to(real_path(start)):
        raise McnError(f"{folder}: would change the model that training starts from. Name another.")
    check_destination(folder, force)


def copy_weights(start: Model, staging: StagingDirectory) -> Path:
    """A draft that has the model's encoder, concepts and rows, in today's format."""
    draft = staging.scratch(COPY)
    copy_part(start.folder, ENCODER, draft)
    copy_part(start.folder, ROWS, draft)
    if start.indexes != start.folder:
        copy_part(start.indexes, ROWS, draft)
    for file in (file for pattern in OBSOLETE_FILES for file in (draft / ROWS).glob(pattern)):
        file.unlink()
    shutil.copyfile(start.folder / CONCEPTS, draft / CONCEPTS)
    return draft


def copy_part(model: Path, part: str, draft: Path) -> None:
    """Copy one of a model's folders, without its modes, since the model may be read-only."""
    for file in filter(Path.is_file, (model / part).rglob("*")):
        copy = draft / file.relative_to(model)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
