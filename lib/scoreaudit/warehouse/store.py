"""Read and write the warehouse's Delta tables. Spark or Arrow writes the files, and one commit makes them current."""

import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, reduce
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from scoreaudit.errors import InputError, SetupError
from scoreaudit.spark.frames import among, spark_schema
from scoreaudit.warehouse.folder import Folder, without_globs
from scoreaudit.warehouse.log import DataFile, Log
from scoreaudit.warehouse.parquet import from_parquet, joined, to_parquet
from scoreaudit.warehouse.schema import BYTES, RUN_ID, TEST, Table, TestId

Tests = Collection[TestId] | None  # None for all

STAGING = "_scoreaudit_staging"  # in the warehouse: files on their way into tables
_IN_PARTITION = re.compile(r"(?:\w+/)?year=(-?\d+)/grade=(-?\d+)/subject=([^/]*)/[^/]+")
_WHOLE_FILE = "path string, modificationTime timestamp, length long, content binary"
_WRITING = {
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
    # On a local disk Hadoop would add a checksum file to each, and start `chmod` for it. Parquet has its own checksums.
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}
_SELDOM_REPEATED = ("student_id", "answers", "first_answers")


class Warehouse:
    def __init__(self, spark: SparkSession, root: str, before_write: Callable[[], None] = lambda: None) -> None:
        self.spark = spark
        self.root = str(root).rstrip("/")
        self.before_write = before_write
        self._logs: dict[str, Log] = {}
        self._scratch = TemporaryDirectory(prefix="scoreaudit-logs-", ignore_cleanup_errors=True)

    @cached_property
    def folder(self) -> Folder:
        return Folder(self.spark, self.root)

    def home(self, table: Table) -> Folder:
        """The folder that holds the table's own."""
        return self.folder

    def path(self, table: Table) -> str:
        return f"{self.home(table).uri}/{table.name}"

    def exists(self, table: Table) -> bool:
        return self._log(table).exists()

    def files(self, table: Table, tests: Tests = None) -> list[DataFile]:
        """Those that may hold rows of these tests."""
        return [file for file in self._log(table).files() if tests is None or file.test is None or file.test in tests]

    def read(self, table: Table, tests: Tests = None) -> DataFrame:
        """The rows as they are now, whatever is written later. A table that was never written is empty."""
        if not (files := self.files(table, tests)):
            return self.empty(table)
        rows = self._load(table, files, "parquet", spark_schema(table, stored=True))
        if files[0].test:
            return rows.selectExpr(*_quoted(table.stored_schema.names))
        return rows if tests is None else rows.where(among(tests))

    def read_delta(self, table: Table) -> DataFrame:
        """Through Spark's own reader of Delta, as any other program would. It follows later writes."""
        return self.spark.read.format("delta").load(self.path(table)) if self.exists(table) else self.empty(table)

    def read_files(self, table: Table, tests: Tests = None) -> DataFrame:
        """The test and `content` of each file of a partitioned table."""
        if not (files := self.files(table, tests)):
            return self.empty(table).select(*TEST, F.lit(b"").alias("content"))
        schema = f"{_WHOLE_FILE}, year int, grade int, subject string"
        return self._load(table, files, "binaryFile", schema).select(*TEST, "content")

    def fetch(self, table: Table, columns: Sequence[str] | None = None) -> pa.Table:
        """A small table that is not partitioned, on the driver."""
        contents = (self.home(table).read(f"{table.name}/{file.path}") for file in self.files(table))
        return joined(table, [part for content in contents for part in from_parquet(table, content, columns)], columns)

    def records(self, table: Table) -> list[dict[str, Any]]:
        return self.fetch(table).to_pylist()

    def empty(self, table: Table) -> DataFrame:
        fields = spark_schema(table, stored=True)
        nulls = [f"CAST(NULL AS {field.dataType.simpleString()}) AS `{field.name}`" for field in fields]
        return self.spark.range(0).selectExpr(*nulls)

    def store(self, table: Table, rows: pd.DataFrame | Sequence[Mapping[str, Any]], run_id: str | None = None) -> None:
        """Make a few rows on the driver the whole table. run_id: for all of them, unless they have their own."""
        if isinstance(rows, pd.DataFrame):
            stored = table.conform(rows)
        else:
            stored = pa.Table.from_pylist(list(rows), table.arrow_schema if run_id else table.stored_schema)
        self.before_write()
        content, name = to_parquet(table.stamp(stored, run_id) if run_id else stored), f"{new_name()}.parquet"
        if len(stored):
            self.folder.write(f"{table.name}/{name}", content)
        self.commit(table, [DataFile(name, len(content))] if len(stored) else [])

    def replace(self, table: Table, rows: DataFrame, run_id: str, tests: Tests = None) -> None:
        """Make these rows the whole table or, if it is partitioned, all that it holds of some tests."""
        assert tests is None or table.partitioned
        stamped = rows.selectExpr(*_quoted(table.names)).withColumn(RUN_ID.name, F.lit(run_id))
        self.commit(table, self._write_files(table, stamped), tests)

    def overwrite(self, table: Table, rows: DataFrame) -> None:
        """Make these rows, which have their own `run_id`, the whole table."""
        self.commit(table, self._write_files(table, rows))

    def commit(self, table: Table, files: Sequence[DataFile], tests: Tests = None) -> None:
        """Make these files the whole table, or all that it holds of some tests."""
        self.before_write()
        self._log(table).commit(files, None if tests is None else self.files(table, tests))

    def writer(self, rows: DataFrame) -> DataFrameWriter:
        self.before_write()
        return rows.write.options(**_WRITING)

    def _write_files(self, table: Table, rows: DataFrame) -> list[DataFile]:
        """Into a new folder within the table's, where they mean nothing until they are committed."""
        batch, writer = new_name(), self.writer(rows.to(spark_schema(table, stored=True)))
        for name in (name for name, kind, _ in table.columns if kind == BYTES or name in _SELDOM_REPEATED):
            writer.option(f"parquet.enable.dictionary#{name}", False)
            writer.option(f"parquet.column.statistics.enabled#{name}", False)
        writer.option("compression", "none" if BYTES in table.arrow_schema.types else "snappy")  # packed is compressed
        (writer.partitionBy(TEST) if table.partitioned else writer).parquet(f"{self.path(table)}/{batch}")
        written = self.folder.sizes(f"{table.name}/{batch}/{'*/*/*/' * table.partitioned}*.parquet")
        paths = {path.removeprefix(f"{table.name}/"): size for path, size in written.items()}
        if any("?" in path for path in paths):  # Spark escapes a real one
            raise SetupError("Java cannot spell a subject's name in a path. Start Spark with LANG=C.UTF-8.")
        return [DataFile(path, size, _test_of(path)) for path, size in paths.items()]

    def _load(self, table: Table, files: Sequence[DataFile], kind: str, schema: StructType | str) -> DataFrame:
        """Spark takes a file's test from its folders, and so reads one batch at a time."""
        root, batches = self.path(table), defaultdict(list)
        for file in files:
            if file.test != _test_of(file.path):
                raise InputError(f"{root}: another program has rearranged it. Load a new warehouse.")
            base = f"{root}/{file.path.partition('year=')[0]}" if file.test else root
            batches[base].append(without_globs(f"{root}/{file.path}"))
        parts = (self.spark.read.load(paths, kind, schema, basePath=base) for base, paths in batches.items())
        return reduce(DataFrame.union, parts)

    def _log(self, table: Table) -> Log:
        if table.name not in self._logs:
            self._logs.setdefault(table.name, Log(self.home(table), table, self._scratch.name))
        return self._logs[table.name]


def new_name() -> str:
    return uuid.uuid4().hex


def _test_of(path: str) -> TestId | None:
    parts = _IN_PARTITION.fullmatch(path)
    return parts and TestId(int(parts[1]), int(parts[2]), unquote(parts[3]))


def _quoted(names: Sequence[str]) -> list[str]:
    return [f"`{name}`" for name in names]
