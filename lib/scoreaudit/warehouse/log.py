"""A table's Delta log: which files it holds, and the commits that change that.

Spark takes about a second to read or commit even a tiny table, and delta-rs a hundredth. But delta-rs cannot reach
every Hadoop URI, so it works on a temporary copy of the log, which Hadoop fetches and delivers. The log holds no rows.
"""

import json
import re
import threading
import time
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa
from deltalake import DeltaTable, Schema
from deltalake.transaction import AddAction, PostCommitHookProperties, RemoveAction, create_table_with_add_actions

from scoreaudit.errors import InputError, WarehouseBusy
from scoreaudit.warehouse.folder import Folder
from scoreaudit.warehouse.schema import TEST, Table, TestId

CHECKPOINT_EVERY = 10
LAST_CHECKPOINT = "_last_checkpoint"
_ENTRY = r"\d{20}\.(?:json|checkpoint\.parquet)"
_ESCAPED_BY_JAVA = ("Cc", "Zs", "Zl", "Zp")  # controls and spaces
_PROPERTIES = {
    # Statistics would copy students' ids and answers into the log, where no erasure reaches them.
    "delta.dataSkippingNumIndexedCols": "0",
}
_NO_STATISTICS: Any = None
_COMMIT_ONLY: dict[str, Any] = {"post_commithook_properties": PostCommitHookProperties(False, False)}


class DataFile(NamedTuple):
    path: str  # from the table's folder
    size: int
    test: TestId | None = None  # in a partitioned table


class Log:
    def __init__(self, folder: Folder, table: Table, scratch: str) -> None:
        self._folder, self._table, self._remote = folder, table, f"{table.name}/_delta_log"
        self._scratch = Path(scratch, table.name)
        self._copy = self._scratch / "_delta_log"
        self._copy.mkdir(parents=True, exist_ok=True)
        self._in_use = threading.Lock()

    def exists(self) -> bool:
        """A first write that was cut short leaves a folder with no commit."""
        return bool(self._entries())

    def files(self) -> list[DataFile]:
        with self._in_use:
            stored = self._fetch()
            actions = pa.table(stored.get_add_actions(flatten=True)).to_pylist() if stored else []
        return sorted(DataFile(unquote(added["path"]), added["size_bytes"], _test_of(added)) for added in actions)

    def commit(self, added: Sequence[DataFile], removed: Sequence[DataFile] | None = None) -> None:
        """removed: None to replace the whole table, which then takes its current definition."""
        with self._in_use:
            stored = self._fetch()
            version = stored.version() + 1 if stored else 0
            try:
                self._draft(stored, added, removed)
                commit = self._copy / f"{version:020}.json"
                commit.write_bytes(b"\n".join(map(_in_spark_spelling, commit.read_bytes().splitlines())))
                self._deliver(commit.name)
            except BaseException:
                for path in self._copy.iterdir():  # the copy must not run ahead of the table
                    path.unlink()
                raise
            if version and version % CHECKPOINT_EVERY == 0:
                DeltaTable(self._scratch).create_checkpoint()
                self._deliver(f"{version:020}.checkpoint.parquet")
                self._folder.delete(f"{self._remote}/{LAST_CHECKPOINT}")
                self._deliver(LAST_CHECKPOINT)

    def _draft(self, stored: DeltaTable | None, added: Sequence[DataFile], removed: Sequence[DataFile] | None) -> None:
        now, partitions = time.time_ns() // 10**6, TEST if self._table.partitioned else []
        adds = [AddAction(file.path, file.size, _partition(file), now, True, _NO_STATISTICS) for file in added]
        schema = Schema.from_arrow(self._table.stored_schema)
        if stored and removed is not None:
            removes = [RemoveAction(file.path, True, now, file.size, _partition(file)) for file in removed]
            stored.create_write_transaction([*adds, *removes], "append", stored.schema(), partitions, **_COMMIT_ONLY)
        elif stored and (stored.schema(), stored.metadata().partition_columns) == (schema, partitions):
            stored.create_write_transaction([*adds], "overwrite", schema, partitions, **_COMMIT_ONLY)
        else:
            create_table_with_add_actions(
                str(self._scratch), schema, adds, "overwrite", partitions, configuration=_PROPERTIES, **_COMMIT_ONLY
            )

    def _entries(self) -> list[str]:
        return self._folder.names(self._remote, _ENTRY)

    def _fetch(self) -> DeltaTable | None:
        """Bring the copy up to date, from the last checkpoint on."""
        entries = self._entries()
        start = max((place for place, name in enumerate(entries) if name.endswith(".parquet")), default=0)
        for name in entries[start:]:
            if not (self._copy / name).exists():
                (self._copy / name).write_bytes(self._folder.read(f"{self._remote}/{name}"))
        if not entries:
            return None
        stored = DeltaTable(self._scratch)
        if stored.protocol().min_reader_version > 1:  # with deletion vectors, say, not all of a file's rows count
            raise InputError(
                f"{self._folder.uri}/{self._table.name}: another program has turned on features of Delta that "
                "scoreaudit does not read. Restore the table from a backup, or load a new warehouse."
            )
        return stored

    def _deliver(self, name: str) -> None:
        if not self._folder.write_whole(f"{self._remote}/{name}", (self._copy / name).read_bytes()):
            raise WarehouseBusy(
                f"{self._folder.uri}/{self._table.name}: another program is writing to this table. Try again."
            )


def _in_spark_spelling(action: bytes) -> bytes:
    """delta-rs escapes the é in a path and Spark does not. It would see two files, and vacuum the live one."""

    def unescape(escaped: re.Match[str]) -> str:
        return "".join(quote(c) if unicodedata.category(c) in _ESCAPED_BY_JAVA else c for c in unquote(escaped[0]))

    parsed = json.loads(action)
    for file in filter(None, (parsed.get("add"), parsed.get("remove"))):
        file["path"] = re.sub(r"(?:%[89A-F][0-9A-F])+", unescape, file["path"])
    return json.dumps(parsed, separators=(",", ":")).encode()


def _test_of(added: dict) -> TestId | None:
    return TestId(*(added[f"partition.{name}"] for name in TEST)) if "partition.year" in added else None


def _partition(file: DataFile) -> dict[str, str | None]:
    return {name: str(value) for name, value in file.test._asdict().items()} if file.test else {}
