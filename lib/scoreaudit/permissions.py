"""Who may read a folder of output on a disk: its owner, and its group if the folder is marked as shared."""

import os
import shutil
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from scoreaudit.errors import InputError

_SHARED = stat.S_ISGID | stat.S_IRGRP | stat.S_IXGRP  # what is made in such a folder also gets its group


def is_shared(folder: Path) -> bool:
    with suppress(OSError):
        return folder.stat().st_mode & _SHARED == _SHARED
    return False


def protect(folder: Path, ours: Collection[str]) -> None:
    """Give these entries, and all in them, the folder's privacy. The folder itself is closed if it holds no others."""
    with suppress(OSError):  # it is on another machine
        group = folder.stat().st_gid if is_shared(folder) else None
        names = {entry.name for entry in folder.iterdir()}
        paths = [path for name in names & set(ours) for path in (folder / name, *(folder / name).rglob("*"))]
        has_others = any(not name.startswith(("_", ".")) for name in names - set(ours))
        for path in paths if has_others else [folder, *paths]:
            with suppress(OSError):  # another user's, or deleted meanwhile
                _restrict(path, group)


def share(folder: Path, ours: Collection[str], group: str | None) -> None:
    try:
        if group is not None:
            shutil.chown(folder, group=int(group) if group.isdigit() else group)
        mode = stat.S_IMODE(folder.stat().st_mode)
        folder.chmod(mode & ~stat.S_ISGID if group is None else mode | _SHARED)
    except (LookupError, OSError) as error:
        raise InputError(
            f"{folder}: it cannot be shared: {error}. Name your own folder, and a group of yours."
        ) from None
    protect(folder, ours)


def _restrict(path: Path, group: int | None) -> None:
    facts = path.lstat()
    is_folder = stat.S_ISDIR(facts.st_mode)
    mode = (0o700 if is_folder else 0o600) | (0 if group is None else _SHARED if is_folder else stat.S_IRGRP)
    if group is not None and facts.st_gid != group:
        os.lchown(path, -1, group)
    if stat.S_IMODE(facts.st_mode) != mode and not stat.S_ISLNK(facts.st_mode):
        path.chmod(mode)
