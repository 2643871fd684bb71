"""Keyed pseudonyms, and the private folder that holds their key and the crosswalks."""

import hmac
import os
import secrets
import tempfile
from pathlib import Path

import pandas as pd

from scoreaudit.errors import InputError
from scoreaudit.report.names import slug
from scoreaudit.report.spreadsheets import write_csv

KEY_FILE, KEY_BYTES = "pseudonym.key", 32
# Consonants alone: a pseudonym can be taken for no id and no number, and spells no word.
ALPHABET, LENGTH = "BCDFGHJKLMNPQRSTVWXZ", 10


class Pseudonyms:
    """HMAC-SHA256 of the id. Without a key it makes up one that is never saved, which suits a notebook."""

    def __init__(self, key: bytes | None = None) -> None:
        self._key = key or secrets.token_bytes(KEY_BYTES)
        self.issued: dict[str, str] = {}
        self.proctors: dict[str, str] = {}

    def __call__(self, student_id: str) -> str:
        if student_id not in self.issued:
            self.issued[student_id] = self._spell(student_id.encode())
        return self.issued[student_id]

    def proctor(self, proctor_id: str) -> str:
        """No text starts with this byte, so a proctor never shares a pseudonym with a student of the same id."""
        return self.proctors.setdefault(proctor_id, self._spell(b"\xff" + proctor_id.encode()))

    def _spell(self, name: bytes) -> str:
        number = int.from_bytes(hmac.digest(self._key, name, "sha256"))
        letters = "".join(ALPHABET[number // len(ALPHABET) ** place % len(ALPHABET)] for place in range(LENGTH))
        return f"{letters[: LENGTH // 2]}-{letters[LENGTH // 2 :]}"

    def unrecorded(self) -> "Pseudonyms":
        """The same pseudonyms, for putting rows in order where none is shown. They stay out of the crosswalk."""
        return Pseudonyms(self._key)


class PrivateFolder:
    def __init__(self, path: Path | None, report: Path) -> None:
        data_home = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
        self.path, report = (path or data_home / "scoreaudit").resolve(), report.resolve()
        if self.path.is_relative_to(report):
            raise InputError(
                f"{self.path}: the pseudonym key would be inside the report, {report}, and be handed on with it. "
                "Choose another --out or --private."
            )
        self.crosswalk = self.path / f"crosswalk-{slug(report.name, identity=str(report))}.csv"

    def pseudonyms(self) -> Pseudonyms:
        key_file = self.path / KEY_FILE
        try:
            if not key_file.exists():
                self._make_key(key_file)
            key = bytes.fromhex(key_file.read_text())
        except OSError as error:
            raise InputError(
                f"{key_file}: cannot keep the pseudonym key here: {error.strerror}. Name another folder with --private."
            ) from None
        except ValueError:
            key = b""
        if len(key) != KEY_BYTES:
            raise InputError(
                f"{key_file}: this is not a pseudonym key. Restore it, or delete it to get new pseudonyms."
            )
        return Pseudonyms(key)

    def save_crosswalk(self, pseudonyms: Pseudonyms) -> None:
        rows = [(pseudonym, student_id, "") for student_id, pseudonym in pseudonyms.issued.items()]
        rows += [(pseudonym, "", proctor_id) for proctor_id, pseudonym in pseudonyms.proctors.items()]
        crosswalk = pd.DataFrame(sorted(rows), columns=["pseudonym", "student_id", "proctor_id"])
        try:
            with tempfile.NamedTemporaryFile(dir=self.path, delete=False) as draft:  # readable by its owner alone
                write_csv(crosswalk if pseudonyms.proctors else crosswalk.drop(columns="proctor_id"), Path(draft.name))
            Path(draft.name).replace(self.crosswalk)
        except OSError as error:
            raise InputError(
                f"{self.crosswalk}: cannot write the crosswalk: {error.strerror}. Make its folder writable, and repeat."
            ) from None

    def _make_key(self, key_file: Path) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=self.path) as draft:
            print(secrets.token_hex(KEY_BYTES), file=draft, flush=True)
            try:
                key_file.hardlink_to(draft.name)  # whole or not at all, and never over a key that is there
            except FileExistsError:
                return
