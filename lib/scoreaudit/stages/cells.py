"""Rows packed into cells, so that Spark deals out and shuffles a bundle without touching its students one by one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, GroupedData
from threadpoolctl import threadpool_limits

from scoreaudit.privacy import TaskFailure, describe, is_debugging
from scoreaudit.sheets.records import release_memory
from scoreaudit.spark.frames import sql_columns, stacked
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.schema import TEST, Table, TestId
from scoreaudit.warehouse.tables.analysis import SHEETS

CELLS = SHEETS.arrow_schema


class Cell(NamedTuple):
    test: TestId | None
    bundle: int | None
    frame: str
    rows: pa.Table | pd.DataFrame | bytes

    def packed(self) -> dict[str, object]:
        rows = self.rows if isinstance(self.rows, bytes) else pack_rows(self.rows)
        return dict(zip(CELLS.names, (*(self.test or [None] * 3), self.bundle, self.frame, rows), strict=True))


class Group:
    """The cells that one call of a UDF is given, in the order of their bundles."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells.sort_values("bundle")

    @property
    def test(self) -> TestId:
        return TestId(int(self.cells.year.iloc[0]), int(self.cells.grade.iloc[0]), self.cells.subject.iloc[0])

    @property
    def bundle(self) -> int:
        return int(self.cells.bundle.iloc[0])

    @property
    def frames(self) -> list[str]:
        return sorted(set(self.cells.frame))

    def parts(self, frame: str) -> list[pa.Table]:
        return [unpack_rows(packed) for packed in self.cells.rows[self.cells.frame == frame]]

    def rows(self, table: Table, columns: Sequence[str] | None = None) -> pa.Table:
        """What was packed of a table, in its types."""
        schema = pa.schema(map(table.arrow_schema.field, columns or table.names))
        parts = [part.select(schema.names).cast(schema) for part in self.parts(table.name)]
        return pa.concat_tables(parts or [schema.empty_table()])


def packed(
    rows: DataFrame, frame: str, by: Sequence[str] = TEST, shape: Callable[[pa.Table], pa.Table] = lambda part: part
) -> DataFrame:
    """Cells, each with rows that agree in the test or, if `by` says so, in the column `bundle`."""

    def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with worker_task():
            for batch in batches:
                keys = batch.select(by).to_pandas(strings_to_categorical=True)
                for own in keys.groupby(list(by), observed=True).indices.values():
                    first = batch.select(by).slice(own[0], 1).to_pylist()[0]
                    part = shape(pa.table(batch if len(own) == len(batch) else batch.take(own)))
                    yield pa.RecordBatch.from_pylist([first | {"frame": frame, "rows": pack_rows(part)}], CELLS)

    return rows.mapInArrow(pack, sql_columns(CELLS))


def unpacked(cells: DataFrame, table: Table, shape: Callable[[TestId, pa.Table], pa.Table] | None = None) -> DataFrame:
    """The table's rows in these cells. shape: gives those of any cell the table's columns, but for the test's."""
    schema = table.arrow_schema

    def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with worker_task():
            for batch in batches:
                for place, content in enumerate(batch["rows"]):
                    rows = unpack_rows(content.as_py())
                    if shape:
                        test = [pa.repeat(batch[name][place], len(rows)) for name in TEST]
                        own = shape(TestId(*(batch[name][place].as_py() for name in TEST)), rows)
                        rows = pa.table([*test, *own.columns], schema.names).cast(schema)
                    yield from rows.to_batches(50_000)

    return (cells if shape else cells.where(cells.frame == table.name)).mapInArrow(unpack, sql_columns(schema))


def table_cell(table: Table, rows: pd.DataFrame, test: TestId | None = None) -> Cell:
    """For `unpacked`."""
    return Cell(test, None, table.name, table.conform(rows.assign(**test._asdict()) if test else rows))


def together(*cells: DataFrame) -> DataFrame:
    return stacked(part.select(CELLS.names) for part in cells)


def for_each(groups: GroupedData, work: Callable[[Group], Iterable[Cell]]) -> DataFrame:
    """One call of a grouped pandas UDF for each group of cells."""

    def call(cells: pd.DataFrame) -> pd.DataFrame:
        with worker_task():
            return pd.DataFrame([cell.packed() for cell in work(Group(cells))], columns=CELLS.names, dtype=object)

    return groups.applyInPandas(call, sql_columns(CELLS))


@contextmanager
def worker_task() -> Iterator[None]:
    """Spark copies an error's text into its logs and its web pages, so the text must not leave the worker."""
    _set_up_worker()
    try:
        yield
    except Exception as error:
        if is_debugging():
            raise
        raise TaskFailure(describe(error)) from None
    finally:
        release_memory()


@cache
def _set_up_worker() -> None:
    """Spark already runs a worker per core, and a sum split over threads would depend on their number."""
    threadpool_limits(1)
    pa.set_cpu_count(1)
    pa.set_memory_pool(pa.system_memory_pool())  # so that NumPy can use what Arrow has freed
