"""The staging directory: a hidden folder in which a model is made before it is published."""

import errno
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files.atomic import lock
from mcn_uima.files.documents import real_path
from mcn_uima.files.permissions import UNRESTRICTED, Permissions
from mcn_uima.model.manifest import CONCEPTS, ENCODER, MANIFEST, ROWS

log = logging.getLogger(__name__)

COPY = "copy"
"""The name of a draft that is only a copy of another model, and is not worth resuming."""
_NEARLY_FULL = 2**20
"""The free bytes below which a disk counts as full."""
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_destination(folder: Path, force: bool) -> None:
    """Refuse a folder that a new model must not replace."""
    if folder.is_mount():
        raise McnError(f"{folder}: is a mount point. Name a folder inside it.")
    present = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if present and (MANIFEST not in present or present - {MANIFEST, ENCODER, CONCEPTS, ROWS}):
        raise McnError(f"{folder}: holds files that are not a model's. Name another folder.")
    if present and not force:
        raise McnError(f"{folder}: already holds a model. Pass --force to replace it.")


class StagingDirectory:
    """Staging directory for a model build.

    Partial builds (drafts) are kept for each input fingerprint, so a run with other settings does
    not discard them.
    """

    def __init__(self, folder: Path, force: bool, permissions: Permissions) -> None:
        self._destination, self._force, self._permissions = folder.resolve(), force, permissions
        self.path = self._destination.with_name(f".{self._destination.name}.unfinished")

    def scratch(self, name: str) -> Path:
        """An unused path in the staging directory."""
        shutil.rmtree(self.path / name, ignore_errors=True)
        return self.path / name

    def draft(self, fingerprint: str) -> Path:
        """The draft for this input. Its embeddings are kept, and the rest is written again."""
        draft = self.path / fingerprint
        if (started := self.started()) and draft not in started:
            log.warning(
                "Starting afresh, since the interrupted work had other input or settings, or "
                "another device. Its own command continues it, until this one finishes."
            )
        draft.mkdir(exist_ok=True)
        shutil.rmtree(draft / ENCODER, ignore_errors=True)
        (draft / CONCEPTS).unlink(missing_ok=True)
        return draft

    def state(self, draft: Path) -> Path:
        """The folder for a training's `.pt` files, which are no part of the model."""
        return draft.with_suffix(".state")

    def started(self) -> set[Path]:
        """The drafts that have rows or a training's state."""
        built = {rows.parent.parent for rows in self.path.glob(f"*/{ROWS}/*.npy")}
        built.discard(self.path / COPY)
        return built | {file.parent.with_suffix("") for file in self.path.glob("*.state/*.pt")}

    def publish(self, draft: Path) -> None:
        """Move the draft to the destination. The model appears there whole or not at all."""
        for path in (draft, *draft.rglob("*")):
            self._permissions.restrict(path)
            if path.is_file():
                with path.open("r+b") as stream:
                    os.fsync(stream.fileno())
        check_destination(self._destination, self._force)  # again, since hours may have passed
        old = self.scratch("replaced")
        try:
            if self._destination.exists():
                self._destination.rename(old)
            draft.rename(self._destination)
        finally:
            if old.exists() and not self._destination.exists():
                old.rename(self._destination)


@contextmanager
def open_staging(
    folder: Path, force: bool, permissions: Permissions = UNRESTRICTED
) -> Iterator[StagingDirectory]:
    """Lock and yield the staging directory of a model that is to appear in `folder`.

    `permissions` are those of any notes that the model is made from, and hold for drafts.
    """

    check_destination(folder, force)
    staging = StagingDirectory(folder, force, permissions)
    staging.path.mkdir(parents=True, exist_ok=True)
    permissions.restrict(staging.path)
    with lock(staging.path / "lock", folder, f"{folder}: another process is building this model."):
        try:
            with _naming_a_full_disk(folder, staging.path):
                yield staging
        except BaseException:
            if staging.started():
                log.warning("The same command continues the work, which is in %s.", staging.path)
            else:
                shutil.rmtree(staging.path, ignore_errors=True)
            raise
    shutil.rmtree(staging.path, ignore_errors=True)


@contextmanager
def _naming_a_full_disk(folder: Path, staging: Path) -> Iterator[None]:
    """Report a full disk as such, since each library has its own error for it."""
    try:
        yield
    except McnError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            raise McnError(f"{folder}: cannot be written: {error.strerror}.") from error
        if shutil.disk_usage(staging).free < _NEARLY_FULL:
            raise McnError(f"{folder}: cannot be written: {os.strerror(errno.ENOSPC)}.") from error
        raise


def check_new_model(folder: Path, start: Path, force: bool) -> None:
    """Refuse a folder that a model made from the one at `start` must not replace."""
    if real_path(folder).is_relative_to(real_path(start)):
        raise McnError(f"{folder}: would change the model that training starts from. Name another.")
    check_destination(folder, force)


def copy_part(model: Path, part: str, draft: Path) -> None:
    """Copy one of a model's folders, without its modes, since the model may be read-only."""
    for file in filter(Path.is_file, (model / part).rglob("*")):
        copy = draft / file.relative_to(model)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
