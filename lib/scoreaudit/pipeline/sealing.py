"""A seal: a copy of a warehouse as one run left it, with the code and checksums, from which results are recomputed."""

import io
import json
import platform
import tempfile
import uuid
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import distributions

from pyspark.sql import SparkSession

from scoreaudit.errors import InputError
from scoreaudit.pipeline import Place
from scoreaudit.pipeline.analysis import PER_TEST_STAGES
from scoreaudit.pipeline.fingerprints import code_fingerprint, source_files
from scoreaudit.settings import Settings
from scoreaudit.spark.frames import side_by_side
from scoreaudit.spark.session import FEW_ROWS, get_spark, with_properties
from scoreaudit.spark.workload import is_small_warehouse
from scoreaudit.stages.pooling import write_pooled
from scoreaudit.stages.scope import Scope, sizes_on_file
from scoreaudit.stages.summaries import summaries
from scoreaudit.stages.unread_rooms import write_unread_rooms
from scoreaudit.warehouse.comparing import TOLERANCE, Difference, differences
from scoreaudit.warehouse.folder import Folder
from scoreaudit.warehouse.lock import Lock
from scoreaudit.warehouse.opening import SEAL, mark_as_warehouse, open_warehouse
from scoreaudit.warehouse.runs import finished_run
from scoreaudit.warehouse.schema import Table
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.analysis import BUNDLE_SCORES
from scoreaudit.warehouse.tables.inputs import ERASED_STUDENTS, ITEMS, LOADED_TESTS, REJECTED_ROWS, RESPONSES
from scoreaudit.warehouse.upkeep import stored_tables

CODE = "scoreaudit.zip"
INPUT_TABLES = (RESPONSES, REJECTED_ROWS, ITEMS, LOADED_TESTS)


@dataclass
class Verdict:
    run_id: str
    checksum: str  # of seal.json, and so of every file
    same_code: bool
    damage: list[str] = field(default_factory=list)  # if there is any, nothing is recomputed
    tables_compared: int = 0
    differences: list[Difference] = field(default_factory=list)  # first the sealed, then the recomputed

    @property
    def agrees(self) -> bool:
        return not self.damage and not self.differences


def seal(warehouse: Place, out: Place, spark: SparkSession | None = None) -> str:
    """Write a seal into a new folder. Returns its checksum, to be kept somewhere else."""
    source = open_warehouse(str(warehouse), spark)
    sealed = Warehouse(source.spark, str(out))
    if sealed.folder.is_file() or sealed.folder.modified():
        raise InputError(f"{out}: there is something here already, and a seal replaces nothing. Give a new folder.")
    with Lock(source), with_properties(source.spark, FEW_ROWS):
        run = finished_run(source)
        if run["code_fingerprint"] != code_fingerprint():
            raise InputError(
                f"{warehouse}: its results were made by other code than this. Repeat `scoreaudit run` first."
            )
        mark_as_warehouse(sealed)
        tables = [table for table in stored_tables(source) if table not in (BUNDLE_SCORES, ERASED_STUDENTS)]
        side_by_side(partial(sealed.overwrite, table, source.read(table)) for table in tables)
    sealed.folder.write(CODE, zipped_code())
    manifest = {
        **{name: run[name] for name in ("run_id", "version", "code_fingerprint", "spark_version", "inputs")},
        "sealed_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": json.loads(run["settings"]),
        "python": platform.python_version(),
        "libraries": dict(sorted((str(found.name), found.version) for found in distributions())),
        "sha256": _checksums(sealed.folder),
    }
    sealed.folder.write_whole(SEAL, json.dumps(manifest, indent=2).encode())  # last: without it, this is no seal
    return sealed.folder.sha256(SEAL)


def verify(
    seal: Place,
    spark: SparkSession | None = None,
    *,
    checksum: str | None = None,
    scratch: Place | None = None,
    tolerance: float = TOLERANCE,
) -> Verdict:
    """Check the seal's files, then recompute every result from its inputs and settings. The seal is only read."""
    sealed = Warehouse(spark or get_spark(is_small_warehouse(str(seal))), str(seal))
    if not sealed.folder.exists(SEAL):
        raise InputError(f"{seal}: there is no {SEAL} here. Name a folder that `scoreaudit seal` has finished writing.")
    try:
        manifest = json.loads(sealed.folder.read_text(SEAL))
        run_id, code, listed, settings = (
            manifest[name] for name in ("run_id", "code_fingerprint", "sha256", "settings")
        )
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{seal}/{SEAL}: it is damaged. Restore the seal from a backup.") from None
    verdict = Verdict(run_id, sealed.folder.sha256(SEAL), code == code_fingerprint())
    if checksum and checksum.strip().lower() != verdict.checksum:
        verdict.damage.append(f"{SEAL} does not have the checksum that was given")
    found = _checksums(sealed.folder)
    for name in sorted(name for name in found.keys() | listed.keys() if found.get(name) != listed.get(name)):
        verdict.damage.append(
            f"{name} {'is missing' if name not in found else 'has changed' if name in listed else 'was added'}"
        )
    if verdict.damage:
        return verdict
    open_warehouse(sealed.root, sealed.spark)
    again = _Recomputed(sealed, _scratch_folder(sealed.spark, scratch))
    try:
        with with_properties(sealed.spark, FEW_ROWS):
            again.fill(Settings.model_validate(settings))
        tables = [table for table in stored_tables(again) if table not in INPUT_TABLES and sealed.exists(table)]
        verdict.tables_compared, verdict.differences = len(tables), differences(sealed, again, tables, tolerance)
    finally:
        again.folder.delete(".")
    return verdict


class _Recomputed(Warehouse):
    """A scratch warehouse that reads its inputs from a seal."""

    def __init__(self, sealed: Warehouse, root: str) -> None:
        super().__init__(sealed.spark, root)
        self._sealed = sealed

    def home(self, table: Table) -> Folder:
        return self._sealed.folder if table in INPUT_TABLES else self.folder

    def fill(self, settings: Settings) -> None:
        scope = Scope(self, settings, "verify", sizes_on_file(self))
        for write in PER_TEST_STAGES.values():
            write(scope)
        write_unread_rooms(self, "verify")
        write_pooled(self, summaries(settings), "verify")


def _scratch_folder(spark: SparkSession, scratch: Place | None) -> str:
    if scratch:
        return f"{str(scratch).rstrip('/')}/verify-{uuid.uuid4().hex}"
    if not str(spark.conf.get("spark.master")).startswith("local"):
        raise InputError("--scratch: on a cluster, name a folder that all executors can write to.")
    return f"file:{tempfile.mkdtemp(prefix='scoreaudit-verify-')}"


def _checksums(folder: Folder) -> dict[str, str]:
    """Hidden files, such as Hadoop's own checksums, are read as no part of a table and are often not copied."""
    names = [name for name in folder.files() if name != SEAL and not name.rpartition("/")[2].startswith(".")]
    return dict(zip(names, side_by_side(partial(folder.sha256, name) for name in names), strict=True))


def zipped_code() -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in source_files():
            archive.writestr(f"scoreaudit/{name}", content)
    return packed.getvalue()
