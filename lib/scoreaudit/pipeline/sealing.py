"""A seal: a copy of a warehouse as one run left it, with the code and checksums, from which results are recomputed."""

import hashlib
import io
import json
import platform
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import distributions

from pyspark.sql import SparkSession

from scoreaudit.errors import InputError
from scoreaudit.pipeline import Place
from scoreaudit.pipeline.analysis import PER_TEST_STAGES
from scoreaudit.pipeline.fingerprints import code_fingerprint
from scoreaudit.pipeline.steps import Steps, sizes_on_file
from scoreaudit.settings import Settings
from scoreaudit.source_code import source_files
from scoreaudit.spark.frames import side_by_side
from scoreaudit.spark.named_files import write_file
from scoreaudit.spark.paths import content_of, files_under, sha256_of, spelling, usable, without_globs
from scoreaudit.spark.properties import with_properties
from scoreaudit.spark.session import get_spark
from scoreaudit.spark.workload import is_small_warehouse
from scoreaudit.stages.scope import Scope
from scoreaudit.warehouse.comparing import TOLERANCE, Difference, differences
from scoreaudit.warehouse.opening import SEAL, SEALED_CODE, is_seal, open_warehouse, protect_folder
from scoreaudit.warehouse.runs import finished_run, require_unchanged
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.analysis import BUNDLE_SCORES, SHEETS
from scoreaudit.warehouse.tables.inputs import ERASED_STUDENTS, ITEMS, LOADED_TESTS, REJECTED_ROWS, RESPONSES
from scoreaudit.warehouse.tables.references import LOADED_REFERENCES
from scoreaudit.warehouse.tables.runs import FINDING_CHANGES
from scoreaudit.warehouse.unsaved import Unsaved
from scoreaudit.warehouse.upkeep import stored_tables

INPUT_TABLES = (RESPONSES, REJECTED_ROWS, ITEMS, LOADED_TESTS, LOADED_REFERENCES)
CACHES = (SHEETS, BUNDLE_SCORES)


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
    spark, run = source.spark, finished_run(source)
    with usable(str(out)):
        if sealed.schema or files_under(spark, without_globs(sealed.folder)):
            raise InputError(f"{out}: there is something here already, and a seal replaces nothing. Give a new folder.")
    if run["code_fingerprint"] != code_fingerprint():
        raise InputError(f"{warehouse}: its results were made by other code than this. Repeat `scoreaudit run` first.")
    write_file(spark, f"{sealed.folder}/{SEALED_CODE}", [zipped_code()])
    protect_folder(sealed)
    if not files_under(spark, without_globs(sealed.folder)):
        raise InputError(
            f"{out}: Spark does not see what this machine writes there, as with Spark Connect on another machine. "
            "Give a URI that both reach."
        )
    with with_properties(spark):
        tables = [table for table in stored_tables(source) if table not in (*CACHES, ERASED_STUDENTS)]
        side_by_side(partial(sealed.replace, table, source.read(table)) for table in tables)
    require_unchanged(source, run["run_id"])
    manifest = {
        **{name: run[name] for name in ("run_id", "version", "code_fingerprint", "spark_version", "inputs")},
        "sealed_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": json.loads(run["settings"]),
        "python": platform.python_version(),
        "libraries": dict(sorted((str(found.name), found.version) for found in distributions())),
        "sha256": _checksums(sealed),
    }
    text = json.dumps(manifest, indent=2).encode()
    write_file(spark, f"{sealed.folder}/{SEAL}", [text])  # last: without it, this is no seal
    protect_folder(sealed)
    return hashlib.sha256(text).hexdigest()


def verify(
    seal: Place,
    spark: SparkSession | None = None,
    *,
    checksum: str | None = None,
    scratch: Place | None = None,
    tolerance: float = TOLERANCE,
) -> Verdict:
    """Check the seal's files, then recompute every result from its inputs and settings. No `scratch` is needed."""
    sealed = Warehouse(spark or get_spark(is_small_warehouse(str(seal))), str(seal))
    if not is_seal(sealed):
        raise InputError(f"{seal}: there is no {SEAL} here. Name a folder that `scoreaudit seal` has finished writing.")
    text = content_of(sealed.spark, f"{sealed.folder}/{SEAL}")
    try:
        manifest = json.loads(text)
        run_id, code, listed, settings = (
            manifest[name] for name in ("run_id", "code_fingerprint", "sha256", "settings")
        )
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{seal}/{SEAL}: it is damaged. Restore the seal from a backup.") from None
    verdict = Verdict(run_id, hashlib.sha256(text).hexdigest(), code == code_fingerprint())
    if checksum and checksum.strip().lower() != verdict.checksum:
        verdict.damage.append(f"{SEAL} does not have the checksum that was given")
    found = _checksums(sealed)
    listed = {name: listed[name] for name in listed if not name.rpartition("/")[2].startswith("_")}
    for name in sorted(name for name in found.keys() | listed.keys() if found.get(name) != listed.get(name)):
        verdict.damage.append(
            f"{name} {'is missing' if name not in found else 'has changed' if name in listed else 'was added'}"
        )
    if verdict.damage:
        return verdict
    open_warehouse(sealed.root, sealed.spark)
    with with_properties(sealed.spark), Unsaved(sealed, INPUT_TABLES) as again:
        steps = Steps(again, Scope(Settings.model_validate(settings), sizes_on_file(sealed)), "verify")
        for stage in (*PER_TEST_STAGES, "unread_rooms", "summaries"):
            getattr(steps, stage)()
        tables = [table for table in again.written if table not in (*CACHES, FINDING_CHANGES) and sealed.exists(table)]
        verdict.tables_compared = len(tables)
        verdict.differences = differences(sealed, again, tables, tolerance, is_older=not verdict.same_code)
    return verdict


def _checksums(sealed: Warehouse) -> dict[str, str]:
    """Spark passes over files whose names start with _ or a dot, and so they are no part of what a table holds."""
    root = spelling(sealed.spark, sealed.folder)
    paths = [path for glob in ("", "/*/_delta_log/*") for path in files_under(sealed.spark, without_globs(root) + glob)]
    sums = dict.fromkeys(paths, hashlib.sha256().hexdigest()) | sha256_of(sealed.spark, paths)
    return {path.removeprefix(f"{root}/"): sums[path] for path in sorted(sums) if path != f"{root}/{SEAL}"}


def zipped_code() -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in source_files():
            archive.writestr(f"scoreaudit/{name}", content)
    return packed.getvalue()
