"""Read and write the warehouse's Delta tables."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructField, StructType

from scoreaudit.warehouse.folder import Folder
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.schema import RUN_ID, TEST, Table, TestId

T = TypeVar("T")
JOBS_AT_ONCE = 4
MOST_AS_JSON = 2000

_PROPERTIES = {
    # Statistics would copy students' ids and answers into the log, where no erasure reaches them.
    "delta.dataSkippingNumIndexedCols": "0",
    "delta.enableDeletionVectors": "false",  # some platforms turn them on, and they shut out other readers
}


def spark_schema(table: Table) -> StructType:
    return from_arrow_schema(table.arrow_schema)


@cache
def stored_schema(table: Table) -> StructType:
    """With `run_id`, and a comment on every column."""
    kinds = {field.name: field.dataType for field in spark_schema(table).add(RUN_ID.name, "string")}
    return StructType(
        [StructField(name, kinds[name], True, {"comment": text}) for name, _, text in (*table.columns, RUN_ID)]
    )


def among(tests: Collection[TestId]) -> str:
    """A SQL condition for the rows of these tests. Subjects go in as hex, so that no text can be read as SQL."""
    terms = [
        f"(year = {test.year} AND grade = {test.grade} AND subject = CAST(X'{test.subject.encode().hex()}' AS STRING))"
        for test in tests
    ]
    while len(terms) > 1:  # a chain of hundreds would overflow the planner's stack
        terms = [f"({' OR '.join(terms[start : start + 2])})" for start in range(0, len(terms), 2)]
    return terms[0] if terms else "false"


def json_rows(spark: SparkSession, rows: Sequence[Mapping[str, Any]], columns: str) -> DataFrame:
    """Rows from the driver. As one JSON constant they need no Python worker. columns: such as `a int, b string`."""
    text = F.lit(json.dumps(rows, default=lambda time: time.isoformat()))
    parsed = F.from_json(text, f"array<struct<{columns}>>", {"mode": "FAILFAST"})
    return spark.range(1, numPartitions=1).select(F.inline(parsed))


def unpacked(packed: DataFrame, table: Table) -> DataFrame:
    """packed: a column `rows`, each cell of which holds rows of the table."""

    def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for cell in batch["rows"]:
                yield from unpack_rows(cell.as_py()).to_batches(max_chunksize=50_000)

    return packed.select("rows").mapInArrow(unpack, spark_schema(table))


def side_by_side(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """Small Spark jobs and Delta commits spend much of their time waiting."""
    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        return list(pool.map(lambda job: job(), jobs))


class Warehouse:
    def __init__(self, spark: SparkSession, root: str, before_write: Callable[[], None] = lambda: None) -> None:
        self.spark = spark
        self.root = str(root).rstrip("/")
        self.before_write = before_write

    @cached_property
    def folder(self) -> Folder:
        return Folder(self.spark, self.root)

    def path(self, table: Table) -> str:
        return f"{self.folder.uri}/{table.name}"

    def exists(self, table: Table) -> bool:
        """A first write that was cut short leaves a folder with no commit."""
        log = f"{table.name}/_delta_log"
        return self.folder.exists(f"{log}/{0:020}.json") or self.folder.exists(f"{log}/_last_checkpoint")

    def read(self, table: Table, tests: Collection[TestId] | None = None) -> DataFrame:
        """The table's rows, or those of some tests. A table that was never written is empty."""
        if not self.exists(table):
            return self.empty(table)
        rows = self.spark.read.format("delta").load(self.path(table))
        return rows if tests is None else rows.where(among(tests))

    def records(self, table: Table) -> list[dict[str, Any]]:
        """A small table, on the driver."""
        return [row.asDict(recursive=True) for row in self.read(table).collect()] if self.exists(table) else []

    def empty(self, table: Table) -> DataFrame:
        nulls = [f"CAST(NULL AS {field.dataType.simpleString()}) AS `{field.name}`" for field in stored_schema(table)]
        return self.spark.range(0).selectExpr(*nulls)

    def from_records(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> DataFrame:
        """A few rows on the driver, with or without `run_id`."""
        columns = ", ".join(f"`{field.name}` {field.dataType.simpleString()}" for field in stored_schema(table))
        return json_rows(self.spark, rows, columns)

    def from_pandas(self, table: Table, rows: pd.DataFrame) -> DataFrame:
        """A few rows on the driver, ready to write."""
        conformed = table.conform(rows)
        if len(conformed) <= MOST_AS_JSON:
            return self.from_records(table, conformed.to_pylist(maps_as_pydicts="strict")).drop(RUN_ID.name)
        return unpacked(self.spark.createDataFrame([(pack_rows(conformed),)], "rows binary").coalesce(1), table)

    def replace(self, table: Table, rows: DataFrame, run_id: str, tests: Collection[TestId] | None = None) -> None:
        """Make these rows the whole table, or all that it holds of some tests, in one commit."""
        stamped = rows.selectExpr(*(f"`{name}`" for name in table.names)).withColumn(RUN_ID.name, F.lit(run_id))
        if tests is None or not self.exists(table):
            self.overwrite(table, stamped)
        elif table.partitioned:
            self._save(table, stamped, replaceWhere=among(tests))
        else:  # one job, where replaceWhere takes three to rewrite the same files
            self.overwrite(table, self.read(table).where(f"NOT {among(tests)}").unionByName(stamped))

    def overwrite(self, table: Table, rows: DataFrame) -> None:
        """Make these rows, which have their own `run_id`, the whole table."""
        self._save(table, rows, overwriteSchema="true", **_PROPERTIES)

    def _save(self, table: Table, rows: DataFrame, **options: str) -> None:
        self.before_write()
        mode = "overwrite" if self.exists(table) else "errorifexists"  # overwriting nothing still costs a job
        writer = rows.to(stored_schema(table)).write.format("delta").mode(mode).options(**options)
        (writer.partitionBy(TEST) if table.partitioned else writer).save(self.path(table))
