"""Read the files that the setting `references` names, check them, and keep them in the warehouse."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from scoreaudit.errors import InputError
from scoreaudit.ingest.files import Files
from scoreaudit.ingest.keys import Keys, item_rows
from scoreaudit.settings import Settings
from scoreaudit.sheets.reference import SCHEMA, Reference
from scoreaudit.spark.paths import content_of
from scoreaudit.warehouse.packing import pack_rows
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.store import Record, Warehouse
from scoreaudit.warehouse.tables.inputs import ITEMS
from scoreaudit.warehouse.tables.references import LOADED_REFERENCES

Rows = Mapping[TestId, Record]  # of `loaded_references`


def read_references(spark: SparkSession, paths: Sequence[str], keys: Keys) -> Rows:
    rows: dict[TestId, Record] = {}
    for file in Files(spark).find(paths):
        for reference in _references_in(file.path, content_of(spark, file.path) if file.parts == (file.path,) else b""):
            test = reference.test
            items = pa.Table.from_pylist(item_rows({test: keys.get(test, {})}), ITEMS.arrow_schema).to_pandas()
            if why_not := reference.disagreement(items):
                raise InputError(
                    f"{file.path}: its reference for {test} {why_not}. Use the same release of scoreaudit and the same "
                    "key file as its maker, ask for a new one, or take the file out of the setting `references`."
                )
            if test in rows and rows[test]["fingerprint"] != reference.checksum:
                raise InputError(f"{file.path}: {rows[test]['file']} has another reference for {test}. Name only one.")
            content = {"file": file.path, "fingerprint": reference.checksum, "content": pack_rows(reference.row)}
            rows[test] = test._asdict() | content
    return rows


def _references_in(path: str, content: bytes) -> list[Reference]:
    try:
        rows = pq.ParquetFile(pa.BufferReader(content)).read().select(SCHEMA.names).cast(SCHEMA)
        found = [Reference(rows.take([row])) for row in range(len(rows))]
    except (pa.ArrowException, KeyError, OSError, ValueError):
        found = []
    if not found or any(reference["checksum"] != reference.checksum for reference in found):
        raise InputError(
            f"{path}: it is damaged, or is no reference that this release of scoreaudit can read. "
            "Name a file that `scoreaudit reference` wrote."
        )
    return found


def keep_references(warehouse: Warehouse, rows: Rows, run_id: str) -> None:
    """So that erasure, seals and single stages need no file."""
    named = {test: (row["file"], row["fingerprint"]) for test, row in rows.items()}
    if named != {test: (row["file"], row["fingerprint"]) for test, row in _stored(warehouse).items()}:
        warehouse.store(LOADED_REFERENCES, list(rows.values()), run_id)


def reference_fingerprints(warehouse: Warehouse, settings: Settings) -> dict[TestId, str]:
    return {test: row["fingerprint"] for test, row in _stored(warehouse).items()} if settings.references else {}


def _stored(warehouse: Warehouse) -> Rows:
    rows = warehouse.records(LOADED_REFERENCES, lambda rows: rows.drop("content"))
    return {TestId(*(row[name] for name in TEST)): row for row in rows}
