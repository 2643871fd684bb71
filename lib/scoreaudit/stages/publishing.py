"""Write many result tables in one Spark job. The workers make the Parquet files, and Spark only saves their bytes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.spark.frames import json_rows
from scoreaudit.stages.workers import worker_task
from scoreaudit.warehouse.folder import without_globs
from scoreaudit.warehouse.log import DataFile
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.parquet import from_parquet, to_parquet
from scoreaudit.warehouse.schema import RUN_ID, TEST, Table, TestId
from scoreaudit.warehouse.store import STAGING, Tests, Warehouse, new_name

CELLS = "frame string, rows binary"  # a table's name, and some of its rows
_FILES = "frame string, value binary"
MOST_BYTES_HELD = 100_000_000
_LAST_BYTE = "1"  # of every Parquet file, which ends in PAR1


def as_cells(tables: Mapping[Table, pd.DataFrame], run_id: str) -> pd.DataFrame:
    """A UDF's result, for `publish`. Rows that have a `run_id` keep it."""
    cells = []
    for table, rows in tables.items():
        if len(rows):
            conformed = table.conform(rows.drop(columns=RUN_ID.name, errors="ignore"))
            cells.append((table.name, pack_rows(table.stamp(conformed, rows.get(RUN_ID.name, run_id)))))
    return pd.DataFrame(cells, columns=["frame", "rows"])


def publish(warehouse: Warehouse, tables: Collection[Table], cells: DataFrame, tests: Tests = None) -> None:
    """Make these cells the whole of each table, or all that it holds of some tests. Each table has its own commit."""
    files = cells.mapInArrow(lambda batches: _as_files(_unpacked(batches)), _FILES)
    held = {table for table in tables if warehouse.files(table)}
    if tests is not None and held:
        files = files.union(_other_tests(warehouse, held, tests))
    staging = f"{STAGING}/{new_name()}"
    # Spark has no writer of plain bytes, but its text writer adds nothing to a value except the end of line.
    writer = warehouse.writer(files.selectExpr("frame", "CAST(value AS STRING) AS value"))
    writer.option("maxRecordsPerFile", 1).partitionBy("frame").text(
        f"{warehouse.folder.uri}/{staging}", compression="none", lineSep=_LAST_BYTE
    )
    for table in tables:
        added = []
        for path, size in warehouse.folder.sizes(f"{staging}/frame={table.name}/*.txt").items():
            added.append(DataFile(f"{new_name()}.parquet", size))
            warehouse.folder.move(path, f"{table.name}/{added[-1].path}")
        if added or table in held or tests is None:
            warehouse.commit(table, added)
    warehouse.folder.delete(staging)


def map_files(
    warehouse: Warehouse,
    tables: Collection[Table],
    work: Callable[[Iterator[tuple[Table, bytes]]], Iterator[pa.RecordBatch]],
    schema: str,
) -> DataFrame:
    """Hand the workers these tables' files whole, which Arrow decodes several times faster than Spark passes rows."""
    paths = {f"{warehouse.path(table)}/{file.path}": table for table in tables for file in warehouse.files(table)}
    owners = {path.rpartition("/")[2]: table for path, table in paths.items()}  # a file's own name is unique
    if not paths:
        return json_rows(warehouse.spark, [], schema)

    def hand_over(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        pairs = (pair for batch in batches for pair in zip(batch["name"], batch["content"], strict=True))
        with worker_task():
            yield from work((owners[name.as_py()], content.as_py()) for name, content in pairs)

    files = warehouse.spark.read.load([without_globs(path) for path in paths], "binaryFile")
    return files.select(F.substring_index("path", "/", -1).alias("name"), "content").mapInArrow(hand_over, schema)


def _other_tests(warehouse: Warehouse, tables: Collection[Table], tests: Collection[TestId]) -> DataFrame:
    def without_tests(files: Iterator[tuple[Table, bytes]]) -> Iterator[tuple[str, pa.Table]]:
        leaving = pa.array(["/".join(map(str, test)) for test in tests], pa.string())
        for table, content in files:
            for rows in from_parquet(table, content):
                test = pc.binary_join_element_wise(*(rows[name].cast(pa.string()) for name in TEST), "/")
                yield table.name, rows.filter(pc.invert(pc.is_in(test, leaving)))

    return map_files(warehouse, tables, lambda files: _as_files(without_tests(files)), _FILES)


def _unpacked(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[str, pa.Table]]:
    for batch in batches:
        for name, packed in zip(batch["frame"], batch["rows"], strict=True):
            yield name.as_py(), unpack_rows(packed.as_py())


def _as_files(parts: Iterable[tuple[str, pa.Table]]) -> Iterator[pa.RecordBatch]:
    """A file for each table, or several if this task has many rows."""
    held: dict[str, list[pa.Table]] = defaultdict(list)

    def files() -> Iterator[pa.RecordBatch]:
        while held:
            name, rows = held.popitem()
            content = to_parquet(pa.concat_tables(rows)).removesuffix(_LAST_BYTE.encode())
            yield pa.record_batch({"frame": [name], "value": [content]})

    n_bytes = 0
    with worker_task():
        for name, rows in parts:
            if len(rows):
                held[name].append(rows)
            if (n_bytes := n_bytes + rows.nbytes) > MOST_BYTES_HELD:
                n_bytes = 0
                yield from files()
        yield from files()
