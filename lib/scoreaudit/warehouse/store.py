"""The only reader and writer of the warehouse's tables. Spark's Delta does all of it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameWriter, Row, SparkSession

from scoreaudit.errors import InputError, WarehouseBusy
from scoreaudit.permissions import is_shared
from scoreaudit.spark.frames import sql_columns, sql_type
from scoreaudit.spark.paths import anchored, split
from scoreaudit.warehouse.schema import BYTES, RUN_ID, TEST, TIME, Table, TestId, among

Record = dict[str, Any]

SCHEMA_PREFIX = "schema:"
_NEW_TABLE = {
    # Statistics would copy students' ids and answers into the log, where no erasure reaches them.
    "delta.dataSkippingNumIndexedCols": "0",
    "delta.enableDeletionVectors": "false",  # some platforms turn them on, and some readers then fail
}
# Hadoop would add a checksum file to each, and start `chmod` for it. Parquet has its own checksums.
_ON_DISK = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}
_ABSENT = re.compile(r"(PATH|VIEW|SCHEMA|TABLE)_NOT_FOUND|DELTA_(PATH_DOES_NOT_EXIST|MISSING_DELTA_TABLE)")
_LOST_A_RACE = re.compile(r"Concurrent[A-Za-z]+Exception|(Protocol|Metadata)ChangedException|DELTA_CONCURRENT")


class Warehouse:
    """A folder of tables, or a catalog's schema, named as `schema:NAME`.

    ticket: gives each write a rising number. Delta passes over a write whose number a table has already gone beyond.
    """

    def __init__(self, spark: SparkSession, root: str, ticket: Callable[[], int] | None = None) -> None:
        self.spark, self.root, self.ticket = spark, str(root).rstrip("/"), ticket
        self.schema = quoted(self.root.removeprefix(SCHEMA_PREFIX)) if self.root.startswith(SCHEMA_PREFIX) else None
        self.folder = anchored(self.root)
        scheme, _, path = split(self.folder)
        self.on_disk = Path(path) if not self.schema and scheme in ("", "file") else None
        umask = "027" if self.on_disk and is_shared(self.on_disk) else "077"
        self._storage = _ON_DISK | {"fs.permissions.umask-mode": umask} if self.on_disk else {}

    def path(self, table: Table) -> str:
        return f"{self.folder}/{table.name}"

    def name(self, table: Table) -> str:
        """As SQL knows it."""
        return f"{self.schema}.{table.name}" if self.schema else f"delta.`{self.path(table).replace('`', '``')}`"

    def exists(self, table: Table) -> bool:
        return self._load(table) is not None

    def lacks(self, table: Table) -> set[str]:
        """The columns that were added after it was last written."""
        rows = self._load(table)
        return set(table.names) - set(rows.columns if rows else ())

    def read(self, table: Table, tests: Collection[TestId] | None = None, pinned: bool = False) -> DataFrame:
        """A table that was never written is empty, and a column that it lacks is null.

        pinned: the rows as they are now, whatever is written later.
        """
        rows = self._load(table)
        if rows is None:
            return self.frame(table, [])
        if pinned:
            version = self.spark.sql(f"DESCRIBE HISTORY {self.name(table)} LIMIT 1").collect()[0].version
            rows = self._load(table, versionAsOf=version) or rows
        return _in_columns(table, rows if tests is None else rows.where(among(tests)))

    def records(self, table: Table, narrow: Callable[[DataFrame], DataFrame] = lambda rows: rows) -> list[Record]:
        """A few rows, on the driver."""
        times = {name for name, kind, _ in table.columns if kind == TIME}
        return [
            {name: value and value.astimezone(UTC) if name in times else value for name, value in row.items()}
            for row in (row.asDict(recursive=True) for row in narrow(self.read(table)).collect())
        ]

    def read_log(self, table: Table) -> None:
        """Delta keeps what it learns of the table's files, which makes the next read or write quicker."""
        self.read(table).inputFiles()

    def detail(self, table: Table) -> Row:
        return self.spark.sql(f"DESCRIBE DETAIL {self.name(table)}").collect()[0]

    def frame(self, table: Table, rows: pd.DataFrame | Sequence[Mapping[str, Any]]) -> DataFrame:
        """A few rows from the driver."""
        if not len(rows):
            return _in_columns(table, self.spark.range(0))
        records = table.conform(rows).to_pylist() if isinstance(rows, pd.DataFrame) else list(rows)
        typed = pd.DataFrame(pa.Table.from_pylist(records, table.stored_schema).to_pylist(), dtype=object)
        return self.spark.createDataFrame(typed, sql_columns(table.stored_schema)).coalesce(1)

    def append(self, table: Table, rows: DataFrame, run_id: str = "") -> None:
        """run_id: for the rows that have none of their own."""
        self._write(table, _in_columns(table, rows, run_id), "append", mergeSchema="true")

    def replace(self, table: Table, rows: DataFrame, run_id: str = "", where: str | None = None) -> None:
        """Make these rows the whole table, or all of it for which a SQL condition holds."""
        scope = {"partitionOverwriteMode": "static"} if where is None else {"replaceWhere": where}
        self._write(table, _in_columns(table, rows, run_id), "overwrite", mergeSchema="true", **scope)

    def store(self, table: Table, rows: pd.DataFrame | Sequence[Mapping[str, Any]], run_id: str = "") -> None:
        """Make a few rows on the driver the whole table."""
        self.replace(table, self.frame(table, rows), run_id)

    def clear(self, table: Table, where: str | None = None) -> None:
        """Leave the table there, without these rows. If it has none, nothing is written."""
        if not self.exists(table) or not self.read(table).where(where or "true").isEmpty():
            self.replace(table, self.frame(table, []), where=where)

    def redefine(self, table: Table) -> None:
        """Empty a table, and give it today's columns and partitions."""
        self._write(table, self.frame(table, []), "overwrite", overwriteSchema="true")

    def touch(self, table: Table) -> None:
        """Show the table a ticket, whatever columns it has."""
        rows = self._load(table)
        self.append(table, self.frame(table, [])) if rows is None else self._write(table, rows.limit(0), "append")

    def alter(self, table: Table, statement: str) -> None:
        """statement: SQL that changes no row, with {} for the table."""
        if self.ticket:
            self.ticket()
        self.spark.sql(statement.format(self.name(table))).collect()

    def release(self, cached: DataFrame) -> None:
        """Free the cached rows from which tables have been written."""
        cached.unpersist()

    def _load(self, table: Table, **options: Any) -> DataFrame | None:
        reader = self.spark.read.format("delta").options(**self._storage, **options)
        try:
            rows = reader.table(self.name(table)) if self.schema else reader.load(self.path(table))
            return rows if rows.columns else None
        except AnalysisException as error:
            if not _ABSENT.search(str(error)):
                raise
            return None

    def _write(self, table: Table, rows: DataFrame, mode: str, **options: str) -> None:
        fence = {"txnAppId": "scoreaudit", "txnVersion": str(self.ticket())} if self.ticket else {}
        if not self.exists(table):
            mode, options = "append", {"overwriteSchema": "false"}
        writer = _defining(table, rows) if "overwriteSchema" in options else rows.write
        writer = writer.format("delta").mode(mode).options(**options, **fence, **self._storage)
        if BYTES in table.arrow_schema.types:  # packed rows are compressed already
            writer = writer.option("compression", "none")
        try:
            writer.saveAsTable(self.name(table)) if self.schema else writer.save(self.path(table))
        except Exception as error:
            if not _LOST_A_RACE.search(f"{type(error).__name__} {error}"):
                raise
            raise WarehouseBusy(f"{self.root}: another program is writing to {table.name}. Try again.") from None


def quoted(schema: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)?", schema, re.ASCII):
        raise InputError(f"{schema}: write a schema as NAME or CATALOG.NAME, in letters, digits and underscores.")
    return ".".join(f"`{part}`" for part in schema.split("."))


def _defining(table: Table, rows: DataFrame) -> DataFrameWriter:
    commented = [rows[name].alias(name, metadata={"comment": text}) for name, _, text in (*table.columns, RUN_ID)]
    return rows.select(commented).write.options(**_NEW_TABLE).partitionBy(TEST if table.partitioned else [])


def _in_columns(table: Table, rows: DataFrame, run_id: str | None = None) -> DataFrame:
    """run_id: if they are to be written. Their types are then spelt out, or Spark Connect would add a collation."""
    present, columns = set(rows.columns), []
    for name, kind, _ in (*table.columns, RUN_ID):
        value = f"`{name}`" if name in present else "NULL"
        value = f"coalesce({value}, '{run_id}')" if run_id and name == RUN_ID.name else value
        is_cast = run_id is not None or name not in present
        columns.append(f"CAST({value} AS {sql_type(kind)}) AS `{name}`" if is_cast else value)
    return rows.selectExpr(*columns)
