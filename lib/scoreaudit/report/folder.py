"""The report's folder. A new report replaces all of the last one, and touches no other file."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scoreaudit.errors import InputError
from scoreaudit.permissions import protect

MANIFEST, DRAFT = ".scoreaudit-files.json", ".scoreaudit-draft"
Manifest = dict[str, list[str]]  # by path within the folder: the checksums of what a report wrote there


def check_folder(folder: Path) -> Manifest:
    """Refuse a folder that cannot be rewritten safely. Returns its manifest."""
    if re.match(r"\w{2,}:/", folder.as_posix()):
        raise InputError(f"--out {folder}: the report is written to this computer's disk. Give a folder, not a URI.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder}: this is a file. Give a folder.")
    if not (folder / MANIFEST).exists():
        return {}
    try:
        listed = dict(json.loads((folder / MANIFEST).read_text()))
    except (OSError, TypeError, ValueError):
        raise InputError(f"{folder / MANIFEST}: the list of the report's files is damaged. Use a new --out.") from None
    inside = folder.resolve()
    manifest = {name: sums for name, sums in listed.items() if (inside / name).resolve().is_relative_to(inside)}
    for name, checksums in manifest.items():
        if (folder / name).exists() and _checksum(folder / name) not in checksums:
            raise InputError(
                f"{folder / name}: this was edited after the last report, and a new report would replace it. "
                "Move it elsewhere, or use another --out."
            )
    return manifest


@contextmanager
def rewriting(folder: Path, is_public: bool = False) -> Iterator[Path]:
    """Gives an empty folder to write in. The last report stays whole unless the block ends without an error."""
    old, draft = check_folder(folder), folder / DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft.mkdir(mode=0o700)
    except OSError as error:
        raise InputError(f"--out {folder}: cannot write here: {error.strerror}. Give another folder.") from None
    try:
        yield draft
        entries = {entry.name for entry in draft.iterdir()}
        if not is_public:
            protect(draft, entries)
        _publish(draft, folder, old)
        if not is_public:
            protect(folder, {*entries, MANIFEST})
    finally:
        shutil.rmtree(draft)


def _publish(draft: Path, folder: Path, old: Manifest) -> None:
    new = {path.relative_to(draft).as_posix(): [_checksum(path)] for path in sorted(draft.rglob("*")) if path.is_file()}
    for name in new.keys() - old.keys():
        parent = (folder / name).parent
        if (folder / name).exists() or parent.is_file():
            raise InputError(
                f"{parent if parent.is_file() else folder / name}: no report wrote this, and the new one needs its "
                "name. Move it elsewhere, or use another --out."
            )
    # Both reports' files are listed first, so that the next report can clear up if this one is killed half way.
    _save({name: old.get(name, []) + new.get(name, []) for name in old | new}, draft, folder)
    for name in old.keys() - new.keys():
        (folder / name).unlink(missing_ok=True)
    for name in new:
        (folder / name).parent.mkdir(exist_ok=True)
        (draft / name).replace(folder / name)
    for emptied in {(folder / name).parent for name in old} - {folder}:
        with suppress(OSError):  # it still holds files
            emptied.rmdir()
    _save(new, draft, folder)


def _save(manifest: Manifest, draft: Path, folder: Path) -> None:
    (draft / MANIFEST).write_text(json.dumps(manifest))
    (draft / MANIFEST).replace(folder / MANIFEST)


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.is_file() else ""
