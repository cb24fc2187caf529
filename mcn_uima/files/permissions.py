"""File permissions for outputs, which must not be more open than the notes that they come from."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import NamedTuple

_OWNER, _GROUP, _OTHERS = 0o600, 0o060, 0o006

File = str | os.PathLike[str]


class Permissions(NamedTuple):
    """The most access that a new file may give. `a & b` allows only what both allow."""

    mode: int = 0o666
    group: int | None = None
    """The group that the mode's group bits are meant for. None if everyone has that access."""

    def __and__(self, other: "Permissions") -> "Permissions":
        mode, groups = self.mode & other.mode, {self.group, other.group} - {None}
        if len(groups) > 1:
            return Permissions(_without_group_access(mode))
        return _simplified(mode, next(iter(groups), None))

    def restrict(self, file: File | int) -> None:
        """Take any further access away from a file or a folder, given by path or descriptor."""
        status = os.stat(file)
        # Only those who may read a folder may enter it.
        may_enter = (self.mode & 0o444) >> 2 if stat.S_ISDIR(status.st_mode) else 0o111
        mode = status.st_mode & 0o777 & (self.mode | may_enter)
        if self.group not in (None, status.st_gid) and mode != _without_group_access(mode):
            try:
                os.chown(file, -1, self.group or 0)
            except OSError:  # the user is not in that group
                mode = _without_group_access(mode)
        if mode != status.st_mode & 0o777:
            with suppress(PermissionError):  # another user's file, or a file system without modes
                os.chmod(file, mode)


UNRESTRICTED = Permissions()


def permissions_of(path: File, folders: int = 0) -> Permissions:
    """Who can read a file, through this many folders above it. A missing file restricts nothing."""
    try:
        status = os.stat(path)
        permissions = _simplified(status.st_mode & 0o666 | _OWNER, status.st_gid)
        for folder in _folders_above(path, folders):
            status = os.stat(folder)
            # Whoever may enter the folder keeps read and write access: --x becomes rw-.
            permissions &= _simplified((status.st_mode & 0o111) * 6 | _OWNER, status.st_gid)
    except OSError:
        return UNRESTRICTED
    return permissions


def permissions_below(top: Path, path: Path) -> Permissions:
    """Who can read a file that was found in the folder `top`, or that is `top`, in its folder."""
    return permissions_of(path, folders=len(path.relative_to(top).parts) or 1)


def _folders_above(path: File, count: int) -> list[File]:
    """The `count` folders above a file, and any others that a link among them leads through."""
    folders: list[File] = []
    has_link, top = False, os.fspath(path)
    for _ in range(count):
        has_link = has_link or os.path.islink(top)
        folders.append(top := os.path.dirname(top) or ".")
    if has_link:
        real_top, real_path = Path(os.path.realpath(top)), Path(os.path.realpath(path))
        folders += (folder for folder in real_path.parents if not real_top.is_relative_to(folder))
    return folders


def strictest(permissions: Iterable[Permissions]) -> Permissions:
    return reduce(Permissions.__and__, set(permissions), UNRESTRICTED)


def permissions_of_all(paths: Iterable[File]) -> Permissions:
    """Who can read every one of these files, in its folder."""
    return strictest(permissions_of(path, folders=1) for path in paths)


def _simplified(mode: int, group: int | None) -> Permissions:
    return Permissions(mode, None if mode == _without_group_access(mode) else group)


def _without_group_access(mode: int) -> int:
    """The mode in which the group has only the access that everyone has."""
    return mode & ~_GROUP | mode & (mode & _OTHERS) << 3
